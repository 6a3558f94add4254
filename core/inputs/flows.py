"""The one reader of tables of flows: it matches rows to places and periods, and accounts for those that do not fit."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from .. import options
from ..data import SIDES
from ..data.calendar import DAY, HOUR
from ..errors import InputError
from ..runtime import parallel
from ..wording import counted, flow_amount, listing, name_and_id
from .breakdowns import counted_twice
from .flow_rows import Rows
from .id_fields import IdField, field_names, single_fields
from .keywords import Keywords
from .marks import Marks
from .parsing import Period, Table, Timeline, flow_periods, is_total, text_of
from .parsing.cells import SAMPLE_CELLS, could_be_categories
from .parsing.id_parts import names_total
from .parsing.numbers import Numbers, without_negative_codes
from .parsing.tables import too_many_periods
from .places import PlaceTable
from .quiet import quiet_periods
from .segments import Segments, made_long

_SIGNED = re.compile(r"change|effect|diff|delta|resid|error|balance|saldo|gain|(?<![a-z])net(?![a-z])", re.IGNORECASE)
_MIN_ROWS_FOR_THREADS = 100_000


class FlowTable:
    """FLOWS, read against the ``places`` of each side. ``periods`` is known at once; ``rows`` then gives the flows.

    An id that is not among the places marks a row of totals if it reads like one, and such a row is left out. Any
    other row that cannot be matched is refused or left out, as UNMATCHED says.
    """

    DEFAULT_VALUE_FIELDS: tuple[str, ...] = ()  # looked for if FLOW_VALUE is not given
    IS_FOR_FIT = True  # A fit refuses a negative flow, and takes an empty id for an unknown place.

    def __init__(self, given: Keywords, places: Mapping[str, PlaceTable], notes: list[str]) -> None:
        self.given, self.places = given, places
        self.ids = {side: each.ids for side, each in places.items()}
        fields = given.fields("flow")
        self.table = table = Table(given.get("flows"), "FLOWS", field_names(fields), notes, given.notation())
        # The destinations of a tool that has only origins may well be among those.
        known = {side: each.known_ids for side in SIDES if (each := places.get(side) or places.get("origin"))}
        ends = (IdField(fields.get(side), f"FLOW_{side.upper()}", known.get(side)) for side in SIDES)
        origin, destination = single_fields(table, *ends)
        self.fields = fields | {"origin": origin, "destination": destination}
        if origin == destination:
            raise InputError(
                f"FLOW_ORIGIN and FLOW_DESTINATION both name the field '{origin}'. Choose two different fields."
            )
        table.check_rows()
        if "segment_fields" in fields:
            self.fields = fields = made_long(table, self.fields)
        self.left_out: list[str] = []
        self.periods: list[Period] = []
        self.step: np.ndarray | None = None  # each row's position in ``periods``, where they are kept apart
        self.wanted: np.ndarray | None = None  # the rows in the chosen periods, where that is not all
        self._choose_periods(fields.get("period"))
        value = fields.get("value")
        self.value_field = table.field(value, "FLOW_VALUE") if value else table.find(*self.DEFAULT_VALUE_FIELDS)
        taken = [origin, destination, self.value_field, fields.get("period") and table.find(fields["period"])]
        self.segments = Segments.read(table, fields["segment"], taken) if "segment" in fields else None
        self.marks = Marks()  # what the table has in place of some flows
        self.values = self._read_values()

    def _choose_periods(self, field: str | None) -> None:
        """Set ``periods``, ``step`` and ``wanted``."""
        given = self.given
        unit, first, last = given.choice("period_unit"), given.get("first_period"), given.get("last_period")
        if field is None:
            if unit != "as_is" or first is not None or last is not None:
                raise InputError(
                    "PERIOD_UNIT, FIRST_PERIOD and LAST_PERIOD need FLOW_PERIOD, the field with each flow's period."
                )
            return
        self._keep_periods_apart(field, unit, first, last)

    def _keep_periods_apart(self, field: str, unit: str, first: object, last: object) -> None:
        table = self.table
        codes, periods, steps, self.periods = flow_periods(table, field, unit, first, last)
        if len(self.periods) > options.MAX_PERIODS:
            raise too_many_periods(table.where(field), len(self.periods))
        self.step = np.append(steps, -1).astype(np.int16)[codes]
        if (steps < 0).any():
            self.wanted = np.append(steps >= 0, True)[codes]
            labels = listing([period.label for period, step in zip(periods, steps, strict=True) if step < 0])
            self.left_out.append(f"{counted(int((~self.wanted).sum()), 'row')} of other periods ({labels})")

    def _read_values(self) -> np.ndarray:
        table, field, below = self.table, self.value_field, self.given.withheld_below()
        if field is None:
            table.note(f"FLOW_VALUE is not given, so each row of {table.name} counts as one trip.")
            return np.broadcast_to(1.0, len(table))
        column = table.column(field)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            numbers = Numbers(column.to_numpy())  # No copy: most of a large table is zeros, never looked at again.
        else:
            numbers = table.numbers(field, infinite=True, ranges=True)
        if self.IS_FOR_FIT or not _SIGNED.search(str(field)):
            numbers = without_negative_codes(numbers)
        self.marks = Marks.of(column, numbers, below, with_ranges=self.IS_FOR_FIT)
        return numbers.values

    def rows(self, exists: dict[str, np.ndarray], *, keep_zeros: bool) -> Rows:
        """The matched rows. ``exists`` holds, for each side where it matters, which places there are in each step."""
        rows = self._look_up(np.ones(len(self.table), bool) if keep_zeros else self.values != 0)
        matched = self._is_matched(rows, exists)
        if not matched.all():
            everything = rows if keep_zeros else self._look_up(np.ones(len(self.table), bool))
            rows = rows.select(matched)
            self._account_for(everything.select(~self._is_matched(everything, exists)), float(np.nansum(rows.values)))
        rows = self._counted_once(rows)
        self._check_values(rows)
        return rows

    def _counted_once(self, rows: Rows) -> Rows:
        """``rows`` without a segment that is a total, and without the parts of any total that another field marks."""
        table = self.table
        if self.value_field is None or not len(rows.at):
            return rows
        used = [self.value_field, *(table.find(name) for name in field_names(self.given.fields("flow")))]
        used += [self.fields[side] for side in SIDES]
        if segments := self.segments:
            used.append(segments.field)
            if (is_total := segments.rows_of_total(rows.at, rows.values, rows.pair_numbers)).any():
                rows = rows.select(~is_total)
                self.left_out.append(f"{counted(int(is_total.sum()), 'row')} with the total of the segments")
        for field in table.fields:
            is_spare = field not in used and table.fields.count(field) == 1
            if not (is_spare and could_be_categories(table.frame[field].head(SAMPLE_CELLS))):
                continue
            category, labels = table.labels(field, rows=rows.at)
            if found := counted_twice(category, labels, rows.values, partial(self._cells, rows), table.where(field)):
                repeated, label = found
                rows = rows.select(~repeated)
                table.note(
                    f"{table.where(field)} holds totals ('{label}') beside their parts, so each flow was counted once."
                )
                self.left_out.append(f"{counted(int(repeated.sum()), 'row')} that a total repeats")
        return rows

    def _cells(self, rows: Rows) -> np.ndarray:
        """A number from 0 for each row, which the rows of one pair, period and segment share."""
        return self.segments.within(rows.pair_numbers(), rows.at) if self.segments else rows.pair_numbers()

    def without_empty_periods(self, rows: Rows) -> Rows:
        """Drop from ``periods`` those with no positive flow, which are gaps in the records, and renumber the rows."""
        if len(self.periods) < 2:
            return rows
        may_flow = (rows.values > 0) | (self.marks.range_of(rows.at) >= 0) if self.marks.ranges else rows.values > 0
        has_flow = np.bincount(rows.step[may_flow], minlength=len(self.periods)) > 0
        if has_flow.all() or not has_flow.any():
            return rows
        empty = listing([period.label for period, kept in zip(self.periods, has_flow, strict=True) if not kept])
        self.table.note(f"{self.table.name} has no positive flow in {empty}, which is taken as unobserved.")
        self.left_out.append(f"the periods with no flow ({empty})")
        self.periods = list(compress(self.periods, has_flow))
        rows = rows.select(has_flow[rows.step])
        return replace(rows, step=(np.cumsum(has_flow) - 1).astype(rows.step.dtype)[rows.step])

    def with_quiet_periods(self, rows: Rows) -> Rows:
        """Add to ``periods`` the hours or days in which nothing moved, and renumber the rows."""
        if Timeline(self.periods).length not in (HOUR, DAY):
            return rows
        counts = np.bincount(rows.step[rows.values != 0], minlength=len(self.periods))
        if not (quiet := quiet_periods(self.periods, counts, self.table.name, self.table.notes)):
            return rows
        recorded, self.periods = self.periods, sorted([*self.periods, *quiet], key=lambda period: period.day)
        steps = np.searchsorted([period.day for period in self.periods], [period.day for period in recorded])
        return replace(rows, step=steps.astype(np.min_scalar_type(-len(self.periods)))[rows.step])

    def _find(self, side: str, rows: np.ndarray | None) -> np.ndarray:
        """The position in ``ids`` of one end of some rows, or of all. It is -1 where the id is unknown."""
        return self.table.match(self.fields[side], self.ids[side], rows)

    def _look_up(self, which: np.ndarray) -> Rows:
        """The rows of the chosen periods that a mask picks, with their places where those are known."""
        at = np.flatnonzero(which if self.wanted is None else which & self.wanted)
        subset = None if len(at) == len(self.table) else at
        each_side = parallel if len(at) > _MIN_ROWS_FOR_THREADS else map
        i, j = each_side(lambda side: self._find(side, subset), SIDES)
        taken = slice(None) if subset is None else at
        step = np.zeros(len(at), np.int16) if self.step is None else self.step[taken]
        return Rows(at, step, i, j, self.values[taken].astype(float))

    @staticmethod
    def _is_matched(rows: Rows, exists: dict[str, np.ndarray]) -> np.ndarray:
        """The mask of the rows that have a period, and two places that exist in it."""
        matched = (rows.i >= 0) & (rows.j >= 0) & (rows.step >= 0)
        for side, by_step in exists.items():
            if not by_step.all():
                matched &= by_step[rows.step, rows.end(side)]
        return matched

    def _check_values(self, rows: Rows) -> None:
        """Refuse impossible flows, and count the unknown ones."""
        table, field = self.table, self.value_field
        if field is None or not len(rows.at) or (rows.values.min() >= 0 and rows.values.max() < np.inf):
            return
        used = np.zeros(len(table), bool)
        used[rows.at] = True
        if self.IS_FOR_FIT:
            fix = "Only codes such as -1 or -999 are read as withheld counts. Empty these, or choose another field."
            table.refuse(field, used & (self.values < 0), self.values, "negative", fix)
        table.refuse(field, used & np.isinf(self.values), self.values, "infinite", "Correct or empty them.")
        if count := int((np.isnan(rows.values) & (self.marks.range_of(rows.at) < 0)).sum()):
            unknown, marks = counted(count, "row"), f" ({self.marks.unknown})" if self.marks.unknown else ""
            advice = " If they are small counts, set WITHHELD_BELOW." if self.IS_FOR_FIT and marks else ""
            table.note(
                f"{table.where(field)} is empty or suppressed in {unknown}{marks}. Those flows are unknown, not zero."
                + advice
            )
            self.left_out.append(f"{unknown} with an unknown flow")

    def _account_for(self, rows: Rows, matched: float) -> None:
        """Refuse the ``rows`` that cannot be used, or say that they are left out. ``matched`` is the others' flow."""
        table = self.table
        labels = {side: table.labels(self.fields[side], rows=rows.at) for side in SIDES}
        no_origin, no_destination = (codes < 0 for codes, _ in labels.values())
        # A row with no ids is the grand total if it holds the sum of the others.
        total = no_origin & no_destination & np.isclose(rows.values, matched, rtol=1e-3) & bool(self.value_field)
        for side, (codes, values) in labels.items():
            total |= (rows.end(side) < 0) & np.array([*map(names_total, map(text_of, values)), False])[codes]
        if self.step is not None:
            codes, values = table.labels(self.fields["period"], rows=rows.at)
            total |= np.array([is_total(text_of(value)) for value in values] + [False])[codes]
        if total.any():
            dropped = f"{counted(int(total.sum()), 'row')} of totals"
            table.note(f"{table.name}: left out {dropped}, starting with {table.features(rows.at[total])}.")
            self.left_out.append(dropped)

        has_flow = np.abs(rows.values) > 0
        must_match = has_flow if self.IS_FOR_FIT else has_flow & ~no_origin & ~no_destination

        def leave_out(which: np.ndarray, cause: str, fix: str) -> None:
            values = rows.values[which]
            flow = float(np.nansum(np.maximum(values, 0) if self.IS_FOR_FIT else np.abs(values)))
            share = f" ({flow / (flow + matched):.1%} of all)" if flow > 0 and matched >= 0 else ""
            size = f"{counted(len(values), 'row')} with {flow_amount(flow, self.given.flow_unit())}{share}"
            if self.given.choice("unmatched") == "error" and must_match[which].any():
                raise InputError(
                    f"{table.name}: {size} cannot be matched: {cause}. "
                    f"{fix}, or set UNMATCHED=skip to leave those rows out."
                )
            table.note(f"{table.name}: left out {size}: {cause}.")
            self.left_out.append(f"{size}, unmatched")

        placed = ~total & (rows.i >= 0) & (rows.j >= 0)
        if (unplaced := ~total & ~placed).any():
            causes = [self._unknown_ids(side, *labels[side], unplaced & (rows.end(side) < 0)) for side in SIDES]
            leave_out(unplaced, "; ".join(filter(None, causes)), "Correct the ids or add the places")
        if (undated := placed & (rows.step < 0)).any():
            first = table.features(rows.at[undated])
            cause = f"field '{self.fields['period']}' is empty, starting with {first}"
            leave_out(undated, cause, "Give them a period")
        if (absent := placed & (rows.step >= 0) & (rows.values > 0)).any():
            leave_out(absent, self._absent_places(rows.select(absent)), "Add rows for those places and periods")

    def _unknown_ids(self, side: str, codes: np.ndarray, labels: list[object], which: np.ndarray) -> str:
        """Name the ids in the rows that a mask picks, the commonest first, and suggest what was meant."""
        if not which.any():
            return ""
        if side not in self.places:
            return f"field '{self.fields[side]}' is empty"
        places = self.places[side]
        counts = np.bincount(codes[which] + 1)
        ranked = [at - 1 for at in np.argsort(-counts, kind="stable").tolist() if counts[at]]
        names = [f"'{text_of(labels[at])}'" if at >= 0 else "(empty)" for at in ranked]
        similar = places.ids.resembling(labels[ranked[0]]) if ranked[0] >= 0 else None
        hint = f", which has '{similar}'" if similar else ""
        if any("\ufffd" in text_of(name) for name in [*names, *places.ids.values.tolist()]):
            hint += " (a file is not in UTF-8: save it so, or set the layer's encoding)"
        return f"field '{self.fields[side]}' holds {listing(names, 10)}, not found in {places.name}{hint}"

    def _absent_places(self, rows: Rows) -> str:
        """Name the places that have flow in a period in which they do not exist."""
        cases = []
        for step in np.unique(rows.step).tolist():
            period = self.periods[step] if self.periods else None
            for side in SIDES:
                places, named = self.places[side].at(period), np.unique(rows.end(side)[rows.step == step])
                when = "" if period is None else f" in {period.label}"
                absent = named[~places.exists[named]]
                ids, names = map(text_of, places.ids[absent].tolist()), places.given_names[absent].tolist()
                cases += [place + when for place in map(name_and_id, names, ids)]
        return f"the places have no row for {listing(list(dict.fromkeys(cases)), 10)}"
