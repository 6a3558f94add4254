"""The libraries as OSGeo4W builds them for QGIS on Windows: pandas 3, and an Arrow with no regular expressions."""

import os
import subprocess
import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(int(pd.__version__.split(".")[0]) < 3, reason="only pandas 3 keeps text in Arrow")

# What handles most text: reading, ids and periods, the names of fields, and each kind of report.
TESTS = (
    "tests/core/inputs/test_parsing.py",
    "tests/core/inputs/test_flows.py",
    "tests/core/jobs/test_skill.py",
    "tests/core/spatial/test_mass.py",
    "tests/systems/test_first_run.py",
)


def without_regex(checkout, *arguments):
    pytest.importorskip("pyarrow")
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "arrow_without_regex", "-p", "no:cacheprovider"]
    path = os.pathsep.join([str(checkout / "tests/support"), *sys.path])
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.run([*command, *arguments], cwd=checkout, env=environment, capture_output=True, text=True)


def test_that_arrow_fails_on_a_regular_expression(checkout, tmp_path):
    test = "import pandas\ndef test_it():\n    pandas.Series(['a']).str.contains('a+')\n"
    (tmp_path / "test_regex.py").write_text(test, encoding="utf-8")
    assert "match_substring_regex" in without_regex(checkout, tmp_path / "test_regex.py").stdout


def test_the_tests_of_text_pass_with_that_arrow(checkout):
    done = without_regex(checkout, *TESTS)
    assert done.returncode == 0, done.stdout[-3000:]


def test_no_source_file_uses_the_text_methods_of_pandas(checkout):
    """Which of them need a regular expression depends on the version of pandas, so none is used."""
    files = [file for folder in ("core", "flowsim_qgis") for file in (checkout / folder).rglob("*.py")]
    assert [file.name for file in files if ".str." in file.read_text(encoding="utf-8")] == []
