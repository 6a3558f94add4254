"""In every format that the dialog offers, an output is complete, or the run fails and earlier files are untouched."""

import shutil
import subprocess
import zipfile
from itertools import repeat

import numpy as np
import pandas as pd
import processing
import pytest
from full_disk import contents, files_limited_to
from probe import column, lines, probe, write
from qgis.core import (
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize

from flowsim.flowsim_qgis.declare import Lines, Table

LINES, TABLE = Lines("OUTPUT", "", ""), Table("OUTPUT", "", "")
WITHOUT_GEOMETRY = ("csv", "dbf", "ods", "xlsx")
NO_FIELDS = {"000", "dgn", "dxf", "gpx"}
EVERYDAY = {*WITHOUT_GEOMETRY, "fgb", "geojson", "gml", "gpkg", "json", "kml", "parquet", "sql", "sqlite", "tab"}


def offered():
    return [*QgsVectorFileWriter.supportedFormatExtensions(), "dbf", "mif"]


def flows(count):
    random = np.random.default_rng(count)
    ends = random.random((count, 4))
    return lines(*ends, destination=[f"Zone {row}" for row in range(count)], n=random.random(count))


def is_written(table, path, output):
    """False if the run stops before the work. A failure after that is raised."""
    began = []
    try:
        probe([output], lambda run: began.append(run) or {"OUTPUT": table}, {"OUTPUT": str(path)})
    except QgsProcessingException:
        if began:
            raise
    return bool(began)


@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize("output", [LINES, TABLE], ids=["lines", "table"])
def test_every_format_is_written_whole_or_refused_before_the_work(tmp_path, output, case):
    refused = set()
    for ending in offered():
        (tmp_path / ending).mkdir()
        path = tmp_path / ending / f"flows.{case(ending)}"
        for count in (3, 2):  # without an earlier file, and with one
            before, table = contents(path.parent), flows(count)
            if not is_written(table, path, output):
                refused.add(ending)
                assert contents(path.parent) == before
                break
            assert not list(path.parent.glob(".flowsim-*"))
            if ending == "sql":
                assert path.read_text("utf-8").count("Zone") == count
                continue
            layer = QgsVectorLayer(str(path))
            name = next(name for name in layer.fields().names() if name.startswith("destinatio"))
            assert column(layer, name) == table["destination"].tolist(), ending
            assert list(map(float, column(layer, "n"))) == pytest.approx(table["n"].tolist()), ending
            has_lines = output is LINES and ending not in WITHOUT_GEOMETRY
            assert [row.hasGeometry() for row in layer.getFeatures()] == [has_lines] * count, ending
            del layer
    assert refused >= NO_FIELDS & set(offered())
    assert not refused & EVERYDAY
    assert ("shp" in refused) == (output is TABLE)


def check_full_disk(path):
    table = flows(600)
    if not is_written(table, path, LINES):
        return
    before = contents(path.parent)
    with (
        files_limited_to(int(0.9 * max(len(data) for data in before.values() if data))),
        pytest.raises(QgsProcessingException),
    ):
        write(table, path, LINES)
    assert contents(path.parent) == before, path.name


def test_no_format_loses_an_earlier_file_on_a_full_disk(tmp_path):
    for ending in sorted(set(offered()) - {"gdb"}):  # A .gdb is a folder, and a folder is never replaced.
        (tmp_path / ending).mkdir()
        check_full_disk(tmp_path / ending / f"flows.{ending}")


@pytest.mark.parametrize("name", ["a.GPKG", "a.CSV"])
def test_neither_writer_loses_an_earlier_file_on_a_full_disk(tmp_path, either_writer, name):
    check_full_disk(tmp_path / name)


def test_a_disk_that_is_really_full_is_named(tmp_path, small):
    mount = f"mount -t tmpfs -o size=64k none '{tmp_path}/disk'"
    (tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "sh", "-c", mount], check=False).returncode:
        pytest.skip("this system lets no test mount a small disk of its own")
    script = f"""{mount} && cd '{tmp_path}/disk' && echo old > a.omx && head -c 53000 /dev/zero > filler
        qgis_process run flowsim:exportmatrix -- FLOWS='{small["FLOWS"]}' OUTPUT=a.omx; echo $? $(ls -A) $(cat a.omx)"""
    done = subprocess.run(["unshare", "-Urm", "sh", "-c", script], capture_output=True, text=True, check=False)
    assert "the disk is full" in done.stderr
    assert done.stdout.splitlines()[-1] == "1 a.omx filler old"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("a.shp", "é" * 200, "field 'odd'.*200 characters"),
        ("a.shp", 2**62 + 1, "field 'odd'"),
        ("a.tab", "x" * 300, "field 'odd'"),
        ("a.kml", "bell\a", r"\.kml"),
        ("a.xml", "two\nlines", r"\.xml"),
    ],
    ids=["long text", "long id", "MapInfo", "control character", "line break"],
)
def test_a_value_that_a_format_would_spoil_stops_the_run(tmp_path, name, value, message):
    write(flows(2), tmp_path / name, LINES)
    before, usual = contents(tmp_path), type(value)(1)
    with pytest.raises(QgsProcessingException, match=message):
        write(flows(5).assign(odd=[usual, usual, value, usual, usual]), tmp_path / name, LINES)
    assert contents(tmp_path) == before


def test_a_quotation_mark_is_tried_even_in_a_row_that_is_otherwise_ordinary(tmp_path):
    with pytest.raises(QgsProcessingException, match="cannot hold this output"):
        write(lines(*[(0, 0, 1, 1)] * 4, name=["A", "longest", 'b"c', "zz"]), tmp_path / "a.xml", LINES)


@pytest.mark.parametrize("name", ["a.shp", "a.fgb", "a.geojson", "a.parquet"])
def test_a_row_without_geometry_is_kept(tmp_path, name):
    assert column(write(lines((0, 0, 1, 1), (0, 0, np.nan, np.nan), n=[1, 2]), tmp_path / name, LINES), "n") == [1, 2]


@pytest.mark.parametrize("name", ["a.gpkg", "a.csv", "a.shp", "a.xlsx", "a.geojson", "a.parquet"])
def test_an_output_may_have_no_rows(tmp_path, name):
    assert QgsVectorLayer(write(flows(1).iloc[:0], tmp_path / name, LINES)).isValid()


@pytest.mark.parametrize(
    ("name", "stale"), [("a.shp", "a.qix a.SBN a.qpj a.SHP a.DBF"), ("a.csv", "a.csvt"), ("a.gml", "a.gfs")]
)
def test_the_files_that_belong_to_an_earlier_output_go_with_it(tmp_path, name, stale):
    for each in (*stale.split(), "a.qml", "a.txt"):
        (tmp_path / each).write_bytes(b"old")
    write(flows(2), tmp_path / name, LINES)
    assert {name for name, data in contents(tmp_path).items() if data == b"old"} == {"a.qml", "a.txt"}


@pytest.mark.parametrize(
    ("stem", "sheet"),
    [("x" * 40, "x" * 31), ("flows [2024]", "flows _2024_"), ("'R&D'", "_R_D_"), ("History", "History_")],
)
def test_a_sheet_has_a_name_that_excel_allows(tmp_path, stem, sheet):
    with zipfile.ZipFile(write(flows(2), tmp_path / f"{stem}.xlsx")) as book:
        assert f'<sheet name="{sheet}"' in book.read("xl/workbook.xml").decode()


def test_a_shapefile_with_an_ending_in_mixed_case_is_refused_with_a_name_that_works(tmp_path):
    with pytest.raises(QgsProcessingException, match=r"mixes capitals and small letters\. Name it B\.shp\."):
        write(flows(2), tmp_path / "B.Shp", Lines("OUTPUT", "", ""))


def test_a_table_too_long_for_a_sheet_is_refused_before_a_row_is_written(tmp_path):
    endless = repeat(pd.DataFrame({"n": np.zeros(500_000)}))
    with pytest.raises(QgsProcessingException, match=r"OUTPUT has too many rows.*1,048,575"):
        write(endless, tmp_path / "a.xlsx")


def test_a_style_draws_the_same_where_field_names_are_cut(tmp_path, job):
    def drawn(name):
        context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
        given = {
            key: value for key, value in job.items() if key.startswith("FLOW") or key in ("ORIGINS", "ORIGIN_PERIOD")
        }
        given["OUTPUT"] = QgsProcessingOutputLayerDefinition(str(tmp_path / name), QgsProject.instance())
        path = processing.run("flowsim:catchments", given, lambda *_: None, feedback, context)["OUTPUT"]
        layer = QgsVectorLayer(path)
        context.layerToLoadOnCompletionDetails(path).postProcessor().postProcessLayer(layer, context, feedback)
        settings = QgsMapSettings()
        settings.setLayers([layer])
        settings.setExtent(layer.extent().buffered(0.01))
        settings.setOutputSize(QSize(500, 400))
        drawing = QgsMapRendererSequentialJob(settings)
        drawing.start()
        drawing.waitForFinished()
        image = drawing.renderedImage()
        image.save(str(tmp_path / f"{name}.png"))
        return {image.pixel(x, y) for x in range(0, 500, 2) for y in range(0, 400, 2)}

    colours = drawn("a.gpkg")
    assert len(colours) > 20
    assert len(drawn("a.shp") & colours) > 0.9 * len(colours)
