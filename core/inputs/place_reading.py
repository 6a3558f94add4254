"""Reads a layer of places, and drops its totals and its repeated rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..place_roles import PLACE_ROLES
from ..wording import counted, listing
from .id_fields import IdField, as_list, single_fields, spelt_as
from .names import name_field, read_names
from .parsing import Ids, Table
from .parsing.attributes import Attribute, encode_all, read_flags
from .parsing.id_parts import names_total
from .parsing.positions import Placing, read_outlines, read_positions
from .places import PlaceTable

_READERS: dict[str, Callable[[Table, str, str], np.ndarray]] = {"amounts": Table.amounts, "flags": read_flags}


def inheritable(fields: dict[str, Any]) -> dict[str, Any]:
    """Of the field names by role, those that the destinations take from the origins, or an edit from the model."""
    return {name: fields[name] for name, role in PLACE_ROLES.items() if name in fields and not role.per_run}


def read_places(
    table: Table,
    side: str,
    fields: dict[str, Any],
    placing: Placing,
    *,
    like: PlaceTable | None = None,
    twin: PlaceTable | None = None,
) -> PlaceTable:
    """Read a layer. ``fields`` maps ``PLACE_ROLES`` to field names, and ``side`` opens their parameters' names.

    With ``like``, the places get that table's keys, terms and medians, and any names and outlines that they lack.
    A ``twin`` may hold the same places. If it has as many, and either table has its id in several fields, they get its
    keys.
    """
    fields = {role: fields.get(role) for role in PLACE_ROLES} | {"fields": list(fields.get("fields") or [])}
    prefix = f"{side.upper()}_"
    (id_field,) = single_fields(table, IdField(fields["id"], prefix + "ID"))
    table.check_rows()
    codes, labels = _labels(table, fields | {"id": id_field}, placing)
    if (known := like or twin) is not None:
        known.ids.refuse_garbled(labels, table.where(id_field))
    other = like or (twin if twin is not None and len(twin.ids) == len(labels) else None)
    spelt = spelt_as(labels, len(as_list(fields["id"])), other.known_ids, table.where(id_field)) if other else {}
    ids = Ids.of(labels, other.ids if other and (like or spelt) else None, spelt)
    place = ids.find(labels)[codes]
    period, periods = table.periods(fields["period"], prefix + "PERIOD")
    if (period < 0).any():
        undated = listing(ids.values[place[period < 0]].tolist())
        raise InputError(f"{table.where(fields['period'])} is empty for the place {undated}. Give every row a period.")

    columns = read_positions(table, placing)
    for name, role in PLACE_ROLES.items():
        if role.reader is not None and fields[name] is not None:
            columns[name] = _READERS[role.reader](table, fields[name], prefix + name.upper())
        elif role.reader is not None:
            columns[name] = np.full(len(table), role.default)
    mass = like.mass if like is not None else _learn_mass(table, fields["mass"], columns["mass"])
    attributes, terms = encode_all(table, fields["fields"], prefix + "FIELDS", like.attributes if like else None)
    if mass is not None and mass.name in terms:
        raise InputError(f"{table.where(fields['mass'])} is the mass already. Leave it out of {prefix}FIELDS.")

    zero_means_shut = ids.keys[:0] if like is None else like.zero_means_shut
    fields["name"] = name_field(table, fields["name"], prefix + "NAME")
    names = read_names(table, fields["name"], ids, place, period)
    outlines = read_outlines(table, np.unique(place, return_index=True)[1], placing)
    values = columns, terms, attributes, mass, zero_means_shut
    places = PlaceTable(table.name, fields, ids, periods, place, period, *values, names, outlines)
    places = _without_repeats(places if like is None else places.completed_by(like), table, prefix)
    for note in places.mass_notes():
        table.note(note)
    return places


def _labels(table: Table, fields: dict[str, Any], placing: Placing) -> tuple[np.ndarray, list[Any]]:
    """``Table.labels`` of the id field, after rows of totals have been dropped from the table."""
    codes, labels = table.labels(fields["id"])
    totals = [at for at, label in enumerate(labels) if isinstance(label, str) and names_total(label)]
    if totals or (codes < 0).any():
        # A filling station may be called Total, but it has a position.
        lon = read_positions(table, placing)["lon"]
        named = np.isin(codes, totals)
        dropped = named & np.isnan(lon) & ~np.isnan(lon).all()
        if fields["mass"] is not None:
            mass = table.amounts(fields["mass"])  # A total is the sum of the others, so half the whole sum.
            dropped |= (named | (codes < 0)) & np.isnan(lon) & np.isclose(2 * mass, np.nansum(mass), rtol=1e-3)
        if dropped.any() and not dropped.all():
            table.note(f"{table.name}: {counted(int(dropped.sum()), 'row')} of totals left out.")
            table.keep(~dropped)
            codes, labels = table.labels(fields["id"])
    if (codes < 0).any():
        rows = np.flatnonzero(codes < 0)
        raise InputError(
            f"{table.where(fields['id'])} is empty in {counted(len(rows), 'row')}, starting with "
            f"{table.features(rows)}. Give every place an id, or filter those rows out. "
            + ("" if table.frame.attrs.get("name") else "pandas reads the id NA as empty unless keep_default_na=False.")
        )
    return codes, labels


def _learn_mass(table: Table, field: str | None, values: np.ndarray) -> Attribute | None:
    """The mass's name, and the median that stands in where it is zero or empty."""
    if field is None:
        return None
    positive = values[values > 0]
    if not len(positive):
        raise InputError(f"{table.where(field)} is zero or empty in every row. Choose another mass, or leave it out.")
    return Attribute(str(table.field(field)), [], float(np.median(positive)), len(positive) < len(values))


def _without_repeats(places: PlaceTable, table: Table, prefix: str) -> PlaceTable:
    """The rows of ``table`` in order of place and period. Repeats are dropped, or refused if their values differ."""
    rows, one, other = find_repeats(places.place * max(len(places.periods), 1) + places.period)
    values = np.column_stack([*places.columns.values(), *places.terms.values()])
    differs = ~np.isclose(values[one], values[other], rtol=1e-12, atol=0, equal_nan=True).all(axis=1)
    if differs.any():
        first = np.array([one[differs][0], other[differs][0]])
        when = f" in {places.periods[places.period[first[0]]].label}" if places.periods else ""
        fix = "" if places.periods else f" If there is a row for each place and period, set {prefix}PERIOD."
        raise InputError(
            f"{table.name} repeats the id {places.names(other[differs])} with different values or positions, starting "
            f"with {table.features(first)}{when}. Give each place one row, or dissolve its parts.{fix}"
        )
    if len(other):
        table.note(f"{table.name}: identical rows for {places.names(other)} were counted once.")
    columns, terms = ({name: column[rows] for name, column in each.items()} for each in (places.columns, places.terms))
    return replace(places, place=places.place[rows], period=places.period[rows], columns=columns, terms=terms)


def find_repeats(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first row of each code in ascending order, and the earlier and the later row of each repetition."""
    order = np.argsort(codes, kind="stable")
    repeat = np.diff(codes[order]) == 0
    return order[np.r_[True, ~repeat]], order[:-1][repeat], order[1:][repeat]
