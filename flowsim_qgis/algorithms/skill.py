"""Score any table of observed and predicted values."""

from ...core import options
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Choice, Field, Layer, Number, Table, titles, tr, without
from .shared.notation import DATE_ORDER, DECIMAL_MARK
from .shared.results import BEST_SCORES, REPORT, best_scores, logged_metrics, report_of


class Skill(FlowAlgorithm):
    ID, GROUP, PAGE = "skill", "evaluate", "score-another-model"
    TITLE = tr("Score predictions")
    SUMMARY = tr(
        "Scores fields of predictions against a field of observed values. The report says which is best, whether "
        "its margin is more than noise, and where it fails. The mean is scored as a baseline.\n\n"
        "The table needs no geometry and its values may be negative, so it can hold flows from another tool, or "
        "any other forecast. A comparison's table of all predictions can be used as it is."
    )
    INPUTS = [
        Layer("INPUT", tr("Table"), tr("A row for each value that was observed and predicted."), narrow=True),
        Field(
            "OBSERVED",
            tr("Observed values"),
            tr("A row where this or any prediction is empty is left out for every model."),
            parent="INPUT",
            usual=("observed", "obs", "actual"),
        ),
        Field("PREDICTED", tr("Predicted values"), tr("A field for each model."), parent="INPUT", multiple=True),
        Field(
            "LEAD",
            tr("Lead time"),
            tr("How far ahead each prediction was made. Each lead is scored apart."),
            parent="INPUT",
            usual=("lead", "lead_time"),
            optional=True,
        ),
        Field(
            "TIME",
            tr("Time"),
            tr("The period, date or time that each value is for. It adds a chart over time."),
            parent="INPUT",
            optional=True,
        ),
        Field(
            "BY",
            tr("Group by"),
            tr("Fields such as a region. Each combination of their values is scored apart."),
            parent="INPUT",
            multiple=True,
            optional=True,
        ),
        Number(
            "THRESHOLD",
            tr("Threshold"),
            tr("Also score the rows whose observed value is above this, such as a flood level."),
            optional=True,
        ),
        Choice(
            "RANK_BY",
            tr("Rank models by"),
            tr(
                "Automatic is CPC where the values are like flows (none negative, of very different sizes), and else "
                "RMSE."
            ),
            choices=options.TABLE_RANK_BY,
            titles=titles.RANK_BY,
            advanced=True,
        ),
        DECIMAL_MARK,
        DATE_ORDER,
    ]
    OUTPUTS = [
        Table("SKILL", tr("Skill table"), tr("A row for each model, group and lead.")),
        REPORT,
        *BEST_SCORES,
    ]

    def tags(self) -> list[str]:
        return [*super().tags(), *tr("skill,accuracy,error,forecast,validation,rmse").split(",")]

    def compute(self, run: Run) -> Results:
        from ...core import skill

        result = skill(run["INPUT"], **run.keywords(without(self.INPUTS, "INPUT")))
        run.log_notes(result)
        scores = result.scores.pooled().loc[result.ranking, logged_metrics("n", result.rank_by)]
        run.log_table(scores.reset_index())
        return {"SKILL": result.skill, "REPORT": report_of(run, result), **best_scores(result)}
