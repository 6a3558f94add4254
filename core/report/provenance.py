"""The section of a report that says how to repeat the run."""

import configparser
import platform
import sys
from collections.abc import Mapping
from pathlib import Path

from .items import Code, Facts, Heading, ReportItem, Section

ROOT = Path(__file__).resolve().parents[2]


def provenance(command: str | None, settings: Mapping[str, object]) -> Section:
    """The last section of a report: its settings, the versions, and the command that repeats the run."""
    items: list[ReportItem] = [Heading("The command"), Code(command or ""), Heading("Settings"), Facts(settings)]
    return Section("How to repeat this run", [*items, Heading("Versions"), _versions()])


def _versions() -> str:
    """The versions of FlowSim and of the libraries that are loaded, which are those that the run could have used."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    versions = {"FlowSim": metadata["general"]["version"]}
    if "qgis.core" in sys.modules:
        versions["QGIS"] = sys.modules["qgis.core"].Qgis.version()
    versions["Python"] = platform.python_version()
    for name in ("numpy", "scipy", "pandas", "xgboost", "sklearn", "pyproj"):
        if hasattr(sys.modules.get(name), "__version__"):
            versions[name] = sys.modules[name].__version__
    return ", ".join(f"{name} {version}" for name, version in versions.items())
