"""A synthetic market whose flows change over time in known ways, for tests of intervals."""

import markets
import numpy as np
import pandas as pd


def world(periods, seed=0, *, trend=0.0, common=0.0, own=0.0, own_trend=0.0, seasonal=0.0, towns=8, shops=30):
    """Keywords of ``FlowData``, with about 6,000 Poisson trips a period to each shop.

    The log of all flows grows by ``trend`` a period, and takes a random walk with steps of the sd ``common``. Each shop
    takes one with steps of the sd ``own``, and has a trend with the sd ``own_trend``. With a ``seasonal`` sd, the
    periods are months, each with its own level. Otherwise they are the years from 2000.
    """
    random, time = np.random.RandomState(seed), np.arange(periods)
    inputs = markets.market(towns, shops, years=1, seed=seed)
    pull = inputs["destinations"]["size"].to_numpy() / (markets.km(inputs["origins"], inputs["destinations"]) + 5)
    of_all = trend * time + random.normal(0, common, periods).cumsum() + random.normal(0, seasonal, 12)[time % 12]
    of_shops = np.outer(time, random.normal(0, own_trend, shops)) + random.normal(0, own, (periods, shops)).cumsum(0)
    means = 6000 * shops * pull / pull.sum() * np.exp(of_all[:, None] + of_shops)[:, None]
    labels = [f"{2000 + step // 12}-{step % 12 + 1:02}" for step in time] if seasonal else 2000 + time
    rows = [labels, inputs["origins"]["id"], inputs["destinations"]["id"]]
    index = pd.MultiIndex.from_product(rows, names=["year", "origin", "destination"])
    return inputs | {"flows": pd.DataFrame({"flow": random.poisson(means).ravel()}, index).reset_index()}
