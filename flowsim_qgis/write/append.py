"""Adding rows to an existing layer, as the dialog's *Append to Layer* does. A failure leaves the layer as it was."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from qgis.core import (
    QgsFeatureSink,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsRemappingProxyFeatureSink,
    QgsRemappingSinkDefinition,
    QgsVectorLayer,
)

from ...core import staging
from ..sources import layer_file
from . import formats

_WITH_TRANSACTIONS = ("GPKG", "SQLite")


def destination_layer(source: str, context: QgsProcessingContext) -> QgsVectorLayer:
    """The layer that is to take the rows. It is opened anew, since one in the project belongs to the main thread."""
    names_provider, provider, uri = QgsProcessingUtils.decodeProviderKeyAndUri(source)
    options = QgsVectorLayer.LayerOptions(context.transformContext(), loadDefaultStyle=False)
    layer = QgsVectorLayer(uri if names_provider else source, "destination", provider or "ogr", options)
    if not layer.isValid():
        raise OSError("there is no such layer to append to")
    return layer


def append_rows(
    rows: QgsVectorLayer, layer: QgsVectorLayer, mapping: QgsRemappingSinkDefinition, stage: staging.Stage
) -> None:
    """Add all ``rows`` to ``layer``, or none. A file that has no transactions is first copied to ``stage``."""
    provider, file = layer.dataProvider(), layer_file(layer)
    mapping.setSourceCrs(rows.crs())
    mapping.setDestinationCrs(layer.crs())
    mapping.setDestinationFields(provider.fields())
    mapping.setDestinationWkbType(layer.wkbType())
    mapper = QgsRemappingProxyFeatureSink(mapping, provider)
    mapper.setExpressionContext(rows.createExpressionContext())
    mapper.setTransformContext(layer.transformContext())
    mapped = [feature for row in rows.getFeatures() for feature in mapper.remapFeature(row)]
    files = []
    if file and layer.storageType() not in _WITH_TRANSACTIONS:
        files = [each for each in (file, *formats.companions(file)) if each.is_file()]
    with ExitStack() as undo:
        undo.callback(layer.reload)
        for each in files:
            undo.callback(_restore, Path(shutil.copyfile(each, stage.folder / f"copy{each.suffix}")), each)
        # One call is one transaction.
        if not provider.addFeatures(mapped, QgsFeatureSink.Flag.RollBackOnErrors)[0]:
            raise OSError(provider.lastError() or "the layer did not take the rows")
        for each in files:
            staging.check_complete(each)
        undo.pop_all()


def _restore(copy: Path, file: Path) -> None:
    """Write over the file itself, which QGIS may hold open."""
    with copy.open("rb") as source, file.open("r+b") as destination:
        shutil.copyfileobj(source, destination)
        destination.truncate()
