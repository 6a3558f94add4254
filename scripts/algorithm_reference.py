"""Write the algorithm reference from the provider: ``python scripts/algorithm_reference.py docs/algorithms.md``."""

import sys
from pathlib import Path

from qgis.core import QgsApplication

from flowsim.flowsim_qgis import outputs, parameters
from flowsim.flowsim_qgis.provider import FlowSimProvider

GROUPS = ("model", "predict", "evaluate", "prepare", "map", "setup")
HEADER = """# Algorithm reference

<!-- Generated from the provider by `make docs`. Edit the algorithms, not this page. -->

Every algorithm is in the Processing Toolbox under FlowSim, and runs as `qgis_process run flowsim:<id> -- NAME=value`.
**Bold** parameters are required; those marked † are under Advanced Parameters in the dialog. Give a choice by its name,
never its number. Separate several choices with commas and several fields with semicolons.
"""


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join("| " + " | ".join(map(cell, line)) + " |\n" for line in lines)


def cell(text):
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def name(parameter):
    required = not parameter.optional and getattr(parameter, "default", None) is None
    return (f"**`{parameter.name}`**" if required else f"`{parameter.name}`") + " †" * parameter.advanced


def kind(parameter):
    if isinstance(parameter, parameters.Choice):
        return "any of " * parameter.multiple + ", ".join(f"`{choice}`" for choice in parameter.choices)
    if isinstance(parameter, parameters.Field):
        return f"field{'s' * parameter.multiple} of `{parameter.parent}`"
    if isinstance(parameter, parameters.Number):
        return "integer" if parameter.integer else "number"
    words = {"Area": "polygons", "Flag": "yes or no", "Json": "JSON", "InputFile": "file", "OutputFile": "file"}
    return words.get(type(parameter).__name__, type(parameter).__name__.lower())


def default(parameter):
    value = getattr(parameter, "default", None)
    if isinstance(value, bool):
        value = "yes" if value else "no"
    return "" if value is None else f"`{','.join(value) if isinstance(value, list) else value}`"


def section(algorithm, first, described):
    """One algorithm. Parameters that ``first`` has already ``described`` in the same words are only named."""
    declared = algorithm.declare()
    values = [each for each in declared if isinstance(each, outputs.Value)]
    written = [each for each in declared if isinstance(each, outputs.Table | outputs.OutputFile)]
    inputs = [each for each in declared if each not in values and each not in written]
    parts = [
        f"## {algorithm.name()}\n",
        f"**{algorithm.displayName()}**, in the group {algorithm.group()}. [Guide]({algorithm.PAGE}.md).\n",
        algorithm.summary() + "\n",
    ]
    if shared := [each for each in inputs if each in described]:
        parts.append(f"As in [`{first.name()}`](#{first.name()}): {', '.join(map(name, shared))}.\n")
    if rows := [
        [name(each), each.label, kind(each), default(each), each.help] for each in inputs if each not in shared
    ]:
        parts.append(table(["Parameter", "Label", "Takes", "Default", "Meaning"], rows))
    rows = [[f"`{each.name}`", each.label, kind(each) + ", on request" * each.optional, each.help] for each in written]
    rows += [[f"`{each.name}`", each.label, "text" if each.text else "number", ""] for each in values]
    return "\n".join([*parts, table(["Output", "Label", "Type", "Holds"], rows)])


def reference(provider):
    algorithms = sorted(
        provider.algorithms(), key=lambda each: (GROUPS.index(each.GROUP), each.name() != "compare", each.name())
    )
    first = algorithms[0]
    index = [[each.group(), f"[`{each.name()}`](#{each.name()})", each.displayName()] for each in algorithms]
    sections = [
        section(each, first, first.declare() if each is not first and each.GROUP == first.GROUP else [])
        for each in algorithms
    ]
    return "\n".join([HEADER, table(["Group", "Id", "Name"], index), *sections])


if __name__ == "__main__":
    app = QgsApplication([], False)
    provider = FlowSimProvider()
    provider.refreshAlgorithms()
    Path(sys.argv[1]).write_text(reference(provider), encoding="utf-8")
