"""Metrics by their textbook formulas, and a small synthetic set of flows to score."""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from flowsim.core import FlowData


def plain_metrics(observed, predicted):
    """Every metric that follows from sums, of values that are not negative, straight from its definition."""
    o, p = np.asarray(observed, float), np.asarray(predicted, float)
    error, some, floored = p - o, o + p > 0, np.maximum(p, 1e-9 * o.mean())
    return {
        "n": len(o),
        "cpc": 2 * np.minimum(o, p).sum() / (o + p).sum(),
        "sorensen": np.mean(2 * np.minimum(o, p)[some] / (o + p)[some]),
        "r2": 1 - np.sum(error**2) / np.sum((o - o.mean()) ** 2),
        "pearson_r2": np.corrcoef(o, p)[0, 1] ** 2 if np.ptp(p) else np.nan,
        "rmse": np.sqrt(np.mean(error**2)),
        "srmse": np.sqrt(np.mean(error**2)) / o.mean(),
        "mae": np.abs(error).mean(),
        "mape": 100 * np.mean(np.abs(error[o != 0] / o[o != 0])),
        "bias": error.mean(),
        "deviance": 2 * np.mean(o * np.log(np.where(o > 0, o, 1) / floored) - o + floored),
    }


def plain_auc(observed, predicted):
    """The Mann-Whitney statistic of the predictions where there is flow and where there is none, as a share."""
    o, p = np.asarray(observed), np.asarray(predicted)
    with_flow, without = p[o > 0], p[o == 0]
    if not len(with_flow) * len(without):
        return np.nan
    return mannwhitneyu(with_flow, without, method="asymptotic").statistic / (len(with_flow) * len(without))


def town(size=30, periods=4, seed=0, ids=None, mass="people", inside=None, **options):
    """Sparse flows between ``size`` places. ``inside`` says how many of them are in the area."""
    rng = np.random.default_rng(seed)
    ids = np.array([f"Z{index:03}" for index in range(size)] if ids is None else ids)
    lon, lat, people = 5 + rng.random(size), 52 + rng.random(size), rng.lognormal(7, 0.8, size).round()
    zones = pd.DataFrame({"id": ids, "lon": lon, "lat": lat, mass: people})
    if inside is not None:
        zones["_inside"] = np.arange(size) < inside
    km = np.hypot(68 * (lon[:, None] - lon), 111 * (lat[:, None] - lat)) + np.diag(np.full(size, np.inf))
    expected = 1e-3 * people[:, None] * people / km**2 * rng.gamma(2, 0.5, km.shape)
    counts = rng.poisson(expected, (periods, size, size))
    period, i, j = np.nonzero(counts)
    flows = pd.DataFrame({"from": ids[i], "to": ids[j], "year": 2020 + period, "trips": counts[period, i, j]})
    fields = {"flow_origin": "from", "flow_destination": "to", "flow_value": "trips", "flow_period": "year"}
    return FlowData(origins=zones, origin_id="id", origin_mass=mass, flows=flows, **fields, **options)


def forecasts(level=0.0, days=120, leads=(6, 12, 24, 48)):
    """Synthetic water levels at two stations, and two forecasts that get worse with the lead."""
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([["north", "south"], pd.date_range("2024-01-01", periods=days), leads])
    table = index.to_frame(index=False, name=["station", "day", "lead"])
    waves = np.sin(np.arange(2 * days) / 5) + 0.3 * rng.normal(size=2 * days)
    table["level"] = level + np.repeat(waves, len(leads))
    noise = rng.normal(size=(2, len(table))) * np.sqrt(table["lead"].to_numpy() / 48)
    return table.assign(good=table["level"] + 0.2 * noise[0], poor=table["level"] + 0.5 * noise[1] + 0.1)
