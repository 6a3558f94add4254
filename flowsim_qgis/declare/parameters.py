"""What every input and output has in common.

All start with ``name, label, help`` and take ``optional`` and ``advanced``. Each kind knows its QGIS definition, and
how to read its value. One that is left out reads as None.
"""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProperty,
)
from qgis.PyQt.QtCore import QCoreApplication, QVariant

from ...core.errors import InputError


def tr(text: str) -> str:
    """Translate a string of the interface."""
    return QCoreApplication.translate("FlowSim", text)


def is_empty(value: object) -> bool:
    """Whether a parameter's value stands for "not given"."""
    return value is None or (isinstance(value, QVariant) and value.isNull()) or (isinstance(value, str) and not value)


@dataclass
class Parameter:
    """What every input and output has. A kind of input implements ``_define`` and, unless it is text, ``_convert``."""

    name: str
    label: str
    help: str
    _: KW_ONLY
    optional: bool = False
    advanced: bool = False

    def definition(self) -> QgsProcessingParameterDefinition:
        """A new QGIS definition."""
        definition = self._define()
        definition.setHelp(self.help)
        if self.advanced:
            definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
        return definition

    def read(self, given: Any, context: QgsProcessingContext) -> Any:
        """The plain value of what the user gave."""
        default = getattr(self, "default", None)
        if isinstance(given, QgsProperty):
            given = given.value(context.expressionContext(), default)[0]
        if is_empty(given):
            given = default
        return None if is_empty(given) else self._convert(given, context)

    def _define(self) -> QgsProcessingParameterDefinition:
        raise NotImplementedError

    def _convert(self, value: Any, context: QgsProcessingContext) -> Any:
        return str(value)


def one_text(name: str, value: Any) -> str:
    """The only value of the parameter ``name``, which may have come as a list."""
    if not isinstance(value, list):
        return str(value)
    if len(value) != 1:
        raise InputError(f"{name} takes one value, but got {len(value)}: {', '.join(map(str, value))}.")
    return str(value[0])


def without(parameters: Iterable[Parameter], *names: str) -> list[Parameter]:
    """All but the named parameters."""
    return [parameter for parameter in parameters if parameter.name not in names]


def under_advanced(parameters: Iterable[Parameter], *names: str) -> list[Parameter]:
    """All the parameters, with the named ones moved under Advanced."""
    return [replace(each, advanced=True) if each.name in names else each for each in parameters]
