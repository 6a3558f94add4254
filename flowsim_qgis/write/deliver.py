"""Writing a run's results, so that a run that fails or is cancelled leaves earlier outputs as they were.

``stage_outputs`` writes each result aside. When all are complete, ``deliver`` puts them in place.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...core import runtime, staging
from ..declare import Restyled, Table
from ..sources import without_password
from . import append, databases, geopackage
from .look import Look, Styler, label_once
from .targets import Target

if TYPE_CHECKING:
    from ..read.positions import PlaceLayer

_MEMORY_ROWS = 50_000  # A larger temporary layer is quicker, and far smaller, as a file.


@dataclass
class Staged:
    """A result that is written, to its ``stage`` or to a ``layer`` in memory, but is not yet at its ``target``."""

    target: Target
    stage: staging.Stage
    look: Look = field(default_factory=Look)
    layer: QgsVectorLayer | None = None  # for a result in memory or on a server, which has no path


def stage_outputs(
    targets: Sequence[Target],
    results: Mapping[str, Any],
    place_layers: Mapping[str, PlaceLayer],
    cleanup: ExitStack,
    flow_unit: str,
) -> list[Staged]:
    """Write the results that were asked for to stages, which ``cleanup`` removes."""

    def write(target: Target) -> Staged | None:
        output = target.output
        result = results.get(output.name)
        if callable(result) and isinstance(output, Table):
            result = result()
        if result is None:
            _report_nothing(target)
            return None
        path = target.path if target.is_in_file else Path(QgsProcessingUtils.tempFolder(), "staged.gpkg")
        staged = Staged(target, cleanup.enter_context(staging.open_stage(path, output.name, target.companions)))
        with staged.stage.writing():
            _write(staged, result, place_layers, flow_unit)
        return staged

    written = []
    with runtime.steps(*(target.output.effort for target in targets), 1) as next_step:
        for target in targets:
            written.append(write(target))
            next_step()
    return [staged for staged in written if staged]


def deliver(staged: Sequence[Staged], context: QgsProcessingContext, subject: str = "") -> dict[str, str]:
    """Put the results in place, and return where each is. The names of the layers that load end with the ``subject``.

    Files go first, since they can be put back. Databases then take their rows, and commit only when all have them.
    """
    files = [each for each in staged if each.target.kind in ("file", "scratch") and each.layer is None]
    geopackages: dict[Path, list[Staged]] = {}  # The first layer of a new one is moved there, and the rest are added.
    for each in (each for each in staged if each.target.kind == "layer"):
        is_first = each.target.path not in geopackages
        layers = geopackages.setdefault(each.target.path, [])
        (files if is_first and not each.target.has_earlier_file else layers).append(each)
    with staging.placed([each.stage for each in files]):
        with ExitStack() as transactions:
            for path, layers in geopackages.items():
                if layers:
                    transactions.enter_context(staging.explained(layers[0].target.output.name, path))
                    sources = [(each.stage.file, each.target.layer) for each in layers]
                    transactions.enter_context(geopackage.layers_replaced(path, sources))
            for each in (each for each in staged if each.target.kind == "database"):
                transactions.enter_context(_copied_to_server(each))
        for each in (each for each in staged if each.target.kind == "append"):
            _append(each, context)
    label_once([each.look for each in staged if _is_loaded(each.target)])
    return {each.target.output.name: _announce(each, context, subject) for each in staged}


def _report_nothing(target: Target) -> None:
    """Tell of an output for which there is no result. A file from an earlier run must not pass for this one's."""
    earlier = f" {target.path} is from an earlier run." if target.kind == "file" and target.has_earlier_file else ""
    runtime.log(f"{target.output.name} was not written: this run has nothing to put in it.{earlier}")


def _write(staged: Staged, result: Any, place_layers: Mapping[str, PlaceLayer], flow_unit: str) -> None:
    target, output = staged.target, staged.target.output
    if not isinstance(output, Table):
        result(staged.stage.file)
        return

    from .features import Features  # Not at the top: an algorithm that writes no table must run without pandas.
    from .files import write_file
    from .rows import memory_layer

    if isinstance(result, Restyled):
        output, result = replace(output, **result.changes), result.table
    if output.style:
        output = replace(output, style=output.style.with_flow_unit(flow_unit))
    features = Features(output, result, place_layers)
    if target.kind == "scratch" and features.count is not None and features.count <= _MEMORY_ROWS:
        staged.layer = memory_layer(output.label, features)
    else:
        write_file(staged.stage.file, target.layer or "staged", features)
    geometry = QgsWkbTypes.geometryType(features.type)
    staged.look = Look(features.renderer, features.labels, geometry, features.in_background, features.positions)


@contextmanager
def _copied_to_server(staged: Staged) -> Iterator[None]:
    target, name = staged.target, staged.target.output.name
    rows = QgsVectorLayer(str(staged.stage.file), "staged", "ogr")
    with staging.explained(name, target.argument), databases.table_replaced(rows, target.provider, target.text) as uri:
        yield
    staged.layer = QgsVectorLayer(uri, target.output.label, target.provider)


def _append(staged: Staged, context: QgsProcessingContext) -> None:
    target = staged.target
    rows = QgsVectorLayer(str(staged.stage.file), "staged", "ogr")
    with staging.explained(target.output.name, without_password(target.text)):
        layer = append.destination_layer(target.text, context)
        append.append_rows(rows, layer, target.given.remappingDefinition(), staged.stage)


def _is_loaded(target: Target) -> bool:
    """Whether the user asked for a new layer in a project."""
    is_new_layer = isinstance(target.output, Table) and target.kind != "append"
    given = target.given
    return is_new_layer and isinstance(given, QgsProcessingOutputLayerDefinition) and bool(given.destinationProject)


def _announce(staged: Staged, context: QgsProcessingContext, subject: str) -> str:
    """The name by which Processing knows the result. It is also loaded and styled, if the user asked for that."""
    target, layer = staged.target, staged.layer
    if target.kind == "scratch" and layer is None:
        layer = QgsVectorLayer(target.text, target.output.label, "ogr")
    if layer is not None:
        staged.look.apply(layer)
        context.temporaryLayerStore().addMapLayer(layer)
        known_as = layer.id()
    else:
        known_as = target.argument if target.kind == "layer" else target.text
    if _is_loaded(target):
        given, hint = target.given, QgsProcessingUtils.LayerHint.Vector
        label = given.destinationName or ": ".join(filter(None, [target.output.label, subject]))
        details = QgsProcessingContext.LayerDetails(label, given.destinationProject, target.output.name, hint)
        details.forceName, details.layerSortKey = target.temporary, staged.look.height
        context.addLayerToLoadOnCompletion(known_as, details)
        context.layerToLoadOnCompletionDetails(known_as).setPostProcessor(Styler(staged.look))
    return known_as
