"""Where the names on a map stand. All is in pixels, and a box is its left, bottom, right and top."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .text import MAX_NAME, shortened, text_width

LINE_HEIGHT = 15
_MAX_WIDTH, _MAX_LINES = 210, 3  # of a label, which is then less than half as wide as a map
_GAPS = (2, 12, 24, 40, 56, 72, 90, 110, 130)  # how far from its circle a label may stand
# Where it may stand, best first: to the right (1) or left (-1) of its place, and above (1) or below (-1) it.
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
# A label goes this much farther to keep clear of a named place, of any other circle, and of a line through a name.
_COST_OF_NAMED, _COST_OF_OTHER, _COST_OF_CROSSING = 100, 25, 200
_LEADER_STEPS = np.linspace(0, 1, 12)  # A leader is tested at these points, which are closer than a label is high.


class Label(NamedTuple):
    """A name's ``lines`` of text, each with its position, and the two ends of any ``leader`` line to its place."""

    lines: list[str]
    positions: np.ndarray
    alignment: str  # left, center or right
    leader: np.ndarray | None


def boxes_around(centres: np.ndarray, half: np.ndarray | float) -> np.ndarray:
    """The boxes that reach ``half`` a width and height from some centres."""
    return np.hstack([centres - half, centres + half])


def arranged(
    names: Sequence[str], circles: np.ndarray, others: np.ndarray, reserved: np.ndarray, size: tuple[float, float]
) -> list[Label | None]:
    """Each name near its box in ``circles``, where it covers no other name, and as few circles as it can.

    ``others`` are the boxes of the circles with no name, and ``reserved`` is one that must stay clear. A name that has
    to stand farther off gets a leader. It is None only if the map, of this ``size``, is full of names.
    """
    gaps, sides = np.repeat(_GAPS, len(_SIDES)), np.tile(_SIDES, (len(_GAPS), 1))
    directions = sides / np.hypot(*sides.T)[:, None]
    taken, leaders = reserved[None], np.empty((0, 4))
    labels: list[Label | None] = []
    for lines, circle in zip(map(_lines, names), circles, strict=True):
        centre, radius = (circle[:2] + circle[2:]) / 2, (circle[2] - circle[0]) / 2
        half = np.array([max(map(text_width, lines), default=0), LINE_HEIGHT * len(lines)]) / 2
        rims, anchors = centre + directions * radius, centre + directions * (radius + gaps[:, None])
        boxes = boxes_around(anchors + sides * half, half)
        is_free = (boxes >= 0).all(axis=1) & (boxes[:, 2:] <= size).all(axis=1) & (_overlaps(boxes, taken) == 0)
        if not is_free.any():
            labels.append(None)
            continue
        along = np.array([boxes_around(rims + step * (anchors - rims), 0) for step in _LEADER_STEPS])
        crosses = np.any([_overlaps(boxes, leaders), *(_overlaps(points, taken) for points in along)], axis=0)
        cost = gaps + _COST_OF_NAMED * _overlaps(boxes, circles) + _COST_OF_OTHER * _overlaps(boxes, others)
        best = np.where(is_free, cost + _COST_OF_CROSSING * crosses, np.inf).argmin()
        taken, leaders = np.vstack([taken, boxes[best]]), np.vstack([leaders, along[:, best]])
        is_unclear = gaps[best] > _GAPS[0] or _overlaps(circle[None], circles)[0] > 1
        rows = boxes[best, 3] - (np.arange(len(lines)) + 0.5) * LINE_HEIGHT
        positions = np.column_stack([np.full(len(lines), anchors[best, 0]), rows])
        leader = np.array([rims[best], anchors[best]]) if is_unclear else None
        labels.append(Label(lines, positions, ("center", "left", "right")[sides[best, 0]], leader))
    return labels


def _lines(name: str) -> list[str]:
    """A name on a few short lines."""
    name = " ".join(name.split())
    letters = int(len(name) * _MAX_WIDTH / max(text_width(name), 1)) or 1
    return textwrap.wrap(shortened(name, min(MAX_NAME, _MAX_LINES * letters)), letters)


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the ``others`` each box overlaps."""
    left, bottom, right, top = boxes.T[:, :, None]
    meet = (others[:, 0] < right) & (others[:, 1] < top) & (others[:, 2] > left) & (others[:, 3] > bottom)
    return np.asarray(meet.sum(axis=1))
