"""Fit one gravity model, with its coefficients and place effects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core import options
from ..algorithm import Results, Run
from ..declare import Choice, Flag, Graduated, Restyled, Table, titles, tr, under_advanced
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
            tr("Totals to keep"),
            tr("The model's flows add up to these places' observed totals."),
            choices=options.CONSTRAINT,
            titles=titles.CONSTRAINT,
        ),
        Choice(
            "DECAY",
            tr("Form of the decay"),
            tr(
                "How flow falls with distance. Power suits long trips, and exponential those within a city. Shifted "
                "power adds a fitted distance to every trip, which suits very short ones. If this is left empty, the "
                "model has power decay, and scenarios use the form that fits best."
            ),
            choices=options.DECAY,
            titles=titles.DECAY,
            optional=True,
            advanced=True,
        ),
        Choice(
            "FAMILY",
            tr("Family"),
            tr(
                "Poisson uses the zeros and keeps the totals. Log-normal is least squares on the logarithms of "
                "positive flows. Negative binomial gives large flows less weight, and keeps no totals."
            ),
            choices=options.FAMILY,
            titles=titles.FAMILY,
            advanced=True,
        ),
        Choice(
            "STD_ERRORS",
            tr("Standard errors"),
            tr(
                "Classical errors trust the family's variance, and robust ones do not. Automatic clusters by origin "
                "and by destination, corrected for few or unequal places."
            ),
            choices=options.STD_ERRORS,
            titles=titles.STD_ERRORS,
            advanced=True,
        ),
        Choice(
            "LOCAL_DECAY",
            tr("A decay for each place"),
            tr("Gives each origin or each destination its own decay, as a field of its effects layer."),
            choices=options.LOCAL_DECAY,
            titles=titles.LOCAL_DECAY,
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
    # The test makes room for the constraint, since by default there is none.
    INPUTS = under_advanced(fitting.inputs(SETTINGS, validation="none"), "VALIDATION")
    OUTPUTS = [
        *fitting.OUTPUTS,
        Table(
            "FIT",
            tr("Fit statistics"),
            tr("Log-likelihood, AIC, deviance and pseudo-R²."),
            optional=True,
            advanced=True,
        ),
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
