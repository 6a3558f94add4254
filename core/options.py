"""The choices and limits that the Toolbox and the core share.

A tuple of choices is named after its parameter, and starts with the usual default. The Toolbox reads this file when
QGIS starts, so it must not import numpy.
"""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import ParamSpec, TypeVar

from .errors import InputError
from .metric_definitions import METRICS

P = ParamSpec("P")
R = TypeVar("R")

ABSENT = ("zero", "unknown")
ABSENT_IN_MATRIX = (*ABSENT, "auto")
ACCESS_METHOD = ("2sfca", "3sfca", "hansen", "cumulative", "nearest")
ACTION = ("open", "close")
ADASTEM_BASE = ("poisson", "ridge", "xgboost")
ADASTEM_MODE = ("auto", "regression", "classification", "hurdle", "hurdle_of_adastems")
BOOSTER = ("gbtree", "dart")
COMBINE = ("fitted", "weights", "mean", "harmonic")
# By constraint, the sides whose places' totals the flows must meet.
CONSTRAINED_SIDES = {
    "none": (),
    "production": ("origin",),
    "attraction": ("destination",),
    "doubly": ("origin", "destination"),
}
CONSTRAINT = tuple(CONSTRAINED_SIDES)
COST_DIRECTION = ("auto", "one_way", "both_ways")
DATE_ORDER = ("auto", "day_first", "month_first")
DECAY = ("power", "exponential", "combined", "shifted_power", "auto")
DECAY_FROM = ("given", "zone_size")
DECIMAL_MARK = ("auto", "point", "comma")
DIRECTION = ("directed", "two_way", "net")
DISTANCE = ("great_circle", "geodesic", "planar")
FAMILY = ("poisson", "lognormal", "negative_binomial")
GOAL = ("distance", "coverage", "worst", "flow")
INTRAZONAL = ("auto", "include", "exclude")
LOCAL_DECAY = ("none", "origin", "destination")
METHOD = ("huff", "gravity", "radiation")
OBJECTIVE = ("poisson", "lognormal")
ORIGINS_IN = ("auto", "rows", "columns")
PERIOD_UNIT = ("as_is", "month", "quarter", "year", "week", "day", "hour")
PLACES_ARE = ("auto", "homes", "stations")
RANK_BY = tuple(METRICS)
TABLE_RANK_BY = ("auto", *(name for name in METRICS if name != "destination_error"))  # That one needs places.
ROUTE = ("shortest", "fastest")
SEPARATOR = ("auto", "comma", "semicolon", "tab", "space")
SHAPE = ("auto", "square", "rectangular")
START = ("gravity", "none")
STATISTIC = ("sum", "mean")
STD_ERRORS = ("auto", "classical", "robust", "origin", "destination", "both", "pair")
TIME_AXIS = ("auto", "period", "season")
UNMATCHED = ("error", "skip")
UNPAIRED = ("error", "keep", "drop", "in_order")
VALIDATION = ("auto", "temporal", "origins", "destinations", "spatial", "pairs", "none")
WEIGHTS = ("none", "gaussian", "exponential", "steps")

ALL_SEGMENTS = "all"  # in the column ``segment``, for all of them together
BASELINES = ("mean", "persistence", "seasonal")
DEFAULT_MEMBERS = ("xgboost", "boosted_gravity", "adastem", "history")
DEFAULT_MODELS = ("gravity", "xgboost", "hurdle", "boosted_gravity", "history")

TIME_FIELDS = ("start_time", "end_time")  # of flow lines whose period is a part of a year
ALL_PERIODS = "all"  # as the PERIOD of flow lines
DIRECTED_FIELD = "directed"  # In a cost table, 1 in every row says that a cost does not hold for the way back.

ENSEMBLES = 10
MAX_ENSEMBLES = 100
MAX_EVENTS = 50  # that a backtest tests by default
MAX_LINES = 1_000_000
CUT_FIELD = "cut_from"  # Lines that MAX_LINES cut short have this field, with the number that there were.
MAX_PAIRS = 500_000_000  # in one period
MAX_PERIODS = 5_000
MAX_RADIUS = 500  # km
MAX_MODEL_BYTES = 2_000_000_000  # unpacked
MAX_MODEL_JSON_BYTES = 50_000_000
MAX_MODEL_PARTS = 200_000
MAX_SEGMENTS = 30
MAX_SITES, MAX_SITES_WITH_MODEL = 1_000, 100  # to open or close in one run
MAX_SITE_PAIRS = 200_000_000  # of an origin and a site to choose from, which are held in memory
MAX_SCENARIOS = 6  # side by side
MAX_STIXELS = 100_000
MIN_SHARED_COUNT = 5  # By default, a model file gives away no count under this.

# Parameters of earlier releases, and what a script that still gives one is told.
REMOVED = {"NEW_SITES": "It was removed, since one rule now places every new site. Leave it out."}


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a ``value`` that is not one of ``choices``."""
    if value not in choices:
        raise InputError(f"{name.upper()} is {value!r}, but must be one of: {', '.join(choices)}.")


def one_of(name: str, value: str, choices: Sequence[str]) -> str:
    """The choice that ``value`` spells, in any letter case. Any other value is refused."""
    found = [value] if value in choices else [each for each in choices if str(each).lower() == str(value).lower()]
    check_choice(name, found[0] if found else value, choices)
    return found[0]


def check_whole(name: str, value: object, minimum: int) -> None:
    """Refuse a ``value`` that is not a whole number of at least ``minimum``."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name.upper()} is {value!r}, but must be a whole number of at least {minimum}.")


def check_type(name: str, value: object, annotation: object) -> None:
    """Refuse text and the like for a parameter that is annotated as a flag or a number. "no" would count as true."""
    types = {annotation.__name__} if isinstance(annotation, type) else set(str(annotation).split(" | "))
    if types == {"bool"} and value not in (True, False):
        raise InputError(f"{name.upper()} is {value!r}, but must be True or False.")
    if types <= {"int", "float", "None"} and not isinstance(value, Real) and (value is not None or "None" not in types):
        raise InputError(f"{name.upper()} is {value!r}, but must be a number.")


def checks_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function raise ``InputError`` for a misspelt keyword, and for one that ``check_type`` refuses."""
    allowed = {name: each.annotation for name, each in signature(function).parameters.items() if name != "self"}

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name, value in keywords.items():
            if name not in allowed:
                close = get_close_matches(name.lower(), allowed, 1)
                advice = f"Did you mean '{close[0]}'?" if close else f"The keywords are: {', '.join(allowed)}."
                raise InputError(f"There is no keyword '{name}'. {REMOVED.get(name.upper(), advice)}")
            check_type(name, value, allowed[name])
        return function(*arguments, **keywords)

    return checked
