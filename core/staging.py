"""Writing a file aside and then putting it in place, so that a failure leaves the earlier file as it was.

One file is written with ``staged_file``. Several that must arrive together each get a ``Stage``, and are ``placed``.

A stage is a hidden folder beside the destination, so that the move is a rename. It does not come from ``tempfile``,
which on Windows retries without end in a folder that cannot be written, and keeps files private to their author.
"""

from __future__ import annotations

import errno
import os
import platform
import re
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

_STAGE_NAME = re.compile(r"\.flowsim-[0-9a-f]{12}")
# In a stage: the file that its run keeps locked, the folder of new files, and the folder of those that they replace.
_LOCK, _NEW, _EARLIER = "lock", "new", "earlier"
_ABANDONED_SECONDS = 7 * 24 * 3600
_PROBE_BYTES = 1 << 14  # more than a block of the disk, so that it cannot fit in the rest of a file's last one
_LITTLE_ROOM = 100e6  # bytes
_SHARING_VIOLATION = 32  # Windows' error for a file that another program has open
_NO_ROOM = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk is full, as far as your quota goes",
    errno.EFBIG: "the disk is full, or allows no file of this size",
}


@dataclass(frozen=True)
class Stage:
    """Where the new version of ``destination`` is written, with any other files that belong to it.

    ``companions`` are files that belong to the earlier version, such as a Shapefile's index, and go when it does.
    ``subject`` opens an error's message.
    """

    destination: Path
    folder: Path
    subject: str
    companions: Sequence[Path] = ()

    @property
    def file(self) -> Path:
        """The path to write to, which has the destination's name."""
        return self.folder / _NEW / self.destination.name

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Enclose the writing. It ends in an ``InputError`` unless all that was written has reached the disk."""
        with explained(self.subject, self.destination):
            try:
                yield
            except OSError:
                self._flush()  # A library's error seldom says that the disk is full. This one would.
                raise
            self._flush()

    def _flush(self) -> None:
        for path in filter(Path.is_file, self.file.parent.rglob("*")):
            check_complete(path)


def check_complete(path: Path) -> None:
    """Raise ``OSError`` if a file that was just written may have been cut short, and else flush it to the disk.

    Many libraries ignore a write that fails. A file that ran out of room cannot grow, so that is what is tried.
    """
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(os.urandom(_PROBE_BYTES))  # Zeros would take no room on a disk that compresses.
            file.flush()
            os.fsync(file.fileno())
    finally:
        os.truncate(path, size)


@contextmanager
def staged_file(path: str | os.PathLike[str], subject: str) -> Iterator[Path]:
    """The path to write to in place of ``path``. The file takes its place if the enclosed code succeeds."""
    destination = Path(path).expanduser().resolve()
    if destination.parent.name == _NEW and _STAGE_NAME.fullmatch(destination.parent.parent.name):
        yield destination  # The caller has staged it already.
        return
    check_destination(destination, subject)
    check_not_open([destination], subject)
    with open_stage(destination, subject) as stage:
        with stage.writing():
            yield stage.file
        with explained(subject, destination):
            _keep_permissions(destination, stage.file)
            stage.file.replace(destination)


def check_destination(path: Path, subject: str, companions: Sequence[Path] = ()) -> None:
    """Refuse a path that cannot be written, or whose earlier file or ``companions`` cannot be replaced."""
    with explained(subject, path):
        if not path.parent.is_dir():
            raise OSError(f"the folder {path.parent} does not exist. Create it, or choose another")
        with open_stage(path, subject) as stage:
            stage.file.touch()
        for file in filter(Path.exists, (path, *companions)):
            if not file.is_file():
                raise OSError(f"{file.name} is not a file, and cannot be replaced. Choose another name")
            if not os.access(file, os.W_OK):
                raise OSError(f"{file.name} is read-only. Allow changes to it, or choose another name")


def check_not_open(files: Sequence[Path], subject: str) -> None:
    """Refuse files that cannot be replaced because a program has them open, as happens on Windows.

    Opening such a file may well succeed. Renaming it to its own name does not, and otherwise changes nothing.
    """
    for file in filter(Path.exists, files):
        with explained(subject, file):
            file.rename(file)


@contextmanager
def open_stage(destination: Path, subject: str, companions: Sequence[Path] = ()) -> Iterator[Stage]:
    """A new stage, which is removed afterwards. Those that killed runs have left beside it are removed first."""
    folder = destination.parent / f".flowsim-{uuid.uuid4().hex[:12]}"
    with ExitStack() as stack:
        with explained(subject, destination):
            _clear_abandoned(destination.parent)
            folder.mkdir()
            stack.callback(_remove, folder)
            lock = stack.enter_context((folder / _LOCK).open("wb", buffering=0))
            if _try_lock(lock):
                lock.write(_computer())
            (folder / _NEW).mkdir()
        yield Stage(destination, folder, subject, companions)


@contextmanager
def placed(stages: Sequence[Stage]) -> Iterator[None]:
    """Put the files of ``stages`` in place. If one cannot be, or the enclosed code fails, put the earlier ones back."""
    with ExitStack() as undo:
        for stage in stages:
            with explained(stage.subject, stage.destination):
                moves = {new: stage.destination.with_name(new.name) for new in stage.file.parent.iterdir()}
                earlier = stage.folder / _EARLIER
                earlier.mkdir()
                for old in filter(Path.is_file, (*moves.values(), *stage.companions)):
                    _keep_permissions(old, stage.file.with_name(old.name))
                    old.replace(earlier / old.name)
                    undo.callback((earlier / old.name).replace, old)
                for new, destination in moves.items():
                    new.replace(destination)
                    undo.callback(destination.replace, new)
        yield
        undo.pop_all()


@contextmanager
def explained(subject: str, where: Path | str) -> Iterator[None]:
    """Turn a failure to write into an ``InputError`` that gives its cause."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{subject} could not be written to {where}: {_cause(error, where)}.") from error


def _cause(error: OSError, where: Path | str) -> str:
    if error.errno in _NO_ROOM:
        return f"{_NO_ROOM[error.errno]}. Make room, or choose another folder"
    if getattr(error, "winerror", None) == _SHARING_VIOLATION:
        return "it is open in QGIS or another program. Remove its layer or close it there, or choose another name"
    cause = (error.strerror or str(error)).strip().rstrip(".")
    if isinstance(error, PermissionError):
        return f"{cause}. Choose a folder that you may write to, and close the file if a program has it open"
    with suppress(OSError):
        # A library that gives up may delete what it wrote, so that some room is free again.
        if isinstance(where, Path) and (free := shutil.disk_usage(where.parent).free) < _LITTLE_ROOM:
            return f"{cause}. The disk is full or nearly so, with {free / 1e6:.1f} MB free"
    return cause


def _keep_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):  # One of them may not exist, and some disks have no permissions.
        shutil.copymode(old, new)


def _remove(folder: Path) -> None:
    """Delete a stage, unless its files were only partly moved: it then has the only copy of an earlier file."""
    if not (any(folder.glob(f"{_EARLIER}/*")) and any(folder.glob(f"{_NEW}/*"))):
        shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    for folder in parent.glob(".flowsim-*"):
        with suppress(OSError):  # It may be another user's, or another run may be clearing it.
            if _STAGE_NAME.fullmatch(folder.name) and folder.is_dir() and _is_abandoned(folder):
                _remove(folder)  # This follows no link.


def _is_abandoned(folder: Path) -> bool:
    """Whether the run that made a stage has ended. The system releases a lock when its process ends, however that is.

    A lock may not reach other computers that share the folder, and some disks have none. Only age can then tell.
    """
    if (folder / _LOCK).exists():
        with (folder / _LOCK).open("r+b", buffering=0) as lock:
            # The name is written once the lock is held. Taking the lock before that would rob a run that is starting.
            if os.fstat(lock.fileno()).st_size:
                if not _try_lock(lock):
                    return False
                if lock.read() == _computer():
                    return True
    last_change = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
    return time.time() - last_change > _ABANDONED_SECONDS


def _computer() -> bytes:
    return f"FlowSim on {platform.node()}".encode(errors="replace")


def _try_lock(file: BinaryIO) -> bool:
    """Lock a file until it is closed. Unlike ``lockf``, these locks also keep out other threads of this process."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
