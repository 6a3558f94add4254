"""Forecasts from each pair's own past, shrunk towards boosted gravity and balanced to forecast totals."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...blas import single_threaded
from ...data import SIDES, Holdout, Pairs, Predictor, Snapshot
from ...errors import NotApplicableError
from ...fitting import Model, can_fit_side_by_side
from ...inputs.flowdata import FlowData
from ...runtime import in_background, steps
from ...stored import file_keys
from ..gravity import Gravity
from ..learned.base import shared_sample
from ..learned.boosted_gravity import BoostedGravity
from ..learned.sampling import SampledPairs
from ..learners.base import settings_table
from ..solver.balancing import balance
from .calibration import from_forecasts, from_one_period
from .changes import like_for_like, reliability, since_opening, with_last_rivals
from .growth import mass_growth, overall_growth, unexplained_change, with_catchments
from .panel import MAX_PANEL_PERIODS, Factors, Panel, arrivals
from .past import Past, cost_effect, period_weights
from .shrinkage import Shrinkage
from .smoothing import Smoother

MAX_TEST_PERIODS = 3  # that the shrinkage is chosen on
MIN_SHARE_KEPT = 0.5  # of an origin's total, however much new destinations draw from it


@dataclass(eq=False)
class History(Model):
    """Forecast each pair from its own past. This is usually the best model for places that already have flows.

    It has no settings, and needs XGBoost. A forecast takes three steps:

    1. Each origin's and each destination's total is forecast by exponential smoothing, with a response to its mass, a
       damped trend and seasons (Gardner and McKenzie 1985, Management Science 31).
    2. Each pair's past is shrunk towards μ, the prediction of ``BoostedGravity``, by gamma-Poisson empirical Bayes
       (Clayton and Kaldor 1987, Biometrics 43)::

           flow = μ (Y + k) / (E + k)

       Y and E are the pair's observed and expected flows, summed over past periods with more weight on recent ones.
       k is the weight of the model, and is chosen by forecasting the last training periods. So a large flow keeps its
       own level, a small one moves towards μ, and a pair with no past gets μ. With a single period, flows are repeated
       unless they run both ways in like numbers, as moves and trips do.
    3. The pairs with a past are scaled to the totals of step 1, as in iterative proportional fitting.

    Attributes
    ----------
    prior_ : BoostedGravity
        The fitted model that gives μ.
    gravity_ : Gravity
        A plain gravity fit, which says how much a change in costs changes a pair's flow.
    shrinkage_ : Shrinkage
        The weights of the model and of past periods. ``tables()["settings"]`` lists them, with those of the smoothing.
    notes_ : list of str
        What the fit found and handled, such as last periods with no flow.

    Examples
    --------
    Town A has always preferred the far shop, and town B the near one. The forecast keeps those habits.

    >>> import pandas as pd
    >>> from flowsim.core import FlowData, History
    >>> towns = pd.DataFrame({"id": ["A", "B"], "lon": [5.0, 5.1], "lat": 52.0})
    >>> shops = pd.DataFrame({"id": ["near", "far"], "lon": 5.0, "lat": [52.1, 52.3]})
    >>> trips = pd.DataFrame({"town": list("AABB"), "shop": ["near", "far"] * 2, "trips": [100, 300, 400, 200]})
    >>> data = FlowData(
    ...     origins=towns, origin_id="id", destinations=shops, destination_id="id",
    ...     flows=pd.concat([trips.assign(year=year) for year in (2022, 2023, 2024)]),
    ...     flow_origin="town", flow_destination="shop", flow_value="trips", flow_period="year",
    ... )
    >>> History().fit(data).predict(data, 2025).round()
      origin destination  predicted
    0      A         far      300.0
    1      A        near      100.0
    2      B         far      200.0
    3      B        near      400.0
    """

    FILE_KEYS = Model.FILE_KEYS | file_keys(
        "gravity_ panel_ follows_origins_",
        "totals_",  # This and the next two are lists: the origins' entry, then the destinations'.
        surprise_="unexplained_",
        shares_="share_smoothers_",
        overall_="overall_smoother_",
        model_="prior_",
        scene_="last_snapshot_",
        credibility_="shrinkage_",
    )

    FITS_FIRST = True  # Its calibration is then freed before the prior, which a comparison shares, is fitted.
    _holdouts = tuple[Holdout, ...]()  # With an annotation it would be a setting.

    @property
    def learns_only_means(self) -> bool:
        return True

    def _fit(self, train: FlowData) -> None:
        blank = next(count for count, observed in enumerate(reversed(train.observed)) if len(observed.flows))
        if blank >= MAX_PANEL_PERIODS:
            raise NotApplicableError(f"History needs a flow in the last {MAX_PANEL_PERIODS} training periods.")
        if blank:
            self.notes_.append(f"No flow is recorded after {train.periods[-blank - 1]}, so forecasts start from there.")
        self.last_snapshot_ = train.snapshot
        # A destination's total responds to what happens at its own origins. In files of version 1 it does not.
        self.follows_origins_ = True
        self._holdouts = train.observed[-1].holdouts  # Only a fold has any, and a fold is never saved.
        with single_threaded(), steps(1, 6, 3) as next_step:
            self.gravity_ = Gravity().shared_fit(train)
            self.panel_ = Panel(train)
            next_step()
            recorded = train.slice_periods(0, -blank) if blank else train
            has_one_period, samples = len(recorded.observed) == 1, shared_sample(train).check

            def fit_prior() -> BoostedGravity:
                # If one period's flows are simply repeated, only new places need the prior, so any fit of it will do.
                repeats = has_one_period and self.shrinkage_.max_model_weight == np.inf
                return BoostedGravity().shared_fit(recorded if repeats else _for_forecasts(recorded))

            with in_background(fit_prior, wanted=not has_one_period and can_fit_side_by_side(train)) as prior:
                self.shrinkage_ = self._fit_shrinkage(train, samples)
                self._fit_totals(train)
                next_step()
                self.prior_ = prior()

    def updated(self, train: FlowData) -> History:
        """The same prior and weights, with the pairs' later flows and new forecasts of the totals."""

        def update() -> History:
            updated = copy(self)
            updated.note_training_data(train.geography)
            updated.last_snapshot_, updated.panel_ = train.snapshot, Panel(train)
            updated._fit_totals(train)
            return updated

        return train.cached(self, update)

    def _fit_shrinkage(self, train: FlowData, samples: list[SampledPairs]) -> Shrinkage:
        """Choose the shrinkage on the last third of the periods, or guess it if no flow comes before those."""
        count = min(MAX_TEST_PERIODS, max(1, len(samples) // 3))
        earlier = train.slice_periods(0, -count)
        latest = max(index for index, observed in enumerate(train.observed) if len(observed.flows))
        if earlier.total <= 0:
            self.notes_.append("With one period to learn from, how far flows repeat is a guess, and there is no trend.")
            return from_one_period(train.observed[latest], self.gravity_, samples[latest])
        tests = {train.observed[index].snapshot: samples[index] for index in range(-count, 0)}
        prior = BoostedGravity().shared_fit(_for_forecasts(earlier))
        shrinkage = from_forecasts(self.panel_, prior, tests, train.observed[latest])
        prior.free_memory()
        return shrinkage

    def _fit_totals(self, train: FlowData) -> None:
        """Fit one smoother to the overall total, and one for each side to the places' shares of that total."""
        panel, discount = self.panel_, self.shrinkage_.discount
        snapshots = [observed.snapshot for observed in train.observed[-len(panel.times) :]]
        self.totals_ = [np.array(side) for side in zip(*map(panel.totals, range(len(snapshots))), strict=True)]
        closed = {"origin": self.closures_.origins, "destination": self.closures_.destinations}
        growth, self.unexplained_, self.share_smoothers_ = {}, [], []
        for side, totals, ends in zip(SIDES, self.totals_, (panel.means.i, panel.means.j), strict=True):
            places = [snapshot.side(side) for snapshot in snapshots]
            unexplained = unexplained_change(totals, places)
            growth[side] = np.array([np.zeros(len(places[0])), *map(mass_growth, places, places[1:], unexplained)])
            self.unexplained_.append(unexplained[-1])
            if side == "destination":
                growth[side] = np.array(
                    [with_catchments(*both, panel.means) for both in zip(growth[side], growth["origin"])]
                )
            opened, reliable = since_opening(totals), reliability(panel, ends, totals.shape[1])
            if side == "destination":
                opened = with_last_rivals(opened, panel)
            shares = opened / like_for_like(opened)
            shares[:, places[-1].among(closed[side]) >= 0] = np.nan
            self.share_smoothers_.append(Smoother(shares, growth[side], snapshots, reliable, discount))
        origin_totals, _ = self.totals_
        growth_of_all = np.array([[0.0], *map(overall_growth, origin_totals, growth["origin"][1:])])
        reliable = reliability(panel, np.zeros(len(panel.means), np.intp), 1)
        self.overall_smoother_ = Smoother(
            like_for_like(since_opening(origin_totals)), growth_of_all, snapshots, reliable, discount
        )

    def _predictor(self, snapshot: Snapshot) -> Predictor:
        """Shrink each pair's past towards the prior, and then balance the pairs that have a past to their totals.

            flow[i, j] = a[i] * b[j] * μ (Y + k) / (E + k)

        The fraction is the gamma-Poisson posterior mean that ``Shrinkage`` explains. a and b are the factors of
        iterative proportional fitting, which make the rows and columns sum to the forecast totals. A pair with no
        past is no part of those totals, so it keeps μ.
        """
        prior, past = self.prior_.predictor(snapshot), self._past(snapshot)

        def shrunk(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
            """The flows before balancing, and which of the pairs have a past."""
            exposure = self._exposure(past, pairs)
            return self.shrinkage_.posterior_mean(prior(pairs), pairs.lookup(past.flows), exposure), exposure > 0

        def seed(pairs: Pairs) -> np.ndarray:
            flows, has_past = shrunk(pairs)
            return flows * has_past

        balanced = balance(snapshot, seed, *self._totals_to_meet(snapshot, past))

        def predict(pairs: Pairs) -> np.ndarray:
            flows, has_past = shrunk(pairs)
            return np.where(has_past, flows * balanced.factors(pairs), flows)

        return predict

    def _past(self, snapshot: Snapshot) -> Past:
        """What the panel's periods say of ``snapshot``."""
        panel, last = self.panel_, self.last_snapshot_
        weights = period_weights(panel, self.shrinkage_, snapshot)
        costs = cost_effect(self.gravity_, panel, last, snapshot)
        return Past.of(panel, weights, last, snapshot, self._place_totals(snapshot), costs)

    def _exposure(self, past: Past, pairs: Pairs) -> np.ndarray:
        """The exposure of any pairs, in the panel or not. It is 0 for those that were held out of the fit."""
        exposure = pairs.lookup(past.exposure, np.nan)
        np.copyto(exposure, past.presence.product(pairs.i, pairs.j), where=np.isnan(exposure))
        for holdout in self._holdouts:
            exposure *= ~holdout.covers(pairs)
        return exposure

    def _place_totals(self, snapshot: Snapshot) -> list[np.ndarray]:
        """The training origins' and destinations' totals in the period of ``snapshot``. A place that is gone gets 0."""
        last = self.last_snapshot_
        exists = [last.side(side).align(snapshot.side(side).keys, snapshot.side(side).exists, False) for side in SIDES]
        if snapshot.step <= last.step:
            totals = [np.nan_to_num(_interpolated(side, self.panel_.times, snapshot.time)) for side in self.totals_]
        else:
            # The flow of a place that closed during training has gone to the others already.
            counts = [mask | last.side(side).exists for side, mask in zip(SIDES, exists, strict=True)]
            totals = [np.nan_to_num(total) * mask for total, mask in zip(self._forecast_totals(snapshot), counts)]
            if self.follows_origins_ and any(total[~mask].any() for total, mask in zip(totals, exists, strict=True)):
                totals[1] = self.panel_.after_closures(totals, Factors(*exists))
        return [total * mask for total, mask in zip(totals, exists, strict=True)]

    def _forecast_totals(self, snapshot: Snapshot) -> list[np.ndarray]:
        """For the origins and then the destinations: each place's forecast share, times the forecast overall total.

        The shares are scaled to sum to 1 over the places that had a total in the latest period with flow.
        """
        last = self.last_snapshot_
        lead, latest = snapshot.time - last.time, np.flatnonzero(self.panel_.has_flow)[-1]
        growth = list(map(mass_growth, map(last.side, SIDES), map(snapshot.side, SIDES), self.unexplained_))
        overall = self.overall_smoother_.forecast(
            lead, snapshot.season, overall_growth(self.totals_[0][latest], growth[0])
        )
        if self.follows_origins_:
            growth[1] = with_catchments(growth[1], growth[0], self.panel_.means)
        totals = []
        for smoother, side_growth, past_totals in zip(self.share_smoothers_, growth, self.totals_, strict=True):
            shares = smoother.forecast(lead, snapshot.season, side_growth)
            totals.append(shares * overall / max(np.nansum(shares[np.isfinite(past_totals[latest])]), 1e-300))
        return totals

    def _totals_to_meet(self, snapshot: Snapshot, past: Past) -> tuple[np.ndarray, np.ndarray]:
        """The origins' and the destinations' totals over the pairs that have a past and are still modelled.

        In a forecast, a new destination adds nothing to demand. What the prior sends there from each origin is taken
        off that origin's total, up to a limit, and so off the totals of the destinations that it used.
        """
        counted = snapshot.pairs(past.exposure).valid & (past.exposure.values > 0)
        if snapshot.only_pairs is not None:
            counted &= np.isin(past.exposure.codes, snapshot.only_pairs, assume_unique=True)
        flows = replace(past.scaled_means, values=past.scaled_means.values * counted)
        origin_totals = flows.by_origin()
        is_new = snapshot.destinations.exists & (past.presence.destination == 0)
        if self.follows_origins_:  # One that was open, but had no known flow, has taken its share already.
            before = self.last_snapshot_.destinations
            is_new &= ~snapshot.destinations.align(before.keys, before.exists & np.isfinite(before.raw_mass), False)
        if is_new.any() and snapshot.step > self.last_snapshot_.step and snapshot.only_pairs is None:
            prior = self.prior_.predictor(snapshot)

            def to_new_destinations(block: Pairs) -> np.ndarray:
                pairs = block.select(block.valid & is_new[block.j])
                return pairs.by_origin(prior(pairs))

            lost = sum(snapshot.map(to_new_destinations))
            origin_totals = np.maximum(origin_totals - lost, MIN_SHARE_KEPT * origin_totals)
            if self.follows_origins_:
                return origin_totals, arrivals(flows, origin_totals)
        return origin_totals, flows.by_destination()

    def tables(self) -> dict[str, pd.DataFrame]:
        """The table ``settings``, which lists what the fit chose."""
        chosen = {
            "weight of the model, as a flow (kappa)": self.shrinkage_.kappa,
            "weight left after a step": self.shrinkage_.discount,
        }
        if np.isfinite(self.shrinkage_.max_model_weight):
            chosen["most weight of the model, in periods"] = self.shrinkage_.max_model_weight
        if self.last_snapshot_.seasons > 1:
            chosen["extra weight of the same season"] = self.shrinkage_.season_weight
        for name, smoother in zip(("overall", *SIDES), (self.overall_smoother_, *self.share_smoothers_), strict=True):
            chosen |= {f"{name} total: {setting}": value for setting, value in smoother.settings().items()}
        return {"settings": settings_table(chosen)}


def _for_forecasts(train: FlowData) -> FlowData:
    """``train`` for a fit that forecasts the same pairs, unless some are held out.

    A fit for new places does without a place's own flows, and is a poor prior for a pair that has a past.
    """
    if train.scheme == "temporal" or train.observed[-1].holdouts:
        return train
    return train.with_validation("temporal", train.seed)


def _interpolated(totals: np.ndarray, times: np.ndarray, time: float) -> np.ndarray:
    """The ``totals`` (a row for each of ``times``) at ``time``, on a straight line between the rows on either side."""
    row, share = divmod(np.interp(time, times, np.arange(len(times))), 1)
    before, after = totals[int(row)], totals[min(int(row) + 1, len(times) - 1)]
    return before + share * np.nan_to_num(after - before)
