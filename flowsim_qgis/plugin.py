"""The plugin: it adds the Processing provider, and nothing else."""

from qgis.core import QgsApplication

from . import packages
from .provider import FlowSimProvider


class FlowSimPlugin:
    """What ``classFactory`` hands to QGIS."""

    def __init__(self, iface: object = None) -> None:
        self.provider: FlowSimProvider | None = None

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

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(FlowSimProvider.ID)
            self.provider = None
