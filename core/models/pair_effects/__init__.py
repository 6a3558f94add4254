"""Three-way gravity: a Poisson fit with an effect for each origin and period, destination and period, and pair.

``cells`` lists the observations that such a fit can use, ``solver`` fits them, and ``censored`` does so again where
counts are withheld. ``inference`` gives the standard errors, and ``fit`` turns the result into the notes and
predictions of ``Gravity(pair_effects=True)``.
"""

from .fit import PairEffects, PairFit, fit_pair_effects

__all__ = ["PairEffects", "PairFit", "fit_pair_effects"]
