"""A result table as the features of a layer: typed fields, geometry, CRS and style."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsFeatureRenderer, QgsGeometry, QgsVectorLayerSimpleLabeling
from qgis.PyQt.QtCore import QMetaType

from ...core import runtime
from ...core.matrices.formulas import FORMULA, as_text
from ..declare import Extended, Lines, PlaceOutput, Polygons, Table
from ..read.positions import PlaceLayer, wgs84
from . import wkb
from .labels import labels_for
from .renderers import renderer_for

_ROWS = 65_536  # in a batch
Batch = tuple[pd.DataFrame, wkb.Geometries | None]
QT_TYPES = {
    "Int64": QMetaType.Type.LongLong,
    "float64": QMetaType.Type.Double,
    "boolean": QMetaType.Type.Bool,
    "date": QMetaType.Type.QDate,
    "datetime": QMetaType.Type.QDateTime,
    "text": QMetaType.Type.QString,
}
_FIELD_KINDS = {QMetaType.Type.Int: "Int64"} | {qt_type: kind for kind, qt_type in QT_TYPES.items()}
# The kind of field for each type that pandas infers. Any other is text.
_KINDS = {
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "decimal": "float64",
    "boolean": "boolean",
    "date": "date",
    "datetime": "datetime",
    "datetime64": "datetime",
}


class Features:
    """What a writer needs to know of a table, and its rows in ``batches``.

    Attributes
    ----------
    name
        That of the output.
    fields
        The kind of each field, by name. The kinds are the keys of ``QT_TYPES``.
    count
        The number of rows, or None for a table that comes in chunks.
    id_column, geometry_column, geopackage_options
        The names of a GeoPackage's own two columns, which must not be those of fields, and the options that set them.
    type, crs, renderer, labels
        The type of geometry, its CRS, the symbols if the output has a style, and then the labels of places.
    positions, in_background
        Where the places are that have ``labels``, and whether they load under other places.
    """

    def __init__(
        self, output: Table, table: pd.DataFrame | Iterable[pd.DataFrame], place_layers: Mapping[str, PlaceLayer]
    ) -> None:
        self.name = output.name
        kept: dict[str, str] = {}  # The kinds of an input's own fields.
        if isinstance(output, Extended):
            places = place_layers[output.source]
            kept = {field.name(): _FIELD_KINDS.get(field.type(), "text") for field in places.source.fields()}
            table = pd.concat([places.frame[list(kept)], pd.DataFrame(table).reindex(places.frame.index)], axis=1)
        self.count = len(table) if isinstance(table, pd.DataFrame) else None
        chunks = iter([table] if isinstance(table, pd.DataFrame) else table)
        first = next(chunks, pd.DataFrame())
        while first.empty and (following := next(chunks, None)) is not None:  # An empty chunk may not know its types.
            first = following
        self._chunks: Iterator[pd.DataFrame] = chain([first], chunks)
        self._columns = [column for column in first.columns if column in kept or not str(column).startswith("_")]
        self.fields: dict[str, str] = {}
        for column in self._columns:
            self.fields[_unused_name(str(column), self.fields)] = kept.get(column) or _kind(first[column])
        # A GeoPackage's own key, which an input from another GeoPackage brings with it.
        own_key = kept.get("fid") == "Int64" and first["fid"].is_unique and first["fid"].notna().all()
        self.id_column = "fid" if own_key else _unused_name("fid", self.fields)
        self.geometry_column = _unused_name("geom", self.fields)
        self.geopackage_options = [f"FID={self.id_column}", f"GEOMETRY_NAME={self.geometry_column}"]

        self.type = Qgis.WkbType.NoGeometry
        self.crs = QgsCoordinateReferenceSystem() if type(output) is Table else wgs84()
        self._geometry: Callable[[slice], wkb.Geometries] | None = None
        self._loops: np.ndarray | None = None
        if isinstance(output, Lines):
            self._draw_lines(first, output.curved)
        elif isinstance(output, PlaceOutput):
            given = (place_layers[name] for name in output.shapes if name in place_layers)
            self._draw_places(first, next(given, None), output.keeps_points)
        elif isinstance(output, Polygons):
            self._draw([QgsGeometry.fromWkt(text) for text in first["_wkt"].fillna("")], Qgis.WkbType.MultiPolygon)
        elif isinstance(output, Extended):
            self.crs = places.crs
            if places.geometries:
                self._draw(places.geometries, places.source.wkbType())
        self._style, self._first = output.style, first
        self.renderer: QgsFeatureRenderer | None = None
        self.labels: QgsVectorLayerSimpleLabeling | None = None
        self.positions: set[tuple[float, float]] = set()
        self.in_background = isinstance(output, PlaceOutput) and output.in_background
        self.restyle({})
        if isinstance(output, PlaceOutput) and output.style:
            self.labels = labels_for(first, output.style, self.type, few=self.in_background)
            self.positions = set(zip(first["_lon"].tolist(), first["_lat"].tolist(), strict=True))

    def restyle(self, names: Mapping[str, str]) -> None:
        """Make the ``renderer``, for a layer in which fields have these other ``names``."""
        style = self._style
        if style and self._geometry and style.field in self._first:
            shown = {each: names.get(each, each) for each in (style.field, style.size) if each and each in self._first}
            table = self._first[list(shown)].rename(columns=shown)
            style = replace(style, field=shown[style.field], size=shown.get(style.size or ""))
            self.renderer = renderer_for(style, self.type, table, self._loops, square=self.in_background)

    def count_up_to(self, limit: int) -> int:
        """The number of rows, or some number above ``limit``. The chunks that this takes are kept for ``batches``."""
        taken, count = [], 0
        while count <= limit and (chunk := next(self._chunks, None)) is not None:
            runtime.checkpoint()
            taken.append(chunk)
            count += len(chunk)
        self._chunks = chain(taken, self._chunks)
        return count

    def batches(self) -> Iterator[Batch]:
        """The fields and geometries of some thousand rows at a time. It can be run through once."""
        for chunk in self._chunks:
            for start in range(0, len(chunk), _ROWS):
                runtime.checkpoint(start / self.count if self.count else None)
                rows = slice(start, start + _ROWS)
                columns = zip(self.fields.items(), self._columns, strict=True)
                typed = {name: _typed(chunk[column].iloc[rows], kind).array for (name, kind), column in columns}
                yield pd.DataFrame(typed, copy=False), self._geometry(rows) if self._geometry else None

    def csv_batches(self) -> Iterator[Batch]:
        """The batches without geometry. CSV cannot mark a cell as text, so an apostrophe does, as in a spreadsheet."""
        told = False
        for frame, _ in self.batches():
            for name in (name for name, kind in self.fields.items() if kind == "text"):
                if found := [text for text in frame[name].cat.categories if FORMULA.match(text)]:
                    frame[name] = frame[name].map(as_text, na_action="ignore")
                    if not told:
                        told = True
                        runtime.log(
                            f"Text such as {found[0]!r} is written to CSV behind an apostrophe, so that no spreadsheet "
                            "computes it. GeoPackage and Excel outputs keep it as it is."
                        )
            yield frame, None

    def _draw_lines(self, table: pd.DataFrame, curved: bool) -> None:
        ends = np.column_stack([table[name].to_numpy(float) for name in ("_lon0", "_lat0", "_lon1", "_lat1")])
        lons = ends[:, ::2]
        lons[np.abs(lons) > 180] -= 360 * np.sign(lons[np.abs(lons) > 180])
        multi = bool(wkb.crosses_antimeridian(ends).any())
        radii = wkb.loop_radii(ends)
        self._loops = radii > 0
        self.type = Qgis.WkbType.MultiLineString if multi else Qgis.WkbType.LineString
        self._geometry = lambda rows: wkb.lines(ends[rows], radii[rows], curved=curved, multi=multi)

    def _draw_places(self, table: pd.DataFrame, places: PlaceLayer | None, keeps_points: bool) -> None:
        positions = table[["_lon", "_lat"]].to_numpy(float)
        if places and places.by_centre and (keeps_points or places.has_polygons):
            ids = table["id"] if "id" in table else table.iloc[:, 0]
            found = [places.shape(place, *position) for place, position in zip(ids, positions.tolist(), strict=True)]
            placed = [shape for shape, lon in zip(found, positions[:, 0], strict=True) if not np.isnan(lon)]
            are_polygons = all(shape and shape.type() == Qgis.GeometryType.Polygon for shape in placed)
            if are_polygons or (keeps_points and all(placed) and not places.has_polygons):
                self.crs = places.crs
                kind = Qgis.WkbType.MultiPolygon if are_polygons else places.source.wkbType()
                self._draw([shape or QgsGeometry() for shape in found], kind)
                return
        self.type = Qgis.WkbType.Point
        self._geometry = lambda rows: wkb.points(positions[rows])

    def _draw(self, geometries: Sequence[QgsGeometry], kind: Qgis.WkbType) -> None:
        def binary(shape: QgsGeometry) -> bytes:
            if shape.isEmpty():
                return b""
            if kind not in (shape.wkbType(), Qgis.WkbType.Unknown):
                shape = shape.coerceToType(kind)[0]
            return bytes(shape.asWkb())

        self.type = kind
        self._geometry = lambda rows: wkb.Geometries.of([binary(shape) for shape in geometries[rows]])


def _unused_name(name: str, taken: Iterable[str]) -> str:
    """``name``, numbered if need be. Most formats take names that differ in case alone for the same."""
    lower = {each.lower() for each in taken}
    return next(new for new in (name, *(f"{name}_{n}" for n in range(2, len(lower) + 3))) if new.lower() not in lower)


def _kind(column: pd.Series) -> str:
    values = column.cat.categories.to_series() if isinstance(column.dtype, pd.CategoricalDtype) else column
    if values.dtype.kind == "M" and (values.dropna() == values.dropna().dt.normalize()).all():
        return "date"
    return _KINDS.get(pd.api.types.infer_dtype(values, skipna=True), "text")


def _typed(column: pd.Series, kind: str) -> pd.Series:
    if kind in ("date", "datetime"):
        is_typed = pd.api.types.is_datetime64_any_dtype(column)
        return (column if is_typed else pd.to_datetime(column.astype(object))).dt.tz_localize(None)
    if kind != "text":
        return column.astype(kind)
    # As categories, each distinct text is converted and checked once.
    codes, values = pd.factorize(column)
    recoded, texts = pd.factorize(np.array([str(value) for value in values], dtype=object))
    return pd.Series(pd.Categorical.from_codes(np.append(recoded, -1)[codes], pd.Index(texts, dtype=object)))
