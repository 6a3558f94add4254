"""The settings of a gravity model, and the steps of its fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...blas import single_threaded, threads_if_large
from ...data import SIDES, PeriodFlows, Predictor, Snapshot
from ...errors import InputError
from ...fitting import filled
from ...fitting.borrowing import borrowed_weight
from ...inputs.flowdata import FlowData
from ...options import CONSTRAINED_SIDES, CONSTRAINT, DECAY, FAMILY, LOCAL_DECAY, STD_ERRORS, check_choice
from ...runtime import stage, steps
from ...stored import file_keys
from ..loglinear import LogLinear
from ..pair_effects import PairEffects, fit_pair_effects
from ..solver.decay import DECAY_TERMS, FORMS, DecayCurve
from ..solver.decay_search import DecaySearch
from ..solver.estimation import Estimate
from ..solver.families import NegativeBinomial
from ..solver.terms import Terms
from .imputation import DRAWS, with_imputed_errors
from .notes import common_decay_notes, decay_notes, family_notes, local_decay_warnings
from .standard_errors import Inference, infer, infer_with_pair_effects, no_inference
from .tables import coefficient_table, effects_table, place_columns, with_shift


@dataclass(eq=False)
class Gravity(LogLinear):
    """A gravity model, unconstrained or constrained, fitted by maximum likelihood.

    The expected flow from origin i to destination j is::

        E[flow] = exp(origin part + destination part + pair terms + beta * f(distance))

    f is the logarithm for power decay and the identity for exponential decay, so beta is negative when flows fall with
    distance. A side's part is the logarithm of its mass and its other fields, each times a coefficient. A constrained
    side has an effect for each place and period instead, with which a Poisson fit meets that place's total.

    The four constraints are those of Wilson (1971), Environment and Planning A 3(1), doi:10.1068/a030001. For the
    Poisson fit, see Santos Silva and Tenreyro (2006), Review of Economics and Statistics 88(4),
    doi:10.1162/rest.88.4.641.

    Parameters
    ----------
    constraint : {"none", "production", "attraction", "doubly"}, default "none"
        Whose totals are kept: no place's, the origins', the destinations', or both.
    decay : {"power", "exponential", "combined", "shifted_power", "auto"}, optional
        The first three have the term ``log_distance``, ``distance`` or both. ``shifted_power`` takes the logarithm of
        the distance plus a fitted ``distance_shift``. ``auto`` is the form that fits best, and may have all three
        terms. By default the model has power decay, and a scenario on it moves flow by the form that fits best.
    family : {"poisson", "lognormal", "negative_binomial"}, default "poisson"
        The likelihood. Poisson uses all pairs, zeros too, and allows fractional flows. Log-normal is least squares on
        the logarithms of the positive flows. Negative binomial allows no constraint and no local decay.
    std_errors : {"auto", "classical", "robust", "origin", "destination", "both", "pair"}, default "auto"
        The kind of standard error. The last four are clustered. ``auto`` is ``both``, corrected for few or unequal
        places.
    local_decay : {"none", "origin", "destination"}, default "none"
        The side whose places each get their own beta. That side is then constrained too.
    competing_destinations : bool, default False
        Whether to add a term for each destination's access to the others. Its coefficient is negative when neighbours
        compete, and positive when they attract together.
    pair_effects : bool, default False
        Whether a doubly constrained Poisson model also has an effect for each pair, the same in all periods. Only pair
        terms that change then get a coefficient, and ``auto`` errors are clustered by pair.
    one_way_pairs : bool, default False
        Whether A to B and B to A have separate pair effects. By default they share one, as is usual for trade costs.

    Attributes
    ----------
    coefficients_ : DataFrame
        ``estimate``, ``std_error`` and the 95% interval ``ci_low`` to ``ci_high``, by term. A term that has no finite
        estimate has NaN. ``tables()`` gives this table too, with the place effects and local decays.
    fit_ : dict
        ``n``, ``log_likelihood``, ``aic``, ``deviance`` and ``pseudo_r2``. A fit on a validation fold leaves these and
        the standard errors NaN.
    alpha_ : float
        For the negative binomial, alpha in variance = mean + alpha * mean^2. For other families it is NaN.
    notes_, warnings_ : list of str
        What the fit found and handled, and any reasons to doubt it.

    Examples
    --------
    The flow from A halves each time that the distance doubles, so the exponent of distance is -1.

    >>> import pandas as pd
    >>> from flowsim.core import FlowData, Gravity
    >>> towns = pd.DataFrame({"id": ["A", "B", "C", "D"], "lon": [0.0, 0.1, 0.2, 0.4], "lat": 0.0})
    >>> trips = pd.DataFrame({"from": "A", "to": ["B", "C", "D"], "trips": [40, 20, 10]})
    >>> data = FlowData(origins=towns, origin_id="id",
    ...                 flows=trips, flow_origin="from", flow_destination="to", flow_value="trips")
    >>> model = Gravity(constraint="production").fit(data)
    >>> model.coefficients_["estimate"].round(3).to_dict()
    {'log_distance': -1.0}
    """

    FILE_KEYS = LogLinear.FILE_KEYS | file_keys(
        "constraint decay family std_errors local_decay competing_destinations fit_ coefficients_ effect_columns_",
        "alpha_ pair_effects one_way_pairs pair_fit_",
    )

    constraint: str = "none"
    decay: str | None = None
    family: str = "poisson"
    std_errors: str = "auto"
    local_decay: str = "none"
    competing_destinations: bool = False
    pair_effects: bool = False
    one_way_pairs: bool = False
    _form = ""  # Where set, ``auto`` takes this form of decay. With an annotation it would be a setting.

    @property
    def name(self) -> str:
        parts = ("gravity", self.constraint, self.family)
        return "_".join(part for part in parts if part not in ("none", "poisson"))  # The defaults go unsaid.

    @property
    def _meets_totals(self) -> bool:
        return self.family == "poisson"

    @property
    def learns_only_means(self) -> bool:
        return self._meets_totals

    @property
    def kept_totals(self) -> tuple[str, ...]:
        return self._constrained_sides() if self._meets_totals else ()

    def _constrained_sides(self) -> tuple[str, ...]:
        return tuple(side for side in SIDES if side in CONSTRAINED_SIDES[self.constraint] or side == self.local_decay)

    def _check_settings(self) -> None:
        choices = {"constraint": CONSTRAINT, "family": FAMILY, "std_errors": STD_ERRORS}
        for name, allowed in (choices | {"local_decay": LOCAL_DECAY}).items():
            check_choice(name, getattr(self, name), allowed)
        if self.decay is not None:
            check_choice("decay", self.decay, DECAY)
        if self.family == "negative_binomial" and (self.constraint != "none" or self.local_decay != "none"):
            raise InputError(
                "FAMILY=negative_binomial needs CONSTRAINT=none and LOCAL_DECAY=none, because it cannot keep place "
                "totals. Use FAMILY=poisson, whose default standard errors allow for overdispersion."
            )
        if self.pair_effects and (self.constraint, self.family, self.local_decay) != ("doubly", "poisson", "none"):
            raise InputError("PAIR_EFFECTS needs CONSTRAINT=doubly, FAMILY=poisson and LOCAL_DECAY=none. Set those.")

    def _fit(self, train: FlowData) -> None:
        if self.pair_effects and len(train.observed) < 2 and not train.is_fold:
            raise InputError("PAIR_EFFECTS needs flows of two periods or more, and these have one. Give FLOW_PERIOD.")
        local = None if self.local_decay == "none" else self.local_decay
        constrained = list(self._constrained_sides())
        terms = Terms.of([period.snapshot for period in train.observed], self.competing_destinations)
        self.pair_fit_: PairEffects | None = None
        last_step = 4 if self.pair_effects else 0 if train.is_fold else 1
        with threads_if_large(train.snapshot.size), steps(1, 4, last_step) as next_step:
            form, start = self._find_decay(train, terms, constrained)
            terms = terms.with_decay(form, start.shift if start else 0.0)
            next_step()
            fit = self._fit_terms(train, terms, constrained, self.family, local, start)
            self.alpha_ = fit.solver.family.alpha if isinstance(fit.solver.family, NegativeBinomial) else np.nan
            next_step()
            if self.pair_effects:
                return self._fit_pair_effects(train)
            self._add_notes(train, terms, form, fit)
            is_inferred = fit.solver.converged and not train.is_fold
            inference = infer(fit, self.std_errors, self.family) if is_inferred else no_inference(len(fit.theta))
        has_estimate = ~(fit.collinear | fit.separated | fit.no_flow) & fit.solver.converged
        self._record(self.terms_.names, self.theta_, has_estimate, inference)
        self.effect_columns_ = {side: self._effect_columns(train, side, fit) for side in constrained}

    @single_threaded()
    def _fit_pair_effects(self, train: FlowData, published: list[PeriodFlows] | None = None) -> None:
        """Fit the three-way model, and report only that. The fit without pair effects predicts pairs that have none."""
        symmetric = train.snapshot.travel_costs.same_places and not self.one_way_pairs
        self.pair_fit_, solver, self.notes_ = fit_pair_effects(train.observed, self.terms_, symmetric, published)
        self.warnings_, terms = [], self.pair_fit_.terms
        names = np.array(terms, str)
        self._add_term_notes(names[~solver.free], names[solver.separated], solver.converged)
        if not solver.free.any() and not train.is_fold:
            self.warnings_.append(
                "With PAIR_EFFECTS no term has a coefficient. To get one, give COST_PERIOD and a cost or one of "
                "COST_FIELDS that changes over time. To get the decay, leave PAIR_EFFECTS off."
            )
        is_inferred = solver.converged and not train.is_fold
        inference = infer_with_pair_effects(solver, self.std_errors) if is_inferred else no_inference(len(terms))
        self._record(terms, solver.theta, solver.free & ~solver.separated & solver.converged, inference)
        effects = zip(SIDES, self.pair_fit_.centred_place_effects(), strict=True)
        self.effect_columns_ = {side: place_columns(train, side, {"effect": values}) for side, values in effects}

    def _record(self, terms: list[str], theta: np.ndarray, has_estimate: np.ndarray, inference: Inference) -> None:
        """Keep the coefficients, and all that says how sure they are."""
        self.coefficients_ = with_shift(coefficient_table(terms, theta, has_estimate, inference), self.terms_.shift)
        self.fit_ = inference.goodness
        self.notes_ += inference.notes
        self.warnings_ += inference.warnings

    def _linear_predictor(self, snapshot: Snapshot, period: int) -> Predictor:
        two_way = super()._linear_predictor(snapshot, period)
        return two_way if self.pair_fit_ is None else self.pair_fit_.log_flows(snapshot, period, two_way)

    def _allow_for_withheld(self, train: FlowData) -> None:
        if self.pair_effects and not borrowed_weight(train):  # Borrowed flows would not lie in the ranges.
            with stage(0, 0.3):
                self._fit_pair_effects(filled(train), train.observed)
        self.coefficients_ = with_imputed_errors(self.coefficients_, train, self._coefficients_on)
        self.fit_ = dict.fromkeys(self.fit_, np.nan) | {"n": self.fit_["n"]}
        self.notes_.append(
            f"Standard errors allow for the withheld counts, from {DRAWS} fits in which those are drawn at random. "
            "There is no likelihood or deviance, which would take estimates for data."
        )

    def _coefficients_on(self, complete: FlowData) -> pd.DataFrame:
        """The coefficients of this fit's terms on other flows."""
        other = self.clone()
        other._form = next(form for form in FORMS if set(FORMS[form]) == set(self.terms_.pair) & set(DECAY_TERMS))
        return other.fit(complete).coefficients_

    def _describe_observed(self, train: FlowData) -> None:
        observed = self.shared_fit(train.without_cycles())
        for name in ("coefficients_", "fit_", "notes_", "warnings_"):
            setattr(self, name, getattr(observed, name))
        labels = np.array(observed.periods_)  # ``periods_`` has those of the adjusted flows.
        effects = observed.effect_columns_.items()
        self.effect_columns_ = {side: columns | {"label": labels[columns["period"]]} for side, columns in effects}

    def _find_decay(self, train: FlowData, terms: Terms, constrained: list[str]) -> tuple[str, DecayCurve | None]:
        """The form of the decay, and its curve where that had to be searched for."""
        if self.decay not in ("auto", "shifted_power"):
            return self.decay or "power", None
        search = DecaySearch(train.observed, terms, constrained, self.family)
        form = self._form or (search.best_form() if self.decay == "auto" else self.decay)
        return form, search.curve(form)

    def _add_notes(self, train: FlowData, terms: Terms, form: str, fit: Estimate) -> None:
        """Tell the user what follows from the constraint, the family and the decay."""
        absorbed = [name for name in terms.names if name not in self.terms_.names and name not in terms.masses]
        if absorbed:
            self.notes_.append(f"The place effects absorb {', '.join(absorbed)}, which get no coefficient.")
        self.notes_ += family_notes(self.family, self.alpha_, self.level_)
        self.notes_ += decay_notes(fit, form if self.decay == "auto" else None)
        if (side := self.local_decay) == "none":
            return
        if side not in CONSTRAINED_SIDES[self.constraint]:
            self.notes_.append(f"With its own decay each {side} also gets its own effect, so its total is constrained.")
        places = train.snapshot.side(side)
        self.warnings_ += local_decay_warnings(fit, side, places)
        if not fit.local_decay_failed:
            has_no_decay = np.isnan(self.slopes_.get(side, np.full(len(places), np.nan)))
            was_seen = ~np.isnan(self.effects_[side].residuals).all(axis=0)
            self.notes_ += common_decay_notes(side, places, has_no_decay & was_seen)

    def _effect_columns(self, train: FlowData, side: str, fit: Estimate) -> dict[str, np.ndarray]:
        """The columns of one side's table of effects."""
        effects = fit.effects(SIDES.index(side))
        values = {"effect": np.where(np.isfinite(effects) & fit.solver.converged, effects, np.nan)}
        if side == self.local_decay:
            common = self.coefficients_.loc[self.terms_.pair[0], "estimate"]
            slopes = np.where(fit.solver.separated_slopes, np.nan, self.slopes_[side]) if self.slopes_ else np.nan
            values["decay"] = np.broadcast_to(common + slopes, effects.shape)
        return place_columns(train, side, values)

    def tables(self) -> dict[str, pd.DataFrame]:
        effects = {f"{side}_effects": effects_table(each, self.periods_) for side, each in self.effect_columns_.items()}
        return {"coefficients": self.coefficients_.reset_index(), "fit": pd.DataFrame([self.fit_])} | effects
