"""The sums from which every metric follows, for several models and groups at once.

Sums of squares are kept about a group's own mean. Pooling adds the sum of squares between the groups' means, as in an
analysis of variance, so values near 10⁹ that differ by 1 lose no digits.

The deviance raises a prediction to a floor of ``FLOOR`` times the mean observed value, or one prediction of 0 would
make it infinite. That mean is known only after the last batch. So a prediction that may be under the floor adds only
the part of its deviance that does not depend on it, and ``MetricSums._floored_deviance`` adds the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import InputError
from ..fitting.roc import auc_by_group
from ..metric_definitions import METRICS, Values, ZeroSums

FLOOR = 1e-9  # The deviance takes a prediction as at least this share of the mean observed value.
DRAWS = 1000  # of the bootstrap, each of which picks as many units (such as origins) as there are
MIN_UNITS = 8  # to resample. With fewer, a bootstrap interval is far too narrow.
MAX_UNITS = 1000  # to resample. More are first joined into this many random sets.

BASIC_SUMS = (
    *("n", "mean_observed", "mean_predicted"),
    *("ss_observed", "ss_predicted", "cross_products"),  # Σ(o − mean o)², Σ(p − mean p)², Σ(o − mean o)(p − mean p)
    *("negative_observed", "negative_predicted"),  # counts
    *("deviance", "below_floor", "observed_below_floor"),  # The last two: n and Σo where p may be under the floor.
)
SUMS = (*BASIC_SUMS, *(name for metric in METRICS.values() for name in metric.terms))
if len(set(SUMS)) < len(SUMS):
    raise ValueError(f"Two sums are named '{max(SUMS, key=SUMS.count)}'. Give each term of METRICS its own name.")

_TINY = np.dtype([("model", np.intp), ("group", np.intp), ("observed", float), ("predicted", float)])


class Runs:
    """The runs of equal values in an ascending array of group numbers."""

    def __init__(self, groups: np.ndarray) -> None:
        changes = np.flatnonzero(groups[1:] != groups[:-1]) + 1
        self.bounds = np.concatenate([[0], changes, [len(groups)]]) if len(groups) else np.zeros(1, np.intp)
        self.starts, self.sizes = self.bounds[:-1], np.diff(self.bounds)
        self.groups = groups[self.starts]

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Each run's sum. Booleans are counted from the positions of the rarer value, which is quicker."""
        if values.dtype != bool:
            return np.add.reduceat(values, self.starts, dtype=float)
        count = np.count_nonzero(values)
        if count in (0, len(values)):
            return self.sizes if count else np.zeros(len(self.sizes))
        if 2 * count > len(values):
            return self.sizes - self.sum(~values)
        before = values.nonzero()[0].searchsorted(self.bounds)
        return before[1:] - before[:-1]

    def shifted(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``values`` less the first of their run; each run's sum of those; and each run's mean."""
        first = values[self.starts]
        shifted = np.repeat(first, self.sizes)
        np.subtract(values, shifted, out=shifted)
        total = self.sum(shifted)
        return shifted, total, first + total / self.sizes


@dataclass(eq=False)
class MetricSums:
    """Each of ``SUMS``, by model and group. ``sums["n"]`` gives one of them.

    ``tiny_predictions`` lists those above 0 that may be under the deviance's floor.
    """

    array: np.ndarray  # by sum, model and group
    tiny_predictions: np.ndarray = field(default_factory=lambda: np.zeros(0, _TINY))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.array[SUMS.index(name)]

    @classmethod
    def empty(cls, models: int, groups: int) -> MetricSums:
        """The sums of no values."""
        return cls(np.zeros((len(SUMS), models, groups)))

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, o: np.ndarray, predicted: Sequence[np.ndarray], groups: np.ndarray, size: int, max_observed: float
    ) -> MetricSums:
        """Of observed values ``o`` and each model's predictions, in ascending ``groups`` numbered below ``size``.

        ``max_observed`` is at least any mean that these values will be part of, and so bounds the deviance's floor.
        """
        result, runs = cls.empty(len(predicted), size), Runs(groups)
        sums = {"n": runs.sizes, "negative_observed": runs.sum(o < 0)}
        shifted_o, total_o, sums["mean_observed"] = runs.shifted(o)
        sums["ss_observed"] = runs.sum(shifted_o**2) - total_o**2 / runs.sizes
        inverse = np.divide(1.0, np.abs(o), out=np.zeros(len(o)), where=o != 0)
        for model, p in enumerate(predicted):
            shifted_p, total_p, sums["mean_predicted"] = runs.shifted(p)
            sums["cross_products"] = runs.sum(shifted_o * shifted_p) - total_o * total_p / runs.sizes
            sums["ss_predicted"] = runs.sum(np.square(shifted_p, out=shifted_p)) - total_p**2 / runs.sizes
            sums["negative_predicted"] = runs.sum(p < 0)
            error = p - o
            values = Values(o, p, error, np.abs(error), np.minimum(o, p), inverse)
            for metric in METRICS.values():
                sums |= {name: runs.sum(term(values)) for name, term in metric.terms.items()}
            below_floor = p <= FLOOR * max(max_observed, 0.0)
            sums |= _deviance_sums(values, below_floor, runs)
            result._store(sums, model, runs.groups)
            if below_floor.any():
                at = np.flatnonzero(below_floor & (p > 0))
                tiny = np.rec.fromarrays([np.full(len(at), model), groups[at], o[at], p[at]], _TINY)
                result.tiny_predictions = _both(result.tiny_predictions, tiny)
        return result

    @classmethod
    @np.errstate(all="ignore")
    def of_zeros(cls, predicted: Sequence[np.ndarray], groups: np.ndarray, size: int) -> MetricSums:
        """As ``of``, in far fewer passes, where every observed value is 0 and no prediction is negative."""
        result, runs, o = cls.empty(len(predicted), size), Runs(groups), np.broadcast_to(0.0, len(groups))
        for model, p in enumerate(predicted):
            shifted, total, mean = runs.shifted(p)
            n, ss = runs.sizes, runs.sum(np.square(shifted, out=shifted)) - total**2 / runs.sizes
            known = ZeroSums(n, n_positive=runs.sum(p > 0), p=n * mean, p_squared=ss + n * mean**2)
            sums: dict = {"n": n, "mean_predicted": mean, "ss_predicted": ss}  # A sum that is not set stays 0.
            sums |= {"deviance": 2 * known.p, "below_floor": n - known.n_positive}
            values = Values(o, p, error=p, absolute=p, common=o, inverse=o)
            for metric in METRICS.values():
                for name, term in metric.terms.items():
                    sums[name] = metric.shortcuts[name](known) if name in metric.shortcuts else runs.sum(term(values))
            result._store(sums, model, runs.groups)
        return result

    def _store(self, sums: dict[str, np.ndarray], model: int, groups: np.ndarray) -> None:
        rows = np.zeros((len(SUMS), len(groups)))
        for row, name in enumerate(SUMS):
            rows[row] = sums.get(name, 0.0)
        self.array[:, model, groups] = rows

    def __add__(self, other: MetricSums) -> MetricSums:
        """Both sets of values together, group by group."""
        both = np.array([self.array, other.array]).transpose(1, 2, 3, 0)  # Stacked on the last axis, it sums slowly.
        return MetricSums(_pool(both)[..., 0], _both(self.tiny_predictions, other.tiny_predictions))

    def absorb(self, other: MetricSums, first: int) -> None:
        """Add the groups of ``other`` to those from ``first`` on, in place. Tiny predictions count as at the floor."""
        part = self.array[..., first : first + len(other.n)]
        part[...] = (MetricSums(part) + other).array

    def pooled(self) -> MetricSums:
        """All groups as one."""
        tiny = self.tiny_predictions.copy()
        tiny["group"] = 0
        return MetricSums(_pool(self.array), tiny)

    def group(self, index: int) -> MetricSums:
        """One group alone."""
        tiny = self.tiny_predictions
        return MetricSums(self.array[..., [index]], tiny[tiny["group"] == index]).pooled()

    def resampled(self, seed: int) -> MetricSums:
        """A cluster bootstrap: each of ``DRAWS`` new groups pools as many groups as there are, drawn at random."""
        rng = np.random.default_rng(seed)
        array = self.array[..., self.n > 0]
        size = array.shape[-1]
        if size > MAX_UNITS:
            per_set = -(-size // MAX_UNITS)
            sets = np.zeros((*array.shape[:2], -(-size // per_set) * per_set))
            sets[..., rng.permutation(size)] = array
            array = _pool(sets.reshape(*array.shape[:2], -1, per_set))[..., 0]
            size = array.shape[-1]
        drawn = times_drawn(size, rng)
        return MetricSums(_pool(array, lambda x: (x.reshape(-1, size) @ drawn).reshape(*x.shape[:-1], DRAWS)))

    @property
    def n(self) -> np.ndarray:
        """How many values each group has."""
        return self["n"][0]

    @property
    def observed(self) -> np.ndarray:
        """Each group's observed total."""
        return self.n * self["mean_observed"][0]

    @property
    def predicted(self) -> np.ndarray:
        """The predicted total by model and group."""
        return self.n * self["mean_predicted"]

    @np.errstate(all="ignore")
    def metrics(self) -> dict[str, np.ndarray]:
        """``n`` and every metric that follows from sums, by model and group. An undefined value is NaN."""
        sums = dict(zip(SUMS, self.array)) | {"deviance": self._floored_deviance()}
        scores = {name: metric.finish(sums) for name, metric in METRICS.items() if metric.finish}
        defined = {name: np.where(np.isfinite(values), values, np.nan) for name, values in scores.items()}
        return {"n": self["n"].round().astype(np.int64)} | defined

    def by_model(self, names: Sequence[str]) -> pd.DataFrame:
        """The metrics of the only group, indexed by the models' ``names``."""
        columns = {name: values[:, 0] for name, values in self.metrics().items()}
        return pd.DataFrame(columns, index=pd.Index(list(names), name="model"))

    def _floored_deviance(self) -> np.ndarray:
        """Add 2 (p − o ln p) with p at the floor, then correct the tiny predictions that turned out to be above it."""
        mean, tiny = self["mean_observed"], self.tiny_predictions
        floor = np.where((mean > 0) & (self["negative_observed"] == 0), FLOOR * mean, np.nan)
        deviance = self["deviance"] + 2 * (self["below_floor"] * floor - self["observed_below_floor"] * np.log(floor))
        at = tiny["model"], tiny["group"]
        raised = np.maximum(tiny["predicted"], floor[at])
        np.add.at(deviance, at, 2 * (tiny["observed"] * np.log(floor[at] / raised) + raised - floor[at]))
        return np.maximum(deviance, 0.0)


def times_drawn(size: int, rng: np.random.Generator) -> np.ndarray:
    """How often each of ``size`` units is in each of ``DRAWS`` bootstrap draws."""
    picks = rng.integers(size, size=(DRAWS, size)) * DRAWS + np.arange(DRAWS)[:, None]
    return np.bincount(picks.ravel(), minlength=size * DRAWS).reshape(size, DRAWS).astype(float)


def _both(tiny: np.ndarray, more: np.ndarray) -> np.ndarray:
    """Two lists of tiny predictions as one. They are nearly always empty, and joining named fields is slow."""
    return np.concatenate([tiny, more]) if len(more) else tiny


def _deviance_sums(v: Values, below_floor: np.ndarray, runs: Runs) -> dict[str, np.ndarray]:
    """The sums of 2 (o ln(o / p) − o + p), or of 2 (o ln o − o) where p may be below the floor.

    ln(o / p) is computed as ln(1 − (p − o) / p), which keeps its digits where p is near o.
    """
    halves = np.negative(v.error / v.p)
    np.log1p(np.maximum(halves, np.nextafter(-1, 0), out=halves), out=halves)
    halves *= v.o
    halves += v.error
    sums = dict.fromkeys(("below_floor", "observed_below_floor"), np.zeros(len(runs.sizes)))
    if below_floor.any():
        o = v.o[below_floor]
        halves[below_floor] = o * (np.log(np.where(o > 0, o, 1.0)) - 1)
        sums = {"below_floor": runs.sum(below_floor), "observed_below_floor": runs.sum(v.o * below_floor)}
    return sums | {"deviance": 2 * runs.sum(halves)}


def _pool(array: np.ndarray, total: Callable = lambda values: values.sum(axis=-1, keepdims=True)) -> np.ndarray:
    """Join the groups on the last axis by ``total``, a plain or weighted sum along that axis."""
    pooled = total(array)
    before, after = dict(zip(SUMS, array)), dict(zip(SUMS, pooled))  # views, by name
    n, count = before["n"], np.maximum(after["n"], 1.0)
    means = np.array([before["mean_observed"], before["mean_predicted"]])
    # Measuring from the largest group's means leaves a constant with a sum of squares of exactly 0.
    base_o, base_p = bases = np.take_along_axis(means, n.argmax(axis=-1)[None, ..., None], axis=-1)
    o, p = means - bases
    total_o, total_p = total(n * o), total(n * p)
    after["mean_observed"][:], after["mean_predicted"][:] = base_o + total_o / count, base_p + total_p / count
    after["ss_observed"] += total(n * o * o) - total_o * total_o / count
    after["ss_predicted"] += total(n * p * p) - total_p * total_p / count
    after["cross_products"] += total(n * o * p) - total_o * total_p / count
    return pooled


@dataclass(frozen=True)
class Resampling:
    """A metric's ``values`` by model and bootstrap draw. Each draw picks ``count`` of a ``unit``, such as origins."""

    values: np.ndarray
    count: int
    unit: str


def metrics(observed: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Score one array of predictions against the observed values.

    The values need not be flows, and may be negative. ``docs/report.md`` gives each metric's formula.

    Parameters
    ----------
    observed, predicted : array-like
        Finite numbers, in two arrays of one shape.

    Returns
    -------
    dict
        The count ``n``, and by name every metric but ``destination_error``, which needs places: ``cpc``, ``r2``,
        ``rmse``, ``mae``, ``bias`` and so on. An undefined score, such as the CPC of negative values, is NaN.

    Examples
    --------
    The errors are 5, 0, 10 and −5. Of 100 observed and 110 predicted, 95 are in common, so CPC is 2 × 95 / 210.

    >>> from flowsim.core.scoring import metrics
    >>> scores = metrics([0, 10, 20, 70], [5, 10, 30, 65])
    >>> scores["mae"], scores["bias"], round(scores["cpc"], 4)
    (5.0, 2.5, 0.9048)
    """
    o, p = np.asarray(observed, float), np.asarray(predicted, float)
    if o.shape != p.shape:
        raise InputError(
            f"The observed values have the shape {o.shape} and the predicted ones {p.shape}. They must match."
        )
    if not (np.isfinite(o).all() and np.isfinite(p).all()):
        raise InputError("Some observed or predicted values are empty or infinite. Leave those pairs out.")
    o, p, one_group = o.ravel(), p.ravel(), np.zeros(o.size, np.int8)
    scores = MetricSums.of(o, [p], one_group, 1, o.mean() if o.size else 0.0).metrics()
    return {name: values.item() for name, values in (scores | {"auc": auc_by_group(o, p, one_group, 1)}).items()}
