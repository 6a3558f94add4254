"""The gravity family."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data import SIDES, Predictor, Snapshot
from ..errors import InputError
from ..inputs.flowdata import FlowData
from ..options import CONSTRAINED_SIDES, CONSTRAINT, DECAY, FAMILY, LOCAL_DECAY, STD_ERRORS, check_choice
from ..runtime import steps
from ..stored import file_keys
from .imputation import DRAWS, UPPER, with_imputed_errors
from .loglinear import LogLinear
from .pair_effects import PairEffects, fit_pair_effects
from .pair_effects import inference as three_way
from .solver import default_errors
from .solver.balancing import MAX_EXPONENT
from .solver.decay import DECAY_TERMS, FORMS, POWER, SHIFT, DecayCurve
from .solver.decay_search import DecaySearch
from .solver.estimation import MIN_ALPHA, Estimate
from .solver.families import NegativeBinomial
from .solver.goodness import goodness
from .solver.inference import CLUSTERS, count_fit, covariance
from .solver.terms import Terms

DESCRIPTIONS = {kind: f"clustered by {kind}" for kind in ("origin", "destination", "pair")} | {
    "both": "clustered by origin and destination",
    "auto": "clustered by origin and destination, and corrected for few or unequal places",
}
FORM_NAMES = {
    "power": "a power",
    "exponential": "an exponential",
    "combined": "a power times an exponential",
    "shifted_power": "a shifted power",
    "shifted_combined": "a shifted power times an exponential",
}
MIN_CLUSTERS = 20  # With fewer, clustered standard errors tend to be too small.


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
        local = None if self.local_decay == "none" else self.local_decay
        constrained = list(self._constrained_sides())
        terms = Terms.of([period.snapshot for period in train.observed], self.competing_destinations)
        self.pair_fit_: PairEffects | None = None
        self.fit_ = dict.fromkeys(("n", "log_likelihood", "aic", "deviance", "pseudo_r2"), np.nan)
        with steps(1, 4, 4 if self.pair_effects else 0 if train.is_fold else 1) as next_step:
            form, start = self._find_decay(train, terms, constrained)
            terms = terms.with_decay(form, start.shift if start else 0.0)
            next_step()
            fit = self._fit_terms(train, terms, constrained, self.family, local, start)
            self.alpha_ = fit.solver.family.alpha if isinstance(fit.solver.family, NegativeBinomial) else np.nan
            self._add_model_notes(terms)
            self._add_decay_notes(form, fit)
            if local:
                self._add_local_decay_notes(train, local, fit)
            next_step()
            if self.pair_effects:
                return self._fit_pair_effects(train)
            errors, reach = self._infer(fit) if fit.solver.converged and not train.is_fold else (np.nan, np.nan)
        has_estimate = ~(fit.collinear | fit.separated | fit.no_flow) & fit.solver.converged
        self.coefficients_ = _coefficient_table(self.terms_.names, self.theta_, errors, reach, has_estimate)
        if SHIFT in terms.pair:
            self._report_shift()
        self.effect_columns_ = {side: self._effect_columns(train, side, fit) for side in constrained}

    def _fit_pair_effects(self, train: FlowData) -> None:
        """Fit the three-way model, and report that. The fit without pair effects stays, for pairs that have none."""
        from scipy.special import ndtri

        if len(train.observed) < 2 and not train.is_fold:
            raise InputError("PAIR_EFFECTS needs flows of two periods or more, and these have one. Give FLOW_PERIOD.")
        symmetric = train.snapshot.travel_costs.same_places and not self.one_way_pairs
        fit = fit_pair_effects(train.observed, self.terms_, symmetric)
        self.pair_fit_, solver, names = fit.effects, fit.solver, np.array(fit.effects.terms, str)
        self.notes_, self.warnings_, errors = fit.notes, [], np.full(len(names), np.nan)
        self._add_term_notes(names[~solver.free], names[solver.separated], solver.converged)
        if solver.converged and not train.is_fold:
            kind = "pair" if self.std_errors == "auto" else self.std_errors
            errors[solver.free], self.fit_ = three_way.standard_errors(solver, kind), three_way.goodness(solver)
            self.notes_.append(f"Standard errors are {DESCRIPTIONS.get(kind, kind)}.")
        has_estimate = solver.free & ~solver.separated & solver.converged
        self.coefficients_ = _coefficient_table(fit.effects.terms, solver.theta, errors, ndtri(UPPER), has_estimate)
        effects = zip(SIDES, fit.effects.centred_place_effects(), strict=True)
        self.effect_columns_ = {side: _place_columns(train, side, {"effect": values}) for side, values in effects}

    def _linear_predictor(self, snapshot: Snapshot, period: int) -> Predictor:
        two_way = super()._linear_predictor(snapshot, period)
        return two_way if self.pair_fit_ is None else self.pair_fit_.log_flows(snapshot, period, two_way)

    def _allow_for_withheld(self, train: FlowData) -> None:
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

    def _report_shift(self) -> None:
        """Turn the row of the shift's term, whose coefficient stands for power * log(shift), into one of the shift."""
        table, shift = self.coefficients_, self.terms_.shift
        if not np.isnan(table.loc[SHIFT, "estimate"]):
            _, error, low, high = table.loc[SHIFT] / abs(table.loc[POWER, "estimate"])
            table.loc[SHIFT] = [
                shift,
                shift * error,
                *np.exp(np.minimum(np.log(shift) + np.r_[low, high], MAX_EXPONENT)),
            ]

    def _infer(self, fit: Estimate) -> tuple[np.ndarray, float]:
        """Fill ``fit_``. Return the standard errors, and how many of them a 95% interval reaches to each side."""
        from scipy.special import ndtri, stdtrit

        kind, errors = self.std_errors, np.full(len(self.theta_), np.nan)
        # A fit with local decay holds the common decay fixed, so that keeps its error from the fit before.
        for solver in [fit.common] if fit.common is fit.solver else [fit.common, fit.solver]:
            with steps(1, 4) as next_step:
                counts = count_fit(solver)
                next_step()
                self.fit_ = goodness(solver, counts)
                spare, variance = counts.observations - counts.parameters, 1.0
                if self.family == "lognormal":
                    variance = self.fit_["deviance"] / spare if spare > 0 else np.nan
                transform = fit.transform[np.ix_(solver.free, solver.free)]
                if kind == "auto":
                    variances = default_errors.variances(solver, counts, transform)
                else:
                    variances = np.diag(transform @ covariance(solver, kind, counts, variance) @ transform.T)
            errors[solver.free] = np.sqrt(np.where(variances >= 0, variances, np.nan))
        self.notes_.append(f"Standard errors are {DESCRIPTIONS.get(kind, kind)}.")
        clusters = dict(zip(SIDES, counts.places, strict=True), both=min(counts.places))
        if np.isnan(errors[fit.solver.free & ~fit.separated]).any():
            self.warnings_.append(f"There are too few {CLUSTERS.get(kind, 'pairs')} for some standard errors.")
        elif kind in clusters and clusters[kind] < MIN_CLUSTERS:
            self.warnings_.append(f"With only {clusters[kind]} clusters, the standard errors are likely too small.")
        reach = stdtrit(default_errors.degrees_of_freedom(solver, counts), UPPER) if kind == "auto" else ndtri(UPPER)
        return errors, float(reach)

    def _add_model_notes(self, terms: Terms) -> None:
        """Tell the user what follows from the constraint and the family."""
        absorbed = [name for name in terms.names if name not in self.terms_.names and name not in terms.masses]
        if absorbed:
            self.notes_.append(f"The place effects absorb {', '.join(absorbed)}, which get no coefficient.")
        if self.family == "lognormal":
            self.notes_.append("The log-normal model is fitted to the positive flows alone.")
        if self.family == "negative_binomial":
            like_poisson = " The flows vary no more than Poisson counts." if self.alpha_ <= MIN_ALPHA else ""
            self.notes_.append(f"The variance is mean + alpha × mean², with alpha = {self.alpha_:.6g}.{like_poisson}")
        if self.family != "poisson":
            self.notes_.append(f"Predictions are multiplied by {np.exp(self.level_):.4g} to meet the observed total.")

    def _add_decay_notes(self, form: str, fit: Estimate) -> None:
        """Tell the user which form was chosen, and why a shift has no standard error."""
        if self.decay == "auto":
            self.notes_.append(f"The decay that fits best is {FORM_NAMES[form]}.")
        if fit.shift_at_limit:
            self.notes_.append(
                f"{SHIFT} is at an end of its range, so it has no standard error. The decay is as good as a pure power "
                "if it is small, or an exponential if it is large."
            )

    def _add_local_decay_notes(self, train: FlowData, side: str, fit: Estimate) -> None:
        """Tell the user which places have no decay of their own, and why."""
        if side not in CONSTRAINED_SIDES[self.constraint]:
            self.notes_.append(f"With its own decay each {side} also gets its own effect, so its total is constrained.")
        if fit.local_decay_failed:
            self.warnings_.append(f"The fit with a decay for each {side} did not converge, so all share one decay.")
            return
        places = train.snapshot.side(side)
        if fit.solver.separated_slopes.any():
            self.warnings_.append(
                f"No finite decay exists for {places.names(fit.solver.separated_slopes)}: their pairs with no flow "
                "can be told from the rest without error."
            )
        lacking = np.isnan(self.slopes_.get(side, np.full(len(places), np.nan)))
        lacking &= ~np.isnan(self.effects_[side].residuals).all(axis=0)
        if lacking.any():
            self.notes_.append(
                f"{lacking.sum():,} {side}(s) have no decay of their own, and use the common one: "
                f"{places.names(lacking)}. They have too few pairs, or flows only at their least or greatest distance."
            )

    def _effect_columns(self, train: FlowData, side: str, fit: Estimate) -> dict[str, np.ndarray]:
        """The columns of one side's table of effects."""
        effects = fit.effects(SIDES.index(side))
        values = {"effect": np.where(np.isfinite(effects) & fit.solver.converged, effects, np.nan)}
        if side == self.local_decay:
            common = self.coefficients_.loc[self.terms_.pair[0], "estimate"]
            slopes = np.where(fit.solver.separated_slopes, np.nan, self.slopes_[side]) if self.slopes_ else np.nan
            values["decay"] = np.broadcast_to(common + slopes, effects.shape)
        return _place_columns(train, side, values)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"coefficients": self.coefficients_.reset_index(), "fit": pd.DataFrame([self.fit_])}
        for side, columns in self.effect_columns_.items():
            labels = columns["label"] if "label" in columns else pd.Series(self.periods_).to_numpy()[columns["period"]]
            tables[f"{side}_effects"] = pd.DataFrame(columns | {"period": labels}).drop(
                columns="label", errors="ignore"
            )
        return tables


def _coefficient_table(
    terms: list[str], theta: np.ndarray, errors: np.ndarray | float, reach: float, has_estimate: np.ndarray
) -> pd.DataFrame:
    """``coefficients_``, with intervals that ``reach`` this many standard errors to each side."""
    estimates, errors = np.where(has_estimate, theta, np.nan), np.where(has_estimate, errors, np.nan)
    columns = {"estimate": estimates, "std_error": errors}
    columns |= {"ci_low": estimates - reach * errors, "ci_high": estimates + reach * errors}
    return pd.DataFrame(columns, pd.Index(terms, name="term", dtype=str))


def _place_columns(train: FlowData, side: str, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """``values``, which are by period and place, with a row for each period and place that exists in it."""
    places = train.snapshot.side(side)
    period, place = np.nonzero([observed.snapshot.side(side).exists for observed in train.observed])
    columns = {"id": places.ids[place], "period": period} | {name: each[period, place] for name, each in values.items()}
    return columns | {"_lon": places.lon[place], "_lat": places.lat[place]} | places.name_field(place)
