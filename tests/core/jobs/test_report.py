"""What the reports say, and that a browser shows them cleanly."""

import html
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from browser import FAULTS, inspect
from scored import forecasts, town

from flowsim.core import FlowData, compare, skill
from flowsim.core.fitting.model import Model
from flowsim.core.jobs.compare.drivers import sentence
from flowsim.core.jobs.shared.agreement import lowess

SCRIPT, IMAGE = "<script>alert(1)</script>", '"><img src=x.png>{{ 7*7 }}'


@pytest.fixture
def read(tmp_path):
    """Writes a result's report, and gives its words."""

    def words(result, command=None):
        result.report(tmp_path / "report.html", command)
        page = (tmp_path / "report.html").read_text(encoding="utf-8").split("</head>")[1]
        assert not re.search(r"\b(nan|inf)\b", page)
        return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())

    return words


def guesses(size=400, **spreads):
    rng = np.random.default_rng(1)
    seen = rng.normal(size=size)
    return pd.DataFrame(
        {"seen": seen} | {name: seen + spread * rng.normal(size=size) for name, spread in spreads.items()}
    )


@pytest.mark.parametrize(
    ("table", "headline"),
    [
        (guesses(a=0.2, b=0.4), "Use the a model The a model is off by"),
        (guesses(a=0.3, b=0.3), "does about as well"),
        (guesses(a=0.2), "The a model beats the mean baseline"),
        (guesses(a=0.85), "not clearly better than the mean baseline"),
        (guesses(a=2, b=3), "No model beats the mean baseline"),
        (guesses(5, a=0.1), "on too little data to be sure"),
    ],
)
def test_the_verdict_claims_no_more_than_the_data_shows(read, table, headline):
    assert headline in read(skill(table, "seen", table.columns[1:]))[:200]


@pytest.mark.parametrize(
    ("settings", "units"),
    [
        ({"time": "day"}, "24 time spans"),
        ({"time": "lead", "by": "day"}, "120 groups"),
        ({}, "960 rows"),
    ],
)
def test_rows_that_share_errors_are_resampled_together(read, settings, units):
    words = read(skill(forecasts(), "level", "good", **settings))
    assert f"resampling the {units}" in words
    assert ("take the rows as independent" in words) == ("rows" in units)


def test_a_winning_baseline_comes_first(read):
    result = compare(town(), ["gravity"])
    assert result.ranking[0] == "persistence"
    words = read(result)
    assert "No model beats simply repeating the last flows" in words[:200]
    assert f"repeats the last known flows, has CPC {result.score('cpc', 'persistence'):.3f}" in words
    assert "forecast the flows of 2023, one period ahead" in words
    assert "says nothing about a new site" in words


def test_charts_give_models_their_titles(tmp_path):
    result = compare(town(size=12), ["gravity_production"], test_periods=2, horizon=2)
    result.report(tmp_path / "report.html")
    figures = re.findall(r"<figure.*?</svg>", (tmp_path / "report.html").read_text(encoding="utf-8"), re.DOTALL)
    words = re.sub(r"<[^>]+>", " ", " ".join(figures))
    assert "Origin-constrained gravity" in words and not re.search("gravity_production|persistence", words)


def test_an_untested_model_is_called_so(read):
    words = read(compare(town(), ["gravity"], validation="none"))
    assert "% less flow (from a fit that was not tested)" in words[:200]
    assert "Twice the destination's" in words.partition("Which model is best?")[0]
    assert "more than noise" not in words
    assert "held-out" not in words


@pytest.mark.parametrize(
    ("options", "settings", "expected"),
    [
        ({"periods": 1}, {"rank_by": "destination_error"}, "resampling the 30 destinations"),
        ({"inside": 4}, {"validation": "spatial", "rank_by": "bias"}, "only the pairs with an end inside AREA"),
        ({"absent": "unknown"}, {"validation": "pairs", "rank_by": "mape"}, "filling gaps"),
        ({"max_distance": 30}, {"threshold": 1e9}, "No observed flow is above the threshold of 1,000,000,000"),
        ({"size": 3, "seed": 2}, {}, "The scores rest on only 6 pairs"),
    ],
)
def test_other_kinds_of_run(read, options, settings, expected):
    assert expected in read(compare(town(**options), ["gravity"], folds=2, **settings))


@pytest.mark.parametrize(
    ("seen", "guess"),
    [([3], [4]), ([0, 0, 0], [0, 0, 0]), ([2, 2, 2], [2, 2, 2]), ([1, 50, 900], [0, 0, 0]), ([1e-30, 1e90], [1e99, 0])],
)
@pytest.mark.parametrize("rank_by", ["auto", "pearson_r2"])
def test_degenerate_tables_get_a_report(read, seen, guess, rank_by):
    result = skill(pd.DataFrame({"seen": seen, "guess": guess}), "seen", "guess", threshold=1, rank_by=rank_by)
    assert "The scores rest on only" in read(result)


def test_places_without_positions_get_no_map(read):
    pairs = pd.MultiIndex.from_product([list("abcd"), list("wxyz")]).to_frame(index=False, name=["o", "d"])
    pairs = pairs.assign(minutes=np.arange(16) % 5 + 1.0, trips=60 / (np.arange(16) % 5 + 1) + np.arange(16) % 2)
    sides = {"origins": pairs[["o"]].drop_duplicates(), "destinations": pairs[["d"]].drop_duplicates()}
    flows = {"flows": pairs, "flow_origin": "o", "flow_destination": "d", "flow_value": "trips"}
    costs = {"costs": pairs, "cost_origin": "o", "cost_destination": "d", "cost_value": "minutes", "cost_unit": "min"}
    data = FlowData(**sides, origin_id="o", destination_id="d", **flows, **costs)
    words = read(compare(data, ["gravity"], folds=2))
    assert "Cost (min)" in words
    assert "Twice the cost" in words
    assert "largest observed flows" not in words


@pytest.mark.parametrize(
    ("term", "estimate", "expected"),
    [
        ("log_distance", np.log2(0.32), "Twice the distance, 68% less flow."),
        ("distance", -0.00623, "Each further 10 km, 6.0% less flow."),
        ("origin:people", 1.0, "Twice the origin's people, 2 times the flow."),
        ("destination:people", 0.5, "Twice the destination's people, 41% more flow."),
        ("destination:price", 2e-5, "The destination's price higher by 10,000, 22% more flow."),
        ("destination:people:missing", -9, "Where the destination has no people, over 99.9% less flow."),
        ("pair:border", np.nan, "Cannot be estimated from this data."),
    ],
)
def test_a_coefficient_in_words(term, estimate, expected):
    assert sentence(term, estimate, town(size=8).snapshot) == expected


def test_lowess_equals_statsmodels():
    smoother = pytest.importorskip("statsmodels.nonparametric.smoothers_lowess")
    x = np.sort(np.random.default_rng(0).random(60))
    y = np.sin(6 * x) + np.random.default_rng(1).normal(0, 0.2, 60)
    np.testing.assert_allclose(lowess(x, y, np.ones(60), 1 / 3), smoother.lowess(y, x, 21 / 60, it=0)[:, 1], atol=2e-3)


@dataclass(eq=False)
class Talkative(Model):
    """Has every table that a report shows, with markup wherever there is text."""

    def _fit(self, train):
        self.notes_.append(SCRIPT)
        self.warnings_.append(IMAGE)

    def _predictor(self, snapshot):
        return lambda pairs: 300 / pairs.distance**2

    def tables(self):
        members, losses = [SCRIPT, IMAGE], 1 / np.arange(1, 31)
        tables = {
            "importance": {"feature": members, "importance": [1.0, 0.0], "dropped": [False, True]},
            "rounds": {"part": SCRIPT, "round": range(30), "training": losses, "validation": losses + losses[::-1]},
            "grid": {IMAGE: [3, 6], "score": [0.5, 0.7], "score_std": [0.01, 0.02], "chosen": [False, True]},
            "classifier": {"auc": [0.912], "accuracy": [0.8]},
            "settings": {"setting": [SCRIPT], "value": [0.25]},
            "weights": {"member": [*members, "all"], "weight": [0.7, 0.3, np.nan], "inner_cpc": [0.7, 0.6, 0.725]},
            "members": {SCRIPT: losses, IMAGE: losses.round(1), "observed": 1.0},
            "correlation": {"member": members, SCRIPT: [1, 0.876], IMAGE: [0.876, 1]},
        }
        return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def test_flow_report_in_a_browser(tmp_path):
    data = town(ids=[f"{SCRIPT}{index}" for index in range(30)], mass=IMAGE)
    result = compare(data, {"gravity": "gravity", SCRIPT: Talkative()}, test_periods=2, horizon=2, threshold=5)
    result.report(tmp_path / "report.html", f"qgis_process {IMAGE}")
    page = inspect(tmp_path / "report.html", tmp_path)
    assert {fault: page[fault] for fault in FAULTS if page[fault]} == {}
    assert page["charts"] > 40
    for words in (f"Twice the origin's {IMAGE}", f"qgis_process {IMAGE}", "a change of +0.025", "0.912", "0.876"):
        assert words in page["text"]
    assert (tmp_path / "report.html").stat().st_size < 700_000


def test_table_report_in_a_browser(tmp_path):
    table = forecasts(level=1e9, leads=range(1, 31)).rename(columns={"good": SCRIPT, "level": IMAGE})
    result = skill(table, IMAGE, [SCRIPT, "poor"], lead="lead", time="day", by="station", threshold=1e9 + 1)
    report = tmp_path / "report.html"
    result.report(report)
    # One image of the test's own shows that a request would be seen.
    report.write_text(report.read_text("utf-8").replace("</main>", '<img src="canary.png"></main>'), "utf-8")
    page = inspect(report, tmp_path)
    assert len(page.pop("attempts")) == 1
    assert {fault: page[fault] for fault in FAULTS if page.get(fault)} == {}
    assert f"Use the {SCRIPT} model" in page["text"]
    assert "threshold, 1,000,000,001" in page["text"]
