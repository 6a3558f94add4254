"""QGIS's own dialog, with choices in plain words, a short list of outputs, suggestions, and reports at hand.

Only the look and the starting values change. What the dialog runs, copies as a command and keeps in the history are the
same names and values that a script gives.
"""

from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from qgis.core import QgsProcessingAlgorithm
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from .choice_widgets import show_titles
from .declare import Choice, Output, Parameter, tr
from .report_links import offer_reports
from .suggestions import is_suggested, suggest

STANDARD_DIALOGS = (
    "processing.gui.algorithm_widget:AlgorithmWidget",  # from QGIS 4.2
    "processing.gui.AlgorithmDialog:AlgorithmDialog",
)
# Dialogs that QGIS has not deleted yet. Python would free one that is closed during its run, and QGIS would then crash.
_ALIVE: set[QWidget] = set()


def algorithm_dialog(
    algorithm: QgsProcessingAlgorithm, parameters: Sequence[Parameter], parent: QWidget | None
) -> QWidget | None:
    """The dialog; or None, so that QGIS makes its plain one, in a QGIS that builds its dialogs otherwise."""
    standard = _standard_dialog()
    if standard is None:
        return None

    class Dialog(standard):  # type: ignore[misc, valid-type]
        def setParameters(self, given: dict[str, Any]) -> None:
            """Values from the history or a script are the whole run: what they leave out is not to be suggested."""
            if given:
                given = {each.name: None for each in parameters if each.optional and is_suggested(each)} | given
            super().setParameters(given)

    dialog = Dialog(algorithm, parent=parent)
    _ALIVE.add(dialog)
    dialog.destroyed.connect(lambda: _ALIVE.discard(dialog))
    dialog.algorithmAboutToRun.connect(lambda _: dialog.messageBar().clearWidgets())
    dialog.algorithmFinished.connect(lambda _, results: offer_reports(dialog.messageBar(), results))
    panel = dialog.mainWidget()
    if not isinstance(getattr(panel, "wrappers", None), dict):  # QGIS does not promise to keep these.
        return dialog
    for choice in (each for each in parameters if isinstance(each, Choice)):
        show_titles(panel.wrappers[choice.name].wrappedWidget(), choice.shown)
    _fold_outputs(panel, [each for each in parameters if isinstance(each, Output) and each.advanced])
    suggest(dialog, parameters)
    return dialog


def _standard_dialog() -> Any:
    """The class of QGIS's own dialog, or None if it has none of the known names."""
    for name in STANDARD_DIALOGS:
        with suppress(ImportError, AttributeError):
            return resolve_name(name)
    return None


def _fold_outputs(panel: Any, outputs: Sequence[Output]) -> None:
    """Move these outputs into a closed group below the others. QGIS lists every output, advanced or not."""
    if not (wrappers := [panel.wrappers[each.name] for each in outputs]):
        return
    group = QgsCollapsibleGroupBoxBasic(tr("Advanced Outputs"), panel)
    rows, page = QVBoxLayout(group), wrappers[0].wrappedWidget().parentWidget().layout()
    for wrapper in wrappers:
        rows.addWidget(wrapper.wrappedLabel())
        rows.addWidget(wrapper.wrappedWidget())
    page.insertWidget(page.count() - 1, group)  # The last item is a spacer.
    group.setCollapsed(True)
