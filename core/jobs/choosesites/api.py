"""``choose_sites``: where to open sites, or which to close."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ... import options
from ...errors import InputError
from ...inputs import Geography, Notation
from ...inputs.keywords import GEOGRAPHY, Keywords, given_among
from ...modelfile.saved import Savable, as_saved
from ...report.page import Page
from ...report.reported import Plots, Reported
from ...runtime import log, steps
from ...wording import amount, counted
from ..shared.groups import check_within, read_groups
from .capacitated import CapacitatedSite
from .goals import Goal
from .modelled import Modelled
from .nearest import NearestSite
from .problem import Problem
from .reading import Candidates, read_sites
from .result import SiteChoiceResult
from .with_model import Settings, SiteFlows

SMALL_TARGET = 0.01  # A TARGET of up to 100 that is under this share of the demand was probably meant as a share.


@options.checks_keywords
def choose_sites(
    model: str | PathLike[str] | Savable | None = None,
    *,
    sites: int | None = None,
    target: float | None = None,
    goal: str = "distance",
    action: str = "open",
    within: float | None = None,
    own: str | None = None,
    candidates: pd.DataFrame | None = None,
    candidate_id: str | Sequence[str] | None = None,
    candidate_name: str | None = None,
    candidate_mass: str | None = None,
    candidate_capacity: str | None = None,
    origins: pd.DataFrame | None = None,
    origin_id: str | Sequence[str] | None = None,
    origin_name: str | None = None,
    origin_mass: str | None = None,
    origin_period: str | None = None,
    destinations: pd.DataFrame | None = None,
    destination_id: str | Sequence[str] | None = None,
    destination_name: str | None = None,
    destination_mass: str | None = None,
    destination_period: str | None = None,
    destination_capacity: str | None = None,
    costs: pd.DataFrame | None = None,
    cost_origin: str | Sequence[str] | None = None,
    cost_destination: str | Sequence[str] | None = None,
    cost_value: str | None = None,
    cost_period: str | None = None,
    cost_unit: str | None = None,
    distance: str = "great_circle",
    max_distance: float | None = None,
    group: str | None = None,
    group_layer: pd.DataFrame | None = None,
    group_id: str | Sequence[str] | None = None,
    period: int | float | str | date | None = None,
    pivot: bool = True,
    substitution: float | None = None,
    new_demand: float | None = None,
    places_are: str = "auto",
    flow_unit: str | None = None,
    decimal_mark: str = "auto",
    date_order: str = "auto",
    table_crs: str | int | None = None,
    trusted_places: str | int | Sequence[str | int] | None = None,
    no_route: str | float | Sequence[float] | None = None,
    cost_direction: str = "auto",
) -> SiteChoice:
    """Choose the best sites to open, or those that can close with the least harm. This is location-allocation.

    With no ``model``, everyone uses the nearest site, and the goals are the p-median, maximal covering, p-centre and
    maximum capture problems. With one, flows are those that ``scenario`` gives. See ``docs/choose-sites.md``.

    Parameters
    ----------
    model : str, path, Comparison, Allocation or SavedModel, optional
        A ``.flowsim`` file, or the result of ``compare``, ``allocate`` or ``load_model``.
    sites : int, optional
        How many sites to open or close. Give this or ``target``.
    target : float, optional
        A value of the goal, to be reached with the fewest sites open. For ``coverage`` and ``flow`` it is an amount.
    goal : {"distance", "coverage", "worst", "flow"}
        The least mean trip; the most demand on trips of up to ``within``; the least longest trip, which with a model
        is an origin's mean trip; or the most flow to the new sites and the ``own`` ones.
    action : {"open", "close"}
        Whether to open candidates, or to close existing sites.
    within : float, optional
        The longest trip that counts as covered, in km or the unit of the costs.
    own : str, optional
        For the goal ``flow``, a yes/no field of ``destinations`` that marks your own sites. Only those may then close.
    candidates, candidate_id : DataFrame or GeoDataFrame, and str, optional
        The possible sites, and the field of their ids. By default every origin is one. To close, they are those of the
        existing sites that may go, and by default all.
    candidate_mass, candidate_capacity : str, optional
        The fields with each candidate's size, which only a model uses, and with the most flow that it can take.
    origins, origin_id, origin_mass, origin_period : DataFrame or GeoDataFrame, and str, optional
        The places with demand, and the fields of their ids, demand and periods. The last period is used. With a model,
        they replace its own, as in ``scenario``.
    destinations, destination_id, destination_mass, destination_period : optional
        The same for the existing sites. With no model there need be none, and their mass plays no part.
    destination_capacity : str, optional
        The field with the most flow that each existing site can take. An empty value is no limit.
    costs, cost_origin, cost_destination, cost_value, cost_period, cost_unit : optional
        As for ``allocate``. The table needs the costs to the existing sites and to the candidates.
    distance : {"great_circle", "geodesic", "planar"}
        How distances are measured where there is no cost table.
    max_distance : float, optional
        No trip is longer than this. Demand with no site so near is unserved.
    group, group_layer, group_id : optional
        As for ``scenario``: a field that puts the origins in groups, to show who bears the change.
    period, pivot, substitution, new_demand, places_are : optional
        With a model, as for ``scenario``.
    origin_name, destination_name, candidate_name : str, optional
        The field with what outputs and messages call each place. By default ``name``, in any letter case.
    flow_unit : str, optional
        What the flows count, such as "patients", for reports and messages.
    decimal_mark, date_order, table_crs, trusted_places, no_route, cost_direction : optional
        As for ``allocate``.

    Returns
    -------
    SiteChoice
        Its ``sites`` are the chosen ones, ``objective`` is the goal's value, and ``gap`` says how near to the best that
        is proven to be. It also has the tables ``candidate_scores`` and ``curve``.

    Examples
    --------
    Three villages lie on a road, 1 km and then 9 km apart. One clinic is best in the largest. A second goes to the far
    one, which leaves only the 100 people of A with a trip, of 1 km.

    >>> import pandas as pd
    >>> from flowsim.core import choose_sites
    >>> villages = pd.DataFrame({"id": list("ABC"), "people": [100, 300, 100], "lon": [0, 0.009, 0.09], "lat": 0.0})
    >>> result = choose_sites(origins=villages, origin_id="id", origin_mass="people", sites=2)
    >>> result
    <SiteChoice: open B, C; mean trip 0.200 km>
    >>> result.curve[["sites", "objective", "gap", "ids"]].round(1)
       sites  objective  gap   ids
    0      1        2.0  0.0     B
    1      2        0.2  0.0  B, C
    """
    arguments = dict(locals())
    keywords, closes = given_among(arguments, GEOGRAPHY), action == "close"
    roles = ("id", "name", "mass", "capacity")
    named = Keywords({f"destination_{role}": arguments[f"candidate_{role}"] for role in roles})
    listed = Candidates(candidates, named.fields("destination"))
    _check(arguments, listed)
    with steps(1, 8, 1) as next_step:
        if model is None:
            problem, geography = _without_model(keywords, listed, arguments)
        else:
            settings = Settings(period, pivot, substitution, new_demand, places_are)
            flows = SiteFlows(as_saved(model), settings, keywords, listed, own, closes)
            geography = flows.geography
            problem = Modelled(flows, Goal(goal, within, geography.unit, has_model=True, flow_unit=geography.flow_unit))
        layers, notation = {"GROUP_LAYER": group_layer, "ORIGINS": origins}, Notation(decimal_mark, date_order)
        groups = read_groups(group, geography.origins, layers, problem.notes, notation, group_id)
        _check_size(problem, sites, target)
        log(f"Choosing among {counted(len(problem.options), 'site')} for {counted(len(problem.origins), 'origin')}")
        next_step()
        plan = problem.plan(int(sites or 0)) if target is None else problem.plan_for(target)
        next_step()
        return SiteChoice(problem, plan, target, groups)


def _without_model(keywords: dict[str, Any], listed: Candidates, given: dict[str, Any]) -> tuple[Problem, Geography]:
    """The problem in which everyone uses the nearest site."""
    if keywords.get("origins") is None:
        raise InputError("Give ORIGINS, or a saved MODEL, which has its own.")
    closes = given["action"] == "close"
    read = read_sites(keywords, listed, given["own"], closes)
    goal = Goal(
        given["goal"], given["within"], read.geography.unit, has_model=False, flow_unit=read.geography.flow_unit
    )
    problem: Problem = NearestSite(read, goal, closes, given["sites"])
    if np.isfinite(read.capacity).any():
        problem = CapacitatedSite(read, goal, closes, given["sites"])
    for name in ("candidate_mass", "destination_mass"):
        if given[name]:
            problem.notes.append(f"With no MODEL everyone uses the nearest site, so {name.upper()} plays no part.")
    if goal.name == "flow" and not (read.is_existing & ~read.is_own).any():
        problem.warnings.append(
            "There is no competitor, so all demand in reach goes to your sites wherever they are. Give the "
            "competitors as DESTINATIONS, or choose another GOAL."
        )
    return problem, read.geography


def _check(given: dict[str, Any], listed: Candidates) -> None:
    """Refuse settings that are out of range, or that do not go together."""
    goal, sites, target, closes = given["goal"], given["sites"], given["target"], given["action"] == "close"
    for name in ("goal", "action", "places_are"):
        options.check_choice(name, given[name], getattr(options, name.upper()))
    check_within(given["within"])
    if (sites is None) == (target is None):
        raise InputError("Give either SITES, which is how many to open or close, or a TARGET for the goal to reach.")
    if sites is not None:
        options.check_whole("sites", sites, 1)
    elif not 0 <= target < math.inf:
        raise InputError(f"TARGET is {target:g}, but must be a value of the goal, which is never negative.")
    if goal == "coverage" and given["within"] is None:
        raise InputError("GOAL=coverage needs WITHIN: the longest trip that counts as covered.")
    if goal == "flow" and closes and not given["own"]:
        raise InputError("To close with GOAL=flow, give OWN: the field of DESTINATIONS that marks your own sites.")
    if goal != "flow" and given["own"]:
        raise InputError("OWN is only for GOAL=flow. To say which sites may close, give them as CANDIDATES.")
    for role in listed.fields:
        if listed.layer is None:
            raise InputError(
                f"CANDIDATE_{role.upper()} names a field, but CANDIDATES is not given. Give the origins there too, if "
                "they are the candidates."
            )
        if closes and role != "id":
            raise InputError(f"With ACTION=close the sites exist, so give DESTINATION_{role.upper()} in its place.")
    of_a_model = {"period": None, "pivot": True, "substitution": None, "new_demand": None, "places_are": "auto"}
    for name, default in of_a_model.items():
        if given["model"] is None and given[name] != default:
            raise InputError(f"{name.upper()} is a setting of a saved MODEL, and none is given. Leave it out.")


def _check_size(problem: Problem, sites: int | None, target: float | None) -> None:
    """Refuse more sites than there are or than the limit, and a TARGET that looks like a share."""
    if not problem.most_options:
        kind = "marked by OWN, " if problem.goal.name == "flow" else ""
        raise InputError(
            f"No site can close. One must be {kind}open, and not the only one. Check DESTINATIONS and CANDIDATES."
            if problem.closes
            else "There is no candidate to open. Check CANDIDATES, and that their mass is not zero."
        )
    if sites is not None and sites > problem.most_options:
        can = "can close, if one is to stay open" if problem.closes else "can open"
        raise InputError(f"SITES is {sites:,}, but only {problem.most_options:,} {can}. Lower it, or check CANDIDATES.")
    if sites is not None and sites > problem.max_sites:
        raise InputError(f"SITES is {sites:,}, and the limit is {problem.max_sites:,}. Choose them in several runs.")
    if target and not problem.goal.is_length and target <= min(100, SMALL_TARGET * problem.demand):
        share = target if target <= 1 else target / 100
        raise InputError(
            f"TARGET is {target:g}, but is an amount of demand and no share. All demand is {amount(problem.demand)}, "
            f"so for {100 * share:g}% give {share * problem.demand:.10g}."
        )


class SiteChoice(SiteChoiceResult, Reported):
    """The result of ``choose_sites``. ``candidate_scores`` and ``curve`` are worked out when they are first read.

    Attributes
    ----------
    sites : DataFrame
        The chosen sites: ``id``, the ``flow`` that each draws or, if it closes, had, and its ``mean_distance``.
    objective, baseline : float
        The value of the goal with the choice, and without it.
    gap : float
        No other choice of as many sites is better by more than this share of ``objective``. It is 0 for the proven
        best, and NaN where nothing is proven.
    candidate_scores : DataFrame
        Each candidate's ``gain`` and ``objective`` if it alone were chosen, its ``rank``, and whether it is ``chosen``.
    curve : DataFrame
        For each number of ``sites`` from 1, the ``objective``, its ``gain``, ``gap`` and ``unserved``, and the ``ids``.
        It takes several times as long as the choice, so the report has it only once it has been read.
    groups : DataFrame or None
        With ``group``: each group's mean trip before and after, as in ``scenario``.
    notes, warnings : list of str
        What the run found and handled, and reasons to doubt its result.
    """

    def _page(self, command: str | None) -> Page:
        from .report import site_report

        return site_report(self, command, with_curve="curve" in vars(self))

    @cached_property
    def plot(self) -> Plots:
        """The report's figures, with that of the ``curve``. ``result.plot.<name>()`` draws one."""
        from .report import site_report

        return Plots(site_report(self, None, with_curve=True).figures)
