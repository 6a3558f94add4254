"""A table as someone saved it: its header, its real rows, and its fields as numbers, labels or periods."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ... import options
from ...errors import InputError
from ...runtime import log
from ...wording import counted, listing
from .cells import factorize, is_total, row_name, text_of
from .headers import TOP_ROWS, find_header, folded, is_by_position, matching
from .ids import Ids
from .numbers import DECIMAL_MARKS, Numbers, decimal_marks, describe_marks, parse_numbers, without_negative_codes
from .other_rows import POSITION_COLUMNS, closing_row, empty_rows, repeated_headers
from .periods import Period, parse_periods

_MAX_CLOSING_ROWS = 30  # of totals and footnotes


@dataclass(frozen=True)
class Notation:
    """DECIMAL_MARK and DATE_ORDER: how to read 1.234 and 03/04/2018 where their own column does not show it."""

    decimal_mark: str = "auto"
    date_order: str = "auto"

    def __post_init__(self) -> None:
        options.check_choice("decimal_mark", self.decimal_mark, options.DECIMAL_MARK)
        options.check_choice("date_order", self.date_order, options.DATE_ORDER)


class Table:
    """A DataFrame that was given as the parameter ``layer``, such as ``FLOWS``.

    ``fields`` are the names that will be asked for: they find the header where title rows stand above it. The
    ``other_rows`` are dropped. ``frame`` keeps the index, so messages name the user's features.

    The frame's ``attrs`` may say where it came from:

    name, row_noun
        What messages call the layer, and what its index counts, such as ``line``.
    aliases
        Other names of the fields that have some, such as the lower of two headings.
    name_length
        The length to which the file's format cuts the names of fields.
    decimal_mark
        The mark that the user set on the layer.
    outlines
        The ``Outlines`` of the layer's polygons.
    """

    def __init__(
        self,
        frame: Any,
        layer: str,
        fields: Iterable[str | None] = (),
        notes: list[str] | None = None,
        notation: Notation | None = None,
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{layer} must be a DataFrame or a GeoDataFrame, not {type(frame).__name__}.")
        self.notation = notation or Notation()
        self.name = f"Layer '{frame.attrs['name']}' ({layer})" if frame.attrs.get("name") else f"Layer {layer}"
        self.notes = [] if notes is None else notes
        self.mark = DECIMAL_MARKS[self.notation.decimal_mark] or DECIMAL_MARKS[frame.attrs.get("decimal_mark", "auto")]
        self._aliases = frame.attrs.get("aliases", {})
        self.frame = frame
        wanted = {folded(name) for name in fields if name is not None}
        indexed = [name for name in frame.index.names if name and folded(name) in wanted and name not in frame.columns]
        if indexed:
            self.frame = frame.reset_index(indexed)
        self._find_header(wanted)
        self._drop_other_rows()

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def fields(self) -> list[Any]:
        """The user's own fields."""
        return [name for name in self.frame.columns.tolist() if name not in POSITION_COLUMNS]

    def note(self, text: str) -> None:
        """Tell the user something, once."""
        if text and text not in self.notes:
            self.notes.append(text)

    def log_notes(self) -> None:
        """Put the notes in the log, for a tool whose result has no notes of its own."""
        for note in self.notes:
            log(note)

    def find(self, *names: str) -> Any:
        """The field with the first of ``names`` that there is, whatever its letter case or padding; else None."""
        every = self.frame.columns.tolist()
        for name in names:
            columns = [each for each in every if each == name or each not in POSITION_COLUMNS]
            found = matching(name, columns, self._aliases) or self._cut_short(name)
            if len(set(found)) > 1:
                raise InputError(
                    f"{self.name}: '{name}' could be any of the fields {listing(found)}. Name one in full."
                )
            if len(found) > 1:
                raise InputError(f"{self.name} has {len(found)} fields called '{name}'. Rename all but one.")
            if found:
                return found[0]
        return None

    def has(self, names: list[str]) -> bool:
        """Whether there are any ``names``, and a field for each."""
        return bool(names) and all(self.find(name) is not None for name in names)

    def field(self, name: str | None, parameter: str = "") -> Any:
        """As ``find``, but a field that is not there is an error. ``parameter`` is the input that named it."""
        found = None if name is None else self.find(name)
        if found is not None:
            return found
        fields = self.fields
        message = (
            f"{self.name}: {parameter or 'a field name'} is required."
            if name is None
            else f"{self.name} has no field '{name}'{f' ({parameter})' if parameter else ''}."
        ) + f" Its fields are: {listing(fields, 40) or 'none'}."
        if any("\ufffd" in str(each) for each in fields):
            message += " The file is not in UTF-8: save it so, or set the layer's encoding."
        elif len(fields) == 1:
            message += " If the file has more, its lines were not split into fields: check its separator."
        raise InputError(message)

    def check_rows(self) -> None:
        """Refuse a table with no rows."""
        if not len(self):
            raise InputError(f"{self.name} has no rows. Check its filter and its selection.")

    def where(self, name: str) -> str:
        """The opening of a message about a field."""
        return f"{self.name}, field '{self.field(name)}'"

    def column(self, name: str, parameter: str = "") -> pd.Series:
        """A field's raw values."""
        return self.frame[self.field(name, parameter)]

    def features(self, rows: np.ndarray, values: np.ndarray | None = None) -> str:
        """The first of some row positions as feature ids, each after its entry in ``values``, for a message."""
        shown = [row_name(self.frame, row) for row in rows[:3]]
        if values is not None:
            shown = [f"{values[row]:g} ({text})" for row, text in zip(rows, shown, strict=False)]
        return ", ".join(shown)

    def numbers(self, name: str, parameter: str = "", *, infinite: bool = False, ranges: bool = False) -> Numbers:
        """A field as floats, NaN where empty or withheld. Other text is an error, and so is a field with no number."""
        column = self.column(name, parameter)
        numbers = parse_numbers(column, self.where(name), self._decimal_mark, self.mark, ranges=ranges)
        self.note(numbers.note)
        if numbers.marks and np.isnan(numbers.values).all():
            raise InputError(
                f"{self.where(name)} holds no numbers, only {describe_marks(numbers.marks)}. Choose another field."
            )
        if not infinite:
            self.refuse(name, np.isinf(numbers.values), numbers.values, "infinite", "Correct or empty them.")
        return numbers

    def without_codes(self, name: str, parameter: str = "", *, up_to: float = -1) -> np.ndarray:
        """The values of ``numbers``, with NaN for codes such as -999. No code is higher than ``up_to``."""
        numbers = self.numbers(name, parameter)
        known = without_negative_codes(numbers, up_to)
        if codes := [mark for mark in known.marks if mark not in numbers.marks]:
            self.note(f"{self.where(name)}: {listing(codes)} was read as a code for a missing value.")
        return known.values

    def amounts(self, name: str, parameter: str = "") -> np.ndarray:
        """The values of a field that cannot be negative, such as a mass or a speed. A code such as -999 is empty."""
        values = self.without_codes(name, parameter)
        self.refuse(name, values < 0, values, "negative", "If these mark missing values, empty them.")
        return values

    def refuse(self, name: str, bad: np.ndarray, values: np.ndarray, fault: str, fix: str) -> None:
        """Raise an error if the mask ``bad`` picks any of a field's ``values``."""
        if bad.any():
            rows = np.flatnonzero(bad)
            raise InputError(
                f"{self.where(name)}: {len(rows):,} of {len(self):,} values are {fault}, starting with "
                f"{self.features(rows, values)}. {fix}"
            )

    def labels(self, name: str, parameter: str = "", rows: np.ndarray | None = None) -> tuple[np.ndarray, list[Any]]:
        """Each row's position among a field's distinct values, -1 where it is empty, and those values."""
        column = self.column(name, parameter)
        if rows is not None:
            column = pd.Series(column.array.take(rows), dtype=column.dtype, copy=False)
        codes, distinct = factorize(column, self.where(name))
        labels = distinct.tolist()
        filled = np.array([not isinstance(label, str) or bool(text_of(label)) for label in labels], bool)
        if filled.all():
            return codes, labels
        position = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)
        return position[codes], [label for label, keep in zip(labels, filled, strict=True) if keep]

    def match(self, name: str, ids: Ids, rows: np.ndarray | None = None) -> np.ndarray:
        """The position in ``ids`` of each row's id, or -1."""
        column = self.column(name)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i" and len(column) > len(ids):
            # Small whole numbers index a lookup array, which is several times quicker than hashing them.
            values = column.to_numpy() if rows is None else column.to_numpy()[rows]
            if len(values) and values.min() >= 0 and (top := int(values.max())) < len(values):
                lookup = np.full(top + 1, -1, np.int32)
                used = np.zeros(top + 1, bool)
                used[values] = True
                lookup[used] = ids.find(np.flatnonzero(used).tolist())
                return lookup[values]
        codes, labels = self.labels(name, rows=rows)
        found = ids.find(labels)
        if (found < 0).any():
            ids.refuse_garbled(labels, self.where(name))
        return np.append(found, -1).astype(np.int32)[codes]

    def periods(self, name: Any, parameter: str = "") -> tuple[np.ndarray, list[Period]]:
        """Each row's position among a field's periods, -1 where it is empty, and those periods in time order.

        A row that is labelled as a total counts as empty. With no field there are no periods, and every row has the
        position 0.
        """
        if name is None:
            return np.zeros(len(self), np.int32), []
        return self.as_periods(name, *factorize(self.column(name, parameter), self.where(name)))

    def as_periods(self, name: Any, codes: np.ndarray, distinct: pd.Index) -> tuple[np.ndarray, list[Period]]:
        """As ``periods``, given what ``factorize`` has made of the field."""
        if len(distinct) > 20 * options.MAX_PERIODS:
            raise too_many_periods(self.where(name), len(distinct))
        values = [None if isinstance(value, str) and is_total(value) else value for value in distinct.tolist()]
        position, periods = parse_periods(values, self.where(name), self.notes, self.notation.date_order)
        if not periods:
            raise InputError(f"{self.where(name)} is empty in every row. Choose another field, or leave it out.")
        return np.append(position, -1).astype(np.int32)[codes], periods

    def put(self, field: Any, values: Any) -> None:
        """Add or replace a field. The DataFrame that was given stays as it is."""
        self.frame = self.frame.copy(deep=False)
        self.frame[field] = values

    def keep(self, rows: np.ndarray) -> None:
        """Drop every row that the mask ``rows`` does not pick."""
        self.frame = self.frame[rows]

    def _decimal_mark(self) -> str | None:
        """The mark that the table's fractions show."""
        cells = self.frame[self.fields].head(1000).to_numpy(object).ravel().tolist()
        marks = decimal_marks([cell.strip() for cell in cells if isinstance(cell, str)])
        return next(iter(marks)) if len(marks) == 1 else None

    def _cut_short(self, name: str) -> list[Any]:
        """The field that a Shapefile made of a long name, as ``destinatio`` of ``destination``.

        Of several names that start alike it numbers all but the first, and then none can be told from the others.
        """
        length = self.frame.attrs.get("name_length", len(name))
        found = matching(name[:length], self.fields, {}) if len(name) > length else []
        return found and found + matching(f"{name[: length - 2]}_1", self.fields, {})

    def _find_header(self, wanted: set[str]) -> None:
        """Take the header from the first rows, if that gives more of the ``wanted`` names than the present one."""
        fields = self.fields
        present = sum(bool(matching(name, fields, self._aliases) or self._cut_short(name)) for name in wanted)
        if present == len(wanted) or not len(self):
            return
        top = self.frame.head(TOP_ROWS).loc[:, self.frame.columns.isin(fields)].to_numpy(object).tolist()
        header = find_header([["" if is_by_position(name) else name for name in fields], *top], wanted)
        if header.count(wanted) > present and header.end > 1:
            found = iter(header.names)
            names = [old if old in POSITION_COLUMNS else next(found) for old in self.frame.columns]
            self.frame, self._aliases = self.frame.iloc[header.end - 1 :].set_axis(names, axis=1), header.aliases
            self.note(f"{self.name}: the header was found below the first line, and the lines above it were skipped.")

    def _drop_other_rows(self) -> None:
        """Drop the empty rows, the repeats of the header, and the footnotes and totals at the end."""
        self._drop(empty_rows(self.frame), "empty row")
        self._drop(repeated_headers(self.frame, self._aliases, self.name), "repeated header row")
        for _ in range(min(_MAX_CLOSING_ROWS, len(self) - 1)):
            if not (found := closing_row(self.frame, self._decimal_mark, self.mark)):
                return
            self.frame = self.frame.iloc[:-1]
            self.note(f"{self.name}: the closing row '{listing([found.text])}' was left out as a {found.kind}.")

    def _drop(self, rows: np.ndarray, noun: str) -> None:
        if len(rows):
            self.keep(~np.isin(np.arange(len(self)), rows))
            self.note(f"{self.name}: {counted(len(rows), noun)} skipped.")


def too_many_periods(where: str, count: int) -> InputError:
    """The refusal of a field with more periods than the limit."""
    return InputError(
        f"{where} holds {count:,} periods, and the limit is {options.MAX_PERIODS:,}. "
        "Group them with PERIOD_UNIT, or choose a range with FIRST_PERIOD and LAST_PERIOD."
    )
