"""Three-way gravity, against statsmodels with a dummy for every effect, and against the published fit of trade."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from flowsim.core import FlowData, Gravity, InputError, compare, load_model, predict, scenario

pytestmark = pytest.mark.usefixtures("frugal")

ENDS = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow", "flow_period": "period"}
COSTS = {"cost_origin": "origin", "cost_destination": "destination", "cost_value": "km", "cost_period": "period"}
KEY = ["origin", "destination", "period"]


def panel(seed=0, places=8, periods=4):
    """Every pair and period. Pairs with a lasting bond are likelier to sign a pact, which adds 0.4 to the log flow."""
    rng = np.random.default_rng(seed)
    t, i, j = np.indices((periods, places, places)).reshape(3, -1)
    bond, x = rng.normal(0, 0.7, (places, places)), rng.uniform(0, 100, places)
    bond = bond + bond.T
    km, signed = np.abs(x[i] - x[j]) + 5, (rng.uniform(0, 5, bond.shape) - bond).round()
    pact, toll = (t >= signed[i, j]) & (i != j), rng.normal(size=len(t))
    sends, draws = rng.normal(0, 0.5, (2, periods, places))
    flow = rng.poisson(np.exp(5.5 + bond[i, j] + sends[t, i] + draws[t, j] + 0.4 * pact - 0.1 * toll) / km)
    columns = {"origin": i, "destination": j, "period": 2000 + t, "km": km, "pact": 1.0 * pact, "toll": toll}
    return pd.DataFrame(columns | {"flow": 1.0 * flow})


def data(table, fields=("pact", "toll"), flows=None, **settings):
    zones = pd.DataFrame({"id": table["origin"].unique()}).assign(lon=lambda z: z["id"] / 10, lat=0.0)
    flows = table[[*KEY, "flow"]] if flows is None else flows
    return FlowData(
        origins=zones, origin_id="id", flows=flows, costs=table, cost_fields=fields, **ENDS, **COSTS, **settings
    )


def three_way(**settings):
    return Gravity("doubly", pair_effects=True, **settings)


def with_dummies(table, one_way):
    """The rows that have a finite fit, with their pair, and statsmodels' model of them."""
    ends = table[["origin", "destination"]]
    table = table.assign(pair=ends @ [100, 1] if one_way else 100 * ends.min(axis=1) + ends.max(axis=1)).dropna()
    sets = [table["pair"], *(table[side] + 100 * table["period"] for side in KEY[:2])]
    kept = np.all([table.groupby(each)["flow"].transform("sum") > 0 for each in sets], axis=0)
    dummies = np.hstack([pd.get_dummies(each[kept], dtype=float) for each in sets])
    basis, sizes, _ = np.linalg.svd(dummies, full_matrices=False)
    terms = np.column_stack([table.loc[kept, ["pact", "toll"]], basis[:, sizes > 1e-8]])
    return table[kept], sm.GLM(table.loc[kept, "flow"].to_numpy(), terms, sm.families.Poisson())


@pytest.mark.parametrize("one_way", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_estimates_errors_and_flows_are_those_of_statsmodels(seed, one_way):
    table = panel(seed)
    table.loc[table.sample(10, random_state=seed).index, "flow"] = np.nan
    table.loc[table["origin"] + table["destination"] == 1, "flow"] = 0
    flows, (rows, oracle) = data(table), with_dummies(table, one_way)
    model = three_way(one_way_pairs=one_way).fit(flows)
    clustered = oracle.fit(cov_type="cluster", cov_kwds={"groups": rows["pair"], "use_correction": False}, tol=1e-12)
    assert list(model.coefficients_.index) == ["pair:pact", "pair:toll"]
    np.testing.assert_allclose(model.coefficients_["estimate"], clustered.params[:2], atol=1e-6)
    n, pairs, k = len(rows), rows["pair"].nunique(), 2 + 2 * 8 * 4 - 1
    factor = np.sqrt(pairs / (pairs - 1) * (n - 1) / (n - k))
    np.testing.assert_allclose(model.coefficients_["std_error"], factor * clustered.bse[:2], rtol=1e-3)
    assert (model.fit_["n"], model.fit_["deviance"]) == (n, pytest.approx(clustered.deviance))
    classical = three_way(one_way_pairs=one_way, std_errors="classical").fit(flows).coefficients_["std_error"]
    np.testing.assert_allclose(classical, oracle.fit(tol=1e-12).bse[:2], rtol=1e-3)
    predicted = pd.concat(model.predict(flows, year).assign(period=year) for year in range(2000, 2004))
    np.testing.assert_allclose(rows.merge(predicted, on=KEY)["predicted"], clustered.fittedvalues, rtol=1e-4)
    assert not predicted.query("origin + destination == 1")["predicted"].any()


@pytest.mark.parametrize("kind", ["robust", "origin", "destination", "both"])
def test_other_kinds_of_error_are_near_the_classical_ones_for_poisson_counts(kind):
    flows = data(panel(places=25))
    errors = [three_way(std_errors=each).fit(flows).coefficients_["std_error"] for each in (kind, "classical")]
    np.testing.assert_allclose(*errors, rtol=0.5)


def test_pair_effects_remove_the_bias_of_pairs_that_choose_to_sign():
    flows = data(panel(places=25))
    assert Gravity("doubly").fit(flows).coefficients_.loc["pair:pact", "estimate"] > 0.8
    assert three_way().fit(flows).coefficients_.loc["pair:pact", "estimate"] == pytest.approx(0.4, abs=0.05)


def test_what_is_dropped_is_named():
    table = panel().assign(border=lambda t: 1.0 * (t["origin"] + t["destination"] == 7))
    table["km"] += 0.01 * table["origin"]  # A route is a little longer one way.
    table["boom"] = 1.0 * (table["period"] + table["origin"] == 2003)
    table["ban"] = 1.0 * ((table["period"] == 2002) & (table["origin"] + table["destination"] == 5))
    table.loc[(table["ban"] == 1) | (table["origin"] + table["destination"] == 1), "flow"] = 0
    model = three_way().fit(data(table, ["pact", "border", "boom", "ban"]))
    assert model.coefficients_["estimate"].notna().to_dict() == {
        "pair:pact": True,
        "pair:boom": False,
        "pair:ban": False,
    }
    said = " ".join(model.notes_ + model.warnings_)
    assert "never changes within a pair: log_distance, intrazonal, pair:border." in said
    assert "Dropped, and predicted 0: 8 observations" in said
    assert "left out: pair:boom" in said
    assert "No finite estimate exists for pair:ban" in said


@pytest.mark.parametrize("validation", ["temporal", "destinations", "pairs"])
def test_held_out_flows_are_predicted_and_never_fitted(validation):
    table, models = panel(places=10), {"three": three_way(one_way_pairs=True), "two": Gravity("doubly")}
    pairs = compare(data(table), models, validation=validation, folds=3).predictions
    if validation == "temporal":
        assert (pairs["three"] - pairs["observed"]).abs().sum() < (pairs["two"] - pairs["observed"]).abs().sum()
    else:  # A pair that was never seen has no effect.
        np.testing.assert_allclose(pairs["three"], pairs["two"])
    first = pairs[pairs["fold"] == 1]
    table.loc[table.set_index(KEY).index.isin(first.set_index(KEY).index), "flow"] *= 3
    again = compare(data(table), models, validation=validation, folds=3).predictions
    np.testing.assert_allclose(again.loc[first.index, "three"], first["three"])


def test_with_absent_rows_unknown_only_listed_zeros_are_predicted_0():
    table = panel()
    table.loc[table["origin"] + table["destination"] == 1, "flow"] = 0
    model = three_way().fit(data(table, flows=table.query("origin + destination != 13"), absent="unknown"))
    predicted = model.predict(data(table))
    assert not predicted.query("origin + destination == 1")["predicted"].any()
    assert predicted.query("origin + destination == 13")["predicted"].gt(0).all()


@pytest.mark.parametrize("keep_small_counts", [False, True])
def test_a_saved_model_forecasts_and_runs_scenarios(tmp_path, keep_small_counts):
    table = panel()
    result = compare(data(table), [three_way()], validation="none")
    result.report(tmp_path / "report.html")
    result.save(tmp_path / "model.flowsim", keep_small_counts=keep_small_counts)
    saved = load_model(tmp_path / "model.flowsim")
    assert predict(saved).total() == pytest.approx(table.query("period == 2003")["flow"].sum(), rel=1e-4)
    assert scenario(saved, close=3).destination_totals.set_index("id").loc[3, "predicted"] == 0
    assert result.refitted().tables()["origin_effects"].groupby("id")["effect"].mean().abs().max() < 1e-9


@pytest.mark.parametrize("fields", [[], ["boom"]])
def test_with_no_term_to_estimate_it_still_predicts_and_says_what_to_do(fields):
    table = panel().assign(boom=lambda t: 1.0 * (t["period"] + t["origin"] == 2003))
    flows = data(table, fields)
    model = three_way().fit(flows)
    assert model.coefficients_["estimate"].isna().all()
    assert "no term has a coefficient" in model.warnings_[0]
    assert model.predict(flows)["predicted"].sum() == pytest.approx(table.query("period == 2003")["flow"].sum())


def test_few_clusters_get_a_warning():
    assert "With only 8 clusters" in three_way(std_errors="origin").fit(data(panel())).warnings_[0]


@pytest.mark.parametrize("lowest", [0, 1])
def test_withheld_counts_do_not_bring_back_the_bias_of_pairs_that_choose_to_sign(rough, lowest):
    table = panel(seed=2, places=25)
    table["flow"] = np.random.default_rng(0).binomial(table["flow"].astype(int), 0.25)
    marked = table["flow"].astype(str).mask(table["flow"].between(lowest, 4), f"{lowest}-4")
    whole, withheld = (
        three_way().fit(data(table, flows=table.assign(flow=flow))).coefficients_.loc["pair:pact"]
        for flow in (table["flow"], marked)
    )
    assert withheld["estimate"] == pytest.approx(whole["estimate"], abs=0.015)
    assert withheld["std_error"] > whole["std_error"]


def test_each_segment_has_the_estimates_of_a_separate_fit():
    tables = {"food": panel(), "steel": panel().assign(flow=panel(seed=1)["flow"])}
    flows = pd.concat(table.assign(good=name) for name, table in tables.items())
    result = compare(data(panel(), flows=flows, flow_segment="good"), [three_way()], validation="none")
    for name, table in tables.items():
        alone = three_way().fit(data(table)).coefficients_
        np.testing.assert_allclose(result.coefficients.loc[result.coefficients["segment"] == name, list(alone)], alone)


def test_what_cannot_work_is_refused():
    with pytest.raises(InputError, match="CONSTRAINT=doubly"):
        Gravity(pair_effects=True)
    with pytest.raises(InputError, match="two periods or more"):
        three_way().fit(data(panel(periods=1)))


@pytest.mark.parametrize(
    ("intrazonal", "one_way", "expected"),
    [("include", False, (0.5572, 0.1038)), ("exclude", False, (-0.0521, 0.0708)), ("include", True, (0.5671, 0.0827))],
)
def test_world_trade_gives_the_published_effect_of_an_agreement(real_data, intrazonal, one_way, expected):
    """0.557 is in chapter 1 of Yotov, Piermartini, Monteiro and Larch (2016). The other figures are pyfixest's."""
    names = "zones.csv", "flows.csv.gz", "pairs.csv.gz"
    zones, flows, pairs = (pd.read_csv(real_data / "world_trade" / name).query("period % 4 == 2") for name in names)
    costs = {"costs": pairs.rename(columns={"distance_km": "km"}), "cost_fields": "rta", **COSTS}
    trade = FlowData(
        origins=zones, origin_id="id", origin_period="period", flows=flows, intrazonal=intrazonal, **ENDS, **costs
    )
    found = three_way(one_way_pairs=one_way).fit(trade).coefficients_
    assert found[["estimate", "std_error"]].to_numpy().tolist() == [pytest.approx(expected, abs=1e-4)]
