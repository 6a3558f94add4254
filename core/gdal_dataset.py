"""Closing a file that GDAL has written, which is the step that fails on a full disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def closed_safely(dataset: Any) -> Iterator[Any]:
    """As ``with dataset``. If closing fails, GDAL 3.10 would later free the dataset again, and crash the process."""
    try:
        yield dataset
    finally:
        try:
            dataset.Close()
        finally:
            if dataset.this is not None:
                dataset.thisown, dataset.this = False, None
