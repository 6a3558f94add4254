"""The naive baselines, which any model should beat."""

from dataclasses import dataclass

import numpy as np

from ..data import Pairs, PeriodFlows, Predictor, Snapshot
from ..fitting import Closures, Model, adjustment_of, filled
from ..fitting.cycles.phases import starts_of, usual_gap
from ..inputs.flowdata import FlowData


@dataclass(eq=False)
class Mean(Model):
    """Every pair gets the mean of the training flows."""

    FOLLOWS_CYCLES = False

    @property
    def learns_only_means(self) -> bool:
        return True

    def _training_flows(self, train: FlowData) -> FlowData:
        """A baseline is naive, so it borrows nothing."""
        return filled(train)

    def _fit(self, train: FlowData) -> None:
        self.closures_ = Closures.none()
        self.mean_ = train.total / sum(observed.usable_count for observed in train.observed)

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        return lambda pairs: np.full(pairs.shape, self.mean_)


@dataclass(eq=False)
class Persistence(Mean):
    """Every pair gets its last known flow. One that was never known gets 0, as a pair with no row does.

    With ``ABSENT=unknown`` only listed pairs are scored, and none of those is likely to be 0. It then gets the mean.
    """

    def _fit(self, train: FlowData) -> None:
        super()._fit(train)
        self._observed = train.observed  # A baseline is never saved.

    def _in_order(self, snapshot: Snapshot) -> list[PeriodFlows]:
        """The periods in which a pair's flow is looked for."""
        return self._observed[::-1]

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        latest, *earlier = self._in_order(snapshot)
        never_known = 0.0 if latest.snapshot.only_pairs is None else self.mean_

        def predict(pairs: Pairs) -> np.ndarray:
            known = latest.usable_from_other_period(pairs)
            predicted = np.where(known, pairs.lookup(latest.flows), never_known)
            missing = np.flatnonzero(pairs.valid & ~known)
            for observed in earlier:
                if not len(missing):
                    break
                wanted = pairs.select(missing)
                known = observed.usable_from_other_period(wanted)
                predicted.flat[missing[known]] = wanted.lookup(observed.flows)[known]
                missing = missing[~known]
            return predicted

        return predict


@dataclass(eq=False)
class Seasonal(Persistence):
    """Every pair gets its flow at the same time of the latest earlier cycle, of so many ``days``, that has it."""

    days: float

    def _in_order(self, snapshot: Snapshot) -> list[PeriodFlows]:
        latest_first, half_gap = super()._in_order(snapshot), usual_gap(starts_of(self._observed)) / 2
        ages = snapshot.start - starts_of(latest_first)
        is_alike = (ages > half_gap) & ((ages + half_gap) % self.days < 2 * half_gap)
        return [latest_first[at] for at in np.argsort(~is_alike, kind="stable")]


@dataclass(eq=False)
class Pivot(Persistence):
    """A forecast from the last observed flows. Where they have cycles, the last cycle's mean follows those."""

    def _fit(self, train: FlowData) -> None:
        super()._fit(train)
        self._cycles = None
        if (adjustment := adjustment_of(train)) and adjustment.cycles.names:
            self._cycles, self._observed = adjustment.cycles, [*train.observed, adjustment.average()]

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        flows = super()._predictor(snapshot)
        return flows if self._cycles is None else self._cycles.from_average(snapshot, flows)
