"""The likelihoods. Each makes one pass over the pairs, and gives its value, gradient and Hessian at a point.

In the formulas, y is a pair's flow, eta its linear predictor and mu = exp(eta).
"""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .blocks import PairBlock, PeriodGroup
from .design import Design, Point
from .hessian import MIN_FLOAT32_KERNEL, HessianSums, Kernels

MIN_FLOAT32_TOTAL, MAX_FLOAT32_TOTAL = 1e-6, 1e14  # float32 has the range if the largest origin total is between these


class State(NamedTuple):
    """A log-likelihood and its derivatives at ``point``. ``value`` leaves out the parts that no parameter changes."""

    point: Point
    value: float
    gradient: Point
    hessian: HessianSums
    low_precision: bool = False  # computed in float32: good enough to step from, but not to stop at


class Family:
    """A likelihood on one design.

    A subclass need only give ``derivatives``, and its design must then have one period in each group. ``Poisson``
    replaces ``evaluate`` and ``scores`` instead, with quicker ones that take groups of many periods.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.kernels = {group: Kernels(design, group) for group in design.groups if all(design.has_effects)}
        self.term_scale = np.zeros(design.term_count)  # each term's largest absolute value, complete after one pass
        self.term_scale[: design.decay_term] = [np.abs(term).max() for side in design.place_values for term in side]
        self.smallest_flow = 1.0  # about the least that one flow adds to the likelihood
        self.allows_float32 = False  # whether float32 has the range for this problem, and saves time

    def on(self, design: Design) -> Self:
        """The same likelihood on another design."""
        return type(self)(design)

    def derivatives(self, eta: np.ndarray, flows: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood of some pairs, and each one's score and weight.

        The score is the first derivative by ``eta``, and the weight is minus the second.
        """
        raise NotImplementedError

    def scores(self, eta: np.ndarray, block: PairBlock, period: int) -> np.ndarray:
        """Each pair's score. ``eta`` may be overwritten."""
        return self.derivatives(eta, block.dense(self.design.flows[period]))[1]

    def evaluate(self, point: Point, low_precision: bool = False) -> State:
        """Make one pass over the pairs. ``low_precision`` allows float32, which only ``Poisson`` takes up."""
        design = self.design
        hessian, gradient, value = HessianSums(design, self.kernels), design.zero(), 0.0
        place_parts = [design.place_part(point, side) for side in (0, 1)]

        def work(group: PeriodGroup, block: PairBlock) -> tuple[Any, ...]:
            (period,) = group.periods
            with np.errstate(all="ignore"):
                of_places = sum(block.broadcast(side, place_parts[side][period]) for side in (0, 1))
                eta = design.pair_part(point, block) + of_places
                likelihood, scores, weights = self.derivatives(eta, block.dense(design.flows[period]))
                right = hessian.with_terms(1, group.periods, slice(None), np.ones((1, block.width)))
                part = hessian.measure(group, block, weights, right, np.ones_like)  # The weights are the kernel.
                by_term = [block.sums(design.local_side or 0, scores * values) for values in block.z]
                return part, likelihood, [block.sums(side, scores) for side in (0, 1)], by_term, _term_scales(block)

        for part, likelihood, by_place, by_term, scales in design.map(work):
            hessian.add(part)
            value += likelihood
            for side in (0, 1):
                gradient.effects[side][part.periods[0], part.block.span(side)] += by_place[side]
            self._add_pair_terms(gradient, part.block, by_term, scales)
        hessian.finish()
        self._fill_place_terms(gradient)
        return State(point, value, gradient, hessian)

    def _add_pair_terms(self, sums: Point, block: PairBlock, by_term: list[np.ndarray], scales: list[float]) -> None:
        """Add one block's sums for each pair term to ``sums``, and its largest values to ``term_scale``."""
        design, pair = self.design, self.design.pair_terms
        sums.theta[pair] += [values.sum() for values in by_term]
        self.term_scale[pair] = np.maximum(self.term_scale[pair], scales)
        if design.local_side is not None:
            sums.slopes[block.span(design.local_side)] += by_term[0]

    def _fill_place_terms(self, sums: Point) -> None:
        """Fill in the sums for the place terms, which follow from the sums by place."""
        for side, terms in enumerate(self.design.place_terms):
            sums.theta[terms] = np.einsum("ktn,tn->k", self.design.place_values[side], sums.effects[side])


def _term_scales(block: PairBlock) -> list[float]:
    """Each pair term's largest size on a usable pair. A cost of 99999 past the cut-off must not dwarf the others."""
    sizes = (np.abs(np.broadcast_to(values, block.shape), order="C") for values in block.z)
    return [float(block.fill_unusable(each, 0).max(initial=0)) for each in sizes]


class LogNormal(Family):
    """Least squares on the logarithms of the flows: -1/2 sum (log y - eta)^2. Its design lists only positive flows."""

    def derivatives(self, eta: np.ndarray, flows: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        residuals = np.log(flows) - eta
        return -0.5 * float(np.square(residuals).sum()), residuals, np.ones(eta.shape)


class NegativeBinomial(Family):
    """Flows with a variance of mu + alpha mu^2, at a given ``alpha``: sum y eta - (y + 1/alpha) log(1 + alpha mu)."""

    alpha = 1.0

    def on(self, design: Design) -> Self:
        family = super().on(design)
        family.alpha = self.alpha
        return family

    def derivatives(self, eta: np.ndarray, flows: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        mean, positive = np.exp(eta), flows > 0
        dispersion = 1 + self.alpha * mean
        value = (flows[positive] * eta[positive]).sum() - ((flows + 1 / self.alpha) * np.log1p(self.alpha * mean)).sum()
        return float(value), (flows - mean) / dispersion, mean / dispersion * (1 + self.alpha * flows) / dispersion


class Poisson(Family):
    """The Poisson log-likelihood, sum y eta - mu, on groups of any number of periods.

    Since eta is linear in the parameters, the flows enter only through the sufficient statistics: their totals by
    place, and their sums times each term. The first pass collects those. The gradient is those statistics less the
    same sums of mu.
    """

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.smallest_flow = min((float(flows.values.min()) for flows in design.flows if len(flows)), default=1.0)
        plain_grids = all(group.is_grid and group.offset is None for group in design.groups)
        in_range = MIN_FLOAT32_TOTAL < design.totals[0].max() < MAX_FLOAT32_TOTAL
        self.allows_float32 = plain_grids and in_range and not design.is_small
        self._statistics: Point | None = None

    def scores(self, eta: np.ndarray, block: PairBlock, period: int) -> np.ndarray:
        scores = np.negative(np.exp(eta, out=eta), out=eta)
        at, flows = block.locate(self.design.flows[period])
        np.add.at(scores.ravel(), at, flows.astype(scores.dtype))
        return scores

    def evaluate(self, point: Point, low_precision: bool = False) -> State:
        """Make one pass over the pairs. The state's point is not quite ``point``.

        The origins' effects have a closed form, so the pass sets them to meet the origins' totals. Without such
        effects, it sets the common level to meet the grand total.
        """
        with np.errstate(all="ignore"):  # A step that is too long overflows, and the line search then refuses it.
            return self._evaluate(point, low_precision and self.allows_float32)

    def _evaluate(self, point: Point, low_precision: bool) -> State:
        """``evaluate``, with mu written as A kernel B (see ``hessian``).

        The kernel takes in each destination's largest factor over the periods, and is then scaled so that each
        origin's largest value is 1. Even the steepest decay thus stays within the range of floating point.
        """
        design, is_first_pass = self.design, self._statistics is None
        hessian = HessianSums(design, self.kernels, low_precision)
        statistics = self._statistics or replace(design.zero(), effects=design.totals)
        of_origins, of_destinations = (design.place_part(point, side) for side in (0, 1))
        shifts, right = {}, {}
        for group in design.groups:
            shifts[group] = of_destinations[group.periods].max(axis=0)
            factors = np.exp(of_destinations[group.periods] - np.nan_to_num(shifts[group], neginf=0))
            right[group] = hessian.with_terms(1, group.periods, slice(None), factors)

        def work(group: PeriodGroup, block: PairBlock) -> tuple[Any, ...]:
            here = group.periods, block.rows
            of_flows = (self._flow_sums(group, block), _term_scales(block)) if is_first_pass else None
            block = block.as_float32() if low_precision else block
            with np.errstate(all="ignore"):  # Each thread has its own setting.
                eta = design.pair_part(point, block)
                eta += block.broadcast(1, shifts[group])
                top = block.maxima(0, eta)
                row_shift = np.where(top > -np.inf, top, block.dtype(0))
                eta -= row_shift[block.i]
                if low_precision:
                    eta.clip(np.log(np.float32(MIN_FLOAT32_KERNEL)), np.float32(0), out=eta)

                def row_factors(sums: np.ndarray) -> np.ndarray:
                    if design.has_effects[0]:
                        return np.where(design.active[0][here], design.totals[0][here] / sums, 0.0)
                    return np.exp(of_origins[here] + top)

                part = hessian.measure(group, block, np.exp(eta, out=eta), right[group], row_factors)
            return part, row_shift, of_flows

        point = replace(point, theta=point.theta.copy(), effects=[values.copy() for values in point.effects])
        for part, row_shift, of_flows in design.map(work):
            hessian.add(part)
            if design.has_effects[0]:
                point.effects[0][part.periods, part.block.rows] = np.log(part.factors[0]) - row_shift
            if is_first_pass:
                self._add_pair_terms(statistics, part.block, *of_flows)
        if is_first_pass:
            self._fill_place_terms(statistics)
            self._statistics = statistics
        total = design.totals[0].sum()
        scale = total / hessian.weights[0].sum()
        hessian.finish(scale)
        if design.has_effects[0]:
            point.effects[0][~design.active[0]] = 0.0
        elif design.has_effects[1]:
            point.effects[1][:] += np.log(scale)
        else:
            point.theta[0] += np.log(scale)  # the intercept
        side = design.local_side
        of_slopes = point.slopes if side is None else hessian.cross[side][design.decay_term].sum(axis=0)
        fitted = Point(hessian.cross[0].sum(axis=(1, 2)), hessian.weights, of_slopes)
        return State(point, statistics.dot(point) - total, statistics.moved(fitted, -1.0), hessian, low_precision)

    def _flow_sums(self, group: PeriodGroup, block: PairBlock) -> list[np.ndarray]:
        """For each pair term, its sum weighted by the flows: by place where slopes are local, and else by period."""
        design = self.design
        if design.local_side is not None:
            flows = sum(block.dense(design.flows[period]) for period in group.periods)
            return [block.sums(design.local_side, flows * values) for values in block.z]
        located = [block.locate(design.flows[period]) for period in group.periods if block.z]
        return [np.array([(values.take(at) * flows).sum() for at, flows in located]) for values in block.z]
