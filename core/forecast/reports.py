"""The short reports of ``scenario`` and ``allocate``."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..data import SIDES
from ..report.maps import place_map
from ..report.page import Block, Bullets, Figure, Section, Table, Tile, provenance, write_page
from ..report.palette import ACCENT, TOO_HIGH, TOO_LOW
from ..report.text import counted, number, percent

if TYPE_CHECKING:
    from .allocation import Allocation
    from .results import Result
    from .scenarios import Scenario

ROWS = 10
LOSS, GAIN = TOO_HIGH, TOO_LOW


def scenario_report(result: Scenario, path: str | PathLike[str], command: str | None) -> None:
    """The differences found, then the largest changes, distances, origins left with nothing, and new sites."""
    destinations, origins = result.destination_totals, result.origin_totals
    unit, total = result.scene.separation.unit, result.total("baseline")
    gained, lost = (float(destinations["change"].clip(**{edge: 0}).abs().sum()) for edge in ("lower", "upper"))
    before, after = result.mean_distance("baseline"), result.mean_distance()
    stranded = result.stranded[result.shown("origin")]
    tiles = [
        Tile(
            number(min(gained, lost)),
            "moves to other destinations",
            f"{percent(min(gained, lost) / total if total else 0)} of all flow",
        ),
        Tile(
            number(result.total()),
            "flow in all",
            f"{number(_tidy(result.total() - total, total), signed=True)} against the baseline",
        ),
        Tile(
            f"{number(after)} {unit}",
            "mean trip",
            f"{number(_tidy(after - before, before), 2, signed=True)} from {number(before)}",
        ),
        Tile(f"{np.count_nonzero(stranded):,}", "origins left with nothing in reach"),
    ]
    changes = _largest(destinations, "change")
    columns = ["id", "status", "baseline", "predicted", "change", "change_percent"]
    trips = origins.assign(change=origins["predicted_distance"] - origins["baseline_distance"])
    trips = _largest(trips[trips["change"].abs() > 1e-9 * trips["baseline_distance"]], "change")
    changed = destinations["change"].to_numpy()
    baseline = (
        "the last observed flows, grown with the masses" if result.pivot else f"what {result.saved.name} predicts"
    )
    quotes = [result.intervals.quote(side) for side in SIDES]
    opened = destinations.loc[destinations["status"] == "opened", ["id", "predicted", "lower", "upper"]].dropna()
    ranges = [
        f"{name} should draw {number(flow)}; its {result.level * 100:g}% range is {number(lower)} to {number(upper)}."
        for name, flow, lower, upper in opened.head(3).itertuples(index=False)
    ]
    sections = [
        Section(
            "The largest changes",
            [
                _table(changes[columns], "Destinations"),
                _table(_largest(origins, "change")[columns], "Origins"),
                _table(_largest(result.lines, "change")[["origin", "destination", "distance", *columns[2:5]]], "Pairs"),
            ],
        ),
        Section(
            "Distance",
            [
                f"The mean trip goes from {number(before, 4)} to {number(after, 4)} {unit}.",
                _table(
                    trips[["id", "baseline_distance", "predicted_distance", "change"]],
                    f"Origins whose mean trip changes most, in {unit}",
                ),
            ],
        ),
        Section(
            "Origins with nothing in reach", [_table(origins.loc[stranded, ["id", "baseline"]], "Their flow is lost")]
        ),
        Section("New places", [block for side in SIDES[::-1] for block in _new_places(result, side)]),
        Section(
            "How this was worked out",
            [
                f"The baseline is {baseline}. A pair keeps its baseline, times the change in its destination's pull: "
                f"{result.saved.response.describe(unit)}. A pair with a new place gets the share that its pull or the "
                "model gives it. Each origin's flows are then scaled to its total, which follows its own mass. No "
                "destination has a limit on what it can take.",
                Bullets([note for note in result.notes if note not in quotes]),
            ],
        ),
        provenance(command, {"Model": result.saved.name, "Level": f"{result.level:g}"}),
    ]
    chart = place_map(
        *_positions(destinations), changed, ("Loses", "Gains"), ids=destinations["id"].to_numpy(), colours=(LOSS, GAIN)
    )
    write_page(
        path,
        kind="Scenario report",
        subject=_subject(result),
        headline=_headline(destinations, origins),
        lead=[*result.differences, *ranges] or ["No difference from the baseline was found."],
        figure=Figure("Destinations that gain and lose", chart if changed.any() else None),
        tiles=tiles,
        cautions=result.warnings,
        sections=sections,
    )


def _headline(destinations: pd.DataFrame, origins: pd.DataFrame) -> str:
    """The largest loss and the largest gain."""
    if not destinations["change"].any():
        return "Nothing changes" if not origins["change"].any() else "No destination's total changes"
    ranked = destinations.sort_values("change")
    ids, changes = ranked["id"].tolist(), ranked["change"].tolist()
    parts = [
        f"{ids[at]} {verb} {number(abs(changes[at]))}"
        for at, sign, verb in ((0, -1, "loses"), (-1, 1, "gains"))
        if changes[at] * sign > 0
    ]
    return "Destination " + ", and ".join(parts)


def _new_places(result: Scenario, side: str) -> list[Block]:
    totals = result.origin_totals if side == "origin" else result.destination_totals
    new = totals.loc[totals["status"] == "opened", ["id", "predicted", "lower", "upper"]]
    return [_table(new, f"New {side}s, with a {result.level * 100:g}% range", result.intervals.quote(side))]


def allocation_report(result: Allocation, path: str | PathLike[str], command: str | None) -> None:
    """The formula, where its decay came from, and the destinations' totals."""
    model, fit, unit = result.model, result.fit, result.scene.separation.unit
    destinations = result.destination_totals
    top = _largest(destinations, "predicted")
    kept = {
        "none": "All flows together sum to the origins' masses",
        "production": "Each origin's flows sum to its mass",
        "attraction": "Each destination's flows sum to its mass",
        "doubly": "Each origin's and each destination's flows sum to its mass",
    }[model.constraint] + ("." if fit is None else f", times {number(model.scale)}.")
    decay = (
        f"exp({number(model.decay_value)} × {unit})"
        if model.decay == "exponential"
        else f"distance^{number(model.decay_value)}"
    )
    pull = decay if model.constraint in ("attraction", "doubly") else f"mass^{number(model.mass_exponent)} × {decay}"
    formula = f"A destination's pull is {pull}."
    tiles = [Tile(number(result.total()), "flow in all"), Tile(f"{number(result.mean_distance())} {unit}", "mean trip")]
    if model.method == "radiation":
        formula = "A destination's pull falls with the mass of the destinations that are nearer."
        basis = "The radiation model has nothing to fit, and no flow was observed, so nothing here was tested."
    elif fit is not None:
        tried = int(np.count_nonzero(~np.isnan(fit.left_out)))
        basis = (
            f"The decay, the mass exponent and the scale were fitted to the totals of "
            f"{counted(int(np.isfinite(fit.known).sum()), 'destination')}. With {tried:,} of them left out in "
            f"turn, their totals were off by {percent(fit.error)} on average. No single flow was tested."
        )
        tiles += [
            Tile(number(getattr(model, name)), label, f"standard error {number(fit.std_errors[name], 2)}")
            for name, label in (("decay_value", "decay"), ("mass_exponent", "mass exponent"))
        ] + [Tile(percent(fit.error), "leave-one-out error")]
    else:
        source = (
            "typed in" if result.target is None else f"chosen to give a mean trip of {number(result.target)} {unit}"
        )
        basis = f"The decay was {source}. No flow was observed, so nothing here was tested."
        tiles.append(Tile(number(model.decay_value), f"{model.decay} decay"))
    shown = top.assign(share=100 * top["share"]).rename(columns={"share": "share_percent"})
    blocks: list[Block] = [
        _table(shown, "The largest destinations"),
    ]
    if fit is not None:
        misses = destinations.assign(error=destinations["left_out"] - destinations["observed"])
        columns = ["id", "observed", "predicted", "left_out", "error"]
        caption = "Left out is the prediction of a fit without that destination's total."
        blocks.append(_table(_largest(misses, "error")[columns], "The largest leave-one-out errors", caption))
    chart = place_map(
        *_positions(destinations),
        destinations["predicted"].to_numpy(),
        ("", "Flow"),
        ids=destinations["id"].to_numpy(),
        colours=(ACCENT, ACCENT),
    )
    settings = {"Method": model.method, "Constraint": model.constraint}
    if model.method != "radiation":
        settings |= {
            "Decay": model.decay,
            "Decay value": f"{model.decay_value:.8g}",
            "Mass exponent": f"{model.mass_exponent:.8g}",
        }
    write_page(
        path,
        kind="Allocation report",
        subject=_subject(result),
        headline=f"Destination {top['id'].iloc[0]} draws the most: {percent(top['share'].iloc[0])} of all flow"
        if len(top)
        else "Nothing flows",
        lead=[f"{formula} {kept}", basis],
        figure=Figure("Flow to each destination", chart),
        tiles=tiles,
        cautions=result.warnings,
        sections=[
            Section("Destinations", blocks),
            Section("Notes", [Bullets(result.notes)]),
            provenance(command, settings),
        ],
    )


def _subject(result: Result) -> str:
    places = f"{counted(len(result.origin_totals), 'origin')}, {counted(len(result.destination_totals), 'destination')}"
    return places if result.period is None else f"{places}, period {result.period}"


def _positions(places: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return places["_lon"].to_numpy(), places["_lat"].to_numpy()


def _largest(table: pd.DataFrame, column: str) -> pd.DataFrame:
    size = table[column].abs()
    return table.loc[size[size > 0].nlargest(ROWS).index]


def _tidy(difference: float, of: float) -> float:
    return 0.0 if abs(difference) <= 1e-9 * of else difference


def _table(frame: pd.DataFrame, title: str, caption: str = "") -> Table:
    ids = {name: frame[name].astype(str) for name in ("id", "origin", "destination") if name in frame}
    named = frame.assign(**ids).rename(
        columns=lambda name: name if name[0] == "_" else name.replace("_percent", " %").replace("_", " ")
    )
    return Table.of(named, title, caption, signed=["change", "change %", "error"])
