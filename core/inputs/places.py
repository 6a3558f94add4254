"""A layer of places, with a row for each place or for each place and period."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Outlines, Places
from ..errors import InputError
from ..memo import Memo
from ..place_roles import PLACE_ROLES
from ..stored import Stored, file_keys
from ..wording import Note, Topic, counted, listing, name_and_id
from .id_fields import IdField, KnownIds, as_list, single_fields, spelt_as
from .names import name_field, read_names
from .parsing import Ids, Period, Table, covering, text_of
from .parsing.attributes import Attribute, encode_all, read_flags
from .parsing.id_parts import names_total
from .parsing.positions import Placing, read_outlines, read_positions

_READERS: dict[str, Callable[[Table, str, str], np.ndarray]] = {"amounts": Table.amounts, "flags": read_flags}


@dataclass(eq=False)
class PlaceTable(Stored, Memo):
    """One side's places in all periods. Rows are sorted by place, then period."""

    FILE_KEYS = file_keys(
        "name fields ids periods place period columns terms attributes mass zero_means_shut", "given_names outlines"
    )

    name: str  # opens a message
    fields: dict[str, Any]  # the layer's field for each of PLACE_ROLES, or None
    ids: Ids
    periods: list[Period]  # empty where the rows hold in every period
    place: np.ndarray  # each row's position in ``ids``
    period: np.ndarray  # and in ``periods``
    columns: dict[str, np.ndarray]  # lon, lat, x, y, area, inside, and each of PLACE_ROLES that has a reader
    terms: dict[str, np.ndarray]  # the ``attributes`` as numbers, by the names that models know them by
    attributes: list[Attribute]
    mass: Attribute | None
    zero_means_shut: np.ndarray  # the keys of the places that are not open while their mass is zero
    given_names: np.ndarray  # in the order of ``ids``; empty for a place that has none
    outlines: Outlines | None

    def after_loading(self) -> None:
        """Give the roles that are newer than the file their defaults."""
        for name, role in PLACE_ROLES.items():
            self.fields.setdefault(name, None)
            if role.reader is not None:
                self.columns.setdefault(name, np.full(len(self.place), role.default))

    @property
    def known_ids(self) -> KnownIds:
        """What the ids of other tables are matched to."""
        return KnownIds(self.ids, len(as_list(self.fields["id"])))

    def find(self, labels: Sequence[Any]) -> np.ndarray:
        """Each id's position among the places, or -1."""
        return self.ids.find(labels)

    def at(self, period: Period | None = None) -> Places:
        """The places in a period; by default, in the last one of the layer."""
        which = covering(self.periods, period, self.name)
        return self.cached(which, lambda: self._places(which))

    def values(self, role: str, period: Period | None = None) -> np.ndarray:
        """Each place's value of one of ``PLACE_ROLES`` in a period: the mean of its rows there, else its latest."""
        return self._mean(self.columns[role], covering(self.periods, period, self.name))

    def totals(self, period: Period | None = None) -> np.ndarray:
        """Each place's value in the field of totals, summed over a period's rows. NaN where it has none."""
        sums, counts = self._sums(self.columns["total"], covering(self.periods, period, self.name))
        return np.where(counts > 0, sums, np.nan)

    def widened(self, ids: Ids) -> PlaceTable:
        """This table with a longer list of ``ids``. The added places never exist."""
        return replace(self, ids=ids, place=self.ids.among(ids)[self.place], given_names=self._names_of(ids))

    def _names_of(self, ids: Ids) -> np.ndarray:
        """The name that each of some ``ids`` has here, or an empty one."""
        return np.append(self.given_names, "")[ids.among(self.ids)]

    def completed_by(self, other: PlaceTable) -> PlaceTable:
        """This table with the names, and the outlines, that it lacks and an ``other`` of the same places has."""
        names = np.where(self.given_names == "", other._names_of(self.ids), self.given_names)
        return replace(self, given_names=names, outlines=self.outlines or other.outlines)

    def shut_at_zero_mass(self, which: np.ndarray) -> PlaceTable:
        """This table, in which the places that a mask picks do not exist while their mass is zero."""
        if self.mass is None:
            return self
        table = replace(self, zero_means_shut=self.ids.keys[which])
        return replace(table, mass=replace(self.mass, flagged=bool(table._massless_rows().any())))

    def mass_notes(self) -> list[str]:
        """What becomes of the places whose mass is zero or empty."""
        if self.mass is None:
            return []
        where, notes = f"{self.name}, field '{self.mass.name}'", []
        if (shut := self._shut_rows()).any():
            notes.append(f"{where} is zero for {self.names(shut)}, taken as not open while that is so.")
        if (massless := self._massless_rows()).any():
            notes.append(
                f"{where} is zero or empty for {self.names(massless)}. The median mass, {self.mass.median:g}, stands "
                f"in{', with an indicator term' if self.mass.flagged else ''}."
            )
        return [Note(text, Topic.MEDIAN_MASS) for text in notes]

    def _shut_rows(self) -> np.ndarray:
        """The mask of the rows whose mass of zero says that the place is not open."""
        is_zero = self.columns["mass"] == 0
        return is_zero & np.isin(self.ids.keys, self.zero_means_shut)[self.place] if is_zero.any() else is_zero

    def _massless_rows(self) -> np.ndarray:
        """The mask of the rows of open places whose mass is zero or empty."""
        return ~(self.columns["mass"] > 0) & ~self._shut_rows()

    def _rows_in(self, which: tuple[int, ...]) -> np.ndarray:
        """The mask of the rows of some consecutive ``periods``."""
        return (self.period >= which[0]) & (self.period <= which[-1])

    def _sums(self, values: np.ndarray, which: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The sum and the number of each place's known ``values`` in some periods."""
        rows, size = self._rows_in(which) & ~np.isnan(values), len(self.ids)
        return np.bincount(self.place[rows], values[rows], size), np.bincount(self.place[rows], minlength=size)

    def _latest_rows(self, last: int) -> np.ndarray:
        """Each place's latest row up to the period ``last``, else its first, and -1 if it has none.

        So a place keeps its position while it does not exist.
        """
        size = len(self.ids)
        first = np.searchsorted(self.place, np.arange(size))
        so_far = np.bincount(self.place[self.period <= last], minlength=size)
        return np.where(np.bincount(self.place, minlength=size), first + np.maximum(so_far - 1, 0), -1)

    def _latest(self, values: np.ndarray, which: tuple[int, ...], fill: float = np.nan) -> np.ndarray:
        """Each place's value in its latest row, or ``fill`` if it has no row."""
        rows = self.cached(("rows", which[-1]), lambda: self._latest_rows(which[-1]))
        return np.where(rows >= 0, values[rows], fill)

    def _mean(self, values: np.ndarray, which: tuple[int, ...], fill: float = np.nan) -> np.ndarray:
        """Each place's mean value in some periods, or its latest if it has none there."""
        latest = self._latest(values, which, fill)
        if len(which) == 1:
            return latest
        sums, counts = self._sums(values, which)
        return np.where(counts > 0, sums / np.maximum(counts, 1), latest)

    def _places(self, which: tuple[int, ...]) -> Places:
        raw_mass = self._mean(self.columns["mass"], which)
        attributes = {name: self._mean(values, which, 0.0) for name, values in self.terms.items()}
        if self.mass is not None and self.mass.flagged:
            attributes[f"{self.mass.name}:missing"] = (~(raw_mass > 0)).astype(float)
        return Places(
            ids=self.ids.values,
            keys=self.ids.keys,
            **{name: self._latest(self.columns[name], which) for name in ("lon", "lat", "x", "y", "area")},
            **{name: self._latest(self.columns[name], which) > 0 for name in ("remote", "inside")},
            exists=np.bincount(self.place[self._rows_in(which) & ~self._shut_rows()], minlength=len(self.ids)) > 0,
            mass_name=None if self.mass is None else self.mass.name,
            raw_mass=raw_mass,
            mass=np.where(raw_mass > 0, raw_mass, 1.0 if self.mass is None else self.mass.median),
            attributes=attributes,
            given_names=self.given_names,
            outlines=self.outlines,
        )

    def names(self, rows: np.ndarray) -> str:
        """The places of the rows that a mask or positions pick, for a message."""
        return self.listing(np.unique(self.place[rows]))

    def listing(self, places: np.ndarray | slice = slice(None)) -> str:
        """The names and ids of some places, for a message about the input, in which users look for the id."""
        ids = map(text_of, self.ids.values[places].tolist())
        return listing(list(map(name_and_id, self.given_names[places].tolist(), ids)))


class Sides(NamedTuple):
    """The tables of both sides, and whether they are the same places."""

    origins: PlaceTable
    destinations: PlaceTable
    same_places: bool


def field_names(fields: dict[str, Any]) -> list[str]:
    """Every field that some parameters name."""
    return [name for names in fields.values() for name in as_list(names)]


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
