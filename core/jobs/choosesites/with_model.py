"""A saved model's flows with some sites opened or closed. They are those that ``scenario`` gives."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import SIDES, Pairs, Predictor, Snapshot, ratio
from ...inputs import Geography, Notation
from ...inputs.additions import Additions, LayerRole
from ...inputs.keywords import NOTATION, given_among
from ...modelfile.saved import SavedModel
from ...whatif.baseline import Baseline
from ...whatif.capacity import capacities
from ...whatif.describe import differences, size_warnings
from ...whatif.edits import Edits
from ...whatif.study_area import check_in_study_area
from ...whatif.substitution import Substitution
from ...whatif.sums import padded
from ..shared import outcomes
from ..shared.baseline import baseline_in_words, closure_notes, scenario_period, scenario_source, substitution_of
from ..shared.closing import with_closures
from ..shared.places import places_and_costs
from .goals import Outcome
from .reading import Candidates, read_own

CANDIDATES = LayerRole("CANDIDATES", "candidate", renames=True)


class Settings(NamedTuple):
    """The keywords of ``scenario`` that say how a model is applied."""

    period: Any
    pivot: bool
    substitution: float | None
    new_demand: float | None
    places_are: str

    def rules_of(self, saved: SavedModel) -> Substitution:
        """How the places of a model, or of one of its segments, stand in for each other."""
        return substitution_of(saved, self.places_are).with_given(self.substitution, self.new_demand)


class SiteFlows:
    """The model's places with any tables in ``keywords`` in their stead, and with every candidate added.

    ``after`` is the only way to the scenario engine.

    Attributes
    ----------
    snapshot : Snapshot
        Those places.
    options : DataFrame
        The sites to choose from, which are the destinations at the positions ``option_sites``.
    is_own : array
        Which destinations are new, or marked by OWN.
    """

    def __init__(
        self,
        saved: SavedModel,
        settings: Settings,
        keywords: dict[str, Any],
        candidates: Candidates,
        own: str | None,
        closes: bool,
    ) -> None:
        self.saved, self.substitution, self.closes = saved, settings.rules_of(saved), closes
        settings = settings._replace(places_are="stations" if self.substitution.stations else "homes")
        base, notation = saved.geography, Notation(**given_among(keywords, NOTATION))
        period = base.timeline.respelt(settings.period, notation.date_order)
        self.geography, additions = self._read(keywords, None if closes else candidates, period)
        before, after = (scenario_period(saved, each.snapshot(period), period) for each in (base, self.geography))
        notes = list(dict.fromkeys([*self.geography.notes, *closure_notes(saved, before)]))
        nothing = np.zeros(after.shape[1], bool)
        self.snapshot, self.notes = with_closures(before, after, nothing, self.substitution.stations, notes)
        check_in_study_area(before, self.snapshot, self.geography)
        source = scenario_source(saved, before, settings.pivot)
        baseline = [f"The baseline is {baseline_in_words(saved, before, source)}."] if saved.cycles else []
        self.notes += [*baseline, *source.notes, self.substitution.describe()]
        snapshots = base, self.geography, period, before, self.snapshot
        self._question = outcomes.Question(*snapshots, settings.pivot, False, [], None, settings.rules_of)

        table, places = self.geography.destinations, self.snapshot.destinations
        layers = {"DESTINATIONS": keywords.get("destinations"), "ORIGINS": keywords.get("origins")}
        layers = layers if base.one_layer else given_among(layers, ["DESTINATIONS"])
        is_candidate = np.isin(places.keys, additions.keys)
        self.is_own = is_candidate | read_own(own, table, layers, notation)
        self.is_existing = places.exists & ~is_candidate & ~saved.model.closures_.stopped(self.snapshot)["destination"]
        is_option = candidates.among(table, notation) & self.is_existing if closes else is_candidate & places.exists
        self.option_sites, self._own_ids = np.flatnonzero(is_option), dict(zip(additions.keys, additions.own_ids))
        self.capacity = capacities(self.geography, self.snapshot, period)

    def _read(
        self, keywords: dict[str, Any], candidates: Candidates | None, period: Any
    ) -> tuple[Geography, Additions]:
        """The edited geography, and the candidates in it. A cost table is read once they have been added."""
        if candidates is None:
            return places_and_costs(self.saved.geography, keywords), Additions()
        layer, named, base = candidates.layer, candidates.fields, self.saved.geography
        if layer is None:
            without_costs = {name: value for name, value in keywords.items() if not name.startswith(("cost", "no_"))}
            origins = places_and_costs(base, without_costs).snapshot(period).origins
            layer = pd.DataFrame({"id": origins.ids, "_lon": origins.lon, "_lat": origins.lat} | origins.name_field())
            layer = layer[origins.exists]
            layer.attrs["name"], named = "the origins", {"id": "id"}
        role = CANDIDATES._replace(renames=base.costs is None and keywords.get("costs") is None)
        additions = Additions(layer=layer, stations=self.substitution.stations, period=period, named=named, role=role)
        return places_and_costs(base, keywords, additions), additions

    def option_table(self) -> pd.DataFrame:
        """The options' ids and positions. New ones have the fields that NEW_PLACES needs to open them in a scenario."""
        places, at = self.snapshot.destinations, self.option_sites
        table = pd.DataFrame({"id": places.ids[at]})
        if not self.closes:
            table["id"] = [self._own_ids[key] for key in places.keys[at].tolist()]
            if (table["id"].astype(str) != places.ids[at].astype(str)).any():
                table["new_id"] = places.ids[at]
            if places.mass_name is not None and np.isfinite(places.raw_mass[at]).any():
                table[places.mass_name] = places.raw_mass[at]
        if np.isfinite(self.capacity[at]).any():
            table[self.geography.destinations.fields["capacity"] or "capacity"] = self.capacity[at]
        given = places.given_names[at]  # A candidate with none goes by its own id, and not by any ``new_id``.
        names = {"name": np.where(given == "", table["id"].astype(str), given)} if (given != "").any() else {}
        return table.assign(_lon=places.lon[at], _lat=places.lat[at], **names)

    def _with_open(self, is_open: np.ndarray) -> Snapshot:
        """The snapshot in which only these of the options exist."""
        shut = np.zeros(self.snapshot.shape[1], bool)
        shut[self.option_sites[~is_open]] = True
        at_both_ends = self.substitution.stations or (self.geography.same_places and not self.closes)
        return self.snapshot.without(shut if at_both_ends else np.zeros(self.snapshot.shape[0], bool), shut)

    def after(self, chosen: np.ndarray) -> outcomes.Outcome:
        """The scenario in which the options that a mask picks are opened or closed."""
        return replace(self._question, after=self._with_open(chosen != self.closes)).outcomes(self.saved, [])[0]

    def start(self, unchanged: outcomes.Outcome) -> tuple[Baseline, Edits, bool]:
        """For the closed form: the flows with no option chosen, those places with all open, and whether it is exact."""
        baseline, snapshot = unchanged.edited.baseline, unchanged.edited.snapshot
        is_plain = not (unchanged.limits or self.saved.segments or differences(unchanged.edited.edits))
        if not is_plain:
            idle = {side: padded(baseline.idle[side], len(snapshot.side(side))) for side in SIDES}
            baseline = replace(baseline, snapshot=snapshot, predict=unchanged.placement or unchanged.flows, idle=idle)
        return baseline, Edits(baseline.snapshot, self.snapshot, baseline.idle), is_plain

    def warnings(self, unchanged: outcomes.Outcome, edits: Edits) -> list[str]:
        """Reasons to doubt the result. ``edits`` has every option open."""
        differ = "Your layers differ from the model's, and the sites are chosen for yours."
        found = [f"{differ} {each}" for each in differences(unchanged.edited.edits)]
        found += unchanged.limits.warnings() if unchanged.limits else []
        if not self.closes:
            found += [*size_warnings(edits.destinations), *self.saved.pull_model.warnings.values()]
        return [*found, *self.saved.warnings]

    def trip_values(self, snapshot: Snapshot, within: float | None) -> dict[str, Predictor]:
        """What a unit of flow on each pair adds to the fields of an ``Outcome``."""
        is_own = snapshot.destinations.align(self.snapshot.destinations.keys, self.is_own, 0) > 0
        return {
            "travel": lambda pairs: np.where(pairs.valid & ~pairs.remote, pairs.distance, 0.0),
            "flow_with_length": lambda pairs: ~pairs.remote,
            "covered": lambda pairs: pairs.trip_length <= (within or 0),
            "own": lambda pairs: np.broadcast_to(is_own[pairs.j], pairs.shape),
        }

    def outcome(self, after: outcomes.Outcome, within: float | None) -> Outcome:
        """Each origin's trips, in the order of the origins here."""
        snapshot, predicted = after.edited.snapshot, after.placement or after.flows
        values, (height, width) = self.trip_values(snapshot, within), snapshot.shape
        is_site = ~(snapshot.destinations.remote | self.saved.model.closures_.stopped(snapshot)["destination"])

        def of_block(pairs: Pairs) -> np.ndarray:
            flows = predicted(pairs)
            parts = [flows, *(flows * value(pairs) for value in values.values())]
            is_near = pairs.valid & is_site[pairs.j] & (outcomes.site_distance(pairs) <= (within or 0))
            parts.append(is_near & ~pairs.intrazonal if self.substitution.stations else is_near)
            return np.concatenate([*map(pairs.by_origin, parts), *map(pairs.by_destination, parts[:2])])

        of_origins, of_sites = np.split(np.asarray(sum(snapshot.map(of_block))), [-2 * width])
        sums = dict(zip(("flow", *values, "sites_within"), of_origins.reshape(-1, height), strict=True))
        stranded = np.where(sums["flow"] == 0, after.edited.totals, 0.0)
        sums["unserved"] = after.placement.unserved if after.placement else stranded
        sums["longest"] = ratio(sums["travel"], sums["flow_with_length"], otherwise=0)
        origins, sites = (self.snapshot.side(side).among(snapshot.side(side).keys) for side in SIDES)
        drawn, drawn_travel = (np.append(each, 0.0)[sites[self.option_sites]] for each in of_sites.reshape(2, -1))
        by_origin = {name: np.append(each, 0.0)[origins] for name, each in sums.items()}
        return Outcome(**by_origin, drawn=drawn, drawn_travel=drawn_travel)
