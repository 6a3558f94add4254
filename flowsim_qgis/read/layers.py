"""An algorithm's layers as the DataFrames that the core takes. Values stay raw: parsing them is the core's job."""

from typing import NamedTuple

import pandas as pd
from qgis.core import Qgis, QgsFeatureSource, QgsField, QgsFields, QgsGeometry, QgsMemoryProviderUtils, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType

from ...core import runtime
from ...core.errors import InputError
from ...core.inputs.parsing.cells import SAMPLE_CELLS, could_be_categories
from ..declare import Area, Field, Layer, Source
from ..run import Run
from ..sources import is_narrowed
from .attributes import read_columns, read_rows
from .files import as_shown, geometries_of, read_file
from .outlines import outlines_of
from .positions import PlaceLayer, locate, mark_inside, project

_SHAPEFILE_NAME_LENGTH = 10
_FIELD_TYPES = {  # by what pandas calls the values. Any others are text.
    "integer": QMetaType.Type.LongLong,
    "floating": QMetaType.Type.Double,
    "mixed-integer-float": QMetaType.Type.Double,
    "boolean": QMetaType.Type.Bool,
    "datetime64": QMetaType.Type.QDateTime,
}


class Features(NamedTuple):
    """A layer as it was read."""

    frame: pd.DataFrame
    geometries: list[QgsGeometry]  # one for each row, or none
    source: QgsFeatureSource  # gives the CRS, the type of geometry and the types of the frame's fields


def read_layers(run: Run) -> dict[str, PlaceLayer]:
    """Replace each ``Layer`` in ``run`` by its DataFrame. Return those with ``geometry`` by name, for the outputs."""
    given = [each for each in run.inputs if run[each.name] is not None]
    read = runtime.in_steps(lambda layer: _read(layer, run), [each for each in given if isinstance(each, Layer)])
    places = [each for each in read if each is not None]
    if places and places[0].crs.isValid() and not places[0].crs.isGeographic():
        for each in places:
            project(each, places[0].crs, run.context)
    for area in (each for each in given if isinstance(each, Area)):
        name = run.layers[area.name].name
        mark_inside(places, run[area.name], name, run.context)
        if not any(each.frame["_inside"].any() for each in places):
            raise InputError(f"{area.name}: no place lies inside layer '{name}'. Check its CRS and its selection.")
        run[area.name] = None
    return {each.parameter: each for each in places}


def read_features(parameter: Source, run: Run, *, geometry: bool, narrow: bool) -> Features:
    """The rows of a layer, with their ``geometry`` if it has any. For ``narrow``, see ``Layer``."""
    source = run[parameter.name]
    layer = run.layers[parameter.name]
    name = layer.name
    named, needs_no_others = _named_fields(parameter, run)
    narrow = narrow and needs_no_others
    spatial = geometry and source.wkbType() != Qgis.WkbType.NoGeometry
    geometries: list[QgsGeometry] = []
    is_narrowed_down = is_narrowed(run.given[parameter.name])
    is_whole = layer.is_stored and not (is_narrowed_down or layer.has_filter)
    table = read_file(
        layer,
        f"Layer '{name}' ({parameter.name})",
        named,
        narrow=narrow and is_whole and not spatial,
        is_whole=is_whole,
    )
    if table is None:
        names = source.fields().names()
        if narrow and set(named) <= set(names):
            first = read_rows(source, names, limit=SAMPLE_CELLS)
            names = [name for name in names if name in named or could_be_categories(first[name])]
        frame = None if spatial or is_narrowed_down else read_columns(layer, names)
        if frame is None:
            frame = read_rows(source, names, geometries if spatial else None)
        if layer.storage == "ESRI Shapefile":
            frame.attrs["name_length"] = _SHAPEFILE_NAME_LENGTH
    else:
        frame = table.frame if is_whole else as_shown(table, layer, source, geometries if spatial else None)
        if is_whole and spatial:
            geometries = geometries_of(table, layer, source)
        source = _empty_layer(frame, source) if geometry else source
    frame.attrs["name"] = name
    run.log(f"Read {len(frame):,} rows of '{name}'.")
    return Features(frame, geometries, source)


def _read(parameter: Layer, run: Run) -> PlaceLayer | None:
    frame, geometries, source = read_features(parameter, run, geometry=parameter.geometry, narrow=parameter.narrow)
    run[parameter.name] = frame
    if not parameter.geometry:
        return None
    places = PlaceLayer(parameter.name, frame, _named_fields(parameter, run)[0], source, geometries)
    locate(places, _table_crs(places, run), run)
    if places.has_polygons and {"REPORT", "MODEL"} & set(run.targets):
        frame.attrs["outlines"] = outlines_of(places, run.context)
    return places


def _empty_layer(frame: pd.DataFrame, like: QgsFeatureSource) -> QgsVectorLayer:
    """A layer with the fields of a file's table, which need not be those that QGIS sees in the file."""
    fields = QgsFields()
    for name, column in frame.items():
        fields.append(QgsField(name, _FIELD_TYPES.get(pd.api.types.infer_dtype(column), QMetaType.Type.QString)))
    return QgsMemoryProviderUtils.createMemoryLayer(like.sourceName(), fields, like.wkbType(), like.sourceCrs())


def _table_crs(places: PlaceLayer, run: Run) -> str | None:
    """TABLE_CRS, or else that of the run's saved model. The model is loaded only for a layer with no CRS of its own."""
    if run.get("TABLE_CRS") or not run.get("MODEL") or places.has_own_crs:
        return run.get("TABLE_CRS")
    from ...core.modelfile.saved import as_saved

    run["MODEL"] = as_saved(run["MODEL"])  # The core takes it as it is, and does not load it again.
    return run["MODEL"].geography.table_crs


def _named_fields(layer: Source, run: Run) -> tuple[list[str], bool]:
    """The fields of a layer that the user named, and whether the core needs no others."""
    named: list[str] = []
    complete = True
    for field in run.inputs:
        if isinstance(field, Field) and field.parent == layer.name:
            value = run[field.name] or []
            named += [value] if isinstance(value, str) else value
            complete &= bool(value) or not field.guessed
    return named, complete and bool(named)
