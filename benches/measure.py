"""Timing and peak memory of one contestant, in a process of its own."""

import ctypes
import gc
import math
import multiprocessing
import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

MAX_REPEATS = 5
# A peer that approximates counts only if its error is at most this many times ours.
EQUAL_ERROR = 1.02


@dataclass
class Result:
    seconds: float
    predict_seconds: float | None = None
    error: float | None = None
    peak_bytes: int | None = None
    repeats: int = 1
    notes: list[str] = field(default_factory=list)
    one_row_seconds: float | None = None
    approximate: bool = False
    # Whether the time was worked out from a part of the job.
    estimated: bool = False

    def scaled(self, done: float, total: float, unit: str) -> "Result":
        """The times of a whole job, from those of the part that was done."""
        if done >= total:
            return self
        return replace(
            self,
            seconds=self.seconds * total / done,
            predict_seconds=self.predict_seconds and self.predict_seconds * total / done,
            notes=[*self.notes, f"timed on {done} of {total} {unit}, and scaled"],
            estimated=True,
        )

    def counts_against(self, our_error: float | None) -> bool:
        if not self.approximate or our_error is None or self.error is None:
            return True
        return self.error <= EQUAL_ERROR * our_error


@dataclass(frozen=True)
class Options:
    threads: int
    rscript: str | None
    all_trees: bool = False
    # A job is repeated until it has run for this long, or MAX_REPEATS times.
    repeat_seconds: float = 3.0
    # What a peer that approximates has to reach.
    our_error: float | None = None

    def wants_more(self, times: list[float]) -> bool:
        return len(times) < MAX_REPEATS and sum(times) < self.repeat_seconds


# A contestant takes a workload and measures its own job on it. It must be picklable.
Contestant = Callable[[Any, Options], Result]


def timed(job: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """What the job returns, and the seconds that it took."""
    start = perf_counter()
    output = job(*args)
    return output, perf_counter() - start


def _high_water_mark() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def with_peak_memory(job: Callable[..., Any], *args: Any) -> tuple[Any, int | None]:
    """What the job returns, and the most resident bytes that it added (None off Linux)."""
    if sys.platform != "linux":
        return job(*args), None
    gc.collect()
    # Freed pages that the allocator keeps would be reused without being counted.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _high_water_mark()
    output = job(*args)
    return output, _high_water_mark() - before


def best(
    job: Callable[[], Any], options: Options, error: Callable[[Any], float] | None = None
) -> Result:
    """The best time of a job, with the peak memory and the error of its first run."""
    (output, seconds), peak_bytes = with_peak_memory(timed, job)
    times = [seconds]
    while options.wants_more(times):
        times.append(timed(job)[1])
    return Result(min(times), None, error and error(output), peak_bytes, len(times))


def repeat(
    fit: Callable[[int], Any],
    predict: Callable[[Any], Any],
    error: Callable[[Any], float],
    options: Options,
) -> tuple[Result, Any]:
    """Best times and mean error of `fit(seed)`, with the first model and its peak memory."""
    (first, seconds), peak_bytes = with_peak_memory(timed, fit, 0)
    model, fit_times, predict_times, errors = first, [seconds], [], []
    while True:
        predicted, seconds = timed(predict, model)
        predict_times.append(seconds)
        errors.append(error(predicted))
        if not options.wants_more(fit_times):
            break
        model, seconds = timed(fit, len(fit_times))
        fit_times.append(seconds)
    # Some libraries compile a model when it first predicts.
    predict_times.append(timed(predict, model)[1])
    return Result(min(fit_times), min(predict_times), fmean(errors), peak_bytes, len(errors)), first


def added(without: Result, with_it: Result) -> Result:
    """The time that an option adds to a fit. If noise hides it, the peer cannot be the fastest."""
    note = f"a fit of {with_it.seconds:.3f} s less one of {without.seconds:.3f} s"
    seconds = with_it.seconds - without.seconds if with_it.seconds > without.seconds else math.inf
    return Result(seconds, repeats=with_it.repeats, notes=[note], estimated=True)


# A child's peak starts at its parent's size, so commands are started from a bare interpreter.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
run = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(run.returncode)
"""


def python_command(arguments: list[Any], options: Options) -> Result:
    """The best time of `python ARGUMENTS` from start to exit, and its whole peak memory."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    times: list[float] = []
    while not times or options.wants_more(times):
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(run.stderr[-500:])
        seconds, peak = run.stdout.split()
        times.append(float(seconds))
    unit = 1 if sys.platform == "darwin" else 1024
    return Result(min(times), peak_bytes=int(peak) * unit, repeats=len(times))


@contextmanager
def pickled(workload: Any) -> Iterator[Path]:
    """A temporary file that holds the workload, for `isolated`."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "workload.pickle")
        path.write_bytes(pickle.dumps(workload, protocol=5))
        yield path


def _run_pickled(job: Callable[[Any, Options], Any], workload_file: Path, options: Options) -> Any:
    with workload_file.open("rb") as file:
        workload = pickle.load(file)
    return job(workload, options)


def isolated(job: Callable[[Any, Options], Any], workload_file: Path, options: Options) -> Any:
    """Run a job on a pickled workload, with no heap or thread pool left by another."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "sklearn.ensemble", "sklearn.compose"])
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(_run_pickled, job, workload_file, options).result()
