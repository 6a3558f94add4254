"""Reads the fields of a table of observed and predicted values."""

import re
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from ...errors import InputError
from ...inputs import Table, text_of
from ...options import MAX_PERIODS
from ...wording import listing
from .no_data import no_data_codes

MAX_LEADS, MAX_TIMES, MAX_VALUE = 1000, 20 * MAX_PERIODS, 1e100
MAX_LEFT_OUT = 0.05  # If a larger share of the rows has an empty value, the note about it becomes a warning.
_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)")


@dataclass(frozen=True, eq=False)
class Grouping:
    """A field's distinct ``labels`` in order, and each row's position among them: -1 where the row has none."""

    name: str
    codes: np.ndarray
    labels: list[Any]

    def select(self, rows: np.ndarray) -> Self:
        """The grouping of some rows, without the labels that none of them has."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.labels)) > 0
        return replace(self, codes=(np.cumsum(used) - 1)[codes], labels=list(compress(self.labels, used)))


class InputColumns:
    """The fields of a table, kept for the rows that have every value, so that all models are scored on the same rows.

    ``rows`` holds those rows' labels in the table. ``summary``, ``notes`` and ``warnings`` say what was read.
    """

    def __init__(
        self, table: Table, observed: str, predicted: list[str], lead: str | None, time: str | None, by: list[str]
    ) -> None:
        self.name = table.frame.attrs.get("name") or "the table"
        self.observed_name = str(table.field(observed, "OBSERVED"))
        names = {str(table.field(name, "PREDICTED")): name for name in predicted}
        if not names:
            raise InputError("PREDICTED is empty. Choose at least one field of predictions.")
        if self.observed_name in names:
            raise InputError(f"{table.where(observed)} is both OBSERVED and PREDICTED. Take it out of PREDICTED.")
        table.check_rows()
        values = {field: _values(table, name) for field, name in ({self.observed_name: observed} | names).items()}
        if codes := no_data_codes(list(values.values())):
            values = {field: np.where(np.isin(each, codes), np.nan, each) for field, each in values.items()}
            marks = listing([f"{code:.10g}" for code in codes])
            table.note(f"{table.name}: {marks} is read as a code for no value, since it does not fit the others.")
        leads, times = _leads(table, lead) if lead else None, _times(table, time) if time else None
        empty = {field: np.isnan(numbers) for field, numbers in values.items()}
        empty |= {grouping.name: grouping.codes < 0 for grouping in (leads, times) if grouping}
        rows = np.flatnonzero(~np.any(list(empty.values()), axis=0))
        gaps = ", ".join(f"'{field}' in {mask.sum():,}" for field, mask in empty.items() if mask.any())
        if not len(rows):
            raise InputError(f"{table.name} has no row with every value. Empty: {gaps} of {len(table):,} rows.")
        self.rows = table.frame.index[rows]
        self.observed = values.pop(self.observed_name)[rows]
        self.predicted = {field: numbers[rows] for field, numbers in values.items()}
        self.lead, self.time = leads and leads.select(rows), times and times.select(rows)
        fields = {str(table.field(name, "BY")): name for name in by}
        lead_field = leads.name if leads else None
        self.by = [_groups(table, name).select(rows) for field, name in fields.items() if field != lead_field]
        self.notes = table.notes
        self.warnings: list[str] = []
        if gaps:
            share = f"{len(table) - len(rows):,} of {len(table):,} rows"
            note = f"{share} were left out for every model, because a value is empty: {gaps}."
            (self.warnings if 1 - len(rows) / len(table) > MAX_LEFT_OUT else self.notes).append(note)
        self.summary = {"Table": table.name, "Rows read": f"{len(table):,}", "Rows scored": f"{len(rows):,}"}
        for title, grouping in (("Leads", self.lead), ("Times", self.time)):
            if grouping:
                self.summary[title] = f"{len(grouping.labels):,}, from {grouping.labels[0]} to {grouping.labels[-1]}"


def _values(table: Table, name: str) -> np.ndarray:
    values = table.numbers(name).values
    huge = np.abs(values) > MAX_VALUE
    table.refuse(name, huge, values, f"past the limit of {MAX_VALUE:g}", "If they mark missing values, empty them.")
    return values


def _ordered(name: Any, codes: np.ndarray, labels: list[Any], keys: list[Any]) -> Grouping:
    """A grouping in the order of ``keys``, which has one for each label. Labels with the same key are merged."""
    first = dict(zip(reversed(keys), reversed(labels)))
    position = {key: at for at, key in enumerate(sorted(first))}
    return Grouping(str(name), np.array([*map(position.get, keys), -1])[codes], [first[key] for key in position])


def _leads(table: Table, name: str) -> Grouping:
    """Numbers, or numbers with one unit (``6h``, ``day 2``), or durations."""
    field, (codes, labels) = table.field(name, "LEAD"), table.labels(name)
    if len(labels) > MAX_LEADS:
        raise InputError(f"{table.where(name)} has {len(labels):,} leads, and the limit is {MAX_LEADS:,}. Round them.")
    if table.column(name).dtype.kind == "m":
        hours = [label / pd.Timedelta(hours=1) for label in labels]
        return _ordered(field, codes, [f"{value:g} h" for value in hours], hours)
    parts = [match for label in labels if (match := _NUMBERED.fullmatch(text_of(label)))]
    units = {(match[1], match[3]) for match in parts}
    if len(parts) == len(labels) and len(units) == 1 and units != {("", "")}:
        return _ordered(field, codes, [match[0] for match in parts], [float(match[2]) for match in parts])
    codes, numbers = pd.factorize(table.numbers(name).values)
    return _ordered(
        field, codes, (numbers if (numbers % 1).any() else numbers.astype(np.int64)).tolist(), numbers.tolist()
    )


def _times(table: Table, name: str) -> Grouping:
    if (count := table.column(name, "TIME").nunique()) > MAX_TIMES:
        raise InputError(f"{table.where(name)} has {count:,} times, and the limit is {MAX_TIMES:,}. Leave TIME out.")
    codes, periods = table.periods(name)
    return Grouping(str(table.field(name)), codes, [period.label for period in periods])


def _groups(table: Table, name: str) -> Grouping:
    """Labels as they are written, with 9 before 10. Empty values are a group too, the last."""
    codes, labels = table.labels(name)
    texts = [text_of(label) for label in labels]
    keys = [
        (0, match[1], float(match[2]), text) if (match := _NUMBERED.fullmatch(text)) else (0, text, 0.0, text)
        for text in texts
    ]
    labels = [text if isinstance(label, str) else label for label, text in zip(labels, texts)]
    return _ordered(table.field(name), np.where(codes < 0, len(labels), codes), [*labels, None], [*keys, (1,)])
