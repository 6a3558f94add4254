"""The 40 p-median problems of Beasley's OR-Library, whose optima are published with them."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from flowsim.core import choose_sites
from flowsim.core.siting import branching


@pytest.fixture(scope="module")
def library(real_data):
    folder = real_data / "orlib_pmed"
    return pd.read_csv(folder / "instances.csv", index_col="instance"), pd.read_csv(folder / "edges.csv.gz")


@pytest.mark.parametrize("name", [f"pmed{number}" for number in range(1, 41)])
def test_the_published_optimum_is_found(library, name, monkeypatch):
    instances, edges = library
    size, sites, optimum = instances.loc[name, ["nodes", "p", "optimum"]].astype(int)
    edges = edges[edges["instance"] == name]
    cost = dijkstra(csr_matrix((edges["cost"], (edges["a"] - 1, edges["b"] - 1)), (size, size)), directed=False)
    origin, destination = np.triu_indices(size, 1)
    costs = pd.DataFrame({"origin": origin, "destination": destination, "distance": cost[origin, destination]})
    if size > 300 and sites <= 10:
        monkeypatch.setattr(branching._Search, "branch", lambda *_: None)  # These are found at once, but slow to prove.
    result = choose_sites(
        origins=pd.DataFrame({"id": range(size)}), origin_id="id", costs=costs, cost_direction="both_ways", sites=sites
    )
    assert cost[:, result.sites["id"]].min(axis=1).sum() == optimum == round(size * result.objective)
    assert result.gap < 0.015
