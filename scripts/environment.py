"""Set up the development environment: conda-forge's QGIS, the test tools, and launchers in ``<build>/bin``.

Needs only Python's standard library. Each step leaves a stamp when it has finished, so a run that failed or was
interrupted can simply be repeated.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

OLDEST = {"python": "3.11", "qgis": "3.40", "numpy": "1.26", "scipy": "1.11", "pandas": "2.1", "xgboost": "2.1"}

FETCH_MICROMAMBA = """
import asyncio, sys, rattler
async def main():
    await rattler.install(await rattler.solve(["conda-forge"], ["micromamba"]), sys.argv[1], show_progress=False)
asyncio.run(main())
"""

# What conda's activation would set. Running its scripts on every start is slower, and they fail on a path with spaces.
# Bytecode is always cached, as it is in a user's QGIS. Otherwise every process would compile FlowSim again.
LAUNCHER = """#!/bin/sh
build={build}
env="$build/env"
unset PYTHONHOME PYTHONDONTWRITEBYTECODE
export PATH="$build/bin:$env/bin:$PATH" PYTHONNOUSERSITE=1
export PYTHONPATH="$build/plugins:$env/share/qgis/python:$env/share/qgis/python/plugins${{PYTHONPATH:+:$PYTHONPATH}}"
export GDAL_DATA="$env/share/gdal" GDAL_DRIVER_PATH="$env/lib/gdalplugins" PROJ_DATA="$env/share/proj" PROJ_NETWORK=OFF
export QGIS_PREFIX_PATH="$env" QT_PLUGIN_PATH="$env/plugins"
export QGIS_CUSTOM_CONFIG_PATH="$build/profile" QGIS_PLUGINPATH="$build/plugins"
export XDG_RUNTIME_DIR="${{XDG_RUNTIME_DIR:-$build/run}}"
{display}
exec "$env/bin/{program}" "$@"
"""


def run(*command: str | Path) -> None:
    subprocess.run([str(part) for part in command], check=True)


def step(stamp: Path, recipe: str, action: Callable[[], None]) -> None:
    """Run ``action`` unless it has already finished for this ``recipe``."""
    if not stamp.exists() or stamp.read_text() != recipe:
        stamp.unlink(missing_ok=True)
        action()
        stamp.write_text(recipe)


def micromamba(build: Path) -> str | Path:
    if found := shutil.which("micromamba"):
        return found
    tools = build / "bootstrap"

    def fetch() -> None:
        print("Fetching micromamba", flush=True)
        run(sys.executable, "-m", "venv", "--clear", tools)
        run(tools / "bin/python", "-m", "pip", "install", "-q", "--disable-pip-version-check", "py-rattler")
        run(tools / "bin/python", "-c", FETCH_MICROMAMBA, tools / "mamba")

    step(tools / "ready", FETCH_MICROMAMBA, fetch)
    return tools / "mamba/bin/micromamba"


def create_environment(build: Path, specification: str) -> None:
    print("Installing QGIS and its libraries from conda-forge (about 1 GB, once)", flush=True)
    file = build / "environment.yml"
    file.write_text(specification)
    shutil.rmtree(build / "env", ignore_errors=True)  # What an interrupted run left cannot be trusted.
    run(micromamba(build), "create", "--yes", "--quiet", "--prefix", build / "env", "--file", file)


def install_test_tools(build: Path, requirements: Path) -> None:
    """Add the packages that come from pip, holding conda's own at their versions."""
    pip = [str(build / "env/bin/python"), "-I", "-m", "pip", "--disable-pip-version-check"]
    installed = subprocess.run([*pip, "list", "--format=freeze"], check=True, capture_output=True, text=True).stdout
    constraints = build / "constraints.txt"
    constraints.write_text(installed)
    run(*pip, "install", "--quiet", "--root-user-action=ignore", "-r", requirements, "-c", constraints)


def write_launchers(build: Path) -> None:
    for folder in ("bin", "plugins", "profile/profiles/default/QGIS"):
        (build / folder).mkdir(parents=True, exist_ok=True)
    (build / "run").mkdir(mode=0o700, exist_ok=True)
    link = build / "plugins/flowsim"
    if not link.is_symlink():
        link.symlink_to(os.path.relpath(ROOT, link.parent))
    settings = build / "profile/profiles/default/QGIS/QGIS3.ini"
    if not settings.exists():
        settings.write_text("[PythonPlugins]\nflowsim=true\n")
    for program in ("python", "qgis_process", "qgis"):
        display = "unset QT_QPA_PLATFORM" if program == "qgis" else "export QT_QPA_PLATFORM=offscreen"
        draft = build / "bin" / f".{program}"
        draft.write_text(LAUNCHER.format(build=shlex.quote(str(build)), program=program, display=display))
        draft.chmod(0o755)
        draft.replace(build / "bin" / program)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--oldest", action="store_true", help="the oldest supported QGIS, Python and libraries")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    build.mkdir(parents=True, exist_ok=True)

    specification = re.sub(r"(?m)^ *#.*\n", "", (ROOT / "environment.yml").read_text())
    if arguments.oldest:
        for name, version in OLDEST.items():
            specification = re.sub(rf"- {name} \S+", f"- {name} {version}.*", specification)
    step(build / "env/.conda-ready", specification, lambda: create_environment(build, specification))
    write_launchers(build)
    requirements = ROOT / "tests/requirements.txt"
    step(build / "env/.pip-ready", requirements.read_text(), lambda: install_test_tools(build, requirements))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up stopped: {Path(error.cmd[0]).name} failed (see above). Run the same command again to resume.")
