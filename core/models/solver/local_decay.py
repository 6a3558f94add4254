"""Give each place of one side its own slope of the decay term."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime import steps
from .blocks import PairBlock
from .design import Design
from .families import Poisson
from .solver import Solver


def fit_local_decay(common: Solver, side: int) -> Solver:
    """Fit each place's departure from the common decay, which is held fixed."""
    free = common.free.copy()
    free[common.design.decay_term] = False
    with steps(1, 9) as next_step:
        free_slopes = _has_finite_slope(common.design, side, weighted=isinstance(common.family, Poisson))
        next_step()
        design = replace(common.design, local_side=side, free_slopes=free_slopes)
        return Solver(type(common.family)(design), free).run(replace(common.point, slopes=np.zeros(design.slope_count)))


def _has_finite_slope(design: Design, side: int, weighted: bool) -> np.ndarray:
    """The places of ``side`` whose flows are neither all on their nearest pairs nor all on their farthest.

    For those, the sum of flow times z[0] lies strictly between the total flow times the least z[0] and the total flow
    times the greatest. Unless ``weighted``, every pair counts as a flow of 1.
    """
    extremes = np.full((2, *design.active[side].shape), -np.inf)  # the greatest z[0], and the greatest -z[0]
    sums = np.zeros_like(extremes)  # of flow times z[0], and of flow

    def in_period(block: PairBlock, period: int) -> tuple[Any, ...]:
        z, is_active = block.z[0], block.broadcast(1 - side, design.active[1 - side][period])
        ends = [block.maxima(side, block.fill_unusable(np.where(is_active, v, -np.inf), -np.inf)) for v in (z, -z)]
        flows = block.dense(design.flows[period]) if weighted else np.ones(block.shape)
        return np.s_[:, period, block.span(side)], ends, [block.sums(side, flows * z), block.sums(side, flows)]

    for parts in design.map(lambda group, block: [in_period(block, period) for period in group.periods]):
        for at, ends, part_sums in parts:
            extremes[at] = np.maximum(extremes[at], ends)
            sums[at] += part_sums
    flow_times_z, flow = sums
    bounds = np.where(flow > 0, extremes, 0.0) * flow
    rounding = 1e-9 * np.abs(bounds).sum(axis=(0, 1))
    return ((bounds[0] - flow_times_z).sum(axis=0) > rounding) & ((bounds[1] + flow_times_z).sum(axis=0) > rounding)
