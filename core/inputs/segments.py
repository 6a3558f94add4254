"""Tells which segment each row of flows is in, such as its mode of travel or its age group."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..options import ALL_SEGMENTS, MAX_SEGMENTS
from ..wording import amount, counted, listing
from .breakdowns import counted_twice
from .parsing import Table, text_of

NO_SEGMENT = "(empty)"  # the name of the segment of the rows that name none
_ROUNDING = 1e-9  # of a total


@dataclass
class Segments:
    """The ``names`` of the segments in the ``field`` of a ``table``, and each row's position among them."""

    table: Table
    field: Any
    names: list[str]
    of_row: np.ndarray
    total: str | None = None  # the name of the one that ``rows_of_total`` has found

    @classmethod
    def read(cls, table: Table, name: str, taken: Sequence[Any]) -> Segments:
        """The segments of the field ``name``, numbers first and in their order. ``taken`` fields have other roles."""
        field = table.field(name, "FLOW_SEGMENT")
        if field in taken:
            raise InputError(
                f"{table.where(field)} is FLOW_SEGMENT, but also holds the flows' places, size or period. Choose a "
                "field such as the mode of travel."
            )
        codes, labels = table.labels(field)
        if len(labels) > MAX_SEGMENTS:
            raise InputError(
                f"{table.where(field)} holds {len(labels):,} segments ({listing(labels)}), and the limit is "
                f"{MAX_SEGMENTS}, since each gets a model. Group them, such as ages into bands, or filter the flows."
            )
        if not labels:
            raise InputError(f"{table.where(field)} is empty in every row. Choose another FLOW_SEGMENT, or none.")
        texts = [*map(text_of, labels), NO_SEGMENT]  # An empty cell has the code -1.
        names = sorted({texts[code] for code in np.unique(codes)}, key=_natural_order)
        position = np.array([names.index(text) if text in names else -1 for text in texts], np.int8)
        return cls(table, field, names, position[codes])

    def within(self, pair_numbers: np.ndarray, at: np.ndarray) -> np.ndarray:
        """A number from 0 for each of the rows ``at``, which those of one segment and one of ``pair_numbers`` share."""
        return pd.factorize(pair_numbers.astype(np.int64) * len(self.names) + self.of_row[at])[0]

    def rows_of_total(self, at: np.ndarray, values: np.ndarray, pair_numbers: Callable[[], np.ndarray]) -> np.ndarray:
        """Which of the rows ``at`` are in a segment such as Total, which only repeats the others."""
        segment, where = self.of_row[at], self.table.where(self.field)
        found = counted_twice(segment.astype(np.intp), self.names, values, pair_numbers, where)
        if found is None:
            return np.zeros(len(at), bool)
        is_total, self.total = segment == self.names.index(found[1]), found[1]
        total, parts = np.nansum(values[is_total]), np.nansum(values[~is_total])
        rest = f" It is {amount(total - parts)} more than they add up to, and that flow is in no segment."
        self.table.note(
            f"{where}: '{found[1]}' is the total of the other segments, so it was left out."
            + (rest if total - parts > _ROUNDING * total else "")
        )
        return is_total

    def with_flow(self, flows: dict[str, float]) -> list[str]:
        """The names of the segments that have any of their ``flows`` to fit a model on."""
        names, where = [name for name in self.names if flows.get(name, 0) > 0], self.table.where(self.field)
        if ALL_SEGMENTS in names:
            raise InputError(
                f"{where} has a segment '{ALL_SEGMENTS}' that is not the total of the others. The results use that "
                "name for all segments together, so rename it or filter it out."
            )
        if empty := [name for name, flow in flows.items() if not flow > 0 and name != self.total]:
            self.table.note(f"{where}: left out {counted(len(empty), 'segment')} with no flow: {listing(empty)}.")
        if NO_SEGMENT in names:
            self.table.note(f"{where} is empty for a flow of {amount(flows[NO_SEGMENT])}, the segment {NO_SEGMENT}.")
        return names


def _natural_order(name: str) -> tuple[float, str]:
    """A key that puts 5 before 10, and the band 5-9 before 10-14."""
    digits = len(name) - len(name.lstrip("0123456789"))
    return float(name[:digits] or np.inf), name.casefold()


def made_long(table: Table, fields: dict[str, Any]) -> dict[str, Any]:
    """Give a wide ``table``, with a field of flows for each segment, a row for each. Returns its ``fields`` by role.

    Rows keep their index, so that messages still name the user's features.
    """
    for role in ("segment", "value"):
        if role in fields:
            raise InputError(
                f"FLOW_SEGMENT_FIELDS gives the flows and their segments, so leave FLOW_{role.upper()} out."
            )
    wide = list(dict.fromkeys(table.field(name, "FLOW_SEGMENT_FIELDS") for name in fields["segment_fields"]))
    if len(wide) > MAX_SEGMENTS:
        raise InputError(f"FLOW_SEGMENT_FIELDS names {len(wide):,} fields, and the limit is {MAX_SEGMENTS}.")
    if taken := [name for name in wide if name in (fields["origin"], fields["destination"], fields.get("period"))]:
        raise InputError(f"{table.where(taken[0])} holds places or periods. Leave it out of FLOW_SEGMENT_FIELDS.")
    segment, value, frame = "FLOW_SEGMENT_FIELDS", " or ".join(map(str, wide)), table.frame
    others = frame.drop(columns=wide)
    table.frame = pd.concat([others.assign(**{segment: str(name), value: frame[name]}) for name in wide])
    return {role: name for role, name in fields.items() if role != "segment_fields"} | {
        "segment": segment,
        "value": value,
    }
