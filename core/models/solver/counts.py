"""The size of a fit: its observations, its parameters, and its separate groups of places, such as islands."""

from typing import NamedTuple

import numpy as np

from .blocks import PairBlock, PeriodGroup
from .design import Design
from .products import times
from .solver import Solver


class FitCounts(NamedTuple):
    """How many observations a fit used, and how they fall into clusters."""

    observations: int
    parameters: int
    places: list[int]  # by side: how many have an observation


def count_fit(solver: Solver) -> FitCounts:
    """The size of a fit. Of two sets of effects, one is redundant for each separate group of places in a period."""
    design = solver.design
    seen = [np.zeros(active.shape[1], bool) for active in design.active]
    reach = np.zeros(design.active[0].shape, np.float32)  # by period and origin: how many observations it has

    def work(group: PeriodGroup, block: PairBlock) -> tuple[list[int], slice, np.ndarray, np.ndarray]:
        rows, columns = active_places(design, group, block)
        usable = block.matrix(block.fill_unusable(np.ones(block.shape, np.float32), 0))
        by_row, by_column = times(columns, usable.T) * rows, times(rows, usable) * columns
        return group.periods, block.rows, by_row, by_column.any(axis=0)

    for periods, rows, by_row, columns in design.map(work):
        reach[periods, rows] = by_row
        seen[0][rows] |= by_row.any(axis=0)
        seen[1] |= columns
    observations = int(reach.sum(dtype=float))
    effects = sum(int(design.active[side].sum()) for side in design.effect_sides)
    if all(design.has_effects):
        effects -= _separate_groups(design, reach)
    slopes = 0 if design.free_slopes is None else int(design.free_slopes.sum())
    return FitCounts(observations, int(solver.free.sum()) + effects + slopes, [int(side.sum()) for side in seen])


def small_sample_factor(counts: FitCounts, clusters: int) -> float:
    """G / (G - 1) * (n - 1) / (n - k) for G ``clusters``, or NaN where there are too few observations."""
    n, k = counts.observations, counts.parameters
    return clusters / (clusters - 1) * (n - 1) / (n - k) if clusters > 1 and n > k else np.nan


def active_places(design: Design, group: PeriodGroup, block: PairBlock) -> tuple[np.ndarray, np.ndarray]:
    """Which of a block's origins and destinations take part in each period, as 0 or 1 for matrix products."""
    rows, columns = design.active[0][group.periods, block.rows], design.active[1][group.periods]
    return rows.astype(np.float32), columns.astype(np.float32)


def _separate_groups(design: Design, reach: np.ndarray) -> int:
    """The number of separate groups of places, summed over the periods."""
    count = 0
    for group in design.groups:
        for period in group.periods:
            if len(own := reach[period, design.active[0][period]]):
                # Two origins share a destination if together they reach more than there are.
                is_linked = own.min() + own.max() > design.active[1][period].sum()
                count += 1 if is_linked else _count_connected(design, group, period)
    return count


def _count_connected(design: Design, group: PeriodGroup, period: int) -> int:
    """The connected components of the graph of one period's active places and usable pairs.

    The pairs with flow mostly link all places already. The other pairs are read only until they do.
    """
    origins, destinations = (active[period] for active in design.active)
    flows, height = design.flows[period], len(origins)
    labels = _merged(np.arange(height + len(destinations)), flows.i, height + flows.j)
    for rows in design.runs:
        if np.ptp(labels[:height][origins]) == 0:
            break
        block = group.block(rows)
        starts, ends = block.i + rows.start, height + block.j
        links = (labels[starts] != labels[ends]) & origins[starts] & destinations[block.j]
        links = block.fill_unusable(links, False)
        labels = _merged(labels, *(np.broadcast_to(each, block.shape)[links] for each in (starts, ends)))
    return len(np.unique(labels[:height][origins]))


def _merged(labels: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The places' ``labels``, with one label for all that the links from ``starts`` to ``ends`` join."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    links = csr_matrix((np.ones(len(starts)), (labels[starts], labels[ends])), (len(labels),) * 2)
    return np.asarray(connected_components(links, directed=False)[1][labels])
