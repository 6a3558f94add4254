"""FlowSim: spatial interaction modelling. This folder is both the QGIS plugin and the Python package."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls. QGIS is imported only here, so ``flowsim.core`` works without it."""
    from .flowsim_qgis.plugin import FlowSimPlugin

    return FlowSimPlugin(iface)
