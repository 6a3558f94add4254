"""A Processing algorithm whose ``compute`` a test supplies, small layers to run it on, and ways to read results."""

import pandas as pd
import processing
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from flowsim.flowsim_qgis.algorithm import FlowAlgorithm
from flowsim.flowsim_qgis.declare import Layer, Output, Table, Value


def probe(declared, compute, parameters, feedback=None, context=None):
    """Run an algorithm with these parameters as ``processing.run`` does, and return its results."""

    class Probe(FlowAlgorithm):
        ID, GROUP, PAGE = "probe", "prepare", "outputs"
        TITLE = "Probe"
        INPUTS = [each for each in declared if not isinstance(each, Output | Value)]
        OUTPUTS = [each for each in declared if isinstance(each, Output | Value)]

        def compute(self, run):
            return compute(run)

    context = context or QgsProcessingContext()
    context.setProject(QgsProject.instance())
    return processing.run(Probe().create(), parameters, context=context, feedback=feedback or QgsProcessingFeedback())


def received(declared, **parameters):
    """What ``compute`` gets."""
    seen = []
    probe([*declared, Value("N", "")], lambda run: seen.append(run) or {}, parameters)
    return seen[0]


def read(source, **options):
    """A layer as the core gets it."""
    return received([Layer("INPUT", "", "", **options)], INPUT=source)["INPUT"]


def write(table, destination, output=None):
    """Write one table, and return what Processing calls the result."""
    output = output or Table("OUTPUT", "", "")
    destination = destination if not hasattr(destination, "suffix") else str(destination)
    return probe([output], lambda run: {"OUTPUT": table}, {"OUTPUT": destination})["OUTPUT"]


def layer(uri, rows, name="layer"):
    """A memory layer. Where it has geometry, each row ends with WKT."""
    made = QgsVectorLayer(uri, name, "memory")
    for row in rows:
        feature = QgsFeature(made.fields())
        feature.setAttributes(list(row[: len(made.fields())]))
        if made.isSpatial() and row[-1]:
            feature.setGeometry(QgsGeometry.fromWkt(row[-1]))
        assert made.dataProvider().addFeature(feature)
    return made


def saved(source, path, name=None):
    """Save a layer to a file, beside any others in it, and return the source of the copy."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
    options.layerName = name or path.stem
    if path.exists():
        options.actionOnExistingFile = QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
    error, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        source, str(path), source.transformContext(), options
    )
    assert error == QgsVectorFileWriter.WriterError.NoError, message
    return f"{path}|layername={name}" if name else str(path)


def column(source, name):
    """A field's values, with None for NULL."""
    source = QgsVectorLayer(str(source)) if not isinstance(source, QgsVectorLayer) else source
    return [None if value == None else value for value in (row[name] for row in source.getFeatures())]  # noqa: E711


def frame(source):
    """The fields of a layer, or of the layer at a path, as a DataFrame."""
    source = source if isinstance(source, QgsVectorLayer) else QgsVectorLayer(str(source))
    return pd.DataFrame([feature.attributes() for feature in source.getFeatures()], columns=source.fields().names())


def lines(*ends, **fields):
    """A table for a ``Lines`` output, from each line's two longitudes and latitudes."""
    return pd.DataFrame(ends, columns=["_lon0", "_lat0", "_lon1", "_lat1"], dtype=float).assign(**{"n": 1} | fields)


def run(algorithm, output="OUTPUT", **parameters):
    """One output of a FlowSim or QGIS algorithm, as a temporary layer."""
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())  # Without one, the shortest path crashes.
    context.setEllipsoid("EPSG:7030")
    name = algorithm if ":" in algorithm else f"flowsim:{algorithm}"
    return processing.run(name, {output: "TEMPORARY_OUTPUT"} | parameters, context=context)[output]


def sample_job(path):
    """The parameters of the main job on the sample GeoPackage at ``path``."""
    return {
        "ORIGINS": f"{path}|layername=practices",
        "ORIGIN_ID": "id",
        "ORIGIN_MASS": "patients",
        "ORIGIN_PERIOD": "year",
        "DESTINATIONS": f"{path}|layername=pharmacies",
        "DESTINATION_MASS": "floor_area",
        "DESTINATION_REMOTE": "online",
        "FLOWS": f"{path}|layername=prescriptions",
        "FLOW_ORIGIN": "practice",
        "FLOW_DESTINATION": "pharmacy",
        "FLOW_VALUE": "items",
        "FLOW_PERIOD": "year",
    }
