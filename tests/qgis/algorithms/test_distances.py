"""``flowsim:distances`` against QGIS's own distance matrix and shortest path."""

from itertools import permutations

import numpy as np
import pytest
import shapely
from probe import frame, run
from qgis.core import (
    QgsProcessingException,
)

CORNER = np.array([155_000, 463_000])  # in EPSG:28992


def by_pair(layer):
    return {(row["origin"], row["destination"]): row["distance"] for row in layer.getFeatures()}


@pytest.mark.parametrize("nearest", [None, 3])
def test_distances_equal_the_distance_matrix(save, nearest):
    spots = shapely.points(CORNER + np.random.default_rng(0).uniform(-9e4, 9e4, (45, 2)))
    homes, shops = save("homes", spots[:25], 4326, id=range(25)), save("shops", spots[25:], 4326, id=range(20))
    theirs = run(
        "qgis:distancematrix", INPUT=homes, INPUT_FIELD="id", TARGET=shops, TARGET_FIELD="id", NEAREST_POINTS=0
    )
    theirs = frame(theirs).sort_values("Distance").groupby("InputID").head(nearest or 20)
    ours = run("distances", ORIGINS=homes, ORIGIN_ID="id", DESTINATIONS=shops, DISTANCE="geodesic", NEAREST=nearest)
    assert by_pair(ours) == pytest.approx({(o, d): metres / 1000 for o, d, metres in theirs.values}, rel=1e-9)


@pytest.fixture
def town(save):
    """A crooked grid of streets, a quarter of them one-way, and places that lie off the streets."""
    rng = np.random.default_rng(1)
    nodes = CORNER + 400 * np.stack(np.mgrid[:6, :6], axis=-1) + rng.uniform(-90, 90, (6, 6, 2))
    streets = [*zip(nodes[:-1].reshape(-1, 2), nodes[1:].reshape(-1, 2))]
    streets += zip(nodes[:, :-1].reshape(-1, 2), nodes[:, 1:].reshape(-1, 2))
    oneway = rng.choice(["yes", "-1", "no", None], 60, p=[0.15, 0.1, 0.5, 0.25])
    fields = {"oneway": oneway, "speed": rng.choice([15, 30, 80, np.nan], 60)}
    fields["filled"] = np.nan_to_num(fields["speed"], nan=40)  # QGIS 3.40 closes a road with no speed.
    spots = CORNER + rng.uniform(100, 1900, (5, 2))
    return (
        save("roads", shapely.linestrings(streets), **fields),
        save("places", shapely.points(spots), id=range(5)),
        spots,
    )


@pytest.mark.parametrize(("route", "strategy", "unit"), [("shortest", 0, 1 / 1000), ("fastest", 1, 60)])
def test_routes_equal_the_shortest_path(town, route, strategy, unit):
    roads, places, spots = town
    shared = {"DIRECTION_FIELD": "oneway", "SPEED_FIELD": "speed", "DEFAULT_SPEED": 40}
    ours = by_pair(run("distances", ORIGINS=places, ORIGIN_ID="id", ROADS=roads, ROUTE=route, ACCESS=False, **shared))
    shared |= {"INPUT": roads, "STRATEGY": strategy, "VALUE_FORWARD": "yes", "VALUE_BACKWARD": "-1", "VALUE_BOTH": "no"}
    shared["SPEED_FIELD"] = "filled"
    theirs = {}
    points = [f"{x},{y} [EPSG:28992]" for x, y in spots]
    for origin, end in permutations(range(5), 2):
        path = run("native:shortestpathpointtopoint", START_POINT=points[origin], END_POINT=points[end], **shared)
        theirs[origin, end] = frame(path)["cost"][0] * unit
    assert len(ours) == 20 and any(abs(ours[o, d] - ours[d, o]) > 0.1 for o, d in ours)
    assert ours == pytest.approx(theirs, rel=1e-4)


def test_access_gaps_and_cut_offs_on_a_straight_road(save):
    """The road has a gap of 2 m at 1 km. A is 300 m from its start, and B and C are on it at 0.5 and 2 km."""
    halves = shapely.linestrings(CORNER + np.array([[[0, 0], [1000, 0]], [[1002, 0], [2000, 0]]]))
    spots = shapely.points(CORNER + np.array([[0, 300], [500, 0], [2000, 0]]))
    given = {"ROADS": save("roads", halves, way=["F", "B"]), "ORIGINS": save("places", spots, 4326, id=list("ABC"))}
    given["ORIGIN_ID"] = "id"
    assert by_pair(run("distances", **given)) == pytest.approx({("A", "B"): 0.8, ("B", "A"): 0.8}, rel=1e-3)
    given |= {"TOLERANCE": 5, "DIRECTION_FIELD": "way"}
    with pytest.raises(QgsProcessingException, match="holds 'F', 'B'. Set VALUE_FORWARD"):
        run("distances", **given)
    found = by_pair(run("distances", **given, VALUE_FORWARD="F", ROUTE="fastest", DEFAULT_SPEED=30, MAX_DISTANCE=4))
    assert found == pytest.approx({("A", "B"): 1.6, ("B", "C"): 3}, rel=1e-3)


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "xlsx"])
@pytest.mark.parametrize(("cutoff", "wanted"), [(None, 3), (1.5, 2)])
def test_a_one_way_road_stays_one_way_in_an_allocation(save, tmp_path, suffix, cutoff, wanted):
    line = CORNER + np.array([[0, 0], [1000, 0], [2000, 0]])
    given = {"ORIGINS": save("places", shapely.points(line), id=["UP", "MID", "DOWN"]), "ORIGIN_ID": "id"}
    roads = {"ROADS": save("river", [shapely.linestrings(line)], oneway=["yes"]), "DIRECTION_FIELD": "oneway"}
    costs = run("distances", **given, **roads, MAX_DISTANCE=cutoff, OUTPUT=str(tmp_path / f"costs.{suffix}"))
    given |= {"COST_ORIGIN": "origin", "COST_DESTINATION": "destination", "COST_VALUE": "distance"}
    pairs = frame(run("allocate", "PAIRS", **given, COSTS=costs, DECAY_VALUE=1, INTRAZONAL="exclude"))
    assert set(pairs["origin"] + ">" + pairs["destination"]) == set(["UP>MID", "MID>DOWN", "UP>DOWN"][:wanted])


def test_speeds_in_miles_per_hour_and_roads_in_the_wrong_crs(save):
    line = CORNER + np.array([[0, 0], [1609.344, 0]])
    given = {"ORIGINS": save("places", shapely.points(line), id=["A", "B"]), "ORIGIN_ID": "id", "ROUTE": "fastest"}
    roads = save("roads", [shapely.linestrings(line)], maxspeed=["30 mph"])
    assert by_pair(run("distances", **given, ROADS=roads, SPEED_FIELD="maxspeed"))["A", "B"] == pytest.approx(2, 1e-3)
    with pytest.raises(QgsProcessingException, match="'degrees'.*look like degrees"):
        run("distances", **given, ROADS=save("degrees", [shapely.LineString([(5.38, 52.15), (5.41, 52.15)])]))
