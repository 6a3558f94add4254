"""Writing wide matrices."""

import csv
import sys

import numpy as np
import pandas as pd
import pytest

from flowsim.core import InputError, export_matrix, import_matrix


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".omx"])
@pytest.mark.parametrize("ids", [["=1+1", "007", "Zürich"], ["1", "2", "10"]])
def test_export_and_import_undo_each_other(tmp_path, suffix, ids):
    flows = pd.DataFrame({"origin": np.repeat(ids, 3), "destination": ids * 3, "flow": [0, 1.5, 9, 4, 0, 2, 1e7, 3, 5]})
    export_matrix(flows, tmp_path / f"matrix{suffix}")
    back = import_matrix(tmp_path / f"matrix{suffix}").astype({"origin": str, "destination": str})
    assert sorted(back.values.tolist()) == sorted(flows.values.tolist())


def test_exported_text_is_never_a_formula(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    flows = pd.DataFrame({"origin": ["=1+1", "@A1"], "destination": ["@A1", "=1+1"], "flow": [3, 4]})
    export_matrix(flows, tmp_path / "matrix.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "matrix.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A2":"C2"][0]] == [("=1+1", "s"), (0, "n"), (3, "n")]
    assert (sheet["B1"].value, sheet["B1"].data_type) == ("=1+1", "s")
    export_matrix(flows, tmp_path / "matrix.csv")
    rows = list(csv.reader((tmp_path / "matrix.csv").read_text("utf-8-sig").splitlines()))
    assert rows == [["origin/destination", "'=1+1", "'@A1"], ["'=1+1", "0", "3"], ["'@A1", "4", "0"]]


def test_export_takes_one_period_and_tells_unknown_from_absent(tmp_path):
    rows = [("P1", "F1", 9, 5), ("P1", "F1", 10, 2), ("P1", "F1", 10, 1), ("P1", "F2", 10, "*"), ("P2", "F2", 10, 8)]
    flows = pd.DataFrame(rows, columns=["origin", "destination", "year", "flow"])
    export_matrix(flows, tmp_path / "matrix.csv", flow_period="year", absent="unknown")
    assert (tmp_path / "matrix.csv").read_text("utf-8-sig") == "origin/destination,F1,F2\nP1,3,..\nP2,,8\n"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".omx"])
@pytest.mark.parametrize(("field", "absent"), [("distance", "auto"), ("drive_min", "unknown")])
def test_a_pair_with_no_cost_does_not_come_back_as_a_free_trip(tmp_path, suffix, field, absent):
    costs = pd.DataFrame({"origin": ["A", "B"], "destination": ["X", "Y"], field: 7})
    export_matrix(costs, tmp_path / f"matrix{suffix}", flow_value=field, absent=absent)
    assert import_matrix(tmp_path / f"matrix{suffix}").dropna().iloc[:, 2].tolist() == [7, 7]


def test_a_pair_that_max_lines_cut_is_not_called_zero(tmp_path):
    lines = pd.DataFrame({"origin": ["A", "B"], "destination": ["X", "Y"], "flow": 7, "cut_from": 4})
    export_matrix(lines, tmp_path / "matrix.csv", flow_value="flow")
    assert (tmp_path / "matrix.csv").read_text("utf-8-sig").splitlines()[1] == "A,7,"


@pytest.mark.parametrize(
    ("field", "value"), [("TravelTime", 7), ("drive_min", 7), ("reistijd", 7.5), ("tonnes", 7.5), ("times_visited", 7)]
)
def test_a_field_that_may_hold_costs_is_asked_about_if_pairs_are_missing(tmp_path, field, value):
    table = pd.DataFrame({"origin": ["A", "B"], "destination": ["X", "Y"], field: value})
    with pytest.raises(InputError, match=f"no row for 2 pairs.*'{field}'.*ABSENT=unknown.*ABSENT=zero"):
        export_matrix(table, tmp_path / "matrix.csv", flow_value=field)
    export_matrix(table.assign(origin="A"), tmp_path / "matrix.csv", flow_value=field)
    assert (tmp_path / "matrix.csv").read_text("utf-8-sig").splitlines()[1] == f"A,{value},{value}"


@pytest.mark.parametrize(
    ("field", "value", "absent"), [("predicted", 7.5, "auto"), ("commuters", 7, "auto"), ("km", 7, "zero")]
)
def test_a_pair_with_no_flow_is_zero(tmp_path, field, value, absent):
    flows = pd.DataFrame({"origin": ["A", "B"], "destination": ["X", "Y"], field: value})
    export_matrix(flows, tmp_path / "matrix.csv", flow_value=field, absent=absent)
    assert (tmp_path / "matrix.csv").read_text("utf-8-sig").splitlines()[1] == f"A,{value},0"


@pytest.mark.parametrize(
    ("source", "message"),
    [("class File: ...", "is older"), ("raise ImportError('DLL load failed')", "DLL load failed")],
)
def test_an_openmatrix_that_does_not_serve_is_named(tmp_path, monkeypatch, source, message):
    pytest.importorskip("openmatrix")
    (tmp_path / "openmatrix.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "openmatrix")
    with pytest.raises(InputError, match=f"{message}.*python3-h5py"):
        export_matrix(pd.DataFrame({"origin": ["A"], "destination": "B", "flow": 1}), tmp_path / "a.omx")


@pytest.mark.parametrize("field", [".", "..", "a/b", "/"])
def test_a_field_named_like_a_path_is_exported_as_omx(tmp_path, field):
    flows = pd.DataFrame({"origin": ["A", "B"], "destination": ["B", "A"], field: [3, 4]})
    export_matrix(flows, tmp_path / "matrix.omx", flow_value=field)
    assert import_matrix(tmp_path / "matrix.omx")["flow"].tolist() == [0, 3, 4, 0]
