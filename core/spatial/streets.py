"""A network of street segments: their directions, and where places join them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..data import Places
from ..data.geometry import EARTH_RADIUS
from ..errors import InputError
from ..inputs import Table, id_key, text_of
from ..runtime import checkpoint, log
from ..wording import counted, listing
from .roads import Roads
from .within_radius import ball_pairs, earth_points, runs

_FORWARD, _BACKWARD = "yes,true,1", "-1,reverse"
_BOTH = ("no", "false", "0", "both", "reversible", "alternating")
_AT_JUNCTION = 5e-5  # km. Rounding must not put a place that is on a junction into a one-way street that leaves it.
_FAR = 1.0  # km from any road
_CANDIDATES_PER_BLOCK = 250_000


@dataclass(eq=False)
class Streets:
    """Straight segments between vertices at ``lon`` and ``lat``.

    Each segment is drawn from its tail to its head, and has a cost and a ``direction`` as ``one_way`` gives it.
    ``access`` is the cost of a km between a place and its street.
    """

    lon: np.ndarray
    lat: np.ndarray
    tails: np.ndarray
    heads: np.ndarray
    costs: np.ndarray
    direction: np.ndarray
    access: float

    def tied(self, origins: Places, destinations: Places) -> Roads:
        """The directed network, with a vertex at the nearest point of any street to each place.

        Such a new vertex inside a segment is a *stop*. A segment with stops gains a chain of pieces, each with its
        share of the cost: one piece that leads to each stop, and one from the last stop to the segment's head::

            tail ---> stop ---> stop ---> head
        """
        spots = earth_points(np.r_[origins.lon, destinations.lon], np.r_[origins.lat, destinations.lat])
        segment, share, km = self._nearest(spots)
        for side, places, gaps in zip(("origin", "destination"), (origins, destinations), np.split(km, [len(origins)])):
            if gaps.max() > _FAR:
                log(
                    f"Over {_FAR:g} km, and up to {gaps.max():,.1f} km, from any road: the {side} "
                    f"{places.names(gaps > _FAR)}. Check that the roads cover all places."
                )
        inner = (share > 0) & (share < 1)
        stops, stop_of_place = np.unique(np.column_stack([segment, share.round(7)])[inner], axis=0, return_inverse=True)
        street, along, new = stops[:, 0].astype(int), stops[:, 1], len(self.lon) + np.arange(len(stops))
        is_first, is_last = np.diff(street, prepend=-1) > 0, np.diff(street, append=len(self.tails)) > 0
        piece_streets = np.r_[street, street[is_last]]
        piece_shares = np.r_[along - np.where(is_first, 0, np.roll(along, 1)), 1 - along[is_last]]
        tails = np.r_[self.tails, np.where(is_first, self.tails[street], new - 1), new[is_last]]
        heads = np.r_[self.heads, new, self.heads[street[is_last]]]
        costs = np.r_[self.costs, piece_shares * self.costs[piece_streets]]
        direction = np.r_[self.direction, self.direction[piece_streets]]
        vertex = np.where(share < 1, self.tails[segment], self.heads[segment])
        vertex[inner] = new[stop_of_place.ravel()]

        forward, backward = direction >= 0, direction <= 0
        return Roads(
            np.r_[tails[forward], heads[backward]],
            np.r_[heads[forward], tails[backward]],
            np.r_[costs[forward], costs[backward]],
            *np.split(vertex, [len(origins)]),
            *np.split(km * self.access, [len(origins)]),
        )

    def _nearest(self, spots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each spot's nearest segment, the share of it that lies before the nearest point, and the km to that.

        A KD-tree holds only points, so each segment is given marks that are at most ``spacing`` apart. The nearest
        segment then has a mark within half a spacing of the distance to the nearest mark, and only segments with such
        a mark are measured. A long segment is a chord below the ground, and its ``depth`` is no part of the way to it.
        """
        vertices = earth_points(self.lon, self.lat)
        starts = vertices[self.tails]
        steps = vertices[self.heads] - starts
        lengths = np.maximum(np.linalg.norm(steps, axis=1), 1e-12)
        spacing = lengths.mean()
        counts = np.ceil(lengths / spacing).astype(int)
        owner = np.repeat(np.arange(len(counts)), counts)
        position = (np.arange(len(owner)) - (counts.cumsum() - counts)[owner] + 0.5) / counts[owner]
        tree = KDTree(starts[owner] + position[:, None] * steps[owner])
        reach = tree.query(spots)[0] + 0.51 * spacing

        found = []
        for part in runs(tree.query_ball_point(spots, reach, return_length=True), _CANDIDATES_PER_BLOCK):
            checkpoint()
            spot, mark = ball_pairs(tree, spots, reach, part)
            segment = owner[mark]
            offset, step, length = spots[spot] - starts[segment], steps[segment], lengths[segment]
            share = np.clip((offset * step).sum(axis=1) / length**2, 0, 1)
            share = np.where(np.minimum(share, 1 - share) * length < _AT_JUNCTION, share.round(), share)
            depth = share * (1 - share) * length**2 / (2 * EARTH_RADIUS)
            km = np.linalg.norm(offset - share[:, None] * step - spots[spot] * (depth / EARTH_RADIUS)[:, None], axis=1)
            order = np.lexsort((segment, km, spot))
            best = order[np.diff(spot[order], prepend=-1) > 0]
            found.append((segment[best], share[best], km[best]))
        segments, shares, gaps = map(np.concatenate, zip(*found, strict=True))
        return segments, shares, gaps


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
    lists = (forward or "", backward or "") if typed else (_FORWARD, _BACKWARD)
    along, against = ({id_key(value).casefold() for value in text.split(",")} for text in lists)
    signs = np.array([(key in along) - (key in against) for key in keys] + [0])
    understood = signs.any() if typed else set(keys) <= {*along, *against, *_BOTH}
    if not understood:
        raise InputError(
            f"{table.where(field)} holds {listing([repr(text_of(label)) for label in labels], 10)}. Set VALUE_FORWARD "
            "and VALUE_BACKWARD to those that mean one way. Any other value then means both ways."
        )
    table.note(f"{np.count_nonzero(signs[codes]):,} of {counted(len(table), 'road')} are one-way.")
    return signs[codes]
