"""Run the tests that can differ between systems on a Windows Python under wine: ``make test-windows``.

The libraries are those of OSGeo4W's QGIS before 2026, whose numpy 1.26 has 32-bit default integers. QGIS itself cannot
be installed this way, so the tests are those of the core and of the plugin's quoting. Any arguments go to pytest in
place of the usual tests.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from environment import ROOT, micromamba, run, step

BUILD = ROOT / "build"
HOME = BUILD / "windows"
PYTHON_VERSION = "3.12"
WHEELS = (
    *("numpy==1.26.4", "scipy==1.13.0", "pandas==2.2.2", "jinja2", "threadpoolctl", "charset-normalizer", "openpyxl"),
    *("matplotlib==3.8.4", "scikit-learn==1.5.2", "statsmodels==0.14.4", "geopandas==1.0.1", "openmatrix"),
    *("pytest", "pytest-xdist", "colorama", "tzdata"),  # pip leaves out the last two when it is not on Windows.
    # As on Linux, because an older XGBoost cannot read a newer one's trees.
    f"xgboost-cpu=={version('xgboost').rpartition('.')[0]}.*",
)
# What depends on the size of integers, on rounding, on paths and encodings, or on how files are locked and replaced.
TESTS = (
    "tests/systems",
    "tests/core/data",
    "tests/core/inputs",
    "tests/core/modelfile",
    "tests/core/test_runtime.py",
    "tests/core/test_sample.py",
    "tests/core/test_staging.py",
)
WINE = {
    "WINEPREFIX": str(HOME / "prefix"),
    "WINEDEBUG": "-all",
    # No prompts for Mono or Gecko, and Microsoft's own C library, because wine's does not round as Windows does.
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d;ucrtbase=n,b",
    "LANG": "C.UTF-8",
    "OMP_WAIT_POLICY": "passive",
    "PYTHONPYCACHEPREFIX": f"Z:{HOME / 'bytecode'}",
    "PYTHONPATH": f"Z:{BUILD / 'plugins'};Z:{HOME / 'site'}",
}


def wine(*command: str | Path, **variables: str) -> None:
    """Run a Windows program in the checkout. It gets a pipe, since Python under wine cannot start on a log file."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["wine", *map(str, command)], cwd=ROOT, env=os.environ | WINE | variables, **streams) as done:
        for line in done.stdout:
            print(line.decode("utf-8", "replace").rstrip(), flush=True)
    if done.returncode:
        raise subprocess.CalledProcessError(done.returncode, done.args)


def install_python() -> None:
    print("Installing a Windows Python from conda-forge", flush=True)
    for folder in ("python", "prefix"):
        shutil.rmtree(HOME / folder, ignore_errors=True)
    where = "--root-prefix", HOME / "mamba", "--prefix", HOME / "python"
    source = "--platform", "win-64", "--override-channels", "--channel", "conda-forge"
    run(micromamba(BUILD), "create", "--yes", "--quiet", *where, *source, f"python={PYTHON_VERSION}")
    (HOME / "python/DLLs/_wmi.pyd").unlink()  # It needs a function that wine 8 lacks, and Python does without it.
    wine("wineboot", "--init")
    wine("winecfg", "-v", "win10")


def install_wheels() -> None:
    print("Installing Windows wheels", flush=True)
    shutil.rmtree(HOME / "site", ignore_errors=True)
    for_windows = "--platform", "win_amd64", "--python-version", PYTHON_VERSION, "--only-binary=:all:"
    quiet = "--quiet", "--disable-pip-version-check", "--root-user-action=ignore", "--no-warn-conflicts", "--no-compile"
    run(sys.executable, "-I", "-m", "pip", "install", *quiet, *for_windows, "--target", HOME / "site", *WHEELS)
    (HOME / "site/sitecustomize.py").write_text("import _winapi\n\ndel _winapi.CopyFile2  # wine 8 lacks it\n")


def test(arguments: list[str]) -> None:
    """Save models on each system, and run the tests, among which each system opens the other's models."""
    python, saved = HOME / "python/python.exe", HOME / "saved"
    pytest = "-m", "pytest", "-q", "-p", "no:cacheprovider"
    if arguments:
        wine(python, *pytest, *arguments)
        return
    shutil.rmtree(saved, ignore_errors=True)
    script = "tests/support/exchange.py"
    with subprocess.Popen([sys.executable, script, saved / "linux"], cwd=ROOT) as on_linux:
        wine(python, script, f"Z:{saved / 'windows'}")
    if on_linux.returncode:
        raise subprocess.CalledProcessError(on_linux.returncode, on_linux.args)
    wine(python, *pytest, "-n", "2", "--dist", "loadfile", *TESTS, FLOWSIM_SAVED_ELSEWHERE=f"Z:{saved / 'linux'}")
    environment = os.environ | {"FLOWSIM_SAVED_ELSEWHERE": str(saved / "windows")}
    subprocess.run([sys.executable, *pytest, "tests/systems/test_exchange.py"], check=True, cwd=ROOT, env=environment)


def main() -> None:
    if not shutil.which("wine"):
        sys.exit("wine is not installed. On Debian, .ci/run installs it, as does: apt-get install wine wine64")
    HOME.mkdir(parents=True, exist_ok=True)
    step(HOME / "python-ready", PYTHON_VERSION, install_python)
    step(HOME / "wheels-ready", " ".join(WHEELS), install_wheels)
    try:
        test(sys.argv[1:])
    finally:
        subprocess.run(["wineserver", "--kill"], env=os.environ | WINE, check=False)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Stopped: {' '.join(map(str, error.cmd[:4]))} failed (see above).")
