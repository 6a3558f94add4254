"""How a result looks on the map, and where it goes in the Layers panel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from qgis.core import (
    Qgis,
    QgsFeatureRenderer,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)

from .temporal import make_temporal

_FROM_THE_BOTTOM = (Qgis.GeometryType.Null, Qgis.GeometryType.Polygon, Qgis.GeometryType.Line, Qgis.GeometryType.Point)


@dataclass
class Look:
    """A result's symbols and labels. The ``positions`` are those of its labelled places."""

    renderer: QgsFeatureRenderer | None = None
    labels: QgsVectorLayerSimpleLabeling | None = None
    geometry: Qgis.GeometryType = Qgis.GeometryType.Null
    in_background: bool = False
    positions: set[tuple[float, float]] = field(default_factory=set)
    shows_labels: bool = True

    @property
    def height(self) -> int:
        """Higher for a layer that loads higher up. Tables come last, and polygons go under lines and points."""
        level = _FROM_THE_BOTTOM.index(self.geometry) if self.geometry in _FROM_THE_BOTTOM else 0
        return 2 * level + (not self.in_background)

    def apply(self, layer: QgsVectorLayer) -> None:
        """Give the layer this look, if there is a ``renderer``."""
        if self.renderer and layer.isSpatial():
            layer.setRenderer(self.renderer.clone())
            make_temporal(layer)
            if self.labels and layer.fields().lookupField(self.labels.settings().fieldName) >= 0:
                layer.setLabeling(self.labels.clone())
                layer.setLabelsEnabled(self.shows_labels)


def label_once(looks: Sequence[Look]) -> None:
    """Switch off the labels of a layer in the background if one above it has the same places, as zones often are."""
    in_front = {position for look in looks if not look.in_background for position in look.positions}
    for look in (each for each in looks if each.in_background):
        look.shows_labels = 2 * len(look.positions & in_front) <= min(len(look.positions), len(in_front))


class Styler(QgsProcessingLayerPostProcessorInterface):
    """Gives a layer its look once QGIS has loaded it."""

    waiting: set[Styler] = set()  # QGIS keeps only the C++ half alive.

    def __init__(self, look: Look) -> None:
        super().__init__()
        self.look = look
        self.waiting.add(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        if isinstance(layer, QgsVectorLayer):
            self.look.apply(layer)
            layer.triggerRepaint()
        self.waiting.discard(self)


def load_in_group(context: QgsProcessingContext, layers: Iterable[str], name: str) -> None:
    """Put the ``layers``, if they are to load, in a new group, which QGIS makes at the top of the Layers panel.

    Without a group they would go above whichever layer is selected.
    """
    for layer in filter(context.willLoadLayerOnCompletion, layers):
        details = context.layerToLoadOnCompletionDetails(layer)
        details.groupName = new_group_name(details.project, name)


def new_group_name(project: QgsProject, name: str) -> str:
    """The ``name``, numbered if it is taken. QGIS would load into the old group, even if it is switched off."""
    names = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(each for each in names if project.layerTreeRoot().findGroup(each) is None)
