"""The ``.flowsim`` file: a ZIP of JSON and arrays that holds any tree of ``Stored`` objects.

``flowsim.json`` names the format and its version, and gives the SHA-256 of ``model.json``. That lists the objects, each
once and after those it refers to. Arrays are ``arrays/<SHA-256>.npy``, so that equal ones are stored once and any
change to the file shows. Loading sets attributes on the classes in ``kinds``. Nothing in a file is called or unpickled.
"""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..errors import InputError
from ..options import MAX_MODEL_BYTES, MAX_MODEL_JSON_BYTES, MAX_MODEL_PARTS
from ..runtime import checkpoint
from ..staging import staged_file
from ..stored import Stored
from . import upgrade
from .values import Encoder, decode, digest_of, restore

HEADER, OBJECTS = "flowsim.json", "model.json"
_HEADER_BYTES = 1 << 16
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,  # a seek to an offset that is not in the file
    RuntimeError,  # encryption, unknown ZIP features, nesting without end
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
)


def check(root: Stored) -> None:
    """Refuse what no model file can hold."""
    Encoder().value(root)


def write(root: Stored, path: str | os.PathLike[str]) -> None:
    """Save ``root`` and all that it holds. A file already at ``path`` stays as it was unless this succeeds."""
    encoder = Encoder()
    encoder.value(root)
    objects = json.dumps(encoder.objects, allow_nan=False, separators=(",", ":")).encode()
    header = {"format": "flowsim", "version": upgrade.VERSION, "sha256": hashlib.sha256(objects).hexdigest()}
    size = len(objects) + sum(array.nbytes + 256 for array in encoder.arrays.values())
    if excess := _excess(size, len(objects), len(encoder.arrays) + 2):
        raise InputError(
            f"The model cannot be saved: {excess}. Use fewer periods (FIRST_PERIOD), a shorter cost table or a smaller "
            "model."
        )
    with (
        staged_file(path, "The model") as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, text in ((HEADER, json.dumps(header).encode()), (OBJECTS, objects)):
            with archive.open(name, "w") as member:
                member.write(text)
        for digest, array in encoder.arrays.items():
            checkpoint()
            with archive.open(f"arrays/{digest}.npy", "w") as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(path: str | os.PathLike[str]) -> Stored:
    """The object that ``write`` saved."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"The model file '{path}' does not exist. Give the file that was written as MODEL.")
    try:
        _refuse_excess(path, path.stat().st_size, 0, 0)
        with zipfile.ZipFile(path) as archive:
            version, objects = _objects(archive, path)
            records = decode(objects, partial(_read_array, archive))
        root = records[-1]
        upgrade.upgrade(records, version)
        return restore(root)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"The model file '{path}' cannot be read: {error.strerror}.") from error
    except MemoryError as error:
        raise InputError(f"The model file '{path.name}' does not fit in this computer's memory.") from error
    except _DAMAGE as error:
        raise InputError(
            f"'{path.name}' is not a FlowSim model, or is damaged or incomplete ({str(error)[:200]}). Copy it again, "
            "or fit and save the model again."
        ) from error


def _excess(size: int, text: int, parts: int) -> str:
    if size > MAX_MODEL_BYTES:
        return f"it unpacks to {size / 1e6:,.0f} MB or more, and the limit is {MAX_MODEL_BYTES / 1e6:,.0f} MB"
    if text > MAX_MODEL_JSON_BYTES:
        return f"it has {text / 1e6:,.0f} MB of JSON, and the limit is {MAX_MODEL_JSON_BYTES / 1e6:,.0f} MB"
    return f"it has {parts:,} parts, and the limit is {MAX_MODEL_PARTS:,}" if parts > MAX_MODEL_PARTS else ""


def _refuse_excess(path: Path, size: int, text: int, parts: int) -> None:
    if excess := _excess(size, text, parts):
        raise InputError(
            f"The model file '{path.name}' is too large: {excess}. FlowSim writes no such file; save the model again."
        )


def _objects(archive: zipfile.ZipFile, path: Path) -> tuple[int, list[dict[str, Any]]]:
    """The format's version and the list of objects, once the size and the checksum have been checked."""
    members = archive.infolist()
    text = sum(member.file_size for member in members if member.filename == OBJECTS)
    _refuse_excess(path, sum(member.file_size for member in members), text, len(members))
    # Other methods inflate without bound, whatever size the archive declares.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("unknown compression")
    header = json.loads(_bytes(archive, HEADER, _HEADER_BYTES))
    if header["format"] != "flowsim":
        raise ValueError("another format")
    if header["version"] > upgrade.VERSION:
        raise InputError(
            f"'{path.name}' was saved by a newer FlowSim: it has format version {header['version']}, and this one "
            f"reads up to {upgrade.VERSION}. Update FlowSim."
        )
    objects = _bytes(archive, OBJECTS, text)
    if hashlib.sha256(objects).hexdigest() != header["sha256"]:
        raise ValueError(f"{OBJECTS} was changed")
    return header["version"], list(json.loads(objects))


def _bytes(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    with archive.open(name) as member:
        return member.read(limit)


def _read_array(archive: zipfile.ZipFile, digest: str) -> np.ndarray:
    checkpoint()
    info = archive.getinfo(f"arrays/{digest}.npy")
    with archive.open(info) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if member.tell() + math.prod(shape) * dtype.itemsize != info.file_size:
            raise ValueError("an array of the wrong size")
        member.seek(0, io.SEEK_SET)
        array = npy.read_array(member, allow_pickle=False)
    if digest_of(array) != digest:
        raise ValueError("an array was changed")
    return np.asarray(array)
