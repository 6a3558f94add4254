"""The styles that a GeoPackage stores."""

import numpy as np
import pandas as pd
import pytest
from probe import lines, write
from qgis.core import (
    QgsRenderContext,
    QgsVectorLayer,
)

from flowsim.flowsim_qgis.declare import Lines, PlaceOutput, styles


@pytest.mark.parametrize(
    ("style", "spread"),
    [(styles.Flows, 3), *((each, low) for each in (styles.Flows, styles.Change) for low in (0, 0.1))],
)
def test_the_stored_style_draws_each_flow_once_and_the_larger_wider(tmp_path, style, spread):
    field = 'it\'s "big"'
    random = np.random.default_rng(1)
    values = random.lognormal(0, spread, 300) * (random.choice([-1, 1], 300) if style is styles.Change else 1)
    table = lines(*[(0, 0, 1, 1)] * 300, **{field: values})
    result = QgsVectorLayer(write(table, tmp_path / "a.gpkg", Lines("OUTPUT", "", "", style=style(field))))
    renderer, context = result.renderer(), QgsRenderContext()
    renderer.startRender(context, result.fields())
    widths = []
    for feature in result.getFeatures():
        context.expressionContext().setFeature(feature)
        (symbol,) = renderer.symbolsForFeature(feature, context)
        widths.append(symbol.symbolLayer(0).width())
    renderer.stopRender(context)
    assert np.all(np.diff(np.array(widths)[np.argsort(np.abs(values))]) >= 0)
    assert (len(set(widths)) > 1) == (spread > 0)
    assert renderer.orderByEnabled() and renderer.orderBy().list()[0].ascending()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_traces_of_change_are_one_class_each_way_that_starts_switched_off(tmp_path, scale):
    large, traces = np.geomspace(20_000, 500, 30), np.geomspace(2, 1e-4, 3000)
    values = scale * np.r_[large, traces] * np.resize([1, -1], 3030)
    table = lines(*[(0, 0, 1, 1)] * len(values), change=values)
    result = QgsVectorLayer(write(table, tmp_path / "a.gpkg", Lines("OUTPUT", "", "", style=styles.Change("change"))))
    rules = result.renderer().rootRule().children()
    counts = [(rule.active(), len(list(result.getFeatures(rule.filterExpression())))) for rule in rules]
    assert [count for is_on, count in counts if not is_on] == [1500, 1500]
    assert sum(count for is_on, count in counts if is_on) == len(large)


@pytest.mark.parametrize("style", [styles.Graduated, styles.Change, styles.Categories])
@pytest.mark.parametrize("values", [[0.0], [3.0, 3.0], [-1 / 3, 0.0, 1e-9, 2 / 3, 1e6 / 7]])
def test_the_stored_style_draws_every_place(tmp_path, style, values):
    table = pd.DataFrame({"id": 1, "a b": [str(v) for v in values] if style is styles.Categories else values})
    output = PlaceOutput("OUTPUT", "", "", style=style("a b", size="id"))
    result = QgsVectorLayer(write(table.assign(_lon=1.0, _lat=2.0), tmp_path / "a.gpkg", output))
    renderer, context = result.renderer(), QgsRenderContext()
    assert renderer.type() != "singleSymbol"
    renderer.startRender(context, result.fields())
    drawn = [renderer.willRenderFeature(feature, context) for feature in result.getFeatures()]
    renderer.stopRender(context)
    assert drawn == [True] * len(values)


def test_the_legend_of_a_closure_claims_no_gain_as_large_as_its_loss(tmp_path):
    table = pd.DataFrame({"id": 1, "change": [-36_776.0, *[1000.0] * 20], "_lon": 1.0, "_lat": 2.0})
    output = PlaceOutput("OUTPUT", "", "", style=styles.Change("change", unit="items"))
    result = QgsVectorLayer(write(table, tmp_path / "a.gpkg", output))
    labels = [item.label() for item in result.renderer().legendSymbolItems()]
    assert (labels[0], *labels[-2:]) == ("−1,000 items or less", "330 to 1,000 items", "1,000 items or more")


def test_no_line_is_drawn_if_nothing_changes(tmp_path):
    table = lines(*[(0, 0, 1, 1)] * 2, change=[0.0, 0.0])
    result = QgsVectorLayer(write(table, tmp_path / "a.gpkg", Lines("OUTPUT", "", "", style=styles.Change("change"))))
    assert (result.featureCount(), result.renderer().type()) == (2, "nullSymbol")
