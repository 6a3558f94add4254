"""Which flows are held out from which fit. Which places and pairs those are depends on ids, positions and the seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..data import Holdout, PeriodFlows, Places, hash_to_unit_interval, pair_codes
from ..data.geometry import unit_vectors
from ..errors import InputError
from ..inputs.flowdata import FlowData
from ..options import VALIDATION, check_choice, check_whole
from .cycles import adjustment_of, tested_cycle

_INNER_PARTS = 5  # An inner fold holds out a fifth of the training data.
_MIN_INNER_PLACES = 10  # With fewer places, an inner split holds out pairs instead.
_ENOUGH_PLACES = 100  # ``new_place_folds`` makes no more folds once this many places of a side have been held out.
_MIN_PLACE_FOLDS, _MAX_PLACE_FOLDS = 3, 5  # With few places, three folds save fits, and give slightly larger errors.
_FEW_PLACES = 8  # So few are hidden on both sides one at a time, or too few pairs would be left to fit.


@dataclass(frozen=True, eq=False)
class TestSet:
    """The pairs of one period that a fit is scored on: those that ``holdout`` covers, or all."""

    __test__ = False  # for pytest, which collects classes by their names

    observed: PeriodFlows
    lead: int = 0  # steps after the last training period; 0 where that is not the test
    holdout: Holdout | None = None


@dataclass(frozen=True, eq=False)
class Fold:
    """Training data, and the tests that a fit on it takes."""

    train: FlowData
    tests: list[TestSet]


@dataclass(frozen=True)
class Validation:
    """How models are tested. The fields are the Toolbox's ``VALIDATION``, ``TEST_PERIODS`` and so on.

    Without ``test_periods``, a temporal test holds out the last whole cycle if the flows have one, and else one period.
    """

    scheme: str = "auto"
    test_periods: int | None = None
    horizon: int = 1
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("validation", self.scheme, VALIDATION)
        for name, minimum in (("test_periods", 1), ("horizon", 1), ("folds", 2), ("seed", 0)):
            if name == "test_periods" and self.test_periods is None:
                continue
            check_whole(name, getattr(self, name), minimum)
            object.__setattr__(self, name, int(getattr(self, name)))  # A numpy integer would overflow when hashed.

    def scheme_for(self, data: FlowData) -> str:
        """The scheme, with ``auto`` resolved."""
        return data.auto_scheme if self.scheme == "auto" else self.scheme

    def held_out_periods(self, data: FlowData) -> int:
        """How many of the last periods a temporal test holds out."""
        if self.test_periods is not None:
            return self.test_periods
        cycle = tested_cycle(data)
        return min(cycle.periods, len(data.observed) - self.horizon) if cycle and cycle.is_repeated else 1

    def whole(self, data: FlowData) -> FlowData:
        """All of ``data``, marked with the scheme and the seed that a model's own inner splits are to follow."""
        scheme = self.scheme_for(data)
        return data.with_validation(data.scheme if scheme == "none" else scheme, self.seed)

    def split(self, data: FlowData) -> list[Fold]:
        """The folds. The scheme ``none`` has one, with no test."""
        scheme, data = self.scheme_for(data), self.whole(data)
        if scheme == "none":
            return [Fold(data.without_cycles() if adjustment_of(data) else data, [])]
        if scheme == "temporal":
            return self._forecasts(data)
        return [_fold(data, holdout) for holdout in _holdouts(data, scheme, self.folds, self.seed)]

    def _forecasts(self, data: FlowData) -> list[Fold]:
        """Rolling-origin evaluation: a fold for each last training period, tested on the held-out periods in reach.

        A cycle has many periods. So models are fitted once for each cycle of the test, and only updated within it.
        """
        count, held_out, cycle = len(data.observed), max(self.held_out_periods(data), 1), tested_cycle(data)
        first = count - held_out
        if first < self.horizon:
            raise InputError(
                f"Temporal validation with TEST_PERIODS={held_out} and HORIZON={self.horizon} needs "
                f"{held_out + self.horizon} periods, and the flows have {count}. Lower them, give "
                "FLOW_PERIOD, or choose another VALIDATION."
            )
        folds: list[Fold] = []
        for last in range(first - self.horizon, count - 1):
            steps = range(max(first, last + 1), min(count, last + self.horizon + 1))
            tests = [TestSet(data.observed[step], step - last) for step in steps]
            train = data.slice_periods(0, last + 1)
            if cycle and (since_fit := len(folds) % (cycle.periods + self.horizon - 1)):
                train = train.settled_after(last + 1 - since_fit)
            folds.append(Fold(train, tests))
        return folds


def new_place_folds(data: FlowData, sides: Sequence[str]) -> list[Fold]:
    """Folds that hide some places in the last period, with a test for each of ``sides``. A new place has no past.

    Give both sides only if they are the same places. A place is then hidden as an origin and as a destination at once.
    """
    data = data.slice_periods(-1, None)
    places = {side: mask for side in sides if (mask := _candidates(data, side)).sum() >= _MIN_PLACE_FOLDS}
    if not places:
        return []
    masks = list(places.values())
    fewest = min(int(mask.sum()) for mask in masks)
    count = max(_MIN_PLACE_FOLDS, min(_MAX_PLACE_FOLDS, fewest // _ENOUGH_PLACES))
    if len(places) == 2 and fewest <= _FEW_PLACES:
        count = fewest
    # Places that serve on one side alone are dealt out by themselves, so that each group has some of both sides.
    group = (count * np.minimum(_ranks(masks[-1], data.seed), _ranks(masks[0] & ~masks[-1], data.seed))).astype(int)

    def fold(hidden: np.ndarray) -> Fold:
        holdouts = [_holdout(side, hidden) for side in places]
        return Fold(reduce(FlowData.without, holdouts, data), [TestSet(data.observed[0], 0, each) for each in holdouts])

    return [fold(group == number) for number in range(min(count, math.ceil(_ENOUGH_PLACES * count / fewest)))]


def inner_folds(train: FlowData, count: int = 1) -> list[Fold]:
    """Up to ``count`` folds inside the training data, of the kind that the fit itself faces where that is possible."""
    if train.scheme == "temporal" and len(train.observed) > 1:
        return Validation("temporal", min(count, len(train.observed) - 1), seed=train.seed).split(train)
    holdouts = _holdouts(train, inner_scheme(train), max(count, _INNER_PARTS), _inner_salt(train))
    return [_fold(train, holdout) for holdout in holdouts[:count]]


def inner_scheme(train: FlowData) -> str:
    """What an inner split within periods holds out: the places that the fit faces if there are enough, else pairs."""
    if train.scheme in ("temporal", "pairs"):
        return "pairs"
    side = "destination" if train.scheme == "destinations" else "origin"
    return train.scheme if _candidates(train, side).sum() >= _MIN_INNER_PLACES else "pairs"


def inner_draw(train: FlowData, scheme: str, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for the pairs ``i`` to ``j``, shared by the pairs that ``scheme`` holds out together."""
    if scheme == "pairs":
        return hash_to_unit_interval(pair_codes(i, j, train.snapshot.shape[1]), _inner_salt(train))
    side, index = ("destination", j) if scheme == "destinations" else ("origin", i)
    return _ranks(_candidates(train, side), _inner_salt(train))[index]


def _inner_salt(train: FlowData) -> int:
    """A seed that differs at each depth of nesting, so that an inner split does not repeat the outer one."""
    return train.seed + 1_000_003 * (1 + len(train.observed[0].holdouts))


def _fold(data: FlowData, holdout: Holdout) -> Fold:
    return Fold(data.without(holdout), [TestSet(observed, 0, holdout) for observed in data.observed])


def _candidates(data: FlowData, side: str) -> np.ndarray:
    """The places that exist and are observed in some period, and are not hidden already."""
    places = np.any([each.snapshot.side(side).exists & ~each.unobserved_places(side) for each in data.observed], axis=0)
    for holdout in data.observed[0].holdouts:
        hidden = holdout.origins if side == "origin" else holdout.destinations
        if hidden is not None:
            places &= ~hidden
    return places


def _ranks(places: np.ndarray, salt: int) -> np.ndarray:
    """The chosen places in a random order, spread evenly over [0, 1). The others get 1."""
    ranks = np.ones(len(places))
    order = hash_to_unit_interval(np.flatnonzero(places), salt).argsort().argsort()
    ranks[places] = (order + 0.5) / len(order)
    return ranks


def _holdouts(data: FlowData, scheme: str, count: int, salt: int) -> list[Holdout]:
    if scheme == "pairs":
        return [Holdout(band=(fold / count, (fold + 1) / count), salt=salt) for fold in range(count)]
    side = "destination" if scheme == "destinations" else "origin"
    places = _candidates(data, side)
    if places.sum() < 2:
        raise InputError(f"VALIDATION={scheme} needs two {side}s or more. Choose another VALIDATION, or none.")
    count = min(count, int(places.sum()))
    if scheme == "spatial":
        blocks = _spatial_blocks(data.snapshot.origins, places, count, salt)
        masks = [np.isin(np.arange(len(places)), block) for block in blocks]
    else:
        group = (_ranks(places, salt) * count).astype(int)
        masks = [group == fold for fold in range(count)]
    return [_holdout(side, mask) for mask in masks]


def _holdout(side: str, places: np.ndarray) -> Holdout:
    return Holdout(origins=places) if side == "origin" else Holdout(destinations=places)


def _spatial_blocks(origins: Places, chosen: np.ndarray, count: int, salt: int) -> list[np.ndarray]:
    """Contiguous blocks with equal numbers of origins, by cutting each block across its longest direction."""
    points = unit_vectors(origins.lon, origins.lat)
    unplaced = chosen & np.isnan(points).any(axis=1)
    if unplaced.any():
        raise InputError(
            f"VALIDATION=spatial needs the origins' positions, and {origins.names(unplaced)} have none. "
            "Give a layer with geometry, or choose another VALIDATION."
        )
    # The seed tilts the cuts.
    tilt = 0.5 * (hash_to_unit_interval(np.arange(3), salt) - 0.5)

    def cut(block: np.ndarray, parts: int) -> list[np.ndarray]:
        if parts == 1:
            return [block]
        centred = points[block] - points[block].mean(axis=0)
        axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        axis *= np.sign(axis[np.abs(axis).argmax()])
        block = block[np.argsort(centred @ (axis + tilt), kind="stable")]
        middle = len(block) * (parts // 2) // parts
        return cut(block[:middle], parts // 2) + cut(block[middle:], parts - parts // 2)

    return cut(np.flatnonzero(chosen), count)
