"""Several models as one."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data import Predictor, Snapshot
from ..errors import InputError, NotApplicableError
from ..fitting import Evaluation, Fold, Model, TestSet, filled
from ..inputs.flowdata import FlowData
from ..options import COMBINE, DEFAULT_MEMBERS, check_choice
from ..runtime import steps
from ..stored import file_keys
from .lookup import ModelLike, named_models
from .registry import MODELS, suited_to
from .stacking import InnerPredictions, predict_inner_folds

_MIN_WEIGHT = 0.01  # Below this, a member is not worth the time that it takes.


@dataclass(eq=False)
class Ensemble(Model):
    """Several models combined into one. It gains most where good members make different errors.

    By default the prediction is Σ w·p over the members' predictions p, with the weights w ≥ 0, Σw = 1 that give the
    best CPC on inner folds of the training data. This is stacking (Breiman 1996, Machine Learning 24).

    Parameters
    ----------
    members : list or dict, optional
        Two or more names of models, models or scikit-learn estimators. A dict names them. By default they are the keys
        of ``weights``, or else ``xgboost``, ``boosted_gravity``, ``adastem`` and, for forecasts, ``history``. A member
        that does not apply to the data is dropped, with a note.
    combine : {"fitted", "weights", "mean", "harmonic"}, optional
        ``fitted`` is as above. ``weights`` is Σ w·p with w in proportion to ``weights``. ``mean`` is Σp / n.
        ``harmonic`` is n / Σ(1/p), times the one factor that matches the training total. By default it is ``weights``
        if some are given, and else ``fitted``.
    weights : list or dict of float, optional
        A weight for each member, on any scale: a list in the members' order, or a dict by name.

    Attributes
    ----------
    members_ : dict
        The fitted members by name, without those that got no weight.
    weights_ : numpy.ndarray
        Their weights, which sum to 1.
    notes_, warnings_ : list of str
        What the fit found, and reasons to doubt it. ``tables()`` has the ``weights`` with each member's CPC on the
        inner folds, and the members' ``correlation``.

    Examples
    --------
    >>> from flowsim.core import Ensemble, FlowData
    >>> from flowsim.core.sample import sample
    >>> data = FlowData(**sample().inputs(), first_period=2024)
    >>> model = Ensemble(weights={"gravity": 3, "radiation": 1}).fit(data)
    >>> list(model.members_), model.weights_.tolist()
    (['gravity', 'radiation'], [0.75, 0.25])
    """

    FILE_KEYS = Model.FILE_KEYS | file_keys("members combine weights members_ weights_ factor_ tables_")

    members: Sequence[ModelLike] | Mapping[str, ModelLike] | None = None
    combine: str | None = None
    weights: Sequence[float] | Mapping[str, float] | None = None

    @property
    def method(self) -> str:
        """How the members are combined: ``combine``, or its default."""
        return self.combine or ("fitted" if self.weights is None else "weights")

    @property
    def learns_only_means(self) -> bool:
        return all(member.learns_only_means for member in self.candidates("temporal").values())

    def _check_settings(self) -> None:
        check_choice("combine", self.method, COMBINE)
        if self.method == "weights" and self.weights is None:
            raise InputError("COMBINE=weights needs WEIGHTS: a number for each member.")
        if self.method != "weights" and self.weights is not None:
            raise InputError(f"COMBINE={self.method} takes no WEIGHTS. Leave them out, or choose COMBINE=weights.")
        if self.members is None and self.weights is not None and not isinstance(self.weights, Mapping):
            raise InputError("WEIGHTS needs MEMBERS, to say which model each weight is for.")
        if self.members is not None or self.weights is not None:
            self._given_weights(list(self.candidates("temporal")))

    def candidates(self, scheme: str) -> dict[str, Model]:
        """The unfitted members by name, for a fit under a validation ``scheme``."""
        default = list(self.weights) if isinstance(self.weights, Mapping) else suited_to(scheme, DEFAULT_MEMBERS)
        named = named_models(default if self.members is None else self.members)
        if len(named) < 2:
            raise InputError(f"An ensemble needs two MEMBERS or more, and has {', '.join(named) or 'none'}.")
        if taken := {"observed", "member"} & set(named):
            raise InputError(f"A member cannot be named {', '.join(sorted(taken))}: the results use that name.")
        return named

    def state(self) -> dict[str, Any]:
        """The attributes to save. Members that ended with no weight need not be savable."""
        return super().state() | {"members": None, "combine": self.method, "weights": None}

    def after_loading(self) -> None:
        """Take the members that were kept as the settings, since a file holds no others."""
        if len(self.members_) > 1:
            self.members = {name: member.clone() for name, member in self.members_.items()}
        if self.members is not None and self.combine == "weights":
            self.weights = self.weights_.tolist()

    def _given_weights(self, names: list[str]) -> dict[str, float]:
        """Each member's weight before any is dropped, on any scale."""
        weights = self.weights
        if weights is None:
            return dict.fromkeys(names, 1.0)
        if len(weights) != len(names) or (isinstance(weights, Mapping) and set(weights) != set(names)):
            raise InputError(f"WEIGHTS is {weights}, but must give one weight to each member: {', '.join(names)}.")
        values = pd.to_numeric(pd.Series(weights), errors="coerce").astype(float)
        if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
            raise InputError(f"WEIGHTS is {weights}, but must be numbers that are not negative and not all 0.")
        return dict(zip(weights if isinstance(weights, Mapping) else names, values.tolist(), strict=True))

    def _training_flows(self, train: FlowData) -> FlowData:
        """Each member fills in withheld counts, so that no inner fold is filled from the flows that it holds out."""
        return train if train.has_withheld else super()._training_flows(train)

    def _fit(self, train: FlowData) -> None:
        candidates = self.candidates(train.scheme)
        given = self._given_weights(list(candidates))
        everything = Fold(train, [TestSet(observed) for observed in train.observed])
        with steps(3, 6, 1) as next_step:
            in_sample = Evaluation([everything], candidates, area=False)
            self.notes_ += [f"The member {name} was dropped. {reason}" for name, reason in in_sample.skipped.items()]
            members = {name: candidates[name] for name in in_sample.names}
            weights = pd.Series({name: given[name] for name in members}, dtype=float)
            if not weights.any():
                raise NotApplicableError(" ".join(["No member of the ensemble applies.", *in_sample.skipped.values()]))
            next_step()
            inner = predict_inner_folds(train, members)
            if self.method == "fitted":
                weights = pd.Series(self._fitted_weights(train, members, inner), weights.index)
            weights /= weights.sum()
            self.members_ = {name: in_sample.models[0][name] for name in weights.index[weights > 0]}
            self.weights_ = weights[weights > 0].to_numpy()
            next_step()
            self.factor_ = 1.0
            if self.method == "harmonic":
                total = sum(in_sample.map(lambda batch: self._combine([*batch.shown().predicted.values()]).sum()))
                self.factor_ = filled(train).total / total if total > 0 else 1.0
        self.warnings_ += [f"{name}: {text}" for name, member in self.members_.items() for text in member.warnings_]
        self.tables_ = self._describe(weights, inner)

    def updated(self, train: FlowData) -> "Ensemble":
        """The same blend of the updated members."""

        def update() -> "Ensemble":
            updated = copy(self)
            updated.note_training_data(train.geography)
            updated.members_ = {name: member.updated(train) for name, member in self.members_.items()}
            return updated

        return train.cached(self, update)

    def _fitted_weights(self, train: FlowData, members: dict[str, Model], inner: InnerPredictions | None) -> np.ndarray:
        """Each member's weight under ``combine="fitted"``, on any scale."""
        forecast_only = {name for name, spec in MODELS.items() if spec.forecasts_from}
        forecaster = next((name for name, member in members.items() if member.name in forecast_only), None)
        if train.scheme == "temporal" and len(train.observed) == 1 and forecaster is not None:
            # A split within one period hides each pair's own past, which is all that such a member adds.
            self.notes_.append(
                f"One training period leaves no forecast to fit weights on, so {forecaster} has them all."
            )
            return np.array([name == forecaster for name in members], float)
        if inner is None:
            self.notes_.append("There are too few flows to fit weights on, so the members have equal ones.")
            return np.ones(len(members))
        weights = inner.best_weights()
        return np.where(weights < min(_MIN_WEIGHT, weights.max()), 0.0, weights)

    def _combine(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        """The ensemble's prediction, from one for each of ``members_``."""
        weighted = zip(self.weights_, predictions, strict=True)
        if self.method != "harmonic":
            return np.asarray(sum(weight * predicted for weight, predicted in weighted))
        with np.errstate(divide="ignore", over="ignore"):  # A member that predicts 0 makes the mean 0.
            return np.asarray(self.factor_ / sum(weight / predicted for weight, predicted in weighted))

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        predictors = [member.predictor(snapshot) for member in self.members_.values()]
        return lambda pairs: self._combine([predictor(pairs) for predictor in predictors])

    def tables(self) -> dict[str, pd.DataFrame]:
        """The weights, and how the members did and differed on the inner folds."""
        return self.tables_

    def _describe(self, weights: pd.Series, inner: InnerPredictions | None) -> dict[str, pd.DataFrame]:
        table = pd.DataFrame({"member": [*weights.index, self.name], "weight": [*weights, np.nan], "inner_cpc": np.nan})
        if inner is None:
            return {"weights": table}
        combined = self._combine(list(inner.predicted.T[weights.to_numpy() > 0]))
        table["inner_cpc"] = [inner.cpc(predicted) for predicted in (*inner.predicted.T, combined)]
        return {"weights": table} | inner.tables()
