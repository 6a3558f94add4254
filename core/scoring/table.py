"""Scores columns of predictions that are held in memory: any values, by lead, time and group."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
import pandas as pd

from ..fitting.roc import RocCounts, auc_by_group, placement_sums, resampled_auc
from ..runtime import checkpoint
from .bins import ErrorBins, EvenBins
from .metric_sums import MAX_UNITS, MIN_UNITS, MetricSums, Resampling, Runs, times_drawn
from .value_charts import Binning, ValueCharts

MIN_FLOW_RANGE = 30  # Values count as flows if the largest is at least this many times the smallest positive one.


@dataclass(eq=False)
class TableScores:
    """The scores of one or more rows of finite values. ``lead`` and ``time`` are each row's, numbered from 0."""

    observed: np.ndarray
    predicted: dict[str, np.ndarray]
    lead: np.ndarray
    time: np.ndarray | None
    threshold: float | None

    @property
    def names(self) -> list[str]:
        """The models."""
        return list(self.predicted)

    def sums(self, groups: np.ndarray, subset: str = "all", among: np.ndarray | None = None) -> MetricSums:
        """By group, of the subset ``all``, ``nonzero`` or ``above`` of the rows, or of those ``among`` them."""
        checkpoint()
        o, chosen = self.observed, np.ones(len(groups), bool) if among is None else among
        if subset != "all":
            chosen = chosen & (o != 0 if subset == "nonzero" else o > self.threshold)
        at = np.flatnonzero(chosen)
        at = at[np.argsort(groups[at], kind="stable")]
        predicted = [values[at] for values in self.predicted.values()]
        return MetricSums.of(o[at], predicted, groups[at], int(groups.max()) + 1, o.max())

    @cached_property
    def _by_lead(self) -> dict[str, MetricSums]:
        subsets = ("all", "nonzero") if self.threshold is None else ("all", "nonzero", "above")
        return {subset: self.sums(self.lead, subset) for subset in subsets}

    def _auc(self, groups: np.ndarray) -> np.ndarray:
        """By model and group."""
        size = int(groups.max()) + 1
        return np.array([auc_by_group(self.observed, p, groups, size) for p in self.predicted.values()])

    @cached_property
    def _auc_by_lead(self) -> np.ndarray:
        return self._auc(self.lead)

    @cached_property
    def _pooled_auc(self) -> np.ndarray:
        return (self._auc(np.zeros_like(self.lead)) if self.lead.any() else self._auc_by_lead)[:, 0]

    def metrics(self, groups: np.ndarray) -> dict[str, np.ndarray]:
        """``n`` and every metric, by model and group."""
        auc = self._auc_by_lead if np.array_equal(groups, self.lead) else self._auc(groups)
        return self.sums(groups).metrics() | {"auc": auc}

    def pooled(self, subset: str = "all", lead: int | None = None) -> pd.DataFrame:
        """Every metric, indexed by model, at one lead or over all. Only the subset ``all`` has an AUC."""
        sums = self._by_lead[subset]
        table = (sums.pooled() if lead is None else sums.group(lead)).by_model(self.names)
        if subset != "all":
            return table
        return table.assign(auc=self._pooled_auc if lead is None else self._auc_by_lead[:, lead])

    @cached_property
    def like_flows(self) -> bool:
        """Whether no value is negative, and the positive observed ones differ as widely as flows do."""
        positive = self.observed[self.observed > 0]
        signed = any(values.min() < 0 for values in (self.observed, *self.predicted.values()))
        return bool(not signed and len(positive) and positive.max() >= MIN_FLOW_RANGE * positive.min())

    @cached_property
    def binning(self) -> Binning:
        """Bins that suit the values: logarithmic for flows and their like."""
        o = self.observed
        if self.like_flows:
            return Binning.for_flows(float(o[o > 0].min()), float(o.max()), self.threshold)
        low, high, errors = float(o.min()), float(o.max()), [np.abs(p - o).mean() for p in self.predicted.values()]
        # A wild prediction falls in an end bin, and does not squeeze the rest into one.
        room = high - low or math.inf
        low = max(low - room, min(low, *(float(p.min()) for p in self.predicted.values())))
        high = min(high + room, max(high, *(float(p.max()) for p in self.predicted.values())))
        typical = min((float(error) for error in errors if error), default=1.0)
        percent = min(0.1, typical / (float(np.abs(o).mean()) or 1.0))
        return Binning(EvenBins(low, high), ErrorBins(typical / 1e5), ErrorBins(percent), self.threshold)

    def charts(self) -> ValueCharts:
        """The sums behind the charts."""
        order = np.argsort(self.lead, kind="stable")
        runs = Runs(self.lead[order])
        return reduce(add, map(self._charts_at, runs.groups.tolist(), np.split(order, runs.starts[1:])))

    def _charts_at(self, lead: int, rows: np.ndarray) -> ValueCharts:
        checkpoint()
        return ValueCharts.of(self.binning, self.observed[rows], [p[rows] for p in self.predicted.values()], lead)

    def resampling(self, metric: str, groups: np.ndarray) -> Resampling:
        """A metric over bootstrap draws of the largest units that there are enough of.

        Rows that belong together share errors, so the units are spans of times (a block bootstrap, with blocks as long
        as the cube root of the number of times), or else ``groups``. Many rows do not make up for few of those, so
        single rows are drawn only where there is one time and one group.
        """
        times, group_count = 0 if self.time is None else int(self.time.max()) + 1, int(groups.max()) + 1
        if self.time is not None and (times >= MIN_UNITS or times > group_count):
            length = max(min(round(times ** (1 / 3)), times // MIN_UNITS), 1)
            groups, unit = self.time // length, "time" if length == 1 else "time span"
        elif group_count > 1:
            unit = "group"
        else:
            groups, unit = np.random.default_rng(0).permutation(len(groups)), "row"
        count = int(groups.max()) + 1
        sets = (groups % MAX_UNITS).astype(np.int16)  # which sorts in one pass
        values = self._resampled_auc(sets) if metric == "auc" else self.sums(sets).resampled(seed=0).metrics()[metric]
        estimates = self.pooled()[metric].to_numpy()[:, None]
        with np.errstate(invalid="ignore"):
            return Resampling(estimates + _widening(count) * (values - estimates), count, unit)

    def _resampled_auc(self, units: np.ndarray) -> np.ndarray:
        """By model and bootstrap draw of the ``units``."""
        has_flow, size = self.observed > 0, int(units.max()) + 1
        drawn, draws = times_drawn(size, np.random.default_rng(0)), []
        for p in self.predicted.values():
            placements = RocCounts.exact(p[has_flow], p[~has_flow]).placements(has_flow, p)
            draws.append(resampled_auc(placement_sums(has_flow, placements, units, size), drawn))
        return np.where(np.isnan(self._pooled_auc)[:, None], np.nan, draws)


def _widening(units: int) -> float:
    """By how much a bootstrap's 95% interval of n ``units`` falls short of Student's: sqrt(n / (n - 1)) × t / z."""
    from scipy.special import ndtri, stdtrit

    return float(math.sqrt(units / (units - 1)) * stdtrit(units - 1, 0.975) / ndtri(0.975)) if units > 1 else 1.0
