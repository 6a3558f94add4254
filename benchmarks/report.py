"""The processor time and the size of each kind of report, on real data. A report may take 1.5 s.

Each is written in a new process, so its time includes importing matplotlib. Tables that a run in QGIS works out for its
log or its default outputs are read first.
"""

from __future__ import annotations

import time
from typing import Any

from .harness import REAL_DATA, call, scratch, table

DATA, CLOSED = "nl_municipal_migration", ("Utrecht", "Zwolle")
JOBS = ("compare", "gravity", "predict", "scenario", "compare_scenarios", "backtest", "skill")
JOBS_WITHOUT_FLOWS = ("choose_sites", "accessibility", "allocate")
CASES = [(job, "chicago_high_schools" if job == "backtest" else DATA) for job in (*JOBS, *JOBS_WITHOUT_FLOWS)]
CASES.append(("gravity", "us_county_migration"))


def result_of(job: str, name: str) -> Any:
    from flowsim import core

    from .datasets import inputs

    given = inputs(name, forecast=True)
    if job in JOBS_WITHOUT_FLOWS:
        places = {key: given[key] for key in ("origins", "origin_id", "origin_mass", "origin_period")}
        own = {"choose_sites": {"sites": 10}, "accessibility": {"within": 20}, "allocate": {"decay_value": 2}}
        return getattr(core, job)(**places, **own[job])
    data = core.FlowData(**given)
    if job == "backtest":
        return core.backtest(data)
    fitted = core.compare(data, None if job == "compare" else ["gravity"])
    jobs = {
        "predict": lambda: core.predict(fitted),
        "scenario": lambda: core.scenario(fitted, close=CLOSED[0]),
        "compare_scenarios": lambda: core.compare_scenarios({at: core.scenario(fitted, close=at) for at in CLOSED}),
        "skill": lambda: core.skill(fitted.predictions, observed="observed", predicted="gravity"),
    }
    return jobs[job]() if job in jobs else fitted


def run(job: str, name: str) -> dict:
    result, path = result_of(job, name), scratch("report") / f"{job}_{name}.html"
    for table_name in ("coefficients", "origin_totals", "destination_totals", "lines", "candidate_scores"):
        getattr(result, table_name, None)
    start = time.process_time()
    result.report(path)
    return {"Report (s of CPU)": time.process_time() - start, "Size (MB)": path.stat().st_size / 1e6}


def main() -> None:
    if not REAL_DATA.is_dir():
        print("Skipped: the real data sets are not in ../shared/data.")
        return
    table("Reports", [{"Job": job, "Data": name, **call(run, job, name, runs=1).result} for job, name in CASES])
