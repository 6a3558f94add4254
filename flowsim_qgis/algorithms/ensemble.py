"""Combine several models into one."""

from typing import Any

from ...core import options
from ...core.models.registry import MODELS
from ..algorithm import Run
from ..declare import Choice, Flag, Json, Table, titles, tr
from .shared import fitting

_MEMBERS = [name for name in MODELS if name != "ensemble"]


class FitEnsemble(fitting.FittingAlgorithm):
    ID, PAGE = "ensemble", "adastem-and-ensembles"
    TITLE = tr("Ensemble of models")
    SUMMARY = tr(
        "Blends the predictions of several models, by weights that are fitted on a part of the training data, by "
        "your own weights, or by their mean.\n\nThe report gives the weights, how alike the members are, and the "
        "gain over the best of them. Good members that differ gain the most."
    )
    SETTINGS = [
        Choice(
            "MEMBERS",
            tr("Members"),
            tr("Two or more. Left out: {}, but a model for forecasts only to test the next period. {}").format(
                ", ".join(titles.MODELS[name] for name in options.DEFAULT_MEMBERS), fitting.describe_models(_MEMBERS)
            ),
            choices=_MEMBERS,
            titles=titles.MODELS,
            multiple=True,
            optional=True,
            advanced=True,
        ),
        Choice(
            "COMBINE",
            tr("Combine by"),
            tr(
                "Fitted weights put the most flow in the right place. The harmonic mean leans to the lowest member. "
                "Left out, your weights are used if you give some, and else fitted ones."
            ),
            choices=options.COMBINE,
            titles=titles.COMBINE,
            optional=True,
            advanced=True,
        ),
        Json(
            "WEIGHTS",
            tr("Your weights"),
            tr('As JSON, on any scale, such as {"gravity": 1, "xgboost": 3}.'),
            advanced=True,
        ),
        Flag(
            "SCORE_MEMBERS",
            tr("Score each member too"),
            tr("The fair test of the gain. The lines and the saved model are then those of whichever is best."),
            advanced=True,
        ),
    ]
    INPUTS = fitting.inputs(SETTINGS)
    OUTPUTS = [
        *fitting.OUTPUTS,
        Table(
            "MEMBER_WEIGHTS",
            tr("Weights"),
            tr("Each member's weight and its CPC on the inner splits, from the fit on all data."),
            optional=True,
            advanced=True,
        ),
    ]
    REFITTED_TABLES = {"MEMBER_WEIGHTS": "weights"}

    def model_names(self, run: Run) -> list[str]:
        return run["MEMBERS"] or list(run["WEIGHTS"] or options.DEFAULT_MEMBERS)

    def models(self, run: Run, scheme: str) -> list[Any]:
        from ...core import Ensemble

        ensemble = Ensemble(**run.keywords(["MEMBERS", "COMBINE", "WEIGHTS"]))
        return [ensemble, *ensemble.candidates(scheme).values()] if run["SCORE_MEMBERS"] else [ensemble]
