"""The limit on the threads of linear algebra."""

import pytest

from flowsim.core.blas import MIN_THREADED_ENTRIES, single_threaded, threads_if_large

threadpoolctl = pytest.importorskip("threadpoolctl")


def blas_threads():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}


def test_only_small_work_is_kept_to_one_thread_and_the_limit_ends_with_its_last_user():
    with single_threaded():  # This loads scipy's library too.
        if not blas_threads():
            pytest.skip("numpy has no BLAS library with threads")
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        with threads_if_large(MIN_THREADED_ENTRIES):
            assert blas_threads() == before
        with threads_if_large(MIN_THREADED_ENTRIES - 1):
            with single_threaded():
                assert blas_threads() == {1}
            assert blas_threads() == {1}
        assert blas_threads() == before
