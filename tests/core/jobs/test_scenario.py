"""``scenario``: no edit changes nothing, a closure takes from nobody, and larger or nearer never draws less."""

from pathlib import Path

import markets
import numpy as np
import pandas as pd
import pytest
from markets import KM, changes, edited, matrix

from flowsim.core import FlowData, InputError, allocate, compare, load_model, predict, scenario

FILES = sorted((Path(__file__).resolve().parents[2] / "fixtures" / "version1").glob("*.flowsim"))
INPUTS = markets.market(towns=12, shops=8, decay=-2.5)  # what those were fitted on
TOWNS, SHOPS = INPUTS["origins"], INPUTS["destinations"]


@pytest.fixture(scope="module", params=FILES, ids=lambda path: path.stem)
def model(request):
    return load_model(request.param)


def huff(**inputs):
    return allocate(**markets.places_of(INPUTS) | inputs, decay_value=2, mass_exponent=0.7)


def test_no_edit_changes_nothing(model):
    respelt = SHOPS.assign(id=[f"00{each} " for each in SHOPS["id"]], lon=SHOPS["lon"].round(7))[::-1]
    result = scenario(model, origins=TOWNS, destinations=respelt, pivot=False)
    assert result.differences == [] and not result.pairs["change"].any()
    np.testing.assert_array_equal(result.pairs["baseline"], predict(model).pairs["predicted"])


def test_a_closure_keeps_every_origins_total_and_takes_from_nobody(model):
    for closed in ([1], [4, 7]):
        result = scenario(model, close=closed)
        np.testing.assert_allclose(result.origin_totals["predicted"], result.origin_totals["baseline"], rtol=1e-9)
        assert (matrix(result, "change").drop(columns=closed) >= 0).all().all()
        assert not matrix(result)[closed].any().any()


def test_a_larger_or_nearer_destination_never_draws_less(model):
    larger = changes(scenario(model, destinations=edited(SHOPS, 2, size=2 * SHOPS["size"][2])))
    assert larger[3] > 0 and (larger.drop(3) <= 0).all()
    moved = edited(SHOPS, 2, lon=10 * KM, lat=10 * KM)
    nearer = pd.Series(markets.km(TOWNS, moved)[:, 2] < markets.km(TOWNS, SHOPS)[:, 2], TOWNS["id"])
    change = matrix(scenario(model, destinations=moved), "change")[3]
    assert (change[nearer] >= 0).all() and (change[~nearer] <= 0).all() and change.any()
    opened = [changes(scenario(model, destinations=markets.with_shop(SHOPS, size=size))) for size in (20, 150, 160)]
    assert 0 < opened[0][99] < opened[1][99] < opened[2][99] and (opened[0].drop(99) <= 0).all()


@pytest.mark.parametrize("name", ["xgboost", "hurdle", "boosted_gravity", "history", "gravity_doubly", "allocate_huff"])
def test_a_new_site_draws_more_from_an_origin_the_nearer_it_is(name):
    model = load_model(FILES[0].with_stem(name))
    sites = [markets.with_shop(SHOPS, lon=east * KM) for east in (2, 7, 11, 18)]
    drawn = np.array([matrix(scenario(model, destinations=shops))[99][TOWNS["id"]] for shops in sites])
    nearest_first = np.argsort([markets.km(TOWNS, shops)[:, -1] for shops in sites], axis=0)
    assert (np.diff(np.take_along_axis(drawn, nearest_first, 0), axis=0) < 0).all()


def test_a_new_sites_range_is_that_of_the_rule_that_places_it():
    found = [
        scenario(compare(FlowData(**INPUTS), [name]), destinations=markets.with_shop(SHOPS)).intervals
        for name in ("radiation", "gravity_production")
    ]
    first, second = (intervals.new_place_note("destination") for intervals in found)
    assert first == second and "held out" in first


def test_closing_deleting_and_a_mass_of_zero_are_one_thing():
    ways = [
        {"close": "3"},
        {"close": 3.0},
        {"destinations": SHOPS.drop(index=2)},
        {"destinations": edited(SHOPS, 2, size=0)},
    ]
    results = [scenario(huff(), **way) for way in [*ways, {"close": "03", "destinations": SHOPS.drop(index=2)}]]
    for result in results:
        assert result.differences == ["1 destination closed: 3."]
        pd.testing.assert_frame_equal(result.pairs, results[0].pairs)
    with pytest.raises(InputError, match="CLOSE: no destination has the id '?33"):
        scenario(huff(), close="1, 33")
    with pytest.raises(InputError, match="every destination"):
        scenario(huff(), close=SHOPS["id"])


def test_an_origin_with_nothing_left_in_reach_is_named(tmp_path):
    towns = pd.DataFrame({"id": ["<script>", "B"], "size": [10, 20], "lon": [0, 10 * KM], "lat": 0})
    shops = pd.DataFrame({"id": [1, 2], "size": 1, "lon": [KM, 8 * KM], "lat": 0})
    result = scenario(huff(origins=towns, destinations=shops, max_distance=3), close=[1])
    assert "A flow of 10 is unserved" in result.warnings[0]
    assert (result.mean_distance("baseline"), result.mean_distance()) == pytest.approx((50 / 30, 2))
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and page.index("1 destination closed") < page.index("<h2>The largest changes")


def test_a_baseline_of_other_places_and_given_totals():
    base = markets.with_shop(SHOPS).rename(columns={"size": "area"})
    result = scenario(huff(), base_destinations=base, destination_mass="area", close=[99])
    np.testing.assert_allclose(matrix(result).drop(columns=99), matrix(huff()), rtol=1e-9)
    result = scenario(huff(), close=[1], origins=TOWNS.assign(sent=5), origin_total="sent")
    assert result.origin_totals["predicted"].tolist() == pytest.approx([5] * 12)


def test_one_layer_and_unknown_pairs():
    flows = pd.DataFrame(
        [(a, b, 1 + (3 * a + b) % 7) for a in range(1, 9) for b in range(1, 9) if (a + b) % 3], columns=["o", "d", "n"]
    )
    fields = {"origin_id": "id", "origin_mass": "size", "flow_origin": "o", "flow_destination": "d", "flow_value": "n"}
    fitted = compare(FlowData(origins=SHOPS, flows=flows, absent="unknown", **fields), ["gravity"])
    result = scenario(fitted, origins=markets.with_shop(SHOPS.drop(index=0), id=0))
    old = result.pairs.query("origin != 0 and destination != 0")
    assert (
        len(old) == len(flows) and (result.pairs.query("origin == 0 and destination != 1")["predicted"] > 0).sum() == 8
    )
    kept = result.origin_totals.query("status == 'kept'")
    assert len(kept) == 7 and not kept["change"].any()
    new = result.destination_totals.query("status == 'opened'").iloc[0]
    assert new["lower"] < new["predicted"] < new["upper"]


def test_a_huge_new_sites_range_ends_at_the_flow_that_exists():
    result = scenario(compare(FlowData(**INPUTS), ["gravity_production"]), open_at=(10 * KM, 10 * KM), open_mass=1e6)
    site = result.destination_totals.iloc[-1]
    assert site["lower"] < site["predicted"] < site["upper"] == pytest.approx(result.total())


def test_ranges_from_one_year_hold_the_totals_after_real_closures(real_data):
    """Seven of Chicago's schools had pupils in 2018 and none in 2019."""
    areas, schools, flows = (
        pd.read_csv(real_data / "chicago_high_schools" / f"{name}.csv") for name in ("origins", "destinations", "flows")
    )
    totals = flows.groupby(["destination", "period"])["flow"].sum().unstack(fill_value=0)
    data = FlowData(
        origins=areas.query("period == 2018"),
        origin_id="id",
        destinations=schools,
        destination_mass="enrolment_2017",
        flows=flows.query("period == 2018"),
        flow_origin="origin",
        flow_destination="destination",
        flow_value="flow",
    )
    closed = totals.index[(totals[2018] > 0) & (totals[2019] == 0)]
    found = scenario(compare(data, ["gravity_production"]), close=list(closed)).destination_totals.set_index("id")
    gained = found[found["change"] > 0]
    assert totals[2019][gained.index].between(gained["lower"], gained["upper"]).mean() > 0.85
