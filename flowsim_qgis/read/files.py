"""The table behind a layer of a text file or a workbook, read from the file by the core's strict reader.

QGIS guesses types, cuts long rows and loses rows between stray quotation marks, all without a word. So it is asked only
for what the file cannot say: the selection, filters, edits, added fields and geometry.
"""

import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pandas as pd
from qgis.core import Qgis, QgsGeometry, QgsProcessingContext, QgsProcessingFeatureSource, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType, QUrl, QUrlQuery

from ...core.errors import InputError
from ...core.inputs import text_of
from ...core.inputs.parsing.filetables import FileTable, read_text_table, sheet_table
from ...core.inputs.parsing.headers import matching
from ...core.inputs.parsing.textfiles import SEPARATORS, TextFile
from ...core.inputs.parsing.workbooks import EXCEL, WORKBOOKS, read_sheets, sheet_with
from ...core.matrices.formulas import from_text, uncomputed
from ...core.matrices.sheets import choose, refuse_formulas
from ..sources import LayerState
from .attributes import read_rows

_TEXT_SUFFIXES = (".csv", ".tsv", ".psv")  # that GDAL opens inside a ZIP file
_YES = ("y", "t", "1")


def read_file(
    layer: LayerState, name: str, wanted: Collection[str], *, narrow: bool, is_whole: bool
) -> FileTable | None:
    """The whole table of a layer's text file or sheet; or None for any other layer. ``name`` opens a message.

    ``wanted`` and ``narrow`` are those of ``read_text_table``. If the layer ``is_whole``, with no selection or the
    like, and names no sheet, then the table may be on another sheet than the one that QGIS shows.
    """
    path = layer.file
    if path is None or not path.is_file():
        return None
    if layer.provider == "ogr" and path.suffix.lower() in WORKBOOKS:
        table = _read_sheet(layer, path, name, wanted, is_whole)
    elif layer.provider == "delimitedtext":
        table = _read_delimited(layer, path, name, wanted, narrow)
    elif layer.provider == "ogr" and layer.storage == "CSV":
        file = TextFile(path, name, _chosen(layer.encoding), member=_member(layer, path))
        table = read_text_table(file, wanted, narrow=narrow)
        if path.with_suffix(".csvt").is_file() and QMetaType.Type.Double in (each.type() for each in layer.fields):
            table.frame.attrs["decimal_mark"] = "point"
    else:
        return None
    if path.suffix.lower() not in WORKBOOKS:
        _unprotect(table.frame)
    # The dialog offers QGIS's names for the fields, such as Field7 under a title.
    offered, aliases = layer.stored_fields.names(), table.frame.attrs.setdefault("aliases", {})
    for column, at in zip(table.frame.columns, table.positions, strict=True):
        if at < len(offered) and offered[at] != column:
            aliases.setdefault(column, []).append(offered[at])
    return table


def as_shown(
    table: FileTable, layer: LayerState, source: QgsProcessingFeatureSource, geometries: list[QgsGeometry] | None
) -> pd.DataFrame:
    """The rows and fields that ``source`` shows, with the file's own cells wherever they were not edited.

    The rows' geometries are added to ``geometries``, if it is given.
    """
    fields, stored = layer.fields, layer.stored_fields
    in_file = {
        fields.fieldOriginIndex(at): at
        for at in range(len(fields))
        if fields.fieldOrigin(at) == Qgis.FieldOrigin.Provider
    }
    added = [field.name() for at, field in enumerate(fields) if at not in in_file.values()]
    shapes: list[QgsGeometry] = []
    shown = read_rows(source, fields.names() if layer.has_edits else added, None if geometries is None else shapes)
    lines = _lines(table, layer, shown.index.to_numpy())
    is_data = (lines < 0) | np.isin(lines, table.frame.index)
    if geometries is not None:
        geometries += [shape for shape, keep in zip(shapes, is_data, strict=True) if keep]
    shown, frame = shown[is_data], table.frame.reindex(lines[is_data])

    columns = []
    for (name, column), position in zip(frame.items(), table.positions, strict=True):
        if (at := in_file.get(position)) is not None:
            field, changed = fields[at].name(), [key for key, cells in layer.edited_cells.items() if at in cells]
            edited = (shown.index < 0) | shown.index.isin(changed)
            if edited.any():
                column = column.astype(object)
                column[edited] = shown[field].astype(object).to_numpy()[edited]
            columns.append(column.rename(name if field == stored[position].name() else field))
        elif position >= len(stored):  # QGIS does not show it, but nobody deleted it.
            columns.append(column)
    result = pd.concat([*columns, shown[added].set_axis(frame.index)], axis=1)
    result.attrs = table.frame.attrs
    return result


def geometries_of(table: FileTable, layer: LayerState, source: QgsProcessingFeatureSource) -> list[QgsGeometry]:
    """The geometry of each of the table's rows. QGIS drops a row whose coordinates it cannot read: that has none."""
    shapes: list[QgsGeometry] = []
    ids = read_rows(source, [], shapes).index.to_numpy()
    by_line = dict(zip(_lines(table, layer, ids).tolist(), shapes, strict=True))
    return [by_line.get(line, QgsGeometry()) for line in table.frame.index]


def _lines(table: FileTable, layer: LayerState, ids: np.ndarray) -> np.ndarray:
    """The line, or the row of the sheet, of each feature. An unsaved feature keeps its id, which is negative."""
    if layer.storage == "CSV":
        # GDAL numbers the lines that are not empty, after the first if it takes that for a header.
        lines = sorted([*table.other_lines, *table.frame.index])
        whole = QgsVectorLayer(layer.source, "", "ogr")
        whole.setSubsetString("")
        features = np.arange(whole.featureCount()) + 1
        if whole.fields().names()[:1] != ["field_1"] or len(features) == len(lines) - 1:
            del lines[:1]
    elif layer.provider == "delimitedtext" and not _has_own_rules(_settings(layer)):
        # QGIS takes the first line for a header, passes over rows of empty cells, and counts lines in its own way.
        first = min(table.other_lines or table.frame.index, default=0)
        filled = [line for line, cells in table.other_lines.items() if any(map(text_of, cells))]
        lines = sorted({*filled, *_filled_rows(table.frame)} - {first})
        features = np.array(_filled_rows(_split_by_qgis(layer).frame), np.int64)
    else:
        return ids
    if len(features) != len(lines):
        raise InputError(
            f"Layer '{layer.name}' has {len(features):,} rows in QGIS, but its file has {len(lines):,}. Its "
            "selection, filter, edits or geometry cannot be matched to them: save the file again as CSV UTF-8."
        )
    return np.where(ids < 0, ids, pd.Series(lines, features, np.int64).reindex(ids, fill_value=0).to_numpy())


def _filled_rows(frame: pd.DataFrame) -> list[int]:
    return [line for line, *cells in frame.itertuples(name=None) if any(map(text_of, cells))]


def _read_sheet(layer: LayerState, path: Path, name: str, wanted: Collection[str], is_whole: bool) -> FileTable:
    parts = layer.parts
    sheet = parts.get("layerName")
    if sheet is None and is_whole and "layerId" not in parts:
        sheet = sheet_with(path, wanted, name)
    else:
        names = list(read_sheets(path, limit=0))
        sheet = choose("layername", sheet or names[int(parts.get("layerId", 0))], names, f"sheets of '{path.name}'")
    table = sheet_table(read_sheets(path, sheet)[sheet], name, wanted)
    if path.suffix.lower() in EXCEL:
        _refuse_uncomputed(table.frame, uncomputed(path, sheet), name, wanted)
    return table


def _refuse_uncomputed(frame: pd.DataFrame, cells: list[tuple[int, int]], name: str, wanted: Collection[str]) -> None:
    """Refuse formulas with no stored value in the ``wanted`` fields, where they would pass for empty cells."""
    fields = [field for each in wanted for field in matching(each, list(frame.columns), frame.attrs["aliases"])]
    used = np.flatnonzero(frame.columns.isin(fields)).tolist()
    refuse_formulas(name, [(row, at) for row, at in cells if at in used and row + 1 in frame.index])


def _read_delimited(layer: LayerState, path: Path, name: str, wanted: Collection[str], narrow: bool) -> FileTable:
    """The table of a layer from Add Delimited Text Layer, with the settings that it was given there."""
    settings = _settings(layer)
    if _has_own_rules(settings):
        table = _split_by_qgis(layer)
    else:
        separators = SEPARATORS if settings["delimiter"] in SEPARATORS else (settings["delimiter"], *SEPARATORS)
        skipped = int(settings.get("skipLines") or 0)
        file = TextFile(path, name, _chosen(settings.get("encoding", "")), separators, skipped)
        table = read_text_table(file, wanted, narrow=narrow and "wktField" not in settings)
    if settings.get("wktField") in table.frame.columns:  # QGIS does not count it among the fields.
        del table.frame[settings["wktField"]]
        table.positions.pop()
    if settings.get("decimalPoint") == ",":
        table.frame.attrs["decimal_mark"] = "comma"
    return table


def _settings(layer: LayerState) -> dict[str, str]:
    """The settings in the source of a delimited-text layer."""
    pairs = (option.partition("=") for option in layer.parts.get("openOptions", []))
    return {"delimiter": ","} | {key: unquote(value).replace("\\t", "\t") for key, _, value in pairs}


def _has_own_rules(settings: dict[str, str]) -> bool:
    """Whether the user told QGIS to split the lines in a way that is not CSV's."""
    return (
        settings.get("type", "csv") not in ("csv", "plain")
        or len(settings["delimiter"]) != 1
        or settings["delimiter"] == " "
        or (settings.get("quote", '"'), settings.get("escape", '"')) != ('"', '"')
        or settings.get("skipEmptyFields", "no").lower().startswith(_YES)
        or not settings.get("useHeader", "yes").lower().startswith(_YES)
    )


def _split_by_qgis(layer: LayerState) -> FileTable:
    """The rows as QGIS splits them, all of them and all as text."""
    url = QUrl.fromEncoded(layer.source.encode())
    query = QUrlQuery(url)
    for key in ("detectTypes", "field", "subset", "geomType", "wktField", "xField", "yField"):
        query.removeAllQueryItems(key)
    query.addQueryItem("detectTypes", "no")
    query.addQueryItem("geomType", "none")
    url.setQuery(query)
    plain, context = QgsVectorLayer(bytes(url.toEncoded()).decode(), "", "delimitedtext"), QgsProcessingContext()
    frame = read_rows(QgsProcessingFeatureSource(plain, context), plain.fields().names())
    frame.attrs["row_noun"] = "line"
    return FileTable(frame, list(range(frame.shape[1])), {})


def _chosen(encoding: str) -> str | None:
    """A layer's encoding, unless it is one that QGIS gives a layer without being asked."""
    return None if encoding.upper() in ("", "UTF-8", "SYSTEM") else encoding


def _member(layer: LayerState, path: Path) -> str | None:
    """The layer's file inside a ZIP file."""
    if path.suffix.lower() != ".zip":
        return None
    parts = layer.parts
    if "vsiSuffix" in parts:
        return str(parts["vsiSuffix"]).lstrip("/")
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.namelist() if each.lower().endswith(_TEXT_SUFFIXES)]
    return next((each for each in members if parts.get("layerName") in (None, PurePosixPath(each).stem)), "")


def _unprotect(frame: pd.DataFrame) -> None:
    """Take off the apostrophes with which a CSV file keeps text such as ``=1+1`` from being computed."""
    frame.columns = pd.Index([from_text(name) for name in frame.columns], dtype=object)
    for at, (_, column) in enumerate(frame.items()):
        texts = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        if any(text[0] == "'" for text in texts.tolist() if text):
            frame.isetitem(at, column.map(from_text, na_action="ignore"))
