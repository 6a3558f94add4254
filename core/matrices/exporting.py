"""A table of flows as a wide matrix, with the origins in the rows."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .. import options
from ..data import PairTable, pair_codes
from ..errors import InputError
from ..gdal_dataset import closed_safely
from ..inputs import Ids, text_of
from ..inputs.flow_list import FlowList, read_flow_list
from ..inputs.keywords import FLOW_LIST, given_among
from ..runtime import checkpoint, log
from ..staging import staged_file
from ..wording import amount, counted
from .formulas import as_text
from .omx import load_openmatrix, write_omx
from .sheets import MAX_CELLS

_CORNER, _UNKNOWN = "origin/destination", ".."
_CELLS_PER_BLOCK = 250_000
_MAX_SHEET_CELLS = 4_000_000  # GDAL builds a workbook in memory.
_MAX_SHEET_COLUMNS = 1_999  # GDAL, and so QGIS, reads no more than 2,000, and the first holds the origins.
_MAX_CELLS_BY_SUFFIX = {".csv": MAX_CELLS, ".xlsx": _MAX_SHEET_CELLS, ".omx": options.MAX_PAIRS}
_OWN_COST_FIELD = "distance"  # as ``distances`` writes it
# Words in a field's name. They decide only whether to ask what a pair with no row is, and never what is written.
_COST_WORD = re.compile(
    r".*cost.*|dist|distan.*|(travel|drive|walk)?times?|duration|length|impedance|fares?|prices?|tolls?|skims?"
    r"|kms?|(kilo)?met(re|er)s|miles|mins?|minutes|hours|secs?|seconds"
)
_FLOW_WORD = re.compile(r"flows?|trips|count|items|volume|predicted|observed|baseline|scenario|change|lower|upper")


@dataclass
class Matrix:
    """Flows between ``origins`` and ``destinations``. A pair with no entry is ``fill``: 0, or NaN for none."""

    origins: np.ndarray
    destinations: np.ndarray
    pairs: PairTable
    fill: float

    def blocks(self, unknown: float = np.nan) -> Iterator[np.ndarray]:
        """Runs of whole rows. A flow that is listed, but not known, is ``unknown``."""
        height, width = self.pairs.shape
        step = max(1, _CELLS_PER_BLOCK // width)
        for start in range(0, height, step):
            checkpoint(start / height)
            stop = min(start + step, height)
            part, block = self.pairs.rows(slice(start, stop)), np.full((stop - start, width), self.fill)
            block.flat[part.codes - start * width] = np.nan_to_num(part.values, nan=unknown)
            yield block

    def rows(self) -> Iterator[tuple[str, list[float]]]:
        """Each origin's id and flows. One that is not known is infinite, to tell it from an empty cell."""
        rows = (row for block in self.blocks(np.inf) for row in block.tolist())
        return zip(map(text_of, self.origins.tolist()), rows, strict=True)


@options.checks_keywords
def export_matrix(
    flows: pd.DataFrame,
    output: str | Path,
    *,
    shape: str = "auto",
    absent: str = "auto",
    flow_origin: str | Sequence[str] = "origin",
    flow_destination: str | Sequence[str] = "destination",
    flow_value: str | None = None,
    flow_period: str | None = None,
    period: str | float | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
) -> None:
    """Write a table of flows or costs as a matrix, with a row for each origin and a column for each destination.

    Parameters
    ----------
    flows : DataFrame
        A row for each pair. Several rows of one pair are summed.
    output : str or Path
        The file to write, ending in ``.csv``, ``.xlsx`` or ``.omx``.
    shape : {"auto", "square", "rectangular"}
        A square matrix has a row and a column for every id. ``auto`` is square if most ids occur at both ends.
    absent : {"zero", "unknown", "auto"}
        Whether a pair with no row is written as 0 or as an empty cell. ``auto`` writes 0, except for a field
        named ``distance``. If another field may hold costs, where 0 would be a free trip, it raises ``InputError``.
    flow_origin, flow_destination : str or list of str
        The columns of ``flows`` that hold the ids.
    flow_value : str, optional
        The column of values. By default it is ``predicted`` or ``flow``. With neither, each row is one trip.
    flow_period : str, optional
        The column of periods. Without it, all rows are used.
    period : str or number, optional
        The period to write. By default it is the last.
    decimal_mark : {"auto", "point", "comma"}
        The decimal mark of values that are given as text.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> from flowsim.core import export_matrix
    >>> flows = pd.DataFrame({"origin": ["A", "B"], "destination": ["B", "A"], "flow": [20, 30]})
    >>> export_matrix(flows, "matrix.csv")
    >>> print(Path("matrix.csv").read_text("utf-8-sig"))
    origin/destination,A,B
    A,0,20
    B,30,0
    """
    options.check_choice("shape", shape, options.SHAPE)
    options.check_choice("absent", absent, options.ABSENT_IN_MATRIX)
    path, suffix = Path(output), Path(output).suffix.lower()
    if suffix not in _MAX_CELLS_BY_SUFFIX:
        raise InputError(f"OUTPUT is '{path.name}', but must end in {', '.join(_MAX_CELLS_BY_SUFFIX)}.")
    if suffix == ".omx":
        load_openmatrix()
    found = read_flow_list(flows, **given_among(locals(), FLOW_LIST))
    rows, columns, pairs = found.origins, found.destinations, found.pairs
    like_rows = Ids.of(columns.values.tolist(), like=rows)  # the destinations, spelt as the origins are
    everyone = rows.union(like_rows)
    if shape == "square" or (shape == "auto" and (like_rows.among(rows) >= 0).sum() > len(everyone) / 2):
        new_row, new_column = rows.among(everyone), like_rows.among(everyone)[like_rows.find(columns.values.tolist())]
        rows = columns = everyone
        codes = pair_codes(new_row[pairs.i], new_column[pairs.j], len(everyone))
        pairs = PairTable.summed((len(everyone), len(everyone)), codes, pairs.values)
    size = f"{len(rows):,} origins by {len(columns):,} destinations"
    too_wide = suffix == ".xlsx" and len(columns) > _MAX_SHEET_COLUMNS
    if too_wide or len(rows) * len(columns) > _MAX_CELLS_BY_SUFFIX[suffix]:
        raise InputError(
            f"The matrix has {size}. The limits are {_MAX_SHEET_CELLS:,} cells and {_MAX_SHEET_COLUMNS:,} columns in "
            f".xlsx, {MAX_CELLS:,} cells in .csv and {options.MAX_PAIRS:,} in .omx. Change the format, or merge places."
        )
    if absent == "auto" and (unlisted := len(rows) * len(columns) - len(pairs)):
        absent = _meaning_of_absent(found, unlisted)
    matrix = Matrix(rows.values, columns.values, pairs, fill=0.0 if absent == "zero" else np.nan)
    with staged_file(path, "The matrix") as draft:
        if suffix == ".omx":
            write_omx(draft, found.field, matrix.origins, matrix.destinations, matrix.blocks())
        elif suffix == ".xlsx":
            _write_workbook(draft, matrix)
        else:
            _write_text(draft, matrix)
    log(f"The matrix has {size}, and a sum of {amount(np.nansum(pairs.values))}.")


def _meaning_of_absent(flows: FlowList, unlisted: int) -> str:
    """What ``absent="auto"`` stands for. A pair with no row has no flow, but it does not have a cost of 0."""
    if flows.is_cut:
        log("A pair with no row is left empty, since MAX_LINES cut these lines short. The output PAIRS has all pairs.")
        return "unknown"
    if flows.field == _OWN_COST_FIELD:
        log(f"A pair with no row is left empty, since '{flows.field}' is a cost. ABSENT=zero would write 0.")
        return "unknown"
    if sign := _sign_of_costs(flows.field, flows.pairs.values):
        raise InputError(
            f"{flows.name} has no row for {counted(unlisted, 'pair')}, and the field '{flows.field}' may hold costs, "
            f"since {sign}. For costs, set ABSENT=unknown to leave those cells empty: 0 would be a free trip. "
            "For flows, set ABSENT=zero."
        )
    log(f"A pair with no row is 0. If '{flows.field}' holds costs, set ABSENT=unknown to leave it empty.")
    return "zero"


def _sign_of_costs(field: str, values: np.ndarray) -> str:
    """A reason to doubt that a field holds flows, or an empty text."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field).lower())
    if word := next(filter(_COST_WORD.fullmatch, words), None):
        return f"its name has the word '{word}'"
    if not any(map(_FLOW_WORD.fullmatch, words)) and (np.nan_to_num(values) % 1).any():
        return "its values are not whole numbers"
    return ""


def _write_text(path: Path, matrix: Matrix) -> None:
    """Write a CSV file. It starts with a byte order mark, which makes Excel read it as UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([_CORNER, *(as_text(text_of(each)) for each in matrix.destinations.tolist())])
        spelt = {"inf": _UNKNOWN, "nan": ""}
        for origin, row in matrix.rows():
            cells = [spelt.get(text := repr(value), text).removesuffix(".0") if value else "0" for value in row]
            writer.writerow([as_text(origin), *cells])


def _write_workbook(path: Path, matrix: Matrix) -> None:
    """Write an .xlsx file, in which ids are text cells and an unknown flow is an empty cell."""
    from osgeo import gdal, ogr

    driver = gdal.GetDriverByName("XLSX")
    try:
        with gdal.ExceptionMgr(), ogr.ExceptionMgr(), closed_safely(driver.Create(str(path), 0, 0, 0, 0)) as book:
            sheet = book.CreateLayer("matrix")
            sheet.CreateField(ogr.FieldDefn(_CORNER))
            for destination in matrix.destinations.tolist():
                sheet.CreateField(ogr.FieldDefn(text_of(destination), ogr.OFTReal))
            for origin, row in matrix.rows():
                feature = ogr.Feature(sheet.GetLayerDefn())
                feature.SetFieldString(0, origin)
                for column, value in enumerate(row, 1):
                    if value < np.inf:  # neither unknown nor empty
                        feature.SetField(column, value)
                sheet.CreateFeature(feature)
        with zipfile.ZipFile(path) as archive:  # GDAL does not report a write that fails as it closes the workbook.
            if part := archive.testzip():
                raise OSError(f"its part {part} is damaged")
    except (RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise OSError(str(error)) from error
    if np.isnan(matrix.pairs.values).any():
        log("A workbook's cell is empty where a flow is unknown. CSV marks those flows, and so keeps them on import.")
