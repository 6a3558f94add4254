"""The values that a dialog starts with: layers and fields with usual names, and the last saved model.

A suggestion is no default, which would also change a command that leaves the parameter out. A ``panel`` is the page of
parameters in QGIS's dialog, whose ``wrappers`` hold each parameter's widget by its name.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QLabel, QWidget

from .declare import Field, InputFile, Layer, Output, Parameter, tr
from .sources import given_layer

_MODEL = "MODEL"  # the name of a saved model, as an output and as an input
_LAST_MODEL = ("flowsim", "last_model")  # the project's entry for the path of the model that a dialog last saved
_CLOSE_FEATURES = "CLOSE_FEATURES"
_SITES, _TARGET = "SITES", "TARGET"
_FLOW_VALUE, _FLOW_UNIT = "FLOW_VALUE", "FLOW_UNIT"
_UNITS = {"commuters", "customers", "items", "migrants", "passengers", "patients", "pupils", "trips", "visits"}
_RESULT_FIELDS = {"predicted", "effect"}
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # of a field's name, such as floor_space, FloorSpace or POP2021
_NO_AMOUNTS = {"id", "code", "name", "type", "class", "band", "rank", "density", "rate", "share", "pct", "per"}


def suggest(dialog: Any, parameters: Sequence[Parameter]) -> None:
    """Fill in a new dialog, and keep the suggestions in step with what the user then chooses."""
    panel = dialog.mainWidget()
    layers = _suggest_layers(panel, parameters)
    if any(map(_is_shown_model, parameters)):
        _give_way_to_model(panel, layers)
        _suggest_last_model(panel)
    hidden: list[Parameter] = [each for each in parameters if isinstance(each, Field) and each.usual and each.advanced]
    if {_FLOW_VALUE, _FLOW_UNIT} <= panel.wrappers.keys():
        _suggest_unit(panel)
        hidden += [each for each in parameters if each.name == _FLOW_UNIT and each.advanced]
    _tell_of_hidden(panel, hidden)
    if _CLOSE_FEATURES in panel.wrappers:
        _prefer_selection(panel.wrappers[_CLOSE_FEATURES].wrappedWidget())
    if {_SITES, _TARGET} <= panel.wrappers.keys():
        _suggest_one_site(panel)
    dialog.algorithmFinished.connect(_remember_model)


def is_suggested(parameter: Parameter) -> bool:
    """Whether a dialog may start with a value for it that a script would not get."""
    if isinstance(parameter, Output):
        return parameter.suggested
    if isinstance(parameter, Layer | Field):
        return bool(parameter.usual)
    return parameter.name in (_FLOW_UNIT, _SITES) or _is_shown_model(parameter)


def _is_shown_model(parameter: Parameter) -> bool:
    """Whether it takes a saved model outside Advanced, where a suggestion would change the question unseen."""
    return isinstance(parameter, InputFile) and parameter.name == _MODEL and not parameter.advanced


def _tell_of_hidden(panel: Any, fields: Sequence[Parameter]) -> None:
    """Keep a line above Advanced that says how these fields are set, so that no suggestion goes unseen."""
    if not fields:
        return
    line = QLabel(panel)
    line.setTextFormat(Qt.TextFormat.PlainText)
    line.setWordWrap(True)
    group = panel.wrappers[fields[0].name].wrappedWidget().parentWidget()
    page = group.parentWidget().layout()
    page.insertWidget(page.indexOf(group), line)

    def update(*_: Any) -> None:
        values = ((each, panel.wrappers[each.name].parameterValue()) for each in fields)
        texts = ((each.label, ", ".join(value) if isinstance(value, list) else value) for each, value in values)
        settings = "; ".join(f"{label} = {text}" for label, text in texts if text)
        line.setText(tr("Set under Advanced: {}.").format(settings))
        line.setVisible(bool(settings))

    for field in fields:
        panel.wrappers[field.name].widgetValueHasChanged.connect(update)
    update()


def _prefer_selection(widget: QWidget) -> None:
    """Tick "Selected features only" when the user picks a layer with a selection. Only then is the box enabled."""
    layers, box = widget.findChild(QComboBox), widget.findChild(QCheckBox)
    if layers is not None and box is not None:
        layers.activated.connect(lambda _: box.setChecked(box.isEnabled()))


def _remember_model(succeeded: bool, results: dict[str, Any]) -> None:
    if succeeded and results.get(_MODEL):
        QgsProject.instance().writeEntry(*_LAST_MODEL, results[_MODEL])


def _suggest_last_model(panel: Any) -> None:
    """A model that went to a temporary file would otherwise be hard to find again."""
    path, _ = QgsProject.instance().readEntry(*_LAST_MODEL)
    if Path(path).is_file():
        panel.wrappers[_MODEL].setParameterValue(path, panel.processing_context)


def _suggest_unit(panel: Any) -> None:
    """Take the unit from the name of the field of flows, such as ``trips``, unless the user has typed another."""
    field, unit, suggested = panel.wrappers[_FLOW_VALUE], panel.wrappers[_FLOW_UNIT], ""

    def update(*_: Any) -> None:
        nonlocal suggested
        if (unit.parameterValue() or "") == suggested:
            name = str(field.parameterValue()).lower()
            suggested = name if name in _UNITS else ""
            unit.setParameterValue(suggested, panel.processing_context)

    field.widgetValueHasChanged.connect(update)
    update()


def _suggest_one_site(panel: Any) -> None:
    """A run needs a number of sites or else a target, so setting a target clears the number."""
    sites, context = panel.wrappers[_SITES], panel.processing_context

    def update(target: Any) -> None:
        if isinstance(target.parameterValue(), float):
            sites.setParameterValue(None, context)

    sites.setParameterValue(1, context)
    panel.wrappers[_TARGET].widgetValueHasChanged.connect(update)


def _give_way_to_model(panel: Any, layers: dict[str, str]) -> None:
    """Offer the suggested ``layers`` only while there is no model, since they would replace the model's own places."""
    context, had_model = panel.processing_context, False

    def update(model: Any) -> None:
        nonlocal had_model
        if (has_model := bool(model.parameterValue())) != had_model:
            had_model = has_model
            for name, suggested in layers.items():
                old, new = (suggested, None) if has_model else (None, suggested)
                chosen = given_layer(panel.wrappers[name].parameterValue(), context)
                if (None if chosen is None else chosen.id()) == old:  # A layer that the user chose stays.
                    panel.wrappers[name].setParameterValue(new, context)

    panel.wrappers[_MODEL].widgetValueHasChanged.connect(update)


def _suggest_layers(panel: Any, parameters: Sequence[Parameter]) -> dict[str, str]:
    """Choose the layers that have usual names, and their fields, now and whenever another layer is chosen.

    Returns the ids of those layers, by parameter.
    """
    taken: dict[str, QgsVectorLayer] = {}
    for layer in (each for each in parameters if isinstance(each, Layer)):
        wrapper = panel.wrappers[layer.name]
        if found := _usual_layer(layer, list(taken.values())):
            taken[layer.name] = found
            wrapper.setParameterValue(found.id(), panel.processing_context)
        fields = [each for each in parameters if isinstance(each, Field) and each.parent == layer.name and each.usual]
        update = partial(_suggest_fields, panel, fields, {})
        wrapper.widgetValueHasChanged.connect(update)
        update(wrapper)
    return {name: found.id() for name, found in taken.items()}


def _usual_layer(parameter: Layer, taken: Sequence[QgsVectorLayer]) -> QgsVectorLayer | None:
    """The oldest match, counting from the bottom of the layer tree: results, which may match too, load on top."""
    layers = [node.layer() for node in reversed(QgsProject.instance().layerTreeRoot().findLayers())]
    free = [layer for layer in layers if isinstance(layer, QgsVectorLayer) and layer not in taken]
    # Results such as "Change by destination" and "Flow lines" are no inputs, unless fields of results are asked for.
    not_results = [layer for layer in free if not _RESULT_FIELDS & set(layer.fields().names())]
    for candidates in (not_results, [] if parameter.geometry else free):
        for word in parameter.usual:
            for layer in candidates:
                if word in layer.name().partition(":")[0].lower():  # A result's name goes on to tell of its run.
                    return layer
    return None


def _suggest_fields(panel: Any, fields: Sequence[Field], seen: dict[str, str], wrapper: Any) -> None:
    """Set the ``fields`` of a newly chosen layer. ``seen`` keeps the id of the layer that they were last set for."""
    context = panel.processing_context
    layer = given_layer(wrapper.parameterValue(), context)
    if layer is None:
        if seen.pop("layer", None):
            for field in fields:  # QGIS 3.40 would keep a choice of several fields when their layer goes.
                panel.wrappers[field.name].setParameterValue(None, context)
        return
    if seen.get("layer") == layer.id():  # Ticking "selected features only" also signals a change.
        return
    seen["layer"] = layer.id()
    for field in fields:
        if found := usual_fields(field, layer.fields().names()):
            panel.wrappers[field.name].setParameterValue(found if field.multiple else found[0], context)


def usual_fields(field: Field, names: Sequence[str]) -> list[str]:
    """Those of a layer's field ``names`` that are usual for the parameter, the likeliest first.

    If there is none, a parameter that goes ``by_word`` takes the only name with a usual word in it, as in ``pop2021``.
    """
    by_lower_case = {name.lower(): name for name in names}
    exact = [by_lower_case[name] for name in field.usual if name in by_lower_case]
    if exact or not field.by_word:
        return exact
    words = {name: {word.lower() for word in _WORD.findall(name)} for name in names}
    near = [name for name in names if words[name] & set(field.usual) and not words[name] & _NO_AMOUNTS]
    return near if len(near) == 1 else []
