"""What every command runs inside: shared options, delivery of the result, one error boundary."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import typer

from cloglog_cli.core.errors import InputError
from cloglog_cli.core.threads import computing
from cloglog_cli.data.source import ReadOptions
from cloglog_cli.output.files import check_destinations, write_whole
from cloglog_cli.output.formats import pick_format, render
from cloglog_cli.output.style import Style
from cloglog_cli.report.tables import Report

if TYPE_CHECKING:
    from cloglog_cli.report.figures import Figure


Given = Mapping[str, Any]  # every option's value, by name
BAD_INPUT, FIT_FAILED, INTERNAL_ERROR = 2, 3, 1


def _style(stream: Any, digits: int = 4) -> Style:
    if not stream.isatty():
        return Style(digits=digits)
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Style(shutil.get_terminal_size().columns, colour, digits)


def say(kind: str, message: str) -> None:
    from cloglog_cli.output.rounding import printable

    style = _style(sys.stderr)
    first, *rest = map(printable, message.split("\n  "))
    head, *lines = style.wrapped(first, f"{kind}: ", "  ")
    label = style.paint(f"{kind}:", "bold yellow" if kind == "Note" else "bold red")
    print(
        label + head[len(kind) + 1 :],
        *lines,
        *(f"  {line}" for line in rest),
        sep="\n",
        file=sys.stderr,
    )


class Session:
    def __init__(self, given: Given, inputs: Sequence[str | None]) -> None:
        self._given = given
        self._output = None if given["output"] == "-" else given["output"]
        self.format = pick_format(given["output_format"], self._output)
        self.on_terminal = self._output is None and sys.stdout.isatty()
        self.plot: str | None = given.get("plot")
        self.stop_progress: Callable[[], None] = lambda: None
        if self.plot not in (None, "-"):
            from cloglog_cli.output.plots import plot_kind

            plot_kind(str(self.plot))
        self.guard(*inputs)

    def guard(self, *inputs: str | None) -> None:
        """Make sure that no output would land on one of these inputs."""
        files = [
            path
            for path in (self._output, self._given.get("save"), self.plot)
            if path not in (None, "-")
        ]
        sources = [path for path in inputs if path]
        if sources.count("-") > 1:
            raise InputError(
                "Only one input can be '-', standard input. Name a file for the other."
            )
        check_destinations(files, sources)

    @property
    def read_options(self) -> ReadOptions:
        given = self._given
        return ReadOptions(
            delimiter=given["delimiter"],
            decimal=given["decimal"],
            encoding=given["encoding"],
            na=tuple(text.strip() for text in given["na"] or ()),
        )

    def values(self, *names: str) -> dict[str, Any]:
        return {name: self._given[name] for name in names}

    def deliver(
        self,
        report: Report,
        default: str = "table",
        figure: "Figure | None" = None,
        digits: int = 4,
    ) -> None:
        format_name = self.format or default
        style = (
            _style(sys.stdout, digits) if format_name == "table" and self._output is None else None
        )
        pieces = render(report, format_name, self._given.get("table"), style)
        if figure is not None and self.plot != "-":
            from cloglog_cli.output.plots import save_plot

            save_plot(figure, str(self.plot))
        if save := self._given.get("save"):
            write_whole(save, render(report, "json"))
        if self._output is None:
            self._print(pieces, is_raw=format_name != "table")
        else:
            write_whole(self._output, pieces)
        self.stop_progress()
        if figure is not None and self.plot == "-":
            from cloglog_cli.output.plot_terminal import draw

            # Standard output must stay one clean table or object for the next program.
            stream = sys.stdout if format_name == "table" or self._output else sys.stderr
            stream.buffer.write(b"\n" + draw(figure, _style(stream)).encode())
            stream.flush()
        for note in () if self._given["quiet"] else report.notes:
            say("Note", note)
        if report.failed:
            raise typer.Exit(FIT_FAILED)

    def _print(self, pieces: Iterable[bytes], is_raw: bool) -> None:
        for piece in pieces:
            if self.on_terminal:
                self.stop_progress()
            if self.on_terminal and is_raw:
                from cloglog_cli.output.rounding import printable

                lines = piece.decode(errors="replace").split("\n")
                piece = "\n".join(
                    "\t".join(map(printable, line.split("\t"))) for line in lines
                ).encode()
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


@contextmanager
def session(given: Given, inputs: Sequence[str | None]) -> Iterator[Session]:
    previous = signal.signal(signal.SIGTERM, _interrupt)  # so that a draft file is removed
    try:
        current = Session(given, inputs)
        with computing(given.get("threads")), _progress(given["quiet"]) as current.stop_progress:
            yield current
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


def _progress(quiet: bool) -> Any:
    if quiet or not sys.stderr.isatty():
        return nullcontext(lambda: None)
    from cloglog_cli.cli.progress_bar import progress_bar

    return progress_bar()
