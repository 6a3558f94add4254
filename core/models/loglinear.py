"""What the gravity and radiation models share: coefficients, place effects, and predictions from them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..data import SIDES, Pairs, PeriodFlows, Predictor, Snapshot, place_totals
from ..fitting import Model
from ..inputs.flowdata import FlowData
from ..runtime import log, stage
from ..stored import file_keys
from .solver.balancing import balance
from .solver.decay import DECAY_TERMS, EXPONENTIAL_SHIFT, DecayCurve
from .solver.effects import Effects
from .solver.estimation import Estimate, estimate
from .solver.guide import fit_guide
from .solver.prior import ENOUGH_PAIRS, VERY_SHORT, Prior, log_masses, spare_pairs
from .solver.problem import typical_trip
from .solver.support import Support
from .solver.terms import Terms, pair_values


class LogLinear(Model):
    """A model whose expected flow is exp(terms . coefficients + place effects + offset).

    A subclass chooses the terms and calls ``_fit_terms``. In a period that was not fitted, a constrained side keeps its
    last effects, and the flows are then balanced to its places' last totals times their change in mass.
    """

    FILE_KEYS = Model.FILE_KEYS | file_keys("terms_ theta_ periods_ steps_ effects_ slopes_ remote_ level_ support_")

    terms_: Terms
    theta_: np.ndarray  # in the order of the terms' names; 0 where one is not estimable
    effects_: dict[str, Effects]  # of the constrained sides
    slopes_: dict[str, np.ndarray]  # by place of the side with local decay: its departure from the common decay
    periods_: list[int | float | str | None]  # the labels of the fitted periods
    steps_: list[int]  # their positions among the observed periods
    remote_: float  # added for remote destinations where the fit saw none
    level_: float  # added everywhere, so that the training total is met
    support_: Support  # how far the formula is trusted beyond the fitted data

    @property
    def _meets_totals(self) -> bool:
        """Whether the fit itself meets the observed total, as a Poisson fit does."""
        return True

    def _offset(self, snapshot: Snapshot) -> Predictor | None:
        """A fixed part of the linear predictor, if the model has one."""
        return None

    def _fit_terms(
        self,
        train: FlowData,
        terms: Terms,
        constrained: list[str],
        family: str = "poisson",
        local: str | None = None,
        start: DecayCurve | None = None,
    ) -> Estimate:
        """Fit ``terms``, less those that the effects of the ``constrained`` sides absorb.

        ``local`` is the side whose places each get their own decay. ``start`` is a decay to start from.
        """
        observed = train.observed
        own, local_side = terms.beside_effects(constrained), SIDES.index(local) if local else None
        has_effects = "origin" in constrained, "destination" in constrained
        offsets = [offset for period in observed if (offset := self._offset(period.snapshot))]
        fit = estimate(observed, own, has_effects, family, local_side, offsets, start, refine_shift=not train.is_fold)
        self.terms_ = replace(own, shift=fit.solver.design.shift)
        self.periods_, self.steps_ = train.periods, [period.snapshot.step for period in observed]
        self.theta_, self.slopes_, self.remote_, self.level_ = fit.theta, {}, 0.0, 0.0
        typical = typical_trip(observed)
        self.support_ = Support.of(observed, terms, fit.solver, typical)
        self.effects_ = {side: _side_effects(side, observed, terms, fit) for side in constrained}
        self._fit_guide_and_prior(observed, typical, local)
        if local and fit.solver.design.free_slopes is not None:
            self.slopes_[local] = np.where(fit.solver.design.free_slopes, fit.solver.point.slopes, np.nan)
        if family != "poisson":
            self.level_ = float(np.log(train.total / sum(map(self._fitted_total, observed))))
        if not offsets:
            self._stand_in_for_remote(observed, fit)
        self._record_totals(observed)
        self._add_fit_notes(train, fit)
        return fit

    def _fit_guide_and_prior(self, observed: list[PeriodFlows], typical: float, local: str | None) -> None:
        """Fill in the parts of ``support_`` that need the whole model."""
        support, short_trips, constrained = self.support_, self.support_.short_trips, list(self.effects_)
        if short_trips is None:
            return
        places = sum(np.isfinite(support.fitted_to[side]).sum() * (1 + (side == local)) for side in constrained)
        spare, side = spare_pairs(observed, len(self.theta_) + places), next(iter(constrained), None)
        if spare < ENOUGH_PAIRS:  # The coefficients may be anything, and so may a few pairs.
            short_trips.guide = fit_guide(observed, log_masses, None, typical, pair_weight=1.0)
            del support.ceilings[1:]  # So few pairs say too little of a destination's total.
        elif self.terms_.shift > EXPONENTIAL_SHIFT:
            short_trips.guide = self.decay_curve()
        else:
            short_trips.guide = fit_guide(observed, self._log_undecayed, side, typical)
        very_short = 0.0 if short_trips.anchor else VERY_SHORT * typical
        if spare < ENOUGH_PAIRS or very_short:
            support.prior = Prior.of(observed, short_trips, constrained, spare, very_short)

    def _fitted_total(self, observed: PeriodFlows) -> float:
        """The predicted flow on the pairs of one period that the fit used."""
        predict = self._predictor(observed.snapshot)
        return float(sum(observed.snapshot.map(lambda pairs: predict(pairs).sum(where=observed.usable(pairs)))))

    def _record_totals(self, observed: list[PeriodFlows]) -> None:
        """Set the effects' ``rates`` from each place's last total. The fit stands in for its unknown flows."""
        for side, effects in self.effects_.items():
            seen = ~np.isnan(effects.residuals)
            last_seen = len(seen) - 1 - seen[::-1].argmax(axis=0)
            for index in np.unique(last_seen[seen.any(axis=0)]).tolist():
                period = observed[index]
                totals = period.totals(side) + (0 if period.is_whole else self._unknown_totals(period)[side])
                np.divide(totals, period.snapshot.side(side).mass, out=effects.rates, where=seen[index])

    def _unknown_totals(self, observed: PeriodFlows) -> dict[str, np.ndarray]:
        """By side, each place's predicted flow on the pairs of one period that the fit could not use."""
        snapshot = self.closures_.apply(observed.snapshot)  # A place that has not opened has no flow to stand in for.
        predict, usable = self._predictor(snapshot), observed.usable
        return place_totals(snapshot, lambda pairs: np.where(pairs.valid & ~usable(pairs), predict(pairs), 0))

    def _stand_in_for_remote(self, observed: list[PeriodFlows], fit: Estimate) -> None:
        """Set ``remote_`` if no remote destination has data, so that one draws as an average place of its mass.

        It is the logarithm of the mean decay: the total flow, over the total that the places' parts alone would give.
        """
        with_remote = [period for period in observed if period.snapshot.destinations.remote.any()]
        if any(each.places_with_data("destination")[each.snapshot.destinations.remote].any() for each in with_remote):
            return
        totals, undecayed = fit.solver.design.totals, []
        for index, period in enumerate(observed):
            parts = (self._place_part(period.snapshot, side, index) for side in SIDES)
            undecayed.append(sum(np.logaddexp.reduce(part[sums[index] > 0]) for part, sums in zip(parts, totals)))
        self.remote_ = float(np.log(totals[0].sum()) - np.logaddexp.reduce(undecayed)) - self.level_
        if observed[-1].snapshot.destinations.remote.any():
            self.notes_.append(
                "No remote destination's flows were known, so one draws as an average place of its mass."
            )

    def _add_fit_notes(self, train: FlowData, fit: Estimate) -> None:
        """Tell the user which terms and places have no estimate, and why."""
        names = np.array(self.terms_.names, str)
        self._add_term_notes(names[fit.collinear], names[fit.separated], fit.solver.converged)
        if fit.no_flow.any():
            self.notes_.append(
                f"The places marked by {', '.join(names[fit.no_flow])} had no flow, so they are predicted 0 and the "
                "term has no finite estimate."
            )
        for side, effects in self.effects_.items():
            empty = np.isneginf(effects.residuals).any(axis=0)
            if empty.any():
                when = " in some period" if len(self.steps_) > 1 else ""
                self.notes_.append(
                    f"{empty.sum():,} {side}(s) had no flow{when}, so they are left out of the fit and predicted 0 "
                    f"there: {train.snapshot.side(side).names(empty)}."
                )

    def _add_term_notes(self, collinear: np.ndarray, separated: np.ndarray, converged: bool) -> None:
        """Name the terms that have no estimate."""
        if len(collinear):
            self.notes_.append(
                f"Not estimable, and left out: {', '.join(collinear)}. Such a term is constant, or follows from the "
                "terms before it and the place effects."
            )
        if len(separated):
            self.warnings_.append(
                f"No finite estimate exists for {', '.join(separated)}: pairs with no flow can be told from the rest "
                "without error. Those pairs are predicted 0."
            )
        if not converged:
            self.warnings_.append(
                "The fit did not converge, so its coefficients are left empty and its predictions are doubtful. "
                "Try fewer terms, another DECAY or another CONSTRAINT."
            )

    def _fitted_period(self, snapshot: Snapshot) -> int | None:
        """The position of the snapshot's period among the fitted ones."""
        if snapshot.period is None:
            return self.steps_.index(snapshot.step) if snapshot.step in self.steps_ else None
        return self.periods_.index(snapshot.period) if snapshot.period in self.periods_ else None

    def _place_part(self, snapshot: Snapshot, side: str, period: int) -> np.ndarray:
        """One side's part of the linear predictor, before ``level_``."""
        if side in self.effects_:
            part = self.effects_[side].values(snapshot, period, self.support_)
        else:
            first = 0 if side == "origin" else len(self.terms_.origin)
            part = self.support_.place_part(
                self.terms_, self.theta_[first:][: len(self.terms_.of_side(side))], snapshot, side
            )
        return part if side == "origin" else part + self.remote_ * snapshot.destinations.remote

    def decay_curve(self) -> DecayCurve:
        """The common decay."""
        return DecayCurve.of(dict(zip(self.terms_.names, self.theta_, strict=True)), self.terms_.shift)

    def _log_terms(self, snapshot: Snapshot, period: int, left_out: Collection[str] = ()) -> Predictor:
        """A function from pairs to a new array of the sum of the places' parts and the pair terms."""
        rows, columns = (self._place_part(snapshot, side, period) for side in SIDES)
        terms, support = self.terms_, self.support_
        coefficients = self.theta_[len(self.theta_) - len(terms.pair) :]

        def summed(pairs: Pairs) -> np.ndarray:
            eta = rows[pairs.i] + columns[pairs.j]
            for name, coefficient in zip(terms.pair, coefficients, strict=True):
                if name == "intrazonal":
                    eta[pairs.intrazonal] += coefficient
                elif coefficient and name not in left_out:
                    eta += coefficient * support.within_range(name, pair_values(name, pairs, terms.shift))
            return eta

        return summed

    def _log_undecayed(self, snapshot: Snapshot, period: int) -> Predictor:
        """The logarithm of the flows that a fitted period would have if distance did not matter."""
        return self._log_terms(snapshot, period, left_out=DECAY_TERMS)

    def _linear_predictor(self, snapshot: Snapshot, period: int) -> Predictor:
        """A function from pairs to the logarithm of their flow, with the effects of the fitted ``period``."""
        # Bounding the flows takes a pass over the pairs, which a fold's fit and its test share.
        key = self._fit_key or self, period, self.remote_, self.level_
        bounded = snapshot.cached(key, lambda: self._bounded_formula(snapshot, period))
        return (lambda pairs: bounded(pairs) + self.level_) if self.level_ else bounded

    def _bounded_formula(self, snapshot: Snapshot, period: int) -> Predictor:
        """``_linear_predictor`` before ``level_``."""
        log_terms, support, decay = self._log_terms(snapshot, period), self.support_, self.decay_curve()
        additions = [self._local_decay(snapshot, side) for side in self.slopes_]
        if offset := self._offset(snapshot):
            additions.append(offset)
        # Only a Poisson fit answers for its own short trips, by meeting totals. Others can be far off on those too.
        fitted_to = [support.least_costs(snapshot, side) for side in SIDES] if support.short_trips else []

        def linear(pairs: Pairs) -> np.ndarray:
            eta = log_terms(pairs)
            for addition in additions:
                eta += addition(pairs)
            if support.short_trips is not None:
                support.short_trips.correct(eta, pairs, decay, fitted_to if self._meets_totals else None)
            return eta

        held = support.prior.holding(linear, snapshot, period, self.level_, fitted_to) if support.prior else linear
        return support.under_ceilings(held, snapshot, self.level_)

    def _local_decay(self, snapshot: Snapshot, side: str) -> Predictor:
        """What one side's own decays add to the common one. It stays level below a place's shortest fitted trip."""
        slopes = np.nan_to_num(snapshot.side(side).align(self.effects_[side].keys, self.slopes_[side]))
        name, shift, least = self.terms_.pair[0], self.terms_.shift, np.full(len(slopes), -np.inf)
        if self.support_.short_trips is not None:
            own = slopes != 0
            least[own] = DecayCurve.of({name: 1.0}, shift).log(self.support_.least_costs(snapshot, side)[own])

        def departure(pairs: Pairs) -> np.ndarray:
            values = np.maximum(pair_values(name, pairs, shift), least[pairs.end(side)])
            return slopes[pairs.end(side)] * np.where(pairs.remote, 0.0, values)

        return departure

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        period = self._fitted_period(snapshot)
        linear = self._linear_predictor(snapshot, -1 if period is None else period)
        if period is not None or not self.effects_:
            return lambda pairs: np.exp(eta := linear(pairs), out=eta)
        totals = [self.effects_[side].totals(snapshot.side(side)) if side in self.effects_ else None for side in SIDES]
        with stage(0, 0.3):  # The rest of the progress is for the caller's pass over the pairs.
            balanced = balance(snapshot, linear, *totals, log=True)
        if not balanced.converged:
            log(
                f"{self.name}: no flows meet both sets of totals in the new period. The origins' are met, and the "
                f"destinations' are off by up to {balanced.error:.2%}."
            )
        return balanced


def _side_effects(side: str, observed: list[PeriodFlows], terms: Terms, fit: Estimate) -> Effects:
    """One side's effects. A place never seen has the common decay, so its implied effect comes from that fit."""
    index = SIDES.index(side)
    own, common = fit.effects(index), fit.effects(index, common_decay=True)
    effects, has_flow = Effects.fit(side, observed, terms, common, fit.solver.design.totals[index]), np.isfinite(own)
    effects.residuals[has_flow] += own[has_flow] - common[has_flow]
    return effects
