"""Runs of XGBoost from a given start, with early stopping.

XGBoost is always held to one thread. Its own threads are OpenMP's, which spin while they wait for each other, and so
take several times the work from a machine that is busy. Only an environment variable stops that, and only if it is set
before OpenMP is loaded, which a plugin cannot ensure. So runs go side by side on FlowSim's threads instead.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ...errors import InputError
from ...runtime import ahead, checkpoint
from .base import take_rows

if TYPE_CHECKING:
    from xgboost import Booster, DMatrix

Settings = dict[str, Any]

PATIENCE = 2.4  # Boosting stops after this / (learning rate) rounds without a gain,
PATIENCE_SHARE = 0.25  # or after this share of the rounds so far, if that is more. A long, slow fall has long pauses.
MIN_GAIN = 1e-3  # A round is a gain if it lowers the loss by this share.
MAX_BINNING_ROWS = 30_000  # Finding the histogram's bins is slow, and this many rows find the same ones.
_UNLISTED_SETTINGS = ("eval_metric", "verbosity")  # XGBoost takes these, but its configuration does not list them.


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
        return Problem(self.objective, *(take_rows(values, at) for values in arrays))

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
    """The trees up to the best round and, of a run that stopped early, the losses from round 0 on."""

    booster: Booster | None  # None where no tree helped
    rounds: int
    training: Sequence[float] = ()
    validation: Sequence[float] = ()
    held_out_margin: np.ndarray | None = None  # of the validation rows, from trees that had not seen them

    def importance(self) -> np.ndarray:
        """Each feature's share of the trees' gain, for a run that has trees."""
        booster = cast("Booster", self.booster)
        gain = np.zeros(booster.num_features())
        for name, value in booster.get_score(importance_type="total_gain").items():
            gain[int(name[1:])] = value
        return gain / max(gain.sum(), 1e-300)


class _Trees:
    """Trees that grow on the first of ``problems``. The others are only predicted."""

    def __init__(self, settings: Settings, *problems: Problem) -> None:
        import xgboost

        self.has_dropout = settings["booster"] == "dart" or any("drop" in name for name in settings)
        settings = settings | {"booster": _booster_name(settings)}
        self.count = 0
        self.matrices = _matrices(*problems, max_bin=settings.get("max_bin", 256))
        # The start replaces the base score, and estimating one can fail on a few rows.
        self.booster = xgboost.Booster(settings | {"nthread": 1, "base_score": 0.5}, self.matrices)

    def grow_to(self, count: int) -> None:
        """Add trees until there are ``count``."""
        while self.count < count:
            self.booster.update(self.matrices[0], self.count)
            self.count += 1

    def margins(self) -> list[np.ndarray]:
        """Each problem's start plus the trees so far."""
        return [self.booster.predict(matrix, output_margin=True) for matrix in self.matrices]

    def first(self, count: int) -> Booster | None:
        """The first ``count`` trees, if that is any."""
        if not count:
            return None
        return _without_dropout(self.booster[:count]) if self.has_dropout else self.booster[:count]


def _booster_name(settings: Settings) -> str:
    """What this XGBoost calls the booster. From version 3.4 on, gbtree takes dart's settings itself."""
    import xgboost

    return "gbtree" if tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4) else str(settings["booster"])


def check_names(settings: Settings) -> None:
    """Refuse a mistyped setting, which XGBoost would ignore.

    Its own warning cannot be relied on, since it reaches Python only on the thread that first imported XGBoost. So the
    names are looked up in the configuration of an empty booster.
    """
    import xgboost

    kind = {"booster": _booster_name(settings), "objective": settings["objective"], "tree_method": "hist"}
    configuration = xgboost.Booster(kind | {"num_feature": 1, "nthread": 1}).save_config()
    known = set(_UNLISTED_SETTINGS)
    json.loads(configuration, object_hook=known.update)  # The hook sees the keys at every depth.
    if unknown := sorted(set(settings) - known):
        raise InputError(
            f"XGBoost has no setting {', '.join(map(repr, unknown))} for this booster. Check XGB_PARAMS and GRID."
        )


def boost(settings: Settings, rounds: int, problem: Problem) -> Run:
    """Add ``rounds`` trees."""
    with _refusals_explained():
        trees = _Trees(settings, problem)
        for done in range(1, rounds + 1):
            trees.grow_to(done)
            checkpoint(done / rounds)
        return Run(trees.first(rounds), rounds)


def boost_until_no_gain(
    settings: Settings, rounds: int, problem: Problem, held_out: np.ndarray, *, min_rounds: int = 0, refit: bool = False
) -> Run:
    """Add up to ``rounds`` trees, and stop once the loss of the rows ``held_out`` no longer falls.

    At least ``min_rounds`` are kept. With ``refit``, the result has as many trees that were grown on all the rows. The
    best round so far never falls, so those are grown at the same time, up to that round.
    """
    # Runs that take turns on one thread would otherwise share XGBoost's random numbers.
    settings = settings | {"seed_per_iteration": True}
    training, validation = problem.take(~held_out), problem.take(held_out)
    training_loss, loss = [training.loss(training.start)], [validation.loss(validation.start)]
    patience = max(3, round(PATIENCE / settings["learning_rate"]))

    def best_so_far(trees: _Trees) -> Iterator[tuple[int, np.ndarray]]:
        """After each round, the best round and its margin of the rows held out."""
        best, best_margin, last_gain = 0, validation.start, 0
        for done in range(1, rounds + 1):
            trees.grow_to(done)
            training_margin, margin = trees.margins()
            training_loss.append(training.loss(training_margin))
            loss.append(validation.loss(margin))
            if done <= min_rounds or loss[done] < loss[best]:
                best, best_margin = done, margin
            if done <= min_rounds or loss[done] < loss[last_gain] * (1 - MIN_GAIN):
                last_gain = done
            yield best, best_margin
            if done - last_gain >= max(patience, PATIENCE_SHARE * last_gain):
                return

    with _refusals_explained():
        validated = _Trees(settings, training, validation)
        final = _Trees(settings, problem) if refit else validated
        for done, found in enumerate(ahead(best_so_far(validated)) if refit else best_so_far(validated), 1):
            best, best_margin = found
            final.grow_to(best)
            checkpoint(done / (done + 3 * patience))
        return Run(final.first(best), best, training_loss, loss, best_margin)


def loaded(trees: bytes) -> Booster:
    """The booster that ``save_raw`` gave these bytes for."""
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(trees))


@contextmanager
def _refusals_explained() -> Iterator[None]:
    from xgboost.core import XGBoostError

    try:
        yield
    except XGBoostError as error:
        reason = str(error).split("Stack trace")[0].strip()
        raise InputError(f"XGBoost refused its settings. Check XGB_PARAMS and GRID. It said: {reason}") from None


def _matrices(training: Problem, *predicted: Problem, max_bin: int) -> list[DMatrix]:
    """The problems in XGBoost's form. Only the first is binned, since the others are quicker to predict as they are.

    The bins are found without the weights, or they would all go to the zeros.
    """
    from xgboost import DMatrix, QuantileDMatrix

    features, binned = training.features, partial(QuantileDMatrix, max_bin=max_bin, nthread=1)
    bins = binned(np.ascontiguousarray(features[:: len(features) // MAX_BINNING_ROWS + 1]))
    return [
        binned(features, training.target, weight=training.weight, base_margin=training.start, ref=bins),
        *(DMatrix(each.features, base_margin=each.start, nthread=1) for each in predicted),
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
    model = json.loads(booster.save_raw("json"))
    stored = model["learner"]["gradient_booster"]
    plain = stored.get("gbtree", stored)
    weights = stored.pop("weight_drop", None) or plain["model"].pop("weight_drop", [])
    for tree, weight in zip(plain["model"]["trees"], weights, strict=False):
        nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
        tree["split_conditions"] = [value * weight if child < 0 else value for value, child in nodes]
    model["learner"]["gradient_booster"] = plain | {"name": "gbtree"}
    return loaded(json.dumps(model).encode())
