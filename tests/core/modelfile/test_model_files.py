"""Model files: they predict what was fitted, old ones still load, and bad ones get a clear error."""

import hashlib
import json
import runpy
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import markets
import numpy as np
import pandas as pd
import pytest

from flowsim.core import Gravity, InputError, XGBoost, compare, load_model, predict
from flowsim.core.blas import single_threaded
from flowsim.core.data import PairTable
from flowsim.core.modelfile import archive, upgrade
from flowsim.core.modelfile.kinds import KINDS
from flowsim.core.models.registry import MODELS
from flowsim.core.runtime import Monitor, monitored

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
GRAVITY = FIXTURES / "version1" / "gravity.flowsim"
FILES = sorted(FIXTURES.glob("version*/**/*.flowsim"))
SCRIPT = runpy.run_path(FIXTURES / "make_models.py")


def repacked(path, change, compression=zipfile.ZIP_DEFLATED):
    """A copy of the gravity file whose members went through ``change``."""
    with zipfile.ZipFile(GRAVITY) as source:
        members = {name: source.read(name) for name in source.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", compression) as target:
        for name, content in members.items():
            target.writestr(name, content)
    return path


def header(members, **values):
    members["flowsim.json"] = json.dumps(json.loads(members["flowsim.json"]) | values)


@pytest.mark.parametrize("name", [*MODELS, pytest.param(XGBoost(booster="dart", rounds=8), id="dart")])
@pytest.mark.filterwarnings("ignore:.*dart")
def test_every_model_predicts_exactly_the_same_after_loading(name, tmp_path):
    data = markets.data(years=2)
    fitted = compare(data, [name], validation="none").refitted()
    # Measuring errors for intervals takes many fits, so those of another file stand in.
    replace(load_model(GRAVITY), model=fitted, geography=data.geography, xgboost_check=None).save(
        tmp_path / "model.flowsim"
    )
    loaded = load_model(tmp_path / "model.flowsim").model
    pd.testing.assert_frame_equal(loaded.predict(data, 2023), fitted.predict(data, 2023), check_exact=True)


def test_a_saved_comparison_forecasts_what_its_refitted_model_does(tmp_path):
    result = compare(markets.data(), ["gravity_production"])
    result.save(tmp_path / "model.flowsim", keep_small_counts=True)
    forecast = predict(tmp_path / "model.flowsim")
    assert forecast.period == 2023
    np.testing.assert_array_equal(
        forecast.pairs["predicted"], result.refitted().predict(result.data, 2023)["predicted"]
    )
    pd.testing.assert_frame_equal(forecast.pairs, predict(result).pairs, check_exact=True)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_version_still_give_their_answers(path):
    expected = pd.concat(map(pd.read_csv, path.parent.glob("*.csv"))).query("model == @path.stem")
    found, expected = SCRIPT["answers"](path), expected.drop(columns="model")
    tolerance = 1e-4
    if path.is_relative_to(GRAVITY.parent):
        # Its trees had features in single precision, so another system's rounding sends some pairs down other branches.
        tolerance = tolerance if sys.platform == "linux" else 0.02
        # Version 1 worked scenarios out in another way. The closed place still loses, and the new one still gains.
        edited = expected["id"].isin([1, 99]).to_numpy()
        changes = [each.pop("change").to_numpy()[edited] for each in (found, expected)]
        np.testing.assert_array_equal(*np.sign(changes))
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-3)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("version*")), ids=lambda folder: folder.name)
def test_no_fixture_has_been_written_again(folder):
    lines = (folder / "SHA256SUMS").read_text().splitlines()
    pinned = dict(line.split()[::-1] for line in lines)
    assert len(pinned) == len(lines), "A file was deleted and written again."
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "SHA256SUMS"]
    assert {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files
    } == pinned


def test_the_fixture_script_adds_missing_files_and_overwrites_none(tmp_path):
    recipes = {name: SCRIPT["recipes"]()[name] for name in ("allocate_huff", "allocate_doubly")}
    (tmp_path / "allocate_huff.flowsim").write_text("released")
    assert SCRIPT["add_missing"](tmp_path, recipes) == ["allocate_doubly"]
    assert (tmp_path / "allocate_huff.flowsim").read_text() == "released"

    # The answers stay guarded even where someone has deleted the model file.
    (tmp_path / "allocate_doubly.flowsim").unlink()
    with pytest.raises(FileExistsError):
        SCRIPT["add_missing"](tmp_path, recipes)


def test_trees_that_another_xgboost_reads_differently_are_refused(tmp_path):
    model = load_model(GRAVITY.with_name("xgboost.flowsim"))
    model.xgboost_check.xgboost = "99.0"
    model.save(tmp_path / "same.flowsim")
    assert load_model(tmp_path / "same.flowsim").name == "xgboost"
    model.xgboost_check.predicted.values = model.xgboost_check.predicted.values * 1.01
    model.save(tmp_path / "other.flowsim")
    with pytest.raises(InputError, match="saved with XGBoost 99.0"):
        load_model(tmp_path / "other.flowsim")


def test_there_is_a_fixture_of_every_model():
    assert set(MODELS) <= {path.stem for path in FILES if path.parent.name == f"version{upgrade.VERSION}"}, (
        "Run: make fixtures (with OLDEST=1 if the model uses XGBoost)"
    )


def test_every_form_of_state_comes_back_and_shared_objects_stay_shared(tmp_path):
    table = PairTable.empty((2, 3))
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": ["x", "é"]}, pd.Index(["p", "q"], name="term"))
    holder = PairTable((1, 1), [table, table], {"object": (np.inf, np.float32(0.1), b"\0\xff", None, 2**70)})
    grid = np.arange(6.0).reshape(2, 3).T
    holder.shape = frame, grid
    archive.write(holder, tmp_path / "a.flowsim")
    back = archive.read(tmp_path / "a.flowsim")
    assert back.codes[0] is back.codes[1] and back.codes[0].shape == (2, 3)
    assert back.values == holder.values and type(back.values["object"][1]) is np.float32
    pd.testing.assert_frame_equal(back.shape[0], frame)
    np.testing.assert_array_equal(back.shape[1], grid)


def test_the_declared_keys_are_those_that_were_released():
    """Renaming or moving code changes no kind and no key. Kinds may be added."""
    released = json.loads((FIXTURES / f"version{upgrade.VERSION}" / "schema.json").read_text())
    assert {kind: keys for kind, keys in SCRIPT["schema"]().items() if kind in released} == released
    assert len(set(KINDS.values())) == len(KINDS)
    for path in KINDS.values():
        stored_class = resolve_name(f"flowsim.core.{path}")
        assert f"{stored_class.__module__}.{stored_class.__name__}" == f"flowsim.core.{path}"


def with_gravity_state(path, change):
    """A copy of the gravity file, with a valid checksum, in which the model's state went through ``change``."""

    def edit(members):
        objects = json.loads(members["model.json"])
        change(next(entry["state"] for entry in objects if entry["kind"] == "gravity"))
        members["model.json"] = json.dumps(objects).encode()
        header(members, sha256=hashlib.sha256(members["model.json"]).hexdigest())

    return repacked(path, edit)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("theta_"), "'gravity' lacks the key 'theta_'"),
        (lambda state: state.pop("decay"), "'gravity' lacks the key 'decay'"),
        (lambda state: state.update(gamma_=1), "'gravity' has the unknown key 'gamma_'"),
        (lambda state: state.update(_timeline=1), "'gravity' has the unknown key '_timeline'"),
        (lambda state: [state.pop(key) for key in list(state) if key.endswith("_")], "holds no fitted"),
    ],
)
def test_a_missing_or_unknown_key_is_named(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_model(with_gravity_state(tmp_path / "bad.flowsim", change))


def test_an_attribute_that_is_not_declared_stops_the_save(tmp_path):
    saved = load_model(GRAVITY)
    saved.model.gamma_ = 1.0
    with pytest.raises(TypeError, match=r"Gravity.FILE_KEYS does not list \['gamma_'\]"):
        saved.save(tmp_path / "model.flowsim")


def test_upgrade_steps_run_in_order_from_the_files_own_version(tmp_path, monkeypatch):
    def rename(old, new):
        def step(records):
            for state in (record.state for record in records if record.kind == "gravity"):
                state[new] = state.pop(old)

        return step

    expected, version = predict(GRAVITY).pairs, upgrade.VERSION
    old = with_gravity_state(tmp_path / "old.flowsim", lambda state: state.update(first=state.pop("theta_")))
    monkeypatch.setattr(upgrade, "VERSION", version + 2)
    monkeypatch.setitem(upgrade.UPGRADES, version, rename("first", "second"))
    monkeypatch.setitem(upgrade.UPGRADES, version + 1, rename("second", "theta_"))
    load_model(old).save(tmp_path / "new.flowsim")
    pd.testing.assert_frame_equal(predict(tmp_path / "new.flowsim").pairs, expected)


def test_a_gravity_file_needs_no_tree_library():
    script = (
        "import sys, flowsim.core as c; c.predict(sys.argv[1]); sys.exit(bool({'xgboost', 'sklearn'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", script, GRAVITY]).returncode == 0


def test_a_scikit_learn_model_is_refused_and_leaves_the_old_file(tmp_path):
    from sklearn.tree import DecisionTreeRegressor

    path = tmp_path / "model.flowsim"
    path.write_text("earlier")
    with pytest.raises(InputError, match="DecisionTreeRegressor cannot be saved"):
        compare(markets.data(), [DecisionTreeRegressor()]).save(path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_a_cut_or_flipped_file_is_refused_or_unharmed(tmp_path):
    content, path = GRAVITY.read_bytes(), tmp_path / "bad.flowsim"
    expected = predict(GRAVITY).pairs
    for at in np.random.RandomState(0).randint(0, len(content), 60):
        path.write_bytes(content[:at])
        with pytest.raises(InputError, match="damaged or incomplete"):
            load_model(path)
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            model = load_model(path)
        except InputError as error:
            assert "bad.flowsim" in str(error)
        else:  # The byte was a date, or the like.
            pd.testing.assert_frame_equal(predict(model).pairs, expected)


def test_other_files_and_edited_ones_are_refused(tmp_path):
    def swap(members):
        first, second = [name for name in members if name.endswith(".npy")][:2]
        members[first] = members[second]

    changes = [
        dict.clear,
        dict.popitem,
        swap,
        lambda members: members.update({"model.json": members["model.json"].replace(b'"power"', b'"other"')}),
        lambda members: members.update({"flowsim.json": "[" * 50_000}),
        lambda members: header(members, version="1"),
    ]
    for change in changes:
        with pytest.raises(InputError, match="not a FlowSim model, or is damaged"):
            load_model(repacked(tmp_path / "bad.flowsim", change))
    with pytest.raises(InputError, match="unknown compression"):
        load_model(repacked(tmp_path / "bad.flowsim", len, zipfile.ZIP_BZIP2))
    with pytest.raises(InputError, match="does not exist"):
        load_model(tmp_path / "absent.flowsim")
    with pytest.raises(InputError, match="MODEL must be"):
        predict(Gravity())


def test_a_newer_file_says_so(tmp_path):
    def unknown_kind(members):
        members["model.json"] = members["model.json"].replace(b'"kind":"gravity"', b'"kind":"teleport"')
        header(members, sha256=hashlib.sha256(members["model.json"]).hexdigest())

    with pytest.raises(InputError, match="newer FlowSim.*version 99"):
        load_model(repacked(tmp_path / "new.flowsim", lambda members: header(members, version=99)))
    with pytest.raises(InputError, match="does not know .'teleport'"):
        load_model(repacked(tmp_path / "new.flowsim", unknown_kind))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_oversized_files_are_refused_before_they_are_unpacked(tmp_path):
    for name, member, size in (("arrays", "arrays/large.npy", 3_000_000_000), ("json", "model.json", 900_000_000)):
        with zipfile.ZipFile(GRAVITY) as source, zipfile.ZipFile(tmp_path / f"{name}.flowsim", "w") as target:
            for each in {*source.namelist(), member}:
                target.writestr(each, b"" if each == member else source.read(each))
            target.getinfo(member).file_size = size
    with open(tmp_path / "file.flowsim", "wb") as sparse:
        sparse.truncate(5_000_000_000)
    script = """
import resource, sys
from flowsim.core import InputError, load_model
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100_000_000,) * 2)
for path in sys.argv[1:]:
    try:
        load_model(path)
    except InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.stdout.count("is too large") == 3 and "limit is 2,000 MB" in done.stdout, done.stderr


def test_a_model_past_the_limit_is_not_written(tmp_path, monkeypatch):
    model = load_model(GRAVITY)
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(InputError, match="cannot be saved.*FIRST_PERIOD"):
        model.save(tmp_path / "model.flowsim")
    assert not list(tmp_path.iterdir())


def test_fits_that_run_side_by_side_give_the_same_file_and_log(tmp_path):
    def saved_on(threads):
        logged, path = [], tmp_path / f"{threads}.flowsim"
        with monitored(Monitor(log=logged.append, threads=threads)):
            compare(markets.data(), ["history"]).save(path)
        with zipfile.ZipFile(path) as file:
            return logged, {name: file.read(name) for name in file.namelist()}

    with single_threaded():  # The threads of linear algebra change the rounding.
        assert saved_on(1) == saved_on(2)
