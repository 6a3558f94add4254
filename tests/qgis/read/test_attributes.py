"""A layer's fields as a DataFrame, by rows and by whole columns."""

import sys

import pandas as pd
import pytest
from probe import layer, read, saved
from qgis.core import QgsProcessingContext as Context
from qgis.core import (
    QgsProcessingFeatureSource,
    QgsVectorLayer,
)

from flowsim.flowsim_qgis.read.attributes import read_columns, read_rows
from flowsim.flowsim_qgis.sources import LayerState, has_arrow


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("split")


@pytest.mark.skipif(not has_arrow(), reason="needs pyarrow")
@pytest.mark.parametrize("batch", [3, 100])
def test_whole_columns_equal_the_rows_that_qgis_gives(tmp_path, monkeypatch, typed, batch):
    monkeypatch.setattr("flowsim.flowsim_qgis.read.attributes._ROWS", batch)
    source = QgsVectorLayer(saved(typed, tmp_path / "a.gpkg"))
    names = source.fields().names()
    rows = read_rows(QgsProcessingFeatureSource(source, Context()), names)
    assert len(rows) == 4
    assert plain(read_columns(LayerState.of(source), names)) == plain(rows)


def test_values_stay_raw(flows):
    frame = read(flows)
    assert frame.attrs["name"] == "my flows"
    assert plain(frame[["id", "n", "big"]]) == {
        "index": [1, 2, 3, 4],
        "columns": ["id", "n", "big"],
        "data": [["01", 1, 2**60 + 1], ["NA", 2, None], [None, 3, 5], ["Zürich", 4, 6]],
    }
    assert frame["day"][1] == pd.Timestamp("2020-02-29")


def test_a_field_may_be_named_as_gdal_names_feature_ids(tmp_path):
    path = saved(layer("None?field=OGC_FID:integer&field=b:integer", [(7, 2)]), tmp_path / "a.gpkg")
    assert read(path)[["OGC_FID", "b"]].to_numpy().tolist() == [[7, 2]]


def test_a_pyarrow_that_cannot_load_counts_as_absent(tmp_path, monkeypatch, typed):
    path = saved(typed, tmp_path / "a.gpkg")
    (tmp_path / "pyarrow.py").write_text("raise ImportError('DLL load failed while importing lib')", encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        patch.delitem(sys.modules, "pyarrow", raising=False)
        has_arrow.cache_clear()
        assert not has_arrow()
    try:
        assert read(path)["n"].tolist() == [1, 2, 3, 4]
    finally:
        has_arrow.cache_clear()
