"""FlowSim: spatial interaction modelling. This folder is both the QGIS plugin and the Python package."""

import sys
from typing import Any


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls. QGIS is imported only here, so ``flowsim.core`` works without it."""
    if sys.version_info < (3, 11):  # noqa: UP036 - some builds of a supported QGIS carry an older Python.
        raise RuntimeError(f"FlowSim needs a QGIS with Python 3.11 or later. This one has {sys.version.split()[0]}.")
    from .flowsim_qgis.plugin import FlowSimPlugin

    return FlowSimPlugin(iface)
