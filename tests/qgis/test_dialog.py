"""Finding QGIS's own dialog. ``test_desktop.py`` runs the dialog itself."""

import sys
from types import SimpleNamespace

from flowsim.flowsim_qgis import dialog


def test_the_dialog_is_found_by_its_name_in_qgis_4_2(monkeypatch):
    """That QGIS cannot be installed beside this one, so an empty class stands in for its dialog."""
    renamed = type("AlgorithmWidget", (), {})
    monkeypatch.setitem(sys.modules, "processing.gui.algorithm_widget", SimpleNamespace(AlgorithmWidget=renamed))
    assert dialog._standard_dialog() is renamed


def test_qgis_makes_its_plain_dialog_if_neither_name_is_known(monkeypatch):
    for name in dialog.STANDARD_DIALOGS:
        monkeypatch.setitem(sys.modules, name.partition(":")[0], None)
    assert dialog.preselecting_dialog(None, [], None) is None
