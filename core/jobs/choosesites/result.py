"""The tables of a choice of sites."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import ratio
from ...report.text import about_total, exact, named, percent
from ...runtime import in_steps
from ...wording import counted, flow_amount, listing, with_unit
from ..shared import groups as grouping
from ..shared.names import labels_of
from .goals import Outcome
from .problem import Plan, Problem

MAX_NAMED = 4  # sites in the headline
ROUNDING = 1e-10  # A gain below this share of the goal's value is none.


class SiteChoiceResult:
    """``SiteChoice`` adds the report, and lists the attributes."""

    def __init__(self, problem: Problem, plan: Plan, target: float | None, groups: grouping.Groups | None) -> None:
        self.problem, self.goal, self.target, self._plan = problem, problem.goal, target, plan
        self.count, self.gap = int(plan.chosen.sum()), float(plan.gap)
        self.before, self.after = problem.before, problem.outcome(plan.chosen)
        self.objective, self.baseline = (float(self.goal.standing(each).value) for each in (self.after, self.before))
        self.notes, self.warnings = list(problem.notes), [*self._warnings(), *problem.warnings]
        self.comparison = None if groups is None else self._compared(groups)
        self.groups = None if self.comparison is None else self.comparison.table

    def __repr__(self) -> str:
        sites = f"{'close' if self.problem.closes else 'open'} {listing(self.sites['id'].tolist()) or 'none'}"
        return f"<{type(self).__name__}: {sites}; {self.goal.label} {self.goal.text(self.objective)}>"

    @property
    def headline(self) -> str:
        """The answer in a sentence."""
        goal, ids = self.goal, self._labels(self.sites["id"])
        now, was = goal.text(self.objective), goal.text(self.baseline)
        if not ids:
            return f"Change nothing: the {goal.label} is {now}"
        if not self.problem.closes and not self.sites["flow"].any():
            return f"No new site would help: the {goal.label} stays at {now}"
        sites = named(ids) if len(ids) <= MAX_NAMED else f"these {len(ids):,} sites"
        if not self.problem.closes and len(ids) <= MAX_NAMED:  # A candidate is often named after what is there now.
            sites = f"{'a site' if len(ids) == 1 else 'sites'} at {sites}"
        if self.shortens_by_force:
            moved = flow_amount(f"about {about_total(self.sites['flow'].sum())}", goal.flow_unit)
            return f"Closing {sites} cuts the {goal.label} from {was} to {now}, but only by sending {moved} elsewhere"
        course = f"{'falls' if self.objective < self.baseline else 'rises'} from {was} to {now}"
        if now == was or not len(self.problem.existing) or math.isnan(self.baseline):
            course = f"{'stays at' if now == was else 'is then'} {now}"
        return f"{'Close' if self.problem.closes else 'Open'} {sites}: the {goal.label} {course}"

    @property
    def shortens_by_force(self) -> bool:
        """Whether trips get shorter only because people lose a far site that they chose."""
        return self.problem.closes and self.goal.has_model and self.goal.is_length and self.objective < self.baseline

    @property
    def certainty(self) -> str:
        """What the gap says, in a sentence. It is rounded up, so that it stays true."""
        others = f"no other choice of {counted(self.count, 'site')} does better"
        if math.isnan(self.gap):
            return f"This is the best that the search found. It is not proven that {others}."
        margin = f" by more than {math.ceil(1000 * self.gap) / 10:g}%" if self.gap else ""
        return f"It is proven that {others}{margin}."

    def _warnings(self) -> list[str]:
        warnings, unserved, origins = [], self.after.unserved, self.problem.origins
        if unserved.any():
            demand = with_unit(unserved.sum(), self.goal.flow_unit)
            effect = f" The {self.goal.label} is of the rest." if self.goal.is_length else ""
            warnings.append(
                f"A demand of {demand} ({percent(unserved.sum() / self.after.demand.sum())}) is "
                "unserved, since no site in reach is open and has room for it. It comes from "
                f"{counted(int(np.count_nonzero(unserved)), 'origin')}: {origins.names(unserved > 0)}.{effect}"
            )
        if self.shortens_by_force:
            warnings.append(
                "Trips get shorter, because people chose to travel far to the sites that close. That is no gain to "
                "them, so look at the flow that moves too."
            )
        if not self.count:
            warnings.append(f"No site {'can close within' if self.problem.closes else 'is needed to reach'} TARGET.")
        elif not self.problem.closes and (idle := self._plan.chosen & (self.after.drawn == 0)).any():
            ids = listing(self._labels(self.problem.options["id"][idle]))
            warnings.append(f"Fewer sites do as well, since no flow would go to {ids}.")
        elif self.problem.closes and (unused := int(np.count_nonzero(self.before.drawn == 0))) > self.count:
            warnings.append(
                f"{unused:,} sites have no flow to begin with, so any of them can close at no cost. If people do use "
                "them, give smaller origins, or a saved MODEL."
            )
        return warnings

    def _labels(self, ids: pd.Series) -> list[str]:
        """What text calls the options with some ``ids``."""
        options = self.problem.options
        return list(labels_of(options).set_axis(options["id"]).loc[ids])

    def _gain(self, value: np.ndarray, base: np.ndarray | float) -> np.ndarray:
        """By how much a ``value`` of the goal is better than ``base``."""
        gain = self.goal.sign * (base - value)
        return np.where(np.abs(gain) <= ROUNDING * np.abs(value), 0.0, gain)

    def _table(self, fields: dict[str, np.ndarray]) -> pd.DataFrame:
        """A row for each option, with its id, some ``fields``, and its own."""
        options = self.problem.options
        own = {name: options[name] for name in options if name not in fields}
        return pd.DataFrame({"id": options["id"], **fields} | own)

    @cached_property
    def sites(self) -> pd.DataFrame:
        """The chosen sites, by falling flow."""
        outcome = self.before if self.problem.closes else self.after
        table = self._table({"flow": outcome.drawn, "mean_distance": ratio(outcome.drawn_travel, outcome.drawn)})
        return table[self._plan.chosen].sort_values("flow", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def candidate_scores(self) -> pd.DataFrame:
        """Every option on its own, best first."""
        (value, unserved), is_exact = scores = self.problem.scores
        base = np.nanmax(value, initial=0) if np.isnan(self.baseline) else self.baseline
        rank = pd.Series(self.problem.loss_of(scores.standing)).rank(method="min").to_numpy(np.int64)
        fields = {"gain": self._gain(value, base), "objective": value, "rank": rank, "chosen": self._plan.chosen}
        fields |= {"unserved": unserved} if self.goal.is_length and unserved.any() else {}
        fields |= {} if is_exact.all() else {"estimated": ~is_exact}
        return self._table(fields).sort_values("rank", kind="stable", ignore_index=True)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The goal for each number of sites up to the chosen one. Each is a search of its own, with less effort."""
        problem, plans = self.problem, [Plan(self.problem.nothing)]

        def add_plan(count: int) -> None:
            plans.append(self._plan if count == self.count else problem.plan(count, plans[-1].chosen, 1 / self.count))
            problem.standing(plans[-1].chosen)

        in_steps(add_plan, range(1, self.count + 1))
        value, unserved = np.array([problem.standing(each.chosen) for each in plans]).T
        ids = [", ".join(map(str, problem.options["id"][each.chosen])) for each in plans]
        fields = {"sites": np.arange(len(plans), dtype=np.int64), "objective": value}
        fields |= {"gain": self._gain(value, np.r_[np.nan, value[:-1]]), "gap": np.array([each.gap for each in plans])}
        table = pd.DataFrame(fields | {"unserved": unserved, "ids": ids})
        if "name" in problem.options:
            table["names"] = ["; ".join(self._labels(problem.options["id"][each.chosen])) for each in plans]
        return table.iloc[1:].reset_index(drop=True)

    def _compared(self, groups: grouping.Groups) -> grouping.GroupComparison:
        """The groups' mean trips, before and after."""
        within, unit, after = self.goal.within, self.goal.unit, self.after

        def trips(outcome: Outcome) -> grouping.Outcome:
            beyond = None if within is None else outcome.sites_within == 0
            mean = ratio(outcome.travel, outcome.flow_with_length)
            return grouping.Outcome(outcome.demand, mean, beyond, outcome.flow_with_length)

        measure = grouping.Measure("mean trip", unit, limit="" if within is None else f"{exact(within)} {unit}")
        before = trips(self.before) if self.before.flow.any() else None
        shares = {"unserved": (after.unserved, after.demand)}
        return grouping.compare_groups(groups, self.problem.origins, measure, trips(after), before, shares)
