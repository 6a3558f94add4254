"""What opening or closing each of many sites does to sums over the flows, all in one pass over the pairs.

The sums are each origin's Σ flow × value, for some ``values`` of the pairs, such as their length. For homes with no
capacities, the steps of ``docs/scenario-method.md`` give them exactly for one site at a time, and also for several
that open without neighbours. Otherwise they are estimates, which a search checks with ``EditedFlows``.

Each site adds ``terms`` to some sums for each origin, and ``after`` turns those into the result.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..data import Pairs, Predictor, pair_codes, ratio
from .baseline import Baseline
from .edited_flows import neighbour_search
from .edits import Edits
from .moves import MAX_NEIGHBOUR_LOSS
from .neighbours import Neighbours
from .substitution import Substitution
from .sums import padded, sums_by

Values = Sequence[Predictor]  # each finite for every pair of a block
MIN_REST = 1e-6  # Where a closure leaves an origin less of its pattern than this share, the rest is rounding.


class ClosedForm(ABC):
    """Changes to ``baseline`` at the destinations of ``edits.after`` that the mask ``sites`` picks.

    Attributes
    ----------
    totals : array
        O, for each origin.
    sums : array
        A row for each of the values, with the origins' sums in the baseline.
    is_exact : array
        For each destination, whether its change alone is as ``EditedFlows`` gives it where there are no capacities.
    term_count : int
        How many terms a pair has.
    """

    term_count: int

    def __init__(
        self, baseline: Baseline, edits: Edits, substitution: Substitution, sites: np.ndarray, values: Values
    ) -> None:
        self.baseline, self.snapshot, self.sites = baseline, edits.after, sites
        self._edits, self._substitution, self._values = edits, substitution, values
        self.totals = padded(baseline.totals["origin"], self.snapshot.shape[0])
        self._received = padded(baseline.totals["destination"], len(sites))
        self.sums = np.zeros((len(values), len(self.totals)))
        self.is_exact = np.full(len(sites), not (substitution.stations or edits.origins.new.any()))

    @property
    def is_exact_together(self) -> bool:
        """Whether the change is exact for any set of the sites."""
        return False

    def ends(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The origins and destinations of the sites' pairs in a block, which broadcast as the block's own do."""
        which = self._which(pairs)
        return pairs.i if pairs.is_grid else pairs.i[which], pairs.j[..., which]

    def _which(self, pairs: Pairs) -> np.ndarray:
        """The index that picks the sites' pairs from the last axis of a block's arrays."""
        return np.flatnonzero(self.sites[pairs.j.ravel()])

    @abstractmethod
    def terms(self, pairs: Pairs) -> np.ndarray:
        """What each of the sites' pairs in a block adds. It also fills in the ``sums`` of the block's origins."""

    @abstractmethod
    def after(self, i: np.ndarray, added: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The ``sums`` of origins ``i`` once so much is ``added``, and any flow that becomes unserved."""

    def _prepare(self, flows: np.ndarray, stays: np.ndarray) -> None:
        """Find each site's neighbours among the places that stay. ``flows`` are those that the sites have or draw."""
        totals = np.where(self.sites, flows, self._received)
        stays = stays & ~self.baseline.model.closures_.stopped(self.snapshot)["destination"]
        search = neighbour_search(self._edits, "destination")
        neighbours = Neighbours(search, self.sites & (totals > 0), stays, self._substitution)
        self._exchange, self._neighbours = neighbours.each_alone(totals)

    def _summed(self, pairs: Pairs, flows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The sums of a block's own origins."""
        return np.array([pairs.by_origin(flows * each)[pairs.rows] for each in values])

    def _near(self, pairs: Pairs, i: np.ndarray, j: np.ndarray, flows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each origin ``i`` and site ``j``: its neighbours' flat positions in a block, and their flows."""
        codes = pair_codes(i[:, None], self._neighbours[j], pairs.snapshot.shape[1])
        if pairs.is_grid:
            at = codes - pair_codes(pairs.i[0, 0], 0, pairs.shape[1])
            return at, flows.take(at)
        at = np.minimum(np.searchsorted(pairs.codes, codes), len(flows) - 1)
        return at, np.where(pairs.codes[at] == codes, flows[at], 0.0)

    def _with_neighbours(self, pairs: Pairs, matters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the sites' pairs that a mask picks, those whose site has neighbours: their mask, ``i`` and ``j``."""
        i, j = self.ends(pairs)
        mask = matters & (self._exchange.with_neighbours[j] > 0)
        return mask, np.broadcast_to(i, mask.shape)[mask], np.broadcast_to(j, mask.shape)[mask]


class Openings(ClosedForm):
    """Step 2. With g the change in a sum for each unit that a site draws, the sum becomes V + O Σ r g / (1 + Σ r).

    The terms are r, and r g for each of the values. A site that would draw more than its ``capacity`` has a lower r.
    """

    def __init__(
        self,
        baseline: Baseline,
        edits: Edits,
        substitution: Substitution,
        values: Values,
        capacity: np.ndarray,
    ) -> None:
        super().__init__(baseline, edits, substitution, edits.destinations.new, values)
        pull_sums = padded(baseline.pull_sums("destination"), len(self.totals))
        self._pull = baseline.site_rule("destination").pull(self.snapshot)
        self._per_pull, self._room = ratio(1, pull_sums, otherwise=1), np.ones(len(self.sites))
        self._had_none = pull_sums == 0  # A site that comes into reach gives such an origin the model's flows.
        drawn = np.ones(len(self.sites))
        if substitution.strength or substitution.isolation_adds_demand or np.isfinite(capacity[self.sites]).any():
            (drawn,) = sums_by("destination", self.snapshot, lambda pairs: [self._drawn(pairs)])
            self._room = np.fmin(ratio(capacity, drawn), 1)
        self.term_count = 1 + len(values)
        self._prepare(drawn * self._room, self.snapshot.destinations.exists & ~self.sites)

    @property
    def is_exact_together(self) -> bool:
        return bool(self.is_exact[self.sites].all() and not self._exchange.with_neighbours.any())

    def _odds(self, pairs: Pairs) -> np.ndarray:
        return np.asarray(self._pull(pairs) * self._per_pull[pairs.i] * self._room[pairs.j])

    def _drawn(self, pairs: Pairs) -> np.ndarray:
        odds = self._odds(pairs)
        return np.asarray(self.totals[pairs.i] * odds / (1 + odds))

    def terms(self, pairs: Pairs) -> np.ndarray:
        flows, values, which = (
            self.baseline.flows(pairs),
            np.array([each(pairs) for each in self._values], float),
            self._which(pairs),
        )
        self.sums[:, pairs.rows] = self._summed(pairs, flows, values)
        (origin, site), odds = self.ends(pairs), self._odds(pairs)[..., which]
        if self._had_none[origin].any():
            self.is_exact[np.broadcast_to(site, odds.shape)[self._had_none[origin] & (odds > 0)]] = False
        own = values[..., which]
        change = own - self._exchange.exchanged[site] * ratio(self.sums[:, origin], self.totals[origin], otherwise=0)
        if self._neighbours.size:
            mask, i, j = self._with_neighbours(pairs, (odds > 0) & (self.totals[origin] > 0))
            change[:, mask] = own[:, mask] - self._displaced(pairs, i, j, odds[mask], flows, values)
        return np.concatenate([odds[None], odds * change])

    def _displaced(
        self, pairs: Pairs, i: np.ndarray, j: np.ndarray, odds: np.ndarray, flows: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """What origins ``i`` lose of each sum for each unit that site ``j`` draws, from its neighbours first."""
        exchanged, with_neighbours, rate = (each[j] for each in self._exchange)
        (at, near), total = self._near(pairs, i, j, flows), self.totals[i]
        drawn = total * odds / (1 + odds)
        boost = ratio(with_neighbours, (near * rate).sum(axis=1), otherwise=0)  # t, for each unit that is drawn
        lost = near * np.minimum(boost[:, None] * rate, (MAX_NEIGHBOUR_LOSS / drawn)[:, None])
        left = total - drawn * lost.sum(axis=1)
        of_all = (exchanged - lost.sum(axis=1)) / left
        of_neighbours = np.array([(lost * each.take(at)).sum(axis=1) for each in values])
        return np.asarray(of_neighbours * (1 - drawn * of_all) + self.sums[:, i] * of_all)

    def after(self, i: np.ndarray, added: np.ndarray) -> tuple[np.ndarray, None]:
        return self.sums[:, i] + added[1:] * (self.totals[i] / (1 + added[0])), None


class Closures(ClosedForm):
    """Step 1. A closed site's flow T leaves, and its share e goes to the other places by their pattern B.

    The terms are e T and B, then what leaves of each sum, and then B × each value.
    """

    def __init__(
        self, baseline: Baseline, edits: Edits, substitution: Substitution, values: Values, sites: np.ndarray
    ) -> None:
        super().__init__(baseline, edits, substitution, sites, values)
        self.term_count = 2 + 2 * len(values)
        self._prepare(self._received, self.snapshot.destinations.exists)
        self._pattern_sums = np.zeros((1 + len(values), len(self.totals)))

    def terms(self, pairs: Pairs) -> np.ndarray:
        flows, pattern, which = self.baseline.flows(pairs), self.baseline.pattern(pairs), self._which(pairs)
        values = np.array([np.ones(pairs.shape), *(each(pairs) for each in self._values)], float)
        self.sums[:, pairs.rows] = self._summed(pairs, flows, values[1:])
        self._pattern_sums[:, pairs.rows] = self._summed(pairs, pattern, values)
        origin, site = self.ends(pairs)
        own, of_pattern = flows[..., which], (pattern * values)[..., which]
        whole = self._pattern_sums[:, origin]
        rest, leaving = whole - of_pattern, own * values[1:][..., which]
        is_stranded = (own > 0) & (rest[0] < MIN_REST * whole[0])
        self.is_exact[np.broadcast_to(site, own.shape)[is_stranded]] = False
        if self._neighbours.size:
            mask, i, j = self._with_neighbours(pairs, (own > 0) & ~is_stranded)
            exchanged, with_neighbours, rate = (each[j] for each in self._exchange)
            (at, near), left, closed = self._near(pairs, i, j, pattern), rest[:, mask], of_pattern[0][mask]
            near_sums = np.array([(near * rate * each.take(at)).sum(axis=1) for each in values])
            share = with_neighbours * (left[0] + exchanged * closed) / (left[0] + with_neighbours * closed)
            difference = np.nan_to_num(ratio(near_sums[1:], near_sums[0]) - left[1:] / left[0])
            leaving[:, mask] -= own[mask] * share * difference
        return np.concatenate([[own * self._exchange.exchanged[site], of_pattern[0]], leaving, of_pattern[1:]])

    def after(self, i: np.ndarray, added: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moving, whole, (leaving, of_pattern) = added[0], self._pattern_sums[:, i], np.split(added[2:], 2)
        rest = np.where(whole[0] - added[1] < MIN_REST * whole[0], 0.0, whole[0] - added[1])
        arriving = (whole[1:] - of_pattern) * ratio(moving, rest, otherwise=0)
        return self.sums[:, i] - leaving + arriving, np.where(rest > 0, 0.0, moving)
