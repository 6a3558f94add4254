"""A table of costs and other attributes of pairs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import options
from ..data import SIDES, PairTable, pair_codes
from ..errors import InputError
from ..stored import Stored, file_keys
from ..wording import counted, listing
from .id_fields import IdField, field_names, single_fields
from .parsing import Period, Table, covering, text_of
from .parsing.attributes import Attribute, encode_all
from .parsing.ids import id_key
from .place_reading import find_repeats
from .places import PlaceTable, Sides

FIELDS = ("origin", "destination", "value", "fields", "period")
# As QGIS's distance matrix, QNEAT3 and FlowSim's own distances write them.
_LAYOUTS = (
    ("InputID", "TargetID", "Distance"),
    ("origin_id", "destination_id", "total_cost"),
    ("origin", "destination", "distance"),
)
_MAX_NEGATIVE_CODES = 10  # More distinct negative values than this are measurements, and no codes for no route.
_CODE_TOLERANCE = 1e-7  # A file may hold a value of NO_ROUTE in single precision.


class Settings(NamedTuple):
    """COST_DIRECTION and NO_ROUTE."""

    direction: str
    no_route: list[float]


@dataclass(eq=False)
class CostTable(Stored):
    """Costs and pair terms, with one table for each period, or one for all."""

    FILE_KEYS = file_keys("name fields periods costs terms attributes one_way direction no_route")

    name: str
    fields: dict[str, Any]  # the table's field for each of FIELDS
    periods: list[Period]
    costs: list[PairTable]  # empty where the table only adds terms to straight-line distances
    terms: list[dict[str, PairTable]]
    attributes: list[Attribute]
    direction: str  # COST_DIRECTION, which holds for an edited table too
    no_route: list[float]  # and NO_ROUTE
    # What ``auto`` takes a table that lists each pair once to be: one-way, symmetric, or None while nothing has told.
    one_way: bool | None = None
    _lists_pairs_once: bool = False

    @property
    def is_ambiguous(self) -> bool:
        """Whether the table lists each pair once, and nothing has told yet if its costs hold for the way back."""
        return self._lists_pairs_once and self.one_way is None

    def which(self, period: Period | None) -> tuple[int, ...]:
        """The positions in ``periods`` of the tables that hold in a period."""
        return covering(self.periods, period, self.name)

    def at(self, which: tuple[int, ...]) -> tuple[PairTable | None, dict[str, PairTable]]:
        """The costs and terms of some tables, averaged."""
        costs = _mean([self.costs[at] for at in which]) if self.costs else None
        return costs, {name: _mean([self.terms[at][name] for at in which]) for name in self.terms[0]}

    def tables(self) -> list[PairTable]:
        """The costs, or else the terms."""
        return self.costs or [table for terms in self.terms for table in terms.values()]

    def read_as(self, *, one_way: bool | None, notes: list[str]) -> CostTable:
        """This table, once it is known whether a pair that is listed once is ``one_way``."""
        known = replace(self, one_way=one_way, _lists_pairs_once=self._lists_pairs_once and one_way is None)
        if not self._lists_pairs_once or one_way is not False:
            return known
        notes.append(f"{self.name} lists each pair once, so it was read as symmetric.")
        terms = [{name: _mirrored(table) for name, table in each.items()} for each in self.terms]
        return replace(known, costs=[_mirrored(table) for table in self.costs], terms=terms)

    def renumbered(self, origins: np.ndarray, destinations: np.ndarray) -> CostTable:
        """This table for other places, given each one's position here."""
        terms = [{name: table.renumbered(origins, destinations) for name, table in each.items()} for each in self.terms]
        return replace(self, costs=[table.renumbered(origins, destinations) for table in self.costs], terms=terms)


def _mirrored(table: PairTable) -> PairTable:
    """A square table in which each pair with no entry has that of the way back."""
    back = pair_codes(table.j, table.i, table.shape[1])
    lacking = ~table.has(back)
    return PairTable.summed(table.shape, np.r_[table.codes, back[lacking]], np.r_[table.values, table.values[lacking]])


def _mean(tables: list[PairTable]) -> PairTable:
    """Each pair's mean over the tables that list it."""
    if len(tables) == 1:
        return tables[0]
    shape, codes = tables[0].shape, np.concatenate([table.codes for table in tables])
    sums = PairTable.summed(shape, codes, np.concatenate([table.values for table in tables]))
    return PairTable(shape, sums.codes, sums.values / PairTable.summed(shape, codes, np.ones(len(codes))).values)


def read_costs(
    table: Table, fields: dict[str, Any], sides: Sides, settings: Settings, like: CostTable | None = None
) -> CostTable:
    """Read a table in long form, or QGIS's wide distance matrix. Rows of other places are left out.

    With ``like``, the attributes of pairs get that table's terms.
    """
    fields = _layout(table, fields, sides.destinations)
    ids = (
        IdField(fields[side], f"COST_{side.upper()}", places.known_ids)
        for side, places in zip(SIDES, sides[:2], strict=True)
    )
    ends = dict(zip(SIDES, single_fields(table, *ids), strict=True))
    if not fields["fields"]:
        table.field(fields["value"], "COST_VALUE")
    all_ends = [table.column(field) for field in ends.values()]
    i, j = _match_ends(table, ends, sides)
    shape = (len(sides.origins.ids), len(sides.destinations.ids))
    codes = pair_codes(i, j, shape[1])

    period, periods = table.periods(fields["period"], "COST_PERIOD")
    if (period < 0).any():
        first = table.features(np.flatnonzero(period < 0))
        raise InputError(f"{table.where(fields['period'])} is empty at {first}. Give every row a period.")
    values = None if fields["value"] is None else _values(table, fields["value"], settings.no_route)
    attributes, terms = encode_all(table, fields["fields"], "COST_FIELDS", None if like is None else like.attributes)

    columns = [*terms.values()] if values is None else [values, *terms.values()]
    rows = _distinct_rows(table, ends, period * np.int64(shape[0] * shape[1]) + codes if periods else codes, columns)
    edges = np.searchsorted(period[rows], np.arange(max(len(periods), 1) + 1))
    parts = [slice(start, stop) if isinstance(rows, slice) else rows[start:stop] for start, stop in pairwise(edges)]
    if settings.direction == "both_ways" and not sides.same_places:
        table.note(f"{table.name}: the origins are not the destinations, so COST_DIRECTION has no way back to fill in.")

    codes_by_period = [codes[part] for part in parts]

    def pair_table(column: np.ndarray, at: int) -> PairTable:
        listed = PairTable(shape, codes_by_period[at], column[parts[at]])
        # Mirrored first, since an empty cost says that there is no way back.
        listed = _mirrored(listed) if settings.direction == "both_ways" and sides.same_places else listed
        reachable = np.isfinite(listed.values)
        return listed if reachable.all() else listed.select(reachable)

    costs = [] if values is None else [pair_table(values, at) for at in range(len(parts))]
    pair_terms = [{name: pair_table(term, at) for name, term in terms.items()} for at in range(len(parts))]
    once = (
        settings.direction == "auto"
        and sides.same_places
        and not _is_marked_directed(table)
        and bool((i != j).any())
        and not any(PairTable(shape, listed, listed).lists_both_ways() for listed in codes_by_period)
        and (len(all_ends[0]) == len(table) or not _lists_both_ways(*all_ends))  # Rows of other places tell too.
    )
    return CostTable(table.name, fields, periods, costs, pair_terms, attributes, *settings, _lists_pairs_once=once)


def header_names(fields: dict[str, Any]) -> list[str]:
    """The names by which to find the table's header."""
    return field_names(fields) or [name for layout in _LAYOUTS for name in layout]


def _layout(table: Table, fields: dict[str, Any], destinations: PlaceTable) -> dict[str, Any]:
    """The fields, with those left out taken from a layout that is known."""
    fields = {name: fields.get(name) for name in FIELDS} | {"fields": list(fields.get("fields") or [])}
    for layout in _LAYOUTS:
        if all(table.find(name) is not None for name in layout[:2]):
            value = layout[2] if table.find(layout[2]) is not None and not fields["fields"] else None
            usual = {"origin": layout[0], "destination": layout[1], "value": value}
            fields = {name: usual.get(name) if given is None else given for name, given in fields.items()}
    if not field_names(fields) and _melt(table, destinations):
        fields = fields | dict(zip(FIELDS, _LAYOUTS[0], strict=False))
    return fields


def _melt(table: Table, destinations: PlaceTable) -> bool:
    """Turn a matrix with the field ID and a field for each destination into long form, if the table is one."""
    frame = table.frame[[name for name in table.fields if name != "fid"]]
    if frame.size and text_of(frame.iloc[0, 0]) == "ID":  # QGIS takes a header of numbers for data.
        frame = frame.iloc[1:].set_axis(frame.iloc[0].tolist(), axis=1)
    targets = frame.columns[1:].tolist()
    if not targets or text_of(frame.columns[0]).upper() != "ID" or (destinations.find(targets) >= 0).mean() < 0.5:
        return False
    starts = np.repeat(frame.iloc[:, 0].to_numpy(), len(targets))
    ends = pd.Categorical.from_codes(np.tile(np.arange(len(targets)), len(frame)), targets)
    columns = starts, ends, frame.iloc[:, 1:].to_numpy().ravel()
    table.frame = pd.DataFrame(dict(zip(_LAYOUTS[0], columns, strict=True)), index=frame.index.repeat(len(targets)))
    return True


def _match_ends(table: Table, fields: dict[str, Any], sides: Sides) -> tuple[np.ndarray, np.ndarray]:
    """Each row's origin ``i`` and destination ``j``. Rows with an unknown id are dropped from the table, and noted."""
    i, j = table.match(fields["origin"], sides.origins.ids), table.match(fields["destination"], sides.destinations.ids)
    known = (i >= 0) & (j >= 0)
    if len(table) and known.all():
        return i, j
    unknown_ids: set[str] = set()
    for side, found in (("origin", i), ("destination", j)):
        unknown_ids.update(map(text_of, table.labels(fields[side], rows=np.flatnonzero(found < 0))[1]))
    names = listing(sorted(unknown_ids)) or "empty"
    if not known.any():
        ids = f": its ids are {names}" if len(table) else ""
        raise InputError(
            f"{table.name} has no row between two of the places{ids}. Check COST_ORIGIN and COST_DESTINATION."
        )
    left_out = counted(int((~known).sum()), "row")
    table.note(f"{table.name}: {left_out} left out, whose ids are not among the places: {names}.")
    table.keep(known)
    return i[known], j[known]


def _values(table: Table, field: str, no_route: list[float]) -> np.ndarray:
    """Each row's cost. One that is empty, infinite, negative or in ``no_route`` marks an unreachable pair."""
    values = table.numbers(field, "COST_VALUE", infinite=True).values
    marked = values < 0
    if len(pd.unique(values[marked])) > _MAX_NEGATIVE_CODES:
        table.refuse(field, marked, values, "negative", "They differ too much to mark no route. Choose another field.")
    for code in no_route:
        marked |= (values >= code * (1 - _CODE_TOLERANCE)) & (values <= code * (1 + _CODE_TOLERANCE))
    if marked.any():
        codes = listing([f"{code:.15g}" for code in pd.unique(values[marked])])
        table.note(f"{table.where(field)}: {codes} was read as no route.")
        values = np.where(marked, np.nan, values)
    empty = int(np.count_nonzero(~np.isfinite(values)))
    if empty == len(values):
        raise InputError(f"{table.where(field)} is empty, negative or NO_ROUTE in every row. Choose another field.")
    if empty:
        table.note(f"{table.where(field)} has no cost in {counted(empty, 'row')}. Those pairs are unreachable.")
    return values


def _distinct_rows(
    table: Table, fields: dict[str, Any], codes: np.ndarray, columns: list[np.ndarray]
) -> np.ndarray | slice:
    """The rows in order of ``codes``, without repeats. Rows that contradict each other are refused."""
    if (codes[1:] > codes[:-1]).all():
        return slice(None)
    distinct, one, other = find_repeats(codes)
    for values in columns:
        differs = np.flatnonzero(~np.isclose(values[one], values[other], rtol=1e-9, atol=0, equal_nan=True))
        if len(differs):
            rows = np.array([one[differs[0]], other[differs[0]]])
            start, end = (text_of(table.column(fields[name]).iloc[rows[0]]) for name in ("origin", "destination"))
            raise InputError(
                f"{table.name} lists {start} to {end} more than once, with the values {table.features(rows, values)}. "
                "Keep one row for each pair, or set COST_PERIOD if the rows are of different periods."
            )
    return distinct


def _is_marked_directed(table: Table) -> bool:
    """Whether the table says itself that its costs are one-way, as those of ``distances`` on one-way roads do."""
    field = table.find(options.DIRECTED_FIELD)
    return field is not None and [id_key(label) for label in table.labels(field)[1]] == ["1"]


def _lists_both_ways(starts: pd.Series, ends: pd.Series) -> bool:
    """Whether any two ids of a table's own fields have a row in each direction."""
    places, ids = pd.factorize(np.concatenate([starts.to_numpy(object), ends.to_numpy(object)]), use_na_sentinel=False)
    i, j = places.reshape(2, -1)
    return PairTable.summed((len(ids), len(ids)), pair_codes(i, j, len(ids)), np.ones(len(i))).lists_both_ways()
