"""The base of every algorithm, and how to add one.

To add an algorithm:

1. Put the computing in the core, as a function of DataFrames and plain values, and test it there. List it in
   ``core/__init__.pyi`` if Python users are to have it too.
2. Copy the example below to ``flowsim_qgis/algorithms/<id>.py``, and change it. The provider finds the file by itself.
   The kinds of input and output, and the map styles, are in ``declare/``. Ready-made parameters are in
   ``algorithms/shared/``. An algorithm that fits a model needs less: see ``fitting.py`` there.
3. Test it in ``tests/qgis/algorithms/test_<id>.py``, with ``processing.run("flowsim:<id>", {...})``.
4. Describe its use on the page of the manual that ``PAGE`` names, and run ``make docs`` to renew the reference.

This is the whole of an ``algorithms/meanerror.py``, and the tests run it::

    from ..algorithm import FlowAlgorithm, Results, Run
    from ..declare import Field, Layer, Table, Value, tr


    class MeanError(FlowAlgorithm):
        ID, GROUP, PAGE = "meanerror", "evaluate", "score-another-model"
        TITLE = tr("Mean absolute error")
        SUMMARY = tr("Measures how far a field of predictions is from a field of observed values, on average.")
        INPUTS = [
            Layer("INPUT", tr("Table"), tr("A row for each value that was observed and predicted.")),
            Field("OBSERVED", tr("Observed"), tr("The true values."), parent="INPUT", usual=("observed",)),
            Field("PREDICTED", tr("Predicted"), tr("The model's values."), parent="INPUT", usual=("predicted",)),
        ]
        OUTPUTS = [
            Table("SCORES", tr("Scores"), tr("Every score of the model, and of the mean as a baseline.")),
            Value("MAE", tr("Mean absolute error")),
        ]

        def compute(self, run: Run) -> Results:
            from ...core import skill  # Imported here, so that loading the plugin loads no numerical library.

            result = skill(run["INPUT"], observed=run["OBSERVED"], predicted=run["PREDICTED"])
            run.log_notes(result)
            return {"SCORES": result.skill, "MAE": result.score("mae")}

A run checks the packages and the output paths, reads the layers, calls ``compute``, and only then writes. The core's
progress and log reach QGIS through ``core.runtime``, and an ``InputError`` becomes a plain Processing error.
"""

from __future__ import annotations

import difflib
import html
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from qgis.core import QgsProcessingAlgorithm, QgsProcessingContext, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QWidget

from ..core import runtime
from ..core.errors import CancelledError, InputError
from ..core.options import REMOVED
from . import packages
from .declare import Choice, Layer, Output, Parameter, Value, tr
from .messages import for_user
from .run import Run, openable

if TYPE_CHECKING:
    from .write.targets import Target

ROOT = Path(__file__).resolve().parents[1]
# The groups of the Toolbox by id, in the order of the manual.
GROUPS = {
    "model": tr("Model"),
    "predict": tr("Predict"),
    "evaluate": tr("Evaluate"),
    "prepare": tr("Prepare"),
    "map": tr("Map"),
    "setup": tr("Set-up"),
}
Results = dict[str, Any]


@cache
def plugin_icon() -> QIcon:
    """The icon of the provider and its algorithms."""
    return QIcon(str(ROOT / "resources" / "icons" / "flowsim.svg"))


def manual_url(name: str) -> str:
    """The address of a page of the manual."""
    page = ROOT / "docs" / f"{name}.html"  # The plugin's ZIP has the pages rendered; a checkout has not.
    return (page if page.exists() else page.with_suffix(".md")).as_uri()


class FlowAlgorithm(QgsProcessingAlgorithm):
    """A Processing algorithm. A subclass sets the attributes below, and writes ``compute``.

    The methods in camel case are those that QGIS calls.
    """

    ID: ClassVar[str]  # as in flowsim:<id>, and the name of its file
    GROUP: ClassVar[str]  # a key of GROUPS
    PAGE: ClassVar[str]  # of the manual, without .md
    TITLE: ClassVar[str]
    SUMMARY: ClassVar[str]  # The short help, as plain text. A blank line starts a paragraph.
    INPUTS: ClassVar[Sequence[Parameter]]  # in the order of the dialog. All but ten at most are ``advanced``.
    OUTPUTS: ClassVar[Sequence[Output | Value]]
    PACKAGES: ClassVar[tuple[str, ...]] = ("numpy", "scipy", "pandas")  # checked before any work
    _written: Sequence[str] = ()  # the results of the run, as Processing knows them
    _group = ""  # the name under which they load

    def compute(self, run: Run) -> Results:
        """The result for each output, by its name. ``declare/outputs.py`` says what each kind of output takes."""
        raise NotImplementedError

    def extra_packages(self, run: Run) -> list[str]:
        """Packages that this run's settings need besides ``PACKAGES``. They are loaded before any layer is read."""
        return ["pyproj"] if run.get("DISTANCE") == "geodesic" else []

    @property
    def _outputs(self) -> list[Output]:
        """The outputs that are written somewhere."""
        return [each for each in self.OUTPUTS if isinstance(each, Output)]

    @property
    def _parameters(self) -> list[Parameter]:
        return [*self.INPUTS, *self._outputs]

    def displayName(self) -> str:
        return self.TITLE

    def name(self) -> str:
        return self.ID

    def groupId(self) -> str:
        return self.GROUP

    def group(self) -> str:
        return GROUPS[self.GROUP]

    def icon(self) -> QIcon:
        return plugin_icon()

    def tags(self) -> list[str]:
        return tr("flow,origin,destination,od,matrix,spatial interaction").split(",")

    def helpUrl(self) -> str:
        return manual_url(self.PAGE)

    def shortHelpString(self) -> str:
        link = f'<a href="{self.helpUrl()}">{tr("Read more in the manual.")}</a>'
        return f"{html.escape(self.SUMMARY, quote=False)}\n\n{link}"

    def createCustomParametersWidget(self, parent: QWidget | None = None) -> QWidget | None:
        from .dialog import algorithm_dialog

        return algorithm_dialog(self, self._parameters, parent)

    def createInstance(self) -> FlowAlgorithm:
        return type(self)()

    def initAlgorithm(self, config: Mapping[str, Any] | None = None) -> None:
        for declared in (*self.INPUTS, *self.OUTPUTS):
            if isinstance(declared, Value):
                self.addOutput(declared.definition())
            else:
                self.addParameter(declared.definition())

    def checkParameterValues(self, parameters: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        # QGIS takes no choice by its position, and of a wrong one says only "Incorrect parameter value".
        choices = (each for each in self.INPUTS if isinstance(each, Choice) and each.name in parameters)
        try:
            names = {each.name: each.read(parameters[each.name], context) for each in choices}
        except InputError as error:
            return False, for_user(str(error), self._parameters)
        return super().checkParameterValues(openable(self.INPUTS, parameters | names, context), context)

    def prepareAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Do all that needs the project's layers. QGIS calls this on its main thread, and the work on another."""
        try:
            with packages.explained():
                self._prepared: tuple[Run, list[Target]] | str = self._prepare(parameters, context, feedback)
        except InputError as error:
            # Raised here, the message would never reach a script. The error itself would keep QGIS's objects in a
            # cycle, which Python may free on any thread.
            self._prepared = str(error)
        return True

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        prepared = self._prepared
        del self._prepared  # QGIS may keep the algorithm for long, and must not keep the run's data with it.
        try:
            if isinstance(prepared, str):
                raise InputError(prepared)
            run, targets = prepared
            run.context, run.feedback = context, feedback  # This thread has a context of its own.
            monitor = runtime.Monitor(lambda done: feedback.setProgress(100 * done), feedback.isCanceled, run.log)
            if context.maximumThreads() > 0:
                monitor.threads = min(monitor.threads, context.maximumThreads())
            with runtime.monitored(monitor), packages.explained():
                return self._execute(run, targets)
        except InputError as error:
            message = str(error)
        except CancelledError:
            message = tr("Cancelled. Nothing was written.")
        except MemoryError:
            message = tr("The computer ran out of memory. Use fewer places or periods, or set MAX_DISTANCE.")
        raise QgsProcessingException(for_user(message, self._parameters))

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        """Give the layers that will load a group of their own. QGIS calls this on its main thread."""
        from .write.look import load_in_group

        load_in_group(context, self._written, self._group)
        return {}

    def _prepare(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> tuple[Run, list[Target]]:
        """Check the packages and the parameters, note the state of the layers, and decide where the outputs go."""
        # Imported here, so that loading the plugin loads neither GDAL nor pandas.
        from .command import repeat_command
        from .sources import require_gdal
        from .write.targets import plan_targets

        require_gdal()
        self._refuse_unknown(parameters)
        has_report = any(each.name == "REPORT" for each in self.OUTPUTS)
        packages.require(*self.PACKAGES, *(["jinja2", "matplotlib"] if has_report else []))
        run = Run(self.INPUTS, self._outputs, parameters, context, feedback)
        targets = plan_targets(run)
        run.targets = {target.output.name: target.text for target in targets}
        run.command = repeat_command(self.id(), run, {target.output.name: target.argument for target in targets})
        return run, targets

    def _execute(self, run: Run, targets: list[Target]) -> dict[str, Any]:
        """Read the layers, call ``compute`` and write. Return what QGIS is told."""
        from .write.deliver import deliver, stage_outputs

        for name in self.extra_packages(run):
            import_module(name)
        with ExitStack() as cleanup:
            with runtime.steps(10, 100, sum(target.output.effort for target in targets)) as next_step:
                place_layers = {}
                if any(isinstance(each, Layer) for each in self.INPUTS):  # Installing packages must run without pandas.
                    from .read.layers import read_layers

                    place_layers = read_layers(run)
                next_step()
                results = self.compute(run)
                next_step()
                staged = stage_outputs(targets, results, place_layers, cleanup, run.get("FLOW_UNIT") or "")
            written = deliver(staged, run.context, run.subject)  # Outside the steps: it is too late to cancel.
        if run.feedback.inherits("QgsProcessingBatchFeedback"):
            # The batch dialog of QGIS 3.44 raises a TypeError on every HTML result that it is told of.
            for report in (each.name() for each in self.outputDefinitions() if each.type() == "outputHtml"):
                if report in written:
                    run.log(f"{report}: {written.pop(report)}")
        short_title = re.split(r":| \(", self.TITLE)[0]
        self._written, self._group = list(written.values()), ": ".join(filter(None, [short_title, run.subject]))
        return written | {each.name: _plain(results.get(each.name)) for each in self.OUTPUTS if isinstance(each, Value)}

    def _refuse_unknown(self, parameters: Iterable[str]) -> None:
        """Refuse a misspelt parameter. QGIS would ignore it, and so silently change the result."""
        known = [definition.name() for definition in self.parameterDefinitions()]
        for name in parameters:
            if name not in known:
                close = difflib.get_close_matches(name.upper(), known, 1)
                hint = f"Did you mean {close[0]}?" if close else f"Its parameters are: {', '.join(known)}."
                raise InputError(f"flowsim:{self.ID} has no parameter {name}. {REMOVED.get(name.upper(), hint)}")


def _plain(value: Any) -> Any:
    """A ``Value`` as QGIS takes it: no numpy scalar, and None for NaN or infinity."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
