"""The real process, between pipes and on a terminal."""

import errno
import io
import math
import os
import re
import select
import shlex
import subprocess
import threading
from contextlib import suppress

import pytest
from driving import BEETLES, BEETLES_ESTIMATES, ENVIRONMENT, finish, floats, rows_of, start, write

pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
NUMBER = re.compile(r"(?<!\S)<?-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?(?!\S)")


def test_convert_answers_each_line_before_the_next_arrives():
    with start("convert", bufsize=0) as process:
        for value in (0.1, 0.4, 0.9):
            process.stdin.write(b"%f\n" % value)
            assert select.select([process.stdout], [], [], 30)[0], "no answer"
            assert float(process.stdout.readline()) == pytest.approx(math.log(-math.log1p(-value)))
        assert process.communicate(timeout=30) == (b"", b"")


def test_predict_answers_before_its_input_ends():
    block = (b"2," + b"p" * 1021 + b"\n") * 1024
    with start("predict", "--equation", "x", "-", "--threads", "1") as process:

        def feed():
            with suppress(BrokenPipeError), process.stdin as pipe:
                pipe.write(b"x,pad\n")
                for _ in range(200):
                    sent.append(pipe.write(block))

        sent, feeder = [], threading.Thread(target=feed)
        feeder.start()
        _, first_row = process.stdout.readline(), process.stdout.readline()
        megabytes = len(sent)
        process.kill()
        feeder.join()
    assert first_row.split(b",")[2] == b"2.0"
    assert megabytes < 50


def test_one_line_out_answers_one_line_in(cloglog):
    outcome = cloglog("convert --link logit", stdin="\ufeff0.5\r\n\nNA\n 0 \n1\n50%")
    assert outcome == (0, "0.0\n\n\n-Inf\nInf\n0.0\n", "")


@pytest.mark.parametrize(
    "line", ["convert", "predict --equation x --at x=0:1:50000", f"fit {BEETLES}"]
)
def test_a_closed_pipe_is_quiet(workdir, line):
    reader, writer = os.pipe()
    os.close(reader)
    with start(*shlex.split(line), stdout=writer) as process:
        os.close(writer)
        assert process.communicate(b"0.4\n" * 1000, timeout=60)[1] == b""
    assert process.returncode in (0, 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full, start("convert", "0.4", stdout=full) as process:
        assert b"No space left" in process.communicate(timeout=60)[1]
    assert process.returncode == 2


def test_a_model_can_be_piped_from_fit_to_predict(cloglog):
    model = cloglog(f"fit {BEETLES} --format json").out
    rows = rows_of(cloglog("predict - --at concentration=0", stdin=model))
    assert floats(rows, "predictor") == pytest.approx(BEETLES_ESTIMATES[:1])


def test_piped_rows_need_no_dash(cloglog, model):
    done = finish("predict", model, stdin=b"sex,dose\nM,2\n")
    assert done.stdout.decode() == cloglog(f"predict {model} --at sex=M --at dose=2").out


@pytest.mark.parametrize("line", ["--help", "convert 0.4", "fit --help"])
def test_a_closed_pipe_is_quiet_as_windows_reports_it(cloglog, monkeypatch, line):
    class Closed(io.BytesIO):
        def write(self, piece):
            if piece:
                raise OSError(errno.EINVAL, "Invalid argument")
            return super().write(piece)

    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", io.TextIOWrapper(Closed(), "utf-8", write_through=True))
        assert cloglog(line) == (0, "", "")


@pytest.mark.parametrize("line", ["--format xlsx", "--format parquet -o /dev/stdout"])
def test_a_binary_format_is_not_sent_to_a_terminal(line):
    screen, device = pty.openpty()
    with start("convert", "0.4", *line.split(), stdout=device) as process:
        assert b"not text" in process.communicate(timeout=60)[1]
    assert (process.returncode, select.select([screen], [], [], 0)[0]) == (2, [])
    os.close(screen)
    os.close(device)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_locale_without_unicode_is_no_crash(workdir, encoding):
    plain = {**ENVIRONMENT, "PYTHONIOENCODING": encoding}
    for line, phrase in [("--help", "η".encode()), (f"fit {BEETLES} --plot -", b"-9.755")]:
        with start(*shlex.split(line), env=plain) as process:
            out, err = process.communicate(timeout=60)
        assert (process.returncode, err) == (0, b"")
        assert phrase in out


def on_terminal(line, **settings):
    """What an 80-column terminal receives on standard output."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    kept = {name: ENVIRONMENT[name] for name in ENVIRONMENT.keys() - {"COLUMNS", "NO_COLOR"}}
    environment = {**kept, "TERM": "xterm", **settings}
    arguments, received = shlex.split(line), b""
    with start(*arguments, stdout=device, stderr=subprocess.DEVNULL, env=environment) as process:
        os.close(device)
        with suppress(OSError):  # Linux ends a terminal's stream with an error
            while block := os.read(screen, 1 << 16):
                received += block
    os.close(screen)
    assert process.returncode == 0
    return received.decode()


@pytest.mark.parametrize(
    "line",
    [
        "fit wide.csv 'dead/n ~ treatment_of_the_larvae * micrograms'",
        "fit wide.csv 'dead/n ~ micrograms' --by treatment_of_the_larvae",
        "compare budworm.csv 'dead/n ~ sex + log2(dose)' 'dead/n ~ sex * poly(log2(dose), 2)'",
        "predict model.json budworm.csv --residuals",
        "interpret model.json --at sex=M,F --at dose=2 --versus dose=1",
        "convert 1e-300 0.4 0.999999999999",
    ],
    ids=lambda line: line[:30],
)
def test_no_number_is_cut_or_wrapped_at_80_columns(cloglog, model, workdir, line):
    text = (workdir / "budworm.csv").read_text().replace("F,", "untreated " * 3 + "females,")
    text = text.replace("sex,dose", "treatment_of_the_larvae,micrograms")
    write("wide.csv", re.sub(r"(?m)^([^,]*,\d+)", r"\g<1>000000", text))
    shown = re.sub(r"\x1b\[[\d;]*m", "", on_terminal(line))
    assert [row for row in shown.splitlines() if len(row) > 80] == []
    piped = cloglog(f"{line} --format table").out
    assert "\x1b" not in piped
    assert set(NUMBER.findall(shown)) >= set(NUMBER.findall(piped)) > set()


def test_colour_is_for_terminals_that_want_it(workdir):
    assert "\x1b[" in on_terminal(f"fit {BEETLES}")
    assert "\x1b" not in on_terminal(f"fit {BEETLES}", NO_COLOR="1")


def test_convert_shows_every_scale_on_a_terminal():
    hazard = -math.log(0.6)
    row = on_terminal("convert 0.4", NO_COLOR="1").strip().splitlines()[-1]
    expected = [0.4, math.log(hazard), hazard, 0.6 * hazard]
    assert sorted(map(float, row.split())) == pytest.approx(sorted(expected))


def test_csv_on_a_terminal_cannot_send_it_escapes(workdir):
    write("data.csv", "x,g\n1,red\x1b[31m\n")
    shown = on_terminal("predict --equation x data.csv --format csv")
    assert "red" in shown
    assert "\x1b" not in shown


def test_slow_work_shows_progress_on_a_terminal_and_not_in_the_result():
    screen, device = pty.openpty()
    arguments = ["fit", "-", "y/n ~ 1", "--link", "identity", "--format", "csv"]
    with start(*arguments, stderr=device, env={**ENVIRONMENT, "TERM": "xterm"}) as process:
        process.stdin.write(b"y,n,pad\n" + (b"3,10," + b"p" * 1000 + b"\n") * 3000)
        process.stdin.flush()
        shown = b""
        while b"Reading" not in shown:  # the input is held open until the bar appears
            assert select.select([screen], [], [], 30)[0], "no progress was shown"
            shown += os.read(screen, 1 << 16)
        _, row = process.communicate(timeout=30)[0].splitlines()
    os.close(screen)
    os.close(device)
    assert float(row.split(b",")[1]) == pytest.approx(0.3)
