"""The plain features of a pair: masses, attributes, distance and time."""

from collections.abc import Callable

import numpy as np

from ...data import SIDES, Pairs, Snapshot
from ...inputs.flowdata import FlowData
from ...stored import Stored, file_keys
from .recency import ages

Columns = dict[str, np.ndarray | float]  # by feature name: a value for each pair, or one for all
NOISE = 1e-10  # far above the rounding error of double precision, and far below any difference that matters


class Features(Stored):
    """The features that the training data has. A flat list of pairs of any snapshot gets the same columns, in the same
    order. An attribute that the snapshot lacks is 0.

    ``precision`` is the dtype of the arithmetic. A difference of less than ``noise`` is taken for a rounding error.
    Only files of version 1 have ``counts_steps``: they take every gap between periods for one step.
    """

    FILE_KEYS = file_keys(
        "precision noise counts_steps seasons_per_step terms intrazonal",
        attributes="pair_attributes",
        timed="has_time",
        seasonal="has_season",
    )

    def __init__(self, train: FlowData) -> None:
        snapshot = train.snapshot
        self.precision, self.noise = "float64", NOISE
        self.terms = {side: list(snapshot.side(side).terms(side)) for side in SIDES}
        self.pair_attributes = list(snapshot.travel_costs.attributes)
        self.intrazonal = snapshot.intrazonal
        self.counts_steps, self.seasons_per_step = False, train.geography.timeline.seasons_per_step
        self.has_time = bool(ages(train)[0] >= 1)
        self.has_season = snapshot.seasons > 1 and len(train.observed) > 1

    def bind(self, snapshot: Snapshot) -> Callable[[Pairs], Columns]:
        """Do the work that the whole snapshot needs, and return a thread-safe function from its pairs to features."""
        origins, destinations = (self._terms(snapshot, side) for side in SIDES)
        time: Columns = {}
        if self.has_time:
            # With seasons it is the calendar year, so that a trend cannot stand in for the season.
            steps = self.time(snapshot)
            year = (round(steps * self.seasons_per_step) - snapshot.season) // snapshot.seasons
            time["time"] = year if snapshot.seasons > 1 else steps
        if self.has_season:
            angle = 2 * np.pi * snapshot.season / snapshot.seasons
            time |= {"season": snapshot.season, "season_sine": np.sin(angle), "season_cosine": np.cos(angle)}

        def columns(pairs: Pairs) -> Columns:
            found: Columns = {name: values[pairs.i] for name, values in origins.items()}
            found |= {name: values[pairs.j] for name, values in destinations.items()}
            found["log_distance"] = pairs.log_distance
            for name in self.pair_attributes:
                table = snapshot.travel_costs.attributes.get(name)
                found[f"pair:{name}"] = 0.0 if table is None else pairs.lookup(table)
            if self.intrazonal:
                found["intrazonal"] = pairs.intrazonal
            return found | time

        return columns

    def time(self, snapshot: Snapshot) -> float:
        """The usual steps from the first observed period to ``snapshot``."""
        return snapshot.step if self.counts_steps else snapshot.time

    def rounded(self, columns: Columns, count: int) -> np.ndarray:
        """``columns`` as a float32 matrix of ``count`` rows. What is 0 but for a rounding error becomes exactly 0."""
        matrix = np.empty((len(columns), count), np.float32)
        for column, values in zip(matrix, columns.values(), strict=True):
            column[:] = values
            column *= np.abs(column) >= self.noise
        return matrix.T

    def _terms(self, snapshot: Snapshot, side: str) -> dict[str, np.ndarray]:
        places = snapshot.side(side)
        terms = places.terms(side)
        return {name: terms.get(name, np.zeros(len(places))) for name in self.terms[side]}
