"""One run of an algorithm: what the user gave, what ``compute`` gets, and the log."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ..core.errors import InputError
from .declare import Field, Output, Parameter, Source
from .messages import for_user, table_as_html_and_text

if TYPE_CHECKING:
    import pandas as pd

    from .sources import LayerState


def openable(inputs: Sequence[Parameter], given: dict[str, Any], context: QgsProcessingContext) -> dict[str, Any]:
    """The values that were given, with every text file among the layers in a form that QGIS opens."""
    sources = (each for each in inputs if isinstance(each, Source) and each.name in given)
    return given | {each.name: each.openable(given[each.name], context) for each in sources}


@dataclass(eq=False, repr=False)
class Run(dict[str, Any]):
    """The value of each input by its name, such as ``run["SEED"]``. One that was left out is None.

    By the time that ``compute`` is called, each ``Layer`` is a DataFrame.

    Attributes
    ----------
    inputs, outputs
        Those that the algorithm declares.
    given
        The inputs and outputs as QGIS handed them over, before any conversion.
    context, feedback
        Those of QGIS.
    layers
        The state of the layer behind each input that has one.
    targets
        For each output that was asked for, where it will be written.
    command
        The ``qgis_process`` command that repeats the run, without passwords.
    subject
        A few words that tell this run's layers from another's, such as "close Mill Road". ``compute`` may set them.
    """

    inputs: Sequence[Parameter]
    outputs: Sequence[Output]
    given: dict[str, Any]
    context: QgsProcessingContext
    feedback: QgsProcessingFeedback
    layers: dict[str, LayerState] = field(default_factory=dict)
    targets: dict[str, str] = field(default_factory=dict)
    command: str = ""
    subject: str = ""

    def __post_init__(self) -> None:
        from .sources import LayerState, given_layer  # Imported here, so that loading the plugin does not load GDAL.

        self.given = openable(self.inputs, self.given, self.context)
        self.update({each.name: each.read(self.given.get(each.name), self.context) for each in self.inputs})
        for name in (each.name for each in self.inputs if isinstance(each, Source) and self[each.name] is not None):
            layer = given_layer(self.given[name], self.context)
            if layer is None or not layer.isValid():
                raise InputError(f"{name}: the layer's data cannot be found. Repair its data source.")
            self.layers[name] = LayerState.of(layer)
        self._split_ids()

    def _split_ids(self) -> None:
        """Make a list of each id that was given as the text ``state;county``, unless a field has that very name."""
        layers = [self[each.name] for each in self.inputs if isinstance(each, Source) and self[each.name] is not None]
        fields = {name.casefold() for layer in layers for name in layer.fields().names()}
        for name in (each.name for each in self.inputs if isinstance(each, Field) and each.in_parts):
            if isinstance(text := self[name], str) and ";" in text and text.casefold() not in fields:
                self[name] = [part.strip() for part in text.split(";") if part.strip()] or None

    def keywords(self, parameters: Iterable[Parameter | str]) -> dict[str, Any]:
        """These inputs as the core's keywords: named in lower case, and without those that were left out."""
        names = (each if isinstance(each, str) else each.name for each in parameters)
        return {name.lower(): self[name] for name in names if self[name] is not None}

    def log(self, text: str) -> None:
        """Put a line in the log."""
        self.feedback.pushInfo(for_user(text, [*self.inputs, *self.outputs]))

    def warn(self, text: str) -> None:
        """Put a warning in the log."""
        self.feedback.pushWarning(for_user(text, [*self.inputs, *self.outputs]))

    def log_notes(self, result: Any) -> None:
        """Put the ``notes`` and ``warnings`` of one of the core's results in the log."""
        for note in result.notes:
            self.log(note)
        for warning in result.warnings:
            self.warn(warning)

    def log_table(self, table: pd.DataFrame, digits: int = 4) -> None:
        """Put a small table in the log, without its index."""
        self.feedback.pushFormattedMessage(*table_as_html_and_text(table, digits))
