"""Results, notes and errors on the standard streams."""

import errno
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cloglog_cli.commands.common import Delivery, Result
from cloglog_cli.output.style import Style, printable


def style_of(stream: Any) -> Style | None:
    """None unless the stream is a terminal."""
    if not stream.isatty():
        return None
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Style(shutil.get_terminal_size().columns, colour)


def say(kind: str, message: str) -> None:
    style = style_of(sys.stderr) or Style()
    first, *rest = map(printable, message.split("\n  "))
    head, *lines = style.wrapped(first, f"{kind}: ", "  ")
    label = style.paint(f"{kind}:", "bold yellow" if kind == "Note" else "bold red")
    text = "\n".join([label + head[len(kind) + 1 :], *lines, *(f"  {line}" for line in rest)])
    with suppress(OSError):  # with nobody to tell, the exit status must still be the right one
        print(text, file=sys.stderr)


def is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument."""
    return error.errno in (errno.EPIPE, errno.EINVAL)


def _write(stream: Any, piece: bytes) -> None:
    try:
        stream.buffer.write(piece)
        stream.buffer.flush()
    except OSError as error:
        if is_closed_pipe(error):
            raise BrokenPipeError from error
        raise


def print_result(delivery: Delivery, result: Result, stop_progress: Callable[[], None]) -> None:
    terminal = style_of(sys.stdout)
    for piece in result.rendered(delivery, terminal):
        if terminal is not None:
            stop_progress()
            if delivery.format_name not in (None, "table"):
                piece = _without_control_characters(piece)
        _write(sys.stdout, piece)


def _without_control_characters(piece: bytes) -> bytes:
    lines = piece.decode(errors="replace").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines).encode()


def print_figure(delivery: Delivery, result: Result) -> None:
    from cloglog_cli.output.drawing.terminal import draw

    assert result.figure is not None
    # Standard output must stay one clean table or object for the next program.
    default = "table" if sys.stdout.isatty() else result.piped_format
    is_for_people = (delivery.format_name or default) == "table"
    stream = sys.stdout if is_for_people or delivery.output_file else sys.stderr
    _write(stream, b"\n" + draw(result.figure, style_of(stream) or Style()).encode())
