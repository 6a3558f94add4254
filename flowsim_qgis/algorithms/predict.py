"""Forecast flows from a saved model."""

from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Flows, Graduated, tr
from .shared import forecasting, lengths
from .shared.results import REPORT, together_outputs, together_results

_LINES, _TOTALS = Flows("predicted"), Graduated("predicted", size="predicted")


class Predict(FlowAlgorithm):
    ID, GROUP, PAGE = "predict", "predict", "forecast"
    TITLE = tr("Forecast flows")
    SUMMARY = tr(
        "Predicts the flows of any period and any places from a saved model, with intervals for each pair and "
        "each place's total that come from the model's errors on held-out flows. With the model alone, it "
        "forecasts the period after the last. If several models were compared, places with observed flows are "
        "forecast by what suits them, and new places by the best model. The log says which.\n\n"
        "Given future totals of origins, destinations or both, the flows meet them. Start from the last observed "
        "flows to grow that matrix to the totals (Furness).\n\n"
        "To see what an opening, a closure or a new road changes, use the scenario algorithm."
    )
    INPUTS = [
        forecasting.SAVED_MODEL,
        forecasting.PERIOD,
        *forecasting.new_tables(tr("New origins"), tr("New destinations")),
        forecasting.PIVOT,
        *forecasting.SETTINGS,
    ]
    OUTPUTS = [
        *forecasting.outputs(
            tr("Forecast flows"), tr("Forecast"), tr("predicted, lower and upper"), _LINES, _TOTALS, _TOTALS
        ),
        REPORT,
        *together_outputs(_LINES, _TOTALS, _TOTALS),
    ]

    def compute(self, run: Run) -> Results:
        from ...core import predict

        lengths.check_forecast_pairs(run, with_edits=True)
        result = predict(**run.keywords(self.INPUTS))
        run.subject = "" if result.period is None else str(result.period)
        return forecasting.log_and_results(run, result) | together_results(result)
