"""Write the synthetic sample city to a GeoPackage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingUtils

from ...core.errors import InputError
from ..base import FlowAlgorithm, Run
from ..outputs import OutputFile, Places, Table, Value
from ..parameters import Flag, Number, Parameter, tr
from ..styles import Categories, Graduated

# From the bottom of the map to its top.
LAYERS = (
    Table("prescriptions", "", ""),
    Places("population", "", "", style=Graduated("daytime_population")),
    Places("pharmacies", "", "", style=Categories("kind")),
    Places("practices", "", ""),
)


class SampleData(FlowAlgorithm):
    ID, GROUP, PAGE = "sampledata", "prepare", "tutorial"
    PACKAGES = ("numpy", "pandas")

    def displayName(self) -> str:
        return tr("Create sample data")

    def summary(self) -> str:
        return tr(
            "Creates a synthetic city to try FlowSim on: 60 GP practices, 90 pharmacies, a grid of daytime population, "
            "and the prescription items that went from each practice to each pharmacy in 2021 to 2024. "
            "None of it is real.\n\n"
            "Practices and pharmacies have a row for each year, up to 2025. Pharmacy F07 closes after 2022, "
            "F89 opens in 2023, and F90 is online."
        )

    def declare(self) -> Sequence[Parameter | Value]:
        return [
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
            OutputFile(
                "OUTPUT",
                tr("Synthetic sample"),
                tr("A GeoPackage with the layers practices, pharmacies, population and prescriptions."),
                filter="GeoPackage (*.gpkg)",
                layers=tuple(layer.name for layer in LAYERS),
            ),
        ]

    def compute(self, run: Run) -> Mapping[str, Any]:
        from ...core.sample import sample
        from ..tables import write_layer

        target = run.targets["OUTPUT"]
        if not target.lower().endswith(".gpkg"):
            raise InputError(f"OUTPUT is {target}, but the sample is a GeoPackage. End the name with .gpkg.")
        city = sample(run["seed"])

        def write(path: Path) -> None:
            for layer in reversed(LAYERS):
                table = getattr(city, layer.name).rename(columns={"lon": "_lon", "lat": "_lat"})
                write_layer(path, layer.name, layer, table)
            if run["load"] and run.context.project():
                _load_afterwards(target, run.context)

        return {"OUTPUT": write}


def _load_afterwards(path: str, context: QgsProcessingContext) -> None:
    for position, layer in enumerate(LAYERS):
        details = QgsProcessingContext.LayerDetails(
            layer.name, context.project(), "", QgsProcessingUtils.LayerHint.Vector
        )
        details.forceName = True
        details.groupName = tr("Synthetic sample")
        details.layerSortKey = position
        context.addLayerToLoadOnCompletion(f"{path}|layername={layer.name}", details)
