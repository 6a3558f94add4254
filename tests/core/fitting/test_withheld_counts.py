"""Fitting, scoring and saving where small counts are withheld."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scored import plain_auc
from worlds import PAIR, world

from flowsim.core import FlowData, Gravity, InputError, compare, load_model, predict, scenario
from flowsim.core.fitting import Evaluation, Validation, filled, withheld_total
from flowsim.core.fitting.withheld.counts import CountDistribution
from flowsim.core.models.lookup import named_models
from flowsim.core.models.registry import MODELS

pytestmark = pytest.mark.usefixtures("frugal")

FIELDS = {"origin_id": "id", "flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}


def negative_binomial(mean, clumping, spread):
    odds = clumping + spread * mean
    return stats.nbinom(mean / odds, 1 / (1 + odds))


def country(seed=0, size=60):
    """Keywords of ``FlowData`` for overdispersed flows, of which most are under 5. The flows have their ``terms``."""
    random = np.random.RandomState(seed)
    lon, mass = random.uniform(0, 2, size), random.lognormal(0, 0.7, size)
    i, j = np.nonzero(~np.eye(size, dtype=bool))
    terms = np.column_stack([np.ones(len(i)), *np.log([mass[i], mass[j], 111.195 * np.abs(lon[i] - lon[j])])])
    flow = negative_binomial(np.exp(terms @ [4, 1, 0.8, -1]), 0.8, 0.3).rvs(random_state=random)
    places = pd.DataFrame({"id": range(size), "mass": mass, "lon": lon, "lat": 0.0})
    flows = pd.DataFrame({"origin": i, "destination": j, "flow": flow})
    return FIELDS | {"origins": places, "origin_mass": "mass", "flows": flows}, terms


def hidden(inputs, how="zeros too", limit=5):
    """The inputs with the counts under ``limit`` withheld."""
    flows = inputs["flows"]
    small = flows["flow"] < limit
    if how == "absent":
        return inputs | {"flows": flows[~small], "withheld_below": limit}
    marked = small if how == "zeros too" else small & (flows["flow"] > 0)
    mark = f"1-{limit - 1}" if how == "range" else f"<{limit}"
    return inputs | {"flows": flows.assign(flow=flows["flow"].astype(object).mask(marked, mark))}


def decay(data, **settings):
    return Gravity(**settings).fit(data.slice_periods(0, None)).coefficients_.loc["log_distance", "estimate"]


@pytest.mark.parametrize(("low", "high"), [(0, 4), (1, 4), (5, 9), (3, 3), (0, 999)])
def test_the_distribution_within_a_range_is_that_of_scipy(low, high):
    counts, means, values = CountDistribution(0.8, 0.3), np.array([1e-6, 0.1, 3, 50, 4000]), np.arange(low, high + 1)
    chances = negative_binomial(means[:, None], *counts).pmf(values)
    cell = np.log(means), np.full(5, float(low)), np.full(5, float(high))
    assert counts.log_probability(*cell) == pytest.approx(np.log(chances.sum(axis=1)), abs=1e-7)
    assert counts.expected(*cell) == pytest.approx(chances @ values / chances.sum(axis=1), rel=1e-6)
    for share in (0.13, 0.52, 0.97):
        quantiles = values[(chances.cumsum(axis=1) >= share * chances.sum(axis=1, keepdims=True)).argmax(axis=1)]
        assert counts.quantile(*cell, np.full(5, share)).tolist() == quantiles.tolist()


@pytest.mark.parametrize("how", ["zeros too", "above zero", "absent"])
def test_the_fit_agrees_with_a_censored_likelihood_that_scipy_maximises(how):
    inputs, terms = country()
    flow, low = inputs["flows"]["flow"].to_numpy(), int(how == "above zero")
    is_hidden, values = (flow >= low) & (flow < 5), np.arange(low, 5)

    def chances(x):
        means = np.exp(terms @ x[:4])
        exact = negative_binomial(means[~is_hidden], *np.exp(x[4:])).logpmf(flow[~is_hidden])
        return exact, negative_binomial(means[is_hidden, None], *np.exp(x[4:])).pmf(values)

    def loss(x):
        exact, within = chances(x)
        return -(exact.sum() + np.log(within.sum(axis=1)).sum()) / len(flow)

    best = optimize.minimize(loss, [4, 1, 0.8, -1, 0, -1], tol=1e-4).x
    within = chances(best)[1]
    data = FlowData(**hidden(inputs, how))
    cells, total = withheld_total(data.observed[0])
    assert cells == is_hidden.sum()
    assert total == pytest.approx((within @ values / within.sum(axis=1)).sum(), rel=0.08)
    assert total == pytest.approx(flow[is_hidden].sum(), rel=0.1)
    assert decay(data, family="negative_binomial") == pytest.approx(best[3], abs=0.04)
    assert decay(data) == pytest.approx(decay(FlowData(**inputs)), abs=0.01)


def test_a_large_input_stays_sparse_and_keeps_its_sums(monkeypatch):
    inputs = hidden(country(size=90)[0], "absent", limit=3)
    dense = filled(FlowData(**inputs))
    monkeypatch.setattr(import_module("flowsim.core.fitting.withheld.filling"), "MAX_DENSE_PAIRS", 0)
    monkeypatch.setattr(import_module("flowsim.core.fitting.withheld.regression"), "SAMPLE_ROWS", 3500)
    sparse = filled(FlowData(**inputs))
    assert len(sparse.observed[0].flows) < 0.85 * len(dense.observed[0].flows)
    assert sparse.total == pytest.approx(dense.total, rel=0.005)


def test_constrained_totals_include_the_withheld_flow():
    inputs = country()[0]
    data = FlowData(**hidden(inputs, "absent", limit=10))
    predicted = Gravity(constraint="doubly").fit(data.slice_periods(0, None)).predict(data)
    for side in PAIR:
        totals, truth = predicted.groupby(side)["predicted"].sum(), inputs["flows"].groupby(side)["flow"].sum()
        assert (totals - truth).abs().sum() < 0.4 * (truth.sum() - data.total)


def test_standard_errors_do_not_take_estimates_for_data(rough):
    data = FlowData(**hidden(country(size=25)[0], limit=15))
    as_data, allowed = (Gravity(std_errors="robust", decay="auto").fit(each) for each in (filled(data), data))
    assert allowed.coefficients_["estimate"].equals(as_data.coefficients_["estimate"])
    assert (allowed.coefficients_["std_error"] > as_data.coefficients_["std_error"])["origin:mass"]
    assert np.isnan(allowed.fit_["aic"])


def test_nothing_is_filled_in_from_held_out_flows(rough):
    def forecasts(inputs):
        fold = Validation("destinations", folds=3).split(FlowData(**hidden(inputs, "absent")))[0]

        def table(batch):
            ids = {"origin": batch.origin, "destination": batch.destination, "period": batch.snapshot.period}
            return pd.DataFrame(ids | batch.shown().predicted)

        return pd.concat(Evaluation([fold], named_models(list(MODELS))).map(table), ignore_index=True)

    inputs, keys = world(periods=1), [*PAIR, "period"]
    before, flows = forecasts(inputs), inputs["flows"]
    held_out = pd.MultiIndex.from_frame(flows[keys]).isin(pd.MultiIndex.from_frame(before[keys]))
    other = np.random.RandomState(0).choice([0, 1, 5000], len(flows))
    after = forecasts(inputs | {"flows": flows.assign(flow=flows["flow"].mask(held_out, other))})
    assert set(MODELS) <= set(before)
    pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_a_withheld_count_is_scored_by_the_excess_over_its_limit_and_never_shown(rough, tmp_path):
    inputs = country(size=25)[0]
    data = FlowData(**hidden(inputs))
    result = compare(data, ["gravity"], folds=2)
    table = result.predictions.merge(inputs["flows"])
    small = table["flow"] < 5
    assert len(table) == len(inputs["flows"]) and table["observed"].isna().equals(small)
    errors = np.where(small, np.maximum(table["gravity"] - 4, 0), np.abs(table["gravity"] - table["flow"]))
    assert result.score("mae") == pytest.approx(errors.mean()) and np.isnan(result.score("auc"))
    assert result.lines["observed"].isna().sum() == small.sum()
    assert result.totals("origin")["observed"].sum() == table["flow"][~small].sum()
    result.report(tmp_path / "report.html")
    assert f"The count is withheld in {small.sum()} cells" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="RANK_BY=auc"):
        compare(data, ["gravity"], rank_by="auc")


@pytest.mark.parametrize(("how", "limit"), [("absent", 10), ("above zero", 10), ("zeros too", 3)])
def test_a_saved_model_forecasts_the_withheld_flow_and_shows_none_as_observed(rough, tmp_path, how, limit):
    inputs = country(size=25)[0]
    result = compare(FlowData(**hidden(inputs, how, limit)), ["gravity"], validation="none")
    result.save(tmp_path / "model.flowsim")
    saved, whole = load_model(tmp_path / "model.flowsim"), result.withheld[["estimated", "published"]].sum(axis=None)
    for pivot in (False, True):
        assert predict(saved, pivot=pivot).total() == pytest.approx(np.sum(whole), rel=0.02)
    lines = scenario(saved, close=[3]).lines.merge(inputs["flows"].astype(dict.fromkeys(PAIR, int)))
    shown = lines.dropna(subset="observed")
    assert len(shown) < len(lines) and not shown["flow"].between(1, max(limit, 5) - 1).any()
    assert saved.hides_small_counts or (shown["observed"] == shown["flow"]).all()
    assert lines["observed"][lines["flow"] >= 10].notna().all()


def test_each_segment_has_its_own_withheld_counts(rough, tmp_path):
    inputs = country(size=25)[0]
    other = inputs["flows"].assign(flow=np.random.RandomState(1).binomial(inputs["flows"]["flow"], 0.5))
    flows = pd.concat([inputs["flows"].assign(mode="car"), other.assign(mode="bus")])
    data = FlowData(**hidden(inputs | {"flows": flows, "flow_segment": "mode"}, "absent"))
    result = compare(data, ["gravity"], validation="none")
    table, small = result.withheld.set_index("segment"), flows[flows["flow"] < 5].groupby("mode")["flow"]
    assert table["cells"].to_dict() == {"all": small.size().sum(), **small.size()}
    assert table["estimated"].drop("all").to_dict() == pytest.approx(small.sum().to_dict(), rel=0.35)
    wide = flows.pivot(index=PAIR, columns="mode", values="flow")
    keywords = {"flows": wide.mask(wide < 5, -999).reset_index(), "flow_segment_fields": ["bus", "car"]}
    as_fields = FlowData(**inputs | keywords | {"flow_value": None, "withheld_below": 5})
    assert withheld_total(as_fields.observed[0]).cells == small.size().sum()
    result.save(tmp_path / "model.flowsim")
    whole = table.loc["all", ["estimated", "published"]].sum()
    assert predict(tmp_path / "model.flowsim").total() == pytest.approx(whole, rel=0.02)


@pytest.mark.parametrize(
    "traits",
    [
        {"origins": 2, "destinations": None},
        {"costs": "changing", "max_distance": 9},
        {"remote": True, "turnover": True, "mass": False},
        {"absent": "unknown", "unknown": 0.2},
        {"unit": 0.37, "own": True, "destinations": None},
    ],
    ids=str,
)
def test_estimates_stay_within_their_ranges_on_awkward_data(rough, traits):
    data = FlowData(**hidden(world(periods=2, **traits), "range"))
    for draw in (None, 0):
        for period, whole in zip(data.observed, filled(data, draw).observed, strict=True):
            for block in period.snapshot.map(lambda pairs: pairs):
                added = block.lookup(whole.flows) - block.lookup(period.flows)
                most = period.withheld.most(block) * period.usable(block) if period.withheld else 0
                assert ((added > 0) == (most > 0)).all() and (added <= most + 1e-9).all()


@pytest.mark.parametrize("how", ["zeros too", "above zero"])
def test_dutch_migration_keeps_its_decay_and_its_hidden_total(real_data, how):
    places, flows = (pd.read_csv(real_data / "nl_municipal_migration" / name) for name in ("zones.csv", "flows.csv.gz"))
    places, flows = places.query("period == 2018"), flows.query("period == 2018")
    inputs = FIELDS | {"origins": places, "origin_mass": "population", "flows": flows}
    data = FlowData(**hidden(inputs, how)).for_one_run()
    assert decay(data, constraint="doubly") == pytest.approx(decay(FlowData(**inputs), constraint="doubly"), abs=0.05)
    assert withheld_total(data.observed[0]).flow == pytest.approx(flows["flow"][flows["flow"] < 5].sum(), rel=0.25)


@pytest.mark.parametrize("how", ["above zero", "range"])
def test_the_auc_counts_withheld_flows_that_are_known_to_be_above_zero(rough, how):
    inputs = country(size=25)[0]
    result = compare(FlowData(**hidden(inputs, how)), ["gravity"], folds=2, rank_by="auc")
    table = result.predictions.merge(inputs["flows"])
    expected = plain_auc(table["flow"], table["gravity"])
    assert result.score("auc") == pytest.approx(expected)
    assert result.scores.resampling("held_out", "auc", seed=0).values[0].mean() == pytest.approx(expected, abs=0.01)


def test_there_is_no_auc_if_one_tested_period_hides_its_zeros(rough):
    inputs = country(size=25)[0]
    years = [inputs["flows"].assign(year=2020), hidden(inputs)["flows"].replace("<5", "0-4").assign(year=2021)]
    data = FlowData(**inputs | {"flows": pd.concat(years, ignore_index=True), "flow_period": "year"})
    assert np.isnan(compare(data, ["gravity"], validation="pairs", folds=2).score("auc"))
