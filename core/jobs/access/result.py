"""Each origin's access, before and after any change, and how it is spread."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd

from ...report.text import exact, number
from ...runtime import in_steps, steps
from ...spatial.access import potential, three_step, two_step
from ...spatial.near_pairs import Reach, nearest
from ...wording import amount, counted, with_unit
from ..shared.groups import ROUNDING, Groups, Measure, Outcome, compare_groups
from .places import State
from .weights import LIMIT_SLACK, Weights

FLOATING = {"2sfca": two_step, "3sfca": three_step}
_LOST_SHARE = 1e-6  # Less of the supply than this is missing only by rounding.


class AccessResult:
    """The tables of ``accessibility``. ``Accessibility`` adds the report, and lists the attributes."""

    def __init__(
        self,
        method: str,
        weights: Weights,
        state: State,
        base: State | None,
        groups: Groups | None,
        notes: list[str],
        warnings: list[str],
    ) -> None:
        self.method, self.weights, self.state, self.base = method, weights, state, base
        self.snapshot, self.unit = state.snapshot, state.snapshot.travel_costs.unit
        self._groups, self.notes, self.warnings = groups, notes, warnings
        outcomes = in_steps(self._outcome, [state] if base is None else [state, base])
        # Both means are of the same origins. A closure that cuts off the farthest would otherwise look like a gain.
        self._has_values = np.isfinite([each.values for each in outcomes]).all(axis=0)
        self.after, *earlier = (each._replace(weights=each.demand * self._has_values) for each in outcomes)
        self.before = earlier[0] if earlier else None

        limit = "" if weights.within is None else f"{exact(weights.within)} {self.unit}"
        measure = Measure("access", higher_is_better=True, limit=limit)
        if method == "nearest":
            measure = Measure("distance to the nearest destination", self.unit, limit=limit)
        self.by_group = compare_groups(groups, self.snapshot.origins, measure, self.after, self.before)
        overall = self.by_group.overall
        self.mean, self.gini, self.beyond = (float(overall.get(name, np.nan)) for name in ("mean", "gini", "beyond"))
        self.warnings += self._doubts()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.subject}; a mean of {number(self.mean)} by {self.method}>"

    @property
    def subject(self) -> str:
        """The numbers of places and the period, in words."""
        origins, sites = int(self.snapshot.origins.exists.sum()), int((self.state.supply > 0).sum())
        places = f"{counted(origins, 'origin')}, {counted(sites, 'destination')}"
        return places if self.snapshot.period is None else f"{places}, period {self.snapshot.period}"

    def _outcome(self, state: State) -> Outcome:
        """The result for the places of a ``state``, in the order of this result's origins."""
        snapshot, within = state.snapshot, self.weights.within
        with steps(1, 0 if self.method == "nearest" else 9) as next_step:
            distance = nearest(snapshot, state.supply > 0)
            next_step()
            values = distance if self.method == "nearest" else self._index(state)

        def aligned(own: np.ndarray, new: float = np.nan) -> np.ndarray:
            return self.snapshot.origins.align(snapshot.origins.keys, own, new)

        beyond = None if within is None else ~(aligned(distance) <= within * LIMIT_SLACK)
        return Outcome(aligned(state.demand, 0.0), aligned(values), beyond)

    def _index(self, state: State) -> np.ndarray:
        # Only the three-step method counts a destination with no supply: it still takes its part of the demand.
        is_site = state.snapshot.destinations.exists if self.method == "3sfca" else state.supply > 0
        reach = Reach(state.snapshot, is_site)
        if self.method in FLOATING:
            return FLOATING[self.method](reach, self.weights, state.demand, state.supply)
        return potential(reach, "origin", self.weights, state.supply)

    def _doubts(self) -> list[str]:
        """Reasons to doubt the result, or to read it with care."""
        origins, (demand, values, *_) = self.snapshot.origins, self.after
        doubts = []
        if (cut_off := origins.exists & ~self._has_values).any():
            when = "" if self.before is None else " before or after the change"
            doubts.append(
                f"The origin {origins.names(cut_off)} has no destination in reach{when}, so that value is empty. Its "
                f"demand of {with_unit(demand[cut_off].sum(), self.snapshot.flow_unit)} is in no mean, which makes "
                "the means look better."
            )
        if self.method != "nearest" and not values.any():
            doubts.append(f"No origin has any access. Check the positions, and that WITHIN is in {self.unit}.")
        elif self.method in FLOATING:
            supply = self.state.supply.sum()
            if (unused := supply - (demand * values).sum()) > _LOST_SHARE * supply:
                doubts.append(f"A supply of {amount(unused)} has no demand in reach, so it counts for nobody.")
        if self.method in ("2sfca", "hansen", "cumulative") and self._is_even():
            doubts.append(f"Every origin has the same access. Check that WITHIN is in {self.unit}.")
        if self.before is not None and np.allclose(values, self.before.values, ROUNDING, 0, equal_nan=True):
            doubts.append("No origin's access changes. Check CLOSE and BASE_DESTINATIONS.")
        return doubts

    def _is_even(self) -> bool:
        """Whether several origins all have the same access, as when the catchment holds every place."""
        values = self.after.values[self.snapshot.origins.exists]
        return len(values) > 1 and bool(np.ptp(values) < ROUNDING * values.max())

    @cached_property
    def origins(self) -> pd.DataFrame:
        """A row for each origin."""
        places, after = self.snapshot.origins, self.after
        fields = {"id": places.ids, "access": after.values}
        if self.before is not None:
            change = after.values - self.before.values
            change[np.abs(change) <= ROUNDING * self.before.values] = 0.0
            fields |= {"before": self.before.values, "change": change}
        fields["demand"] = after.demand
        if after.beyond is not None:
            fields["beyond"] = after.beyond
        if (groups := self._groups) is not None:
            fields["group"] = np.array([*groups.labels, None], object)[places.align(groups.keys, groups.group, -1)]
        table = pd.DataFrame(fields | {"_lon": places.lon, "_lat": places.lat} | places.name_field())
        return table[places.exists].reset_index(drop=True)

    @property
    def groups(self) -> pd.DataFrame | None:
        """A row for each group of origins, if there are groups."""
        return None if self._groups is None else self.by_group.table
