"""The recent flows of every pair that had one, and how each place's level moved from period to period."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...data import SIDES, PairTable, Snapshot, pair_ends, ratio, union
from ...inputs.flowdata import FlowData
from ...runtime import checkpoint, parallel
from ...stored import Stored, file_keys

MAX_PANEL_PERIODS = 26
IPF_SWEEPS = 12  # The factors only put periods on one scale, so they need not converge.
NEGLIGIBLE_WEIGHT = 1e-3  # A period that weighs no more than this is left out of the pooled sums.


class Factors(NamedTuple):
    """A factor for each origin and one for each destination."""

    origin: np.ndarray
    destination: np.ndarray

    def product(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The product of the two factors, for the pairs from ``i`` to ``j``."""
        return self.origin[i] * self.destination[j]

    def scale(self, values: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """``values`` times the two factors, for the pairs from ``i`` to ``j``."""
        return values * self.origin[i] * self.destination[j]


class Pooled(NamedTuple):
    """For some pairs, weighted sums over the periods in which their flow is known."""

    flows: np.ndarray
    levels: np.ndarray


class Panel(Stored):
    """The last training periods, put on one scale so that they can be pooled although their totals differ.

    The flow from i to j in period t is taken to be about

        mean[i, j] * level[t, i, j],  where  level[t, i, j] = origin factor[t, i] * destination factor[t, j].

    A level of 2 thus says that the pair's two ends were, together, twice as busy as usual in that period.

    Attributes
    ----------
    means : PairTable
        The panel's pairs, each with its mean over the periods in which its flow is known. They are the pairs that had
        a positive or an unknown flow, or were listed. Any other pair had no flow.
    flows : ndarray
        A row for each period and a column for each of the panel's pairs. An unknown flow is NaN.
    times : ndarray
        The ``Snapshot.time`` of each row. A usual step of that time spans ``seasons_per_step`` months or quarters.
    factors, has_data : list of ndarray
        For the origins and then the destinations, a row for each period and a column for each place: its factor, and
        whether any of its flows is known.
    listed_only : bool
        Whether the flow of a pair outside the panel is unknown (``ABSENT=unknown``) instead of zero.
    """

    FILE_KEYS = file_keys(
        "flows factors seasons_per_step", steps="times", listed="listed_only", pattern="means", seen="has_data"
    )

    def __init__(self, train: FlowData) -> None:
        periods = train.observed[-MAX_PANEL_PERIODS:]
        snapshot = periods[-1].snapshot
        self.listed_only = snapshot.only_pairs is not None
        lists = [codes for one in periods for codes in (one.flows.codes, one.unknown.codes, one.snapshot.only_pairs)]
        codes = union([codes for codes in lists if codes is not None])
        pairs = snapshot.listed(codes)
        self.flows = np.empty((len(periods), len(codes)), np.float32)
        for row, period in zip(self.flows, periods, strict=True):
            checkpoint()
            row[:] = np.where(period.usable_from_other_period(pairs), 0, np.nan)
            row[np.searchsorted(codes, period.flows.codes)] = period.flows.values
        is_known = np.isfinite(self.flows)
        sums = self.flows.sum(axis=0, dtype=float, where=is_known)  # np.nansum would copy the panel.
        self.means = PairTable(snapshot.shape, codes, sums / is_known.sum(axis=0).clip(1))
        self.times = np.array([period.snapshot.time for period in periods])
        self.seasons_per_step = train.geography.timeline.seasons_per_step
        self.has_data = [np.array([period.places_with_data(side) for period in periods]) for side in SIDES]

        def fit_period(row: int) -> Factors:
            return self.fit_factors(*map(periods[row].totals, SIDES), counted=is_known[row])

        self.factors = [np.array(side) for side in zip(*parallel(fit_period, range(len(periods))), strict=True)]
        for side, factors, has_data in zip(SIDES, self.factors, self.has_data, strict=True):
            exists = np.array([period.snapshot.side(side).exists for period in periods])
            _fill_gaps(factors, has_data, exists, self.means.sum_by(side))

    @property
    def has_flow(self) -> np.ndarray:
        """Which periods had any flow. One with none is a gap in the records, and says nothing of other periods."""
        return Factors(*self.factors).origin.any(axis=1)

    def seasons_from(self, target: Snapshot) -> np.ndarray:
        """How many months or quarters each period lies before or after ``target``."""
        return np.round(np.abs(self.times - target.time) * self.seasons_per_step)

    def factors_of(self, row: int) -> Factors:
        """The factors of one period."""
        return Factors(*(side[row] for side in self.factors))

    def fit_factors(
        self, origin_totals: np.ndarray, destination_totals: np.ndarray, *, counted: np.ndarray | bool = True
    ) -> Factors:
        """The factors that scale the means of the ``counted`` pairs to these totals, by iterative proportional fitting.

        Each sweep scales the columns to their totals and then the rows to theirs (Deming and Stephan 1940, Annals of
        Mathematical Statistics 11). So the origins' totals are met exactly, and the destinations' nearly.
        """
        from scipy.sparse import csr_array

        matrix = csr_array((self.means.values * counted, self.means.j, self.means.starts), self.means.shape)
        origin = ratio(origin_totals, matrix.sum(axis=1), otherwise=0)
        for _ in range(IPF_SWEEPS):
            destination = ratio(destination_totals, origin @ matrix, otherwise=0)
            origin = ratio(origin_totals, matrix @ destination, otherwise=0)
        return Factors(origin, destination)

    def after_closures(self, totals: list[np.ndarray], exists: Factors) -> np.ndarray:
        """The destinations' ``totals`` when each origin that still ``exists`` shares its own among those that do."""
        ends = self.means.i, self.means.j
        flows = exists.scale(self.fit_factors(*totals).scale(self.means.values, *ends), *ends)
        return arrivals(replace(self.means, values=flows), totals[0])

    def filled(self, row: int) -> np.ndarray:
        """The flows of one period, with mean * level in place of each unknown one."""
        usual = self.factors_of(row).scale(self.means.values, self.means.i, self.means.j)
        return np.where(np.isnan(self.flows[row]), usual, self.flows[row])

    def totals(self, row: int) -> list[np.ndarray]:
        """The origins' and the destinations' totals of the ``filled`` flows of one period.

        A place that has neither a known flow nor a factor gets NaN.
        """
        ends, factors, flows = (self.means.i, self.means.j), self.factors_of(row), self.filled(row)
        return [
            np.where(has_data[row] | (factor > 0), np.bincount(end, flows, len(factor)), np.nan)
            for end, has_data, factor in zip(ends, self.has_data, factors, strict=True)
        ]

    def pooled(self, weights: np.ndarray, columns: np.ndarray | slice = slice(None)) -> Pooled:
        """Σ weight * flow and Σ weight * level, for the panel's pairs in ``columns``. Each period has one weight."""
        i, j = pair_ends(self.means.codes[columns], self.means.shape[1])
        flows, levels = np.zeros(len(i)), np.zeros(len(i))
        for row in np.flatnonzero(weights > NEGLIGIBLE_WEIGHT).tolist():
            values = self.flows[row, columns]
            is_known = np.isfinite(values)
            flows += weights[row] * np.where(is_known, values, 0)
            levels += self.factors_of(row).scale(weights[row] * is_known, i, j)
        return Pooled(flows, levels)

    def presence(self, weights: np.ndarray) -> Factors:
        """Factors whose product is the summed weight of the periods in which a pair outside the panel was seen empty.

        To need no table of all pairs, that sum is taken as W[i] * W[j] / W. Here W is the weight of all periods, and
        W[i] that of the periods in which place i had data. It is exact if either end had data in every period.
        """
        scale = 0.0 if self.listed_only or not weights.any() else weights.sum() ** -0.5
        return Factors(*(scale * (weights @ has_data) for has_data in self.has_data))


def arrivals(flows: PairTable, origin_totals: np.ndarray) -> np.ndarray:
    """The destinations' totals when each origin's ``flows`` are scaled to its total."""
    factors = ratio(origin_totals, flows.by_origin(), otherwise=0)
    return replace(flows, values=flows.values * factors[flows.i]).by_destination()


def _fill_gaps(factors: np.ndarray, has_data: np.ndarray, exists: np.ndarray, sizes: np.ndarray) -> None:
    """Write into ``factors`` a value for each place that exists in a period, but has no known flow in it.

    It gets its factor of the period before (or else after), times the change in the other places' factors, which are
    weighted by their ``sizes``. With a factor of 0, its missing flows would look like a fall in every other total.
    """
    rows = np.flatnonzero(factors.any(axis=1))
    for source, target in [*pairwise(rows), *pairwise(rows[::-1])]:
        others = sizes * (has_data[target] & (factors[source] > 0))
        gaps = exists[target] & ~has_data[target] & (factors[target] == 0)
        if others.any():
            factors[target, gaps] = factors[source, gaps] * (others @ factors[target]) / (others @ factors[source])
