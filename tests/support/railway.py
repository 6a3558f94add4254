"""A synthetic suburban railway whose lines are extended, with flows from a model that FlowSim does not have.

People live along the lines and beyond their ends. Each chooses a station by how near it is, or does not take the train.
So a terminus serves all who live beyond it, and loses them to the station that extends its line.
"""

import numpy as np
import pandas as pd

KM_PER_DEGREE = 111.2
FIELDS = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow", "flow_period": "period"}


def railway(openings, *, months=24, lines=5, stops=7, spacing=4.0, centre=4.0, trips=600_000, seed=0):
    """The keywords of ``FlowData``. ``openings`` gives the month, from 0, in which each of the first lines is extended.

    A station is named by its line and its place on it, so "A7" extends the line that ended at "A6".
    The city centre is ``centre`` + 1 times as dense as the suburbs.
    """
    rng = np.random.default_rng(seed)
    headings = np.exp(2j * np.pi * (np.arange(lines) + rng.uniform(-0.2, 0.2, lines)) / lines)
    out = np.cumsum(spacing * np.linspace(0.4, 1.4, stops + 1) * rng.uniform(0.7, 1.3, (lines, stops + 1)), axis=1)
    at = (headings[:, None] * out).ravel()
    ids = np.array([f"{chr(65 + line)}{stop}" for line in range(lines) for stop in range(stops + 1)])
    opens = np.zeros((lines, stops + 1))
    opens[:, -1] = [*openings, *[np.inf] * (lines - len(openings))]
    opens = opens.ravel()

    homes = (at[:, None] + spacing / 2 * (rng.normal(size=(len(at), 40, 2)) @ [1, 1j])).ravel()
    people = np.repeat(rng.lognormal(0, 0.3, len(at)), 40) * (1 + centre * np.exp(-np.abs(homes) / spacing))
    access = np.abs(homes[:, None] - at) / spacing
    decay = (np.abs(at[:, None] - at) + spacing) ** -0.7 * (1 - np.eye(len(at)))

    def expected(is_open):
        appeal = np.exp(-3 * access) * is_open
        riders = people * appeal.sum(axis=1) ** 0.14  # A nested logit: a nearer station wins some new riders too.
        users = riders @ (appeal / appeal.sum(axis=1, keepdims=True))
        return users[:, None] * users * decay

    scale, tables = trips / expected(opens == 0).sum(), []
    for month in range(months):
        own = rng.lognormal(0, 0.01, len(at))
        season = (1 + 0.1 * np.sin(month * np.pi / 6)) * 1.003**month
        flows = rng.poisson(scale * season * expected(opens <= month) * own[:, None] * own)
        i, j = np.nonzero(flows)
        period = f"{2020 + month // 12}-{month % 12 + 1:02}"
        tables.append(pd.DataFrame({"origin": ids[i], "destination": ids[j], "period": period, "flow": flows[i, j]}))
    stations = pd.DataFrame({"id": ids, "lon": at.real / KM_PER_DEGREE - 25, "lat": at.imag / KM_PER_DEGREE + 1})
    return {"origins": stations[opens < months], "origin_id": "id", "flows": pd.concat(tables), **FIELDS}
