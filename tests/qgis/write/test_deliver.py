"""Results are put in place all together or not at all, and other layers are kept."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from full_disk import contents, files_limited_to
from osgeo import gdal
from probe import column, layer, lines, probe, saved, write
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsProperty,
    QgsProviderRegistry,
    QgsRectangle,
    QgsRemappingSinkDefinition,
    QgsVectorLayer,
)

from flowsim.core import InputError
from flowsim.flowsim_qgis.declare import Extended, Layer, Lines, OutputFile, Table, styles

TABLE = pd.DataFrame({"id": [1, 2]})
ZONES = "Point?crs=EPSG:4326&field=id:integer", [(7, "POINT(1 2)")]


def layer_names(path):
    return {each.name() for each in QgsProviderRegistry.instance().querySublayers(str(path))} - {"layer_styles"}


def write_new(path):
    path.write_text("new")


@pytest.mark.parametrize("ending", ["error", "cancel"])
def test_a_run_that_ends_while_writing_leaves_earlier_outputs(tmp_path, either_writer, ending):
    saved(layer(*ZONES), tmp_path / "a.gpkg")
    saved(layer(*ZONES), tmp_path / "b.shp")
    (tmp_path / "c.html").write_text("old")
    before, feedback = contents(tmp_path), QgsProcessingFeedback()

    def chunks():
        yield TABLE
        if ending == "error":
            raise InputError("stopped")
        feedback.cancel()
        yield TABLE

    declared = [OutputFile("C", "", "", filter=""), Lines("B", "", ""), Table("A", "", "")]
    parameters = {name[0].upper(): str(tmp_path / name) for name in ("a.gpkg", "b.shp", "c.html")}
    with pytest.raises(QgsProcessingException, match=r"stopped|Cancelled"):
        probe(declared, lambda run: {"C": write_new, "B": lines((0, 0, 1, 1)), "A": chunks()}, parameters, feedback)
    assert contents(tmp_path) == before


def test_files_are_put_back_if_one_cannot_be_moved(tmp_path):
    (tmp_path / "a.txt").write_text("old")

    def compute(run):
        (tmp_path / "b.txt").mkdir()
        return {"A": write_new, "B": write_new}

    declared = [OutputFile(name, "", "", filter="") for name in "AB"]
    with pytest.raises(QgsProcessingException, match="B could not be written"):
        probe(declared, compute, {"A": str(tmp_path / "a.txt"), "B": str(tmp_path / "b.txt")})
    assert (tmp_path / "a.txt").read_text() == "old"


@pytest.mark.parametrize("spelling", ["{}", "{}|layername=all", "ogr:dbname='{}' table=\"all\" (geom)"])
def test_a_geopackage_keeps_its_other_layers(tmp_path, spelling):
    path = tmp_path / "all.gpkg"
    zones = saved(layer(*ZONES), path, "zones")
    for size in (1, 2):
        result = write(
            lines((0, 0, 1, 1), n=size), spelling.format(path), Lines("OUTPUT", "", "", style=styles.Flows("n"))
        )
        assert column(result, "n") == [size]
    assert layer_names(path) == {"zones", "all"}
    assert column(zones, "id") == [7]
    assert QgsVectorLayer(result).renderer().type() == "RuleRenderer"


def test_a_geopackage_keeps_its_rasters(tmp_path):
    raster = gdal.GetDriverByName("MEM").Create("", 2, 2)
    raster.SetGeoTransform([0, 1, 0, 0, 0, -1])
    gdal.GetDriverByName("GPKG").CreateCopy(str(tmp_path / "a.gpkg"), raster, options=["RASTER_TABLE=picture"])
    write(TABLE, tmp_path / "a.gpkg")
    assert gdal.Open(str(tmp_path / "a.gpkg")).RasterXSize == 2
    with pytest.raises(QgsProcessingException, match="is a raster"):
        write(TABLE, f"{tmp_path}/a.gpkg|layername=picture")


def test_a_geopackage_that_is_open_is_changed_and_not_swapped(tmp_path):
    path = tmp_path / "a.gpkg"
    QgsProject.instance().addMapLayer(QgsVectorLayer(write(TABLE, path)))
    inode = path.stat().st_ino
    assert column(write(TABLE * 2, path), "id") == [2, 4]
    assert path.stat().st_ino == inode
    QgsProject.instance().clear()


def test_two_outputs_may_be_layers_beside_an_input(tmp_path):
    path = tmp_path / "all.gpkg"
    parameters = {"INPUT": saved(layer(*ZONES), path, "zones"), "A": f"{path}|layername=a", "B": f"{path}|layername=b"}
    declared = [Layer("INPUT", "", ""), Table("A", "", ""), Table("B", "", "")]
    probe(declared, lambda run: {"A": TABLE, "B": TABLE}, parameters)
    assert layer_names(path) == {"zones", "a", "b"}


def test_no_output_changes_if_a_later_layer_does_not_fit_in_its_geopackage(tmp_path, either_writer):
    long = pd.DataFrame({"id": range(30_000)})
    parameters = {"A": f"{tmp_path}/a.csv", "B": f"{tmp_path}/all.gpkg|layername=b"}
    parameters |= {"C": f"{tmp_path}/all.gpkg|layername=c", "D": f"{tmp_path}/new.gpkg|layername=d"}
    declared = [Table(name, "", "") for name in "ABCD"]
    probe(declared, lambda run: {"A": TABLE, "B": TABLE, "C": TABLE}, parameters)
    write(long, f"{tmp_path}/all.gpkg|layername=other")
    before = contents(tmp_path)
    with files_limited_to(len(before["all.gpkg"]) + 50_000), pytest.raises(QgsProcessingException, match=r"all\.gpkg"):
        probe(declared, lambda run: {"A": TABLE * 2, "B": TABLE * 2, "C": long, "D": TABLE}, parameters)
    assert contents(tmp_path) == before


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


def test_a_layer_outlasts_a_disk_that_fills_at_any_point_of_its_replacement(tmp_path):
    path, output = tmp_path / "all.gpkg", Lines("OUTPUT", "", "", style=styles.Flows("n"))
    write(lines(*[(0, 0, 1, 1)] * 3000), f"{path}|layername=a", output)
    before, size = dump(path), path.stat().st_size
    for share in (0.4, 0.5, 0.6, 0.7, 0.8):
        with files_limited_to(int(share * size)), pytest.raises(QgsProcessingException):
            write(lines((0, 0, 2, 2)), f"{path}|layername=a", output)
        assert dump(path) == before


@pytest.mark.parametrize("crs", ["EPSG:27700", "PROJ:+proj=laea +lat_0=10 +lon_0=20 +ellps=GRS80"])
def test_a_layer_added_to_a_geopackage_has_its_crs_and_index_and_can_be_edited(tmp_path, crs):
    def points(definition):
        made = layer(ZONES[0], [(7, "POINT(400000 300000)")])
        made.setCrs(QgsCoordinateReferenceSystem(definition))
        return made

    path = tmp_path / "all.gpkg"
    other = saved(points("PROJ:+proj=laea +lat_0=50 +lon_0=5 +ellps=GRS80"), path, "other")
    declared = [Layer("INPUT", "", "", geometry=True), Extended("OUTPUT", "", "", source="INPUT")]
    for name in ("New", "new"):
        parameters = {"INPUT": points(crs), "OUTPUT": f"{path}|layername={name}"}
        result = probe(declared, lambda run: {"OUTPUT": pd.DataFrame({"n": 1}, run["INPUT"].index)}, parameters)
    assert layer_names(path) == {"other", "new"}
    added = QgsVectorLayer(result["OUTPUT"])
    assert ("+lat_0=49" if crs.startswith("EPSG") else "+lat_0=10") in added.crs().toProj()
    assert "+lat_0=50" in QgsVectorLayer(other).crs().toProj()
    assert added.hasSpatialIndex() == Qgis.SpatialIndexPresence.Present
    feature = QgsFeature(added.fields())
    feature.setGeometry(QgsGeometry.fromWkt("POINT(400001 300001)"))
    assert added.dataProvider().addFeature(feature)
    assert (
        len(list(added.getFeatures(QgsRectangle(0, 0, 5e5, 5e5)))) == QgsVectorLayer(added.source()).featureCount() == 2
    )


def test_the_index_of_an_added_layer_is_sound_whatever_the_page_size(tmp_path):
    path = tmp_path / "all.gpkg"
    saved(layer(*ZONES), path, "other")
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; VACUUM")
    added = write(
        lines(*[(n / 100, 0, n / 100, 1) for n in range(3000)]), f"{path}|layername=a", Lines("OUTPUT", "", "")
    )
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT rtreecheck('rtree_a_geom')").fetchall() == [("ok",)]
    assert len(list(QgsVectorLayer(added).getFeatures(QgsRectangle(0.995, 0, 1.995, 1)))) == 100


def appending_to(path):
    mapping = QgsRemappingSinkDefinition()
    mapping.setDestinationFields(QgsVectorLayer(path).fields())
    mapping.addMappedField("id", QgsProperty.fromField("id"))
    mapping.addMappedField("text", QgsProperty.fromExpression("rpad(id, 200, '.')"))
    destination = QgsProcessingOutputLayerDefinition(path)
    destination.setRemappingDefinition(mapping)
    return destination


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.csv", "a.xlsx", "a.geojson"])
def test_rows_are_appended_to_a_layer_as_the_dialog_offers(tmp_path, name):
    path = saved(layer("Point?field=id:integer&field=n:integer", [(7, 0, "POINT(1 2)")]), tmp_path / name)
    write(TABLE, appending_to(path))
    assert sorted(map(int, column(path, "id"))) == [1, 2, 7]


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
def test_appending_leaves_the_projects_layer_to_the_main_thread(tmp_path, name):
    class Untouchable(QgsVectorLayer):
        def dataProvider(self):
            raise AssertionError("the project's layer was used")

    path = saved(layer("Point?field=id:integer", [(7, "POINT(1 2)")]), tmp_path / name)
    shown = QgsProject.instance().addMapLayer(Untouchable(path))
    write(TABLE, appending_to(path))
    shown.reload()
    assert sorted(row["id"] for row in shown.getFeatures()) == [1, 2, 7]
    QgsProject.instance().clear()


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.csv"])
def test_rows_that_do_not_all_fit_are_not_appended(tmp_path, name):
    path = write(lines(*[(0, 0, 1, 1)] * 1000, id=7, text="x" * 200), tmp_path / name, Lines("OUTPUT", "", ""))
    limit = max(map(len, contents(tmp_path).values())) + 20_000
    with files_limited_to(limit), pytest.raises(QgsProcessingException, match=name):
        write(pd.DataFrame({"id": range(4000)}), appending_to(path))
    assert list(map(int, column(path, "id"))) == [7] * 1000
