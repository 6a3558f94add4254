"""The baselines, and the one verdict that the ranking, the log and the report give."""

import re

import markets
import numpy as np
import pandas as pd
import pytest

from flowsim.core import FlowData, Gravity, compare, skill

pytestmark = pytest.mark.usefixtures("frugal")


class Shrunk(Gravity):
    """A close fit, but for its total."""

    def _predictor(self, snapshot):
        predict = super()._predictor(snapshot)
        return lambda pairs: 0.42 * predict(pairs)


def report_text(result, tmp_path):
    result.report(tmp_path / "report.html")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("absent", "is_zero"), [("zero", True), ("unknown", False)])
def test_persistence_gives_a_new_pair_nothing_where_no_row_means_no_flow(absent, is_zero):
    inputs = markets.market()
    shops = inputs["destinations"].merge(pd.DataFrame({"year": range(2020, 2023)}), how="cross")
    inputs |= {"destinations": shops.query("id > 1 or year == 2022"), "destination_period": "year"}
    inputs["flows"] = inputs["flows"].query("destination > 1 or year == 2022")
    predictions = compare(FlowData(**inputs, absent=absent), ["gravity"]).predictions
    assert set(predictions.query("destination == 1")["persistence"] == 0) == {is_zero}


def test_a_model_far_off_in_its_total_is_not_the_best_while_a_sound_one_exists(tmp_path):
    data = markets.data(decay=-3)
    result = compare(data, {"shrunk": Shrunk("doubly"), "sound": Gravity(decay="exponential")}, rank_by="pearson_r2")
    assert result.score("pearson_r2", "shrunk") > result.score("pearson_r2", "sound")
    assert result.best == "sound" and result.ranking[-1] == "shrunk"
    assert "ranked last" in report_text(result, tmp_path)


def test_a_report_on_only_such_models_says_not_to_use_them(tmp_path):
    result = compare(markets.data(decay=-3), {"shrunk": Shrunk()})
    assert result.score("cpc") > result.score("cpc", "mean")
    text = report_text(result, tmp_path)
    assert "Do not use the shrunk model" in text and "beats the" not in text and "over that baseline" not in text


def test_a_table_of_flows_follows_the_same_rule():
    observed = np.random.default_rng(0).lognormal(3, 1.5, 200)
    table = pd.DataFrame({"observed": observed, "low": 0.45 * observed, "noisy": np.roll(observed, 1)})
    result = skill(table, observed="observed", predicted=["low", "noisy"])
    assert result.score("cpc", "low") > result.score("cpc", "noisy") and result.best == "noisy"


@pytest.mark.parametrize("model", ["gravity", Gravity("doubly", "exponential"), Gravity(decay="auto"), "xgboost"])
@pytest.mark.parametrize("decay", [-1, 1])
def test_the_first_lines_say_that_flows_rise_with_distance(model, decay, tmp_path):
    result = compare(markets.data(decay=decay), [model])
    first_paragraph = re.search(r"</h1>.*?<p>(.*?)</p>", report_text(result, tmp_path), re.DOTALL)[1]
    assert first_paragraph.startswith("Flows rise with distance") == (decay > 0)
    assert any("likely causes" in text for text in result.warnings) == (decay > 0)
