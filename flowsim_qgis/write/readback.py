"""Reading a file that was just written, to find what its format has cut or dropped. Each fault is an ``OSError``."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from osgeo import gdal, ogr

from ..sources import gdal_errors
from .features import Batch
from .formats import ending, format_of
from .wkb import Geometries

# GDAL would otherwise guess whether a sheet's first row is its header.
_HEADERS = {"OGR_XLSX_HEADERS": "FORCE", "OGR_ODS_HEADERS": "FORCE"}
# Formats that store numbers as text keep about 15 digits, or 15 decimals.
_TOLERANCE = 1e-12


def is_readable(path: Path) -> bool:
    """Whether GDAL reads this format at all. It only writes some, such as a script of SQL."""
    driver = gdal.GetDriverByName(format_of(path).driver)
    return driver is None or driver.GetMetadataItem(gdal.DCAP_OPEN) == "YES"


def hardest_rows(batch: Batch) -> Batch:
    """The few rows that a format is likeliest to spoil: the extremes of each field, and of the geometry's size."""
    frame, geometries = batch
    measures = [np.diff(geometries.offsets)] if geometries else []
    for _, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            encoded = [text.encode(errors="replace") for text in column.cat.categories]
            # Text may be cut, or hold a byte too high for a narrow encoding, or a quotation mark that is not escaped.
            for measure_text in (len, lambda text: max(text, default=0), lambda text: text.count(b'"')):
                measures.append(np.array([*map(measure_text, encoded), -1])[column.cat.codes])
        elif column.dtype.kind in "if":
            measures.append(np.nan_to_num(column.to_numpy(float, na_value=np.nan), posinf=0, neginf=0))
    rows = sorted({0, *(int(find(measure)) for measure in measures for find in (np.argmin, np.argmax))})
    if not geometries:
        return frame.iloc[rows], None
    offsets = geometries.offsets
    return frame.iloc[rows], Geometries.of([geometries.data[offsets[row] : offsets[row + 1]].tobytes() for row in rows])


def check_count(path: Path, name: str, count: int) -> None:
    """Check that the file opens and has ``count`` rows. Most formats can tell without reading them."""
    with _layer(path, name) as layer:
        if (found := layer.GetFeatureCount()) != count:
            raise OSError(f"{count:,} rows were written, and {max(found, 0):,} can be read back")


def check_rows(path: Path, name: str, batch: Batch) -> dict[str, str]:
    """Check that the file holds just this ``batch``, and return the name that each field has there."""
    frame, geometries = batch
    check_count(path, name, len(frame))
    has_shape = np.diff(geometries.offsets) > 0 if geometries and format_of(path).has_geometry else None
    with _layer(path, name) as layer:
        names = _match(list(frame.columns), [field.GetName() for field in layer.schema])
        layer.ResetReading()
        for row, feature in enumerate(layer):
            for field, stored in names.items():
                value, found = frame[field].iloc[row], feature.GetField(stored)
                if not _is_kept(value, found):
                    raise OSError(f"in the field '{field}', {_shown(value)} would become {_shown(found)}")
            shape = feature.GetGeometryRef()
            if has_shape is not None and has_shape[row] and (shape is None or shape.IsEmpty()):
                raise OSError("the geometry would be lost")
    return names


@contextmanager
def _layer(path: Path, name: str) -> Iterator[ogr.Layer]:
    if not path.exists():
        raise OSError("it has no geometry" if ending(path) == ".shp" else "QGIS makes no file of that name")
    options = ["HEADERS=YES"] if format_of(path).driver == "CSV" else []
    with (
        gdal_errors(),
        gdal.config_options(_HEADERS),
        gdal.OpenEx(str(path), gdal.OF_VECTOR, open_options=options) as dataset,
    ):
        if not dataset.GetLayerCount():
            raise OSError("the file would hold no layer")
        yield dataset.GetLayerByName(name) or dataset.GetLayer(0)


def _match(fields: Sequence[str], stored: Sequence[str]) -> dict[str, str]:
    """Each field's name in a file. A format may rename fields, but keeps their order, after any fields of its own."""
    by_lower_case = {name.lower(): name for name in stored}
    if all(field.lower() in by_lower_case for field in fields):
        return {field: by_lower_case[field.lower()] for field in fields}
    if len(stored) < len(fields):
        raise OSError(f"only {len(stored)} of the {len(fields)} fields would be kept")
    if not any(field.lower().startswith(name) for field in fields for name in by_lower_case):
        raise OSError("the names of the fields would be lost")
    if len(stored) == len(fields):
        return dict(zip(fields, stored, strict=True))
    kept = {field: by_lower_case[field.lower()] for field in fields if field.lower() in by_lower_case}
    renamed = [field for field in fields if field not in kept]
    others = [name for name in stored if name not in kept.values()]
    return kept | dict(zip(renamed, others[-len(renamed) :], strict=True))


def _is_kept(value: Any, found: Any) -> bool:
    """Whether ``found`` says what ``value`` does. A format may spell it in its own way, or store a number as text."""
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):  # JSON, for one, has no infinity.
        return True
    if isinstance(value, pd.Timestamp):
        return _letters(found).startswith(value.strftime("%Y%m%d"))
    if isinstance(value, str):
        return _letters(found).startswith(_letters(value))  # GDAL completes text that looks like a date or a time.
    if isinstance(value, bool | np.bool_):
        return (str(found).lower() in ("1", "true", "t")) == value
    try:
        if isinstance(value, float):
            return math.isclose(value, float(found), rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
        return int(value) == int(found)  # Ids must be exact.
    except (TypeError, ValueError):
        return False


def _letters(value: Any) -> str:
    return "" if value is None else "".join(filter(str.isalnum, str(value)))


def _shown(value: Any) -> str:
    text = "" if value is None else str(value)
    return f"'{text}'" if len(text) <= 40 else f"'{text[:30]}…' ({len(text):,} characters)"
