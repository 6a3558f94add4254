"""A DataFrame as a sheet, whose first column is the index."""

import pandas as pd

from ..inputs.parsing.cells import refuse_collections
from .find_matrix import CORNER, holds_names
from .sheets import NUMBER, Sheet, label_key


def frame_sheet(frame: pd.DataFrame) -> tuple[Sheet, int]:
    """The sheet, and the column with the row labels. The axes' names go in the corner, for their direction."""
    refuse_collections(frame.select_dtypes(exclude="number").to_numpy(object).flat, "The matrix")
    names = {"rows": frame.index.name, "columns": frame.columns.name}
    corner = ", ".join(f"{name} ({axis})" for axis, name in names.items() if name is not None)
    sheet = Sheet([(corner, *frame.columns), *frame.itertuples(name=None)], "the matrix")
    return sheet, int(not frame.empty and _has_ids_in_first_column(frame, sheet))


def _has_ids_in_first_column(frame: pd.DataFrame, sheet: Sheet) -> bool:
    """Whether the index only numbers the rows, as after ``read_csv``, and the first column names them."""
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        return False
    headings = set(map(label_key, sheet.row(0)[1:]))
    by_index, by_column = (len(headings & set(map(label_key, sheet.column(at)[1:]))) for at in (0, 1))
    if by_index == len(frame):
        return False
    heading, is_number = sheet.text(0, 1).replace("_", " "), sheet.kinds[0, 1:] == NUMBER
    heads_ids = (
        bool(CORNER.search(heading)) or heading.startswith("Unnamed: ") or (not is_number[0] and is_number[1:].all())
    )
    return by_column == len(frame) or heads_ids or holds_names(sheet, list(range(1, len(frame) + 1)), 1)
