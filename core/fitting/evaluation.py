"""Fits models on every fold, and streams their predictions beside the observed flows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import NamedTuple, TypeVar, cast

import numpy as np

from ..data import Pairs, PairTable, Predictor, Snapshot
from ..errors import NotApplicableError
from ..runtime import checkpoint, distributed, in_steps, stage
from .folds import Fold, TestSet
from .model import Model

R = TypeVar("R")

MAX_CACHED_PREDICTIONS = 10_000_000
_PREPARING = 0.3  # the share of a test's progress that goes to making its predictors


class WithheldPart(NamedTuple):
    """For each pair of a batch, the range of the flow that is withheld, and each model's whole prediction."""

    least: np.ndarray
    most: np.ndarray
    whole_predicted: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Batch:
    """Some scored pairs of one period, as flat arrays in the order of origin and destination. It is never empty.

    Where a count is withheld there is no value to score against, but only a range. ``observed`` then holds what was
    published of the pair, which is mostly 0, and ``predicted`` is less the part that the withheld count could account
    for. So a prediction within the range has no error and earns no credit, and one above it is wrong by its excess.
    """

    sample: str  # held_out or fitted
    fold: int  # counted from 1
    lead: int  # 0 where the test is no forecast
    snapshot: Snapshot
    origin: np.ndarray  # positions in the snapshot's places
    destination: np.ndarray
    distance: np.ndarray  # NaN to a remote destination, or where there is no cost
    observed: np.ndarray
    predicted: dict[str, np.ndarray]  # by model
    withheld: WithheldPart | None = None  # None where the period has no withheld count

    def with_withheld(self, least: np.ndarray, most: np.ndarray) -> "Batch":
        """This batch, to be scored on pairs of which between ``least`` and ``most`` is withheld."""
        reduced = {name: flows - np.clip(flows - self.observed, 0, most) for name, flows in self.predicted.items()}
        return replace(self, predicted=reduced, withheld=WithheldPart(least, most, self.predicted))

    def shown(self) -> "Batch":
        """This batch as tables show it: with the whole predictions, and no observed flow where a count is withheld."""
        if self.withheld is None:
            return self
        observed = np.where(self.withheld.most > 0, np.nan, self.observed)
        return replace(self, observed=observed, predicted=self.whole_predicted)

    @property
    def whole_predicted(self) -> dict[str, np.ndarray]:
        """``predicted`` with nothing taken off for withheld counts."""
        return self.predicted if self.withheld is None else self.withheld.whole_predicted

    @property
    def has_flow(self) -> np.ndarray | None:
        """Which pairs have any flow, published or withheld. None if that is not known of every pair."""
        if self.withheld is None:
            return self.observed > 0
        has_flow = self.observed + self.withheld.least > 0
        return has_flow if self.withheld.most[~has_flow].max(initial=0) == 0 else None


class Evaluation:
    """``models`` fitted on each of ``folds``. A model that does not apply to some fold is left out of all."""

    def __init__(self, folds: Sequence[Fold], models: dict[str, Model], *, area: bool = True) -> None:
        self.folds = folds
        self.area = area  # whether only the pairs with an end inside AREA are scored
        fits = distributed(partial(_fit_fold, models), folds)
        self.skipped = {name: fit for fold in fits for name, fit in fold.items() if isinstance(fit, str)}
        self.names = [name for name in models if name not in self.skipped]
        self.models = [{name: fit for name, fit in fold.items() if isinstance(fit, Model)} for fold in fits]
        self._in_sample = [TestSet(fold.train.observed[-1]) for fold in folds[-1:]]
        # The last period is read twice, for its scores and for its lines. Its predictions are kept if they are few.
        tests = [test for fold in folds for test in fold.tests] or self._in_sample
        last = [test for test in tests if test.observed is tests[-1].observed]
        last = [test for test in last if test.observed.snapshot.size * len(models) <= MAX_CACHED_PREDICTIONS]
        self._cached: dict[TestSet, dict[int, dict[str, np.ndarray]]] = {test: {} for test in last}

    def tests(self, sample: str) -> list[tuple[int, TestSet]]:
        """Each fold's position and test. The ``fitted`` sample is the last fold's last training period."""
        if sample == "fitted":
            return [(len(self.folds) - 1, test) for test in self._in_sample]
        return [(index, test) for index, fold in enumerate(self.folds) for test in fold.tests]

    def map(
        self,
        work: Callable[[Batch], R],
        sample: str = "held_out",
        names: Sequence[str] | None = None,
        only: Callable[[TestSet], bool] = lambda test: True,
    ) -> Iterator[R]:
        """``work`` on every batch of a sample, in order, on threads, with the predictions of the models ``names``."""

        def on_block(batches: Callable[[Pairs], Iterator[Batch]], block: Pairs) -> list[R]:
            return [work(batch) for batch in batches(block)]

        tests = [(index, test) for index, test in self.tests(sample) if only(test)]
        for count, (index, test) in enumerate(tests):
            snapshot = test.observed.snapshot
            # No stage may stay open across a yield, or it would pass to whoever reads the batches.
            with stage(count / len(tests), (count + _PREPARING) / len(tests)):
                models = {name: self.models[index][name] for name in names or self.names}
                predictors = dict(zip(models, in_steps(methodcaller("predictor", snapshot), [*models.values()])))
            batches = partial(self._batches, partial(Batch, sample, index + 1, test.lead, snapshot), test, predictors)
            blocks = len(snapshot.runs())
            for done, results in enumerate(snapshot.map(partial(on_block, batches)), 1):
                checkpoint((count + _PREPARING + (1 - _PREPARING) * done / blocks) / len(tests))
                yield from results

    def _batches(
        self, batch: Callable[..., Batch], test: TestSet, predictors: dict[str, Predictor], block: Pairs
    ) -> Iterator[Batch]:
        """A block's scored pairs, and then its flows that are out of reach, which are predicted 0."""
        rows = cast(slice, block.rows)  # A block is a run of origins.
        observed = test.observed
        scored = observed.usable(block) & self._covers(test, block)
        if scored.any():
            at = np.flatnonzero(scored)
            pairs = block.select(at)
            predicted = self._cached[test].setdefault(rows.start, {}) if test in self._cached else {}
            # A grid is quicker to predict than a list, unless little of it is wanted.
            whole = len(at) > scored.size / 2
            wanted = {name: call for name, call in predictors.items() if name not in predicted}
            predicted |= {name: call(block).take(at) if whole else call(pairs) for name, call in wanted.items()}
            predicted = {name: predicted[name] for name in predictors}
            flows = block.lookup(observed.flows).take(at)
            found = batch(pairs.i, pairs.j, pairs.trip_length, flows, predicted)
            if withheld := observed.withheld:
                found = found.with_withheld(withheld.least(block).take(at), withheld.most(block).take(at))
            yield found
        unreachable: PairTable = observed.unreachable_flows.rows(rows)
        if len(unreachable):
            unreachable = unreachable.select(self._covers(test, block.snapshot.pairs(unreachable)))
        if len(unreachable):
            pairs = block.snapshot.pairs(unreachable)
            nothing = dict.fromkeys(predictors, np.zeros(len(unreachable)))
            yield batch(pairs.i, pairs.j, pairs.raw_distance, unreachable.values, nothing)

    def _covers(self, test: TestSet, pairs: Pairs) -> np.ndarray:
        """Which pairs the test scores: the held-out ones with an end inside AREA."""
        covered = np.ones(pairs.shape, bool)
        if test.holdout is not None:
            covered &= test.holdout.covers(pairs)
        origins, destinations = pairs.snapshot.origins.inside, pairs.snapshot.destinations.inside
        if self.area and not origins.all():
            covered &= origins[pairs.i] | destinations[pairs.j]
        return covered


def _fit_fold(models: dict[str, Model], fold: Fold) -> dict[str, Model | str]:
    """Each model fitted on the fold, or the reason why it cannot be."""

    def fit(name: str) -> Model | str:
        try:
            return models[name].shared_fit(fold.train)
        except NotApplicableError as reason:
            return str(reason)

    names = sorted(models, key=lambda name: not models[name].FITS_FIRST)
    fits = dict(zip(names, in_steps(fit, names)))
    return {name: fits[name] for name in models}
