"""The scores and chart sums of a comparison, against those of all its pairs at once."""

import numpy as np
import pytest
from scored import plain_auc, plain_metrics, town

from flowsim.core import InputError, compare
from flowsim.core.data import Snapshot
from flowsim.core.scoring.flow_charts import DISTANCES


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Sums must add up over blocks, and a small town would fit in one."""
    runs = Snapshot.runs
    monkeypatch.setattr(Snapshot, "runs", lambda snapshot, size=0: runs(snapshot, 300))


@pytest.mark.parametrize(
    "settings",
    [{"test_periods": 2, "horizon": 2}, {"validation": "origins"}, {"validation": "pairs"}, {"validation": "none"}],
)
@pytest.mark.parametrize("options", [{}, {"max_distance": 40}, {"inside": 6}, {"absent": "unknown"}])
def test_skill_equals_brute_force(settings, options):
    result = compare(town(**options), ["gravity"], folds=2, threshold=3, **settings)
    pairs, skill = result.predictions, result.skill[result.skill["sample"] == result.sample]
    assert len(skill) == pairs["lead"].nunique() * len(result.ranking)
    assert len(result.fold_skill) == len(pairs[["fold", "lead"]].drop_duplicates()) * len(result.ranking)
    for row in skill.to_dict("records") + result.fold_skill.to_dict("records"):
        model, rows = row["model"], pairs[pairs["lead"] == row["lead"]]
        if "fold" in row:
            rows = rows[rows["fold"] == row["fold"]]
        totals = rows.groupby(["period", "destination"])[["observed", model]].sum()
        expected = plain_metrics(rows["observed"], rows[model]) | {"auc": plain_auc(rows["observed"], rows[model])}
        expected["destination_error"] = (totals[model] - totals["observed"]).abs().sum() / rows["observed"].sum()
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-7, abs=1e-10, nan_ok=True)
    for subset, floor in (("nonzero", 0), ("above", 3)):
        rows = pairs[pairs["observed"] > floor]
        found = result.scores.pooled(result.sample, subset).loc["gravity"].to_dict()
        expected = plain_metrics(rows["observed"], rows["gravity"])
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-7, abs=1e-10)
    last = pairs[(pairs["period"] == 2023) & (pairs["lead"] == pairs["lead"].min())]
    for side in ("origin", "destination"):
        totals, expected = result.totals(side).set_index("id"), last.groupby(side)[["observed", "gravity"]].sum()
        assert list(totals.index) == list(expected.index)
        np.testing.assert_allclose(totals[["observed", "predicted"]], expected)
        np.testing.assert_allclose(totals["error"], expected["gravity"] - expected["observed"], atol=1e-9)


def test_chart_sums_hold_every_pair():
    result = compare(town(periods=1), ["gravity"], folds=3)
    charts, pairs, edges = result.scores.charts, result.lines, result.scores.binning.values.edges
    o, p, km = (pairs[name].to_numpy() for name in ("observed", "predicted", "distance"))
    edges = np.r_[edges[:-1], np.inf]
    np.testing.assert_array_equal(charts.values.scatter[0], np.histogram2d(o, p, [edges, edges])[0])
    absolute = np.histogram(o, edges, weights=np.abs(p - o))[0]
    np.testing.assert_allclose(charts.values.absolute_by_size[0], absolute, atol=1e-8)
    for totals, values, bins in ((charts.by_distance, km, DISTANCES.edges), (charts.values.by_size, o, edges)):
        for found, weights in ((totals.count, None), (totals.observed, o), (totals.predicted[0], p)):
            np.testing.assert_allclose(found, np.histogram(values, bins, weights=weights)[0], atol=1e-8)
    np.testing.assert_allclose([charts.observed_travel, charts.predicted_travel[0]], [km @ o, km @ p])
    worst = charts.worst[0]
    np.testing.assert_allclose(worst.size, np.sort(np.abs(p - o))[::-1][:12])
    np.testing.assert_allclose(worst.size, np.abs(worst.predicted[0] - worst.observed))
    np.testing.assert_array_equal(charts.largest.observed[:50], np.sort(o)[::-1][:50])


def test_a_negative_threshold_is_refused():
    with pytest.raises(InputError, match="THRESHOLD is -1"):
        compare(town(), ["gravity"], threshold=-1)


def test_an_area_with_no_pair_is_refused():
    with pytest.raises(InputError, match="AREA"):
        compare(town(inside=0), ["gravity"])
