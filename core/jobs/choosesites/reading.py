"""Reads the layers that name existing sites, and the origins, sites and costs of a run with no model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import PairTable, Places, TravelCosts, pair_codes
from ...data.geometry import SAME_POSITION, great_circle
from ...errors import InputError
from ...inputs import Geography, Notation, Table
from ...inputs.cost_direction import settled
from ...inputs.costs import CostTable, header_names, read_costs
from ...inputs.geography import UNNAMED_UNIT
from ...inputs.id_fields import IdField, as_list, field_names, single_fields
from ...inputs.keywords import Keywords
from ...inputs.parsing.attributes import read_flags
from ...inputs.parsing.positions import Placing, plane_of
from ...inputs.place_reading import read_places
from ...inputs.places import PlaceTable, Sides
from ...inputs.sides import read_sides, trusted_ids
from ...inputs.summary import places_without_costs
from ...wording import Topic, listing, without_topic
from ..shared.places import amounts


class Candidates(NamedTuple):
    """The layer CANDIDATES or None, and the ``fields`` of it that were named, by their role."""

    layer: pd.DataFrame | None
    fields: dict[str, Any]

    def among(self, sites: PlaceTable, notation: Notation) -> np.ndarray:
        """Which of the existing ``sites`` may close: those that the layer lists, or all."""
        if self.layer is None:
            return np.ones(len(sites.ids), bool)
        table, field, place = _matched(self.layer, "CANDIDATES", sites, self.fields.get("id"), notation)
        if (place < 0).any():
            raise InputError(
                f"{table.where(field)}: no existing site has the id "
                f"{listing(table.column(field)[place < 0].tolist())}. With ACTION=close, CANDIDATES lists the sites "
                f"that may close. Their ids are: {sites.listing()}."
            )
        return np.isin(np.arange(len(sites.ids)), place)


def _matched(
    layer: Any, parameter: str, sites: PlaceTable, names: Any, notation: Notation
) -> tuple[Table, Any, np.ndarray]:
    """A layer, the field of its ids, and each row's position among the ``sites`` or -1."""
    own = as_list(sites.fields["id"])
    table = Table(layer, parameter, as_list(names) or own, None, notation)
    table.check_rows()
    names = names or (["id"] if not table.has(own) and table.has(["id"]) else own)
    (field,) = single_fields(table, IdField(names, f"{parameter[:-1]}_ID", sites.known_ids))
    return table, field, table.match(field, sites.ids)


def read_own(field: str | None, sites: PlaceTable, layers: dict[str, Any], notation: Notation) -> np.ndarray:
    """Which of the existing ``sites`` are marked by OWN in the first of ``layers`` that is given."""
    if not field:
        return np.zeros(len(sites.ids), bool)
    parameter = next((name for name, layer in layers.items() if layer is not None), None)
    if parameter is None:
        raise InputError(
            f"OWN is '{field}', but DESTINATIONS is not given. Give the layer of all existing sites, with that field."
        )
    table, _, place = _matched(layers[parameter], parameter, sites, None, notation)
    is_own, period = read_flags(table, field, "OWN") > 0, table.periods(sites.fields["period"])[0]
    latest = np.full(len(sites.ids) + 1, -1)
    np.maximum.at(latest, place, period)
    return np.isin(np.arange(len(sites.ids)), place[is_own & (period == latest[place])])


@dataclass(eq=False)
class Sites:
    """The origins, and the existing sites followed by the candidates. The arrays have a value for each site."""

    geography: Geography  # of the origins and the first layer of sites
    travel_costs: TravelCosts
    demand: np.ndarray  # of each origin
    options: pd.DataFrame
    is_option: np.ndarray
    is_existing: np.ndarray
    is_own: np.ndarray
    capacity: np.ndarray  # infinite for no limit
    notes: list[str]


def read_sites(keywords: dict[str, Any], candidates: Candidates, own: str | None, closes: bool) -> Sites:
    """``keywords`` are those of ``keywords.GEOGRAPHY``. To close with no DESTINATIONS, every origin has a site."""
    given, notes = Keywords(keywords), list[str]()
    has_existing = closes or given.get("destinations") is not None
    if not has_existing and (
        named := [*map("DESTINATION_{}".format, given.fields("destination")), *["OWN"] * bool(own)]
    ):
        raise InputError(f"{named[0].upper()} names a field, but DESTINATIONS is not given.")
    given.given.setdefault("destination_id", given.get("origin_id"))
    origins, existing, _ = read_sides(given, notes, borrow_fields=False)
    tables = [existing] * has_existing + ([] if closes else [_read_candidates(candidates, origins, given, notes)])
    geographies = _geographies(origins, tables, given, notes)
    snapshots = [each.snapshot() for each in geographies]
    places, starts = _joined([each.destinations for each in snapshots]), snapshots[0].origins
    is_existing = (np.arange(len(places)) < len(existing.ids)) & has_existing
    is_option, is_own = ~is_existing, ~is_existing
    if has_existing:
        layers = {"DESTINATIONS": given.get("destinations"), "ORIGINS": given.get("origins")}
        is_own = np.r_[read_own(own, existing, layers, given.notation()), is_own[~is_existing]]
    if closes:
        is_option = candidates.among(existing, given.notation())
    capacity = np.nan_to_num(
        np.concatenate([each.values("destination", "capacity") for each in geographies]), nan=np.inf
    )
    ids = np.asarray(snapshots[-1].destinations.ids)
    options = pd.DataFrame({"id": ids, "_lon": places.lon[-len(ids) :], "_lat": places.lat[-len(ids) :]})
    options = options.assign(**snapshots[-1].destinations.name_field())
    if tables[-1].fields["capacity"] is not None:
        options.insert(1, "capacity", geographies[-1].values("destination", "capacity"))
    parts = [each.travel_costs for each in snapshots]
    costs = _joined_costs(parts, _homes(origins, tables, given)) if given.has_costs() else None
    travel_costs = replace(snapshots[0].travel_costs, destinations=places, same_places=False, costs=costs)
    demand, is_option, is_existing = (
        amounts(geographies[0], starts, "origin"),
        is_option & places.exists,
        is_existing & places.exists,
    )
    notes = without_topic(list(dict.fromkeys(notes)), Topic.MEDIAN_MASS)
    return Sites(geographies[0], travel_costs, demand, options, is_option, is_existing, is_own, capacity, notes)


def _read_candidates(candidates: Candidates, origins: PlaceTable, given: Keywords, notes: list[str]) -> PlaceTable:
    """The layer CANDIDATES, or else the origins. Its id is by default named as theirs is, or ``id``."""
    if candidates.layer is None:
        return origins
    named, crs = {role: name for role, name in candidates.fields.items() if role != "mass"}, given.get("table_crs")
    table = Table(candidates.layer, "CANDIDATES", field_names(named), notes, given.notation())
    usual = next((each for each in (origins.fields["id"], "id") if table.has(as_list(each))), None)
    placing = Placing(crs, plane_of(given.get("origins"), crs), optional=given.has_costs())
    return read_places(table, "candidate", {"id": usual} | named, placing, twin=origins)


def _geographies(origins: PlaceTable, tables: list[PlaceTable], given: Keywords, notes: list[str]) -> list[Geography]:
    """The origins with each table of sites, after the checks that ``allocate`` makes."""
    costs = _read_costs(origins, tables, given, notes) if given.has_costs() else [None] * len(tables)
    geographies = []
    for sites, own_costs in zip(tables, costs, strict=True):
        unit = (given.get("cost_unit") or UNNAMED_UNIT) if own_costs else "km"
        settings = given.choice("distance"), given.cutoff(), unit
        geography = Geography(origins, sites, _are_origins(sites, origins), own_costs, *settings)
        geography.trusted, geography.flow_unit = trusted_ids(given, origins, sites), given.flow_unit()
        geography.check_positions()
        geography.check_costs()
        geography.check_size(geography.snapshot())
        if (costless := geography.costless("destination")).all():
            raise InputError(
                f"COSTS has no cost to any place of {sites.name}: {sites.listing(costless)}"
                ". It needs the costs from the origins to the existing sites and to the candidates, under their ids."
            )
        notes += places_without_costs(geography)
        geographies.append(geography)
    return geographies


def _are_origins(sites: PlaceTable, origins: PlaceTable) -> bool:
    """Whether some sites are the origins: the same ids, with the same positions or none."""
    return sites is origins or (np.array_equal(sites.ids.keys, origins.ids.keys) and not _moved(sites, origins).any())


def _homes(origins: PlaceTable, tables: list[PlaceTable], given: Keywords) -> list[np.ndarray]:
    """For each table, the origin that each site is, or -1. Equal ids alone may be a coincidence.

    They are not if the table is the origins, or if all ids are the origins' and a table or COST_DIRECTION says so.
    """
    found = [origins.find(each.ids.values.tolist()) for each in tables]
    whole = [_are_origins(each, origins) for each in tables]
    are_all = all((each >= 0).all() for each in found) and (any(whole) or given.choice("cost_direction") == "both_ways")
    return [
        each if is_whole or are_all else np.full(len(each), -1) for each, is_whole in zip(found, whole, strict=True)
    ]


def _moved(sites: PlaceTable, others: PlaceTable) -> np.ndarray:
    """Which ``sites`` lie elsewhere than the one of the ``others`` that has their id."""
    places, other, at = sites.at(), others.at(), others.find(sites.ids.values.tolist())
    return np.asarray((at >= 0) & (great_circle(places.lon, places.lat, other.lon[at], other.lat[at]) > SAME_POSITION))


def _read_costs(origins: PlaceTable, tables: list[PlaceTable], given: Keywords, notes: list[str]) -> list[CostTable]:
    """The costs to each table of sites. One table holds them all, so an id must mean one place."""
    first, last = tables[0], tables[-1]
    if (clash := _moved(last, first)).any():
        raise InputError(
            f"The id {listing(last.ids.values[clash].tolist())} is in {first.name} and in {last.name}, at different "
            "positions, so COSTS cannot tell them apart. Give CANDIDATES with ids of their own."
        )
    are_origins = all((home >= 0).all() for home in _homes(origins, tables, given))
    ends = origins
    if not are_origins:
        extra = first.find(last.ids.values.tolist()) < 0
        ends = first.widened(
            first.ids.union(replace(last.ids, values=last.ids.values[extra], keys=last.ids.keys[extra]))
        )
    named = given.fields("cost")
    table = Table(given.get("costs"), "COSTS", header_names(named), notes, given.notation())
    costs = settled(read_costs(table, named, Sides(origins, ends, are_origins), given.cost_settings()), None, notes)
    return [costs.renumbered(np.arange(len(origins.ids)), ends.find(each.ids.values.tolist())) for each in tables]


def _joined(parts: list[Places]) -> Places:
    """Some lists of places as one."""
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(each, name) for each in parts]) for name in parts[0].arrays()
    }
    return replace(parts[0], attributes={}, **arrays)


def _joined_costs(parts: list[TravelCosts], homes: list[np.ndarray]) -> PairTable:
    """The cost tables to some lists of sites as one. ``homes`` has the origin that each site is, or -1.

    A site is 0 from that origin, unless the table has a cost.
    """
    height, width = parts[0].shape[0], sum(each.shape[1] for each in parts)
    codes, values, first = [], [], 0
    for part, home in zip(parts, homes, strict=True):
        costs, own = part.costs or PairTable.empty(part.shape), np.flatnonzero(home >= 0)
        codes += [pair_codes(costs.i, first + costs.j, width), pair_codes(home[own], first + own, width)]
        values += [costs.values, np.zeros(len(own))]
        first += part.shape[1]
    return PairTable.summed((height, width), np.concatenate(codes), np.concatenate(values))
