"""How a result looks on the map, and where it goes among the other layers of its run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from qgis import utils
from qgis.core import (
    Qgis,
    QgsFeatureRenderer,
    QgsLayerTree,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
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
    """Styles a layer once QGIS has loaded it. A run's stylers share the ``heights`` of its loaded layers, by id."""

    waiting: set[Styler] = set()  # QGIS keeps only the C++ half alive.

    def __init__(self, look: Look, height: int, heights: dict[str, int]) -> None:
        super().__init__()
        self.look, self.height, self.heights = look, height, heights
        self.waiting.add(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        if isinstance(layer, QgsVectorLayer):
            self.look.apply(layer)
            layer.triggerRepaint()
        if project := layer.project():
            self.heights[layer.id()] = self.height
            stack(project.layerTreeRoot(), self.heights)
            if utils.iface:  # The next run's layers load above the selected one, and QGIS 3.40 selects the lowest.
                utils.iface.setActiveLayer(project.mapLayer(max(self.heights, key=self.heights.__getitem__)))
        self.waiting.discard(self)


def stack(tree: QgsLayerTree, heights: Mapping[str, int]) -> None:
    """Put the layers with these ids in order of height. QGIS 3.40 loads them upside down if a layer is selected."""
    nodes = [node for node in tree.findLayers() if node.layerId() in heights]
    in_order = sorted(nodes, key=lambda node: -heights[node.layerId()])
    if nodes != in_order and all(node.parent() is nodes[0].parent() for node in nodes):
        group = nodes[0].parent()
        group.insertChildNodes(group.children().index(nodes[0]), [node.clone() for node in in_order])
        for node in nodes:
            group.removeChildNode(node)
