"""What separates places: a table of costs, or distances that are measured."""

from dataclasses import replace

from ....core import options
from ...declare import Choice, Field, Layer, Number, Parameter, Text, titles, tr, without
from .notation import DATE_ORDER, DECIMAL_MARK
from .places import (
    DESTINATION_HELP,
    DESTINATION_NAMES,
    INTRAZONAL,
    ORIGIN_HELP,
    ORIGIN_NAMES,
    PERIOD_NAMES,
    POSITION_SETTINGS,
)

COST_NAMES = ("cost", "total_cost", "minutes", "travel_time", "time", "distance", "km")


def _cost_field(name: str, label: str, help: str, usual: tuple[str, ...] = (), **more: bool) -> Field:
    return Field(name, label, help, parent="COSTS", usual=usual, optional=True, advanced=True, **more)


COST_TABLE: list[Layer | Field] = [
    Layer(
        "COSTS",
        tr("Costs"),
        tr("A table of travel times or other costs that replace distance. A pair with no cost is unreachable."),
        narrow=True,
        optional=True,
        advanced=True,
    ),
    _cost_field("COST_ORIGIN", tr("Origin of the cost"), ORIGIN_HELP, ORIGIN_NAMES, in_parts=True, guessed=True),
    _cost_field(
        "COST_DESTINATION",
        tr("Destination of the cost"),
        DESTINATION_HELP,
        DESTINATION_NAMES,
        in_parts=True,
        guessed=True,
    ),
    _cost_field(
        "COST_VALUE", tr("Cost"), tr("The cost from origin to destination, in any unit."), COST_NAMES, guessed=True
    ),
    _cost_field(
        "COST_FIELDS", tr("More pair attributes"), tr("Fields such as a shared border or language."), multiple=True
    ),
    _cost_field("COST_PERIOD", tr("Period of the cost"), tr("The period, if costs change over time."), PERIOD_NAMES),
]
NO_ROUTE = Text(
    "NO_ROUTE",
    tr("Costs that mean no route"),
    tr("Numbers such as 99999 or 0, with commas between them. Empty and negative costs always mean no route."),
    optional=True,
    advanced=True,
)
COST_DIRECTION = Choice(
    "COST_DIRECTION",
    tr("Direction of the costs"),
    tr(
        "Whether a cost holds for the way back too, where that has no row. For a table that lists each pair once, "
        "Automatic goes by the observed flows, and stops if they do not tell."
    ),
    choices=options.COST_DIRECTION,
    titles=titles.COST_DIRECTION,
    advanced=True,
)
COST_SETTINGS: list[Parameter] = [NO_ROUTE, COST_DIRECTION]
COST_UNIT = Text(
    "COST_UNIT", tr("Unit of the costs"), tr("A label for the report, such as minutes."), optional=True, advanced=True
)
DISTANCE = Choice(
    "DISTANCE",
    tr("Measure distance"),
    tr("How straight lines are measured, in km."),
    choices=options.DISTANCE,
    titles=titles.DISTANCE,
    advanced=True,
)
MAX_DISTANCE = Number(
    "MAX_DISTANCE",
    tr("Longest distance"),
    tr("Pairs farther apart are predicted 0, which makes large jobs quicker. In km, or the unit of the costs."),
    minimum=0,
    optional=True,
    advanced=True,
)


def travel() -> list[Parameter]:
    """The costs or distances between ``plain_places``, and the settings for reading both."""
    costs = [*without(COST_TABLE, "COST_FIELDS"), COST_UNIT, *COST_SETTINGS]
    within_a_place = replace(INTRAZONAL, default="include")
    return [*costs, DISTANCE, MAX_DISTANCE, *POSITION_SETTINGS, within_a_place, DECIMAL_MARK, DATE_ORDER]
