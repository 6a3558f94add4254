"""Progress, cancellation, the log and threads, for whoever runs the core.

A caller wraps its work in ``with monitored(Monitor(...))``. Code in the core needs no argument for any of it: it calls
``checkpoint``, ``log``, ``steps`` and ``parallel``, which do the right thing with no monitor too.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from queue import SimpleQueue
from threading import Event
from typing import TypeVar

from .blas import single_threaded
from .errors import CancelledError

T = TypeVar("T")
R = TypeVar("R")

_LONG_JOB = 16  # items


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Monitor:
    """The caller's side of a run, for use with ``monitored``.

    Parameters
    ----------
    progress : callable
        Gets the finished fraction of the run, which never falls.
    cancelled : callable
        Is asked often. Once it returns true, the run raises ``CancelledError``.
    log : callable
        Gets each line of the log.
    threads : int
        How many threads share a pass over the data. The default is one for each core. With more than one, a few
        independent fits may also run side by side.

    Examples
    --------
    >>> from flowsim.core.runtime import Monitor
    >>> Monitor(log=print, threads=1).log("Fitting gravity")
    Fitting gravity
    """

    progress: Callable[[float], object] = lambda fraction: None
    cancelled: Callable[[], bool] = lambda: False
    log: Callable[[str], object] = lambda text: None
    threads: int = field(default_factory=_cores)
    done: float = field(default=0.0, init=False)


@dataclass(frozen=True)
class _Scope:
    monitor: Monitor
    threads: int
    start: float = 0.0
    width: float = 1.0
    logs: bool = True


_scope: ContextVar[_Scope] = ContextVar("flowsim_scope", default=_Scope(Monitor(), _cores()))  # noqa: B039


@contextmanager
def _within(scope: _Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


@contextmanager
def monitored(monitor: Monitor) -> Iterator[None]:
    """Report the enclosed work to a monitor, and run it on that monitor's number of threads.

    Parameters
    ----------
    monitor : Monitor
        Receives the progress and the log, and may cancel.

    Yields
    ------
    None

    Examples
    --------
    >>> from flowsim.core import FlowData, compare
    >>> from flowsim.core.runtime import Monitor, monitored
    >>> from flowsim.core.sample import sample
    >>> data = FlowData(**sample().inputs())
    >>> with monitored(Monitor(log=print)):
    ...     result = compare(data, models=["gravity"])
    Fitting Gravity model (gravity), Average flow (mean), Last observed flows (persistence)
    Scoring
    """
    monitor.done = 0.0
    with _within(_Scope(monitor, max(1, monitor.threads))):
        yield


def threads() -> int:
    """How many threads the calling code may use: 1 inside ``parallel``."""
    return _scope.get().threads


def log(text: str) -> None:
    """Tell the user what is going on."""
    if (scope := _scope.get()).logs:
        scope.monitor.log(text)


@contextmanager
def quiet() -> Iterator[None]:
    """Keep the enclosed work out of the log, which it would only fill with repeats."""
    with _within(replace(_scope.get(), logs=False)):
        yield


def checkpoint(fraction: float | None = None) -> None:
    """Raise ``CancelledError`` if the user asked to stop, and report the finished ``fraction`` of the current stage."""
    scope = _scope.get()
    monitor = scope.monitor
    if monitor.cancelled():
        raise CancelledError
    if fraction is not None:
        done = scope.start + scope.width * min(fraction, 1.0)
        if done > monitor.done:
            monitor.done = done
            monitor.progress(done)


@contextmanager
def stage(start: float, end: float, text: str = "") -> Iterator[None]:
    """Give the enclosed work the part from ``start`` to ``end`` of the current stage's progress."""
    if text:
        log(text)
    checkpoint(start)
    scope = _scope.get()
    with _within(replace(scope, start=scope.start + scope.width * start, width=scope.width * (end - start))):
        yield
    checkpoint(end)


@contextmanager
def steps(*weights: float) -> Iterator[Callable[[], None]]:
    """Share the current stage's progress among consecutive steps, in proportion to the time that each usually takes.

    The first step starts at once, and each call of the function that is given starts the next::

        with steps(3, 1) as next_step:
            fit()
            next_step()
            score()
    """
    bounds = pairwise(end / sum(weights) for end in accumulate(weights, initial=0))
    with ExitStack() as current:

        def next_step() -> None:
            current.close()
            current.enter_context(stage(*next(bounds)))

        next_step()
        yield next_step


def in_steps(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """``work(item)`` for one item after another, each with an equal share of the current stage's progress."""
    results = []
    for index, item in enumerate(items):
        with stage(index / len(items), (index + 1) / len(items)):
            results.append(work(item))
    return results


def parallel(work: Callable[[T], R], items: Sequence[T], *, progress: bool = False) -> Iterator[R]:
    """Yield ``work(item)`` in order, computed on threads, a few items ahead.

    With ``progress`` the items fill the current stage. Leave it off for one pass among many.
    """
    scope = _scope.get()
    workers = min(scope.threads, len(items))
    inner = replace(scope, width=0.0, threads=max(1, scope.threads // max(workers, 1)))

    def run(item: T) -> R:
        with _within(inner):
            checkpoint()
            return work(item)

    def results() -> Iterator[R]:
        if workers <= 1:
            yield from map(run, items)
            return
        # Finding the BLAS library takes longer than a short job would gain.
        with single_threaded() if len(items) >= _LONG_JOB else nullcontext(), ThreadPoolExecutor(workers) as pool:
            pending: deque[Future[R]] = deque()
            for item in items:
                pending.append(pool.submit(copy_context().run, run, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    for count, result in enumerate(results(), 1):
        checkpoint(count / len(items) if progress else None)
        yield result


def ahead(items: Iterator[T]) -> Iterator[T]:
    """``items``, none of them None, each made while the one before is in use, if there is a second thread for that."""
    if threads() == 1:
        yield from items
        return
    following: Callable[[], T | None] = partial(copy_context().run, next, items, None)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(following)
        while (item := coming.result()) is not None:
            coming = pool.submit(following)
            yield item


@contextmanager
def in_background(work: Callable[[], R], *, wanted: bool = True) -> Iterator[Callable[[], R]]:
    """Start ``work`` on a thread of its own, and give a function that waits for its result, to be called once.

    Its progress, its log and any error come out of that call, just as if the work were done there. So it is, unless a
    thread is ``wanted`` and there is one to spare. Work that is unfinished at the end of the block is cancelled.
    """
    scope = _scope.get()
    if not wanted or scope.threads == 1:
        yield work
        return
    reports: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
    abandoned = Event()
    monitor = Monitor(
        progress=lambda fraction: reports.put(partial(checkpoint, fraction)),
        cancelled=lambda: abandoned.is_set() or scope.monitor.cancelled(),
        log=lambda text: reports.put(partial(log, text)),
        threads=scope.threads,
    )

    def result() -> R:
        for report in iter(reports.get, None):
            report()
        return future.result()

    with single_threaded(), ThreadPoolExecutor(1) as pool:
        future = pool.submit(copy_context().run, monitored(monitor)(work))
        future.add_done_callback(lambda _: reports.put(None))
        try:
            yield result
        finally:
            abandoned.set()


def distributed(work: Callable[[T], R], items: Sequence[T], *, threaded: bool = False) -> list[R]:
    """Run independent jobs (folds, grid points, stixels) wherever ``joblib.parallel_config`` sends them.

    With no backend chosen, as inside QGIS, they run here: one after another with every thread each, or, if they are
    many and small (``threaded``), through ``parallel``. ``work`` and ``items`` must be picklable.
    """
    joblib = sys.modules.get("joblib")  # Whoever chose a backend has imported it.
    if joblib is not None and len(items) > 1:
        backend = joblib.parallel.get_active_backend()[0]
        if not isinstance(backend, joblib.parallel.ThreadingBackend) and joblib.effective_n_jobs(None) > 1:
            return list(joblib.Parallel()(joblib.delayed(work)(item) for item in items))
    return list(parallel(work, items, progress=True)) if threaded else in_steps(work, items)
