"""Gravity, radiation and pull on very short trips, and on places far outside those of the fit."""

import numpy as np
import pytest
from markets import edited, km, places_of
from short_trips import POWER, SHIFT, town

from flowsim.core import FlowData, Gravity, Radiation, allocate, compare
from flowsim.core.data import Holdout

pytestmark = [pytest.mark.usefixtures("frugal"), pytest.mark.filterwarnings("error::RuntimeWarning")]

METRES = (50, 10, 1, 0)
FIRST = np.arange(10) == 0
MODELS = [
    *(Gravity(constraint) for constraint in ("none", "production", "attraction", "doubly")),
    *(Gravity(family=family) for family in ("lognormal", "negative_binomial")),
    *(Gravity("production", decay) for decay in ("exponential", "combined", "shifted_power", "auto")),
    *(Gravity(local_decay=side) for side in ("origin", "destination")),
    Radiation(),
]


def flows_of(model, data):
    return model.predict(data)["predicted"].to_numpy().reshape(10, 10)


@pytest.mark.parametrize("metres", METRES)
@pytest.mark.parametrize(("seed", "constrained"), [(0, True), (6, False)])
def test_a_held_out_place_next_door_draws_within_three_times_the_truth(seed, constrained, metres):
    inputs, truth = town(seed, metres=metres, constrained=constrained)
    data = FlowData(**inputs)
    train = data.without(Holdout(destinations=FIRST))
    for model in MODELS:
        assert 1 / 3 < flows_of(model.clone().fit(train), data)[0, 0] / truth[0, 0] < 3, model


@pytest.mark.parametrize("family", ["poisson", "lognormal", "negative_binomial"])
def test_a_very_short_trip_in_the_fit_does_not_take_the_others_flow(family):
    inputs, truth = town(size=40, metres=1, constrained=False)
    data = FlowData(**inputs)
    predicted = Gravity(family=family).fit(data).predict(data)["predicted"].to_numpy()
    assert 0.8 < predicted[1:].sum() / truth.ravel()[1:].sum() < 1.2


@pytest.mark.parametrize("model", [Gravity("production"), Gravity("doubly"), Radiation()], ids=lambda model: model.name)
def test_several_unseen_neighbours_do_not_dwarf_an_origins_total(model):
    inputs, truth = town(metres=5)
    for row in (1, 2, 3):
        inputs["destinations"].loc[row, ["lon", "lat"]] = inputs["destinations"].loc[0, ["lon", "lat"]]
    data = FlowData(**inputs)
    fitted = model.fit(data.without(Holdout(destinations=np.arange(10) < 4)))
    assert flows_of(fitted, data)[0].sum() < 3 * truth[0].sum()


def test_far_outside_their_fitted_range_flow_follows_a_mass_and_ignores_an_attribute():
    inputs, _ = town()
    shops = inputs["destinations"].assign(rating=np.linspace(3, 4, 10))
    inputs |= {"destinations": shops, "destination_fields": "rating"}
    inputs["flows"]["flow"] *= np.exp(shops["rating"].to_numpy())[inputs["flows"]["destination"]]
    model = Gravity().fit(FlowData(**inputs))

    def drawn(**values):
        return flows_of(model, FlowData(**inputs | {"destinations": edited(shops, 0, **values)}))[:, 0].sum()

    assert drawn(mass=2.0) == pytest.approx(2 * drawn(mass=1.0))
    assert drawn(rating=3.5) < drawn(rating=4.4) < drawn(rating=5) == pytest.approx(drawn(rating=500))


@pytest.mark.parametrize("decay", [None, "power", "exponential"])
def test_a_new_site_next_door_pulls_within_three_times_the_truth(decay):
    before, drawn = town(metres=10)[0], []
    before |= {"destinations": before["destinations"][1:], "flows": before["flows"].query("destination > 0")}
    comparison = compare(FlowData(**before), [Gravity("production", decay)], validation="none")
    assert (comparison.saved.pull_model.decay.shift > 1e-6) == (decay is None)
    for metres in METRES:
        inputs, truth = town(metres=metres)
        own = comparison.saved.pull_model.pull(FlowData(**inputs).snapshot.block(slice(0, 1)))[0]
        drawn.append(own[0] / own.sum())
        assert 1 / 1.5 < drawn[-1] / (truth[0, 0] / truth[0].sum()) < 1.5
    assert (np.diff(drawn) > -1e-9).all()  # Nearer never draws less.


@pytest.mark.parametrize("metres", METRES)
def test_huff_with_a_typed_power_stays_within_three_times_the_true_share(metres):
    inputs, truth = town(metres=metres)
    share = allocate(**places_of(inputs), decay_value=2).pairs["share"][0]
    assert 1 / 3 < share / (truth[0, 0] / truth[0].sum()) < 3


@pytest.mark.parametrize("metres", METRES)
def test_with_no_constraint_a_pair_next_door_does_not_take_all_the_flow(metres):
    inputs, truth = town(metres=metres, constrained=False)
    mass = inputs["origins"]["mass"].to_numpy()
    result = allocate(**places_of(inputs), method="gravity", constraint="none", decay_value=2)
    flows = result.pairs["predicted"].to_numpy().reshape(10, 10)
    assert flows.sum() == pytest.approx(mass.sum())
    for part in (np.s_[0, 0], np.s_[1:]):
        assert 1 / 3 < flows[part].sum() / flows.sum() / (truth[part].sum() / truth.sum()) < 3
    if metres:
        weights = np.outer(mass, inputs["destinations"]["mass"]) / km(inputs["origins"], inputs["destinations"]) ** 2
        assert flows == pytest.approx(np.minimum(weights * flows.min() / weights.min(), 4 * mass[:, None]), rel=1e-6)


def test_totals_give_back_the_decay_beside_a_pair_at_its_ceiling():
    places = places_of(town(metres=1)[0]) | {"method": "gravity", "constraint": "none"}
    sales = allocate(**places, decay_value=1.5).destination_totals["predicted"].to_numpy()
    sales = sales * np.random.RandomState(0).lognormal(0, 0.05, 10)
    fitted = allocate(
        **places | {"destinations": places["destinations"].assign(sales=sales)}, destination_total="sales"
    )

    def loss(decay, exponent):
        totals = allocate(**places, decay_value=decay, mass_exponent=exponent).destination_totals["predicted"]
        return np.square(np.sqrt(totals / totals.sum()) - np.sqrt(sales / sales.sum())).sum()

    best = np.array([fitted.decay_value, fitted.mass_exponent])
    assert fitted.decay_value == pytest.approx(-1.5, abs=0.2)
    assert all(loss(*best) < loss(*best + step) for step in 0.005 * np.r_[np.eye(2), -np.eye(2)])


@pytest.mark.parametrize("constraint", ["none", "production", "attraction", "doubly"])
def test_the_guide_for_short_trips_is_near_the_true_decay(constraint):
    data = FlowData(**town(size=60, constrained=False)[0])
    guide = Gravity(constraint).fit(data).support_.short_trips.guide
    costs = np.array([0, 0.05, 0.5, 3, 8])
    assert np.ptp(guide.log(costs) - POWER * np.log(costs + SHIFT)) < np.log(2)


def test_an_unseen_place_does_not_take_a_wild_exponent_from_few_places():
    inputs, _ = town(size=12)
    inputs["flows"]["flow"] *= (inputs["destinations"]["mass"].to_numpy() / 1000)[inputs["flows"]["destination"]] ** 4
    model = Gravity().fit(FlowData(**inputs).without(Holdout(destinations=np.arange(12) < 8)))
    assert model.coefficients_.loc["destination:mass", "estimate"] > 3

    def drawn(mass):
        return model.predict(FlowData(**inputs | {"destinations": edited(inputs["destinations"], 0, mass=mass)}))

    middle = inputs["destinations"]["mass"][8:].median()
    assert drawn(1.01 * middle)["predicted"][0] == pytest.approx(1.01**1.5 * drawn(middle)["predicted"][0])
