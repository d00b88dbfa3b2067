"""Runs one request from the command line, and turns whatever happens into an exit status."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import typer

from cloglog_cli.cli.terminal import print_figure, print_result, say
from cloglog_cli.commands.common import STANDARD_STREAM, Request, Result, running, write_files
from cloglog_cli.core.errors import InputError

INTERNAL_ERROR = 1
BAD_INPUT = 2
FIT_FAILED = 3


def run_command(make_request: Callable[[], Request], run: Callable[[Any], Result]) -> None:
    with _error_boundary():
        request = make_request()
        delivery = request.delivery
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


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


@contextmanager
def _error_boundary() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, _interrupt)  # so that a draft file is removed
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
    finally:
        signal.signal(signal.SIGTERM, previous)


def _progress(quiet: bool) -> AbstractContextManager[Callable[[], None]]:
    if quiet or not sys.stderr.isatty():
        return nullcontext(lambda: None)
    from cloglog_cli.cli.progress_bar import progress_bar

    return progress_bar()
