"""Speeds and one-way streets, and least costs along a directed network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from ..errors import InputError
from ..inputs import Table, id_key, text_of
from ..inputs.cells import counted, listing
from ..runtime import checkpoint

_SEARCH_CELLS = 2_000_000  # Searches times vertices in one call: bounds memory, and the wait for Cancel.
_HELD_PAIRS = 50_000_000
_FORWARD, _BACKWARD = "yes,true,1", "-1,reverse"
_BOTH = ("no", "false", "0", "both", "reversible", "alternating")


@dataclass(eq=False)
class Roads:
    """Directed edges between numbered vertices, and the vertex at which each origin and destination joins them."""

    tails: np.ndarray
    heads: np.ndarray
    costs: np.ndarray
    origins: np.ndarray
    destinations: np.ndarray
    origin_access: np.ndarray  # the cost between a place and its vertex
    destination_access: np.ndarray

    def rows(self, limit: float = np.inf) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of origins, with their least cost to every destination: infinite with no route, or past ``limit``."""
        graph = self._graph()
        height, width = len(self.origins), len(self.destinations)
        if 2 * width < height and height * width <= _HELD_PAIRS:
            # Many homes and few shops: one search against the traffic from each shop finds the same costs.
            costs = np.empty((height, width))
            for part, found in _searches(graph.T.tocsr(), self.destinations, self.origins, limit):
                costs[:, part] = found.T
            step = max(1, _SEARCH_CELLS // width)
            blocks = ((slice(at, min(at + step, height)), costs[at : at + step]) for at in range(0, height, step))
            yield from self._with_access(blocks)
        else:
            yield from self._with_access(_searches(graph, self.origins, self.destinations, limit))

    def _with_access(self, blocks: Iterator[tuple[slice, np.ndarray]]) -> Iterator[tuple[slice, np.ndarray]]:
        for part, costs in blocks:
            yield part, costs + self.origin_access[part, None] + self.destination_access

    def _graph(self) -> csr_matrix:
        size = 1 + max(int(each.max(initial=0)) for each in (self.tails, self.heads, self.origins, self.destinations))
        # A sparse matrix would add up two roads between the same vertices, so keep the cheaper alone.
        codes = self.tails.astype(np.int64) * size + self.heads
        order = np.lexsort((self.costs, codes))
        kept = order[np.diff(codes[order], prepend=-1) > 0]
        ends = self.tails[kept].astype(np.int32), self.heads[kept].astype(np.int32)
        return csr_matrix((self.costs[kept], ends), shape=(size, size))


def _searches(
    graph: csr_matrix, starts: np.ndarray, ends: np.ndarray, limit: float
) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(1, _SEARCH_CELLS // max(graph.shape[0], len(ends)))
    for at in range(0, len(starts), step):
        part = slice(at, min(at + step, len(starts)))
        checkpoint(at / len(starts))
        yield part, dijkstra(graph, indices=starts[part], limit=limit)[:, ends]


def directed_edges(
    tails: np.ndarray, heads: np.ndarray, costs: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tails, heads and costs of segments, in each way that their ``one_way`` direction allows."""
    along, against = direction >= 0, direction <= 0
    return np.r_[tails[along], heads[against]], np.r_[heads[along], tails[against]], np.r_[costs[along], costs[against]]


def one_way(table: Table, field: str | None, forward: str | None, backward: str | None) -> np.ndarray:
    """1 for a road that runs only as it was drawn, -1 only against that, and 0 both ways.

    ``forward`` and ``backward`` list the values that say so. With neither, they are OpenStreetMap's.
    """
    if field is None:
        if forward or backward:
            raise InputError("VALUE_FORWARD and VALUE_BACKWARD need DIRECTION_FIELD.")
        return np.zeros(len(table), int)
    codes, labels = table.labels(field, "DIRECTION_FIELD")
    keys = [id_key(label).casefold() for label in labels]
    typed = bool(forward or backward)
    along, against = (
        {id_key(value).casefold() for value in (text or "").split(",")}
        for text in ((forward, backward) if typed else (_FORWARD, _BACKWARD))
    )
    signs = np.array([(key in along) - (key in against) for key in keys] + [0])
    if not signs.any() if typed else any(key not in {*along, *against, *_BOTH} for key in keys):
        raise InputError(
            f"{table.where(field)} holds {listing([repr(text_of(label)) for label in labels], 10)}. Set VALUE_FORWARD "
            "and VALUE_BACKWARD to those that mean one way. Any other value then means both ways."
        )
    table.note(f"{np.count_nonzero(signs[codes]):,} of {counted(len(table), 'road')} are one-way.")
    return signs[codes]


def speeds(table: Table, field: str | None, default: float) -> np.ndarray:
    """Each road's speed. An empty or zero one is the ``default``."""
    values = np.zeros(len(table)) if field is None else table.numbers(field, "SPEED_FIELD").values
    if field is not None:
        table.refuse(field, values < 0, values, "negative", "If these mark missing values, empty them.")
    if lacking := int((~(values > 0)).sum()):
        table.note(f"{lacking:,} of {counted(len(table), 'road')} have no speed, and take {default:g} km/h.")
    return np.where(values > 0, values, default)
