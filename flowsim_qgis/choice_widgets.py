"""QGIS's widgets for a ``Choice``, showing titles: in a dialog, a batch and the model designer.

The widgets hold each value apart from the text that they show for it. Only that text is changed, so what a batch or a
Processing model stores is the name that a script gives.
"""

from collections.abc import Mapping
from typing import Any

from qgis.core import QgsProcessingParameterDefinition
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QApplication, QCheckBox, QComboBox, QLineEdit, QListView, QToolButton, QWidget


class TitledWrapper:
    """The class that a ``Choice`` names in its metadata, for Processing to call. It gives QGIS's own wrapper.

    A widget factory that is written in Python crashes QGIS, and a wrapper of our own would lack the model designer's
    expressions and inputs. A QGIS that ignores the metadata shows the names.
    """

    def __new__(
        cls, definition: QgsProcessingParameterDefinition, *place: Any, titles: Mapping[str, str], **settings: Any
    ) -> Any:
        from processing.gui.wrappers import WidgetWrapperFactory

        metadata = definition.metadata()
        definition.setMetadata({"widget_wrapper": settings})  # Processing would otherwise call this again.
        try:
            wrapper = WidgetWrapperFactory.create_wrapper(definition, *place)
        finally:
            definition.setMetadata(metadata)

        def retitle() -> None:
            if not sip.isdeleted(wrapper):
                show_titles(wrapper if isinstance(wrapper, QWidget) else wrapper.wrappedWidget(), titles)

        QTimer.singleShot(0, retitle)  # There is no widget until the caller has asked the wrapper for it.
        return wrapper


def show_titles(widget: QWidget | None, titles: Mapping[str, str]) -> None:
    """Put ``titles`` in place of names, in a list of one choice, or in check boxes or a panel for several."""
    if widget is None:
        return
    for part in (widget, *widget.findChildren(QWidget)):
        if isinstance(part, QComboBox):
            texts = [part.itemText(index) for index in range(part.count())]
            if titles.keys() <= set(texts):  # Any other list is of the inputs of a Processing model, or of its steps.
                for index, text in enumerate(texts):
                    part.setItemText(index, titles.get(text, text))
        elif isinstance(part, QCheckBox):
            part.setText(titles.get(part.text(), part.text()))
        elif part.inherits("QgsProcessingEnumPanelWidget"):
            _title_panel(part, titles)


def _title_panel(panel: QWidget, titles: Mapping[str, str]) -> None:
    """The panel has a line that sums up the choices, and a button that opens a new list of them."""
    line = panel.findChild(QLineEdit)

    def title_line(text: str) -> None:
        if all(name in titles for name in text.split(",")):
            line.setText(", ".join(titles[name] for name in text.split(",")))

    def title_list() -> None:
        for view in (QApplication.activeModalWidget() or line.window()).findChildren(QListView, "mSelectionList"):
            model = view.model()
            for index in (model.index(row, 0) for row in range(model.rowCount())):
                model.setData(index, titles.get(index.data(), index.data()), Qt.ItemDataRole.DisplayRole)

    line.textChanged.connect(title_line)
    title_line(line.text())
    panel.findChild(QToolButton).released.connect(lambda: QTimer.singleShot(0, title_list))  # The click follows.
