"""Three-way PPML beside fereg and pyfixest: effects for origin and period, destination and period, and pair.

As in ``gravity``, FlowSim's time includes joining its tables, and a peer starts from its finished table. Both
directions share a pair effect, and errors are clustered by it. ``GRAVITY_CASES`` and ``GRAVITY_PEERS`` narrow this run
too.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.gravity import LIMITS, PEERS, is_chosen
from benchmarks.harness import REAL_DATA, call, peer_python, table, timed

TRADE = {"trade, every fourth year": 4, "trade, every year": 1}
SYNTHETIC = {"30 synthetic places": (30, 3), "400 synthetic places": (400, 10)}  # with their numbers of periods


def pairs(case: str) -> pd.DataFrame:
    """A row for every pair and period."""
    if case in TRADE:
        flows, costs = (pd.read_csv(REAL_DATA / "world_trade" / name) for name in ("flows.csv.gz", "pairs.csv.gz"))
        return flows.merge(costs).query(f"(period - 1986) % {TRADE[case]} == 0")
    (size, periods), rng = SYNTHETIC[case], np.random.default_rng(0)
    t, i, j = np.indices((periods, size, size)).reshape(3, -1)
    x, y, *effects = rng.normal(size=(2 + 2 * periods, size))
    km, signed = 5 + 100 * np.hypot(x[i] - x[j], y[i] - y[j]), rng.integers(4 * periods, size=(size, size))
    rta, places = 1.0 * (t >= signed[i, j]), np.array(effects)
    expected = 1e4 * np.exp(0.5 * (places[t, i] + places[periods + t, j] + rta)) / km**2
    flow = rng.poisson(expected * rng.gamma(3, 1 / 3, signed.shape)[i, j])
    return pd.DataFrame({"origin": i, "destination": j, "period": t, "flow": flow, "distance_km": km, "rta": rta})


def flowsim(case: str) -> dict[str, Any]:
    from flowsim.core import FlowData, Gravity

    def fit(rows: pd.DataFrame) -> Any:
        inputs = {"origins": pd.DataFrame({"id": rows["origin"].unique()}), "origin_id": "id", "costs": rows}
        inputs |= {f"{kind}_{end}": end for kind in ("flow", "cost") for end in ("origin", "destination", "period")}
        flows = rows[["origin", "destination", "period", "flow"]]
        data = FlowData(**inputs, flows=flows, flow_value="flow", cost_value="distance_km", cost_fields="rta")
        return Gravity("doubly", pair_effects=True).fit(data).coefficients_.iloc[-1]

    fit(pairs("30 synthetic places"))
    rows = pairs(case)
    with timed():
        found = fit(rows)
    return {"Estimate": found["estimate"], "Standard error": found["std_error"]}


def peer(tool: str, case: str) -> dict[str, Any]:
    def ready(rows: pd.DataFrame) -> pd.DataFrame:
        ends = np.sort(rows[["origin", "destination"]].to_numpy(), axis=1)
        sets = {"sends": ["origin", "period"], "draws": ["destination", "period"], "pair": list(ends.T)}
        return rows[["flow", "rta"]].assign(**{name: rows.groupby(by).ngroup() for name, by in sets.items()})

    def fit(rows: pd.DataFrame) -> Any:
        lean = {"copy_data": False, "store_data": False, "lean": True}
        return __import__(tool).fepois("flow ~ rta | sends + draws + pair", rows, vcov={"CRV1": "pair"}, **lean)

    fit(ready(pairs("30 synthetic places")))
    rows = ready(pairs(case))
    with timed():
        model = fit(rows)
    return {"Estimate": model.coef().iloc[0], "Standard error": model.se().iloc[0]}


def main() -> None:
    found = []
    for case in [*(TRADE if (REAL_DATA / "world_trade").exists() else ()), "400 synthetic places"]:
        if not is_chosen("GRAVITY_CASES", case):
            continue
        runs = {"FlowSim": call(flowsim, case, **LIMITS)}
        for tool in ("fereg", "pyfixest"):
            if is_chosen("GRAVITY_PEERS", tool):
                runs[tool] = call(peer, tool, case, python=peer_python("gravity", *PEERS), **LIMITS)
        for tool, run in runs.items():
            ratio = {"Time ratio": run.seconds / runs["FlowSim"].seconds}
            found.append({"Case": case, "Tool": tool, **run.cells(), **run.result, **ratio})
    table("Three-way PPML", found)
