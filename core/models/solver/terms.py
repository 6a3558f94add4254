"""The explanatory variables of a gravity model, by name, for any snapshot."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data import SIDES, Pairs, Snapshot, TravelCosts
from ...errors import InputError
from ...stored import Stored, file_keys
from .decay import DECAY_TERMS, EXPONENTIAL_SHIFT, FORMS, decay_values

REMOTE = "destination:remote"
COMPETITION = "competing_destinations"


@dataclass(eq=False)
class Terms(Stored):
    """The names of the terms that vary by origin, by destination and by pair. Any decay is the first pair term."""

    FILE_KEYS = file_keys("origin destination pair masses shift")

    origin: list[str]
    destination: list[str]
    pair: list[str]
    masses: list[str]  # the terms that are the logarithm of a mass
    shift: float = 0.0  # what the decay adds to a distance before it takes the logarithm

    @classmethod
    def of(cls, snapshots: list[Snapshot], competition: bool = False) -> Terms:
        """Every term that the snapshots offer, other than the intercept and a decay."""
        origin, destination = (
            list(dict.fromkeys(name for snapshot in snapshots for name in snapshot.side(side).terms(side)))
            for side in SIDES
        )
        last = snapshots[-1]
        intrazonal = ["intrazonal"] if last.intrazonal else []
        pair = intrazonal + [f"pair:{name}" for name in last.travel_costs.attributes]
        masses = [f"{side}:{last.side(side).mass_name}" for side in SIDES if last.side(side).mass_name is not None]
        return cls(origin, [*destination, COMPETITION] if competition else destination, pair, masses)

    def with_decay(self, form: str, shift: float = 0.0) -> Terms:
        """These terms, with the decay of one of ``FORMS`` in place of any other."""
        shift = EXPONENTIAL_SHIFT if form == "exponential" else shift
        return replace(self, pair=FORMS[form] + [name for name in self.pair if name not in DECAY_TERMS], shift=shift)

    def beside_effects(self, constrained: list[str]) -> Terms:
        """These terms less those that the effects of the ``constrained`` sides absorb, or else with an intercept."""
        origin, destination = ([] if side in constrained else self.of_side(side) for side in SIDES)
        return replace(self, origin=origin if constrained else ["intercept", *origin], destination=destination)

    @property
    def names(self) -> list[str]:
        """All terms, in the order of their coefficients."""
        return self.origin + self.destination + self.pair

    def of_side(self, side: str) -> list[str]:
        """The terms of the side ``origin`` or ``destination``."""
        return self.origin if side == "origin" else self.destination

    def place_values(self, snapshot: Snapshot, side: str) -> np.ndarray:
        """A row for each of one side's terms, and a column for each place."""
        places, names = snapshot.side(side), self.of_side(side)
        given = places.terms(side)
        values = np.zeros((len(names), len(places)))
        for row, name in zip(values, names, strict=True):
            if name == "intercept":
                row[:] = 1.0
            elif name == COMPETITION:
                row[:] = snapshot.cached(COMPETITION, lambda: competition(snapshot))
            elif name in self.masses:  # by role, since other places may hold it in a field of another name
                row[:] = np.log(places.mass)
            elif name in given:
                row[:] = given[name]
            elif not _is_indicator(name):
                raise InputError(f"The model uses {name}, which these places lack. Add that field.")
        return values


def _is_indicator(name: str) -> bool:
    """Whether a term is 0 or 1. Data that lacks such a term just has no place or pair of that kind."""
    return name == REMOTE or "=" in name or name.endswith(":missing")


def pair_values(name: str, pairs: Pairs, shift: float = 0.0) -> np.ndarray:
    """The values of one pair term on a block. Never write into them."""
    if name in DECAY_TERMS:
        return decay_values(name, pairs, shift)
    if name == "intrazonal":
        return pairs.intrazonal
    table = pairs.snapshot.travel_costs.attributes.get(name.removeprefix("pair:"))
    if table is not None:
        return pairs.lookup(table)
    if not _is_indicator(name):
        raise InputError(f"The model uses {name}, which these costs lack. Add that field to COSTS.")
    return np.zeros(pairs.shape)


def competition(snapshot: Snapshot) -> np.ndarray:
    """The competing destinations term: log of the sum, over the other destinations k, of mass[k] / distance[j, k].

    See Fotheringham (1983), Environment and Planning A 15(1). A remote destination gets the median value, and one with
    no other in reach gets the least.
    """
    places, travel_costs = snapshot.destinations, snapshot.travel_costs
    if not travel_costs.same_places:
        if np.isnan(places.lon[places.exists & ~places.remote]).any() and travel_costs.metric != "planar":
            raise InputError("COMPETING_DESTINATIONS needs the destinations' positions. Give a layer with geometry.")
        cutoff = travel_costs.cutoff if travel_costs.costs is None else None
        travel_costs = TravelCosts(places, places, True, travel_costs.metric, cutoff)
    mass = np.where(places.remote, 0.0, places.mass)

    def block_access(pairs: Pairs) -> np.ndarray:
        return pairs.by_origin(np.where(pairs.valid, mass[pairs.j] / pairs.distance, 0.0))

    access = sum(Snapshot(places, places, travel_costs).map(block_access), np.zeros(len(places)))
    has_access = (access > 0) & ~places.remote
    if not has_access.any():
        return np.zeros(len(places))
    stand_in = np.where(places.remote, np.median(access[has_access]), access[has_access].min())
    return np.log(np.where(has_access, access, stand_in))
