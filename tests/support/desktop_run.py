"""Run inside desktop QGIS (``--code``): the main job, twice, from its Toolbox dialog, with nothing filled in by hand.

It writes what it saw to seen.json, and screenshots, in the working folder.
"""

import json
import os
import traceback
from pathlib import Path

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.utils import iface


def wait(signal=None, milliseconds=120_000):
    loop = QEventLoop()
    if signal is not None:
        signal.connect(loop.quit)
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def values(dialog):
    return {name: value for name, value in dialog.createProcessingParameters().items() if isinstance(value, str)}


def main():
    import processing

    iface.mainWindow().resize(1400, 900)
    processing.runAndLoadResults("flowsim:sampledata", {"OUTPUT": str(Path("sample.gpkg").absolute())})
    seen = {"runs": [], "dialogs": []}
    dialog = processing.createAlgorithmDialog("flowsim:compare")
    dialog.resize(1000, 1000)
    dialog.show()
    wait(milliseconds=200)
    dialog.grab().save("dialog.png")
    seen["preselected"] = values(dialog)
    dialog.mainWidget().setParameters({"MODELS": ["gravity", "xgboost"]})
    for _ in range(2):
        dialog.runAlgorithm()
        wait(dialog.algorithmFinished)
        seen["runs"].append({name: dialog.results().get(name) for name in ("BEST_MODEL", "CPC", "REPORT")})
    dialog.grab().save("log.png")
    dialog.hide()
    lines = QgsProject.instance().mapLayersByName("Flow lines")
    seen["lines"] = [(layer.featureCount(), layer.renderer().type()) for layer in lines]
    iface.mapCanvas().zoomToFullExtent()
    wait(iface.mapCanvas().mapCanvasRefreshed, 10_000)
    iface.mainWindow().grab().save("map.png")

    repeated = processing.createAlgorithmDialog("flowsim:compare", without(seen["preselected"], "FLOW_PERIOD"))
    seen["repeated"] = values(repeated)
    for algorithm in QgsApplication.processingRegistry().providerById("flowsim").algorithms():
        processing.createAlgorithmDialog(algorithm.id())
        seen["dialogs"].append(algorithm.name())
    return seen


def without(parameters, name):
    return {key: value for key, value in parameters.items() if key != name}


def guarded():
    try:
        seen = main()
    except Exception:
        seen = {"error": traceback.format_exc()}
    Path("seen.json").write_text(json.dumps(seen))
    os._exit(0)


QTimer.singleShot(0, guarded)
