"""Quadtrees, time windows and the AdaSTEM learner, against brute force."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import shapely

from flowsim.core.errors import CancelledError, InputError, NotApplicableError
from flowsim.core.models.learners.adastem import AdaSTEMLearner
from flowsim.core.models.learners.base import Learner, Rows
from flowsim.core.models.learners.stixels import Plane, Quadtree, windows
from flowsim.core.runtime import Monitor, monitored

REGIONS = {"town": (5, 5.3, 52, 52.2), "fiji": (176, 184, -20, -15), "world": (-180, 180, -89, 89)}


@dataclass(eq=False)
class WeightedMean(Learner):
    def fit(self, rows, target, weight):
        self.mean_ = np.average(target, weights=weight)
        return self

    def predict(self, rows):
        return np.full(len(rows), self.mean_)


def rows_in(region, origins=80, each=4, periods=1, seasons=1, seed=0):
    west, east, south, north = REGIONS[region]
    random = np.random.default_rng(seed)
    lon, lat = (random.uniform(west, east, origins) + 180) % 360 - 180, random.uniform(south, north, origins)
    origin = np.tile(np.repeat(np.arange(origins), each), periods)
    step = np.repeat(np.arange(periods), origins * each)
    nothing = np.zeros(len(step))
    return Rows(nothing[:, None], ["x"], nothing, lon[origin], lat[origin], step, step % seasons, seasons)


@pytest.mark.parametrize("region", REGIONS)
def test_a_prediction_is_the_mean_over_the_drawn_stixels_that_hold_the_origin(region):
    rows, random = rows_in(region), np.random.default_rng(1)
    rows = rows.take(random.permutation(len(rows)))
    target, weight = random.uniform(1, 9, (2, len(rows)))
    learner = AdaSTEMLearner(WeightedMean(), ensembles=4, min_ensembles=3, min_pairs=12).fit(rows, target, weight)
    stixels, wanted = learner.tables()["stixels"], rows_in(region, 300, 1, seed=2)
    shapes = shapely.from_wkt(stixels["_wkt"])
    assert shapely.is_valid(shapes).all()
    assert (np.abs(shapely.total_bounds(shapes)) <= [180, 90, 180, 90]).all()

    by_ensemble = np.full((4, len(wanted)), np.nan)
    for shape, ensemble, pairs in zip(shapes, stixels["ensemble"], stixels["pairs"], strict=True):
        inside = shapely.contains_xy(shape, rows.lon, rows.lat)
        assert inside.sum() == pairs >= 12
        mean = np.average(target[inside], weights=weight[inside])
        by_ensemble[ensemble - 1, shapely.contains_xy(shape, wanted.lon, wanted.lat)] = mean
    covered = np.isfinite(by_ensemble).sum(axis=0) >= 3
    average = learner.average(wanted)
    assert 0.5 < covered.mean() < 1
    assert (average.fallback == ~covered).all()
    assert average.mean[covered] == pytest.approx(np.nanmean(by_ensemble[:, covered], axis=0))
    assert average.spread[covered] == pytest.approx(np.nanstd(by_ensemble[:, covered], axis=0, ddof=1), abs=1e-6)
    assert average.mean[~covered] == pytest.approx(np.average(target, weights=weight))
    assert np.isnan(average.spread[~covered]).all()


def test_the_plane_measures_km_across_the_antimeridian():
    lon, lat = np.array([179.5, -179.5]), np.array([60.0, 60.0])
    assert np.diff(Plane.around(lon, lat).project(lon, lat))[0] == pytest.approx(55.6, abs=0.05)


def test_cells_are_small_where_origins_are_dense_and_within_the_edge_lengths():
    random = np.random.default_rng(0)
    points = np.r_[random.uniform(0, 100, (100, 2)), random.uniform(40, 50, (2000, 2))] @ [1, 1j]
    tree = Quadtree(40, 0.3, (0.2, 0.7)).grow(points, np.ones(len(points)), 4, 1)
    edges = tree.edges[tree.locate(points)]
    assert set(edges) <= {40, 20, 10, 5}
    assert edges[100:].mean() < 5.1 < 8 < edges[:100].mean()


def test_windows_cover_every_slot():
    assert windows(6, 4, 2, 0, False) == [(0, 4), (2, 4)]
    assert windows(12, 3, 3, 1, True) == [(11, 3), (2, 3), (5, 3), (8, 3)]
    for slots, length, stride, jitter, cyclic in np.ndindex(9, 9, 9, 9, 2):
        if slots and jitter < stride <= length:
            found = windows(slots, length, stride, jitter, cyclic)
            assert {(start + k) % slots for start, size in found for k in range(size)} == set(range(slots))
            assert all(0 < size <= length and (cyclic or start + size <= slots) for start, size in found)


def test_a_forecast_uses_the_last_window():
    rows = rows_in("town", periods=6)
    learner = AdaSTEMLearner(WeightedMean(), ensembles=2, max_edge=500, min_pairs=1, window=1)
    learner.fit(rows, rows.time + 1.0, np.ones(len(rows)))
    assert learner.predict(rows) == pytest.approx(rows.time + 1)
    assert learner.predict(replace(rows, time=rows.time + 40)) == pytest.approx(6)


def test_season_windows_join_december_to_january():
    rows = rows_in("town", origins=5, periods=24, seasons=12)
    learner = AdaSTEMLearner(WeightedMean(), ensembles=1, min_pairs=1, window=3, window_step=1)
    learner.fit(rows, 9.0 * (rows.season == 11), np.ones(len(rows)))
    later = learner.predict(replace(rows, time=rows.time + 24))
    assert [later[rows.season == month].mean() for month in (11, 0, 1, 2)] == pytest.approx([3, 2, 1, 0])
    assert "12 to 2" in set(learner.tables()["stixels"]["window"])


def test_origins_without_a_position_get_the_global_fit():
    rows = rows_in("town")
    rows.lon[:4] = np.nan
    target, learner = np.arange(len(rows)) + 1.0, AdaSTEMLearner(WeightedMean(), min_pairs=4)
    assert learner.fit(rows, target, np.ones(len(rows))).predict(rows)[:4] == pytest.approx(target.mean())
    with pytest.raises(NotApplicableError, match="positions"):
        learner.fit(rows.take(np.arange(4)), target[:4], np.ones(4))


def test_cancel_stops_the_stixels():
    rows, monitor = rows_in("town"), Monitor()
    monitor.cancelled = lambda: monitor.done > 0.3
    with monitored(monitor), pytest.raises(CancelledError):
        AdaSTEMLearner(WeightedMean(), min_pairs=4).fit(rows, np.ones(len(rows)), np.ones(len(rows)))
    assert monitor.done < 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ensembles": 0}, "ENSEMBLES is 0"),
        ({"ensembles": 10**6}, "at most 100"),
        ({"min_ensembles": 11}, r"no more than ENSEMBLES \(10\)"),
        ({"min_edge": 9, "max_edge": 3}, r"MIN_EDGE is 9.*MAX_EDGE \(3\)"),
        ({"max_edge": 0}, "MAX_EDGE is 0"),
        ({"max_edge": float("nan")}, "MAX_EDGE is nan"),
        ({"window": 2, "window_step": 3}, "WINDOW_STEP is 3"),
        ({"window": 1.5}, "whole number"),
        ({"time_axis": "season"}, "months or quarters"),
    ],
)
def test_bad_settings_are_named(settings, message):
    rows = rows_in("town")
    with pytest.raises(InputError, match=message):
        AdaSTEMLearner(WeightedMean(), **settings).fit(rows, np.ones(len(rows)), np.ones(len(rows)))
