"""Choices in a batch and in the model designer: titles are shown, and names are stored."""

from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit, QListView, QToolButton

_OPENED = []  # QGIS's dialogs do not survive being collected while the project lives.


def compare():
    return QgsApplication.processingRegistry().createAlgorithmById("flowsim:compare")


def shown(dialog):
    _OPENED.append(dialog)
    dialog.show()
    QgsApplication.processEvents()
    return dialog


def test_a_batch_shows_titles_and_runs_names():
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = shown(BatchAlgorithmDialog(compare()))
    panel = dialog.mainWidget()
    test, models = (panel.wrappers[0][panel.parameter_to_column[name]] for name in ("VALIDATION", "MODELS"))
    test.wrappedWidget().setCurrentText("New areas")
    assert test.parameterValue() == "spatial"

    models.setParameterValue(["gravity"], dialog.processingContext())
    models.wrappedWidget().findChild(QToolButton).click()
    QgsApplication.processEvents()
    items = dialog.findChild(QListView, "mSelectionList").model()
    items.findItems("Radiation model")[0].setCheckState(Qt.CheckState.Checked)
    assert models.parameterValue() == ["gravity", "radiation"]
    assert models.wrappedWidget().findChild(QLineEdit).text() == "Gravity model, Radiation model"
    dialog.hide()


def test_the_model_designer_shows_titles_and_keeps_names():
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog

    step, model = QgsProcessingModelChildAlgorithm("flowsim:compare"), QgsProcessingModelAlgorithm()
    for name, value in {"VALIDATION": "spatial", "MODELS": ["ridge"]}.items():
        step.addParameterSources(name, [QgsProcessingModelChildParameterSource.fromStaticValue(value)])
    _OPENED.append(model)
    dialog = shown(ModelerParametersDialog(compare(), model, model.addChildAlgorithm(step)))
    (box,) = (each for each in dialog.findChildren(QComboBox) if each.currentText() == "New areas")
    box.setCurrentText("New origins")
    sources = dialog.createAlgorithm().parameterSources()
    assert [sources[name][0].staticValue() for name in ("VALIDATION", "MODELS")] == ["origins", ["ridge"]]
    dialog.hide()
