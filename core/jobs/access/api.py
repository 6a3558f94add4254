"""``accessibility``: how well each origin is served, and who is served worst."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from os import PathLike

import numpy as np
import pandas as pd

from ... import options
from ...errors import InputError
from ...inputs import Notation
from ...inputs.keywords import GEOGRAPHY, given_among
from ...modelfile.saved import Savable, SavedModel, as_saved
from ...report.page import Page
from ...report.reported import Reported
from ...runtime import steps as progress_steps
from ...wording import counted
from ..shared.closing import listed_closures, selected_closures
from ..shared.groups import check_within, read_groups
from .places import Reader, State, with_same_stand_ins
from .result import FLOATING, AccessResult
from .weights import LIMIT_SLACK, Weights, model_weights, typed_weights

_UNWEIGHTED = ("cumulative", "nearest")


@options.checks_keywords
def accessibility(
    *,
    method: str = "2sfca",
    within: float | None = None,
    weights: str = "none",
    bandwidth: float | None = None,
    decay_value: float | None = None,
    steps: str | Mapping[float, float] | None = None,
    model: str | PathLike[str] | Savable | None = None,
    close: str | float | Iterable[str | float] | None = None,
    close_features: pd.DataFrame | None = None,
    base_destinations: pd.DataFrame | None = None,
    group: str | None = None,
    period: int | float | str | date | None = None,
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
    destination_remote: str | None = None,
    costs: pd.DataFrame | None = None,
    cost_origin: str | Sequence[str] | None = None,
    cost_destination: str | Sequence[str] | None = None,
    cost_value: str | None = None,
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
) -> Accessibility:
    """Measure how well each origin is served by the destinations, and how that differs between groups.

    With the demand P, the supply S, and weights w that are 0 beyond ``within``, the access of origin i is::

        2sfca        Σ_j w_ij × S_j / Σ_k w_kj × P_k
        3sfca        the same, with w_ij × w_ij / Σ_k w_ik in place of w_ij
        hansen       Σ_j w_ij × S_j
        cumulative   the sum of S within the catchment
        nearest      the distance or cost to the nearest destination that has any supply

    ``docs/accessibility.md`` has the sources.

    Parameters
    ----------
    method : {"2sfca", "3sfca", "hansen", "cumulative", "nearest"}
        The first two are floating catchment areas, and give the supply for each unit of demand.
    within : float, optional
        The catchment, in km or the unit of the costs. A destination at just that distance counts. For ``nearest`` it
        only sets which origins are ``beyond``.
    weights : {"none", "gaussian", "exponential", "steps"}
        How a destination counts less with distance.
    bandwidth : float, optional
        σ of the Gaussian weights exp(-d² / 2σ²). By default it is a third of ``within``.
    decay_value : float, optional
        β of the exponential weights exp(-β d), with either sign. By default they fall to about 1% at ``within``.
    steps : dict or str, optional
        Distances, and the weight up to each, such as ``{10: 1, 20: 0.68, 30: 0.22}`` or ``"10:1, 20:0.68, 30:0.22"``.
        By default they are those weights, for each third of ``within``.
    model : str, path, Comparison, Allocation or SavedModel, optional
        A saved model, whose decay gives the weights. Its places and costs stand in for any that are left out.
    close, close_features : optional
        Destinations to close, as for ``scenario``. The result then has the access before, and the change.
    base_destinations : DataFrame or GeoDataFrame, optional
        The destinations before a change, with the same fields as ``destinations``.
    group : str, optional
        A field of ``origins`` that puts them in groups, such as deprivation quintiles.
    period : int, float, str or date, optional
        The period of layers that have several. By default it is the last.
    origins, origin_id, origin_mass, origin_period : optional
        The places where demand is, and their fields, as for ``allocate``. The mass is the demand, and is by default 1.
    destinations, destination_id, destination_mass, destination_period, destination_remote : optional
        The same for the supply. By default the origins are the destinations too. Remote ones are left out.
    origin_name, destination_name : str, optional
        The field with what outputs and messages call each place. By default ``name``, in any letter case.
    flow_unit : str, optional
        What the demand counts, such as "patients", for reports and messages.
    costs, cost_origin, cost_destination, cost_value, cost_period, cost_unit, no_route, cost_direction : optional
        A table of costs that replace distances, and how to read it, as for ``allocate``.
    distance, max_distance, intrazonal, table_crs, trusted_places, decimal_mark, date_order : optional
        As for ``allocate``. A place is 0 away from itself, unless ``costs`` says otherwise.

    Returns
    -------
    Accessibility
        Its table ``origins`` has each origin's ``id`` and ``access``, and its table ``groups`` compares the groups.

    Examples
    --------
    Two villages, 11 km apart, share a surgery of 3 doctors that lies between them. The smaller has one of its own too.

    >>> import pandas as pd
    >>> from flowsim.core import accessibility
    >>> villages = pd.DataFrame({"id": ["A", "B"], "people": [2000, 1000], "lon": [0.0, 0.1], "lat": [0.0, 0.0]})
    >>> surgeries = pd.DataFrame({"id": ["Mid", "Own"], "doctors": [3, 1], "lon": [0.05, 0.1], "lat": [0.0, 0.0]})
    >>> result = accessibility(origins=villages, origin_id="id", origin_mass="people", destinations=surgeries,
    ...                        destination_mass="doctors", within=8, close="Mid")
    >>> result.origins[["id", "before", "access", "beyond"]]
      id  before  access  beyond
    0  A   0.001   0.000    True
    1  B   0.002   0.001   False
    """
    keywords = given_among(locals(), GEOGRAPHY)
    options.check_choice("method", method, options.ACCESS_METHOD)
    options.check_choice("weights", weights, options.WEIGHTS)
    check_within(within)
    typed = typed_weights(weights, within, bandwidth, decay_value, steps or None)
    saved = None if model is None else as_saved(model)
    weighting, warnings = _weighting(method, typed, saved)
    reach = None if method == "nearest" or weighting.within is None else weighting.within * LIMIT_SLACK
    reader = Reader(saved, keywords, period, reach, lists_pairs=method != "nearest", notes=[])
    with progress_steps(1, 4) as next_step:
        state = reader.state()
        base = None if base_destinations is None else reader.state(destinations=base_destinations)
        notation = Notation(decimal_mark, date_order)
        groups = read_groups(group, state.geography.origins, {"ORIGINS": origins}, reader.notes, notation)
        if base is not None and saved is not None:
            state = with_same_stand_ins(state, base)
        geographies = (base or state).geography, state.geography
        closed = listed_closures(close, *geographies) | selected_closures(close_features, *geographies)
        if closed.any():
            state, base = state.without(closed), base or state
        _check_amounts(method, state, reader.notes, warnings)
        next_step()
        return Accessibility(method, weighting, state, base, groups, reader.notes, warnings)


def _weighting(method: str, typed: Weights, saved: SavedModel | None) -> tuple[Weights, list[str]]:
    """The weights that a method uses, and warnings about them. Settings that contradict it are refused."""
    if typed.curve is not None and method in _UNWEIGHTED:
        raise InputError(f"METHOD={method} takes no WEIGHTS. Leave them out, or use METHOD=hansen.")
    if saved is not None and method not in _UNWEIGHTED:
        if typed.curve is not None:
            raise InputError("Give WEIGHTS, or a saved MODEL whose decay gives them, but not both.")
        doubts = [text for term, text in saved.pull_model.warnings.items() if term == "decay"]
        return model_weights(saved.pull_model, typed.within), doubts
    if typed.curve is None and typed.within is None and method != "nearest":
        others = "" if method == "cumulative" else " Or give WEIGHTS with their value, or a saved MODEL."
        raise InputError(f"METHOD={method} needs WITHIN: the catchment, in km or the unit of the costs.{others}")
    if typed.curve is None and method == "hansen":
        return typed, ["With WEIGHTS=none, METHOD=hansen is the same as cumulative. Choose WEIGHTS, or a saved MODEL."]
    return typed, []


def _check_amounts(method: str, state: State, notes: list[str], warnings: list[str]) -> None:
    """Refuse a run with no demand or no supply, and tell of amounts that may not be the ones that were meant."""
    if not state.demand.any():
        raise InputError("No origin has any demand. Check ORIGIN_MASS and PERIOD.")
    if not state.supply.any():
        raise InputError(
            "No destination with any supply is open. Leave at least one open. With CLOSE_FEATURES, select the places "
            "to close, and tick 'Selected features only'."
        )
    if method in FLOATING and state.geography.same_places and np.array_equal(state.demand, state.supply):
        warnings.append("The supply is the same as the demand. Give DESTINATIONS, or the supply as DESTINATION_MASS.")
    if method == "3sfca" and (idle := state.snapshot.destinations.exists & (state.supply == 0)).any():
        notes.append(
            f"With METHOD=3sfca, origins divide their demand among all destinations in reach, even the "
            f"{counted(idle.sum(), 'destination')} with no supply. Filter out those that nobody could choose."
        )


class Accessibility(AccessResult, Reported):
    """The result of ``accessibility``.

    Attributes
    ----------
    origins : DataFrame
        Each origin's ``id``, ``access`` and ``demand``, whether it is ``beyond`` any catchment of every destination,
        and any ``group``. After a change it also has ``before`` and ``change``.
    groups : DataFrame or None
        With ``group``: each group's ``demand``, ``mean``, share ``beyond`` and ``gini``, and a last row for all.
        After a change it also has ``mean_before``, ``change``, ``beyond_before`` and ``gini_before``.
    mean, beyond, gini : float
        For all origins, weighted by demand: the mean access, the share with no destination within the catchment, and
        the Gini coefficient of access.
    notes, warnings : list of str
        What the run found and handled, and reasons to doubt its result.
    """

    def _page(self, command: str | None) -> Page:
        from .report import access_report

        return access_report(self, command)
