"""Gravity estimates against published values and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from long_table import case, regressors
from threadpoolctl import threadpool_limits

from flowsim.core import FlowData, Gravity
from flowsim.core.data import Holdout
from flowsim.core.models.solver import design, hessian
from flowsim.core.options import CONSTRAINED_SIDES

FLOWS = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
COSTS = {"cost_origin": "origin", "cost_destination": "destination", "cost_value": "distance_km"}
LAYOUTS = {
    "one period": {},
    "one layer": {"same": True, "periods": 3},
    "changing costs": {"periods": 2, "kind": "changing", "unknown": 0.1},
    "few in reach": {"origins": 30, "destinations": 30, "periods": 2, "kind": "sparse"},
}


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """On problems this small, statsmodels spends most of its time waiting for threads."""
    with threadpool_limits(1):
        yield


def oracle(table, columns, family, kind):
    pair = pd.factorize(table["origin"] * 1000 + table["destination"])[0]
    groups = {"origin": table["origin"], "destination": table["destination"], "pair": pair}
    groups |= {"both": table[["origin", "destination"]], "robust": np.arange(len(table))}
    errors = {} if kind == "classical" else {"cov_type": "cluster", "cov_kwds": {"groups": np.array(groups[kind])}}
    if family == "lognormal":
        return sm.OLS(np.log(table["flow"]), columns).fit(**errors)
    return sm.GLM(table["flow"], columns, family=sm.families.Poisson()).fit(tol=1e-11, **errors)


def used(table, sides, family):
    for side in sides:
        table = table[table.groupby([side, "period"])["flow"].transform("sum") > 0]
    return table[table["flow"] > 0] if family == "lognormal" else table


def assert_agrees(model, expected):
    found = model.coefficients_.loc[[term for term in model.coefficients_.index if term in expected.params]]
    np.testing.assert_allclose(found["estimate"], expected.params[found.index], rtol=1e-7)
    np.testing.assert_allclose(found["std_error"], expected.bse[found.index], rtol=1e-5)
    assert model.fit_["n"] == expected.nobs
    assert model.fit_["log_likelihood"] == pytest.approx(expected.llf, rel=1e-8)
    assert model.fit_["aic"] == pytest.approx(expected.aic, rel=1e-8)


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:statsmodels")
@pytest.mark.parametrize("family", ["poisson", "lognormal"])
@pytest.mark.parametrize("constraint", CONSTRAINED_SIDES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_estimates_and_every_kind_of_error_agree_with_statsmodels(layout, constraint, family):
    seed = list(LAYOUTS).index(layout)
    table, data = case(seed, **LAYOUTS[layout])
    decay, sides = ["combined", "power", "exponential", "power"][seed], CONSTRAINED_SIDES[constraint]
    table = used(table, sides, family)
    columns = regressors(table, sides, decay)
    for kind in ("classical", "robust", "origin", "destination", "both", "pair"):
        model, expected = Gravity(constraint, decay, family, kind).fit(data), oracle(table, columns, family, kind)
        assert set(model.coefficients_.index) == {name for name in columns if " " not in name}
        assert_agrees(model, expected)
    assert model.fit_["deviance"] == pytest.approx(expected.ssr if family == "lognormal" else expected.deviance)


@pytest.mark.parametrize("family", ["poisson", "lognormal"])
@pytest.mark.parametrize(
    ("constraint", "local"),
    [("production", "origin"), ("attraction", "destination"), ("doubly", "origin"), ("production", "destination")],
)
def test_local_decay_agrees_with_statsmodels(constraint, local, family):
    table, data = case(5, periods=2)
    sides = [side for side in ("origin", "destination") if side in CONSTRAINED_SIDES[constraint] or side == local]
    table = used(table, sides, family)
    expected = oracle(table, regressors(table, sides, "power", local), family, "pair")
    model = Gravity(constraint, family=family, std_errors="pair", local_decay=local).fit(data)
    assert_agrees(model, expected)
    decays = model.tables()[f"{local}_effects"]
    np.testing.assert_allclose(decays["decay"], expected.params[[f"decay {id_}" for id_ in decays["id"]]], rtol=1e-6)


def test_negative_binomial_agrees_with_statsmodels():
    table, data = case(3, periods=2)
    columns = regressors(table, (), "power")
    model = Gravity(family="negative_binomial", std_errors="classical").fit(data)
    start = [*model.coefficients_["estimate"] * 1.001, 0.5]
    joint = sm.NegativeBinomial(table["flow"], columns).fit(start, method="newton", disp=False)
    np.testing.assert_allclose([*model.coefficients_["estimate"], model.alpha_], joint.params, rtol=1e-6)
    assert [model.fit_[name] for name in ("aic", "pseudo_r2")] == pytest.approx([joint.aic, joint.prsquared], rel=1e-5)
    given = sm.GLM(table["flow"], columns, family=sm.families.NegativeBinomial(alpha=model.alpha_))
    expected = given.fit(joint.params[:-1], method="newton")
    np.testing.assert_allclose(model.coefficients_["std_error"], expected.bse, rtol=1e-5)
    assert model.fit_["deviance"] == pytest.approx(expected.deviance)


@pytest.mark.parametrize("constraint", CONSTRAINED_SIDES)
def test_hidden_pairs_are_left_out_of_the_fit(constraint):
    table, data = case(7, periods=2)
    hidden = np.arange(11) % 4 == 1
    table = used(table[~hidden[table["destination"]]], CONSTRAINED_SIDES[constraint], "poisson")
    expected = oracle(table, regressors(table, CONSTRAINED_SIDES[constraint], "power"), "poisson", "pair")
    found = Gravity(constraint).fit(data.without(Holdout(destinations=hidden))).coefficients_["estimate"]
    np.testing.assert_allclose(found, expected.params[found.index], rtol=1e-7)


@pytest.mark.parametrize(
    ("constraint", "float32_from"), [*((constraint, 0) for constraint in CONSTRAINED_SIDES), ("doubly", np.inf)]
)
def test_the_short_cuts_for_large_data_change_no_result(constraint, float32_from, monkeypatch):
    _, data = case(2, origins=170, same=True, periods=2)
    exact = Gravity(constraint).fit(data)
    for name, value in {"MAX_SMALL_PAIRS": 0, "BLOCK": 1000, "MAX_CACHED_BYTES": 1e5}.items():
        monkeypatch.setattr(design, name, value)
    monkeypatch.setattr(hessian, "MIN_FLOAT32_PAIRS", float32_from)
    quick = Gravity(constraint).fit(data)
    np.testing.assert_allclose(quick.coefficients_["estimate"], exact.coefficients_["estimate"], rtol=1e-6)
    np.testing.assert_allclose(quick.coefficients_["std_error"], exact.coefficients_["std_error"], rtol=1e-3)
    assert quick.fit_ == pytest.approx(exact.fit_, rel=1e-7)
    for side in CONSTRAINED_SIDES[constraint]:
        totals = quick.predict(data).groupby(side)["predicted"].sum()
        np.testing.assert_allclose(totals, data.observed[-1].totals(side), rtol=1e-6)


@pytest.mark.parametrize(
    ("constraint", "published", "aic"),
    [
        ("none", [-8.01822841, 0.869316127, 0.891445153, -0.00622938370], 20122.07),
        ("production", [0.90285448, -0.0072617], None),
        ("attraction", [0.90037216, -0.00695034], None),
        ("doubly", [-0.00791533], 9977.16),
    ],
)
def test_austrian_migration_gives_the_published_fit(real_data, constraint, published, aic):
    """Oshan (2016), REGION 3(2)."""
    zones, flows, pairs = (
        pd.read_csv(real_data / f"austria_migration/{name}.csv") for name in ("zones", "flows", "pairs")
    )
    masses = {"origin_mass": "total_outflow", "destination_mass": "total_inflow"}
    data = FlowData(origins=zones, origin_id="id", flows=flows, costs=pairs, **masses, **FLOWS, **COSTS)
    model = Gravity(constraint, "exponential").fit(data)
    assert model.coefficients_["estimate"].tolist() == pytest.approx(published, rel=1e-6)
    assert aic is None or model.fit_["aic"] == pytest.approx(aic, abs=0.005)
    assert constraint != "none" or model.fit_["pseudo_r2"] == pytest.approx(0.885764, abs=5e-7)


def test_world_trade_gives_the_published_fit(real_data):
    """Yotov, Piermartini, Monteiro and Larch (2016), chapter 1."""
    names = "zones.csv", "flows.csv.gz", "pairs.csv.gz"
    zones, flows, pairs = (pd.read_csv(real_data / "world_trade" / name).query("period % 4 == 2") for name in names)
    periods = dict.fromkeys(("origin_period", "flow_period", "cost_period"), "period")
    more = {"cost_fields": ["contiguous", "common_language", "colonial_ties"], "intrazonal": "exclude"}
    data = FlowData(origins=zones, origin_id="id", flows=flows, costs=pairs, **periods, **more, **FLOWS, **COSTS)
    model = Gravity("doubly").fit(data)
    assert model.coefficients_["estimate"].tolist() == pytest.approx([-0.8409, 0.4374, 0.2475, -0.2225], abs=5e-5)
    assert model.fit_["n"] == 28_152
