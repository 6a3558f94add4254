"""OMX, the Open Matrix format of transport models, through the ``openmatrix`` library."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..errors import InputError
from ..options import MAX_PAIRS
from ..runtime import checkpoint, log
from ..wording import listing
from .sheets import MAX_CELLS, choose

_CELLS_PER_READ, _MAX_CELLS_PER_READ = 1_000_000, 5_000_000
_CELLS_PER_CHUNK = 2**15
_MAX_ZONES = 1_000_000


def load_openmatrix() -> ModuleType:
    """The library, if it is there in a version that serves and can be loaded."""
    try:
        import openmatrix
    except ModuleNotFoundError as error:
        if error.name == "openmatrix":
            raise
        raise _unusable(f"it lacks the package {error.name}") from error
    except (ImportError, OSError, ValueError) as error:  # as when its HDF5 library is not the one that QGIS has loaded
        raise _unusable(f"it cannot be loaded ({error})") from error
    if not hasattr(openmatrix.File, "create_dataset"):  # Up to 0.3 it was built on PyTables, and not on h5py.
        raise _unusable("the one that is installed is older")
    return openmatrix


def _unusable(reason: str) -> InputError:
    return InputError(
        f"OMX files need the Python package openmatrix 0.4 or later, and {reason}. Update openmatrix, and take h5py "
        "from where QGIS came from: in OSGeo4W it is python3-h5py. Or use a .csv file."
    )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """An OMX file, open for reading. The library's many kinds of error for a damaged file become one."""
    openmatrix = load_openmatrix()
    try:
        with openmatrix.open_file(path) as file:
            yield file
    except InputError:
        raise
    except (OSError, LookupError, ValueError, RuntimeError, TypeError, AttributeError) as error:
        raise InputError(f"'{path.name}' is damaged, or is no OMX file: {error}") from error


def read_omx(path: Path, matrix: str | None, lookup: str | None) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Blocks of a matrix: the ids of some rows, the ids of all columns, and the values, which are NaN where missing."""
    with _opened(path) as file:
        name = choose("SHEET", matrix, file.list_matrices(), f"matrices of '{path.name}'")
        data = file[name]
        if data.ndim != 2 or data.dtype.kind not in "iufb" or not data.size:
            raise InputError(f"'{path.name}': '{name}' is not a matrix of numbers.")
        height, width = data.shape
        if height * width > MAX_PAIRS or max(height, width) > _MAX_ZONES:
            raise InputError(
                f"'{path.name}': '{name}' has {height:,} by {width:,} cells, and the limit is {MAX_PAIRS:,} cells and "
                f"{_MAX_ZONES:,} zones. Merge zones, or cut out a region, in the program that wrote it."
            )
        if data.chunks and data.chunks[0] * data.chunks[1] > MAX_CELLS:
            raise InputError(
                f"'{path.name}': '{name}' is packed in pieces of more than {MAX_CELLS:,} cells, which take too much "
                "memory to unpack. Save it again with smaller chunks."
            )
        log(f"Reading the matrix '{name}', {height:,} by {width:,}.")
        rows, columns = _ids(file, path, lookup, height, width)
        missing = data.attrs.get("NA", np.nan)
        chunk_height = data.chunks[0] if data.chunks else 1  # A chunk is unpacked whole, so read all its rows at once.
        step = max(1, _CELLS_PER_READ // width, min(chunk_height, _MAX_CELLS_PER_READ // width))
        for start in range(0, height, step):
            checkpoint(start / height)
            block = data[start : start + step]
            yield rows[start : start + step], columns, np.where(block == missing, np.nan, block.astype(float))


def _ids(file: Any, path: Path, lookup: str | None, height: int, width: int) -> list[np.ndarray]:
    """The ids of the rows and of the columns, each from the one lookup that fits that axis.

    A lookup fits by its length, and by its attribute DIM if it has one, or by its place in ``rows;columns``.
    """
    names = file.list_mappings()
    if lookup is not None:
        names = [choose("LOOKUP", each.strip(), names, f"lookups of '{path.name}'") for each in lookup.split(";")]
    ids = []
    for axis, (noun, size) in enumerate((("rows", height), ("columns", width))):
        fitting = [name for name in names if file.lookup[name].shape == (size,)]
        if lookup is not None and len(names) == 2:
            fitting = [name for name in fitting if name == names[axis]]
        else:
            fitting = [name for name in fitting if int(file.lookup[name].attrs.get("DIM", axis)) == axis]
        if len(fitting) > 1:
            raise InputError(f"'{path.name}' has several lookups: {listing(fitting)}. Name that of the ids in LOOKUP.")
        if not fitting:
            log(f"No lookup names the {noun}, so they are numbered from 1.")
            ids.append(np.arange(1, size + 1))
            continue
        entries = file.map_entries(fitting[0])
        values = np.array([each.decode() if isinstance(each, bytes) else each for each in entries])
        if len(np.unique(values)) < size:
            raise InputError(f"'{path.name}': the lookup '{fitting[0]}' repeats values, so it holds no ids.")
        ids.append(values.astype(np.int64) if values.dtype.kind == "f" and not (values % 1).any() else values)
    return ids


class _DeferringFile(io.FileIO):
    """A file that keeps a failure to write for ``check``. HDF5 crashes the process when it closes a file after one."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        with self._deferred():
            while rest:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._deferred():
            super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self.error:
            raise self.error

    @contextmanager
    def _deferred(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error


def write_omx(path: Path, name: str, rows: np.ndarray, columns: np.ndarray, blocks: Iterator[np.ndarray]) -> None:
    """Write a matrix from runs of its rows. Its lookup is ``zone``, or else ``origin`` and ``destination``."""
    with _DeferringFile(path, "w+") as disk, load_openmatrix().open_file(disk, "w") as file:
        shape = len(rows), len(columns)
        chunks = min(shape[0], max(1, _CELLS_PER_CHUNK // shape[1])), shape[1]
        title = "_" if name == "." else name.replace("/", "_")  # In HDF5 both would be a path.
        data = file.create_matrix(title, shape=shape, dtype=np.float64, chunks=chunks)
        start = 0
        for block in blocks:
            data[start : start + len(block)] = block
            start += len(block)
            disk.check()
        if np.array_equal(rows, columns):
            file.create_mapping("zone", _entries(rows))
        else:
            for axis, (title, ids) in enumerate((("origin", rows), ("destination", columns))):
                file.create_mapping(title, _entries(ids)).attrs["DIM"] = axis
    disk.check()


def _entries(ids: np.ndarray) -> np.ndarray:
    """Transport models want zone numbers, so text becomes a number wherever that loses nothing."""
    texts = [str(each) for each in ids.tolist()]
    if all(text.isdecimal() and len(text) < 10 and text == str(int(text)) for text in texts):
        return np.array(texts).astype(np.int32)
    return np.array([text.encode() for text in texts])
