"""Gradient-boosted trees that correct the gravity prediction."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from ...errors import InputError
from ...options import BOOSTER, check_choice
from ...runtime import distributed, steps
from ...stored import file_keys
from .base import CERTAIN, INNER_FOLDS, MAX_LOG, Learner, Rows, settings_table
from .boosting import Problem, Run, Settings, boost, boost_until_no_gain, check_names, loaded
from .glm import GLMLearner

_OBJECTIVES = {"poisson": "count:poisson", "lognormal": "reg:squarederror", "binary": "binary:logistic"}
_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "n_estimators": "rounds",
    "num_boost_round": "rounds",
    "random_state": "seed",
}
_RESERVED = ("objective", "base_score", "nthread", "n_jobs", "tree_method", "device")
_REGULARISATION = {"min_child_weight": 5, "reg_lambda": 5}  # in units of about one flow's information
_MIN_ROWS = 10  # on each side of an inner split, for early stopping
# How far boosting goes is about rounds · learning rate, so these two are divided by the rate to give rounds.
_LENGTH_WITHOUT_STOPPING = 2.0  # where there are too few rows to stop early
_MIN_LENGTH_FOR_SAME_PAIRS = 15.0
_REFIT_BELOW = 200_000  # rows. With more, the fifth that early stopping held out is not missed.
_MIN_IMPORTANCE = 0.01  # the share of the gain below which a feature may be dropped
_HARMLESS_LOSS = 0.005  # the share by which dropping features may raise the loss
MAX_GRID_POINTS = 500


@dataclass(eq=False)
class XGBoostLearner(Learner):
    """XGBoost that starts from gravity, and stops early on the inner split.

    The margin is slope_ · log(g + floor_) + shift_ + the sum of the trees. The ``objective`` says what it stands for:

    - ``poisson``: log(flow / unit_). The unit is the flows' dispersion around g, so that the trees' settings mean the
      same in any unit of flow.
    - ``lognormal``: the logarithm of a positive flow. Zeros are left out.
    - ``binary``: the log odds of any flow.

    ``same_pairs`` says that the pairs to predict are those fitted, as in a forecast from one period. Remembering pairs
    then pays, which an inner split that holds out pairs cannot show, so boosting goes on for a minimum of rounds.
    The public ``XGBoost`` describes the other settings.
    """

    FILE_KEYS = file_keys(
        "objective booster learning_rate max_depth rounds params grid drop_features early_stopping same_pairs seed",
        "names_ kept_ tables_ trees_ floor_ slope_ shift_ unit_",
    )

    objective: str = "poisson"
    booster: str = "gbtree"
    learning_rate: float = 0.3
    max_depth: int = 6
    rounds: int = 300
    params: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    drop_features: bool = False
    early_stopping: bool = True
    same_pairs: bool = False
    seed: int = 0

    _booster = None  # ``trees_`` as XGBoost's own object. A model from a file makes it on first use.

    def __post_init__(self) -> None:
        check_choice("objective", self.objective, list(_OBJECTIVES))
        for label, given in (("XGB_PARAMS", self.params), ("GRID", self.grid)):
            if not isinstance(given, dict):
                raise InputError(f'{label} is {given!r}, but must map settings to values, as in {{"max_depth": ...}}.')
        for name, values in self.grid.items():
            if not isinstance(values, list | tuple) or not values:
                raise InputError(
                    f'GRID maps settings to lists, as in {{"max_depth": [4, 6]}}, but {name!r} has {values!r}.'
                )
        count = int(np.prod([len(values) for values in self.grid.values()], dtype=float))
        if count > MAX_GRID_POINTS:
            raise InputError(f"GRID has {count:,} combinations, and the limit is {MAX_GRID_POINTS}. List fewer values.")
        for point in self._grid_points():
            self._settings(point)

    def _grid_points(self) -> list[Settings]:
        """Every combination of the grid's values. With no grid, there is one empty point."""
        return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]

    def _settings(self, point: Settings) -> tuple[Settings, int]:
        """XGBoost's settings and the most rounds, with those of a grid ``point`` on top."""
        settings = {name: getattr(self, name) for name in ("booster", "learning_rate", "max_depth", "rounds", "seed")}
        for name, value in (self.params | point).items():
            if name.lower() in _RESERVED:
                raise InputError(f"FlowSim sets XGBoost's {name!r} itself. Take it out of XGB_PARAMS and GRID.")
            settings[_ALIASES.get(name.lower(), name.lower())] = value
        check_choice("booster", settings["booster"], BOOSTER)
        for name in ("learning_rate", "max_depth", "rounds"):
            if not isinstance(settings[name], int | float) or not 0 < settings[name] < np.inf:
                raise InputError(f"{name.upper()} is {settings[name]!r}, but must be a positive number.")
        if settings["booster"] == "dart":
            settings.setdefault("rate_drop", 0.1)  # With XGBoost's 0, dart is a slow gbtree.
        rounds = math.ceil(settings.pop("rounds"))
        return _REGULARISATION | settings | {"objective": _OBJECTIVES[self.objective], "tree_method": "hist"}, rounds

    def fit(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Self:
        """Search the grid if there is one, boost, and drop unimportant features if asked to."""
        if self.params or self.grid:
            check_names(self._settings(self._grid_points()[0])[0])
        if self.objective == "lognormal" and target.any():
            rows, target, weight = rows.take(target > 0), target[target > 0], weight[target > 0]
        self.names_ = [*rows.names, "gravity"]
        self.kept_ = np.arange(len(self.names_))
        self.tables_: dict[str, pd.DataFrame] = {}
        self.trees_, self._booster = b"", None
        problem = self._fit_start(rows, target, weight)
        if problem is None:
            return self
        with steps(9 if self.grid else 0, 1) as next_step:
            settings, rounds = self._settings(self._search(problem, rows) if self.grid else {})
            next_step()
            if self.early_stopping:
                run = self._stop_early(settings, rounds, problem, rows)
            else:
                run = boost(settings, rounds, problem)
        if run.booster is not None:
            self.trees_, self._booster = bytes(run.booster.save_raw("ubj")), run.booster
            table = pd.DataFrame({"feature": self.names_, "importance": 0.0, "dropped": True})
            table.loc[self.kept_, "importance"], table.loc[self.kept_, "dropped"] = run.importance(), False
            self.tables_["importance"] = table.sort_values("importance", ascending=False, ignore_index=True)
        self.tables_["settings"] = settings_table({"rounds": float(run.rounds)})
        return self

    def _stop_early(self, settings: Settings, rounds: int, problem: Problem, rows: Rows) -> Run:
        """Choose the rounds, and the features if asked to, on the inner split. Then fit them to all rows."""
        held_out = rows.in_fold(0)
        min_rounds = round(_MIN_LENGTH_FOR_SAME_PAIRS / settings["learning_rate"]) if self.same_pairs else 0
        if not _can_validate(held_out):
            few_rounds = max(1, round(_LENGTH_WITHOUT_STOPPING / settings["learning_rate"]))
            return boost(settings, min(rounds, few_rounds), problem)
        # A last period that was held out holds what a forecast needs most, so it must be fitted in the end.
        refit = len(rows) < _REFIT_BELOW or rows.time[held_out].min() > rows.time[~held_out].max()
        validated = partial(
            boost_until_no_gain, settings, rounds, held_out=held_out, min_rounds=min_rounds, refit=refit
        )
        run = validated(problem)
        if self.drop_features and run.booster is not None:
            useful = np.flatnonzero(run.importance() >= _MIN_IMPORTANCE)
            if 0 < len(useful) < len(self.kept_):
                trial = validated(replace(problem, features=problem.features[:, useful]))
                if min(trial.validation) <= min(run.validation) * (1 + _HARMLESS_LOSS):
                    run, self.kept_ = trial, useful
        self._inner_prediction = self._mean(cast(np.ndarray, run.held_out_margin))
        losses = {"round": np.arange(len(run.training)), "training": run.training, "validation": run.validation}
        self.tables_["rounds"] = pd.DataFrame({"part": self.objective} | losses)
        return run

    def _fit_start(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Problem | None:
        """Fit the margin without trees, and return what is left to boost: nothing, if the target never varies."""
        self.floor_, self.slope_, self.shift_, self.unit_ = 0.0, 1.0, 0.0, 1.0
        if (target == target[0]).all():
            self.slope_, self.shift_ = 0.0, -CERTAIN
            if target[0] != 0:
                self.shift_ = CERTAIN if self.objective == "binary" else float(np.log(target[0]))
            return None
        weight = weight / weight[target > 0].mean()
        if self.objective == "binary":
            line = GLMLearner("logistic").fit(replace(rows, features=rows.features[:, :0]), target, weight)
            self.slope_, self.shift_ = line.offset_slope, line.intercept_
        else:
            self.floor_ = float(target.min())
            start = self._start(rows)
            if self.objective == "lognormal":
                target = np.log(target)
                self.shift_ = float(np.average(target - start, weights=weight))
            else:
                level = np.log((weight @ target) / (weight @ np.exp(start)))
                loss = Problem("poisson", rows.features, start, target, weight).loss(start + level)
                # The dispersion is the deviance for each positive flow.
                self.unit_ = max(loss * weight.sum() / weight[target > 0].sum(), 1e-6 * float(target.mean()))
                self.shift_, target = float(level - np.log(self.unit_)), target / self.unit_
        arrays = (self._start(rows), target, weight)
        return Problem(self.objective, self._features(rows), *(values.astype(np.float32) for values in arrays))

    def _start(self, rows: Rows) -> np.ndarray:
        """The margin without trees."""
        return self.slope_ * rows.floored_offset(self.floor_) + self.shift_

    def _features(self, rows: Rows) -> np.ndarray:
        """The features and log g, less any that were dropped."""
        features = np.concatenate([rows.features, rows.offset[:, None]], axis=1, dtype=np.float32)
        return features if len(self.kept_) == features.shape[1] else features[:, self.kept_]

    def _mean(self, margin: np.ndarray) -> np.ndarray:
        """The expected target."""
        odds = np.exp(np.minimum(margin, MAX_LOG), dtype=float)
        return odds / (1 + odds) if self.objective == "binary" else odds * self.unit_

    def _search(self, problem: Problem, rows: Rows) -> Settings:
        """The grid point with the least loss in k-fold cross-validation."""
        points, folds = self._grid_points(), list(filter(_can_validate, map(rows.in_fold, range(INNER_FOLDS))))
        if not folds:
            raise InputError("There are too few pairs to search a GRID by cross-validation. Leave it out.")
        jobs = list(product(map(self._settings, points), folds))
        scores = np.reshape(distributed(partial(_validation_loss, problem), jobs, threaded=True), (len(points), -1))
        best = int(scores.mean(axis=1).argmin())
        table = pd.DataFrame(points).assign(score=scores.mean(axis=1), score_std=scores.std(axis=1))
        self.tables_["grid"] = table.assign(chosen=table.index == best)
        return points[best]

    def predict(self, rows: Rows) -> np.ndarray:
        """The expected flow, or the chance of any."""
        if self._booster is None and self.trees_:
            self._booster = loaded(self.trees_)
        margin = self._start(rows)
        if self._booster is not None and len(rows):
            # The start is added here, since XGBoost would round it to float32.
            zeros = np.zeros(len(rows), np.float32)
            margin += self._booster.inplace_predict(self._features(rows), predict_type="margin", base_margin=zeros)
        return self._mean(margin)

    def inner_prediction(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The prediction of the run that stopped early, which saves a fit."""
        return self._inner_prediction if "rounds" in self.tables_ else super().inner_prediction(rows, target, weight)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Feature importance, the loss by round, and the grid's results."""
        return self.tables_


def _can_validate(held_out: np.ndarray) -> bool:
    """Whether a split has enough rows on each side to stop early on."""
    return bool(min(held_out.sum(), (~held_out).sum()) >= _MIN_ROWS)


def _validation_loss(problem: Problem, job: tuple[tuple[Settings, int], np.ndarray]) -> float:
    """The loss on one fold, with one grid point's settings and most rounds."""
    (settings, rounds), held_out = job
    run = boost_until_no_gain(settings, rounds, problem, held_out)
    return run.validation[run.rounds]
