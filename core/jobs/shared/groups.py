"""GROUP: how a measure of the origins, such as their access or their mean trip, differs between groups of them.

A job reads the groups before its work, and compares them after it::

    groups = read_groups(group, geography.origins, {"ORIGINS": origins}, notes)  # None without GROUP
    comparison = compare_groups(groups, snapshot.origins, Measure("mean trip", "km"), after, before)
    comparison.table  # the output GROUPS

``group_report.py`` words a comparison for a report.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import Places, ratio
from ...errors import InputError
from ...inputs import Ids, Notation, Table, text_of
from ...inputs.id_fields import IdField, as_list, single_fields
from ...inputs.places import PlaceTable
from ...wording import counted, listing

MAX_GROUPS = 48  # With the two rows below, they fill one table of a report.
ALL, NO_GROUP = "All origins", "No group"
ROUNDING = 1e-10  # A change in a mean below this share of it is none.


@dataclass(frozen=True)
class Groups:
    """Which group each origin is in."""

    field: str
    labels: list[str]  # in their natural order, so that 2 comes before 10
    keys: np.ndarray  # of the origins
    group: np.ndarray  # each origin's position in ``labels``, or -1


class Measure(NamedTuple):
    """What is compared, for the words of a report."""

    name: str  # such as "mean trip"
    unit: str = ""
    higher_is_better: bool = False
    limit: str = ""  # what the share ``beyond`` is beyond, such as "15 km"


class Outcome(NamedTuple):
    """Each origin's result, before or after a change."""

    demand: np.ndarray  # 0 for an origin that is not there
    values: np.ndarray  # NaN where it has none, which leaves it out of means and Gini coefficients
    beyond: np.ndarray | None = None  # whether no destination lies within the limit, if there is one
    weights: np.ndarray | None = None  # the part of the demand that the value is a mean of, if that is not all of it


class GroupComparison(NamedTuple):
    """The groups side by side.

    ``table`` has a row for each group, and a last one for all origins: ``group``, ``origins``, ``demand``, the ``mean``
    weighted by demand, the share of demand that is ``beyond`` any limit, and ``gini``. After a change it also has
    ``mean_before``, ``change``, ``beyond_before`` and ``gini_before``. The job's own ``shares`` follow.
    """

    field: str | None  # None where there are no groups, and only the last row
    measure: Measure
    table: pd.DataFrame
    shares: tuple[str, ...]

    @property
    def overall(self) -> pd.Series:
        """The row of all origins."""
        return self.table.iloc[-1]


def check_within(within: float | None) -> None:
    """Refuse a WITHIN that is no distance."""
    if within is not None and not 0 < within < np.inf:
        raise InputError(f"WITHIN is {within:g}, but must be above zero. It is in km, or the unit of the costs.")


def read_groups(
    field: str | None,
    origins: PlaceTable,
    layers: Mapping[str, pd.DataFrame | None],
    notes: list[str],
    notation: Notation | None = None,
    id_field: str | Sequence[str] | None = None,
) -> Groups | None:
    """The groups in ``field`` of the first of ``layers`` that is given. Those are by the name of their parameter.

    Rows are matched to the origins by ``id_field``, which is by default named as the origins' own id is, or ``id``.
    With no layer, ``field`` must be one of the origins' attributes that a saved model holds.
    """
    if not field:
        if layers.get("GROUP_LAYER") is not None or id_field:
            raise InputError("GROUP_LAYER or GROUP_ID is given, but GROUP is not. Name the field of the groups.")
        return None
    parameter = next((name for name, layer in layers.items() if layer is not None), None)
    if parameter is None:
        name, codes, labels = _from_attribute(origins, field, next(iter(layers)))
    else:
        ids = [id_field] if isinstance(id_field, str) else list(id_field or [])
        table = Table(layers[parameter], parameter, [field, *(ids or as_list(origins.fields["id"]))], notes, notation)
        name, (codes, labels) = str(table.field(field, "GROUP")), _from_layer(origins, table, field, ids)
    used = np.unique(codes[codes >= 0])
    distinct = Ids.of([labels[at] for at in used])
    if not 0 < len(distinct) <= MAX_GROUPS:
        raise InputError(
            f"GROUP: the field '{name}' has {counted(len(distinct), 'different value')} among the origins, but must "
            f"have from 1 to {MAX_GROUPS}. Choose a field of classes, such as the quintiles of a score."
        )
    group = np.append(distinct.find(labels), -1)[codes]
    return Groups(name, [text_of(label) for label in distinct.values.tolist()], origins.ids.keys, group)


def _from_layer(origins: PlaceTable, table: Table, field: str, ids: list[str]) -> tuple[np.ndarray, list[Any]]:
    """Each origin's position among a field's distinct values, or -1, and those values. Its latest row counts."""
    table.check_rows()
    own = as_list(origins.fields["id"])
    ids = ids or (["id"] if not table.has(own) and table.has(["id"]) else own)
    (id_name,) = single_fields(table, IdField(ids, "GROUP_ID", origins.known_ids))
    place = table.match(id_name, origins.ids)
    if (place < 0).all():
        raise InputError(
            f"{table.where(id_name)} holds no origin's id. Those are: {origins.listing()}. "
            "Give a layer of the origins, or name the field of their ids in GROUP_ID."
        )
    codes, labels = table.labels(field)
    has_periods = table.has(as_list(origins.fields["period"]))
    period = table.periods(origins.fields["period"] if has_periods else None)[0]
    rows = pd.DataFrame({"place": place, "period": period, "code": codes})[(place >= 0) & (codes >= 0)]
    rows = rows[rows["period"] == rows.groupby("place")["period"].transform("max")].drop_duplicates()
    if len(twice := rows.loc[rows["place"].duplicated(), "place"].unique()):
        raise InputError(
            f"{table.where(field)} puts the origin {origins.listing(twice)} in more than one "
            "group. Give each origin one row."
        )
    of_origin = np.full(len(origins.ids), -1)
    of_origin[rows["place"].to_numpy()] = rows["code"].to_numpy()
    if (ungrouped := (of_origin < 0) & origins.at().exists).any():
        table.note(f"{table.where(field)} gives no group to the origin {origins.at().names(ungrouped)}.")
    return of_origin, labels


def _from_attribute(origins: PlaceTable, field: str, parameter: str) -> tuple[str, np.ndarray, list[Any]]:
    """As ``_from_layer``, after the field's name, from the terms that a model made of one of ORIGIN_FIELDS."""
    attribute = next((each for each in origins.attributes if each.name.casefold() == field.casefold()), None)
    if attribute is None:
        held = listing([each.name for each in origins.attributes], 20)
        raise InputError(
            f"GROUP is '{field}', but the saved model does not hold that field{f', only {held}' if held else ''}. "
            f"Give {parameter}: a layer with that field and the origins' ids, such as the one that the model was made "
            "from."
        )
    terms, name = origins.at().attributes, attribute.name
    if attribute.levels:
        labels: list[Any] = attribute.levels
        codes = np.argmax([np.zeros(len(origins.ids)), *(terms[f"{name}={level}"] for level in labels[1:])], axis=0)
    else:
        values, codes = np.unique(terms[name], return_inverse=True)
        labels = values.tolist()
    has_row = np.isin(np.arange(len(origins.ids)), origins.place)
    return name, np.where(has_row & (terms.get(f"{name}:missing", 0.0) == 0), codes, -1), labels


def gini(values: np.ndarray, weights: np.ndarray) -> float:
    """The Gini coefficient of values that are not negative: 0 if all are equal, and NaN if all are 0.

    It is Σ Σ w_i w_j |x_i - x_j| / (2 (Σ w)² mean), which is found here as twice the area between the Lorenz curve and
    the diagonal.
    """
    order = np.argsort(values)
    weights, parts = weights[order], (weights * values)[order]
    twice_the_area_below = ratio((weights * (2 * parts.cumsum() - parts)).sum(), weights.sum() * parts.sum())
    return float(np.maximum(1 - twice_the_area_below, 0))


def compare_groups(
    groups: Groups | None,
    origins: Places,
    measure: Measure,
    after: Outcome,
    before: Outcome | None = None,
    shares: Mapping[str, tuple[np.ndarray, np.ndarray]] | None = None,
) -> GroupComparison:
    """Compare the outcomes of ``origins`` by group. With no ``groups``, there is only the row of all origins.

    ``shares`` are more columns, each named by an adjective: each origin's part of something and its whole, such as its
    displaced flow and all its flow.
    """
    shares = shares or {}
    is_listed = origins.exists if before is None else origins.exists | (before.demand > 0)
    members: list[tuple[str, np.ndarray]] = []
    if groups is not None:
        group = origins.align(groups.keys, groups.group, -1)
        members = [(label, is_listed & (group == at)) for at, label in (*enumerate(groups.labels), (-1, NO_GROUP))]
    rows = []
    for label, which in [*(each for each in members if each[1].any()), (ALL, is_listed)]:
        row = {"group": label, "origins": int(which.sum()), "demand": float(after.demand[which].sum())}
        now, was = _statistics(after, which), {} if before is None else _statistics(before, which)
        for name, value in now.items():
            row |= {f"{name}_before": was[name], name: value} if was else {name: value}
            if was and name == "mean":
                row["change"] = 0.0 if abs(value - was[name]) <= ROUNDING * was[name] else value - was[name]
        rows.append(row | {name: _share(*parts, which) for name, parts in shares.items()})
    return GroupComparison(groups.field if groups else None, measure, pd.DataFrame(rows), tuple(shares))


def _statistics(outcome: Outcome, which: np.ndarray) -> dict[str, float]:
    """The mean, any share beyond the limit, and the Gini coefficient of the origins that a mask picks."""
    known = which & np.isfinite(outcome.values)
    values, weights = outcome.values[known], (outcome.demand if outcome.weights is None else outcome.weights)[known]
    found = {"mean": float(ratio((values * weights).sum(), weights.sum()))}
    if outcome.beyond is not None:
        found["beyond"] = _share(outcome.demand * outcome.beyond, outcome.demand, which)
    return found | {"gini": gini(values, weights)}


def _share(part: np.ndarray, whole: np.ndarray, which: np.ndarray) -> float:
    return float(ratio(part[which].sum(), whole[which].sum()))
