"""Choosing sites where everyone uses the nearest that has room, shared out so that the goal is best met."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ...data import ratio
from ...runtime import stage, steps
from ...siting.links import LinkList, Links
from ...siting.programs import Answer
from ...siting.search import Search
from ...siting.solution import Budget, is_lower
from ...siting.transport import Capacitated, Transport, transport
from .goals import Goal, Outcome, Standing
from .nearest import NearestSite
from .problem import SEARCH_WORK, Plan, Problem, Scores
from .reading import Sites
from .trips import Trips

PROGRAM_WORK, PLACE_WORK = 5e6, 1e5  # of one transportation problem, and of each place in it
WORST_PROGRAMS = 6  # about how many of them the least longest trip takes
MAX_PROGRAM_LINKS, SMALL_PROGRAM_LINKS = 30_000, 1_500
MAX_WORST_STEPS = 30
SAME_VALUE = 1e-9


class CapacitatedSite(Problem):
    """As much demand as possible is served, with the least total travel. ``coverage`` and ``worst`` come before that.

    Capacities can only make a goal worse, except ``flow``. So the problem without them gives a start and a bound.
    """

    has_capacities = True

    def __init__(self, sites: Sites, goal: Goal, closes: bool, count: int | None) -> None:
        super().__init__()
        self._free = free = NearestSite(sites, goal, closes, count)
        self.sites, self.goal, self.closes, self.notes = sites, goal, closes, free.notes
        self.options, self.existing, self.origins, self.demand = free.options, free.existing, free.origins, free.demand
        program = PROGRAM_WORK + PLACE_WORK * (len(self.origins) + len(self.existing))
        self.outcome_work = free.outcome_work + program * (WORST_PROGRAMS if goal.name == "worst" else 1)

    @cached_property
    def long_trip(self) -> float:
        return self._free.long_trip

    @property
    def least_unserved(self) -> float:
        return float(self._all_open.unserved)

    @cached_property
    def _all_open(self) -> Standing:
        return self.standing(self.nothing if self.closes else ~self.nothing)

    def best_possible(self) -> float | None:
        return None if self.goal.name == "flow" else float(self._all_open.value)

    def _links_to(self, sites: np.ndarray) -> LinkList:
        """Every trip of an origin with demand to some ``sites``, which are numbered in that order."""
        links = Trips(self.sites.travel_costs, sites).links(np.where(self.sites.demand > 0, np.inf, 0))
        return LinkList.joined(links.below(np.inf)).in_order()  # Ties then go as with no capacities.

    def _shared_out(self, links: LinkList, sites: np.ndarray) -> Transport:
        """The flows of the least total travel. For ``coverage``, a trip beyond WITHIN costs far more."""
        # Serving one more unit may move a unit on from each site, so this outweighs any travel that it adds.
        unserved_cost, beyond = (len(sites) + 1) * (links.cost.max(initial=0) or 1.0), 0.0
        if self.goal.name == "coverage":
            beyond = (len(sites) + 1) * unserved_cost
            links = links._replace(cost=links.cost + beyond * (links.cost > self.goal.within))
        return transport(links, self.sites.demand, self.sites.capacity[sites], unserved_cost + beyond)

    def outcome(self, chosen: np.ndarray) -> Outcome:
        sites = self._free.open_sites(chosen)
        links = self._links_to(sites)
        nearest, flow = np.full(len(self.origins), np.inf), self._shared_out(links, sites).flow
        np.minimum.at(nearest, links.origin, links.cost)
        if self.goal.name == "worst" and flow.any():
            links, flow = self._with_least_longest(links, flow, sites, nearest)
        return self._free.outcome_of(links._replace(site=sites[links.site]), flow, nearest)

    def _with_least_longest(
        self, links: LinkList, flow: np.ndarray, sites: np.ndarray, nearest: np.ndarray
    ) -> tuple[LinkList, np.ndarray]:
        """The shortest links that serve as much demand as ``flow`` does, and their flows, by bisection."""
        enough = flow.sum() * (1 - SAME_VALUE)
        shortest = nearest[np.isfinite(nearest)].max() if enough >= self.demand * (1 - 2 * SAME_VALUE) else 0.0
        radii = np.unique(links.cost[(links.cost >= shortest) & (links.cost <= links.cost[flow > 0].max())])
        low, high = 0, len(radii) - 1
        while low < high:
            middle = (low + high) // 2
            shorter = links.select(links.cost <= radii[middle])
            if (found := self._shared_out(shorter, sites).flow).sum() >= enough:
                links, flow, high = shorter, found, int(np.searchsorted(radii, shorter.cost[found > 0].max()))
            else:
                low = middle + 1
        return links, flow

    def _alone(self) -> Scores:
        """The change that each option would make with no capacities, on top of the standing within them."""
        (value, unserved), before = self._free.with_each(self.nothing), self.standing(self.nothing)
        change = np.nan_to_num(before.value - self._free.standing(self.nothing).value)
        if not self.closes and not self.goal.is_length:
            value = np.minimum(value, before.value - change + self.sites.capacity[self._free.option_sites])
        estimates = value + change, np.fmax(unserved, self._shortfall(self.nothing))
        is_unused = (self.before.drawn == 0) & self.closes  # To close such a site changes nothing.
        return Scores(Standing(*(np.where(is_unused, *each) for each in zip(before, estimates))), is_unused)

    def _shortfall(self, chosen: np.ndarray) -> np.ndarray:
        """By how much the demand would pass the open sites' capacity, with each option added to the ``chosen``."""
        capacity = np.minimum(self.sites.capacity, self.demand)
        change = capacity[self._free.option_sites] * (-1 if self.closes else 1)
        return np.asarray(np.maximum(self.demand - capacity[self._free.open_sites(chosen)].sum() - change, 0))

    @cached_property
    def _option_links(self) -> Links:
        return self._free.trips_to_options().links()

    def _estimates(self, chosen: np.ndarray) -> np.ndarray:
        """A new site saves each origin the difference from its present price, for as many as it has room for."""
        if self.closes or self.goal.name == "flow":
            value, unserved = self._free.with_each(chosen)
            if not self.closes:
                value = np.minimum(
                    value, self._free.standing(chosen).value + self.sites.capacity[self._free.option_sites]
                )
            return self.loss_of(Standing(value, np.fmax(unserved, self._shortfall(chosen))))
        sites, demand = self._free.open_sites(chosen), self.sites.demand
        price = np.full(len(demand), 2 * self.long_trip)
        if len(sites):
            with stage(0, 0):
                price = self._shared_out(self._links_to(sites), sites).price
        saved, asking = np.zeros(len(chosen)), np.zeros(len(chosen))
        for origin, site, cost in self._option_links.below(price):
            saved += np.bincount(site, demand[origin] * (price[origin] - cost), len(chosen))
            asking += np.bincount(site, demand[origin], len(chosen))
        return np.asarray(-saved * np.fmin(ratio(self.sites.capacity[self._free.option_sites], asking), 1))

    def _solve(self, start: np.ndarray, count: int, effort: float) -> Plan:
        search = Search(self.loss, self._estimates, self.outcome_work, self.outcome_work)
        if not effort:
            return Plan(search.grown(start, count))
        with steps(1, 2, 2) as next_step:
            free = self._free.plan(count, start, effort)
            bound, chosen = self._bound(free), free.chosen
            if self._gap(chosen, bound) == 0:
                return Plan(chosen, 0.0)
            next_step()
            plan = self._programmed(chosen, effort) if self.goal.name != "flow" else Plan(chosen)
            if plan.gap == 0:
                return plan
            next_step()
            if self.can_try_all(search.work_of_all(len(start), count), effort):
                return Plan(search.best_of_all(len(start), count).chosen, 0.0)
            chosen = plan.chosen
            if count * self.outcome_work <= SEARCH_WORK * effort or start.any():
                chosen = min(chosen, search.grown(start, count), key=self.loss)
            chosen = search.swapped(chosen, Budget(SEARCH_WORK * effort)).chosen
        known = self.standing(plan.chosen).value * (1 - self.goal.sign * plan.gap)
        return Plan(chosen, float(np.fmin(self._gap(chosen, bound), self._gap(chosen, float(known)))))

    def _bound(self, free: Plan) -> float:
        """A value that no set passes while it serves all who are in reach, from the best plan with no capacities."""
        standing = self._free.standing(free.chosen)
        if self.goal.name == "flow" or (self.goal.is_length and not self._free.serves_enough(standing)):
            return math.nan
        return float(standing.value * (1 - self.goal.sign * free.gap))

    def _gap(self, chosen: np.ndarray, bound: float) -> float:
        standing = self.standing(chosen)
        if self.goal.is_length and not self._free.serves_enough(standing):
            return math.nan
        gap = float(ratio(abs(standing.value - bound), standing.value))
        return 0.0 if standing.value == bound or gap <= SAME_VALUE else gap

    def _programmed(self, chosen: np.ndarray, effort: float) -> Plan:
        """The plan that HiGHS finds if the problem is small, or else the ``chosen`` options."""
        options, stays = self._free.option_sites, self._free.open_sites(np.full(len(chosen), self.closes))
        sites, limit = np.r_[options, stays], max(MAX_PROGRAM_LINKS * effort, SMALL_PROGRAM_LINKS)
        if self.sites.travel_costs.reach() > limit:
            return Plan(chosen)
        links, count = self._links_to(sites), int(np.count_nonzero(chosen != self.closes))
        program = Capacitated(self.sites.demand, self.sites.capacity[sites], len(options), count, effort)

        def better(answer: Answer) -> np.ndarray:
            found = chosen if answer.chosen is None else answer.chosen != self.closes
            return found if is_lower(self.loss(found), self.loss(chosen)) else chosen

        if self.goal.name == "coverage":
            chosen = better(answer := program.most_served(links.select(links.cost <= self.goal.within)))
            return Plan(chosen, 0.0 if answer.is_final else self._gap(chosen, self.demand - max(answer.bound, 0)))
        if not self._free.serves_enough(self.standing(chosen)):
            chosen = better(answer := program.most_served(links))
            if not answer.is_final:
                return Plan(chosen)
        value, unserved = map(float, self.standing(chosen))
        if self.goal.name == "distance":
            served = self.demand - unserved
            chosen = better(answer := program.least_cost(links, unserved, value * served))
            is_final = answer.is_final and answer.chosen is not None
            return Plan(chosen, 0.0 if is_final else self._gap(chosen, min(max(answer.bound, 0) / served, value)))
        for _ in range(MAX_WORST_STEPS):
            answer = program.serving(links.select(links.cost < self.standing(chosen).value), unserved)
            if (found := better(answer)) is chosen:
                return Plan(chosen, 0.0 if answer.is_final and answer.chosen is None else math.nan)
            chosen = found
        return Plan(chosen)
