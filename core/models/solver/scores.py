"""The scores of a finished fit, summed by pair and by place for the sandwich formula of ``inference``."""

import numpy as np

from ...data import pair_ends
from .blocks import PairBlock, PeriodGroup
from .counts import active_places
from .design import BySide, Design
from .families import Poisson
from .solver import Solver


class Scores:
    """Each pair's score for each free term: its residual times the term, with the effects partialled out of the term.

    That partialled term is a sum of three parts: one by origin, one by destination and one by pair.
    """

    def __init__(self, solver: Solver, projections: BySide) -> None:
        self.family, self.design, self.point = solver.family, solver.design, solver.point
        design, self.terms = solver.design, np.flatnonzero(solver.free)
        self.place_parts = [design.place_part(self.point, side) for side in (0, 1)]
        self.partialled = []  # by side: term by period by place
        for side in (0, 1):
            values = np.zeros((design.term_count, *design.active[side].shape))
            values[design.place_terms[side]] = design.place_values[side]
            self.partialled.append(values[self.terms] - projections[side][:, : len(design.flows)])
        self.projections = projections

    def summed(self, kind: str) -> tuple[np.ndarray, int, BySide]:
        """The meat of clustering by pair, the number of those pairs, and the sums of the scores by term and place.

        With one period, or if ``kind`` is ``robust``, each observation is its own cluster and the number is 0.
        """
        design, term_count = self.design, len(self.terms)
        by_pair = kind != "robust" and len(design.flows) > 1
        meat, pair_count = np.zeros((term_count, term_count)), 0
        by_place = [np.zeros((term_count, active.shape[1])) for active in design.active]

        def work(rows: slice) -> tuple[slice, np.ndarray, int, BySide]:
            products, clusters = np.zeros_like(meat), _PairClusters()
            sums = [np.zeros((term_count, rows.stop - rows.start)), np.zeros_like(by_place[1])]
            for group in design.groups:
                block = group.block(rows)
                for periods in [group.periods] if by_pair else [[period] for period in group.periods]:
                    scores = self._over_periods(block, periods)
                    if by_pair:
                        clusters.add(block, scores, _used_pairs(design, group, block))
                    else:
                        products += _outer_products(scores)
                    for side in (0, 1) if kind in ("origin", "destination", "both") else ():
                        sums[side] += [block.sums(side, values) for values in scores]
            return (rows, *clusters.meat_and_count(), sums) if by_pair else (rows, products, 0, sums)

        for rows, products, count, sums in design.each(work, design.runs):
            meat, pair_count = meat + products, pair_count + count
            by_place[0][:, rows] = sums[0]
            by_place[1] += sums[1]
        return meat, pair_count, by_place

    def _partialled_by_pair(self, block: PairBlock, index: int) -> np.ndarray | float:
        """The part by pair of one free term: its own values if it is a pair term, less what local slopes explain."""
        position, side = self.terms[index] - self.design.decay_term, self.design.local_side
        values = block.z[position] if position >= 0 else 0.0
        if side is None:
            return values
        return values - block.broadcast(side, self.projections[side][index, -1]) * block.z[0]

    def _in_period(self, block: PairBlock, period: int) -> np.ndarray:
        """The scores in one period, by term and pair."""
        block = block.as_float32() if self.family.allows_float32 else block
        of_origins, of_destinations = (values[:, period] for values in self.partialled)
        eta = self.design.eta(self.point, self.place_parts, block, period)
        residuals = self.family.scores(eta, block, period)
        scores = np.empty((len(self.terms), *block.shape), block.dtype)
        for index, values in enumerate(scores):
            np.add(self._partialled_by_pair(block, index), block.broadcast(1, of_destinations[index]), out=values)
            values += block.broadcast(0, of_origins[index])
            values *= residuals
        return scores

    def _over_periods(self, block: PairBlock, periods: list[int]) -> np.ndarray:
        """The sum of ``_in_period`` over periods.

        On a Poisson grid the residual is flow - A kernel B (see ``hessian``). The second part sums over periods as a
        matrix product, and the first is added only where there is a flow.
        """
        if len(periods) == 1 or not (block.is_grid and isinstance(self.family, Poisson)):
            return sum((self._in_period(block, period) for period in periods[1:]), self._in_period(block, periods[0]))
        design, columns = self.design, self.place_parts[1][periods]
        shift = columns.max(axis=0)
        eta = design.pair_part(self.point, block) + shift
        top = eta.max(axis=1)
        eta -= np.nan_to_num(top, neginf=0)[:, None]
        kernel = np.exp(eta, out=eta)
        a = -np.exp(self.place_parts[0][periods, block.rows] + top)
        b = np.exp(columns - np.nan_to_num(shift, neginf=0))
        residuals = (a.T @ b) * kernel
        scores = np.empty((len(self.terms), *block.shape))
        for values, u, v in zip(scores, *self.partialled, strict=True):
            np.matmul(np.vstack([a * u[periods, block.rows], a]).T, np.vstack([b, b * v[periods]]), out=values)
            values *= kernel
        for period in periods:
            at, flows = block.locate(design.flows[period])
            i, j = pair_ends(at, block.width)
            residuals.ravel()[at] += flows
            for values, u, v in zip(scores, *self.partialled, strict=True):
                values.ravel()[at] += flows * (u[period, block.rows][i] + v[period][j])
        for index, values in enumerate(scores):
            if design.local_side is not None or self.terms[index] >= design.decay_term:
                values += residuals * self._partialled_by_pair(block, index)
        return scores


def _used_pairs(design: Design, group: PeriodGroup, block: PairBlock) -> np.ndarray:
    """Which pairs take part in some period."""
    rows, columns = active_places(design, group, block)
    if block.is_grid:
        return block.fill_unusable(rows.T @ columns > 0, False)
    return (rows[:, block.i] * columns[:, block.j]).any(axis=0)


def _outer_products(scores: np.ndarray) -> np.ndarray:
    """The sum over pairs of s s'. A grid is summed row by row, so that float32 scores lose few digits."""
    rows = scores.swapaxes(0, 1) if scores.ndim == 3 else scores[None]
    return (rows @ rows.swapaxes(1, 2)).sum(axis=0, dtype=float)


class _PairClusters:
    """The scores of one run of origins, summed by pair over all groups of periods."""

    def __init__(self) -> None:
        self.parts: list[tuple[PairBlock, np.ndarray, np.ndarray]] = []

    def add(self, block: PairBlock, scores: np.ndarray, used: np.ndarray) -> None:
        """Count one group in. Grids have the same pairs, so they are summed at once."""
        if self.parts and block.is_grid and self.parts[-1][0].is_grid:
            _, earlier, before = self.parts.pop()
            scores, used = scores + earlier, used | before
        self.parts.append((block, scores, used))

    def meat_and_count(self) -> tuple[np.ndarray, int]:
        """The sum of s s' over the pairs, and how many pairs there are."""
        if len(self.parts) == 1:
            _, scores, used = self.parts[0]
            return _outer_products(scores), int(np.count_nonzero(used))
        codes = np.concatenate([block.codes[used.ravel()] for block, _, used in self.parts])
        scores = np.concatenate([scores[:, used] for _, scores, used in self.parts], axis=1)
        pairs, pair = np.unique(codes, return_inverse=True)
        return _outer_products(np.array([np.bincount(pair, values, len(pairs)) for values in scores])), len(pairs)
