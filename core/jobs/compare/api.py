"""``compare``, the main job: fit several models, and score them on held-out flows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

from ...errors import InputError
from ...fitting import Model, Validation, check_data, tested_cycle
from ...inputs.flowdata import FlowData
from ...modelfile import archive
from ...modelfile.disclosure import Protection, describe_unprotected, has_small_counts
from ...modelfile.saved import SavedModel
from ...models.baselines import Mean, Persistence, Seasonal
from ...models.lookup import ModelLike, named_models
from ...models.registry import suited_to
from ...options import BASELINES, DEFAULT_MODELS, MAX_LINES, RANK_BY, check_choice, check_whole, checks_keywords
from ...report.page import Page
from ...report.reported import Reported
from ...runtime import in_steps, log, quiet, stage
from .result import ComparisonResult
from .saving import saved_model
from .segments import SegmentedResult
from .withheld import hides_zeros

Models = ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]


@checks_keywords
def compare(
    data: FlowData,
    models: Models | None = None,
    *,
    validation: str = "auto",
    test_periods: int | None = None,
    horizon: int = 1,
    folds: int = 5,
    seed: int = 0,
    rank_by: str = "cpc",
    max_lines: int = MAX_LINES,
    threshold: float | None = None,
) -> Comparison:
    """Fit several models, and score them on flows that they have not seen.

    The mean flow is always scored as a baseline. A test of forecasts also scores ``persistence``, which repeats the
    last period. Where the flows have a cycle it scores ``seasonal`` too, which repeats the same time one cycle earlier.

    If the flows have segments, each model is fitted to each segment on the same folds, and scored by their sum.

    Parameters
    ----------
    data : FlowData
        The places, costs and observed flows.
    models : list or dict, optional
        Names such as ``"gravity"``, model objects or scikit-learn estimators. A dict gives them names of your own. The
        default is gravity, xgboost, hurdle and boosted_gravity, and history too where forecasts are tested.
    validation : {"auto", "temporal", "origins", "destinations", "spatial", "pairs", "none"}
        What is held out: the last periods, groups of origins or of destinations, contiguous blocks of origins, random
        pairs, or nothing. ``auto`` is ``temporal`` if the flows have two periods or more, and else ``destinations``.
    test_periods : int, optional
        How many of the last periods a temporal test holds out. By default one, or a whole cycle if the flows have one.
    horizon : int
        The longest lead, in periods, at which each of those is forecast.
    folds : int
        The number of groups in any other test. Each is held out in turn.
    seed : int
        Fixes the groups and every random draw.
    rank_by : str
        The metric that decides which model is best. The default is the common part of commuters, which is the share
        of the flow that is placed correctly.
    max_lines : int
        How many of the largest flows the result's ``lines`` holds. Scores always cover every pair.
    threshold : float, optional
        Also score the pairs whose observed flow is above this value.

    Returns
    -------
    Comparison
        The scores, predictions and fitted models. It writes the report and the model file.

    Examples
    --------
    >>> from flowsim.core import FlowData, compare
    >>> from flowsim.core.sample import sample
    >>> result = compare(FlowData(**sample().inputs()), models=["gravity", "gravity_doubly"])
    >>> result.ranking
    ['persistence', 'gravity_doubly', 'gravity', 'mean']
    >>> round(result.score("cpc", "gravity"), 2)
    0.49
    """
    check_data(data)
    check_choice("rank_by", rank_by, RANK_BY)
    if rank_by == "auc" and hides_zeros(data):
        raise InputError(
            "RANK_BY=auc needs to know which pairs have a flow, and some withheld counts may be zero. Choose another."
        )
    check_whole("max_lines", max_lines, 1)
    plan = Validation(validation, test_periods, horizon, folds, seed)
    data = data.for_one_run()
    named = _with_baselines(models, plan.scheme_for(data), data)
    kind = SegmentedComparison if data.segments else Comparison
    return kind(data, named, plan, rank_by, max_lines, threshold)


def _with_baselines(models: Any, scheme: str, data: FlowData) -> dict[str, Model]:
    """The unfitted models by name, followed by the baselines of a validation ``scheme``."""
    if models is None:
        models = suited_to(scheme, DEFAULT_MODELS)
    if not isinstance(models, Mapping):
        # A forest is an estimator, although it can be iterated over.
        is_one = isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable)
        models = [item for item in ([models] if is_one else models) if item not in BASELINES]
    named = named_models(models, distinct=True)
    taken = {*BASELINES, "origin", "destination", "period", "lead", "fold", "observed"} & set(named)
    if taken:
        raise InputError(f"A model cannot be named {', '.join(sorted(taken))}: the results use that name.")
    if not named:
        raise InputError("MODELS is empty. Choose at least one model; the baselines are always scored.")
    named["mean"] = Mean()
    if scheme == "temporal":
        named["persistence"] = Persistence()
        if cycle := tested_cycle(data):
            named["seasonal"] = Seasonal(cycle.days)
    return named


class Comparison(ComparisonResult, Reported):
    """The result of ``compare``, which makes it. What costs time or memory is computed when it is first asked for.

    Attributes
    ----------
    best : str
        The name of the best model. A baseline is never the best.
    ranking : list of str
        All names, best first, with the baselines.
    models : list of str
        The names of the models that could be fitted, without the baselines.
    skill : DataFrame
        Every metric, with a row for each model, sample (``held_out`` or ``fitted``) and lead.
    withheld : DataFrame
        For each period, how many ``cells`` are withheld, their ``estimated`` flow, and the ``published`` flow.
    fold_skill : DataFrame
        The held-out scores, with a row for each model, fold and lead.
    segments : dict
        With ``flow_segment``, each segment's own result. Every table then has a column ``segment``. Those of flows
        have no row for all segments, so that nothing is counted twice.
    together : result
        The same tables for the sum of all segments.

    Examples
    --------
    >>> from flowsim.core import FlowData, compare
    >>> from flowsim.core.sample import sample
    >>> result = compare(FlowData(**sample().inputs()), models=["gravity"])
    >>> result
    <Comparison, validation=temporal, best model gravity. cpc: persistence 0.901, gravity 0.494, mean 0.158>
    >>> list(result.totals("destination").columns[:3])
    ['id', 'observed', 'predicted']
    >>> result.report("report.html")
    """

    def _page(self, command: str | None) -> Page:
        from .report import comparison_report

        return comparison_report(self, command)

    @checks_keywords
    def save(self, path: str | PathLike[str], *, keep_small_counts: bool = False) -> None:
        """Write the best model, refitted on all the data, as a ``.flowsim`` file.

        The file gives away no count under 5, unless you ``keep_small_counts``.
        """
        archive.check(self.pooled.tested())  # before the fits that saving takes
        if keep_small_counts or not has_small_counts(self.data):
            saved, contents = self.saved, describe_unprotected(self.data)
        else:
            saved, contents = self._protected
        saved.save(path)
        log(contents)

    @cached_property
    def saved(self) -> SavedModel:
        """What ``predict`` and ``scenario`` work from when they are given this result. It uses the small counts too."""
        return self._saved(None)

    @cached_property
    def _protected(self) -> tuple[SavedModel, str]:
        """As ``saved``, but without the small counts, and a description of what it holds."""
        with stage(0, 0.05, "Taking the small counts out of the flows"):
            protection = Protection(self.data)
        with stage(0.05, 1):
            return self._saved(protection), protection.describe()

    def _saved(self, protection: Protection | None) -> SavedModel:
        """The pooled model, with that of each segment in it."""

        def saved(result: ComparisonResult) -> SavedModel:
            if result.data.segment_name is None:
                return saved_model(result, result.all_data, protection)
            log(f"Saving the segment {result.data.segment_name}")
            with quiet():
                return saved_model(result, result.all_data, protection)

        pooled, *segments = in_steps(saved, [self.pooled, *self.segments.values()])
        return pooled.with_segments(dict(zip(self.segments, segments, strict=True))) if segments else pooled


class SegmentedComparison(SegmentedResult, Comparison):
    """The ``Comparison`` of flows that have segments."""
