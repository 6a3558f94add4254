"""What the user is told of a gravity model's family and decay."""

import numpy as np

from ...data import Places
from ..solver.decay import SHIFT
from ..solver.estimation import Estimate
from ..solver.negative_binomial import MIN_ALPHA

FORM_NAMES = {
    "power": "a power",
    "exponential": "an exponential",
    "combined": "a power times an exponential",
    "shifted_power": "a shifted power",
    "shifted_combined": "a shifted power times an exponential",
}


def family_notes(family: str, alpha: float, level: float) -> list[str]:
    """What follows from a family other than Poisson. ``level`` is what is added to the log of each prediction."""
    if family == "poisson":
        return []
    scaled = f"Predictions are multiplied by {np.exp(level):.4g} to meet the observed total."
    if family == "lognormal":
        return ["The log-normal model is fitted to the positive flows alone.", scaled]
    like_poisson = " The flows vary no more than Poisson counts." if alpha <= MIN_ALPHA else ""
    return [f"The variance is mean + alpha × mean², with alpha = {alpha:.6g}.{like_poisson}", scaled]


def decay_notes(fit: Estimate, chosen_form: str | None) -> list[str]:
    """Which form of decay was chosen, if the user left that open, and why a shift has no standard error."""
    notes = [f"The decay that fits best is {FORM_NAMES[chosen_form]}."] if chosen_form else []
    if fit.shift_at_limit:
        notes.append(
            f"{SHIFT} is at an end of its range, so it has no standard error. The decay is as good as a pure power "
            "if it is small, or an exponential if it is large."
        )
    return notes


def local_decay_warnings(fit: Estimate, side: str, places: Places) -> list[str]:
    """Reasons to doubt the decays of the ``places`` of one side."""
    if fit.local_decay_failed:
        return [f"The fit with a decay for each {side} did not converge, so all share one decay."]
    if fit.solver.separated_slopes.any():
        return [
            f"No finite decay exists for {places.names(fit.solver.separated_slopes)}: their pairs with no flow "
            "can be told from the rest without error."
        ]
    return []


def common_decay_notes(side: str, places: Places, lacking: np.ndarray) -> list[str]:
    """Which ``places`` have flows, but are ``lacking`` a decay of their own."""
    if not lacking.any():
        return []
    return [
        f"{lacking.sum():,} {side}(s) have no decay of their own, and use the common one: "
        f"{places.names(lacking)}. They have too few pairs, or flows only at their least or greatest distance."
    ]
