"""The metrics against their formulas, and the sums that they follow from."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scored import plain_metrics

from flowsim.core import InputError
from flowsim.core.metric_definitions import METRICS
from flowsim.core.options import RANK_BY, TABLE_RANK_BY
from flowsim.core.scoring import metrics
from flowsim.core.scoring.metric_sums import SUMS, MetricSums
from flowsim.core.scoring.ranking import rank

RELEASED = ("cpc", "sorensen", "r2", "pearson_r2", "rmse", "srmse", "mae", "mape", "bias", "deviance")
RELEASED += ("destination_error",)


def only(names, scores):
    return {name: scores[name] for name in names}


def test_worked_example():
    found = metrics([0, 10, 20, 70], [5, 10, 30, 65])
    expected = {"cpc": 0.9048, "sorensen": 0.6907, "r2": 0.9483, "pearson_r2": 0.9686, "rmse": 6.1237, "srmse": 0.2449}
    expected |= {"n": 4, "mae": 5, "mape": 19.0476, "bias": 2.5, "deviance": 3.5391}
    assert only(expected, found) == pytest.approx(expected, abs=5e-5)


def test_every_metric_can_rank():
    assert tuple(METRICS) == RANK_BY
    assert RANK_BY[: len(RELEASED)] == RELEASED, "Processing models may store positions, so new metrics come last."
    assert list(TABLE_RANK_BY) == ["auto", *(name for name in RANK_BY if name != "destination_error")]


@pytest.mark.parametrize("seed", range(20))
def test_parts_add_up_to_the_definitions(seed):
    rng = np.random.default_rng(seed)
    observed = rng.lognormal(0, 3, 200) * (rng.random(200) < 0.5) * 10.0 ** rng.integers(-9, 9)
    # Exact zeros, and predictions on both sides of the deviance's floor.
    predicted = observed.mean() * rng.choice([0, 1e-12, 3e-9, 1e-8, 1], 200) * rng.lognormal(0, 1, 200)
    groups, zero = np.sort(rng.integers(9, size=200)), observed == 0
    parts = MetricSums.of(observed[~zero], [predicted[~zero]], groups[~zero], 10, observed.max())
    parts += MetricSums.of_zeros([predicted[zero]], groups[zero], 10)
    expected = plain_metrics(observed, predicted)
    for found in (parts.pooled().by_model(["model"]).loc["model"], metrics(observed, predicted)):
        assert only(expected, found) == pytest.approx(expected, rel=1e-8, abs=0)


def test_large_values_with_a_small_spread_keep_their_digits():
    rng = np.random.default_rng(0)
    small = rng.integers(0, 8, 1000).astype(float)
    guess = small + rng.integers(-1, 2, 1000)
    sums = MetricSums.of(small + 1e9, [guess + 1e9], np.arange(1000) // 7, 143, 2e9)
    found, expected = sums.pooled().metrics(), metrics(small, guess)
    for name in ("r2", "pearson_r2", "rmse", "mae", "bias"):
        assert found[name].item() == pytest.approx(expected[name], rel=1e-7)
    assert found["deviance"].item() == pytest.approx(expected["rmse"] ** 2 / 1e9, rel=1e-5)


@pytest.mark.parametrize(
    ("observed", "predicted", "undefined"),
    [
        ([-1, 2, 5], [1, 2, 3], {"cpc", "sorensen", "deviance"}),
        ([1, 2, 5], [-1, 2, 3], {"cpc", "sorensen"}),
        ([0.1, 0.1, 0.1], [1, 2, 3], {"r2", "pearson_r2"}),
        ([1, 2, 5], [0.1, 0.1, 0.1], {"pearson_r2"}),
        ([0, 0], [1, 2], {"r2", "pearson_r2", "srmse", "mape", "deviance"}),
        ([], [], set(RELEASED) - {"destination_error"}),
    ],
)
def test_undefined_is_empty(observed, predicted, undefined):
    found = metrics(observed, predicted)
    assert {name for name in RELEASED if np.isnan(found.get(name, 0))} == undefined


@pytest.mark.parametrize(("predicted", "message"), [([1], "must match"), ([1, np.nan], "empty or infinite")])
def test_bad_arrays_are_refused(predicted, message):
    with pytest.raises(InputError, match=message):
        metrics([1, 2], predicted)


def test_ranking_knows_which_way_is_better():
    scores = pd.DataFrame({"bias": [np.nan, -3, 2, -1], "r2": [np.nan, -3, 0.5, 0.5]}, index=list("abcd"))
    assert rank(scores, "bias") == list("dcba")
    assert rank(scores, "r2") == list("cdba")


@pytest.mark.parametrize("groups", [200, 2500])
def test_resampling_gives_the_standard_error_of_clustered_values(groups):
    shared = np.random.default_rng(1).normal(size=groups)
    group = np.repeat(np.arange(groups), 5)
    draws = MetricSums.of(np.ones(len(group)), [1 + shared[group]], group, groups, 1).resampled(0).metrics()["bias"]
    assert draws.std() == pytest.approx(shared.std() / groups**0.5, rel=0.12)


@pytest.mark.parametrize("shortcuts", [True, False])
@pytest.mark.parametrize("share_positive", [0, 0.2, 0.8, 1])
def test_the_path_for_zero_flows_gives_every_sum_of_the_full_path(monkeypatch, share_positive, shortcuts):
    for name, metric in METRICS.items():
        assert set(metric.shortcuts) <= set(metric.terms)
        monkeypatch.setitem(METRICS, name, metric if shortcuts else replace(metric, shortcuts={}))
    rng = np.random.default_rng(0)
    predicted = list(rng.lognormal(0, 2, (2, 300)) * (rng.random((2, 300)) < share_positive))
    groups = np.sort(rng.integers(9, size=300))
    short = MetricSums.of_zeros(predicted, groups, 10)
    full = MetricSums.of(np.zeros(300), predicted, groups, 10, max_observed=0)
    for name in SUMS:
        np.testing.assert_allclose(short[name], full[name], rtol=1e-9, err_msg=name)


ADD_THE_EXAMPLE = """
from flowsim.core import metric_definitions as definitions
example = definitions.__doc__.split("::")[1].split("No other code")[0]
definitions.METRICS |= eval("{" + example + "}", vars(definitions))
from flowsim.core.options import RANK_BY, TABLE_RANK_BY
assert "rmsle" in set(RANK_BY) & set(TABLE_RANK_BY) and "numpy" not in sys.modules

import numpy as np
from scored import town
from flowsim.core import compare, skill
result = compare(town(), ["gravity"], rank_by="rmsle")
pairs = result.predictions
assert (pairs["observed"] == 0).any() and list(result.skill.columns[-len(RANK_BY):]) == list(RANK_BY)
expected = np.sqrt(np.mean((np.log1p(pairs["gravity"]) - np.log1p(pairs["observed"])) ** 2))
for scored in (result, skill(pairs, "observed", "gravity", rank_by="rmsle")):
    np.testing.assert_allclose(scored.score("rmsle"), expected)
    scored.report("report.html")
    assert ">Typical error on a log scale</td>" in open("report.html", encoding="utf-8").read()
"""


def test_the_documented_definition_is_all_that_a_new_metric_needs(tmp_path):
    """In a process of its own, since the sums and the choices are listed when their modules load."""
    script = f"import sys; sys.path[:] = {sys.path!r}" + ADD_THE_EXAMPLE
    subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", script], cwd=tmp_path, check=True)
