"""The table of observed flows, and the settings for reading it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ....core import options
from ...algorithm import Run
from ...declare import Area, Choice, Field, Layer, Number, Parameter, Text, titles, tr
from .costs import COST_SETTINGS, COST_TABLE, COST_UNIT, DISTANCE, MAX_DISTANCE
from .notation import DATE_ORDER, DECIMAL_MARK
from .places import (
    DESTINATION_HELP,
    DESTINATION_NAMES,
    INTRAZONAL,
    ORIGIN_HELP,
    ORIGIN_NAMES,
    PERIOD_NAMES,
    POSITION_SETTINGS,
    places,
)

if TYPE_CHECKING:
    from ....core import FlowData

FLOW_NAMES = ("flow", "flows", "count", "trips", "items", "value", "volume")


def _flow_field(name: str, label: str, help: str, usual: tuple[str, ...], **more: bool) -> Field:
    return Field(name, label, help, parent="FLOWS", usual=usual, **more)


FLOW_TABLE: list[Layer | Field] = [
    Layer(
        "FLOWS",
        tr("Observed flows"),
        tr("A table with a row for each origin, destination and period. Rows of one pair and period are summed."),
        narrow=True,
        usual=("flow", "trip", "prescription"),
    ),
    _flow_field("FLOW_ORIGIN", tr("Origin of the flow"), ORIGIN_HELP, ORIGIN_NAMES, in_parts=True),
    _flow_field("FLOW_DESTINATION", tr("Destination of the flow"), DESTINATION_HELP, DESTINATION_NAMES, in_parts=True),
    _flow_field(
        "FLOW_VALUE",
        tr("Size of the flow"),
        tr(
            "The count or amount. A range such as <5 is a withheld count, and an empty one is unknown, not zero. "
            "Left out, each row is one trip."
        ),
        FLOW_NAMES,
        optional=True,
    ),
    _flow_field(
        "FLOW_PERIOD",
        tr("Period of the flow"),
        tr("A year, month, date, timestamp or number. With two periods or more, models are tested by forecasting."),
        PERIOD_NAMES,
        optional=True,
    ),
]
FLOW_UNIT = Text(
    "FLOW_UNIT",
    tr("What the flows count"),
    tr("A word such as patients or trips, for the report, the log and the legends. A saved model keeps it."),
    optional=True,
    advanced=True,
)
PERIODS = [
    Choice(
        "PERIOD_UNIT",
        tr("Group dates"),
        tr(
            "Sums flows and averages masses. An incomplete first or last period is left out. Left as they are, "
            "timestamps get a unit that suits their span and number."
        ),
        choices=options.PERIOD_UNIT,
        titles=titles.PERIOD_UNIT,
        advanced=True,
    ),
    Text("FIRST_PERIOD", tr("First period"), tr("Earlier flows are left out."), optional=True, advanced=True),
    Text("LAST_PERIOD", tr("Last period"), tr("Later flows are left out."), optional=True, advanced=True),
]
ABSENT = Choice(
    "ABSENT",
    tr("A pair with no row is"),
    tr("If such pairs are unknown, only the listed pairs count."),
    choices=options.ABSENT,
    titles=titles.ABSENT,
    advanced=True,
)
WITHHELD_BELOW = Number(
    "WITHHELD_BELOW",
    tr("Counts are withheld below"),
    tr(
        "For a table that leaves out small counts. Pairs with no row, and flows that are empty or a mark such as * or "
        "-999, are then fitted as counts below this limit. A mark such as <5 needs no setting."
    ),
    minimum=0,
    optional=True,
    advanced=True,
)
UNMATCHED = Choice(
    "UNMATCHED",
    tr("Flows that name an unknown place"),
    tr("Either way, you are told which ids, how many rows and how much flow."),
    choices=options.UNMATCHED,
    titles=titles.UNMATCHED,
    advanced=True,
)
AREA = Area(
    "AREA",
    tr("Area of interest"),
    tr("Polygons. Every place takes part, but scores, lines and report cover only the pairs with an end inside."),
    advanced=True,
)


def flow_data() -> list[Parameter]:
    """All that a ``FlowData`` of observed flows is made from."""
    costs = [*COST_TABLE, COST_UNIT, *COST_SETTINGS]
    reading = [ABSENT, WITHHELD_BELOW, INTRAZONAL, UNMATCHED, DECIMAL_MARK, DATE_ORDER, AREA]
    return [*places(), *FLOW_TABLE, FLOW_UNIT, *PERIODS, *costs, DISTANCE, MAX_DISTANCE, *POSITION_SETTINGS, *reading]


def take_flow_data(run: Run, parameters: Iterable[Parameter]) -> FlowData:
    """The ``FlowData`` of these inputs. The run gives up its raw rows of flows and costs, which may be millions."""
    from ....core import FlowData

    data = FlowData(**run.keywords(parameters))
    run["FLOWS"] = run["COSTS"] = None
    return data
