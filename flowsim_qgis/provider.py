"""The Processing provider: FlowSim's branch of the Toolbox, with each file in ``algorithms/`` and each workflow."""

from importlib import import_module
from pkgutil import iter_modules

from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import algorithms, workflows
from .algorithm import FlowAlgorithm, plugin_icon
from .declare import tr


class FlowSimProvider(QgsProcessingProvider):
    """The methods are those that QGIS calls."""

    ID = "flowsim"

    def id(self) -> str:
        return self.ID

    def name(self) -> str:
        return "FlowSim"

    def longName(self) -> str:
        return tr("FlowSim (spatial interaction models)")

    def icon(self) -> QIcon:
        return plugin_icon()

    def loadAlgorithms(self) -> None:
        for file in iter_modules(algorithms.__path__):
            module = import_module(f"{algorithms.__name__}.{file.name}")
            for item in vars(module).values():
                if isinstance(item, type) and issubclass(item, FlowAlgorithm) and item.__module__ == module.__name__:
                    self.addAlgorithm(item())
        # A model looks its steps up in the registry, which lists a provider only after its first loading.
        if QgsApplication.processingRegistry().providerById(self.ID) is self:
            for model in workflows.FILES:
                self.addAlgorithm(workflows.Workflow(model))
