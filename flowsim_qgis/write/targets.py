"""Where each output goes, decided and checked before any work starts."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsVectorLayer,
)

from ...core import staging
from ...core.errors import InputError
from ..declare import Output, OutputFile, Table
from ..run import Run
from ..sources import layer_file, plain_value, without_password
from . import append, databases, formats, geopackage
from .claims import Claim, input_claims, refuse_overlap


@dataclass
class Target:
    """One output's destination.

    A ``file`` is replaced whole. A ``layer`` goes into a GeoPackage that keeps all else. A ``scratch`` layer lasts as
    long as the session. A ``database`` table is in ``provider``. An ``append`` adds to a layer, as the dialog offers.
    """

    output: Output
    kind: Literal["file", "layer", "scratch", "database", "append"]
    text: str  # the path of the file, or the source of the table
    given: Any = None  # the parameter's value as QGIS handed it over
    layer: str = ""  # the name of the layer within the file
    provider: str = ""
    temporary: bool = False
    companions: list[Path] = field(default_factory=list)  # other files that are replaced or removed with the file

    @property
    def path(self) -> Path:
        """The real file, behind any link."""
        return Path(self.text).resolve()

    @property
    def is_in_file(self) -> bool:
        """Whether it has a ``path``."""
        return self.kind not in ("database", "append")

    @property
    def has_earlier_file(self) -> bool:
        """Whether a file with something in it is at its ``path``."""
        return self.path.is_file() and self.path.stat().st_size > 0

    @property
    def argument(self) -> str:
        """The destination as a command would give it; empty for a temporary one."""
        if self.kind == "database":
            return f"{self.provider}://{without_password(self.text)}"
        if self.temporary or self.kind == "append":
            return ""
        return f"{self.text}|layername={self.layer}" if self.kind == "layer" else self.text


def plan_targets(run: Run) -> list[Target]:
    """The outputs that were asked for. Refuses any that cannot be written, or would replace an input or another."""
    targets = []
    claimed = list(input_claims(run))
    for output in run.outputs:
        if target := _parse(output, run.given.get(output.name), run.context):
            claims = []
            if target.kind == "database":
                claims = [Claim(output.name, *databases.identity(target.text))]
                databases.check(output.name, target.provider, target.text)
            elif target.kind == "append":
                with staging.explained(output.name, without_password(target.text)):
                    append.destination_layer(target.text, run.context)
            elif target.kind in ("file", "layer"):
                _check_file(target)
                claims = [Claim(output.name, target.path, target.layer if target.kind == "layer" else "")]
                if target.kind == "file":
                    claims += [Claim(output.name, file) for file in target.companions]
            refuse_overlap(claims, claimed)
            claimed += claims
            if target.kind in ("file", "layer"):
                _keep_other_data(target, run.context)
            if target.kind == "file":
                staging.check_not_open([target.path, *target.companions], output.name)
            targets.append(target)
    return targets


def _parse(output: Output, given: Any, context: QgsProcessingContext) -> Target | None:
    """The destination that a parameter's value spells; None for an optional output that was not asked for."""
    name, value = output.name, plain_value(given, context)
    if value is None and output.optional:
        return None
    text = value.source() if isinstance(value, QgsVectorLayer) else str(value or QgsProcessing.TEMPORARY_OUTPUT)
    temporary = text == QgsProcessing.TEMPORARY_OUTPUT or text.startswith("memory:")
    if isinstance(output, OutputFile):
        if temporary:
            text = output.definition().generateTemporaryDestination(context)
        return Target(output, "file", str(Path(text).expanduser().absolute()), given, temporary=temporary)
    if temporary:
        path = QgsProcessingUtils.generateTempFilename(f"{name.lower()}.gpkg", context)
        return Target(output, "file" if value is None else "scratch", path, given, name.lower(), temporary=True)
    if isinstance(given, QgsProcessingOutputLayerDefinition) and given.useRemapping():
        return Target(output, "append", text, given)

    layer = ""
    if match := re.fullmatch(r"([a-z0-9_]{2,}):(?://)?(.*\btable=.*)", text, re.DOTALL):
        provider, uri = match.groups()
        if provider != "ogr":
            return Target(output, "database", uri, given, provider="postgres" if provider == "postgis" else provider)
        text, layer = QgsDataSourceUri(uri).database(), QgsDataSourceUri(uri).table()
    elif "|layername=" in text:
        text, layer = text.split("|layername=", 1)
    file = Path(text).expanduser().absolute()
    if not file.suffix and not file.is_dir():
        file = file.with_suffix(".gpkg")
    if layer and file.suffix.lower() != ".gpkg":
        raise InputError(f"{name}: a named layer can be written only to a GeoPackage, and {file.name} is not one.")
    if formats.RESERVED_LAYER_NAME.match(layer) or "|" in layer:  # QGIS ends a layer's name at that mark.
        raise InputError(f"{name}: a GeoPackage cannot hold a layer named '{layer}'. Choose another name.")
    return Target(output, "layer" if layer else "file", str(file), given, layer or formats.layer_name(file))


def _check_file(target: Target) -> None:
    """Refuse a path or a format that cannot take this output, and find the target's ``companions``."""
    output, path = target.output, target.path
    staging.check_destination(path, output.name)
    if isinstance(output, Table):
        from .files import check_format  # Not at the top: an algorithm that writes no table must run without pandas.

        if not (driver := formats.format_of(path).driver):
            raise InputError(
                f"{output.name}: QGIS cannot write a layer as '{path.suffix}'. Use .gpkg, .csv or .xlsx, for example."
            )
        if driver == "ESRI Shapefile" and not (path.suffix.islower() or path.suffix.isupper()):
            raise InputError(
                f"{output.name}: QGIS cannot open a Shapefile whose ending mixes capitals and small letters. "
                f"Name it {path.stem}{path.suffix.lower()}."
            )
        with staging.open_stage(path, output.name) as stage, stage.writing():
            names = check_format(stage.file, target.layer, output)
        target.companions = formats.companions(path) + [path.with_name(name) for name in names if name != path.name]
        staging.check_destination(path, output.name, target.companions)


def _keep_other_data(target: Target, context: QgsProcessingContext) -> None:
    """Make the target a ``layer`` if replacing its GeoPackage would lose data. Refuse such a file of another format."""
    output, path, suffix = target.output, target.path, formats.ending(target.path)
    if suffix == ".dbf" and any(path.with_suffix(each).exists() for each in (".shp", ".SHP")):
        raise InputError(f"{output.name}: {path} holds the fields of the Shapefile beside it. Choose another name.")
    if not target.has_earlier_file or not formats.format_of(path).has_layers:
        return
    if suffix == ".gpkg":
        others = [name for name in databases.table_names(path) if name not in (target.layer, databases.STYLES)]
        if not isinstance(output, OutputFile):
            if target.kind == "layer" or others or _is_open(path, context):
                target.kind = "layer"
                with staging.explained(output.name, path):
                    geopackage.check_layer(path, target.layer)
            return
        if _is_open(path, context):
            raise InputError(f"{output.name}: {path} is open in QGIS. Remove its layers, or choose another name.")
        others = [name for name in others if name not in output.layers]
    else:
        others = (databases.table_names(path) if suffix == ".sqlite" else databases.layer_names(path))[1:]
    if others:
        raise InputError(
            f"{output.name}: {path} holds other layers ({', '.join(others[:5])}), which would be lost. "
            "Choose another name."
        )


def _is_open(path: Path, context: QgsProcessingContext) -> bool:
    """Whether a program has this GeoPackage open. Swapping the file under it would corrupt the database."""
    layers = context.project().mapLayers().values() if context.project() else ()
    return Path(f"{path}-wal").exists() or any(layer_file(layer) == path for layer in layers)
