"""Fixtures for every test. Nothing here imports QGIS. Shared helpers are modules in tests/support."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def checkout() -> Path:
    """The root of the repository."""
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def real_data(checkout) -> Path:
    """The folder of real data sets, which is kept outside the repository."""
    folder = checkout.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder
