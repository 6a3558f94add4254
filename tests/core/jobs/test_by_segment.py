"""``compare``, the model file, ``predict`` and ``scenario`` with segments."""

import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, Gravity, choose_sites, compare, load_model, predict, scenario
from flowsim.core.modelfile.disclosure import Protection
from tests.support.modes import MODES, modes

pytestmark = pytest.mark.usefixtures("frugal")

WORLD = modes(14)
PAIR = ["origin", "destination"]
GRAVITY = Gravity(decay="power")  # With no decay given, each saved segment would search for the form of its own.


@pytest.fixture(scope="module")
def result(frugal):
    return compare(WORLD.data(), [GRAVITY], folds=3)


@pytest.fixture(scope="module")
def foot(frugal):
    """The comparison of one segment's flows alone."""
    return compare(WORLD.data(WORLD.trips.query("mode == 'foot'"), flow_segment=None), [GRAVITY], folds=3)


def of(table, segment):
    return table[table["segment"] == segment].drop(columns="segment").reset_index(drop=True)


def assert_adds_up(by_segment, together, keys, columns):
    assert set(by_segment["segment"]) == set(MODES)
    sums = by_segment.groupby(keys, observed=True)[columns].sum()
    assert sums.to_numpy() == pytest.approx(together.set_index(keys).loc[sums.index, columns].to_numpy(), abs=1e-6)


def test_a_segment_with_enough_flow_is_a_separate_fit_and_all_is_the_pooled_one(result, foot):
    pd.testing.assert_frame_equal(of(result.coefficients, "foot"), foot.coefficients)
    pd.testing.assert_frame_equal(of(result.predictions, "foot"), foot.predictions)
    pooled = compare(WORLD.data(flow_segment=None), [GRAVITY], folds=3)
    pd.testing.assert_frame_equal(of(result.coefficients, "all"), pooled.coefficients)
    scores = result.skill.query("sample == 'held_out'").set_index(["segment", "model"])["cpc"]
    assert scores["all", "pooled"] == pytest.approx(pooled.score("cpc"))
    assert scores["foot", "gravity"] == pytest.approx(foot.score("cpc"))
    assert scores["foot", "gravity"] > scores["foot", "pooled"] + 0.1


def test_rows_of_flows_add_up_to_all_segments_whose_score_is_that_of_the_sum(result):
    assert_adds_up(result.predictions, result.together.predictions, PAIR, ["observed", "gravity"])
    assert_adds_up(result.lines, result.together.lines, PAIR, ["observed", "predicted"])
    assert_adds_up(result.totals("origin"), result.together.totals("origin"), ["id"], ["observed", "predicted"])
    sums = result.predictions.groupby(PAIR)[["observed", "gravity"]].sum()
    assert sums["observed"].sum() == WORLD.trips["trips"].sum()
    assert result.score("cpc") == pytest.approx(2 * sums.min(axis=1).sum() / sums.to_numpy().sum())


def test_a_note_says_when_one_pooled_model_predicts_the_sum_better(result):
    cars = WORLD.trips.query("mode == 'car'")
    by_destination = cars.assign(mode=np.where(cars["to"] < "Z07", "early", "late"))  # No held-out fit can know that.
    worse = compare(WORLD.data(by_destination), [GRAVITY], folds=2)
    assert worse.score("cpc") < worse.pooled.score("cpc") and result.score("cpc") > result.pooled.score("cpc")
    assert [any("leave FLOW_SEGMENT out" in note for note in each.notes) for each in (worse, result)] == [True, False]


def test_the_report_compares_the_segments(result, tmp_path):
    result.report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The decay of each segment in “Gravity model”" in text
    assert f"taxi {result.borrowed['taxi']:.0%}" in text


def test_the_file_gives_no_small_count_away_even_by_subtraction(result, tmp_path):
    result.save(tmp_path / "model.flowsim")
    saved, observed = load_model(tmp_path / "model.flowsim"), result.data.observed[0]
    codes = saved.last.flows.codes
    assert saved.last.flows.values == pytest.approx(sum(each.last.flows.at(codes) for each in saved.by_segment))
    for name in ("foot", "taxi"):
        flows = observed.segments[name].flows
        small = flows.select(flows.values < 5)
        assert np.isclose(saved.segments[name].last.flows.at(small.codes), small.values).mean() < 0.1
    assert predict(saved).total() == pytest.approx(observed.flows.values.sum(), rel=0.001)


def test_the_file_does_not_list_the_pairs_on_which_a_segments_count_was_withheld(rough, tmp_path):
    world = modes(8, sizes={"car": (20_000, -0.5), "taxi": (150, -1)})
    counts = world.trips["trips"]
    data = world.data(world.trips.assign(trips=counts.astype(str).where(counts >= 3, "<3")))
    compare(data, [GRAVITY], validation="none").save(tmp_path / "model.flowsim")
    assert load_model(tmp_path / "model.flowsim").last.estimated.tolist() == []


@pytest.mark.parametrize("absent", ["zero", "unknown"])
def test_a_thin_segment_in_a_file_borrows_only_protected_flows(absent):
    data = modes(14, sizes={"car": (400, -1), "taxi": (40, -1)}).data(absent=absent)
    protection = Protection(data)
    car, taxi = (protection.flows(data.segment(name)).observed[0] for name in data.segments)
    lent = taxi.pooled.flows
    assert lent.values == pytest.approx(car.flows.at(lent.codes) + taxi.flows.at(lent.codes))
    assert len(lent) > len(data.observed[0].flows)
    assert taxi.usable_count == 14 * 13  # A list of the observed pairs would show which have a count.


def test_forecasts_and_scenarios_of_a_segment_are_those_of_a_separate_fit(result, foot):
    edits = {"close": "Z01", "open_at": (0.1, 0.1), "open_mass": 900, "places_are": "homes"}
    for job, keywords in ((predict, {}), (scenario, edits)):
        both, alone = job(result, **keywords), job(foot, **keywords)
        pd.testing.assert_frame_equal(of(both.destination_totals, "foot"), alone.destination_totals)
        assert_adds_up(both.pairs, both.together.pairs, PAIR, ["predicted"])
        assert_adds_up(both.origin_totals, both.together.origin_totals, ["id"], ["predicted"])


@pytest.mark.parametrize("job", [predict, scenario])
def test_given_totals_are_for_all_segments_together(result, job):
    flows = job(result, origins=WORLD.zones.assign(sent=100), origin_total="sent")
    assert flows.origin_totals.groupby("id")["predicted"].sum().to_numpy() == pytest.approx(100)


def test_segments_share_each_capacity_at_one_shadow_price(result, tmp_path):
    load = WORLD.trips.groupby("to")["trips"].sum()[WORLD.zones["id"]].to_numpy()
    edits = {"close": WORLD.zones["id"][load.argmax()], "substitution": 0, "places_are": "homes"}
    room, free = load + 1.2 * load.max() / (len(load) - 1), scenario(result, **edits)
    limited = scenario(result, origins=WORLD.zones.assign(room=room), destination_capacity="room", **edits)

    # Plain scaling of the full destinations and of the origins, with a row for each segment and origin.
    def matrix(flows):
        return flows.pairs.pivot_table("predicted", ["segment", "origin"], "destination", "sum", 0, observed=True)

    wanted = matrix(free)[WORLD.zones["id"]].to_numpy()
    factor = np.ones(len(load))
    for _ in range(3000):
        expected = wanted * factor * (wanted.sum(axis=1) / np.maximum(wanted @ factor, 1e-300))[:, None]
        factor = np.minimum(factor * room / np.maximum(expected.sum(axis=0), 1e-300), 1)
    assert 0 < limited.together.destination_totals["full"].sum() == (factor < 1).sum()
    assert matrix(limited)[WORLD.zones["id"]].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert_adds_up(limited.pairs, limited.together.pairs, PAIR, ["baseline", "predicted"])
    limited.report(tmp_path / "report.html")
    assert "What changes for each segment" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_forecast_shares_each_capacity_among_the_segments(result):
    free = predict(result).together
    room = 1.05 * free.total() / len(WORLD.zones)
    limited = predict(result, origins=WORLD.zones.assign(room=room), destination_capacity="room")
    assert limited.destination_totals.groupby("id")["predicted"].sum().max() == pytest.approx(room)
    assert limited.total() == pytest.approx(free.total())
    assert_adds_up(limited.pairs, limited.together.pairs, PAIR, ["predicted"])


def test_a_new_sites_capacity_is_for_all_segments_together(result):
    totals = scenario(result, open_at=(0.1, 0.1), open_mass=2000, open_capacity=300).destination_totals
    assert totals.loc[totals["id"] == "NEW", "predicted"].sum() == pytest.approx(300)


def test_the_chosen_site_is_the_best_by_scenario_with_its_capacity_shared(result):
    sites = pd.DataFrame({"id": ["P", "Q", "R"], "lon": [0.03, 0.1, 0.16], "lat": [0.15, 0.1, 0.04], "jobs": 2500})
    sites["room"] = 1500
    choice = choose_sites(result, sites=1, candidates=sites, candidate_id="id", candidate_capacity="room")
    trips = {
        name: scenario(result, new_places=site.drop(columns="room"), open_capacity=1500).mean_distance()
        for name, site in sites.groupby("id")
    }
    assert choice.sites["id"].tolist() == [min(trips, key=trips.__getitem__)]
    assert choice.objective == pytest.approx(min(trips.values()))


def test_segments_that_start_end_or_have_a_trip_or_two():
    world = modes(10, years=3, seed=1, sizes=dict.fromkeys(["old", "new"], (1500, -1)) | {"boat": (1.5, -1)})
    trips = world.trips.query("not (mode == 'old' and year == 2022 or mode == 'new' and year < 2021)")
    forecast = predict(compare(world.data(trips), [Gravity("production", "power")]))
    totals = forecast.origin_totals.groupby("segment")["predicted"].sum()
    assert totals[["old", "new"]].tolist() == pytest.approx([0, 1500], abs=120)
    assert totals["boat"] < 5


def test_leeds_by_mode(real_data):
    zones = pd.read_csv(real_data / "leeds_commuting" / "zones.csv")
    flows = pd.read_csv(real_data / "leeds_commuting" / "flows_by_segment.csv.gz")
    fields = {"origins": zones, "origin_id": "id", "origin_mass": "workers", "destination_mass": "jobs"}
    fields |= {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
    result = compare(FlowData(flows=flows, flow_segment="segment", **fields), ["gravity"])
    scores = result.segment_scores()
    assert len(scores) == 9
    assert (scores["gravity"] > scores["pooled"]).all()
    walking = compare(FlowData(flows=flows.query("segment == 'foot'"), **fields), ["gravity"], validation="none")
    pd.testing.assert_frame_equal(of(result.coefficients, "foot"), walking.coefficients)
