"""Scenarios against real openings and closures, and against extensions of a synthetic railway."""

import sys
import time
from collections.abc import Iterator

from .datasets import inputs, read
from .harness import REAL_DATA, ROOT, table

FIELDS = {"flow_origin": "origin", "flow_destination": "destination", "flow_value": "flow", "flow_period": "period"}
BANDS = {"edinburgh_bikes": (0.15, 0.25, 0.35, 0.5, 0.8)}  # km
CENTRES = (0, 4, 12, 30)  # how much denser the synthetic railway's city centre is than its suburbs


def cases() -> Iterator[tuple[str, dict]]:
    """Each data set's name and its keywords of ``FlowData``."""
    sys.path.append(str(ROOT / "tests" / "support"))
    from railway import railway

    for centre in CENTRES:
        yield f"railway, centre {centre + 1} times as dense", railway([4, 8, 12, 16, 20], centre=centre)
    if not REAL_DATA.exists():
        print("Skipped the real data sets: they are not beside the checkout.")
        return
    for name in ("edinburgh_bikes", "bengaluru_metro"):
        yield name, {"origins": read(name, "zones"), "origin_id": "id", "flows": read(name, "flows"), **FIELDS}
    yield "chicago_high_schools", inputs("chicago_high_schools", forecast=True)


def main() -> None:
    from flowsim.core import FlowData, backtest

    rows = []
    for name, given in cases():
        data, start = FlowData(**given), time.process_time()
        result = backtest(data, bands=BANDS.get(name))
        seconds, errors = time.process_time() - start, result.errors.loc["nearest"]
        opened, last = result.events.query("kind == 'opened'"), result.trials[-1].substitution
        rows.append(
            {"Data": name, "Events": len(result.trials), "Places": len(result.events)}
            | {method: errors[method] / errors["no_change"] for method in ("predicted", "proportional", "noise")}
            | {"New places, predicted / observed": opened["predicted"].sum() / opened["observed"].sum()}
            | {"Last strength": last.strength, "reach": last.reach, "new demand": last.new_demand, "CPU s": seconds}
        )
        if name in BANDS:
            table(f"{name}: the effect on a neighbour", result.bands.to_dict("records"))
        if name == "bengaluru_metro":
            nearest = result.neighbours.nsmallest(4, "km").drop(columns=["event", "nearest", "_lon", "_lat"])
            table(f"{name}: the nearest stations", nearest.to_dict("records"))
    table("The error at the nearest places, as a share of that of no change", rows)
