"""Compares places' totals like for like: without the effect of places that opened or closed in between.

An interval is for a place that stays open, so an opening or a closure must not count as an error of a forecast.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..data import SIDES, PeriodFlows, Places
from ..fitting.closures import log_chance_of_stopping

RECENT_PERIODS = 37  # Three years of months show each season's change three times.
MAX_CHANCE_OF_SILENCE = 0.01  # A place whose lack of flow is less likely than this was shut.

BySide = dict[str, np.ndarray]


class Outcomes(NamedTuple):
    """The predicted and the observed values of the same pairs, or of the same places' totals."""

    predicted: np.ndarray
    observed: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Outcomes]) -> Outcomes:
        """The outcomes of several tests as one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def relative_error(self) -> float:
        """sum(|predicted - observed|) / sum(observed), also known as the weighted absolute percentage error."""
        return float(np.abs(self.predicted - self.observed).sum() / max(self.observed.sum(), 1e-300))

    @property
    def log_bias(self) -> float:
        """log(observed sum / predicted sum), or 0 if either sum is 0."""
        predicted, observed = map(np.sum, self)
        return float(np.log(observed / predicted)) if predicted > 0 and observed > 0 else 0.0

    @property
    def log_ratios(self) -> np.ndarray:
        """log(observed / predicted) of each value, or NaN where either is 0."""
        both = (self.predicted > 0) & (self.observed > 0)
        return np.log(np.divide(self.observed, self.predicted, out=np.full(len(both), np.nan), where=both))

    def scaled(self, log_factor: float) -> Outcomes:
        """These outcomes with the predictions multiplied by exp(``log_factor``)."""
        return Outcomes(self.predicted * np.exp(log_factor), self.observed)

    def by_place(self, place: np.ndarray, places: int) -> Outcomes:
        """The sums of pairs' values, given each pair's ``place`` and the number of ``places``."""
        return Outcomes(*(np.bincount(place, values, places) for values in self))


class Change(NamedTuple):
    """How places' totals changed from one period to the next. The earlier totals stand as the predicted ones."""

    start: float  # the earlier period's time
    end: float
    totals: dict[str, Outcomes]  # by side


def recent_changes(observed: list[PeriodFlows]) -> list[Change]:
    """The changes between the latest periods, in time order, over the pairs whose flow is known in both."""
    changes = []
    for before, after in pairwise(observed[-RECENT_PERIODS:]):
        stayed = stayed_open(before, after)
        earlier, later = _totals(before, after, stayed), _totals(after, before, stayed)
        totals = {}
        for side in SIDES:
            with_stayers, with_all = map(Outcomes, earlier[side], later[side])
            totals[side] = like_for_like(with_stayers, with_all, stayed[side])
        changes.append(Change(before.snapshot.time, after.snapshot.time, totals))
    return changes


def _totals(period: PeriodFlows, other: PeriodFlows, stayed: BySide) -> dict[str, list[np.ndarray]]:
    """By side, the totals of ``period`` over the pairs of places that stayed open, and then with all the others too."""
    pairs, flows = period.snapshot.pairs(period.flows), period.flows.values
    both_stayed = stayed["origin"][pairs.i] & stayed["destination"][pairs.j]
    is_known = other.usable_from_other_period(pairs)
    parts = flows * (is_known & both_stayed), flows * (is_known | ~both_stayed)
    return {side: [np.bincount(pairs.end(side), part, len(stayed[side])) for part in parts] for side in SIDES}


def stayed_open(before: PeriodFlows, after: PeriodFlows) -> BySide:
    """By side, the places that neither opened nor closed between two periods. An opening is a closure in reverse."""
    return {side: ~_closed(before, after, side) & ~_closed(after, before, side) for side in SIDES}


def _closed(before: PeriodFlows, after: PeriodFlows, side: str) -> np.ndarray:
    """The places that are not listed or observed ``after``, or whose flow has stopped too abruptly to be chance."""
    silent = (before.totals(side) > 0) & (after.totals(side) == 0)
    if silent.any():
        silent &= log_chance_of_stopping(before.flows, after, side) < np.log(MAX_CHANCE_OF_SILENCE)
    return np.asarray(silent | after.unobserved_places(side) | ~after.snapshot.side(side).exists)


def has_masses_of(places: Places, earlier: Places) -> bool:
    """Whether most of ``places`` still have their ``earlier`` mass."""
    same = places.mass == places.align(earlier.keys, earlier.mass)
    return bool(2 * same[places.exists].sum() > places.exists.sum())


def like_for_like(with_stayers: Outcomes, with_all: Outcomes, stayed: np.ndarray) -> Outcomes:
    """The totals of one side's places that ``stayed`` open. The others get 0.

    When a destination closes, an origin's flow to it may end, or go elsewhere. If it ends, the origin's total with the
    places that stayed is undisturbed. If it goes elsewhere, its total with all places is. So each place gets whichever
    of the two has the smaller error.
    """
    use_all = np.abs(with_all.observed - with_all.predicted) < np.abs(with_stayers.observed - with_stayers.predicted)
    return Outcomes(*(np.where(use_all & stayed, *values) for values in zip(with_all, with_stayers, strict=True)))


def common_error(totals: dict[str, Outcomes]) -> float:
    """The log error that all flows share. The sides differ only by openings and closures, so the smaller is taken."""
    return min((totals[side].log_bias for side in SIDES), key=abs)
