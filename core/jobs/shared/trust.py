"""How far to trust a result, in plain words. Every report grades its errors on the same scale."""

import math
from statistics import NormalDist

import pandas as pd

from ...data import ratio
from ...modelfile.saved import SavedModel
from ...report.items import Trust
from ...report.text import percent
from ...whatif.substitution import GIVEN, Substitution
from ...wording import counted

UNTESTED = "Not tested"
GOOD, FAIR, ROUGH = 0.1, 0.25, 0.5
# By the most that places' totals are off on average, as a share of their flow.
_GRADES = {GOOD: "A good guide", FAIR: "A fair guide", ROUGH: "Only a rough guide", math.inf: "Very uncertain"}


def grade(*errors: float) -> str:
    """The verdict on the worst of some relative ``errors``. One that was not measured is NaN."""
    measured = [error for error in errors if not math.isnan(error)]
    return next(words for most, words in _GRADES.items() if max(measured) <= most) if measured else UNTESTED


def error_of_ranges(places: pd.DataFrame, level: float) -> float:
    """The average relative error that the ranges of some places' totals stand for. NaN if they have none.

    If errors are normal, half a range is z standard deviations, and the mean absolute error is √(2 / π) of one.
    """
    ranged = places.dropna(subset=["lower", "upper"])
    deviation = (ranged["upper"] - ranged["lower"]).sum() / 2 / NormalDist().inv_cdf(0.5 + level / 2)
    return float(ratio(deviation * math.sqrt(2 / math.pi), ranged["predicted"].sum()))


def range_meaning(level: float) -> str:
    """A sentence on what a likely range is."""
    out_of = 10 if math.isclose(10 * level, round(10 * level)) else 100
    return f"A likely range is meant to hold the real figure {level * out_of:g} times in {out_of}."


def new_place_test(saved: SavedModel, stations: bool, side: str = "destination") -> tuple[float, str]:
    """By how much a scenario's rules missed the totals of held-out places, and a sentence on that."""
    errors = saved.interval_errors.of_scenario(stations).new_places.get(side)
    if errors is None or side not in errors.total_quantiles:
        return math.nan, f"The model was never tested on new {side}s, so nothing shows how far off it may be."
    count, error = errors.total_quantiles[side].count, errors.total_error[side]
    return error, (
        f"In a test, the model predicted {counted(count, f'existing {side}')} as if they were new, and missed their "
        f"totals by {percent(error)} on average."
    )


def what_if_trust(error: float, reasons: list[str], rules: Substitution | None, only_opens: bool) -> Trust:
    """The trust in the effect of a change, from the ``error`` on held-out places and the ``reasons`` so far.

    A test on held-out places shows how places differ, and not how people react to a change, so the verdict is at best
    rough. It may be fair if the scenario ``only_opens`` places, which is what was tested. The ``rules`` say how places
    stand in for each other, and are None if none opens or closes. That they were learned from real changes earns no
    better verdict, since only a backtest shows whether they work.
    """
    source = rules.sources.get("new_demand", GIVEN) if rules else GIVEN  # Only real changes teach that.
    is_learned = rules is not None and GIVEN not in (source, rules.sources.get("strength"))
    if rules is None:
        reaction = "How people react is inferred from today's differences between places, not from a real change."
    elif is_learned:
        reaction = f"How neighbours are affected was {source} in the data."
    else:
        reaction = "How neighbours are affected was not checked here against any real opening or closure."
    verdict = UNTESTED if math.isnan(error) else grade(error, FAIR if only_opens else ROUGH)
    return Trust(verdict, [*reasons, reaction])
