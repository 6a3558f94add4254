"""Poisson gravity beside fereg, pyfixest, spint and statsmodels, from tables in memory to coefficients with errors.

FlowSim starts from the places and the positive flows, so joining them and measuring distances is in its time. A peer
starts from its finished table of all pairs, whose making is not timed. Every tool may use all cores, and first fits a
small case, so that no import or compilation is timed. FlowSim's errors are its default ones, clustered by origin and by
destination. The peers' are robust, which takes less work, but for spint, which has only classical ones.

A ratio is a tool's figure over FlowSim's. The peak memory includes each environment's libraries, and the added memory
is its rise after the small case.

``GRAVITY_CASES`` (words of the cases' names) and ``GRAVITY_PEERS``, with commas between them, narrow the run::

    GRAVITY_CASES=1000,3000 GRAVITY_PEERS=fereg make bench ONLY=gravity
"""

from __future__ import annotations

import os
import re
import resource
import sys
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import REAL_DATA, Measurement, call, peer_python, scratch, table, timed
from benchmarks.plain import kilometres

PEERS = ("fereg==0.4.1", "pyfixest==0.60.0", "spint==1.1.0", "statsmodels")
LIMITS = {"timeout": 90, "memory_gb": 8}
YEARS = {"nl_municipal_migration": 2018, "us_county_migration": 2009}
DOUBLY = [
    ("100", "power"),
    ("1000", "power"),
    ("3000", "power"),
    ("clustered", "exponential"),
    ("nl_municipal_migration", "power"),
    ("us_county_migration", "power"),
    ("us_county_migration", "exponential"),
]


def synthetic(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Places, and overdispersed flows between them: scattered with power decay, or in 12 towns with exp(-0.3 km)."""
    size, random = 1000 if name == "clustered" else int(name), np.random.default_rng(0)
    points = random.uniform((0, 48), (6, 52), (size, 2))
    if name == "clustered":
        points = random.uniform((4, 51), (6, 52), (12, 2))[np.arange(size) % 12] + random.normal(0, 0.03, (size, 2))
    mass, appeal = random.lognormal(9, 1, size), random.lognormal(0, 0.4, size)
    flows = []
    for origin in range(size):
        km = kilometres(*points[origin], *points.T)
        km[origin] = np.inf
        pull = appeal * mass**0.9 * (np.exp(-0.3 * km) if name == "clustered" else km**-1.5)
        counts = random.poisson(0.2 * mass[origin] * pull / pull.sum() * random.gamma(3, 1 / 3, size))
        (reached,) = counts.nonzero()
        flows.append(pd.DataFrame({"origin": origin, "destination": reached, "flow": counts[reached]}))
    places = pd.DataFrame({"id": range(size), "lon": points[:, 0], "lat": points[:, 1], "population": mass})
    return places, pd.concat(flows)


def real(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One year's places, and the flows between different places."""
    places, flows = (pd.read_csv(REAL_DATA / name / file) for file in ("zones.csv", "flows.csv.gz"))
    places, flows = places[places["period"] == YEARS[name]], flows[flows["period"] == YEARS[name]]
    number = pd.Series(range(len(places)), places["id"])
    flows = flows.assign(origin=flows["origin"].map(number), destination=flows["destination"].map(number))
    places = places.assign(id=number.to_numpy())[["id", "lon", "lat", "population"]]
    return places, flows.loc[flows["origin"] != flows["destination"], ["origin", "destination", "flow"]]


def prepare(name: str) -> None:
    """Write a case's tables, so that making them adds to no tool's memory."""
    for kind, frame in zip(("places", "flows"), real(name) if name in YEARS else synthetic(name), strict=True):
        np.savez(scratch("gravity") / f"{name}_{kind}.npz", **{column: frame[column].to_numpy() for column in frame})


def load(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    places, flows = (
        pd.DataFrame(dict(np.load(scratch("gravity") / f"{name}_{kind}.npz")), copy=False)
        for kind in ("places", "flows")
    )
    return places, flows


def all_pairs(name: str, decay: str) -> pd.DataFrame:
    """The long table that a peer needs, in as little memory as it takes."""
    places, flows = load(name)
    size, between = len(places), ~np.eye(len(places), dtype=bool)
    counts = np.zeros((size, size))
    counts[flows["origin"], flows["destination"]] = flows["flow"]
    points = places[["lon", "lat"]].to_numpy()
    km = np.array([kilometres(*point, *points.T) for point in points])
    origin, destination = (index.astype(np.int32) for index in between.nonzero())
    cost = np.log(km[between]) if decay == "power" else km[between]
    return pd.DataFrame(
        {"origin": origin, "destination": destination, "flow": counts[between], "cost": cost}, copy=False
    )


def peak_mb() -> float:
    """The most memory that this process has held so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def flowsim(name: str, decay: str, constraint: str) -> dict[str, Any]:
    from flowsim.core import FlowData, Gravity

    def fit(places: pd.DataFrame, flows: pd.DataFrame) -> Any:
        fields = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
        data = FlowData(origins=places, origin_id="id", origin_mass="population", flows=flows, **fields)
        return Gravity(constraint, decay).fit(data).coefficients_.iloc[-1]

    fit(*load("100"))
    before, tables = peak_mb(), load(name)
    with timed():
        found = fit(*tables)
    return {"decay": found["estimate"], "error": found["std_error"], "added": peak_mb() - before}


def peer(tool: str, name: str, decay: str) -> dict[str, Any]:
    def ready(case: str) -> Any:
        pairs = all_pairs(case, decay)
        if tool == "spint":
            cost = np.exp(pairs["cost"]) if decay == "power" else pairs["cost"]
            return [
                column.to_numpy() for column in (pairs["flow"].astype(int), pairs["origin"], pairs["destination"], cost)
            ]
        if tool == "statsmodels":
            mass = np.log(load(case)[0]["population"].to_numpy())
            terms = [np.ones(len(pairs)), mass[pairs["origin"]], mass[pairs["destination"]], pairs["cost"]]
            return pairs["flow"].to_numpy(), np.column_stack(terms)
        return pairs

    def fit(data: Any) -> tuple[float, float]:
        if tool == "spint":
            from spint.gravity import Doubly

            model = Doubly(*data, "pow" if decay == "power" else "exp")
            return model.params[-1], np.nan
        if tool == "statsmodels":
            import statsmodels.api as sm

            model = sm.GLM(*data, family=sm.families.Poisson()).fit(cov_type="HC0")
            return model.params[-1], model.bse[-1]
        lean = {"vcov": "hetero", "copy_data": False, "store_data": False, "lean": True}
        model = __import__(tool).fepois("flow ~ cost | origin + destination", data, **lean)
        return model.coef().iloc[0], model.se().iloc[0]

    fit(ready("100"))
    before, data = peak_mb(), ready(name)
    with timed():
        estimate, error = fit(data)
    return {"decay": estimate, "error": error, "added": peak_mb() - before}


def rows(name: str, decay: str, constraint: str, tools: list[str]) -> list[dict[str, Any]]:
    prepare(name)
    flows = len(load(name)[1])
    ours = call(flowsim, name, decay, constraint, **LIMITS)
    runs: dict[str, Measurement] = {"FlowSim": ours}
    for tool in tools:
        # The slower peers take minutes on the largest cases, where one run tells enough.
        repeats = 1 if tool in ("pyfixest", "spint") and name != "100" else 3
        runs[tool] = call(peer, tool, name, decay, python=peer_python("gravity", *PEERS), runs=repeats, **LIMITS)
    found = []
    for tool, run in runs.items():
        row = {"Case": f"{name}, {decay}", "Positive flows": flows, "Tool": tool, **run.cells()}
        if not (run.failure or ours.failure):
            row["Added memory (MB)"] = run.result["added"]
            row |= {"Decay": f"{run.result['decay']:.7f}", "Standard error": run.result["error"]}
            row |= {"Time ratio": run.seconds / ours.seconds, "Memory ratio": run.peak_mb / ours.peak_mb}
            row["Added memory ratio"] = run.result["added"] / max(ours.result["added"], 1.0)
            row["Relative difference"] = abs(run.result["decay"] / ours.result["decay"] - 1)
        found.append(row)
    return found


def is_chosen(variable: str, name: str) -> bool:
    """Whether an environment variable lists a name or one of its words, or is not set."""
    words = os.environ.get(variable)
    return not words or not set(words.split(",")).isdisjoint([name, *re.split("[_, ]+", name)])


def main() -> None:
    prepare("100")
    cases = [(name, decay) for name, decay in DOUBLY if name not in YEARS or (REAL_DATA / name).exists()]
    cases = [(name, decay) for name, decay in cases if is_chosen("GRAVITY_CASES", name)]
    peers = [tool for tool in ("fereg", "pyfixest", "spint") if is_chosen("GRAVITY_PEERS", tool)]
    table("Doubly constrained Poisson", [row for case in cases for row in rows(*case, "doubly", peers)])
    if is_chosen("GRAVITY_PEERS", "statsmodels"):
        table("Unconstrained Poisson", rows("1000", "power", "none", ["statsmodels"]))
