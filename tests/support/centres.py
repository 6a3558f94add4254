"""Synthetic worlds in which the truth of a scenario is known: shops in centres, and stations along a line."""

import numpy as np
import pandas as pd
from markets import KM, km

FIELDS = {"origin_id": "id", "flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}


def flow_table(origins, destinations, flows):
    pairs = pd.MultiIndex.from_product([origins["id"], destinations["id"]], names=["origin", "destination"])
    return pd.DataFrame({"flow": flows.ravel()}, pairs).reset_index()


class NestedWorld:
    """Shops in centres of one to four, chosen by a nested logit model whose nests have the parameter ``nesting``."""

    def __init__(self, nesting, seed=0, centres=30, towns=80, scatter=0.05, appeal=0.15, people=7, log_decay=None):
        self.nesting, random = nesting, np.random.RandomState(seed)
        self.centre = np.repeat(np.arange(centres), np.resize([1, 2, 3, 4], centres))
        count = len(self.centre)
        lon, lat = KM * (random.uniform(0, 30, (2, centres))[:, self.centre] + random.normal(0, scatter, (2, count)))
        self.shops = pd.DataFrame({"id": range(count), "size": random.lognormal(5, 0.5, count), "lon": lon, "lat": lat})
        lon, lat = random.uniform(0, 30 * KM, (2, towns))
        ids = [f"T{k}" for k in range(towns)]
        self.towns = pd.DataFrame({"id": ids, "size": random.lognormal(people, 0.4, towns), "lon": lon, "lat": lat})
        own = 0.8 * np.log(self.shops["size"].to_numpy()) + random.normal(0, appeal, count)
        distance = km(self.towns, self.shops)
        self._utility = own + (log_decay(distance) if log_decay else -0.25 * distance)
        flows = flow_table(self.towns, self.shops, random.poisson(self.flows()))
        self.inputs = FIELDS | {"origins": self.towns, "origin_mass": "size", "destinations": self.shops}
        self.inputs["flows"] = flows

    def flows(self, closed=(), growth=1.0):
        """The expected flows, with origins in rows. ``growth`` is the factor on each shop's size."""
        utility = self._utility + 0.8 * np.log(growth)
        weights = np.exp(utility / self.nesting) * ~self.shops["id"].isin(closed).to_numpy()
        of_nest = weights @ (self.centre[:, None] == self.centre)
        weights = weights * np.maximum(of_nest, 1e-300) ** (self.nesting - 1)
        return self.towns["size"].to_numpy()[:, None] * weights / weights.sum(axis=1, keepdims=True)

    def share_kept(self, shop, change):
        """The share of a closed shop's flow that its centre keeps, given the ``change`` in each shop's total."""
        return 1 - change[self.centre == self.centre[shop]].sum() / change[shop]


def station_line(stations=20, seed=0, spacing=4.0):
    """Keywords of ``FlowData`` for stations with no mass along a line, which ends at the last of them."""
    random = np.random.RandomState(seed)
    places = pd.DataFrame({"id": range(stations), "lon": spacing * KM * np.arange(stations), "lat": 0.0})
    size = random.lognormal(0, 0.3, stations)
    mean = 300 * np.outer(size, size) * np.exp(-0.02 * km(places, places)) * (1 - np.eye(stations))
    return FIELDS | {"origins": places, "flows": flow_table(places, places, random.poisson(mean)).query("flow > 0")}
