"""One period's flows for the tools that need no model: flow lines, catchments and the export of a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data import PairTable, pair_codes
from ..errors import InputError
from ..options import ALL_PERIODS, CUT_FIELD
from ..wording import counted, listing
from .flows import FlowTable
from .keywords import Keywords
from .parsing import Ids, Period, select, text_of
from .parsing.cells import is_plain_total
from .parsing.id_parts import SEPARATOR
from .parsing.periods import parse_period
from .places import PlaceTable


@dataclass
class FlowList:
    """One period's flows. A pair's rows are summed, and an unknown flow is NaN."""

    name: str  # opens a message
    field: str
    origins: Ids
    destinations: Ids
    pairs: PairTable
    period: Period | None
    listed: np.ndarray  # the code of each row's pair, in the order of the table
    is_cut: bool  # whether the table is lines that MAX_LINES cut short


def read_flow_list(flows: pd.DataFrame, places: Mapping[str, PlaceTable] | None = None, /, **keywords: Any) -> FlowList:
    """The flows of ``period``, by default the last. With no ``flow_period``, those of all rows.

    ``keywords`` are those of ``keywords.FLOW_LIST``. The fields default to ``origin``, ``destination``, and
    ``predicted`` or ``flow``; with neither of those, each row is one trip. On a side that has ``places``, the ids are
    matched to them. On any other, the ids are those that the table holds.
    """
    if is_all_periods(keywords.get("period")):
        raise InputError(f"PERIOD={ALL_PERIODS} is only for flow lines. To sum all periods, leave FLOW_PERIOD out.")
    return read_flow_lists(flows, places, **keywords)[0]


def is_all_periods(period: Any) -> bool:
    """Whether a typed period asks for each period in turn."""
    return text_of(period).lower() == ALL_PERIODS


def read_flow_lists(
    flows: pd.DataFrame, places: Mapping[str, PlaceTable] | None = None, /, **keywords: Any
) -> list[FlowList]:
    """As ``read_flow_list``, but with a list for each period if ``period`` is "all"."""
    given = Keywords({"flows": flows, "flow_origin": "origin", "flow_destination": "destination"} | keywords)
    reader = _ChosenPeriods(given, places or {}, [])
    table, field = reader.table, reader.value_field
    rows = reader.rows({}, keep_zeros=True)
    origins, destinations = reader.ids["origin"], reader.ids["destination"]
    periods: list[Period | None] = [*reader.periods[-1 if reader.step is None else 0 :]] or [None]
    lists, is_cut = [], table.find(CUT_FIELD) is not None
    for period, part in zip(periods, rows.by_step(len(periods)), strict=True):
        pairs, unknown = part.summed((len(origins), len(destinations)), table)
        if len(unknown):
            values = np.r_[pairs.values, np.full(len(unknown), np.nan)]
            pairs = PairTable.summed(pairs.shape, np.r_[pairs.codes, unknown.codes], values)
        listed = pair_codes(part.i, part.j, len(destinations))
        lists.append(FlowList(table.name, str(field or "flow"), origins, destinations, pairs, period, listed, is_cut))
    count = sum(len(each.pairs) for each in lists)
    if field is not None:
        table.note(f"The flows are those of the field '{field}'.")
        if count < len(rows.at):
            advice = "" if reader.periods else " If they are of several periods, FLOW_PERIOD keeps those apart."
            table.note(f"{counted(len(rows.at), 'row')} were summed into {counted(count, 'pair')}.{advice}")
    table.log_notes()
    if not count:
        raise InputError(f"{table.name} has no row with both a known origin and a known destination. Check the ids.")
    return lists


class _ChosenPeriods(FlowTable):
    """A table of flows of which one period or each is wanted, and which may have no places to match a side's ids to."""

    DEFAULT_VALUE_FIELDS = ("predicted", "flow")
    IS_FOR_FIT = False

    def _choose_periods(self, field: str | None) -> None:
        table, typed = self.table, self.given.get("period")
        if field is None:
            if typed is not None:
                raise InputError("PERIOD needs FLOW_PERIOD, the field with each flow's period.")
            return
        if is_all_periods(typed):
            self._keep_periods_apart(field, "as_is", None, None)
            return
        codes, periods = table.periods(field, "FLOW_PERIOD")
        steps, self.periods = np.r_[np.full(len(periods) - 1, -1), 0], periods[-1:]
        if typed is not None:
            order = table.notation.date_order
            parse_period(typed, "PERIOD", periods, order)  # If it cannot be read, that is the error to give.
            try:
                steps, self.periods = select(periods, "as_is", typed, typed, table.where(field), table.notes, order)
            except InputError as error:
                labels = listing([each.label for each in periods], 12)
                raise InputError(f"PERIOD is '{typed}', but {table.where(field)} holds {labels}.") from error
        table.note(f"The flows are those of {listing([each.label for each in self.periods])} (PERIOD).")
        if undated := int((codes < 0).sum()):
            table.note(f"{table.name}: left out {counted(undated, 'row')} with no period.")
        self.wanted = np.append(steps >= 0, False)[codes]

    def _find(self, side: str, rows: np.ndarray | None) -> np.ndarray:
        if side in self.places:
            return super()._find(side, rows)
        codes, labels = self.table.labels(self.fields[side], rows=rows)
        self.ids[side] = Ids.of(
            [label for label in labels if not any(map(is_plain_total, text_of(label).split(SEPARATOR)))]
        )
        return np.append(self.ids[side].find(labels), -1)[codes]
