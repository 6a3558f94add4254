"""Every algorithm through Python and through ``qgis_process``, at a small, a usual and ten times the usual size.

Each job runs once, from CSV files to its main table and its report, and its time includes starting up. Variables in
the environment choose a part, with commas between their values::

    ALGORITHMS=compare,scenario PLACES=316,1000 THROUGH=Python make bench ONLY=algorithms
"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from .country import country, files
from .harness import ROOT, Measurement, call, table
from .process import process

PLACES = (100, 316, 1000)  # a side, so that each size has ten times the pairs of the one before
INTERFACES = ("Python", "qgis_process")
FITTING = ("compare", "gravity", "xgboost", "hurdle", "adastem", "ensemble")
NOT_TIMED = ("installpackages",)  # It only downloads.
FUNCTIONS = {"choosesites": "choose_sites", "flowlines": "flow_lines", "massinradius": "mass_in_radius"}
CLOSED = ("D00001", "D00002", "D00003")  # one in each scenario, and all in the second month of the backtest's flows
TOTALS = ("destination", "origin")  # a scenario's tables, in the order in which ``compare_scenarios`` takes them


def jobs(folder: Path) -> dict[str, dict[str, Any]]:
    """Each algorithm's inputs, as Python keywords."""
    fit, model = files(folder), folder / "model.flowsim"
    flows = {name: value for name, value in fit.items() if name.startswith("flow")}
    places = {name: value for name, value in fit.items() if name not in flows}
    points = {name: value for name, value in places.items() if not name.endswith("mass")}
    near = {"input": fit["origins"], "source": fit["destinations"], "source_field": "mass", "field_name": "near"}
    totals = {f"{side}s_{at}": folder / f"{side}_totals_{at}.csv" for at in (1, 2, 3) for side in TOTALS}
    return dict.fromkeys(FITTING, fit) | {
        "predict": {"model": model},
        "scenario": {"model": model, "close": CLOSED[0]},
        "comparescenarios": totals,
        "backtest": fit | {"flows": folder / "flows_with_closures.csv"},
        "choosesites": {name: value for name, value in places.items() if name != "destination_mass"} | {"sites": 5},
        "choosesites, with a model": {"model": model, "sites": 5},
        "accessibility": places | {"within": 15},
        "allocate": places | {"mean_distance": 10},
        "skill": {"input": folder / "pairs.csv", "observed": "observed", "predicted": "gravity"},
        "distances": points,
        "massinradius": near,
        "flowlines": points | flows,
        "catchments": {name: value for name, value in points.items() if name.startswith("origin")} | flows,
        "exportmatrix": flows,
        "importmatrix": {"input": folder / "matrix.csv"},
        "sampledata": {},
    }


def outputs(algorithm: str, folder: Path) -> dict[str, Path]:
    """Where an algorithm writes its main result."""
    name = "out.csv" if algorithm in ("skill", "exportmatrix", "comparescenarios") else "out.gpkg"
    return {{"backtest": "events", "skill": "skill"}.get(algorithm, "output"): folder / name}


def read(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords, with DataFrames for CSV files."""
    return {name: pd.read_csv(value) if str(value).endswith(".csv") else value for name, value in keywords.items()}


def prepare(place: str) -> None:
    """The files that are the results of one algorithm and the inputs of another."""
    from flowsim import core

    folder = Path(place)
    keywords = read(files(folder))
    data, flows = core.FlowData(**keywords), keywords["flows"]
    core.compare(data, ["history"]).save(folder / "model.flowsim")
    core.compare(data, ["gravity"]).predictions.to_csv(folder / "pairs.csv", index=False)
    core.export_matrix(output=folder / "matrix.csv", **read(jobs(folder)["exportmatrix"]))
    has_closed = flows["destination"].isin(CLOSED) & (flows["period"] == flows["period"].max())
    flows[~has_closed].to_csv(folder / "flows_with_closures.csv", index=False)
    model = core.load_model(folder / "model.flowsim")
    for at, closed in enumerate(CLOSED, 1):
        result = core.scenario(model, close=closed)
        for side in TOTALS:
            getattr(result, f"{side}_totals").to_csv(folder / f"{side}_totals_{at}.csv", index=False)


def result_of(algorithm: str, keywords: dict[str, Any], folder: Path) -> Any:
    from flowsim import core
    from flowsim.core.sample import sample

    if algorithm == "importmatrix":
        return core.import_matrix(**keywords)
    keywords = read(keywords)
    if algorithm in FITTING:
        models, validation = (
            None if algorithm == "compare" else [algorithm],
            "none" if algorithm == "gravity" else "auto",
        )
        return core.compare(core.FlowData(**keywords), models, validation=validation)
    if algorithm == "backtest":
        return core.backtest(core.FlowData(**keywords))
    if algorithm == "comparescenarios":
        return core.compare_scenarios(
            {str(at): tuple(keywords[f"{side}s_{at}"] for side in TOTALS) for at in (1, 2, 3)}
        )
    if algorithm == "exportmatrix":
        return core.export_matrix(**keywords, **outputs(algorithm, folder))
    return sample() if algorithm == "sampledata" else getattr(core, FUNCTIONS.get(algorithm, algorithm))(**keywords)


def in_python(job: str, place: str) -> None:
    """From the files to the result's tables and its report."""
    folder = Path(place)
    result = result_of(job.partition(",")[0], jobs(folder)[job], folder)
    getattr(result, "lines", None)
    if hasattr(result, "report"):
        result.report(folder / "report.html")


def measured(job: str, interface: str, folder: Path) -> Measurement:
    algorithm = job.partition(",")[0]
    for file in (written := outputs(algorithm, folder)).values():
        file.unlink(missing_ok=True)
    if interface == "Python":
        return call(in_python, job, folder, runs=1)
    return process(algorithm, jobs(folder)[job] | written, runs=1)


def chosen(variable: str, known: Iterable[str]) -> list[str]:
    """Those of the ``known`` values that a variable in the environment names, or else all."""
    known = list(dict.fromkeys(known))
    names = os.environ[variable].split(",") if os.environ.get(variable) else known
    if unknown := sorted(set(names) - set(known)):
        sys.exit(f"{variable} has {', '.join(unknown)}. Choose from: {', '.join(known)}.")
    return names


def main() -> None:
    algorithm_of = {job: job.partition(",")[0] for job in jobs(Path())}
    provided = {file.stem for file in (ROOT / "flowsim_qgis" / "algorithms").glob("[a-z]*.py")}
    if missing := sorted(provided - {*algorithm_of.values(), *NOT_TIMED}):
        sys.exit(f"Add {', '.join(missing)} to the jobs in {__file__}.")
    algorithms, interfaces = chosen("ALGORITHMS", algorithm_of.values()), chosen("THROUGH", INTERFACES)
    sizes = [int(each) for each in os.environ["PLACES"].split(",")] if os.environ.get("PLACES") else PLACES
    folders = {size: country(size, size, 2) for size in sizes}
    for folder in folders.values():
        if call(prepare, folder, runs=1).failure:
            sys.exit(f"The inputs in {folder} could not be made.")
    rows = []
    for job in (job for job, algorithm in algorithm_of.items() if algorithm in algorithms):
        for interface in interfaces:
            runs = {size: measured(job, interface, folders[size]) for size in sizes[: None if jobs(Path())[job] else 1]}
            row: dict[str, Any] = {"Algorithm": job, "Through": interface}
            for size, run in runs.items():
                figures = f"{run.seconds:.1f} s, {run.cpu_seconds:.1f} s CPU, {run.peak_mb:,.0f} MB"
                row[f"{size:,}²"] = run.failure or figures
            if len(runs) > 1:
                *_, usual, large = runs.values()
                row |= {"CPU x": large.cpu_seconds / usual.cpu_seconds, "Memory x": large.peak_mb / usual.peak_mb}
            print(f"Timed {job} through {interface}", file=sys.stderr, flush=True)  # The whole table takes minutes.
            rows.append(row)
    table("Every algorithm, by the number of pairs, and its growth in the last step", rows)
