"""The models' public names. Listing them imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
# Those that need the xgboost package with their default settings.
WITH_TREES = {"xgboost", "xgboost_lognormal", "hurdle", "boosted_gravity", "history", "ensemble"}


def as_model(model: Any) -> Model:
    """A model from its name, from a scikit-learn estimator, or from itself."""
    if isinstance(model, str):
        check_choice("models", model, list(MODELS))
        module, class_name, settings = MODELS[model]
        return getattr(import_module(f".{module}", __package__), class_name)(**settings)
    from .base import Model
    from .learned import Learned

    return model if isinstance(model, Model) else Learned(model)


def named_models(models: Sequence[Any] | Mapping[str, Any], *, distinct: bool = False) -> dict[str, Model]:
    """Models by the names that a dict gives them, or else by their own, with twins numbered: ``ridge``, ``ridge_2``.

    With ``distinct``, a listed model with the same settings as an earlier one is left out.
    """
    if isinstance(models, Mapping):
        return {name: as_model(model) for name, model in models.items()}
    named: dict[str, Model] = {}
    for model in map(as_model, [models] if isinstance(models, str) else models):
        if not distinct or all(model.signature() != other.signature() for other in named.values()):
            twins = sum(other.name == model.name for other in named.values())
            named[f"{model.name}_{twins + 1}" if twins else model.name] = model
    return named
