"""Products of a few vectors with a matrix of pairs, which take much of a fit's time."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ...runtime import parallel

STRIP = 1 << 17  # entries of a matrix that are multiplied at a time
PART = 1 << 21  # entries that are worth a thread
FEW_VECTORS = 3  # For so few, a matrix product would spend most of its time in copying the matrix.


def times(vectors: np.ndarray, matrix: Any) -> np.ndarray:
    """``vectors @ matrix`` over the last axis, for a dense or a sparse matrix."""
    if vectors.dtype != matrix.dtype:  # A float32 matrix must not be copied to float64.
        size = np.abs(vectors).max(axis=-1, keepdims=True) + 1e-300
        return times((vectors / size).astype(matrix.dtype), matrix) * size
    flat = vectors.reshape(-1, vectors.shape[-1])
    if not isinstance(matrix, np.ndarray):
        product = (matrix.T @ flat.T).T
    elif len(flat) > FEW_VECTORS:
        product = flat @ matrix
    elif matrix.flags.c_contiguous:
        product = _weighted_rows(flat, matrix)
    else:
        product = _row_products(flat, matrix.T)
    return product.reshape(*vectors.shape[:-1], matrix.shape[1])


def _weighted_rows(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``vectors @ matrix``."""

    def of_part(rows: slice, strips: np.ndarray) -> np.ndarray:
        weights = vectors[:, rows].reshape(len(vectors), len(strips), 1, -1)
        return (weights.swapaxes(0, 1) @ strips).sum(axis=0)[:, 0]

    return (vectors[:, None] @ matrix)[:, 0] if matrix.size <= STRIP else np.sum(_in_parts(of_part, matrix), axis=0)


def _row_products(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """``vectors @ matrix.T``."""

    def of_part(rows: slice, strips: np.ndarray) -> np.ndarray:
        return (strips @ vectors[:, :, None]).swapaxes(0, 1).reshape(len(vectors), -1)

    return (matrix @ vectors[:, :, None])[:, :, 0] if matrix.size <= STRIP else np.hstack(_in_parts(of_part, matrix))


def _in_parts(work: Callable[[slice, np.ndarray], np.ndarray], matrix: np.ndarray) -> list[np.ndarray]:
    """``work`` on runs of the rows of a matrix, each given as a stack of strips of equal height.

    A strip stays in the processor's cache for all vectors, and is too small for BLAS to start threads beside ours.
    """
    (count, width), height = matrix.shape, max(1, STRIP // matrix.shape[1])
    whole = count // height * height  # the rows in strips of full height
    bounds = sorted({*range(0, whole, height * (PART // STRIP)), whole, count})

    def on_rows(rows: slice) -> np.ndarray:
        return work(rows, matrix[rows].reshape(-1, 1, min(height, rows.stop - rows.start), width))

    runs = [slice(*ends) for ends in pairwise(bounds)]
    return list(parallel(on_rows, runs) if matrix.size > PART else map(on_rows, runs))
