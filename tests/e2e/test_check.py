"""--check: one line, and a status that is never 0 without a full look."""

import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import logs
from support.logs import TEXT, column
from support.machine import Machine
from support.program import PATIENCE, eventually

WORDS = ["OK", "WARNING", "CRITICAL", "UNKNOWN"]
TABLES = {
    "system": [column("hostname", TEXT)],
    "system_memory": [column("memory_total_bytes")],
    "processes": [column("pid")],
    "events": [column(name, TEXT) for name in ("severity", "kind", "text")] + [column("pid")],
}


def check(hwtop, *arguments):
    result = hwtop.run("--check", *arguments)
    (line,) = result.stdout.decode().splitlines()
    assert line.startswith(f"HWTOP {WORDS[result.returncode]} - "), result
    return result.returncode, line


def expect(status, words, answer):
    assert answer[0] == status and words in answer[1], answer


def test_live_checks(hwtop, tmp_path):
    """They mostly wait, so they run side by side."""
    well, stuck = Machine(tmp_path / "well"), Machine(tmp_path / "stuck")
    well.process(10, "init")
    stuck.process(10, "a|b\nc", state="D")
    stuck.process(11, "calm")
    (off := tmp_path / "off.ini").write_text("[findings]\nall = off\n")
    (slow := tmp_path / "slow.ini").write_text("[findings]\nprocess_stuck_after = 10m\n")
    (typo := tmp_path / "typo.ini").write_text("[findings]\nproces_stuck = on\n")
    hwtop.find(process_stuck_after="8s")
    cases = [
        (0, "no warning in", well, []),
        (3, "too short to tell", well, ["-n", 2]),
        (3, "switch off every rule", well, ["--config", off]),
        (3, "proces_stuck", well, ["--config", typo]),
        (1, "uninterruptible sleep", stuck, []),
        (3, "signs of process_stuck", stuck, ["--duration", 6]),
        (3, "needs over 10m", stuck, ["--config", slow]),
        (0, "no warning in", stuck, ["--name", "calm"]),
        (0, "no warning in", stuck, ["--where", "kind!=process_stuck"]),
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        answers = list(pool.map(lambda c: check(hwtop, "--sysroot", c[2].root, *c[3]), cases))
    for (status, words, _, _), answer in zip(cases, answers):
        expect(status, words, answer)
    assert re.fullmatch(r"[^|]+ \| critical=0 warning=1 notice=0 watched=\d+s", answers[4][1])


@pytest.mark.full
def test_it_waits_for_memory_that_grows(hwtop, machine, cleanup):
    machine.process(10, "init")
    machine.memory(MemTotal=16 << 20, MemFree=3 << 20, MemAvailable=3 << 20)
    hwtop.find(memory_growing_after="8s")
    with ThreadPoolExecutor() as pool:
        answer, began = pool.submit(check, hwtop, "--sysroot", machine.root), time.monotonic()
        while not answer.done():
            left = (3 << 20) - int((time.monotonic() - began) * 4096)
            machine.memory(MemTotal=16 << 20, MemFree=left, MemAvailable=left)
            time.sleep(0.05)
    expect(1, "may run out of memory", answer.result())


@pytest.mark.full
def test_a_throttled_container(hwtop, cgroups, workload):
    slow = cgroups.make("lxc.payload.train-7b", cpus=0.05)
    workload("step()\nburn(600)", prefix=cgroups.entering(slow)).tell()
    hwtop.find(all="off", cpu_throttled="on")
    options = "--container", "train-7b", "--duration", 7
    expect(1, "train-7b is throttled", check(hwtop, *options))


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--no-such-option"], "unknown option"),
        (["-d", "x"], "--delay"),
        (["--where", "kind>"], "at character 6"),
        (["--format", "json"], "prints one line"),
        (["--replay", "/nonexistent"], "/nonexistent"),
        (["-d", 0.1, "--container", "absent"], "absent"),
        (["-d", 0.1, "-p", 99], "no process 99"),
        (["--", "true"], "takes no COMMAND"),
    ],
)
def test_whatever_goes_wrong_gives_3(hwtop, machine, arguments, words):
    source = [] if "--replay" in arguments else ["--sysroot", machine.root]
    expect(3, words, check(hwtop.find(), *source, *arguments))
    assert hwtop.run("--no-such-option", "--check").returncode == 3


def test_an_interrupted_check_gives_3(hwtop, machine):
    command, env = hwtop.find().launch(["--check", "--sysroot", machine.root, "--duration", 600])
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        status = f"/proc/{process.pid}/status"
        eventually(lambda: re.search(r"Threads:\t(?!1\n)", open(status).read()))
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=PATIENCE)[0].startswith(b"HWTOP UNKNOWN")
    assert process.returncode == 3


def record(folder, ages, events={}, host="box"):
    """One sample for each age, in seconds before now."""
    writer, now = logs.Writer(TABLES, host=host, boot=host), time.time()
    for age in ages:
        tables = {"system": [{"hostname": host}], "system_memory": [{"memory_total_bytes": 1}]}
        tables.update(processes=[{"pid": 1}], events=events.get(age, []))
        writer.sample(now - age, tables)
    folder.mkdir(exist_ok=True)
    (folder / f"{host}.hwtop").write_bytes(writer.data)
    return "--replay", folder


def test_a_recorders_folder(hwtop, tmp_path):
    hwtop.find()
    kill = [{"severity": "critical", "kind": "oom_kill", "text": "train was killed", "pid": 7}]
    failure = [{"severity": "warning", "kind": "exit", "text": "grep failed", "pid": 8}]
    folder = record(tmp_path / "a", range(400, 0, -1), {350: kill, 5: failure})
    expect(0, "no warning in 5m", check(hwtop, *folder))
    expect(2, "train was killed (last seen at", check(hwtop, *folder, "--from", "-6m"))
    expect(3, "covers only 6m", check(hwtop, *folder, "--from", "-1h", "--where", "kind=exit"))

    expect(3, "is stale", check(hwtop, *record(tmp_path / "b", range(90, 60, -1), {70: kill})))
    expect(0, "no warning", check(hwtop, "--replay", tmp_path / "b", "--to", "-15s"))
    expect(3, "another clock", check(hwtop, *record(tmp_path / "c", range(-600, -620, -1))))
    expect(3, "too short", check(hwtop, *record(tmp_path / "d", [2, 1])))
    expect(3, "covers only", check(hwtop, *record(tmp_path / "e", [200, *range(9, 0, -1)])))
    (tmp_path / "empty").mkdir()
    assert check(hwtop, "--replay", tmp_path / "empty")[0] == 3
