"""What an operation hands to the harness, and how one run of it is timed."""

import ctypes
import gc
import math
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any


@dataclass(frozen=True)
class Run:
    seconds: float
    output: Any = None
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Call:
    """A piece of work that is ready to be timed, with its set-up done."""

    # If it returns a `Run`, that replaces the harness's own timing. Other processes need this.
    run: Callable[[], Any]
    # These two are given the output of the first run, off the clock.
    error: Callable[[Any], float] | None = None
    describe: Callable[[Any], str] | None = None
    notes: tuple[str, ...] = ()
    # The time of the whole job over that of `run`.
    scale: float = 1.0
    # Whether the time is worked out, and not that of the whole job.
    estimated: bool = False
    # Whether the implementation approximates and misses our error, so that it does not count.
    inexact: bool = False
    repeat: bool = True
    # False where only the error is of interest.
    timed: bool = True

    def scaled(self, done: int, total: int, unit: str) -> Call:
        """Mark the call as doing only a part of the job."""
        if done >= total:
            return self
        notes = (*self.notes, f"timed on {done} of {total} {unit}")
        return replace(self, scale=self.scale * total / done, estimated=True, notes=notes)


def _peak_resident_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def time_once(work: Callable[[], Any], memory: bool = False) -> Run:
    """With `memory`, also find the most resident bytes that the work adds, on Linux."""
    if memory := memory and sys.platform == "linux":
        gc.collect()
        # Freed pages that the allocator keeps would be reused without being counted.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = _peak_resident_bytes()
    start = perf_counter()
    output = work()
    seconds = perf_counter() - start
    if isinstance(output, Run):
        return output
    return Run(seconds, output, _peak_resident_bytes() - before if memory else None)


def difference(without: Call, with_it: Call) -> Call:
    """The time that an option adds to a fit: infinite if noise hides it, so it cannot win."""

    def run() -> Run:
        less, more = (min(time_once(c.run).seconds for _ in range(3)) for c in (without, with_it))
        return Run(more - less if more > less else math.inf)

    notes = (*with_it.notes, "the difference of two fits")
    return Call(run, notes=notes, scale=with_it.scale, estimated=True, repeat=False)


# A child's peak memory starts at its parent's size, so a bare interpreter starts each command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def run_python(*arguments: object) -> Run:
    """Time `python ARGUMENTS` from start to exit, with its whole peak memory and what it prints."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr[-500:])
    printed, _, figures = process.stdout.rstrip().rpartition("\n")
    seconds, peak = figures.split()
    return Run(float(seconds), printed, int(peak) * (1 if sys.platform == "darwin" else 1024))
