"""Sources of layers, as they are shown and saved."""

import pytest

from flowsim.flowsim_qgis.sources import without_password


@pytest.mark.parametrize(
    "source",
    [
        "dbname='x' user='me' password='hid \\'den' table=\"flows\"",
        "PG:dbname=x password=hidden user=me|layername=flows",
        "postgresql://me:hidden@localhost/flows",
        "MSSQL:server=x;PWD=hidden;tables=flows",
    ],
)
def test_passwords_are_removed(source):
    safe = without_password(source)
    assert "hid" not in safe and "den" not in safe
    assert "flows" in safe


def test_a_windows_path_is_no_password():
    assert without_password(path := r"C:\Users\jo@example\flows.csv") == path
