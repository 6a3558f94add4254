"""Edited tables of places and costs, read so that a fitted model can use them. See ``Geography.edited``."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from .cost_direction import settled
from .costs import CostTable, header_names, read_costs
from .id_fields import as_list, field_names
from .keywords import Keywords
from .parsing import Table
from .parsing.ids import distinct_keys
from .parsing.positions import Placing, plane_of
from .place_reading import inheritable, read_places
from .places import PlaceTable, Sides
from .regions import elsewhere

# A place that has not moved on the globe, but has on the plane, shows that the plane is another one.
_UNMOVED_DEGREES = 1e-4
_UNMOVED_KM = 0.1


def edited_places(
    old: PlaceTable, side: str, layer: str, named: dict[str, Any], given: Keywords, placing: Placing, notes: list[str]
) -> PlaceTable:
    """One side's places from the keyword ``layer``, or ``old`` if that is not given.

    ``named`` holds the field names that the user gave, by role. The others are those of ``old``.
    """
    frame = given.get(layer)
    if frame is None:
        if changed := [role for role, field in named.items() if field != old.fields[role]]:
            raise InputError(f"{side.upper()}_{changed[0].upper()} names a field, but {layer.upper()} is not given.")
        return old
    if old.mass is None and "mass" in named:
        raise InputError(f"{side.upper()}_MASS is given, but the model was fitted without that mass. Leave it out.")
    fields = inheritable(old.fields) | named
    table = Table(frame, layer.upper(), field_names(fields | {"name": named.get("name")}), notes, given.notation())
    for role in ("period", "name"):  # A layer may lack these fields of the model's.
        if role not in named and not table.has(as_list(fields[role])):
            fields[role] = None
    plane = plane_of(given.get("origins"), placing.table_crs) or plane_of(frame, placing.table_crs)
    new = read_places(table, side, fields, placing._replace(plane=plane), like=old)
    new = _without_namesakes(new, old, notes)
    if given.get("area") is not None or "_inside" in table.frame:
        return new
    # With no new AREA, an old place stays inside or outside it, and a new one is inside.
    inside = new.at().align(old.ids.keys, old.at().inside, 1.0)
    return replace(new, columns=new.columns | {"inside": inside[new.place]})


def _without_namesakes(new: PlaceTable, old: PlaceTable, notes: list[str]) -> PlaceTable:
    """``new``, in which a place that only shares its id with one of ``old`` is a new place."""
    namesakes = elsewhere(new.at(), old.at())
    if not namesakes.any():
        return new
    if new.fields["name"] is None:
        new = replace(new, given_names=np.where(namesakes, "", new.given_names))
    note = (
        f"{new.name}: the ids {new.listing(namesakes)} lie far from the model's places with those ids, so they are "
        "taken as new places."
    )
    if note not in notes:
        notes.append(note)
    return replace(new, ids=replace(new.ids, keys=distinct_keys(new.ids.keys, namesakes)))


def check_same_plane(old: PlaceTable, new: PlaceTable) -> None:
    """Refuse edited places whose planar coordinates are in another CRS than the model's."""
    before, after = old.at(), new.at()
    at = after.among(before.keys)
    unmoved = (at >= 0) & (np.hypot(after.lon - before.lon[at], after.lat - before.lat[at]) < _UNMOVED_DEGREES)
    if (np.hypot(after.x - before.x[at], after.y - before.y[at])[unmoved] > _UNMOVED_KM).any():
        raise InputError(
            f"The model measures planar distances, and {new.name} is in another CRS. Reproject it to the model's."
        )


def edited_costs(old: CostTable | None, sides: Sides, given: Keywords, notes: list[str]) -> CostTable:
    """The costs between the edited places from COSTS, with the field names and the terms of ``old``."""
    named, inherited = given.fields("cost"), {} if old is None else old.fields
    table = Table(given.get("costs"), "COSTS", header_names(inherited | named), notes, given.notation())
    if old is None and "fields" in named:
        raise InputError("COST_FIELDS is given, but the model was fitted without attributes of pairs. Leave it out.")
    # A table in one of the known layouts needs none of the model's names, and one without periods holds in all.
    # But a model with attributes of pairs needs their fields, and its field of costs beside them.
    needed = ("fields", "value") if inherited.get("fields") else ("fields",)
    fields = {key: name for key, name in inherited.items() if key in needed or table.has(as_list(name))}
    costs = read_costs(table, fields | named, sides, given.cost_settings(old), old)
    if costs.costs and (old is None or not old.costs):
        notes.append(
            f"The model was fitted on straight-line distances, so the costs of {table.name} are taken to be km."
        )
    return settled(costs.read_as(one_way=None if old is None else old.one_way, notes=notes), None, notes)
