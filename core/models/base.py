"""What every model is."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..data import Pairs, Scene
from ..errors import InputError
from ..state import Stored
from .closures import Closures

if TYPE_CHECKING:
    from ..flowdata import FlowData

Predictor = Callable[[Pairs], np.ndarray]


class Model(Stored):
    """A model is a ``@dataclass(eq=False)`` of its settings with ``_fit`` and ``_predictor``.

    What it learns goes into attributes that end in ``_``, in the forms that ``Stored`` allows, so that it can be saved.
    It must keep no reference to the training data. A scene to predict may list other places than the training data
    did, so values by place are kept with their keys, and read back through ``Places.align``.
    """

    notes_: list[str]  # what the fit found and handled
    warnings_: list[str]  # reasons to doubt it
    closures_: Closures

    @property
    def name(self) -> str:
        """The model's name in tables."""
        return str(self.kind)

    def fit(self, train: FlowData) -> Self:
        """Learn from ``train``, and return this model."""
        check_data(train)
        if train.total <= 0:
            raise InputError(
                "There is no positive flow to fit a model on. Check FLOW_VALUE and MAX_DISTANCE, or hold out less "
                "(VALIDATION, FOLDS, TEST_PERIODS)."
            )
        self.notes_, self.warnings_ = [], []
        self.closures_ = train.cached("closures", lambda: Closures.find(train.observed))
        self._fit(train)
        return self

    def _fit(self, train: FlowData) -> None:
        raise NotImplementedError

    def _predictor(self, scene: Scene) -> Predictor:
        """Do the work that the whole scene needs, and return a thread-safe function from pairs to expected flows.

        The function gets grids and flat lists of any of the scene's pairs. Its values on invalid pairs are ignored.
        """
        raise NotImplementedError

    def predictor(self, scene: Scene) -> Predictor:
        """A function from pairs of ``scene`` to expected flows: 0 on invalid pairs and at places that have closed.

        Models that build on this one get the same array for the same pairs, so never write into it.
        """
        return scene.cached(self, lambda: self._guarded(scene))

    def _guarded(self, scene: Scene) -> Predictor:
        open_scene = self.closures_.apply(scene)
        predict = self._predictor(open_scene)

        def guarded(pairs: Pairs) -> np.ndarray:
            modelled = pairs.valid
            if open_scene is not scene:
                modelled = modelled & open_scene.origins.exists[pairs.i] & open_scene.destinations.exists[pairs.j]
            return np.where(modelled, predict(pairs), 0.0)

        return lambda pairs: pairs.cached(self, lambda: guarded(pairs))

    def predict(self, data: FlowData, period: object = None) -> pd.DataFrame:
        """Every pair's expected flow in ``period`` (by default the last observed one) of ``data``."""
        scene = data.scene if period is None else data.geography.scene(period)
        predictor = self.predictor(scene)

        def table(block: Pairs) -> pd.DataFrame:
            pairs = block.select(block.valid)
            ids = {"origin": scene.origins.ids[pairs.i], "destination": scene.destinations.ids[pairs.j]}
            return pd.DataFrame(ids | {"predicted": predictor(pairs)})

        return pd.concat(scene.map(table), ignore_index=True)

    def extras(self, pairs: Pairs) -> dict[str, np.ndarray]:
        """More fields for the flow lines of a flat list of pairs, such as ``probability``."""
        return {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """What the fit found, as plain columns, under any of these names.

        ``coefficients``: term, estimate, std_error, ci_low, ci_high
        ``fit``: n, log_likelihood, aic, deviance, pseudo_r2
        ``origin_effects``, ``destination_effects``: id, period, effect, decay (if local), _lon, _lat
        ``importance``: feature, importance (shares of the gain), dropped
        ``rounds``: part, round, training, validation (the loss by boosting round)
        ``grid``: a column for each setting, score, score_std, chosen
        ``classifier``: auc, accuracy (of a hurdle's first part, on the inner split)
        ``settings``: setting, value (what the fit chose for itself)
        ``weights``: member, weight, inner_cpc (the ensemble itself in a last row, with no weight)
        ``members``: a column for each member, with a sample of inner-split predictions; and observed
        ``correlation``: member, and a column for each member
        ``stixels``: ensemble, window, pairs, _wkt
        """
        return {}

    def clone(self) -> Self:
        """An unfitted model with the same settings."""
        return replace(self)  # type: ignore[type-var]

    def signature(self) -> Hashable:
        """Equal for models with equal settings."""
        return _signature(self)


def check_data(data: object) -> None:
    """Refuse a table where a ``FlowData`` belongs."""
    if isinstance(data, pd.DataFrame):
        raise InputError("Give a FlowData, not a table: FlowData(origins=..., flows=..., ...).")


def _signature(value: Any) -> Hashable:
    if is_dataclass(value):
        return type(value), tuple(_signature(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, dict):
        return tuple((key, _signature(item)) for key, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(_signature, value))
    return value if isinstance(value, Hashable) else id(value)
