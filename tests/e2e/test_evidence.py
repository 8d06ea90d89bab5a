"""The stacks that hwtop takes unasked, and the setting that forbids all reading of memory."""

import json
import os
import re
import shutil

import pytest

from support.program import PATIENCE, row
from support.stacks import python_frames, stacks_text
from support.terminal import ESCAPE

MIB = 1 << 20
SETTING = "read_process_memory"
LEAK = """
    def evaluate(history):
        while True:
            history.append(b"x" * (2 << 20))
            step()
    evaluate([])
"""
SPIN = """
    def tokenize(secret): burn(600)
    step()
    tokenize("the value " + "of a variable")
"""


def readings(hwtop, recording):
    result = hwtop.run("--replay", recording, "--stacks", "--format", "json")
    return [json.loads(line)["thread_stacks"] for line in result.stdout.splitlines()]


def functions(thread):
    return [function for function, _, _ in python_frames(thread)]


def test_a_killed_process_leaves_its_stack(cgroups, hwtop, workload, tmp_path):
    path, recording = cgroups.make("leak", memory=64 * MIB), tmp_path / "r.hwtop"
    idle = workload("step()", prefix=cgroups.entering(path))
    leak = workload(LEAK, prefix=cgroups.entering(path))
    stream = hwtop.stream("-d", 0.05, "--tables", "cgroups", "--cgroup", path, "--record", recording)
    percent = lambda: row(stream.settle()[-1], "cgroups", path=path)["anonymous_bytes"] / 0.64 / MIB
    while percent() < 91:
        leak.go()
    while not readings(hwtop, recording):
        stream.next()
    leak.close()
    stream.settle()
    stream.close()
    taken = readings(hwtop, recording)
    assert 1 <= len(taken) <= 3
    assert [(t["pid"], "evaluate" in functions(t)) for t in taken[-1]] == [(leak.pid, True)]
    assert str(idle.pid) not in stacks_text(hwtop, "--replay", recording)


def test_a_finding_takes_stacks_once(cgroups, hwtop, workload, tmp_path):
    path, recording = cgroups.make("slow", cpus=0.05), tmp_path / "r.hwtop"
    spinner = workload(SPIN)
    cgroups.move(spinner.pid, path)
    hwtop.find(all="off", cpu_throttled="10%", cpu_throttled_after="1s")
    stream = hwtop.stream("--tables", "findings", "--cgroup", path, "--record", recording)
    stream.take(4)
    assert not readings(hwtop, recording)
    spinner.tell()
    stream.until(lambda sample: sample["findings"] and readings(hwtop, recording), 2 * PATIENCE)
    stream.take(4)
    stream.close()
    [[thread]] = readings(hwtop, recording)
    assert "tokenize" in functions(thread) and "variable" not in json.dumps(thread)

    screen = hwtop.screen("--replay", recording)
    screen.wait("What happened")
    screen.send("2", "}")
    screen.wait(rf"^│ +{spinner.pid} ")
    screen.send("b")
    screen.wait(r"tokenize \(<string>")


@pytest.fixture
def forbidden(hwtop):
    hwtop.settings.parent.mkdir(parents=True)
    hwtop.settings.write_text(f"[hwtop]\n{SETTING} = no\n")
    return hwtop


@pytest.fixture
def rank(workload):
    return workload("burn(0.05)", env={**os.environ, "RANK": "3", "WORLD_SIZE": "4"})


def test_the_setting_is_the_reason_everywhere(forbidden, rank):
    for options in ["--stacks"], ["--trace", "profile", "-n", 1]:
        result = forbidden.run(*options, "-p", rank.pid)
        assert result.returncode != 0 and SETTING in result.stderr.decode()
    sample = forbidden.sample("-p", rank.pid)
    assert row(sample, "processes", pid=rank.pid)["rank"] is None
    assert SETTING in json.dumps(sample["missing"])
    assert re.search(rf"process memory +not +.*{SETTING}", forbidden.run("--doctor").stdout.decode())


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("setting", ["yes", "no"])
def test_the_setting_stops_every_read(forbidden, rank, tmp_path, setting):
    forbidden.settings.write_text(f"[hwtop]\n{SETTING} = {setting}\n")
    strace = ["strace", "-f", "-o", tmp_path / "calls", "-e", "openat,process_vm_readv"]
    options = ["--tables", "processes,thread_stacks", "-p", rank.pid, "--format", "json"]
    forbidden.print(*options, prefix=strace)
    calls = (tmp_path / "calls").read_text()
    assert ("process_vm_readv(" in calls, "/environ" in calls) == (setting == "yes",) * 2


def test_the_setup_menu_switches_at_once(hwtop, rank):
    screen = hwtop.screen("-p", rank.pid, size=(150, 40))
    screen.wait(rf"^│ +{rank.pid} ")
    for setting, stacks in ("no", SETTING), ("yes", r"step \(<string>"):
        screen.send("S")
        screen.click("Read stacks and environments")
        screen.wait_until(lambda: hwtop.settings.exists() and setting in hwtop.settings.read_text())
        screen.send(ESCAPE, "b")
        screen.wait(stacks)
        screen.send(ESCAPE)
