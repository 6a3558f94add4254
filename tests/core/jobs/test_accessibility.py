"""``accessibility`` against plain formulas on whole matrices, and against PySAL's values for Chicago."""

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from flowsim.core import FlowData, InputError, accessibility, allocate, options
from flowsim.core.errors import CancelledError
from flowsim.core.models.features.spatial import SpatialFeatures
from flowsim.core.runtime import Monitor, monitored
from flowsim.core.spatial import near_pairs

RNG = np.random.default_rng(3)


def scattered(count, **fields):
    positions = {"lon": RNG.uniform(5, 5.6, count), "lat": RNG.uniform(52, 52.4, count)}
    return pd.DataFrame({"id": range(count)} | positions | fields)


HOMES = scattered(90, people=RNG.integers(0, 9, 90) * 100, fifth=RNG.integers(1, 6, 90))
SITES = scattered(25, doctors=RNG.integers(0, 5, 25))
PLACES = {"origins": HOMES, "origin_id": "id", "origin_mass": "people"}
PLACES |= {"destinations": SITES, "destination_mass": "doctors"}
CURVES = {
    "none": ({}, np.ones_like),
    "gaussian": ({"bandwidth": 4}, lambda d: np.exp(-(d**2) / 32)),
    "exponential": ({"decay_value": -0.3}, lambda d: np.exp(-0.3 * d)),
    "steps": ({"steps": "6:0.5; 3:1, 8:0.1"}, lambda d: np.select([d <= 3, d <= 6, d <= 8], [1, 0.5, 0.1])),
}


def km(homes=HOMES, sites=SITES, metric="great_circle"):
    earth = Geod(ellps="WGS84") if metric == "geodesic" else Geod(a=6371008.8, f=0)
    ends = np.broadcast_arrays(homes[["lon"]].to_numpy(), homes[["lat"]].to_numpy(), sites["lon"], sites["lat"])
    return earth.inv(*ends)[2] / 1000


def plain(method, distance, weights, demand=HOMES["people"], supply=SITES["doctors"]):
    demand, supply = np.asarray(demand), np.asarray(supply)
    if method == "nearest":
        return distance[:, supply > 0].min(axis=1)
    with np.errstate(all="ignore"):
        if method == "3sfca":
            weights = np.nan_to_num(weights**2 / weights.sum(axis=1, keepdims=True))
        return weights @ (np.nan_to_num(supply / (demand @ weights), posinf=0) if "fca" in method else supply)


def cost_table(distance, up_to=np.inf):
    i, j = np.nonzero(distance <= up_to)
    return pd.DataFrame({"origin": i, "destination": j, "distance": distance[i, j]})


@pytest.fixture(autouse=True)
def many_tiles(monkeypatch):
    monkeypatch.setattr(near_pairs, "TILE_PAIRS", 1)
    monkeypatch.setattr(near_pairs, "TILE_ORIGINS", 12)


@pytest.mark.parametrize("source", ["great_circle", "geodesic", "all costs", "few costs"])
@pytest.mark.parametrize("method", options.ACCESS_METHOD)
def test_every_method_and_weight_follows_its_formula(method, source):
    distance, within = km(metric=source), 7 if source == "few costs" else 15
    travel = {"distance": source}
    if "costs" in source:
        travel = {"costs": cost_table(distance, within if source == "few costs" else np.inf)}
    for name in ["none"] if method in ("cumulative", "nearest") else CURVES:
        values, curve = CURVES[name]
        result = accessibility(**PLACES, **travel, method=method, within=within, weights=name, **values)
        expected = plain(method, distance, curve(distance) * (distance <= within))
        beyond = plain("nearest", distance, None) > within
        if method == "nearest" and source == "few costs":
            expected[beyond] = np.nan
            assert "has no destination in reach" in result.warnings[0]
        np.testing.assert_allclose(result.origins["access"], expected, rtol=1e-9)
        assert result.beyond == pytest.approx(np.average(beyond, weights=HOMES["people"]))


def test_values_that_are_left_out_follow_from_the_catchment_and_the_other_way_round():
    def found(**keywords):
        return accessibility(**PLACES, **keywords).origins["access"]

    for name, value in {"gaussian": {"bandwidth": 3}, "exponential": {"decay_value": 0.5}}.items():
        np.testing.assert_allclose(found(weights=name, within=9), found(weights=name, within=9, **value))
    np.testing.assert_allclose(found(weights="steps", within=9), found(weights="steps", steps={3: 1, 6: 0.68, 9: 0.22}))
    np.testing.assert_allclose(found(weights="gaussian", bandwidth=4), plain("2sfca", km(), np.exp(-(km() ** 2) / 32)))


def test_a_destination_on_the_limit_counts_in_spite_of_rounding():
    grid = pd.DataFrame({"id": range(40), "x": 400_100 + 100 * np.arange(40), "y": 5_000_000})
    places = {"origins": grid, "origin_id": "id", "table_crs": 32631, "distance": "planar"}
    assert accessibility(**places, method="cumulative", within=0.3).origins["access"][3:-3].eq(7).all()


@pytest.mark.parametrize("with_costs", [False, True])
def test_a_place_is_no_distance_from_itself_unless_it_is_excluded(with_costs):
    distance = km(SITES, SITES)
    places = {"origins": SITES, "origin_id": "id", "destination_mass": "doctors", "method": "nearest"}
    places |= {"costs": cost_table(distance).query("origin != destination")} if with_costs else {}
    np.testing.assert_allclose(accessibility(**places).origins["access"], plain("nearest", distance, None))
    np.fill_diagonal(distance, np.inf)
    found = accessibility(**places, intrazonal="exclude").origins["access"]
    np.testing.assert_allclose(found, plain("nearest", distance, None))


@pytest.mark.parametrize("method", options.ACCESS_METHOD)
def test_a_closure_and_an_earlier_layer_give_the_same_change(method, tmp_path):
    closed = SITES.query("doctors > 2")["id"].tolist()[:3]
    rest, settings = SITES.drop(closed), {"method": method, "within": 9, "group": "fifth"}
    result = accessibility(**PLACES, **settings, close=",".join(map(str, closed)))
    before, after = (plain(method, km(sites=s), km(sites=s) <= 9, supply=s["doctors"]) for s in (SITES, rest))
    expected = np.c_[before, after, after - before]
    np.testing.assert_allclose(result.origins[["before", "access", "change"]], expected, rtol=1e-9, atol=1e-12)
    for other in ({"destinations": rest, "base_destinations": SITES}, {"close_features": SITES.loc[closed]}):
        pd.testing.assert_frame_equal(accessibility(**PLACES | other, **settings).origins, result.origins)
    first, row = HOMES["fifth"] == 1, result.groups.iloc[0]
    means = [np.average(values[first], weights=HOMES["people"][first]) for values in (before, after)]
    assert [row["mean_before"], row["mean"]] == pytest.approx(means)
    result.report(tmp_path / "report.html")
    assert "loses most" in (tmp_path / "report.html").read_text("utf-8")


def test_a_closure_that_cuts_off_the_farthest_origins_is_no_gain(tmp_path):
    result = accessibility(**PLACES, method="nearest", max_distance=6, close=range(12), group="fifth")
    assert result.origins["access"].count() < result.origins["before"].count()
    assert (result.groups["change"] >= 0).all() and "before or after the change" in result.warnings[0]
    result.report(tmp_path / "report.html")
    origins = result.origins.fillna(np.inf)
    worse = np.average(origins["access"] > origins["before"], weights=origins["demand"])
    assert f"{worse:.0%} is served worse" in (tmp_path / "report.html").read_text("utf-8")


def test_the_decay_and_any_places_that_are_left_out_come_from_a_saved_model():
    model = allocate(**PLACES, decay_value=1.5)
    for method in ("2sfca", "hansen"):
        expected = plain(method, km(), km() ** -1.5 * (km() <= 12))
        for places in ({}, {"origins": HOMES}, {"origins": HOMES, "destinations": SITES}):
            found = accessibility(model=model, method=method, within=12, **places).origins["access"]
            np.testing.assert_allclose(found, expected, rtol=1e-9)
    others = scattered(6, beds=np.arange(6) + 1)
    found = accessibility(model=model, origins=HOMES, destinations=others, destination_mass="beds").origins["access"]
    np.testing.assert_allclose(found, plain("2sfca", None, km(sites=others) ** -1.5, supply=others["beds"]), rtol=1e-9)
    with pytest.raises(InputError, match="decay is for km"):
        accessibility(model=model, costs=cost_table(km()))
    with pytest.raises(InputError, match="not both"):
        accessibility(model=model, weights="gaussian", within=3)


def test_under_a_models_decay_a_new_site_takes_access_from_nobody():
    """What stands in for a zero distance must not follow the destinations."""
    sites = pd.concat([SITES, HOMES[:1].assign(id=99, doctors=3)])
    more = pd.concat([sites, HOMES[:1].assign(id=100, doctors=1, lon=HOMES["lon"][0] + 0.001)])
    model = allocate(**PLACES | {"destinations": sites}, decay_value=2)
    result = accessibility(model=model, method="hansen", origins=HOMES, destinations=more, base_destinations=sites)
    np.testing.assert_allclose(result.origins["change"], km(sites=more[-1:])[:, 0] ** -2.0, rtol=1e-6)


def test_hansens_potential_is_the_models_feature_of_accessibility():
    places = PLACES | {"origins": HOMES.assign(people=100), "destinations": SITES.assign(doctors=SITES["doctors"] + 1)}
    huff = allocate(**places, decay_value=1)
    names = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "predicted"}
    data = FlowData(**places, flows=huff.pairs, **names)
    feature = SpatialFeatures(data).bind(data.snapshot)(data.snapshot.block(slice(0, 90)))["origin_accessibility_1"]
    scale = np.exp(feature.ravel()) / accessibility(model=huff, method="hansen").origins["access"]
    assert np.quantile(np.abs(scale / scale.median() - 1), 0.9) < 0.02  # The feature measures in bands.


def test_remote_destinations_and_earlier_periods_are_left_out():
    homes = pd.concat([HOMES.assign(year=2020, people=5), HOMES.assign(year=2021)])
    sites = pd.concat([SITES, pd.DataFrame({"id": [99], "online": [1]})])
    places = PLACES | {"origins": homes, "origin_period": "year", "destinations": sites, "destination_remote": "online"}
    for period, demand in ((None, HOMES["people"]), (2020, np.full(90, 5))):
        found = accessibility(**places, within=9, period=period).origins["access"]
        np.testing.assert_allclose(found, plain("2sfca", None, km() <= 9, demand), rtol=1e-9)


def test_only_pairs_within_the_catchment_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(options, "MAX_PAIRS", 1000)
    assert accessibility(**PLACES, within=5).mean > 0 and accessibility(**PLACES, method="nearest").mean > 0
    with pytest.raises(InputError, match="limit is 1,000"):
        accessibility(**PLACES, within=50)


def test_progress_rises_and_cancel_stops():
    seen = []
    with monitored(Monitor(progress=seen.append, cancelled=lambda: len(seen) > 8)), pytest.raises(CancelledError):
        accessibility(**PLACES, within=9)
    assert seen == sorted(seen) and seen[-1] < 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"within": 9000}, "same access"),
        ({"within": 0.001}, "No origin has any access"),
        ({"within": 2}, "counts for nobody"),
        ({"within": 9, "destinations": None, "destination_mass": None}, "supply is the same as the demand"),
        ({"within": 9, "method": "hansen"}, "same as cumulative"),
        ({"within": 9, "base_destinations": SITES}, "No origin's access changes"),
    ],
)
def test_doubtful_results_say_so(keywords, message, tmp_path):
    result = accessibility(**PLACES | keywords)
    assert any(message in warning for warning in result.warnings)
    result.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"within": None}, "needs WITHIN"),
        ({"within": 0}, "above zero"),
        ({"origins": None}, "Give ORIGINS, or a saved MODEL"),
        ({"bandwidth": 3}, "BANDWIDTH is for WEIGHTS=gaussian"),
        ({"weights": "gaussian", "within": None}, "needs BANDWIDTH"),
        ({"weights": "gaussian", "bandwidth": 0}, "above zero"),
        ({"weights": "steps", "method": "nearest"}, "takes no WEIGHTS"),
        ({"weights": "steps", "steps": "10:1, 20:0,68"}, "point as the decimal mark"),
        ({"weights": "steps", "steps": "10:1, 10:0.5"}, "distinct distances"),
        ({"weights": "steps", "steps": "1:10, 2:20"}, "rise with distance"),
        ({"destinations": SITES.assign(doctors=[None, *[1] * 24])}, "'doctors' is empty for the destination 0"),
        ({"close": "X"}, "no destination has the id X"),
        ({"close_features": SITES}, "Leave at least one open"),
        ({"group": "lon"}, "90 different values"),
    ],
)
def test_bad_input_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        accessibility(**PLACES | {"within": 9} | keywords)


CHICAGO = {
    "cumulative_10km": {"method": "cumulative", "within": 10},
    "hansen_exp02_30km": {"method": "hansen", "weights": "exponential", "decay_value": 0.2, "within": 30},
    "2sfca_15km": {"within": 15},
    "e2sfca_step": {"weights": "steps", "steps": "10:1, 20:0.68, 30:0.22"},
    "e2sfca_gauss10_30km": {"weights": "gaussian", "bandwidth": 10, "within": 30},
    "3sfca_step": {"method": "3sfca", "weights": "steps", "within": 30},
}


@pytest.mark.parametrize("index", CHICAGO)
def test_chicago_matches_pysals_access(real_data, index):
    folder = real_data / "chicago_accessibility"
    tracts, doctors, expected = (
        pd.read_csv(folder / f"{name}.csv") for name in ("origins", "destinations", "reference")
    )
    places = PLACES | {"origins": tracts, "origin_mass": "population", "destinations": doctors}
    found = accessibility(**places, table_crs=26916, distance="planar", **CHICAGO[index]).origins.set_index("id")
    np.testing.assert_allclose(found["access"][expected["id"]], expected[index], rtol=1e-9)
