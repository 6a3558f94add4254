"""The Processing models that come with the plugin, as entries of FlowSim's branch of the Toolbox."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import QgsProcessingModelAlgorithm

from .algorithm import ROOT, manual_url
from .declare import tr

if TYPE_CHECKING:
    from qgis.PyQt.QtWidgets import QWidget

FILES = sorted((ROOT / "resources" / "models").glob("*.model3"))


class Workflow(QgsProcessingModelAlgorithm):
    """The model in a ``.model3`` file. The methods are those that QGIS calls.

    QGIS would use the model's title as its id. Here the id is the name of the file, as in ``flowsim:close-and-open``.
    """

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.file = file
        self.fromFile(str(file))

    def name(self) -> str:
        return self.file.stem

    def groupId(self) -> str:
        return "examples"

    def group(self) -> str:
        return tr("Examples")

    def helpUrl(self) -> str:
        return manual_url("tutorial")

    def createCustomParametersWidget(self, parent: QWidget | None = None) -> QWidget | None:
        """FlowSim's dialog, since it can safely be closed during a run."""
        from .dialog import algorithm_dialog

        return algorithm_dialog(self, [], parent)

    def createInstance(self) -> Workflow:
        return Workflow(self.file)
