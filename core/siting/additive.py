"""Totals that follow from sums to which each chosen site adds its own terms, origin by origin.

One pass over the terms then gives the totals for every site that could be added to a set.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..runtime import parallel


class Terms(NamedTuple):
    """The ``values`` that sites ``j`` add to the sums of origins ``i``, which are those of a run of ``rows``.

    ``values`` has an entry for each sum: a grid of origins by all sites, or a flat list, as ``i`` and ``j`` broadcast.
    """

    rows: slice
    i: np.ndarray
    j: np.ndarray
    values: np.ndarray


@dataclass(eq=False)
class Additive:
    """``parts`` turns origins and their sums into their part of each total. With ``peak``, the first is a maximum."""

    blocks: list[Terms]
    origins: int
    sites: int
    parts: Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
    peak: bool = False

    @cached_property
    def size(self) -> int:
        """How many terms there are."""
        return sum(block.values.size for block in self.blocks)

    def _sums(self, chosen: np.ndarray) -> np.ndarray:
        sums, members = np.zeros((len(self.blocks[0].values), self.origins)), np.flatnonzero(chosen)
        for rows, i, j, values in self.blocks:
            if i.ndim == 2:
                sums[:, rows] = values[..., members].sum(axis=2, dtype=float)
            else:
                at = chosen[j]
                sums[:, rows] = [np.bincount(i[at] - rows.start, each[at], rows.stop - rows.start) for each in values]
        return sums

    def totals(self, chosen: np.ndarray) -> np.ndarray:
        """The totals with the sites that a mask picks."""
        parts = self.parts(np.arange(self.origins), self._sums(chosen))
        return np.array([part.max() if self.peak and not at else part.sum() for at, part in enumerate(parts)])

    def totals_with_each(self, chosen: np.ndarray) -> np.ndarray:
        """A row for each total, with its value if each site were added to the ``chosen``."""
        sums = self._sums(chosen)
        present = self.parts(np.arange(self.origins), sums)

        def of_block(block: Terms) -> np.ndarray:
            added = block.values.astype(float)  # To convert first is far quicker than to add two types.
            added += sums[:, block.i]
            parts, found = self.parts(block.i, added), np.empty((len(present), self.sites))
            for at, (part, now) in enumerate(zip(parts, present, strict=True)):
                is_peak = self.peak and not at
                if block.i.ndim == 2:
                    found[at] = part.max(axis=0) if is_peak else part.sum(axis=0)
                elif is_peak:
                    found[at] = self._peaks(block, part, now[block.rows])
                else:
                    found[at] = now[block.rows].sum() + np.bincount(block.j, part - now[block.i], self.sites)
            return found

        totals = np.zeros((len(present), self.sites))
        for found in parallel(of_block, self.blocks):
            totals[0] = np.maximum(totals[0], found[0]) if self.peak else totals[0] + found[0]
            totals[1:] += found[1:]
        return totals

    def _peaks(self, block: Terms, changed: np.ndarray, present: np.ndarray) -> np.ndarray:
        """For each site of a flat block, the highest of the values that it has ``changed`` and those it leaves."""
        descending = np.argsort(-present, kind="stable")
        rank = np.argsort(descending)[block.i - block.rows.start]
        order = np.lexsort((rank, block.j))
        site = block.j[order]
        # A site leaves the first origin whose rank is missing from its own.
        is_unbroken = rank[order] == np.arange(len(site)) - np.searchsorted(site, site)
        peaks = np.append(present[descending], 0.0)[np.bincount(site[is_unbroken], minlength=self.sites)]
        np.maximum.at(peaks, block.j, changed)
        return peaks
