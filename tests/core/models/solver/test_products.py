"""Products by strips and parts, against numpy's own."""

import numpy as np
import pytest

from flowsim.core.models.solver import products


@pytest.mark.parametrize("shape", [(3, 4), (20, 6), (23, 7), (101, 9), (5, 50)])
@pytest.mark.parametrize("count", [1, 3, 4])
def test_a_product_is_the_same_however_the_matrix_is_cut(shape, count, monkeypatch):
    monkeypatch.setattr(products, "STRIP", 30)
    monkeypatch.setattr(products, "PART", 120)
    rng = np.random.default_rng(0)
    stored = rng.random(shape)
    for matrix in (stored, stored.T, stored[:, ::2]):
        vectors = rng.random((count, 1, len(matrix)))
        np.testing.assert_allclose(products.times(vectors, matrix), vectors @ matrix)
