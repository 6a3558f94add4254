"""How much a destination counts at each distance: WEIGHTS and their values, or the decay of a saved model."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ...report.text import exact, listed, number
from ...spatial.access import Weighting
from ...spatial.near_pairs import NearPairs
from ...whatif.pull import PullModel, factor

# A distance that passes a limit by less than this share of it lies on the limit, but for rounding.
LIMIT_SLACK = 1 + 1e-9
NEGLIGIBLE = 1e-80  # A smaller weight is 0. Supply divided by its square could overflow.
BANDWIDTHS_IN_CATCHMENT = 3  # By default the Gaussian weight falls to exp(-3² / 2), or about 1%, at WITHIN.
USUAL_STEPS = (1.0, 0.68, 0.22)  # for three rings of equal width, as is usual in the enhanced two-step method
VALUE_OF = {"gaussian": "BANDWIDTH", "exponential": "DECAY_VALUE", "steps": "STEPS"}

Steps = str | Mapping[float, float]


@dataclass(frozen=True)
class Weights:
    """A weight for each pair in reach, and 0 for the others. Only pairs ``within`` the catchment are in reach."""

    curve: Weighting | None  # None gives 1
    words: Callable[[str], str]  # describes the curve, given the unit of distance
    within: float | None

    def __call__(self, pairs: NearPairs) -> np.ndarray:
        if self.curve is None:
            return pairs.in_reach.astype(float)
        weights = self.curve(pairs)
        weights *= pairs.in_reach & (weights > NEGLIGIBLE)
        return weights


def model_weights(pull: PullModel, within: float | None) -> Weights:
    """The decay by which a saved model's scenarios move flow. A zero distance is treated as that model treats it."""

    def curve(pairs: NearPairs) -> np.ndarray:
        weights = np.zeros(pairs.in_reach.shape)
        weights[pairs.in_reach] = factor(pull.of_cost(pairs.listed()))
        return weights

    return Weights(curve, lambda unit: f"{pull.describe_decay(unit)}, which is the saved model's decay", within)


def typed_weights(
    form: str, within: float | None, bandwidth: float | None, decay_value: float | None, steps: Steps | None
) -> Weights:
    """The weights of a ``form`` among ``options.WEIGHTS``. Values that are left out follow from ``within``."""
    for (own_form, name), value in zip(VALUE_OF.items(), (bandwidth, decay_value, steps), strict=True):
        if value is not None and form != own_form:
            raise InputError(f"{name} is for WEIGHTS={own_form}, but WEIGHTS is {form}. Set that, or leave it out.")
        if value is None and form == own_form and within is None:
            raise InputError(f"WEIGHTS={form} needs {name}, or WITHIN to derive it from.")
    catchment = within or math.nan
    if form == "gaussian":
        return _gaussian(catchment / BANDWIDTHS_IN_CATCHMENT if bandwidth is None else bandwidth, within)
    if form == "exponential":
        return _exponential(BANDWIDTHS_IN_CATCHMENT**2 / 2 / catchment if decay_value is None else decay_value, within)
    if form == "steps":
        rings = {catchment * at / len(USUAL_STEPS): weight for at, weight in enumerate(USUAL_STEPS, 1)}
        return _stepped(rings if steps is None else steps, within)
    return Weights(None, lambda _: "", within)


def _gaussian(bandwidth: float, within: float | None) -> Weights:
    """w = exp(-d² / (2 × bandwidth²))."""
    if not 0 < bandwidth < math.inf:
        raise InputError(f"BANDWIDTH is {bandwidth:g}, but must be above zero. It is in km, or the unit of the costs.")
    return Weights(
        lambda pairs: np.exp(np.square(pairs.distance) * (-0.5 / bandwidth / bandwidth)),
        lambda unit: f"a Gaussian curve with a bandwidth of {number(bandwidth)} {unit}",
        within,
    )


def _exponential(rate: float, within: float | None) -> Weights:
    """w = exp(-|rate| × d)."""
    if not math.isfinite(rate):
        raise InputError(f"DECAY_VALUE is {rate}, but must be a number.")
    return Weights(
        lambda pairs: np.exp(-abs(rate) * pairs.distance), lambda unit: f"exp({number(-abs(rate))} × {unit})", within
    )


def _stepped(steps: Steps, within: float | None) -> Weights:
    """A weight up to each limit, and 0 beyond the last, which is the catchment unless that is given."""
    limits, weights = _parsed(steps)
    edges, levels = limits * LIMIT_SLACK, np.append(weights, 0.0)
    return Weights(
        lambda pairs: levels[np.searchsorted(edges, pairs.distance)],
        lambda unit: listed(f"{exact(w)} up to {number(d)} {unit}" for d, w in zip(limits, weights, strict=True)),
        within or float(limits[-1]),
    )


def _parsed(steps: Steps) -> np.ndarray:
    """Two rows: the limits in ascending order, and their weights."""
    example = "such as 10:1, 20:0.68, 30:0.22"
    try:
        parts: Iterable[Any] = (
            (part.split(":") for part in steps.replace(";", ",").split(","))
            if isinstance(steps, str)
            else dict(steps).items()
        )
        table = np.array(sorted((float(limit), float(weight)) for limit, weight in parts)).T
        limits, weights = table
    except (TypeError, ValueError) as error:
        raise InputError(
            f"STEPS is {steps!r}, but must be distances and their weights, with a point as the decimal mark, {example}."
        ) from error
    if not (np.isfinite(table).all() and (np.diff(limits, prepend=0) > 0).all() and weights[0] > 0 <= weights.min()):
        raise InputError(f"STEPS is {steps!r}, but needs distinct distances above zero, and no weight below zero.")
    if (np.diff(weights) > 0).any():
        raise InputError(f"STEPS is {steps!r}, whose weights rise with distance. Write distance:weight, {example}.")
    return table
