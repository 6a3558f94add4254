"""Saves models and what they predict, for another system to open: ``python exchange.py FOLDER``."""

import sys
from pathlib import Path

import markets
import pandas as pd

from flowsim.core import AdaSTEM, FlowData, compare, load_model, predict, scenario
from flowsim.core.sample import sample

MARKET = {"towns": 24, "shops": 16}
MODELS = ["gravity_doubly", "radiation", "ridge", "hurdle", "boosted_gravity", AdaSTEM(ensembles=2), "ensemble"]


def answers(path):
    """A model file's forecast of every pair with its range, and the same pairs after a closure."""
    model = load_model(path)
    forecast = predict(model)
    changed = scenario(model, close=forecast.destination_totals["id"].iloc[0]).pairs
    flows = [forecast.pairs[["predicted", "lower", "upper"]], changed["predicted"].rename("scenario")]
    return pd.concat(flows, axis=1)


def save(folder):
    folder.mkdir(parents=True)
    results = [compare(markets.data(**MARKET), [model]) for model in MODELS]
    for result in (*results, compare(FlowData(**sample().inputs()), ["history"])):
        path = folder / f"{result.best}.flowsim"
        result.save(path)
        answers(path).to_csv(path.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    save(Path(sys.argv[1]))
