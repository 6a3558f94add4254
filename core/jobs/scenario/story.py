"""What a scenario's tables come to: what was done, how much flow moves, and which places the first page names."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...report.text import listed, named, sentence_case
from ...wording import counted
from ..shared.flow_report import largest_rows
from ..shared.moves import Moves, fills_up
from ..shared.names import labelled_table
from .result import ScenarioResult

MAX_NAMED = 3  # places in one sentence
MAX_IN_HEADLINE = 2  # places, and kinds of edit
MINOR = 0.1  # Gains, losses or a change in the total go unsaid below this share of what they are compared with.
_VERBS = {"closed": "closing", "opened": "opening", "moved": "moving", "edited": "changing"}


class Story:
    """The facts of a first page. Its tables have labels for ids, and the largest effect first.

    Attributes
    ----------
    edited : DataFrame
        The destinations that were closed, opened, moved or changed.
    gainers, losers, filled : DataFrame
        The other destinations that gain and that lose, and all that gain until they are full.
    homes : DataFrame
        The origins that are affected, with that flow as ``affected``.
    moved, extra_trip : float
        The ``flow`` of the scenario's ``Moves``, and how much ``longer`` they are.
    added, unserved : float
        By how much the flow that is served rises, and the flow that is not.
    """

    def __init__(self, result: ScenarioResult) -> None:
        self.result, self.stations = result, result.substitution.stations
        self.noun = "station" if self.stations else "destination"
        self.unit, self.trip_unit = result.snapshot.flow_unit, result.snapshot.travel_costs.unit
        places, origins = labelled_table(result.destination_totals), labelled_table(result.origin_totals)
        places["_remote"] = result.snapshot.destinations.remote[result.listed_places("destination")]
        places["_unnamed"] = places["id"] == result.destination_totals["id"].astype(str)
        self.destinations = places = places.sort_values("change", key=np.abs, ascending=False, kind="stable")
        self.origins = origins

        is_edited = places["status"] != "kept"
        self.edited = places[is_edited]
        others = (
            places[~is_edited] if len(self.edited) <= MAX_NAMED else places[places["status"].isin(["kept", "edited"])]
        )
        self.gainers, self.losers = self._changed(others, 1, "closed"), self._changed(others, -1, "opened")
        self.filled = places[fills_up(places)]

        self.moved, self.extra_trip = Moves.of(origins, self.stations)
        self.added = float(origins["change"].sum())
        self.unserved = float((origins["unserved"] - origins.get("baseline_unserved", 0)).sum())
        affected = np.maximum(origins["displaced"], origins["change"].abs())
        self.homes = origins.assign(affected=affected)[affected > 0].sort_values("affected", ascending=False)

    def _changed(self, places: pd.DataFrame, sign: int, cause: str) -> pd.DataFrame:
        """The ``places`` whose change has this ``sign``. No rows if that is minor, unless all edits are ``cause``."""
        change = sign * places["change"]
        is_major = change.clip(lower=0).sum() > MINOR * change.abs().sum()
        return places[(change > 0) & (is_major or set(self.edited["status"]) == {cause})]

    def only(self, status: str) -> bool:
        """Whether all that was done is to give some destinations this ``status``."""
        return set(self.edited["status"]) == {status} and len(self._actions()) == 1 and self.edited_origins.empty

    @property
    def edited_origins(self) -> pd.DataFrame:
        """The origins that were edited, unless that is only the other end of an edited station."""
        edited = self.origins[self.origins["status"] != "kept"]
        return edited[~edited["id"].isin(self.edited["id"])] if self.stations else edited

    @property
    def action(self) -> str:
        """What was done, as the subject of a sentence: ``Closing Mill Lane``."""
        actions = self._actions()
        return sentence_case(listed(actions)) if 0 < len(actions) <= MAX_IN_HEADLINE else "These changes"

    def _actions(self) -> list[str]:
        actions = [
            f"{verb} {self.which(places, self.noun)}"
            for status, verb in _VERBS.items()
            if len(places := self.edited[self.edited["status"] == status])
        ]
        origins = self.edited_origins
        if self.result.snapshot.travel_costs.same_places:  # A zone that opens at both ends is named once.
            origins = origins[origins["status"] != origins["id"].map(self.edited.set_index("id")["status"])]
        if len(origins):
            verb = "adding" if set(origins["status"]) == {"opened"} else "changing"
            actions.append(f"{verb} {counted(len(origins), 'origin')}")
        actions += ["changing the cost of travel"] * bool(self.result.edits.tables)
        return actions + ["meeting the given totals"] * self.result.meets_totals

    def which(self, places: pd.DataFrame, noun: str) -> str:
        """Some edited places by name, or by their number if the edited ones are too many to name."""
        is_few = len(places) <= MAX_IN_HEADLINE and len(self.edited) <= MAX_NAMED
        if not is_few:
            return counted(len(places), noun)
        return f"{noun}{'s' * (len(places) > 1)} " * bool(places["_unnamed"].all()) + named(places["id"])

    def first(self, places: pd.DataFrame) -> pd.DataFrame:
        """The gainers, losers or filled places that a sentence names. Where some gain and others lose, fewer."""
        return places.head(MAX_NAMED - bool(len(self.gainers) and len(self.losers)))

    @property
    def steepest(self) -> pd.DataFrame:
        """With no capacities to go by, the gainer that grows by the largest share, of those that gain much."""
        large = self.gainers[self.gainers["change"] >= MINOR * self.gainers["change"].max()]
        return largest_rows(large, "change_percent").head(
            int(self.result.placement is None and not self.only("opened"))
        )

    @property
    def named_destinations(self) -> pd.DataFrame:
        """All that the first page names, the edited ones first."""
        parts = [self.edited.head(MAX_NAMED), *map(self.first, (self.gainers, self.losers, self.filled)), self.steepest]
        return self.destinations.loc[list(dict.fromkeys(row for part in parts for row in part.index))]

    @property
    def named_origins(self) -> pd.DataFrame:
        """The origins that the first page names. Stations are named as destinations."""
        return self.homes.head(0 if self.stations else MAX_IN_HEADLINE)
