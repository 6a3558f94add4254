"""What sets a file format apart. Whether it can hold a table is not listed here: ``files.py`` finds out by trying."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from qgis.core import QgsVectorFileWriter

from ...core.errors import InputError

MAX_SHEET_ROWS = 1_048_575  # below the header
_MAX_SHEET_NAME = 31  # in units of UTF-16
_NOT_IN_SHEET_NAME = re.compile(r"[][:*?/\\&<>\"'\x00-\x1f]")  # Excel forbids some, and GDAL does not escape the rest.
# How a layer's name may not start: GDAL refuses it, or a GeoPackage's own tables are named so.
RESERVED_LAYER_NAME = re.compile(r"\W|gpkg|sqlite_|rtree_|layer_styles$", re.IGNORECASE)


@dataclass(frozen=True)
class Format:
    """A format of layers and tables.

    Attributes
    ----------
    driver
        QGIS's name for it; empty if QGIS cannot write it.
    companions
        The endings of other files that belong to a file in this format.
    written_as
        The ending that QGIS insists on, where that is another.
    layer_options
        GDAL's options, in place of QGIS's usual ones.
    """

    driver: str
    companions: tuple[str, ...] = ()
    written_as: str = ""
    layer_options: list[str] = field(default_factory=list)
    has_geometry: bool = True
    has_layers: bool = False  # It may hold several.
    is_sheet: bool = False


_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".qpj", ".cpg", ".qix", ".sbn", ".sbx", ".idm", ".ind")
_FORMATS = {
    ".csv": Format("CSV", (".csvt",), has_geometry=False),
    ".dbf": Format("ESRI Shapefile", (".cpg",), written_as=".shp", has_geometry=False),
    # The index of FlatGeobuf sorts the rows, and takes none without geometry.
    ".fgb": Format("FlatGeobuf", layer_options=["SPATIAL_INDEX=NO"]),
    ".gml": Format("GML", (".xsd", ".gfs")),
    ".gpkg": Format("GPKG", (".gpkg-journal",), has_layers=True),
    ".gpkg.zip": Format("GPKG", has_layers=True),
    ".json": Format("GeoJSON", written_as=".geojson"),
    ".mif": Format("MapInfo MIF", (".mid",)),
    ".ods": Format("ODS", has_geometry=False, has_layers=True, is_sheet=True),
    ".shp": Format("ESRI Shapefile", _SHAPEFILE_PARTS),
    ".sqlite": Format("SQLite", (".sqlite-journal", ".sqlite-wal", ".sqlite-shm"), has_layers=True),
    ".tab": Format("MapInfo File", (".dat", ".map", ".id", ".ind")),
    ".xlsx": Format("XLSX", has_geometry=False, has_layers=True, is_sheet=True),
}


def ending(path: Path) -> str:
    """The part of a file's name that gives its format, in lower case."""
    return ".gpkg.zip" if path.name.lower().endswith(".gpkg.zip") else path.suffix.lower()


def format_of(path: Path) -> Format:
    """The format that a file's name asks for."""
    return _FORMATS.get(ending(path)) or Format(QgsVectorFileWriter.driverForExtension(ending(path)))


def companions(path: Path) -> list[Path]:
    """The other files that may belong to ``path``, in both letter cases, since GDAL reads either."""
    endings = _FORMATS[ending(path)].companions if ending(path) in _FORMATS else ()
    found = (path.with_suffix(spelt) for each in endings for spelt in (each, each.upper()))
    return [each for each in found if each != path]


def layer_name(path: Path) -> str:
    """The name of the layer in a new file: that of the file, as nearly as its format allows."""
    stem = path.name[: -len(ending(path))]
    if not format_of(path).is_sheet:
        return f"layer_{stem}" if RESERVED_LAYER_NAME.match(stem) else stem
    units = _NOT_IN_SHEET_NAME.sub("_", stem).encode("utf-16-le", "replace")
    name = units[: 2 * _MAX_SHEET_NAME].decode("utf-16-le", "ignore")
    return f"{name}_" if name.lower() == "history" else name  # Excel keeps that name for itself.


def check_length(output: str, path: Path, rows: int) -> None:
    """Refuse a table that has at least so many ``rows``, if its file cannot hold them."""
    if rows > MAX_SHEET_ROWS and format_of(path).is_sheet:
        raise InputError(
            f"{output} has too many rows for {path.name}: a spreadsheet holds at most {MAX_SHEET_ROWS:,} rows. "
            "Write .gpkg or .csv."
        )
