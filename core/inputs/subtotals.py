"""Finds the destinations in a table of flows that are sums of others, where no layer says which ids are places."""

import numpy as np

from ..data import PairTable
from ..runtime import checkpoint
from .breakdowns import SUM_TOLERANCE, adds_up

MIN_ORIGINS = 3  # whose rows must show the sum,
MIN_FLOW = 5  # each with at least this flow, since small counts add up by chance
MIN_MATCHED_SHARE = 0.75  # of a subtotal's flow: that in rows which are the sum of their neighbours


def find_subtotals(pairs: PairTable, listed: np.ndarray) -> np.ndarray:
    """The mask of the destinations whose flow from every origin is the sum of the flows to the same other ones.

    ``pairs`` are positive flows, and ``listed`` the codes of the table's rows in their order. A subtotal is looked for
    right after its parts, or right before them. One hides the larger ones that include it, so the search is repeated.
    """
    if not len(pairs):
        return np.zeros(pairs.shape[1], bool)
    _, first = np.unique(listed, return_index=True)
    place_in_table = PairTable(pairs.shape, listed[first], first).at(pairs.codes)
    order = np.lexsort((place_in_table, pairs.i))
    i, j, values = pairs.i[order], pairs.j[order], pairs.values[order]
    found = np.zeros(pairs.shape[1], bool)
    while new := _sums_of_rows_above(i, j, values) + _sums_of_rows_above(i[::-1], j[::-1], values[::-1]):
        found[new] = True
        i, j, values = (each[~found[j]] for each in (i, j, values))
    return found


def _sums_of_rows_above(i: np.ndarray, j: np.ndarray, values: np.ndarray) -> list[int]:
    """The destinations whose rows add up those above them. The rows of each origin are together."""
    row, above = np.arange(len(i)), np.cumsum(values) - values
    # Each row's run is the rows from ``start`` up to it, whose sum is nearest to its own value.
    start = np.searchsorted(above + values / 2, above - values)
    matches = (i[start] == i) & (np.abs(above - above[start] - values) <= SUM_TOLERANCE * values)
    shows_sum = matches & (row - start > 1) & (values >= MIN_FLOW)
    counts, sizes = np.bincount(j), np.bincount(j, values)
    is_likely = np.bincount(j, shows_sum) >= MIN_ORIGINS
    is_likely &= np.bincount(j, values * matches) >= MIN_MATCHED_SHARE * sizes
    found = []
    for total in np.flatnonzero(is_likely).tolist():
        checkpoint()
        in_runs = np.concatenate([j[start[end] : end] for end in np.flatnonzero(matches & (j == total))])
        is_part = 2 * np.bincount(in_runs, minlength=len(counts)) > counts
        if abs(sizes[is_part].sum() - sizes[total]) <= SUM_TOLERANCE * sizes[total]:
            whole, parts, largest = (
                np.bincount(i, values * which) for which in (j == total, is_part[j], j == np.argmax(sizes * is_part))
            )
            found += [total] if adds_up(whole, parts, largest, MIN_ORIGINS) else []
    return found
