"""What a scenario's totals add up to. Its first page and a comparison of scenarios both take their figures here."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ...data import ratio, travel_terms


class Moves(NamedTuple):
    """The ``flow`` that goes to another destination than before, and how much ``longer`` such a trip is on average.

    Among stations, a trip may start elsewhere too. The flow is then that of all trips that change, and ``longer`` NaN.
    """

    flow: float
    longer: float

    @classmethod
    def of(cls, origins: pd.DataFrame, stations: bool) -> Self:
        """From a scenario's origin totals."""
        if stations:
            return cls(float(origins["displaced"].sum()), np.nan)
        # What an origin no longer sends at all has not moved.
        moved = (origins["displaced"] + origins["change"].clip(upper=0)).clip(lower=0)
        return cls(float(moved.sum()), mean_lengths(moved, origins["extra_distance"]).item())


def fills_up(destinations: pd.DataFrame) -> pd.Series:
    """Which of a scenario's destinations gain until they are full. Others may have been full before."""
    return destinations.get("full", False) & (destinations["change"] > 0)


def mean_lengths(flows: pd.Series, lengths: pd.Series, group: np.ndarray | None = None) -> np.ndarray:
    """The mean length of the trips that have one, for each ``group`` of rows, from 0. By default all are one group."""
    group = np.zeros(len(flows), int) if group is None else group
    travel, flow = travel_terms(flows.fillna(0).to_numpy(), lengths.to_numpy())
    return ratio(np.bincount(group, travel), np.bincount(group, flow))
