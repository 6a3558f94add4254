"""Gravity and radiation on small, awkward inputs, and their predictions for other places and periods."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from long_table import case
from towns import KM, costs, flows, read, zones

from flowsim.core import Gravity, InputError, Radiation
from flowsim.core.data import SIDES, Holdout
from flowsim.core.models.solver import solver
from flowsim.core.models.solver.terms import competition
from flowsim.core.options import CONSTRAINT, DECAY

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def shops(sent, **keywords):
    """Origins that send the listed flows to shops of equal mass at costs of 1, 2 and 4."""
    rows = [(origin, *rest) for origin, values in sent.items() for rest in zip("XYZ", values, (1, 2, 4))]
    inputs = {"destinations": zones("XYZ", mass=10.0), "destination_id": "id", "destination_mass": "mass"}
    inputs |= {"costs": costs(*[(o, d, cost) for o, d, _, cost in rows]), "cost_value": "distance"}
    inputs |= {"cost_origin": "origin", "cost_destination": "destination"}
    return read(zones(list(sent)), flows(*[row[:3] for row in rows]), **inputs | keywords)


def matrix(model, snapshot):
    return model.predictor(snapshot)(snapshot.block(slice(0, snapshot.shape[0])))


def said(model):
    return "\n".join(model.notes_ + model.warnings_)


@pytest.mark.parametrize("constraint", ["none", "production"])
def test_each_origin_gets_its_own_decay_if_its_flows_bound_one(constraint):
    data = shops({"A": (40, 20, 10), "B": (160, 40, 10), "C": (5,), "D": (9, 0, 0)})
    model = Gravity(constraint, local_decay="origin").fit(data)
    np.testing.assert_allclose(model.tables()["origin_effects"]["decay"], [-1, -2, np.nan, np.nan])
    assert "no decay of their own, and use the common one: C, D" in said(model)
    np.testing.assert_allclose(matrix(model, data.snapshot)[:3], [[40, 20, 10], [160, 40, 10], [5, 0, 0]])


def test_an_origin_that_sends_nothing_is_predicted_zero_and_named():
    data = shops({"A": (40, 20, 10), "Q": (0, 0, 0)})
    model = Gravity("production").fit(data)
    np.testing.assert_allclose(model.coefficients_["estimate"], [np.nan, -1])
    np.testing.assert_allclose(matrix(model, data.snapshot), [[40, 20, 10], [0, 0, 0]])
    assert "predicted 0 there: Q" in said(model) and "Not estimable, and left out: destination:mass" in said(model)
    np.testing.assert_allclose(model.tables()["origin_effects"]["effect"], [np.log(40), np.nan])


@pytest.mark.parametrize(("intrazonal", "total"), [("auto", 200), ("exclude", 60)])
def test_a_constrained_total_holds_the_intrazonal_flow_unless_excluded(intrazonal, total):
    data = read(zones(), flows(("A", "A", 140), ("A", "B", 40), ("A", "C", 20)), intrazonal=intrazonal)
    assert matrix(Gravity("production").fit(data), data.snapshot)[0].sum() == pytest.approx(total)


def test_coincident_places_give_finite_results():
    table = flows(*[(o, d, 30 if "C" not in (o, d) else 10) for o, d in itertools.permutations("ABC", 2)])
    data = read(zones(lon=[0, 0, 0.009], mass=1.0), table, intrazonal="exclude")
    np.testing.assert_allclose(matrix(Gravity().fit(data), data.snapshot), [[0, 30, 10], [30, 0, 10], [10, 10, 0]])


@pytest.mark.parametrize("constraint", CONSTRAINT)
def test_collinear_and_separating_terms_are_named(constraint):
    table, _ = case(1)
    table = table.assign(twice=2 * table["link"] + 1, wall=(table["origin"] + table["destination"]) % 5 == 0)
    table = table.assign(flow=table["flow"] * ~table["wall"], wall=table["wall"] * 3.0)
    _, data = case(1, flows=table, costs=table, cost_fields=["link", "twice", "wall"])
    _, without = case(1, flows=table.assign(flow=table["flow"].where(table["wall"] == 0)))
    model, expected = Gravity(constraint).fit(data), Gravity(constraint).fit(without).coefficients_["estimate"]
    assert "left out: pair:twice" in said(model) and "No finite estimate exists for pair:wall" in model.warnings_[0]
    np.testing.assert_allclose(model.coefficients_["estimate"].dropna(), expected, rtol=1e-6)


def test_a_place_with_no_mass_and_no_flow_is_predicted_zero():
    table = flows(*[(o, d, 5 + ord(o) % 3) for o, d in itertools.permutations("ABCD", 2)])
    data = read(zones("ABCDE", mass=[4, 6, 5, 9, 0]), table)
    model = Gravity().fit(data)
    assert matrix(model, data.snapshot)[4].sum() < 1e-9 and not model.warnings_
    assert any("zero for E, taken as not open" in note for note in data.notes)


@pytest.mark.parametrize("decay", DECAY)
def test_distances_that_differ_by_rounding_alone_give_no_decay(decay):
    table = flows(*[(i, j, 1 + (3 * i + j) % 7) for i in range(30) for j in (i - 1, i + 1) if 0 <= j < 30])
    model = Gravity(decay=decay).fit(read(zones(range(30)), table, max_distance=1.5))
    assert model.coefficients_["estimate"].filter(like="distance").isna().all() and "Not estimable" in said(model)


def test_a_fit_that_does_not_converge_quotes_no_number(monkeypatch):
    monkeypatch.setattr(solver, "MAX_STEPS", 1)
    model = Gravity("doubly").fit(case(0)[1])
    assert "did not converge" in model.warnings_[0] and model.coefficients_.isna().all(axis=None)


@pytest.mark.parametrize("seed", range(12))
def test_tiny_random_inputs_give_finite_predictions_with_the_right_total(seed):
    random = np.random.default_rng(seed)
    ids = "ABCDE"[: random.integers(2, 6)]
    rows = [(o, d, random.integers(1, 50), t) for t in range(1 + seed % 2) for o in ids for d in ids]
    table = flows(("A", "B", 3, seed % 2), *[row for row in rows if random.random() < 0.35])
    data = read(
        zones(ids, lat=random.uniform(0, 0.1, len(ids)), mass=random.integers(0, 4, len(ids)) + np.eye(len(ids))[0]),
        table,
    )
    models = [Radiation(), Gravity(family="negative_binomial")]
    for constraint, family in itertools.product(CONSTRAINT, ("poisson", "lognormal")):
        local = random.choice(["none", "origin", "destination"])
        models.append(Gravity(constraint, random.choice(DECAY[:3]), family, local_decay=str(local)))
    models += [Gravity(CONSTRAINT[seed % 4], decay) for decay in DECAY[3:]]
    for model in models:
        model.fit(data)
        assert "did not converge" not in said(model), model
        origins, destinations = ([~each.unobserved_places(side) for each in data.observed] for side in SIDES)
        total = sum(i @ matrix(model, each.snapshot) @ j for each, i, j in zip(data.observed, origins, destinations))
        assert total == pytest.approx(data.total, rel=1e-5), model
        assert np.isfinite(matrix(model, replace(data.snapshot, step=9, period=9))).all(), model


def test_negative_binomial_is_refused_under_a_constraint():
    with pytest.raises(InputError, match="needs CONSTRAINT=none"):
        Gravity("doubly", family="negative_binomial").fit(case(0)[1])


def exact_law(remote=()):
    """Flows of exactly mass * mass / km, and of mass * mass / 5 to the remote places."""
    ids = list("ABCDEFGH")
    places = zones(ids, mass=[3.0, 9, 4, 7, 5, 8, 2, 6], far=[name in remote for name in ids])
    mass = places["mass"].to_numpy()
    km = np.abs(np.subtract.outer(np.arange(8.0), np.arange(8.0)))
    law = np.outer(mass, mass) / np.where(km == 0, np.inf, np.where(places["far"], 5, km))
    table = flows(*[(o, d, law[i, j]) for i, o in enumerate(ids) for j, d in enumerate(ids)])
    return read(places, table, destination_remote="far"), law


@pytest.mark.parametrize("family", ["poisson", "lognormal"])
@pytest.mark.parametrize("constraint", CONSTRAINT)
@pytest.mark.parametrize("side", ["origins", "destinations"])
def test_an_unseen_place_gets_the_effect_that_its_mass_implies(side, constraint, family):
    data, law = exact_law(remote="GH")
    model = Gravity(constraint, family=family).fit(data.without(Holdout(**{side: np.arange(8) % 4 == 2})))
    np.testing.assert_allclose(matrix(model, data.snapshot), law, rtol=1e-6)


@pytest.mark.parametrize("constraint", CONSTRAINT)
def test_an_unseen_remote_place_draws_as_an_average_one(constraint):
    data, law = exact_law(remote="H")
    model = Gravity(constraint).fit(data.without(Holdout(destinations=np.arange(8) == 7)))
    per_mass = matrix(model, data.snapshot)[:, 7].sum() / 6 / (law[:, :7].sum() / 38)
    assert 0.7 < per_mass < 1.1 and "average place of its mass" in said(model)


@pytest.mark.parametrize("constraint", CONSTRAINT[1:])
def test_a_new_period_balances_to_the_last_totals_times_the_change_in_mass(constraint):
    _, data = case(4, periods=3)
    model, last, new = Gravity(constraint).fit(data.slice_periods(0, 2)), data.observed[1], data.snapshot
    predicted = matrix(model, new)
    grown = [last.totals(s) * new.side(s).mass / last.snapshot.side(s).mass for s in ("origin", "destination")]
    if constraint != "attraction":
        np.testing.assert_allclose(predicted.sum(axis=1), grown[0], rtol=1e-6)
    if constraint != "production":
        np.testing.assert_allclose(predicted.sum(axis=0), grown[1] * predicted.sum() / grown[1].sum(), rtol=1e-6)


def test_a_forecast_fills_in_the_unknown_part_of_a_total():
    data, law = exact_law()
    model = Gravity("doubly").fit(data.without(Holdout(band=(0, 0.2))))
    np.testing.assert_allclose(matrix(model, replace(data.snapshot, step=1)), law, rtol=1e-6)


def test_competition_is_the_access_to_the_other_destinations():
    data = read(zones(), flows(("A", "B", 4), ("B", "C", 2), ("C", "A", 1), ("B", "A", 7)))
    np.testing.assert_allclose(np.exp(competition(data.snapshot)), [150 + 200 / 2, 100 + 200, 100 / 2 + 150])
    data, _ = exact_law()
    found = Gravity("production", competing_destinations=True).fit(data).coefficients_["estimate"]
    pd.testing.assert_series_equal(found, pd.Series([1.0, 0, -1], found.index, name="estimate"), atol=1e-8)
    assert found.index[1] == "competing_destinations"


@pytest.mark.parametrize("reach", [None, 2.5, 20])
def test_each_separate_group_of_places_has_a_redundant_effect(reach):
    east = np.r_[0:5, 100:105, 200:205]
    places = zones([f"p{at}" for at in east], lon=east * KM)
    i, j = np.nonzero((np.abs(east[:, None] - east) < (reach or np.inf)) & (east[:, None] != east))
    counts = np.random.default_rng(0).poisson(50 / np.abs(east[i] - east[j])) + 1
    counts[(east[i] % 100 < 2) != (east[j] % 100 < 2)] = 0  # Pairs with no flow link places too.
    rows = [(f"p{east[a]}", f"p{east[b]}", count, year) for year in (1, 2) for a, b, count in zip(i, j, counts)]
    fit = Gravity("doubly", decay="power").fit(read(places, flows(*rows), max_distance=reach)).fit_
    effects = np.linalg.matrix_rank(np.c_[np.eye(15)[i], np.eye(15)[j]])
    assert fit["aic"] / 2 + fit["log_likelihood"] == pytest.approx(1 + 2 * effects)
