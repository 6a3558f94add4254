"""Synthetic flows with any mix of the traits that make real data awkward, and what every fit on them must satisfy."""

import numpy as np
import pandas as pd
from markets import KM, km

from flowsim.core import FlowData, compare
from flowsim.core.models.learners.base import INNER_FOLDS, Rows
from flowsim.core.models.registry import MODELS

SCHEMES = ("temporal", "origins", "destinations", "spatial", "pairs")
PAIR = ["origin", "destination"]

TRAITS = {
    "two places": {"origins": 2, "destinations": None},
    "three places": {"origins": 3, "destinations": None},
    "one layer": {"destinations": None},
    "intrazonal": {"destinations": None, "own": True},
    "no mass": {"mass": False},
    "zero masses": {"massless": 2},
    "listed only": {"absent": "unknown"},
    "unknown flows": {"unknown": 0.2},
    "costs with no positions": {"costs": "fixed"},
    "changing costs": {"costs": "changing"},
    "cut-off": {"max_distance": 9},
    "short cut-off": {"max_distance": 4},
    "remote": {"remote": True},
    "open and close": {"turnover": True},
    "zero first period": {"empty": 0},
    "zero last training period": {"empty": -2},
    "zero last period": {"empty": -1},
    "sparse": {"level": 0.3},
    "fractional": {"unit": 0.37},
    "tiny unit": {"unit": 1e-12},
    "huge unit": {"unit": 1e15},
    "area": {"area": True},
    "two periods": {"periods": 2},
}


def mean_flow(origin_mass, destination_mass, distance):
    """What a ``world``'s flows are in proportion to, before each pair's own noise."""
    return np.outer(origin_mass, destination_mass**0.8) * (distance + 1) ** -1.5


def world(
    seed=0,
    origins=9,
    destinations=8,
    periods=3,
    *,
    level=6.0,
    own=False,
    mass=True,
    massless=0,
    unknown=0.0,
    costs=None,
    remote=False,
    turnover=False,
    empty=None,
    unit=1.0,
    area=False,
    beside=None,
    **keywords,
):
    """Keywords of ``FlowData``. Ids count from 0, and the flows have a row for each pair, with a mean of ``level``.

    ``beside`` puts destination 1 that many degrees north and east of origin 0.
    """
    random = np.random.RandomState(seed)
    years = pd.DataFrame({"period": 2001 + np.arange(periods)})

    def places(count):
        lon, lat = random.uniform(0, 20 * KM, (2, count))
        table = pd.DataFrame({"id": range(count), "mass": random.lognormal(6, 0.6, count), "lon": lon, "lat": lat})
        return table.assign(online=remote & (table["id"] == count - 1), _inside=table["id"] % 2 == 0)

    starts = places(origins)
    ends = starts if destinations is None else places(destinations)
    if beside is not None:
        ends.loc[1, ["lon", "lat"]] = starts.loc[0, ["lon", "lat"]] + beside
    distance = km(starts, ends)
    mean = mean_flow(starts["mass"], ends["mass"], np.where(ends["online"], 7, distance))
    mean *= random.lognormal(0, 0.7, mean.shape)
    pairs = pd.MultiIndex.from_product([starts["id"], ends["id"]], names=PAIR).to_frame(index=False)
    pairs = pairs.assign(mean=mean.ravel(), cost=distance.ravel())
    if destinations is None and not own:
        pairs = pairs[pairs["origin"] != pairs["destination"]]
    flows = pairs.merge(years, how="cross")
    flows["flow"] = unit * random.poisson(level * flows["mean"] / flows["mean"].mean())
    if empty is not None:
        flows.loc[flows["period"] == years["period"].iloc[empty], "flow"] = 0
    flows.loc[random.random(len(flows)) < unknown, "flow"] = np.nan
    if keywords.get("absent") == "unknown":
        flows = flows[flows["flow"] != 0]

    inputs = {"origin_id": "id", "origin_mass": "mass" if mass else None}
    layers = {"origins": starts} | ({} if destinations is None else {"destinations": ends})
    if turnover:
        # The first place of each layer opens in the last period, and the second closes before it.
        def absent(table, column):
            return table[column] == (table["period"] == years["period"].max()).astype(int)

        layers = {name: layer.merge(years, how="cross") for name, layer in layers.items()}
        layers = {name: layer[~absent(layer, "id")] for name, layer in layers.items()}
        flows = flows[~absent(flows, "origin") & ~absent(flows, "destination")]
        inputs["origin_period"] = "period"
    if costs:
        inputs |= {"costs": pairs, "cost_origin": "origin", "cost_destination": "destination", "cost_value": "cost"}
    if costs == "changing":
        table = pairs.merge(years, how="cross")
        table["cost"] *= random.lognormal(0, 0.2, len(table))
        inputs |= {"costs": table[random.random(len(table)) > 0.05], "cost_period": "period"}
    for name, layer in layers.items():
        layer = layer.assign(mass=layer["mass"] * (layer["id"] >= massless))
        if costs == "fixed":
            layer = layer.drop(columns=["lon", "lat"])
        inputs[name] = layer if area else layer.drop(columns="_inside")
    inputs |= {"flows": flows[[*PAIR, "period", "flow"]].reset_index(drop=True), "flow_period": "period"}
    inputs |= {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
    return inputs | ({"destination_remote": "online"} if remote else {}) | keywords


def data(*arguments, **keywords):
    """The ``FlowData`` of a ``world``."""
    return FlowData(**world(*arguments, **keywords))


def with_traits(names):
    """The keywords of ``world`` for some of ``TRAITS``, with commas between their names. A later trait wins a clash."""
    return {keyword: value for name in names.split(", ") for keyword, value in TRAITS[name].items()}


def two_regions(size=40, periods=1, scale=2.0):
    """Places, and flows that fall with the first power of distance in the west, and with the third in the east."""
    random = np.random.default_rng(0)
    lon, lat, mass = random.uniform(0, 2, size), random.uniform(0, 1, size), random.lognormal(0, 0.5, size)
    i, j = np.nonzero(~np.eye(size, dtype=bool))
    distance = np.hypot(lon[i] - lon[j], lat[i] - lat[j]) + 0.05
    mean = scale * mass[i] * mass[j] * (distance / 0.4) ** np.where(lon[i] < 1, -1, -3)
    pairs = pd.DataFrame({"origin": i, "destination": j})
    flows = pd.concat(pairs.assign(flow=random.poisson(mean), period=period) for period in range(periods))
    return pd.DataFrame({"id": range(size), "mass": mass, "lon": lon, "lat": lat}), flows.reset_index(drop=True)


def predicted(model, flows):
    """What ``model`` predicts for the last period of the ``flows`` that it is fitted on."""
    return model.shared_fit(flows).predict(flows)["predicted"].to_numpy()


def rows_of(features):
    """A learner's training rows, for which gravity expects a flow of 1."""
    zeros, names = np.zeros(len(features)), [f"x{k}" for k in range(features.shape[1])]
    fold = (np.random.RandomState(1).random(len(features)) * INNER_FOLDS).astype(int)
    return Rows(features.astype(np.float32), names, zeros, zeros, zeros, zeros.astype(int), zeros.astype(int), 1, fold)


def sound_comparison(flows, scheme, models=tuple(MODELS)):
    """Compare ``models``, and check that every output is there, finite and not negative."""
    result = compare(flows, models, validation=scheme, folds=2)
    predictions = result.predictions[result.evaluation.names]
    sound = (np.isfinite(predictions) & (predictions >= 0)).all()
    assert sound.all(), sound.index[~sound].tolist()
    assert np.isfinite(result.skill["rmse"]).all()
    assert np.isfinite(result.lines["predicted"]).all()
    assert all(isinstance(text, str) for text in result.notes + result.warnings)
    return result
