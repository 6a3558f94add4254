"""The XGBoost and hurdle models."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pandas as pd

from ...data import Pairs
from ...errors import NotApplicableError
from ...fitting import Model
from ...inputs.flowdata import FlowData
from ...options import OBJECTIVE, START, check_choice
from ...stored import file_keys
from ..learners.base import Estimator, Learner
from ..learners.hurdle import HurdleLearner
from ..learners.xgb import XGBoostLearner
from .base import LearnedModel
from .sampling import has_zeros


@dataclass(eq=False, kw_only=True)
class Trees(LearnedModel):
    """The settings that ``XGBoost`` and ``Hurdle`` share. The docstrings of those two describe them."""

    FILE_KEYS = LearnedModel.FILE_KEYS | file_keys(
        "booster learning_rate max_depth rounds xgb_params grid drop_features"
    )

    booster: str = XGBoostLearner.booster
    learning_rate: float = XGBoostLearner.learning_rate
    max_depth: int = XGBoostLearner.max_depth
    rounds: int = XGBoostLearner.rounds
    xgb_params: dict[str, Any] | None = None
    grid: dict[str, list[Any]] | None = None
    drop_features: bool = False

    def _check_settings(self) -> None:
        self._trees("poisson")

    def _trees(self, objective: str, train: FlowData | None = None) -> XGBoostLearner:
        """An unfitted learner with these settings. Without ``train``, it serves only to check them."""
        settings = self.booster, self.learning_rate, self.max_depth, self.rounds
        trees = XGBoostLearner(objective, *settings, self.xgb_params or {}, self.grid or {}, self.drop_features)
        if train is not None:
            trees.seed, trees.same_pairs = train.seed, train.scheme == "temporal" and len(train.observed) == 1
        return trees


@dataclass(eq=False)
class XGBoost(Trees):
    """Gradient-boosted trees that correct a gravity model, from masses, distance, attributes and time.

    The prediction is factor · g · exp(sum of the trees), where g is the prediction of ``Gravity(decay="auto")``
    and the factor matches each period's observed total. Boosting stops when the loss on a held-out part of the training
    data stops falling, so the defaults need no tuning. See Chen and Guestrin (2016), Proceedings of the 22nd ACM
    SIGKDD.

    Parameters
    ----------
    objective : {"poisson", "lognormal"}
        ``poisson`` fits all pairs. ``lognormal`` fits the logarithms of the positive flows, and so never sees a zero.
    start : {"gravity", "none"}
        With ``none``, g is 1: the trees learn from the masses, the distance and any attributes alone.
    booster : {"gbtree", "dart"}
        ``dart`` drops a tenth of the trees in each round, and is far slower.
    learning_rate : float
        How much of each tree is added.
    max_depth : int
        The depth of a tree.
    rounds : int
        The most trees. Early stopping usually ends sooner.
    xgb_params : dict, optional
        Any other XGBoost settings, such as ``{"subsample": 0.8}``.
    grid : dict of lists, optional
        Values to search by five-fold cross-validation within the training data, such as ``{"max_depth": [4, 6]}``.
    drop_features : bool
        Whether to leave out the features with under 1% of the gain, if that costs next to no accuracy.

    Attributes
    ----------
    notes_, warnings_ : list of str
        What the fit found, and reasons to doubt it. ``tables()`` has each feature's ``importance``, the loss by
        ``rounds``, and the results of a ``grid``.

    Examples
    --------
    >>> from flowsim.core import FlowData, XGBoost
    >>> from flowsim.core.sample import sample
    >>> data = FlowData(**sample().inputs(), first_period=2024)
    >>> model = XGBoost(max_depth=3, rounds=10).fit(data)
    >>> importance = model.tables()["importance"]
    >>> round(float(importance["importance"].sum()), 6)  # Each is a feature's share of the gain.
    1.0
    """

    FILE_KEYS = Trees.FILE_KEYS | file_keys("objective start")

    objective: str = "poisson"
    start: str = field(default="gravity", kw_only=True)

    def _check_settings(self) -> None:
        check_choice("objective", self.objective, OBJECTIVE)
        check_choice("start", self.start, START)
        super()._check_settings()

    @property
    def learns_only_means(self) -> bool:
        return self.objective == "poisson"

    @property
    def name(self) -> str:
        """``xgboost`` or ``xgboost_lognormal``."""
        return "xgboost" if self.objective == "poisson" else "xgboost_lognormal"

    def _learner(self, train: FlowData) -> Learner:
        if self.objective == "lognormal":
            self.notes_.append("The log-normal model is fitted on the positive flows alone, and scaled to the total.")
        return self._trees(self.objective, train)

    def _gravity_model(self) -> Model | None:
        return None if self.start == "none" else super()._gravity_model()

    def tables(self) -> dict[str, pd.DataFrame]:
        """The trees' tables. Trees with no gravity start have no such feature to list."""
        tables = dict(super().tables())
        if self.start == "none" and "importance" in tables:
            tables["importance"] = tables["importance"].query("feature != 'gravity'").reset_index(drop=True)
        return tables


@dataclass(eq=False)
class Hurdle(Trees):
    """A two-part model for flows that are mostly zero: whether a pair has any flow, and how large it is if so.

    The prediction is factor · P(flow > 0) · E[flow | flow > 0], where the factor matches each period's observed total.
    By default both parts are boosted trees that start from a gravity model, as in ``XGBoost``. The training data must
    have pairs with no flow. See Mullahy (1986), Journal of Econometrics 33, doi:10.1016/0304-4076(86)90002-3.

    Parameters
    ----------
    classifier, regressor : scikit-learn estimator or Learner, optional
        What replaces the trees for the chance of a flow, and for its size. The settings below are for the trees.
    booster : {"gbtree", "dart"}
        ``dart`` drops a tenth of the trees in each round, and is far slower.
    learning_rate : float
        How much of each tree is added.
    max_depth : int
        The depth of a tree.
    rounds : int
        The most trees. Early stopping usually ends sooner.
    xgb_params : dict, optional
        Any other XGBoost settings, such as ``{"subsample": 0.8}``.
    grid : dict of lists, optional
        Values to search by five-fold cross-validation within the training data, such as ``{"max_depth": [4, 6]}``.
    drop_features : bool
        Whether to leave out the features with under 1% of the gain, if that costs next to no accuracy.

    Attributes
    ----------
    notes_, warnings_ : list of str
        What the fit found, and reasons to doubt it. ``tables()`` has the tables of ``XGBoost`` for both parts, and
        the AUC and accuracy of the ``classifier`` on a held-out part of the training data.

    Examples
    --------
    >>> from flowsim.core import FlowData, Hurdle
    >>> from flowsim.core.sample import sample
    >>> data = FlowData(**sample().inputs(), first_period=2024)
    >>> scores = Hurdle(rounds=10).fit(data).tables()["classifier"]
    >>> scores["auc"].item() > 0.8  # A guess would score 0.5.
    True
    """

    FILE_KEYS = Trees.FILE_KEYS | file_keys("classifier regressor")

    classifier: Estimator | Learner | None = None
    regressor: Estimator | Learner | None = None

    def _check_settings(self) -> None:
        super()._check_settings()
        self._parts()

    def _parts(self, train: FlowData | None = None) -> HurdleLearner:
        classifier = self._trees("binary", train) if self.classifier is None else self.classifier
        regressor = self._trees("poisson", train) if self.regressor is None else self.regressor
        return HurdleLearner(classifier, regressor, scored=True)

    def _learner(self, train: FlowData) -> Learner:
        if not has_zeros(train):
            raise NotApplicableError("A hurdle needs pairs with no flow, and the training data has none.")
        return self._parts(train)

    def extras(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """``probability``: the chance of any flow."""
        hurdle = cast(HurdleLearner, self.learner_)
        return self._in_blocks(lambda block: {"probability": hurdle.chance(self.rows(block))}, pairs)
