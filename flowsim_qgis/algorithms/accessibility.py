"""How well each origin is served, and who is served worst."""

from dataclasses import replace

from ...core import options
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Change, Choice, Graduated, Layer, Number, PlaceOutput, Restyled, Text, Value, titles, tr, without
from .shared import forecasting
from .shared.costs import travel
from .shared.flows import FLOW_UNIT
from .shared.groups import GROUP_FIELD, GROUPS_OUTPUT, group_results
from .shared.places import CLOSURES, places_or_model
from .shared.results import REPORT, report_of

_PLACES = places_or_model(
    ORIGINS={"help": tr("Where the demand is: points or polygons in any CRS, or a table with lon and lat.")},
    ORIGIN_MASS={"label": tr("Demand"), "help": tr("Such as the population. Left out, each origin counts as 1.")},
    DESTINATIONS={"help": tr("Where the supply is. Left out, the origins are the destinations too.")},
    DESTINATION_MASS={
        "label": tr("Supply"),
        "help": tr("Such as doctors or beds. Left out, it is named as the demand is, or else each counts as 1."),
    },
    DESTINATION_REMOTE={"help": tr("A yes/no field for places such as online pharmacies. They are left out.")},
)
_OUT_OF_REACH = tr("none in reach")


class Accessibility(FlowAlgorithm):
    ID, GROUP, PAGE = "accessibility", "evaluate", "accessibility"
    TITLE = tr("Accessibility: who is served well or badly")
    SUMMARY = tr(
        "Maps how well each origin is served, such as the doctors per resident within 15 km.\n\n"
        "Give the demand, the supply and a catchment. With a field of groups, such as deprivation quintiles, the "
        "report says which group fares worst.\n\n"
        "Under Advanced, close destinations or give the earlier ones to map the change, give travel times, or take "
        "the decay from a saved model."
    )
    INPUTS = [
        *without(_PLACES, "DESTINATION_CAPACITY"),
        Choice(
            "METHOD",
            tr("Measure"),
            tr("What is measured at each origin. Supply per person allows for others who use the same destinations."),
            choices=options.ACCESS_METHOD,
            titles=titles.ACCESS_METHOD,
        ),
        Number(
            "WITHIN",
            tr("Catchment, in km or the unit of the costs"),
            tr(
                "Destinations that are farther do not count. For the distance to the nearest, it only sets which "
                "origins are beyond."
            ),
            minimum=0,
            optional=True,
        ),
        Choice(
            "WEIGHTS",
            tr("Weights"),
            tr("How a destination counts less with distance. Their values are under Advanced."),
            choices=options.WEIGHTS,
            titles=titles.WEIGHTS,
        ),
        GROUP_FIELD,
        Number(
            "BANDWIDTH",
            tr("Bandwidth of Gaussian weights"),
            tr("The weight is exp(−d² / (2 × bandwidth²)). Left out, the bandwidth is a third of the catchment."),
            minimum=0,
            optional=True,
            advanced=True,
        ),
        Number(
            "DECAY_VALUE",
            tr("Decay of exponential weights"),
            tr("Such as 0.2 per km, with either sign. Left out, the weight falls to about 1% at the catchment's edge."),
            optional=True,
            advanced=True,
        ),
        Text(
            "STEPS",
            tr("Steps of stepped weights"),
            tr(
                "Distances and the weight up to each, such as 10:1, 20:0.68, 30:0.22. Left out, those weights hold for "
                "each third of the catchment."
            ),
            optional=True,
            advanced=True,
        ),
        replace(
            forecasting.SAVED_MODEL,
            label=tr("Or: weights from a saved model"),
            help=tr("Its decay gives the weights. Its places and costs stand in for any that are left out."),
            optional=True,
            advanced=True,
        ),
        *(replace(each, advanced=True) for each in CLOSURES),
        Layer(
            "BASE_DESTINATIONS",
            tr("Destinations before the change"),
            tr("With the same fields as the destinations. The result then has the access before, and the change."),
            geometry=True,
            optional=True,
            advanced=True,
        ),
        replace(forecasting.PERIOD, help=tr("For layers with several periods. Left out, the last."), advanced=True),
        replace(FLOW_UNIT, label=tr("What the demand counts")),
        *travel(),
    ]
    OUTPUTS = [
        PlaceOutput(
            "OUTPUT",
            tr("Access"),
            tr("The origins, with id and access. After a change they have before and change, and are drawn by that."),
            shapes=("ORIGINS",),
            keeps_points=True,
        ),
        REPORT,
        GROUPS_OUTPUT,
        Value("MEAN", tr("Mean access, weighted by demand")),
        Value("BEYOND", tr("Share of demand with no destination in its catchment")),
        Value("GINI", tr("Gini coefficient of access")),
    ]

    def compute(self, run: Run) -> Results:
        from ...core import accessibility

        result = accessibility(**run.keywords(self.INPUTS))
        run.log_notes(result)
        reach = "" if run["WITHIN"] is None else tr(", within {:g}").format(run["WITHIN"])
        run.subject = titles.ACCESS_METHOD[run["METHOD"]].partition(" (")[0] + reach
        run.log(tr("Mean access {:.4g}, Gini coefficient {:.3f}.").format(result.mean, result.gini))
        kind, field = (Change, "change") if "change" in result.origins else (Graduated, "access")
        style = kind(field, orange_above_zero=run["METHOD"] == "nearest", empty=_OUT_OF_REACH, unit="")
        return group_results(run, result.groups) | {
            "OUTPUT": Restyled(result.origins, style=style),
            "REPORT": report_of(run, result),
            "MEAN": result.mean,
            "BEYOND": result.beyond,
            "GINI": result.gini,
        }
