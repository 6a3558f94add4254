"""Scores the pairs of an evaluation, in one pass that keeps only sums.

An evaluation has up to two samples of pairs, ``held_out`` and ``fitted``, and yields each in batches. A thread reduces
a batch to its ``BatchSums``, and those are added in order to the sample's ``SampleSums``::

    Scores
      samples["held_out"]     SampleSums
        by_origin               MetricSums of all periods and leads together, for the bootstrap
        periods[step, lead]     PeriodSums, of all folds together
          subsets["all"]          MetricSums, for the skill tables
          totals["origin"]        Totals of each place, for the error maps and ``destination_error``
          roc                     RocCounts of each model, for the AUC
        folds[fold]             ScoredPeriods: the same ``periods``, of one fold alone
      charts                  FlowCharts, only of the sample that models are ranked on
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data import SIDES, Snapshot, ratio
from ..errors import InputError
from ..fitting import Batch, Evaluation
from ..fitting.roc import MAX_EXACT_PAIRS, RocCounts, bin_of, placement_sums, resampled_auc
from ..metric_definitions import METRICS
from ..runtime import in_steps
from .flow_charts import FlowCharts, SplitBatch
from .metric_sums import MAX_UNITS, MetricSums, Resampling, times_drawn
from .totals import Totals, added
from .value_charts import Binning

_MAX_ROC_PARTS = 32  # of a period. Joining them takes a sort, so it waits until there are this many.


class StepAndLead(NamedTuple):
    """A scored period's position in time, and how many periods ahead it was predicted (0 where it is no forecast)."""

    step: int
    lead: int


def _last(keys: Iterable[StepAndLead]) -> StepAndLead:
    """The last period, at its shortest lead."""
    return max(keys, key=lambda key: (key.step, -key.lead))


class BatchSums:
    """The sums of one batch, whose pairs have consecutive origins from ``first_origin`` on.

    ``mapped`` is the period and lead that the map shows, or None for a sample that gets no charts. ``exact_auc`` says
    whether the sample is small enough to keep every prediction.
    """

    def __init__(
        self, binning: Binning, max_flow: float, mapped: StepAndLead | None, exact_auc: bool, pairs: Batch
    ) -> None:
        self.fold = pairs.fold
        self.snapshot, self.key = pairs.snapshot, StepAndLead(pairs.snapshot.step, pairs.lead)
        self.first_origin = int(pairs.origin[0])
        batch, origin = SplitBatch(pairs), pairs.origin - self.first_origin
        observed, predicted, origins = batch.observed_nonzero, batch.predicted_nonzero, int(origin[-1]) + 1
        # Most observed flows are zero, so those pairs take a shorter path.
        nonzero = MetricSums.of(observed, predicted, origin[batch.nonzero], origins, max_flow)
        self.by_origin = nonzero + MetricSums.of_zeros(batch.predicted_zero, origin[batch.is_zero], origins)
        self.subsets = {"all": self.by_origin.pooled(), "nonzero": nonzero.pooled()}
        if binning.threshold is not None:
            at = np.flatnonzero(observed > binning.threshold)
            one_group = np.zeros(len(at), np.int8)
            self.subsets["above"] = MetricSums.of(observed[at], [p[at] for p in predicted], one_group, 1, max_flow)
        self.origin_totals = Totals(self.by_origin.n, self.by_origin.observed, self.by_origin.predicted)
        self.destination_totals = batch.totals(pairs.destination, len(pairs.snapshot.destinations.ids))
        self.roc = _roc_counts(batch, exact_auc)
        self.charts = None if mapped is None else FlowCharts.of(batch, binning, is_mapped=self.key == mapped)


def _roc_counts(batch: SplitBatch, exact: bool) -> list[RocCounts]:
    """Each model's counts for the AUC. A withheld count that is known to be above zero is a flow like any other."""
    count, pairs = RocCounts.exact if exact else RocCounts.binned, batch.pairs
    if pairs.withheld is None:
        return list(map(count, batch.predicted_nonzero, batch.predicted_zero))
    if (has_flow := pairs.has_flow) is None:
        return [RocCounts.unknown()] * len(pairs.predicted)
    return [count(flows[has_flow], flows[~has_flow]) for flows in pairs.whole_predicted.values()]


@dataclass(eq=False)
class PeriodSums:
    """The sums of one period at one lead."""

    snapshot: Snapshot
    totals: dict[str, Totals]  # by side: origin and destination
    subsets: dict[str, MetricSums] = field(default_factory=dict)  # all pairs, the nonzero, those above the threshold
    roc: list[list[RocCounts]] = field(default_factory=list)  # by part of the pairs, and then by model


def _joined_roc(parts: Iterable[list[RocCounts]]) -> list[RocCounts]:
    """By model, the counts of all parts together."""
    return [RocCounts.joined(of_model) for of_model in zip(*parts)]


class ScoredPeriods:
    """The sums of some pairs, by period and lead."""

    def __init__(self) -> None:
        self.periods: dict[StepAndLead, PeriodSums] = {}
        self._roc: dict[tuple[StepAndLead, ...], list[RocCounts]] = {}  # by the periods that were joined

    def add(self, batch: BatchSums) -> None:
        """Add a batch, in place."""
        if batch.key not in self.periods:
            models = len(batch.origin_totals.predicted)
            empty = {side: Totals.empty(models, size) for side, size in zip(SIDES, batch.snapshot.shape)}
            self.periods[batch.key] = PeriodSums(batch.snapshot, empty)
        period = self.periods[batch.key]
        period.subsets = added(period.subsets, batch.subsets)
        period.totals["origin"].absorb(batch.origin_totals, batch.first_origin)
        period.totals["destination"].absorb(batch.destination_totals)
        period.roc.append(batch.roc)
        if len(period.roc) > _MAX_ROC_PARTS:
            period.roc = [_joined_roc(period.roc)]

    @property
    def leads(self) -> list[int]:
        """The leads, ascending."""
        return sorted({key.lead for key in self.periods})

    @property
    def last(self) -> PeriodSums:
        """The last scored period, at its shortest lead."""
        return self.periods[_last(self.periods)]

    def _at(self, lead: int | None) -> list[PeriodSums]:
        return [period for key, period in self.periods.items() if lead in (None, key.lead)]

    def pooled(self, subset: str = "all", lead: int | None = None) -> MetricSums:
        """The sums of a subset of the pairs in all periods, at one lead or at all."""
        return reduce(add, (period.subsets[subset] for period in self._at(lead)))

    def destination_errors(self, lead: int | None = None) -> np.ndarray:
        """Each model's Σ |error of a destination's total in a period| / Σo."""
        totals = [period.totals["destination"] for period in self._at(lead)]
        errors = sum(np.abs(each.predicted - each.observed).sum(axis=1) for each in totals)
        return ratio(errors, sum(each.observed.sum() for each in totals))

    def roc(self, lead: int | None = None) -> list[RocCounts]:
        """Each model's counts for the AUC, at one lead or at all."""
        keys = tuple(key for key in self.periods if lead in (None, key.lead))
        if keys not in self._roc:
            self._roc[keys] = _joined_roc(part for key in keys for part in self.periods[key].roc)
        return self._roc[keys]

    def metrics(self, names: list[str], lead: int | None = None) -> pd.DataFrame:
        """``n`` and every metric, indexed by the models' ``names``, at one lead or at all."""
        others = {"destination_error": self.destination_errors(lead), "auc": [each.auc() for each in self.roc(lead)]}
        return self.pooled("all", lead).by_model(names).assign(**others)[["n", *METRICS]]


class SampleSums(ScoredPeriods):
    """The sums of the ``held_out`` or the ``fitted`` pairs, of all folds together and of each."""

    def __init__(self, models: int, origins: int, exact_auc: bool) -> None:
        super().__init__()
        self.by_origin, self.exact_auc = MetricSums.empty(models, origins), exact_auc
        self.folds: dict[int, ScoredPeriods] = defaultdict(ScoredPeriods)

    def add(self, batch: BatchSums) -> None:
        super().add(batch)
        self.folds[batch.fold].add(batch)
        self.by_origin.absorb(batch.by_origin, batch.first_origin)

    def resampled_auc(self, evaluation: Evaluation, sample: str, seed: int) -> np.ndarray:
        """The AUC by model and bootstrap draw of the origins. It takes a second pass over the pairs."""
        scored = self.by_origin.n > 0
        unit_of, size = (np.cumsum(scored) - 1) % MAX_UNITS, min(int(scored.sum()), MAX_UNITS)
        roc = self.roc()

        def placed(batch: Batch) -> np.ndarray:
            # Where it is not known which pairs have flow, the counts in ``roc`` make every result NaN.
            has_flow = batch.observed > 0 if batch.has_flow is None else batch.has_flow
            units, sums = unit_of[batch.origin], []
            for counts, p in zip(roc, batch.whole_predicted.values()):
                placements = counts.placements(has_flow, p if self.exact_auc else bin_of(p))
                sums.append(placement_sums(has_flow, placements, units, size))
            return np.array(sums)

        drawn = times_drawn(size, np.random.default_rng(seed))
        return np.array([resampled_auc(sums, drawn) for sums in reduce(add, evaluation.map(placed, sample))])

    def resampled_destination_errors(self, seed: int) -> Resampling:
        """``destination_error`` over bootstrap draws of the destinations."""
        parts = []  # A destination is a group, and its total in each period is one value.
        for totals in (period.totals["destination"] for period in self.periods.values()):
            at = np.flatnonzero(totals.count)
            parts.append(MetricSums.of(totals.observed[at], list(totals.predicted[:, at]), at, len(totals.count), 0.0))
        by_destination = reduce(add, parts)
        draws = by_destination.resampled(seed)
        values = ratio(draws["absolute_error"], draws.observed)
        return Resampling(values, int(np.count_nonzero(by_destination.n)), "destination")


@dataclass(eq=False)
class Scores:
    """The sums of every sample of an evaluation, and the tables that follow from them."""

    evaluation: Evaluation
    binning: Binning
    samples: dict[str, SampleSums]
    charts: FlowCharts

    @property
    def names(self) -> list[str]:
        """The models, in the order of every array that is by model."""
        return self.evaluation.names

    def pooled(self, sample: str, subset: str = "all", lead: int | None = None) -> pd.DataFrame:
        """Every metric, indexed by model, over all folds, and over all leads unless one is named."""
        sums = self.samples[sample]
        return sums.metrics(self.names, lead) if subset == "all" else sums.pooled(subset, lead).by_model(self.names)

    def skill(self) -> pd.DataFrame:
        """A row for each model, sample and lead."""
        return self._table("sample", self.samples)

    def fold_skill(self, sample: str) -> pd.DataFrame:
        """A row for each model, fold and lead of a sample."""
        return self._table("fold", self.samples[sample].folds)

    def _table(self, column: str, parts: Mapping[Any, ScoredPeriods]) -> pd.DataFrame:
        tables = {(key, lead): sums.metrics(self.names, lead) for key, sums in parts.items() for lead in sums.leads}
        table = pd.concat(tables, names=[column, "lead"]).reorder_levels(["model", column, "lead"]).reset_index()
        by_model = np.argsort(np.arange(len(table)) % len(self.names), kind="stable")
        return table.iloc[by_model].reset_index(drop=True)

    def resampling(self, sample: str, metric: str, seed: int) -> Resampling:
        """A metric over bootstrap draws of the origins, or of the destinations for ``destination_error``."""
        sums = self.samples[sample]
        if metric == "destination_error":
            return sums.resampled_destination_errors(seed)
        if metric == "auc":
            values = sums.resampled_auc(self.evaluation, sample, seed)
        else:
            values = sums.by_origin.resampled(seed).metrics()[metric]
        return Resampling(values, int(np.count_nonzero(sums.by_origin.n)), "origin")

    def totals(self, side: str, model: str, sample: str) -> pd.DataFrame:
        """Each scored ``origin``'s or ``destination``'s totals in the last scored period."""
        last = self.samples[sample].last
        places, totals = last.snapshot.side(side), last.totals[side]
        observed, predicted = totals.observed, totals.predicted[self.names.index(model)]
        columns = {"id": places.ids, "observed": observed, "predicted": predicted, "error": predicted - observed}
        table = pd.DataFrame(columns | {"_lon": places.lon, "_lat": places.lat} | places.name_field())
        return table[totals.count > 0].reset_index(drop=True)


def score_flows(evaluation: Evaluation, threshold: float | None = None) -> Scores:
    """Score the held-out pairs, if there are any, and the fitted ones. ``threshold`` sets the subset ``above``."""
    if threshold is not None and not 0 <= threshold < np.inf:
        raise InputError(f"THRESHOLD is {threshold:g}, but must be a flow of 0 or more.")
    tests = {sample: [test for _, test in evaluation.tests(sample)] for sample in ("held_out", "fitted")}
    ranked_on = "held_out" if tests["held_out"] else "fitted"
    periods = {test.observed for listed in tests.values() for test in listed}
    flows = [table.values for period in periods for table in (period.flows, period.unreachable_flows) if len(table)]
    min_flow = min((float(values.min()) for values in flows), default=1.0)
    max_flow = max((float(values.max()) for values in flows), default=1.0)
    binning = Binning.for_flows(min_flow, max_flow, threshold)
    mapped = _last(StepAndLead(test.observed.snapshot.step, test.lead) for test in tests[ranked_on])
    samples: dict[str, SampleSums] = {}
    charts: FlowCharts | None = None

    def score(sample: str) -> None:
        nonlocal charts
        # The folds of one period share out its pairs, so it counts once for each lead.
        scored = {(test.observed, test.lead) for test in tests[sample]}
        exact_auc = sum(period.snapshot.size for period, _ in scored) <= MAX_EXACT_PAIRS
        summed = partial(BatchSums, binning, max_flow, mapped if sample == ranked_on else None, exact_auc)
        for batch in evaluation.map(summed, sample):
            if sample not in samples:
                samples[sample] = SampleSums(len(evaluation.names), len(batch.snapshot.origins.ids), exact_auc)
            samples[sample].add(batch)
            if batch.charts is not None:
                charts = batch.charts if charts is None else charts + batch.charts

    in_steps(score, [sample for sample in tests if tests[sample]])
    if charts is None:
        raise InputError(
            "There is no pair to score: none with a known flow is tested, or none has an end inside AREA. Check "
            "that AREA covers some of the places, or choose another VALIDATION."
        )
    return Scores(evaluation, binning, samples, charts)
