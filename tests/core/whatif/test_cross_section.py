"""How strongly near shops compete is learned from flows in which none closes."""

import numpy as np
import pandas as pd
import pytest
from centres import NestedWorld
from markets import changes, cost_table

from flowsim.core import FlowData, compare, load_model, scenario

WORLDS = {
    "no nests": (1, {}),
    "no nests, in loose centres": (1, {"scatter": 0.4}),
    "weak nests": (0.5, {}),
    "few centres": (0.3, {"centres": 12}),
    "unequal appeal": (0.5, {"appeal": 0.3}),
    "centres that overlap": (0.3, {"scatter": 0.4}),
    "power decay": (0.5, {"scatter": 0.3, "log_decay": lambda km: -1.6 * np.log(km)}),
    "a decay of another form": (0.5, {"scatter": 0.2, "log_decay": lambda km: -np.square(km / 7)}),
}


def fitted(inputs):
    return compare(FlowData(**inputs), ["gravity_production"], validation="none")


def check_closures(world, model, shops=(1, 2, 3, 5, 6, 9, 11, 14, 17)):
    for shop in shops:
        result = scenario(model, close=[shop])
        truth = (world.flows([shop]) - world.flows()).sum(axis=0)
        found = changes(result).sort_index().to_numpy()
        assert world.share_kept(shop, found) == pytest.approx(world.share_kept(shop, truth), abs=0.1)
    return result


@pytest.mark.parametrize("name", WORLDS)
def test_a_centre_keeps_the_share_of_a_closed_shops_flow_that_a_nested_logit_model_gives(name):
    nesting, kind = WORLDS[name]
    world = NestedWorld(nesting, **kind)
    saved = fitted(world.inputs).saved
    assert "learned from the flows' cross-section" in " ".join(check_closures(world, saved).notes)
    assert "SUBSTITUTION is 0.9 (as given)" in " ".join(scenario(saved, close=[1], substitution=0.9).notes)


def test_centres_are_learned_without_masses_and_kept_in_the_model_file(tmp_path):
    world = NestedWorld(0.3, scatter=0.3, people=8)
    fitted(world.inputs | {"destinations": world.shops.drop(columns="size")}).save(tmp_path / "model.flowsim")
    check_closures(world, load_model(tmp_path / "model.flowsim"), shops=(2, 5, 9))


@pytest.mark.parametrize("nesting", [1, 0.5, 0.3])
def test_a_shop_that_grows_or_shrinks_trades_with_its_centre_as_in_a_nested_logit_model(nesting):
    world = NestedWorld(nesting, seed=2, scatter=0.2)
    saved = fitted(world.inputs).saved
    for shop, factor in ((0, 2), (1, 2), (7, 2), (8, 0.5)):
        growth = np.where(world.shops["id"] == shop, factor, 1)
        truth = (world.flows(growth=growth) - world.flows()).sum(axis=0)
        result = scenario(saved, destinations=world.shops.assign(size=world.shops["size"] * growth))
        found = changes(result).sort_index().to_numpy()
        assert found[shop] == pytest.approx(truth[shop], rel=0.15)
        assert world.share_kept(shop, found) == pytest.approx(world.share_kept(shop, truth), abs=0.1)


def test_shrinking_a_shop_to_nearly_nothing_is_like_closing_it_even_while_a_neighbour_closes():
    world = NestedWorld(0.3)
    saved, (first, second, *_) = fitted(world.inputs).saved, np.flatnonzero(world.centre == 3)
    tiny = grown(world.shops, first, 1e-6)
    closed = changes(scenario(saved, close=[first, second]))
    assert changes(scenario(saved, destinations=tiny, close=[second])).to_numpy() == pytest.approx(
        closed.to_numpy(), abs=0.02 * closed.max()
    )


def grown(shops, shop, factor):
    return shops.assign(size=shops["size"] * np.where(shops["id"] == shop, factor, 1))


@pytest.mark.parametrize("modes", [["all"], ["bus", "car"]])
def test_a_shop_that_grows_takes_from_its_centre_only_what_it_has_room_for(modes):
    world = NestedWorld(0.3, seed=2, scatter=0.2)
    flows = pd.concat(world.inputs["flows"].assign(mode=mode) for mode in modes)
    used = flows.loc[flows["destination"] == 7, "flow"].sum()
    shops = world.shops.assign(capacity=np.where(world.shops["id"] == 7, 1.5 * used, np.nan))
    more = {"flows": flows, "destinations": shops, "destination_capacity": "capacity"}
    saved = fitted(world.inputs | more | ({"flow_segment": "mode"} if len(modes) > 1 else {})).saved

    def change(**tables):
        return changes(scenario(saved, **tables)).groupby("id").sum().to_numpy()

    for factor in (2, 20):
        found = change(destinations=grown(shops, 7, factor))
        assert found[7] == pytest.approx(0.5 * used)
        assert np.delete(found, 7).max() <= 0
        assert 0.5 < world.share_kept(7, found) < 0.8

    full = shops.assign(capacity=shops["capacity"] / 1.5)
    assert change(base_destinations=full, destinations=grown(full, 7, 2)) == pytest.approx(0, abs=1e-3 * used)


def test_without_centres_the_neighbours_of_a_shop_that_grows_lose_no_more_than_it_gains():
    world = NestedWorld(1, scatter=5)
    saved = fitted(world.inputs).saved
    assert not saved.substitution.centres
    for shop in world.shops["id"][::5]:
        found = changes(scenario(saved, destinations=grown(world.shops, shop, 2), substitution=1))
        assert found.drop(shop).clip(lower=0).sum() < 0.1 * found[shop]


def test_a_note_says_that_substitution_needs_positions():
    world = NestedWorld(1, centres=4)
    costs = {"cost_origin": "origin", "cost_destination": "destination", "cost_value": "distance"}
    inputs = world.inputs | costs | {"costs": cost_table(world.towns, world.shops)}
    for shops, has_note in ((world.shops, False), (world.shops[["id", "size"]], True)):
        result = scenario(fitted(inputs | {"destinations": shops}), close=[1], substitution=1)
        assert ("SUBSTITUTION has no effect" in " ".join(result.notes)) == has_note


def test_the_ranges_after_a_change_in_size_follow_the_flow_that_it_moves():
    world = NestedWorld(1, seed=2, scatter=0.2)
    saved = compare(FlowData(**world.inputs), ["gravity_production"]).saved

    def ranges(shops, **edits):
        totals = scenario(saved, destinations=shops, substitution=1, **edits).destination_totals
        return totals.set_index("id").loc[7, ["lower", "baseline", "upper"]].to_numpy(float)

    all_doubled = world.shops.assign(size=2 * world.shops["size"])
    assert ranges(all_doubled, close=[8]) == pytest.approx(ranges(world.shops, close=[8]))
    lower, baseline, _ = ranges(grown(world.shops, 7, 20))
    assert lower > baseline


@pytest.fixture(scope="module")
def partly_known():
    """A nested world, and its inputs with 30% of the rows of flows left out as unknown."""
    world = NestedWorld(0.3, seed=2, scatter=0.2)
    flows = world.inputs["flows"].sample(frac=0.7, random_state=2)
    return world, world.inputs | {"flows": flows, "absent": "unknown"}


def test_a_closed_shops_flow_goes_next_door_even_on_pairs_whose_flow_is_unknown(partly_known):
    world, inputs = partly_known
    saved = fitted(inputs).saved
    assert saved.substitution.strength == pytest.approx(0.7, abs=0.05)
    result = check_closures(world, saved)
    assert result.origin_totals["change"].to_numpy() == pytest.approx(0, abs=1e-6)
    assert result.destination_totals["baseline"].sum() == pytest.approx(inputs["flows"]["flow"].sum())
    assert not changes(scenario(saved)).any()


def test_a_site_like_another_does_not_take_that_ones_unknown_flows_for_zeros(partly_known):
    world, inputs = partly_known
    spot, flows = tuple(world.shops.loc[7, ["lon", "lat"]]), inputs["flows"]
    is_unknown = ~world.towns["id"].isin(flows.loc[flows["destination"] == 7, "origin"])
    pairs = scenario(fitted(inputs), close=[7], open_at=spot, open_like=7).pairs
    drawn = pairs[pairs["destination"] == len(world.shops)].set_index("origin")["predicted"]
    assert drawn[world.towns["id"][is_unknown]].sum() == pytest.approx(world.flows()[is_unknown, 7].sum(), rel=0.4)


def test_unknown_pairs_take_flow_with_segments_and_capacities_too(partly_known):
    world, inputs = partly_known
    flows = pd.concat(inputs["flows"].assign(mode=mode) for mode in ("bus", "car"))
    capacity = 1.2 * flows.groupby("destination")["flow"].sum().to_numpy()
    more = {"flows": flows, "flow_segment": "mode", "destinations": world.shops.assign(capacity=capacity)}
    totals = scenario(fitted(inputs | more | {"destination_capacity": "capacity"}), close=[1]).destination_totals
    assert totals["change"].sum() == pytest.approx(0, abs=1e-3)
    assert totals.loc[totals["id"] == 2, "full"].all()
    assert (totals["predicted"] <= totals["capacity"] * (1 + 1e-6)).all()


def test_a_site_that_opens_in_a_centre_takes_mainly_from_it():
    world = NestedWorld(0.3, scatter=0.2)
    in_centre = world.centre == 7
    spot = tuple(world.shops.loc[in_centre, ["lon", "lat"]].mean())
    change = scenario(fitted(world.inputs), open_at=spot, open_mass=150).destination_totals["change"].to_numpy()
    assert 0.55 < -change[:-1][in_centre].sum() / change[-1] < 0.85


def test_a_shop_that_moves_to_another_centre_competes_there_and_no_longer_in_its_old_one():
    world = NestedWorld(0.3)
    saved, shops = fitted(world.inputs).saved, world.shops.copy()
    closing, moving = np.flatnonzero(world.centre == 1)
    distance = np.hypot(shops["lon"] - shops["lon"][closing], shops["lat"] - shops["lat"][closing])
    far = distance[np.bincount(world.centre)[world.centre] == 1].idxmax()
    shops.loc[moving, ["lon", "lat"]] = shops.loc[far, ["lon", "lat"]] + 0.0003

    def share_to_moved(closed):
        change = changes(scenario(saved, base_destinations=shops, close=[closed]))
        return -change[moving] / change[closed]

    assert share_to_moved(closing) < 0.05
    assert share_to_moved(far) > 0.5
