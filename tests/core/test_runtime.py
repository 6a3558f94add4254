"""Progress, Cancel and threads."""

from threading import get_ident

import pytest

from flowsim.core.errors import CancelledError
from flowsim.core.runtime import (
    Monitor,
    checkpoint,
    in_background,
    in_steps,
    log,
    monitored,
    parallel,
    stage,
    steps,
    threads,
)


def test_steps_share_the_progress_by_weight_and_nest():
    progress = []
    with monitored(Monitor(progress.append)), steps(2, 1, 1) as next_step:
        assert in_steps(str, [1, 2]) == ["1", "2"]
        next_step()
        checkpoint(0.5)
        next_step()
    assert progress == [0.25, 0.5, 0.625, 0.75, 1]


def test_a_monitor_serves_a_second_run():
    progress = []
    monitor = Monitor(progress.append)
    for _ in range(2):
        with monitored(monitor), stage(0.5, 1):
            checkpoint(0.5)
    assert progress == [0.5, 0.75, 1] * 2


def test_threads_keep_the_order_share_the_cores_and_stop_on_cancel():
    started = []
    with monitored(Monitor(threads=4)):
        assert list(parallel(lambda item: (item, threads()), range(20))) == [(item, 1) for item in range(20)]
        assert list(parallel(lambda _: threads(), range(2))) == [2, 2]
    with monitored(Monitor(cancelled=lambda: len(started) > 3, threads=2)), pytest.raises(CancelledError):
        list(parallel(started.append, range(1000)))
    assert len(started) < 10


@pytest.mark.parametrize("count", [1, 2])
def test_work_in_the_background_reports_where_it_is_waited_for(count):
    def work():
        log("work")
        checkpoint(0.5)
        return get_ident()

    heard = []
    with monitored(Monitor(heard.append, log=heard.append, threads=count)), in_background(work) as result:
        log("meanwhile")
        with stage(0.5, 1):
            assert (result() == get_ident()) == (count == 1)
    assert heard == ["meanwhile", 0.5, "work", 0.75, 1]


def test_an_error_on_either_side_ends_work_in_the_background():
    def endless():
        while True:
            checkpoint()

    with monitored(Monitor(threads=2)):
        with pytest.raises(ZeroDivisionError), in_background(lambda: 1 / 0) as result:
            result()
        with pytest.raises(KeyError), in_background(endless):
            raise KeyError
