"""What the results of ``predict``, ``scenario`` and ``allocate`` have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ...data import SIDES, Columns, Pairs, Predictor, Snapshot, largest, line_table, ratio, travel_terms
from ...errors import InputError
from ...options import CUT_FIELD, TIME_FIELDS, one_of
from ...wording import counted, flow_amount
from .segments import by_segment, labelled, stacked


class FlowSums(NamedTuple):
    """The quantities that add up over a place's pairs: each pair's own values, or their sums for each place."""

    flow: np.ndarray
    travel: np.ndarray  # flow × trip length
    flow_with_length: np.ndarray  # the flow that does not go to remote destinations
    # Only a forecast with new places has these. See ``Intervals.totals``.
    squared_margin_below: np.ndarray = np.empty(0)
    squared_margin_above: np.ndarray = np.empty(0)

    def by_place(self, place: np.ndarray, places: int) -> FlowSums:
        """The sums of pairs' values, given each pair's ``place`` and the number of ``places``."""
        return FlowSums(*(np.bincount(place, values, places) if len(values) else np.zeros(places) for values in self))

    @property
    def mean_distance(self) -> np.ndarray:
        """Each place's mean trip length, or NaN if it has no trips."""
        return ratio(self.travel, self.flow_with_length)


SumsBySideAndFlow = dict[tuple[str, str], FlowSums]


class FlowResult:
    """A snapshot's flows, as tables. A subclass gives their columns in ``_pair_fields`` and ``_place_fields``.

    The constructor makes one pass over the blocks of pairs, and keeps only each place's sums and the largest pairs. The
    table of all pairs may not fit in memory, so it is computed again if it is asked for.

    Attributes
    ----------
    lines, pairs, origin_totals, destination_totals : DataFrame
        The largest pairs, all pairs in reach, and a row for each place.
    period : int, float, str or None
        The label of the period that the flows are for.
    size : int
        The number of pairs in reach.
    notes, warnings : list of str
        What the run found and handled, and reasons to doubt its result.
    segments : dict
        Each segment's own result, if the model has any. The tables then have a column ``segment``, and no row for all
        segments, so that nothing is counted twice.
    together : result
        The same tables for the sum of all segments.
    """

    FLOWS: ClassVar[tuple[str, ...]] = ("predicted",)  # the columns that are summed for each place

    def __init__(
        self, snapshot: Snapshot, flows: Predictor, max_lines: int, notes: list[str], warnings: list[str]
    ) -> None:
        self.snapshot, self.period, self.notes, self.warnings = snapshot, snapshot.period, list(notes), list(warnings)
        self._flows, self.size = flows, 0
        self.segments: Mapping[str, Self] = {}
        self._together: Self | None = None
        self._sums: SumsBySideAndFlow = {}
        self._lines = largest(self._summed_blocks(), max_lines)
        if not self.size:
            raise InputError("No origin has a destination in reach. Check the positions, COSTS and MAX_DISTANCE.")
        if self.size > max_lines:
            share = ratio(self._lines["predicted"].sum(), self.total(), otherwise=0)
            self.notes.append(
                f"The lines are the largest {max_lines:,} of {self.size:,} pairs (MAX_LINES). They carry {share:.1%} "
                "of the predicted flow."
            )

    def with_segments(self, segments: Mapping[str, Self]) -> Self:
        """This result, which is the sum of those of ``segments``, with its tables by segment."""
        if not segments:
            return self
        self.notes += by_segment({name: each.notes for name, each in segments.items()}, self.notes)
        self.warnings += by_segment({name: each.warnings for name, each in segments.items()}, self.warnings)
        split = copy(self)
        split.segments, split._together = segments, self
        for table in ("lines", "pairs", "origin_totals", "destination_totals"):
            vars(split).pop(table, None)
        return split

    @property
    def together(self) -> Self:
        """The result for all segments together, whose tables have no column ``segment``."""
        return self._together or self

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.subject}; {self._outcome()}>"

    def _outcome(self) -> str:
        return f"{flow_amount(self.total(), self.snapshot.flow_unit)} on {counted(self.size, 'pair')}"

    def _columns(self, block: Pairs) -> Columns:
        """A block's pairs as flat columns: ``i``, ``j``, ``distance``, the ``FLOWS``, and the ``size`` to rank by."""
        at = np.flatnonzero(block.valid)
        (i, j), predicted = block.ends(at), self._flows(block).take(at)
        return {"i": i, "j": j, "distance": block.trip_length.take(at), "predicted": predicted, "size": predicted}

    def _pair_fields(self, columns: Columns) -> Columns:
        """The fields that the tables show for some pairs. The sums of all places are known by then."""
        raise NotImplementedError

    def _place_fields(self, side: str) -> Columns:
        """The fields that the tables show for the places of one side."""
        raise NotImplementedError

    def _values_to_sum(self, columns: Columns, flow: str) -> FlowSums:
        """The pairs' values for one of the ``FLOWS``, which may have a column of distances of its own."""
        distance = columns.get(f"{flow}_distance", columns["distance"])
        return FlowSums(columns[flow], *travel_terms(columns[flow], distance))

    def _sum_block(self, block: Pairs) -> tuple[Columns, SumsBySideAndFlow]:
        """A block's columns, and its part of each place's sums. This may run on any thread."""
        columns, sums = self._columns(block), {}
        for flow in self.FLOWS:
            values = self._values_to_sum(columns, flow)
            for side, end, places in zip(SIDES, "ij", self.snapshot.shape, strict=True):
                sums[side, flow] = values.by_place(columns[end], places)
        return columns, sums

    def _summed_blocks(self) -> Iterator[Columns]:
        """Yield each block's columns, and add it to ``size`` and ``_sums`` on the way."""
        for columns, sums in self.snapshot.map(self._sum_block, progress=True):
            self.size += len(columns["i"])
            for key, part in sums.items():
                self._sums[key] = FlowSums(*map(np.add, self._sums[key], part)) if key in self._sums else part
            yield columns

    def total(self, flow: str = "predicted") -> float:
        """The sum over all pairs. In a scenario, ``flow`` may also be ``baseline``."""
        return float(self._sums["origin", one_of("flow", flow, self.FLOWS)].flow.sum())

    def mean_distance(self, flow: str = "predicted") -> float:
        """The mean distance or cost of a trip. Trips to remote destinations are left out."""
        sums = self._sums["origin", one_of("flow", flow, self.FLOWS)]
        return float(ratio(sums.travel.sum(), sums.flow_with_length.sum()))

    @property
    def subject(self) -> str:
        """The numbers of places and the period, in words."""
        places = ", ".join(counted(self.listed_places(side).sum(), side) for side in SIDES)
        return places if self.period is None else f"{places}, period {self.period}"

    def _table(self, columns: Columns) -> pd.DataFrame:
        fields = {"distance": columns["distance"], **self._pair_fields(columns)}
        return line_table(self.snapshot, columns["i"], columns["j"], fields)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Up to ``max_lines`` of the largest pairs, with their ends' positions."""
        if self.segments:
            return stacked({name: each.lines for name, each in self.segments.items()})
        table = self._table(self._lines)
        return table.assign(**{CUT_FIELD: self.size}) if len(table) < self.size else table

    def pair_chunks(self) -> Iterator[pd.DataFrame]:
        """``pairs`` in pieces, for tables too large for memory."""
        if self.segments:
            return (table for name, each in self.segments.items() for table in labelled(name, each.pair_chunks()))
        tables = self.snapshot.map(lambda block: self._table(self._columns(block)), progress=True)
        return (
            table.drop(columns=["_lon0", "_lat0", "_lon1", "_lat1", *TIME_FIELDS], errors="ignore")
            for table in tables
            if len(table)
        )

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every pair in reach."""
        return pd.concat(self.pair_chunks(), ignore_index=True)

    def listed_places(self, side: str) -> np.ndarray:
        """Which of the snapshot's places have a row in the table of a side's totals."""
        return self.snapshot.side(side).exists

    def _place_table(self, side: str) -> pd.DataFrame:
        if self.segments:
            return stacked({name: each._place_table(side) for name, each in self.segments.items()})
        places = self.snapshot.side(side)
        table = pd.DataFrame({"id": places.ids, **self._place_fields(side), "_lon": places.lon, "_lat": places.lat})
        table = table.assign(**places.name_field())
        if "baseline" in self.FLOWS:  # A scenario's totals are read back to be compared, so they carry their units.
            table = table.assign(flow_unit=self.snapshot.flow_unit, cost_unit=self.snapshot.travel_costs.unit)
        return table[self.listed_places(side)].reset_index(drop=True)

    @cached_property
    def origin_totals(self) -> pd.DataFrame:
        """A row for each origin."""
        return self._place_table("origin")

    @cached_property
    def destination_totals(self) -> pd.DataFrame:
        """A row for each destination."""
        return self._place_table("destination")
