"""The AdaSTEM model: which learners go into the stixels, and the fields that it adds to flow lines."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ...data import Pairs
from ...errors import InputError, NotApplicableError
from ...inputs.flowdata import FlowData
from ...options import ADASTEM_BASE, ADASTEM_MODE, check_choice
from ...stored import file_keys
from ..learners.adastem import AdaSTEMLearner, StixelSettings
from ..learners.base import Estimator, Learner, as_learner, is_classifier
from ..learners.glm import GLMLearner
from ..learners.hurdle import HurdleLearner
from ..learners.ridge import RidgeLearner
from ..learners.xgb import XGBoostLearner
from .base import LearnedModel
from .sampling import has_zeros

# A stixel has few rows, and the ensembles' mean smooths what shallow trees leave rough.
_TREES: dict[str, Any] = {"max_depth": 4, "rounds": 60}
_POOLED_ORIGINS = 3  # For new places, a stixel holds by default the rows of at least this many average origins.


@dataclass(eq=False)
class AdaSTEM(LearnedModel, StixelSettings):
    """The adaptive spatio-temporal exploratory model, for flows whose rules differ by region or season.

    A stixel is a square on the map and a window of time, and holds the pairs whose origin lies in it. Each ensemble
    covers the origins with stixels, on a grid that is turned and shifted at random, and fits ``base`` in each. The
    prediction is factor · (the mean over the ensembles that cover the pair), where the factor matches each period's
    observed total. See Fink, Damoulas and Dave (2013), Proceedings of the AAAI Conference on Artificial Intelligence.

    Parameters
    ----------
    base : {"poisson", "ridge", "xgboost"}, scikit-learn estimator or Learner
        What is fitted in each stixel, to correct a gravity model.
    mode : {"auto", "regression", "classification", "hurdle", "hurdle_of_adastems"}
        What is fitted locally. In ``regression`` it is the flow. In ``classification`` it is the chance of any flow,
        whose size comes from one global fit. ``hurdle`` averages chance · size over the ensembles, and
        ``hurdle_of_adastems`` multiplies the mean chance by the mean size. ``auto`` is ``hurdle`` if some pairs have no
        flow, and else ``regression``.
    classifier : scikit-learn estimator or Learner, optional
        What learns the chance of any flow. By default it is a logistic regression, or trees with ``base="xgboost"``.
    ensembles : int
        The number of grids, up to 100.
    min_ensembles : int, optional
        A pair that fewer ensembles cover gets the prediction of one global fit. By default, half of them.
    max_edge, min_edge : float, optional
        The edges of the largest and the smallest squares, in km. By default, half the extent of the origins, and an
        eighth of that.
    min_pairs : int, optional
        The fewest training pairs in a stixel. By default, a fiftieth of all, within 20 to 200, and more when the fit
        is tested on new places.
    time_axis : {"auto", "period", "season"}
        Whether windows slide along the periods, or go round the days, weeks, months or quarters of the year.
        ``auto`` is ``season`` once the periods fill a year.
    window, window_step : int, optional
        The length of a window and how far it slides, in periods, with any that are missing. By default, a window is a
        quarter of the year, or half the periods and at least 3, and it slides by half its length.

    Attributes
    ----------
    mode_ : str
        The mode that was used.
    notes_, warnings_ : list of str
        What the fit found, and reasons to doubt it. ``tables()`` has the ``stixels`` and the ``settings`` in use.

    Examples
    --------
    >>> from flowsim.core import AdaSTEM, FlowData
    >>> from flowsim.core.sample import sample
    >>> data = FlowData(**sample().inputs(), first_period=2024)
    >>> model = AdaSTEM(ensembles=2).fit(data)
    >>> model.mode_  # Some pairs of the sample have no flow.
    'hurdle'
    >>> model.tables()["stixels"]["ensemble"].unique().tolist()
    [1, 2]
    """

    FILE_KEYS = LearnedModel.FILE_KEYS | StixelSettings.FILE_KEYS | file_keys("base mode classifier mode_")

    base: str | Estimator | Learner = ADASTEM_BASE[0]
    mode: str = ADASTEM_MODE[0]
    classifier: Estimator | Learner | None = None

    name = "adastem"  # The class's name would give ada_stem.

    def _check_settings(self) -> None:
        StixelSettings.__post_init__(self)
        check_choice("mode", self.mode, ADASTEM_MODE)
        if self.mode == "regression" and (self.classifier is not None or is_classifier(self.base)):
            raise InputError("MODE=regression uses no classifier. Choose classification or a hurdle.")
        self._parts(0)

    def _parts(self, seed: int) -> tuple[Learner, Learner]:
        """The unfitted classifier and regressor."""
        classifier: Estimator | Learner = GLMLearner("logistic")
        regressor: Estimator | Learner = GLMLearner(fits_gravity=False)
        if isinstance(self.base, str):
            check_choice("base", self.base, ADASTEM_BASE)
            if self.base == "ridge":
                regressor = RidgeLearner()
            elif self.base == "xgboost":
                classifier, regressor = (XGBoostLearner(goal, seed=seed, **_TREES) for goal in ("binary", "poisson"))
        elif is_classifier(self.base):
            classifier = self.base
        else:
            regressor = self.base
        return as_learner(classifier if self.classifier is None else self.classifier), as_learner(regressor)

    def _learner(self, train: FlowData) -> Learner:
        settings = {field.name: getattr(self, field.name) for field in fields(StixelSettings)}
        # A stixel of one origin learns that origin's habits. They forecast well, but say little of a new place.
        pooled_origins = 0 if train.scheme in ("temporal", "pairs") else _POOLED_ORIGINS

        def local(base: Learner) -> Learner:
            return AdaSTEMLearner(base, train.seed, pooled_origins, **settings)

        classifier, regressor = self._parts(train.seed)
        zeros = has_zeros(train)
        self.mode_ = ("hurdle" if zeros else "regression") if self.mode == "auto" else self.mode
        if self.mode_ == "regression":
            return local(regressor)
        if not zeros:
            raise NotApplicableError(
                f"MODE={self.mode} needs pairs with no flow, and the training data has none. Choose regression."
            )
        if self.mode_ == "hurdle":
            return local(HurdleLearner(classifier, regressor))
        size = regressor if self.mode == "classification" else local(regressor)
        return HurdleLearner(local(classifier), size, scored=True)

    def _fit(self, train: FlowData) -> None:
        super()._fit(train)
        uncovered = 1 - min(part.covered_ for part in self._local_parts())
        if uncovered > 0:
            messages, how_many = (self.warnings_, "Most") if uncovered > 0.5 else (self.notes_, "Some")
            messages.append(
                f"{how_many} pairs lie in too few stixels, and get the global model's prediction. To cover more, raise "
                "MAX_EDGE or WINDOW, or lower MIN_PAIRS or MIN_ENSEMBLES."
            )

    def _local_parts(self) -> list[AdaSTEMLearner]:
        """The one or two fitted learners that have stixels. Of two, the first gives the chance of a flow."""
        whole = self.learner_
        parts = [whole.classifier_, whole.regressor_] if isinstance(whole, HurdleLearner) else [whole]
        return [part for part in parts if isinstance(part, AdaSTEMLearner)]

    def extras(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """``probability`` unless the mode is regression, the ensembles' ``spread`` in flow, and ``fallback``."""
        predict, parts = self.predictor(pairs.snapshot), self._local_parts()

        def columns(block: Pairs) -> dict[str, np.ndarray]:
            rows, found = self.rows(block), {}
            averages = [part.average(rows) for part in parts]
            if self.mode_ != "regression":
                chance = parts[0].average(rows, HurdleLearner.chance) if self.mode_ == "hurdle" else averages[0]
                found["probability"] = np.where(block.valid, chance.mean, 0.0)
            # For a product of independent parts, 1 + (standard deviation / mean)² is the product of the parts' own.
            squares = np.prod([1 + (each.spread / np.maximum(each.mean, 1e-300)) ** 2 for each in averages], axis=0)
            found["spread"] = predict(block) * np.sqrt(squares - 1)
            return found | {"fallback": np.any([each.fallback for each in averages], axis=0)}

        return self._in_blocks(columns, pairs)
