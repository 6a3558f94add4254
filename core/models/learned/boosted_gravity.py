"""Gravity with a richer form, corrected by the flows around each pair and then by trees."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import pandas as pd

from ...data import SIDES
from ...fitting import Model
from ...inputs.flowdata import FlowData
from ...runtime import steps
from ...stored import file_keys
from ..features.basic import Features
from ..features.nearby_flows import WIDTHS, NearbyFlowFeatures
from ..features.spatial import SpatialFeatures
from ..learners.base import Learner, Rows
from ..learners.glm import GLMLearner
from ..learners.xgb import XGBoostLearner
from .base import LearnedModel

# Many small, randomised and strongly penalised steps. A fifth of the places is too noisy to stop early on.
REGULARISATION = {"min_child_weight": 20, "reg_lambda": 20, "max_bin": 64}
NEW_PAIR_TREES = {"learning_rate": 0.1, "max_depth": 6, "rounds": 50, "colsample_bynode": 0.25, "subsample": 0.5}
SAME_PAIR_TREES = {"learning_rate": 0.15, "max_depth": 5, "rounds": 60, "colsample_bynode": 0.4, "subsample": 0.7}
PENALTY = 100  # of the second regression, in rows
VARIANCE_POWER = 0.25  # see BoostedLearner
MAX_INFLUENCE = 5  # of one row on the trees, in average flows
# The starts of the names of the ratios that may count for more, or less, as the pair's expected flow grows.
BY_SIZE = (*(f"ratio_at_near_{side}s_{max(WIDTHS)}" for side in SIDES), "ratio_around_", "ratio_in_reverse")
POSITIONS = ("_longitude", "_latitude")
# A place's total without the pair's own flow would tell a tree that knows the place what that flow is.
LEAKY_SUFFIX = "_total_ratio"


@dataclass(eq=False)
class RichGravity(LearnedModel):
    """The first stage of ``BoostedGravity``: a Poisson regression on ``SpatialFeatures`` that corrects gravity."""

    def _features(self, train: FlowData) -> Features:
        return SpatialFeatures(train)

    def _learner(self, train: FlowData) -> Learner:
        return GLMLearner(penalty=0.5, fits_gravity=False)


@dataclass(eq=False)
class BoostedLearner(Learner):
    """The other two stages of ``BoostedGravity``: a Poisson regression, and then trees that start from it.

    Both take a flow's variance to be g · (1 + g / typical flow) ** ``VARIANCE_POWER``, and weight the rows to match.
    Otherwise a few very large flows would decide the fit. But in a forecast, the ``same_pairs`` are fitted and
    predicted. Following the largest closely then pays, so the weights stay as they are and the trees go further.
    """

    FILE_KEYS = file_keys("seed same_pairs linear_ trees_ typical_flow_ by_size_")

    seed: int = 0
    same_pairs: bool = False

    def fit(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Self:
        """Fit the regression, then the trees."""
        self.typical_flow_ = float(np.median(target[target > 0])) if target.any() else 1.0
        self.by_size_ = [name for name in rows.names if name.startswith(BY_SIZE)]
        if not self.same_pairs:
            weight = weight * np.exp(-VARIANCE_POWER * self._log_size(rows))
        with steps(1, 9) as next_step:
            regression = GLMLearner(penalty=PENALTY, fits_gravity=False)
            self.linear_ = regression.fit(self._linear_rows(rows), target, weight)
            next_step()
            tree_rows = self._tree_rows(rows)
            params = REGULARISATION | (SAME_PAIR_TREES if self.same_pairs else NEW_PAIR_TREES)
            trees = XGBoostLearner(params=params, early_stopping=False, seed=self.seed)
            self.trees_ = trees.fit(
                tree_rows, target, weight if self.same_pairs else _bounded(weight, tree_rows, target)
            )
        return self

    def _log_size(self, rows: Rows) -> np.ndarray:
        """log(1 + g / the typical flow)."""
        return np.log1p(np.exp(rows.offset) / self.typical_flow_)

    def _linear_rows(self, rows: Rows) -> Rows:
        """The rows for the regression, with each ratio of ``by_size_`` times a share that rises from 0 to 1 with g."""
        rows, size = _without(rows, *POSITIONS), self._log_size(rows)
        ratios = rows.features[:, [rows.names.index(name) for name in self.by_size_]]
        features = np.hstack([rows.features, ratios * (size / (size + 2)).astype(np.float32)[:, None]])
        return replace(rows, features=features, names=[*rows.names, *(f"{name}_by_size" for name in self.by_size_)])

    def _tree_rows(self, rows: Rows) -> Rows:
        """The rows for the trees, with the regression's prediction in place of gravity's."""
        linear = rows.map(lambda chunk: self.linear_.predict(self._linear_rows(chunk)))
        return replace(_without(rows, LEAKY_SUFFIX), offset=np.log(np.maximum(linear, 1e-300)))

    def predict(self, rows: Rows) -> np.ndarray:
        """The expected flow."""
        return self.trees_.predict(self._tree_rows(rows))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The trees' tables."""
        return self.trees_.tables()


def _bounded(weight: np.ndarray, rows: Rows, target: np.ndarray) -> np.ndarray:
    """Weights under which no row counts for more than ``MAX_INFLUENCE`` average flows.

    A tree measures a leaf by its expected flow, so one very large pair could otherwise fill a leaf by itself.
    """
    influence = weight * np.exp(rows.offset)
    return weight / (1 + influence / (MAX_INFLUENCE * influence.sum() / max(np.count_nonzero(target), 1)))


def _without(rows: Rows, *endings: str) -> Rows:
    """``rows`` without the features whose names have one of these endings."""
    kept = [index for index, name in enumerate(rows.names) if not name.endswith(endings)]
    return replace(rows, features=rows.features[:, kept], names=[rows.names[index] for index in kept])


@dataclass(eq=False)
class BoostedGravity(LearnedModel):
    """The most accurate model for a place or a pair that has no history. It has no settings.

    The prediction is factor · g · exp(a·x) · exp(b·z) · exp(sum of the trees). Here g is the prediction of
    ``Gravity(decay="auto")``, and the factor matches each period's observed total. Each of three stages corrects the
    one before:

    1. A Poisson regression on x: masses, distance, rank by distance, intervening opportunities (Stouffer 1940, American
       Sociological Review 5) and accessibility (Hansen 1959, doi:10.1080/01944365908978307).
    2. A Poisson regression on z, which adds the ratios of observed to expected flow among the pair's neighbours.
    3. Boosted trees (Chen and Guestrin 2016, Proceedings of the 22nd ACM SIGKDD), which also see both ends' positions.

    Attributes
    ----------
    notes_, warnings_ : list of str
        What the fit found, and reasons to doubt it. ``tables()["importance"]`` has each feature's share of the trees'
        gain.

    Examples
    --------
    >>> from flowsim.core import BoostedGravity, FlowData
    >>> from flowsim.core.sample import sample
    >>> data = FlowData(**sample().inputs(), first_period=2024)
    >>> predicted = BoostedGravity().fit(data).predict(data)["predicted"]
    >>> round(float(predicted.sum() / data.total), 2)  # The observed total is met.
    1.0
    """

    REMEMBERED_PAIRS = 4_000_000  # ``History`` reads them once to balance them, and again to predict.

    @property
    def learns_only_means(self) -> bool:
        return True

    def free_memory(self) -> None:
        """Drop what a prediction can work out again. Call it on a fit that is unlikely to be asked for more."""
        cast(NearbyFlowFeatures, self.features_).free_memory()

    def _gravity_model(self) -> Model:
        return RichGravity()

    def _features(self, train: FlowData) -> Features:
        rich_gravity = RichGravity().shared_fit(train)
        return NearbyFlowFeatures(train, rich_gravity.features_, rich_gravity)

    def _learner(self, train: FlowData) -> Learner:
        return BoostedLearner(train.seed, same_pairs=train.scheme == "temporal")
