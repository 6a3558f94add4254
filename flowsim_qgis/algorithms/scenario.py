"""What changes when places or costs do."""

from dataclasses import replace

from ...core import options
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Change, Choice, Layer, Number, Text, groups, tr
from .shared import forecasting

_CHANGE = Change("change")


def _baseline(name: str, label: str) -> Layer:
    help = tr("Left out, the baseline has the model's own. The field names above hold for this table too.")
    return Layer(name, label, help, geometry=name != "BASE_COSTS", optional=True, advanced=True)


class Scenario(FlowAlgorithm):
    ID, GROUP, PAGE = "scenario", "predict", "new-site-or-closure"
    TITLE = tr("Scenario: open, close or change places")
    SUMMARY = tr(
        "Shows who gains and who loses when destinations close, open, move or grow, or when costs change.\n\n"
        "Type the ids to close, or give an edited copy of a layer: add, delete or move places, or change their "
        "masses. The baseline is the last observed flows, where the model has any. The report opens with the "
        "differences that were found, so check that they are the ones you meant."
    )
    INPUTS = [
        forecasting.SAVED_MODEL,
        Text("CLOSE", tr("Destinations to close"), tr("Their ids, with commas between them."), optional=True),
        forecasting.PERIOD,
        *forecasting.new_tables(tr("Edited origins"), tr("Edited destinations")),
        _baseline("BASE_ORIGINS", tr("Baseline origins")),
        _baseline("BASE_DESTINATIONS", tr("Baseline destinations")),
        _baseline("BASE_COSTS", tr("Baseline costs")),
        replace(
            forecasting.PIVOT,
            help=tr("If this is off, or the model was made without flows, the baseline is the model's forecast."),
            default=True,
        ),
        Number(
            "SUBSTITUTION",
            tr("How much more near places compete"),
            tr(
                "At 0, a closed place's flow is shared in proportion. At 1, it goes to its neighbours alone, and a new "
                "place takes from them alone. Left out, it is as learned when the model was saved."
            ),
            minimum=0,
            maximum=1,
            optional=True,
            advanced=True,
        ),
        Number(
            "NEW_DEMAND",
            tr("Share of a new place's flow that is new"),
            tr("It is also the share of a closed place's flow that is lost. Left out, it is 0 for homes."),
            minimum=0,
            maximum=1,
            optional=True,
            advanced=True,
        ),
        Choice(
            "PLACES_ARE",
            tr("If the origins are the destinations, they are"),
            tr(
                "homes: zones that keep their own totals. stations: they stand in for each other at both ends of a "
                "trip, and close at both. auto tells them apart by their spacing, masses and flows."
            ),
            choices=options.PLACES_ARE,
            advanced=True,
        ),
        *forecasting.SETTINGS,
    ]
    OUTPUTS = [
        *forecasting.outputs(tr("Change in flows"), tr("baseline, predicted and change"), _CHANGE, _CHANGE, _CHANGE),
        groups.REPORT,
    ]

    def compute(self, run: Run) -> Results:
        from ...core import scenario

        result = scenario(**run.keywords(self.INPUTS))
        for difference in result.differences:
            run.log(difference)
        return forecasting.log_and_results(run, result) | {"REPORT": lambda path: result.report(path, run.command)}
