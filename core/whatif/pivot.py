"""Flows after some edits, as the baseline times the response to them.

A pair that existed keeps its baseline, times the change in its destination's pull. A pair with a new place gets the
share that the model, or its pull, gives it. Each origin is then scaled to its total, which follows its own mass. So no
edit, no change; a closure takes from no other destination; and a larger or nearer destination never draws less.
"""

from collections.abc import Callable

import numpy as np

from ..data import Pairs, Predictor, Snapshot, cache_by_block, ratio
from ..fitting import Model
from .edits import Edits
from .pull import PullModel, factor

_NEGLIGIBLE = 1e-200  # of an origin's total: what is left cannot be scaled up to it


class IncrementalFlows:
    """``baseline`` and ``predicted`` are functions of pairs of ``snapshot``, which lists the places of both.

    Without ``follow_places``, changed masses and attributes of places have no effect: totals that are given say it all.
    With ``by_pull``, a new destination competes by its pull alone, since the model may favour a farther spot.
    """

    def __init__(
        self,
        model: Model,
        pull_model: PullModel,
        base: Snapshot,
        baseline: Predictor,
        idle: dict[str, np.ndarray],
        edited: Snapshot,
        follow_places: bool = True,
        by_pull: bool = False,
    ) -> None:
        self.edits = edits = Edits(base, edited, idle)
        self.snapshot, self._pull_model = edits.after, pull_model
        origins, destinations = edits.origins, edits.destinations
        self.baseline = cache_by_block(self.snapshot, lambda pairs: _pad_to_new_places(base, baseline, pairs))
        self._modelled = cache_by_block(self.snapshot, model.predictor(edits.with_new_sites)) if edits.any_new else None
        stopped = model.closures_.stopped(self.snapshot)
        self._open = ~stopped["destination"]

        pull = self._pull_model.of_attributes(destinations.after) - self._pull_model.of_attributes(
            destinations.with_new_sites
        )
        pull += self._pull_model.mass_exponent * np.log(destinations.growth)
        self._gain = np.where(follow_places | destinations.new, factor(pull), 1.0) * self._open

        total, staying, modelled_old, modelled_all, pull_before, pull_old, had_pairs = self._by_origin(
            self._reference_sums
        )
        fresh = origins.new | (had_pairs == 0)
        self._share = np.where(fresh | (modelled_old == 0), 1.0, ratio(staying, modelled_old, otherwise=0))
        self.by_pull, self._by_pull = by_pull, ~fresh & by_pull
        self._site_share = ratio(staying, pull_old, otherwise=0)
        self._per_pull = ratio(np.where(fresh, modelled_all, total), pull_before, otherwise=0)
        growth = origins.growth if follow_places else 1.0
        self.totals = np.where(fresh, modelled_all, total) * growth * (origins.after.exists & ~stopped["origin"])
        if edits.costs_differ and (fresh & origins.after.exists & (modelled_all == 0)).any():
            # An origin that had nothing in reach has no baseline to pivot on.
            direct = model.predictor(self.snapshot)
            self.totals = np.where(
                fresh & (modelled_all == 0), self._by_origin(lambda pairs: [direct(pairs)])[0], self.totals
            )

        weights = self._by_origin(lambda pairs: [self._weights(pairs)])[0]
        lost = (self.totals > 0) & (weights <= _NEGLIGIBLE * self.totals)
        self._scale = np.where(lost, 0.0, ratio(self.totals, np.where(lost, 0.0, weights), otherwise=0))
        self._rescue = np.zeros(len(lost))
        if lost.any():
            # All of these origins' flow went to places that are gone: share it among the others by their pull.
            self._rescue = lost * ratio(self.totals, self._by_origin(lambda pairs: [self.pull(pairs)])[0], otherwise=0)

    def predicted(self, pairs: Pairs) -> np.ndarray:
        """The flows after the edits."""
        flows = self._weights(pairs) * self._scale[pairs.i]
        return flows + self._rescue[pairs.i] * self.pull(pairs) if self._rescue.any() else flows

    def before(self, pairs: Pairs) -> Pairs:
        """The same pairs with the baseline's costs, and its places open."""
        return pairs.cached(self, lambda: Pairs(self.edits.with_new_sites, pairs.i, pairs.j, pairs.rows))

    def _by_origin(self, values: Callable[[Pairs], list[np.ndarray]]) -> np.ndarray:
        parts = self.snapshot.map(lambda pairs: np.array([pairs.by_origin(each) for each in values(pairs)]))
        return np.asarray(sum(parts))

    def _is_new(self, pairs: Pairs) -> np.ndarray:
        return np.asarray(self.edits.origins.new[pairs.i] | self.edits.destinations.new[pairs.j])

    def pull(self, pairs: Pairs) -> np.ndarray:
        """The pull of the open destinations, for sharing out flow that has no baseline."""
        return np.asarray(self._pull_model.pull(pairs) * self._open[pairs.j])

    def _reference_sums(self, pairs: Pairs) -> list[np.ndarray]:
        before, baseline, nothing = self.before(pairs), self.baseline(pairs), np.zeros(pairs.shape)
        old = ~self._is_new(pairs)
        modelled = nothing if self._modelled is None else self._modelled(before)
        pull = self.pull(before) if self.edits.costs_differ or self.edits.any_new else nothing
        pulls = [pull * (old | self.edits.origins.new[pairs.i]), pull * old]
        return [baseline, baseline * old, modelled * old, modelled, *pulls, (before.valid & old).astype(float)]

    def _weights(self, pairs: Pairs) -> np.ndarray:
        flows, before = self.baseline(pairs), self.before(pairs)
        if self._modelled is not None:
            sited, modelled = (
                self.pull(before) * self._site_share[pairs.i],
                self._modelled(before) * self._share[pairs.i],
            )
            flows = np.where(self._is_new(pairs), np.where(self._by_pull[pairs.i], sited, modelled), flows)
        flows = flows * self._gain[pairs.j]
        if self.edits.costs_differ:
            flows *= factor(self._cost_change(before, pairs))
            reached = pairs.valid & ~before.valid
            if reached.any():
                flows = np.where(reached, self.pull(pairs) * self._per_pull[pairs.i], flows)
        return np.where(pairs.valid, flows, 0.0)

    def _cost_change(self, before: Pairs, after: Pairs) -> np.ndarray:
        """The log of the change in pull. Costs as measured decide its sign, whatever stands in for a zero."""
        was, now = np.nan_to_num(before.raw_distance), np.nan_to_num(after.raw_distance)
        change = self._pull_model.of_cost(after) - self._pull_model.of_cost(before)
        change = np.where(now < was, np.maximum(change, 0), np.minimum(change, 0))
        change[(np.abs(now - was) <= 1e-7 * was + before.snapshot.travel_costs.zero) | after.remote] = 0.0
        return np.asarray(
            change + (self._pull_model.of_pair_attributes(after) - self._pull_model.of_pair_attributes(before))
        )


def _pad_to_new_places(base: Snapshot, predict: Predictor, pairs: Pairs) -> np.ndarray:
    """``predict`` of ``base`` on pairs of a snapshot that lists more places after its own. Theirs get 0."""
    height, width = base.shape
    flows = np.zeros(pairs.shape)
    rows = None if pairs.rows is None else slice(pairs.rows.start, min(pairs.rows.stop, height))
    if pairs.is_grid and base.sparse_pairs is None and rows is not None:
        if rows.start < height:
            flows[: rows.stop - rows.start, :width] = predict(base.block(rows))
    elif len(at := np.flatnonzero((pairs.i < height) & (pairs.j < width))):
        flows.flat[at] = predict(Pairs(base, *pairs.ends(at), rows))
    return flows
