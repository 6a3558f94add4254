"""What dialogs show for each choice. Each table is named after its tuple of choices in ``core/options.py``."""

from ...core.metric_definitions import METRICS
from ...core.models import registry
from .parameters import tr

_AUTO = {"auto": tr("Automatic")}

ABSENT = {"zero": tr("Zero: nothing flowed"), "unknown": tr("Unknown: it was not measured"), **_AUTO}
ACCESS_METHOD = {
    "2sfca": tr("Supply per person (two-step floating catchment)"),
    "3sfca": tr("Supply per person, with demand shared out (three-step)"),
    "hansen": tr("Supply in reach, weighted by distance (Hansen)"),
    "cumulative": tr("Supply in reach"),
    "nearest": tr("Distance to the nearest destination"),
}
ACTION = {"open": tr("Open new sites"), "close": tr("Close existing sites")}
ADASTEM_BASE = {"poisson": tr("Poisson regression"), "ridge": tr("Ridge regression"), "xgboost": tr("Boosted trees")}
ADASTEM_MODE = {
    **_AUTO,
    "regression": tr("The size of the flow"),
    "classification": tr("The chance of any flow"),
    "hurdle": tr("Chance and size, multiplied in each stixel"),
    "hurdle_of_adastems": tr("Chance and size, each averaged first"),
}
BOOSTER = {"gbtree": tr("Plain boosting"), "dart": tr("Boosting that drops trees (DART)")}
COMBINE = {
    "fitted": tr("Fitted weights"),
    "weights": tr("Your weights"),
    "mean": tr("Mean"),
    "harmonic": tr("Harmonic mean"),
}
CONSTRAINT = {
    "none": tr("None (unconstrained)"),
    "production": tr("Each origin's (production-constrained)"),
    "attraction": tr("Each destination's (attraction-constrained)"),
    "doubly": tr("Both (doubly constrained)"),
}
COST_DIRECTION = {**_AUTO, "one_way": tr("One way only"), "both_ways": tr("The way back too")}
DATE_ORDER = {**_AUTO, "day_first": tr("Day first (31/12/2024)"), "month_first": tr("Month first (12/31/2024)")}
DECAY = {
    "power": tr("Power"),
    "exponential": tr("Exponential"),
    "combined": tr("Power and exponential combined"),
    "shifted_power": tr("Shifted power"),
    "auto": tr("The form that fits best"),
}
DECAY_FROM = {"given": tr("The value, trip length or totals given"), "zone_size": tr("The size of the zones")}
DECIMAL_MARK = {**_AUTO, "point": tr("Point (1.5)"), "comma": tr("Comma (1,5)")}
DIRECTION = {
    "directed": tr("One for each direction"),
    "two_way": tr("One for the sum of both directions"),
    "net": tr("One for the net flow"),
}
DISTANCE = {
    "great_circle": tr("On a sphere (great circle)"),
    "geodesic": tr("On the ellipsoid (geodesic)"),
    "planar": tr("In the origins' projected CRS (planar)"),
}
FAMILY = {"poisson": tr("Poisson"), "lognormal": tr("Log-normal"), "negative_binomial": tr("Negative binomial")}
GOAL = {
    "distance": tr("The shortest average trip"),
    "coverage": tr("The most demand covered"),
    "worst": tr("The shortest trip for the worst served"),
    "flow": tr("The most flow to your sites"),
}
INTRAZONAL = {**_AUTO, "include": tr("Include them"), "exclude": tr("Leave them out")}
LOCAL_DECAY = {"none": tr("No, one for all"), "origin": tr("Each origin"), "destination": tr("Each destination")}
METHOD = {"huff": tr("Huff model"), "gravity": tr("Gravity model"), "radiation": tr("Radiation model")}
MODELS = {name: tr(spec.title) for name, spec in registry.MODELS.items()}
OBJECTIVE = FAMILY
ORIGINS_IN = {**_AUTO, "rows": tr("Rows"), "columns": tr("Columns")}
PERIOD_UNIT = {
    "as_is": tr("As they are"),
    "month": tr("By month"),
    "quarter": tr("By quarter"),
    "year": tr("By year"),
    "week": tr("By week"),
    "day": tr("By day"),
    "hour": tr("By hour"),
}
PLACES_ARE = {**_AUTO, "homes": tr("Zones where people live"), "stations": tr("Stations or stops")}
RANK_BY = _AUTO | {name: f"{tr(metric.meaning).partition(';')[0]} ({metric.label})" for name, metric in METRICS.items()}
ROUTE = {"shortest": tr("Shortest, in km"), "fastest": tr("Fastest, in minutes")}
SEPARATOR = {**_AUTO, "comma": tr("Comma"), "semicolon": tr("Semicolon"), "tab": tr("Tab"), "space": tr("Space")}
SHAPE = {**_AUTO, "square": tr("Square: every place on both sides"), "rectangular": tr("Origins by destinations")}
START = {"gravity": tr("A gravity model"), "none": tr("Nothing")}
STATISTIC = {"sum": tr("Sum"), "mean": tr("Mean")}
STD_ERRORS = {
    **_AUTO,
    "classical": tr("Classical"),
    "robust": tr("Robust"),
    "origin": tr("Clustered by origin"),
    "destination": tr("Clustered by destination"),
    "both": tr("Clustered by origin and by destination"),
    "pair": tr("Clustered by pair"),
}
TIME_AXIS = {**_AUTO, "period": tr("The periods in order"), "season": tr("The seasons")}
UNMATCHED = {"error": tr("Stop the run"), "skip": tr("Leave them out")}
UNPAIRED = {
    "error": tr("Stop the run"),
    "keep": tr("Keep them as places"),
    "drop": tr("Leave them out"),
    "in_order": tr("Give the columns the labels of the rows"),
}
VALIDATION = {
    "auto": tr("Next period, or else new destinations"),
    "temporal": tr("Next period"),
    "origins": tr("New origins"),
    "destinations": tr("New destinations"),
    "spatial": tr("New areas"),
    "pairs": tr("Pairs picked at random"),
    "none": tr("Nothing: fit without a test"),
}
WEIGHTS = {
    "none": tr("None: all in reach count alike"),
    "gaussian": tr("Bell-shaped (Gaussian)"),
    "exponential": tr("Exponential"),
    "steps": tr("In steps"),
}
