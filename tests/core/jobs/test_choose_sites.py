"""``choose_sites`` where everyone uses the nearest site, against brute force on synthetic places."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from flowsim.core import InputError, choose_sites
from flowsim.core.errors import CancelledError
from flowsim.core.runtime import Monitor, monitored

GOALS = ("distance", "coverage", "worst", "flow")
WITHIN = 3.0


def places(random, prefix, count):
    lon, lat = random.uniform(0, 0.1, (2, count))
    return pd.DataFrame({"id": [f"{prefix}{at}" for at in range(count)], "lon": lon, "lat": lat})


def kilometres(origins, sites):
    (lon0, lat0), (lon1, lat1) = (np.radians(each[["lon", "lat"]].to_numpy().T) for each in (origins, sites))
    across = np.cos(lat0)[:, None] * np.cos(lat1) * np.sin((lon1 - lon0[:, None]) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(np.sin((lat1 - lat0[:, None]) / 2) ** 2 + across))


class Town:
    """Origins, existing sites and candidates, and every goal worked out from its definition."""

    def __init__(self, seed, action, existing, *, cutoff=None, table=False, capacities=False):
        random = np.random.default_rng(seed)
        self.action, self.capacities, self.judged = action, capacities, {}
        self.origins = places(random, "o", 14).assign(people=random.integers(0, 40, 14) * (np.arange(14) > 0))
        self.existing = places(random, "e", existing).assign(mine=np.arange(existing) % 3 != 1)
        self.candidates = places(random, "c", 0 if action == "close" else 6)
        for each in (self.existing, self.candidates):
            each["room"] = random.integers(30, 130, len(each))
        self.sites = pd.concat([self.existing, self.candidates.assign(mine=True)], ignore_index=True)
        self.cost = kilometres(self.origins, self.sites)
        self.inputs = {"origins": self.origins, "origin_id": "id", "origin_mass": "people", "action": action}
        self.inputs |= {"within": WITHIN, "max_distance": cutoff}
        if existing:
            self.inputs |= {"destinations": self.existing, "destination_capacity": "room" if capacities else None}
        if action == "open":
            self.inputs |= {"candidates": self.candidates, "candidate_capacity": "room" if capacities else None}
        if table:
            self.cost = np.where(
                random.random(self.cost.shape) < 0.2, np.inf, self.cost * random.uniform(1, 2, self.cost.shape)
            )
            i, j = np.nonzero(np.isfinite(self.cost))
            ends = {"origin": self.origins["id"].to_numpy()[i], "destination": self.sites["id"].to_numpy()[j]}
            self.inputs["costs"] = pd.DataFrame(ends | {"distance": self.cost[i, j]})
        self.cost[self.cost > (cutoff or np.inf)] = np.inf

    def run(self, goal, **more):
        own = "mine" if goal == "flow" and len(self.existing) else None
        return choose_sites(**self.inputs, goal=goal, own=own, **more)

    def options(self, goal):
        if self.action == "open":
            return self.candidates["id"].tolist()
        return self.existing["id"][self.existing["mine"] | (goal != "flow")].tolist()

    def flows(self, cost, room, gain):
        """The flows with the highest sum of ``gain``, as a full matrix."""
        people, (height, width) = self.origins["people"].to_numpy(float), cost.shape
        limits = np.vstack([np.kron(np.eye(height), np.ones(width)), np.kron(np.ones(height), np.eye(width))])
        bounds = [(0, None if np.isfinite(each) else 0) for each in cost.ravel()]
        gain = np.where(np.isfinite(cost), gain, 0).ravel()
        return linprog(-gain, limits, np.r_[people, room], bounds=bounds).x.reshape(cost.shape).round(7)

    def judge(self, goal, ids):
        if (key := (goal, frozenset(ids))) not in self.judged:
            self.judged[key] = self._judge(goal, ids)
        return self.judged[key]

    def _judge(self, goal, ids):
        """What to minimise, in order: for lengths the unserved demand and then the length, else minus the flow."""
        is_open = self.sites["id"].isin(self.existing["id"]) != self.sites["id"].isin(ids)
        cost, sites, people = self.cost[:, is_open], self.sites[is_open], self.origins["people"].to_numpy(float)
        if not self.capacities:
            flows = people[:, None] * (np.isfinite(cost) & (cost == cost.min(axis=1, keepdims=True)))
        else:
            flows = self.flows(cost, sites["room"], 1.0 * (cost <= WITHIN) if goal == "coverage" else 1000 - cost)
            while goal == "worst" and flows.any():
                shorter = np.where(cost < cost[flows > 0].max(), cost, np.inf)
                if (other := self.flows(shorter, sites["room"], 1000 - shorter)).sum() < flows.sum() - 1e-5:
                    break
                flows = other
        used, unserved = flows > 0, round(people.sum() - flows.sum(), 5)
        if goal == "coverage":
            return 0, -flows[cost <= WITHIN].sum()
        if goal == "flow":
            return 0, -flows[:, sites["mine"].to_numpy(bool)].sum()
        return unserved, np.average(cost[used], weights=flows[used]) if goal == "distance" else cost[used].max()

    def best(self, goal, count):
        return min(self.judge(goal, ids) for ids in combinations(self.options(goal), count))


def check(town, goal, count):
    result = town.run(goal, sites=count)
    best = town.best(goal, count)
    assert town.judge(goal, result.sites["id"]) == pytest.approx(best, rel=1e-7)
    assert (result.objective, result.gap, len(result.sites)) == (pytest.approx(abs(best[1]), rel=1e-7), 0, count)
    scores = result.candidate_scores
    assert sorted(scores["id"]) == town.options(goal)
    assert scores["objective"].tolist() == pytest.approx([abs(town.judge(goal, [id])[1]) for id in scores["id"]])
    fewer = [abs(town.best(goal, each)[1]) for each in range(1, count)]
    assert result.curve["objective"].tolist() == pytest.approx([*fewer, result.objective])
    return result


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("action", "existing"), [("open", 0), ("open", 3), ("close", 7)])
@pytest.mark.parametrize("reach", [{}, {"cutoff": 4.5}, {"table": True}], ids=str)
def test_every_goal_matches_brute_force(goal, action, existing, reach):
    check(Town(existing + len(str(reach)), action, existing, **reach), goal, 3)


@pytest.mark.parametrize(("goal", "existing"), [("distance", 0), ("distance", 1), ("worst", 0), ("flow", 1)])
def test_the_best_is_found_with_only_the_nearest_candidates_held(goal, existing, monkeypatch):
    monkeypatch.setattr("flowsim.core.jobs.choosesites.trips.HELD_LINKS", 0)
    check(Town(2, "open", existing), goal, 3)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("action", "existing", "reach"), [("open", 2, {}), ("close", 5, {"table": True})], ids=str)
def test_every_goal_matches_brute_force_within_capacities(goal, action, existing, reach):
    result = check(Town(1, action, existing, capacities=True, **reach), goal, 2)
    assert (result.sites["flow"] <= result.sites["capacity"] + 1e-6).all()


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("action", "existing"), [("open", 2), ("close", 7)])
def test_a_target_is_reached_with_the_fewest_sites(goal, action, existing):
    town = Town(5, action, existing)
    target = town.best(goal, 2)[1]
    counts = range(min(len(town.options(goal)), 6) + 1)
    reaching = [count for count in counts if town.best(goal, count)[1] <= target + 1e-9]
    result = town.run(goal, target=abs(target))
    assert len(result.sites) == (min(reaching) if action == "open" else max(reaching))


def test_a_target_is_not_reached_by_leaving_people_out():
    town = Town(2, "open", 0, cutoff=5)
    assert town.best("distance", 1)[0] > town.best("distance", 6)[0]
    result = town.run("distance", target=5)
    assert town.judge("distance", result.sites["id"])[0] == town.best("distance", 6)[0]


def test_only_the_candidates_may_close():
    town = Town(3, "close", 7)
    allowed = ["e0", "e3", "e5"]
    result = town.run("distance", sites=2, candidates=pd.DataFrame({"id": allowed}))
    assert sorted(result.sites["id"]) == list(
        min(combinations(allowed, 2), key=lambda ids: town.judge("distance", ids))
    )


def test_a_competitor_keeps_an_origin_that_is_as_near_to_a_new_site():
    homes = pd.DataFrame({"id": [1, 2], "people": [100, 30], "lon": [0.0, 0.1], "lat": 0.0})
    result = choose_sites(
        origins=homes, origin_id="id", origin_mass="people", destinations=homes[:1], goal="flow", sites=1
    )
    assert result.sites[["id", "flow"]].to_numpy().tolist() == [[2, 30]]


def test_half_a_cost_table_serves_both_ways_and_a_place_is_no_way_from_itself():
    nodes = pd.DataFrame({"id": [1, 2, 3]})
    costs = pd.DataFrame({"origin": [1, 1, 2], "destination": [2, 3, 3], "distance": [4, 9, 5]})
    inputs = {"origins": nodes, "origin_id": "id", "costs": costs, "sites": 1}
    with pytest.raises(InputError, match="COST_DIRECTION"):
        choose_sites(**inputs)
    assert choose_sites(**inputs, cost_direction="both_ways").objective == 3
    assert choose_sites(**inputs, cost_direction="both_ways", destinations=nodes[:1]).objective == pytest.approx(4 / 3)


def test_groups_show_whose_trips_change():
    town = Town(4, "open", 2)
    town.origins["half"] = np.where(town.origins["lon"] < 0.05, "west", "east")
    result = town.run("distance", sites=2, group="half")
    is_open, west = town.sites["id"].isin([*town.existing["id"], *result.sites["id"]]), town.origins["half"] == "west"
    trips = town.cost[west][:, :2].min(axis=1), town.cost[west][:, is_open].min(axis=1)
    expected = [np.average(each, weights=town.origins["people"][west]) for each in (*trips, trips[1] > WITHIN)]
    assert result.groups.set_index("group").loc["west", ["mean_before", "mean", "beyond"]].tolist() == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sites": None}, "either SITES"),
        ({"target": 2}, "either SITES"),
        ({"sites": 7}, "only 6 can open"),
        ({"goal": "coverage", "within": None}, "needs WITHIN"),
        ({"goal": "coverage", "sites": None, "target": 0.9}, "for 90% give"),
        ({"sites": None, "target": 0.01}, "best mean trip"),
        ({"own": "mine"}, "only for GOAL=flow"),
        ({"action": "close", "goal": "flow"}, "give OWN"),
        ({"action": "close"}, "no existing site has the id c0"),
        ({"action": "close", "candidates": None, "sites": 2}, "only 1 can close"),
        ({"candidates": None, "candidate_capacity": "room"}, "CANDIDATES is not given"),
        ({"candidate_capacity": "beds"}, r"CANDIDATES has no field 'beds' \(CANDIDATE_CAPACITY\)"),
        ({"substitution": 0.5}, "setting of a saved MODEL"),
        ({"origins": None}, "Give ORIGINS"),
        ({"max_distance": 1e-6}, "in reach"),
        ({"costs": pd.DataFrame({"origin": "o1", "destination": ["e0", "e1"], "distance": 1})}, "no cost to any place"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        choose_sites(**Town(0, "open", 2).inputs | {"sites": 2} | changes)


def test_one_id_for_two_places_is_refused_only_where_a_cost_table_needs_it():
    town = Town(0, "open", 2, table=True)
    town.candidates.loc[0, "id"] = "e0"
    with pytest.raises(InputError, match="The id e0 is in"):
        town.run("distance", sites=1)
    assert "e0" in choose_sites(**town.inputs | {"costs": None}, sites=6).sites["id"].tolist()


@pytest.mark.parametrize("goal", ["distance", "worst"])
def test_progress_rises_to_the_end_and_cancel_stops_the_search(goal):
    inputs = {"origins": places(np.random.default_rng(0), "o", 80), "origin_id": "id", "sites": 5, "goal": goal}
    seen = []
    with monitored(Monitor(progress=seen.append)):
        choose_sites(**inputs)
    assert seen[-1] == pytest.approx(1) and any(0.3 < each < 0.8 for each in seen)
    with (
        monitored(Monitor(progress=(again := []).append, cancelled=lambda: max(again, default=0) > 0.3)),
        pytest.raises(CancelledError),
    ):
        choose_sites(**inputs)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("action", "existing"), [("open", 2), ("close", 6)])
def test_swaps_within_capacities_keep_to_their_gap(goal, action, existing, monkeypatch):
    monkeypatch.setattr("flowsim.core.jobs.choosesites.problem.ALL_SETS_WORK", 0)
    for name in ("MAX_PROGRAM_LINKS", "SMALL_PROGRAM_LINKS"):
        monkeypatch.setattr(f"flowsim.core.jobs.choosesites.capacitated.{name}", 0)
    town = Town(7, action, existing, capacities=True)
    result, best = town.run(goal, sites=2), abs(town.best(goal, 2)[1])
    assert result.objective == pytest.approx(abs(town.judge(goal, result.sites["id"])[1]))
    assert abs(result.objective - best) <= np.fmin(result.gap, 0.05) * result.objective + 1e-6
