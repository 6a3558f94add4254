"""``scenario``: what changes when places open, close, move or grow, or costs change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date
from os import PathLike

import pandas as pd

from ...errors import InputError
from ...inputs import Notation
from ...inputs.additions import Additions
from ...inputs.keywords import TABLES, given_among
from ...intervals.bounds import check_level
from ...modelfile.saved import Savable, SavedModel, as_saved
from ...options import MAX_LINES, PLACES_ARE, check_choice, check_whole, checks_keywords
from ...report.page import Page
from ...report.reported import Reported
from ...runtime import in_steps, log, steps
from ...whatif.study_area import check_in_study_area
from ...whatif.substitution import Substitution
from ...whatif.totals import sides_with_totals
from ..shared.baseline import baseline_in_words, closure_notes, scenario_period, scenario_source, substitution_of
from ..shared.closing import listed_closures, selected_closures, with_closures
from ..shared.groups import check_within, read_groups
from ..shared.outcomes import Question
from ..shared.segments import lines_each
from .changes import geographies, likeness
from .result import ScenarioResult


@checks_keywords
def scenario(
    model: str | PathLike[str] | Savable,
    *,
    close: str | float | Iterable[str | float] | None = None,
    close_features: pd.DataFrame | None = None,
    open_at: tuple[float, float] | None = None,
    new_places: pd.DataFrame | None = None,
    open_name: str | None = None,
    open_mass: float | None = None,
    open_capacity: float | None = None,
    open_like: str | float | None = None,
    period: int | float | str | date | None = None,
    pivot: bool = True,
    level: float = 0.9,
    substitution: float | None = None,
    new_demand: float | None = None,
    places_are: str = "auto",
    origins: pd.DataFrame | None = None,
    origin_id: str | Sequence[str] | None = None,
    origin_name: str | None = None,
    origin_mass: str | None = None,
    origin_fields: str | Sequence[str] | None = None,
    origin_period: str | None = None,
    origin_total: str | None = None,
    destinations: pd.DataFrame | None = None,
    destination_id: str | Sequence[str] | None = None,
    destination_name: str | None = None,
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
    flow_unit: str | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
    no_route: str | float | Sequence[float] | None = None,
    cost_direction: str = "auto",
    max_lines: int = MAX_LINES,
    group: str | None = None,
    group_layer: pd.DataFrame | None = None,
    group_id: str | Sequence[str] | None = None,
    within: float | None = None,
) -> Scenario:
    """Show who gains and who loses when places open, close, move or grow, or when costs change.

    This is pivot-point forecasting. The baseline is the last observed flows, and the model gives only the change to
    them. Flow moves by the change in each destination's pull, which rises with its mass and falls with the cost of
    getting there. Near places may compete more. ``docs/scenario-method.md`` has the formula.

    A loaded model keeps its baseline, so further scenarios on it are quicker than the first.

    Parameters
    ----------
    model : str, path, Comparison, Allocation or SavedModel
        A ``.flowsim`` file, or the result of ``compare``, ``allocate`` or ``load_model``.
    close : id, list of ids or str, optional
        The destinations to close, by id or by a name that only one has. A station closes at both ends. Text may hold
        several, with commas between them.
    close_features : DataFrame or GeoDataFrame, optional
        More destinations to close, as rows of their layer or of a result's totals. Only the id is read.
    open_at : (float, float), optional
        The longitude and latitude of a destination to open. Its id is ``NEW``, or the next number if ids are numbers.
    open_name : str, optional
        The name of that destination.
    new_places : DataFrame or GeoDataFrame, optional
        Only the destinations to add, with positions and any of the fields that the model's have.
    open_mass, open_capacity : float, optional
        The mass and the capacity of a new place that has none of its own.
    open_like : id, optional
        An existing destination that the new places take after: in the mass and attributes that they lack, in how much
        more or less it draws than those suggest, and in where that comes from.
    period : int, float, str or date, optional
        The period of both the baseline and the scenario. By default it is the one after the last observed. If the
        flows have cycles, it is an average period, such as the mean day of the last week.
    pivot : bool
        Take the last observed flows, grown with the masses, as the baseline. If it is false, or the model was made
        without flows, the baseline is the model's forecast.
    level : float
        The share of outcomes that should fall in the range of a place's total.
    substitution : float, optional
        How much more near places compete, from 0 to 1. At 1, a closed place's flow goes to its neighbours alone, and
        one that opens or grows takes from them alone. By default it is as learned when the model was saved.
    new_demand : float, optional
        The share of a new place's flow that is new, and of a closed one's that is lost. By default it is as learned
        when the model was saved, which for homes is usually 0.
    places_are : {"auto", "homes", "stations"}
        Where the origins are the destinations: zones that keep their own totals, or stations that stand in for each
        other at both ends of a trip. ``auto`` tells them apart by their spacing, masses and flows.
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
    origin_name, destination_name : str, optional
        The field with what outputs and messages call each place. By default the model's, or else ``name``. A place that
        has none keeps the name that the model has for it.
    flow_unit : str, optional
        What the flows count, such as "patients", for reports and messages. By default it is the model's.
    table_crs, no_route, cost_direction : optional
        As for ``FlowData``. By default they are the model's.
    trusted_places : id, list of ids or "all", optional
        New or moved places whose positions and costs are real, however far out.
    decimal_mark : {"auto", "point", "comma"}
        How to read numbers that are stored as text.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it. "auto" is as in the model.
    max_lines : int
        How many of the pairs that change most the result's ``lines`` holds.
    group : str, optional
        A field that puts the origins in groups, such as deprivation quintiles, to show who bears the change. It is a
        field of ``group_layer``, or else of ``origins`` or ``base_origins``, or else one of the model's origin fields.
    group_layer, group_id : DataFrame and str, optional
        Any table with the origins' ids and ``group``, and the field of those ids if it is named otherwise.
    within : float, optional
        A distance or cost. The groups' table then has the share of demand whose nearest open destination is farther.

    Returns
    -------
    Scenario
        Its tables ``lines``, ``pairs``, ``origin_totals`` and ``destination_totals`` have the columns ``observed``,
        ``baseline``, ``predicted`` and ``change``. Its ``differences`` list the edits that were found.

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
    check_choice("places_are", places_are, PLACES_ARE)
    check_level(level)
    check_whole("max_lines", max_lines, 1)
    check_within(within)
    if within is not None and not group:
        raise InputError("WITHIN is only for the table of groups. Give GROUP too, or leave it out.")
    saved = as_saved(model)
    rules = substitution_of(saved, places_are).with_given(substitution, new_demand)
    base_tables = {"origins": base_origins, "destinations": base_destinations, "costs": base_costs}
    additions = Additions(open_at, new_places, open_mass, open_capacity, open_like, rules.stations, period, open_name)
    base, edited = geographies(saved.geography, base_tables, tables, additions)
    period = base.timeline.respelt(period, date_order)
    before, after = (scenario_period(saved, each.snapshot(period), period) for each in (base, edited))
    if has_other_base := any(table is not None for table in base_tables.values()):
        saved.geography.check_scale(before)
    notes = list(dict.fromkeys([*base.notes, *edited.notes, *closure_notes(saved, before)]))
    all_origins = edited.origins.widened(edited.origins.ids.union(base.origins.ids))
    group_layers = {"GROUP_LAYER": group_layer, "ORIGINS": origins, "BASE_ORIGINS": base_origins}
    groups = read_groups(group, all_origins, group_layers, notes, Notation(decimal_mark, date_order), group_id)
    closed = listed_closures(close, base, edited) | selected_closures(close_features, base, edited)
    after, notes = with_closures(before, after, closed, rules.stations, notes)
    check_in_study_area(before, after, edited)
    source = scenario_source(saved, before, pivot)
    notes += source.notes
    other = " With PIVOT=false, it is the model's forecast." if source.pivot else ""
    one_time = " Set PERIOD for one time in the cycle." if before.is_average else ""
    log(f"The baseline is {baseline_in_words(saved, before, source)}.{one_time}{other}")

    def rules_of(each: SavedModel) -> Substitution:
        return substitution_of(each, "stations" if rules.stations else "homes").with_given(substitution, new_demand)

    sides, like = sides_with_totals(tables), likeness(additions, base)
    question = Question(base, edited, period, before, after, pivot, has_other_base, sides, like, rules_of)
    with steps(1, 1, len(saved.segments)) as next_step:
        whole, parts = question.outcomes(saved, notes)
        next_step()
        result = Scenario(whole, level, max_lines, notes)
        next_step()
        segments = in_steps(lambda each: Scenario(each, level, lines_each(max_lines, len(parts)), []), parts)
    if groups is not None:
        result.compare_groups(groups, within)
    return result.with_segments(dict(zip(saved.segments, segments, strict=True)))


class Scenario(ScenarioResult, Reported):
    """The result of ``scenario``. ``total()`` and ``mean_distance()`` sum it up, and take ``"baseline"`` too.

    Attributes
    ----------
    differences : list of str
        The edits that were found. Check that they are the ones you meant.
    lines : DataFrame
        The ``max_lines`` pairs that change most: ``origin``, ``destination``, ``period``, ``distance``, ``observed``,
        ``baseline``, ``predicted`` and ``change``, and the positions of their ends.
    pairs : DataFrame
        The same for every pair in reach before or after, without positions. ``pair_chunks()`` gives it in pieces.
    origin_totals, destination_totals : DataFrame
        Each place's ``id``, ``observed``, ``baseline``, ``predicted``, ``change``, ``change_percent``,
        ``baseline_distance``, ``predicted_distance`` and ``status``. One that is new or whose total changes also has
        ``lower`` and ``upper``. Origins have ``unserved``, ``displaced``, ``extra_distance``, ``nearest`` and
        ``nearest_change``. With capacities they have ``baseline_unserved``, and destinations ``capacity`` and ``full``.
    groups : DataFrame or None
        With ``group``: each group's ``demand``, its mean trip as ``mean_before``, ``mean`` and ``change``, their Gini
        coefficients, and the shares of its flow that are ``displaced``, ``unserved`` and ``beyond`` any ``within``.
    substitution : Substitution
        The ``strength``, ``reach`` and ``new_demand`` that applied, their ``sources``, and whether it took the places
        as ``stations``.
    period : int, float, str or None
        The period of both the baseline and the scenario.
    segments : dict
        If the model has segments, each one's own result. The tables then have a column ``segment``, and ``together``
        has those of their sum. Segments share the capacities.
    notes, warnings : list of str
        What the run found and handled, and reasons to doubt its result.
    """

    def _page(self, command: str | None) -> Page:
        from .report import scenario_report

        return scenario_report(self, command)
