"""--record and --replay on pipes, and the requests that a viewer sends back."""

import contextlib
import fcntl
import json
import os
import struct
import subprocess

import pytest

from support import logs
from support.program import PATIENCE, Stream, eventually
from support.terminal import ENTER

TABLES = {
    "system": [logs.column("hostname", logs.TEXT)],
    "processes": [logs.column("pid"), logs.column("name", logs.TEXT), logs.column("future")],
}


def segments(*names):
    """A header, and one segment for each name, with a process of that name."""
    writer, parts = logs.Writer(TABLES), [logs.log_header()]
    for second, name in enumerate(names):
        writer.data = b""
        rows = [{"pid": 7, "name": name, "future": 42}]
        writer.sample(1000 + second, {"system": [{"hostname": "far"}], "processes": rows})
        parts.append(writer.data)
    return parts


def names_in(result):
    return [json.loads(line)["processes"][0]["name"] for line in result.stdout.splitlines()]


@pytest.fixture
def start(hwtop):
    with contextlib.ExitStack() as stack:

        def start(*arguments, **pipes):
            command, env = hwtop.launch(arguments)
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | pipes
            process = stack.enter_context(subprocess.Popen(command, env=env, bufsize=0, **pipes))
            stack.callback(process.kill)
            return process

        yield start


def test_the_stream_is_a_recording_and_replays_as_the_run_printed(hwtop, machine, tmp_path):
    printed = tmp_path / "printed"
    options = ["--format", "json", "--tables", "system,processes"]
    run = ["--sysroot", machine.root, "-n", 3, "-d", 0.05, "--record", "-", "--output", printed]
    stream = hwtop.run(*run, *options).stdout
    assert b"".join(frame.kind for frame in logs.frames(stream)) == b"OKDDI"
    assert hwtop.run("--replay", "-", *options, input=stream).stdout == printed.read_bytes()
    assert not os.path.exists("-")


@pytest.mark.parametrize("options", [["--format", "json"], ["--summary"]])
def test_a_stream_of_the_first_release_gives_what_its_file_gives(hwtop, project, options):
    path = project / "tests/e2e/released/recording-1.hwtop"
    piped = hwtop.find().run("--replay", "-", *options, input=path.read_bytes())
    assert (piped.returncode, piped.stderr) == (0, b"")
    assert piped.stdout == hwtop.run("--replay", path, *options).stdout != b""


def test_each_sample_is_printed_as_it_arrives_with_a_newer_releases_columns(hwtop, cleanup):
    header, first, second = segments("first", "second")
    command, env = hwtop.launch(["--replay", "-", "--format", "json"])
    stream = cleanup(Stream(command, env=env, stdin=subprocess.PIPE))
    with stream.process.stdin as pipe:
        pipe.write(b"Welcome to far!\n" + header + first + second[:50])
        assert stream.next()["processes"][0]["future"] == 42
        pipe.write(second[50:])
        assert stream.next()["processes"][0]["name"] == "second"


def test_damage_loses_one_segment_and_joined_recordings_lose_nothing(hwtop):
    header, a, b, c = segments("a", "b", "c")
    joined = hwtop.run("--replay", "-", "--format", "json", input=header + a + header + b + c)
    assert (names_in(joined), joined.stderr) == (["a", "b", "c"], b"")
    damaged = header + a + b[:-1] + b"?" + b"noise" + c + a[:60]
    result = hwtop.run("--replay", "-", "--format", "json", input=damaged)
    assert names_in(result) == ["a", "c"] and b"is damaged or cut short" in result.stderr


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "ended before its first sample"),
        (b"bash: \x1b[2Jhwtop: not found\n", "is not an hwtop recording; it begins with 'bash: "),
        (b"y\n" * 40000, "is not an hwtop recording"),
        (b"\xfd7zXZ" + bytes(40), "is compressed with xz"),
        (logs.log_header(2), "has format version 2 and needs a newer hwtop"),
        (b"".join(segments("a")).replace(b"\n", b"\r\n"), "run ssh with -T"),
    ],
    ids=["empty", "text", "endless", "xz", "newer", "terminal"],
)
def test_a_pipe_without_a_recording_says_what_it_has(hwtop, data, message):
    result = hwtop.run("--replay", "-", "-b", input=data)
    assert result.returncode == 1 and message in result.stderr.decode()
    assert b"\x1b" not in result.stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--record - --format json", "printing needs --output FILE"),
        ("--record - --keep 3", "a pipe cannot be rotated"),
        ("--record - -- true", "--record needs a file or a FIFO"),
        ("--requests", "--requests needs --record -"),
        ("--replay - --from 03:00", "a pipe is read once"),
    ],
)
def test_options_that_a_pipe_cannot_serve(hwtop, arguments, message):
    result = hwtop.run(*arguments.split(), input=b"")
    assert result.returncode == 2 and message in result.stderr.decode()


def test_a_recording_is_not_written_to_a_terminal(hwtop):
    status, errors = hwtop.screen("--record", "-").finish()
    assert status == 2 and "the standard output is a terminal" in errors


def test_a_fifo_joins_two_runs_and_the_writer_ends_with_its_reader(hwtop, machine, start, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    writer = start("--sysroot", machine.root, "-d", 0.05, "--record", fifo)
    result = hwtop.run("--replay", fifo, "-n", 2, "--format", "json")
    assert len(result.stdout.splitlines()) == 2
    assert (writer.wait(PATIENCE), writer.stderr.read()) == (0, b"")


def test_the_screen_follows_a_pipe_with_keys_from_the_terminal(hwtop, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    header, *samples = segments("earlier", "later")
    screen = hwtop.screen("--replay", "-", prefix=["sh", "-c", f'exec "$0" "$@" <{fifo}'])
    with open(fifo, "wb", buffering=0) as pipe:
        pipe.write(header + samples[0])
        screen.wait("far  by pipe")
        screen.send("2")
        screen.wait("earlier")
        pipe.write(samples[1])
        screen.wait("later")
        screen.send("k")
        screen.wait_message("Signals and renice are off: hwtop only watches a process on another")
    screen.wait("The stream has ended")
    screen.send("[")
    screen.wait("REWIND[^$]*earlier")
    screen.send(ENTER)
    screen.wait(r"Processes › 7")


class Remote:
    """`hwtop --record - --requests`, with its samples so far."""

    def __init__(self, start, machine, path):
        self.path = path
        with path.open("wb") as file:
            options = ["--sysroot", machine.root, "--record", "-", "--requests"]
            self.process = start(*options, stdout=file)

    def ask(self, *words):
        self.process.stdin.write("\t".join(words).encode() + b"\n")

    def until(self, check):
        def last_sample():
            with contextlib.suppress(AssertionError, struct.error):  # a frame is half written
                for _, tables in list(logs.samples(self.path.read_bytes()))[-1:]:
                    return check(tables) and tables

        return eventually(last_sample)


def test_requests_choose_the_tables_and_their_end_ends_the_run(start, machine, tmp_path):
    machine.process(10)
    remote = Remote(start, machine, tmp_path / "stream")
    remote.ask("interval=3600000000000", "tables=system,later", "nothing_else", "screen", "new=1")
    tables = remote.until(lambda tables: tables.get("system"))
    assert all(name.startswith("system") for name, rows in tables.items() if rows)
    remote.ask("interval=3600000000000", "tables=threads", "all_threads")
    remote.until(lambda tables: tables.get("processes") and "threads" in tables)
    remote.process.stdin.close()
    assert (remote.process.wait(PATIENCE), remote.process.stderr.read()) == (0, b"")


def test_a_silent_viewer_ends_a_run_that_cannot_even_write(start, machine):
    process = start("--sysroot", machine.root, "--record", "-", "--requests")
    fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    process.stdin.write(b"interval=1\ttimeout=1000000000\n")
    assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")


def test_an_endless_request_is_refused(hwtop, machine):
    result = hwtop.run("--sysroot", machine.root, "--record", "-", "--requests", input=b"x" * 300000)
    assert result.returncode == 1 and b"a line is longer than" in result.stderr
