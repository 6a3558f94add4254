"""The naive baselines, which any model should beat."""

from dataclasses import dataclass

import numpy as np

from ..data import Pairs, Predictor, Snapshot
from ..fitting import Closures, Model, filled
from ..inputs.flowdata import FlowData


@dataclass(eq=False)
class Mean(Model):
    """Every pair gets the mean of the training flows."""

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

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        latest, *earlier = reversed(self._observed)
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
