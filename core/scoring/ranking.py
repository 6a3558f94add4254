"""Puts models in order by their scores."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..metric_definitions import METRICS

MAX_TOTAL_RATIO = 2  # A model whose total is this many times too large or too small is not to be used.


def far_off(total_ratios: dict[str, float]) -> dict[str, float]:
    """Of each model's predicted total over the observed one, those that rule the model out. NaN rules out none."""
    low, high = 1 / MAX_TOTAL_RATIO, MAX_TOTAL_RATIO
    return {name: times for name, times in total_ratios.items() if times < low or times > high}


def rank(scores: pd.DataFrame, metric: str, last: Collection[str] = ()) -> list[str]:
    """The models of a table indexed by model, best first, but with those of ``last`` after all others.

    A tie keeps the table's order.
    """
    by_score = scores.index[np.argsort(METRICS[metric].loss(scores[metric].to_numpy()), kind="stable")]
    return sorted(by_score, key=lambda name: name in last)
