"""``Geography``: the places and costs of every period, with no flows. It goes into model files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from .. import options
from ..data import SIDES, PairTable, Places, Snapshot, TravelCosts, pair_codes, union
from ..data.geometry import SAME_POSITION, nearest_km
from ..errors import InputError
from ..memo import Memo
from ..place_roles import PLACE_ROLES
from ..stored import Stored, file_keys
from ..wording import listing
from .additions import Additions, Context
from .costs import CostTable
from .editing import check_same_plane, edited_costs, edited_places
from .keywords import Keywords
from .parsing import Label, Period, Timeline, text_of
from .parsing.positions import Placing, no_positions
from .place_reading import inheritable
from .places import PlaceTable, Sides
from .regions import check_scale
from .sides import share_positions, trusted_ids
from .stray_costs import CostCheck
from .stray_places import Layer, check_strays

UNNAMED_UNIT = "cost units"
_DISTANCES_DEPEND_ON = ("lon", "lat", "x", "y", "area", "remote")


@dataclass(eq=False)
class Geography(Stored, Memo):
    """Places, costs and the settings that turn them into a ``Snapshot``.

    A ``period`` argument is a period as the user types it. It defaults to the one after the last observed, or, with no
    flows, to the last one of the places.
    """

    FILE_KEYS = file_keys(
        "origins destinations same_places costs metric cutoff unit intrazonal timeline has_flows notes",
        "table_crs trusted flow_unit",
        seen="ever_listed_pairs",
        known="original_places",
    )

    origins: PlaceTable
    destinations: PlaceTable
    same_places: bool  # the origins are the destinations, by the rule in ``sides.py``
    costs: CostTable | None
    metric: str
    cutoff: float | None
    unit: str
    intrazonal: bool = False
    timeline: Timeline = field(default_factory=lambda: Timeline([]))
    has_flows: bool = False
    # With ABSENT=unknown: the pairs that were ever listed, and by side the places that were there to be listed.
    ever_listed_pairs: PairTable | None = None
    original_places: dict[str, np.ndarray] = field(default_factory=dict)
    table_crs: str | None = None  # TABLE_CRS, which holds for edited tables too
    trusted: list[str] = field(default_factory=list)  # the ids in TRUSTED_PLACES
    flow_unit: str = ""  # FLOW_UNIT, such as "patients"
    notes: list[str] = field(default_factory=list)
    _one_layer: bool | None = None  # set by ``edited``, which may change the tables' names

    @property
    def one_layer(self) -> bool:
        """Whether the same places were read from ORIGINS alone, and not from two tables such as homes and jobs."""
        if self._one_layer is None:
            return self.same_places and self.origins.name == self.destinations.name
        return self._one_layer

    @property
    def has_capacities(self) -> bool:
        """Whether a field of capacities was named, or a destination was added with one."""
        table = self.destinations
        return table.fields["capacity"] is not None or bool(np.isfinite(table.columns["capacity"]).any())

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of origins and destinations, over all periods."""
        return len(self.origins.ids), len(self.destinations.ids)

    @property
    def periods(self) -> list[Label]:
        """The labels of the observed periods."""
        return [period.label for period in self.timeline.periods]

    def side(self, name: str) -> PlaceTable:
        """The table of the side ``origin`` or ``destination``."""
        return self.origins if options.one_of("side", name, SIDES) == "origin" else self.destinations

    def model_fields(self) -> frozenset[str]:
        """The masses, attributes and unit that a model depends on, in words such as "the origin field 'size'"."""
        fields = {side: [self.side(side).mass, *self.side(side).attributes] for side in SIDES}
        fields["cost"] = [*self.costs.attributes] if self.costs else []
        names = [f"the {table} field '{each.name}'" for table in fields for each in fields[table] if each]
        return frozenset(names if self.unit == UNNAMED_UNIT else [*names, f"costs in {self.unit}"])

    def snapshot(self, period: Any = None) -> Snapshot:
        """The places and costs of a typed period. The last rows carry forward."""
        snapshot = self.snapshot_at(*self._locate(period))
        if self.ever_listed_pairs is None:
            return snapshot
        return replace(snapshot, only_pairs=self._pairs_to_model(snapshot, self.ever_listed_pairs))

    def values(self, side: str, role: str, period: Any = None) -> np.ndarray:
        """Each place's value of one of ``PLACE_ROLES``, or that role's default where no field was named."""
        return self.side(side).values(options.one_of("role", role, list(PLACE_ROLES)), self._locate(period)[0])

    def totals(self, side: str, period: Any = None) -> np.ndarray:
        """Each place's value in ``origin_total`` or ``destination_total``. NaN where it is empty or was not given."""
        return self.side(side).totals(self._locate(period)[0])

    def pick(self, side: str, ids: Sequence[Any], parameter: str) -> np.ndarray:
        """Which places of a side have one of the typed ``ids``. An unknown one is an error."""
        places, ids = self.side(side), list(ids)
        found = places.find(ids)
        if (found < 0).any():
            raise InputError(
                f"{parameter}: no {side} has the id {listing([text_of(ids[at]) for at in np.flatnonzero(found < 0)])}. "
                f"The ids are: {places.listing()}."
            )
        return np.isin(np.arange(len(places.ids)), found)

    def _locate(self, typed: Any) -> tuple[Period | None, int]:
        """The period that was typed, or the default one, and its step."""
        period, step = self.timeline.locate(self.timeline.parse(typed) if text_of(typed) else None)
        if self.has_flows:
            return period, step
        last = [table.periods[-1] for table in (self.origins, self.destinations) if table.periods]
        return period or max(last, key=lambda each: each.start, default=None), 0

    def places_at(self, period: Period | None) -> tuple[Places, Places]:
        """The origins and the destinations of a period that is already parsed. None is each table's last."""
        origins, destinations = self.origins.at(period), self.destinations.at(period)
        return share_positions(origins, destinations) if self.same_places else (origins, destinations)

    def snapshot_at(self, period: Period | None, step: int) -> Snapshot:
        """The snapshot of a period that is already parsed, with every pair."""
        origins, destinations = self.places_at(period)
        which = () if self.costs is None else self.costs.which(period)
        # Periods with the same positions and cost tables share their travel costs.
        key = tuple(getattr(each, name).tobytes() for each in (origins, destinations) for name in _DISTANCES_DEPEND_ON)
        travel_costs = self.cached((which, key), lambda: self._travel_costs(origins, destinations, which))
        snapshot = Snapshot(origins, destinations, travel_costs, self.intrazonal, flow_unit=self.flow_unit)
        return self.timeline.at(snapshot, period, step)

    def _travel_costs(self, origins: Places, destinations: Places, which: tuple[int, ...]) -> TravelCosts:
        costs, terms = (None, {}) if self.costs is None else self.costs.at(which)
        return TravelCosts(origins, destinations, self.same_places, self.metric, self.cutoff, costs, terms, self.unit)

    def _pairs_to_model(self, snapshot: Snapshot, ever_listed_pairs: PairTable) -> np.ndarray:
        """With ABSENT=unknown: the codes of the pairs that were ever listed, and of new places' pairs in reach."""
        height, width = snapshot.shape
        new = [np.flatnonzero(snapshot.side(side).exists & ~self.original_places[side]) for side in SIDES]
        rows = pair_codes(new[0][:, None], np.arange(width), width)
        columns = pair_codes(np.arange(height)[:, None], new[1], width)
        codes = np.concatenate([rows.ravel(), columns.ravel()])
        if not len(codes):
            return ever_listed_pairs.codes
        return union([ever_listed_pairs.codes, codes[snapshot.listed(codes).valid]])

    def check_positions(self, *, measured: bool = True, before: Geography | None = None) -> None:
        """Refuse positions that cannot be believed, and places whose distances are to be ``measured`` but cannot be.

        A position that the geography ``before`` an edit had too is believed.
        """
        measured = measured and not (self.costs is not None and self.costs.costs)
        remote = self.destinations.ids.keys[self.destinations.place[self.destinations.columns["remote"] > 0]]
        layers = []
        for table in dict.fromkeys([self.origins, self.destinations]):
            needed = np.ones(len(table.place), bool)
            if len(remote) and (self.same_places or table is self.destinations):
                needed = ~np.isin(table.ids.keys[table.place], remote)
            if measured:
                self._check_placed(table, needed)
            used, trusted = needed & ~np.isnan(table.columns["lon"]), self._is_trusted(table)[table.place]
            if before is not None:
                trusted[used] |= before._has_positions(table.columns["lon"][used], table.columns["lat"][used])
            layers.append(Layer(table, used, trusted))
        check_strays(layers, reach=(self.cutoff or np.inf) if measured else 0)

    def check_costs(self) -> None:
        """Refuse costs that seem to stand for no route."""
        if self.costs is None:
            return
        trusted = self._is_trusted(self.origins), self._is_trusted(self.destinations)
        where = f"{self.costs.name}, field '{self.costs.fields['value']}'"
        tables = self.costs.costs
        for costs in [*tables[:1], *(later for earlier, later in pairwise(tables) if _differ(earlier, later))]:
            CostCheck(where, costs, *self.places_at(None), self.same_places, trusted, self.cutoff).run()

    def _is_trusted(self, table: PlaceTable) -> np.ndarray:
        return np.bincount(table.find(self.trusted) + 1, minlength=len(table.ids) + 1)[1:] > 0

    def _has_positions(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Which of some positions are those of a place that is not remote."""
        tables = [table.columns for table in (self.origins, self.destinations)]
        known = np.hstack([np.array([each["lon"], each["lat"]])[:, each["remote"] == 0] for each in tables])
        known = known[:, ~np.isnan(known[0])]
        return nearest_km(lon, lat, *known) <= SAME_POSITION if known.size else np.zeros(len(lon), bool)

    def _check_placed(self, table: PlaceTable, needed: np.ndarray) -> None:
        """Refuse a table whose ``needed`` rows lack the coordinates that distances are measured from."""
        lost = np.isnan(table.columns["lon"]) & needed
        if self.metric == "planar" and not (np.isnan(table.columns["x"]) & needed).any():
            return
        if lost.all():
            raise no_positions(table.name, "Or give COSTS.")
        if lost.any():
            raise InputError(
                f"{table.name} has no position for the place {table.names(lost)}. Give it one, or remove it."
            )
        if self.metric == "planar":
            raise InputError(
                f"DISTANCE is planar, but {table.name} has no projected coordinates. "
                "Give the origins in a projected CRS, or use great_circle."
            )

    def check_size(self, snapshot: Snapshot) -> None:
        """Refuse more pairs than the limit, without listing them."""
        if snapshot.only_pairs is not None or self.shape[0] * self.shape[1] <= options.MAX_PAIRS:
            return
        pairs = snapshot.travel_costs.reach()
        if pairs > options.MAX_PAIRS:
            raise InputError(
                f"{self.shape[0]:,} origins and {self.shape[1]:,} destinations make {pairs:,} pairs, and the limit is "
                f"{options.MAX_PAIRS:,}. {'Set a cut-off with' if self.cutoff is None else 'Lower'} MAX_DISTANCE, "
                "or merge places."
            )

    def check_scale(self, snapshot: Snapshot) -> None:
        """Refuse a snapshot of other places whose level of flow cannot be told from the flows observed at these."""
        if self.has_flows:
            check_scale(snapshot, self.snapshot_at(self.timeline.parse(None), self.timeline.last_step))

    def edited(self, additions: Additions | None = None, **keywords: Any) -> Geography:
        """A copy with ``origins``, ``destinations`` or ``costs`` replaced, for a forecast or a scenario.

        ``keywords`` are those of ``keywords.TABLES``. Field names that are left out, the keys of places, the terms and
        the medians all come from this one. A table without the period field holds in every period. Where both sides
        came from ``one_layer``, ``origins`` replaces both unless ``destinations`` is given too. The
        ``additions`` are then added to the places.
        """
        if keywords.get("date_order", "auto") == "auto":
            keywords["date_order"] = self.timeline.date_order
        given, notes = Keywords(keywords), list[str]()
        has_costs = given.has_costs() or bool(self.costs and self.costs.costs)
        placing = Placing(given.get("table_crs") or self.table_crs, area=given.get("area"), optional=has_costs)
        origins, destinations = (self._edited_side(side, given, placing, notes) for side in SIDES)
        if additions:
            sides = Sides(origins, destinations, self.same_places)
            before = Sides(self.origins, self.destinations, self.same_places)
            context = Context(placing, given.notation(), self._locate(additions.period)[0], notes)
            origins, destinations, _ = additions.added_to(sides, before, self.one_layer, context)
        if self.same_places:
            # Both sides must list the same places. A second table keeps its own spelling of their ids.
            ids = origins.ids.union(destinations.ids)
            origins = origins.widened(ids)
            destinations = destinations.widened(ids if self.one_layer else destinations.ids.union(ids))
        edited = replace(self, origins=origins, destinations=destinations, notes=notes, _one_layer=self.one_layer)
        edited.table_crs, edited.trusted = placing.table_crs, trusted_ids(given, origins, destinations)
        edited.flow_unit = given.flow_unit() or self.flow_unit
        old = {side: edited.side(side).ids.among(self.side(side).ids) for side in SIDES}  # -1 for a new place
        if given.has_costs():
            edited.costs = edited_costs(self.costs, Sides(origins, destinations, self.same_places), given, notes)
        elif self.costs is not None:
            edited.costs = self.costs.renumbered(*old.values())
        for side in SIDES:
            if (lost := edited.costless(side) & (old[side] < 0)).any():
                places = edited.side(side).listing(lost)
                raise InputError(
                    f"The model uses a cost table, which has no cost for the new {side} {places}. "
                    "Give COSTS for all pairs, the new ones too, under that id. flowsim:distances makes such a table "
                    "from a layer that has the new place in it."
                )
        if self.ever_listed_pairs is not None:
            edited.ever_listed_pairs = self.ever_listed_pairs.renumbered(*old.values())
            edited.original_places = {side: (at >= 0) & self.original_places[side][at] for side, at in old.items()}
        edited.check_positions(before=self)
        # The places that were trusted before count only now: their costs are believed, but not a move to 0, 0.
        edited.trusted = sorted({*edited.trusted, *self.trusted})
        if given.has_costs():
            edited.check_costs()
        if self.ever_listed_pairs is None:
            edited.check_size(edited.snapshot_at(None, 0))
        return edited

    def costless(self, side: str) -> np.ndarray:
        """Which places of a side need a cost and are in no pair of the cost table."""
        table = self.side(side)
        lost = np.zeros(len(table.ids), bool)
        if self.costs is not None and self.costs.costs:
            lost[table.place[table.columns["remote"] == 0]] = True
            for costs in self.costs.costs:
                if lost.any():
                    lost[costs.i if side == "origin" else costs.j] = False
        return lost

    def _edited_side(self, side: str, given: Keywords, placing: Placing, notes: list[str]) -> PlaceTable:
        old, layer, named = self.side(side), f"{side}s", given.fields(side)
        if side == "destination" and self.one_layer and given.get(layer) is None:
            # A new name for a field of the origins holds for the destinations too, if they used the same field.
            layer, renamed = "origins", inheritable(given.fields("origin"))
            named = {role: renamed[role] for role in renamed if old.fields[role] == self.origins.fields[role]} | named
        new = edited_places(old, side, layer, named, given, placing, notes)
        if self.metric == "planar":
            check_same_plane(old, new)
        return new


def _differ(one: PairTable, other: PairTable) -> bool:
    return not (np.array_equal(one.values, other.values) and np.array_equal(one.codes, other.codes))
