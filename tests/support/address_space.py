"""Runs requests under a limit on the address space, each try in a forked process. For Linux."""

import ctypes
import json
import os
import pickle
import resource
import sys
import warnings
import zlib
from pathlib import Path

from support.requests import REQUESTS

# With less, every request is refused as its two threads start.
THREADS_BYTES = 9 << 19
GROWTH = 1.0
MALLOC = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", ctypes.CDLL(None)))
# The C library would otherwise keep freed memory and stacks, in which much work fits at any limit.
TIGHT_ALLOCATOR = {
    "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=65536:"
    "glibc.pthread.stack_cache_size=0"
}


def digest(value):
    return zlib.crc32(pickle.dumps(value))


def limited(work, room):
    """Return what `work` gives with `room` more bytes than the process has, or its MemoryError."""
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    # The heap's holes are filled first, or small work would fit in them at any limit.
    resource.setrlimit(resource.RLIMIT_AS, (size, limits[1]))
    for block in (1 << 20, 1 << 15, 1 << 10):
        while MALLOC(block):
            pass
    resource.setrlimit(resource.RLIMIT_AS, (size + room, limits[1]))
    try:
        return work()
    except MemoryError as error:
        return error
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def forked(function):
    """Return what `function` gives in a child, or how the child ended instead."""
    source, sink = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(sink, json.dumps(function()).encode())
        except BaseException as error:
            os.write(sink, json.dumps(f"raised {error!r}"[:300]).encode())
        os._exit(0)
    os.close(sink)
    with open(source) as answer:
        text, status = answer.read(), os.waitpid(child, 0)[1]
    return f"ended with status {status}" if status else json.loads(text)


def sweep(name, least):
    """Return the outcome with ever more room, up to the first that is not a refusal."""
    REQUESTS[name]()[1]()  # imports what the work needs
    model, work = REQUESTS[name]()
    before, expected = digest(model), forked(lambda: digest(work()))

    def attempt(room):
        result = limited(work, room)
        if not isinstance(result, MemoryError):
            return "succeeded" if digest(result) == expected else "gave another result"
        return f"refused: {result}" if digest(model) == before else "changed the model"

    outcomes, room = [], least + (1 << 16)
    while not outcomes or (outcomes[-1].startswith("refused") and room < 1 << 32):
        outcomes.append(forked(lambda room=room: attempt(room)))
        room += int((room - least) * GROWTH)
    return outcomes


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    least, *names = sys.argv[1:]
    json.dump({name: sweep(name, int(least)) for name in names}, sys.stdout)
