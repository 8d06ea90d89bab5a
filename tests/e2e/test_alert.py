"""--alert: when the command runs, what it is given, and that it cannot hold hwtop up."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.exporter import Exporter
from support.program import eventually

NAME = "$(touch x)`\"'"


def alerts_in(path, count):
    def read():
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return len(lines) >= count and [json.loads(line) for line in lines]

    return eventually(read)


@pytest.fixture
def stuck(hwtop, machine):
    machine.process(10, NAME, state="D")
    hwtop.find(all="off", process_stuck="on", process_stuck_after="1s")
    return "--sysroot", machine.root


@pytest.mark.parametrize(
    "beside",
    ["recorder", *(pytest.param(name, marks=pytest.mark.full) for name in ("screen", "exporter"))],
)
def test_a_finding_begins_and_ends(beside, hwtop, machine, stuck, cleanup, tmp_path):
    log, seen = tmp_path / "log", tmp_path / "seen"
    options = *stuck, "--alert", f"echo DRAWN; (env; echo $0 $*) >{seen}; cat >>{log}"
    if beside == "screen":
        screen = hwtop.screen(*options)
    elif beside == "recorder":
        hwtop.stream(*options, "--record", tmp_path / "r.hwtop", "--tables", "events")
    else:
        cleanup(Exporter(hwtop, *options))
    alerts_in(log, 1)
    machine.process(10, NAME)
    began, ended = alerts_in(log, 2)
    assert (began["type"], began["change"], ended["change"]) == ("finding", "began", "ended")
    assert (began["host"], began["kind"], began["subject"]) == ("testbox", "process_stuck", NAME)
    assert began["ended"] is None and ended["ended"] and began["started"] == ended["started"]
    assert "touch" not in seen.read_text()
    if beside == "screen":
        screen.pump()
        assert "DRAWN" not in screen.text


def test_a_command_that_hangs_is_killed_and_delays_no_sample(hwtop, stuck, tmp_path):
    pid = tmp_path / "pid"
    command = f"trap '' TERM; sleep 600 & echo $! >{pid}; echo no route >&2; wait"
    options = "--alert", command, "--alert-timeout", 2, "--format", "json", "--tables", "events"
    result = hwtop.run(*stuck, *options, "-d", 0.1, "--duration", 4)
    assert result.returncode == 0 and b"was stopped after 2." in result.stderr
    assert result.stderr.endswith(b": no route\n")
    assert max(json.loads(line)["interval_seconds"] for line in result.stdout.splitlines()) < 1.9
    stat = Path(f"/proc/{int(pid.read_text())}/stat")
    eventually(lambda: subprocess.run(["grep", "-qs", " [RSD] ", stat]).returncode)


@pytest.mark.full
def test_a_flood_is_limited_and_a_failure_is_shown(hwtop, machine, stuck, tmp_path):
    for pid in range(11, 40):
        machine.process(pid, f"stuck{pid}", state="D")
    log = tmp_path / "log"
    result = hwtop.run(*stuck, "--alert", f"cat >>{log}; exit 7", "-d", 0.5, "-n", 6)
    given = len(alerts_in(log, 10))
    assert (result.returncode, result.stdout) == (0, b"") and given <= 12
    assert b"ended with status 7" in result.stderr
    assert f"not run for {30 - given} of the alerts".encode() in result.stderr


@pytest.mark.root
def test_a_crash_is_an_alert_and_a_failure_is_not(hwtop, tmp_path):
    log, program = tmp_path / "log", tmp_path / f"crash{os.getpid()}"
    program.symlink_to("/bin/sh")
    hwtop.stream("--alert", f"cat >>{log}", "--name", program.name, "--tables", "processes")
    for ending in ("kill -KILL $$", "ulimit -c 0; kill -SEGV $$"):
        subprocess.run([program, "-c", ending])
    (alert,) = alerts_in(log, 1)
    assert (alert["type"], alert["kind"], alert["severity"]) == ("event", "exit", "critical")
    assert "SIGSEGV" in alert["text"]
