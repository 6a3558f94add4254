"""Reads back the totals that one run of ``scenario`` wrote."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ...errors import InputError
from ...inputs import Table, text_of
from ...inputs.parsing.tables import Notation
from ..shared.moves import Moves, mean_lengths

_SUMMED = ("baseline", "predicted", "change", "displaced", "unserved")
# By the field of a mean, the flow that it is the mean of.
_WEIGHTS = {"baseline_distance": "baseline", "predicted_distance": "predicted", "extra_distance": "displaced"}
UNITS = ("flow_unit", "cost_unit")
_POSITION = ("_lon", "_lat")
_TRUE = ("true", "t", "1", "yes")  # as the formats write a flag
_SAME_TOTAL = 1e-4  # Two sums that differ by less than this share are the same, after any rounding in a file.


@dataclass(frozen=True)
class RunTotals:
    """A run's places by id, with their ``name``, ``status``, ``full`` and ``UNITS``, and the outputs' numbers."""

    destinations: pd.DataFrame
    origins: pd.DataFrame | None

    @classmethod
    def read(cls, number: int, destinations: pd.DataFrame, origins: pd.DataFrame | None, notation: Notation) -> Self:
        """Of the run that is this ``number`` in the comparison, from its two outputs."""
        of_destinations = _places(Table(destinations, f"DESTINATIONS_{number}", notation=notation), "destination")
        if origins is None:
            return cls(of_destinations, None)
        table = Table(origins, f"ORIGINS_{number}", notation=notation)
        of_origins = _places(table, "origin")
        if not _are_one_run(of_destinations, of_origins):
            raise InputError(
                f"{table.name} and DESTINATIONS_{number} are not from the same run, since their flows do not add up to "
                "the same. Give both outputs of one run of the scenario, with no filter or selection."
            )
        return cls(of_destinations, of_origins)

    def moves(self) -> Moves:
        """What the run's own first page gives as moved. It is NaN without the origins."""
        if self.origins is None:
            return Moves(np.nan, np.nan)
        return Moves.of(self.origins, _are_stations(self.destinations, self.origins))


def mean_trip(places: pd.DataFrame, flow: str) -> float:
    """The mean length of all trips of the ``baseline`` or the ``predicted`` flow."""
    return float(mean_lengths(places[flow], places[f"{flow}_distance"]).item())


def _are_stations(destinations: pd.DataFrame, origins: pd.DataFrame) -> bool:
    """Whether a place opens or closes at both ends, and trips start elsewhere for it. Those from homes never do."""
    at_both_ends = origins["status"][origins["status"] == destinations["status"].reindex(origins.index)]
    of_others = origins.loc[origins["status"] == "kept", "change"]
    return any(
        (at_both_ends == status).any() and (sign * of_others > 0).any()
        for status, sign in (("closed", 1), ("opened", -1))
    )


def _are_one_run(destinations: pd.DataFrame, origins: pd.DataFrame) -> bool:
    """Whether both sides have the same total flow, and the same mean trip. Trips to remote places hide the second."""
    totals = destinations["predicted"].sum(), origins["predicted"].sum()
    has_remote = (destinations["predicted_distance"].isna() & (destinations["predicted"] > 0)).any()
    trips = mean_trip(destinations, "predicted"), mean_trip(origins, "predicted")
    return bool(
        np.isclose(*totals, rtol=_SAME_TOTAL) and (has_remote or np.isclose(*trips, _SAME_TOTAL, equal_nan=True))
    )


def _places(table: Table, side: str) -> pd.DataFrame:
    """A row for each place. The rows of a place's segments are added up."""
    table.check_rows()
    needed = ["id", "baseline", "predicted", "change", "status"]
    if not table.has(needed) or table.has(["displaced"]) != (side == "origin"):
        raise InputError(
            f"{table.name} is not the {side} totals of a scenario. Give the output {side.upper()}_TOTALS of "
            "flowsim:scenario."
        )

    def texts(field: str) -> np.ndarray:
        codes, labels = table.labels(field) if table.has([field]) else (np.full(len(table), -1), [])
        return np.array([*map(text_of, labels), ""], object)[codes]

    def numbers(field: str) -> np.ndarray:
        if field in _POSITION and field in table.frame:
            return table.frame[field].to_numpy(float)
        return table.numbers(field).values if table.has([field]) else np.full(len(table), np.nan)

    rows = pd.DataFrame({field: numbers(field) for field in (*_SUMMED, *_WEIGHTS, "nearest", *_POSITION)})
    ids, names = texts("id"), texts("name")
    rows = rows.assign(name=np.where(names == "", ids, names), **{field: texts(field) for field in ("status", *UNITS)})
    rows["full"] = [text.lower() in _TRUE for text in texts("full")]
    by_place = rows.groupby(ids, sort=False)
    if by_place.size().max() > 1 and not table.has(["segment"]):
        repeated = ids[pd.Index(ids).duplicated()][0]
        raise InputError(f"{table.name} lists the place {repeated} more than once. Give the output of a single run.")
    places = by_place[["name", "status", *UNITS, *_POSITION]].first().join(by_place[list(_SUMMED)].sum(min_count=1))
    for field, flow in _WEIGHTS.items():
        places[field] = mean_lengths(rows[flow], rows[field], by_place.ngroup().to_numpy())
    return places.assign(full=by_place["full"].any(), nearest=by_place["nearest"].max())
