"""The command that a report quotes gives the same arguments when it is pasted into this system's terminal."""

import json
import os
import subprocess
import sys

import pytest

from flowsim.flowsim_qgis.shell import CMD, POSIX, program_name

ARGUMENTS = {
    "FLOWS": r"C:\My data\trips & moves.gpkg|layername=it's",
    "FOLDER": "C:\\My data\\",
    "FIELDS": "a;b",
    "GRID": '{"max_depth": [4, 6]}',
    "OUTPUT": "ogr:dbname='x.gpkg' table=\"flows\" (geom)",
    "ORIGINS": 'zones.gpkg|subset="size" > 1',
    "SEED": "3",
}


def test_the_terminal_hands_on_every_argument_unchanged(tmp_path):
    (tmp_path / "show.py").write_text("import json, sys\nprint(json.dumps(sys.argv[1:]))\n", encoding="utf-8")
    if os.name == "nt":  # As QGIS's own batch file does.
        (tmp_path / "program.bat").write_text(f'@"{sys.executable}" show.py %*\n', encoding="utf-8")
        shell, start, script, terminal = CMD, "program.bat", "pasted.bat", ["cmd", "/q", "/c"]
    else:
        shell, start, script, terminal = POSIX, f"{POSIX.quote(sys.executable)} show.py", "pasted.sh", ["sh"]
    (tmp_path / script).write_text(shell.command(start, ARGUMENTS, ["A comment."]) + "\n", encoding="utf-8")
    done = subprocess.run([*terminal, script], cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert json.loads(done.stdout.splitlines()[-1]) == [f"{name}={value}" for name, value in ARGUMENTS.items()]


def test_an_operator_between_inner_marks_is_no_operator_to_cmd():
    assert CMD.quote('table="R&D"') == r'"table=\"R^^^&D\""'


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"OSGEO4W_ROOT": r"C:\OSGeo4W", "QGIS_PREFIX_PATH": "C:/OSGeo4W/apps/qgis-ltr"}, "qgis_process-qgis-ltr.bat"),
        ({"OSGEO4W_ROOT": r"C:\OSGeo4W", "QGIS_PREFIX_PATH": r"C:\OSGeo4W\apps\qgis"}, "qgis_process-qgis.bat"),
        ({"QGIS_PREFIX_PATH": "/usr"}, "qgis_process"),
    ],
)
def test_the_program_has_the_name_that_its_installer_gives_it(variables, name):
    assert program_name(variables) == name
