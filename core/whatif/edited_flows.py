"""A baseline's flows after some edits. ``docs/scenario-method.md`` has the formula."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..data import OTHER_SIDE, SIDES, Pairs, Predictor, Snapshot, cache_by_block, ratio
from .baseline import Baseline
from .capacity import within_capacity
from .edits import Edits
from .likeness import Likeness, rule_like
from .moves import Flows, open_sites, shift
from .neighbours import Exchange, Neighbours
from .pull import factor
from .resizing import Nests
from .spacing import ByCost, ByPosition, search_among
from .substitution import Substitution
from .sums import padded, sums_by

STRENGTH_DOUBT = 0.3  # how far off ``Substitution.strength`` may be
MIN_SITE_FACTOR = 1e-12  # on the odds of a full site, so that an origin with no other choice still asks for it


def neighbour_search(edits: Edits, side: str) -> ByPosition | ByCost:
    """What finds the near places of one side: their positions, or else the costs between them."""
    places = edits.sides[side]
    return search_among(places.before, places.after, edits.with_new_sites.travel_costs)


def _other_strengths(strength: float) -> tuple[float, float]:
    """How low and how high σ may really be."""
    return max(strength - STRENGTH_DOUBT, 0), min(strength + STRENGTH_DOUBT, 1)


class EditedFlows:
    """The flows that ``baseline`` would have with the places and costs of ``edited``.

    ``capacity_of`` gives the capacities of a snapshot's destinations. They only keep a new or grown one from taking
    more of its neighbours' flow than it has room for. ``limited`` then keeps all flows within them.

    Attributes
    ----------
    snapshot : Snapshot
        The edited places and costs. It lists the baseline's places in their own order, and then the added ones.
    predicted : Predictor
        The flows of the pairs of ``snapshot``. Capacity takes them as its weights, and ``pull`` where they are all 0.
    totals : array
        What each origin has to send. ``predicted`` adds up to less only where no destination is in reach.
    doubt : dict of arrays
        By side, how far closures and openings would move each place's total with another strength of substitution.
    size_doubt : array
        The same for changes in size. Its two rows are the shares by which each destination's total would fall and rise.
    excess : array
        What each new destination would draw with no limit, over what its capacity leaves it. It is 1 for the others.
    """

    def __init__(
        self,
        baseline: Baseline,
        edited: Snapshot,
        substitution: Substitution,
        like: Likeness | None = None,
        capacity_of: Callable[[Snapshot], np.ndarray] | None = None,
    ) -> None:
        self.baseline, self.substitution, self.pull_model = baseline, substitution, baseline.pull_model
        self.edits = Edits(baseline.snapshot, edited, baseline.idle)
        self.snapshot, self._like = self.edits.after, like
        self._capacity = capacity_of(self.snapshot) if capacity_of else np.full(self.snapshot.shape[1], np.nan)
        stopped = baseline.model.closures_.stopped(self.snapshot)
        self._open = {side: self.snapshot.side(side).exists & ~stopped[side] for side in SIDES}
        self._new = {side: self.edits.sides[side].new for side in SIDES}
        self._totals = {side: padded(baseline.totals[side], len(self._new[side])) for side in SIDES}
        self.doubt = {side: np.zeros(len(self._new[side])) for side in SIDES}
        self.size_doubt, self.excess = np.zeros((2, self.snapshot.shape[1])), np.ones(self.snapshot.shape[1])

        flows = self._from_stations() if substitution.stations else self._from_homes()
        is_fresh = self._new["origin"] | (self._totals["origin"] == 0)
        totals = np.where(is_fresh, flows.demand, self._totals["origin"] * self._growth())
        flows = self._among_destinations(flows, is_fresh)
        if self._new["destination"].any():
            flows = self._with_new_sites("destination", flows, totals)
        self.predicted, self.totals = flows.of_pairs, flows.demand

    def before(self, pairs: Pairs) -> Pairs:
        """The same pairs with the baseline's costs, and with its places and the new ones open."""
        return pairs.cached(self, lambda: Pairs(self.edits.with_new_sites, pairs.i, pairs.j, pairs.rows))

    def pull(self, pairs: Pairs) -> np.ndarray:
        """The pull of the open destinations, for sharing out flow that has no baseline."""
        return np.asarray(self.pull_model.pull(pairs) * self._open["destination"][pairs.j])

    def _growth(self) -> np.ndarray:
        """The factor on each origin's total."""
        return self.edits.origins.growth

    def _gain(self) -> np.ndarray:
        """The part of F that comes from each destination's mass and attributes."""
        places, of_attributes = self.edits.destinations, self.pull_model.of_attributes
        change = of_attributes(places.after) - of_attributes(places.with_new_sites)
        return factor(change + self.pull_model.mass_exponent * np.log(places.growth))

    def _from_homes(self) -> Flows:
        """Each origin's flows to the baseline's destinations. The model gives those of one that has no baseline."""
        growth = self._growth() * self._open["origin"]
        is_fresh = self._new["origin"]
        if self.edits.any_new or self.edits.costs_differ:
            is_fresh = is_fresh | (self._open["origin"] & self._had_nothing_in_reach())
        if not is_fresh.any():
            return Flows(lambda pairs: self.baseline.flows(pairs) * growth[pairs.i], self._totals["origin"] * growth)

        total, to_old = self._modelled_sums
        if self.edits.costs_differ and (is_fresh & (total == 0)).any():
            direct = self.baseline.model.predictor(self.snapshot)
            (in_reach,) = sums_by("origin", self.snapshot, lambda pairs: [direct(pairs)])
            total = np.where(total > 0, total, ratio(in_reach, growth, otherwise=0))
        scale, is_old = ratio(total, to_old, otherwise=0), ~self._new["destination"]

        def flows(pairs: Pairs) -> np.ndarray:
            modelled = self._modelled(pairs) * is_old[pairs.j] * scale[pairs.i]
            return np.asarray(np.where(is_fresh[pairs.i], modelled, self.baseline.flows(pairs)) * growth[pairs.i])

        return Flows(flows, np.where(is_fresh, total, self._totals["origin"]) * growth)

    def _had_nothing_in_reach(self) -> np.ndarray:
        """The origins that have no flow because none of the baseline's destinations is in reach."""
        if not (self._open["origin"] & ~self._new["origin"] & (self._totals["origin"] == 0)).any():
            return np.zeros(self.snapshot.shape[0], bool)
        is_old = ~self._new["destination"]
        (count,) = sums_by("origin", self.snapshot, lambda pairs: [self.before(pairs).valid & is_old[pairs.j]])
        return np.asarray(count == 0)

    @cached_property
    def _modelled(self) -> Predictor:
        """The saved model's flows with the new places added, and nothing else changed."""
        predict = self.baseline.model.predictor(self.edits.with_new_sites)
        return cache_by_block(self.snapshot, lambda pairs: predict(self.before(pairs)))

    @cached_property
    def _modelled_sums(self) -> np.ndarray:
        """Each origin's sum of ``_modelled``, and its sum to the baseline's destinations."""
        modelled, is_old = self._modelled, ~self._new["destination"]
        return sums_by("origin", self.snapshot, lambda pairs: [each := modelled(pairs), each * is_old[pairs.j]])

    def _from_stations(self) -> Flows:
        """The flows after both steps have moved them among the origins."""
        stays, totals = self._open["origin"] & ~self._new["origin"], self._totals["destination"]
        flows = Flows(self.baseline.flows, totals)
        if self._totals["origin"][~stays].any():
            pattern = self.baseline.pattern
            flows = shift(
                self.snapshot,
                "origin",
                flows,
                pattern,
                lambda pairs: pattern(pairs) * stays[pairs.i],
                self._exchange("origin", ~stays, self._totals["origin"]),
                lambda pairs: self.pull_model.pull(self.before(pairs), "origin") * stays[pairs.i],
            )
        if self._new["origin"].any():
            flows = self._with_new_sites("origin", flows, totals)
        growth = self._growth()
        grown = cache_by_block(self.snapshot, lambda pairs: flows.of_pairs(pairs) * growth[pairs.i])
        return Flows(grown, sums_by("origin", self.snapshot, lambda pairs: [grown(pairs)])[0])

    def _among_destinations(self, flows: Flows, is_fresh: np.ndarray) -> Flows:
        """Step 1 for the destinations. ``is_fresh`` origins have no baseline, so their flows are their pattern."""
        stays = self._open["destination"] & ~self._new["destination"]
        gain, totals = self._gain() * stays, self._totals["destination"]
        if not self.edits.costs_differ and (gain[totals > 0] == 1).all() and not flows.demand[is_fresh].any():
            return flows
        gain = self._nested(gain, stays)
        baseline_pattern, has_added_flows = self.baseline.pattern, self.substitution.stations or is_fresh.any()
        per_pull = np.zeros(len(is_fresh))
        if self.edits.costs_differ:
            per_pull = ratio(np.where(is_fresh, flows.demand, self._totals["origin"]), self._pull_sums(), otherwise=0)

        def pattern(pairs: Pairs) -> np.ndarray:
            known = baseline_pattern(pairs)
            return np.where(known > 0, known, flows.of_pairs(pairs)) if has_added_flows else known

        def weighted(pairs: Pairs) -> np.ndarray:
            return np.asarray(self._at_new_costs(pairs, pattern(pairs) * gain[pairs.j], per_pull) * stays[pairs.j])

        def fallback(pairs: Pairs) -> np.ndarray:
            return np.asarray(self.pull(pairs) * stays[pairs.j])

        closing = self._exchange("destination", ~stays, totals)
        return shift(self.snapshot, "destination", flows, pattern, weighted, closing, fallback)

    def _nested(self, gain: np.ndarray, stays: np.ndarray) -> np.ndarray:
        """``gain``, with what destinations that grow or shrink trade with neighbours. It also sets ``size_doubt``."""
        strength, totals = self.substitution.strength, self._totals["destination"]
        if not self.substitution.has_nests or (gain[stays] == 1).all():
            return gain
        nests = Nests(self._neighbours("destination", stays).nearness(), totals)
        factors = np.array(
            [nests.factors(gain, self._capacity, each) for each in (strength, *_other_strengths(strength))]
        )
        relative = ratio(factors, (factors @ totals)[:, None], otherwise=0)  # A factor that all share moves no flow.
        change = ratio(relative, relative[0], otherwise=1) - 1
        self.size_doubt = np.array([-change.min(axis=0), change.max(axis=0)])
        return np.asarray(factors[0])

    def _at_new_costs(self, pairs: Pairs, values: np.ndarray, per_pull: np.ndarray) -> np.ndarray:
        """``values`` times the part of F that comes from costs. A pair that comes into reach starts from its pull."""
        if not self.edits.costs_differ:
            return values
        before = self.before(pairs)
        values = values * factor(self.pull_model.of_change(before, pairs))
        if (reached := pairs.valid & ~before.valid).any():
            values = np.where(reached, self.pull(pairs) * per_pull[pairs.i], values)
        return np.where(pairs.valid, values, 0.0)

    def _pull_sums(self) -> np.ndarray:
        """Σ p for each origin, the new ones too."""
        if not self._new["origin"].any():
            return padded(self.baseline.pull_sums("destination"), self.snapshot.shape[0])
        has_flow = (self._totals["destination"] > 0) | ~self._totals["destination"].any()
        has_flow &= ~self._new["destination"]
        return sums_by("origin", self.snapshot, lambda p: [self.baseline.pull(self.before(p)) * has_flow[p.j]])[0]

    def _with_new_sites(self, side: str, flows: Flows, totals: np.ndarray) -> Flows:
        """Step 2 for one side."""
        new = self._new[side]

        def exchange_of(drawn: np.ndarray) -> Exchange:
            return self._exchange(side, new, np.where(new, drawn, self._totals[side]))

        odds = self._odds(side)
        if side == "destination":
            odds = self._limited(odds, flows, totals, np.where(new, self._capacity, np.nan))
        return open_sites(self.snapshot, side, flows, odds, totals, exchange_of)

    def _limited(self, odds: Predictor, flows: Flows, totals: np.ndarray, capacity: np.ndarray) -> Predictor:
        """``odds``, lowered until no new site draws more than its ``capacity``.

        What it has no room for is then neither taken from its neighbours, nor added as new demand.
        """
        if np.isnan(capacity).all():
            return odds
        per_flow = ratio(flows.pull_left, flows.demand, otherwise=0)
        placement = within_capacity(
            self.snapshot, lambda pairs: odds(pairs) + flows.of_pairs(pairs) * per_flow[pairs.i], capacity, totals
        )
        self.excess = np.where(placement.full, ratio(placement.demand, placement.load, otherwise=1), 1.0)
        return lambda pairs: odds(pairs) * np.maximum(placement.destination_factor, MIN_SITE_FACTOR)[pairs.j]

    def _odds(self, side: str) -> Predictor:
        """r. The origins' step comes first, so it sees the destinations and the costs as they were."""
        other, new = OTHER_SIDE[side], self._new[side] & self._open[side]
        if side == "destination":
            snapshot, sums = self.snapshot, self._pull_sums()
        else:
            snapshot = replace(self.edits.with_new_sites, origins=self.snapshot.origins)
            sums = padded(self.baseline.pull_sums(side), self.snapshot.shape[1])
        pull = self._site_pull(snapshot, side)
        per_pull = ratio(1, sums, otherwise=1)
        crowding = self._neighbours(side, new).crowding() if self.substitution.stations else np.ones(len(new))

        def odds(pairs: Pairs) -> np.ndarray:
            values, at = np.zeros(pairs.shape), np.flatnonzero(np.broadcast_to(new[pairs.end(side)], pairs.shape))
            if len(at):
                picked = Pairs(snapshot, *pairs.ends(at))
                values.flat[at] = pull(picked) * per_pull[picked.end(other)] / crowding[picked.end(side)]
            return values

        return odds

    def _site_pull(self, snapshot: Snapshot, side: str) -> Predictor:
        """The pull of new sites by the usual rule, or by that of the place which they take after."""
        usual = self.baseline.site_rule(side).pull(snapshot)
        if self._like is None:
            return usual
        alike = rule_like(self.baseline, side, self._like.example).pull(snapshot)
        is_alike = np.isin(snapshot.side(side).keys, self._like.new)
        return lambda pairs: np.where(is_alike[pairs.end(side)], alike(pairs), usual(pairs))

    def _neighbours(self, side: str, changing: np.ndarray) -> Neighbours:
        stays = self._open[side] & ~self._new[side]
        return Neighbours(neighbour_search(self.edits, side), changing, stays, self.substitution)

    def _exchange(self, side: str, changing: np.ndarray, totals: np.ndarray) -> Exchange:
        """The exchange of the ``changing`` places of a side with their neighbours. It also adds to ``doubt``."""
        neighbours, strength = self._neighbours(side, changing & (totals > 0)), self.substitution.strength
        exchange = neighbours.exchange(totals, strength)
        rates = np.array([neighbours.exchange(totals, each).rate for each in _other_strengths(strength)])
        self.doubt[side] += totals * np.abs(rates - exchange.rate).max(axis=0)
        return exchange


class GrownFlows(EditedFlows):
    """A forecast from observed flows. Flow moves in proportion, and new places get the share that the model gives them.

    The model's errors on new places then hold for the forecast's intervals. Without ``follow_places``, changed masses
    and attributes have no effect: totals that are given say it all.
    """

    def __init__(self, baseline: Baseline, edited: Snapshot, follow_places: bool) -> None:
        self._follow_places = follow_places
        super().__init__(baseline, edited, Substitution())

    def _growth(self) -> np.ndarray:
        return np.where(self._follow_places, super()._growth(), 1.0)

    def _gain(self) -> np.ndarray:
        return np.where(self._follow_places | self._new["destination"], super()._gain(), 1.0)

    def _odds(self, side: str) -> Predictor:
        new, modelled = self._new[side] & self._open[side], self._modelled
        gain, per_modelled = self._gain(), ratio(1, self._modelled_sums[1], otherwise=1)
        per_pull = ratio(1, self._pull_sums(), otherwise=1) if self.edits.costs_differ else per_modelled

        def odds(pairs: Pairs) -> np.ndarray:
            values = modelled(pairs) * per_modelled[pairs.i] * gain[pairs.j]
            return np.asarray(self._at_new_costs(pairs, values, per_pull) * new[pairs.j])

        return odds
