"""How often the intervals of forecasts hold, and their interval score, over rolling forecast dates on real data.

Each date gets what a user gets: the default comparison, saved, and then ``predict`` with a period.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .datasets import inputs
from .harness import REAL_DATA, scratch, table

DATA = ("nl_regional_migration", "world_trade")
FIRST_LENGTH = 3  # The first forecast is made from this many periods.
LEADS = (1, 3, 5)
LEVELS = (0.5, 0.8, 0.9, 0.99)
USUAL_LEVEL = 0.9
PAIR_SIZES = {"pairs under 1": 0, "pairs of 1 to 10": 1, "pairs of 10 to 100": 10, "pairs over 100": 100}


def rolling_inputs(name: str) -> dict:
    """The inputs of the accuracy benchmark, but with the Dutch regions' large flows within themselves."""
    return inputs(name, forecast=True) | ({"intrazonal": "include"} if name == "nl_regional_migration" else {})


def scores(rows: pd.DataFrame, level: float) -> dict[str, float]:
    """The share of ``flow`` that lies between ``lower`` and ``upper``, and the interval score as a share of its sum.

    The interval score is the width, plus 2 / (1 - level) times the distance by which the outcome lies outside (Gneiting
    and Raftery 2007, Strictly proper scoring rules, prediction, and estimation). Lower is better.
    """
    outside = np.maximum(rows["lower"] - rows["flow"], 0) + np.maximum(rows["flow"] - rows["upper"], 0)
    score = rows["upper"] - rows["lower"] + 2 / (1 - level) * outside
    return {"held": (outside == 0).mean(), "score": score.sum() / (rows["flow"].sum() or np.nan)}


def outcomes(forecast: Any, flows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """A forecast's totals, and its pairs by predicted size, each with the observed ``flow``."""
    pairs = forecast.pairs.merge(flows, on=["origin", "destination", "period"], how="left").fillna({"flow": 0})
    for side, totals in (("destination", forecast.destination_totals), ("origin", forecast.origin_totals)):
        yield f"{side} totals", totals.join(pairs.groupby(side)["flow"].sum(), on="id")
    sizes = pd.cut(pairs["predicted"], [*PAIR_SIZES.values(), np.inf], right=False, labels=list(PAIR_SIZES))
    yield from pairs.groupby(sizes, observed=True)


def saved_and_loaded(given: dict, last: int) -> Any:
    """The model file of the default comparison up to the year ``last``."""
    from flowsim.core import FlowData, compare, load_model

    path = scratch("intervals") / "model.flowsim"
    compare(FlowData(**given, last_period=last)).save(path)
    return load_model(path)


def results_of_date(model: Any, given: dict, last: int) -> Iterator[dict]:
    """The scores of the forecasts by a ``model`` that was fitted up to the year ``last``."""
    from flowsim.core import predict

    old_masses = {"origins": given["origins"][given["origins"]["period"] <= last]}
    cases = [("default", level, {}) for level in LEVELS]
    cases += [("no later masses", USUAL_LEVEL, old_masses), ("PIVOT", USUAL_LEVEL, {"pivot": True})]
    for lead in (lead for lead in LEADS if last + lead <= given["flows"]["period"].max()):
        for case, level, settings in cases:
            for of, rows in outcomes(predict(model, period=last + lead, level=level, **settings), given["flows"]):
                yield {"Of": of, "Forecast": case, "Level": level, "lead": lead} | scores(rows, level)


def summary(results: list[dict]) -> list[dict]:
    """The means over the dates, with columns for each lead. Only destination totals are shown for every case."""
    means = pd.DataFrame(results).groupby(["Of", "Forecast", "Level", "lead"]).mean().unstack()
    means.columns = [f"{figure} at lead {lead}" for figure, lead in means.columns]
    usual = f"Of == 'destination totals' or (Forecast == 'default' and Level == {USUAL_LEVEL})"
    return means.reset_index().query(usual).to_dict("records")


def main() -> None:
    if not REAL_DATA.exists():
        print("Skipped: the real data sets are not beside the checkout.")
        return
    for name in DATA:
        given, results = rolling_inputs(name), []
        for last in np.unique(given["flows"]["period"])[FIRST_LENGTH - 1 : -1].tolist():
            results += results_of_date(saved_and_loaded(given, last), given, last)
        table(name, summary(results))
