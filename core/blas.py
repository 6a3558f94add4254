"""Keeps the linear algebra library to one thread where more would cost time.

Its threads keep spinning after each call. So they crowd out ours, and slow down work that makes many small calls.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

MIN_THREADED_ENTRIES = 4_000_000  # On smaller matrices, each call is over before threads have paid for themselves.

# The limit holds for the whole process, so the first to come sets it and the last to go lifts it.
_lock, _limit = Lock(), ExitStack()
_users = 0


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (It may bring a library of its own, and only loaded ones are found.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS for the enclosed work. Without threadpoolctl, which a QGIS may lack, large runs are only slower."""
    global _users  # noqa: PLW0603
    with _lock:
        if not _users and find_spec("threadpoolctl") is not None:
            _limit.enter_context(_libraries().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def threads_if_large(entries: int) -> AbstractContextManager[None]:
    """``single_threaded``, unless the enclosed work is on matrices of so many ``entries`` that threads pay."""
    return single_threaded() if entries < MIN_THREADED_ENTRIES else nullcontext()
