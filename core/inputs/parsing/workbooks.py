"""The cells of a workbook's sheets, and the sheet that holds a table."""

import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...runtime import checkpoint, log
from ...wording import listing
from .cells import text_of
from .gdalfiles import opened
from .headers import TOP_ROWS, find_header, is_by_position
from .numbers import is_number

EXCEL = (".xlsx", ".xlsm")
WORKBOOKS = (*EXCEL, ".xls", ".ods")

Cells = list[list[Any]]


def read_sheets(path: Path, only: str | None = None, limit: int | None = None) -> dict[str, Cells]:
    """The first ``limit`` rows of each sheet, or ``only`` of one. The rows of a sheet are all as long."""
    sheets: dict[str, Cells] = {}
    for name, rows in (_excel_sheets if path.suffix.lower() in EXCEL else _gdal_sheets)(path):
        if only in (None, name):
            sheets[name] = cells = []
            try:
                for row in islice(rows, limit):
                    checkpoint()
                    cells.append(list(row))
            except (SyntaxError, ValueError, IndexError, EOFError, zlib.error, zipfile.BadZipFile) as error:
                raise _damaged(path, error) from error
            width = max(map(len, cells), default=0)
            for each in cells:
                each.extend([None] * (width - len(each)))
    return sheets


def sheet_with(path: Path, wanted: Collection[str], name: str) -> str:
    """The sheet with most of the ``wanted`` headings, and then with a block of figures, which a read-me lacks.

    Of several such sheets the workbook's first is taken, as QGIS does. Between later ones the user must choose.
    """
    tops = read_sheets(path, limit=TOP_ROWS)
    merits = {sheet: (find_header(rows, wanted).count(wanted), _has_figures(rows)) for sheet, rows in tops.items()}
    most = max(headings for headings, _ in merits.values())
    best = [sheet for sheet, merit in merits.items() if (merit[0] == most if most else merit == max(merits.values()))]
    advice = f"as in {path.name}|layername={best[-1]}"
    if len(best) > 1 and best[0] != next(iter(tops)):
        raise InputError(f"{name}: the sheets {listing(best)} could each be the table. Name one, {advice}")
    if len(tops) > 1:
        log(f"{name}: reading the sheet '{best[0]}'." + (f" To read another, name it, {advice}" if best[1:] else ""))
    return best[0]


def _has_figures(rows: Cells) -> bool:
    return (
        sum(
            sum(map(bool, texts)) > 1 and any(map(is_number, texts))
            for texts in (list(map(text_of, row)) for row in rows)
        )
        > 1
    )


def _excel_sheets(path: Path) -> Iterator[tuple[str, Iterator[Sequence[Any]]]]:
    """GDAL cannot stand in: it ignores the 1904 date system, and under a title it makes text of numbers and dates."""
    from openpyxl import load_workbook

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions, which are not read
        try:
            book = load_workbook(path, read_only=True, data_only=True, keep_links=False)
        except (OSError, SyntaxError, KeyError, ValueError, TypeError, zlib.error, zipfile.BadZipFile) as error:
            raise _damaged(path, error) from error
        try:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state too small a size, which would cut rows off.
                yield sheet.title, sheet.iter_rows(values_only=True)
        finally:
            book.close()


def _gdal_sheets(path: Path) -> Iterator[tuple[str, Iterator[Sequence[Any]]]]:
    with opened(path, "workbook") as book:
        for layer in book:
            yield layer.GetName(), gdal_rows(layer)


def gdal_rows(layer: Any, *, as_text: bool = False) -> Iterator[Sequence[Any]]:
    """Every row of a sheet that GDAL has opened. Cells are several times quicker to get ``as_text``.

    GDAL may take the first row for field names, and passes over empty rows. A feature's id is its row.
    """
    names = [None if is_by_position(field.GetName()) else field.GetName() for field in layer.schema]
    done = int(any(names))
    yield from [names] * done
    for feature in layer:
        yield from [[]] * (feature.GetFID() - done - 1)
        done = feature.GetFID()
        yield list(map(feature.GetFieldAsString if as_text else feature.GetField, range(len(names))))


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"'{path.name}' is damaged, or is no workbook ({error}). Save it again.")
