"""The table of models. It imports none of them, so that the Toolbox can list them without loading numpy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..wording import name_and_id


@dataclass(frozen=True)
class ModelSpec:
    """All that the rest of FlowSim needs to know of a model."""

    path: str  # "module.Class", within this package
    title: str  # what logs and reports call it
    summary: str  # For the Toolbox's help, which shows it as "title: summary."
    settings: dict[str, Any] = field(default_factory=dict)  # for a variant of another model's class
    needs_xgboost: bool = False
    # For a model that only forecasts: the model that it starts from, and adds nothing to in any other kind of test.
    forecasts_from: str | None = None


# The name of an entry with no settings is also the kind of its class in model files, so it never changes.
MODELS = {
    "gravity": ModelSpec("gravity.model.Gravity", "Gravity model", "flow rises with mass and falls with distance"),
    "gravity_production": ModelSpec(
        "gravity.model.Gravity", "Origin-constrained gravity", "meets origin totals", {"constraint": "production"}
    ),
    "gravity_attraction": ModelSpec(
        "gravity.model.Gravity",
        "Destination-constrained gravity",
        "meets destination totals",
        {"constraint": "attraction"},
    ),
    "gravity_doubly": ModelSpec(
        "gravity.model.Gravity", "Doubly constrained gravity", "meets both sets of totals", {"constraint": "doubly"}
    ),
    "gravity_lognormal": ModelSpec(
        "gravity.model.Gravity", "Log-normal gravity", "gravity on log flows", {"family": "lognormal"}
    ),
    "radiation": ModelSpec("radiation.Radiation", "Radiation model", "flow goes to the nearest opportunities"),
    "ridge": ModelSpec("learned.ridge.Ridge", "Ridge regression", "a penalised regression"),
    "xgboost": ModelSpec("learned.trees.XGBoost", "Boosted trees", "boosted trees", needs_xgboost=True),
    "xgboost_lognormal": ModelSpec(
        "learned.trees.XGBoost", "Boosted trees on log flows", "trees on log flows", {"objective": "lognormal"}, True
    ),
    "hurdle": ModelSpec(
        "learned.trees.Hurdle",
        "Two-stage boosted trees",
        "trees for the chance of a flow, and for its size",
        needs_xgboost=True,
    ),
    "boosted_gravity": ModelSpec(
        "learned.boosted_gravity.BoostedGravity",
        "Gravity with boosted trees",
        "trees that correct a rich gravity model, for new places",
        needs_xgboost=True,
    ),
    "history": ModelSpec(
        "history.model.History",
        "Forecast from past flows",
        "each pair's own past, for forecasts",
        needs_xgboost=True,
        forecasts_from="boosted_gravity",
    ),
    "adastem": ModelSpec("learned.adastem.AdaSTEM", "Average of local models", "many local models, averaged"),
    "ensemble": ModelSpec("ensemble.Ensemble", "Blend of models", "a blend of several models", needs_xgboost=True),
}
_BASELINE_TITLES = {"mean": "Average flow", "persistence": "Last observed flows", "seasonal": "Same time last cycle"}


def suited_to(scheme: str, names: Sequence[str]) -> list[str]:
    """``names`` without the models that would only repeat another one of them under a validation ``scheme``."""
    return [name for name in names if scheme == "temporal" or MODELS[name].forecasts_from not in names]


def model_title(name: str) -> str:
    """The plain title of a model or a baseline. A name that a user gave is its own title."""
    return MODELS[name].title if name in MODELS else _BASELINE_TITLES.get(name, name)


def title_and_id(name: str) -> str:
    """Such as ``Doubly constrained gravity (gravity_doubly)``: the title to read, and the id to type."""
    return name_and_id(model_title(name), name)
