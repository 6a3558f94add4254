"""Follow the tutorial in desktop QGIS, and save the manual's pictures. ``make screenshots`` starts QGIS with it."""

import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import processing
from PIL import Image
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject
from qgis.PyQt.QtCore import QEventLoop, Qt, QTimer
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar
from qgis.utils import iface

IMAGES = Path("docs/images").resolve()
WORK = Path(tempfile.gettempdir(), "tutorial")
CLOSED = "F12"
CLOSE_UP = 30_000  # the scale of the map of the closure


def wait(seconds=0.5):
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def shrink(path):
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def save(widget, name):
    iface.messageBar().clearWidgets()
    for dock in iface.mainWindow().findChildren(QDockWidget):
        dock.setVisible(dock.objectName() == "Layers")
    wait(1)
    iface.mapCanvas().waitWhileRendering()
    wait()
    widget.grab().save(str(IMAGES / name))
    shrink(IMAGES / name)


def run(algorithm, picture=None, **typed):
    """Open the dialog, fill in only what the tutorial says to, press Run, and return the results."""
    dialog = processing.createAlgorithmDialog(f"flowsim:{algorithm}")
    dialog.resize(900, 850)
    dialog.show()
    panel = dialog.mainWidget()
    for name, value in typed.items():
        panel.wrappers[name].setParameterValue(value, panel.processing_context)
    if picture:
        save(dialog, picture)
    dialog.runButton().click()
    wait()
    while not dialog.runButton().isEnabled():
        wait()
    results = dialog.results()
    print(algorithm, results, file=sys.__stdout__, flush=True)
    if not results:
        raise RuntimeError(f"{algorithm} failed")
    dialog.close()
    return results


def layer_named(name):
    return QgsProject.instance().mapLayersByName(name)[0]


def untick(*nodes):
    for node in nodes:
        node.setItemVisibilityChecked(False)
        node.setExpanded(False)


def zoom_to(layer, place):
    """Centre the map on a place, with its neighbours in view."""
    canvas = iface.mapCanvas()
    point = next(layer.getFeatures(f"id = '{place}'")).geometry().asPoint()
    canvas.setCenter(canvas.mapSettings().layerToMapCoordinates(layer, point))
    canvas.zoomScale(CLOSE_UP)


def save_first_page(report, name):
    command = [shutil.which("chromium"), "--headless", "--disable-gpu", "--hide-scrollbars", "--window-size=1100,1020"]
    command += [f"--user-data-dir={WORK / 'browser'}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--disable-background-networking"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")
    subprocess.run([*command, f"--screenshot={IMAGES / name}", Path(report).as_uri()], check=True, capture_output=True)


def tutorial():
    window = iface.mainWindow()
    window.resize(1200, 800)
    for bar in window.findChildren(QToolBar)[1:]:
        bar.hide()
    window.resizeDocks([window.findChild(QDockWidget, "Layers")], [340], Qt.Orientation.Horizontal)

    run("sampledata")
    run("compare", "compare.png", VALIDATION="destinations")
    tree = QgsProject.instance().layerTreeRoot()
    untick(tree.children()[0])

    pharmacies = layer_named("pharmacies")
    pharmacies.selectByIds([next(pharmacies.getFeatures(f"id = '{CLOSED}'")).id()])  # as a click on the map does
    selected = QgsProcessingFeatureSourceDefinition(pharmacies.id(), selectedFeaturesOnly=True)
    closure = run("scenario", CLOSE_FEATURES=selected)
    untick(tree.findLayer(pharmacies), tree.findLayer(layer_named("practices")))
    zoom_to(pharmacies, CLOSED)
    save(window, "closure.png")
    save_first_page(closure["REPORT"], "report.png")

    untick(tree.children()[0])
    run("choosesites")
    iface.mapCanvas().zoomToFullExtent()
    save(window, "site.png")


def main():
    status = 0
    try:
        IMAGES.mkdir(exist_ok=True)
        WORK.mkdir(exist_ok=True)
        tutorial()
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
        status = 1
    os._exit(status)  # QGIS would ask whether to save the project.


QTimer.singleShot(2000, main)
