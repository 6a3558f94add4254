"""What ``xgboost`` and ``hurdle`` share: the settings of boosted trees, and their tables."""

from typing import Any

from ....core import options
from ...declare import Choice, Flag, Json, Number, Table, titles, tr
from . import fitting


def _number(name: str, label: str, help: str, **limits: Any) -> Number:
    help = f"{help} {tr('Left out, a default that suits flows.')}"
    return Number(name, label, help, optional=True, advanced=True, **limits)


TREE_SETTINGS = [
    _number(
        "LEARNING_RATE",
        tr("Learning rate"),
        tr("How much of each tree is added. Smaller is slower and steadier."),
        minimum=0,
        maximum=1,
    ),
    _number("MAX_DEPTH", tr("Depth of a tree"), tr("Deeper trees fit more detail."), minimum=1, integer=True),
    _number("ROUNDS", tr("Most rounds"), tr("Boosting may stop earlier."), minimum=1, integer=True),
    Choice(
        "BOOSTER",
        tr("Booster"),
        tr("Dropping some trees in each round is far slower."),
        choices=options.BOOSTER,
        titles=titles.BOOSTER,
        advanced=True,
    ),
    Json("XGB_PARAMS", tr("More XGBoost settings"), tr('As JSON, such as {"subsample": 0.8}.'), advanced=True),
    Json(
        "GRID",
        tr("Settings to search"),
        tr('As JSON, such as {"max_depth": [3, 6]}. Cross-validation on the training data picks the best.'),
        advanced=True,
    ),
    Flag(
        "DROP_FEATURES",
        tr("Drop features that add nothing"),
        tr("Fits again without the features that the trees hardly use."),
        advanced=True,
    ),
]


class TreeAlgorithm(fitting.FittingAlgorithm):
    """Fits one model of boosted trees, and writes its tables too."""

    PAGE = "methods"
    OUTPUTS = [
        *fitting.OUTPUTS,
        Table(
            "IMPORTANCE",
            tr("Feature importance"),
            tr("Each feature's share of the gain."),
            optional=True,
            advanced=True,
        ),
        Table(
            "ROUNDS_SCORES",
            tr("Scores by round"),
            tr("The training and the validation loss."),
            optional=True,
            advanced=True,
        ),
        Table(
            "GRID_RESULTS",
            tr("Grid search results"),
            tr("The score of each point of the grid."),
            optional=True,
            advanced=True,
        ),
    ]
    TESTED_TABLES = {"IMPORTANCE": "importance", "ROUNDS_SCORES": "rounds", "GRID_RESULTS": "grid"}
