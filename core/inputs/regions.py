"""Recognises places of another region than a model was fitted on, whose ids or sizes it must not take at face value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data import SIDES, Places, Snapshot
from ..data.geometry import SAME_POSITION, Geometry
from ..errors import InputError
from .parsing.ids import distinct_keys

MIN_RENUMBERED = 5  # places. Fewer may all have been moved on purpose.
MIN_REGION_KM = 50  # A place can move this far and be the same place, however small the fitted region is.
MAX_SCALE_RATIO = 3  # between the new places' typical mass or spacing and the fitted ones'
MAX_CHANGE = 10  # in the mass or the costs of the typical known place. More is a change of unit.


def elsewhere(places: Places, fitted: Places) -> np.ndarray:
    """Which of ``places`` have the id of a ``fitted`` place by coincidence, as in two regions numbered from 1.

    That holds for a place that lies farther from its namesake than the fitted region is wide. If most places lie
    farther from their namesakes than neighbours do from each other, it holds for every place that has moved.
    """
    at = places.among(fitted.keys)
    shift = Geometry("great_circle", places, fitted).between(np.arange(len(places)), at)
    shift[(at < 0) | np.isnan(shift)] = 0.0
    if shift.max() <= SAME_POSITION:
        return np.zeros(len(places), bool)
    region, placed = Geometry("great_circle", fitted, fitted), np.flatnonzero(np.isfinite(fitted.lon))
    spacing = region.nearest()
    far_from_namesake = shift > (np.nanmedian(spacing) if np.isfinite(spacing).any() else np.inf)
    if far_from_namesake.sum() >= max(MIN_RENUMBERED, (at >= 0).sum() / 2):
        return shift > SAME_POSITION
    # The place farthest from any one place lies at the region's edge, and the farthest from that is about opposite.
    edge = placed[region.between(placed[:1], placed).argmax(keepdims=True)]
    return shift > max(region.between(edge, placed).max(), MIN_REGION_KM)


def without_namesakes(snapshot: Snapshot, fitted: Sequence[Places]) -> Snapshot:
    """``snapshot``, in which the places that lie ``elsewhere`` than the ``fitted`` origins and destinations are new."""
    origins, destinations = (
        replace(places, keys=distinct_keys(places.keys, elsewhere(places, before)))
        for places, before in zip((snapshot.origins, snapshot.destinations), fitted, strict=True)
    )
    return replace(snapshot, origins=origins, destinations=destinations)


def check_scale(snapshot: Snapshot, fitted: Snapshot) -> None:
    """Refuse places so unlike the ``fitted`` ones that the model cannot know how much flow there is among them.

    A model carries over how flow is shared out. Its level does not carry over to a region whose places are much larger
    or closer together, since it multiplies two masses and a decay. Given totals, the level does not matter.
    """
    for name, ratios in _changes(snapshot, fitted).items():
        known = ratios[np.isfinite(ratios) & (ratios > 0)]
        if len(known) and not 1 / MAX_CHANGE <= (times := np.median(known)) <= MAX_CHANGE:
            raise InputError(
                f"{name} is typically {times:.3g} times what the model was fitted on. Give it in the same unit. If "
                "the change is real, give predict the totals to meet, as ORIGIN_TOTAL or DESTINATION_TOTAL."
            )
    is_new = snapshot.origins.among(fitted.origins.keys)[snapshot.origins.exists] < 0
    if is_new.sum() <= len(is_new) / 2:
        return
    new, old = _scales(snapshot), _scales(fitted)
    name = max(new, key=lambda name: abs(np.log(new[name] / old[name])))
    if not 1 / MAX_SCALE_RATIO < (times := new[name] / old[name]) < MAX_SCALE_RATIO:
        raise InputError(
            f"Most origins are new to the model, and {name} is {times:.3g} times that of the fitted places "
            f"({new[name]:,.6g} against {old[name]:,.6g}). The model cannot tell how much flow such places have. Give "
            "predict the totals to meet, as ORIGIN_TOTAL or DESTINATION_TOTAL, or fit a model on this region's flows."
        )


def _changes(snapshot: Snapshot, fitted: Snapshot) -> dict[str, np.ndarray]:
    """By name, the masses and costs of known places over their fitted values. Any other ratio is 0, NaN or infinite."""
    changes = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for side in SIDES:
            places, before = snapshot.side(side), fitted.side(side)
            name = f"The {side}s' mass '{places.mass_name}'"
            changes[name] = places.raw_mass / places.align(before.keys, before.raw_mass)
        costs, old_costs = snapshot.travel_costs.costs, fitted.travel_costs.costs
        if costs is not None and old_costs is not None:
            old_costs = old_costs.renumbered(*(snapshot.side(side).among(fitted.side(side).keys) for side in SIDES))
            changes["The cost in COSTS"] = costs.values / old_costs.at(costs.codes)
    return changes


def _scales(snapshot: Snapshot) -> dict[str, float]:
    """The sizes on which a model's level depends, by their names in a message."""
    masses = {side: snapshot.side(side).mass[snapshot.side(side).exists] for side in SIDES}
    scales = {f"the {side}s' mean mass": mass.mean() for side, mass in masses.items()}
    scales |= {f"the {side}s' median mass": np.median(mass) for side, mass in masses.items()}
    nearest = 2 * snapshot.travel_costs.stand_in()[snapshot.origins.exists]
    return scales | {"the typical distance to the nearest destination": np.median(nearest)}
