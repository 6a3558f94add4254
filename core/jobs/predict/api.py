"""``predict``: a saved model's flows for any period and any places, with intervals."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from os import PathLike

import numpy as np
import pandas as pd

from ...data import Pairs, summed
from ...inputs.keywords import TABLES, given_among
from ...intervals.bounds import check_level
from ...modelfile.saved import Savable, as_saved
from ...models.registry import title_and_id
from ...options import MAX_LINES, check_whole, checks_keywords
from ...report.page import Page
from ...report.reported import Reported
from ...runtime import in_steps, log, steps
from ...whatif.capacity import Placement, capacities
from ...whatif.totals import UnmetTotalsError, given_totals, sides_with_totals
from ..shared.baseline import Source, closure_notes, source_of
from ..shared.segment_flows import flows_by_segment, scale_sum_to_totals
from ..shared.segments import lines_each
from .capacity import within_capacities
from .result import ForecastResult


@checks_keywords
def predict(
    model: str | PathLike[str] | Savable,
    *,
    period: int | float | str | date | None = None,
    pivot: bool = False,
    level: float = 0.9,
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
    flow_unit: str | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
    no_route: str | float | Sequence[float] | None = None,
    cost_direction: str = "auto",
    max_lines: int = MAX_LINES,
) -> Forecast:
    """Forecast the flows of any period and any places from a saved model, with intervals.

    If several models were compared, places with observed flows are forecast by what suits them, such as ``history`` or
    the last flows, and new places by the best model. The result's ``model`` and ``notes`` say which, and why.

    The intervals come from the model's errors on held-out flows, by split conformal prediction. To see the effect of
    opening, closing or changing a place, use ``scenario`` instead of subtracting two forecasts.

    Parameters
    ----------
    model : str, path, Comparison, Allocation or SavedModel
        A ``.flowsim`` file, or the result of ``compare``, ``allocate`` or ``load_model``. A comparison uses its
        counts under 5 too, which its file by default does not hold.
    period : int, float, str or date, optional
        The period to forecast. By default it is the one after the last observed.
    pivot : bool
        Start from the last observed flows instead of the model's, and grow them with the masses or to the given totals.
    level : float
        The share of outcomes that should fall between ``lower`` and ``upper``.
    origins, destinations, costs : DataFrame or GeoDataFrame, optional
        Each replaces the model's whole table. Where the origins are the destinations, ``origins`` replaces both.
    origin_id, origin_mass, origin_fields, origin_period : str, optional
        The fields of ``origins``, as for ``FlowData``. Give one only if its name differs from the model's.
    destination_id, destination_mass, destination_fields, destination_period, destination_remote : str, optional
        The same for ``destinations``.
    destination_capacity : str, optional
        The field of capacities, if its name differs from the model's. What overflows moves on to other destinations.
    cost_origin, cost_destination, cost_value, cost_fields, cost_period : str, optional
        The same for ``costs``.
    origin_total, destination_total : str, optional
        A field with each place's total. The flows are scaled to meet it. With both, they are balanced by iterative
        proportional fitting (the Furness method).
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
        How many of the largest pairs the result's ``lines`` holds.

    Returns
    -------
    Forecast
        Its tables ``lines``, ``pairs``, ``origin_totals`` and ``destination_totals`` have the columns ``predicted``,
        ``lower`` and ``upper``. Its ``report(path)`` shows each place's history, forecast and range.

    Examples
    --------
    Forecast the year after the sample's last flows:

    >>> from flowsim.core import FlowData, compare, predict
    >>> from flowsim.core.sample import sample
    >>> city = sample()
    >>> fitted = compare(FlowData(**city.inputs()), models=["gravity"])
    >>> forecast = predict(fitted)
    >>> forecast.period, list(forecast.pairs.columns[:7])
    (2025, ['origin', 'destination', 'period', 'distance', 'predicted', 'lower', 'upper'])

    Make each of its 60 practices send 10 items:

    >>> predict(fitted, origins=city.practices.assign(items=10), origin_total="items")
    <Forecast: 60 origins, 89 destinations, period 2025; 600 items on 5,340 pairs>
    """
    tables = given_among(locals(), TABLES)
    check_level(level)
    check_whole("max_lines", max_lines, 1)
    saved = as_saved(model)
    geography = saved.geography.edited(**tables)
    period = geography.timeline.respelt(period, date_order)
    snapshot = geography.snapshot(period)
    notes = [*geography.notes, *closure_notes(saved, snapshot), *(saved.cycles.notes() if saved.cycles else [])]
    sides = sides_with_totals(tables)
    if not sides and tables.keys() & {"origins", "destinations", "costs"}:
        saved.geography.check_scale(snapshot)

    def forecast(sources: list[Source]) -> Forecast:
        """From a source for each of the model's ``by_segment``, and a last one that says which intervals apply."""
        *own, overall = sources
        name = ", ".join(dict.fromkeys(source.name for source in own))
        log(f"Predicting {'' if snapshot.period is None else f'{snapshot.period} '}with {title_and_id(name)}")
        found = [*notes, *([] if saved.segments else overall.notes)]
        with steps(1, 1, len(saved.segments)) as next_step:
            places, flows = flows_by_segment(saved, snapshot, own, follow_places=not sides)
            is_open = saved.model.closures_.apply(places).ends_exist

            def pull(pairs: Pairs) -> np.ndarray:
                return np.asarray(saved.pull_model.pull(pairs) * is_open(pairs))

            if totals := given_totals(geography, places, period, sides):
                flows = scale_sum_to_totals(saved, places, flows, pull, totals, found)
            whole = summed(flows)
            if geography.has_capacities:
                capacity = capacities(geography, places, period)
                placements = within_capacities(places, flows, pull, capacity, totals.get("destination"))
                flows, whole = list(placements), Placement.of_sum(placements)
            next_step()
            fixed_sides = [side for side, total in totals.items() if not np.isnan(total).any()]
            intervals = saved.intervals(places, level, overall.pivot)
            result = Forecast(saved, name, places, whole, intervals, fixed_sides, max_lines, found)
            next_step()

            def of_segment(at: int) -> Forecast:
                each, source, lines = saved.by_segment[at], own[at], lines_each(max_lines, len(own))
                intervals = each.intervals(places, level, source.pivot)
                return Forecast(each, source.name, places, flows[at], intervals, [], lines, source.notes)

            segments = in_steps(of_segment, range(len(saved.segments)))
            return result.with_segments(dict(zip(saved.segments, segments, strict=True)))

    models, places_given = [*saved.by_segment, saved], origins is not None or destinations is not None
    sources = [source_of(each, snapshot, pivot, places_given) for each in models]
    try:
        return forecast(sources)
    except UnmetTotalsError:
        if pivot or not any(source.pivot for source in sources):
            raise
    # The user did not ask for the last flows, whose zeros leave no way to meet the totals.
    reason = f"The last observed flows cannot meet the totals, so {saved.name} is used."
    return forecast([Source(saved.name, [reason])] * len(models))


class Forecast(ForecastResult, Reported):
    """The result of ``predict``. ``total()`` and ``mean_distance()`` sum it up.

    Attributes
    ----------
    lines : DataFrame
        The ``max_lines`` largest pairs: ``origin``, ``destination``, ``period``, ``distance``, ``predicted``, ``lower``
        and ``upper``, and the positions of their ends.
    pairs : DataFrame
        The same for every pair in reach, without positions. ``pair_chunks()`` gives it in pieces.
    origin_totals, destination_totals : DataFrame
        Each place's ``id``, ``predicted``, ``lower`` and ``upper``. With capacities, the destinations have
        ``capacity`` and ``full``, and the origins ``unserved``.
    model : str
        The name of the model that forecast the known places, or ``persistence`` for the last observed flows.
    period : int, float, str or None
        The period that was forecast.
    segments : dict
        If the model has segments, each one's own forecast. The tables then have a column ``segment``, and ``together``
        has those of their sum.
    notes, warnings : list of str
        What the run found and handled, such as where the intervals come from, and reasons to doubt the model.
    """

    def _page(self, command: str | None) -> Page:
        from .report import forecast_report

        return forecast_report(self, command)
