"""The CPU time of the default comparison while other programs keep every core busy, against that on idle cores."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .harness import REAL_DATA, table
from .saving import in_qgis


@contextmanager
def busy_cores() -> Iterator[None]:
    """Run an endless loop for each core."""
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def main(runs: int = 3) -> None:
    if not REAL_DATA.exists():
        print("Skipped: the real data sets are not beside the checkout.")
        return
    # Users have none of the variables that tell threads not to spin.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "OPENBLAS_"))}
    idle = in_qgis(None, env=env, runs=runs)
    with busy_cores():
        busy = in_qgis(None, env=env, runs=runs)
    table(
        "The default compare on the Dutch municipalities",
        [
            {"Cores": name, **run.cells(), "CPU time (s)": run.cpu_seconds, "Ratio": run.cpu_seconds / idle.cpu_seconds}
            for name, run in (("Idle", idle), ("Busy", busy))
        ],
    )
