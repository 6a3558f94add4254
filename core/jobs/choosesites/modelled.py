"""Choosing sites where a saved model says who goes where."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import Pairs, ratio
from ...errors import InputError
from ...options import MAX_SITE_PAIRS, MAX_SITES_WITH_MODEL
from ...runtime import stage, steps
from ...siting.additive import Additive, Terms
from ...siting.search import Search
from ...siting.solution import Budget
from ...whatif.closed_form import ClosedForm, Closures, Openings
from .goals import Goal, Outcome, Standing
from .problem import SEARCH_WORK, Plan, Problem, Scores
from .trips import too_many_pairs
from .with_model import SiteFlows

FIXED_WORK, PAIR_WORK, HARD_FACTOR = 4e6, 200, 3  # of a scenario, of each pair in it, and with capacities or stations
TERM_WORK, PASS_WORK = 3, 1e5  # of each term in a pass of the closed form, and of the pass itself
CLOSED_FORM_WORK = 6e10
MAX_DOUBLE_TERMS = 50_000_000  # More terms than this are kept in single precision.
MAX_TERMS = 3 * MAX_SITE_PAIRS
_FIELDS = {"distance": "travel", "worst": "travel", "coverage": "covered", "flow": "own"}


class Modelled(Problem):
    """The closed form scores every option and finds a good set. Where it is not exact, full scenarios improve that."""

    max_sites = MAX_SITES_WITH_MODEL

    def __init__(self, flows: SiteFlows, goal: Goal) -> None:
        super().__init__()
        self.flows, self.goal, self.closes, self.notes = flows, goal, flows.closes, flows.notes
        if self.closes and goal.name == "flow":
            flows.option_sites = flows.option_sites[flows.is_own[flows.option_sites]]
        places, self.origins, self.options = flows.snapshot.destinations, flows.snapshot.origins, flows.option_table()
        self.existing = pd.DataFrame({"_lon": places.lon, "_lat": places.lat})[flows.is_existing]
        with stage(0, 0.5):
            unchanged = flows.after(self.nothing)
        self.before = flows.outcome(unchanged, goal.within)
        self.demand = float(self.before.demand.sum())
        if not self.demand:
            raise InputError("The model's baseline has no flow, so no site makes a difference. Check PERIOD.")
        self._baseline, self._edits, self._is_plain = flows.start(unchanged)
        self.warnings = flows.warnings(unchanged, self._edits)
        self.has_capacities = unchanged.limits is not None
        runs = (1 + len(flows.saved.segments)) * (
            HARD_FACTOR if flows.substitution.stations or self.has_capacities else 1
        )
        self.outcome_work = runs * (FIXED_WORK + PAIR_WORK * unchanged.edited.snapshot.size)

    @cached_property
    def long_trip(self) -> float:
        return float(self.before.longest.max()) or 1.0

    @property
    def least_unserved(self) -> float:
        return float(self.before.unserved.sum())

    def outcome(self, chosen: np.ndarray) -> Outcome:
        return self.flows.outcome(self.flows.after(chosen), self.goal.within)

    @cached_property
    def _columns(self) -> np.ndarray:
        """Each option's position among the destinations of the closed form."""
        return self.flows.snapshot.destinations.among(self._edits.after.destinations.keys)[self.flows.option_sites]

    @cached_property
    def _has_lengths(self) -> bool:
        """Whether the flow whose mean trip is taken can change, so that it needs a sum of its own."""
        rules = self.flows.substitution
        can_change = (
            self.closes or rules.new_demand > 0 or rules.stations or self._edits.after.destinations.remote.any()
        )
        return self.goal.is_length and bool(can_change)

    @cached_property
    def _form(self) -> ClosedForm:
        snapshot, given = self._edits.after, (self._baseline, self._edits, self.flows.substitution)
        names = [_FIELDS[self.goal.name], *["flow_with_length"] * self._has_lengths]
        values = [self.flows.trip_values(snapshot, self.goal.within)[name] for name in names]
        if self.closes:
            return Closures(*given, values, np.isin(np.arange(snapshot.shape[1]), self._columns))
        capacity = snapshot.destinations.align(self.flows.snapshot.destinations.keys, self.flows.capacity)
        return Openings(*given, values, capacity)

    @cached_property
    def _additive(self) -> Additive:
        """The closed form's terms, with the options as its sites."""
        form, snapshot, count = self._form, self._edits.after, len(self.options)
        size = form.term_count * snapshot.size * count / snapshot.shape[1]
        if size > MAX_TERMS:
            raise too_many_pairs(snapshot.shape[0], count)
        option = np.zeros(snapshot.shape[1], np.int32)
        option[self._columns] = np.arange(count)

        def of_block(pairs: Pairs) -> Terms:
            values = form.terms(pairs).astype(float if size <= MAX_DOUBLE_TERMS else np.float32)
            (i, j), rows = form.ends(pairs), pairs.rows or slice(0, 0)
            if pairs.is_grid:  # Its columns must be in the order of the options.
                return Terms(rows, i, np.arange(count), values.take(np.argsort(option[j.ravel()]), axis=-1))
            return Terms(rows, i.astype(np.int32), option[j], values)

        blocks = list(snapshot.map(of_block, progress=True))
        return Additive(blocks, snapshot.shape[0], count, self._parts, peak=self.goal.name == "worst")

    def _parts(self, i: np.ndarray, added: np.ndarray) -> list[np.ndarray]:
        """Each origin's part of the goal's sum, of the flow that a mean is taken over, and of the unserved flow."""
        sums, unserved = self._form.after(i, added)
        flow = sums[1] if self._has_lengths else self._form.totals[i]
        first = ratio(sums[0], flow, otherwise=0) if self.goal.name == "worst" else sums[0]
        return [first, flow, np.zeros(i.shape) if unserved is None else unserved]

    def _standing_of(self, totals: np.ndarray) -> Standing:
        value = ratio(totals[0], totals[1]) if self.goal.name == "distance" else totals[0]
        return Standing(value, totals[2] + self.least_unserved)

    def _estimates(self, chosen: np.ndarray) -> np.ndarray:
        return self.loss_of(self._standing_of(self._additive.totals_with_each(chosen)))

    def _alone(self) -> Scores:
        standing = self._standing_of(self._additive.totals_with_each(self.nothing))
        return Scores(standing, self._form.is_exact[self._columns] & self._is_plain)

    @cached_property
    def _searches(self) -> tuple[Search, Search]:
        """That on the closed form, and that on full scenarios."""
        additive = self._additive

        def loss(chosen: np.ndarray) -> float:
            return float(self.loss_of(self._standing_of(additive.totals(chosen))))

        work = PASS_WORK + TERM_WORK * additive.size
        quick = Search(loss, self._estimates, PASS_WORK + work / len(self.options), work, are_exact=True)
        return quick, Search(self.loss, self._estimates, self.outcome_work, work)

    def _solve(self, start: np.ndarray, count: int, effort: float) -> Plan:
        with steps(2, 4, 3) as next_step:
            (quick, full), size = self._searches, (len(start), count)
            is_exact = self._is_plain and self._form.is_exact_together
            next_step()
            if count == 1 and effort and self.scores.is_exact.all():
                return Plan(np.arange(len(start)) == self.loss_of(self.scores.standing).argmin(), 0.0)
            exact = quick if is_exact else full
            if self.can_try_all(exact.work_of_all(*size), effort):
                return Plan(exact.best_of_all(*size).chosen, 0.0)
            chosen = quick.grown(start, count)
            if effort:
                chosen = quick.swapped(chosen, Budget(CLOSED_FORM_WORK * effort)).chosen
            next_step()
            if effort and not is_exact:
                chosen = full.swapped(chosen, Budget(SEARCH_WORK * effort)).chosen
        return Plan(chosen, math.nan)
