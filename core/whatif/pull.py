"""Pull: how attractive a destination is to an origin, given its mass and the cost of getting there.

An origin shares its flow among the destinations in proportion to their pull, as in Huff's model. A scenario uses pull
to say how flows react to an edit, whatever the saved model is. A learned model could answer that a larger or nearer
destination draws less, and pull never does.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ..data import Pairs, Places
from ..data.geometry import SAME_SPOT
from ..errors import NotApplicableError
from ..inputs.flowdata import FlowData
from ..models.gravity import Gravity
from ..models.solver.decay import DECAY_TERMS, POWER, RATE, DecayCurve, decay_cost
from ..models.solver.short_trips import ShortTrips
from ..report.text import number
from ..stored import Stored, file_keys

LOG_LIMIT = 200.0  # Keeps any product of a few factors finite and above zero.
ROUNDING = 1e-7  # A value that changes by less than this share of itself has only been saved in another format.
INVERSE_DISTANCE = "pull is taken to fall as 1 / distance"


@dataclass(eq=False)
class PullModel(Stored):
    """The terms of a production-constrained gravity model. The pull of destination k on origin i is::

        p_ik = mass_k ** α × f(cost_ik) × exp(the sum of slope × value over any other terms)

    f is ``decay``, which never rises with cost, and α is ``mass_exponent``, which is never negative.
    """

    FILE_KEYS = file_keys("decay slopes short_trips", mass="mass_exponent", cautions="warnings")

    mass_exponent: float
    decay: DecayCurve
    slopes: dict[str, float] = field(default_factory=dict)  # by the name of the term
    warnings: dict[str, str] = field(default_factory=dict)  # under "mass" or "decay": why that is not as estimated
    short_trips: ShortTrips | None = None  # what bounds a fitted decay near zero

    @classmethod
    def fit(cls, data: FlowData, decay: str | None = None) -> PullModel:
        """Estimate the terms from observed flows. With no ``decay``, the form that fits best is taken.

        A mass exponent or a decay of the wrong sign becomes 0. If the flows cannot tell them, they are 1 and -1.
        """
        try:
            gravity = pull_gravity(decay).shared_fit(data)
            slopes = {str(term): float(value) for term, value in gravity.coefficients_["estimate"].dropna().items()}
            curve, short_trips = DecayCurve.of(slopes, gravity.terms_.shift), gravity.support_.short_trips
        except NotApplicableError:
            slopes, curve, short_trips = {}, DecayCurve(), None
        if decay == "combined" and curve.power * curve.rate < 0:  # Such a curve rises somewhere.
            return cls.fit(data)
        mass_term = f"destination:{data.snapshot.destinations.mass_name}"
        mass = slopes.pop(mass_term, math.nan)
        warnings = {}
        if not math.isfinite(mass):
            warnings["mass"] = "The flows cannot tell the effect of mass, so a destination's pull follows its mass."
            mass = 1.0
        elif mass < 0:
            warnings["mass"] = (
                f"In the flows, larger destinations draw less (exponent {mass:.3g}). A scenario does not take that as "
                "cause and effect: a destination's mass makes no difference here. Fit the model with another mass."
            )
        if POWER not in slopes and RATE not in slopes:
            warnings["decay"] = f"The flows cannot tell the effect of distance, so {INVERSE_DISTANCE}."
            curve, short_trips = DecayCurve(power=-1.0), None
        elif min(curve.power, curve.rate) >= 0:
            warnings["decay"] = (
                f"In the flows, farther destinations draw more (slope {curve.power or curve.rate:.3g}). A scenario "
                "does not take that as cause and effect: distances and costs make no difference here. Check the costs."
            )
            short_trips = None
        elif short_trips is not None and short_trips.guide.power > 0:
            short_trips = replace(short_trips, guide=DecayCurve())
        curve = replace(curve, power=min(curve.power, 0.0), rate=min(curve.rate, 0.0))
        others = {term: value for term, value in slopes.items() if math.isfinite(value) and term not in DECAY_TERMS}
        others.pop(f"{mass_term}:missing", None)
        return cls(max(mass, 0.0), curve, others, warnings, short_trips)

    def of_attributes(self, destinations: Places) -> np.ndarray:
        """The log of the pull that attributes other than mass give each destination."""
        terms = destinations.terms("destination")
        parts = (slope * terms[term] for term, slope in self.slopes.items() if term in terms)
        return sum(parts, np.zeros(len(destinations)))

    def of_cost(self, pairs: Pairs) -> np.ndarray:
        """log f(cost). It means nothing for a remote destination."""
        log = self.decay.log(decay_cost(pairs, self.decay.shift))
        if self.short_trips is not None:
            self.short_trips.correct(log, pairs, self.decay)
        return log

    def of_pair_attributes(self, pairs: Pairs) -> np.ndarray | float:
        """The log of the pull that attributes of pairs give."""
        tables = pairs.snapshot.travel_costs.attributes.items()
        return sum((self.slopes.get(f"pair:{name}", 0.0) * pairs.lookup(table) for name, table in tables), 0.0)

    def of_measured_cost(self, pairs: Pairs) -> np.ndarray:
        """As ``of_cost``, but with no stand-in for a zero between two places, so that nearer is never less."""
        cost = np.where(pairs.intrazonal, pairs.distance, np.fmax(pairs.raw_distance, SAME_SPOT))
        log = self.decay.log(cost)
        if self.short_trips is not None:
            is_short = cost < self.short_trips.anchor
            log[is_short] = self.short_trips.bounded(cost[is_short], np.array(self.short_trips.anchor), self.decay)
        return log

    def of_change(self, before: Pairs, after: Pairs) -> np.ndarray:
        """The log of the change in pull that comes from the costs and attributes of the same pairs.

        Costs as measured decide its sign, whatever stands in for a zero. An exponential needs no stand-in at all, so
        the same addition to all costs changes every pull alike.
        """
        was, now = np.nan_to_num(before.raw_distance), np.nan_to_num(after.raw_distance)
        change = self.of_cost(after) - self.of_cost(before)
        if not self.decay.power:
            is_measured = np.isfinite(before.raw_distance) & np.isfinite(after.raw_distance)
            has_zero = is_measured & (np.minimum(was, now) == 0)
            change[has_zero] = self.decay.rate * (now - was)[has_zero]
        change = np.where(now < was, np.maximum(change, 0), np.minimum(change, 0))
        change[(np.abs(now - was) <= ROUNDING * was + before.snapshot.travel_costs.zero) | after.remote] = 0.0
        return np.asarray(change + (self.of_pair_attributes(after) - self.of_pair_attributes(before)))

    def exponent_of(self, side: str) -> float:
        """The power of its mass in the pull of a place on one side. An origin's flow follows its mass."""
        return self.mass_exponent if side == "destination" else 1.0

    def of_all_but_cost(self, pairs: Pairs, side: str) -> np.ndarray:
        """The log of ``pull`` without the decay."""
        places = pairs.snapshot.side(side)
        own = self.exponent_of(side) * np.log(places.mass)
        if side == "destination":
            own += self.of_attributes(places)
        of_pair = self.of_pair_attributes(pairs) + self.slopes.get("intrazonal", 0.0) * pairs.intrazonal
        return np.asarray(own[pairs.end(side)] + of_pair)

    def pull(self, pairs: Pairs, side: str = "destination") -> np.ndarray:
        """The whole pull of each pair's place on ``side``. Only its ratios for one place at the other end matter."""
        log = self.of_all_but_cost(pairs, side) + np.where(pairs.remote, 0.0, self.of_cost(pairs))
        return np.where(pairs.valid, factor(log), 0.0)

    def describe(self, unit: str) -> str:
        """The formula as text, such as ``mass^0.8 × distance^−2``. ``unit`` is that of the costs."""
        return f"mass^{number(self.mass_exponent)} × {self.describe_decay(unit)}"

    def describe_decay(self, unit: str) -> str:
        """f(cost) as text."""
        power, rate, shift = self.decay.power, self.decay.rate, self.decay.shift
        base = f"(distance + {number(shift)} {unit})" if shift and power else "distance"
        parts = [f"{base}^{number(power)}"] if power or not rate else []
        return " × ".join(parts + ([f"exp({number(rate)} × {unit})"] if rate else []))


def pull_gravity(decay: str | None) -> Gravity:
    """The gravity model whose coefficients ``PullModel.fit`` takes."""
    return Gravity(constraint="production", decay=decay or "auto")


def factor(log: np.ndarray) -> np.ndarray:
    """``exp(log)``, kept within range."""
    return np.exp(np.clip(log, -LOG_LIMIT, LOG_LIMIT))
