"""Measure jobs side by side, each in a fresh process under a time and a memory cap.

A benchmark is a module in this folder with a ``main()``::

    def fit(size):                      # a top-level function; arguments and result are JSON
        data = make(size)
        with timed():                   # optional: count this part alone, not imports and loading
            model = Gravity().fit(data)
        return {"decay": ...}

    def main():
        ours = call(fit, 1000, runs=3)
        theirs = call(fit_spint, 1000, python=peer_python("spint", "spint==1.0.7"))
        whole = measure(["qgis_process", "run", ...], cwd=scratch("gravity"))
        table("Gravity", [{"Tool": "FlowSim", **ours.cells(), **ours.result}, ...])

A peer's interpreter imports the benchmark's module too, so import FlowSim and peers inside the functions.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
import os
import platform
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"

# A process inherits its parent's peak memory, so a small one stands between the benchmark and the job.
_SUPERVISOR = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_RESULT = "benchmark result: "
_timed: list[float] = []


@dataclass
class Measurement:
    """The median wall and CPU time and the highest peak memory of the runs, or why a run failed."""

    seconds: float = float("nan")
    cpu_seconds: float = float("nan")
    peak_mb: float = float("nan")
    result: dict[str, Any] = field(default_factory=dict)
    output: str = ""
    failure: str = ""

    def cells(self) -> dict[str, Any]:
        """The time and memory columns of a table row."""
        return {"Time (s)": self.failure or self.seconds, "Peak memory (MB)": "" if self.failure else self.peak_mb}


def measure(
    command: Sequence[object],
    *,
    runs: int = 3,
    timeout: float = 600,
    memory_gb: float = 12,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Measurement:
    """Run ``command`` ``runs`` times. A run that fails or passes a cap ends the series, and is given in ``failure``."""
    done = []
    for _ in range(runs):
        done.append(_run_once([str(part) for part in command], timeout, memory_gb, cwd, env))
        if done[-1].failure:
            return done[-1]
    return Measurement(
        statistics.median(run.seconds for run in done),
        statistics.median(run.cpu_seconds for run in done),
        max(run.peak_mb for run in done),
        done[-1].result,
        done[-1].output,
    )


def call(function: Callable[..., Any], *arguments: Any, python: Path | None = None, **limits: Any) -> Measurement:
    """Measure ``function(*arguments)`` in a new interpreter. The dict that it returns becomes ``result``."""
    module = ".".join(Path(inspect.getfile(function)).resolve().relative_to(ROOT).with_suffix("").parts)
    env = _peer_variables() if python else dict(os.environ)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), env.get("PYTHONPATH")]))
    job = [module, function.__name__, json.dumps(arguments, default=str)]
    code = "import sys; from benchmarks.harness import _serve; _serve(*sys.argv[1:])"
    return measure([python or sys.executable, "-c", code, *job], env=env, **limits)


@contextlib.contextmanager
def timed() -> Iterator[None]:
    """Inside a function given to ``call``: report the enclosed time instead of the whole process's."""
    start = time.perf_counter()
    yield
    _timed.append(time.perf_counter() - start)


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of an isolated environment ``build/peers/<name>`` that holds ``requirements``, made once."""
    folder = ROOT / "build" / "peers" / name
    python, stamp = folder / "bin" / "python", folder / "ready"
    if not stamp.exists() or stamp.read_text() != repr(requirements):
        env = _peer_variables()
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True, env=env)
        subprocess.run([python, "-m", "pip", "install", "-qq", *requirements], check=True, env=env)
        stamp.write_text(repr(requirements))
    return python


def scratch(name: str) -> Path:
    """A folder under ``build/`` for a benchmark's generated inputs and outputs."""
    folder = ROOT / "build" / "bench" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print ``rows`` as a Markdown table under a heading."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(column, "")) for column in columns] for row in rows)]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def hardware() -> str:
    """One line on the machine, to stand beside the figures."""
    import psutil

    memory = psutil.virtual_memory().total / 2**30
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {cores} cores, {memory:.0f} GB, Python {platform.python_version()}"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)


def _peer_variables() -> dict[str, str]:
    """The environment without what points at QGIS's libraries."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GDAL_", "PROJ_"))}


def _serve(module: str, function: str, arguments: str) -> None:
    result = getattr(importlib.import_module(module), function)(*json.loads(arguments))
    answer = {"result": result or {}, "seconds": sum(_timed) if _timed else None}
    print("\n" + _RESULT + json.dumps(answer, default=lambda array: array.tolist()))


def _run_once(
    command: list[str], timeout: float, memory_gb: float, cwd: Path | None, env: Mapping[str, str] | None
) -> Measurement:
    with tempfile.TemporaryDirectory() as folder:
        usage, log = Path(folder, "usage"), Path(folder, "log")
        with log.open("w") as file:
            supervised = [sys.executable, "-IS", "-c", _SUPERVISOR, str(usage), *command]
            process = subprocess.Popen(supervised, cwd=cwd, env=env, stdout=file, stderr=file, start_new_session=True)
        failure = _watch(process, timeout, memory_gb)
        output = log.read_text(errors="replace")
        if not failure and process.returncode:
            print(output[-2000:], file=sys.stderr)
            failure = "failed"
        if failure:
            return Measurement(output=output, failure=failure)
        seconds, cpu_seconds, peak_mb = map(float, usage.read_text().split())
    answer = json.loads(output.rpartition(_RESULT)[2].splitlines()[0]) if _RESULT in output else {}
    return Measurement(answer.get("seconds") or seconds, cpu_seconds, peak_mb, answer.get("result", {}), output)


def _watch(process: subprocess.Popen[bytes], timeout: float, memory_gb: float) -> str:
    """Wait for ``process``, and end it if it passes a cap. Return the cap it passed, if any."""
    import psutil

    deadline = time.monotonic() + timeout
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
                return ""
            if time.monotonic() > deadline:
                return f"over {timeout:g} s"
            with contextlib.suppress(psutil.NoSuchProcess):
                family = psutil.Process(process.pid).children(recursive=True)
                if sum(member.memory_info().rss for member in family) > memory_gb * 2**30:
                    return f"over {memory_gb:g} GB"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
