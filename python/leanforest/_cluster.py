"""An executor for `run_tasks` on a Dask cluster."""

import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker, get_worker, wait

from leanforest._runner import default_threads

# How often to look for workers that have come or gone, and how long to go on without any.
_POLL_SECONDS = 0.5
_NO_WORKER_SECONDS = 120
# A task that has lost its worker this often is likely to be the cause.
_MAX_LOSSES = 4


class _Parcel:
    """Shared data, opaque to Dask, which would take containers apart and misalign arrays."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled, self._content = pickled, None

    def open(self) -> Any:
        """Every task on a worker gets the same object, and with it what the last one encoded."""
        if self._pickled:
            self._content, self._pickled = pickle.loads(self._pickled), b""
        return self._content

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._pickled or cloudpickle.dumps(self._content),)


def _run_task(parcel: _Parcel, task: bytes) -> Any:
    function, item = pickle.loads(task)
    with default_threads(get_worker().state.nthreads):
        return function(parcel.open(), item)


class Cluster:
    """Gives each worker its own copy of the shared data, and one task at a time.

    Dask's memory manager drops the replicas of a broadcast, which then travel again, and Dask
    cannot recompute scattered data. So tasks are dealt here, and again if their worker is lost.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._pickled = b""
        self._copies: dict[str, Future] = {}
        self._refusals: Counter[str] = Counter()

    @property
    def n_workers(self) -> int:
        return len(self._workers())

    def close(self) -> None:
        """Free the workers' copies."""
        for copy in self._copies.values():
            copy.release()
        self._pickled, self._copies = b"", {}

    def __call__(
        self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]
    ) -> Iterator[Any]:
        self.close()
        self._pickled = cloudpickle.dumps(shared)
        waiting, n_yielded = deque(range(len(items))), 0
        running: dict[str, tuple[int, Future]] = {}
        results: dict[int, Any] = {}
        losses: Counter[int] = Counter()

        def deal_again(index: int, worker: str) -> None:
            self._copies.pop(worker, None)
            losses[index] += 1
            if losses[index] == _MAX_LOSSES:
                raise RuntimeError(
                    f"One task lost its worker {_MAX_LOSSES} times, last {worker}. The workers may "
                    "have too little memory for the data; see their logs."
                )
            waiting.appendleft(index)

        try:
            while n_yielded < len(items):
                workers = self._workers()
                for worker, (index, future) in list(running.items()):
                    if future.done() or worker not in workers:
                        del running[worker]
                        if found := _result(future):
                            results[index] = found[0]
                        else:
                            deal_again(index, worker)
                for worker in [each for each in workers if each not in running][: len(waiting)]:
                    index = waiting.popleft()
                    task = cloudpickle.dumps((function, items[index]))
                    try:
                        running[worker] = index, self._submit(worker, task)
                    except CancelledError:
                        deal_again(index, worker)
                    except (OSError, KeyError):  # the worker is paused, or has just gone
                        self._refusals[worker] += 1
                        waiting.appendleft(index)
                while n_yielded in results:
                    yield results.pop(n_yielded)
                    n_yielded += 1
                if running:
                    with self._client.as_current(), suppress(TimeoutError, CancelledError):
                        futures = [future for _, future in running.values()]
                        wait(futures, _POLL_SECONDS, "FIRST_COMPLETED")
        finally:
            for _, future in running.values():
                future.release()

    def _workers(self) -> list[str]:
        while not (workers := list(self._client.nthreads())):
            self._client.wait_for_workers(1, _NO_WORKER_SECONDS)
        if willing := [worker for worker in workers if self._refusals[worker] < _MAX_LOSSES]:
            return willing
        raise RuntimeError("No worker accepts the data. They may be out of memory; see their logs.")

    def _submit(self, worker: str, task: bytes) -> Future:
        if worker not in self._copies:
            parcel = _Parcel(self._pickled)
            self._copies[worker] = self._client.scatter(parcel, [worker], hash=False, timeout=2)
        return self._client.submit(
            _run_task, self._copies[worker], task, workers=[worker], pure=False
        )


def _result(future: Future) -> list[Any]:
    """Return the result in a list, which is empty if it was lost. A task's own error is raised."""
    try:
        if future.status == "error":
            future.result()
        # A worker can die between finishing and handing over, and its data is then lost too.
        return [future.result()] if future.status == "finished" else []
    except (CancelledError, KilledWorker):
        return []
    finally:
        future.release()
