"""Recording: what is printed comes back, and nothing is lost."""

import json
import os
import resource
import signal
import subprocess
import termios
import time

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
        facts = lambda rows: sorted((p["pid"], p["command"], p["rss_bytes"]) for p in rows)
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
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        printed = [process.stdout.readline().strip() for _ in range(4)]
        process.kill()
    first = hwtop.run("--replay", log, "--format", "json").stdout.splitlines()
    assert len(first) >= 3 and first[:3] == printed[:3]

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
    log.rename(log.parent / "old.hwtop")
    printed = [stream.first, *stream.settle(), *stream.take(3)]
    stream.process.terminate()
    stream.process.wait(PATIENCE)
    assert info(hwtop, log)["samples"] >= 3
    assert list(map(json.loads, replayed(hwtop, log.parent)))[: len(printed)] == printed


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
def test_a_full_disk_ends_a_recorder_but_not_a_screen(hwtop, sandbox, tmp_path):
    disk, inside = tmp_path / "disk", {"prefix": sandbox.prefix}
    disk.mkdir()
    sandbox.sh(f"mount -t tmpfs -o size=64k none {disk}; head -c 40000 /dev/zero >{disk}/filler")
    result = hwtop.run("--record", disk / "log", *QUICK, **inside)
    assert result.returncode == 1
    assert result.stderr.decode() == f"hwtop: cannot write {disk}/log: No space left on device\n"
    first = succeed(hwtop, "--replay", disk / "log", "--format", "json", **inside).splitlines()
    assert len(first) > 3

    screen = hwtop.screen("--record", disk / "log", **inside)
    screen.wait_message("Recording stopped: .*No space left")
    screen.wait_gone("REC")
    screen.send("t")
    screen.wait("Process tree")

    sandbox.sh(f"rm {disk}/filler")
    succeed(hwtop, "--record", disk / "log", "-n", 2, *QUICK, **inside)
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
    succeed(hwtop, "--record", log, *small, "-d", 0.25, "--duration", 2.5, prefix=trace)
    calls = [line.split()[:2] for line in (tmp_path / "trace").read_text().splitlines()]
    threads = lambda name: [
        tid for tid, call in calls if call.startswith(name) and log.name in call
    ]
    assert len(threads("write")) == 12, "the header, one for each sample, and the index"
    assert len([tid for tid in threads("fdatasync") if tid not in threads("write")]) == 2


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
    options = ["--sysroot", machine.root, *QUICK, "--max-size", "64K", "--keep", 2]
    stream = hwtop.stream("--record", log, *options)
    printed = []
    while not log.with_name(log.name + ".000005").exists():
        bulky()
        printed.append(stream.next())
    stream.process.terminate()
    stream.process.wait(PATIENCE)

    ours = [p for p in log.parent.glob("night*") if p.name[len(log.name) :] not in strangers]
    assert len(ours) == 3 and all(path.stat().st_size <= 65536 for path in ours)
    assert all(log.with_name(log.name + s).read_bytes() == c for s, c in strangers.items())
    kept = list(map(json.loads, replayed(hwtop, *ours)))
    start = printed.index(kept[0])
    assert 0 < start and kept[: len(printed) - start] == printed[start:]
    assert info(hwtop, *ours)["gaps"] == 0


def test_keeping_by_age(hwtop, log, small):
    for number, days in (1, 9), (2, 1):
        old = log.with_name(f"{log.name}.{number:06}")
        old.write_bytes(logs.log_header())
        os.utime(old, (time.time() - days * 86400,) * 2)
    succeed(hwtop, "--record", log, "-n", 1, *small)
    os.utime(log, (time.time() - 2 * 86400,) * 2)
    succeed(hwtop, "--record", log, "-n", 1, "--keep", "7d", *small)
    assert sorted(path.suffix for path in log.parent.glob("night*")) == [
        ".000002",
        ".000003",
        ".hwtop",
    ]


def test_recording_goes_on_while_the_terminal_takes_no_output(hwtop, log):
    screen = hwtop.screen("--record", log, *QUICK, size=(200, 60))
    screen.wait("REC")
    termios.tcflow(screen.slave, termios.TCOOFF)
    count = info(hwtop, log)["samples"]
    eventually(lambda: info(hwtop, log)["samples"] > count + 90)
    termios.tcflow(screen.slave, termios.TCOON)
    assert info(hwtop, log)["gaps"] == 0


@pytest.mark.parametrize(
    "arguments, reason",
    [
        (["--headless"], "--headless needs --record"),
        (["--keep", "3"], "--keep needs --record"),
        (["--from", "03:00"], "--from needs --replay"),
        (["--record", "a", "--replay", "b"], "cannot be used with --replay"),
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
