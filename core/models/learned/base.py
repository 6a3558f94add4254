"""The base class of learned models. It turns pairs into rows for a learner, and the learner's output into flows."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from ...blas import single_threaded
from ...data import Pairs, Predictor, Snapshot
from ...data.calendar import DAYS_OF_YEAR, WEEK, day_of_year
from ...data.snapshot import BLOCK
from ...fitting import Model, inner_draw, inner_scheme
from ...inputs.flowdata import FlowData
from ...runtime import in_steps, parallel, steps
from ...stored import file_keys
from ..features.basic import NOISE, Columns, Features
from ..features.recency import ages
from ..gravity import Gravity
from ..learners.base import INNER_FOLDS, Learner, Rows, chunks
from ..solver.decay import measured_cost
from .sampling import SampledPairs, TrainingSample, draw_sample

SKIP_FROM = 200_000  # pairs in a period. With fewer, skipping some would save no time.
MAX_SKIPPED_FLOW = 0.05  # as a share of the observed flow
MAX_SKIPPED_OVERLAP = 0.0005  # Σ min(observed, predicted), as a share of the observed flow. It bounds the loss of CPC.
_GRAVITY_FLOOR = 1e-9  # as a share of the smallest flow. It keeps the logarithm of the gravity prediction finite.
_PAIRS_AT_ONCE = 1 << 16  # in one thread's job


class LearnedModel(Model):
    """A model in which a ``Learner`` corrects the prediction of a gravity model.

    A fit samples the pairs (``sampling.py``), gives the learner a row of features for each, and scales its output to
    the observed total of each period. On large data the learner skips the pairs that gravity expects least of. With g
    the gravity prediction, a pair's flow is::

        period_factors_[period] · learner_.predict(row)    if g ≥ skip_below_
        skipped_factor_ · g                                otherwise

    The learner has seen no trip shorter than ``least_cost_``. For a trip of a share s of that, the flow is s times the
    above plus (1 - s) · g. With no gravity model, g is 1 for every pair, and short trips are not treated apart.

    To add a learned model:

    1. Choose a learner in ``models/learners``, or write one as ``Learner`` describes.
    2. Subclass this class as a ``@dataclass(eq=False)`` whose fields are the settings, and add them to ``FILE_KEYS``.
       Refuse bad ones in ``_check_settings``, but never change one there.
    3. Return the unfitted learner from ``_learner``. Seed anything random with ``train.seed``.
    4. Add an entry to ``models/registry.py``.

    ``ridge.py`` is the smallest example. ``boosted_gravity.py`` also overrides ``_features`` and ``_gravity_model``.
    """

    FILE_KEYS = Model.FILE_KEYS | file_keys(
        "features_ learner_ first_step_ least_cost_ last_year_",
        base_="gravity_",
        least_="min_gravity_",
        threshold_="skip_below_",
        tail_="skipped_factor_",
        factors_="period_factors_",
    )

    REMEMBERED_PAIRS: ClassVar[int] = 0  # For so many pairs of a period, the learner's output is kept for a later pass.

    def _learner(self, train: FlowData) -> Learner:
        """The unfitted learner. It may raise ``NotApplicableError`` for data that does not suit the model."""
        raise NotImplementedError

    def _features(self, train: FlowData) -> Features:
        """What the learner is told of each pair."""
        return Features(train)

    def _gravity_model(self) -> Model | None:
        """The unfitted model whose prediction the learner corrects, if any."""
        return base_gravity()

    def _fit(self, train: FlowData) -> None:
        learner, gravity = self._learner(train), self._gravity_model()
        with single_threaded(), steps(4, 3, 1, 5, 6, 1) as next_step:
            self.gravity_ = None if gravity is None else gravity.shared_fit(train)
            smallest_flow = min(observed.flows.values.min(initial=np.inf) for observed in train.observed)
            self.min_gravity_ = 1.0 if gravity is None else _GRAVITY_FLOOR * float(smallest_flow)
            next_step()
            sample = shared_sample(train)
            self.least_cost_ = (
                0.0 if gravity is None else train.cached("least_cost", lambda: _least_cost(train, sample))
            )
            next_step()
            self.features_ = self._features(train)
            next_step()
            weights = [part.weight * recency for part, recency in zip(sample.fit, sample.recency, strict=True)]
            rows = replace(self._sample_rows(train, sample.fit), fold=_inner_fold(train, sample.fit))
            next_step()
            self.learner_ = learner.fit(rows, SampledPairs.joined(sample.fit).flow, np.concatenate(weights))
            del rows  # before as many again are made
            next_step()
            self._match_totals(train, sample.check)

    def _sample_rows(self, train: FlowData, parts: list[SampledPairs]) -> Rows:
        """The rows of a sample that has a part for each period."""
        snapshots = [observed.snapshot for observed in train.observed]
        in_steps(self._bind, snapshots)
        lists = [
            (snapshot, part.i[at], part.j[at])
            for snapshot, part in zip(snapshots, parts, strict=True)
            for at in chunks(len(part.i), _PAIRS_AT_ONCE)
        ]
        return Rows.joined(list(parallel(lambda pairs: self.rows(Pairs(*pairs)), lists)))

    def _bind(self, snapshot: Snapshot) -> tuple[Callable[[Pairs], Columns], Predictor]:
        """The functions from pairs of ``snapshot`` to their features, and to their gravity prediction.

        Making them is work on the whole snapshot. Call this before starting threads, or each thread would repeat it.
        """
        features, gravity = self.features_, self.gravity_

        def bind() -> tuple[Callable[[Pairs], Columns], Predictor]:
            return features.bind(snapshot), _ones if gravity is None else gravity.predictor(snapshot)

        return snapshot.cached((features, gravity), bind)

    def rows(self, pairs: Pairs, gravity: np.ndarray | None = None) -> Rows:
        """A flat list of pairs as the learner sees it. ``gravity`` is their gravity prediction, if that is at hand."""
        snapshot, count = pairs.snapshot, len(pairs.i)
        features_of, gravity_of = self._bind(snapshot)
        columns, (season, seasons) = features_of(pairs), _season(snapshot)
        return Rows(
            features=self.features_.rounded(columns, count),
            names=list(columns),
            offset=np.log(np.maximum(gravity_of(pairs) if gravity is None else gravity, self.min_gravity_)),
            lon=snapshot.origins.lon[pairs.i],
            lat=snapshot.origins.lat[pairs.i],
            time=np.full(count, self.features_.time(snapshot) * snapshot.pooled, np.float32),
            season=np.full(count, season, np.int16),
            seasons=seasons,
        )

    def _match_totals(self, train: FlowData, parts: list[SampledPairs]) -> None:
        """Choose the pairs to skip, and the factors that make each period's predicted total the observed one.

        A period's factor is (observed total - total of the skipped pairs) / the learner's total on the other pairs.
        The last two are estimated as weighted sums over the check sample, which has a part for each period.
        """
        rows = self._sample_rows(train, parts)
        sample, period, gravity = SampledPairs.joined(parts), _period_of_rows(parts), np.exp(rows.offset)
        predicted = rows.map(self.learner_.predict, _PAIRS_AT_ONCE)
        self.skip_below_ = _skip_threshold(sample, gravity, predicted) if train.snapshot.size > SKIP_FROM else 0.0
        skipped = gravity < self.skip_below_
        self.skipped_factor_ = _skipped_factor(sample, gravity, skipped)

        self.first_step_ = train.observed[0].snapshot.step
        self.last_year_ = int(np.count_nonzero(ages(train) < 1))  # how many periods it has
        totals = np.array([observed.flows.values.sum() for observed in train.observed])
        on_skipped = np.bincount(period, sample.weight * gravity * skipped, len(totals)) * self.skipped_factor_
        on_others = np.bincount(period, sample.weight * np.where(skipped, 0, predicted), len(totals))
        wanted = np.maximum(totals - on_skipped, totals / 2)
        # A period with no flow, or with no predicted flow, takes the factor of all periods together.
        usable = (wanted > 0) & (on_others > 0)
        overall = wanted.sum() / on_others[usable].sum() if usable.any() else 1.0
        self.period_factors_ = np.divide(wanted, on_others, out=np.full(len(totals), overall), where=usable)

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        _, gravity_of = self._bind(snapshot)
        factors, period = self.period_factors_, max(snapshot.step - self.first_step_, 0)
        # A forecast takes the last period's factor or, with months or quarters, the mean of the last year's.
        latest = factors[-min(self.last_year_, snapshot.seasons) :]
        factor = factors[period] if period < len(factors) else latest.mean()
        remembered: dict[tuple[int, bytes], np.ndarray] = {}  # by a block's first origin and its wanted pairs

        def learned(chosen: Pairs, gravity: np.ndarray) -> np.ndarray:
            flows = factor * self.learner_.predict(self.rows(chosen, gravity))
            if not self.least_cost_:
                return flows
            trust = np.minimum(_trip_cost(chosen) / self.least_cost_, 1.0)
            return trust * flows + (1 - trust) * gravity

        def predict(pairs: Pairs) -> np.ndarray:
            gravity = gravity_of(pairs)
            predicted = gravity * self.skipped_factor_
            wanted = pairs.valid & (gravity >= self.skip_below_)
            if pairs.snapshot is not snapshot:  # It may have places that have closed since.
                wanted &= snapshot.ends_exist(pairs)
            at = np.flatnonzero(wanted)
            block = (pairs.rows.start, np.packbits(wanted).tobytes()) if pairs.rows and self.REMEMBERED_PAIRS else None
            if block in remembered:
                np.put(predicted, at, remembered[block])
            elif len(at):
                np.put(predicted, at, flows := learned(pairs.select(at, snapshot), gravity.take(at)))
                if block and sum(map(len, list(remembered.values()))) + len(at) <= self.REMEMBERED_PAIRS:
                    remembered[block] = flows
            return predicted

        return predict

    def _in_blocks(self, work: Callable[[Pairs], dict[str, np.ndarray]], pairs: Pairs) -> dict[str, np.ndarray]:
        """The columns that ``work`` gives for a long flat list of pairs, computed in blocks on threads."""
        snapshot, blocks = pairs.snapshot, chunks(len(pairs.i), BLOCK)
        self._bind(snapshot)
        parts = list(parallel(lambda at: work(Pairs(snapshot, pairs.i[at], pairs.j[at])), blocks))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def tables(self) -> dict[str, pd.DataFrame]:
        """The learner's tables."""
        return self.learner_.tables()


def base_gravity() -> Gravity:
    """The unfitted model that all learned models start from."""
    return Gravity(decay="auto")


def shared_sample(train: FlowData) -> TrainingSample:
    """The one sample that all learners of a fold use."""
    return train.cached("sample", lambda: draw_sample(train, base_gravity().shared_fit(train)))


def _ones(pairs: Pairs) -> np.ndarray:
    return np.ones(pairs.shape)


def _season(snapshot: Snapshot) -> tuple[int, int]:
    """A period's day, week, month or quarter of the year, from 0, and how many of those a year has."""
    days = snapshot.end - snapshot.start
    if not 0 < days <= WEEK:
        return snapshot.season, snapshot.seasons
    length = max(round(days), 1)
    seasons = DAYS_OF_YEAR // length
    return min(day_of_year(snapshot.start) // length, seasons - 1), seasons


def _trip_cost(pairs: Pairs) -> np.ndarray:
    """Each pair's distance or cost: 0 between places on one spot, and infinite to a remote destination."""
    return np.where(pairs.remote, np.inf, measured_cost(pairs))


def _least_cost(train: FlowData, sample: TrainingSample) -> float:
    """The cost of the shortest trip that learners train on, or 0 if all are to remote destinations."""
    periods = zip(train.observed, sample.fit, strict=True)
    least = min(_trip_cost(Pairs(period.snapshot, part.i, part.j)).min(initial=np.inf) for period, part in periods)
    return float(least) * (1 - NOISE) if np.isfinite(least) else 0.0


def _period_of_rows(parts: list[SampledPairs]) -> np.ndarray:
    """Each sampled pair's position among the training periods, given a part for each."""
    return np.repeat(np.arange(len(parts)), [len(part.i) for part in parts])


def _inner_fold(train: FlowData, parts: list[SampledPairs]) -> np.ndarray:
    """Each sampled pair's inner fold. For a forecast, fold 0 is the last period and the others share the rest."""
    sample, is_last = SampledPairs.joined(parts), _period_of_rows(parts) == len(parts) - 1
    position = inner_draw(train, inner_scheme(train), sample.i, sample.j)
    if train.scheme == "temporal" and len(train.observed) > 1:
        first = 1 / INNER_FOLDS
        position = np.where(is_last, position * first, first + position * (1 - first))
    return np.minimum(position * INNER_FOLDS, INNER_FOLDS - 1).astype(np.int8)


def _skip_threshold(sample: SampledPairs, gravity: np.ndarray, predicted: np.ndarray) -> float:
    """The highest gravity prediction such that the pairs below it stay within both ``MAX_SKIPPED`` limits."""
    order = np.argsort(gravity)
    flow = np.cumsum((sample.weight * sample.flow)[order])
    overlap = np.cumsum((sample.weight * np.minimum(sample.flow, predicted))[order])
    too_much = (flow > MAX_SKIPPED_FLOW * flow[-1]) | (overlap > MAX_SKIPPED_OVERLAP * flow[-1])
    return float(gravity[order[too_much.argmax()]]) * (1 - NOISE)  # so that rounding cannot move that pair across it


def _skipped_factor(sample: SampledPairs, gravity: np.ndarray, skipped: np.ndarray) -> float:
    """Observed over gravity flow on the skipped pairs. If they have no flow, half the smallest keeps it above zero."""
    expected, observed = (sample.weight * gravity)[skipped].sum(), (sample.weight * sample.flow)[skipped].sum()
    return float(max(observed, sample.flow[sample.flow > 0].min() / 2) / expected) if expected > 0 else 1.0
