"""Choosing the periods of the flows, and grouping them into longer ones."""

from itertools import pairwise
from typing import Any

import numpy as np

from ...data.calendar import DAY, HOUR, WEEK, floored
from ...errors import InputError
from ...wording import listing
from .cells import factorize
from .periods import Period, mixed_lengths, parse_period, period_from
from .tables import Table
from .timeline import first_day, in_calendar, month_of, standard_label
from .timestamps import choose_unit, grouped, read_moments

_DAYS = {"hour": HOUR, "day": DAY, "week": WEEK}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MIN_SHARE_OF_DAYS = 0.8  # A week with fewer than this share of the usual number of recorded days is incomplete.


def flow_periods(
    table: Table, field: str, unit: str, first: Any, last: Any
) -> tuple[np.ndarray, list[Period], np.ndarray, list[Period]]:
    """Each row's position among the field's own periods, those periods, and what ``select`` makes of them.

    Timestamps have hours or days as their own periods. With the ``unit`` as_is, one is chosen for them.
    """
    column, where, incomplete = table.column(field, "FLOW_PERIOD"), table.where(field), list[Period]()
    codes, distinct = factorize(column, where)
    moments = read_moments(distinct, where, table.notes, table.notation.date_order)
    if moments is not None:
        moments = np.append(moments, np.nan)[codes]
        unit = choose_unit(moments, where, table.notes) if unit == "as_is" else unit
    if moments is None or unit == "as_is":
        if unit == "hour":
            raise InputError(
                f"{where} has no times of day, so PERIOD_UNIT cannot be hour. If the hour is in another field, join "
                "the two in one, as in 2025-08-01 17:00."
            )
        codes, periods = table.as_periods(field, codes, distinct)
    else:
        codes, periods, incomplete = grouped(moments, HOUR if unit == "hour" else DAY)
        unit = "as_is" if unit in ("hour", "day") else unit
    steps, chosen = select(periods, unit, first, last, where, table.notes, table.notation.date_order)
    whole = np.array([period not in incomplete for period in chosen])
    if whole.any() and not whole.all():
        partial = listing([period.label for period in chosen if period in incomplete])
        table.note(f"Left out as incomplete, since the records start or end within it: {partial}.")
        steps, chosen = _only(whole, steps, chosen)
    return codes, periods, steps, chosen


def _only(kept: np.ndarray, steps: np.ndarray, periods: list[Period]) -> tuple[np.ndarray, list[Period]]:
    """``steps`` and their ``periods``, with -1 for those that a mask does not keep."""
    return np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[steps], [periods[at] for at in np.flatnonzero(kept)]


def select(
    periods: list[Period], unit: str, first: Any, last: Any, where: str, notes: list[str], date_order: str = "auto"
) -> tuple[np.ndarray, list[Period]]:
    """Each period's step, or -1 where it is left out, and the periods of those steps."""
    kept = np.ones(len(periods), bool)
    if first is not None:
        bound = parse_period(first, "FIRST_PERIOD", periods, date_order)
        kept &= [period.start >= bound.start or period.overlaps(bound) for period in periods]
    if last is not None:
        bound = parse_period(last, "LAST_PERIOD", periods, date_order)
        kept &= [period.start <= bound.start or period.overlaps(bound) for period in periods]
    if not kept.any():
        raise InputError(
            f"{where} runs from {periods[0].label} to {periods[-1].label}, "
            "and FIRST_PERIOD and LAST_PERIOD leave none of it."
        )
    steps = np.full(len(periods), -1)
    chosen = [period for period, keep in zip(periods, kept, strict=True) if keep]
    if unit != "as_is":
        steps[kept], groups = _group(chosen, unit, where, notes)
        return steps, groups
    for one, other in pairwise(chosen):
        if one.months != other.months and one.overlaps(other):
            raise mixed_lengths(where, one, other)
    steps[kept] = np.arange(len(chosen))
    return steps, chosen


def _group(periods: list[Period], unit: str, where: str, notes: list[str]) -> tuple[np.ndarray, list[Period]]:
    """Each period's day, week, month, quarter or year as a step, -1 where that is incomplete, and the complete ones."""
    length = _MONTHS.get(unit, 0)
    for period in periods:
        is_too_long = period.months > length or (unit == "day" and period.end - period.start > 2 / 30)
        if (not period.day and (is_too_long or not in_calendar(period))) or (is_too_long and not length):
            raise InputError(f"{where}: '{period.label}' is no date within a {unit}. Set PERIOD_UNIT to as_is.")
    if length:
        starts, steps = np.unique([month_of(period) // length * length for period in periods], return_inverse=True)
        groups = [Period(standard_label(start, length), start, start + length) for start in starts.tolist()]
        days = first_day(groups[0].start), first_day(groups[-1].end)
    else:
        starts, steps = np.unique(floored(np.array([each.day for each in periods]), _DAYS[unit]), return_inverse=True)
        groups = [period_from(start, _DAYS[unit]) for start in starts.tolist()]
        days = starts[0], starts[-1] + _DAYS[unit]

    # A group is incomplete if, at the data's own rhythm, another period would have fitted at its outer end.
    if all(period.months for period in periods):
        times, edges = np.array([period.start for period in periods]), (groups[0].start, groups[-1].end)
        gap = max(periods[0].months, np.diff(times).min() if len(times) > 1 else 0)
    else:
        times = np.unique([int(period.day) or first_day(period.start) for period in periods])
        edges = days
        gap = min(np.diff(times).max(), 4 * np.median(np.diff(times))) if len(times) > 1 else 1
    whole = np.ones(len(groups), bool)
    whole[0] &= times[0] - gap < edges[0]
    whole[-1] &= times[-1] + gap >= edges[1]
    if unit == "week":
        recorded = np.bincount(steps)
        whole &= recorded >= _MIN_SHARE_OF_DAYS * np.quantile(recorded, 0.25)
    partial = listing([group.label for group, keep in zip(groups, whole, strict=True) if not keep])
    extent = f"the flows run from {periods[0].label} to {periods[-1].label}"
    if not whole.any():
        raise InputError(f"{where}: no {unit} is complete, as {extent}. Choose a shorter PERIOD_UNIT.")
    if partial:
        notes.append(f"Left out as an incomplete {unit}: {partial} ({extent}).")
    return _only(whole, steps, groups)
