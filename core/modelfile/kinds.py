"""The classes that a model file may hold, and the check of each object against its class's keys."""

from pkgutil import resolve_name
from typing import Any

from ..errors import InputError
from ..models.registry import MODELS
from ..stored import Stored

# An object's kind in the file, and its class within the core. A kind never changes. If a class is renamed or moved,
# only its path here does. The models that users can name are added from their registry.
KINDS = {
    "outlines": "data.outlines.Outlines",
    "pair_table": "data.pairtable.PairTable",
    "places": "data.places.Places",
    "scene": "data.snapshot.Snapshot",
    "separation": "data.travel_costs.TravelCosts",
    "closures": "fitting.closures.Closures",
    "cycles": "fitting.cycles.cycles.Cycles",
    "cycle_clock": "fitting.cycles.cycles.Clock",
    "cycle_pattern": "fitting.cycles.pattern.Pattern",
    "cycle_total": "fitting.cycles.total.Total",
    "cost_table": "inputs.costs.CostTable",
    "geography": "inputs.geography.Geography",
    "attribute": "inputs.parsing.attributes.Attribute",
    "ids": "inputs.parsing.ids.Ids",
    "period": "inputs.parsing.periods.Period",
    "timeline": "inputs.parsing.timeline.Timeline",
    "place_table": "inputs.places.PlaceTable",
    "calibration": "intervals.errors.IntervalErrors",
    "errors": "intervals.errors.HeldOutErrors",
    "forecast_errors": "intervals.errors.ForecastErrors",
    "common_shock": "intervals.shock.CommonShock",
    "volatility": "intervals.volatility.Volatility",
    "spread": "intervals.quantiles.ErrorQuantiles",
    "past_totals": "modelfile.past_totals.PastTotals",
    "forecaster": "modelfile.saved.Forecaster",
    "last_flows": "modelfile.saved.LastFlows",
    "saved_model": "modelfile.saved.SavedModel",
    "probe": "modelfile.xgboost_check.XGBoostCheck",
    "features": "models.features.basic.Features",
    "neighbours": "models.features.nearby_flows.NearbyFlowFeatures",
    "surroundings": "models.features.spatial.SpatialFeatures",
    "panel": "models.history.panel.Panel",
    "credibility": "models.history.shrinkage.Shrinkage",
    "smoother": "models.history.smoothing.Smoother",
    "allocator": "models.huff.Allocator",
    "learned": "models.learned.estimator.Learned",
    "boosted_learner": "models.learned.boosted_gravity.BoostedLearner",
    "rich_gravity": "models.learned.boosted_gravity.RichGravity",
    "adastem_learner": "models.learners.adastem.AdaSTEMLearner",
    "stixel_tiling": "models.learners.adastem.Tiling",
    "glm_learner": "models.learners.glm.GLMLearner",
    "hurdle_learner": "models.learners.hurdle.HurdleLearner",
    "ridge_learner": "models.learners.ridge.RidgeLearner",
    "stixel_plane": "models.learners.stixels.Plane",
    "stixel_quadtree": "models.learners.stixels.Quadtree",
    "xgboost_learner": "models.learners.xgb.XGBoostLearner",
    "pair_effects": "models.pair_effects.fit.PairEffects",
    "ceilings": "models.solver.ceilings.Ceilings",
    "decay_curve": "models.solver.decay.DecayCurve",
    "gravity_effects": "models.solver.effects.Effects",
    "gravity_prior": "models.solver.prior.Prior",
    "short_trips": "models.solver.short_trips.ShortTrips",
    "gravity_support": "models.solver.support.Support",
    "gravity_terms": "models.solver.terms.Terms",
    "substitution": "whatif.substitution.Substitution",
    "response": "whatif.pull.PullModel",
} | {name: f"models.{spec.path}" for name, spec in MODELS.items() if not spec.settings}

_CORE = __package__.rpartition(".")[0]
_KIND_BY_CLASS = {f"{_CORE}.{path}": kind for kind, path in KINDS.items()}


def kind_of(value: object) -> str | None:
    """The kind under which an object is stored, or None if its class is not in the table."""
    kind = _KIND_BY_CLASS.get(f"{type(value).__module__}.{type(value).__qualname__}")
    if kind is not None and isinstance(value, Stored):
        undeclared = [name for name in vars(value) if name[0] != "_" and name not in value.FILE_KEYS.values()]
        if undeclared:
            raise TypeError(f"{type(value).__name__}.FILE_KEYS does not list {undeclared}, which saving would lose.")
    return kind


def build(kind: str, state: dict[str, Any]) -> Stored:
    """The object of a ``kind`` whose values, by their keys in the file, are ``state``."""
    if kind not in KINDS:
        raise InputError(
            f"The model file holds a part that this FlowSim does not know ({kind!r:.60}). If a newer FlowSim saved "
            "it, update FlowSim."
        )
    stored_class: type[Stored] = resolve_name(f"{_CORE}.{KINDS[kind]}")
    is_fitted = any(key.endswith("_") for key in state)
    expected = {key for key in stored_class.FILE_KEYS if is_fitted or not key.endswith("_")}
    for keys, fault in ((state.keys() - expected, "has the unknown key"), (expected - state.keys(), "lacks the key")):
        if keys:
            raise InputError(
                f"The model file cannot be read: its part '{kind}' {fault} {min(keys)!r:.60}. If a newer FlowSim saved "
                "it, update FlowSim. Otherwise fit and save the model again."
            )
    made = stored_class.__new__(stored_class)
    vars(made).update({stored_class.FILE_KEYS[key]: value for key, value in state.items()})
    made.after_loading()
    return made
