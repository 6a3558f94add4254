"""A file is in place and whole, or the earlier one is untouched. Nothing here needs QGIS, and all runs on Windows."""

import errno
import os
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from full_disk import contents, files_limited_to

from flowsim.core import InputError, allocate, export_matrix, save_model, staging

ON_WINDOWS = sys.platform == "win32"
A_RUN = """
import sys
from flowsim.core.staging import staged_file
with staged_file(sys.argv[1], "It") as draft:
    draft.write_bytes(b"theirs")
    print(flush=True)
    sys.stdin.readline()
"""


def write(path, data=b"new"):
    with staging.staged_file(path, "It") as draft:
        draft.write_bytes(data)


def age(folder):
    for path in (*folder.rglob("*"), folder):
        os.utime(path, (1e9, 1e9))


@pytest.fixture
def other_run(tmp_path):
    """Another process, in the middle of writing ``theirs``. A line on its input lets it finish."""
    command = [sys.executable, "-c", A_RUN, str(tmp_path / "theirs")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.kill()


@pytest.fixture(scope="module")
def writers():
    """Each function of the Python API that writes, by the name of a file."""
    random = np.random.default_rng(0)
    zones = pd.DataFrame({"id": range(60), "lon": random.random(60), "lat": random.random(60), "mass": 10.0})
    result = allocate(origins=zones, origin_id="id", origin_total="mass", origin_mass="mass", decay_value=2)

    def matrix(path):
        pytest.importorskip({".xlsx": "osgeo", ".omx": "openmatrix"}.get(path.suffix.lower(), "csv"))
        export_matrix(result.pairs, path)

    matrices = dict.fromkeys(["a.csv", "a.xlsx", "a.omx"], matrix)
    return {"a.flowsim": lambda path: save_model(result, path), "a.html": result.report} | matrices


@pytest.mark.parametrize("name", ["a.flowsim", "a.html", "a.csv", "a.xlsx", "a.omx"])
def test_the_python_api_writes_whole_files_or_none(tmp_path, writers, name):
    with pytest.raises(InputError, match="nowhere does not exist"):
        writers[name](tmp_path / "nowhere" / name)
    for path in (tmp_path / name, tmp_path / f"b{name}".upper()):
        writers[name](path)
        assert path.stat().st_size > 1000
    before = contents(tmp_path)
    assert len(before) == 2
    for path in (tmp_path / name, tmp_path / f"new_{name}"):
        for share in (0.1, 0.5, 0.95):
            with files_limited_to(int(share * len(before[name]))), pytest.raises(InputError, match="disk is full"):
                writers[name](path)
            assert contents(tmp_path) == before


def test_a_folder_that_cannot_be_written_is_refused_at_the_first_try(tmp_path, monkeypatch):
    """``tempfile`` would try 2³¹ names on Windows. The refusal is simulated, since nothing is refused to root."""
    tries = []

    def refuse(path, *_):
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(InputError, match="Access is denied. Choose a folder that you may write to"):
        write(tmp_path / "a")


def test_no_source_file_uses_tempfile(checkout):
    files = [file for folder in ("core", "flowsim_qgis") for file in (checkout / folder).rglob("*.py")]
    assert [file.name for file in files if re.search(r"(import|from) tempfile", file.read_text("utf-8"))] == []


def test_a_failed_write_that_a_library_hides_is_found(tmp_path):
    write(tmp_path / "a", b"old")
    with (
        files_limited_to(50_000),
        pytest.raises(InputError, match="disk is full"),
        staging.staged_file(tmp_path / "a", "It") as draft,
        suppress(OSError),
    ):
        draft.write_bytes(bytes(60_000))
    assert contents(tmp_path) == {"a": b"old"}


def test_files_and_their_companions_are_put_back_if_a_later_step_fails(tmp_path):
    for name in ("a.shp", "a.qix"):
        write(tmp_path / name, b"old")
    with staging.open_stage(tmp_path / "a.shp", "It", [tmp_path / "a.qix"]) as stage:
        for name in ("a.shp", "a.prj"):
            stage.file.with_name(name).write_bytes(b"new")
        with pytest.raises(KeyError), staging.placed([stage]):
            raise KeyError
    assert contents(tmp_path) == {"a.shp": b"old", "a.qix": b"old"}


def test_the_stage_of_a_killed_run_is_cleared(tmp_path, other_run):
    other_run.kill()
    other_run.wait()
    assert len(list(tmp_path.iterdir())) == 1
    write(tmp_path / "mine")
    assert contents(tmp_path) == {"mine": b"new"}


def test_the_stage_of_a_run_that_is_going_is_left_however_old(tmp_path, other_run):
    age(next(tmp_path.iterdir()))
    with staging.staged_file(tmp_path / "first", "It") as draft:
        draft.write_bytes(b"first")
        write(tmp_path / "second")
    other_run.communicate(b"\n")
    assert contents(tmp_path) == {"theirs": b"theirs", "first": b"first", "second": b"new"}


def test_only_stages_that_are_surely_abandoned_are_cleared(tmp_path):
    kept = {
        ".flowsim-notes": ["a"],
        ".flowsim-000000000001": ["earlier/a", "new/a"],  # killed between two moves
        ".flowsim-000000000002": ["lock"],  # recent, and from another computer
        ".flowsim-000000000003": ["a"],  # recent, with no lock
    }
    for index, (folder, names) in enumerate([(".flowsim-000000000000", ["a"]), *kept.items()]):
        for path in (tmp_path / folder / name for name in names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"FlowSim on another computer")
        if index < 3:
            age(tmp_path / folder)
    write(tmp_path / "mine")
    assert {path.name for path in tmp_path.iterdir()} == {"mine", *kept}


@pytest.mark.skipif(ON_WINDOWS, reason="links and modes are those of POSIX")
def test_links_and_permissions_are_respected(tmp_path):
    (tmp_path / "data").mkdir()
    real = tmp_path / "data" / "real"
    write(real, b"old")
    real.chmod(0o640)
    age(real.parent)
    (tmp_path / "link").symlink_to(real)
    (tmp_path / ".flowsim-000000000000").symlink_to(real.parent)
    write(tmp_path / "other")
    write(tmp_path / "link")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o640)


@pytest.mark.skipif(not ON_WINDOWS, reason="only Windows keeps an open file from being replaced")
def test_a_file_that_is_open_is_refused_before_any_writing(tmp_path):
    write(tmp_path / "a")
    refused = pytest.raises(InputError, match="open in QGIS or another program")
    with (tmp_path / "a").open("rb"), refused, staging.staged_file(tmp_path / "a", "It"):
        pytest.fail("the writing began")
