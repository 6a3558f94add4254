"""The origins and the destinations, read from one layer or two, and the rule for whether they are the same places."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Places
from ..data.geometry import SAME_POSITION, Geometry
from ..errors import InputError
from .id_fields import IdNames, as_list, field_names
from .keywords import Keywords
from .parsing import Table, text_of
from .parsing.positions import Placing, plane_of
from .place_reading import inheritable, read_places
from .places import PlaceTable, Sides

_COORDINATES = ("lon", "lat", "x", "y")


def read_sides(given: Keywords, notes: list[str], *, borrow_fields: bool) -> Sides:
    """The origins, the destinations, and whether they are the same places.

    Where DESTINATIONS is left out or equals ORIGINS, its fields default to the origins'. Any other table gets only the
    origins' id, name, mass and period, and only if it has those fields and ``borrow_fields`` is set.
    """
    first, second = given.required("origins"), given.get("destinations")
    own, other = given.fields("origin"), given.fields("destination")
    notation, crs = given.notation(), given.get("table_crs")
    placing = Placing(crs, plane_of(first, crs), given.get("area"), optional=given.has_costs())
    table = Table(first, "ORIGINS", field_names(own), notes, notation)
    origins = destinations = read_places(table, "origin", own, placing)

    same_id = _folded(other.get("id", own["id"])) == _folded(own["id"])
    equal_tables = same_id and (second is None or second is first or first.equals(second))
    if second is None or equal_tables:
        other = inheritable(own) | other
    one_layer = second is None or (equal_tables and (second is first or _have_one_name(first, second)))
    if not one_layer:
        table = Table(second, "DESTINATIONS", field_names({"id": own["id"]} | other), notes, notation)
        for role, field in inheritable(own).items():
            if borrow_fields and role not in other and role != "fields" and table.has(as_list(field)):
                other[role], names = field, ";".join(as_list(field))
                notes.append(f"DESTINATION_{role.upper()} is not given, so it is '{names}' as for the origins.")
    if not one_layer or other != own:
        destinations = read_places(table, "destination", other, placing, twin=origins)
    if not (origins.columns["inside"].any() or destinations.columns["inside"].any()):
        raise InputError("No place lies inside AREA. Check its CRS.")
    same_places = origins is destinations or _are_same_places(origins.at(), destinations.at(), equal_tables)
    if same_places and origins is not destinations:
        origins, destinations = origins.completed_by(destinations), destinations.completed_by(origins)
    return Sides(origins, destinations, same_places)


def trusted_ids(given: Keywords, *tables: PlaceTable) -> list[str]:
    """The ids that TRUSTED_PLACES lists. The word ``all`` stands for those of the ``tables``."""
    ids = [text_of(each) for each in given.listed("trusted_places")]
    if [each.casefold() for each in ids] == ["all"]:
        return sorted({text_of(each) for table in tables for each in table.ids.values.tolist()})
    whole = given.get("trusted_places")
    return sorted({*ids, whole} if isinstance(whole, str) else set(ids))  # An id may itself hold a comma.


def _folded(names: IdNames) -> list[str]:
    return [name.casefold() for name in as_list(names)]


def _have_one_name(first: Any, second: Any) -> bool:
    """Whether two equal tables are one layer. QGIS reads a layer twice if it is given twice, so only the name tells."""
    return bool(first.attrs.get("name")) and first.attrs["name"] == second.attrs.get("name")


def _are_same_places(origins: Places, destinations: Places, equal_tables: bool) -> bool:
    """Whether two sides have the same ids at the same positions, so that a pair i -> i is intrazonal.

    The tables' names and other fields do not count, so a table of homes and one of jobs can be the same places. Equal
    ids at other positions are a coincidence. With no positions at all, only equal tables are the same places.
    """
    if not np.array_equal(origins.keys, destinations.keys):
        return False
    unplaced = np.isnan(origins.lon) & np.isnan(destinations.lon)
    return equal_tables if unplaced.all() else bool((unplaced | _coincide(origins, destinations)).all())


def _coincide(origins: Places, destinations: Places) -> np.ndarray:
    """Which origins lie at the position of the destination with their own index."""
    each = np.arange(len(origins))
    return Geometry("great_circle", origins, destinations).between(each, each) <= SAME_POSITION


def share_positions(origins: Places, destinations: Places) -> tuple[Places, Places]:
    """The two sides of the same places, with one position for each place unless an edit has moved one side.

    A side that lacks a position takes the other's. A destination that coincides with its origin is put exactly on it,
    or the few centimetres between them would count as the distance to the nearest place.
    """
    if origins is destinations:
        return origins, destinations
    destinations = _copied(destinations, origins, _coincide(origins, destinations), _COORDINATES)
    origins = _copied(origins, destinations, np.isnan(origins.lon), (*_COORDINATES, "area"))
    return origins, _copied(destinations, origins, np.isnan(destinations.lon), (*_COORDINATES, "area"))


def _copied(places: Places, source: Places, which: np.ndarray, names: tuple[str, ...]) -> Places:
    """``places``, with the values of ``source`` in the arrays ``names`` where the mask ``which`` says."""
    arrays: dict[str, Any] = {name: np.where(which, getattr(source, name), getattr(places, name)) for name in names}
    return replace(places, **arrays)
