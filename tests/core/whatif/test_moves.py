"""What holds for every scenario, on random markets and random edits."""

from dataclasses import replace
from functools import cache

import markets
import numpy as np
import pandas as pd
import pytest
from centres import FIELDS, flow_table
from markets import KM, changes, cost_table, edited, matrix, with_shop

from flowsim.core import FlowData, InputError, compare, load_model, scenario
from flowsim.core.whatif.substitution import Substitution

SEEDS = range(4)


@cache
def market(seed):
    """The towns, the shops and a saved model. Most pairs have no flow, and odd seeds have a cut-off."""
    inputs = markets.market(towns=14, shops=11, years=1, seed=seed, decay=-2.5)
    inputs["flows"]["flow"] //= 12
    data = FlowData(**inputs, max_distance=16 if seed % 2 else None)
    saved = compare(data, ["gravity_production"], validation="none").saved
    random = np.random.RandomState(seed)
    saved.substitution = Substitution(strength=random.uniform(0.3, 1), reach=random.uniform(0.3, 2))
    return inputs["origins"], inputs["destinations"], saved


@pytest.mark.parametrize("seed", SEEDS)
def test_no_edit_gives_the_observed_flows_and_no_change(seed):
    towns, shops, saved = market(seed)
    pairs = scenario(saved, origins=towns, destinations=shops[::-1]).pairs
    assert pairs["baseline"].equals(pairs["observed"]) and not pairs["change"].any()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_closure_keeps_each_homes_total_and_takes_from_no_pair(seed):
    _, shops, saved = market(seed)
    random = np.random.RandomState(seed)
    for count in (1, 1, 2, 4):
        closed = random.choice(shops["id"], count, replace=False)
        result = scenario(saved, close=closed)
        np.testing.assert_allclose(result.origin_totals["predicted"], result.origin_totals["baseline"], rtol=1e-9)
        assert (result.pairs.query("destination not in @closed")["change"] >= 0).all()
        assert not result.pairs.query("destination in @closed")["predicted"].any()
    assert len(result.pairs.query("observed == 0 and predicted > 0"))


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_of_every_kind_at_once_keep_each_homes_total(seed):
    _, shops, saved = market(seed)
    random = np.random.RandomState(seed)
    for strength in (0, None, 1):
        a, b, c, d = random.uniform(0, 20 * KM, 4)
        after = edited(edited(shops, 2, size=2000), 3, lon=a)
        after = with_shop(with_shop(after, lon=b, lat=c, size=9000), id=98, lon=b, lat=d)
        result = scenario(saved, destinations=after, close=[1], substitution=strength)
        np.testing.assert_allclose(result.origin_totals["predicted"], result.origin_totals["baseline"], rtol=1e-9)
        assert (result.pairs["predicted"] >= 0).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_new_demand_is_that_share_of_a_new_or_a_closed_places_flow(seed):
    _, shops, saved = market(seed)
    opened = changes(scenario(saved, destinations=with_shop(shops), new_demand=0.3))
    assert opened.sum() == pytest.approx(0.3 * opened[99]) and (opened.drop(99) <= 0).all()
    closed = changes(scenario(saved, close=[2], new_demand=0.3))
    assert closed.sum() == pytest.approx(0.3 * closed[2]) and (closed.drop(2) >= 0).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_nearer_or_larger_new_site_never_draws_less_from_any_direction(seed):
    towns, shops, saved = market(seed)
    random, town = np.random.RandomState(seed), towns.iloc[seed]

    def drawn(km, size=150):
        offset = km * KM * np.exp(1j * random.uniform(0, 2 * np.pi))
        after = with_shop(shops, lon=town["lon"] + offset.real, lat=town["lat"] + offset.imag, size=size)
        return matrix(scenario(saved, destinations=after, close=[4])).loc[town["id"], 99]

    by_distance = [drawn(km) for km in (0, 0.005, 0.03, 0.2, 0.5, 1, 2, 3, 5, 9)]
    assert (np.diff(by_distance) <= 1e-9).all() and by_distance[0] > by_distance[-1] > 0
    assert (np.diff([drawn(2, size) for size in (1, 100, 101, 1e5)]) > 0).all()


def test_a_moved_shop_draws_from_a_town_that_sent_it_nothing():
    towns, shops, saved = market(0)
    town, shop = matrix(scenario(saved), "observed").stack().idxmin()
    lon, lat = towns.set_index("id").loc[town, ["lon", "lat"]]
    flows = matrix(scenario(saved, destinations=edited(shops, shop - 1, lon=lon + 0.1 * KM, lat=lat))).loc[town]
    assert flows[shop] > 0.2 * flows.sum()


def test_the_baseline_is_computed_once_for_a_loaded_model():
    _, shops, saved = market(0)
    first, second = scenario(saved, close=[1]), scenario(saved, destinations=with_shop(shops))
    assert first.edits.base is second.edits.base
    fresh = scenario(replace(saved), destinations=with_shop(shops))
    assert fresh.edits.base is not second.edits.base
    pd.testing.assert_frame_equal(fresh.pairs, second.pairs)


def test_a_file_that_hides_small_counts_starts_from_the_observed_totals(tmp_path):
    inputs = markets.market(towns=14, shops=11, years=1, decay=-2.5)
    compare(FlowData(**inputs), ["gravity"], validation="none").save(tmp_path / "model.flowsim")
    saved = load_model(tmp_path / "model.flowsim")
    baseline = scenario(saved).destination_totals.set_index("id")["baseline"].sort_index()
    assert saved.hides_small_counts
    np.testing.assert_allclose(baseline, inputs["flows"].groupby("destination")["flow"].sum(), rtol=0.01)
    own = scenario(saved, pivot=False).destination_totals
    assert (abs(own["baseline"] / own["observed"] - 1) > 0.1).any()


@pytest.mark.parametrize(("seed", "zeros"), [(0, None), (1, None), (2, None), (1, "shops"), (3, "shops"), (4, "towns")])
def test_costs_act_through_an_exponential_decay_where_the_flows_have_one(seed, zeros):
    inputs = markets.market(towns=30, shops=20, years=1, seed=seed)
    towns, shops = inputs["origins"], inputs["destinations"]
    if zeros:
        shops = towns if zeros == "towns" else shops.assign(lon=towns["lon"][:20], lat=towns["lat"][:20])
    km, costs = markets.km(towns, shops), cost_table(towns, shops)

    def flows(cost):
        pull = shops["size"].to_numpy() * np.exp(-0.3 * cost)
        return towns["size"].to_numpy()[:, None] * pull / pull.sum(axis=1, keepdims=True)

    observed = flow_table(towns, shops, np.random.RandomState(seed).poisson(flows(km)))
    data = FlowData(**markets.places_of(inputs) | FIELDS | {"destinations": shops}, flows=observed, costs=costs)
    saved = compare(data, ["gravity"], validation="none").saved
    doubled = scenario(saved, costs=costs.assign(distance=2 * costs["distance"]))
    truth = np.average(km, weights=flows(2 * km)) / np.average(km, weights=flows(km))
    before, after = (matrix(doubled, column).loc[towns["id"], shops["id"]] for column in ("baseline", "predicted"))
    assert np.average(km, weights=after) / np.average(km, weights=before) == pytest.approx(truth, abs=0.03)
    assert not scenario(saved, costs=costs.assign(distance=costs["distance"] + 7)).pairs["change"].any()


def test_every_changed_destination_has_a_range_and_an_empty_mass_widens_it():
    _, shops, saved = market(0)
    totals = scenario(saved, close=[1]).destination_totals.query("change > 0")
    assert len(totals) > 5 and totals.eval("lower < predicted < upper").all()
    small, unknown, large = (
        scenario(saved, destinations=with_shop(shops, size=size)).destination_totals.set_index("id").loc[99]
        for size in (shops["size"].quantile(0.1), np.nan, shops["size"].quantile(0.9))
    )
    assert unknown["lower"] <= small["lower"] and large["upper"] <= unknown["upper"]


def test_a_site_far_outside_the_study_area_and_a_share_over_one_are_refused():
    _, shops, saved = market(0)
    far = with_shop(shops, lon=70 * KM)
    with pytest.raises(InputError, match="new destination 99 lies 5. km"):
        scenario(saved, destinations=far)
    assert changes(scenario(saved, destinations=far, trusted_places=[99]))[99] > 0
    for keywords in ({"substitution": 1.5}, {"new_demand": -1}, {"new_demand": np.nan}, {"places_are": "stations"}):
        with pytest.raises(InputError, match=next(iter(keywords)).upper()):
            scenario(saved, close=[1], **keywords)
