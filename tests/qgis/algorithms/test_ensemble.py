"""``flowsim:ensemble``: its weights, and the members that it scores."""

import pandas as pd
import processing
from probe import column


def test_an_ensemble_reports_its_weights_and_scores_its_members(job, tmp_path):
    tables = {"MEMBER_WEIGHTS": str(tmp_path / "weights.csv"), "SKILL": str(tmp_path / "skill.csv")}
    settings = {"WEIGHTS": '{"gravity": 1, "gravity_doubly": 3}', "SCORE_MEMBERS": True}
    results = processing.run("flowsim:ensemble", job | settings | tables)
    assert pd.read_csv(tables["MEMBER_WEIGHTS"])["weight"].dropna().tolist() == [0.25, 0.75]
    assert {"ensemble", "gravity", "gravity_doubly"} <= set(pd.read_csv(tables["SKILL"])["model"])
    with open(results["REPORT"], encoding="utf-8") as report:
        assert "“Gravity model” against “Doubly constrained gravity”" in report.read()


def test_a_period_field_with_one_period_is_no_forecast(small):
    """So history is no default member, and is not scored as one."""
    pd.read_csv(small["FLOWS"]).assign(year=2024).to_csv(small["FLOWS"], index=False)
    settings = {"FLOW_PERIOD": "year", "COMBINE": "mean", "SCORE_MEMBERS": True, "FOLDS": 2, "SKILL": "memory:"}
    scored = set(column(processing.run("flowsim:ensemble", small | settings)["SKILL"], "model"))
    assert {"ensemble", "boosted_gravity"} <= scored and "history" not in scored
