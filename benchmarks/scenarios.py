"""A first closure on a loaded model, which has to build the baseline, against a second one, which reuses it."""

import time

from .datasets import inputs
from .harness import REAL_DATA, call, scratch, table

NAMES = ("chicago_high_schools", "nl_municipal_migration", "us_county_migration")


def save(name: str, path: str) -> None:
    from flowsim.core import FlowData, compare

    compare(FlowData(**inputs(name, forecast=False)), ["gravity_production"], validation="none").save(path)


def close_two(path: str) -> dict[str, float]:
    from flowsim.core import load_model, scenario

    model = load_model(path)
    places, seconds = model.geography.snapshot().destinations, []
    for place in places.ids[places.exists][:2]:
        start = time.perf_counter()
        scenario(model, close=[place]).destination_totals.sum(numeric_only=True)
        seconds.append(time.perf_counter() - start)
    return {"First (s)": seconds[0], "Second (s)": seconds[1], "Ratio": seconds[1] / seconds[0]}


def main() -> None:
    if not REAL_DATA.exists():
        print("Skipped: the real data sets are not beside the checkout.")
        return
    rows = []
    for name in NAMES:
        path = scratch("scenarios") / f"{name}.flowsim"
        call(save, name, path, runs=1)
        run = call(close_two, path)
        rows.append({"Data": name, **run.result, "Peak memory (MB)": run.failure or run.peak_mb})
    table("Two closures on one loaded model", rows)
