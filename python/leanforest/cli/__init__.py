"""The `leanforest` command."""

import io
import logging
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from leanforest.cli._arguments import make_parser

log = logging.getLogger("leanforest")

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. Results go to stdout, and progress and errors to stderr."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    options = make_parser().parse_args(arguments)
    options.typed = shlex.join(["leanforest", *arguments])
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows has a code page, which lacks most of the world's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _messages_on_stderr():
            # Imported only now, so that --help waits for no library.
            import_module(f"{__name__}._{options.command}").run(options)
    except KeyboardInterrupt:
        print("leanforest: interrupted", file=sys.stderr)
        raise SystemExit(_INTERRUPTED) from None
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        if options.traceback:
            raise
        print(f"leanforest: error: {_one_line(error)}", file=sys.stderr)
        raise SystemExit(1) from None


def _one_line(problem: Exception | str) -> str:
    if isinstance(problem, OSError) and problem.filename is not None:
        return f"{problem.strerror}: {str(problem.filename)!r}."
    return " ".join(str(problem).splitlines()) or type(problem).__name__


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    handler, level, shown = logging.StreamHandler(sys.stderr), log.level, set()

    def show_once(message: Warning | str, *_: object, **__: object) -> None:
        if (line := _one_line(message)) not in shown:
            shown.add(line)
            log.warning("Warning: %s", line)

    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_once
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
