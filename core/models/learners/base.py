"""What a learner is, what it learns from, and how a scikit-learn estimator becomes one."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Protocol, Self, cast

import numpy as np
import pandas as pd

from ...errors import InputError
from ...runtime import parallel
from ...stored import Stored

INNER_FOLDS = 5
MAX_LOG = 200.0  # Logarithms of flows and of odds are capped at this, so that nothing overflows.
CERTAIN = 100.0  # the log odds of what always happens. Its negative is also the logarithm of no flow.
CHUNK = 1 << 13  # rows in one thread's job. Their features stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class Rows:
    """Pairs as a learner sees them. Every array has one entry for each row.

    ``features`` lies in memory column by column, since that is how it is made, selected from and regressed on.
    """

    features: np.ndarray  # float32 and finite, with a column for each of ``names``
    names: list[str]
    offset: np.ndarray  # log g, where g is the gravity prediction that the learner corrects
    lon: np.ndarray  # the origin's position
    lat: np.ndarray
    time: np.ndarray  # the period's, in usual steps after the first
    season: np.ndarray  # from 0 to seasons - 1
    seasons: int  # 365 for hours and days, 52 for weeks, 12 for months, 4 for quarters, else 1
    fold: np.ndarray | None = None  # Only training rows have this: the inner fold, from 0 to INNER_FOLDS - 1.

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", np.asfortranarray(self.features))

    def __len__(self) -> int:
        return len(self.offset)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The rows of several parts, one after another."""
        return parts[0]._with_arrays(lambda name: np.concatenate([getattr(part, name) for part in parts]))

    def in_fold(self, fold: int) -> np.ndarray:
        """A mask of the training rows in an inner fold. Fold 0 is the inner split, on which boosting stops early.

        Inner folds split the training data as the fit itself will be tested: by places, by pairs or by time.
        """
        return cast(np.ndarray, self.fold) == fold

    def floored_offset(self, floor: float) -> np.ndarray:
        """log(g + floor). Where only positive flows are fitted, none is expected to be less than the smallest."""
        return np.log(np.exp(self.offset) + floor) if floor else self.offset

    def take(self, which: np.ndarray | slice) -> Self:
        """The rows that a mask, a slice or a list of positions picks."""
        if isinstance(which, slice):
            return self._with_arrays(lambda name: getattr(self, name)[which])
        at = np.flatnonzero(which) if which.dtype == bool else which
        return self._with_arrays(lambda name: take_rows(getattr(self, name), at))

    def map(self, work: Callable[[Self], np.ndarray], size: int = CHUNK) -> np.ndarray:
        """The value that ``work`` gives for each row, computed on threads in chunks of ``size``."""
        return np.concatenate(list(parallel(lambda at: work(self.take(at)), chunks(len(self), size))))

    def _with_arrays(self, array: Callable[[str], Any]) -> Self:
        return replace(self, **{name: array(name) for name, old in vars(self).items() if isinstance(old, np.ndarray)})


def chunks(count: int, size: int = CHUNK) -> list[slice]:
    """The positions from 0 to ``count``, in one or more runs of up to ``size``."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def take_rows(values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """``values[at]``, but quicker for a matrix that lies in memory column by column, as the result does too."""
    return values.T.take(at, axis=-1).T


class Learner(Stored):
    """Learns expected flows from rows or, as a classifier, the chance of any flow from targets of 0 and 1.

    A learner is a ``@dataclass(eq=False)`` of its settings, with ``fit`` and ``predict``. What it learns goes into
    attributes that end in ``_``. To be saved, it needs ``FILE_KEYS`` and an entry in ``modelfile/kinds.py``.
    """

    def fit(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Self:
        """Learn ``target``, and return this learner. Pairs are sampled, and ``weight`` is how many a row stands for."""
        raise NotImplementedError

    def predict(self, rows: Rows) -> np.ndarray:
        """The expected target, never negative. It is called from several threads at once."""
        raise NotImplementedError

    def inner_prediction(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The rows of the inner split, as predicted from the other rows. It follows a ``fit`` on the same arguments."""
        held_out = rows.in_fold(0)
        return self.clone().fit(rows.take(~held_out), target[~held_out], weight[~held_out]).predict(rows.take(held_out))

    def tables(self) -> dict[str, pd.DataFrame]:
        """What the fit found, as ``Model.tables`` describes."""
        return {}

    def clone(self) -> Self:
        """An unfitted learner with the same settings."""
        return replace(self)  # type: ignore[type-var]


class Estimator(Protocol):
    """A scikit-learn regressor, classifier or pipeline. A classifier also has ``predict_proba``."""

    def fit(self, features: np.ndarray, target: np.ndarray, /) -> object:
        """Learn ``target``. Weights are passed too, if there is a keyword ``sample_weight``."""

    def predict(self, features: np.ndarray, /) -> np.ndarray:
        """A number for each row."""


@dataclass(eq=False)
class SklearnLearner(Learner):
    """Any scikit-learn regressor or classifier. The gravity prediction is one more feature. It cannot be saved."""

    estimator: Any

    def fit(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Self:
        """Fit a copy of the estimator. One that takes no weights gets rows drawn in proportion to them."""
        self.estimator_ = deepcopy(self.estimator)
        if is_classifier(self.estimator):
            target = (target > 0).astype(int)
        self.constant_ = float(target[0]) if (target == target[0]).all() else None  # Classifiers refuse one class.
        if self.constant_ is not None:
            return self
        if (weight == 1).all():  # Weights that say nothing slow some estimators down.
            self.estimator_.fit(_matrix(rows), target)
        elif keyword := _weight_keyword(self.estimator_):
            self.estimator_.fit(_matrix(rows), target, **{keyword: weight})
        else:  # systematic resampling
            marks = (np.arange(len(rows)) + 0.5) * weight.sum() / len(rows)
            drawn = np.searchsorted(np.cumsum(weight), marks)
            self.estimator_.fit(_matrix(rows)[drawn], target[drawn])
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        """The estimator's prediction, floored at 0."""
        if self.constant_ is not None or not len(rows):
            return np.full(len(rows), self.constant_ or 0.0)
        if is_classifier(self.estimator):
            return np.asarray(self.estimator_.predict_proba(_matrix(rows))[:, 1], float)
        return np.maximum(np.asarray(self.estimator_.predict(_matrix(rows)), float), 0.0)


def settings_table(chosen: Mapping[str, float]) -> pd.DataFrame:
    """The table ``settings`` of ``Model.tables``, from what a fit chose for itself."""
    return pd.DataFrame({"setting": list(chosen), "value": list(chosen.values())})


def is_classifier(estimator: object) -> bool:
    """Whether this is a scikit-learn estimator that gives chances."""
    return hasattr(estimator, "predict_proba")


def _weight_keyword(estimator: Any) -> str | None:
    """The name under which ``fit`` takes weights. A pipeline hands them to its last step."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        return f"{name}__{keyword}" if keyword else None
    return "sample_weight" if "sample_weight" in signature(estimator.fit).parameters else None


def _matrix(rows: Rows) -> np.ndarray:
    return np.column_stack([rows.features, rows.offset])


def as_learner(learner: Estimator | Learner) -> Learner:
    """An unfitted learner, from a FlowSim learner or from a scikit-learn estimator."""
    if isinstance(learner, Learner):
        return learner.clone()
    if isinstance(learner, type):
        raise InputError(f"{learner.__name__} is a class. Give an instance of it: {learner.__name__}().")
    if not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise InputError(f"{learner!r} is no model: give a model's name, a FlowSim model or a scikit-learn estimator.")
    return SklearnLearner(learner)
