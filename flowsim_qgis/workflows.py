"""The Processing models that come with the plugin, as entries of FlowSim's branch of the Toolbox."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback, QgsProcessingModelAlgorithm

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

    def prepareAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Give each run's layers a group of their own. QGIS calls this on its main thread."""
        from .write.look import new_group_name

        if context.project():
            self.setOutputGroup(new_group_name(context.project(), self.outputGroup()))
        return True


@contextmanager
def editable_copies() -> Iterator[None]:
    """Add "Edit a Copy" to the menu of each workflow in the Toolbox. Their files are deep in a hidden folder."""
    from processing.gui.ContextAction import ContextAction
    from processing.gui.ProviderActions import ProviderContextMenuActions

    class EditCopy(ContextAction):
        def isEnabled(self) -> bool:
            return isinstance(self.itemData, Workflow)

        def execute(self) -> None:
            from processing.modeler.ModelerDialog import ModelerDialog

            copy = QgsProcessingModelAlgorithm()
            copy.fromFile(str(self.itemData.file))  # It keeps no path, so saving it asks for one.
            ModelerDialog.create(copy).show()

    action = EditCopy()
    action.name = tr("Edit a Copy…")
    ProviderContextMenuActions.registerProviderContextMenuActions([action])
    yield
    ProviderContextMenuActions.deregisterProviderContextMenuActions([action])
