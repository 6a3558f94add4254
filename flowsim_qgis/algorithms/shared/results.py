"""Outputs that algorithms of several groups have: layers of places, and the scores of the best model."""

from typing import Any

from ...algorithm import Results, Run
from ...declare import PlaceOutput, Style, Value, tr

BEST_SCORES = [
    Value("BEST_MODEL", tr("Best model"), text=True),
    Value("CPC", tr("CPC of the best model")),
    Value("RMSE", tr("RMSE of the best model")),
    Value("R2", tr("R² of the best model")),
]


def best_scores(result: Any) -> Results:
    """The results for ``BEST_SCORES``, from what ``compare`` or ``skill`` returned."""
    return {"BEST_MODEL": result.best} | {metric.upper(): result.score(metric) for metric in ("cpc", "rmse", "r2")}


def group_results(run: Run, table: Any) -> Results:
    """The result for ``groups.GROUPS_OUTPUT``, which is logged too. The ``table`` is None without GROUP."""
    if table is not None:
        run.log_table(table)
    elif "GROUPS" in run.targets:
        run.warn(tr("GROUPS is not written, since GROUP names no field."))
    return {"GROUPS": table}


def place_output(name: str, label: str, help: str, style: Style | None = None) -> PlaceOutput:
    """An optional layer of origins or, if ``name`` starts with DESTINATION, of destinations."""
    # With no layer of their own, the destinations are the origins.
    shapes = ("DESTINATIONS", "ORIGINS") if name.startswith("DESTINATION") else ("ORIGINS",)
    return PlaceOutput(name, label, help, style=style, shapes=shapes, optional=True)
