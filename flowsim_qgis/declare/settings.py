"""The kinds of input that are plain values: choices, numbers, flags and text."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ...core.errors import InputError
from ...core.options import check_choice
from .parameters import Parameter, one_text, tr

# By name, since qgis_process has no use for widgets. The name starts with the plugin's folder, whatever that is.
_WRAPPER = f"{__name__.rsplit('.', 2)[0]}.choice_widgets.TitledWrapper"


@dataclass(kw_only=True)
class Choice(Parameter):
    """One of ``choices``, or with ``multiple`` a list of them. The default is the first, unless it is ``optional``.

    Scripts give a choice by its name, or by its position from 0. Dialogs show its entry in ``titles``.
    """

    choices: Sequence[str]
    titles: Mapping[str, str] = field(default_factory=dict)
    default: str | Sequence[str] | None = None
    multiple: bool = False

    def __post_init__(self) -> None:
        if self.default is None and not self.optional:
            self.default = self.choices[0]
        if not isinstance(self.default, str | None):
            self.default = list(self.default)

    @property
    def shown(self) -> dict[str, str]:
        """What dialogs show for each of the ``choices``. The ``titles`` may hold others too."""
        return {choice: self.titles.get(choice, choice) for choice in self.choices}

    def definition(self) -> QgsProcessingParameterDefinition:
        definition = super().definition()
        names = "; ".join(f"{choice} = {title}" for choice, title in self.shown.items())
        definition.setHelp(f"{self.help} {tr('In scripts:')} {names}.")
        # Two columns of check boxes would push the page's buttons out of sight.
        look = {"titles": self.shown, "useCheckBoxes": self.multiple, "columns": 1}
        definition.setMetadata({"widget_wrapper": {"class": _WRAPPER, **look}})
        return definition

    def _define(self) -> QgsProcessingParameterDefinition:
        choices = list(self.choices)
        return QgsProcessingParameterEnum(
            self.name, self.label, choices, self.multiple, self.default, self.optional, usesStaticStrings=True
        )

    def _convert(self, value: Any, context: QgsProcessingContext) -> str | list[str] | None:
        given = value if isinstance(value, list) else str(value).split(",")
        # A position is what ``qgis_process help`` asks for. JSON gives it as a float.
        by_position = {str(position): choice for position, choice in enumerate(self.choices)}
        chosen = [by_position.get(str(each).removesuffix(".0"), each) for each in given]
        for choice in chosen:
            check_choice(self.name, choice, self.choices)
        return (list(dict.fromkeys(chosen)) or None) if self.multiple else one_text(self.name, chosen)


@dataclass(kw_only=True)
class Number(Parameter):
    """A float, or with ``integer`` an int. Without a ``default`` it must be ``optional`` to be left out."""

    default: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    integer: bool = False

    def _define(self) -> QgsProcessingParameterDefinition:
        kinds = Qgis.ProcessingNumberParameterType
        kind = kinds.Integer if self.integer else kinds.Double
        definition = QgsProcessingParameterNumber(self.name, self.label, kind, self.default, self.optional)
        if self.minimum is not None:
            definition.setMinimum(self.minimum)
        if self.maximum is not None:
            definition.setMaximum(self.maximum)
        return definition

    def _convert(self, value: Any, context: QgsProcessingContext) -> float:
        # QGIS lets any text pass for an optional number, and would read it as 0.
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number) or (self.integer and not number.is_integer()):
            wanted = "a whole number, such as 3" if self.integer else "a number, such as 2.5"
            raise InputError(f"{self.name} is {value!r}, but must be {wanted}.")
        return int(number) if self.integer else number


@dataclass(kw_only=True)
class Flag(Parameter):
    """A bool."""

    default: bool = False

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterBoolean(self.name, self.label, self.default)

    def _convert(self, value: Any, context: QgsProcessingContext) -> bool:
        # QGIS itself reads "no" as true.
        yes, no = ("true", "yes", "1"), ("false", "no", "0")
        text = str(value).strip().lower()
        check_choice(self.name, text, yes + no)
        return text in yes


@dataclass(kw_only=True)
class Text(Parameter):
    """A string. A list, which a repeated key or JSON input gives, is joined by commas."""

    default: str | None = None

    def _define(self) -> QgsProcessingParameterDefinition:
        return QgsProcessingParameterString(self.name, self.label, self.default, optional=self.optional)

    def _convert(self, value: Any, context: QgsProcessingContext) -> Any:
        if isinstance(value, list):
            return ",".join(self._convert(item, context) for item in value) or None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return super()._convert(value, context)


@dataclass(kw_only=True)
class Json(Text):
    """A JSON object, as a dict. By default it is ``optional``."""

    optional: bool = True

    def _convert(self, value: Any, context: QgsProcessingContext) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        try:
            parsed = json.loads(str(value))
        except json.JSONDecodeError as error:
            raise InputError(f"{self.name} is not valid JSON ({error}). Names need double quotes: {value}") from error
        if not isinstance(parsed, dict):
            raise InputError(f'{self.name} must be a JSON object, such as {{"name": 1}}, but is: {value}')
        return parsed
