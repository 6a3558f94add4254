"""The version of the file format, and the steps that bring an older file up to it.

Every file that a release has written must open in all later ones. To change what is stored:

1. Raise ``VERSION``, and add a step from the version before to ``UPGRADES``.
2. Run ``make fixtures OLDEST=1``. It writes a folder for the new version, and leaves the older ones as they are.

A step changes records in place, and must not use the stored classes, since those move on::

    def _add_capacity(records: list[Record]) -> None:
        for record in records:
            if record.kind == "places":
                record.state["capacity"] = np.full(len(record.state["keys"]), np.nan)

Text within values is part of the format too: the names and order of features, terms such as ``origin:population``, and
the keys of stored dicts. A new kind needs no step, because no older file holds one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(eq=False)
class Record:
    """An object as the file holds it. Its arrays are read, and the objects within it are records too."""

    kind: str
    state: dict[str, Any]


VERSION = 2

_NO_LIMITS = Record(
    "gravity_support",
    {
        "ranges": {},
        "doubtful_masses": [],
        "keys": {},
        "fitted_to": {},
        "short_trips": None,
        "prior": None,
        "ceilings": [],
    },
)

_NO_PAIR_EFFECTS = {"pair_effects": False, "one_way_pairs": False, "pair_fit_": None}

_LEARNED_MODELS = ("ridge", "xgboost", "hurdle", "adastem", "boosted_gravity", "rich_gravity", "learned")

# By kind, the keys that version 2 added, each with the value that makes a version-1 object behave as it did.
_ADDED_IN_VERSION_2: dict[str, dict[str, Any]] = {
    # The gravity family.
    "gravity": {"alpha_": math.nan, "support_": _NO_LIMITS, **_NO_PAIR_EFFECTS},  # Some files have alpha_ already.
    "radiation": {"support_": _NO_LIMITS},
    "response": {"short_trips": None},
    "allocator": {"pair_ceiling": math.inf, "remote": 0.0},
    "gravity_terms": {"shift": 0.0},
    # Learned models.
    **{kind: {"least_cost_": 0.0, "last_year_": 12} for kind in _LEARNED_MODELS},
    "xgboost": {"least_cost_": 0.0, "last_year_": 12, "start": "gravity"},
    "features": {"precision": "float32", "noise": 0.0, "counts_steps": True, "seasons_per_step": 1.0},
    "surroundings": {"precision": "float32", "noise": 0.0, "counts_steps": True, "seasons_per_step": 1.0},
    "neighbours": {"precision": "float32", "noise": 0.0},
    "boosted_learner": {"same_pairs": False, "typical_flow_": 1.0, "by_size_": []},
    "glm_learner": {"fits_gravity": True, "lowest_": -math.inf, "highest_": math.inf},
    # History.
    "history": {"follows_origins_": False},
    "panel": {"seasons_per_step": 1.0},
    "credibility": {"max_model_weight": math.inf},
    # Intervals.
    "calibration": {"with_old_masses": None, "whole_leads": True},
    # Places, costs and periods.
    "closures": {"unopened": {}},
    "place_table": {"zero_means_shut": np.array([], str)},
    "cost_table": {"direction": "auto", "no_route": []},
    "geography": {"table_crs": None, "trusted": []},
    "timeline": {"date_order": "auto"},
    # Cycles.
    "scene": {"start": 0.0, "end": 0.0, "pooled": 1, "is_average": False},
    # The saved model.
    "last_flows": {"unobserved": {}, "estimated": None, "estimated_below": 0.0, "cycles": None},
    "saved_model": {
        "forecaster": None,
        "hides_small_counts": False,
        "substitution": None,
        "segments": {},
        "past_totals": None,
    },
}


def _to_version_2(records: list[Record]) -> None:
    for record in records:
        _add_keys(record, _ADDED_IN_VERSION_2.get(record.kind, {}))
        _add_keys(record, {"cycles_": None} if "closures_" in record.state else {})  # to every fitted model
        _add_times(record)
        _add_names(record)
        _wrap_forecast_errors(record)
        _add_decay_curve(record)


def _add_times(record: Record) -> None:
    """Version 1 took every gap between periods for one step, so a period's time is its step."""
    if record.kind == "scene":
        record.state["time"] = float(record.state["step"])
    elif record.kind == "timeline":
        record.state["times"] = [float(step) for step in range(len(record.state["periods"]))]


def _add_names(record: Record) -> None:
    """Version 1 had no names or outlines of places, and no unit of flow."""
    if record.kind in ("places", "place_table"):
        keys = (record if record.kind == "places" else record.state["ids"]).state["keys"]
        _add_keys(record, {"given_names": np.full(len(keys), ""), "outlines": None})
    elif record.kind in ("geography", "scene"):
        _add_keys(record, {"flow_unit": ""})


def _wrap_forecast_errors(record: Record) -> None:
    """Version 1 held only a list of errors by lead, which include the common shock."""
    if record.kind == "calibration":
        for key in ("forecast", "pivot"):
            added: dict[str, Any] = {"shock": None, "volatility": {}, "lead_exponents": {}, "flow_unit": None}
            added["missed_flow"] = 0.0
            record.state[key] = Record("forecast_errors", {"by_lead": record.state[key], **added})


def _add_decay_curve(record: Record) -> None:
    """The pull of version 1 had one slope, which was a power or else a rate."""
    if record.kind == "response":
        slope = {"rate" if record.state.pop("exponential") else "power": record.state["decay"]}
        record.state["decay"] = Record("decay_curve", {"power": 0.0, "rate": 0.0, "shift": 0.0} | slope)


def _add_keys(record: Record, values: dict[str, Any]) -> None:
    """Give a record the keys that it lacks. Keys that end in an underscore go only to one that has been fitted."""
    is_fitted = any(key.endswith("_") for key in record.state)
    for key, value in values.items():
        if is_fitted or not key.endswith("_"):
            record.state.setdefault(key, value)


# By the version that it reads, the step that gives the next one.
UPGRADES: dict[int, Callable[[list[Record]], None]] = {1: _to_version_2}


def upgrade(records: list[Record], version: int) -> None:
    """Bring the records of a file of an earlier ``version`` up to ``VERSION``."""
    for older in range(version, VERSION):
        UPGRADES[older](records)
