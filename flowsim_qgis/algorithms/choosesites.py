"""Where to open sites, or which to close."""

from dataclasses import replace

from ...core import options, runtime
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import (
    Choice,
    Field,
    Graduated,
    Layer,
    Number,
    PlaceOutput,
    Restyled,
    Sites,
    Table,
    Value,
    titles,
    tr,
    without,
)
from .shared import forecasting
from .shared.costs import travel
from .shared.flows import FLOW_UNIT
from .shared.groups import GROUP_OF_A_LAYER, GROUPS_OUTPUT, group_results
from .shared.places import places_or_model
from .shared.results import REPORT, report_of

_PLACES = places_or_model(
    ORIGINS={"help": tr("The places with demand. With a model, they replace its own, as in a scenario.")},
    ORIGIN_MASS={"label": tr("Demand"), "help": tr("Such as the population. Left out, each origin counts once.")},
    DESTINATIONS={
        "label": tr("Existing sites"),
        "help": tr("The sites that are open now, if any. With a model, they replace its own, as in a scenario."),
    },
    DESTINATION_ID={"label": tr("Id of the existing sites")},
    DESTINATION_MASS={
        "label": tr("Mass of the existing sites"),
        "help": tr("With a model, if the field has another name."),
        "usual": (),
        "advanced": True,
    },
)


def _candidate_field(name: str, label: str, help: str) -> Field:
    return Field(name, label, help, parent="CANDIDATES", optional=True, advanced=True, in_parts=name == "CANDIDATE_ID")


class ChooseSites(FlowAlgorithm):
    ID, GROUP, PAGE = "choosesites", "predict", "choose-sites"
    TITLE = tr("Choose sites to open or close")
    SUMMARY = tr(
        "Finds the best places for new sites, or the existing ones that can close with the least harm.\n\n"
        "Give the origins with their demand, and any existing sites. Everyone then uses the nearest site. Or give a "
        "saved model, and people choose as they do in a scenario. No site exceeds its capacity, if it has one.\n\n"
        "The report says whether the choice is proven to be the best, and which other sites come close."
    )
    INPUTS = [
        replace(forecasting.SAVED_MODEL, help=tr("Left out, everyone uses the nearest site."), optional=True),
        *without(_PLACES, "DESTINATION_REMOTE"),
        Layer(
            "CANDIDATES",
            tr("Candidate sites"),
            tr("The possible sites. Left out, every origin is one. To close, the existing sites that may go, or all."),
            geometry=True,
            optional=True,
        ),
        _candidate_field("CANDIDATE_ID", tr("Candidate id"), tr("Left out, it is named as the other places' is.")),
        _candidate_field("CANDIDATE_NAME", tr("Candidate name"), tr("Left out, a field called name, or else the id.")),
        _candidate_field(
            "CANDIDATE_MASS",
            tr("Candidate mass"),
            tr("With a model, each candidate's size. Left out, it is named as the model's is, or else is typical."),
        ),
        _candidate_field(
            "CANDIDATE_CAPACITY",
            tr("Candidate capacity"),
            tr("The most flow that each candidate can take. An empty value is no limit."),
        ),
        Choice(
            "ACTION",
            tr("Action"),
            tr(
                "New sites are chosen among the candidates. The sites to close are those that can go with the least "
                "harm."
            ),
            choices=options.ACTION,
            titles=titles.ACTION,
        ),
        Number(
            "SITES", tr("Number of sites"), tr("How many to open or close."), minimum=1, integer=True, optional=True
        ),
        Number(
            "TARGET",
            tr("Or: value of the goal to reach"),
            tr(
                "It is reached with the fewest sites open. A trip length, or for coverage and flow an amount of demand."
            ),
            minimum=0,
            optional=True,
            advanced=True,
        ),
        Choice(
            "GOAL",
            tr("Goal"),
            tr(
                "Demand is covered if it is within the limit below. The flow to your sites is that to the new ones and "
                "your own, less what they take from each other."
            ),
            choices=options.GOAL,
            titles=titles.GOAL,
        ),
        Number(
            "WITHIN",
            tr("Longest trip that counts as covered"),
            tr("For coverage, and for the groups' table. In km, or the unit of the costs."),
            minimum=0,
            optional=True,
        ),
        Field(
            "OWN",
            tr("Your own sites"),
            tr("When the goal is the most flow: a yes/no field of the existing sites. The others are competitors."),
            parent="DESTINATIONS",
            optional=True,
            advanced=True,
        ),
        *GROUP_OF_A_LAYER,
        replace(FLOW_UNIT, label=tr("What the demand counts")),
        *without(travel(), "INTRAZONAL"),
        replace(forecasting.PERIOD, advanced=True),
        *forecasting.SCENARIO_RULES,
    ]
    OUTPUTS = [
        PlaceOutput(
            "OUTPUT",
            tr("Chosen sites"),
            tr("Each site's id, the flow that it draws or had before closing, and the mean length of those trips."),
            style=Sites("flow"),
        ),
        PlaceOutput(
            "CANDIDATE_SCORES",
            tr("Candidates' scores"),
            tr("Each candidate's gain in the goal if it alone were chosen, and its rank."),
            in_background=True,
        ),
        Table(
            "CURVE",
            tr("Goal by number of sites"),
            tr("The best value of the goal for 1 site, 2 sites and so on. The report then charts it."),
        ),
        GROUPS_OUTPUT,
        REPORT,
        Value("OBJECTIVE", tr("Value of the goal")),
        Value("GAP", tr("Proven distance from the best, as a share of the value")),
        Value("SITES", tr("Number of sites chosen")),
    ]

    def compute(self, run: Run) -> Results:
        from ...core import choose_sites

        with runtime.steps(5, 1, 4) as next_step:
            result = choose_sites(**run.keywords(self.INPUTS))
            run.log_notes(result)
            run.log(f"{result.headline}. {result.certainty}")
            next_step()
            scores = result.candidate_scores if {"CANDIDATE_SCORES", "REPORT"} & set(run.targets) else None
            next_step()
            curve = result.curve if "CURVE" in run.targets else None
        run.subject = f"{run['ACTION']} {result.count}, {titles.GOAL[run['GOAL']].lower()}"
        shapes = ("DESTINATIONS" if run["ACTION"] == "close" else "CANDIDATES", "ORIGINS")
        return group_results(run, result.groups) | {
            "OUTPUT": result.sites,
            "CANDIDATE_SCORES": Restyled(scores, shapes=shapes, style=Graduated("gain", unit=result.goal.value_unit)),
            "CURVE": curve,
            "REPORT": report_of(run, result),
            "OBJECTIVE": result.objective,
            "GAP": result.gap,
            "SITES": result.count,
        }
