"""The plugin: it adds the Processing provider, and an entry in the menu of its examples."""

from contextlib import ExitStack, suppress

from qgis.core import QgsApplication

from . import packages, workflows
from .provider import FlowSimProvider


class FlowSimPlugin:
    """What ``classFactory`` hands to QGIS."""

    def __init__(self, iface: object = None) -> None:
        self.provider: FlowSimProvider | None = None
        self._menus = ExitStack()

    def initProcessing(self) -> None:
        """Add the provider. ``qgis_process`` calls this alone; the desktop calls ``initGui``."""
        if self.provider is None:
            packages.activate()
            provider = FlowSimProvider()
            if QgsApplication.processingRegistry().addProvider(provider):
                self.provider = provider
                provider.refreshAlgorithms()  # Now that it is registered, it can load its models too.

    def initGui(self) -> None:
        self.initProcessing()
        with suppress(ImportError):  # QGIS does not promise to keep the classes of its Toolbox's menu.
            self._menus.enter_context(workflows.editable_copies())

    def unload(self) -> None:
        self._menus.close()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(FlowSimProvider.ID)
            self.provider = None
