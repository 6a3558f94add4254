"""``choose_sites`` with a saved model, against ``scenario`` on every set of synthetic sites."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, InputError, allocate, choose_sites, compare, scenario

GOALS = ("distance", "coverage", "worst", "flow")
WITHIN = 4.0
RANDOM = np.random.default_rng(3)


def places(prefix, count, **fields):
    lon, lat = RANDOM.uniform(0, 0.1, (2, count))
    values = {name: RANDOM.integers(*limits, count) for name, limits in fields.items()}
    return pd.DataFrame({"id": [f"{prefix}{at}" for at in range(count)], "lon": lon, "lat": lat, **values})


HOMES = places("h", 20, people=(50, 400))
SHOPS = places("s", 4, floor=(100, 900), room=(900, 1600)).assign(mine=[1, 0, 1, 1])
PLOTS = places("p", 4, floor=(100, 900), room=(300, 700))
PLACES = {
    "origins": HOMES,
    "origin_id": "id",
    "origin_mass": "people",
    "destinations": SHOPS,
    "destination_mass": "floor",
}
# For each case: how the model is made, and the settings of the scenario.
CASES = {
    "huff": ({}, {}),
    "capacities": ({"destination_capacity": "room"}, {}),
    "observed": ({"observed": True}, {"substitution": 0.6, "new_demand": 0.2}),
    "cut-off": ({"max_distance": 4.5}, {"substitution": 0.5}),
}


@cache
def model_of(case):
    keywords = dict(CASES[case][0])
    if not keywords.pop("observed", False):
        return allocate(**PLACES, decay_value=1.5, **keywords)
    flows = model_of("huff").pairs
    flows = flows.assign(flow=np.random.default_rng(0).poisson(flows["predicted"] / 8))
    data = FlowData(**PLACES, flows=flows, flow_origin="origin", flow_destination="destination", flow_value="flow")
    return compare(data, models=["gravity"], validation="none")


def judged(result, new):
    """For each goal, what to minimise in order, from the tables of a scenario."""
    pairs, homes, shops = result.pairs, result.origin_totals, result.destination_totals.set_index("id")
    unserved = round(homes["unserved"].sum(), 4)
    return {
        "distance": (unserved, result.mean_distance()),
        "coverage": (0, -pairs["predicted"][pairs["distance"] <= WITHIN].sum()),
        "worst": (unserved, homes["predicted_distance"].max()),
        "flow": (0, -shops["predicted"][[*SHOPS["id"][SHOPS["mine"] == 1], *new]].sum()),
        "shops": shops,
    }


@cache
def by_scenario(case, action, ids):
    edit = {"close": list(ids)} if action == "close" else {"new_places": PLOTS[PLOTS["id"].isin(ids)]}
    return judged(scenario(model_of(case), **edit, **CASES[case][1]), ids if action == "open" else ())


def choose(case, action, goal, **more):
    own = {"own": "mine", "destinations": SHOPS} if goal == "flow" else {}
    candidates = PLOTS if action == "open" else None
    settings = {"goal": goal, "action": action, "within": WITHIN, "candidates": candidates, **CASES[case][1]}
    return choose_sites(model_of(case), **settings | own | more)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("action", ["open", "close"])
@pytest.mark.parametrize("case", CASES)
def test_every_goal_matches_the_best_scenario(case, action, goal):
    options = (PLOTS if action == "open" else SHOPS[(SHOPS["mine"] == 1) | (goal != "flow")])["id"].tolist()
    result = choose(case, action, goal, sites=2)
    chosen = by_scenario(case, action, tuple(sorted(result.sites["id"])))
    best = min(by_scenario(case, action, ids)[goal] for ids in combinations(options, 2))
    assert chosen[goal] == pytest.approx(best, rel=1e-8)
    assert (result.objective, result.gap) == (pytest.approx(abs(best[1]), rel=1e-8), 0)
    flows = chosen["shops"].loc[result.sites["id"], "predicted" if action == "open" else "baseline"]
    assert result.sites["flow"].tolist() == pytest.approx(flows.tolist(), rel=1e-8)
    scores = result.candidate_scores
    alone = [by_scenario(case, action, (id,))[goal] for id in scores["id"]]
    assert scores["objective"].tolist() == pytest.approx([abs(value) for _, value in alone], rel=1e-8)
    assert result.curve["objective"][0] == pytest.approx(abs(min(alone)[1]), rel=1e-8)


def test_a_target_is_reached_with_the_fewest_sites():
    one, two = (
        -min(by_scenario("huff", "open", ids)["flow"][1] for ids in combinations(PLOTS["id"], k)) for k in (1, 2)
    )
    assert choose("huff", "open", "flow", target=(one + two) / 2).objective == pytest.approx(two)


def test_the_chosen_sites_are_new_places_for_a_scenario_even_if_their_ids_are_in_use():
    result = choose("capacities", "open", "distance", sites=2, candidates=PLOTS.assign(id=SHOPS["id"]))
    assert set(result.sites["id"]) < set(SHOPS["id"])
    again = scenario(model_of("capacities"), new_places=result.sites, destination_id="new_id")
    assert again.mean_distance() == pytest.approx(result.objective)


def test_every_origin_is_a_candidate_by_default():
    result = choose_sites(model_of("huff"), sites=1, goal="flow")
    assert sorted(result.candidate_scores["id"]) == sorted(HOMES["id"])
    site = result.sites.iloc[0]
    drawn = scenario(model_of("huff"), open_at=(site["_lon"], site["_lat"])).destination_totals.set_index("id")
    assert drawn["predicted"]["NEW"] == pytest.approx(result.objective)


def test_sites_are_chosen_for_edited_origins():
    grown = HOMES.assign(people=HOMES["people"] * np.where(HOMES["lon"] > 0.05, 9, 1))
    runs = [scenario(model_of("huff"), origins=grown, new_places=PLOTS[at : at + 1]) for at in range(len(PLOTS))]
    result = choose("huff", "open", "distance", sites=1, origins=grown)
    assert result.objective == pytest.approx(min(each.mean_distance() for each in runs))
    assert "differ from the model's" in result.warnings[0]


def test_a_model_with_a_cost_table_needs_the_candidates_costs():
    every = allocate(**PLACES | {"destinations": pd.concat([SHOPS, PLOTS])}, decay_value=1).pairs
    costs = every[["origin", "destination"]].assign(distance=every["distance"] ** 1.2)
    model = allocate(**PLACES, decay_value=1.5, costs=costs)
    with pytest.raises(InputError, match="no cost for the new destination p0"):
        choose_sites(model, candidates=PLOTS, sites=2)
    result = choose_sites(model, candidates=PLOTS, costs=costs, sites=2)
    runs = [scenario(model, costs=costs, new_places=PLOTS.iloc[list(at)]) for at in combinations(range(4), 2)]
    assert result.objective == pytest.approx(min(each.mean_distance() for each in runs))


@pytest.mark.parametrize("action", ["open", "close"])
def test_stations_open_and_close_at_both_ends(action):
    model, settings = (
        allocate(origins=SHOPS, origin_id="id", origin_mass="floor", decay_value=1),
        {"places_are": "stations"},
    )
    result = choose_sites(model, candidates=PLOTS if action == "open" else None, action=action, sites=2, **settings)
    edits = [{"new_places": PLOTS.iloc[list(at)]} for at in combinations(range(4), 2)]
    edits = edits if action == "open" else [{"close": ids} for ids in combinations(SHOPS["id"], 2)]
    assert result.objective == pytest.approx(min(scenario(model, **each, **settings).mean_distance() for each in edits))


def test_groups_are_those_of_the_scenario():
    groups = {"group": "half", "group_layer": HOMES.assign(half=HOMES["lon"] > 0.05), "within": WITHIN}
    result = choose("huff", "close", "distance", sites=1, **groups)
    expected = scenario(model_of("huff"), close=result.sites["id"].tolist(), **groups).groups
    pd.testing.assert_frame_equal(result.groups, expected.drop(columns="displaced"))


@pytest.mark.parametrize("action", ["open", "close"])
def test_scores_in_one_pass_are_those_of_scenarios_on_listed_pairs_with_a_remote_shop(action):
    shops = places("s", 12, floor=(100, 900)).assign(online=np.arange(12) == 0)
    model = allocate(**PLACES | {"destinations": shops}, destination_remote="online", decay_value=1, max_distance=2.5)
    assert model.snapshot.sparse_pairs is not None
    settings = {"substitution": 0.7, "new_demand": 0.1}
    candidates = PLOTS if action == "open" else shops[:5]
    scores = choose_sites(model, candidates=candidates, action=action, sites=1, **settings).candidate_scores
    edits = [{"new_places": PLOTS[PLOTS["id"] == id]} if action == "open" else {"close": id} for id in scores["id"]]
    expected = [scenario(model, **each, **settings).mean_distance() for each in edits]
    assert scores["objective"].tolist() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("case", ["huff", "capacities"])
def test_swaps_find_the_best_too_but_claim_no_gap(case, monkeypatch):
    monkeypatch.setattr("flowsim.core.jobs.choosesites.problem.ALL_SETS_WORK", 0)
    result = choose(case, "open", "distance", sites=2)
    best = min(by_scenario(case, "open", ids)["distance"] for ids in combinations(PLOTS["id"], 2))
    assert result.objective == pytest.approx(best[1]) and np.isnan(result.gap)
