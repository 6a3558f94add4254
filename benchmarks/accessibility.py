"""Accessibility against PySAL's access on the tracts of Chicago, and how it grows with a synthetic country.

Each tool is timed from the tables of places to the index, without its imports. PySAL's access needs a table of costs.
It is timed with the one that it makes itself, and with one from scipy's search tree, which is quicker to make.
"""

from __future__ import annotations

import resource
import sys

from benchmarks.harness import REAL_DATA, call, peer_python, table, timed

CHICAGO, CRS = REAL_DATA / "chicago_accessibility", 26916
INDICES = {"2sfca_15km": (15, None), "e2sfca_gauss10_30km": (30, 10)}  # the catchment and the bandwidth, in km


def read() -> list:
    import pandas as pd

    return [pd.read_csv(CHICAGO / f"{name}.csv", index_col="id") for name in ("origins", "destinations", "reference")]


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def outcome(found, reference, mb_before: float) -> dict:
    error = float((found / reference - 1).abs().max())
    return {"Of that, for the job (MB)": peak_mb() - mb_before, "Largest relative error": error}


def flowsim(index: str) -> dict:
    import pyproj  # noqa: F401
    import scipy.spatial  # noqa: F401

    from flowsim.core import accessibility

    (origins, destinations, reference), (within, bandwidth) = read(), INDICES[index]
    mb_before = peak_mb()
    with timed():
        result = accessibility(
            origins=origins,
            origin_id="id",
            origin_mass="population",
            destinations=destinations,
            destination_id="id",
            destination_mass="doctors",
            table_crs=CRS,
            distance="planar",
            within=within,
            weights="gaussian" if bandwidth else "none",
            bandwidth=bandwidth,
        ).origins
    return outcome(result.set_index("id")["access"], reference[index], mb_before)


def pysal(index: str, own_costs: bool) -> dict:
    import geopandas as gpd
    import pandas as pd
    from access import Access, weights
    from scipy.spatial import KDTree

    (origins, destinations, reference), (within, bandwidth) = read(), INDICES[index]
    fields = {"demand_value": "population", "supply_value": "doctors"}
    mb_before = peak_mb()
    with timed():
        starts, ends = (each[["x", "y"]].to_numpy() / 1000 for each in (origins, destinations))
        if own_costs:
            demand, supply = (
                gpd.GeoDataFrame(each, geometry=gpd.points_from_xy(*km.T))
                for each, km in ((origins, starts), (destinations, ends))
            )
            study = Access(demand_df=demand, supply_df=supply, **fields)
            study.create_euclidean_distance(threshold=within)
        else:
            near = KDTree(starts).sparse_distance_matrix(KDTree(ends), within, output_type="ndarray")
            costs = pd.DataFrame({"o": origins.index[near["i"]], "d": destinations.index[near["j"]], "km": near["v"]})
            fields |= {"cost_origin": "o", "cost_dest": "d", "cost_name": "km"}
            study = Access(demand_df=origins, supply_df=destinations, cost_df=costs, **fields)
        result = study.two_stage_fca(max_cost=within, weight_fn=weights.gaussian(bandwidth) if bandwidth else None)
    return outcome(result.iloc[:, 0], reference[index], mb_before)


def country(origins: int, destinations: int, method: str) -> None:
    """Places that are spread evenly over a square of about 400 km, with a catchment of 15 km."""
    import numpy as np
    import pandas as pd

    from flowsim.core import accessibility

    rng = np.random.default_rng(0)
    homes, sites = (
        pd.DataFrame({"id": range(n), "n": rng.integers(1, 99, n), "lon": rng.uniform(0, 6, n)}).assign(
            lat=rng.uniform(50, 53.6, n)
        )
        for n in (origins, destinations)
    )
    with timed():
        accessibility(origins=homes, origin_id="id", origin_mass="n", destinations=sites, method=method, within=15)


def against_pysal(runs: int = 3) -> None:
    peer, rows = peer_python("access", "access==1.1.10", "scipy"), []
    for index in INDICES:
        jobs = {
            "FlowSim": call(flowsim, index, runs=runs),
            "PySAL access, with its own distances": call(pysal, index, True, python=peer, runs=runs),
            "PySAL access, with costs from a search tree": call(pysal, index, False, python=peer, runs=runs),
        }
        rows += [{"Index": index, "Tool": tool, **job.cells(), **job.result} for tool, job in jobs.items()]
    table("1,930 tracts around Chicago", rows)


def main() -> None:
    if CHICAGO.is_dir():
        against_pysal()
    else:
        print(f"The comparison with PySAL is skipped, since there is no folder {CHICAGO}.")
    jobs = [(*size, method) for size in ((35_000, 5000), (200_000, 10_000)) for method in ("2sfca", "nearest")]
    names = ("Origins", "Destinations", "Method")
    table("A synthetic country", [dict(zip(names, job)) | call(country, *job, runs=1).cells() for job in jobs])
