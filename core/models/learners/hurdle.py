"""The chance of a flow, times its size if there is one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ...errors import InputError
from ...fitting.roc import RocCounts
from ...runtime import steps
from ...stored import file_keys
from .base import Estimator, Learner, Rows, as_learner, is_classifier


@dataclass(eq=False)
class HurdleLearner(Learner):
    """E[y] = P(y > 0) · E[y | y > 0], from a ``classifier`` on all rows and a ``regressor`` on the positive ones.

    With ``scored``, the classifier's AUC and accuracy are measured on the inner split.
    """

    FILE_KEYS = file_keys("classifier regressor scored classifier_ regressor_ scores_")

    classifier: Estimator | Learner
    regressor: Estimator | Learner
    scored: bool = False

    def __post_init__(self) -> None:
        as_learner(self.classifier)
        as_learner(self.regressor)
        if is_classifier(self.regressor):
            raise InputError(f"A hurdle's regressor learns the size of flows, but {self.regressor!r} is a classifier.")

    def fit(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Self:
        """Fit both parts. Where there is no flow at all, the regressor learns that from the zeros."""
        positive = target > 0
        with steps(3, 2) as next_step:
            self.classifier_ = as_learner(self.classifier).fit(rows, positive.astype(float), weight)
            next_step()
            used = positive if positive.any() else ~positive
            self.regressor_ = as_learner(self.regressor).fit(rows.take(used), target[used], weight[used])
        self.scores_ = self._score(rows, positive, weight) if self.scored else {}
        return self

    def _score(self, rows: Rows, positive: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        """The classifier's scores. They need flows and zeros in the inner split, and other rows to fit on."""
        held_out = rows.in_fold(0)
        if held_out.all() or positive[held_out].all() or not positive[held_out].any():
            return {}
        chance = self.classifier_.inner_prediction(rows, positive.astype(float), weight)
        return classifier_scores(positive[held_out], chance, weight[held_out])

    def chance(self, rows: Rows) -> np.ndarray:
        """The chance of any flow."""
        return self.classifier_.predict(rows)

    def predict(self, rows: Rows) -> np.ndarray:
        """The expected flow."""
        return self.chance(rows) * self.regressor_.predict(rows)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Both parts' tables as one, and the classifier's scores."""
        parts = {"classifier": self.classifier_.tables(), "regressor": self.regressor_.tables()}
        tables = {}
        for name in dict.fromkeys(name for part in parts.values() for name in part):
            joined = pd.concat([found[name].assign(part=part) for part, found in parts.items() if name in found])
            tables[name] = joined.reset_index(drop=True)
        if "importance" in tables:
            both = tables["importance"].groupby("feature").agg({"importance": "mean", "dropped": "all"})
            tables["importance"] = both.sort_values("importance", ascending=False).reset_index()
        if "settings" in tables:
            tables["settings"]["setting"] = tables["settings"].pop("part") + " " + tables["settings"]["setting"]
        return tables | ({"classifier": pd.DataFrame([self.scores_])} if self.scores_ else {})


def classifier_scores(positive: np.ndarray, chance: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    """The weighted area under the ROC curve, and the share of pairs on the right side of a chance of one half."""
    auc = RocCounts.summed(chance, weight * positive, weight * ~positive).auc()
    return {"auc": auc, "accuracy": float(np.average((chance > 0.5) == positive, weights=weight))}
