"""Seeded synthetic flows as a table of all pairs, which other libraries can fit, and as ``FlowData``."""

import numpy as np
import pandas as pd

from flowsim.core import FlowData


def case(seed, origins=9, destinations=11, periods=1, same=False, kind="fixed", unknown=0.0, **keywords):
    """Costs are ``fixed``, ``changing`` or ``sparse`` (few pairs in reach). One place is missing at first."""
    random = np.random.default_rng(seed)

    def places(count):
        frame = pd.MultiIndex.from_product([range(periods), range(count)], names=["period", "id"]).to_frame(index=False)
        frame["mass"], frame["score"] = random.lognormal(5, 0.6, len(frame)), random.normal(50, 2, len(frame))
        return frame.iloc[1:] if periods > 1 else frame

    starts = places(origins)
    ends = starts if same else places(destinations)
    table = starts.merge(ends, on="period", suffixes=("_o", "_d"))
    table = table.rename(columns={"id_o": "origin", "id_d": "destination"})
    pair = table["origin"] * 1000 + table["destination"]
    draw = pair + 10**6 * table["period"] * (kind != "fixed")
    table["cost"], table["link"] = (random.uniform(low, 30, 10**6 * periods)[draw] for low in (1, 0))
    if kind == "sparse":
        table = table[(table["origin"] - table["destination"] + table["period"] % 2) % destinations < 5]
    table["own"] = (table["origin"] == table["destination"]) * float(same)
    mean = table["mass_o"] ** 0.8 * table["mass_d"] ** 0.7 / table["cost"] * np.exp(0.02 * table["link"] + table["own"])
    table["flow"] = random.poisson(mean / 20 * random.gamma(2, 0.5, len(table))).astype(float)
    table.loc[random.random(len(table)) < unknown, "flow"] = np.nan
    inputs = {"origins": starts, "origin_id": "id", "origin_mass": "mass", "origin_period": "period"}
    if not same:
        inputs |= {"destinations": ends, "destination_id": "id", "destination_mass": "mass"}
        inputs |= {"destination_period": "period"}
    inputs |= {"flows": table, "flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow"}
    inputs |= {"flow_period": "period", "cost_origin": "origin", "cost_destination": "destination"}
    inputs |= {"cost_value": "cost", "cost_fields": ["link"], "destination_fields": ["score"]}
    if kind == "fixed":
        inputs["costs"] = table.drop_duplicates(["origin", "destination"]).drop(columns="period")
    else:
        inputs |= {"costs": table, "cost_period": "period"}
    return table.dropna().reset_index(drop=True), FlowData(**inputs | keywords)


def regressors(table, sides, decay, local=None):
    """The columns of a gravity model under FlowSim's names, with a dummy for each place and period of ``sides``."""
    columns = {} if sides else {"intercept": 1.0}
    if "origin" not in sides:
        columns["origin:mass"] = np.log(table["mass_o"])
    if "destination" not in sides:
        columns |= {"destination:mass": np.log(table["mass_d"]), "destination:score": table["score_d"]}
    if decay != "exponential":
        columns["log_distance"] = np.log(table["cost"])
    if decay != "power":
        columns["distance"] = table["cost"]
    if table["own"].any():
        columns["intrazonal"] = table["own"]
    columns["pair:link"] = table["link"]
    if local:
        shared = columns.pop("distance" if decay == "exponential" else "log_distance")
        columns |= {f"decay {place}": shared * (table[local] == place) for place in sorted(set(table[local]))}
    for count, side in enumerate(sides):
        for period, rows in table.groupby("period"):
            for place in sorted(set(rows[side]))[count:]:
                columns[f"{side} {place} {period}"] = (table[side] == place) & (table["period"] == period)
    return pd.DataFrame(columns).astype(float)
