"""The models' public names. Listing them imports nothing heavy."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..options import check_choice

if TYPE_CHECKING:
    from .base import Model

# name: (module, class, settings)
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "gravity": ("gravity", "Gravity", {}),
    "gravity_production": ("gravity", "Gravity", {"constraint": "production"}),
    "gravity_attraction": ("gravity", "Gravity", {"constraint": "attraction"}),
    "gravity_doubly": ("gravity", "Gravity", {"constraint": "doubly"}),
    "gravity_lognormal": ("gravity", "Gravity", {"family": "lognormal"}),
    "radiation": ("radiation", "Radiation", {}),
    "ridge": ("ridge", "Ridge", {}),
    "xgboost": ("trees", "XGBoost", {}),
    "xgboost_lognormal": ("trees", "XGBoost", {"objective": "lognormal"}),
    "hurdle": ("trees", "Hurdle", {}),
    "boosted_gravity": ("boosted_gravity", "BoostedGravity", {}),
    "history": ("history", "History", {}),
    "adastem": ("adastem", "AdaSTEM", {}),
    "ensemble": ("ensemble", "Ensemble", {}),
}


def as_model(model: Any) -> Model:
    """A model from its name, from a scikit-learn estimator, or from itself."""
    if isinstance(model, str):
        check_choice("models", model, list(MODELS))
        module, class_name, settings = MODELS[model]
        return getattr(import_module(f".{module}", __package__), class_name)(**settings)
    from .base import Model
    from .learned import Learned

    return model if isinstance(model, Model) else Learned(model)
