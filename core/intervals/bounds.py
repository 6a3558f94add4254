"""Chooses the held-out errors for an interval: past forecasts for known places, and held-out places for new ones."""

from __future__ import annotations

from copy import copy
from functools import reduce

import numpy as np

from ..data import SIDES, Snapshot
from ..errors import InputError
from ..inputs import Geography
from .changes import has_masses_of
from .counting import chance_bounds
from .errors import RANDOM_WALK, HeldOutErrors, IntervalErrors
from .quantiles import MAX_LOG_RATIO, Bounds

UNTESTED_DRIFT = 0.6  # how far a known place's total drifts after a single period, as a share of the common shock


class Intervals:
    """The intervals of one forecast: that of ``snapshot``, by a model that was fitted on ``geography``.

    ``unseen`` marks, by side, the new places: those that the model was not fitted on. The rules are:

    - Known places get the widest own errors of the forecasts that were tested at this lead or a shorter one. A longer
      lead is never surer than a shorter one, though it may seem so because it was tested on fewer dates.
    - Past a tested lead, those errors grow by a power of lead / tested lead.
    - A new place and its pairs get the errors of held-out places, widened to hold those of the forecasts.
    - If no forecast was tested, every place gets the errors of held-out places, but for the next rule.
    - A forecast may start from the flows of a single period. A known place's total then has the error of a count, and
      is taken to drift by a share of the common shock. A known pair has at least the error of a count, and its upper
      bound allows for flow that the period missed.
    - The common shock is added to all of these.
    - If nothing was tested, the bounds are NaN.
    """

    def __init__(
        self,
        errors: IntervalErrors,
        level: float,
        geography: Geography,
        snapshot: Snapshot,
        unseen: dict[str, np.ndarray],
        pivot: bool = False,
    ) -> None:
        timeline = geography.timeline
        lead = snapshot.step - timeline.last_step if errors.whole_leads else timeline.lead(snapshot)
        self.level, self.lead, self.unseen = level, lead if lead > 0 else 1, unseen
        self._new_places = errors.new_places
        forecast = errors.persistence if pivot else errors.forecast
        if not pivot and errors.with_old_masses and lead > 0 and _has_old_masses(snapshot, geography):
            forecast = errors.with_old_masses
        self._forecasts = [tested for tested in forecast.by_lead if tested.lead <= self.lead] or forecast.by_lead[:1]
        self._lead_exponents = forecast.lead_exponents
        self._volatility = {side: each.of(snapshot.side(side)) for side, each in forecast.volatility.items()}
        self._shock = forecast.shock.margin(level, self.lead) if forecast.shock else 0.0
        self._flow_unit, self._missed_flow = forecast.flow_unit, forecast.missed_flow
        self._drift = UNTESTED_DRIFT * self._shock if forecast.flow_unit else 0.0  # as a margin in logs

    @property
    def tested_forecast(self) -> HeldOutErrors | None:
        """The errors of past forecasts at the longest lead that these intervals use, if any were tested."""
        return self._forecasts[-1] if self._forecasts else None

    def given_overall_total(self) -> Intervals:
        """A copy for flows that were scaled to given totals, and so cannot all rise or fall together."""
        intervals = copy(self)
        intervals._shock = 0.0
        return intervals

    def pairs(self, i: np.ndarray, j: np.ndarray, predicted: np.ndarray) -> Bounds:
        """The bounds of the flows from origins ``i`` to destinations ``j``."""
        fallback_side = "destination" if "destination" in self._new_places else "origin"
        lower, upper = self._known_bounds("pairs", predicted, fallback_side)
        if self._flow_unit:
            _, with_missed = self._known_bounds("pairs", predicted + self._missed_flow, fallback_side)
            lower, upper = _envelope([(lower, upper), chance_bounds(predicted, self._flow_unit, self.level)])
            upper = np.maximum(upper, with_missed)
        for side, place in zip(SIDES, (i, j), strict=True):
            new = np.flatnonzero(self.unseen[side][place])
            bounds = self._new_bounds("pairs", predicted[new], side)
            lower[new], upper[new] = _envelope([(lower[new], upper[new]), bounds]) if self._forecasts else bounds
        return _widened(predicted, (lower, upper), self._shock)

    def totals(self, side: str, predicted: np.ndarray, squared_margins: Bounds | None = None) -> Bounds:
        """The bounds of the totals of a side's places.

        A known place's total is less sure if some of its flow is with new places, which past forecasts do not show. A
        margin is the distance from a prediction to its bound, and ``squared_margins`` holds each place's sums of
        squared margins, below and above, over its pairs with new places. They are added as independent errors::

            margin = sqrt(forecast margin² + squared_margins)
        """
        lower, upper = self._known_bounds(side, predicted, side)
        if self._flow_unit and self._drift:
            lower, upper = _widened(predicted, chance_bounds(predicted, self._flow_unit, self.level), self._drift)
        elif not self._forecasts:
            return _widened(predicted, (lower, upper), self._shock)
        if side in self._volatility:
            below, above = _log_margins(predicted, (lower, upper)) * self._volatility[side]
            lower, upper = _at_log_margins(predicted, below, above, upper)
        new = np.flatnonzero(self.unseen[side])
        new_bounds = _envelope([(lower[new], upper[new]), self._new_bounds(side, predicted[new], side)])
        if squared_margins is not None and np.any(squared_margins):
            below, above = squared_margins
            lower = np.maximum(predicted - np.sqrt(np.square(predicted - lower) + below), 0)
            upper = predicted + np.sqrt(np.square(upper - predicted) + above)
        lower[new], upper[new] = new_bounds
        return _widened(predicted, (lower, upper), self._shock)

    def of_new_places(self, side: str, predicted: np.ndarray) -> Bounds:
        """The bounds of totals by the errors of held-out places alone."""
        return self._new_bounds(side, predicted, side)

    def _known_bounds(self, of: str, predicted: np.ndarray, fallback_side: str) -> Bounds:
        """The bounds from past forecasts, or if there are none, from held-out places of ``fallback_side``."""
        tables = [table for errors in self._forecasts if (table := errors.quantiles(of))]
        if not tables:
            return self._new_bounds(of, predicted, fallback_side)
        widening = max(self.lead / self._forecasts[-1].lead, 1) ** self._lead_exponents.get(of, RANDOM_WALK)
        return _envelope([table.bounds(predicted, self.level, widening) for table in tables])

    def _new_bounds(self, of: str, predicted: np.ndarray, side: str) -> Bounds:
        """The bounds from held-out places of ``side``."""
        if side in self._new_places and (table := self._new_places[side].quantiles(of)):
            return table.bounds(predicted, self.level)
        return np.full(len(predicted), np.nan), np.full(len(predicted), np.nan)

    def notes(self) -> list[str]:
        """Sentences that tell the user where the intervals come from."""
        notes = []
        if tested := self.tested_forecast:
            notes.append(
                f"The {self.level * 100:g}% intervals come from held-out forecasts {tested.lead:.3g} period(s) ahead, "
                f"which scored a CPC of {tested.cpc:.3f}. They are for places that stay open."
            )
            if self.lead > tested.lead:
                notes.append(f"A lead of {self.lead:.3g} periods was not tested, so the intervals are widened for it.")
        elif self._drift:
            notes.append(
                f"No forecast was tested, since that takes flows of two periods. The {self.level * 100:g}% intervals "
                "of known places' totals assume that each may also change by itself, a little less than all flows "
                "may together. Those of pairs are as wide as for a place that the model has not seen."
            )
        elif self._new_places:
            notes.append(
                f"No forecast was tested, since that takes flows of two periods. The {self.level * 100:g}% intervals "
                "are those of a place that the model has not seen."
            )
        else:
            notes.append("The model has no held-out errors, so lower and upper are empty.")
        if self._shock and (self._forecasts or self._new_places):
            fall, rise = -np.expm1(-self._shock), np.expm1(min(self._shock, MAX_LOG_RATIO))
            notes.append(
                f"They allow for all flows together being {fall:.1%} lower or {rise:.1%} higher than forecast."
            )
        return notes + [self.new_place_note(side) for side in SIDES if self.unseen[side].any()]

    def new_place_note(self, side: str) -> str:
        """A sentence on how well held-out places of one side were predicted."""
        errors = self._new_places.get(side)
        if errors is None or side not in errors.total_quantiles:
            return f"The model was never tested on a new {side}, so a new {side}'s total has no range."
        pairs = "" if errors.pair_quantiles is None else f", and their flows scored a CPC of {errors.cpc:.3f}"
        return (
            f"The range of a new {side} comes from {errors.total_quantiles[side].count:,} {side}s that were held out. "
            f"Their totals were off by {errors.total_error[side]:.0%} on average{pairs}."
        )


def _has_old_masses(snapshot: Snapshot, geography: Geography) -> bool:
    """Whether most places of both sides have only the masses of an earlier period, carried forward."""
    period = geography.timeline.parse(snapshot.period)

    def is_old(side: str) -> bool:
        layer = geography.side(side)
        previous = next((each for each in layer.periods[::-1] if period and each.start < period.start), None)
        return has_masses_of(snapshot.side(side), layer.at(previous))

    return all(map(is_old, SIDES))


def _widened(predicted: np.ndarray, bounds: Bounds, margin: float) -> Bounds:
    """``bounds`` with an independent error added. In logs, their margin becomes sqrt(their margin² + ``margin``²)."""
    if not margin:
        return bounds
    below, above = np.hypot(_log_margins(predicted, bounds), margin)
    return _at_log_margins(predicted, below, above, bounds[1])


def _log_margins(predicted: np.ndarray, bounds: Bounds) -> np.ndarray:
    """|log(bound / predicted)|, in a row for each bound. It is infinite for a lower bound of 0."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.abs(np.log(np.array(bounds) / np.where(predicted > 0, predicted, 1))))


def _at_log_margins(predicted: np.ndarray, below: np.ndarray, above: np.ndarray, at_zero: np.ndarray) -> Bounds:
    """The bounds that lie at these margins, in logs. A prediction of 0 keeps its upper bound, ``at_zero``."""
    upper = predicted * np.exp(np.minimum(above, MAX_LOG_RATIO))
    return predicted * np.exp(-below), np.where(predicted > 0, upper, at_zero)


def _envelope(intervals: list[Bounds]) -> Bounds:
    """The narrowest bounds that hold all of ``intervals``. They are NaN wherever one of those is."""
    lowers, uppers = zip(*intervals, strict=True)
    return reduce(np.minimum, lowers), reduce(np.maximum, uppers)


def check_level(level: float) -> None:
    """Refuse a level that is not between 0 and 1."""
    if not 0 < level < 1:
        raise InputError(f"LEVEL is {level:g}, but must be between 0 and 1: 0.9 gives 90% intervals.")
