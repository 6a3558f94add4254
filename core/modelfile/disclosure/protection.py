"""The flows that a model file is made from, in place of the observed ones.

A model that is fitted on these cannot give a small count away, whatever it stores, because it has never seen one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ... import options
from ...data import SIDES, PairTable, PeriodFlows, Snapshot, union
from ...data.pairtable import sum_of_tables
from ...fitting import Closures, Fold, Model, TestSet, closures_of, filled
from ...inputs.flowdata import FlowData
from ...options import MIN_SHARED_COUNT
from ...runtime import in_steps
from ...wording import Topic, counted, without_topic
from .remainders import Disclosed, disclose
from .spreading import Spreader, drawn_counts

MIN_WHOLE_SHARE = 0.5  # of the flows, or of the small ones, for them to be taken as counts
ROUNDING = 1e-6  # A value that is off by no more than this is whole, or is right.
MIN_LISTED_ZEROS = 0.2  # as a share of the listed pairs with no large flow. With fewer, the list gives counts away.


@dataclass(eq=False)
class ProtectedPeriod:
    """A period with its small counts replaced: by their expected values, or by counts that are drawn from those."""

    observed: PeriodFlows
    disclosed: Disclosed
    shares: PairTable  # of the remainders
    relisted: bool  # With ABSENT=unknown: whether the list of pairs had to be replaced too.

    @classmethod
    def of(cls, observed: PeriodFlows, before: PairTable, relisted: bool) -> ProtectedPeriod:
        """``before`` holds the large flows of the period before."""
        flows, snapshot = observed.flows, observed.snapshot
        large, small = flows.select(~_is_small(flows.values)), flows.select(_is_small(flows.values))
        if not len(small):
            return cls(observed, Disclosed(large, {side: small.sum_by(side) for side in SIDES}), small, False)
        if relisted:
            snapshot = _with_all_pairs(snapshot, large)
        hidden = replace(observed, snapshot=snapshot, flows=small, unknown=sum_of_tables([observed.unknown, large]))
        spreader = Spreader(hidden)
        disclosed = disclose(large, {side: hidden.totals(side) for side in SIDES}, spreader.count_pairs)
        return cls(observed, disclosed, spreader.spread(disclosed, before), relisted)

    @cached_property
    def expected(self) -> PeriodFlows:
        """The period with each pair's share."""
        return self._with(self.shares)

    @cached_property
    def drawn(self) -> PeriodFlows:
        """The period with synthetic small counts, so that it has about as many zeros as the observed one."""
        return self._with(drawn_counts(self.shares, self.disclosed.remainders, seed=self.observed.snapshot.step))

    def _with(self, small: PairTable) -> PeriodFlows:
        flows, snapshot = sum_of_tables([self.disclosed.large, small]), self.observed.snapshot
        if self.relisted:
            snapshot = replace(snapshot, only_pairs=union([self.disclosed.large.codes, self.shares.codes]))
        unreachable = self.observed.unreachable_flows
        unreachable = unreachable.select(~_is_small(unreachable.values))
        return replace(self.observed, snapshot=snapshot, flows=flows, unreachable_flows=unreachable)

    def changes_in_totals(self) -> np.ndarray:
        """How far each origin's and each destination's total is from the observed one."""
        return np.concatenate([np.abs(self.expected.totals(side) - self.observed.totals(side)) for side in SIDES])


@dataclass(eq=False)
class ProtectedSegments:
    """A period whose segments are each protected. Its pooled flows are their sum, so no subtraction tells anything."""

    observed: PeriodFlows
    parts: list[ProtectedPeriod]

    @cached_property
    def expected(self) -> PeriodFlows:
        """The period with each segment's ``expected`` flows."""
        return self._sum([part.expected for part in self.parts])

    @cached_property
    def drawn(self) -> PeriodFlows:
        """The period with each segment's ``drawn`` flows."""
        return self._sum([part.drawn for part in self.parts])

    def _sum(self, segments: list[PeriodFlows]) -> PeriodFlows:
        snapshot, flows = self.observed.snapshot, sum_of_tables([each.flows for each in segments])
        if any(part.relisted for part in self.parts):
            snapshot = replace(snapshot, only_pairs=union([part.expected.flows.codes for part in self.parts]))
        # The observed period's unknown pairs would show where no other segment has a count.
        unknown = sum_of_tables([each.unknown for each in segments])
        unknown = unknown.select(~flows.has(unknown.codes))
        return PeriodFlows(
            snapshot,
            flows,
            replace(unknown, values=np.ones(len(unknown))),
            sum_of_tables([each.unreachable_flows for each in segments]),
            unobserved=self.observed.unobserved,
            segments=dict(zip(self.observed.segments, segments, strict=True)),
        )


class Protection:
    """The protected form of ``data``, which must be one that ``has_small_counts``."""

    def __init__(self, data: FlowData) -> None:
        self._periods: dict[int, ProtectedPeriod | ProtectedSegments] = {}  # by step
        protected: list[ProtectedPeriod] = []  # each segment of each period in turn
        before = [PairTable.empty(data.snapshot.shape)] * len(_cells(data.observed[:1]))

        def protect(observed: PeriodFlows) -> None:
            nonlocal before
            relisted, cells = _list_tells_counts(observed), zip(_cells([observed]), before, strict=True)
            parts = in_steps(lambda cell: ProtectedPeriod.of(*cell, relisted), list(cells))
            whole = ProtectedSegments(observed, parts) if observed.segments else parts[0]
            self._periods[observed.snapshot.step], before = whole, [part.disclosed.large for part in parts]
            protected.extend(parts)

        in_steps(protect, filled(data, draw=0).observed)
        self._count = sum(int(_is_small(each.observed.flows.values).sum()) for each in protected)
        self._changes = np.concatenate([each.changes_in_totals() for each in protected])
        self._relisted = any(each.relisted for each in protected)
        self.geography = data.geography
        if self._relisted:
            lists = [period.expected.snapshot.only_pairs for period in self._periods.values()]
            codes = union([each for each in lists if each is not None])
            listed = PairTable(data.snapshot.shape, codes, np.ones(len(codes), bool))
            self.geography = replace(data.geography, ever_listed_pairs=listed)

    def flows(self, train: FlowData, *, drawn: bool = False) -> FlowData:
        """The protected form of ``train``, which is the data or one segment, in all or some of its periods."""

        def protected() -> FlowData:
            periods = [self._period(observed, train.segment_name, drawn) for observed in train.observed]
            data = train.with_flows(periods, self.geography)
            data.has_spread_counts = True
            # Shares never vanish by chance, as counts do, so they would make a quiet place look closed.
            data.cached(Closures, lambda: closures_of(train))
            return data

        return train.cached((self, drawn), protected)

    def _period(self, observed: PeriodFlows, segment: str | None, drawn: bool) -> PeriodFlows:
        """The protected form of a period of one ``segment``, or of all."""
        period = self._periods[observed.snapshot.step]
        flows = period.drawn if drawn else period.expected
        return flows.all_segments() if segment is None else flows.segment(segment)

    def training_flows(self, model: Model, train: FlowData) -> FlowData:
        """The form of ``train`` that ``model`` is to be fitted on."""
        return self.flows(train, drawn=not model.learns_only_means)

    def forecast_folds(self, folds: Sequence[Fold]) -> list[Fold]:
        """Those of a comparison's ``folds`` that test forecasts, to be scored on drawn counts.

        Errors on the observed counts would bear traces of them. So would those of a model that was fitted on them, so
        these folds are for ``OnProtectedFlows`` alone. It takes whole periods, so the other folds are left out.
        """

        def drawn(test: TestSet, train: FlowData) -> TestSet:
            return replace(test, observed=self._period(test.observed, train.segment_name, drawn=True))

        forecasts = [fold for fold in folds if any(test.lead for test in fold.tests)]
        return [Fold(fold.train, [drawn(test, fold.train) for test in fold.tests]) for fold in forecasts]

    def describe(self) -> str:
        """What a file that is made from these flows holds, for the log."""
        totals, changed = "Every place keeps its total.", np.count_nonzero(self._changes > ROUNDING)
        if changed:
            totals = (
                f"Places keep their totals, but for {changed:,} that could give a count away, and are changed by up to "
                f"{self._changes.max():.2g}."
            )
        listed = " Their pairs are hidden among others that were not listed." if self._relisted else ""
        return (
            f"The model file holds the places with any names, the costs and the flows of {MIN_SHARED_COUNT} or more, "
            f"but no smaller count. It has estimates in place of {counted(self._count, 'small count')}.{listed} "
            f"{totals} KEEP_SMALL_COUNTS stores them all."
        )


def has_small_counts(data: FlowData) -> bool:
    """Whether the flows are counts, and some are small. Money and weights, which are mostly fractional, are not."""

    def whole_share(tables: list[np.ndarray]) -> float:
        whole = sum(np.count_nonzero(np.abs(values - np.round(values).clip(1)) <= ROUNDING) for values in tables)
        return whole / sum(map(len, tables))

    flows = [observed.flows.values for observed in _cells(data.observed)]
    small = [values[_is_small(values)] for values in flows]
    return any(map(len, small)) and max(whole_share(small), whole_share(flows)) >= MIN_WHOLE_SHARE


def describe_unprotected(data: FlowData) -> str:
    """What a file that is made from the observed flows holds, for the log."""
    holds = "The model file holds the places with any names, the costs and the flows, pair by pair"
    if data.has_withheld:
        holds += ", and estimates of the withheld ones"
    if has_small_counts(data):
        return f"{holds}, with the counts under {MIN_SHARED_COUNT}. Share it only as you would share the data."
    if any(_is_small(observed.flows.values).any() for observed in _cells(data.observed)):
        return f"{holds}. Most are not whole numbers, so they are not taken as counts, and small ones are kept too."
    return f"{holds}. {'No published one' if data.has_withheld else 'None'} is under {MIN_SHARED_COUNT}."


def shareable_warnings(data: FlowData) -> list[str]:
    """The warnings about the data, without the sum of the unreachable flows if a small count could be read from it."""
    unreachable = np.concatenate([observed.unreachable_flows.values for observed in _cells(data.observed)])
    tells_count = 0 < unreachable[_is_small(unreachable)].sum() < MIN_SHARED_COUNT
    return without_topic(data.warnings, Topic.UNREACHABLE_FLOW) if tells_count else data.warnings


def _cells(periods: list[PeriodFlows]) -> list[PeriodFlows]:
    """The tables in which counts must be judged: each segment of each period, or with no segments each period."""
    return [each for period in periods for each in period.segments.values() or [period]]


def _list_tells_counts(observed: PeriodFlows) -> bool:
    """With ABSENT=unknown: whether being listed says of a pair with no large flow that it has a small count."""
    if (listed := observed.snapshot.only_pairs) is None:
        return False
    large = union([each.flows.codes[~_is_small(each.flows.values)] for each in _cells([observed])])
    return len(listed) - len(observed.flows) < MIN_LISTED_ZEROS * (len(listed) - len(large))


def _is_small(flows: np.ndarray) -> np.ndarray:
    return flows < MIN_SHARED_COUNT - ROUNDING


def _with_all_pairs(snapshot: Snapshot, large: PairTable) -> Snapshot:
    """``snapshot`` with every pair in reach. If those are too many to go through, it keeps the ``large`` ones alone."""
    return replace(snapshot, only_pairs=None if snapshot.travel_costs.reach() <= options.MAX_PAIRS else large.codes)


@dataclass(eq=False)
class OnProtectedFlows(Model):
    """Stands for ``model`` in a test, so that it is fitted there as it is for the file."""

    model: Model
    protection: Protection

    def shared_fit(self, train: FlowData) -> Any:
        """``model``, fitted on the protected form of ``train``."""
        return self.model.shared_fit(self.protection.training_flows(self.model, train))
