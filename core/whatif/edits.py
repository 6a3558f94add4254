"""Lines up a snapshot and an edited one, place by place, and tells what differs."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ..data import SIDES, PairTable, Places, Snapshot, TravelCosts
from ..data.geometry import SAME_POSITION, Geometry
from ..errors import InputError
from .pull import ROUNDING

_POSITION = ("lon", "lat", "x", "y")


@dataclass(eq=False)
class _Anchored(TravelCosts):
    """Keeps the baseline's stand-ins for zero distances, which would else change with every opening and deletion."""

    anchors: np.ndarray = field(default_factory=lambda: np.empty(0))
    as_grid: bool = False  # whether blocks hold every pair, however few are in reach

    def candidates(self) -> np.ndarray | None:
        return None if self.as_grid else super().candidates()

    def _stand_in(self) -> np.ndarray:
        if len(self.anchors) == self.shape[0]:
            return self.anchors
        return np.r_[self.anchors, super()._stand_in()[len(self.anchors) :]]


def open_places(snapshot: Snapshot, side: str) -> np.ndarray:
    """The places that exist on one side or, for the same places, on either: both sides must then list them alike."""
    sides = SIDES if snapshot.travel_costs.same_places else [side]
    return np.logical_or.reduce([snapshot.side(each).exists for each in sides])


class PlaceEdits:
    """One side's places: the baseline's in their own order, then those that it does not list.

    Attributes
    ----------
    before, after, with_new_sites : Places
        The baseline's places; the edited ones; and the baseline's with the new ones added, and nothing else changed.
    in_base, in_edited : array
        Each place's position in the two lists that were given, or -1.
    new, gone, resized, emptied : array
        The masks of the places that open, that close, that get another mass, and whose mass was deleted.
    shift : array
        How far each place moves, in km.
    attributes : dict of arrays
        For each attribute that changes, the mask of the places where it does.
    """

    def __init__(self, base: Places, edited: Places, is_open: np.ndarray, idle: np.ndarray, metric: str) -> None:
        added = np.flatnonzero(is_open & (edited.among(base.keys) < 0))
        self.in_base = np.r_[np.arange(len(base)), np.full(len(added), -1)]
        self.in_edited = np.r_[base.among(edited.keys), added]
        before = _gathered(base, self.in_base, edited, self.in_edited)
        after = _gathered(edited, self.in_edited, base, self.in_base)
        kept = before.exists & after.exists
        index = np.arange(len(before))
        shift = Geometry("planar" if metric == "planar" else "great_circle", before, after).between(index, index)
        woken = (before.raw_mass == 0) & (after.raw_mass > 0) & idle[self.in_base]
        self.new = after.exists & (~before.exists | woken | (before.remote != after.remote))
        self.gone = before.exists & ~after.exists
        self.shift = np.where(kept & ~self.new & (shift > SAME_POSITION), shift, 0.0)
        same = ~kept | self.new
        self.resized = ~same & (after.raw_mass > 0) & _differ(np.nan_to_num(before.raw_mass), after.raw_mass)
        self.emptied = ~same & (before.raw_mass > 0) & np.isnan(after.raw_mass)
        own = [name for name in before.attributes if name != f"{before.mass_name}:missing"]
        changed = {name: ~same & _differ(before.attributes[name], after.attributes[name]) for name in own}
        self.attributes = {name: mask for name, mask in changed.items() if mask.any()}

        def settled(name: str, changed: np.ndarray) -> np.ndarray:
            return np.where(changed | self.new, getattr(after, name), getattr(before, name))

        values: dict[str, Any] = {name: settled(name, self.shift > 0) for name in _POSITION}
        values |= {name: settled(name, self.resized) for name in ("mass", "raw_mass")}
        values |= {name: settled(name, self.new) for name in ("area", "remote")}
        attributes = {
            name: np.where(self.new | changed.get(name, False), after.attributes[name], before.attributes[name])
            for name in before.attributes
        }
        self.before = before
        self.after = replace(after, attributes=attributes, **values)
        self.with_new_sites = _gathered(before, np.where(self.new, -1, index), self.after, index)
        self.with_new_sites.exists = before.exists | self.new

    @property
    def altered(self) -> np.ndarray:
        """The places that stay open with another mass or other attributes."""
        return np.asarray(np.any([self.resized, *self.attributes.values()], axis=0))

    @property
    def growth(self) -> np.ndarray:
        """The ratio of each place's masses. One that had none never shrinks for getting one below the median."""
        ratio = self.after.mass / self.with_new_sites.mass
        return np.where(self.with_new_sites.raw_mass > 0, ratio, np.maximum(ratio, 1.0))


class Edits:
    """Two snapshots of the same places and the same blocks of pairs.

    ``after`` is the edited one, and ``with_new_sites`` is ``base`` with the new places added. ``idle`` marks, by side,
    the places of ``base`` that are known to have no flow. ``tables`` has the tables of pairs that differ, each before
    and after: the costs under an empty name, and any attributes under theirs.
    """

    def __init__(self, base: Snapshot, edited: Snapshot, idle: dict[str, np.ndarray]) -> None:
        old, new = base.travel_costs, edited.travel_costs
        if (old.costs is None) != (new.costs is None):
            raise InputError(
                "Only one of the baseline and the edited places has a cost table, so every pair would seem to change. "
                "Fit the model with COSTS, or give the table as it is today as BASE_COSTS."
            )
        self.base = base
        self.sides = {
            side: PlaceEdits(base.side(side), edited.side(side), open_places(edited, side), idle[side], old.metric)
            for side in SIDES
        }
        self.origins, self.destinations = origins, destinations = self.sides.values()
        self.any_new = bool(origins.new.any() or destinations.new.any())
        if destinations.new.any():
            # A model is asked about a new site of typical size, and pull scales that. Trees asked at the
            # site's own size may answer that a larger one draws less.
            places = destinations.with_new_sites
            typical = np.median(base.destinations.mass[base.destinations.exists])
            sized = destinations.new & (places.raw_mass > 0)
            places.mass, places.raw_mass = (np.where(sized, typical, mass) for mass in (places.mass, places.raw_mass))

        tables_before, tables_after = self._tables(old, new)
        self.tables = {
            name: (table, tables_after[name])
            for name, table in tables_before.items()
            if self._changed(table, tables_after[name])
        }
        moved = old.costs is None and bool(origins.shift.any() or destinations.shift.any())
        self.costs_differ = moved or bool(self.tables)
        with_new_sites = (
            self._travel_costs(origins.with_new_sites, destinations.with_new_sites, tables_before)
            if self.any_new
            else old
        )
        after = (
            self._travel_costs(origins.after, destinations.after, tables_after) if self.costs_differ else with_new_sites
        )
        listed = self._listed(edited, with_new_sites, after)
        self.with_new_sites = replace(
            edited,
            origins=origins.with_new_sites,
            destinations=destinations.with_new_sites,
            travel_costs=with_new_sites,
            only_pairs=listed,
        )
        self.after = replace(
            edited, origins=origins.after, destinations=destinations.after, travel_costs=after, only_pairs=listed
        )

    def _tables(self, old: TravelCosts, new: TravelCosts) -> tuple[dict[str, PairTable], dict[str, PairTable]]:
        """Costs (under an empty name) and attributes of pairs, for ``with_new_sites`` and for ``after``."""
        origins, destinations = self.origins, self.destinations
        before, after = (({} if each.costs is None else {"": each.costs}) | each.attributes for each in (old, new))
        for name in before:
            was = before[name].renumbered(origins.in_base, destinations.in_base)
            now = after.get(name, PairTable.empty(new.shape)).renumbered(origins.in_edited, destinations.in_edited)
            if self.any_new:
                parts = was.select(~self._touches_new(was)), now.select(self._touches_new(now))
                was = PairTable.summed(
                    was.shape, *(np.r_[getattr(parts[0], key), getattr(parts[1], key)] for key in ("codes", "values"))
                )
            before[name], after[name] = was, now
        return before, after

    def _touches_new(self, table: PairTable) -> np.ndarray:
        return np.asarray(self.origins.new[table.i] | self.destinations.new[table.j])

    def _changed(self, before: PairTable, after: PairTable) -> bool:
        return before is not after and bool(len(self.changes(before, after)[0]))

    def changes(self, before: PairTable, after: PairTable) -> tuple[np.ndarray, np.ndarray]:
        """The old and the new values (NaN for none) of the pairs of open places that differ in two tables."""
        same_pairs = np.array_equal(before.codes, after.codes)
        codes = before.codes if same_pairs else np.union1d(before.codes, after.codes)
        was, now = (table.values if same_pairs else table.at(codes, np.nan) for table in (before, after))
        at = np.flatnonzero(_differ(was, now))
        i, j = np.divmod(codes[at], before.shape[1])
        at = at[self.origins.after.exists[i] & self.destinations.after.exists[j]]
        return was[at], now[at]

    def _travel_costs(self, origins: Places, destinations: Places, tables: dict[str, PairTable]) -> TravelCosts:
        old = self.base.travel_costs
        attributes = {name: table for name, table in tables.items() if name}
        settings = old.same_places, old.metric, old.cutoff, tables.get(""), attributes, old.unit
        return _Anchored(origins, destinations, *settings, old.stand_in())

    def _listed(self, edited: Snapshot, with_new_sites: TravelCosts, after: TravelCosts) -> np.ndarray | None:
        """The pairs that blocks must hold to cover both snapshots, or None where they do already."""
        was, now, origins, destinations = self.base.only_pairs, edited.only_pairs, self.origins, self.destinations
        if was is not None and now is not None:
            return np.union1d(
                PairTable(self.base.shape, was, was).renumbered(origins.in_base, destinations.in_base).codes,
                PairTable(edited.shape, now, now).renumbered(origins.in_edited, destinations.in_edited).codes,
            )
        first, second = with_new_sites.candidates(), after.candidates()
        if first is not None and second is not None:
            return None if first is second else np.union1d(first, second)
        # If either needs the whole grid, both use it. The baseline's own costs are only ever read, on any pairs.
        for travel_costs in (with_new_sites, after):
            if isinstance(travel_costs, _Anchored):
                travel_costs.as_grid = True
        return None


def _differ(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return ~np.isclose(before, after, rtol=ROUNDING, atol=0, equal_nan=True)


def _gathered(first: Places, at: np.ndarray, second: Places, else_at: np.ndarray) -> Places:
    """The places ``at`` of ``first``. Where that is -1, those ``else_at`` of ``second`` fill in, and do not exist."""

    def gather(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        if (at >= 0).all():
            return own[at]
        if (own.dtype.kind == "U") != (other.dtype.kind == "U"):
            own, other = own.astype(str), other.astype(str)
        return np.where(at >= 0, own[at], other[else_at])

    names = [each.name for each in fields(Places) if isinstance(getattr(first, each.name), np.ndarray)]
    arrays: dict[str, Any] = {name: gather(getattr(first, name), getattr(second, name)) for name in names}
    arrays["exists"] = (at >= 0) & first.exists[at]
    attributes = {name: gather(values, second.attributes[name]) for name, values in first.attributes.items()}
    return replace(first, attributes=attributes, **arrays)
