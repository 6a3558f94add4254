"""A layer of places, with a row for each place or for each place and period."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Outlines, Places
from ..memo import Memo
from ..place_roles import PLACE_ROLES
from ..stored import Stored, file_keys
from ..wording import Note, Topic, listing, name_and_id
from .id_fields import KnownIds, as_list
from .parsing import Ids, Period, covering, text_of
from .parsing.attributes import Attribute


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
