"""FlowSim: spatial interaction modelling. This folder is both the QGIS plugin and the Python package."""

import sys
from typing import Any

# When QGIS reloads or upgrades a plugin, it forgets only the modules that an import statement loaded. Those loaded by
# name would stay behind, and mix the old version's classes with the new one's.
for _stale in [name for name in sys.modules if name.startswith(f"{__name__}.")]:
    del sys.modules[_stale]


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls. QGIS is imported only here, so ``flowsim.core`` works without it."""
    if sys.version_info < (3, 11):  # noqa: UP036 - some builds of a supported QGIS carry an older Python.
        raise RuntimeError(f"FlowSim needs a QGIS with Python 3.11 or later. This one has {sys.version.split()[0]}.")
    from .flowsim_qgis.plugin import FlowSimPlugin

    return FlowSimPlugin(iface)
