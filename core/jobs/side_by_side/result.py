"""The table of a comparison of scenarios."""

import numpy as np
import pandas as pd

from ...errors import InputError
from ...wording import counted, listing
from ..shared.moves import fills_up
from .totals import RunTotals, mean_trip

SAME_BASELINE = 0.001  # Baselines that differ by less than this share of all flow are the same.
_NEGLIGIBLE = 1e-9  # A change below this share of all flow is rounding.


class SideBySideResult:
    """The table of several runs. ``ScenarioComparison`` adds the report, and lists the attributes."""

    def __init__(self, runs: dict[str, RunTotals], flow_unit: str | None, cost_unit: str | None) -> None:
        self.runs = runs
        self.flow_unit, self.cost_unit = flow_unit or self._unit("flow_unit"), cost_unit or self._unit("cost_unit")
        self.table = pd.DataFrame([{"scenario": name} | _row(run) for name, run in runs.items()])
        self.notes: list[str] = []
        self.warnings = self._baseline_warnings()
        if lacking := [name for name, run in runs.items() if run.origins is None]:
            self.notes.append(f"With no origin totals, the moved and the unserved flow of {listing(lacking)} is empty.")

    def __repr__(self) -> str:
        return f"<Comparison of {counted(len(self.runs), 'scenario')}: {', '.join(self.runs)}>"

    def by_destination(self, field: str) -> pd.DataFrame:
        """A field of the destinations, with a column for each run. It is NaN where a run has no such place."""
        return pd.DataFrame({name: run.destinations[field] for name, run in self.runs.items()})

    def _unit(self, field: str) -> str:
        """The unit that the runs' tables name, if any."""
        units = list(dict.fromkeys(unit for run in self.runs.values() for unit in run.destinations[field] if unit))
        if len(units) > 1:
            raise InputError(
                f"The scenarios differ in their {field}: {listing(units)}. Run them all on the same model, or give "
                f"{field.upper()} if those words mean the same."
            )
        return "".join(units)

    def _baseline_warnings(self) -> list[str]:
        baselines = self.by_destination("baseline").fillna(0)
        first = baselines.iloc[:, 0]
        gaps = baselines.sub(first, axis=0).abs().sum()
        if not (others := list(gaps.index[gaps > SAME_BASELINE * first.sum()])):
            return []
        return [
            f"The baseline of {listing(others)} is not that of {first.name}, so their changes are not comparable. Run "
            "every scenario on the same model, period and places."
        ]


def _row(run: RunTotals) -> dict[str, object]:
    """What one run changes. What needs the origins is NaN without them."""
    places, origins, moves = run.destinations, run.origins, run.moves()
    change = places["change"]
    noise, opened = _NEGLIGIBLE * places["baseline"].sum(), places[places["status"] == "opened"]
    before, after = mean_trip(places, "baseline"), mean_trip(places, "predicted")
    row: dict[str, object] = {
        status: ", ".join(places.loc[places["status"] == status, "name"]) for status in ("closed", "opened")
    }
    row |= {"total": places["predicted"].sum(), "total_change": change.sum() if abs(change.sum()) > noise else 0.0}
    row |= {"mean_distance": after, "mean_distance_change": after - before, "new_flow": opened["predicted"].sum()}
    row |= {
        "moved": moves.flow,
        "extra_distance": moves.longer,
        "farthest_nearest": np.nan if origins is None else origins.loc[origins["baseline"] > 0, "nearest"].max(),
        "unserved": np.nan if origins is None else origins["unserved"].sum(),
        "filled": int(fills_up(places).sum()),
    }
    of_others = change[~places["status"].isin(["closed", "opened"])]
    for kind, sizes in (("gain", of_others), ("loss", -of_others)):
        largest = sizes[sizes > noise].nlargest(1)
        row |= {f"largest_{kind}": largest.sum(), f"largest_{kind}_at": "".join(places.loc[largest.index, "name"])}
    return row
