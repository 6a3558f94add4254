"""Finds the range of each withheld count in a table of flows, from its mark or from WITHHELD_BELOW."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..data import SIDES, Pairs, PeriodFlows, Withheld, pair_codes
from ..wording import amount, counted
from .flow_rows import Rows
from .flows import FlowTable

STEPS_BELOW_LIMIT = 10  # Flows that are no counts are taken in steps, of which the lowest limit has this many.
# A table that gives its zeros has far more of them than this share of its withheld counts. Fewer are oddities.
MIN_SHARE_OF_ZEROS = 0.02
MIN_SHARE_REPEATED = 0.05  # of the pairs. With fewer, repeated rows are oddities, and not parts that every pair has.


def withheld_as_zero(flows: FlowTable, rows: Rows) -> Rows:
    """``rows`` with their published values, which is 0 where one is withheld."""
    if not flows.marks.ranges:
        return rows
    return replace(rows, values=np.where(flows.marks.range_of(rows.at) >= 0, 0.0, rows.values))


def with_withheld(observed: list[PeriodFlows], flows: FlowTable, rows: Rows, listed_only: bool) -> list[PeriodFlows]:
    """The periods, with the ranges of their withheld counts. ``rows`` must include those that are zero.

    An upper limit alone, as in ``<5``, includes 0 unless the table shows its zeros. It shows them by listing them, or
    by leaving their rows out where absent rows are not withheld too.
    """
    if not flows.marks.ranges:
        return observed
    rows = rows.select(~np.isnan(rows.values))
    below = None if listed_only else flows.marks.below
    numbers = flows.marks.range_of(rows.at)
    if below is None and (numbers < 0).all():
        return observed
    parts = list(rows.by_step(len(observed)))
    per_pair = [0 if listed_only else _rows_per_pair(flows, *each) for each in zip(observed, parts, strict=True)]
    absent = sum(map(_count_absent, observed, parts, per_pair))
    zeros = np.count_nonzero((rows.values == 0) & (numbers < 0)) + (0 if below else absent)
    shows_zeros = zeros > MIN_SHARE_OF_ZEROS * (np.count_nonzero(numbers >= 0) + (absent if below else 0))

    unit = _unit(rows.values, [each.high for each in flows.marks.ranges])
    highs = np.array([each.high - unit * each.excludes_high for each in flows.marks.ranges])
    lows = np.minimum([unit * shows_zeros if each.low is None else each.low for each in flows.marks.ranges], highs)
    of_absent = (float(lows[0]), float(highs[0])) if below else (0.0, 0.0)
    if any(each.low is None for each in flows.marks.ranges):
        flows.table.note(
            f"{flows.table.name} shows which flows are zero, so a count that is only said to be below a limit is taken "
            "to be above zero."
            if shows_zeros
            else f"{flows.table.name} does not show which flows are zero, so a count below a limit may be zero."
        )

    def with_ranges(period: PeriodFlows, part: Rows, rows_per_pair: int) -> PeriodFlows:
        shape = period.snapshot.shape
        codes = pair_codes(part.i, part.j, shape[1])
        order = np.argsort(codes, kind="stable")
        number, values = flows.marks.range_of(part.at[order]), part.values[order]
        if below is None and (number < 0).all():
            return period
        low, high = (np.where(number >= 0, ends[number], values) for ends in (lows, highs))
        withheld = Withheld(shape, codes[order], low, high, number >= 0, rows_per_pair, of_absent, unit)
        segments = {
            name: with_ranges(
                period.segments[name], own, rows_per_pair and _rows_per_pair(flows, period.segments[name], own)
            )
            for name, own in _by_segment(flows, period, part).items()
        }
        return replace(period, withheld=withheld, segments=segments)

    return list(map(with_ranges, observed, parts, per_pair))


def _unit(published: np.ndarray, limits: list[float]) -> float:
    """The step between the values that a withheld flow can have. It is 1 for counts."""
    flows = published[published > 0]
    are_counts = 2 * np.count_nonzero(flows % 1) <= len(flows) and all(each % 1 == 0 and each > 1 for each in limits)
    return 1.0 if are_counts else min(limits) / STEPS_BELOW_LIMIT


def _by_segment(flows: FlowTable, period: PeriodFlows, rows: Rows) -> dict[str, Rows]:
    """The rows of each of a period's segments."""
    if (segments := flows.segments) is None:
        return {}
    return {name: rows.select(segments.of_row[rows.at] == segments.names.index(name)) for name in period.segments}


def _rows_per_pair(flows: FlowTable, period: PeriodFlows, rows: Rows) -> int:
    """How many rows a pair has if none is absent."""
    if parts := _by_segment(flows, period, rows):
        return sum(_rows_per_pair(flows, period.segments[name], own) for name, own in parts.items())
    counts = np.unique(pair_codes(rows.i, rows.j, period.snapshot.shape[1]), return_counts=True)[1]
    return int(counts.max()) if np.count_nonzero(counts > 1) > MIN_SHARE_REPEATED * len(counts) else 1


def _count_absent(period: PeriodFlows, rows: Rows, rows_per_pair: int) -> int:
    """How many rows are absent between places that the table has."""
    snapshot = period.snapshot
    origins, destinations = (np.bincount(rows.end(side), minlength=len(snapshot.side(side))) > 0 for side in SIDES)
    pairs = sum(snapshot.map(partial(_count_usable, period, origins, destinations)))
    return max(rows_per_pair * pairs - _count_usable(period, origins, destinations, Pairs(snapshot, rows.i, rows.j)), 0)


def _count_usable(period: PeriodFlows, origins: np.ndarray, destinations: np.ndarray, pairs: Pairs) -> int:
    return int(np.count_nonzero(period.usable(pairs) & origins[pairs.i] & destinations[pairs.j]))


def describe_withheld(observed: list[PeriodFlows], flows: FlowTable) -> dict[str, str]:
    """The lines of the summary about withheld counts, if there are any."""
    withheld = [period.withheld for period in observed if period.withheld is not None]
    lines = {}
    if marked := sum(int(each.is_withheld.sum()) for each in withheld):
        low = min(each.low.min(where=each.is_withheld, initial=np.inf) for each in withheld)
        high = max(each.high.max(where=each.is_withheld, initial=0) for each in withheld)
        marks = f" ({flows.marks.withheld})" if flows.marks.withheld else ""
        lines["Withheld counts"] = f"{counted(marked, 'row')}{marks}, known to lie between {low:g} and {high:g}"
    if withheld and withheld[0].absent[1]:
        (low, high), parts = withheld[0].absent, max(each.rows_per_pair for each in withheld)
        each_of = f", for each of the {parts:,} rows that a pair can have" if parts > 1 else ""
        lines["Pairs with no row"] = f"a withheld count from {low:g} to {high:g}{each_of}"
    return lines


def published_below_limit(flows: FlowTable, rows: Rows) -> list[str]:
    """Warn of published flows that WITHHELD_BELOW says would have been withheld."""
    limit = flows.marks.below
    if limit is None or not (small := (rows.values > 0) & (rows.values < limit)).any():
        return []
    return [
        f"WITHHELD_BELOW is {amount(limit)}, but {flows.table.name} has a smaller flow in "
        f"{counted(int(small.sum()), 'row')}, starting with {flows.table.features(rows.at[small], flows.values)}. "
        "If the limit is lower than that, too much flow is estimated for the withheld counts."
    ]
