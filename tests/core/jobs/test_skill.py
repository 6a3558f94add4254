"""Scoring a table of any forecasts."""

import numpy as np
import pandas as pd
import pytest
from scored import forecasts, town

from flowsim.core import InputError, compare, skill
from flowsim.core.scoring.table import TableScores


def test_scores_by_model_and_lead_equal_modelskill():
    modelskill = pytest.importorskip("modelskill")
    table = forecasts(level=50)
    ours = skill(table, "level", ["good", "poor"], lead="lead").skill.set_index(["model", "lead"])
    for lead, rows in table.groupby("lead"):
        matched = modelskill.from_matched(rows[["level", "good", "poor"]].reset_index(drop=True), obs_item="level")
        theirs = matched.skill(metrics=["bias", "rmse", "mae", "mape", "r2"]).to_dataframe().droplevel("observation")
        for model in ("good", "poor"):
            assert ours.loc[(model, lead), theirs.columns].to_dict() == pytest.approx(
                theirs.loc[model].to_dict(), rel=1e-9
            )


def test_groups_and_threshold_equal_brute_force():
    table = forecasts()
    result = skill(table, "level", ["poor", "good"], lead="lead", by="station", threshold=0.5)
    assert list(result.skill.columns[:4]) == ["model", "station", "lead", "n"]
    assert (result.rank_by, result.ranking, result.best) == ("rmse", ["good", "poor", "mean"], "good")
    assert result.skill["cpc"].isna().all()
    table["mean"] = table["level"].mean()
    assert len(result.skill) == 3 * 2 * 4
    for row in result.skill.itertuples():
        rows = table[(table["station"] == row.station) & (table["lead"] == row.lead)]
        error, high = rows[row.model] - rows["level"], rows["level"] > 0.5
        assert (row.n, row.n_above) == (len(rows), high.sum())
        assert (row.bias, row.mae_above) == pytest.approx((error.mean(), error[high].abs().mean()))
        assert row.r2 == pytest.approx(1 - (error**2).mean() / rows["level"].var(ddof=0))


def test_predictions_of_a_comparison_give_its_scores():
    comparison = compare(town(), ["gravity"], test_periods=2, horizon=2)
    result = skill(comparison.predictions, "observed", ["gravity", "mean", "persistence"], lead="lead", time="period")
    expected = comparison.skill[comparison.skill["sample"] == "held_out"].reset_index(drop=True)
    pd.testing.assert_frame_equal(result.skill, expected[result.skill.columns], check_dtype=False, atol=1e-9)
    assert (result.best, result.ranking) == (comparison.best, comparison.ranking)


def test_a_field_called_mean_can_be_the_only_model():
    result = skill(pd.DataFrame({"o": [1, 2, 6], "mean": [1, 2, 5]}), "o", "mean")
    assert (result.best, result.ranking) == ("mean", ["mean", "observed_mean"])


def test_text_is_read_as_people_write_it():
    rows = [["1,5", "2,5", "12h", "R10"], ["2", "4", "6h", "R9 "], ["3", "3", "6h", "R9"], ["4", "5", "6h", ""]]
    rows += [["5", "n/a", "6h", "R9"], ["", "1", "6h", "R9"]]
    result = skill(pd.DataFrame(rows, columns=["Obs", "Model", "ahead", "n"]), "obs", "model", lead="ahead", by="n")
    found = result.skill.loc[:2, ["by_n", "lead", "n", "mae"]].fillna("-").to_numpy().tolist()
    assert found == [["R9", "6h", 2, 1], ["R10", "12h", 1, 1], ["-", "6h", 1, 1]]
    assert "2 of 6 rows were left out" in result.warnings[0]


@pytest.mark.parametrize(
    ("leads", "expected"),
    [
        (["10", "9", "9.0"], [9, 10]),
        (["day 10", "day 9", "day 9"], ["day 9", "day 10"]),
        (["1,5", "0,5", "0,5"], [0.5, 1.5]),
        (pd.to_timedelta(["1D", "6h", "6h"]), ["6 h", "24 h"]),
    ],
)
def test_leads_are_in_order(leads, expected):
    table = skill(pd.DataFrame({"o": [1, 2, 3], "p": [2, 2, 2], "lead": leads}), "o", "p", lead="lead").skill
    assert table.loc[:1, ["lead", "n"]].to_numpy(object).tolist() == [[expected[0], 2], [expected[1], 1]]


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"predicted": "q"}, "no field 'q'"),
        ({}, {"predicted": []}, "PREDICTED is empty"),
        ({}, {"predicted": ["p", "o"]}, "both OBSERVED and PREDICTED"),
        ({}, {"threshold": np.nan}, "THRESHOLD"),
        ({}, {"rank_by": "destination_error"}, "RANK_BY"),
        ({"p": ["1", "high"]}, {}, "'high'"),
        ({"p": [1, np.inf]}, {}, "infinite"),
        ({"p": [1, -1.797e308]}, {}, "mark missing values"),
        ({"o": [1, np.nan], "p": [np.nan, 1]}, {}, "no row with every value"),
        ({"lead": ["6h", "1d"]}, {"lead": "lead"}, "'6h'"),
        ({"o": [], "p": []}, {}, "no rows"),
    ],
)
def test_bad_input_is_named(changes, settings, message):
    with pytest.raises(InputError, match=message):
        skill(pd.DataFrame({"o": [1, 2], "p": [2, 2]} | changes), **{"observed": "o", "predicted": "p"} | settings)


def test_too_many_leads_are_refused():
    with pytest.raises(InputError, match="limit is 1,000"):
        skill(pd.DataFrame({"o": 1, "p": 2, "lead": range(1001)}), "o", "p", lead="lead")


def test_a_ranking_by_a_metric_that_no_model_has_is_flagged():
    table = pd.DataFrame({"seen": [-1, 3, 5, 7], "guess": [2, -4, 6, 7]})
    assert "RANK_BY=cpc is undefined for every model" in skill(table, "seen", "guess", rank_by="cpc").warnings[0]
    assert not skill(table, "seen", "guess").warnings


@pytest.mark.parametrize("code", [-9999, -999, -99.9, 99999, -32768, -3.4028235e38])
@pytest.mark.parametrize("field", ["level", "good"])
def test_a_code_for_no_value_counts_as_empty(code, field):
    table = forecasts()
    coded, emptied = (table.assign(**{field: table[field].mask(table.index == 3, mark)}) for mark in (code, np.nan))
    result = skill(coded, "level", "good")
    pd.testing.assert_frame_equal(result.skill, skill(emptied, "level", "good").skill)
    assert "a code for no value" in " ".join(result.notes)


def test_a_number_like_a_code_counts_where_it_fits():
    values = np.r_[np.random.default_rng(0).normal(0, 8000, 200).round(), -9999, -999, 999, 9999]
    for repeats, scored in ((0, 204), (20, 203)):
        seen = np.r_[values, [-9999] * repeats]
        assert (
            skill(pd.DataFrame({"seen": seen, "guess": np.arange(len(seen)) + 0.5}), "seen", "guess").score("n")
            == scored
        )


def test_many_rows_do_not_make_up_for_few_times(tmp_path):
    day = np.repeat([2021, 2022, 2023], 100)
    seen = np.random.default_rng(0).normal(size=300)
    skill(pd.DataFrame({"day": day, "seen": seen, "guess": seen / 2}), "seen", "guess", time="day").report(
        tmp_path / "r.html"
    )
    assert "cannot be told from noise" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_equal_models_whose_rows_share_errors_are_seldom_told_apart():
    days = 8
    rng, day, clear = np.random.default_rng(0), np.repeat(np.arange(days), 20), 0
    for _ in range(100):
        errors = {name: 5 + rng.normal(size=days)[day] + rng.normal(0, 0.1, len(day)) for name in "ab"}
        drawn = TableScores(np.zeros(len(day)), errors, 0 * day, day, None).resampling("mae", 0 * day)
        low, high = np.quantile(drawn.values[0] - drawn.values[1], [0.025, 0.975])
        clear += low > 0 or high < 0
    assert (drawn.unit, drawn.count) == ("time", days)
    assert clear <= 8
