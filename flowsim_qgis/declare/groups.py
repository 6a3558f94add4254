"""The parameters that several algorithms share. In lower case, an input's name is a keyword of the core.

An algorithm that needs a variant of one takes a copy, with ``dataclasses.replace``.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...core import options
from ...core.place_roles import PLACE_ROLES
from . import titles
from .outputs import OutputFile, Table
from .parameters import Area, Choice, Crs, Field, Layer, Number, Parameter, Text, tr

MASS_NAMES = PLACE_ROLES["mass"].usual
ORIGIN_NAMES = ("origin", "origin_id", "orig", "from", "from_id", "source", "o", "inputid", "practice")
DESTINATION_NAMES = ("destination", "destination_id", "dest", "to", "to_id", "target", "d", "targetid", "pharmacy")
FLOW_NAMES = ("flow", "flows", "count", "trips", "items", "value", "volume")
COST_NAMES = ("cost", "total_cost", "minutes", "travel_time", "time", "distance", "km")
PERIOD_NAMES = PLACE_ROLES["period"].usual
_ORIGIN_HELP = tr("The field that holds the origin's id, or several, such as state;county.")
_DESTINATION_HELP = tr("The field that holds the destination's id, or several, such as state;county.")


def without(parameters: Iterable[Parameter], *names: str) -> list[Parameter]:
    """All but the named parameters."""
    return [parameter for parameter in parameters if parameter.name not in names]


def under_advanced(parameters: Iterable[Parameter], *names: str) -> list[Parameter]:
    """All the parameters, with the named ones moved under Advanced."""
    return [replace(each, advanced=True) if each.name in names else each for each in parameters]


def places() -> list[Layer | Field]:
    """ORIGINS and DESTINATIONS, each followed by its fields."""
    return [
        Layer(
            "ORIGINS",
            tr("Origins"),
            tr("Where flows start: points or polygons in any CRS, or a table with lon and lat, or X and Y."),
            geometry=True,
            usual=("origin", "practice", "zone", "place"),
        ),
        *_place_fields("origin"),
        Layer(
            "DESTINATIONS",
            tr("Destinations, if they are not the origins"),
            tr("Where flows end. Left out, the origins are the destinations too."),
            geometry=True,
            usual=("destination", "pharmac"),
            optional=True,
        ),
        *_place_fields("destination"),
    ]


def _place_fields(side: str) -> list[Field]:
    """A parameter such as ORIGIN_MASS for each of one side's ``PLACE_ROLES``."""
    return [
        Field(
            f"{side}_{name}".upper(),
            *map(tr, label_and_help),
            parent=f"{side}s".upper(),
            usual=role.usual,
            optional=(side, name) != ("origin", "id"),
            by_word=name == "mass",
            multiple=name == "fields",
            in_parts=name == "id",
            advanced=role.advanced or (side, name) == ("destination", "id"),
        )
        for name, role in PLACE_ROLES.items()
        if (label_and_help := role.sides.get(side)) is not None
    ]


def _flow_field(name: str, label: str, help: str, usual: tuple[str, ...], **more: bool) -> Field:
    return Field(name, label, help, parent="FLOWS", usual=usual, **more)


def _cost_field(name: str, label: str, help: str, usual: tuple[str, ...] = (), **more: bool) -> Field:
    return Field(name, label, help, parent="COSTS", usual=usual, optional=True, advanced=True, **more)


FLOW_TABLE: list[Layer | Field] = [
    Layer(
        "FLOWS",
        tr("Observed flows"),
        tr("A table with a row for each origin, destination and period. Rows of one pair and period are summed."),
        narrow=True,
        usual=("flow", "trip", "prescription"),
    ),
    _flow_field("FLOW_ORIGIN", tr("Origin of the flow"), _ORIGIN_HELP, ORIGIN_NAMES, in_parts=True),
    _flow_field("FLOW_DESTINATION", tr("Destination of the flow"), _DESTINATION_HELP, DESTINATION_NAMES, in_parts=True),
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
COST_TABLE: list[Layer | Field] = [
    Layer(
        "COSTS",
        tr("Costs"),
        tr("A table of travel times or other costs that replace distance. A pair with no cost is unreachable."),
        narrow=True,
        optional=True,
        advanced=True,
    ),
    _cost_field("COST_ORIGIN", tr("Origin of the cost"), _ORIGIN_HELP, ORIGIN_NAMES, in_parts=True, guessed=True),
    _cost_field(
        "COST_DESTINATION",
        tr("Destination of the cost"),
        _DESTINATION_HELP,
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
TABLE_CRS = Crs(
    "TABLE_CRS",
    tr("CRS of X and Y fields"),
    tr("For places in a table, or in a layer with no CRS. Left out, the fields must hold WGS 84 degrees."),
    optional=True,
    advanced=True,
)
TRUSTED_PLACES = Text(
    "TRUSTED_PLACES",
    tr("Places that really are far out"),
    tr("Ids with commas between them, or all. Their positions and costs pass the checks for mistakes."),
    optional=True,
    advanced=True,
)
POSITION_SETTINGS: list[Parameter] = [TABLE_CRS, TRUSTED_PLACES]
COST_SETTINGS: list[Parameter] = [NO_ROUTE, COST_DIRECTION]
COST_UNIT = Text(
    "COST_UNIT", tr("Unit of the costs"), tr("A label for the report, such as minutes."), optional=True, advanced=True
)
FLOW_UNIT = Text(
    "FLOW_UNIT",
    tr("What the flows count"),
    tr("A word such as patients or trips, for the report, the log and the legends. A saved model keeps it."),
    optional=True,
    advanced=True,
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
INTRAZONAL = Choice(
    "INTRAZONAL",
    tr("Flows within a place"),
    tr("They exist only when the origins are the destinations. Automatic includes them if any is above zero."),
    choices=options.INTRAZONAL,
    titles=titles.INTRAZONAL,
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
DECIMAL_MARK = Choice(
    "DECIMAL_MARK",
    tr("Decimal mark of numbers in text"),
    tr("Needed only where the table leaves it open whether 1.234 or 1,234 is about one or about a thousand."),
    choices=options.DECIMAL_MARK,
    titles=titles.DECIMAL_MARK,
    advanced=True,
)
DATE_ORDER = Choice(
    "DATE_ORDER",
    tr("Order of day and month"),
    tr("Needed only where the dates leave it open whether 03/04/2018 is in April or in March."),
    choices=options.DATE_ORDER,
    titles=titles.DATE_ORDER,
    advanced=True,
)
AREA = Area(
    "AREA",
    tr("Area of interest"),
    tr("Polygons. Every place takes part, but scores, lines and report cover only the pairs with an end inside."),
    advanced=True,
)
MAX_LINES = Number(
    "MAX_LINES",
    tr("Most lines to write"),
    tr("Past this number the largest flows are kept. Scores and totals still cover every pair."),
    default=options.MAX_LINES,
    minimum=1,
    integer=True,
    advanced=True,
)
CLOSURES: list[Parameter] = [
    Text("CLOSE", tr("Destinations to close"), tr("Their ids or names, with commas between them."), optional=True),
    Layer(
        "CLOSE_FEATURES",
        tr("Or: selected destinations to close"),
        tr("The layer of destinations, with Selected features only ticked. Every feature that is given is closed."),
        optional=True,
    ),
]
GROUP = Field(
    "GROUP",
    tr("Compare groups of origins by"),
    tr("A field of classes, such as deprivation quintiles. The report and a table then compare the groups."),
    parent="ORIGINS",
    optional=True,
)
# In place of GROUP, for an algorithm whose origins come from a saved model.
GROUP_OF_A_LAYER: list[Parameter] = [
    Layer(
        "GROUP_LAYER",
        tr("Layer with the origins' groups"),
        tr(
            "Any layer or table with the origins' ids and their groups, such as the one that the model was made from. "
            "Left out, the group is a field of the origins, or one of the attributes that the model was fitted on."
        ),
        optional=True,
        advanced=True,
    ),
    replace(GROUP, parent="GROUP_LAYER", advanced=True),
    Field(
        "GROUP_ID",
        tr("Origin id in the layer of groups"),
        tr("Left out, it is named as the origins' is, or id."),
        parent="GROUP_LAYER",
        in_parts=True,
        optional=True,
        advanced=True,
    ),
]
GROUPS_OUTPUT = Table(
    "GROUPS",
    tr("Groups"),
    tr("Each group's mean weighted by demand, its share beyond the distance limit, and its Gini coefficient."),
    optional=True,
    advanced=True,
)
REPORT = OutputFile("REPORT", tr("Report"), tr("One self-contained HTML file."), filter=tr("HTML files (*.html)"))
MODEL_OUTPUT = OutputFile(
    "MODEL",
    tr("Saved model"),
    tr(
        "The model as a .flowsim file, for forecasts and scenarios. It holds your places, their names and attributes, "
        "the costs and any observed flows of recent periods, pair by pair. By default it gives away no count under 5."
    ),
    filter=tr("FlowSim models (*.flowsim)"),
    optional=True,
)


def flow_data() -> list[Parameter]:
    """All that a ``FlowData`` of observed flows is made from."""
    costs = [*COST_TABLE, COST_UNIT, *COST_SETTINGS]
    reading = [ABSENT, WITHHELD_BELOW, INTRAZONAL, UNMATCHED, DECIMAL_MARK, DATE_ORDER, AREA]
    return [*places(), *FLOW_TABLE, FLOW_UNIT, *PERIODS, *costs, DISTANCE, MAX_DISTANCE, *POSITION_SETTINGS, *reading]


def plain_places() -> list[Parameter]:
    """``places`` for an algorithm that fits nothing to their attributes."""
    return without(places(), "ORIGIN_FIELDS", "DESTINATION_FIELDS")


def travel() -> list[Parameter]:
    """The costs or distances between ``plain_places``, and the settings for reading both."""
    costs = [*without(COST_TABLE, "COST_FIELDS"), COST_UNIT, *COST_SETTINGS]
    within_a_place = replace(INTRAZONAL, default="include")
    return [*costs, DISTANCE, MAX_DISTANCE, *POSITION_SETTINGS, within_a_place, DECIMAL_MARK, DATE_ORDER]


def places_or_model(**changes: dict[str, Any]) -> list[Parameter]:
    """``plain_places`` where a saved model can stand in for them, so that all are optional.

    ``changes`` are by parameter, such as ``ORIGIN_MASS={"label": ...}``.
    """
    return [replace(each, optional=True, **changes.get(each.name, {})) for each in plain_places()]
