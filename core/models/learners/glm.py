"""Poisson and logistic regression that stay sane on a few dozen rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...errors import InputError
from ...options import check_choice
from ...stored import file_keys
from .base import CERTAIN, MAX_LOG, Learner, Rows

_MAX_STEPS = 50
_MAX_HALVINGS = 30  # of one step
_MAX_CHANGE = 5  # of a standardised coefficient in one step
_TOLERANCE = 1e-7  # on the gain that a Newton step promises, as a share of the information


@dataclass(eq=False)
class GLMLearner(Learner):
    """A generalised linear model that corrects the gravity prediction g.

    ``poisson``: log E[y] = log g + a + b·x. ``logistic``: logit P(y > 0) = log g + a + b·x.
    x holds the features and log g, standardised. The loss adds λ|b|²/2, where λ is the information on one coefficient
    times ``penalty`` / (number of rows with a flow). So the penalty is worth that many rows that agree with gravity,
    whatever the unit of the flows. Each feature, and then the whole correction a + b·x, is held within its training
    range, so a correction is never extrapolated.

    Without ``fits_gravity``, x leaves out log g. Use that where the features hold gravity's own terms. log g is then
    almost a sum of them, and gets a large coefficient that theirs cancel, until one of them is held at its range's end.
    """

    FILE_KEYS = file_keys("family penalty fits_gravity floor_ intercept_ terms_ lowest_ highest_")

    family: str = "poisson"
    penalty: float = 2.0
    fits_gravity: bool = True

    def __post_init__(self) -> None:
        check_choice("family", self.family, ("poisson", "logistic"))
        if not self.penalty > 0:
            raise InputError(f"The penalty is {self.penalty}, but must be positive.")

    def fit(self, rows: Rows, target: np.ndarray, weight: np.ndarray) -> Self:
        """Standardise the terms that vary, and maximise the penalised likelihood."""
        self.floor_ = float(target.min()) if self.family == "poisson" else 0.0
        terms = self._terms(rows)
        low, high = terms.min(axis=1), terms.max(axis=1)
        varies = high - low > 1e-6 * np.maximum(np.abs(low), np.abs(high))  # by more than float32 rounding
        varies[-1] &= self.fits_gravity
        design = np.ones((1 + varies.sum(), len(rows)))
        design[1:] = terms[varies]
        centre = design[1:].mean(axis=1)
        design[1:] -= centre[:, None]
        scale = np.sqrt(np.einsum("ij,ij->i", design[1:], design[1:]) / len(rows))
        design[1:] /= scale[:, None]

        solution = self._solve(design, terms[-1], target, weight)
        corrections = np.einsum("i,ij->j", solution, design)
        self.lowest_, self.highest_ = float(corrections.min()), float(corrections.max())
        slopes = np.zeros(len(terms))
        slopes[varies] = solution[1:] / scale
        self.intercept_ = float(solution[0] - slopes[varies] @ centre)
        self.terms_ = np.stack([slopes, low, high])  # One array, since a model file may hold thousands of these.
        return self

    @property
    def offset_slope(self) -> float:
        """The whole coefficient of log g: 1 from the offset, plus the fitted correction."""
        slopes, _, _ = self.terms_
        return 1 + float(slopes[-1])

    def predict(self, rows: Rows) -> np.ndarray:
        """The expected flow, or the chance of any."""
        slopes, low, high = self.terms_
        terms = self._terms(rows)
        start = terms[-1] + self.intercept_
        np.clip(terms, low[:, None], high[:, None], out=terms)
        correction = np.einsum("i,ij->j", slopes, terms)
        np.clip(correction, self.lowest_ - self.intercept_, self.highest_ - self.intercept_, out=correction)
        odds = np.exp(np.minimum(start + correction, MAX_LOG))
        return odds if self.family == "poisson" else odds / (1 + odds)

    def _terms(self, rows: Rows) -> np.ndarray:
        """The features and log g, a row for each."""
        terms = np.empty((rows.features.shape[1] + 1, len(rows)))
        terms[:-1] = rows.features.T
        terms[-1] = rows.floored_offset(self.floor_)
        return terms

    def _solve(self, design: np.ndarray, offset: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The coefficients of the rows of ``design``, by Newton's method with step halving.

        With η = offset + b·x, the loss is λ|b|²/2 - Σ w · (y·η - A(η)). The cumulant A is exp(η) for the Poisson family
        and log(1 + exp(η)) for the logistic one. See McCullagh and Nelder (1989), Generalized Linear Models.
        """
        poisson = self.family == "poisson"
        observed = weight * target
        total, count = observed.sum(), np.count_nonzero(target)
        information = total if poisson else total * (1 - total / weight.sum())
        solution = np.zeros(len(design))
        if count == 0 or (not poisson and count == len(target)):
            solution[0] = CERTAIN if count else -CERTAIN  # The likelihood has no maximum: the answer is 0 or 1.
            return solution
        informative_rows = count if poisson else min(count, len(target) - count)
        ridge = np.full(len(design), self.penalty * information / informative_rows)
        ridge[0] = 1e-12 * information  # The intercept is as good as free.

        def evaluate(solution: np.ndarray) -> tuple[float, np.ndarray]:
            """The loss, and each row's expected target."""
            # einsum, since BLAS would start threads of its own for sums that are too short to gain from them.
            linear = np.minimum(offset + np.einsum("i,ij->j", solution, design), MAX_LOG)
            odds = np.exp(linear)
            cumulant, mean = (odds, odds) if poisson else (np.log1p(odds), odds / (1 + odds))
            likelihood = np.einsum("i,i", observed, linear) - np.einsum("i,i", weight, cumulant)
            return float(ridge @ solution**2 / 2 - likelihood), mean

        if poisson:
            solution[0] = np.log(total / (weight * np.exp(offset)).sum())
        else:
            solution[0] = np.log(total / (weight.sum() - total)) - np.average(offset, weights=weight)
        loss, mean = evaluate(solution)
        for _ in range(_MAX_STEPS):
            expected = weight * mean
            gradient = np.einsum("ij,j->i", design, observed - expected) - ridge * solution
            curvature = (design * (expected if poisson else expected * (1 - mean))) @ design.T + np.diag(ridge)
            step = np.linalg.solve(curvature, gradient)
            if gradient @ step < _TOLERANCE * information and np.abs(step).max() < 1:
                return solution + step
            step *= min(1.0, _MAX_CHANGE / np.abs(step).max())
            for _ in range(_MAX_HALVINGS):
                trial, mean = evaluate(solution + step)
                if trial <= loss:
                    break
                step /= 2
            else:
                break
            solution, loss = solution + step, trial
        return solution
