"""The places and costs whose accessibility is measured: as they are, and as they were before any change."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...data import SIDES, Snapshot
from ...errors import InputError
from ...inputs import Geography, Table, read_geography
from ...inputs.geography import UNNAMED_UNIT
from ...inputs.id_fields import as_list
from ...inputs.keywords import Keywords
from ...modelfile.saved import SavedModel
from ..shared.places import amounts, notes_without_medians, places_and_costs

_INHERITED_ROLES = ("id", "mass", "period", "remote")


class State(NamedTuple):
    """The places at one time. Destinations that are closed or remote do not exist in the ``snapshot``."""

    geography: Geography
    snapshot: Snapshot
    demand: np.ndarray
    supply: np.ndarray

    def without(self, closed: np.ndarray) -> State:
        """These places, less the destinations that a mask picks."""
        snapshot = self.snapshot.without(np.zeros(len(self.demand), bool), closed)
        return self._replace(snapshot=snapshot, supply=np.where(closed, 0.0, self.supply))


@dataclass
class Reader:
    """Reads places by the keywords of ``keywords.GEOGRAPHY``, and gathers the ``notes``."""

    saved: SavedModel | None
    keywords: dict[str, Any]
    period: Any
    reach: float | None  # No pair beyond it is needed. With None, all are.
    lists_pairs: bool  # False where only the nearest destinations are looked for
    notes: list[str]

    def state(self, **tables: Any) -> State:
        """The places, with any ``tables`` in place of those of the keywords."""
        keywords = self.keywords | tables
        geography, from_model = self._geography(keywords)
        snapshot = geography.snapshot(self.period)
        if (cutoff := _least(geography.cutoff, self.reach)) != geography.cutoff:
            snapshot = replace(snapshot, travel_costs=replace(snapshot.travel_costs, cutoff=cutoff))
        intrazonal = geography.same_places and Keywords(keywords).choice("intrazonal") != "exclude"
        snapshot = replace(snapshot, only_pairs=None, intrazonal=intrazonal)
        if self.lists_pairs:
            geography.check_size(snapshot)
        self._note(*notes_without_medians(geography))

        places = snapshot.destinations
        left_out = {"is remote, so it has no distance": places.remote & places.exists}
        if from_model and self.saved is not None:
            left_out["no longer had any flow"] = self.saved.model.closures_.stopped(snapshot)["destination"]
        for reason, which in left_out.items():
            if which.any():
                self._note(f"The destination {places.names(which)} {reason}, and is left out.")
                snapshot = snapshot.without(np.zeros(snapshot.shape[0], bool), which)
        return State(geography, snapshot, *(amounts(geography, snapshot.side(side), side) for side in SIDES))

    def _note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def _geography(self, keywords: dict[str, Any]) -> tuple[Geography, bool]:
        """The places and costs, and whether any of them are the saved model's.

        Where the user gives all of them, the model lends only its names of fields and its settings. They then need not
        be the places that it was fitted on, nor have the same fields.
        """
        own = self.saved.geography if self.saved else None
        if own is not None:
            _check_unit(own, keywords)
            needed = ["origins", "destinations", *(["costs"] if own.costs and own.costs.costs else [])]
            if any(keywords.get(name) is None for name in needed):
                return places_and_costs(own, keywords), True
            keywords = _lent_by(own, keywords) | keywords
        if keywords.get("origins") is None:
            return places_and_costs(None, keywords), False
        keywords = keywords | {"max_distance": _least(Keywords(keywords).cutoff(), self.reach)}
        return read_geography(limit_pairs=False, **keywords), False


def _least(*limits: float | None) -> float | None:
    return min((each for each in limits if each is not None), default=None)


def _lent_by(own: Geography, keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords that a saved model was made with, less the fields that the user's layers do not have."""
    lent = {"table_crs": own.table_crs, "max_distance": own.cutoff, "cost_unit": own.unit}
    for side in SIDES:
        table, fields = Table(keywords[f"{side}s"], f"{side}s".upper()), own.side(side).fields
        lent |= {f"{side}_{role}": fields[role] for role in _INHERITED_ROLES if table.has(as_list(fields[role]))}
    return lent


def _check_unit(own: Geography, keywords: dict[str, Any]) -> None:
    """Refuse costs that may be in another unit than the one that a saved model's decay is for."""
    has_costs = bool(own.costs and own.costs.costs)
    unit = keywords.get("cost_unit") or (own.unit if has_costs else None)
    if keywords.get("costs") is not None and own.unit != UNNAMED_UNIT and unit != own.unit:
        raise InputError(
            f"The saved model's decay is for {own.unit}. If COSTS is in that unit too, set COST_UNIT={own.unit}. "
            "Otherwise leave out MODEL, and choose WEIGHTS."
        )


def with_same_stand_ins(state: State, like: State) -> State:
    """``state``, in which an origin's zero distances have the stand-in that they have in ``like``.

    A stand-in depends on the other destinations. It would otherwise change with them, and the weights with it.
    """
    snapshot, before = state.snapshot, like.snapshot
    theirs = snapshot.origins.align(before.origins.keys, before.travel_costs.stand_in())
    travel_costs = replace(snapshot.travel_costs)
    travel_costs.cached("stand_in", lambda: np.where(np.isnan(theirs), snapshot.travel_costs.stand_in(), theirs))
    return state._replace(snapshot=replace(snapshot, travel_costs=travel_costs))
