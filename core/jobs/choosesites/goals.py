"""What a set of sites leads to, and how each GOAL judges that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data import ratio
from ...report.text import exact, number
from ...wording import with_unit

UNSERVED_COST = 1e6  # Unserved demand counts as a trip of this many times a long one, so serving it comes first.
UNSERVED_DIGITS = 8  # of the share of demand that is unserved. Those beyond are the errors of solvers.


class Outcome(NamedTuple):
    """The trips with some sites. The arrays have a value for each origin, but for the two that are ``drawn``."""

    flow: np.ndarray  # the demand that is served
    flow_with_length: np.ndarray  # of that, what does not go to a remote destination
    travel: np.ndarray  # flow × trip length
    longest: np.ndarray  # the trip that the goal ``worst`` looks at, or 0 for none
    covered: np.ndarray  # the flow on trips of up to WITHIN
    own: np.ndarray  # the flow to new sites and to those marked by OWN
    unserved: np.ndarray
    drawn: np.ndarray  # the flow to each of the sites to choose from
    drawn_travel: np.ndarray  # and that flow × trip length
    sites_within: np.ndarray  # above 0 if an open site is within WITHIN, whether the origin uses it or not

    @property
    def demand(self) -> np.ndarray:
        """The flow, served or not."""
        return np.asarray(self.flow + self.unserved)

    @property
    def mean_trip(self) -> float:
        """Of the demand that is served."""
        return float(ratio(self.travel.sum(), self.flow_with_length.sum()))


class Standing(NamedTuple):
    """The ``value`` of the goal and the ``unserved`` demand: for one set of sites, or arrays of them."""

    value: np.ndarray
    unserved: np.ndarray


@dataclass(frozen=True)
class Goal:
    """One of ``options.GOAL``. ``within`` is in the ``unit`` of the costs."""

    name: str
    within: float | None
    unit: str
    has_model: bool
    flow_unit: str = ""

    @property
    def is_length(self) -> bool:
        """Whether the value is a trip length, to be made small. The others are flows, to be made large."""
        return self.name in ("distance", "worst")

    @property
    def sign(self) -> int:
        """What turns a value into a loss."""
        return 1 if self.is_length else -1

    def standing(self, outcome: Outcome) -> Standing:
        """A trip length is NaN where nobody makes a trip."""
        values = {
            "distance": outcome.mean_trip,
            "coverage": outcome.covered.sum(),
            "worst": outcome.longest.max() if outcome.flow_with_length.any() else np.nan,
            "flow": outcome.own.sum(),
        }
        return Standing(np.asarray(values[self.name]), np.asarray(outcome.unserved.sum()))

    def loss(self, standing: Standing, demand: float, long_trip: float) -> np.ndarray:
        """One number to minimise. Trips must not be shortened by leaving people out, so unserved demand counts too."""
        if not self.is_length:
            return -standing.value
        unserved = np.round(standing.unserved / demand, UNSERVED_DIGITS)
        return np.asarray(np.nan_to_num(standing.value) + UNSERVED_COST * long_trip * unserved)

    @property
    def label(self) -> str:
        """The value in words."""
        return {
            "distance": "mean trip",
            "coverage": f"demand served within {exact(self.within or 0)} {self.unit}",
            "worst": "longest mean trip of an origin" if self.has_model else "longest trip",
            "flow": "flow to your sites",
        }[self.name]

    @property
    def value_unit(self) -> str:
        """That of the value, and of a gain in it."""
        return self.unit if self.is_length else self.flow_unit

    def text(self, value: float) -> str:
        """A value with its unit."""
        return with_unit(number(value), self.value_unit)
