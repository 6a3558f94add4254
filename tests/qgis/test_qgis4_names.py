"""The plugin uses only names that Qt 6 and QGIS 4 keep.

Every dotted name that starts at an import from ``qgis`` is looked up in the running QGIS. An enum member must be
reached through its own enum, since Qt 6 drops the short spellings.
"""

import ast
import enum
import importlib
import re

import pytest

GONE = re.compile(
    r"^(PyQt5|PyQt6)\b|^sip$|\b(exec_|print_|QRegExp|QTextCodec|QDesktopWidget|QtWebKit\w*|QtSvg\.QSvgWidget)\b"
    r"|\bQVariant\.(?!isNull)"
)


def dotted(node):
    if isinstance(node, ast.Attribute):
        return [*dotted(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else "?"]


def is_member(value):
    return isinstance(value, enum.Enum) or type(type(value)).__name__ == "enumtype"


def faults(source):
    nodes = list(ast.walk(ast.parse(source)))
    names, imported = set(), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                names.add(f"{node.module}.{alias.name}")
                if node.module.startswith("qgis."):
                    imported[alias.asname or alias.name] = getattr(importlib.import_module(node.module), alias.name)
        elif isinstance(node, ast.Attribute):
            names.add(".".join(dotted(node)))
    # Follow short names for enums too, as in ``kinds = Qgis.ProcessingNumberParameterType``.
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Attribute):
            first, *rest = dotted(node.value)
            if len(rest) == 1 and isinstance(found := getattr(imported.get(first), rest[0], None), type):
                imported[dotted(node.targets[0])[0]] = found
    found = {name for name in names if GONE.search(name)}
    for name in names:
        first, *rest = name.split(".")
        owner = imported.get(first)
        for attribute in rest if first in imported else []:
            value = getattr(owner, attribute, None)
            if is_member(value) and type(value) is not owner:
                found.add(name)
            owner = value
    return sorted(found)


@pytest.mark.parametrize(
    "source",
    [
        "from PyQt5.QtCore import Qt",
        "from qgis.PyQt.QtCore import Qt\nQt.RoundCap",
        "from qgis.PyQt.QtCore import QVariant\nQVariant.Double",
        "from qgis.core import QgsWkbTypes\nQgsWkbTypes.LineString",
        "from qgis.core import QgsFeatureSink\nQgsFeatureSink.FastInsert",
        "dialog.exec_()",
    ],
)
def test_the_check_finds_an_old_name(source):
    assert faults(source)


def test_the_plugin_has_no_old_name(checkout):
    found = {file.name: faults(file.read_text()) for file in (checkout / "flowsim_qgis").rglob("*.py")}
    assert {name: old for name, old in found.items() if old} == {}
