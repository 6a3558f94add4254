"""Features made from flows: how far the flows around a pair ran above or below what was expected.

Each leaves out what validation would hold out with the pair (its destination, its origin, or itself), in training as in
prediction. So a learner trusts them no more than it can on a held-out pair.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from ...data import (
    OTHER_SIDE,
    SIDES,
    Pairs,
    PairTable,
    PeriodFlows,
    Predictor,
    Snapshot,
    cache_by_block,
    hash_to_unit_interval,
    largest,
    pair_codes,
    place_totals,
)
from ...data.geometry import unit_vectors
from ...fitting import Model
from ...inputs.flowdata import FlowData
from ...memo import Memo
from ...runtime import parallel
from ...stored import file_keys
from .basic import Columns, Features
from .recency import recency

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_KEPT_PAIRS = 1_000_000  # whose flows are remembered, largest first
MAX_RECENT_PERIODS = 12
WIDTHS = (1, 3)  # A neighbour's weight falls by a factor e over this many ranks.
OTHER_SIDE_WIDTH = 2
NEIGHBOURS_PER_WIDTH = 3
ROWS_AT_ONCE = 512  # of a sparse product. The whole of it at once takes more memory and more time.
_INDEX = np.int32  # of sparse matrices. SciPy widens it for a product that needs more.
# The side whose neighbours can stand in for a held-out place. Any other kind of validation uses both sides.
NEIGHBOUR_SIDES_BY_SCHEME = {"destinations": ["destination"], "origins": ["origin"], "spatial": ["origin"]}


class NearbyFlowFeatures(Features, Memo):
    """The ``spatial`` features, the log ratios of observed to expected flow near each pair (see ``SideRatios``), and
    each end's expected total and position. The ``base`` model gives the expected flows.

    ``observed`` is a table of recent mean flows, and ``expected`` has a value for each of its entries. Large flows vary
    by more than their square root, so both are divided by typical * sqrt(expected / typical + 1), where the typical
    flow is the median.
    """

    FILE_KEYS = file_keys(
        "precision noise sides",
        surroundings="spatial",
        expected="base",
        reverse="has_reverse",
        places="trained",
        seen="has_data",
    ) | file_keys(table="observed", predicted="expected")

    def __init__(self, train: FlowData, spatial: Features, base: Model) -> None:
        self.spatial, self.base, self.precision, self.noise = spatial, base, spatial.precision, spatial.noise
        self.sides = NEIGHBOUR_SIDES_BY_SCHEME.get(train.scheme, list(SIDES))
        # A new place has no flows in either direction, so a test of places must do without the reverse flow.
        self.has_reverse = len(self.sides) == 2 and train.snapshot.travel_costs.same_places
        last = next(observed for observed in reversed(train.observed) if len(observed.flows))
        self.trained = {side: train.snapshot.side(side) for side in SIDES}
        self.has_data = {side: last.places_with_data(side) for side in SIDES}
        predict = cache_by_block(last.snapshot, base.predictor(last.snapshot))  # for the next two passes
        expected = _largest_expected(last, predict)
        totals = _expected_totals(last.snapshot, predict)
        # Time changes the level of the expected flows, which drops out of these ratios. So like periods share them.
        for period in train.observed:
            if _has_same_pairs(period.snapshot, last.snapshot):
                period.snapshot.cached((NearbyFlowFeatures, base), lambda: totals)
        observed = _recent_means(train, last, train.snapshot.pairs(expected))
        typical = np.median(observed[observed > 0]) if observed.any() else 1.0
        weight = 1 / (typical * np.sqrt(expected.values / typical + 1))
        self.observed = replace(expected, values=(weight * observed).astype(np.float32))
        self.expected = (weight * expected.values).astype(np.float32)

    def bind(self, snapshot: Snapshot) -> Callable[[Pairs], Columns]:
        """As ``Features.bind``."""
        spatial = self.spatial.bind(snapshot)
        self._ratios(snapshot)
        predict = self.base.predictor(snapshot)
        totals = snapshot.cached((NearbyFlowFeatures, self.base), lambda: _expected_totals(snapshot, predict))
        positions = {side: np.nan_to_num([snapshot.side(side).lon, snapshot.side(side).lat]) for side in SIDES}

        def columns(pairs: Pairs) -> Columns:
            found = spatial(pairs) | self._ratios(snapshot).columns(pairs)
            for side in SIDES:
                found[f"{side}_expected_total"] = totals[side][pairs.end(side)]
                found[f"{side}_longitude"], found[f"{side}_latitude"] = positions[side][:, pairs.end(side)]
            return found

        return columns

    def _ratios(self, snapshot: Snapshot) -> AllRatios:
        """Periods with the same travel costs share their ratios, which go when those costs do."""
        with self.cached("lock", Lock):
            by_costs: WeakKeyDictionary = self.cached(AllRatios, WeakKeyDictionary)
            if snapshot.travel_costs not in by_costs:
                by_costs[snapshot.travel_costs] = AllRatios(self, snapshot)
            return by_costs[snapshot.travel_costs]

    def free_memory(self) -> None:
        """Drop the ratios, which may take hundreds of megabytes. A later prediction makes them again."""
        with self.cached("lock", Lock):
            self.cached(AllRatios, WeakKeyDictionary).clear()

    def time(self, snapshot: Snapshot) -> float:
        """As ``Features.time``."""
        return self.spatial.time(snapshot)


class Neighbours:
    """One side's ``places`` in the snapshot to predict, and the ``trained`` places that can be their neighbours.

    ``has_data`` says which of the trained places had a known flow. ``position`` is each place's own position among the
    trained ones, or -1 if it is new.
    """

    def __init__(self, features: NearbyFlowFeatures, snapshot: Snapshot, side: str) -> None:
        self.places, self.trained, self.has_data = snapshot.side(side), features.trained[side], features.has_data[side]
        self.position = self.places.among(self.trained.keys)
        self.precision, self.noise = features.precision, features.noise

    def weights(self, width: int, *, itself: bool) -> csr_array:
        """A row for each place, with the weight exp(-rank / width) on its nearest trained places that have data.

        Ranks count from 0. With ``itself`` the place takes rank 0, and otherwise it is left out. A width of 0 gives no
        neighbours, so that the matrix only renumbers the trained places.
        """
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree

        places, trained, wanted = self.places, self.trained, NEIGHBOURS_PER_WIDTH * width
        rows = np.flatnonzero((self.position >= 0) & itself)
        entries = [(np.ones(len(rows)), rows, self.position[rows])]
        candidates = np.flatnonzero(self.has_data & np.isfinite(trained.lon) & ~trained.remote)
        on_map = np.flatnonzero(np.isfinite(places.lon) & ~places.remote)
        if width and len(candidates) and len(on_map):
            # A fixed nudge of under a millimetre decides between equally near places, as on a grid.
            nudge = self.noise * hash_to_unit_interval(3 * candidates[:, None] + np.arange(3), 0)
            tree = KDTree(unit_vectors(trained.lon[candidates], trained.lat[candidates]) + nudge)
            count = min(wanted + 1, len(candidates))  # One of them may be the place itself.
            _, found = tree.query(unit_vectors(places.lon[on_map], places.lat[on_map]), np.arange(count) + 1)
            nearest = candidates[found]
            is_other = nearest != self.position[on_map, None]
            rank = is_other.cumsum(axis=1) - 1
            row, column = np.nonzero(is_other & (rank < wanted))
            entries.append((np.exp(-(rank[row, column] + itself) / width), on_map[row], nearest[row, column]))
        weights, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        positions = rows.astype(_INDEX), columns.astype(_INDEX)
        return csr_array((weights.astype(self.precision), positions), (len(places), len(trained)))


class SideRatios:
    """The log ratios of observed to expected flow over the neighbours on one ``side``, for a snapshot's places.

    For the side ``destination``, the pair from i to j gets ratios of these sums. For ``origin``, exchange the words.

    - ``ratio_at_near_destinations_W``: the flows from i to the neighbours of j, for each W of ``WIDTHS``.
    - ``total_ratio_at_near_destinations_W``: the flows from all origins to those neighbours.
    - ``ratio_around_destination``: the flows from i and its neighbours to the neighbours of j, at the widest W.
    - ``origin_total_ratio``: the flows from i to all destinations but j.

    None of them holds a flow to j itself, so they mean the same for a destination that is new or held out.
    ``flows`` is a table of trained places that holds observed + i · expected. As complex numbers, both go through one
    sparse product, and so always have the same entries.
    """

    def __init__(self, side: str, flows: PairTable, neighbours: dict[str, Neighbours]) -> None:
        self.side = side
        this_side, other_side = neighbours[side], neighbours[OTHER_SIDE[side]]
        matrix, renumber = self._matrix(flows), other_side.weights(0, itself=True)
        totals, self.other_totals = matrix.sum(axis=0), renumber @ matrix.sum(axis=1)
        # A neighbour's overall excess is a feature of its own. With that taken out, the rest says where it draws from.
        matrix.data.imag *= np.exp(_log_ratio(totals))[matrix.indices]
        weights = {width: this_side.weights(width, itself=False) for width in WIDTHS}
        self.near_totals = {width: _log_ratio(weights[width] @ totals) for width in WIDTHS}
        self.near = {}
        for width in sorted(WIDTHS):
            near = matrix @ weights[width].T
            self.near[width] = self._ratios(renumber, near)
        self.around = self._ratios(other_side.weights(OTHER_SIDE_WIDTH, itself=True), near)  # at the widest

    def _matrix(self, table: PairTable) -> csr_array:
        """A table as a new matrix with a row for each place of the other side, and a column for each of this side."""
        from scipy.sparse import csr_array

        matrix = csr_array((table.values, table.j.astype(_INDEX), table.starts.astype(_INDEX)), table.shape)
        return matrix.copy() if self.side == "destination" else matrix.T.tocsr()

    def _ratios(self, weights: csr_array, sums: csr_array) -> PairTable:
        """The log ratios of ``weights`` @ ``sums``, which is laid out as ``_matrix`` gives it."""
        from scipy.sparse import vstack

        def some_rows(start: int) -> csr_array:
            part = weights[start : start + ROWS_AT_ONCE] @ sums
            part = type(part)((_log_ratio(part.data).astype(np.float32), part.indices, part.indptr), part.shape)
            # A change of sparse format is the quickest way to put the entries in order.
            return part.tocsc().tocsr() if self.side == "destination" else part

        matrix = vstack(list(parallel(some_rows, range(0, weights.shape[0], ROWS_AT_ONCE))), "csr")
        if self.side == "origin":
            matrix = matrix.T.tocsr()
        height, width = matrix.shape
        codes = np.repeat(pair_codes(np.arange(height), 0, width), np.diff(matrix.indptr))
        codes += matrix.indices
        return PairTable(matrix.shape, codes, matrix.data)

    def columns(self, pairs: Pairs, own: np.ndarray) -> Columns:
        """The features of ``pairs``, whose ``own`` flows are left out of the totals at their other ends."""
        side, other = self.side, OTHER_SIDE[self.side]
        found: Columns = {}
        for width in WIDTHS:
            found[f"ratio_at_near_{side}s_{width}"] = self.near[width].at(pairs.codes)
            found[f"total_ratio_at_near_{side}s_{width}"] = self.near_totals[width][pairs.end(side)]
        found[f"ratio_around_{side}"] = self.around.at(pairs.codes)
        found[f"{other}_total_ratio"] = _log_ratio(self.other_totals[pairs.end(other)] - own)
        return found


class AllRatios:
    """All the log ratios, for a snapshot's places. It must not refer to the travel costs, its key in a cache."""

    def __init__(self, features: NearbyFlowFeatures, snapshot: Snapshot) -> None:
        observed = features.observed.values.astype(features.precision)
        expected = features.expected.astype(features.precision)
        flows = replace(features.observed, values=observed + 1j * expected)
        neighbours = {side: Neighbours(features, snapshot, side) for side in SIDES}
        self.sides = [SideRatios(side, flows, neighbours) for side in features.sides]
        positions = [neighbours[side].position for side in SIDES]
        self.observed = replace(flows, values=observed).renumbered(*positions)
        self.expected = replace(flows, values=expected).renumbered(*positions)
        self.in_reverse = None
        if features.has_reverse:
            ratios = _log_ratio(self.observed.values + 1j * self.expected.values)
            codes = pair_codes(self.observed.j, self.observed.i, snapshot.shape[1])
            reverse = PairTable.summed(snapshot.shape, codes, ratios)
            self.in_reverse = reverse.select(reverse.i != reverse.j)

    def columns(self, pairs: Pairs) -> Columns:
        """The features of ``pairs``."""
        own = self.observed.at(pairs.codes) + 1j * self.expected.at(pairs.codes)
        found = {name: values for side in self.sides for name, values in side.columns(pairs, own).items()}
        if self.in_reverse is not None:
            found["ratio_in_reverse"] = self.in_reverse.at(pairs.codes)
        return found


def _log_ratio(flows: np.ndarray) -> np.ndarray:
    """log((observed + 1) / (expected + 1)), for observed + i · expected. The 1 draws a ratio of small sums to 1."""
    return np.log((np.maximum(flows.real, 0) + 1) / (np.maximum(flows.imag, 0) + 1))


def _largest_expected(period: PeriodFlows, predict: Predictor) -> PairTable:
    """The expected flows of those usable pairs of ``period`` that are largest by observed plus expected flow."""

    def candidates(pairs: Pairs) -> dict[str, np.ndarray]:
        expected, usable = predict(pairs), np.flatnonzero(period.usable(pairs))
        size = expected + pairs.lookup(period.flows)
        return {"codes": pairs.codes.take(usable), "expected": expected.take(usable), "size": size.take(usable)}

    kept = largest(period.snapshot.map(candidates), MAX_KEPT_PAIRS)
    return PairTable(period.snapshot.shape, kept["codes"], kept["expected"])


def _recent_means(train: FlowData, last: PeriodFlows, pairs: Pairs) -> np.ndarray:
    """Each pair's mean over its known recent flows, weighted by ``recency``. Periods are scaled to ``last``'s total."""
    flows, weights = np.zeros((2, len(pairs.i)))
    total = last.flows.values.sum()
    recorded = [(one, weight) for one, weight in zip(train.observed, recency(train), strict=True) if len(one.flows)]
    for period, weight in recorded[-MAX_RECENT_PERIODS:]:
        flows += weight * total / period.flows.values.sum() * pairs.lookup(period.flows)
        weights += weight * period.usable_from_other_period(pairs)
    return flows / weights


def _has_same_pairs(one: Snapshot, other: Snapshot) -> bool:
    """Whether two snapshots differ in nothing but their time."""
    parts = ("origins", "destinations", "travel_costs", "only_pairs")
    return all(getattr(one, name) is getattr(other, name) for name in parts)


def _expected_totals(snapshot: Snapshot, predict: Predictor) -> dict[str, np.ndarray]:
    """By side, each place's expected total for its mass, as a log ratio to the median of that.

    Where it is high, the place's pairs compete for that mass.
    """
    features = {}
    for side, totals in place_totals(snapshot, predict).items():
        per_mass = totals / snapshot.side(side).mass
        median = np.median(per_mass[per_mass > 0]) if per_mass.any() else 1.0
        features[side] = np.log(np.where(per_mass > 0, per_mass / median, 1.0))
    return features
