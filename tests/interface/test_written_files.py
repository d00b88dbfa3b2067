"""A file is written whole or not at all, and never over an input."""

import gzip
import os
import signal
import time
from contextlib import suppress

import pytest
from driving import BEETLES, assert_refused, start, write

import cloglog_cli


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        f"fit {BEETLES} -o beetles.csv",
        f"fit {BEETLES} -o ./beetles.csv",
        f"fit {BEETLES} -o soft.csv",
        f"fit {BEETLES} -o hard.csv",
        f"fit {BEETLES} --save beetles.csv",
        f"fit {BEETLES} --plot soft.svg",
        f"fit {BEETLES} --save new.json -o new.json",
        f"compare {BEETLES} -o beetles.csv",
        "compare model.json model.json -o model.json",
        "predict model.json budworm.csv -o budworm.csv",
        "predict model.json budworm.csv -o model.json",
        "predict --equation dose budworm.csv -o budworm.csv",
        "interpret model.json -o model.json",
        "interpret model.json --over budworm.csv --slope dose -o budworm.csv",
        "convert --column dose --from cumhaz budworm.csv -o budworm.csv",
    ],
)
def test_an_input_is_never_written_over(cloglog, model, workdir, line):
    os.symlink("beetles.csv", "soft.csv")
    os.symlink("beetles.csv", "soft.svg")
    os.link("beetles.csv", "hard.csv")
    before = contents(workdir)
    assert_refused(cloglog(line), "another name")
    assert contents(workdir) == before


def test_nor_is_a_file_that_is_redirected_in(workdir):
    before = contents(workdir)
    with (
        open("budworm.csv") as source,
        start("predict", "--equation", "dose", "-o", "budworm.csv", stdin=source) as process,
    ):
        assert b"another name" in process.communicate(timeout=60)[1]
    assert (process.returncode, contents(workdir)) == (2, before)


@pytest.mark.parametrize("name", ["old.csv", "new.csv", "new.json.gz", "new.xlsx", "new.parquet"])
def test_a_late_error_leaves_the_folder_as_it_was(cloglog, workdir, name):
    write("data.csv", "x,remark\n" + f"1,{'p' * 500}\n" * 10_000 + "oops,\n")
    write("old.csv", "earlier results")
    before = contents(workdir)
    assert_refused(cloglog(f"predict --equation x data.csv -o {name}"), "line 10002")
    assert contents(workdir) == before


def converting_to(name, ending, disposition):
    """A process that has begun its draft and waits for more input."""
    before = set(os.listdir())
    inherited = signal.signal(ending, disposition)  # the tests themselves may run under nohup
    process = start("convert", "-o", name)
    signal.signal(ending, inherited)
    process.stdin.write(b"0.4\n" * 1000)
    process.stdin.flush()
    deadline = time.monotonic() + 30
    while True:
        with suppress(FileNotFoundError):  # the trial file comes and goes
            if any(map(os.path.getsize, set(os.listdir()) - before)):
                return process
        assert time.monotonic() < deadline, "no draft was begun"
        time.sleep(0.01)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_an_interrupt_is_quiet_and_leaves_the_folder_as_it_was(workdir, name):
    ending = getattr(signal, name)
    write("out.csv", "earlier results")
    before = contents(workdir)
    with converting_to("out.csv", ending, signal.SIG_DFL) as process:
        process.send_signal(ending)
        assert process.wait(30) == 130
        assert process.stderr.read().strip() == b""
    assert contents(workdir) == before


def test_under_nohup_the_work_goes_on(workdir):
    with converting_to("out.csv", signal.SIGHUP, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=30)
    assert len((workdir / "out.csv").read_text().splitlines()) == 1001


def test_a_replaced_file_keeps_its_permissions_and_its_links(cloglog, workdir):
    os.chmod(write("private.csv", "old"), 0o600)
    os.symlink("private.csv", "link.csv")
    cloglog(f"fit {BEETLES} -o link.csv")
    assert (workdir / "private.csv").read_text().startswith("term,estimate")
    assert os.stat("private.csv").st_mode & 0o777 == 0o600


@pytest.mark.skipif(not os.path.exists("/proc/self/fd"), reason="needs /proc")
@pytest.mark.parametrize("option", ["-o", "--save"])
@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "link"])
def test_an_open_stream_is_added_to(cloglog, workdir, option, name):
    write("log", "precious\n")
    with open("log", "a") as log:
        os.symlink(f"/dev/fd/{log.fileno()}", "link")
        assert cloglog(f"fit {BEETLES} {option} {name.format(log.fileno())}").status == 0
        log.write("after\n")
    text = (workdir / "log").read_text()
    assert text.startswith("precious\n") and "-9.755" in text and text.endswith("\nafter\n")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_redirected_standard_stream_keeps_its_place(workdir, stream):
    with open("log", "w", buffering=1) as log:
        log.write("precious\n")
        with start("convert", "0.5", "--link", "logit", "-o", f"/dev/{stream}", **{stream: log}):
            pass
        log.write("after\n")
    assert (workdir / "log").read_text() == "precious\n0.0\nafter\n"


def test_a_stream_that_leads_to_an_input_or_is_not_for_writing_is_refused(cloglog):
    with open("beetles.csv", "a") as data, open("budworm.csv") as other:
        assert_refused(cloglog(f"fit {BEETLES} -o /dev/fd/{data.fileno()}"), "also an input")
        assert_refused(cloglog(f"fit absent.csv y~x -o /dev/fd/{other.fileno()}"), "Cannot write")


FAILING = "impossible.csv 'y/n ~ 0 + offset(o)' --link log"


@pytest.mark.parametrize("option", ["--save", "-o"])
def test_a_failed_fit_leaves_a_saved_model_alone(cloglog, model, workdir, option):
    write("impossible.csv", "y,n,o\n1,10,2\n")
    before = contents(workdir)
    outcome = cloglog(f"fit {FAILING} {option} model.json")
    assert (outcome.status, contents(workdir)) == (3, before)
    assert "model.json was not replaced" in outcome.err
    assert cloglog(f"fit {FAILING} {option} new.json").status == 3
    assert '"failed"' in (workdir / "new.json").read_text()


def test_nor_does_one_in_python_replace_it(model, workdir):
    write("impossible.csv", "y,n,o\n1,10,2\n")
    before = contents(workdir)
    failed = cloglog_cli.fit("impossible.csv", "y/n ~ 0 + offset(o)", link="log", save=model)
    assert "model.json was not replaced" in failed.notes[-1]
    with pytest.raises(cloglog_cli.InputError, match="was not replaced"):
        failed.save(model)
    assert contents(workdir) == before


def test_a_fit_in_which_some_group_succeeded_is_saved(cloglog, model, workdir):
    write("impossible.csv", "g,y,n,o\nbad,1,10,2\ngood,1,10,-2\n")
    assert cloglog(f"fit {FAILING} --by g --save model.json").status == 3
    assert '"good"' in (workdir / model).read_text()


@pytest.mark.parametrize("option", ["-o kept.csv", "--save kept.json", "--plot kept.svg"])
def test_a_read_only_file_is_refused_before_the_data_are_read(cloglog, workdir, option):
    os.chmod(write(option.split()[1], "precious"), 0o444)
    before = contents(workdir)
    assert_refused(cloglog(f"fit absent.csv y~x {option}"), "read-only")
    assert contents(workdir) == before


@pytest.mark.parametrize("name", ["''", "dangling.csv", "loop.csv", "n" * 300 + ".csv", "."])
def test_so_is_a_place_that_cannot_be_written(cloglog, name):
    os.symlink("absent/out.csv", "dangling.csv")
    os.symlink("loop.csv", "loop.csv")
    assert_refused(cloglog(f"fit absent.csv y~x -o {name}"), "Cannot write")


def test_a_gzip_file_does_not_hold_the_name_of_its_draft(cloglog, workdir):
    cloglog(f"fit {BEETLES} -o out.csv.gz")
    packed = (workdir / "out.csv.gz").read_bytes()
    assert b"cloglog" not in packed
    assert gzip.decompress(packed).startswith(b"term,")
