"""The check that this computer's XGBoost reads a model file's trees as they were meant."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from ..data import Pairs, PairTable, PeriodFlows, Snapshot
from ..fitting import Model
from ..models.learners.xgb import XGBoostLearner
from ..stored import Stored, file_keys

_CHECKED_PAIRS = 200
# Misread trees move most predictions. Another system's rounding can send a few pairs down another branch of a tree in a
# file of version 1, whose features are sums in single precision. That moves those by some percent, and the rest hardly.
_MAX_TYPICAL_CHANGE = 0.002  # the median, as a share of each prediction
_MAX_TOTAL_CHANGE = 0.02  # the sum of the absolute changes, as a share of the sum of the predictions


@dataclass(eq=False)
class XGBoostCheck(Stored):
    """Some predictions as they were when saved. XGBoost can misread another version's trees without a word."""

    FILE_KEYS = file_keys("xgboost predicted")

    xgboost: str  # its version
    predicted: PairTable

    @classmethod
    def of(cls, models: list[Model], last: PeriodFlows) -> XGBoostCheck | None:
        """The predictions for some of the ``last`` flows. None where XGBoost took no part in the ``models``."""
        if not any(map(_has_trees, models)):
            return None
        some = last.flows.select(slice(None, None, len(last.flows) // _CHECKED_PAIRS + 1))
        predicted = _summed_predictions(models, last.snapshot.pairs(some))
        return cls(import_module("xgboost").__version__, replace(some, values=predicted))

    def holds(self, models: list[Model], snapshot: Snapshot) -> bool:
        """Whether the models predict the same here."""
        if not any(map(_has_trees, models)) or import_module("xgboost").__version__ == self.xgboost:
            return True
        predicted, saved = _summed_predictions(models, snapshot.pairs(self.predicted)), self.predicted.values
        change = np.abs(predicted - saved)
        mostly_equal = (change <= _MAX_TYPICAL_CHANGE * saved).mean() >= 0.5
        return bool(mostly_equal and change.sum() <= _MAX_TOTAL_CHANGE * saved.sum())


def _summed_predictions(models: list[Model], pairs: Pairs) -> np.ndarray:
    return np.sum([model.predictor(pairs.snapshot)(pairs) for model in models], axis=0)


def _has_trees(model: Model) -> bool:
    return any(isinstance(part, XGBoostLearner) and getattr(part, "trees_", b"") for part in model.parts())
