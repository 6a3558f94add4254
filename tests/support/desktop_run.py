"""Run inside desktop QGIS (``--code``): the main job, twice, from its Toolbox dialog, with nothing filled in by hand.

It writes what it saw to seen.json, in the working folder.
"""

import gc
import json
import os
import sys
import traceback
from pathlib import Path

import processing
from processing.core.ProcessingResults import resultsList
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.gui.ProviderActions import ProviderContextMenuActions
from processing.modeler.ModelerDialog import ModelerDialog
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QLabel, QPushButton, QTextEdit
from qgis.utils import iface


def wait(signal=None, milliseconds=120_000):
    loop = QEventLoop()
    if signal is not None:
        signal.connect(loop.quit)
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def values(dialog):
    given = dialog.createProcessingParameters()
    return {name: value for name, value in given.items() if isinstance(value, str | list) and name != "MODELS"}


def main():
    processing.runAndLoadResults("flowsim:sampledata", {"OUTPUT": str(Path("sample.gpkg").absolute())})
    seen = {"runs": [], "dialogs": []}
    dialog = processing.createAlgorithmDialog("flowsim:compare")
    dialog.show()
    seen["preselected"] = values(dialog)
    dialog.mainWidget().setParameters({"MODELS": ["gravity", "xgboost"], "MODEL": None, "FIRST_PERIOD": "2023"})
    iface.setActiveLayer(QgsProject.instance().mapLayersByName("population")[0])
    for _ in range(2):
        dialog.runAlgorithm()
        wait(dialog.algorithmFinished)
        seen["runs"].append({name: dialog.results().get(name) for name in ("BEST_MODEL", "CPC", "REPORT")})
    seen["viewer"] = [entry.name for entry in resultsList.getResults()]
    seen["buttons"] = [button.text() for button in dialog.messageBar().findChildren(QPushButton) if button.isVisible()]
    seen["answer"] = dialog.messageBar().currentItem().widget().findChild(QLabel).text()
    dialog.mainWidget().setParameters({"FLOW_PERIOD": None, "VALIDATION": "temporal"})
    dialog.runAlgorithm()
    wait(dialog.algorithmFinished)
    seen["log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.hide()
    loaded = [node.layer() for node in QgsProject.instance().layerTreeRoot().findLayers()]
    seen["layers"] = [layer.name().partition(": ")[0] for layer in loaded]
    lines = [layer for layer in loaded if layer.name().startswith("Flow lines: ")]
    seen["lines"] = [(layer.featureCount(), layer.renderer().type()) for layer in lines]
    iface.mapCanvas().zoomToFullExtent()
    wait(iface.mapCanvas().mapCanvasRefreshed, 10_000)

    repeated = processing.createAlgorithmDialog("flowsim:compare", without(seen["preselected"], "FLOW_PERIOD"))
    seen["repeated"] = values(repeated)
    seen["batch"] = batch(seen["preselected"])
    for algorithm in QgsApplication.processingRegistry().providerById("flowsim").algorithms():
        processing.createAlgorithmDialog(algorithm.id())
        BatchAlgorithmDialog(algorithm.create(), iface.mainWindow())
        seen["dialogs"].append(algorithm.name())
    seen["copies"] = edit_copies()
    seen["loaded_after_closing"] = close_while_running()
    return seen


def edit_copies():
    """Choose Edit a Copy wherever the Toolbox offers it. Returns the title and the file of each model that opens."""
    (action,) = (each for each in ProviderContextMenuActions.actions if each.name == "Edit a Copy…")
    for algorithm in QgsApplication.processingRegistry().providerById("flowsim").algorithms():
        action.setData(algorithm, None)
        if action.isEnabled():
            action.execute()
    return sorted([each.model().name(), each.model().sourceFilePath()] for each in ModelerDialog.dlgs)


def close_while_running():
    """Run a dialog, close it at once, and keep no reference to it. Returns how many layers still load."""
    project, before = QgsProject.instance(), QgsProject.instance().count()
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("flowsim:sampledata")
    dialog = algorithm.createCustomParametersWidget(None)
    dialog.show()
    dialog.runAlgorithm()
    dialog.close()
    del dialog, algorithm
    gc.collect()
    wait(project.layersAdded, 60_000)
    return project.count() - before


def batch(parameters):
    """Two rows of gravity, which differ in their decay. Returns the files that they wrote."""
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("flowsim:gravity")
    dialog = BatchAlgorithmDialog(algorithm, iface.mainWindow())
    panel = dialog.mainWidget()
    panel.addRow()
    dialog.show()
    for row, decay in enumerate(("power", "exponential")):
        for name, value in (parameters | {"DECAY": decay}).items():
            if value and not algorithm.parameterDefinition(name).isDestination():
                panel.wrappers[row][panel.parameter_to_column[name]].setParameterValue(
                    value, dialog.processingContext()
                )
        for name, suffix in (("OUTPUT", "gpkg"), ("REPORT", "html")):
            cell = panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column[name])
            cell.setValue(str(Path(f"batch_{decay}.{suffix}").absolute()))
    dialog.runAlgorithm()
    for _ in range(600):
        written = sorted(file.name for file in Path().glob("batch_*"))
        if dialog.runButton().isEnabled():
            break
        wait(milliseconds=100)
    return [name for name in written if not name.endswith(("-wal", "-shm"))]


def without(parameters, name):
    return {key: value for key, value in parameters.items() if key != name}


def finish(seen):
    Path("seen.json").write_text(json.dumps(seen))
    os._exit(0)


def start():
    # QGIS would show an error in a dialog, and wait for a click.
    sys.excepthook = lambda *error: finish({"error": "".join(traceback.format_exception(*error))})
    finish(main())


QTimer.singleShot(0, start)
