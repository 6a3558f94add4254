"""QGIS's own dialog, with layers and fields preselected by their usual names.

A parameter's default would do this for one name only, and would also change a command that leaves the field out.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any

from qgis.core import QgsProcessingAlgorithm, QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QWidget

from .declare import Field, Layer, Parameter
from .sources import given_layer

STANDARD_DIALOGS = (
    "processing.gui.algorithm_widget:AlgorithmWidget",  # from QGIS 4.2
    "processing.gui.AlgorithmDialog:AlgorithmDialog",
)


def preselecting_dialog(
    algorithm: QgsProcessingAlgorithm, inputs: Sequence[Parameter], parent: QWidget | None
) -> QWidget | None:
    """The dialog; or None, so that QGIS makes its plain one, in a QGIS that builds its dialogs otherwise."""
    standard = _standard_dialog()
    if standard is None:
        return None

    class Dialog(standard):  # type: ignore[misc, valid-type]
        def setParameters(self, parameters: dict[str, Any]) -> None:
            """Values from the history or a script are the whole run: what they leave out is not to be guessed."""
            if parameters:
                guessed = [each for each in inputs if isinstance(each, Layer | Field) and each.usual and each.optional]
                # Layers come first in the dialog, and so are set first.
                parameters = {each.name: None for each in guessed} | parameters
            super().setParameters(parameters)

    dialog = Dialog(algorithm, parent=parent)
    panel = dialog.mainWidget()
    if not isinstance(getattr(panel, "wrappers", None), dict):  # QGIS does not promise to keep these.
        return dialog
    taken: list[QgsVectorLayer] = []
    for layer in (each for each in inputs if isinstance(each, Layer)):
        wrapper = panel.wrappers[layer.name]
        if found := _usual_layer(layer, taken):
            taken.append(found)
            wrapper.setParameterValue(found.id(), panel.processing_context)
        fields = [each for each in inputs if isinstance(each, Field) and each.parent == layer.name and each.usual]
        preselect = partial(_preselect, panel, fields, {})
        wrapper.widgetValueHasChanged.connect(preselect)
        preselect(wrapper)
    return dialog


def _standard_dialog() -> Any:
    """The class of QGIS's own dialog, or None if it has none of the known names."""
    for name in STANDARD_DIALOGS:
        with suppress(ImportError, AttributeError):
            return resolve_name(name)
    return None


def _usual_layer(parameter: Layer, taken: Sequence[QgsVectorLayer]) -> QgsVectorLayer | None:
    """The oldest match, counting from the bottom of the layer tree: results, which may match too, load on top."""
    layers = [node.layer() for node in reversed(QgsProject.instance().layerTreeRoot().findLayers())]
    free = [layer for layer in layers if isinstance(layer, QgsVectorLayer) and layer not in taken]
    # Results such as "Destination totals" and "Flow lines" are no inputs, unless fields of results are asked for.
    not_results = [layer for layer in free if not {"predicted", "effect"} & set(layer.fields().names())]
    for candidates in (not_results, [] if parameter.geometry else free):
        for word in parameter.usual:
            for layer in candidates:
                if word in layer.name().lower():
                    return layer
    return None


def _preselect(panel: Any, fields: Sequence[Field], seen: dict[str, str], wrapper: Any) -> None:
    """Set the ``fields`` of a newly chosen layer. ``seen`` keeps the id of the layer that they were last set for."""
    context = panel.processing_context
    layer = given_layer(wrapper.parameterValue(), context)
    if layer is None or seen.get("layer") == layer.id():  # Ticking "selected features only" also signals a change.
        return
    seen["layer"] = layer.id()
    names = {name.lower(): name for name in layer.fields().names()}
    for field in fields:
        found = [names[name] for name in field.usual if name in names]
        if found:
            panel.wrappers[field.name].setParameterValue(found if field.multiple else found[0], context)
