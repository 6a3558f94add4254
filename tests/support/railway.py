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


def commuter_railway(beyond, *, outer=8.0, seed=0, lines=4, stops=9):
    """The old stations, their flows, all stations, and the true change in each one's arrivals when some open.

    Stations are 0.8 km apart in the centre, where the jobs are, and ``outer`` km at the ends. The new ones are at
    ``beyond`` times that from the end of the first line, so a negative value is an infill station. They serve smaller
    towns than the old ones, and more people live beyond every terminus.
    """
    rng = np.random.default_rng(seed)
    headings = np.exp(2j * np.pi * (np.arange(lines) + rng.uniform(-0.2, 0.2, lines)) / lines)
    gaps = np.geomspace(0.8, outer, stops) * rng.lognormal(0, 0.15, (lines, stops))
    old, beyond = headings[:, None] * gaps.cumsum(axis=1), np.array(beyond)
    new = old[0, -1] + headings[0] * outer * beyond
    hinterland = np.r_[old[0, -1] + headings[0] * outer * (max(*beyond, 0) + 1), old[1:, -1] + headings[1:] * outer]
    at, towns = np.r_[old.ravel(), new], np.r_[old.ravel(), new, hinterland]
    size = np.r_[np.ones(old.size), np.where(beyond < 0, 0.35, 0.6), np.full(lines, 0.5)]
    width = np.repeat(np.r_[gaps.ravel(), np.full(len(new) + lines, outer)], 20)
    homes = np.repeat(towns, 20) + 0.35 * width * (rng.normal(size=(len(width), 2)) @ [1, 1j])
    people = np.repeat(size * rng.lognormal(0, 0.3, len(towns)), 20)
    jobs, km = people * (0.2 + 10 * np.exp(-np.abs(homes) / 2)), np.abs(at[:, None] - at)

    def expected(count):
        appeal = np.exp(-3 * np.abs(homes[:, None] - at) / width[:, None]) * (np.arange(len(at)) < count)
        access = appeal.sum(axis=1)
        ends = [(each * access ** (power - 1)) @ appeal for each, power in ((people, 0.15), (jobs, 0.5))]
        to_work = np.outer(*ends) * np.exp(-0.03 * km) * -np.expm1(-km / 3)
        return to_work + to_work.T

    before, after = (each * 400_000 / expected(old.size).sum() for each in (expected(old.size), expected(len(at))))
    flows = rng.poisson(before)
    i, j = np.nonzero(flows)
    stations = pd.DataFrame({"id": range(len(at)), "lon": at.real / KM_PER_DEGREE, "lat": at.imag / KM_PER_DEGREE})
    table = pd.DataFrame({"origin": i, "destination": j, "flow": flows[i, j]})
    return stations[: old.size], table, stations, pd.Series((after - before).sum(axis=0))
