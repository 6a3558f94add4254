"""What every algorithm that fits models shares: its inputs, the call of ``compare``, the log and the outputs.

Such an algorithm lists its model's ``SETTINGS``, and sets ``INPUTS = fitting.inputs(SETTINGS)``. If it adds outputs to
``fitting.OUTPUTS``, it also names the model's tables that fill them, as ``algorithms/adastem.py`` does, or writes
``extra_results``. A model needs no algorithm of its own: ``flowsim:compare`` offers every entry of the registry.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from ....core import options, runtime
from ....core.models.registry import MODELS, title_and_id
from ...algorithm import FlowAlgorithm, Results, Run
from ...declare import (
    Change,
    Choice,
    Field,
    Flag,
    Flows,
    Lines,
    Number,
    Output,
    Parameter,
    Table,
    Value,
    titles,
    tr,
    under_advanced,
)
from . import lengths
from .flows import flow_data, take_flow_data
from .results import (
    BEST_SCORES,
    MAX_LINES,
    MODEL_OUTPUT,
    REPORT,
    best_scores,
    logged_metrics,
    place_output,
    report_of,
    together_outputs,
)

if TYPE_CHECKING:
    import pandas as pd

    from ....core import Comparison

_TOTALS_HELP = tr("Each place's observed and predicted total, and the error, in the last scored period.")
_ERROR = Change("error", orange_above_zero=True)  # Too low is blue, as in the report.
MODEL = replace(MODEL_OUTPUT, effort=70)  # Saving fits the model again, and measures its errors.
OUTPUTS: list[Output | Value] = [
    Lines(
        "OUTPUT",
        tr("Flow lines"),
        tr(
            "The best model's flows in the last period, with the observed flow and the error. For hours it has the "
            "last tested day, and for days the last tested week."
        ),
        style=Flows("predicted"),
    ),
    REPORT,
    Table(
        "SKILL", tr("Skill table"), tr("Every score of every model, held out and fitted."), optional=True, advanced=True
    ),
    Table(
        "FOLD_SKILL",
        tr("Skill by fold"),
        tr("Every held-out score of every model in each fold."),
        optional=True,
        advanced=True,
    ),
    Table(
        "PREDICTIONS",
        tr("All predictions"),
        tr("Every scored pair, with a column a model."),
        optional=True,
        advanced=True,
    ),
    Table(
        "COEFFICIENTS",
        tr("Coefficients"),
        tr("From the fit on all data, with 95% intervals."),
        optional=True,
        advanced=True,
    ),
    place_output("ORIGIN_TOTALS", tr("Error in origin totals"), _TOTALS_HELP, _ERROR, suggested=True),
    place_output("DESTINATION_TOTALS", tr("Error in destination totals"), _TOTALS_HELP, _ERROR, suggested=True),
    *together_outputs(Flows("predicted"), _ERROR, _ERROR),
    MODEL,
    *BEST_SCORES,
]


def _count(name: str, label: str, help: str, default: int, minimum: int) -> Number:
    return Number(name, label, help, default=default, minimum=minimum, integer=True, advanced=True)


VALIDATION = Choice(
    "VALIDATION",
    tr("Test on"),
    tr(
        "Which flows are hidden from the models, and then predicted. The next period tests a forecast, and new "
        "destinations test a new site. New areas are blocks of neighbouring origins. By default the next period is "
        "used if there are two or more."
    ),
    choices=options.VALIDATION,
    titles=titles.VALIDATION,
)
_THRESHOLD_HELP = tr("The report also scores the flows above this size on their own.")
# The other keywords of ``compare``.
TEST_SETTINGS = [
    Number(
        "TEST_PERIODS",
        tr("Periods to hold out"),
        tr("How many of the last periods are forecast. By default one, or a whole cycle if the flows have one."),
        minimum=1,
        integer=True,
        optional=True,
        advanced=True,
    ),
    _count("HORIZON", tr("Longest lead"), tr("Each is forecast from 1 up to this many periods before it."), 1, 1),
    _count("FOLDS", tr("Folds"), tr("How many groups of places or pairs are held out in turn."), 5, 2),
    _count("SEED", tr("Random seed"), tr("The same seed gives the same folds and the same result."), 0, 0),
    Choice(
        "RANK_BY",
        tr("Rank by"),
        tr("The score, on the hidden flows, that picks the best model."),
        choices=options.RANK_BY,
        titles=titles.RANK_BY,
        advanced=True,
    ),
    Number("THRESHOLD", tr("Flow that counts as large"), _THRESHOLD_HELP, minimum=0, optional=True, advanced=True),
    MAX_LINES,
]
KEEP_SMALL_COUNTS = Flag(
    "KEEP_SMALL_COUNTS",
    tr("Keep counts under 5 in the saved model"),
    tr("By default the model file holds estimates in their place, so that it can be shared."),
    advanced=True,
)


SEGMENTS = [
    Field(
        "FLOW_SEGMENT",
        tr("Segment of the flow"),
        tr("A field such as mode, age or income. Each value gets its own model, and results get a field segment."),
        parent="FLOWS",
        optional=True,
        advanced=True,
    ),
    Field(
        "FLOW_SEGMENT_FIELDS",
        tr("Or: a field of flows for each segment"),
        tr("For a table with fields such as car, bus and foot. They take the place of the size of the flow."),
        parent="FLOWS",
        multiple=True,
        optional=True,
        advanced=True,
    ),
]
DATA = [*flow_data(), *SEGMENTS]  # the keywords of ``FlowData``


def inputs(settings: Sequence[Parameter], validation: str = options.VALIDATION[0]) -> list[Parameter]:
    """The main data, the test, which is ``validation`` by default, an algorithm's own ``settings``, and the rest."""
    main, rest = ([each for each in DATA if each.advanced == advanced] for advanced in (False, True))
    main = under_advanced(main, "FLOW_PERIOD")  # It makes room for the test, and is the first under Advanced.
    return [*main, replace(VALIDATION, default=validation), *settings, *rest, *TEST_SETTINGS, KEEP_SMALL_COUNTS]


def describe_models(names: Iterable[str]) -> str:
    """Help that says what each of these models of the registry is."""
    return " ".join(f"{titles.MODELS[name]}: {MODELS[name].summary}." for name in names)


class FittingAlgorithm(FlowAlgorithm):
    """Fits the ``models``, tests them, and writes the results of the best."""

    GROUP = "model"
    SETTINGS: ClassVar[Sequence[Parameter]]  # the inputs of this algorithm alone
    OUTPUTS = OUTPUTS
    # By output, the name of one of the first model's ``tables()``: from the fit that was tested, or that on all data.
    TESTED_TABLES: ClassVar[dict[str, str]] = {}
    REFITTED_TABLES: ClassVar[dict[str, str]] = {}

    def models(self, run: Run, scheme: str) -> Sequence[Any]:
        """What ``compare`` is to fit. By default that is the registry's model named ``ID``, with the ``SETTINGS``.

        ``scheme`` is the run's VALIDATION, with ``auto`` settled.
        """
        from ....core.models.lookup import as_model

        return [as_model(self.ID).set_params(**run.keywords(self.SETTINGS))]

    def model_names(self, run: Run) -> Iterable[str]:
        """The models of the registry that this run fits, as far as they decide which packages it needs."""
        return [self.ID]

    def extra_results(self, run: Run, comparison: Comparison) -> Results:
        """The results for any other outputs of this algorithm alone."""
        return {}

    def extra_packages(self, run: Run) -> list[str]:
        needs_xgboost = any(MODELS[name].needs_xgboost for name in self.model_names(run) if name in MODELS)
        return super().extra_packages(run) + (["xgboost"] if needs_xgboost else [])

    def compute(self, run: Run) -> Results:
        from ....core import compare
        from ....core.fitting import Validation

        with runtime.steps(5, 80, 5, 10) as next_step:
            data = take_flow_data(run, DATA)
            lengths.check_predictions(run, data)
            next_step()
            models = self.models(run, Validation(run["VALIDATION"]).scheme_for(data))
            comparison = compare(data, models, **run.keywords([VALIDATION, *TEST_SETTINGS]))
            next_step()
            _log_scores(run, comparison)
            run.subject = titles.MODELS.get(comparison.best, comparison.best)
            next_step()
            lines, table = comparison.lines, partial(model_table, comparison)

        return {
            "OUTPUT": lines,
            "REPORT": report_of(run, comparison),
            "SKILL": comparison.skill,
            "FOLD_SKILL": lambda: comparison.fold_skill,
            "PREDICTIONS": comparison.prediction_chunks,
            "COEFFICIENTS": lambda: comparison.coefficients,
            "ORIGIN_TOTALS": lambda: comparison.totals("origin"),
            "DESTINATION_TOTALS": lambda: comparison.totals("destination"),
            "ALL_SEGMENTS_LINES": lambda: comparison.together.lines,
            "ALL_SEGMENTS_ORIGINS": lambda: comparison.together.totals("origin"),
            "ALL_SEGMENTS_DESTINATIONS": lambda: comparison.together.totals("destination"),
            "MODEL": partial(comparison.save, **run.keywords([KEEP_SMALL_COUNTS])),
            **best_scores(comparison),
            **{output: partial(table, name) for output, name in self.TESTED_TABLES.items()},
            **{output: partial(table, name, refit=True) for output, name in self.REFITTED_TABLES.items()},
            **self.extra_results(run, comparison),
        }


def model_table(comparison: Comparison, name: str, *, refit: bool = False) -> pd.DataFrame | None:
    """One of the ``tables()`` of a comparison's one model, for each segment if there are any. None if it has none."""
    table = comparison.table(name, refit=refit).drop(columns="model")
    return table if set(table) - {"segment"} else None


def _log_scores(run: Run, comparison: Comparison) -> None:
    from ....core.jobs.compare.segments import SegmentedResult

    run.log_notes(comparison)
    if comparison.scheme == "none":
        run.log(tr("No model was tested. Skill on the flows that were fitted:"))
    else:
        run.log(tr("Skill on held-out flows ({}), best first:").format(titles.VALIDATION[comparison.scheme].lower()))
    scores = comparison.scores.pooled(comparison.sample).loc[comparison.ranking, logged_metrics(comparison.rank_by)]
    run.log_table(scores.rename(title_and_id).reset_index())
    if isinstance(comparison, SegmentedResult):
        run.log(tr("Those scores are for the sum of the segments. By segment, beside a share of one pooled model:"))
        run.log_table(comparison.segment_scores())
    if comparison.ranking[0] != comparison.best and comparison.best not in comparison.far_off:
        run.warn(tr("No model beat the baseline: {}.").format(title_and_id(comparison.ranking[0])))
