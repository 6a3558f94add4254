"""One run of XGBoost from a given start, with early stopping."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ...errors import InputError
from ...runtime import checkpoint, threads

if TYPE_CHECKING:
    from xgboost import Booster, DMatrix

Settings = dict[str, Any]

PATIENCE = 2.4  # Boosting stops after this / (learning rate) rounds without a gain,
PATIENCE_SHARE = 0.25  # or after this share of the rounds so far, if that is more. A long, slow fall has long pauses.
MIN_GAIN = 1e-3  # A round is a gain if it lowers the loss by this share.
MIN_THREADED_VALUES = 100_000  # Fewer feature values gain nothing from threads, which spin while the machine is busy.
MAX_BINNING_ROWS = 30_000  # Finding the histogram's bins is slow, and this many rows find the same ones.


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows to boost on. The trees add to ``start``, which is a margin: a log flow or, for ``binary``, log odds."""

    objective: str
    features: np.ndarray
    start: np.ndarray
    target: np.ndarray
    weight: np.ndarray

    def take(self, which: np.ndarray) -> Problem:
        """The rows that a mask picks."""
        at = np.flatnonzero(which)
        arrays = (self.features, self.start, self.target, self.weight)
        return Problem(self.objective, *(values.take(at, axis=0) for values in arrays))

    @cached_property
    def _saturated(self) -> np.ndarray:
        """y · log y - y, which is the Poisson log-likelihood of a perfect prediction."""
        return self.target * (np.log(np.where(self.target > 0, self.target, 1)) - 1)

    def loss(self, margin: np.ndarray) -> float:
        """The weighted mean deviance of the margins m, for targets y.

        It is 2(y · log y - y + exp(m) - y·m) for ``poisson``, 2(log(1 + exp(m)) - y·m) for ``binary``, else (y - m)².
        """
        target = self.target
        if self.objective == "poisson":
            deviance = 2 * (self._saturated + np.exp(margin) - target * margin)
        elif self.objective == "binary":
            deviance = 2 * (np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin))) - target * margin)
        else:
            deviance = np.square(target - margin)
        return float((self.weight * deviance).sum() / self.weight.sum())


class Run(NamedTuple):
    """The trees up to the best round, and the losses from round 0 on."""

    booster: Booster | None  # None where no tree helped
    rounds: int
    training: list[float]
    validation: Sequence[float] = ()  # empty for a run with no validation rows

    def importance(self) -> np.ndarray:
        """Each feature's share of the trees' gain, for a run that has trees."""
        booster = cast("Booster", self.booster)
        gain = np.zeros(booster.num_features())
        for name, value in booster.get_score(importance_type="total_gain").items():
            gain[int(name[1:])] = value
        return gain / max(gain.sum(), 1e-300)


def boost(
    settings: Settings, rounds: int, training: Problem, validation: Problem | None = None, min_rounds: int = 0
) -> Run:
    """Add ``rounds`` trees. With ``validation``, stop once its loss no longer falls, but keep ``min_rounds``."""
    import xgboost

    threads_used = threads() if training.features.size > MIN_THREADED_VALUES else 1
    dropout = settings["booster"] == "dart" or any("drop" in name for name in settings)
    if tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4):
        settings = settings | {"booster": "gbtree"}  # From this version on, gbtree takes dart's settings itself.
    problems = [training] if validation is None else [training, validation]
    losses = [[problem.loss(problem.start)] for problem in problems]
    patience = max(3, round(PATIENCE / settings["learning_rate"]))
    best_round = last_gain = 0
    try:
        matrices = _matrices(problems, max_bin=settings.get("max_bin", 256), nthread=threads_used)
        # The start replaces the base score, and estimating one can fail on a few rows.
        booster = xgboost.Booster(settings | {"nthread": threads_used, "base_score": 0.5}, matrices)
        for done in range(1, rounds + 1):
            booster.update(matrices[0], done - 1)
            checkpoint(done / rounds if validation is None else done / (done + 3 * patience))
            if validation is None:
                best_round = done
                continue
            for problem, matrix, history in zip(problems, matrices, losses, strict=True):
                history.append(problem.loss(booster.predict(matrix, output_margin=True)))
            _, loss = losses
            best_round = done if done <= min_rounds or loss[done] < loss[best_round] else best_round
            last_gain = done if done <= min_rounds or loss[done] < loss[last_gain] * (1 - MIN_GAIN) else last_gain
            if done - last_gain >= max(patience, PATIENCE_SHARE * last_gain):
                break
    except xgboost.core.XGBoostError as error:
        reason = str(error).split("Stack trace")[0].strip()
        raise InputError(f"XGBoost refused its settings. Check XGB_PARAMS and GRID. It said: {reason}") from None
    if not best_round:
        return Run(None, 0, *losses)
    return Run(_without_dropout(booster[:best_round]) if dropout else booster[:best_round], best_round, *losses)


def _matrices(problems: list[Problem], **settings: int) -> list[DMatrix]:
    """The problems in XGBoost's form, all with the bins of the first. Weighted bins would all go to the zeros."""
    from xgboost import QuantileDMatrix

    features = problems[0].features
    bins = QuantileDMatrix(np.ascontiguousarray(features[:: len(features) // MAX_BINNING_ROWS + 1]), **settings)
    return [
        QuantileDMatrix(each.features, each.target, weight=each.weight, base_margin=each.start, ref=bins, **settings)
        for each in problems
    ]


def _without_dropout(booster: Booster) -> Booster:
    """A dart model as a plain gbtree model that predicts the same.

    Dart (Rashmi and Gilad-Bachrach 2015, AISTATS) predicts Σ weight · tree. XGBoost's versions store those weights in
    different places, and silently misread one another's, so a saved model would change with an upgrade. Multiplying
    each tree's leaves by its weight leaves no weights to misread.

    XGBoost has no call for that, so this edits its JSON form, under ``learner.gradient_booster``:

    - Older versions nest the plain model under ``gbtree``, with ``weight_drop`` beside it. Newer ones do not nest it,
      and have ``weight_drop`` within ``model``. A model with no weights is left as it is.
    - A node is a leaf if its ``left_children`` entry is negative. Its ``split_conditions`` entry is then its value.

    Check this first if dart's predictions change with a new XGBoost.
    """
    import xgboost

    model = json.loads(booster.save_raw("json"))
    stored = model["learner"]["gradient_booster"]
    plain = stored.get("gbtree", stored)
    weights = stored.pop("weight_drop", None) or plain["model"].pop("weight_drop", [])
    for tree, weight in zip(plain["model"]["trees"], weights, strict=False):
        nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
        tree["split_conditions"] = [value * weight if child < 0 else value for value, child in nodes]
    model["learner"]["gradient_booster"] = plain | {"name": "gbtree"}
    return xgboost.Booster(model_file=bytearray(json.dumps(model), "ascii"))
