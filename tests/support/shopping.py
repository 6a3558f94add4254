"""A synthetic town whose shops are open, shut or busy as a test says."""

import numpy as np
import pandas as pd
from railway import FIELDS

SHOPS = 12


def town(periods, activity, rate=0.4, seed=0, **keywords):
    """Poisson flows from 15 homes to shops, whose rates are multiplied by ``activity``: by period and shop."""
    rng = np.random.default_rng(seed)
    homes, shops = (
        pd.DataFrame({"id": [f"{name}{at}" for at in range(count)], "lon": rng.uniform(5, 5.1, count)}).assign(
            lat=rng.uniform(52, 52.1, count)
        )
        for name, count in (("H", 15), ("S", SHOPS))
    )
    counts = rng.poisson(rate * rng.uniform(0.5, 1.5, (15, SHOPS)) * activity[:, None, :])
    t, i, j = np.nonzero(counts)
    ends = {"origin": homes["id"].to_numpy()[i], "destination": shops["id"].to_numpy()[j]}
    flows = pd.DataFrame(ends | {"period": np.asarray(periods)[t], "flow": counts[t, i, j]})
    return {"origins": homes, "origin_id": "id", "destinations": shops, "flows": flows, **FIELDS, **keywords}
