"""What changes when places or costs do."""

from dataclasses import replace

from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Change, Graduated, Layer, Number, Point, Restyled, Text, tr, under_advanced
from .shared import forecasting, lengths
from .shared.groups import GROUP_OF_A_LAYER, GROUPS_OUTPUT, group_results
from .shared.places import CLOSURES
from .shared.results import REPORT, together_outputs, together_results

_CHANGE, _DISPLACED = Change("change", size="change"), Graduated("displaced", size="displaced")
_EDITED_TABLES = forecasting.new_tables(tr("Edited origins"), tr("Edited destinations"))


def _baseline(name: str, label: str) -> Layer:
    help = tr("Left out, the baseline has the model's own. The field names above hold for this table too.")
    return Layer(name, label, help, geometry=name != "BASE_COSTS", optional=True, advanced=True)


class Scenario(FlowAlgorithm):
    ID, GROUP, PAGE = "scenario", "predict", "new-site-or-closure"
    TITLE = tr("Scenario: open, close or change places")
    SUMMARY = tr(
        "Shows who gains and who loses when destinations close, open, move or grow, or when costs change.\n\n"
        "Type or select the places to close, click on the map to open one, or give a layer of new places. For "
        "other changes, give an edited copy of a layer. The baseline is the last observed flows, where the model has "
        "any. No destination exceeds its capacity, if it has one. The report lists the "
        "differences that were found, so check that they are the ones you meant."
    )
    INPUTS = [
        forecasting.SAVED_MODEL,
        *CLOSURES,
        Point(
            "OPEN_AT",
            tr("Open a destination at"),
            tr("Click on the map, or type x,y [EPSG:code]. Its id is NEW, or the next number if the ids are numbers."),
            optional=True,
        ),
        Text("OPEN_NAME", tr("Name of the new destination"), tr("What the report and outputs call it."), optional=True),
        Number(
            "OPEN_MASS",
            tr("Mass of the new destination, such as its floor space"),
            tr("Left out, it is that of the place it takes after, or else the range covers the sizes that exist."),
            minimum=0,
            optional=True,
        ),
        Number(
            "OPEN_CAPACITY",
            tr("Capacity of the new destination"),
            tr("The most flow that it can take in one period. Left out, there is no limit."),
            minimum=0,
            optional=True,
            advanced=True,
        ),
        Text(
            "OPEN_LIKE",
            tr("The new destination takes after"),
            tr("The id or name of an existing destination, whose attributes and pattern of flows the new places get."),
            optional=True,
            advanced=True,
        ),
        replace(forecasting.PERIOD, advanced=True),
        *under_advanced(_EDITED_TABLES, "ORIGIN_TOTAL", "DESTINATION_TOTAL"),
        _baseline("BASE_ORIGINS", tr("Baseline origins")),
        _baseline("BASE_DESTINATIONS", tr("Baseline destinations")),
        _baseline("BASE_COSTS", tr("Baseline costs")),
        # It follows the other layers of places, since the first of them sets the CRS of planar distances.
        Layer(
            "NEW_PLACES",
            tr("New places to add"),
            tr("Only the new destinations. A field that they lack is filled in as for a place that is clicked."),
            geometry=True,
            optional=True,
        ),
        *forecasting.SCENARIO_RULES,
        *forecasting.SETTINGS,
        *GROUP_OF_A_LAYER,
        Number(
            "WITHIN",
            tr("Limit for the groups' table"),
            tr("In km, or the unit of the costs. The table gives the share of flow with no open destination so near."),
            minimum=0,
            optional=True,
            advanced=True,
        ),
    ]
    OUTPUTS = [
        *forecasting.outputs(
            tr("Change in flows"),
            tr("Change"),
            tr("observed, baseline, predicted and change"),
            _CHANGE,
            _DISPLACED,
            _CHANGE,
        ),
        REPORT,
        GROUPS_OUTPUT,
        *together_outputs(_CHANGE, _DISPLACED, _CHANGE),
    ]

    def compute(self, run: Run) -> Results:
        from ...core import scenario
        from ...core.whatif.describe import short_title

        if all(run[name] is None for name in ("BASE_ORIGINS", "BASE_DESTINATIONS", "BASE_COSTS")):
            lengths.check_forecast_pairs(run, with_edits=False)  # Every pair of the baseline keeps its row.
        result = scenario(**run.keywords(self.INPUTS))
        run.subject = short_title(result.edits)
        for difference in result.differences:
            run.log(difference)
        results = forecasting.log_and_results(run, result)
        results |= group_results(run, result.groups) | together_results(result)
        if result.changes_origins:
            results["ORIGIN_TOTALS"] = Restyled(result.origin_totals, style=_CHANGE)
            results["ALL_SEGMENTS_ORIGINS"] = Restyled(result.together.origin_totals, style=_CHANGE)
        return results
