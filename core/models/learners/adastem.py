"""AdaSTEM: many local fits of one learner, averaged."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ...errors import InputError, NotApplicableError
from ...options import ENSEMBLES, MAX_ENSEMBLES, MAX_STIXELS, TIME_AXIS, check_choice, check_whole
from ...runtime import checkpoint, distributed, parallel, steps
from ...stored import Stored, file_keys
from .base import Estimator, Learner, Rows, as_learner, settings_table
from .stixels import Plane, Quadtree, RowGroups, windows

_MIN_EDGE = 0.001  # km
_Job = tuple[Quadtree, np.ndarray]  # a tiling's tree, and a mask of the groups of rows in its time window


@dataclass(eq=False, kw_only=True)
class StixelSettings(Stored):
    """How stixels are laid out. The public ``AdaSTEM`` describes each setting. One that is None follows the data."""

    FILE_KEYS = file_keys("ensembles min_ensembles max_edge min_edge min_pairs time_axis window window_step")

    ensembles: int = ENSEMBLES
    min_ensembles: int | None = None
    max_edge: float | None = None
    min_edge: float | None = None
    min_pairs: int | None = None
    time_axis: str = "auto"
    window: int | None = None
    window_step: int | None = None

    def __post_init__(self) -> None:
        check_choice("time_axis", self.time_axis, TIME_AXIS)
        for name in ("ensembles", "min_ensembles", "min_pairs", "window", "window_step"):
            if name == "ensembles" or getattr(self, name) is not None:
                check_whole(name, getattr(self, name), 1)
        if self.ensembles > MAX_ENSEMBLES:
            raise InputError(f"ENSEMBLES is {self.ensembles:,}, but can be at most {MAX_ENSEMBLES}.")
        for name in ("min_edge", "max_edge"):
            value = getattr(self, name)
            if value is not None and not _MIN_EDGE <= value < np.inf:
                raise InputError(f"{name.upper()} is {value!r}, but must be a length in km of at least {_MIN_EDGE}.")
        for lesser, greater in (("min_ensembles", "ensembles"), ("min_edge", "max_edge"), ("window_step", "window")):
            low, high = getattr(self, lesser), getattr(self, greater)
            if low is not None and high is not None and low > high:
                raise InputError(f"{lesser.upper()} is {low:g}, but can be no more than {greater.upper()} ({high:g}).")


@dataclass(eq=False)
class Tiling(Stored):
    """The stixels of one ensemble and one time window."""

    FILE_KEYS = file_keys("ensemble start length tree fits")

    ensemble: int
    start: int  # the window's first time slot
    length: int
    tree: Quadtree
    fits: list[Learner | float]  # by cell of the tree. A stixel with no flow has 0.0 in place of a fit.


class Average(NamedTuple):
    """What the ensembles say of each row."""

    mean: np.ndarray
    spread: np.ndarray  # their standard deviation, or NaN where fewer than two cover the row
    fallback: np.ndarray  # True where too few cover the row, so that ``mean`` is from the global fit


@dataclass(eq=False)
class AdaSTEMLearner(Learner, StixelSettings):
    """The adaptive spatio-temporal exploratory model, over any ``base`` learner or scikit-learn estimator.

    Each ensemble lays a turned and shifted quadtree over the origins in each time window, and fits ``base`` in every
    cell. A pair's prediction is the mean over the ensembles that cover its origin and period. Where fewer than
    ``min_ensembles`` do, it is that of ``base`` fitted on all rows. A period past the last uses the last one's windows.

    Windows are counted in time slots. These are the seasons of the year if ``cyclic_``, else usual steps.
    """

    FILE_KEYS = StixelSettings.FILE_KEYS | file_keys(
        "base seed pooled_origins plane_ cyclic_ first_ slots_ window_ window_step_ max_edge_ min_edge_ min_pairs_",
        "min_ensembles_ tilings_ global_ covered_",
    )

    base: Estimator | Learner
    seed: int = 0
    pooled_origins: int = 0  # With no min_pairs, a stixel needs the rows of this many average origins.

    def fit(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Self:
        """Lay out the stixels, and fit each."""
        placed = np.isfinite(rows.lon + rows.lat)
        if not placed.any():
            raise NotApplicableError(
                "AdaSTEM needs the origins' positions. Give a layer with geometry, or lon and lat."
            )
        self.plane_ = Plane.around(np.unique(rows.lon[placed]), rows.lat[placed])
        self._choose_windows(rows)
        groups = self._groups(rows)
        self._choose_sizes(groups.points, len(rows))
        self.tilings_ = self._lay_out(groups)
        base = as_learner(self.base)
        with steps(1, self.ensembles) as next_step:
            self.global_ = base.clone().fit(rows, target, weight)
            _openmp.cache_clear()
            _openmp()  # The global fit has loaded the base's libraries, so list them now, before the threads start.
            next_step()
            jobs = [(tiling.tree, self._during(tiling, groups)) for tiling in self.tilings_]
            fitted = distributed(partial(_fit_stixels, base, rows, target, weight, groups), jobs, threaded=True)
        for tiling, fits in zip(self.tilings_, fitted, strict=True):
            tiling.fits = fits
        self.covered_ = float(groups.sizes[self._is_covered(groups)].sum() / len(rows))  # a share of the rows
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        """The mean over the covering ensembles, or the global fit's prediction."""
        return self.average(rows).mean

    def average(
        self, rows: Rows, value: Callable[[Any, Rows], np.ndarray] = lambda fit, rows: fit.predict(rows)
    ) -> Average:
        """The mean and standard deviation of ``value(fit, rows)`` over the ensembles that cover each row.

        Where several of an ensemble's windows cover a row, their mean is that ensemble's value.
        """
        groups = self._groups(rows)
        covered = self._is_covered(groups)

        def of_ensemble(tilings: list[Tiling]) -> tuple[np.ndarray, np.ndarray]:
            """One ensemble's value for each row, and whether it has one."""
            values, window_count = np.zeros((2, len(rows)))
            with _one_openmp_thread():
                for tiling in tilings:
                    checkpoint()
                    for cell, at in groups.by_cell(tiling.tree, covered & self._during(tiling, groups)).items():
                        fit = tiling.fits[cell]
                        values[at] += value(fit, rows.take(at)) if isinstance(fit, Learner) else fit
                        window_count[at] += 1
            return values / np.maximum(window_count, 1), window_count > 0

        ensembles = [list(tilings) for _, tilings in groupby(self.tilings_, lambda tiling: tiling.ensemble)]
        total, squares, count = np.zeros((3, len(rows)))
        for values, has_value in parallel(of_ensemble, ensembles):
            total += values
            squares += values * values
            count += has_value
        fallback = count == 0
        mean = total / np.maximum(count, 1)
        spread = np.sqrt(np.maximum(squares - total * mean, 0) / np.where(count > 1, count - 1, np.nan))
        if fallback.any():
            mean[fallback] = value(self.global_, rows.take(fallback))
        return Average(mean, spread, fallback)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The stixels, and the layout that was used."""
        columns: dict[str, list[Any]] = {name: [] for name in ("ensemble", "window", "edge_km", "pairs", "_wkt")}
        for tiling in self.tilings_:
            tree, last = tiling.tree, (tiling.start + tiling.length - 1) % self.slots_
            columns["ensemble"] += [tiling.ensemble + 1] * len(tiling.fits)
            columns["window"] += [f"{tiling.start + self.first_ + 1} to {last + self.first_ + 1}"] * len(tiling.fits)
            columns["edge_km"] += tree.edges.tolist()
            columns["pairs"] += tree.pair_counts.tolist()
            columns["_wkt"] += map(self.plane_.wkt, tree.corners())
        settings = {
            "stixels": len(columns["pairs"]),
            "max_edge": self.max_edge_,
            "min_edge": self.min_edge_,
            "min_pairs": self.min_pairs_,
            "min_ensembles": self.min_ensembles_,
            f"window ({'seasons' if self.cyclic_ else 'periods'})": self.window_,
            "window_step": self.window_step_,
        }
        return {"stixels": pd.DataFrame(columns), "settings": settings_table(settings)}

    def _choose_windows(self, rows: Rows) -> None:
        """Fill in the settings for time, with the defaults that ``AdaSTEM`` describes."""
        first, last = round(float(rows.time.min())), round(float(rows.time.max()))
        periods = last - first + 1  # with any that are missing
        if self.time_axis == "season" and rows.seasons == 1:
            raise InputError("TIME_AXIS=season needs dates, weeks, months or quarters. Choose auto or period.")
        seen = np.unique(rows.season)
        longest_gap = np.diff(seen, append=seen[0] + rows.seasons).max()
        whole_year = rows.seasons > 1 and longest_gap <= max(rows.seasons // 12, 1)  # No month is skipped.
        self.cyclic_ = self.time_axis == "season" or (self.time_axis == "auto" and whole_year)
        self.first_, self.slots_ = (0, int(rows.seasons)) if self.cyclic_ else (first, periods)
        usual = max(self.slots_ // 4, 1) if self.cyclic_ else max((periods + 1) // 2, 3)
        self.window_ = min(self.window or max(usual, self.window_step or 1), self.slots_)
        self.window_step_ = min(self.window_step or (self.window_ + 1) // 2, self.window_)

    def _choose_sizes(self, points: np.ndarray, pairs: int) -> None:
        """Fill in the other settings, for a number of training ``pairs`` whose origins lie at ``points``."""
        extent = max(np.ptp(points.real), np.ptp(points.imag))
        self.max_edge_ = float(self.max_edge or max(extent / 2, self.min_edge or _MIN_EDGE))
        self.min_edge_ = float(self.min_edge or self.max_edge_ / 8)
        pooled = min(self.pooled_origins * pairs // len(np.unique(points)), pairs // 10)
        self.min_pairs_ = self.min_pairs or max(min(pairs // 50, 200), 20, pooled)
        self.min_ensembles_ = self.min_ensembles or (self.ensembles + 1) // 2

    def _lay_out(self, groups: RowGroups) -> list[Tiling]:
        """A tiling with no fits yet for each ensemble and window. The ensembles' angles share out a right angle."""
        rng = np.random.default_rng(self.seed)
        tilings, count = [], 0
        for ensemble in range(self.ensembles):
            angle = (ensemble + rng.random()) / self.ensembles * np.pi / 2
            shift = rng.random(), rng.random()
            jitter = ensemble % self.window_step_
            for start, length in windows(self.slots_, self.window_, self.window_step_, jitter, self.cyclic_):
                checkpoint()
                tiling = Tiling(ensemble, start, length, Quadtree(self.max_edge_, angle, shift), [])
                during = self._during(tiling, groups)
                tiling.tree.grow(groups.points[during], groups.sizes[during], self.min_edge_, self.min_pairs_)
                tilings.append(tiling)
                count += len(tiling.tree.cells_)
                if count > MAX_STIXELS:
                    raise InputError(
                        f"These settings give more than {MAX_STIXELS:,} stixels. Raise MIN_EDGE, MAX_EDGE, MIN_PAIRS "
                        "or WINDOW_STEP, or lower ENSEMBLES."
                    )
        return [tiling for tiling in tilings if len(tiling.tree.cells_)]

    def _groups(self, rows: Rows) -> RowGroups:
        step = np.clip(np.round(rows.time).astype(int) - self.first_, 0, self.slots_ - 1)
        return RowGroups(self.plane_, rows.lon, rows.lat, rows.season if self.cyclic_ else step)

    def _during(self, tiling: Tiling, groups: RowGroups) -> np.ndarray:
        """Which groups lie in a tiling's time window."""
        return (groups.slots.astype(int) - tiling.start) % self.slots_ < tiling.length

    def _is_covered(self, groups: RowGroups) -> np.ndarray:
        """Which groups lie in a stixel of at least ``min_ensembles_`` ensembles."""
        covers = np.zeros((self.ensembles, len(groups.points)), bool)
        for tiling in self.tilings_:
            during = self._during(tiling, groups)
            if during.any():
                covers[tiling.ensemble, during] |= tiling.tree.locate(groups.points[during]) >= 0
        return covers.sum(axis=0) >= self.min_ensembles_


def _fit_stixels(
    base: Learner, rows: Rows, target: np.ndarray, weight: np.ndarray, groups: RowGroups, job: _Job
) -> list[Learner | float]:
    """The ``fits`` of one tiling."""
    fits: list[Learner | float] = []
    with _one_openmp_thread():
        for at in groups.by_cell(*job).values():
            checkpoint()
            fits.append(base.clone().fit(rows.take(at), target[at], weight[at]) if target[at].any() else 0.0)
    return fits


@cache
def _openmp() -> Any:
    """The controller of the OpenMP libraries that are loaded, or None."""
    threadpoolctl = sys.modules.get("threadpoolctl")  # scikit-learn has imported it, if that is in use.
    return threadpoolctl and threadpoolctl.ThreadpoolController().select(user_api="openmp")


def _one_openmp_thread() -> AbstractContextManager[object]:
    """Stixels already run side by side. An estimator's own threads on top make a busy machine ten times slower."""
    return _openmp().limit(limits=1) if _openmp() else nullcontext()
