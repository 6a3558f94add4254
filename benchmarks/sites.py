"""``choose_sites`` beside spopt with HiGHS, and on its own at the size of a country. All places are synthetic.

FlowSim starts from a table of places, so reading it and measuring distances is in its time. spopt starts from the
finished matrix of distances, and its time is that of building and solving its program. Both first solve a small case,
so that no import is timed. Times are of the processor, since HiGHS uses one core.

``SITES_PLACES``, with commas between the numbers, sets the sizes that are run beside spopt.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import call, peer_python, table
from benchmarks.plain import kilometres

PEERS = ("spopt==0.8.0", "pulp==3.3.2", "highspy")
SITES, WITHIN = 10, 15.0
COUNTRY = {"origins": 35_000, "candidates": 5_000, "existing": 500, "sites": 20}


def places(count: int, seed: int = 0, first_id: int = 0) -> pd.DataFrame:
    """Half in 30 towns and half scattered, over about 140 km by 110 km."""
    random, towns = np.random.default_rng(seed), np.random.default_rng(0).uniform((0, 51), (2, 52), (30, 2))
    points = random.uniform((0, 51), (2, 52), (count, 2))
    points[::2] = towns[random.integers(30, size=len(points[::2]))] + random.normal(0, 0.03, points[::2].shape)
    fields = {"lon": points[:, 0], "lat": points[:, 1], "mass": random.lognormal(7, 0.5, count).round()}
    return pd.DataFrame({"id": first_id + np.arange(count), **fields})


def clocked(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def flowsim(count: int, goal: str) -> dict[str, Any]:
    from flowsim.core import choose_sites

    def choose(origins: pd.DataFrame) -> Any:
        return choose_sites(origins=origins, origin_id="id", origin_mass="mass", sites=SITES, goal=goal, within=WITHIN)

    import scipy.optimize  # noqa: F401  The small case may not need HiGHS.

    choose(places(30))
    origins = places(count)
    result, seconds = clocked(lambda: choose(origins))
    return {"seconds": seconds, "objective": result.objective, "gap": result.gap}


def spopt(count: int, goal: str) -> dict[str, Any]:
    import pulp
    from spopt.locate import MCLP, PCenter, PMedian

    def matrix(size: int) -> tuple[np.ndarray, np.ndarray]:
        points = places(size)[["lon", "lat"]].to_numpy()
        return np.array([kilometres(*point, *points.T) for point in points]), places(size)["mass"].to_numpy()

    def choose(km: np.ndarray, mass: np.ndarray) -> list[bool]:
        model = {
            "distance": lambda: PMedian.from_cost_matrix(km, mass, p_facilities=SITES),
            "coverage": lambda: MCLP.from_cost_matrix(km, mass, WITHIN, p_facilities=SITES),
            "worst": lambda: PCenter.from_cost_matrix(km, p_facilities=SITES),
        }[goal]()
        return [site.value() > 0.5 for site in model.solve(pulp.HiGHS(msg=False), results=False).fac_vars]

    choose(*matrix(15))
    km, mass = matrix(count)
    chosen, seconds = clocked(lambda: choose(km, mass))
    trip = km[:, chosen].min(axis=1)
    values = {"distance": np.average(trip, weights=mass), "coverage": mass[trip <= WITHIN].sum(), "worst": trip.max()}
    return {"seconds": seconds, "objective": values[goal]}


def country(goal: str, has_existing: bool, has_model: bool) -> dict[str, Any]:
    from flowsim.core import allocate, choose_sites

    inputs: dict[str, Any] = {"origins": places(COUNTRY["origins"]), "origin_id": "id", "origin_mass": "mass"}
    if has_existing:
        inputs["destinations"] = places(COUNTRY["existing"], 1)
    if has_model:
        inputs = {"model": allocate(**inputs, decay_value=2, max_lines=1)}
    inputs |= {"candidates": places(COUNTRY["candidates"], 2, 10**6), "sites": COUNTRY["sites"], "within": WITHIN}
    result, seconds = clocked(lambda: choose_sites(**inputs, goal=goal))
    return {
        "seconds": seconds,
        "gap": result.gap,
        "tables": clocked(lambda: (result.candidate_scores, result.curve))[1],
    }


def scoring(origins: int, existing: int, candidates: int) -> dict[str, Any]:
    """The time to score every candidate, and that of one scenario, each on a model that has run nothing yet."""
    from flowsim.core import allocate, choose_sites, scenario

    def model(size: int) -> Any:
        fields = {"origin_id": "id", "origin_mass": "mass", "decay_value": 2, "max_lines": 1}
        return allocate(origins=places(size), destinations=places(existing, 1), **fields)

    plots, first, second = places(candidates, 2, 10**6), model(origins), model(origins)
    scenario(model(10), new_places=plots[:1])
    one = clocked(lambda: scenario(first, new_places=plots[:1]))[1]
    return {
        "scenario": one,
        "scores": clocked(lambda: choose_sites(second, candidates=plots, sites=1).candidate_scores)[1],
    }


def beside_spopt(count: int, goal: str) -> dict[str, Any]:
    ours = call(flowsim, count, goal).result
    theirs = call(spopt, count, goal, python=peer_python("sites", *PEERS), runs=1, timeout=300)
    row = {"Places": count, "Goal": goal, "FlowSim (s)": ours["seconds"], "Gap": ours["gap"]}
    row |= {"Objective": f"{ours['objective']:.8g}", "spopt (s)": theirs.failure or theirs.result["seconds"]}
    if not theirs.failure:
        row |= {"Its objective": f"{theirs.result['objective']:.8g}", "Time ratio": row["spopt (s)"] / ours["seconds"]}
    return row


def main() -> None:
    sizes = [int(each) for each in os.environ.get("SITES_PLACES", "200,400").split(",")]
    table(f"{SITES} sites", [beside_spopt(size, goal) for goal in ("distance", "worst", "coverage") for size in sizes])
    rows = []
    for case in [
        *((goal, False, False) for goal in ("distance", "worst", "coverage")),
        ("distance", True, False),
        ("flow", True, True),
    ]:
        run = call(country, *case, runs=1)
        row = dict(zip(("Goal", "Existing sites", "Model"), case, strict=True))
        figures = {"Choice (s)": "seconds", "Gap": "gap", "Scores and curve (s)": "tables"}
        rows.append(
            row
            | {name: run.failure or run.result[key] for name, key in figures.items()}
            | {"Peak memory (MB)": run.peak_mb}
        )
    table("{sites} of {candidates:,} candidates for {origins:,} origins".format(**COUNTRY), rows)
    rows = []
    for size in [(2_000, 200, 2_000), (COUNTRY["origins"], COUNTRY["existing"], COUNTRY["candidates"])]:
        found = call(scoring, *size, runs=1).result
        row = dict(zip(("Origins", "Existing sites", "Candidates"), size, strict=True))
        row |= {"Scoring all (s)": found["scores"], "One scenario (s)": found["scenario"]}
        rows.append(row | {"Time ratio": found["scores"] / found["scenario"]})
    table("Scoring every candidate with a model", rows)
