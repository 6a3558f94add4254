"""The main job in the desktop program. Some faults crash QGIS only on a second run in one process."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from probe import sample_job

SETTINGS = "[PythonPlugins]\nflowsim=true\nprocessing=true\n"


@pytest.mark.skipif(not (shutil.which("xvfb-run") and shutil.which("qgis")), reason="needs desktop QGIS and Xvfb")
def test_compare_runs_twice_from_its_dialog(tmp_path, checkout):
    if subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace, to keep desktop QGIS offline")
    settings = tmp_path / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings.parent.mkdir(parents=True)
    settings.write_text(SETTINGS)
    script = checkout / "tests" / "support" / "desktop_run.py"
    qgis = ["qgis", "--noversioncheck", "--nologo", "--profiles-path", tmp_path, "--code", script]
    command = ["unshare", "-rn", "xvfb-run", "-a", "-s", "-screen 0 1600x1100x24", *qgis]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert "error" not in seen, seen["error"]

    fields = {name: value for name, value in sample_job("").items() if "|" not in value}
    fields |= {name: [fields[name]] for name in ("ORIGIN_ID", "FLOW_ORIGIN", "FLOW_DESTINATION")}
    assert fields.items() <= seen["preselected"].items()
    assert "FLOW_PERIOD" not in seen["repeated"] or not seen["repeated"]["FLOW_PERIOD"]
    assert seen["repeated"]["DESTINATION_MASS"] == "floor_area"
    first, second = seen["runs"]
    assert first["CPC"] == second["CPC"] > 0.5
    assert "<svg" in Path(second["REPORT"]).read_text(encoding="utf-8")
    assert seen["lines"] == [[60 * 89, "RuleRenderer"]] * 2
    assert seen["layers"][:3] == ["Error in destination totals", "Error in origin totals", "Flow lines"]
    assert [name.partition(":")[0] for name in seen["viewer"]] == ["Skill report"] * 2
    assert f"Skill report: {seen['answer']}" in seen["viewer"]
    examples = ("Close a pharmacy and choose a new site", "Close one pharmacy and open another")
    assert seen["copies"] == [[title, ""] for title in examples]
    assert seen["buttons"] == ["Open the report"]
    assert "FLOW_PERIOD is “Period of the flow” under Advanced Parameters" in seen["log"]
    assert seen["batch"] == [f"batch_{decay}.{kind}" for decay in ("exponential", "power") for kind in ("gpkg", "html")]
    assert "gravity" in seen["dialogs"]
    assert seen["loaded_after_closing"] == 4
