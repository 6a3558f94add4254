"""A log-linear problem: which pairs count, which terms they have, and which places have effects of their own.

For origin i, destination j and period t, the linear predictor eta = log E[flow] is

    eta = u[:, t, i] . theta_u + v[:, t, j] . theta_v + z[:, i, j] . theta_z + a[t, i] + b[t, j] + slope[k] z[0, i, j]

u, v and z are the values of the origin, destination and pair terms, and theta holds their coefficients in that order.
a and b are the place effects (fixed effects), which a constrained side has in place of its terms. z[0] is the decay
term. With local decay, each place k of one side has a slope, which is its departure from the common decay.

Sides are numbered: 0 for origins and 1 for destinations.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from ...data import SIDES, PairTable, PeriodFlows, Predictor, Snapshot
from ...data.snapshot import BLOCK
from ...runtime import checkpoint, parallel
from .blocks import PairBlock, PeriodGroup
from .terms import Terms

R = TypeVar("R")
BySide = Sequence[np.ndarray]  # an array for the origins, then one for the destinations

MAX_CACHED_BYTES = 400e6  # of pair terms held between passes; the rest are computed again
MAX_SMALL_PAIRS = 300_000  # Up to this size a pass is so cheap that no short cut is taken.


class Tolerance(NamedTuple):
    """A tolerance that is looser for a large problem, where every further pass is costly."""

    small: float
    large: float

    def of(self, design: Design) -> float:
        """The tolerance for one problem."""
        return self.small if design.is_small else self.large


@dataclass(frozen=True)
class Point:
    """A value for every parameter: the parameters themselves, a step in them, or a gradient."""

    theta: np.ndarray
    effects: BySide  # period by place
    slopes: np.ndarray  # by place of the local side

    def moved(self, step: Point, length: float = 1.0) -> Point:
        """This point plus ``length`` times ``step``."""
        effects = [mine + length * theirs for mine, theirs in zip(self.effects, step.effects, strict=True)]
        return Point(self.theta + length * step.theta, effects, self.slopes + length * step.slopes)

    def dot(self, other: Point) -> float:
        """The inner product with another point."""
        mine, theirs = ([point.theta, *point.effects, point.slopes] for point in (self, other))
        return float(sum((first * second).sum() for first, second in zip(mine, theirs, strict=True)))


@dataclass(eq=False)
class Design:
    """All that a pass over the pairs needs, except for the parameters.

    ``place_terms`` (by side) and ``pair_terms`` are slices of theta, and ``decay_term`` is the position of z[0] in it.
    """

    groups: list[PeriodGroup]
    flows: list[PairTable]  # by period
    totals: BySide  # period by place
    active: BySide  # period by place: whether the place takes part in the fit
    place_values: BySide  # u and v: term by period by place
    has_effects: tuple[bool, bool]
    local_side: int | None = None  # the side whose places have their own slope of the decay term
    free_slopes: np.ndarray | None = None  # by place of that side: whether its slope is fitted
    runs: list[slice] = field(default_factory=list)  # the runs of origins that make the blocks

    def __post_init__(self) -> None:
        u, v, z = len(self.place_values[0]), len(self.place_values[1]), len(self.groups[0].terms)
        self.place_terms, self.pair_terms = [slice(0, u), slice(u, u + v)], slice(u + v, u + v + z)
        self.decay_term, self.term_count = u + v, u + v + z
        self.shift = self.groups[0].shift
        self.effect_sides = [side for side in (0, 1) if self.has_effects[side]]
        self.slope_count = self.active[self.local_side or 0].shape[1]
        self.size = sum(group.size for group in self.groups)
        self.is_small = self.size <= MAX_SMALL_PAIRS
        if not self.runs:
            # With many periods the sums by destination outweigh a block of few origins.
            widest = max(self.groups, key=lambda group: group.size)
            self.runs = widest.observed.snapshot.runs(BLOCK * min(4, 1 + len(widest.periods) // 3))

    def zero(self) -> Point:
        """The point at which every parameter is 0."""
        return Point(np.zeros(self.term_count), [np.zeros(a.shape) for a in self.active], np.zeros(self.slope_count))

    def place_part(self, point: Point, side: int) -> np.ndarray:
        """One side's part of the linear predictor, by period and place: -inf where a place takes no part."""
        own = np.einsum("k,ktn->tn", point.theta[self.place_terms[side]], self.place_values[side]) + point.effects[side]
        return np.where(self.active[side], own, -np.inf)

    def pair_part(self, point: Point, block: PairBlock) -> np.ndarray:
        """A new array of the pair terms' part of the linear predictor: -inf on unusable pairs."""
        theta = point.theta[self.pair_terms].tolist()
        if self.local_side is not None:
            theta[0] = theta[0] + block.broadcast(self.local_side, point.slopes)
        eta = block.z[0] * theta[0] if theta else np.zeros(block.shape, block.dtype)
        for values, coefficient in zip(block.z[1:], theta[1:], strict=True):
            if values.dtype == bool:
                eta[values] += coefficient
            else:
                eta += values * coefficient
        if block.offset is not None:
            eta += block.offset
        return block.fill_unusable(eta, -np.inf)

    def eta(self, point: Point, place_parts: BySide, block: PairBlock, period: int) -> np.ndarray:
        """A new array of the whole linear predictor in one period, given the ``place_part`` of each side."""
        eta = self.pair_part(point, block)
        for side in (0, 1):
            eta += block.broadcast(side, place_parts[side][period])
        return eta

    def each(self, work: Callable[..., R], items: Sequence) -> Iterator[R]:
        """``work`` on the items in order, on threads where that pays."""
        checkpoint()
        return map(work, items) if self.is_small else parallel(work, items, progress=True)

    def map(self, work: Callable[[PeriodGroup, PairBlock], R]) -> Iterator[R]:
        """``work`` on every block."""
        items = [(group, rows) for group in self.groups for rows in self.runs]
        return self.each(lambda item: work(item[0], item[0].block(item[1])), items)

    def with_shift(self, shift: float) -> Design:
        """This problem with another shift in its decay."""
        return replace(self, groups=[group.with_shift(shift) for group in self.groups])

    def on_runs(self, runs: list[slice]) -> Design:
        """This problem on some runs of its origins."""
        chosen = np.zeros(self.active[0].shape[1], bool)
        for rows in runs:
            chosen[rows] = True
        parts = [[flows.rows(rows) for rows in runs] for flows in self.flows]
        arrivals = np.array([sum(part.by_destination() for part in period) for period in parts])
        active = self.active[0] & chosen, self.active[1] & ((arrivals > 0) | (not self.has_effects[1]))
        return replace(self, runs=runs, totals=(self.totals[0] * chosen, arrivals), active=active)


def lay_out(
    observed: list[PeriodFlows],
    terms: Terms,
    has_effects: tuple[bool, bool],
    shared: bool,
    offsets: Sequence[Predictor] = (),
) -> Design:
    """The design of ``terms`` on some periods' flows. A place with an effect and no flow takes no part.

    With ``shared``, periods that have the same pairs form one group. ``offsets``, if given, has one for each period.
    """
    groups = []
    for periods in alike_periods(observed) if shared and not offsets else [[index] for index in range(len(observed))]:
        first = observed[periods[0]]
        snapshot = first.snapshot if len(periods) == 1 else _union([observed[index].snapshot for index in periods])
        offset = offsets[periods[0]] if offsets else None
        groups.append(PeriodGroup(replace(first, snapshot=snapshot), periods, terms.pair, terms.shift, offset))
    size = sum(group.size for group in groups)
    for group in groups:
        pair_bytes = 8 * (len(terms.pair) + bool(offsets) + 2 * (not group.is_grid)) + 1
        group.cache_room = int(MAX_CACHED_BYTES / pair_bytes * group.size / max(size, 1))
    totals, active, values = [], [], []
    for side, own in zip(SIDES, has_effects, strict=True):
        totals.append(np.array([period.totals(side) for period in observed]))
        active.append(totals[-1] > 0 if own else np.array([period.snapshot.side(side).exists for period in observed]))
        values.append(np.stack([terms.place_values(period.snapshot, side) for period in observed], axis=1))
    return Design(groups, [period.flows for period in observed], totals, active, values, has_effects)


def alike_periods(observed: list[PeriodFlows]) -> list[list[int]]:
    """The positions of the periods, in groups whose usable pairs differ only by the places that exist."""
    alike: dict[Hashable, list[int]] = {}
    for index, period in enumerate(observed):
        alike.setdefault(period.usable_key(), []).append(index)
    return list(alike.values())


def _union(snapshots: list[Snapshot]) -> Snapshot:
    """The first snapshot, with every place that exists in any."""
    origins, destinations = (
        replace(snapshots[0].side(side), exists=np.any([snapshot.side(side).exists for snapshot in snapshots], axis=0))
        for side in SIDES
    )
    return replace(snapshots[0], origins=origins, destinations=destinations)
