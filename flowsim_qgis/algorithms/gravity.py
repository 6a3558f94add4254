"""Fit one gravity model, with its coefficients and place effects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core import options
from ..algorithm import Results, Run
from ..declare import Choice, Flag, Graduated, Restyled, Table, tr
from .shared import fitting
from .shared.results import place_output

if TYPE_CHECKING:
    from ...core import Comparison

_EFFECTS_HELP = tr("The balancing factor of each place on a constrained side, and any decay of its own.")


class FitGravity(fitting.FittingAlgorithm):
    ID, PAGE = "gravity", "gravity"
    TITLE = tr("Gravity model")
    SUMMARY = tr(
        "Calibrates a gravity model: flow rises with the masses of origin and destination, and falls with distance "
        "or cost. It gives coefficients with standard errors, and can give each place's balancing factor or its "
        "own decay as a layer.\n\n"
        "By default it is fitted to all the flows and not tested. Choose a test to learn how well it predicts."
    )
    SETTINGS = [
        Choice(
            "CONSTRAINT",
            tr("Constraint"),
            tr("Totals to meet. production: each origin's. attraction: each destination's. doubly: both."),
            choices=options.CONSTRAINT,
        ),
        Choice(
            "DECAY",
            tr("Decay"),
            tr(
                "power suits long trips, and exponential those within a city. combined has both. shifted_power adds a "
                "fitted distance to every trip, which suits very short ones. auto takes the form that fits best. "
                "If this is left empty, the model has power decay, and scenarios use the form that fits best."
            ),
            choices=options.DECAY,
            optional=True,
        ),
        Choice(
            "FAMILY",
            tr("Family"),
            tr(
                "poisson uses the zeros and keeps the totals. lognormal is least squares on the logarithms of "
                "positive flows. negative_binomial gives large flows less weight, and takes no constraint."
            ),
            choices=options.FAMILY,
            advanced=True,
        ),
        Choice(
            "STD_ERRORS",
            tr("Standard errors"),
            tr(
                "classical trusts the family's variance, and robust does not. origin, destination, both and pair "
                "cluster by those. auto is both, corrected for few or unequal places."
            ),
            choices=options.STD_ERRORS,
            advanced=True,
        ),
        Choice(
            "LOCAL_DECAY",
            tr("A decay for each place"),
            tr("Gives each origin or each destination its own decay, as a field of its effects layer."),
            choices=options.LOCAL_DECAY,
            advanced=True,
        ),
        Flag(
            "COMPETING_DESTINATIONS",
            tr("Competing destinations"),
            tr("Adds a term for each destination's closeness to others, which is negative if they compete."),
            advanced=True,
        ),
        Flag(
            "PAIR_EFFECTS",
            tr("An effect for each pair"),
            tr(
                "For a doubly constrained model of several periods (three-way PPML). Only fields of the costs that "
                "change, such as a trade agreement, then get a coefficient. Errors are clustered by pair."
            ),
            advanced=True,
        ),
        Flag(
            "ONE_WAY_PAIRS",
            tr("A pair effect for each direction"),
            tr("By default, A to B and B to A share one pair effect."),
            advanced=True,
        ),
    ]
    INPUTS = fitting.inputs(SETTINGS, validation="none")
    OUTPUTS = [
        *fitting.OUTPUTS,
        Table("FIT", tr("Fit statistics"), tr("Log-likelihood, AIC, deviance and pseudo-R²."), optional=True),
        place_output("ORIGIN_EFFECTS", tr("Origin effects"), _EFFECTS_HELP),
        place_output("DESTINATION_EFFECTS", tr("Destination effects"), _EFFECTS_HELP),
    ]
    REFITTED_TABLES = {"FIT": "fit"}

    def extra_results(self, run: Run, comparison: Comparison) -> Results:
        run.log_table(comparison.coefficients.drop(columns="model"), digits=6)

        def effects(side: str) -> Restyled | None:
            table = fitting.model_table(comparison, f"{side}_effects", refit=True)
            shown = "decay" if run["LOCAL_DECAY"] == side else "effect"
            return None if table is None else Restyled(table, style=Graduated(shown))

        return {"ORIGIN_EFFECTS": lambda: effects("origin"), "DESTINATION_EFFECTS": lambda: effects("destination")}
