"""Destinations that would harm data are refused before any work."""

import os
from urllib.parse import quote

import pytest
from probe import layer, probe, saved
from qgis.core import (
    QgsProcessingException,
    QgsProject,
    QgsVectorLayer,
)

from flowsim.flowsim_qgis.declare import InputFile, Layer, OutputFile, Table

ZONES = "Point?crs=EPSG:4326&field=id:integer", [(7, "POINT(1 2)")]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"A": "in.gpkg"}, "INPUT also uses.*layername=new_layer"),
        ({"A": "link.gpkg"}, "INPUT also uses"),
        ({"A": "hard.gpkg"}, "INPUT also uses"),
        ({"A": "in.gpkg|layername=ZONES"}, "INPUT also uses"),
        ({"INPUT": "in.shp", "A": "in.dbf"}, "INPUT also uses"),
        ({"A": "in.dbf"}, "fields of the Shapefile"),
        ({"A": "model.gpkg|layername=a"}, "A could not be written"),
        ({"B": "model.txt"}, "FILE also uses"),
        ({"A": "new.csv", "B": "folder/../new.csv"}, "A also uses"),
        ({"A": "nowhere/a.gpkg"}, "does not exist"),
        ({"B": "folder"}, "is not a file"),
        ({"INPUT": ".|layername=in", "B": "in.shp"}, "INPUT also uses"),
        ({"A": "new.gpkg|layername=a|geometrytype=Point"}, "cannot hold a layer named"),
        ({"A": "new.gpkg|layername=rtree_a"}, "cannot hold a layer named"),
        ({"A": "a.unknown"}, "cannot write a layer as '.unknown'"),
        ({"A": "book.xlsx"}, r"holds other layers \(second\)"),
        ({"INPUT": "in.shp", "B": "in.gpkg"}, r"holds other layers \(zones\)"),
    ],
)
def test_harmful_paths_are_refused_before_any_work(tmp_path, given, message):
    saved(layer(*ZONES), tmp_path / "in.gpkg", "zones")
    saved(layer(*ZONES), tmp_path / "in.shp")
    for sheet in ("first", "second"):
        saved(layer(*ZONES), tmp_path / "book.xlsx", sheet)
    (tmp_path / "link.gpkg").symlink_to("in.gpkg")
    os.link(tmp_path / "in.gpkg", tmp_path / "hard.gpkg")
    (tmp_path / "model.txt").write_text("model")
    (tmp_path / "model.gpkg").write_text("no database")
    (tmp_path / "folder").mkdir()
    declared = [
        Layer("INPUT", "", ""),
        InputFile("FILE", "", ""),
        Table("A", "", ""),
        OutputFile("B", "", "", filter=""),
    ]
    parameters = {
        key: f"{tmp_path}/{name}" for key, name in ({"INPUT": "in.gpkg", "FILE": "model.txt"} | given).items()
    }
    with pytest.raises(QgsProcessingException, match=message):
        probe(declared, lambda run: pytest.fail("the work began"), parameters)


@pytest.mark.parametrize(("source", "name"), [("CSV:{}", "in.csv"), ("GPKG:{}:in", "in.gpkg")])
def test_an_input_that_is_named_with_its_driver_is_not_replaced(tmp_path, source, name):
    saved(layer(*ZONES), tmp_path / name, "in")
    parameters = {"INPUT": source.format(tmp_path / name), "A": str(tmp_path / name)}
    with pytest.raises(QgsProcessingException, match="INPUT also uses"):
        probe([Layer("INPUT", "", ""), Table("A", "", "")], lambda run: pytest.fail("the work began"), parameters)


VRT = "<OGRVRTDataSource>{}</OGRVRTDataSource>"
VRT_LAYER = '<OGRVRTLayer name="data"><SrcDataSource relativeToVRT="1">{}</SrcDataSource></OGRVRTLayer>'


@pytest.mark.parametrize("behind", ["vrt", "nested vrt", "union", "embedded", "referenced", "queried"])
def test_the_file_behind_an_input_is_not_replaced(tmp_path, behind):
    data = tmp_path / "data.csv"
    data.write_text("id,n\n1,2\n")
    (tmp_path / "vrt.vrt").write_text(VRT.format(VRT_LAYER.format("data.csv")))
    (tmp_path / "nested vrt.vrt").write_text(VRT.format(VRT_LAYER.format("vrt.vrt")))
    union = f'<OGRVRTUnionLayer name="all">{VRT_LAYER.format("data.csv")}</OGRVRTUnionLayer>'
    (tmp_path / "union.vrt").write_text(VRT.format(union))
    loaded = QgsProject.instance().addMapLayer(QgsVectorLayer(str(data), "loaded"))
    virtual = {
        "embedded": f"?layer=ogr:{quote(str(data), safe='')}:a:UTF-8",
        "referenced": f"?layer_ref={loaded.id()}:a",
        "queried": "?query=select%20*%20from%20loaded",
    }
    source = QgsVectorLayer(virtual[behind], "v", "virtual") if behind in virtual else f"{tmp_path / behind}.vrt"
    declared = [Layer("INPUT", "", ""), Table("A", "", "")]
    with pytest.raises(QgsProcessingException, match=r"would replace .*data.csv, which INPUT also uses"):
        probe(declared, lambda run: pytest.fail("the work began"), {"INPUT": source, "A": str(data)})
    del source
    QgsProject.instance().clear()
