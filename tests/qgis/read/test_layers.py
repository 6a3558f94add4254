"""The core gets a layer as QGIS shows it: selected, filtered, edited or joined."""

import pytest
from probe import layer, received, saved
from qgis.core import (
    QgsField,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QMetaType

from flowsim.flowsim_qgis import declare as p


def narrow(source, *names):
    declared = [p.Layer("INPUT", "", "", narrow=True), p.Field("F", "", "", parent="INPUT", multiple=True)]
    return received(declared, INPUT=source, F=list(names))["INPUT"]


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("split")


@pytest.mark.parametrize("suffix", [".xlsx", ".ods", ".geojson"])
def test_other_formats(tmp_path, suffix):
    source = saved(layer("None?field=id:string&field=n:integer", [("01", 1), ("NA", 2)]), tmp_path / f"a{suffix}")
    assert narrow(source, "id", "n").to_numpy().tolist() == [["01", 1], ["NA", 2]]


def test_only_named_fields_and_categories_are_read_unless_a_name_is_not_there():
    rows = [(n, "Total", f"remark {n}") for n in range(200)]
    source = layer("None?field=n:integer&field=sex:string&field=remark:string", rows)
    assert list(narrow(source, "n")) == ["n", "sex"]
    assert list(narrow(source, "m", "n")) == ["n", "sex", "remark"]


def test_selection_limit_and_filters(flows):
    flows.selectByIds([2, 4])
    definition = QgsProcessingFeatureSourceDefinition
    assert sorted(narrow(definition(flows.id(), True), "n")["n"]) == [2, 4]
    assert narrow(definition(flows.id(), featureLimit=1), "n")["n"].tolist() == [1]
    assert narrow(definition(flows.id(), filterExpression="x < 0"), "n")["n"].tolist() == [3]
    assert len(narrow(flows, "n")) == 4
    flows.setSubsetString("n > 3")
    assert narrow(flows, "n")["n"].tolist() == [4]


def test_unsaved_edits(flows):
    flows.startEditing()
    flows.changeAttributeValue(1, flows.fields().indexOf("n"), 10)
    flows.deleteFeature(2)
    assert narrow(flows, "n")["n"].to_dict() == {1: 10, 3: 3, 4: 4}


def test_joined_and_virtual_fields(flows):
    other = QgsProject.instance().addMapLayer(layer("None?field=n:integer&field=size:double", [(3, 30.0)]))
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(other)
    join.setJoinFieldName("n")
    join.setTargetFieldName("n")
    join.setPrefix("")
    flows.addJoin(join)
    flows.addExpressionField("n * 2", QgsField("twice", QMetaType.Type.Int))
    assert plain(narrow(flows, "size", "twice")[["size", "twice"]])["data"] == [
        [None, 2],
        [None, 4],
        [30, 6],
        [None, 8],
    ]
