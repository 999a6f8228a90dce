"""Timing and peak memory of one contestant, in a process of its own."""

import ctypes
import gc
import multiprocessing
import pickle
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

# A job is repeated, with the next seed, until it has run this often or for this long.
MAX_REPEATS = 5
REPEAT_SECONDS = 3.0


@dataclass
class Result:
    seconds: float
    predict_seconds: float | None = None
    error: float | None = None
    peak_bytes: int | None = None
    repeats: int = 1
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Options:
    threads: int
    rscript: str | None
    all_trees: bool = False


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


def repeat(
    fit: Callable[[int], Any], predict: Callable[[Any], Any], error: Callable[[Any], float]
) -> tuple[Result, Any]:
    """Best times and mean error of `fit(seed)`, with the first model and its peak memory."""
    (first, seconds), peak_bytes = with_peak_memory(timed, fit, 0)
    model, fit_times, predict_times, errors = first, [seconds], [], []
    while True:
        predicted, seconds = timed(predict, model)
        predict_times.append(seconds)
        errors.append(error(predicted))
        if len(fit_times) == MAX_REPEATS or sum(fit_times) >= REPEAT_SECONDS:
            break
        model, seconds = timed(fit, len(fit_times))
        fit_times.append(seconds)
    return Result(min(fit_times), min(predict_times), fmean(errors), peak_bytes, len(errors)), first


def _run_pickled(contestant: Contestant, workload_file: Path, options: Options) -> Result:
    with workload_file.open("rb") as file:
        workload = pickle.load(file)
    return contestant(workload, options)


def isolated(contestant: Contestant, workload_file: Path, options: Options) -> Result:
    """Run a contestant on a pickled workload, with no heap or thread pool left by another."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "sklearn.ensemble", "sklearn.compose"])
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(_run_pickled, contestant, workload_file, options).result()
