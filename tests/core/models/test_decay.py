"""The shifted power against statsmodels and scipy, and the choice of a decay by fit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from markets import cost_table
from scipy.optimize import minimize_scalar
from short_trips import POWER, SHIFT, town
from towns import flows, read, zones

from flowsim.core import FlowData, Gravity, compare
from flowsim.core.models.solver import decay_search, design
from flowsim.core.options import CONSTRAINED_SIDES

pytestmark = [pytest.mark.usefixtures("frugal"), pytest.mark.filterwarnings("error::RuntimeWarning")]

DECAY = ["log_distance", "distance_shift"]


def priced(law=lambda km: (km + SHIFT) ** POWER, seed=0, size=14, noise=0.2, unit=1.0):
    """A table of all pairs with flows that follow ``law``, and its ``FlowData``, whose costs are in ``unit`` a km."""
    inputs, random = town(seed, size)[0], np.random.RandomState(seed)
    table = cost_table(inputs["origins"], inputs["destinations"])
    for side in ("origin", "destination"):
        table[f"{side}:mass"] = np.log(inputs[f"{side}s"]["mass"].to_numpy()[table[side]])
    mean = np.exp(table["origin:mass"] + table["destination:mass"]) * law(table["distance"])
    table["flow"] = random.poisson(200 * mean / mean.mean() * random.lognormal(0, noise, len(table)))
    table["distance"] *= unit
    return table, FlowData(**inputs | {"flows": table, "costs": table})


@pytest.mark.parametrize(
    ("constraint", "family"),
    [*((each, "poisson") for each in CONSTRAINED_SIDES), ("production", "lognormal"), ("none", "negative_binomial")],
)
def test_the_shift_maximises_the_likelihood_and_the_errors_allow_for_it(constraint, family):
    table, data = priced()
    model = Gravity(constraint, "shifted_power", family, "classical").fit(data)
    sides = CONSTRAINED_SIDES[constraint]
    others = [
        pd.get_dummies(table[side], prefix=side, drop_first=True) if side in sides else table[f"{side}:mass"]
        for side in ("origin", "destination")
    ]

    def fit(shift, **more):
        columns = pd.concat(others, axis=1).assign(level=1, log_distance=np.log(table["distance"] + shift), **more)
        if family == "lognormal":
            return sm.OLS(np.log(table["flow"]), columns.astype(float)).fit()
        kind = sm.families.Poisson() if family == "poisson" else sm.families.NegativeBinomial(alpha=model.alpha_)
        return sm.GLM(table["flow"], columns.astype(float), kind).fit()

    shift = minimize_scalar(lambda shift: -fit(shift).llf, bounds=(0.01, 3), options={"xatol": 1e-4}).x
    power = fit(shift).params["log_distance"]
    expected = fit(shift, distance_shift=power / (table["distance"] + shift))
    found = model.coefficients_.loc[DECAY]
    np.testing.assert_allclose(found["estimate"], [power, shift], rtol=2e-3)
    # The negative binomial's errors use the observed information, and statsmodels' the expected.
    np.testing.assert_allclose(found["std_error"], expected.bse[DECAY], rtol=0.05 if "binomial" in family else 2e-3)
    assert 0 < found["ci_low"].iloc[1] < shift < found["ci_high"].iloc[1]


@pytest.mark.parametrize("local", ["none", "origin"])
@pytest.mark.parametrize("unit", [1e-4, 1000])
def test_the_unit_of_cost_changes_only_the_shift(unit, local):
    in_km, other = (priced(unit=each)[1] for each in (1, unit))
    first, second = (Gravity("production", "auto", local_decay=local).fit(data) for data in (in_km, other))
    expected = first.coefficients_.loc[DECAY].mul([1, unit], axis=0)
    np.testing.assert_allclose(second.coefficients_.loc[DECAY], expected, rtol=1e-3)
    np.testing.assert_allclose(second.predict(other)["predicted"], first.predict(in_km)["predicted"], rtol=1e-3)


@pytest.mark.parametrize(
    ("law", "terms"),
    [
        (lambda km: km**-1.0, ["log_distance"]),
        (lambda km: np.exp(-0.4 * km), ["distance"]),
        (lambda km: (km + 1) ** -2.0, DECAY),
        (lambda km: (km + 0.2) ** -1.0 * np.exp(-0.3 * km), ["log_distance", "distance", "distance_shift"]),
    ],
)
def test_auto_finds_the_true_form(law, terms):
    model = Gravity(decay="auto").fit(priced(law, size=40, noise=0.05)[1])
    assert model.coefficients_.index[3:].tolist() == terms and "fits best" in " ".join(model.notes_)


def test_auto_does_not_take_overdispersion_for_a_richer_form():
    fits = [Gravity(decay="auto").fit(priced(lambda km: km**-0.7, seed, 25, 0.6)[1]) for seed in range(10)]
    assert sum(len(fit.coefficients_) > 4 for fit in fits) <= 3


@pytest.mark.parametrize("constraint", CONSTRAINED_SIDES)
def test_a_search_on_a_sample_ends_at_the_shift_of_all_the_flows(constraint, monkeypatch):
    _, data = priced(size=60)
    exact = Gravity(constraint, "shifted_power").fit(data).coefficients_.loc[DECAY]
    monkeypatch.setattr(decay_search, "SAMPLE_PAIRS", 0)
    monkeypatch.setattr(decay_search, "SAMPLE_ORIGINS", 16)
    monkeypatch.setattr(design, "MAX_SMALL_PAIRS", 0)
    np.testing.assert_allclose(
        Gravity(constraint, "shifted_power").fit(data).coefficients_.loc[DECAY], exact, rtol=0.02
    )


def test_a_shift_that_the_flows_cannot_tell_is_left_out():
    data = read(zones(), flows(("A", "B", 40), ("A", "C", 10)))
    found = Gravity("production", "shifted_power").fit(read(zones(mass=1.0), flows(("A", "B", 40), ("A", "C", 10))))
    np.testing.assert_allclose(found.coefficients_.loc[DECAY, "estimate"], [-2, np.nan], rtol=1e-6)
    assert "distance_shift" not in Gravity("production", "auto").fit(data).coefficients_.index


def test_a_pure_power_leaves_the_shift_at_its_limit():
    table, _ = priced()
    table["flow"] = np.exp(table["origin:mass"]) / table["distance"]
    data = FlowData(**town(0, 14)[0] | {"flows": table})
    model = Gravity(decay="shifted_power").fit(data)
    assert model.coefficients_.loc["distance_shift", "estimate"] < 0.01 and "end of its range" in " ".join(model.notes_)


def test_the_report_explains_the_shift(tmp_path):
    compare(priced()[1], [Gravity(decay="shifted_power")], validation="none").report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Every trip counts as" in page and "Twice the shifted" in page and "The fitted decay" in page
