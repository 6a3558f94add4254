"""``allocate``: flows where none were observed, by Huff's, a gravity or the radiation model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd

from ... import options
from ...data import SIDES
from ...errors import InputError
from ...inputs import read_geography
from ...inputs.keywords import GEOGRAPHY, given_among
from ...intervals.errors import HeldOutErrors, IntervalErrors
from ...intervals.quantiles import ErrorQuantiles
from ...modelfile.saved import SavedModel
from ...models.huff import Allocator
from ...models.solver.terms import REMOTE
from ...report.page import Page
from ...report.reported import Reported
from ...report.text import number
from ...runtime import steps
from ...whatif.capacity import capacities
from ...whatif.pull import INVERSE_DISTANCE, PullModel
from .decay import match_mean
from .result import AllocationResult
from .totals_fit import MAX_MASS_EXPONENT, match_totals
from .zone_size import ZoneSize


@options.checks_keywords
def allocate(
    *,
    method: str = "huff",
    constraint: str = "none",
    decay: str = "power",
    mass_exponent: float = 1.0,
    decay_value: float | None = None,
    mean_distance: float | None = None,
    decay_from: str = "given",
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
    cost_unit: str | None = None,
    distance: str = "great_circle",
    max_distance: float | None = None,
    intrazonal: str = "auto",
    flow_unit: str | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
    no_route: str | float | Sequence[float] | None = None,
    cost_direction: str = "auto",
    max_lines: int = options.MAX_LINES,
) -> Allocation:
    """Share out the origins' masses among the destinations, where no flows were observed.

    With the masses O and D and the cost c, the flow from i to j is in proportion to::

        O_i × D_j ** mass_exponent × f(c_ij),  where f(c) = c ** β for power decay, or exp(β × c)

    In Huff's model each origin's flows sum to its mass. See Huff (1964), Defining and estimating a trading area,
    Journal of Marketing 28, 34-38. To set β, give one of ``decay_value``, ``mean_distance``, ``destination_total``
    and ``decay_from``.

    Parameters
    ----------
    method : {"huff", "gravity", "radiation"}
        ``gravity`` is the same formula under any constraint. ``radiation`` shares flow by the mass of the nearer
        destinations, and has no decay.
    constraint : {"none", "production", "attraction", "doubly"}
        Whose flows must sum to their masses: nobody's, the origins', the destinations', or both. ``huff`` and
        ``radiation`` always keep the origins' masses.
    decay : {"power", "exponential"}
        The form of f.
    mass_exponent : float
        From 0 to 10. With ``destination_total`` it is fitted.
    decay_value : float, optional
        β. Either sign means that flows fall with cost.
    mean_distance : float, optional
        A known mean trip length, in km or the unit of the costs. β is chosen to match it.
    decay_from : {"given", "zone_size"}
        For commuting, ``zone_size`` takes an exponential decay from the origins' mean area, whatever ``decay`` says.
    destination_total : str, optional
        A field with known totals of some destinations, such as sales. β, the mass exponent and a scale are fitted to
        them. A destination with an empty total competes for flow, but is not fitted.
    origins, origin_id : DataFrame or GeoDataFrame, and str
        The places that flows start from, and the field of their ids. Both are required.
    destinations, costs : DataFrame or GeoDataFrame, optional
        As for ``FlowData``. By default the origins are the destinations too, and costs are distances.
    origin_mass, origin_fields, origin_period : str, optional
        The fields of ``origins``, as for ``FlowData``. The last period is used, and extra fields change no flow.
    destination_id, destination_mass, destination_fields, destination_period, destination_remote : str, optional
        The same for ``destinations``.
    destination_capacity : str, optional
        The field with the most flow that each destination can take. An empty value is no limit. What overflows moves on
        to the origin's other destinations, and what none can take is ``unserved``.
    cost_origin, cost_destination, cost_value, cost_fields, cost_period, cost_unit : str, optional
        The same for ``costs``, and the name of their unit.
    origin_total : str, optional
        A field of totals that is saved with the model, for a later ``predict`` to meet. It changes no flow here.
    distance : {"great_circle", "geodesic", "planar"}
        How distances are measured where there is no cost table.
    max_distance : float, optional
        Pairs that are farther apart than this have no flow.
    intrazonal : {"auto", "include", "exclude"}
        Whether a place sends flow to itself, where the origins are the destinations. ``auto`` includes it.
    origin_name, destination_name : str, optional
        The field with what outputs and messages call each place. By default ``name``, in any letter case.
    flow_unit : str, optional
        What the flows count, such as "patients", for reports and messages.
    table_crs : str or int, optional
        The CRS of the fields ``X`` and ``Y``, such as "EPSG:27700". By default they must be WGS 84 degrees.
    trusted_places : id, list of ids or "all", optional
        Places whose positions and costs are real, however far out. Without it, those that look wrong stop the run.
    no_route : number or list of numbers, optional
        Costs that stand for no route, such as 99999 or 0. Empty and negative ones always do.
    cost_direction : {"auto", "one_way", "both_ways"}
        Whether a cost holds for the way back too, where that has no row. If a table lists each pair once, "auto" stops.
    decimal_mark : {"auto", "point", "comma"}
        How to read numbers that are stored as text.
    date_order : {"auto", "day_first", "month_first"}
        How to read a date such as 03/04/2018, where the other dates do not show it.
    max_lines : int
        How many of the largest pairs the result's ``lines`` holds.

    Returns
    -------
    Allocation
        Its tables ``lines``, ``pairs``, ``origin_totals`` and ``destination_totals`` have the columns ``predicted`` and
        ``share``. Give it to ``scenario``, or write it with ``save``.

    Examples
    --------
    A town of 120 people has two shops at the same distance, so they share it by their floor areas.

    >>> import pandas as pd
    >>> from flowsim.core import allocate
    >>> town = pd.DataFrame({"id": ["A"], "people": [120], "lon": [0.0], "lat": [0.0]})
    >>> shops = pd.DataFrame({"id": ["East", "West"], "floor": [300, 100], "lon": [0.01, -0.01], "lat": [0.0, 0.0]})
    >>> huff = allocate(origins=town, origin_id="id", origin_mass="people",
    ...                 destinations=shops, destination_mass="floor", decay_value=2)
    >>> huff
    <Allocation: 1 origin, 2 destinations; a flow of 120 on 2 pairs, by huff with power decay -2, constraint=production>
    >>> huff.pairs[["origin", "destination", "predicted", "share"]].round(2)
      origin destination  predicted  share
    0      A        East       90.0   0.75
    1      A        West       30.0   0.25
    """
    inputs = given_among(locals(), GEOGRAPHY)
    options.check_whole("max_lines", max_lines, 1)
    options.check_choice("decay_from", decay_from, options.DECAY_FROM)
    from_zone_size = decay_from == "zone_size"
    model = _model(method, constraint, decay, mass_exponent)
    notes = _check_decay(model, decay_value, mean_distance, destination_total or None, from_zone_size)
    if destination_capacity and "destination" in options.CONSTRAINED_SIDES[model.constraint]:
        raise InputError(
            f"With CONSTRAINT={model.constraint} each destination's total is its mass, so no flow can overflow. Leave "
            "out DESTINATION_CAPACITY, or use CONSTRAINT=production."
        )
    geography = read_geography(**inputs)
    snapshot, fit = geography.snapshot(), None
    capacity = capacities(geography, snapshot) if geography.has_capacities else None
    source = "typed in"
    with steps(7, 3) as next_step:
        if from_zone_size:
            zones = ZoneSize.of(snapshot, cost_value)
            model, source = replace(model, decay="exponential", decay_value=zones.decay), zones.describe()
            notes.append(f"The decay is exponential, {zones.decay:.4g} per km. It was {source}.")
        elif mean_distance is not None:
            model = match_mean(model, snapshot, mean_distance, capacity)
            source = f"chosen to give a mean trip of {number(mean_distance)} {snapshot.travel_costs.unit}"
        elif destination_total:
            fit = match_totals(model, snapshot, geography.totals("destination"), capacity)
            model = fit.model
        elif decay_value is not None and method != "radiation":
            model = replace(model, decay_value=0.0 - abs(decay_value))  # A plain minus sign would turn 0 into -0.
        next_step()
        return Allocation(model, geography, snapshot, capacity, fit, source, max_lines, notes)


def _model(method: str, constraint: str, decay: str, mass_exponent: float) -> Allocator:
    options.check_choice("method", method, options.METHOD)
    options.check_choice("constraint", constraint, options.CONSTRAINT)
    options.check_choice("decay", decay, options.DECAY[:2])
    if not 0 <= mass_exponent <= MAX_MASS_EXPONENT:
        raise InputError(f"MASS_EXPONENT is {mass_exponent:g}, but must be from 0 to 10: larger places draw no less.")
    if method != "gravity" and constraint == "attraction":
        raise InputError(f"METHOD={method} keeps the origins' totals. For CONSTRAINT=attraction, use METHOD=gravity.")
    constraint = "production" if method != "gravity" and constraint == "none" else constraint
    return Allocator(method, constraint, decay, mass_exponent=float(mass_exponent))


def _check_decay(
    model: Allocator, value: float | None, mean_distance: float | None, totals: str | None, from_zone_size: bool
) -> list[str]:
    """Refuse anything but one usable way to set the decay. Returns notes for the user."""
    sources = {"DECAY_VALUE": value, "MEAN_DISTANCE": mean_distance, "DESTINATION_TOTAL": totals}
    given = [name for name, source in sources.items() if source is not None]
    given += ["DECAY_FROM"] if from_zone_size else []
    if model.method == "radiation":
        if fitted := set(given) - {"DECAY_VALUE"}:
            raise InputError(f"The radiation model has no decay to fit to {min(fitted)}. Use METHOD=huff or gravity.")
        return ["The radiation model has no decay, so DECAY_VALUE is not used."] if given else []
    if len(given) != 1:
        raise InputError(
            f"Give exactly one of DECAY_VALUE (such as 2 for power decay), MEAN_DISTANCE, DESTINATION_TOTAL and, for "
            f"commuting, DECAY_FROM=zone_size. You gave {' and '.join(given) or 'none'}."
        )
    if value is not None and not math.isfinite(value):
        raise InputError(f"DECAY_VALUE is {value}, but must be a number.")
    if mean_distance is not None and not 0 < mean_distance < math.inf:
        raise InputError(f"MEAN_DISTANCE is {mean_distance:g}, but must be above zero.")
    if totals and "destination" in options.CONSTRAINED_SIDES[model.constraint]:
        raise InputError(
            f"With CONSTRAINT={model.constraint} every decay meets the destinations' totals, so DESTINATION_TOTAL "
            "cannot choose one. Give the totals as DESTINATION_MASS, with DECAY_VALUE or MEAN_DISTANCE."
        )
    return []


class Allocation(AllocationResult, Reported):
    """The result of ``allocate``. ``total()`` and ``mean_distance()`` sum it up.

    Attributes
    ----------
    lines : DataFrame
        The ``max_lines`` largest pairs: ``origin``, ``destination``, ``period``, ``distance``, ``predicted``, its
        ``share`` of the origin's flow, and the positions of their ends.
    pairs : DataFrame
        The same for every pair in reach, without positions. ``pair_chunks()`` gives it in pieces.
    origin_totals, destination_totals : DataFrame
        Each place's ``id``, ``predicted``, ``share`` of all flow, and ``mean_distance``. After a fit to destinations'
        totals, those also have ``observed``, and ``left_out``: the prediction of a fit without that destination.
        With capacities, the destinations have ``capacity`` and ``full``, and the origins ``unserved``.
    decay_value, mass_exponent, scale : float
        As given or fitted. The decay is never positive, and is NaN for the radiation model. The scale is the flow for
        each unit of origin mass.
    error : float
        After a fit to destinations' totals, sum(|left_out - observed|) / sum(observed). Otherwise NaN.
    notes, warnings : list of str
        What the run found and handled, and reasons to doubt its result.
    """

    @cached_property
    def saved(self) -> SavedModel:
        """The model, for ``predict`` and ``scenario``. Any leave-one-out errors give a new destination its range."""
        errors, fit, side = IntervalErrors(), self.fit, "destination"
        if fit is not None and (quantiles := ErrorQuantiles.of(*fit.tested)):
            errors.new_places[side] = HeldOutErrors(0, np.nan, None, {side: quantiles}, {side: self.error})
        places = {side: self.snapshot.side(side).keys[self.snapshot.side(side).exists] for side in SIDES}
        model = self.model
        if model.method != "radiation":  # A remote destination keeps its pull when other places come and go.
            model = replace(model, remote=model.average_decay(self.snapshot))
        return SavedModel(model.method, model, self.geography, self._pull_model(model), errors, places)

    def _pull_model(self, model: Allocator) -> PullModel:
        """How a scenario's flows react to edits. The radiation model takes the Huff model with its mean trip."""
        if model.method == "radiation":
            warnings = {}
            try:
                model = match_mean(Allocator(), self.snapshot, self.mean_distance(), self.capacity)
            except InputError:
                model = Allocator(decay_value=-1.0)
                warnings["decay"] = f"No decay gives this radiation model's mean trip, so {INVERSE_DISTANCE}."
            return PullModel(1.0, model.curve, {REMOTE: model.average_decay(self.snapshot)}, warnings)
        # A destination whose total is its mass draws in proportion to it, whatever the exponent.
        exponent = 1.0 if "destination" in options.CONSTRAINED_SIDES[model.constraint] else model.mass_exponent
        return PullModel(exponent, model.curve, {REMOTE: model.remote or 0.0})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as a ``.flowsim`` file."""
        self.saved.save(path)

    def _page(self, command: str | None) -> Page:
        from .report import allocation_report

        return allocation_report(self, command)
