"""The default comparison with a model file, against the same without one."""

from typing import Any

from .datasets import inputs
from .harness import REAL_DATA, Measurement, call, scratch, table, timed
from .process import process

NAME = "nl_municipal_migration"
CASES = {"None": None, "Default": False, "KEEP_SMALL_COUNTS": True}  # the model file, and whether it keeps those


def in_python(keep_small_counts: bool | None) -> None:
    import xgboost  # noqa: F401  (The clock does not count imports.)

    from flowsim.core import FlowData, compare

    with timed():
        result = compare(FlowData(**inputs(NAME, forecast=True)))
        if keep_small_counts is not None:
            result.save(scratch("saving") / "model.flowsim", keep_small_counts=keep_small_counts)


def in_qgis(keep_small_counts: bool | None, **limits: Any) -> Measurement:
    """From files to the lines and the report."""
    data, folder = REAL_DATA / NAME, scratch("saving")
    keywords = inputs(NAME, forecast=True) | {"origins": data / "zones.csv", "flows": data / "flows.csv.gz"}
    keywords |= {"output": folder / "lines.gpkg", "report": folder / "report.html"}
    if keep_small_counts is not None:
        keywords |= {"model": folder / "model.flowsim", "keep_small_counts": keep_small_counts}
    return process("compare", keywords, **limits)


def main() -> None:
    if not REAL_DATA.exists():
        print("Skipped: the real data sets are not beside the checkout.")
        return
    for title, run in (("qgis_process", in_qgis), ("Python", lambda keep: call(in_python, keep))):
        runs = {case: run(keep) for case, keep in CASES.items()}
        rows = [
            {"Model file": case, **each.cells(), "Ratio": each.seconds / runs["None"].seconds}
            | {"Ratio of the process's CPU time": each.cpu_seconds / runs["None"].cpu_seconds}
            for case, each in runs.items()
        ]
        table(f"The default compare of Dutch municipalities, through {title}", rows)
