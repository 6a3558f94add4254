"""The parameters that the Prepare and Map algorithms share."""

from dataclasses import replace
from typing import Any

from ...declare import Field, Parameter, Text, tr
from .flows import FLOW_TABLE
from .notation import DATE_ORDER, DECIMAL_MARK
from .places import places


def place_inputs(*names: str) -> list[Parameter]:
    """The named parameters of places. Only positions are read, so a period matters only where a place has moved."""
    moved = tr("Needed only if the layer has a row for each place and period, and a place has moved.")
    wanted = [each for each in places() if each.name in names]
    return [replace(each, help=moved) if each.name.endswith("_PERIOD") else each for each in wanted]


def _guessed(field: Any, help: str, *more_usual: str) -> Field:
    return replace(field, help=help, usual=(*more_usual, *field.usual), optional=True, guessed=True)


_FLOWS, _ORIGIN, _DESTINATION, _VALUE, _PERIOD = FLOW_TABLE
_FLOWS_HELP = tr("A table with a row for each pair, or the lines or pairs of a model. Rows of one pair are summed.")
# A table of flows that is read without any layer of places.
FLOW_LIST = [
    replace(_FLOWS, label=tr("Flows"), help=_FLOWS_HELP),
    _guessed(_ORIGIN, tr("Left out, the field origin.")),
    _guessed(_DESTINATION, tr("Left out, the field destination.")),
    _guessed(_VALUE, tr("Left out, the field predicted or flow. With neither, each row is one trip."), "predicted"),
    replace(_PERIOD, help=tr("With this field, one period is used. Left out, all periods are summed.")),
    Text(
        "PERIOD",
        tr("Period"),
        tr("The period to use. Left out, the last. For flow lines, all draws each."),
        optional=True,
    ),
    DECIMAL_MARK,
    DATE_ORDER,
]
