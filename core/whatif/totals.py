"""Scaling flows so that they meet given totals of origins, destinations or both."""

from typing import Any

import numpy as np

from ..data import SIDES, Pairs, Predictor, Snapshot, cache_by_block, place_totals
from ..errors import InputError
from ..inputs import Geography
from ..models.solver.balancing import Balanced, balance


class UnmetTotalsError(InputError):
    """The zeros among the flows leave no way to meet the totals of both sides."""


def check_converged(balanced: Balanced, snapshot: Snapshot) -> None:
    """Refuse totals that no flows on the pairs in reach can meet."""
    if not balanced.converged:
        received = place_totals(snapshot, balanced)["destination"]
        hardest = np.isfinite(balanced.destination) & (balanced.destination == balanced.destination.max())
        raise UnmetTotalsError(
            "The totals of origins and destinations cannot both be met on the pairs that have flow or are in reach: a "
            f"destination is still off by {balanced.error:.2%}. The hardest to fill is "
            f"{snapshot.destinations.names(hardest)}, at {received[hardest][0]:,.6g}. Check the totals, MAX_DISTANCE, "
            "COSTS and INTRAZONAL, or keep the totals of one side alone."
        )


def unequal_sums_notes(origins: np.ndarray, destinations: np.ndarray) -> list[str]:
    """A sentence if the two sides' totals have different sums."""
    sent, received = origins.sum(), destinations.sum()
    if np.isclose(sent, received, rtol=1e-9, atol=0):
        return []
    return [
        f"The origins' totals sum to {sent:,.10g} and the destinations' to {received:,.10g}. The destinations' were "
        "rescaled to the origins' sum."
    ]


def sides_with_totals(keywords: dict[str, Any]) -> list[str]:
    """The sides for which ``origin_total`` or ``destination_total`` names a field."""
    return [side for side in SIDES if keywords.get(f"{side}_total")]


def given_totals(geography: Geography, snapshot: Snapshot, period: Any, sides: list[str]) -> dict[str, np.ndarray]:
    """For each of ``sides``, the values in its field of totals for the places of ``snapshot``. NaN where empty."""
    totals = {}
    for side in sides:
        places = snapshot.side(side)
        values = places.align(geography.side(side).ids.keys, geography.totals(side, period))
        if np.isnan(values[places.exists]).all():
            when = "" if snapshot.period is None else f" in {snapshot.period}"
            raise InputError(f"{side.upper()}_TOTAL is empty for every {side}{when}. Check the field and PERIOD.")
        totals[side] = np.where(places.exists, values, 0.0)
    return totals


def scale_to_totals(
    snapshot: Snapshot, seed: Predictor, fallback_seed: Predictor, totals: dict[str, np.ndarray], notes: list[str]
) -> Predictor:
    """``seed`` scaled to the ``totals`` of one side, or of both by iterative proportional fitting (Furness's method).

    The result is a_i × seed_ij × b_j, with a factor for each origin and each destination. No factor can make a flow out
    of zeros, so a place with a total but no seed starts from ``fallback_seed``. ``notes`` is added to.
    """
    for side, total in totals.items():
        empty, names = np.isnan(total), snapshot.side(side).names(np.isnan(total))
        if empty.any() and len(totals) == 2:
            raise InputError(f"{side.upper()}_TOTAL is empty for {names}. To meet both sides' totals, give every one.")
        if empty.any():
            notes.append(f"{side.upper()}_TOTAL is empty for {names}, whose flows were left as predicted.")
    flows = cached_seed = cache_by_block(snapshot, seed)
    seed_totals = place_totals(snapshot, flows)
    needs_seed = {side: (totals.get(side, seed_totals[side]) > 0) & (seed_totals[side] == 0) for side in SIDES}

    def filled_seed(pairs: Pairs) -> np.ndarray:
        needed = needs_seed["origin"][pairs.i] | needs_seed["destination"][pairs.j]
        return np.where(needed, fallback_seed(pairs), cached_seed(pairs))

    if any(mask.any() for mask in needs_seed.values()):
        flows = cache_by_block(snapshot, filled_seed)
        seed_totals = place_totals(snapshot, flows)
    for side, total in totals.items():
        places = snapshot.side(side)
        if (unreachable := (total > 0) & (seed_totals[side] == 0)).any():
            raise InputError(
                f"{side.upper()}_TOTAL cannot be met for {places.names(unreachable)}: no open place is in reach, or "
                "the place is taken as closed since its flow had stopped. Set the total to 0, or give the place a new "
                "id."
            )
        if needs_seed[side].any():
            names = places.names(needs_seed[side])
            notes.append(f"The {side} {names} had no flow to grow, so the model shares it out.")
    if len(totals) == 2:
        notes += unequal_sums_notes(*totals.values())
    balanced = balance(snapshot, flows, totals.get("origin"), totals.get("destination"))
    check_converged(balanced, snapshot)
    return balanced
