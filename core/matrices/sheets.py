"""A text file or a workbook's sheet as a grid of cells, with nothing assumed about its headings."""

import re
import unicodedata
import zipfile
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..inputs import id_key, text_of
from ..inputs.parsing.gdalfiles import opened
from ..inputs.parsing.numbers import is_number, is_withheld
from ..inputs.parsing.ranges import stated_range
from ..inputs.parsing.textfiles import SEPARATORS, DelimitedText, TextFile
from ..inputs.parsing.workbooks import EXCEL, WORKBOOKS, gdal_rows, read_sheets
from ..runtime import checkpoint, log
from ..wording import listing
from .formulas import uncomputed

EMPTY, NUMBER, MARK, TEXT = range(4)  # A mark, such as * or N/A, stands for a figure that is not given.
MAX_CELLS = 25_000_000
MAX_BYTES = 250 * 2**20  # of a text file, or of a workbook once unpacked
_MAX_ROWS = 1_000_000
_RECOMPUTE = "Open the workbook in a spreadsheet program and save it, which stores them."
_SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "space": " "}
_NUMBERING = re.compile(r"\s*(\(\d{1,3}\)|[*\u2020\u00b9\u00b2\u00b3]+)$")


class Sheet:
    """A grid of cells. Each distinct text is held, and classified, only once.

    Attributes
    ----------
    name, advice
        What messages call the sheet, and what they add if no matrix is found on it.
    texts, text_kinds
        The distinct texts, starting with the empty one, and whether each is EMPTY, a NUMBER, a MARK or TEXT.
    codes, kinds
        For each cell, the position of its text in ``texts``, and that text's kind.
    lengths
        How many cells each row had in the file.
    decimal_mark
        A point if the fractions are stored as numbers, so that ``1.234`` has only one reading. Otherwise None.
    uncomputed
        The row and column of each formula that has no stored value.
    """

    def __init__(self, rows: Iterable[Sequence[Any]], name: str, advice: str = "") -> None:
        self.name, self.advice = name, advice
        self.uncomputed: list[tuple[int, int]] = []
        seen: dict[Any, int] = {"": 0}
        lines, width = list[np.ndarray](), 1
        for row in rows:
            checkpoint()
            width = max(width, len(row))
            if (len(lines) + 1) * width > MAX_CELLS or len(lines) >= _MAX_ROWS:
                raise _too_large(name, f"more than {MAX_CELLS:,} cells or {_MAX_ROWS:,} rows")
            lines.append(np.array([seen.setdefault(cell, len(seen)) for cell in row], np.int32))
        recoded, self.texts = pd.factorize(np.array([text_of(cell) for cell in seen], dtype=object))
        self.decimal_mark = "." if any(map(_is_fraction, seen)) else None
        self.lengths = np.array([len(line) for line in lines])
        self.codes = np.zeros((len(lines), width), np.int32)
        for codes, line in zip(self.codes, lines, strict=True):
            codes[: len(line)] = recoded[line]
        self.text_kinds = np.fromiter(map(_kind, self.texts, count()), np.int8, len(self.texts))
        self.kinds = self.text_kinds[self.codes]

    def text(self, row: int, column: int) -> str:
        """One cell."""
        return str(self.texts[self.codes[row, column]])

    def row(self, row: int) -> np.ndarray:
        """The texts of a row."""
        return np.asarray(self.texts[self.codes[row]])

    def column(self, column: int) -> np.ndarray:
        """The texts of a column."""
        return np.asarray(self.texts[self.codes[:, column]])


def read_sheet(path: Path, sheet: str | None, separator: str, encoding: str | None) -> Sheet:
    """A workbook's sheet, or a delimited text file."""
    name, size, is_workbook = f"'{path.name}'", path.stat().st_size, path.suffix.lower() in WORKBOOKS
    if is_workbook and zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        except zipfile.BadZipFile as error:
            raise InputError(f"{name} is damaged: {error}") from error
    if size > MAX_BYTES:
        raise _too_large(name, f"{size / 2**20:,.0f} MB of data, and the limit is {MAX_BYTES // 2**20} MB")
    if is_workbook:
        return _read_workbook(path, sheet)
    separators = [_SEPARATORS[separator]] if separator in _SEPARATORS else SEPARATORS
    text = DelimitedText(TextFile(path, name, encoding, separators))
    rows = (cells for batch in text.batches() for cells in batch.cells)
    return Sheet(rows, name, advice=f" Cells were split at {text.separator!r}: if that is wrong, set SEPARATOR.")


def _read_workbook(path: Path, wanted: str | None) -> Sheet:
    """The ``wanted`` sheet, or else the only one with a block of figures, which a read-me sheet does not have."""
    what = f"sheets of '{path.name}'"
    with opened(path, "workbook", ["HEADERS=DISABLE", "FIELD_TYPES=STRING"]) as book:
        layers = {layer.GetName(): layer for layer in book}
        names = list(layers) if wanted is None else [choose("SHEET", wanted, list(layers), what)]
        sheets = {
            name: Sheet(gdal_rows(layers[name], as_text=True), f"'{path.name}', sheet '{name}'") for name in names
        }
    tables = [name for name, sheet in sheets.items() if ((sheet.kinds == NUMBER).sum(axis=1) > 1).sum() > 1]
    name = choose("SHEET", None, tables or names, what)
    log(f"Reading the sheet '{name}'.")
    sheets[name].decimal_mark = _stored_mark(path, name, sheets[name])
    if path.suffix.lower() in EXCEL:
        sheets[name].uncomputed = uncomputed(path, name)
    if sheets[name].uncomputed:
        sheets[name].advice = f" Its formulas have no stored values. {_RECOMPUTE}"
    return sheets[name]


def _stored_mark(path: Path, name: str, sheet: Sheet) -> str | None:
    """The ``decimal_mark`` of a sheet that was read as text. Where all fractions are like 1.234, one's type tells."""
    fractions = [text for text in sheet.texts[sheet.text_kinds == NUMBER] if "." in text]
    if not fractions or any(text[-4:-3] != "." for text in fractions):
        return None
    row, column = np.argwhere((sheet.texts == fractions[0])[sheet.codes])[0].tolist()
    cells = read_sheets(path, name, limit=row + 1)[name]
    return "." if row < len(cells) and any(map(_is_fraction, cells[row][column : column + 1])) else None


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, float | np.floating | Decimal) and float(cell) % 1 > 0


def refuse_formulas(name: str, cells: list[tuple[int, int]]) -> None:
    """Refuse these ``uncomputed`` cells, if there are any. ``name`` opens the message."""
    if cells:
        names = listing([f"{column_name(column)}{row + 1}" for row, column in cells])
        raise InputError(f"{name}: the formulas in {names} have no stored values. {_RECOMPUTE}")


def choose(parameter: str, wanted: str | None, names: list[str], what: str) -> str:
    """The name that was asked for, whatever its case; with none asked for, the only one."""
    if wanted is not None and wanted in names:
        return wanted
    found = [name for name in names if wanted is None or name.strip().casefold() == wanted.strip().casefold()]
    if len(found) != 1:
        opening = f"Set {parameter}" if wanted is None else f"{parameter} is '{wanted}'. Set it"
        raise InputError(f"{opening} to one of the {what}: {listing(names, 30) or 'there are none'}.")
    return found[0]


def label_key(label: str) -> str:
    """What spellings of one label share. It overlooks case, spaces, punctuation, and numbering such as ``(2)``."""
    key = id_key(unicodedata.normalize("NFKC", _NUMBERING.sub("", label) or label))
    return key if is_number(key) else re.sub(r"[\W_]+", "", key).casefold() or key


def column_name(column: int) -> str:
    """The letters of a column, which counts from 0."""
    return (column_name(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _kind(text: str, position: int) -> int:
    """The kind of a text. ``position`` counts the texts, so that the user can cancel a long list."""
    if not position % 100_000:
        checkpoint()
    if not text:
        return EMPTY
    if (text.isascii() and text.replace(".", "", 1).isdigit()) or is_number(text):
        return NUMBER
    return MARK if is_withheld(text) or stated_range(text) else TEXT


def _too_large(name: str, size: str) -> InputError:
    return InputError(f"{name} holds {size}. Save the matrix as OMX, or as a table with a row for each pair.")
