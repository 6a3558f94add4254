"""Test scenarios on the openings and closures in the observed flows."""

from dataclasses import replace

from ...core import options, runtime
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Change, Number, PlaceOutput, Table, Text, Value, tr, without
from .shared.flows import flow_data, take_flow_data
from .shared.forecasting import NEW_DEMAND, PLACES_ARE, SUBSTITUTION
from .shared.results import REPORT, report_of

DATA = without(flow_data(), "AREA")
_OWN_VALUE = tr("As in a scenario, to test your own value. Left out, it is learned from the flows before each event.")
SETTINGS = [
    replace(SUBSTITUTION, help=_OWN_VALUE),
    replace(NEW_DEMAND, help=_OWN_VALUE),
    PLACES_ARE,
    Text(
        "BANDS",
        tr("Distance bands"),
        tr("The km at which each ends, with commas between them. Left out, they follow the spacing of the places."),
        optional=True,
        advanced=True,
    ),
    Number(
        "MAX_EVENTS",
        tr("Most events to test"),
        tr("Past this number the events with the largest flows are tested. Each takes one fit."),
        default=options.MAX_EVENTS,
        minimum=1,
        integer=True,
        advanced=True,
    ),
]


class Backtest(FlowAlgorithm):
    ID, GROUP, PAGE = "backtest", "evaluate", "backtest"
    TITLE = tr("Backtest: scenarios against past openings and closures")
    SUMMARY = tr(
        "Shows how far to trust a scenario on your own data. Finds the destinations that opened or closed in your "
        "flows, makes each scenario from the flows before it, and compares that with what happened to the "
        "neighbours.\n\nYou need the inputs of Compare models, with flows from before and after at least one opening "
        "or closure. No change, and sharing flow out in proportion, are scored as baselines."
    )
    INPUTS = [*DATA, *SETTINGS]
    OUTPUTS = [
        PlaceOutput(
            "EVENTS",
            tr("Openings and closures"),
            tr("Each place that opened or closed, with its own change and its nearest neighbour's."),
            style=Change("observed"),
        ),
        REPORT,
        PlaceOutput(
            "NEIGHBOURS",
            tr("Neighbours"),
            tr("The observed and the predicted change at each neighbour of each event."),
            style=Change("observed"),
            optional=True,
            advanced=True,
        ),
        Table(
            "EFFECTS",
            tr("Effects by distance"),
            tr("The pooled effect on neighbours in each band."),
            optional=True,
            advanced=True,
        ),
        Value("ERROR_RATIO", tr("Error at the nearest places, as a share of that of no change")),
    ]

    def tags(self) -> list[str]:
        return [*super().tags(), *tr("scenario,opening,closure,validation,before and after").split(",")]

    def compute(self, run: Run) -> Results:
        from ...core import backtest

        with runtime.steps(1, 9) as next_step:
            data = take_flow_data(run, DATA)
            next_step()
            result = backtest(data, **run.keywords(SETTINGS))
        run.log_notes(result)
        run.log(tr("Mean absolute error of a neighbour's change, in flow a period:"))
        run.log_table(result.errors.reset_index())
        return {
            "EVENTS": result.events,
            "REPORT": report_of(run, result),
            "NEIGHBOURS": result.neighbours,
            "EFFECTS": result.bands,
            "ERROR_RATIO": result.error_ratio,
        }
