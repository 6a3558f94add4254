"""A synthetic world in which flow is in proportion to mass × (km + 0.5)⁻², and one destination can be very near."""

import numpy as np
import pandas as pd
from markets import KM, km

SHIFT, POWER, SENT = 0.5, -2.0, 1200


def town(seed=0, size=10, metres=None, *, side=10, constrained=True):
    """Keywords of ``FlowData``, and the expected flows. Destination 0 is ``metres`` from origin 0, if that is given.

    Origins send about ``SENT``. If they are not ``constrained``, those with more in reach send more.
    """
    random = np.random.RandomState(seed)

    def places():
        lon, lat = random.uniform(0, side * KM, (2, size))
        return pd.DataFrame({"id": range(size), "mass": random.lognormal(7, 0.4, size), "lon": lon, "lat": lat})

    origins, destinations = places(), places()
    if metres is not None:
        destinations.loc[0, ["lon", "lat"]] = origins["lon"][0] + metres / 1000 * KM, origins["lat"][0]
    pull = destinations["mass"].to_numpy() * (km(origins, destinations) + SHIFT) ** POWER
    pull /= pull.sum(axis=1, keepdims=True) if constrained else np.median(pull.sum(axis=1))
    mean = SENT * (origins["mass"] / origins["mass"].mean()).to_numpy()[:, None] * pull
    i, j = np.indices(mean.shape).reshape(2, -1)
    flows = pd.DataFrame({"origin": i, "destination": j, "flow": random.poisson(mean).ravel()})
    fields = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
    layers = {"origins": origins, "destinations": destinations, "origin_id": "id", "origin_mass": "mass"}
    return layers | fields | {"flows": flows}, mean
