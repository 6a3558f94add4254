"""Writing features to a staged file of any format, and making sure that the file holds them.

Formats cut text, round numbers and drop rows without a word, and each in its own way. So the hardest rows of each batch
are first written to a trial file and read back, and the finished file is opened and its rows counted.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from osgeo import gdal
from qgis.core import QgsMapLayer
from qgis.PyQt.QtXml import QDomDocument

from ...core import runtime
from ...core.wording import listing
from ..declare import Lines, PlaceOutput, Table
from ..sources import has_arrow
from . import readback
from .databases import store_style
from .features import Batch, Features
from .formats import MAX_SHEET_ROWS, check_length, ending, format_of
from .look import Look
from .rows import empty_layer, write_rows

_HOLD_ANY_TABLE = (".gpkg", ".csv")  # These need no trial.
# Cut to ten letters, destination_name could not be told from destination when the file is read again.
_SHAPEFILE_NAMES = {"destination_name": "dest_name"}
_SAMPLE = {"id": ["A", "B"], "flow": [1.5, 2.5], "period": [1, 2], "_lon": [1.0, 2.0], "_lat": [3.0, 4.0]}
_SAMPLE |= {"_lon0": [1.0, 2.0], "_lat0": [3.0, 4.0], "_lon1": [5.0, 6.0], "_lat1": [7.0, 8.0]}


def check_format(path: Path, name: str, output: Table) -> list[str]:
    """Refuse a format that cannot hold a small table like ``output``, and return the names of the files that it makes.

    ``path`` is in a stage, where the trial is left. ``name`` is that of the layer.
    """
    if ending(path) in _HOLD_ANY_TABLE:
        return [path.name]
    kind = type(output) if type(output) in (Table, Lines) else PlaceOutput
    features = Features(kind(output.name, "", ""), pd.DataFrame(_SAMPLE), {})
    _try_rows(path, name, features, next(features.batches()))
    return [file.name for file in _trial_folder(path).iterdir()]


def write_file(path: Path, name: str, features: Features) -> None:
    """Write the layer ``name`` in the format of the file's ending. A GeoPackage also gets its style."""
    suffix = ending(path)
    if format_of(path).is_sheet:
        check_length(features.name, path, features.count_up_to(MAX_SHEET_ROWS))
    if format_of(path).driver == "ESRI Shapefile":
        features.fields = {_SHAPEFILE_NAMES.get(field, field): kind for field, kind in features.fields.items()}
    if suffix == ".csv" and has_arrow():
        from .arrow import write_csv

        write_csv(path, features)  # It reports every failure, and counting the rows would take as long again.
        return
    if suffix == ".gpkg" and has_arrow():
        from .arrow import write_geopackage

        count = write_geopackage(path, name, features)
    else:
        batches = features.csv_batches() if suffix == ".csv" else features.batches()
        tried = batches if suffix in _HOLD_ANY_TABLE else _tried(batches, path, name, features)
        count = write_rows(path, name, features, tried)
    if suffix == ".gpkg" and features.renderer:
        styled = empty_layer(name, features)
        Look(features.renderer, features.labels).apply(styled)
        document, kinds = QDomDocument(), QgsMapLayer.StyleCategory
        styled.exportNamedStyle(document, categories=kinds.Symbology | kinds.Labeling | kinds.Temporal)
        store_style(path, name, document.toString())
    if readback.is_readable(path):
        readback.check_count(path, name, count)


def _tried(batches: Iterator[Batch], path: Path, name: str, features: Features) -> Iterator[Batch]:
    """Each batch, once the format has shown that it can hold it. The style then takes the format's names of fields."""
    names: dict[str, str] = {}
    for batch in batches:
        names = _try_rows(path, name, features, readback.hardest_rows(batch))
        shutil.rmtree(_trial_folder(path))
        yield batch
    if renamed := [f"{field} as {stored}" for field, stored in names.items() if field.lower() != stored.lower()]:
        runtime.log(f"{features.name}: the format of {path.name} stores {listing(renamed, len(renamed))}.")
        features.restyle(names)


def _try_rows(path: Path, name: str, features: Features, batch: Batch) -> dict[str, str]:
    """Write and read back a few rows in the trial folder. Return the name that each field has in the format."""
    trial = _trial_folder(path) / path.name
    trial.parent.mkdir()
    try:
        with gdal.quiet_errors():  # Its warnings would repeat those of the real file.
            write_rows(trial, name, features, [batch])
            return readback.check_rows(trial, name, batch) if readback.is_readable(path) else {}
    except OSError as error:
        detail = str(error).strip().splitlines()[0].replace(str(trial), path.name) if str(error) else "no reason given"
        raise OSError(
            f"the format {ending(path)} cannot hold this output ({detail}). Write .gpkg, which can, or .csv for a table"
        ) from error


def _trial_folder(path: Path) -> Path:
    return path.with_name("trial")
