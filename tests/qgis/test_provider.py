"""Every algorithm in the Toolbox, in batch mode and in the model designer."""

from pkgutil import iter_modules

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
)
from qgis.gui import QgsGui, QgsProcessingGui

from flowsim.flowsim_qgis import algorithms
from flowsim.flowsim_qgis.declare import Choice, Output

IDS = [file.name for file in iter_modules(algorithms.__path__) if not file.ispkg]
Source = QgsProcessingModelChildParameterSource


@pytest.fixture(params=IDS)
def algorithm(request):
    return QgsApplication.processingRegistry().createAlgorithmById(f"flowsim:{request.param}")


def test_each_file_holds_the_one_algorithm_that_it_is_named_after():
    listed = QgsApplication.processingRegistry().providerById("flowsim").algorithms()
    listed = [each for each in listed if not isinstance(each, QgsProcessingModelAlgorithm)]
    assert {each.name(): type(each).__module__.split(".")[-1] for each in listed} == {name: name for name in IDS}


def test_everything_is_explained(algorithm):
    assert algorithm.displayName() and algorithm.group() and len(algorithm.SUMMARY) > 40
    assert [each.name() for each in algorithm.parameterDefinitions() if not each.help()] == []
    assert len(algorithm.parameterDefinitions()) == len(
        {each.name for each in (*algorithm.INPUTS, *algorithm.OUTPUTS) if hasattr(each, "help")}
    )


def test_the_first_screen_is_short_and_has_all_that_is_required(algorithm):
    assert len([each for each in algorithm.INPUTS if not each.advanced]) <= 10
    assert len([each for each in algorithm.OUTPUTS if isinstance(each, Output) and not each.advanced]) <= 5
    required = [each for each in algorithm.INPUTS if not each.optional and getattr(each, "default", None) is None]
    assert [each.name for each in required if each.advanced] == []


def test_labels_and_choices_are_plain_words(algorithm):
    shown = [each.description() for each in algorithm.parameterDefinitions()]
    for choice in (each for each in algorithm.INPUTS if isinstance(each, Choice)):
        assert set(choice.choices) <= set(choice.titles), f"{choice.name} needs its titles in declare/titles.py"
        titles = list(choice.shown.values())
        assert len(set(titles)) == len(titles)
        shown += titles
    assert [text for text in shown if "_" in text or len(text) > 80] == []


@pytest.mark.parametrize("place", ["Standard", "Batch", "Modeler"])
def test_untouched_widgets_give_the_defaults(algorithm, place):
    """So a dialog, a row of a batch and a step of a model all run what the bare command runs."""
    context = QgsProcessingContext()
    for declared in algorithm.INPUTS:
        if not hasattr(declared, "default"):
            continue
        definition = algorithm.parameterDefinition(declared.name)
        registry = QgsGui.processingGuiRegistry()
        wrapper = registry.createParameterWidgetWrapper(definition, getattr(QgsProcessingGui.WidgetType, place))
        widget = wrapper.createWrappedWidget(context)
        if declared.optional or declared.default is not None:
            value, default = declared.read(wrapper.parameterValue(), context), declared.read(None, context)
            assert definition.checkValueIsAcceptable(wrapper.parameterValue(), context), declared.name
            assert (sorted(value) == sorted(default)) if isinstance(default, list) else value == default, declared.name
        del widget


def test_a_saved_model_chains_results_and_loads_styled_lines(job, tmp_path):
    from processing.gui.Postprocessing import handleAlgorithmResults

    fit = QgsProcessingModelChildAlgorithm("flowsim:compare")
    fit.setChildId("fit")
    for name, value in (job | {"MODELS": ["gravity", "radiation"]}).items():
        fit.addParameterSources(name, [Source.fromStaticValue(value)])
    lines = QgsProcessingModelOutput("Lines", "Lines")
    lines.setChildId("fit")
    lines.setChildOutputName("OUTPUT")
    fit.setModelOutputs({"Lines": lines})
    keep = QgsProcessingModelChildAlgorithm("native:extractbyattribute")
    keep.setChildId("keep")
    keep.addParameterSources("INPUT", [Source.fromChildOutput("fit", "SKILL")])
    keep.addParameterSources("FIELD", [Source.fromStaticValue("model")])
    keep.addParameterSources("VALUE", [Source.fromChildOutput("fit", "BEST_MODEL")])
    best = QgsProcessingModelOutput("Best", "Best")
    best.setChildId("keep")
    best.setChildOutputName("OUTPUT")
    keep.setModelOutputs({"Best": best})
    designed, model = QgsProcessingModelAlgorithm("chain"), QgsProcessingModelAlgorithm()
    designed.addChildAlgorithm(fit)
    designed.addChildAlgorithm(keep)
    designed.updateDestinationParameters()
    assert designed.toFile(str(tmp_path / "chain.model3")) and model.fromFile(str(tmp_path / "chain.model3"))

    project, context = QgsProject.instance(), QgsProcessingContext()
    context.setProject(project)
    parameters = {
        each.name(): QgsProcessingOutputLayerDefinition(str(tmp_path / f"{each.description()}.gpkg"), project)
        for each in model.destinationParameterDefinitions()
    }
    assert model.run(parameters, context, QgsProcessingFeedback(), catchExceptions=False)[1]
    assert handleAlgorithmResults(model, context)
    loaded = {layer.name(): layer for layer in project.mapLayers().values()}
    assert loaded["Lines"].renderer().type() == "RuleRenderer"
    assert loaded["Best"].featureCount() == 2  # Held out, and fitted.
    project.clear()
