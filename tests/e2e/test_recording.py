"""Recording: what is printed comes back, and nothing is lost."""

import fcntl
import json
import os
import re
import resource
import select
import signal
import subprocess
import termios
import time
from collections import Counter
from pathlib import Path

import pytest

from support import logs
from support.program import PATIENCE, eventually, row

QUICK = ["-d", 0.02]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "night.hwtop"


@pytest.fixture
def small(machine):
    machine.process(1, "init")
    return ["--sysroot", machine.root, *QUICK]


def succeed(hwtop, *arguments, **how):
    result = hwtop.run(*arguments, **how)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout


def replayed(hwtop, *arguments):
    return succeed(hwtop, "--format", "json", "--replay", *arguments).splitlines()


def info(hwtop, *paths):
    return json.loads(succeed(hwtop, "--info", "--format", "json", "--replay", *paths))


@pytest.fixture
def churn(workload):
    load = workload(
        """
        print("ready", flush=True)
        while True:
            subprocess.run(["sh", "-c", "sleep 0.07 & kill -USR1 $$"])
            burn(0.005)
            time.sleep(0.03)
    """
    )
    return load


@pytest.mark.parametrize(
    "options",
    [
        ["--format", "json"],
        ["--format", "text", "--tables", "system,cgroups,processes,events", "--top", 5],
        ["--format", "csv", "--sort", "rss_bytes", "-u", os.geteuid()],
        ["--format", "json", "--tables", "processes,threads,open_files,limits", "-p", "PID"],
    ],
    ids=["json", "text", "csv", "detail"],
)
def test_a_replay_prints_what_the_live_run_did(hwtop, log, churn, options):
    options = [churn.pid if option == "PID" else option for option in options]
    live = succeed(hwtop, "--record", log, "-d", 0.05, "-n", 8, *options)
    assert len(live) > 500
    assert succeed(hwtop, "--replay", log, *options) == live
    assert log.stat().st_mode & 0o777 == 0o600


def test_it_records_quietly_with_no_terminal_and_holds_every_base_table(hwtop, log):
    assert succeed(hwtop, "--record", log, "-n", 2, *QUICK) == b""
    sample, live = json.loads(replayed(hwtop, log)[-1]), hwtop.sample()
    assert set(sample) == set(live)
    assert "not collected" not in sample["missing"].values()
    detail = json.loads(replayed(hwtop, log, "--tables", "threads,connections")[0])
    assert detail["missing"] == {"threads": "not collected", "connections": "not collected"}


def test_the_manual_is_enough_to_write_a_reader(hwtop, log, churn):
    live = succeed(hwtop, "--record", log, "-d", 0.05, "-n", 8, "--format", "json").splitlines()
    for line, (_, tables) in zip(live, logs.samples(log.read_bytes()), strict=True):
        sample = json.loads(line)
        facts = lambda rows: Counter((p["pid"], p.get("command"), p.get("rss_bytes")) for p in rows)
        assert facts(tables["processes"]) == facts(sample["processes"])
        assert [e["text"] for e in tables["events"]] == [e["text"] for e in sample["events"]]


def test_a_filter_narrows_the_file_and_a_newcomer_keeps_its_rate(hwtop, log, machine):
    machine.process(1, "init", b"secret-of-root\0")
    machine.process(2, "job", uid=1000)
    machine.process(3, "late", ticks=500)
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.05, "-u", "ada", "--record", log)
    machine.process(3, "late", ticks=500, uid=1000)
    joined = stream.until(lambda sample: row(sample, "processes", pid=3))
    stream.process.terminate()
    stream.process.wait(PATIENCE)

    assert row(joined, "processes", pid=3)["cpu_percent"] == 0
    assert joined in map(json.loads, replayed(hwtop, log))
    assert joined in map(json.loads, replayed(hwtop, log, "-u", "ada")), "no such user is here"
    assert not any(b"secret" in frame.payload for frame in logs.frames(log.read_bytes()))
    assert info(hwtop, log)["filters"] == ["-u 1000"]


def test_kill_9_loses_at_most_one_sample_and_the_next_run_appends(hwtop, log, small):
    command, env = hwtop.launch(["--record", log, "--format", "json", *small, "-d", 0.1])
    with subprocess.Popen(command, 0, env=env, stdout=subprocess.PIPE) as process:
        try:
            # A sample does not fit into this pipe, so no later sample pushes these to the disk.
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
            printed = [process.stdout.readline().strip() for _ in range(4)]
            eventually(lambda: info(hwtop, log)["samples"] > len(printed))
        finally:
            process.kill()
    first = hwtop.run("--replay", log, "--format", "json").stdout.splitlines()
    assert first[:4] == printed

    os.truncate(log, log.stat().st_size - 5)
    assert b"is cut short" in hwtop.run("--replay", log).stderr
    second = succeed(hwtop, "--record", log, "--format", "json", "-n", 3, *small).splitlines()
    result = hwtop.run("--replay", log, "--format", "json")
    assert (result.returncode, result.stdout.splitlines()) == (0, first[:-1] + second)
    assert b"is damaged; skipped" in result.stderr
    assert [damage["samples"] for damage in info(hwtop, log)["damage"]] == [1]


@pytest.mark.parametrize("length", [0, 5, 16, 30])
def test_a_file_cut_at_its_very_start_is_taken_up(hwtop, log, small, length):
    succeed(hwtop, "--record", log, "-n", 1, *small)
    os.truncate(log, length)
    assert hwtop.run("--replay", log).returncode == 0
    succeed(hwtop, "--record", log, "-n", 2, *small)
    assert info(hwtop, log)["samples"] == 2


def test_other_files_are_never_overwritten(hwtop, log, small):
    refusals = {b"notes\n": "is not an hwtop recording", logs.log_header(2): "format version 2"}
    for content, reason in refusals.items():
        log.write_bytes(content)
        for option in ("--record", "--replay"):
            result = hwtop.run(option, log, "-n", 1)
            assert result.returncode == 1 and reason in result.stderr.decode()
        assert log.read_bytes() == content
    assert b"would be overwritten" in hwtop.run("--output", log, "-n", 1).stderr
    assert log.read_bytes() == content
    for path in ("/dev/null", log.parent, log.parent / "no/such"):
        result = hwtop.run("--record", path, "-n", 1)
        assert result.returncode == 1 and str(path) in result.stderr.decode()


def test_a_second_writer_is_refused(hwtop, log, small):
    stream = hwtop.stream("--record", log, *small)
    result = hwtop.run("--record", log, "-n", 1, *small)
    assert result.returncode == 1 and b"another hwtop is recording" in result.stderr
    stream.take(2)
    assert b"still being written" in succeed(hwtop, "--replay", log, "--info")


def test_a_file_that_is_moved_away_is_begun_anew(hwtop, log, small):
    stream = hwtop.stream("--record", log, *small)
    eventually(lambda: info(hwtop, log)["samples"])
    old = log.rename(log.parent / "old.hwtop")
    printed = [stream.first, *stream.settle(), *stream.take(3)]
    stream.process.terminate()
    stream.process.wait(PATIENCE)
    assert info(hwtop, log)["samples"] >= 3
    assert list(map(json.loads, replayed(hwtop, old, log)))[: len(printed)] == printed


def test_a_file_that_is_emptied_is_begun_anew(hwtop, log, small):
    log.touch(0o644)
    stream = hwtop.stream("--record", log, *small, "-d", 0.1, "--tables", "events")
    eventually(lambda: info(hwtop, log)["samples"])
    stream.process.send_signal(signal.SIGSTOP)
    os.truncate(log, 0)
    stream.process.send_signal(signal.SIGCONT)
    eventually(lambda: info(hwtop, log)["samples"] > 1)
    assert info(hwtop, log)["damage"] == [] and log.stat().st_mode & 0o777 == 0o600


def test_printing_into_the_recording_is_refused(hwtop, log):
    result = hwtop.run("--record", log, "--output", f"{log.parent}/./{log.name}", "-n", 1)
    assert result.returncode == 2 and b"a file each" in result.stderr


@pytest.mark.root
def test_a_full_disk_ends_a_recorder_but_not_a_screen(hwtop, sandbox, small, tmp_path):
    disk, inside = tmp_path / "disk", {"prefix": sandbox.prefix}
    disk.mkdir()
    # The disk has room for the first sample, which brings the schema, and for a few small ones.
    succeed(hwtop, "--record", tmp_path / "first", "-n", 1, *small, **inside)
    pages = ((tmp_path / "first").stat().st_size + 1000) // resource.getpagesize() + 1
    filler = (1 << 20) - pages * resource.getpagesize()
    sandbox.sh(f"mount -t tmpfs -o size=1m none {disk}; head -c {filler} /dev/zero >{disk}/filler")
    result = hwtop.run("--record", disk / "log", *small, **inside)
    assert result.returncode == 1
    assert result.stderr.decode() == f"hwtop: cannot write {disk}/log: No space left on device\n"
    first = succeed(hwtop, "--replay", disk / "log", "--format", "json", **inside).splitlines()
    assert len(first) > 3

    screen = hwtop.screen("--record", disk / "log", *small, **inside)
    screen.wait_message("Recording stopped: .*No space left")
    screen.wait_gone("REC")
    screen.send("t")
    screen.wait("Process tree")

    sandbox.sh(f"rm {disk}/filler")
    succeed(hwtop, "--record", disk / "log", "-n", 2, *small, **inside)
    later = succeed(hwtop, "--replay", disk / "log", "--format", "json", **inside).splitlines()
    assert later[: len(first)] == first and len(later) == len(first) + 2


def test_a_limit_on_file_size_is_an_error_and_no_crash(hwtop, log):
    command, env = hwtop.launch(["--record", log, *QUICK])
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))
    result = subprocess.run(
        command, env=env, capture_output=True, preexec_fn=limit, timeout=3 * PATIENCE
    )
    assert result.returncode == 1 and b"File too large" in result.stderr
    assert info(hwtop, log)["damage"] == []


@pytest.mark.unsanitized
def test_data_is_synced_while_it_runs_and_not_by_the_writer(hwtop, log, small, tmp_path):
    trace = ["strace", "-f", "-y", "-o", tmp_path / "trace", "-e", "trace=write,fdatasync"]
    threads = lambda call: re.findall(
        rf"(?m)^(\d+) +{call}\(\S*{log.name}", (tmp_path / "trace").read_text()
    )
    syncs = lambda: [tid for tid in threads("fdatasync") if tid not in threads("write")]
    began = time.monotonic()
    stream = hwtop.stream("--record", log, *small, "-d", 0.25, prefix=trace)
    stream.until(lambda _: len(syncs()) >= 2)
    stream.close()
    periods = (time.monotonic() - began) // 2
    assert len(syncs()) <= 1 + periods, "one at the start, and then one every two seconds"
    writes = len(threads("write"))
    assert writes == info(hwtop, log)["samples"] + 2, "the header, each sample, and the index"


@pytest.fixture
def bulky(machine):
    """Samples that do not compress."""

    def change():
        machine.process(1, "noise", os.urandom(6000).hex().encode())

    change()
    return change


def test_rotation_keeps_every_sample_and_deletes_only_its_own(hwtop, log, machine, bulky):
    strangers = {".000001": b"not a log", ".1": logs.log_header(), ".old": logs.log_header()}
    for suffix, content in strangers.items():
        log.with_name(log.name + suffix).write_bytes(content)
    # A file may always hold two whole samples, each with the schema. This size is well above that.
    options = ["--sysroot", machine.root, *QUICK, "--max-size", "160K", "--keep", 2]
    stream = hwtop.stream("--record", log, *options)
    printed = []
    while not log.with_name(log.name + ".000005").exists():
        bulky()
        printed.append(stream.next())
    stream.process.terminate()
    stream.process.wait(PATIENCE)

    ours = [p for p in log.parent.glob("night*") if p.name[len(log.name) :] not in strangers]
    assert len(ours) == 3 and all(path.stat().st_size <= 160 << 10 for path in ours)
    assert all(log.with_name(log.name + s).read_bytes() == c for s, c in strangers.items())
    kept = list(map(json.loads, replayed(hwtop, *ours)))
    start = printed.index(kept[0])
    assert 0 < start and kept[: len(printed) - start] == printed[start:]
    assert info(hwtop, *ours)["gaps"] == 0


def rotated(log, number):
    return log.with_name(f"{log.name}.{number:06}")


def numbers(log):
    return sorted(int(path.suffix[1:]) for path in log.parent.glob(log.name + ".0*"))


def make_history(hwtop, log, small, *days):
    """Rotated files, and last the current one, that were written so many days ago."""
    succeed(hwtop, "--record", log, "-n", 1, *small)
    for number, age in enumerate(days, 1):
        path = rotated(log, number) if number < len(days) else log
        path.write_bytes(log.read_bytes())
        os.utime(path, (time.time() - age * 86400,) * 2)


@pytest.mark.parametrize(
    "keep, days, left",
    [
        ("7d", [10, 3, 2], [2, 3]),
        ("2 weeks", [20, 10, 2], [2, 3]),
        ("6mo", [190, 170, 2], [2, 3]),
        ("30days", [368, 367, 366, 365], [1, 2, 3, 4]),
        ("30days", [-365, 40, -365, 5, 2], [3, 4, 5]),
    ],
    ids=["days", "weeks", "months", "clock-ahead", "stamped-in-the-future"],
)
def test_keeping_by_age(hwtop, log, small, keep, days, left):
    make_history(hwtop, log, small, *days)
    succeed(hwtop, "--record", log, "-n", 1, "--keep", keep, *small)
    assert numbers(log) == left


def test_keep_6m_says_that_it_is_minutes_before_it_deletes(hwtop, log, small):
    make_history(hwtop, log, small, 9, 2)
    result = hwtop.run("--record", log, "-n", 1, "--keep", "6m", *small)
    assert result.returncode == 0 and b"--keep 6m means 6 minutes, not months" in result.stderr
    assert numbers(log) == [1, 2]
    succeed(hwtop, "--record", log, "-n", 1, "--keep", "6min", *small)
    assert numbers(log) == [2]


def test_a_screen_shows_a_recorders_notice_as_its_own_message(hwtop, log, small, tmp_path):
    errors = tmp_path / "errors"
    redirect = ["sh", "-c", f'exec "$@" 2>{errors}', "sh"]
    screen = hwtop.screen("--record", log, "--keep", "6m", *small, prefix=redirect)
    screen.wait_message("--keep 6m means 6 minutes, not months")
    assert errors.read_text() == ""


@pytest.fixture
def small_disk(sandbox, tmp_path):
    """Mounts a tmpfs, and gives its path in the sandbox and the path that reaches it from here."""

    def mount(options):
        disk = tmp_path / "disk"
        disk.mkdir()
        sandbox.sh(f"mount -t tmpfs -o {options} none {disk}")
        return disk, Path(f"/proc/{sandbox.init}/root{disk}")

    return mount


def fill(disk):
    with pytest.raises(OSError, match="No space left"):
        (disk / "filler").write_bytes(bytes(8 << 20))


@pytest.mark.root
@pytest.mark.parametrize("options", ["size=512k", "size=9m,nr_inodes=8"], ids=["bytes", "inodes"])
def test_on_a_full_disk_keep_deletes_its_own_oldest_file(
    hwtop, sandbox, small_disk, small, options
):
    disk, here = small_disk(options)
    recording = logs.log_header() + bytes(100_000)
    strangers = {"log.000001": b"notes", "other.000001": logs.log_header(), "log.old": recording}
    for name, content in {**strangers, "log.000002": recording, "log.000003": recording}.items():
        (here / name).write_bytes(content)
    if "inodes" in options:
        (here / "one").touch()
        (here / "two").touch()
    else:
        fill(here)
    arguments = ["--record", disk / "log", "-n", 2, *small]

    result = hwtop.run(*arguments, prefix=sandbox.prefix)
    assert result.returncode == 1 and numbers(here / "log") == [1, 2, 3]

    result = hwtop.run(*arguments, "--keep", 9, prefix=sandbox.prefix)
    said = f"hwtop: the disk is full: deleted the oldest recording, {disk}/log.000002\n"
    assert (result.returncode, result.stderr.decode()) == (0, said)
    assert numbers(here / "log") == [1, 3] and info(hwtop, here / "log")["samples"] == 2
    assert all((here / name).read_bytes() == content for name, content in strangers.items())


@pytest.mark.root
def test_deleting_stops_when_it_frees_no_space(hwtop, sandbox, small_disk, small):
    disk, here = small_disk("size=4m")
    for number in 1, 2:
        rotated(here / "log", number).write_bytes(logs.log_header() + bytes(1_200_000))
    fill(here)
    with rotated(here / "log", 1).open():
        result = hwtop.run("--record", disk / "log", "--keep", 9, *small, prefix=sandbox.prefix)
    assert result.returncode == 1 and b"No space left" in result.stderr
    assert numbers(here / "log") == [2]


def finish(stream):
    """Ends a recorder, and gives the samples that it had still to print, and its messages."""
    stream.process.terminate()
    rest, messages = stream.process.communicate(timeout=PATIENCE)
    assert stream.process.returncode == 0, messages
    return list(map(json.loads, (stream.pending + rest).split(b"\n")[:-1])), messages.decode()


@pytest.mark.root
@pytest.mark.unsanitized  # The sanitizers need /proc/self, which the sandbox lacks for this hwtop.
def test_a_disk_that_fills_costs_only_the_oldest_files(hwtop, sandbox, small_disk, machine, bulky):
    disk, here = small_disk("size=500k")
    options = ["--sysroot", machine.root, *QUICK, "--max-size", "160K", "--keep", 99]
    # With --pid, nsenter would fork, and the signal that ends the recorder would not reach it.
    prefix = [word for word in sandbox.prefix if word != "--pid"]
    stream = hwtop.stream("--record", disk / "log", *options, prefix=prefix)
    printed = []
    while max(numbers(here / "log"), default=0) < 5:
        bulky()
        printed.append(stream.next())
    rest, messages = finish(stream)
    assert f"deleted the oldest recording, {disk}/log.000001" in messages
    kept, printed = list(map(json.loads, replayed(hwtop, here))), printed + rest
    start = printed.index(kept[0])
    assert 0 < start and kept[: len(printed) - start] == printed[start:]
    assert info(hwtop, here)["damage"] == []


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "call, error", [("getdents64", "ENOMEM"), ("renameat2", "ENOMEM"), ("openat", "ENFILE")]
)
def test_a_failed_step_of_rotation_is_tried_again(hwtop, log, small, tmp_path, call, error):
    make_history(hwtop, log, small, 5, 4, 3, 2)
    rotated(log, 1).unlink()
    # The first openat opens the old file, which must succeed.
    inject = f"inject={call}:error={error}:when={'2..3' if call == 'openat' else '1..2'}"
    path = log.parent if call == "getdents64" else log
    trace = ["strace", "-f", "-o", tmp_path / "trace", "-P", path, "-e", inject]
    result = hwtop.run("--record", log, "--keep", 9, "-n", 6, *small, prefix=trace)
    assert result.returncode == 0 and result.stderr.count(b"recording goes on in the old") == 1
    assert numbers(log) == [2, 3, 4]
    assert info(hwtop, rotated(log, 4))["samples"] + info(hwtop, log)["samples"] == 1 + 6


def test_a_new_file_waits_for_descriptors_and_loses_nothing(hwtop, log, small):
    stream = hwtop.stream("--record", log, *small, "--tables", "events")
    pid, errors = stream.process.pid, stream.process.stderr
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    # poll needs a limit of at least the length of its list. Every lower number is in use.
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (6, usual[1]))
    log.rename(rotated(log, 1))
    printed = [stream.first]
    while not select.select([errors], [], [], 0)[0]:
        printed.append(stream.next())
    assert b"Too many open files; recording goes on" in errors.readline()
    resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
    while not log.exists():
        printed.append(stream.next())
    printed += finish(stream)[0]
    kept = list(map(json.loads, replayed(hwtop, rotated(log, 1), log, "--tables", "events")))
    assert kept[: len(printed)] == printed


def test_recording_goes_on_while_the_terminal_takes_no_output(hwtop, log, small):
    screen = hwtop.screen("--record", log, *small, size=(200, 60))
    screen.wait("REC")
    termios.tcflow(screen.slave, termios.TCOOFF)
    count = info(hwtop, log)["samples"]
    eventually(lambda: info(hwtop, log)["samples"] > count + 90, pause=0.3)
    termios.tcflow(screen.slave, termios.TCOON)
    assert info(hwtop, log)["gaps"] == 0


@pytest.mark.parametrize(
    "arguments, reason",
    [
        (["--headless"], "--headless needs --record"),
        (["--keep", "3"], "--keep needs --record"),
        (["--from", "03:00"], "--from needs --replay"),
        (["--record", "a", "--replay", "b", "--keep", "3"], "an excerpt is one file"),
        (["--record", "a", "--output", "a"], "a file each"),
        (["--record", "a", "--max-size", "big"], "'big' is not a size"),
        (["--record", "a", "--max-size", "1K"], "less than 64K"),
        (["--record", "a", "--keep", "1.5"], "not a number of files, or a time"),
        (["--record", "a", "--keep", "6M"], "not a number of files, or a time"),
        (["stray"], "unexpected argument 'stray'"),
    ],
)
def test_wrong_usage(hwtop, tmp_path, arguments, reason):
    result = hwtop.run(*arguments, prefix=["env", "-C", tmp_path])
    assert result.returncode == 2 and reason in result.stderr.decode()
