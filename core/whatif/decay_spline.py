"""A correction to the shape of a decay."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class DecaySpline(NamedTuple):
    """A linear spline over log f(cost). Between two ``knots``, the decay is raised to one of ``powers``.

    Beyond the highest knot, where no trip was seen, the power is 1. With no negative power, the result never rises with
    cost.
    """

    knots: np.ndarray  # the upper end of each band. The first band has no lower end.
    powers: np.ndarray

    @classmethod
    def neutral(cls, log_decay: np.ndarray, flows: np.ndarray, ends: tuple[float, ...]) -> DecaySpline:
        """A spline that changes nothing. Its inner knots have the shares ``ends`` of the flow at a higher cost."""
        order = np.argsort(log_decay)
        flow = np.cumsum(flows[order])
        inner = log_decay[order[np.searchsorted(flow, flow[-1] * np.array(ends))]]
        knots = np.unique(np.r_[inner, log_decay.max()])
        return cls(knots, np.ones(len(knots)))

    def bands(self, log_decay: np.ndarray) -> np.ndarray:
        """The basis: a row for each band, with how far ``log_decay`` lies below its upper end, within the band."""
        widths = np.diff(self.knots, prepend=-np.inf)
        return np.asarray(np.clip(log_decay - self.knots[:, None], -widths[:, None], 0))

    def __call__(self, log_decay: np.ndarray) -> np.ndarray:
        """The corrected log decay."""
        first, last = self.knots[[0, -1]]
        within = np.interp(log_decay, self.knots, last + self.powers @ self.bands(self.knots))
        return np.asarray(within + self.powers[0] * np.minimum(log_decay - first, 0) + np.maximum(log_decay - last, 0))


NO_SPLINE = DecaySpline(np.zeros(1), np.ones(1))
