"""Counts the separate groups of places in a fit: those that no usable pair links, such as islands under a cut-off."""

import numpy as np

from .blocks import PeriodGroup
from .design import Design


def count_connected(design: Design, group: PeriodGroup, period: int) -> int:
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
