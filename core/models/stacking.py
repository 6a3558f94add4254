"""Fitting an ensemble's weights to its members' predictions of inner folds (Breiman 1996, Machine Learning 24)."""

from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from ..data import Columns, hash_to_unit_interval, largest, pair_codes
from ..fitting import Batch, Evaluation, Model, inner_folds
from ..inputs.flowdata import FlowData
from ..runtime import steps

MAX_INNER_PAIRS = 100_000  # that weights are fitted on
MAX_PLOTTED_PAIRS = 2_000
FEW_FLOWS = 20_000  # With fewer positive flows, one inner fold is too noisy a guide, and three are cheap.


class InnerPredictions:
    """The ``observed`` flows of the inner folds, and ``predicted`` ones with a column for each member in ``names``.

    Past ``MAX_INNER_PAIRS`` it is a priority sample (Duffield, Lund and Thorup 2007, Journal of the ACM 54,
    doi:10.1145/1314690.1314696). A pair's priority is its flow (observed plus mean predicted) over a uniform random
    number. The pairs of highest priority are kept, and each ``stands_for`` max(1, threshold / flow) pairs, where the
    threshold is the highest priority left out. This favours large flows, and keeps weighted sums unbiased.
    """

    def __init__(self, names: list[str], columns: Columns) -> None:
        priority = columns["size"]
        threshold = priority.min() if len(priority) > MAX_INNER_PAIRS else 0.0
        kept = priority > threshold
        self.names, self.priority = names, priority[kept]
        self.observed, self.predicted = columns["observed"][kept], columns["predicted"][kept]
        self.stands_for = np.maximum(1.0, threshold / columns["flow"][kept])

    def cpc(self, predicted: np.ndarray) -> float:
        """The common part of commuters, 2 Σ min(o, p) / (Σo + Σp), of some prediction of these pairs."""
        shared = self.stands_for @ np.minimum(self.observed, predicted)
        return float(2 * shared / (self.stands_for @ (self.observed + predicted)))

    def best_weights(self) -> np.ndarray:
        """The weights w ≥ 0 with Σw = 1 that give Σ w·p the best CPC. They never do worse than the best member."""
        from scipy.optimize import minimize

        count = len(self.names)
        totals, observed = self.stands_for @ self.predicted, self.stands_for @ self.observed

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            """1 - CPC, which is Σ|p - o| / (Σp + Σo), and its gradient."""
            error, total = self.predicted @ weights - self.observed, totals @ weights + observed
            signs = self.stands_for * np.sign(error)
            value = signs @ error / total
            return value, (signs @ self.predicted - value * totals) / total

        simplex = {"bounds": [(0, 1)] * count, "constraints": {"type": "eq", "fun": lambda weights: weights.sum() - 1}}
        found = minimize(loss, np.full(count, 1 / count), jac=True, method="SLSQP", tol=1e-9, **simplex).x.clip(0)
        return min([found / found.sum(), *np.eye(count)], key=lambda weights: loss(weights)[0])

    def tables(self) -> dict[str, pd.DataFrame]:
        """``members``: some of the pairs, to plot. ``correlation``: between members, and NaN for a constant one."""
        plotted = np.sort(np.argsort(-self.priority, kind="stable")[:MAX_PLOTTED_PAIRS])
        members = pd.DataFrame(self.predicted[plotted], columns=self.names).assign(observed=self.observed[plotted])
        covariance = np.atleast_2d(np.cov(self.predicted.T, aweights=self.stands_for, ddof=0))
        deviation = np.where(np.ptp(self.predicted, axis=0) == 0, np.nan, np.sqrt(np.diag(covariance)))
        correlation = dict(zip(self.names, np.clip(covariance / np.outer(deviation, deviation), -1, 1), strict=True))
        return {"members": members, "correlation": pd.DataFrame({"member": self.names} | correlation)}


def predict_inner_folds(train: FlowData, members: dict[str, Model]) -> InnerPredictions | None:
    """The unfitted ``members``' predictions of inner folds, or None where the data is too small to give any."""
    few = sum(len(observed.flows) for observed in train.observed) < FEW_FLOWS
    folds = [fold for fold in inner_folds(train, 3 if few else 1) if fold.train.total > 0]
    with steps(4, 1) as next_step:
        evaluation = Evaluation(folds, members, area=False)
        if not folds or evaluation.skipped:
            return None
        next_step()
        batches = evaluation.map(partial(_with_priority, train.seed))
        if (first := next(batches, None)) is None:
            return None
        inner = InnerPredictions(list(members), largest(chain([first], batches), MAX_INNER_PAIRS + 1))
    return inner if inner.observed.any() else None


def _with_priority(seed: int, batch: Batch) -> Columns:
    """A batch's columns for ``InnerPredictions``. The priority is named ``size``, which ``largest`` chooses by."""
    predicted = np.column_stack(list(batch.predicted.values()))
    flow = batch.observed + predicted.mean(axis=1)
    height, width = batch.snapshot.shape
    codes = batch.snapshot.step * height * width + pair_codes(batch.origin, batch.destination, width)
    # Negative salts belong to no split, so the draw is independent of which pairs are held out.
    uniform = 1 - hash_to_unit_interval(codes, -2 - seed)
    return {"observed": batch.observed, "predicted": predicted, "flow": flow, "size": flow / uniform}
