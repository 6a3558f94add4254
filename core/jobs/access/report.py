"""The report of ``accessibility``."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...report.items import Bullets, Figure, Section, Table, Tile, Trust
from ...report.maps import Backdrop
from ...report.page import Page
from ...report.palette import TOO_HIGH, TOO_LOW
from ...report.provenance import provenance
from ...report.text import about, about_total, fixed, named, percent, sentence_case
from ...wording import amount, counted
from ..shared.flow_report import MAX_ROWS, backdrop_of, frame_table, largest_rows, map_of
from ..shared.group_report import group_findings, group_section
from ..shared.groups import GroupComparison
from ..shared.names import labelled_table
from .result import FLOATING, AccessResult

WORSE, BETTER = TOO_HIGH, TOO_LOW
# A rate is given per 1, per 1,000 or per million of demand: the first for which its mean reaches MIN_RATE.
MIN_RATE, MAX_RATE_BASE = 0.1, 1e6
MAX_NAMED, MAX_LISTED = 2, 5  # origins in a sentence, and in the table of the first page
TENTH = 0.1
# The headline is about the worst served if this share of demand is beyond the catchment, or else if a tenth has less
# than this share of the mean.
MANY_BEYOND, FAR_BELOW = 0.05, 0.9
_ACCESS_FIELDS = ("access", "before", "change", "mean", "mean_before")
METHOD_TEXT = {
    "2sfca": "Each destination's supply is shared among all the demand that can reach it, and an origin's access is "
    "the sum of its shares. This is the two-step floating catchment area method.",
    "3sfca": "Each origin divides its demand among the destinations that it can reach. Each destination's supply is "
    "shared among the demand that comes to it, and an origin's access is the sum of its shares. This is the three-step "
    "floating catchment area method.",
    "hansen": "An origin's access is the sum of the supply that it can reach, whoever else uses it. This is Hansen's "
    "potential.",
    "cumulative": "An origin's access is the sum of the supply that it can reach, whoever else uses it.",
    "nearest": "An origin's access is the distance to its nearest destination that has any supply, so less is better.",
}


class _Shown(NamedTuple):
    """A result's tables with access as a rate that is easy to read, such as doctors per 1,000 residents."""

    origins: pd.DataFrame
    by_group: GroupComparison  # Its measure has the unit, in the user's own names of fields.
    rate_base: float
    demand_name: str

    @classmethod
    def of(cls, result: AccessResult) -> "_Shown":
        # FLOW_UNIT is a plural, so it cannot follow "per" alone.
        base = 1000.0 if result.method in FLOATING and result.snapshot.flow_unit else 1.0
        while result.method in FLOATING and 0 < result.mean * base < MIN_RATE and base < MAX_RATE_BASE:
            base *= 1000
        supply, demand = (
            result.snapshot.destinations.mass_name or "destinations",
            result.snapshot.flow_unit or result.snapshot.origins.mass_name,
        )
        if result.method in FLOATING:
            unit = f"{supply} per {'unit of' if base == 1 else f'{base:,.0f}'} {demand or 'demand'}"
        else:
            unit = f"{supply} in reach" if result.weights.curve is None else f"weighted {supply}"

        def scaled(table: pd.DataFrame) -> pd.DataFrame:
            return table.assign(**{name: table[name] * base for name in _ACCESS_FIELDS if name in table})

        by_group = result.by_group
        measure = by_group.measure._replace(unit=by_group.measure.unit or unit)
        return cls(
            scaled(labelled_table(result.origins)),
            by_group._replace(measure=measure, table=scaled(by_group.table)),
            base,
            result.snapshot.flow_unit or "demand",
        )

    @property
    def has_change(self) -> bool:
        return "change" in self.origins

    @property
    def better(self) -> int:
        """The sign of a change for the better."""
        return 1 if self.by_group.measure.higher_is_better else -1

    @property
    def worst(self) -> pd.DataFrame:
        """The origins with any demand, the worst served first."""
        origins = self.origins[self.origins["demand"] > 0]
        return origins.sort_values(["access", "demand"], ascending=[self.better > 0, False], na_position="first")

    @property
    def tenths(self) -> np.ndarray | None:
        """The values of access that a tenth of the demand is under, and that a tenth is over."""
        origins = self.origins.dropna(subset="access").sort_values("access")
        if not origins["demand"].any():
            return None
        share = origins["demand"].cumsum() / origins["demand"].sum()
        return np.asarray(origins["access"].to_numpy()[np.searchsorted(share, [TENTH, 1 - TENTH])])

    @property
    def notable(self) -> pd.DataFrame:
        """The origins that the first page names: those that change most, or else are served worst."""
        return (largest_rows(self.worst, "change") if self.has_change else self.worst).head(MAX_LISTED)


def access_report(result: AccessResult, command: str | None) -> Page:
    """The mean and its spread, then the groups, the origins that fare worst, and the method."""
    shown = _Shown.of(result)
    settings = {"Method": result.method, "Within": shown.by_group.measure.limit or "no limit"}
    spread = [_differences(result), _losers(shown)] if shown.has_change else _tenths(shown)
    sections = [group_section(shown.by_group), _origins(shown), _method(result, shown)]
    return Page(
        kind="Accessibility report",
        subject=result.subject,
        headline=_headline(shown),
        trust=_trust(result, shown),
        table=_table(shown),
        summary=[_meaning(result), *spread, *_beyond(result, shown), _who(shown), *group_findings(shown.by_group)],
        figure=_map(shown, backdrop_of(result.snapshot.origins, result.snapshot.destinations)),
        tiles=_tiles(shown),
        cautions=result.warnings,
        sections=[*sections, provenance(command, settings)],
    )


def _headline(shown: _Shown) -> str:
    measure, overall = shown.by_group.measure, shown.by_group.overall
    if np.isnan(overall["mean"]):
        return "No origin has a destination in reach" + " both before and after the change" * shown.has_change
    subject, now = f"The mean {measure.name}", f"{about(overall['mean'], 3)} {measure.unit}"
    if not shown.has_change:
        return _shortfall(shown) or f"{subject} is {now}"
    if not overall["change"]:
        return f"{subject} stays at {now}"
    return f"{subject} {'rises' if overall['change'] > 0 else 'falls'} by {about(abs(overall['change']))}, to {now}"


def _shortfall(shown: _Shown) -> str:
    """A headline on those who fare worst, if they fare much worse than the rest."""
    overall, demand, limit = shown.by_group.overall, shown.demand_name, shown.by_group.measure.limit
    if overall.get("beyond", 0) >= MANY_BEYOND:
        return f"There is no destination within {limit} for {percent(overall['beyond'])} of {demand}"
    if shown.better < 0 or shown.tenths is None or not 0 < shown.tenths[0] < FAR_BELOW * overall["mean"]:
        return ""
    share = percent(shown.tenths[0] / overall["mean"])
    return f"The worst-served tenth of {demand} has at most {share} of the average access"


def _meaning(result: AccessResult) -> str:
    if result.method == "nearest":
        return ""
    shared = ", shared with everyone else who can reach it" if result.method in FLOATING else ""
    return f"Access is the supply that people can reach from where they are{shared}."


def _who(shown: _Shown) -> str:
    if shown.notable.empty:
        return ""
    names = named(shown.notable["id"][:MAX_NAMED])
    return f"The change is greatest at {names}." if shown.has_change else f"Among the worst served: {names}."


def _trust(result: AccessResult, shown: _Shown) -> Trust:
    """Nothing is predicted, so the doubts are about what was assumed."""
    reasons = ["It shows what is on offer, and was not checked against where people really go."]
    if shown.by_group.measure.limit and result.method != "nearest":
        reasons.append(
            f"It assumes that nobody goes beyond {shown.by_group.measure.limit}. Another limit gives other figures."
        )
    if result.snapshot.travel_costs.costs is None:
        reasons.append("Distances are straight lines, so rivers and slow roads are missed.")
    reasons.append("Places outside the layers are not counted, so values near the edge of the area are less sure.")
    return Trust("A measurement, under stated assumptions", reasons)


def _table(shown: _Shown) -> Table:
    places = shown.notable
    demand = [about_total(value) for value in places["demand"]]
    columns = {"Origin": [named([name]) for name in places["id"]], sentence_case(shown.demand_name): demand}
    columns["Access"] = [about(value, 3) for value in places["access"]]
    if shown.has_change:
        columns["Change"] = [about(value, signed=True) for value in places["change"]]
    title = "Where it changes most" if shown.has_change else "The worst served"
    return Table(list(columns), list(zip(*columns.values())), title, f"Access is in {shown.by_group.measure.unit}.")


def _tenths(shown: _Shown) -> list[str]:
    """A sentence on the tenths of demand that fare worst and best."""
    if shown.tenths is None:
        return []
    (low, high), unit = map(about, shown.tenths), shown.by_group.measure.unit
    worst, best = (f"{low} {unit} or less", f"{high} or more")
    if shown.better < 0:
        worst, best = f"{high} {unit} or more to go", f"{low} {unit} or less"
    return [f"The worst-served tenth of {shown.demand_name} has {worst}, and the best-served tenth has {best}."]


def _differences(result: AccessResult) -> str:
    """A sentence on the supply before and after, by which the user can check the change."""
    before, after = (
        f"{amount(state.supply.sum())} at {counted(int((state.supply > 0).sum()), 'destination')}"
        for state in (result.base or result.state, result.state)
    )
    return f"The supply was {before}, and is now {after}."


def _losers(shown: _Shown) -> str:
    """A sentence on how much demand loses and gains. No destination in reach is worse than any distance."""
    origins = shown.origins
    cut_off = origins["before"].isna().astype(int) - origins["access"].isna()
    gain = (shown.better * origins["change"]).fillna(cut_off)
    worse, better = (percent(np.average(which, weights=origins["demand"])) for which in (gain < 0, gain > 0))
    return f"Of all demand, {worse} is served worse than before, and {better} better."


def _beyond(result: AccessResult, shown: _Shown) -> list[str]:
    """A sentence on the demand with no destination in its catchment."""
    limit, origins = shown.by_group.measure.limit, shown.origins
    if not limit:
        return []
    if not (share := shown.by_group.overall["beyond"]):
        return [f"All demand has a destination within {limit}."]
    demand = about_total(origins.loc[origins["beyond"], "demand"].sum())
    if unit := result.snapshot.flow_unit:
        return [f"{demand} {unit}, or {percent(share)} of all, have no destination within {limit}."]
    return [f"A demand of {demand}, or {percent(share)} of all, has no destination within {limit}."]


def _tiles(shown: _Shown) -> list[Tile]:
    measure, overall = shown.by_group.measure, shown.by_group.overall

    def tile(name: str, text_of: Callable[[float], str], label: str, detail: str = "") -> Tile:
        was = f"from {text_of(overall[f'{name}_before'])}" if shown.has_change else detail
        return Tile(text_of(overall[name]), label, was)

    beyond = [tile("beyond", percent, f"of {shown.demand_name} beyond {measure.limit}")] if measure.limit else []
    gini = tile(
        "gini",
        lambda value: fixed(value, 3 if shown.has_change else 2),
        "inequality (Gini coefficient)",
        "0 if all fare alike, and at most 1",
    )
    return [tile("mean", lambda value: about(value, 3), measure.unit, "the mean, weighted by demand"), *beyond, gini]


def _map(shown: _Shown, backdrop: Backdrop) -> Figure:
    """Each origin's change, or else how far it lies from the mean."""
    origins, title, (worse, better) = shown.origins, "Origins that lose and gain", ("Loses", "Gains")
    if not shown.has_change:
        title, (worse, better) = "Origins against the mean", ("Served worse", "Served better")
        origins = origins.assign(change=origins["access"] - shown.by_group.overall["mean"])
    labels, colours = ((better, worse), (BETTER, WORSE)) if shown.better < 0 else ((worse, better), (WORSE, BETTER))
    chart = map_of(origins, "change", labels, colours, backdrop, shown.notable["id"], unit=shown.by_group.measure.unit)
    caption = "" if shown.has_change else "A circle shows how far an origin's access is from the mean."
    return Figure(title, chart, caption, name="map")


def _origins(shown: _Shown) -> Section:
    origins = shown.worst.drop(columns="beyond", errors="ignore")
    tables = {"The origins that are served worst": origins.head(MAX_ROWS)}
    for verb, sign in (("lose", -shown.better), ("gain", shown.better)) if shown.has_change else ():
        tables[f"The origins that {verb} most"] = largest_rows(origins[sign * origins["change"] > 0], "change")
    caption = f"Access is in {shown.by_group.measure.unit}."
    return Section("Origins", [frame_table(table, title, caption) for title, table in tables.items()])


def _method(result: AccessResult, shown: _Shown) -> Section:
    weights, text = result.weights, [METHOD_TEXT[result.method]]
    if weights.within is not None and result.method != "nearest":
        text.append(f"An origin can reach the destinations within {shown.by_group.measure.limit}.")
    if weights.curve is not None:
        text.append(f"Farther ones count for less. The weight is {weights.words(result.unit)}.")
    if shown.rate_base > 1:
        text.append(f"This report gives access for a demand of {shown.rate_base:,.0f}, and the output layers for 1.")
    return Section("How this was worked out", [" ".join(text), Bullets(result.notes)])
