"""A three-way fit, as the user is told of it and as it predicts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data import SIDES, Pairs, PairTable, PeriodFlows, Predictor, Snapshot, union
from ...stored import Stored, file_keys
from ...wording import counted
from ..solver.decay import DECAY_TERMS, SHIFT
from ..solver.terms import Terms, pair_values
from .cells import Cells, effect_codes
from .censored import refit_censored
from .solver import ThreeWaySolver

ROUNDING = 1e-6  # A term that varies by less than this share of its size within every pair is constant there.


@dataclass(eq=False)
class PairEffects(Stored):
    """The estimates of a three-way fit. An effect is -inf where there was no flow, and NaN where none was known."""

    FILE_KEYS = file_keys("keys terms shift theta place_effects pair_effects unlisted symmetric")

    keys: list[np.ndarray]  # by side
    terms: list[str]
    shift: float  # of the decay, as in ``Terms``
    theta: np.ndarray
    place_effects: list[np.ndarray]  # by side, period and place
    pair_effects: PairTable  # by ``effect_codes``
    unlisted: float  # the effect of a pair that is not in that table
    symmetric: bool  # whether both directions share an effect

    def log_flows(self, snapshot: Snapshot, period: int, otherwise: Predictor) -> Predictor:
        """The log flows with the effects of a fitted ``period``. ``otherwise`` gives those of pairs with no effect."""
        places = [snapshot.side(side) for side in SIDES]
        origin, destination = (
            each.align(keys, effects[period]) for each, keys, effects in zip(places, self.keys, self.place_effects)
        )
        fitted_i, fitted_j = (each.among(keys).clip(min=0) for each, keys in zip(places, self.keys))

        def log_flow(pairs: Pairs) -> np.ndarray:
            codes = effect_codes(fitted_i[pairs.i], fitted_j[pairs.j], self.pair_effects.shape[1], self.symmetric)
            known = self.pair_effects.at(codes, self.unlisted) + origin[pairs.i] + destination[pairs.j]
            for name, coefficient in zip(self.terms, self.theta, strict=True):
                known += coefficient * pair_values(name, pairs, self.shift)
            has_no_effect = np.isnan(known)
            return np.where(has_no_effect, otherwise(pairs), known) if has_no_effect.any() else known

        return log_flow

    def centred_place_effects(self) -> list[np.ndarray]:
        """``place_effects`` for users, with NaN where there is no estimate.

        The pair effects hold each place's level, so only its changes are known, and its mean is taken out. As without
        pair effects, the destinations also have a mean of 0 in each period.
        """
        origins, destinations = (np.ma.masked_invalid(effects) for effects in self.place_effects)
        origins, destinations = origins - origins.mean(axis=0), destinations - destinations.mean(axis=0)
        level = destinations.mean(axis=1, keepdims=True)
        return [(origins + level).filled(np.nan), (destinations - level).filled(np.nan)]


class PairFit(NamedTuple):
    """What ``fit_pair_effects`` found."""

    effects: PairEffects
    solver: ThreeWaySolver
    notes: list[str]


def fit_pair_effects(
    observed: list[PeriodFlows], terms: Terms, symmetric: bool, published: list[PeriodFlows] | None = None
) -> PairFit:
    """Fit the pair terms that vary within some pair, beside all three sets of effects.

    If ``observed`` has estimates of withheld counts, ``published`` may give the same periods with their ranges.
    """
    names = [name for name in terms.pair if name != SHIFT]
    cells = Cells.of(observed, names, terms.shift, symmetric)
    varies = _varies_within_pairs(cells, names)
    cells.terms = cells.terms[varies]
    solver = ThreeWaySolver(cells)
    solver.run()
    if published:
        solver = refit_censored(solver, published)

    last = observed[-1].snapshot
    place_effects = cells.by_side(np.where(cells.by_place(cells.flow) > 0, solver.effects, -np.inf))
    for side, effects in zip(SIDES, place_effects, strict=True):
        for period, of_period in zip(observed, effects, strict=True):
            if np.isneginf(of_period).any():
                of_period[~period.places_with_data(side)] = np.nan
    table, unlisted = _pair_table(observed, PairTable(last.shape, cells.pair_codes, solver.pair_effects), symmetric)
    keys, kept = [last.side(side).keys for side in SIDES], [name for name, keep in zip(names, varies) if keep]
    fitted = PairEffects(keys, kept, terms.shift, solver.theta, place_effects, table, unlisted, symmetric)
    shared = ["The two directions between two places share one pair effect. ONE_WAY_PAIRS gives each its own."]
    dropped = _dropped_notes(observed, cells, [name for name in names if name not in kept])
    return PairFit(fitted, solver, shared + dropped if symmetric else dropped)


def _varies_within_pairs(cells: Cells, names: list[str]) -> np.ndarray:
    """Which terms the pair effects do not absorb.

    A cost must change over time. That a route is a little longer one way than the other says nothing of the decay.
    """
    same_effect = np.diff(cells.pair) == 0
    same_direction = same_effect & (np.diff(cells.place("origin")) == 0)
    varies = np.zeros(len(names), bool)
    for index, (name, values) in enumerate(zip(names, cells.terms, strict=True)):
        changes = np.abs(np.diff(values))[same_direction if name in DECAY_TERMS else same_effect]
        varies[index] = changes.max(initial=0) > ROUNDING * np.abs(values).max()
    return varies


def _pair_table(observed: list[PeriodFlows], fitted: PairTable, symmetric: bool) -> tuple[PairTable, float]:
    """The ``fitted`` effects with those of the pairs that have none, and the effect of a pair that is not listed.

    A pair without an effect either had no flow or was never known. Only the rarer kind is listed.
    """
    absent_is_zero = observed[-1].snapshot.only_pairs is None
    if absent_is_zero and observed[-1].is_whole:
        return fitted, -np.inf

    def rare(period: PeriodFlows) -> list[np.ndarray]:
        def in_block(pairs: Pairs) -> np.ndarray:
            i, j = pairs.ends(np.flatnonzero(period.usable(pairs) != absent_is_zero))
            return effect_codes(i, j, fitted.shape[1], symmetric)

        return list(period.snapshot.map(in_block))

    if absent_is_zero:  # Those that are unknown in the last period, less those that were known before.
        codes = union(rare(observed[-1]))
        for period in observed[:-1]:
            codes = codes[~period.usable_from_other_period(period.snapshot.listed(codes))]
    else:
        codes = union([part for period in observed for part in rare(period)])
    listed, unlisted = (np.nan, -np.inf) if absent_is_zero else (-np.inf, np.nan)
    codes = union([codes, fitted.codes])
    return PairTable(fitted.shape, codes, fitted.at(codes, listed)), unlisted


def _dropped_notes(observed: list[PeriodFlows], cells: Cells, absorbed: list[str]) -> list[str]:
    """Name the terms and the observations that the pair effects leave nothing to say."""
    notes = []
    if absorbed:
        notes.append(f"The pair effects absorb what never changes within a pair: {', '.join(absorbed)}.")
    if without_flow := sum(period.usable_count for period in observed) - len(cells.flow):
        notes.append(
            f"Dropped, and predicted 0: {counted(without_flow, 'observation')} of a pair that never had a flow, or of "
            "a place that had none in that period."
        )
    if singletons := int(np.count_nonzero(cells.pair_sizes == 1)):
        notes.append(
            f"Dropped: {counted(singletons, 'pair')} with a single observation, which its effect fits exactly."
        )
    return notes
