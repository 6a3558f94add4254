"""The Python packages that FlowSim needs: which are missing, and adding them to the user's profile.

QGIS ships its own numpy, and breaks if another is loaded instead. So packages go into a folder of their own at the
*end* of ``sys.path``, and pip must keep every package that QGIS already has at its present version.
"""

import importlib
import json
import os
import re
import shutil
import subprocess  # nosec B404
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from qgis.core import QgsApplication

from ..core import runtime, staging
from ..core.errors import InputError

# The oldest version that serves, by import name.
REQUIREMENTS = {
    "numpy": "1.26",
    "scipy": "1.11",
    "pandas": "2.1",
    "charset_normalizer": "3.0",
    "openpyxl": "3.0",
    "jinja2": "3.1",
    "matplotlib": "3.8",
    "threadpoolctl": "3.1",
    "xgboost": "2.1",
}
OMX = {"openmatrix": "0.4"}  # Only for .omx files, and so only on request.
# The same library without 300 MB of GPU code. It is not built for macOS.
_DISTRIBUTIONS = {} if sys.platform == "darwin" else {"xgboost": "xgboost-cpu"}


def folder() -> Path:
    """Where packages are installed. Compiled packages serve one Python version, and a profile outlives it."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return Path(QgsApplication.qgisSettingsDirPath(), "python", "flowsim-packages", version)


def activate() -> None:
    """Make the installed packages importable, behind QGIS's own."""
    if folder().is_dir() and str(folder()) not in sys.path:
        sys.path.append(str(folder()))


def missing(names: Iterable[str]) -> list[str]:
    """Those of ``names`` that cannot be found. Nothing is imported."""
    return [name for name in names if find_spec(name) is None]


def outdated() -> list[str]:
    """A sentence for each package that this QGIS has in too old a version."""
    present = _versions()
    return [
        f"{name} is at {present[_normal(name)]}, and FlowSim needs {oldest}."
        for name, oldest in REQUIREMENTS.items()
        if _normal(name) in present and _release(present[_normal(name)]) < _release(oldest)
    ]


def require(*names: str) -> None:
    """Raise an ``InputError`` that says what to do, if any of these packages is missing."""
    if absent := missing(names):
        raise InputError(_advice(absent))


@contextmanager
def explained() -> Iterator[None]:
    """Turn the failure to load a package into an ``InputError`` that names it and the fix."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name == "pyproj":  # From pip it would bring a second PROJ library, which can crash QGIS.
            raise InputError("This QGIS lacks the Python package pyproj. Add it as you added QGIS.") from error
        if error.name not in REQUIREMENTS | OMX:
            raise
        raise InputError(_advice([error.name])) from error
    except ValueError as error:
        # xgboost raises its own ValueError, not an ImportError, when its library cannot be loaded.
        if type(error).__name__ != "XGBoostError" or "could not be loaded" not in str(error):
            raise
        raise InputError(
            "xgboost is installed but cannot be loaded, usually for want of the OpenMP library. "
            f"On macOS, run 'brew install libomp' in a terminal and restart QGIS.\n{error}"
        ) from error


def install(names: Sequence[str]) -> list[str]:
    """Install these packages and whatever they need that QGIS lacks. Return each as ``name==version``."""
    if missing(["pip"]):
        raise InputError("This QGIS has no pip. Add it as you added QGIS (the package is python3-pip), and run again.")
    if OMX.keys() & names and "OSGEO4W_ROOT" in os.environ and missing(["h5py"]):
        # h5py's wheel has its own HDF5 library, which cannot be loaded beside the one of QGIS (QGIS issue 54643).
        raise InputError(
            "OMX files need h5py, and pip's cannot run inside this QGIS. Start OSGeo4W Setup, add the package "
            "python3-h5py, and run this again."
        )
    target = folder()
    target.mkdir(parents=True, exist_ok=True)
    # Work beside the target and move in at the end, so that Cancel or a failure leaves no half of a package.
    with staging.open_stage(target, "The packages") as stage:
        work = stage.file.parent
        with runtime.steps(1, 1) as next_step:
            runtime.log(f"Looking for {', '.join(names)}")
            pins = _resolve(names, work)
            next_step()
            runtime.log(f"Installing {', '.join(pins)}")
            _pip(["--no-deps", "--target", str(work / "new"), *pins], work)
        for item in (work / "new").iterdir():
            if item.is_dir():
                shutil.copytree(item, target / item.name, copy_function=os.replace, dirs_exist_ok=True)
            else:
                item.replace(target / item.name)
    activate()
    importlib.invalidate_caches()
    return pins


def _advice(names: Sequence[str]) -> str:
    option = " with its OMX option" if OMX.keys() & names else ""
    noun = "packages" if len(names) > 1 else "package"
    return (
        f"This QGIS lacks the Python {noun} {', '.join(names)}. In the Processing Toolbox, "
        f"run FlowSim > Set-up > Install missing packages (flowsim:installpackages){option}, then try again."
    )


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _versions() -> dict[str, str]:
    from importlib import metadata

    # Reversed, so that the one first on the path, which Python imports, wins.
    return {_normal(package.name or ""): package.version for package in reversed(list(metadata.distributions()))}


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _resolve(names: Sequence[str], work: Path) -> list[str]:
    """Ask pip what it would add. With ``--target`` alone it would ignore what is there, and bring a second numpy."""
    present = _versions()
    held, report = work / "held.txt", work / "report.json"
    held.write_text("".join(f"{name}=={present[name]}\n" for name in REQUIREMENTS if name in present), encoding="utf-8")
    requirements = [f"{_DISTRIBUTIONS.get(name, name)}>={(REQUIREMENTS | OMX)[name]}" for name in names]
    _pip(["--dry-run", "--report", str(report), "--constraint", str(held), *requirements], work)
    wanted = [item["metadata"] for item in json.loads(report.read_text(encoding="utf-8"))["install"]]
    if newer := [package["name"] for package in wanted if _normal(package["name"]) in present]:
        raise InputError(
            f"Installing {', '.join(names)} would replace QGIS's own {', '.join(newer)}. Update QGIS first."
        )
    return [f"{package['name']}=={package['version']}" for package in wanted]


def _interpreter() -> Path:
    """QGIS's Python program. ``sys.executable`` is often QGIS itself, and running it would open another window."""
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    names = ["python.exe"] if os.name == "nt" else [version, "python3", "python"]
    for place in (Path(sys.prefix), Path(sys.prefix, "bin"), Path(sys.executable).parent):
        for name in names:
            if (place / name).is_file():
                return place / name
    raise InputError(f"QGIS's Python program is not in {sys.prefix}. Install the packages by hand: see the manual.")


def _pip(arguments: Sequence[str], work: Path) -> None:
    options = ["--only-binary=:all:", "--disable-pip-version-check", "--no-input", "--retries=2"]
    command = [str(_interpreter()), "-m", "pip", "install", *options, *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"}
    log, no_window = work / "pip.log", getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Only Windows has that flag.
    with log.open("wb") as file:
        process = subprocess.Popen(  # nosec B603
            command, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file, creationflags=no_window
        )
    try:
        while process.poll() is None:
            runtime.checkpoint()
            time.sleep(0.1)
    finally:
        process.kill()
        process.wait()
    if process.returncode:
        said = "\n".join(log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-8:])
        raise InputError(f"Nothing was installed. Check the internet connection and any proxy. pip said:\n{said}")
