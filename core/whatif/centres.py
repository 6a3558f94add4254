"""Finds which destinations form a centre, where centres are so loose that distance alone cannot tell.

A division into centres is scored by the ``nested_logit`` likelihood of the flows, and by that of the positions if
places are scattered around their centres. With the parameters fixed, that is a sum over the centres, which a local
search raises. The parameters are then fitted again, as in the classification EM algorithm.

The n places of a centre are normal around its unknown middle, with a variance that is inverse gamma with the shape a
and the scale b / 2. With S their sum of squared distances from their mean, the likelihood of their positions is::

    Γ(a + n - 1) / (Γ(a) × n × (π b) ** (n - 1) × (1 + S / b) ** (a + n - 1))
"""

from __future__ import annotations

import numpy as np

from ..data import pair_codes
from ..runtime import checkpoint
from .nested_logit import NestedLogit

ROUNDS, MAX_SWEEPS = 3, 12
SPREAD_SHAPE = 4.0  # a. The lower it is, the more the centres differ in their spread.
MIN_SPREAD = 0.01  # km
MIN_GAIN = 1e-6


def refined(model: NestedLogit, points: np.ndarray, density: float, starts: list[np.ndarray]) -> np.ndarray:
    """The number of each place's centre: the best found from any of ``starts``. ``density`` is in places to a km²."""
    found = []
    for centre in starts:
        for _ in range(ROUNDS):
            checkpoint()
            search = _Search(model, points, density, centre)
            # A search from lone places can split a centre, which moving one place at a time cannot.
            before, centre = centre, max(map(search.improved, (centre, np.arange(len(centre)))), key=search.total)
            if search.total(centre) < search.total(before) + MIN_GAIN:
                break
        found.append((search.total(centre), centre))
    return max(found, key=lambda each: each[0])[1]


def spread(points: np.ndarray, centre: np.ndarray) -> float:
    """The standard deviation of places around their centres, along one axis, in km."""
    sizes = np.bincount(centre)
    middles = _sums(centre, points, len(sizes))[centre] / sizes[centre, None]
    freedom = 2 * max(len(centre) - int(np.count_nonzero(sizes)), 1)
    return max(float(np.sqrt(np.square(points - middles).sum() / freedom)), MIN_SPREAD)


def _sums(group: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(group, column, count) for column in rows.T])


class _Search:
    """Scores centres with the parameters that fit one division into ``centre``.

    A centre's score needs only the sum of its places' rows of ``_terms``, and the sum of its pairs' ``_links``.
    """

    def __init__(self, model: NestedLogit, points: np.ndarray, density: float, centre: np.ndarray) -> None:
        self._fit = fit = model.fit(centre)
        points, mean_size = points - points.mean(axis=0), len(centre) / len(np.unique(centre))
        self._scale = 2 * SPREAD_SHAPE * spread(points, centre) ** 2  # b
        self._per_centre = np.log(density / mean_size) - mean_size  # Centres lie at random, and have Poisson sizes.
        self._per_place = np.log(mean_size)
        own = model.attraction - fit.expected - fit.strength * np.log(model.totals)  # appeal = this + σ log ΣD
        weighted = [model.weights * own**power for power in range(3)]
        self._terms = np.column_stack([np.ones(len(own)), model.totals, *weighted, np.square(points).sum(1), points])
        first, second = model.pairs.first, model.pairs.second
        self._place, self._other = np.r_[first, second], np.r_[second, first]
        self._links = np.tile(model.pairs.gain(fit.power) * (model.totals[first] + model.totals[second]), 2)

    def _score(self, terms: np.ndarray, links: np.ndarray) -> np.ndarray:
        """The log-likelihood of each centre. It is 0 for an empty one."""
        from scipy.special import gammaln

        count, total, weight, own, own_squared, squares = terms.T[:6]
        is_empty, count, total = count < 0.5, np.maximum(count, 1), np.maximum(total, 1e-100)
        shift = self._fit.strength * np.log(total)
        of_appeals = -(own_squared + 2 * shift * own + shift**2 * weight) / (2 * self._fit.variance)
        of_flows = of_appeals + (count - 1) * np.log1p(-self._fit.strength) + (count > 1) * links / total
        scatter = np.maximum(squares - np.square(terms[:, 6:]).sum(axis=1) / count, 0)
        shape = SPREAD_SHAPE + count - 1
        of_points = gammaln(shape) - gammaln(SPREAD_SHAPE) - shape * np.log1p(scatter / self._scale)
        of_points -= (count - 1) * np.log(np.pi * self._scale) + np.log(count)
        return np.where(is_empty, 0.0, of_flows + of_points + self._per_centre + count * self._per_place)

    def _of_groups(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The terms and the links of each group of places. There is a row to spare, so the last is empty."""
        count, within = len(group) + 1, group[self._place] == group[self._other]
        return _sums(group, self._terms, count), np.bincount(group[self._place], self._links * within, count) / 2

    def total(self, centre: np.ndarray) -> float:
        """The log-likelihood of a division into centres."""
        return float(self._score(*self._of_groups(centre)).sum() - len(centre) / 2 * np.log(self._fit.variance))

    def improved(self, centre: np.ndarray) -> np.ndarray:
        """``centre`` after joining centres and moving places, until neither gains."""
        for _ in range(MAX_SWEEPS):
            before, joined = centre, self._moved(centre, centre)
            centre = self._moved(joined, np.arange(len(centre)))
            if np.array_equal(before, centre):
                break
        return centre

    def _moved(self, centre: np.ndarray, group: np.ndarray) -> np.ndarray:
        """``centre`` after the best moves of each ``group`` of places, to a near centre or to a new one of its own.

        No centre takes part in two moves, so their gains add up. The number ``count`` stands for a new centre.
        """
        count = len(centre)
        (terms, links), (own_terms, own_links) = self._of_groups(centre), self._of_groups(group)
        home = np.full(count + 1, count)
        home[group] = centre
        mover, target, is_between = group[self._place], centre[self._other], group[self._place] != group[self._other]
        to_home = np.bincount(mover, self._links * (is_between & (target == home[mover])), count + 1)
        score = self._score(terms, links)
        of_leaving = self._score(terms[home] - own_terms, links[home] - own_links - to_home) - score[home]

        codes = np.r_[pair_codes(mover, target, count + 1), pair_codes(group, np.array(count), count + 1)]
        moves, move = np.unique(codes, return_inverse=True)
        (mover, target), to_target = np.divmod(moves, count + 1), np.bincount(move, np.r_[self._links, np.zeros(count)])
        of_joining = self._score(terms[target] + own_terms[mover], links[target] + own_links[mover] + to_target)
        gain = np.where(target == home[mover], 0.0, of_leaving[mover] + of_joining - score[target])

        touched: set[int] = set()
        for at in np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > MIN_GAIN)]:
            ends = {home[mover[at]], target[at]} - {count}
            if touched.isdisjoint(ends):
                touched |= ends
                home[mover[at]] = count + 1 + at if target[at] == count else target[at]
        return np.unique(home[group], return_inverse=True)[1]
