"""Write the synthetic sample city to a GeoPackage."""

from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProperty,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)

from ...core.errors import InputError
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Flag, Number, OutputFile, PlaceOutput, Table, tr


class _Marker(NamedTuple):
    shape: str
    colour: str
    outline: str = "white"
    size: str = "2.2"  # in mm, as an expression


# The layers from the top of the map down.
LAYERS = {
    "practices": _Marker("square", "transparent", "#e8772e", "3"),  # hollow, so that a pharmacy next door shows
    "pharmacies": _Marker("circle", "#009e73"),
    "population": _Marker("circle", "#e3e3e3", "transparent", 'sqrt("daytime_population") / 11'),
    "prescriptions": None,
}
# One row of each pharmacy has a label: always for the one that the tutorial closes, and for the rest in a close-up.
_IS_LABELLED = "year = 2025 AND (id = 'F12' OR @map_scale < 30000)"


class SampleData(FlowAlgorithm):
    ID, GROUP, PAGE = "sampledata", "prepare", "tutorial"
    PACKAGES = ("numpy", "pandas")
    TITLE = tr("Create sample data")
    SUMMARY = tr(
        "Creates a synthetic city to try FlowSim on: 60 GP practices, 90 pharmacies, a grid of daytime population, "
        "and the prescription items that went from each practice to each pharmacy in 2021 to 2024. "
        "None of it is real.\n\n"
        "Practices and pharmacies have a row for each year, up to 2025. Pharmacy F07 closes after 2022, "
        "F89 opens in 2023, and F90 is online."
    )
    INPUTS = [
        Flag("LOAD", tr("Add the layers to the project"), tr("Has no effect in qgis_process."), default=True),
        Number(
            "SEED",
            tr("Seed"),
            tr("Another number gives another city."),
            default=0,
            minimum=0,
            maximum=2**31 - 1,
            integer=True,
            advanced=True,
        ),
    ]
    OUTPUTS = [
        OutputFile(
            "OUTPUT",
            tr("Synthetic sample"),
            tr("A GeoPackage with the layers practices, pharmacies, population and prescriptions."),
            filter="GeoPackage (*.gpkg)",
            layers=tuple(LAYERS),
        )
    ]
    _to_load = ""  # the file whose layers are added to the project after the run

    def compute(self, run: Run) -> Results:
        from ...core.sample import sample
        from ..write.features import Features
        from ..write.files import write_file

        target = run.targets["OUTPUT"]
        if not target.lower().endswith(".gpkg"):
            raise InputError(f"OUTPUT is {target}, but the sample is a GeoPackage. End the name with .gpkg.")
        city = sample(run["SEED"])
        self._to_load = target if run["LOAD"] else ""

        def write(path: Path) -> None:
            for name, marker in LAYERS.items():
                table = getattr(city, name).rename(columns={"lon": "_lon", "lat": "_lat"})
                features = Features((PlaceOutput if marker else Table)(name, "", ""), table, {})
                features.renderer = _renderer(*marker) if marker else None
                features.labels = _id_labels(_IS_LABELLED) if name == "pharmacies" else None
                write_file(path, name, features)

        return {"OUTPUT": write}

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        from ..write.look import load_in_group

        if self._to_load and context.project():
            for position, name in enumerate(LAYERS):
                # Opened here, since Processing would open it without its stored style.
                layer = QgsVectorLayer(f"{self._to_load}|layername={name}", name, "ogr")
                context.temporaryLayerStore().addMapLayer(layer)
                details = QgsProcessingContext.LayerDetails(name, context.project())
                details.forceName, details.layerSortKey = True, len(LAYERS) - position
                context.addLayerToLoadOnCompletion(layer.id(), details)
                load_in_group(context, [layer.id()], tr("Sample city"))
        return {}


def _renderer(shape: str, colour: str, outline: str, size: str) -> QgsSingleSymbolRenderer:
    properties = {"name": shape, "color": colour, "outline_color": outline, "outline_width": "0.35"}
    symbol = QgsMarkerSymbol.createSimple(properties)
    symbol.setDataDefinedSize(QgsProperty.fromExpression(size))
    return QgsSingleSymbolRenderer(symbol)


def _id_labels(condition: str) -> QgsVectorLayerSimpleLabeling:
    settings = QgsPalLayerSettings()
    settings.fieldName, settings.dist = "id", 1.8
    settings.dataDefinedProperties().setProperty(
        QgsPalLayerSettings.Property.Show, QgsProperty.fromExpression(condition)
    )
    return QgsVectorLayerSimpleLabeling(settings)
