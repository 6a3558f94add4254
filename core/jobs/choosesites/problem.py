"""What every way of choosing sites has in common, and the choice of how many."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...data import Places
from ...errors import InputError
from ...options import MAX_SITES
from ...runtime import checkpoint, stage, steps
from ...siting.search import count_of_sets
from ...siting.solution import is_lower
from ...wording import amount, counted
from .goals import UNSERVED_DIGITS, Goal, Outcome, Standing

ALL_SETS_WORK = 4e10  # Every set is tried if that takes no more than this, in units of about a nanosecond.
MIN_ALL_SETS_EFFORT = 0.25  # Other points of the curve get at least this share of it.
SEARCH_WORK, SCORES_WORK = 1e10, 3e9  # for working out sets in full: in a search, and to replace estimated scores
FEW_OPTIONS = 12  # Of so few, every number is tried for a TARGET, even if one more site made things worse.
TARGET_ROUNDING = 1e-9


class Plan(NamedTuple):
    """The mask of the ``chosen`` options, and their proven ``gap`` to the best as a share of their value, or NaN."""

    chosen: np.ndarray
    gap: float = math.nan


class Scores(NamedTuple):
    """The ``standing`` if each option were chosen alone, and whether that ``is_exact`` or an estimate."""

    standing: Standing
    is_exact: np.ndarray


class Problem(ABC):
    """Which of some *options* to choose: candidates to open or, if it ``closes``, existing sites to close.

    Attributes
    ----------
    options : DataFrame
        Their ``id``, ``_lon``, ``_lat``, and any other fields for the outputs.
    existing : DataFrame
        The positions of the sites that are open at first.
    """

    max_sites = MAX_SITES
    goal: Goal
    closes: bool
    has_capacities = False
    options: pd.DataFrame
    existing: pd.DataFrame
    origins: Places
    demand: float  # in all
    outcome_work: float  # in units of about a nanosecond

    def __init__(self) -> None:
        self._standings: dict[bytes, Standing] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []

    @abstractmethod
    def outcome(self, chosen: np.ndarray) -> Outcome:
        """The trips once the options that a mask picks are opened or closed."""

    @abstractmethod
    def _solve(self, start: np.ndarray, count: int, effort: float) -> Plan:
        """The best ``count`` options that are found from the fewer of ``start``."""

    @abstractmethod
    def _alone(self) -> Scores:
        """Each option's standing, or a quick estimate of it."""

    @property
    @abstractmethod
    def long_trip(self) -> float:
        """About the longest trip there is."""

    @property
    @abstractmethod
    def least_unserved(self) -> float:
        """The demand that a TARGET may leave unserved."""

    def best_possible(self) -> float | None:
        """A value that no set of options passes, if one is known."""
        return None

    @property
    def nothing(self) -> np.ndarray:
        """The empty set of options."""
        return np.zeros(len(self.options), bool)

    @cached_property
    def before(self) -> Outcome:
        """The trips with no option chosen."""
        with stage(0, 0):
            return self.outcome(self.nothing)

    def standing(self, chosen: np.ndarray) -> Standing:
        """How the goal judges ``outcome``."""
        if (key := np.packbits(chosen).tobytes()) not in self._standings:
            with stage(0, 0):  # This is one of many, and must not fill the progress bar.
                self._standings[key] = self.goal.standing(self.outcome(chosen) if chosen.any() else self.before)
        return self._standings[key]

    def loss_of(self, standing: Standing) -> np.ndarray:
        """What to minimise."""
        return self.goal.loss(standing, self.demand, self.long_trip)

    def loss(self, chosen: np.ndarray) -> float:
        """What a set of options is to minimise."""
        return float(self.loss_of(self.standing(chosen)))

    def serves_enough(self, standing: Standing) -> bool:
        """Whether no more demand is unserved than must be."""
        return bool(standing.unserved <= self.least_unserved + self.demand / 10**UNSERVED_DIGITS)

    def can_try_all(self, work: float, effort: float) -> bool:
        """Whether there is time for the ``work`` of trying every set."""
        return effort > 0 and work <= ALL_SETS_WORK * max(effort, MIN_ALL_SETS_EFFORT)

    def plan(self, count: int, start: np.ndarray | None = None, effort: float = 1.0) -> Plan:
        """The best ``count`` options that are found. ``effort`` scales the limits on work, and 0 is a quick guess."""
        if count_of_sets(len(self.options), count) == 1:
            return Plan(np.full(len(self.options), count > 0), 0.0)
        return self._solve(self.nothing if start is None else start, count, effort)

    @cached_property
    def scores(self) -> Scores:
        """Each option's standing on its own. Estimates are worked out in full, best first, while there is time."""
        (value, unserved), is_exact = self._alone()
        value, unserved, is_exact = value.copy(), unserved.copy(), is_exact.copy()
        order = np.argsort(self.loss_of(Standing(value, unserved)), kind="stable")
        order = order[~is_exact[order]][: max(int(SCORES_WORK / self.outcome_work), 1)]
        for done, option in enumerate(order):
            checkpoint(done / len(order))
            value[option], unserved[option] = self.standing(np.arange(len(value)) == option)
            is_exact[option] = True
        return Scores(Standing(value, unserved), is_exact)

    def reaches(self, chosen: np.ndarray, target: float) -> bool:
        """Whether a set of options is as good as a ``target``."""
        standing = self.standing(chosen)
        is_good = self.goal.sign * (standing.value - target) <= TARGET_ROUNDING * target
        return bool(is_good and (not self.goal.is_length or self.serves_enough(standing)))

    @property
    def most_options(self) -> int:
        """How many options can be chosen. At least one site must stay open."""
        return len(self.options) - (self.closes and len(self.options) == len(self.existing))

    def plan_for(self, target: float) -> Plan:
        """The fewest sites that reach a ``target``: the fewest to open, or the most to close.

        Quick guesses, each with one more option, show about how many. Full searches then try to do with fewer sites.
        """
        best = self.best_possible()
        if best is not None and self.goal.sign * (best - target) > TARGET_ROUNDING * target:
            raise self._out_of_reach(target, best)
        with steps(1, 2) as next_step:
            guesses = self._guesses(target)
            next_step()
            reaching = [int(each.sum()) for each in guesses if self.reaches(each, target)]
            plan = None
            if reaching:
                count = max(reaching) if self.closes else min(reaching)
                plan = min(self.plan(count, guesses[count]), Plan(guesses[count]), key=lambda it: self.loss(it.chosen))
            else:
                count = -1 if self.closes else len(guesses)
            for other in range(count + 1, self._limit + 1) if self.closes else range(count - 1, -1, -1):
                if self.reaches((trial := self.plan(other, guesses[min(other, len(guesses) - 1)])).chosen, target):
                    plan = trial
                elif len(self.options) > FEW_OPTIONS:
                    break
        if plan is None:
            raise self._out_of_reach(target, float(self.standing(min(guesses, key=self.loss)).value))
        return plan

    @property
    def _limit(self) -> int:
        return min(self.most_options, self.max_sites)

    def _guesses(self, target: float) -> list[np.ndarray]:
        """Sets of 0, 1, 2 and more options, until the ``target`` is passed or comes no nearer."""
        guesses = [self.nothing]
        while len(guesses) <= self._limit:
            checkpoint(1 - 0.95 ** len(guesses))  # The number of sites is not known in advance.
            is_nearer = len(guesses) < 2 or is_lower(self.loss(guesses[-1]), self.loss(guesses[-2]))
            if self.reaches(guesses[-1], target):
                if not self.closes:
                    break
            elif not is_nearer and len(self.options) > FEW_OPTIONS and (self.closes or self.best_possible() is None):
                break
            guesses.append(self.plan(len(guesses), guesses[-1], effort=0).chosen)
        return guesses

    def _out_of_reach(self, target: float, best: float) -> InputError:
        sites = "whichever sites close" if self.closes else f"with up to {counted(self._limit, 'new site')}"
        return InputError(
            f"TARGET is {amount(target)}, but the best {self.goal.label} that was found, {sites}, is "
            f"{self.goal.text(best)}. Give a TARGET that can be reached, or a number of SITES."
        )
