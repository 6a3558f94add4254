"""A model file gives the same answers on every system. ``make test-windows`` saves the files on the other one."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exchange import MODELS, answers

FOLDER = os.environ.get("FLOWSIM_SAVED_ELSEWHERE")
FILES = sorted(Path(FOLDER).glob("*.flowsim")) if FOLDER else []
pytestmark = pytest.mark.skipif(not FOLDER, reason="it needs models from another system: run make test-windows")


def test_every_model_arrived():
    assert len(FILES) == len(MODELS) + 1


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_model_from_another_system_predicts_the_same(path):
    # Trees predict in single precision, whose rounding error is about 1e-7.
    np.testing.assert_allclose(answers(path), pd.read_csv(path.with_suffix(".csv")), rtol=1e-5, atol=1e-9)
