"""An executor for `run_each` on a Dask cluster, which alone decides where and when tasks run."""

import pickle
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
from distributed import Client, Future, Worker, get_client, get_worker

from leanforest._base.executor import using_executor
from leanforest._base.runner import default_threads
from leanforest._compat import dask_worker_threads

# Work is divided for this many workers while a cluster has none yet.
_EXPECTED_WORKERS = 8
_POLL_SECONDS = 1.0

_turns: WeakKeyDictionary[Worker, Lock] = WeakKeyDictionary()


class _SharedData:
    """Shared data, opaque to Dask, which would take containers apart and misalign arrays."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled, self._content = pickled, None

    def open(self) -> Any:
        """Every task on a worker gets the same object, and with it what the last one encoded."""
        if pickled := self._pickled:
            self._content, self._pickled = pickle.loads(pickled), b""
        return self._content

    def __reduce__(self) -> tuple[Any, ...]:
        return _SharedData, (self._pickled or cloudpickle.dumps(self._content),)


def _run_task(data: _SharedData, call: bytes) -> Any:
    """A worker's tasks take turns, since each uses all its threads and may copy the rows."""
    function, item = pickle.loads(call)
    with _turns.setdefault(get_worker(), Lock()), default_threads(dask_worker_threads()):
        return function(data.open(), item)


class Cluster:
    """The shared data is a task too: it needs no worker yet, and Dask can make it again if lost."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._keys: set[Hashable] = set()

    @property
    def n_workers(self) -> int:
        return len(self._client.nthreads()) or _EXPECTED_WORKERS

    def __call__(
        self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]
    ) -> Iterator[Any]:
        calls = [cloudpickle.dumps((function, item)) for item in items]
        pending = dict(enumerate(self._submit(shared, calls)))
        try:
            for index in range(len(calls)):
                while not _ends_soon(pending[index]):
                    if self._are_stranded(list(pending.values())):
                        left = [at for at, future in pending.items() if not future.done()]
                        again = self._submit(shared, [calls[at] for at in left])
                        pending.update(zip(left, again, strict=True))
                yield pending[index].result()
                del pending[index]
        finally:
            for future in pending.values():
                future.release()

    def _submit(self, shared: Any, calls: list[bytes]) -> list[Future]:
        # Dask deals out tasks without inputs evenly, and runs any other where an input is. With
        # the data as their only input, all calls would crowd on the one worker that made it.
        dealt = self._client.map(bytes, calls, pure=False) if len(calls) > 1 else []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            data = self._client.submit(_SharedData, cloudpickle.dumps(shared), pure=False)
        futures = self._client.map(_run_task, [data] * len(calls), dealt or calls, pure=False)
        self._keys = {data.key} | {future.key for future in dealt + futures}
        return futures

    def _are_stranded(self, futures: list[Future]) -> bool:
        """Whether none is running, and a paused worker holds one, which Dask never takes back."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        paused = [address for address, worker in workers.items() if worker["status"] == "paused"]
        held = self._client.processing(paused).values() if paused else ()
        return any(map(self._keys.intersection, held)) and not self._client.call_stack(futures)


def _ends_soon(future: Future) -> bool:
    with suppress(TimeoutError):
        future.exception(_POLL_SECONDS)
    return future.done()


@contextmanager
def running_on(client: Client | None) -> Iterator[None]:
    """Run every `run_each` within the block on this client's cluster, or the current one."""
    if client is None:
        try:
            client = get_client()
        except ValueError:
            raise ValueError(
                "There is no Dask client. Start one, as with distributed.Client(), or pass client."
            ) from None
    if not isinstance(client, Client):
        raise TypeError(f"client must be a distributed.Client, but is a {type(client).__name__}.")
    if client.asynchronous or client.status != "running":
        raise ValueError("client must be running, and must not be asynchronous.")
    with using_executor(Cluster(client)):
        yield
