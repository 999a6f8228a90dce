"""Linear algebra whose result does not depend on the number of threads.

BLAS divides a sum differently for each number of its own threads. So it gets one, and our threads
take pieces of work whose bounds depend on the data alone.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

from leanforest._base.runner import mark_as_one_of_many, thread_count


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(ContextDecorator):
    """The limit holds for the whole process, so the last caller to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = _blas().limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    """`map`, with one item under way for each thread, which bounds memory and Ctrl-C's wait."""
    if (n_threads := min(thread_count(n_jobs), len(items))) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads, initializer=mark_as_one_of_many) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
