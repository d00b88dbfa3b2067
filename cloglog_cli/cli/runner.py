"""Runs one request from the command line, and turns whatever happens into an exit status."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import typer

from cloglog_cli.cli.terminal import print_figure, print_result, say
from cloglog_cli.commands.common import (
    STANDARD_STREAM,
    Request,
    Result,
    binary_on_terminal,
    running,
    write_files,
)
from cloglog_cli.core.errors import InputError

INTERNAL_ERROR = 1
BAD_INPUT = 2
FIT_FAILED = 3
_ENDINGS = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")  # no system has them all


def run_command(make_request: Callable[[], Request], run: Callable[[Any], Result]) -> None:
    with _orderly_endings(), _error_boundary():
        request = make_request()
        delivery = request.delivery
        if delivery.is_binary and delivery.output_file is None and sys.stdout.isatty():
            raise binary_on_terminal(delivery)
        with running(request), _progress(delivery.quiet) as stop_progress:
            result = run(request)
            write_files(delivery, result)
            if delivery.output_file is None:
                print_result(delivery, result, stop_progress)
            stop_progress()
            if delivery.plot == STANDARD_STREAM and result.figure is not None:
                print_figure(delivery, result)
        for note in () if delivery.quiet else result.report.notes:
            say("Note", str(note))
        if result.report.failed:
            raise typer.Exit(FIT_FAILED)


def _interrupt(number: int, _: object) -> None:
    if signal.Signals(number).name == "SIGHUP":  # the shell repeats it, while we are tidying up
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def _orderly_endings() -> Iterator[None]:
    """A signal to stop acts as Ctrl-C does, so that drafts are removed. nohup is respected."""
    numbers = [getattr(signal, name) for name in _ENDINGS if hasattr(signal, name)]
    handled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _error_boundary() -> Iterator[None]:
    try:
        yield
    except typer.Exit:
        raise
    except BrokenPipeError:
        raise typer.Exit from None
    except (InputError, OSError, MemoryError) as error:
        short = "There is not enough memory. Use fewer rows, terms or levels."
        say("Error", short if isinstance(error, MemoryError) else str(error))
        raise typer.Exit(BAD_INPUT) from None
    except Exception as error:
        if os.environ.get("CLOGLOG_DEBUG"):
            raise
        say(
            "Error", f"cloglog has a bug: {error!r}. Please report it; CLOGLOG_DEBUG=1 shows where."
        )
        raise typer.Exit(INTERNAL_ERROR) from None


def _progress(quiet: bool) -> AbstractContextManager[Callable[[], None]]:
    if quiet or not sys.stderr.isatty():
        return nullcontext(lambda: None)
    from cloglog_cli.cli.progress_bar import progress_bar

    return progress_bar()
