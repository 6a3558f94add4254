"""The files and tables that a run's parameters use, so that no output replaces an input or another output."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProject,
    QgsVectorLayer,
    QgsVirtualLayerDefinition,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtXml import QDomDocument

from ...core.errors import InputError
from ..declare import InputFile, Raster, Source
from ..run import Run
from ..sources import given_layer, uri_parts
from . import databases
from .formats import companions, ending

_DRIVER_PREFIX = re.compile(r"^[A-Za-z]{2,}:")  # as in CSV:flows.txt; a drive has one letter
_IN_FOLDERS = (".shp", ".tab", ".mif", ".csv")


@dataclass(frozen=True)
class Claim:
    """A file or database that a parameter uses: one ``table`` of it, or the whole."""

    parameter: str
    store: Path | tuple[str, ...]
    table: str = ""

    def overlaps(self, other: Claim) -> bool:
        """Whether writing to one could change the other."""
        same = self.store == other.store
        if isinstance(self.store, Path) and isinstance(other.store, Path):
            same |= self.store.exists() and other.store.exists() and self.store.samefile(other.store)
        return same and (not self.table or not other.table or self.table.lower() == other.table.lower())


def input_claims(run: Run) -> Iterator[Claim]:
    """All that the inputs read, directly or through other layers and files."""
    for each in run.inputs:
        value = run[each.name]
        if isinstance(each, InputFile) and value:
            yield Claim(each.name, Path(value).resolve())
        elif isinstance(each, Raster) and value:
            yield from _layer_claims(each.name, value, run.context, set())
        elif isinstance(each, Source) and (layer := given_layer(run.given.get(each.name), run.context)) is not None:
            yield from _layer_claims(each.name, layer, run.context, set())


def refuse_overlap(claims: Sequence[Claim], earlier: Sequence[Claim]) -> None:
    """Refuse an output's ``claims`` if one overlaps an earlier one."""
    for claim, other in ((claim, other) for claim in claims for other in earlier if claim.overlaps(other)):
        store = claim.store
        where = f"the table {claim.table}" if claim.table else str(store)
        message = f"{claim.parameter} would replace {where}, which {other.parameter} also uses. Choose another name"
        if isinstance(store, Path) and store.suffix.lower() == ".gpkg" and not claim.table:
            message += f', or give each a layer of its own: {claim.parameter}="{store.name}|layername=new_layer"'
            message += " (in the dialog, Save to GeoPackage)"
        raise InputError(message + ".")


def _layer_claims(
    parameter: str, layer: QgsMapLayer, context: QgsProcessingContext, seen: set[str | Path]
) -> Iterator[Claim]:
    if layer.id() in seen:
        return
    seen.add(layer.id())
    if layer.providerType() != "virtual":
        if path := uri_parts(layer).get("path"):
            table = _table_name(layer)
            for file in _named_files(path, Path.cwd()):
                yield from _file_claims(parameter, file, table, seen)
        elif QgsDataSourceUri(layer.source()).table():
            yield Claim(parameter, *databases.identity(layer.source()))
    if isinstance(layer, QgsVectorLayer):
        for behind in _layers_behind(layer, context):
            if behind is not None:
                yield from _layer_claims(parameter, behind, context, seen)


def _layers_behind(layer: QgsVectorLayer, context: QgsProcessingContext) -> Iterator[QgsMapLayer | None]:
    """The layers that are joined to ``layer``, and those that a virtual layer queries."""
    yield from (join.joinLayer() for join in layer.vectorJoins())
    if layer.providerType() == "virtual":
        project = context.project() or QgsProject.instance()
        # The provider also knows the project's layers that the query merely names.
        yield from (project.mapLayer(each.layerId()) for each in layer.dataProvider().dependencies())
        for source in QgsVirtualLayerDefinition.fromUrl(QUrl.fromEncoded(layer.source().encode())).sourceLayers():
            if not source.isReferenced():
                yield QgsVectorLayer(source.source(), source.name(), source.provider())


def _file_claims(parameter: str, file: Path, table: str, seen: set[str | Path]) -> Iterator[Claim]:
    yield Claim(parameter, file, table if file.suffix.lower() == ".gpkg" else "")
    if file.is_dir():  # GDAL opens a folder of such files as one source, with a layer for each.
        for each in file.iterdir():
            if each.is_file() and ending(each) in _IN_FOLDERS and table in ("", each.stem):
                yield from _file_claims(parameter, each, "", seen)
    yield from (Claim(parameter, each) for each in companions(file) if each.exists())
    if file.suffix.lower() == ".vrt" and file.is_file() and file not in seen:
        seen.add(file)
        for source, layer in _vrt_sources(file):
            yield from _file_claims(parameter, source, layer, seen)


def _named_files(source: str, folder: Path) -> Iterator[Path]:
    """The files that GDAL may mean by ``source``: a path from ``folder``, perhaps as ``DRIVER:path[:layer]``."""
    paths = [source]
    if _DRIVER_PREFIX.match(source):
        rest = _DRIVER_PREFIX.sub("", source)
        paths += [path.strip('"') for path in (rest, rest.rpartition(":")[0])]
    return (folder.joinpath(path).resolve() for path in paths if path and os.path.exists(folder / path))


def _vrt_sources(file: Path) -> Iterator[tuple[Path, str]]:
    """Each file that a VRT reads, and the layer if it names one. GDAL's own list leaves out those of a union."""
    document = QDomDocument()
    document.setContent(file.read_bytes())
    for tag in ("SrcDataSource", "SourceFilename", "SourceDataset"):
        nodes = document.elementsByTagName(tag)
        for element in (nodes.at(index).toElement() for index in range(nodes.count())):
            layer = element.parentNode().firstChildElement("SrcLayer").text()
            # A relative path starts from the VRT or from the current folder. Neither file is worth the risk.
            for folder in (file.parent, Path.cwd()):
                yield from ((source, layer) for source in _named_files(element.text().strip(), folder))


def _table_name(layer: QgsMapLayer) -> str:
    """Which table of its source a layer reads, or empty if unknown. In a GeoPackage it is the first, unless named."""
    parts = uri_parts(layer)
    is_geopackage = isinstance(layer, QgsVectorLayer) and layer.storageType() == "GPKG"
    if "layerName" in parts or not is_geopackage or not os.path.isfile(parts["path"]):
        return parts.get("layerName", "")
    return databases.layer_names(Path(parts["path"]))[parts.get("layerId", 0)]
