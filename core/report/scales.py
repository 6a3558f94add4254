"""The axes of a plot: their titles, their limits, and which values get a label. matplotlib's locators find those."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .text import compact, fixed, shortened

Ticks = dict[float, str]  # labels by value, ascending


def extent(*values: ArrayLike, positive: bool = False) -> tuple[float, float]:
    """The least and the greatest finite value, or 1 and 1 if there is none."""
    numbers = np.concatenate([np.ravel(np.asarray(part, float)) for part in values])
    numbers = numbers[np.isfinite(numbers) & ((numbers > 0) | (not positive))]
    return (float(numbers.min()), float(numbers.max())) if len(numbers) else (1.0, 1.0)


class Scale:
    """An axis from ``low`` to ``high``. Its title, ``label``, names the unit."""

    label: str
    low: float
    high: float
    grid = True

    @property
    def kind(self) -> dict[str, Any]:
        """The keywords of matplotlib's ``set_xscale``."""
        return {"value": "linear"}

    def ticks(self, count: int) -> Ticks:
        """About ``count`` labels, or fewer."""
        raise NotImplementedError

    def _within(self, values: ArrayLike) -> list[float]:
        slack = 1e-9 * (self.high - self.low)
        return [value for value in np.ravel(values).tolist() if self.low - slack <= value <= self.high + slack]


class Linear(Scale):
    """An even axis that holds all ``values``, with a ``margin`` at each end that is not 0.

    With ``whole``, only whole numbers get a label.
    """

    def __init__(self, label: str, *values: ArrayLike, margin: float = 0.05, whole: bool = False) -> None:
        low, high = extent(*values)
        if high - low <= 1e-12 * abs(high):
            low, high = (low - abs(low) / 10, high + abs(high) / 10) if high else (0.0, 1.0)
        room = margin * (high - low)
        self.label, self.whole = label, whole
        self.low, self.high = low and low - room, high and high + room

    def ticks(self, count: int) -> Ticks:
        from matplotlib.ticker import MaxNLocator

        values = MaxNLocator(count, steps=[1, 2, 5, 10], integer=self.whole).tick_values(self.low, self.high)
        step, largest = values[1] - values[0], max(abs(self.low), abs(self.high))
        if (largest >= 1e4 or step < 1e-6) and step >= largest / 100:
            return {value: compact(value, 4) for value in self._within(values)}
        return {value: fixed(value, max(0, -math.floor(math.log10(step) + 0.01))) for value in self._within(values)}


class Stretched(Scale):
    """An axis for values of both signs with long tails: even within ``unit`` of 0, and logarithmic further out."""

    def __init__(self, label: str, *values: ArrayLike, unit: float) -> None:
        self.label, self.unit = label, 10.0 ** math.floor(math.log10(unit))
        self.low, self.high = (1.1 * end for end in extent(*values, 0))

    @property
    def kind(self) -> dict[str, Any]:
        return {"value": "symlog", "linthresh": self.unit, "linscale": 0.7}

    def ticks(self, count: int) -> Ticks:
        from matplotlib.ticker import SymmetricalLogLocator

        values = SymmetricalLogLocator(linthresh=self.unit, base=10).tick_values(self.low, self.high)
        return {value: compact(value) for value in self._within(np.union1d(values, 0))}


class Log(Scale):
    """A logarithmic axis that holds the positive ``values``.

    With the label ``zero``, the axis starts with a strip of that name, from ``-strip`` to ``strip``, for values of 0.
    """

    def __init__(self, label: str, *values: ArrayLike, margin: float = 0.03, zero: str = "") -> None:
        low, high = np.log10(extent(*values, positive=True))
        room = margin * (high - low) if high - low > 1e-9 else 0.5
        self.label, self.zero, self.decades = label, zero, high - low + 2 * room
        self.least, self.high = 10 ** (low - room), 10 ** (high + room)
        self.strip = self.least / 2
        self.low = -self.strip if zero else self.least

    @property
    def kind(self) -> dict[str, Any]:
        if self.zero:
            return {"value": "symlog", "linthresh": self.least, "linscale": 0.045 * self.decades}
        return {"value": "log", "nonpositive": "mask"}

    def ticks(self, count: int) -> Ticks:
        from matplotlib.ticker import LogLocator

        if self.decades < 0.8:
            ticks = Linear("", self.least, self.high, margin=0).ticks(min(count, 5))
        else:
            steps = (1, 2, 5) if 3 * self.decades <= count else (1, 3) if 2 * self.decades <= count else (1,)
            locator = LogLocator(subs=steps, numticks=count + 2 if len(steps) == 1 else 100)
            values = self._within(locator.tick_values(self.least, self.high))
            ticks = {value: compact(value) for value in values if value >= self.least}
        return ({0.0: self.zero} if self.zero else {}) | ticks


class Slots(Scale):
    """An axis of named slots, whose values are 0, 1 and so on. ``down`` lists them from the top."""

    grid = False

    def __init__(self, label: str, names: Sequence[object], *, down: bool = False, letters: int = 24) -> None:
        self.label, self.names, self.down = label, [shortened(str(name), letters) for name in names], down
        self.low, self.high = (len(names) - 0.5, -0.5) if down else (-0.5, len(names) - 0.5)

    def ticks(self, count: int) -> Ticks:
        stride = 1 if self.down else math.ceil(len(self.names) / (2 * count))
        return {at: self.names[at] for at in range(len(self.names))[::-stride][::-1]}
