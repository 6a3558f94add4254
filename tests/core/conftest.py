"""Fixtures for the tests of the core."""

from importlib import import_module

import pytest

from flowsim.core.runtime import Monitor, monitored


@pytest.fixture(scope="module")
def frugal():
    """Make fits on tiny data quick. A module asks for it with ``pytestmark = pytest.mark.usefixtures("frugal")``.

    It gives one thread, which is quickest on such data, and one inner fold for ensembles, as large data gets.
    """
    with monitored(Monitor(threads=1)), pytest.MonkeyPatch.context() as patch:
        patch.setattr("flowsim.core.models.stacking.FEW_FLOWS", 0)
        yield


@pytest.fixture
def rough(monkeypatch):
    """Stop the regression of withheld counts early, for the tests that do not depend on its maximum."""
    monkeypatch.setattr(import_module("flowsim.core.fitting.withheld.regression"), "MAX_ITERATIONS", 8)
