"""Shares each place's remainder among all its pairs that have no large flow, whether or not they had a count.

The shares are those of a log-linear model, fitted by iterative proportional fitting (Deming and Stephan 1940, Annals of
Mathematical Statistics 11)::

    flow[i, j] = a[i] × b[j] × the product of the factors of the pair's classes

a and b meet the remainders. A pair's classes follow from its distance and from the large flows around it. The factors
of the classes are all that is learnt from where the small counts are, and they are shrunk and coarsely rounded.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...data import SIDES, Pairs, PairTable, PeriodFlows, Places, hash_to_unit_interval, pair_codes, place_totals, ratio
from ...data.geometry import unit_vectors
from ...runtime import checkpoint
from .remainders import BySide, Disclosed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_SPREAD_PAIRS = 200_000  # in a period. Past about this many, the pairs that expect least are sampled.
MIN_PAIRS_PER_PLACE = 12  # that such a sample is expected to hold
MAX_CLASS = 40  # Sizes are classed by their logarithm, from minus this to this.
CLASSES = 2 * MAX_CLASS + 1
IGNORED_FLOW = 15  # A class gets no factor for so much of its misfit, so that a few counts leave no trace.
LOG_FACTOR_STEP = 0.2  # to which the logarithms of the factors are rounded
NEIGHBOURS = 4
MAX_SHARE = 3.5  # No pair can be expected to hold more. The last scaling may pass this a little.
SWEEPS = 6  # in a round of scaling
FEW_ROUNDS, MAX_ROUNDS, TOLERANCE = 6, 40, 1e-8
SALT = -1  # of the sample. Negative salts belong to no split.


class Spreader:
    """Spreads the remainders of one period. ``hidden`` is that period with its small counts as the flows, and all
    other pairs that cannot take a share as unknown."""

    def __init__(self, hidden: PeriodFlows) -> None:
        self.hidden, self.snapshot = hidden, hidden.snapshot

    def count_pairs(self, remainders: BySide) -> BySide:
        """For each place, how many pairs its remainder could lie on. Their other end must have a remainder too."""
        origins, destinations = (remainders[side] > 0 for side in SIDES)
        return place_totals(
            self.snapshot, lambda pairs: self.hidden.usable(pairs) & origins[pairs.i] & destinations[pairs.j]
        )

    def spread(self, disclosed: Disclosed, before: PairTable) -> PairTable:
        """The shares of the pairs. ``before`` holds the large flows of the period before."""
        shares = self._first_shares(disclosed.remainders)
        if not len(shares):
            return shares
        classes, counted = map(self._classifier(disclosed.large, before), (shares, self.hidden.flows))
        observed = [np.bincount(each, self.hidden.flows.values, CLASSES) for each in counted]
        factors, scaling = np.ones((len(classes), CLASSES)), _Scaling(shares, disclosed.remainders)
        fitted = values = shares.values
        for _ in range(FEW_ROUNDS):
            fitted = scaling.scaled(fitted)
            for factor, of_pairs, flows in zip(factors, classes, observed, strict=True):
                better = _factors(flows, np.bincount(of_pairs, fitted, CLASSES) / factor)
                fitted *= (better / factor)[of_pairs]
                factor[:] = better
        for factor, of_pairs in zip(_rounded(factors), classes, strict=True):
            values = values * factor[of_pairs]
        for _ in range(FEW_ROUNDS):
            values = scaling.scaled(values).clip(max=MAX_SHARE)
        return replace(shares, values=scaling.balanced(values))

    def _first_shares(self, remainders: BySide) -> PairTable:
        """Rough shares from the remainders and the distance alone, on all pairs that can take one or on a sample.

        A sampled pair stands for those that were left out: its share is divided by its chance of being drawn.
        """
        snapshot, counts = self.snapshot, self.hidden.flows
        sent, received = (remainders[side] for side in SIDES)

        def undecayed(pairs: Pairs) -> np.ndarray:
            return self.hidden.usable(pairs) * sent[pairs.i] * received[pairs.j] / max(sent.sum(), 1)

        def by_band(pairs: Pairs, flows: np.ndarray) -> np.ndarray:
            return np.bincount(_distance_band(pairs).ravel(), flows.ravel(), CLASSES)

        expected = sum(snapshot.map(lambda pairs: by_band(pairs, undecayed(pairs))), np.zeros(CLASSES))
        observed = by_band(snapshot.pairs(counts), counts.values)
        decay = _rounded(_factors(observed, expected))

        def share(pairs: Pairs) -> np.ndarray:
            flows = undecayed(pairs) * decay[_distance_band(pairs)]
            return flows * ratio(sent, pairs.by_origin(flows), otherwise=0)[pairs.i]

        least_share = min(sent.sum() / MAX_SPREAD_PAIRS, 1.0) if snapshot.size > MAX_SPREAD_PAIRS else 0.0
        totals = place_totals(snapshot, share)

        def sample(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
            flows = share(pairs)
            smaller_end = np.minimum(totals["origin"][pairs.i], totals["destination"][pairs.j])
            least = np.minimum(least_share, smaller_end / MIN_PAIRS_PER_PLACE)
            drawn = flows > least * hash_to_unit_interval(pairs.codes, SALT)
            return pairs.codes[drawn], np.maximum(flows, least)[drawn]

        return PairTable(snapshot.shape, *map(np.concatenate, zip(*snapshot.map(sample), strict=True)))

    def _classifier(self, large: PairTable, before: PairTable) -> Callable[[PairTable], list[np.ndarray]]:
        """A function that gives the classes of a table's pairs.

        They go by distance, by the pair's large flow in the period before and in reverse, and by how many of the
        neighbours of each end have a large flow with the other end.
        """
        from scipy.sparse import csr_array

        snapshot = self.snapshot
        is_large = csr_array((np.ones(len(large), np.int8), large.j, large.starts), large.shape)
        origins, destinations = (
            each.cached(_neighbours, partial(_neighbours, each)) for each in map(snapshot.side, SIDES)
        )
        nearby = _table(origins @ is_large), _table(is_large @ destinations.T)

        def classes(table: PairTable) -> list[np.ndarray]:
            checkpoint()
            pairs = snapshot.pairs(table)
            found = [_distance_band(pairs), _size_class(1 + before.at(table.codes))]
            if snapshot.travel_costs.same_places:
                found.append(_size_class(1 + large.at(pair_codes(pairs.j, pairs.i, table.shape[1]))))
            return found + [counts.at(table.codes).astype(np.int8) for counts in nearby]

        return classes


def drawn_counts(shares: PairTable, remainders: BySide, seed: int) -> PairTable:
    """Synthetic counts: Poisson draws from the ``shares``, scaled to the remainders.

    A place that draws nothing keeps its shares, so that it does not lose its total.
    """
    counts = replace(shares, values=np.random.default_rng(seed).poisson(shares.values).astype(float))
    at_empty_place = (counts.by_origin() == 0)[shares.i] | (counts.by_destination() == 0)[shares.j]
    counts.values[at_empty_place] = shares.values[at_empty_place]
    if counts.values.all():  # A hurdle cannot be fitted without a zero.
        can_be_spared = np.flatnonzero((np.bincount(shares.i)[shares.i] > 1) & (np.bincount(shares.j)[shares.j] > 1))
        counts.values[can_be_spared[np.argsort(shares.values[can_be_spared])[:1]]] = 0
    counts = counts.select(counts.values > 0)
    return replace(counts, values=_Scaling(counts, remainders).scaled(counts.values))


class _Scaling:
    """Scales any values on the pairs of a table to the places' ``totals``."""

    def __init__(self, pairs: PairTable, totals: BySide) -> None:
        from scipy.sparse import csr_array

        self._i, self._j, self._totals = pairs.i, pairs.j, totals
        self._matrix = csr_array((np.empty(len(pairs)), self._j, pairs.starts), pairs.shape)
        self._transposed = self._matrix.T

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """``values`` after some sweeps. The origins' totals are met, and the destinations' nearly."""
        checkpoint()
        self._matrix.data = self._transposed.data = values
        by_origin = np.ones(self._matrix.shape[0])
        for _ in range(SWEEPS):
            by_destination = ratio(self._totals["destination"], self._transposed @ by_origin, otherwise=1)
            by_origin = ratio(self._totals["origin"], self._matrix @ by_destination, otherwise=1)
        return np.asarray(values * (by_origin[self._i] * by_destination[self._j]))

    def balanced(self, values: np.ndarray) -> np.ndarray:
        """``values`` scaled until they meet both sides' totals, or until that has taken too long."""
        wanted = self._totals["destination"]
        for _ in range(MAX_ROUNDS):
            values = self.scaled(values)
            if np.abs(np.bincount(self._j, values, len(wanted)) - wanted).max() < TOLERANCE:
                break
        return values


def _factors(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """For each class, the factor nearest to 1 that brings its expected flow within ``IGNORED_FLOW`` of the observed."""
    return ratio(expected.clip(observed - IGNORED_FLOW, observed + IGNORED_FLOW), expected, otherwise=1)


def _rounded(factors: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(LOG_FACTOR_STEP * np.round(np.log(factors) / LOG_FACTOR_STEP)))


def _size_class(sizes: np.ndarray) -> np.ndarray:
    """A class from 0 to 2 × ``MAX_CLASS`` for each positive size. Each class is √2 times as large as the one before."""
    return (np.clip(2 * np.log2(sizes), -MAX_CLASS, MAX_CLASS) + MAX_CLASS).astype(np.int8)


def _distance_band(pairs: Pairs) -> np.ndarray:
    return _size_class(pairs.distance)


def _neighbours(places: Places) -> csr_array:
    """A matrix that marks, in each place's row, the place and its nearest others."""
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    on_map = np.flatnonzero(places.exists & np.isfinite(places.lon))
    count = min(NEIGHBOURS + 1, len(on_map))
    points = unit_vectors(places.lon[on_map], places.lat[on_map])
    nearest = on_map[KDTree(points).query(points, count)[1]].ravel() if count else on_map
    return csr_array((np.ones(len(nearest), np.int8), (np.repeat(on_map, count), nearest)), (len(places),) * 2)


def _table(matrix: csr_array) -> PairTable:
    entries = matrix.tocsr().sorted_indices().tocoo()
    return PairTable(matrix.shape, pair_codes(entries.row, entries.col, matrix.shape[1]), entries.data)
