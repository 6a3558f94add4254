"""A run's reports in the desktop program: their answer and a button in the dialog, and their titles in the viewer.

QGIS lists each in the Results Viewer as "Report", and the link in its log opens only the folder.
"""

import html
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QHBoxLayout, QLabel, QPushButton, QWidget

from .declare import tr

_TITLE = re.compile("<title>(.*?)</title>", re.DOTALL)


def offer_reports(bar: QgsMessageBar, results: Mapping[str, Any]) -> None:
    """Show the reports among a run's ``results`` in the dialog's ``bar``, and in the Results Viewer."""
    paths = (each for each in results.values() if isinstance(each, str) and each.lower().endswith(".html"))
    if titles := {path: _title(Path(path)) for path in paths if Path(path).is_file()}:
        _add_button(bar, titles)
        _rename_in_viewer(titles)


def _title(report: Path) -> str:
    """The kind of report and its headline, such as "Scenario report: Nothing changes"."""
    found = _TITLE.search(report.read_text(encoding="utf-8"))
    return html.unescape(found[1]) if found else report.name


def _add_button(bar: QgsMessageBar, titles: Mapping[str, str]) -> None:
    """The log ends with a long list of outputs, so the headline of a single report goes beside the button."""
    first, *others = titles.values()
    button = QPushButton(tr("Open the reports") if others else tr("Open the report"))
    button.clicked.connect(lambda: [QDesktopServices.openUrl(QUrl.fromLocalFile(path)) for path in titles])
    # The bar's own text would be cut off after one line.
    answer = QLabel(tr("Finished.") if others else first.split(": ", 1)[-1])
    answer.setTextFormat(Qt.TextFormat.PlainText)
    answer.setWordWrap(True)
    message = QWidget()
    row = QHBoxLayout(message)
    row.setContentsMargins(0, 0, 0, 0)
    row.addWidget(answer, stretch=1)
    row.addWidget(button)
    bar.pushWidget(message, Qgis.MessageLevel.Success, 0)


def _rename_in_viewer(titles: Mapping[str, str]) -> None:
    with suppress(ImportError):  # The reports then keep their labels.
        from processing.core.ProcessingResults import resultsList

        for entry in (each for each in resultsList.getResults() if each.filename in titles):
            # The viewer shows the name both as plain text and as HTML, and it may hold the name of a place.
            entry.name = titles[entry.filename].replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")
        resultsList.resultAdded.emit()
