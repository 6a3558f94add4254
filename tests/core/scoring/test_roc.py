"""The AUC, against the Mann-Whitney statistic and a plain bootstrap."""

import numpy as np
import pandas as pd
import pytest
from scored import plain_auc, town

from flowsim.core import compare, skill
from flowsim.core.scoring import flows, metrics


def test_a_worked_example():
    """Of the six ways to match a flow with a zero, four are in the right order and one is a tie."""
    assert metrics([0, 0, 3, 1, 8], [1, 4, 2, 4, 9])["auc"] == pytest.approx(4.5 / 6)


@pytest.mark.parametrize("observed", [[1, 2, 3], [0, 0, 0], [-1, 0, 2], []])
def test_it_is_undefined_without_both_kinds_of_pair_or_with_negative_values(observed):
    assert np.isnan(metrics(observed, observed)["auc"])


@pytest.mark.parametrize("exact", [True, False])
def test_models_are_ranked_by_it_with_the_interval_of_a_plain_bootstrap(exact, monkeypatch, tmp_path):
    if not exact:
        monkeypatch.setattr(flows, "MAX_EXACT_PAIRS", 0)
    result = compare(town(size=50, periods=1), ["gravity"], folds=3, rank_by="auc")
    pairs = result.predictions
    assert result.ranking == ["gravity", "mean"]
    assert result.score("auc") == pytest.approx(plain_auc(pairs["observed"], pairs["gravity"]), abs=1e-4)
    by_origin = [rows[["observed", "gravity"]].to_numpy() for _, rows in pairs.groupby("origin")]
    picks = np.random.default_rng(0).integers(len(by_origin), size=(200, len(by_origin)))
    plain = [plain_auc(*np.concatenate([by_origin[origin] for origin in draw]).T) for draw in picks]
    draws = result.scores.resampling("held_out", "auc", seed=0).values[0]
    assert draws.mean() == pytest.approx(np.mean(plain), abs=0.003)
    assert draws.std() == pytest.approx(np.std(plain), rel=0.2)
    result.report(tmp_path / "report.html")
    assert "best first by AUC" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_table_is_scored_by_group(tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"site": rng.integers(9, size=400), "lead": rng.integers(2, size=400)})
    table["guess"] = rng.integers(4, size=400)
    table["count"] = rng.poisson(table["guess"] / 2 + 0.1)
    result = skill(table, observed="count", predicted="guess", by="site", lead="lead", rank_by="auc")
    assert result.score("auc") == pytest.approx(plain_auc(table["count"], table["guess"]))
    expected = [plain_auc(rows["count"], rows["guess"]) for _, rows in table.groupby(["site", "lead"])]
    np.testing.assert_allclose(result.skill.query("model == 'guess'")["auc"], expected)
    result.report(tmp_path / "report.html")
    assert "AUC by site" in (tmp_path / "report.html").read_text(encoding="utf-8")
