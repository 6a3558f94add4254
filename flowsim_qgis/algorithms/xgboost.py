"""Fit boosted trees."""

from ...core import options
from ..declare import Choice, titles, tr
from .shared import fitting
from .shared.trees import TREE_SETTINGS, TreeAlgorithm


class FitXGBoost(TreeAlgorithm):
    ID = "xgboost"
    TITLE = tr("XGBoost model")
    SUMMARY = tr(
        "Fits boosted trees to masses, distance and any other attributes, and tests them on held-out flows. The "
        "trees start from a gravity fit and stop when a part of the training data stops improving, so the defaults "
        "need no tuning.\n\nTo tune all the same, give a grid of settings."
    )
    SETTINGS = [
        Choice(
            "OBJECTIVE",
            tr("Objective"),
            tr("Poisson uses the zeros and keeps the total. Log-normal fits the logarithms of positive flows."),
            choices=options.OBJECTIVE,
            titles=titles.OBJECTIVE,
            advanced=True,
        ),
        Choice(
            "START",
            tr("Start from"),
            tr("The trees correct a gravity fit, or learn from masses, distance and fields alone."),
            choices=options.START,
            titles=titles.START,
            advanced=True,
        ),
        *TREE_SETTINGS,
    ]
    INPUTS = fitting.inputs(SETTINGS)
