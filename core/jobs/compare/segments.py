"""A comparison of flows that have segments: an ordinary one for each segment, and one for their sum."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import PeriodFlows
from ...errors import InputError
from ...fitting import Evaluation, Fold, Model
from ...fitting.borrowing import borrowed_weight
from ...inputs.flowdata import FlowData
from ...metric_definitions import METRICS
from ...options import ALL_SEGMENTS, BASELINES
from ...runtime import in_steps, quiet, stage
from ...scoring import score_flows
from ...scoring.flows import Scores
from ...wording import listing
from ..shared.scored_models import scores_text
from ..shared.segments import by_segment, labelled, lines_each, stacked
from .result import ComparisonResult
from .segment_models import ShareOfPooled, SumOfSegments

POOLED = "pooled"  # in tables of skill: the best kind of model, fitted once on the flows of all segments


class SegmentedResult(ComparisonResult):
    """Its scores and its best model are those of ``together``, and its tables have a column ``segment``.

    Tables of flows have rows for the segments alone, so that a sum of rows counts nothing twice. The others also have
    rows for ``all``. One kind of model is the best for all segments: a thin one could not tell which is.

    Attributes
    ----------
    together : ComparisonResult
        The sum of the segments' predictions against the pooled flows. Its coefficients are those of ``pooled``.
    segments : dict of ComparisonResult
        Each segment's own, on the same folds.
    pooled : ComparisonResult
        What the comparison would be without segments.
    borrowed : dict of float
        The weight of the pooled flows in each segment's fit on all the data.
    """

    def __post_init__(self) -> None:
        data, candidates, names = self.data, self.candidates, self.data.segments
        if taken := {POOLED, "segment"} & set(candidates):
            raise InputError(f"A model cannot be named {', '.join(sorted(taken))}: the results use that name.")
        folds = self.validation.split(data)

        def compared(flows: FlowData, models: dict[str, Model], folds: list[Fold], lines: int) -> ComparisonResult:
            return ComparisonResult(flows, models, self.validation, self.rank_by, lines, self.threshold, folds)

        with stage(0, 0.8):
            summed = {name: each if name in BASELINES else SumOfSegments(each) for name, each in candidates.items()}
            together = compared(data, summed, folds, self.max_lines)
        fitted = {name: candidates[name] for name in together.evaluation.names}

        def of_segment(name: str | None) -> ComparisonResult:
            """The comparison of a segment, or with None of the pooled flows. Its fits are cached by now."""
            lines = lines_each(self.max_lines, len(names))
            result = compared(_part(data, name), fitted, [_part_of_fold(fold, name) for fold in folds], lines)
            result.best, result.evaluation.skipped = together.best, together.evaluation.skipped
            return result

        with stage(0.8, 1, "Scoring each segment"), quiet():
            pooled, *segments = in_steps(of_segment, [None, *names])
        vars(self).update(vars(together))
        self._pooled, self._segments, self._together = pooled, dict(zip(names, segments, strict=True)), together

    @property
    def together(self) -> ComparisonResult:
        return self._together

    @property
    def segments(self) -> dict[str, ComparisonResult]:
        return self._segments

    @property
    def pooled(self) -> ComparisonResult:
        return self._pooled

    @cached_property
    def borrowed(self) -> dict[str, float]:
        return {name: borrowed_weight(each.data) for name, each in self.segments.items()}

    @cached_property
    def pooled_scores(self) -> dict[str, Scores]:
        """The scores of the model ``pooled`` on each segment's flows, and on those of ``all``."""
        models: dict[str, Model] = {POOLED: ShareOfPooled(self.pooled.candidates[self.best])}
        results = self.segments | {ALL_SEGMENTS: self.pooled}
        scores = in_steps(lambda each: score_flows(Evaluation(each.evaluation.folds, models)), [*results.values()])
        return dict(zip(results, scores, strict=True))

    def segment_scores(self) -> pd.DataFrame:
        """By segment and for ``all``, the ``rank_by`` score of the best model and of the ``pooled`` one."""
        rows = [
            (name, each.score(self.rank_by), self.pooled_scores[name].pooled(self.sample).loc[POOLED, self.rank_by])
            for name, each in (self.segments | {ALL_SEGMENTS: self.together}).items()
        ]
        return pd.DataFrame(rows, columns=["segment", self.best, POOLED])

    def _with_all(self, table: Callable[[ComparisonResult], pd.DataFrame]) -> dict[str, pd.DataFrame]:
        return {name: table(each) for name, each in ({ALL_SEGMENTS: self.together} | self.segments).items()}

    def _with_pooled(self, table: Callable[[Scores], pd.DataFrame]) -> pd.DataFrame:
        tables = self._with_all(lambda each: table(each.scores))
        return stacked({name: pd.concat([own, table(self.pooled_scores[name])]) for name, own in tables.items()})

    @cached_property
    def skill(self) -> pd.DataFrame:
        return self._with_pooled(Scores.skill)

    @cached_property
    def fold_skill(self) -> pd.DataFrame:
        return self._with_pooled(lambda scores: scores.fold_skill(self.sample))

    def table(self, name: str, *, refit: bool = False) -> pd.DataFrame:
        return stacked(self._with_all(lambda each: each.table(name, refit=refit)))

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        tables = self._with_all(lambda each: each.coefficients)
        return stacked({name: _widened(table, self.borrowed.get(name, 0.0)) for name, table in tables.items()})

    @cached_property
    def withheld(self) -> pd.DataFrame:
        return stacked(self._with_all(lambda each: each.withheld))

    @property
    def notes(self) -> list[str]:
        thin = [f"{name} {weight:.0%}" for name, weight in self.borrowed.items() if weight]
        borrowing = (
            "Segments with little flow borrow from the pooled flows, which have this weight in their fits: "
            f"{listing(thin, len(thin))}."
            if thin
            else "Every segment has enough flow to be fitted on its own."
        )
        return [*self.together.notes, borrowing, *self._of_segments(lambda each: each.notes), *self._pooled_is_better()]

    def _pooled_is_better(self) -> list[str]:
        """A note for users who would see a better score without segments."""
        metric = METRICS[self.rank_by]
        scores = [self.score(self.rank_by), self.pooled.score(self.rank_by, self.best)]
        own_loss, pooled_loss = metric.loss(np.array(scores))
        if not pooled_loss < own_loss:
            return []
        own, pooled = scores_text(self.rank_by, scores)
        return [
            f"For the sum of the segments, one pooled model scores better: {metric.label} is {pooled} against {own}. "
            "That score does not ask which segment a trip is in. If you need only the sum, leave FLOW_SEGMENT out."
        ]

    @property
    def warnings(self) -> list[str]:
        return [*self.together.warnings, *self._of_segments(lambda each: each.warnings)]

    def _of_segments(self, texts: Callable[[ComparisonResult], list[str]]) -> list[str]:
        return by_segment({name: texts(each) for name, each in self.segments.items()}, texts(self.together))

    @cached_property
    def lines(self) -> pd.DataFrame:
        return stacked(dict(zip(self.segments, in_steps(lambda each: each.lines, [*self.segments.values()]))))

    def prediction_chunks(self) -> Iterator[pd.DataFrame]:
        for name, each in self.segments.items():
            yield from labelled(name, each.prediction_chunks())

    def totals(self, side: str) -> pd.DataFrame:
        return stacked({name: each.totals(side) for name, each in self.segments.items()})


def _part(data: FlowData, segment: str | None) -> FlowData:
    """One segment's flows, or with None the pooled ones."""
    return data.pooled() if segment is None else data.segment(segment)


def _part_of_fold(fold: Fold, segment: str | None) -> Fold:
    def part(observed: PeriodFlows) -> PeriodFlows:
        return observed.all_segments() if segment is None else observed.segment(segment)

    return Fold(_part(fold.train, segment), [replace(test, observed=part(test.observed)) for test in fold.tests])


def _widened(coefficients: pd.DataFrame, weight: float) -> pd.DataFrame:
    """A segment's ``coefficients`` with the errors of its posterior.

    Borrowing with a ``weight`` w scales the noise in the flows by 1 - w, but the doubt that remains is sqrt(1 - w) of
    that in a separate fit.
    """
    if not weight:
        return coefficients
    factor, estimate = 1 / np.sqrt(1 - weight), coefficients["estimate"]
    ends = {end: estimate + factor * (coefficients[end] - estimate) for end in ("ci_low", "ci_high")}
    return coefficients.assign(std_error=factor * coefficients["std_error"], **ends)
