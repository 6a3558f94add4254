"""Synthetic trips by mode, each with a decay of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from flowsim.core import FlowData

MODES = {"car": (30_000, -0.7), "foot": (9_000, -2.2), "taxi": (25, -1.0)}  # trips in a year, and the decay


@dataclass
class Modes:
    """``zones`` with their ``people`` and ``jobs``, and ``trips`` with no rows of zeros."""

    zones: pd.DataFrame
    trips: pd.DataFrame

    def data(self, trips: pd.DataFrame | None = None, **keywords: Any) -> FlowData:
        """By default with the segments of the field ``mode``."""
        places = {"origins": self.zones, "origin_id": "id", "origin_mass": "people", "destination_mass": "jobs"}
        fields = {"flow_origin": "from", "flow_destination": "to", "flow_value": "trips", "flow_segment": "mode"}
        period = {"flow_period": "year"} if "year" in self.trips else {}
        return FlowData(**places | fields | period | {"flows": self.trips if trips is None else trips} | keywords)


def modes(places: int = 24, years: int = 1, seed: int = 0, sizes: dict[str, tuple[float, float]] = MODES) -> Modes:
    """Poisson trips between ``places`` zones, in proportion to people × jobs × distance to the power of the decay."""
    random = np.random.default_rng(seed)
    lon, lat = random.uniform(0, 0.2, (2, places))
    people, jobs = random.lognormal(7, 0.5, (2, places)).round()
    zones = pd.DataFrame({"id": [f"Z{at:02}" for at in range(places)], "lon": lon, "lat": lat})
    i, j = np.nonzero(~np.eye(places, dtype=bool))
    km, tables = 111.2 * np.hypot(lon[i] - lon[j], lat[i] - lat[j]), []
    for year in range(2020, 2020 + years):
        for mode, (total, decay) in sizes.items():
            weights = people[i] * jobs[j] * km**decay
            ends = {"from": zones["id"].to_numpy()[i], "to": zones["id"].to_numpy()[j]}
            trips = random.poisson(total * weights / weights.sum())
            tables.append(pd.DataFrame({**ends, "mode": mode, "trips": trips} | ({"year": year} if years > 1 else {})))
    trips = pd.concat(tables).query("trips > 0").reset_index(drop=True)
    return Modes(zones.assign(people=people, jobs=jobs), trips)
