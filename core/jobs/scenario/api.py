"""``scenario``: what changes when places open, close, move or grow, or costs change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ...data import SIDES, Predictor, Snapshot
from ...errors import InputError
from ...inputs import Geography
from ...inputs.keywords import NOTATION, TABLES, given_among
from ...intervals.bounds import check_level
from ...modelfile.saved import Savable, SavedModel, as_saved
from ...options import MAX_LINES, NEW_SITES, check_choice, check_whole, checks_keywords
from ...runtime import log, steps
from ...whatif.edits import open_places
from ...whatif.pivot import IncrementalFlows
from ...whatif.totals import given_totals, scale_to_totals, sides_with_totals
from ...wording import Topic, without_topic
from ..shared.baseline import baseline_flows, closure_notes, source_of
from .result import ScenarioResult

# Pull never favours a farther site, so it is preferred unless its error is more than this many times the model's.
MAX_PULL_ERROR_RATIO = 1.25

_FOR_EVERY_TABLE = (*NOTATION, "table_crs", "trusted_places")


@checks_keywords
def scenario(
    model: str | PathLike[str] | Savable,
    *,
    close: str | float | Iterable[str | float] | None = None,
    period: int | float | str | date | None = None,
    pivot: bool = False,
    level: float = 0.9,
    new_sites: str = "auto",
    origins: pd.DataFrame | None = None,
    origin_id: str | Sequence[str] | None = None,
    origin_mass: str | None = None,
    origin_fields: str | Sequence[str] | None = None,
    origin_period: str | None = None,
    origin_total: str | None = None,
    destinations: pd.DataFrame | None = None,
    destination_id: str | Sequence[str] | None = None,
    destination_mass: str | None = None,
    destination_fields: str | Sequence[str] | None = None,
    destination_period: str | None = None,
    destination_remote: str | None = None,
    destination_capacity: str | None = None,
    destination_total: str | None = None,
    costs: pd.DataFrame | None = None,
    cost_origin: str | Sequence[str] | None = None,
    cost_destination: str | Sequence[str] | None = None,
    cost_value: str | None = None,
    cost_fields: str | Sequence[str] | None = None,
    cost_period: str | None = None,
    base_origins: pd.DataFrame | None = None,
    base_destinations: pd.DataFrame | None = None,
    base_costs: pd.DataFrame | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
    no_route: str | float | Sequence[float] | None = None,
    cost_direction: str = "auto",
    max_lines: int = MAX_LINES,
) -> Scenario:
    """Show who gains and who loses when places open, close, move or grow, or when costs change.

    This is pivot-point forecasting. The baseline is what ``predict`` gives for the unedited places. Each pair keeps its
    baseline flow, times the change in its destination's pull, and each origin's flows are then scaled to its total. A
    destination's pull is how attractive it is to an origin: mass ** α × cost ** β, with α and β from the model file.
    An origin's total changes in proportion to its mass.

    Parameters
    ----------
    model : str, path, Comparison, Allocation or SavedModel
        A ``.flowsim`` file, or the result of ``compare``, ``allocate`` or ``load_model``.
    close : id, list of ids or str, optional
        The destinations to close. Text may hold several ids with commas between them.
    period : int, float, str or date, optional
        The period of both the baseline and the scenario. By default it is the one after the last observed.
    pivot : bool
        Take the last observed flows, grown with the masses, as the baseline instead of the model's forecast.
    level : float
        The share of outcomes that should fall in the range of a new place's total.
    new_sites : {"auto", "pull", "model"}
        What gives a new destination its share. ``auto`` takes its pull, unless the model did clearly better on held-out
        destinations.
    origins, destinations, costs : DataFrame or GeoDataFrame, optional
        The whole edited table. Places are matched with the baseline's by id, so a new id opens a place, and a missing
        id or a mass of zero closes one.
    origin_id, origin_mass, origin_fields, origin_period : str, optional
        The fields of ``origins``, as for ``FlowData``. Give one only if its name differs from the model's.
    destination_id, destination_mass, destination_fields, destination_period, destination_remote : str, optional
        The same for ``destinations``.
    destination_capacity : str, optional
        The field with the most flow that each destination can take. An empty value is no limit. What overflows moves on
        to the origin's other destinations. If the model has no capacities, these hold for the baseline too.
    cost_origin, cost_destination, cost_value, cost_fields, cost_period : str, optional
        The same for ``costs``.
    origin_total, destination_total : str, optional
        A field with each place's total, which the scenario's flows must meet. The baseline's are not scaled.
    base_origins, base_destinations, base_costs : DataFrame or GeoDataFrame, optional
        The baseline's tables, in place of the model's own. The field names above hold for them too.
    table_crs, no_route, cost_direction : optional
        As for ``FlowData``. By default they are the model's.
    trusted_places : id, list of ids or "all", optional
        New or moved places whose positions and costs are real, however far out.
    decimal_mark : {"auto", "point", "comma"}
        How to read numbers that are stored as text.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it. "auto" is as in the model.
    max_lines : int
        How many of the largest pairs the result's ``lines`` holds.

    Returns
    -------
    Scenario
        Its tables ``lines``, ``pairs``, ``origin_totals`` and ``destination_totals`` have the columns ``baseline``,
        ``predicted`` and ``change``. Its ``differences`` list the edits that were found.

    Examples
    --------
    A town of 120 people has two shops at the same distance, one with three times the floor area of the other. If the
    small one grows as large, they share the town equally.

    >>> import pandas as pd
    >>> from flowsim.core import allocate, scenario
    >>> town = pd.DataFrame({"id": ["A"], "people": [120], "lon": [0.0], "lat": [0.0]})
    >>> shops = pd.DataFrame({"id": ["East", "West"], "floor": [300, 100], "lon": [0.01, -0.01], "lat": [0.0, 0.0]})
    >>> huff = allocate(origins=town, origin_id="id", origin_mass="people",
    ...                 destinations=shops, destination_mass="floor", decay_value=2)
    >>> result = scenario(huff, destinations=shops.assign(floor=300))
    >>> result.differences
    ['1 destination with another floor: West (100 to 300).']
    >>> result.destination_totals[["id", "baseline", "predicted", "change"]].round(1)
         id  baseline  predicted  change
    0  East      90.0       60.0   -30.0
    1  West      30.0       60.0    30.0
    >>> scenario(huff, close="East")
    <Scenario: 1 origin, 2 destinations; 1 destination closed: East.>
    """
    tables = given_among(locals(), TABLES)
    check_choice("new_sites", new_sites, NEW_SITES)
    check_level(level)
    check_whole("max_lines", max_lines, 1)
    saved = as_saved(model)
    base_tables = {"origins": base_origins, "destinations": base_destinations, "costs": base_costs}
    base, edited = _geographies(saved.geography, base_tables, tables)
    period = base.timeline.respelt(period, date_order)
    before, after = base.snapshot(period), edited.snapshot(period)
    if any(table is not None for table in base_tables.values()):
        saved.geography.check_scale(before)
    notes = list(dict.fromkeys([*base.notes, *edited.notes, *closure_notes(saved, before)]))
    after, notes = _with_closures(before, after, _listed_closures(close, base, edited), notes)
    by_pull, rule_note = _new_site_rule(saved, new_sites)
    source = source_of(saved, before, pivot, places_given=base_origins is not None or base_destinations is not None)
    notes += source.notes
    log(f"Predicting the baseline with {source.name}")
    with steps(1, 1) as next_step:
        before, baseline = baseline_flows(saved, before, source)
        incremental = IncrementalFlows(
            saved.model, saved.pull_model, before, baseline, saved.without_flow(before), after, by_pull=by_pull
        )
        if rule_note and incremental.edits.destinations.new.any():
            notes.append(rule_note)
        flows: Predictor = incremental.predicted
        if totals := given_totals(edited, incremental.snapshot, period, sides_with_totals(tables)):
            flows = scale_to_totals(incremental.snapshot, flows, incremental.pull, totals, notes)
        next_step()
        return Scenario(saved, incremental, flows, list(totals), level, source, max_lines, notes)


def _new_site_rule(saved: SavedModel, new_sites: str) -> tuple[bool, str]:
    """Whether new destinations are placed by their pull and not by the model, and a note on that."""
    if saved.last is None and new_sites != "pull":
        return False, ""  # An allocation shares flow out by pull already.
    tests = saved.interval_errors.new_sites_by_pull, saved.interval_errors.new_places.get("destination")
    pull_error, model_error = (None if test is None else test.total_error.get("destination") for test in tests)
    by_pull, evidence = new_sites != "model", ""
    if model_error is not None and new_sites == "auto":
        by_pull = pull_error is not None and pull_error <= MAX_PULL_ERROR_RATIO * model_error
    if pull_error is not None and model_error is not None:
        evidence = (
            f" Held-out destinations' totals were off by {pull_error:.0%} by pull, and by {model_error:.0%} by "
            f"{saved.name}."
        )
    if by_pull:
        return True, f"A new destination gets the share of its pull, so a nearer one never draws less.{evidence}"
    return False, (
        f"A new destination gets the share that {saved.name} gives it, which may favour a farther spot over a nearer "
        f"one. NEW_SITES=pull rules that out.{evidence}"
    )


def _geographies(own: Geography, base_tables: dict[str, Any], keywords: dict[str, Any]) -> tuple[Geography, Geography]:
    """The baseline's places and costs, and the edited ones, from the model's ``own``.

    A keyword that names a field holds for the baseline's table and the edited one alike, whichever of them are given.
    The totals to meet are the scenario's alone.
    """

    def applies_to(tables: dict[str, Any], keyword: str) -> bool:
        table = "costs" if keyword == "no_route" else keyword.split("_")[0] + "s"  # origin_mass belongs to origins
        in_origins = table == "destinations" and own.one_layer and tables.get("origins") is not None
        return keyword in _FOR_EVERY_TABLE or tables.get(table) is not None or in_origins

    for_base = [name for name in keywords if applies_to(base_tables, name) and not name.endswith("_total")]
    for_edit = [name for name in keywords if name not in for_base or applies_to(keywords, name)]
    base = own.edited(**base_tables, **given_among(keywords, for_base))
    return base, base.edited(**given_among(keywords, for_edit))


def _listed_closures(close: Any, base: Geography, edited: Geography) -> np.ndarray:
    """Which of the edited destinations ``close`` lists. One that was deleted from them as well is closed already."""
    if close is None or (isinstance(close, str) and not close.strip()):
        return np.zeros(edited.shape[1], bool)
    ids = list(close) if isinstance(close, Iterable) and not isinstance(close, str) else [close]
    if isinstance(close, str):
        # An id may itself hold a comma. But "1,200" is two ids, even if there is a destination 1200.
        is_an_id = any(geography.destinations.find(ids)[0] >= 0 for geography in (base, edited))
        if not is_an_id or close.replace(",", "").isdigit():
            ids = [part.strip() for part in close.replace(";", ",").split(",") if part.strip()]
    deleted = (edited.destinations.find(ids) < 0) & (base.destinations.find(ids) >= 0)
    return edited.pick("destination", [each for each, gone in zip(ids, deleted, strict=True) if not gone], "CLOSE")


def _with_closures(
    before: Snapshot, after: Snapshot, listed: np.ndarray, notes: list[str]
) -> tuple[Snapshot, list[str]]:
    """``after`` without the ``listed`` destinations and the places whose mass was set to zero, and the notes so far."""
    zeroed = {}
    for side in SIDES:
        old, new = before.side(side), after.side(side)
        old_mass = new.align(old.keys, np.where(old.exists, old.raw_mass, np.nan))
        zeroed[side] = new.exists & (new.raw_mass == 0) & (old_mass != 0)
        if (absent := ~open_places(after, side) & (new.among(old.keys) < 0)).any():
            notes.append(f"The new {side} {new.names(absent)} has no row for {after.period}, so it is not opened.")
        if (new_and_zero := zeroed[side] & (new.align(old.keys, old.exists, 0) == 0)).any():
            notes.append(f"The new {side} {new.names(new_and_zero)} has a mass of zero, so it is not opened.")
        if zeroed[side].any():
            # A fit lets the median stand in for a zero mass, and says so. A scenario does not.
            notes = without_topic(notes, Topic.MEDIAN_MASS)
    after = after.without(zeroed["origin"], zeroed["destination"] | listed)
    if not after.destinations.exists.any():
        raise InputError("The scenario closes every destination. Leave at least one open.")
    return after, notes


class Scenario(ScenarioResult):
    """The result of ``scenario``. ``total()`` and ``mean_distance()`` sum it up, and take ``"baseline"`` too.

    Attributes
    ----------
    differences : list of str
        The edits that were found. Check that they are the ones you meant.
    lines : DataFrame
        The ``max_lines`` pairs that change most: ``origin``, ``destination``, ``period``, ``distance``, ``baseline``,
        ``predicted`` and ``change``, and the positions of their ends.
    pairs : DataFrame
        The same for every pair in reach before or after, without positions. ``pair_chunks()`` gives it in pieces.
    origin_totals, destination_totals : DataFrame
        Each place's ``id``, ``baseline``, ``predicted``, ``change``, ``change_percent``, ``baseline_distance``,
        ``predicted_distance`` and ``status``. A new place also has ``lower`` and ``upper``.
    period : int, float, str or None
        The period of both the baseline and the scenario.
    notes, warnings : list of str
        What the run found and handled, and reasons to doubt its result.
    """

    def report(self, path: str | PathLike[str], command: str | None = None) -> None:
        """Write the HTML report. ``command`` is the command line that repeats the run."""
        from .report import scenario_report

        scenario_report(self, path, command)
