"""Poisson and logistic regression that stay sane on a few dozen rows."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ...errors import InputError
from ...options import check_choice
from ...runtime import parallel
from ...stored import file_keys
from .base import CERTAIN, MAX_LOG, Learner, Rows, chunks

_MAX_STEPS = 50
_MAX_HALVINGS = 30  # of one step
_MAX_CHANGE = 5  # of a standardised coefficient in one step
_TOLERANCE = 1e-7  # on the gain that a Newton step promises, as a share of the information


class _Chunk(NamedTuple):
    """Some rows of a regression."""

    design: np.ndarray  # a row of ones, and one for each standardised term
    offset: np.ndarray
    weight: np.ndarray
    observed: np.ndarray  # weight · target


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
        offset = rows.floored_offset(self.floor_)
        low, high = (np.append(end(rows.features, axis=0), end(offset)).astype(float) for end in (np.min, np.max))
        varies = high - low > 1e-6 * np.maximum(np.abs(low), np.abs(high))  # by more than float32 rounding
        varies[-1] &= self.fits_gravity
        centre = np.append(rows.features.mean(axis=0, dtype=float), offset.mean(dtype=float))[varies]

        def centred(at: slice) -> _Chunk:
            terms = _terms(rows.features[at], offset[at])[varies]
            design = np.ones((1 + len(terms), terms.shape[1]))
            np.subtract(terms, centre[:, None], out=design[1:])
            return _Chunk(design, offset[at], weight[at], weight[at] * target[at])

        parts = list(parallel(centred, chunks(len(rows))))
        scale = np.sqrt(sum(np.einsum("ij,ij->i", part.design[1:], part.design[1:]) for part in parts) / len(rows))
        for part in parts:
            part.design[1:] /= scale[:, None]

        solution = self._solve(parts, offset, target, weight)
        corrections = np.concatenate([np.einsum("i,ij->j", solution, part.design) for part in parts])
        self.lowest_, self.highest_ = float(corrections.min()), float(corrections.max())
        slopes = np.zeros(len(varies))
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
        terms = _terms(rows.features, rows.floored_offset(self.floor_))
        start = terms[-1] + self.intercept_
        np.clip(terms, low[:, None], high[:, None], out=terms)
        correction = np.einsum("i,ij->j", slopes, terms)
        np.clip(correction, self.lowest_ - self.intercept_, self.highest_ - self.intercept_, out=correction)
        odds = np.exp(np.minimum(start + correction, MAX_LOG))
        return odds if self.family == "poisson" else odds / (1 + odds)

    def _solve(self, parts: list[_Chunk], offset: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The coefficients of the design's rows, by Newton's method with step halving.

        With η = offset + b·x, the loss is λ|b|²/2 - Σ w · (y·η - A(η)). The cumulant A is exp(η) for the Poisson family
        and log(1 + exp(η)) for the logistic one. See McCullagh and Nelder (1989), Generalized Linear Models.
        """
        poisson = self.family == "poisson"
        total, count = (weight * target).sum(), np.count_nonzero(target)
        information = total if poisson else total * (1 - total / weight.sum())
        solution = np.zeros(len(parts[0].design))
        if count == 0 or (not poisson and count == len(target)):
            solution[0] = CERTAIN if count else -CERTAIN  # The likelihood has no maximum: the answer is 0 or 1.
            return solution
        informative_rows = count if poisson else min(count, len(target) - count)
        ridge = np.full(len(solution), self.penalty * information / informative_rows)
        ridge[0] = 1e-12 * information  # The intercept is as good as free.

        def evaluate(solution: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            """The loss, minus its gradient, and its curvature."""
            likelihood, score, fisher = map(sum, zip(*parallel(partial(_likelihood, poisson, solution), parts)))
            return ridge @ solution**2 / 2 - likelihood, score - ridge * solution, fisher + np.diag(ridge)

        if poisson:
            solution[0] = np.log(total / (weight * np.exp(offset)).sum())
        else:
            solution[0] = np.log(total / (weight.sum() - total)) - np.average(offset, weights=weight)
        loss, gradient, curvature = evaluate(solution)
        for _ in range(_MAX_STEPS):
            step = np.linalg.solve(curvature, gradient)
            if gradient @ step < _TOLERANCE * information and np.abs(step).max() < 1:
                return solution + step
            step *= min(1.0, _MAX_CHANGE / np.abs(step).max())
            for _ in range(_MAX_HALVINGS):
                trial, gradient, curvature = evaluate(solution + step)
                if trial <= loss:
                    break
                step /= 2
            else:
                break
            solution, loss = solution + step, trial
        return solution


def _terms(features: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The features and log g, a row for each."""
    return np.concatenate([features.T, offset[None]], dtype=float)


def _likelihood(poisson: bool, solution: np.ndarray, part: _Chunk) -> tuple[float, np.ndarray, np.ndarray]:
    """A chunk's log-likelihood, the gradient of that (the score), and its Fisher information."""
    # einsum, since BLAS may start threads of its own for sums that are too short to gain from them.
    linear = np.minimum(part.offset + np.einsum("i,ij->j", solution, part.design), MAX_LOG)
    odds = np.exp(linear)
    cumulant, mean = (odds, odds) if poisson else (np.log1p(odds), odds / (1 + odds))
    expected = part.weight * mean
    weighted = part.design * np.sqrt(expected if poisson else expected * (1 - mean))
    likelihood = np.einsum("i,i", part.observed, linear) - np.einsum("i,i", part.weight, cumulant)
    return likelihood, np.einsum("ij,j->i", part.design, part.observed - expected), weighted @ weighted.T
