"""``allocate``: the textbook formulas, and decays found from a mean trip or from store sales."""

import markets
import numpy as np
import pandas as pd
import pytest
from markets import KM, matrix

from flowsim.core import FlowData, Gravity, InputError, allocate, predict, scenario

PLACES = markets.places_of(markets.market(towns=9, shops=7))
TOWNS, SHOPS = PLACES["origins"], PLACES["destinations"]


@pytest.mark.parametrize("decay", ["power", "exponential"])
@pytest.mark.parametrize("constraint", ["none", "production", "attraction", "doubly"])
def test_gravity_follows_its_formula(constraint, decay):
    sent, sizes, km = TOWNS[["size"]].to_numpy(), SHOPS["size"].to_numpy(), markets.km(TOWNS, SHOPS)
    expected = sent * sizes**0.5 * (km**-0.3 if decay == "power" else np.exp(-0.3 * km))
    expected *= sent.sum() / expected.sum()
    for _ in range(500):
        if constraint in ("attraction", "doubly"):
            expected *= sizes / expected.sum(axis=0)
        if constraint in ("production", "doubly"):
            expected *= sent / expected.sum(axis=1, keepdims=True)
    for value in (0.3, -0.3):
        result = allocate(
            **PLACES, method="gravity", constraint=constraint, decay=decay, decay_value=value, mass_exponent=0.5
        )
        np.testing.assert_allclose(matrix(result), expected, rtol=1e-7)
        np.testing.assert_allclose(matrix(result, "share").sum(axis=1), 1)
        assert result.decay_value == -0.3
    found = allocate(
        **PLACES,
        method="gravity",
        constraint=constraint,
        decay=decay,
        mass_exponent=0.5,
        mean_distance=(expected * km).sum() / expected.sum(),
    )
    assert found.decay_value == pytest.approx(-0.3, rel=1e-6)


def test_huff_and_radiation_by_hand():
    town = pd.DataFrame({"id": ["A"], "size": 100, "lon": 0, "lat": 0})
    shops = pd.DataFrame({"id": [1, 2, 3], "size": [100, 200, 0], "lon": [KM, 2 * KM, KM / 2], "lat": 0})
    places = PLACES | {"origins": town, "destinations": shops}
    # 100 / 1² against 200 / 2²; and 100·100 / (100·200) against 100·200 / (200·400).
    assert allocate(**places, decay_value=2).pairs["share"].tolist() == pytest.approx([2 / 3, 1 / 3, 0])
    assert allocate(**places, method="radiation").pairs["predicted"].tolist() == pytest.approx([200 / 3, 100 / 3, 0])
    assert allocate(**places, decay="exponential", decay_value=5000).pairs["share"].tolist() == pytest.approx([1, 0, 0])


def test_unequal_totals_rescale_the_destinations():
    costs = pd.DataFrame({"origin": [1, 1, 2, 2], "destination": [1, 2, 1, 2], "distance": 3})
    sides = {
        "origins": pd.DataFrame({"id": [1, 2], "size": [40, 60]}),
        "destinations": pd.DataFrame({"id": [1, 2], "size": [50, 51]}),
    }
    result = allocate(**PLACES | sides, costs=costs, method="gravity", constraint="doubly", decay_value=1)
    np.testing.assert_allclose(matrix(result), [[19.80, 20.20], [29.70, 30.30]], atol=0.005)
    assert "sum to 100 and the destinations' to 101" in " ".join(result.notes)


def test_an_origin_out_of_reach_is_named():
    result = allocate(**PLACES | {"origins": TOWNS.assign(lon=[5, *TOWNS["lon"][1:]])}, decay_value=1, max_distance=50)
    assert result.origin_totals["predicted"].tolist() == pytest.approx([0, *TOWNS["size"][1:]])
    assert "Nothing is in reach of 1 origin with a mass of 527, so there is no flow at T0." in result.warnings


def test_many_places_with_short_trips():
    line = pd.DataFrame({"id": range(32_000), "size": 1, "lon": np.arange(32_000) * KM, "lat": 0})
    line["lon"] -= 180
    result = allocate(
        origins=line, origin_id="id", origin_mass="size", decay_value=1, max_distance=1.5, intrazonal="exclude"
    )
    assert result.size == 63_998 and scenario(result, close=[5]).total() == pytest.approx(32_000)


@pytest.mark.parametrize(
    ("decay", "value", "method"), [("power", -1.8, "huff"), ("exponential", -0.4, "huff"), ("power", -1.2, "gravity")]
)
def test_store_sales_give_back_the_decay_the_exponent_and_the_scale(decay, value, method, tmp_path):
    places = markets.places_of(markets.market(towns=60, shops=30))
    towns, shops = places["origins"], places["destinations"]
    km = markets.km(towns, shops)
    pull = shops["size"].to_numpy() ** 0.7 * (km**value if decay == "power" else np.exp(value * km))
    sales = towns["size"].to_numpy() @ (pull / pull.sum(axis=1, keepdims=True) if method == "huff" else pull)
    sales *= 35 * towns["size"].sum() / sales.sum()
    sales[::3] = np.nan  # competitors

    def fitted(sales):
        return allocate(
            **places | {"destinations": shops.assign(sales=sales)},
            method=method,
            decay=decay,
            destination_total="sales",
        )

    exact = fitted(sales)
    assert (exact.decay_value, exact.mass_exponent, exact.scale) == pytest.approx((value, 0.7, 35), rel=1e-4)
    assert exact.error < 1e-4 and not exact.warnings

    sales *= np.random.RandomState(0).lognormal(0, 0.05, 30)
    noisy = fitted(sales)
    assert (noisy.decay_value, noisy.mass_exponent) == pytest.approx((value, 0.7), rel=0.2) and 0.02 < noisy.error < 0.1
    without = fitted(np.where(np.arange(30) == 1, np.nan, sales)).destination_totals["predicted"][1]
    assert noisy.destination_totals["left_out"][1] == pytest.approx(without, rel=1e-4)
    new = scenario(noisy, destinations=markets.with_shop(shops)).destination_totals.iloc[-1]
    assert 0.7 * new["predicted"] < new["lower"] < new["upper"] < 1.3 * new["predicted"]
    noisy.report(tmp_path / "report.html")
    assert "totals of 20 destinations" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "exactly one of"),
        ({"decay_value": 1, "mean_distance": 3}, "gave DECAY_VALUE and MEAN_DISTANCE"),
        ({"mean_distance": 500}, "even with no decay"),
        ({"mean_distance": 0.01}, "even the steepest"),
        (
            {"mean_distance": 0.01, "method": "gravity", "constraint": "doubly", "decay": "exponential"},
            "even the steepest",
        ),
        ({"mean_distance": 3, "method": "radiation"}, "no decay to fit"),
        ({"decay_value": 1, "mass_exponent": -1}, "MASS_EXPONENT"),
        ({"decay_value": 1, "max_distance": 0.001}, "No origin has a destination in reach"),
        ({"decay_value": 1, "max_distance": 5, "method": "gravity", "constraint": "doubly"}, "cannot both be met"),
        ({"destination_total": "size", "method": "gravity", "constraint": "doubly"}, "DESTINATION_MASS"),
        ({"destination_total": "size", "destinations": SHOPS[:3]}, "at least 4"),
    ],
)
def test_what_cannot_be_done_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        allocate(**PLACES | settings)


def test_kansas_commuting_gives_the_reference_values(real_data):
    """The TDLM package's example: exponential decay of 0.075 a km, whose expected flows score a CPC of 0.85519."""
    zones, flows = (pd.read_csv(real_data / "kansas_commuting" / f"{name}.csv") for name in ("zones", "flows"))
    places = {
        "origins": zones,
        "origin_id": "id",
        "origin_mass": "out_commuters",
        "destination_mass": "in_commuters",
        "intrazonal": "exclude",
    }
    form = {"constraint": "doubly", "decay": "exponential"}
    pairs = allocate(**places, **form, method="gravity", decay_value=0.075).pairs.merge(flows)
    assert np.minimum(pairs["flow"], pairs["predicted"]).sum() / pairs["flow"].sum() == pytest.approx(0.85519, abs=5e-6)

    found = allocate(
        **places, **form, method="gravity", mean_distance=np.average(pairs["distance"], weights=pairs["flow"])
    )
    data = FlowData(**places, flows=flows, flow_origin="origin", flow_destination="destination", flow_value="flow")
    assert found.decay_value == pytest.approx(
        Gravity(**form).fit(data).coefficients_.loc["distance", "estimate"], rel=1e-6
    )


@pytest.mark.parametrize("constraint", ["none", "production"])
def test_a_fit_to_totals_allows_for_full_destinations(constraint):
    places = markets.places_of(markets.market(towns=12, shops=9)) | {"method": "gravity", "constraint": constraint}
    law = {"decay_value": 1.5, "mass_exponent": 0.7}
    shops = places.pop("destinations")
    demand = allocate(**places, destinations=shops, **law).destination_totals["predicted"]
    shops = shops.assign(seats=(0.6 * demand).where(demand.rank() > 7).to_numpy())
    sales = allocate(**places, destinations=shops, destination_capacity="seats", **law).destination_totals["predicted"]
    shops = shops.assign(sales=3 * sales.to_numpy(), seats=3 * shops["seats"])
    fit = allocate(**places, destinations=shops, destination_capacity="seats", destination_total="sales")
    assert (fit.decay_value, fit.mass_exponent, fit.scale, fit.error) == pytest.approx((-1.5, 0.7, 3, 0), abs=1e-4)
    with pytest.raises(InputError, match="that are not full"):
        allocate(**places, destinations=shops, destination_capacity="sales", destination_total="sales")


def with_web_shop(per_km=1, **keywords):
    """An allocation whose last shop is remote, with ``per_km`` units of cost to a km."""
    ends = pd.MultiIndex.from_product([TOWNS["id"], SHOPS["id"]], names=["origin", "destination"])
    costs = ends.to_frame(index=False).assign(distance=per_km * markets.km(TOWNS, SHOPS).ravel())
    shops = SHOPS.assign(web=np.arange(7) == 6, sales=keywords.pop("sales", 0))
    return allocate(**PLACES | {"destinations": shops}, destination_remote="web", costs=costs, **keywords)


@pytest.mark.parametrize("constraint", ["none", "production"])
def test_a_remote_destination_draws_as_an_average_place_in_any_unit(constraint):
    law = {"method": "gravity", "constraint": constraint}
    km, metres = (with_web_shop(unit, decay_value=1.5, mass_exponent=0.7, **law) for unit in (1, 1000))
    weights = SHOPS["size"].to_numpy() ** 0.7
    assert km.destination_totals["share"].iloc[-1] == pytest.approx(weights[-1] / weights.sum())
    np.testing.assert_allclose(matrix(metres), matrix(km))
    np.testing.assert_allclose(matrix(predict(metres)), matrix(km))
    fit = with_web_shop(sales=km.destination_totals["predicted"].to_numpy(), destination_total="sales", **law)
    assert (fit.decay_value, fit.mass_exponent) == pytest.approx((-1.5, 0.7), abs=1e-4)


def test_a_scenario_keeps_the_pull_of_a_remote_destination():
    km, metres = (with_web_shop(unit, decay_value=1.5) for unit in (1, 1000))
    for result in (km, metres):
        block = result.snapshot.block(slice(0, 9))
        pull = result.saved.pull_model.pull(block)
        np.testing.assert_allclose(pull / pull.sum(axis=1, keepdims=True), matrix(km, "share"))
