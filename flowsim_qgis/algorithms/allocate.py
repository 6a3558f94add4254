"""Flows where none were observed: the Huff, gravity and radiation models with given or calibrated parameters."""

from dataclasses import replace

from ...core import options
from ..algorithm import FlowAlgorithm, Results, Run
from ..declare import Choice, Field, Flows, Graduated, Number, Value, titles, tr
from .shared import forecasting, lengths
from .shared.costs import travel
from .shared.flows import FLOW_UNIT
from .shared.places import plain_places
from .shared.results import MAX_LINES, MODEL_OUTPUT, REPORT


class Allocate(FlowAlgorithm):
    ID, GROUP, PAGE = "allocate", "predict", "no-observed-flows"
    TITLE = tr("Allocate flows (Huff, gravity, radiation)")
    SUMMARY = tr(
        "Shares out each origin's mass among the destinations when no flows were observed.\n\n"
        "Give one of three things: the decay, a known mean trip length, or known totals of some destinations, "
        "such as store sales. Totals fit the decay, the mass exponent and a scale together, and give a "
        "leave-one-out error. For commuting, the decay can also be taken from the size of the zones. "
        "The radiation model needs no decay.\n\n"
        "Save the model to ask what an opening or a closure changes."
    )
    INPUTS = [
        *plain_places(),
        Choice(
            "METHOD",
            tr("Method"),
            tr(
                "In the Huff model each origin shares its mass by pull and decay. The gravity model does so while "
                "keeping any totals. The radiation model goes by the mass of nearer destinations, with no decay."
            ),
            choices=options.METHOD,
            titles=titles.METHOD,
        ),
        Choice(
            "CONSTRAINT",
            tr("Totals to keep"),
            tr("The masses on that side are the totals. The Huff and radiation models always keep the origins'."),
            choices=options.CONSTRAINT,
            titles=titles.CONSTRAINT,
            advanced=True,
        ),
        Choice(
            "DECAY",
            tr("Form of the decay"),
            tr("How flow falls with cost. Power is cost ^ decay, and exponential is exp(decay × cost)."),
            choices=options.DECAY[:2],
            titles=titles.DECAY,
        ),
        Number(
            "DECAY_VALUE",
            tr("Decay"),
            tr(
                "Such as 2 for power decay, or 0.1 per km for exponential. Either sign means that flows fall with cost."
            ),
            optional=True,
        ),
        Number(
            "MEAN_DISTANCE",
            tr("Or: known mean trip length"),
            tr("In km, or the unit of the costs. The decay is chosen to match it."),
            minimum=0,
            optional=True,
        ),
        Field(
            "DESTINATION_TOTAL",
            tr("Or: known destination totals"),
            tr("Such as sales. A destination with an empty total competes, but is not fitted."),
            parent="DESTINATIONS",
            optional=True,
        ),
        Choice(
            "DECAY_FROM",
            tr("Take the decay from"),
            tr("For commuting, an exponential decay can follow from the origins' mean area."),
            choices=options.DECAY_FROM,
            titles=titles.DECAY_FROM,
            advanced=True,
        ),
        Number(
            "MASS_EXPONENT",
            tr("Mass exponent"),
            tr("A destination's pull is its mass to this power. Known totals fit it."),
            default=1,
            minimum=0,
            maximum=10,
            advanced=True,
        ),
        FLOW_UNIT,
        *travel(),
        MAX_LINES,
    ]
    OUTPUTS = [
        *forecasting.outputs(
            tr("Allocated flows"),
            tr("Allocation"),
            tr("predicted flow and share"),
            lines=Flows("predicted"),
            origins=Graduated("mean_distance", size="predicted"),
            destinations=Graduated("predicted", size="predicted"),
        ),
        REPORT,
        replace(MODEL_OUTPUT, suggested=True),
        Value("DECAY_VALUE", tr("Decay, as a negative number")),
        Value("MASS_EXPONENT", tr("Mass exponent")),
        Value("MEAN_DISTANCE", tr("Mean trip length")),
        Value("SCALE", tr("Flow for each unit of origin mass")),
        Value("LOO_ERROR", tr("Leave-one-out error of the destination totals")),
    ]

    def compute(self, run: Run) -> Results:
        from ...core import allocate

        lengths.check_allocated_pairs(run)
        result = allocate(**run.keywords(self.INPUTS))
        run.subject = titles.METHOD[run["METHOD"]]
        if run["METHOD"] != "radiation":
            run.log(tr("Decay {:.6g}, mass exponent {:.4g}.").format(result.decay_value, result.mass_exponent))
        if result.fit is not None:
            run.log(tr("Scale {:.4g}. Leave-one-out error of the totals: {:.1%}.").format(result.scale, result.error))
        return forecasting.log_and_results(run, result) | {
            "MODEL": result.save,
            "DECAY_VALUE": result.decay_value,
            "MASS_EXPONENT": result.mass_exponent,
            "MEAN_DISTANCE": result.mean_distance(),
            "SCALE": result.scale,
            "LOO_ERROR": result.error,
        }
