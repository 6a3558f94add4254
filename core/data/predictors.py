"""Work on a ``Predictor``: a function from a block of pairs to their flows."""

from collections.abc import Sequence

import numpy as np

from .ratios import ratio
from .snapshot import SIDES, Pairs, Predictor, Snapshot

MAX_CACHED_PAIRS = 12_000_000  # 8 bytes each


def cache_by_block(snapshot: Snapshot, predict: Predictor) -> Predictor:
    """``predict``, with its result for each block of ``snapshot`` remembered if there is room for them all."""
    if snapshot.size > MAX_CACHED_PAIRS:
        return predict
    cached: dict[tuple[int, ...], np.ndarray] = {}

    def predict_once(pairs: Pairs) -> np.ndarray:
        if pairs.rows is None:
            return predict(pairs)
        key = pairs.rows.start, pairs.rows.stop, *pairs.shape
        if key not in cached:
            cached[key] = predict(pairs)
        return cached[key]

    return predict_once


def summed(predictors: Sequence[Predictor]) -> Predictor:
    """The sum of one or more ``predictors``."""
    first, *others = predictors
    return (lambda pairs: sum((predict(pairs) for predict in others), first(pairs))) if others else first


def place_totals(snapshot: Snapshot, flows: Predictor) -> dict[str, np.ndarray]:
    """Each place's total, by side."""

    def both_sides(pairs: Pairs) -> np.ndarray:
        values = flows(pairs)
        return np.r_[pairs.by_origin(values), pairs.by_destination(values)]

    return dict(zip(SIDES, np.split(np.asarray(sum(snapshot.map(both_sides))), [snapshot.shape[0]]), strict=True))


def travel_terms(flows: np.ndarray, trip_length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's part of the top and of the bottom of: mean trip = sum(flow × trip length) / sum(flow).

    A trip to a remote destination has no length (NaN), and counts in neither.
    """
    has_no_length = np.isnan(trip_length)
    if has_no_length.any():
        flows, trip_length = np.where(has_no_length, 0.0, flows), np.where(has_no_length, 0.0, trip_length)
    return flows * trip_length, flows


def mean_distance(flows: Predictor, snapshot: Snapshot) -> float:
    """The mean distance or cost of a trip."""
    sums = snapshot.map(lambda pairs: [term.sum() for term in travel_terms(flows(pairs), pairs.trip_length)])
    travel, flow = np.sum(list(sums), axis=0)
    return float(ratio(travel, flow))
