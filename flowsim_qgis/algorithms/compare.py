"""The main job: fit several models, and keep the best."""

from dataclasses import replace

from ...core import options
from ...core.models.registry import MODELS, suited_to
from ..algorithm import Run
from ..declare import Choice, titles, tr
from .shared import fitting


class Compare(fitting.FittingAlgorithm):
    ID, PAGE = "compare", "tutorial"
    TITLE = tr("Compare models")
    SUMMARY = tr(
        "Start here. Fits several models to your observed flows, tests them on flows that they have not seen, and "
        "writes the best one's flow lines and a report on how far to trust it.\n\n"
        "You need a layer of places with an id and a mass, such as population, and a table of flows between them. "
        "If the flows have several periods, check that their field is set under Advanced.\n\n"
        "For a forecast, test on the next period. For a question about sites, test on new destinations.\n\n"
        "With the saved model you can then forecast, or try a new site or a closure."
    )
    SETTINGS = [
        Choice(
            "MODELS",
            tr("Models"),
            tr(
                "{} The mean, and the last period again, are always scored. Unless the test is on the next period, a "
                "model for forecasts is left out if the model that it starts from is chosen too."
            ).format(fitting.describe_models(MODELS)),
            choices=tuple(MODELS),
            titles=titles.MODELS,
            default=options.DEFAULT_MODELS,
            multiple=True,
            advanced=True,
        )
    ]
    INPUTS = fitting.inputs(SETTINGS)
    OUTPUTS = [replace(each, suggested=True) if each is fitting.MODEL else each for each in fitting.OUTPUTS]

    def model_names(self, run: Run) -> list[str]:
        return run["MODELS"] or []

    def models(self, run: Run, scheme: str) -> list[str]:
        """The dialog hands over the default models as if the user had ticked them, so one rule serves every list."""
        chosen = self.model_names(run)
        suited = suited_to(scheme, chosen)
        reason = tr(
            "{0} is left out: VALIDATION={1} tests no forecast, so it adds nothing to {2}. To fit it, drop {2}."
        )
        for name in chosen:
            if name not in suited:
                run.log(reason.format(name, scheme, MODELS[name].forecasts_from))
        return suited
