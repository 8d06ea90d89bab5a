"""The Summary tab, incidents, the page of a death, marks and zoom."""

import re
import subprocess
import sys
from datetime import datetime, timezone

import pytest

from support import logs
from support.conda import pytorch_environment
from support.logs import TEXT, column
from support.program import row
from support.terminal import DOWN, ENTER, ESCAPE, HOME, RIGHT, UP

MIB, GIB = 1 << 20, 1 << 30
EVENING = datetime(2026, 3, 1, 22, tzinfo=timezone.utc).timestamp()
KILL = 240  # the sample, of one each minute
UTC = {"env": {"TZ": "UTC"}}


def columns(numbers, texts):
    return [*map(column, numbers.split()), *(column(name, TEXT) for name in texts.split())]


TABLES = {
    "system": columns("", "hostname"),
    "system_memory": columns("memory_total_bytes memory_used_bytes", ""),
    "processes": columns("pid rss_bytes exit_status", "name state exit_signal"),
    "thread_stacks": columns("pid tid", "stack"),
    "events": columns("pid", "severity kind subject text"),
}


def write_night(path, victim_is_known=True):
    """train.py grows for four hours and is killed. A backup container comes and goes all night."""
    writer = logs.Writer(TABLES, "gpu-node-3")
    for minute in range(360):
        processes = [{"pid": 7, "name": "innocent", "state": "R", "rss_bytes": 99 * GIB}]
        train, events = {"pid": 42, "name": "train.py"}, []
        used = GIB * (minute // 4 if minute < KILL else 2)
        if minute < KILL:
            processes.append({**train, "state": "R", "rss_bytes": used})
        if minute == KILL:
            events = [{"severity": "critical", "kind": "oom_kill", "text": "a process was killed"}]
        if minute == KILL and victim_is_known:
            processes.append({**train, "state": "X", "exit_status": 137, "exit_signal": "SIGKILL"})
            events[0]["pid"] = 42
        if minute == 300:
            events = [{"severity": "warning", "kind": "accelerator_reset", "text": "GPU 1 reset"}]
        if minute % 20 == 5:
            events = [{"severity": "notice", "kind": "container_stop", "text": "backup stopped"}]
        now = {
            "system": [{"hostname": "gpu-node-3"}],
            "system_memory": [{"memory_total_bytes": 64 * GIB, "memory_used_bytes": used}],
            "processes": processes,
            "events": events,
        }
        if minute == KILL - 3:
            stack = "main (/src/train.py:9);evaluate (/src/train.py:140);"
            stack += "forward (torch/nn/linear.py:125);memcpy"
            now["thread_stacks"] = [{"pid": 42, "tid": 42, "stack": stack}]
        wall = EVENING + 60 * minute
        writer.sample(wall, now, interval=60, severity=4 if events else 0)
    path.write_bytes(writer.data)
    return path


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return write_night(tmp_path_factory.mktemp("night") / "night.hwtop")


def test_a_replay_opens_on_its_summary_and_enter_opens_the_death(hwtop, night):
    screen = hwtop.screen("--replay", night, size=(100, 30), **UTC)
    screen.wait("2026-03-01 22:00 to 03-02 03:59")
    screen.wait(r"memory ▁.* 59\.0G +01:56")
    screen.wait_message(r"× 02:00 the kernel killed train.py \(pid 42\) for lack of memory, last")
    screen.wait(r"evaluate.*\n?.*\(train.py:140\)")
    screen.wait("! 03:00 +GPU 1 reset")
    screen.wait(r"Who used it, by program[\s\S]* innocent .* 99\.0G")
    assert "backup" not in screen.text

    screen.send(ENTER)
    screen.wait(r"Summary › 42 \(train.py\)")
    screen.wait("01:59:00 +paused")
    screen.wait("ended by SIGKILL +at 02:00:00")
    screen.wait(r"Memory of the machine 59\.0G of 64\.0G")
    screen.wait(r"Last stacks read 3m before the end[\s\S]*evaluate \(.*train.py:140\)")
    screen.send(ESCAPE)
    screen.wait("What happened")


def test_a_death_without_a_victim_is_named_after_its_container(hwtop, machine, tmp_path):
    machine.container(50, "/lxc.payload.db")
    machine.cgroup("/lxc.payload.db", memory_current=GIB, memory_events="oom_kill 0")
    stream = hwtop.stream("--sysroot", machine.root, "--record", tmp_path / "log", "-d", 0.05)
    stream.settle()
    machine.cgroup("/lxc.payload.db", memory_events="oom_kill 1")
    machine.container(50, "/lxc.payload.db", ticks=5)
    stream.until(lambda sample: row(sample, "events", kind="oom_kill"))
    stream.close()
    screen = hwtop.screen("--replay", tmp_path / "log")
    screen.wait("What happened +1 critical")
    screen.send(ENTER)
    screen.wait("Summary › A death in db ")


def test_no_process_is_selected_if_the_victim_is_unknown(hwtop, tmp_path):
    screen = hwtop.screen("--replay", write_night(tmp_path / "log", victim_is_known=False), **UTC)
    screen.wait("a process was killed")
    screen.send(ENTER)
    screen.wait("do not show which process it was")
    screen.wait("innocent")
    assert not screen.selected
    screen.send(ENTER)
    screen.wait("Select a process first")


def test_n_skips_routine_events_and_enter_then_opens_the_victim(hwtop, night):
    screen = hwtop.screen("--replay", night, **UTC)
    screen.wait("What happened")
    screen.send("1", "n")
    screen.wait("× 02:00:00 the kernel killed train.py")
    assert "train.py" in screen.selected
    screen.send("n")
    screen.wait("! 03:00:00 GPU 1 reset")
    screen.send("N", ENTER)
    screen.wait(r"Overview › 42 \(train.py\)[\s\S]*How it ended")


def test_a_marked_range_is_summarised(hwtop, night):
    screen = hwtop.screen("--replay", night, size=(100, 30), **UTC)
    screen.wait("GPU 1 reset")
    screen.send("1", "g00:30\r", "m", "g23:00\r", "m")
    screen.wait("2026-03-01 23:00 to 03-02 00:30 1h30m marked")
    screen.wait(r"memory .* 37\.0G +00:28")
    screen.wait("No incident was seen")
    screen.send(ESCAPE)
    screen.wait("GPU 1 reset")
    screen.send(HOME, RIGHT)
    screen.wait("22:0[2-9]:00 +paused")


def test_usage_can_be_regrouped_and_opened_at_its_peak(hwtop, night):
    screen = hwtop.screen("--replay", night, **UTC)
    screen.wait("by program")
    screen.send("vM")
    screen.wait("Who used it, by process")
    screen.send("f", DOWN, ENTER)
    screen.wait(r"01:56:00 +paused[\s\S]*Summary › 42 \(train.py\)")


def dots(text):
    return len(re.findall("[\u2801-\u28ff]", text))


def test_graphs_zoom_and_the_timeline_shows_memory(hwtop, night):
    screen = hwtop.screen("--replay", night, **UTC)
    screen.wait("What happened")
    screen.send("g01:30\r", "2", "/train\r", ENTER)
    screen.wait(r"› 42 \(train.py\)")
    for keys, span in ("Z", "60s"), ("zzzz", "1h"), ("z", "5h59m"):
        screen.send(keys)
        screen.wait(f" {span} ╯")
    screen.wait_until(lambda: dots(screen.text) > 30)
    screen.send("z")
    screen.wait("already show the whole recording")
    screen.send("L")
    screen.wait(r"^ memory 22:00 ▁+▂+▃+▄+▅+▆+.*▇+.?▁+ 03:59")


@pytest.mark.parametrize("looks", [[], ["--ascii"]])
def test_the_new_pages_draw_at_any_size(hwtop, night, looks):
    screen = hwtop.screen("--replay", night, *looks)
    screen.wait("What happened")
    for keys, expected in ("", "What happened"), (ENTER, "How it ended"):
        screen.send(keys)
        for size in (1, 1), (9, 30), (31, 9), (33, 14), (64, 19), (300, 80), (80, 24):
            screen.resize(*size)
            screen.send(DOWN, UP)
        screen.wait(expected)
        screen.wait("q quit")
        assert screen.text.isascii() == bool(looks)


@pytest.mark.parametrize("has_past", [True, False])
def test_a_new_graph_is_filled_from_the_rewind_buffer(hwtop, machine, has_past):
    machine.process(1, "init", rss=MIB)
    options = [] if has_past else ["--rewind", 0]
    screen = hwtop.screen("--sysroot", machine.root, "-d", 0.02, *options)
    screen.wait_until(lambda: dots(screen.text) > 50)
    screen.send(" ", ENTER)  # during the pause, no new sample reaches the graphs
    screen.wait(r"› 1 \(init\)[\s\S]*q quit")
    screen.wait_until(lambda: (dots(screen.text) > 20) == has_past)


def test_a_live_run_has_a_summary(hwtop, machine):
    machine.process(1, "init", rss=MIB)
    screen = hwtop.screen("--sysroot", machine.root, "-d", 0.02)
    screen.wait("COMMAND")
    screen.send("i")
    screen.wait(r"No incident was seen[\s\S]*by program[\s\S]* init .* 1\.0M")
    assert "REWIND" not in screen.text


RANK = """
import os, time
def evaluate(history):
    while True:
        history.append(b"x" * (2 << 20)); os.write(1, b"."); os.read(0, 1) or time.sleep(0.1)
if os.environ["RANK"] == "1":
    evaluate([])
time.sleep(600)
"""
LAUNCHER = """
import os, subprocess, sys, time
ranks = [
    subprocess.Popen([sys.executable, sys.argv[1]], env={"RANK": str(rank), "WORLD_SIZE": "3"})
    for rank in range(3)
]
ranks[1].wait()
time.sleep(0.5)
for rank in ranks:
    rank.terminate()
    rank.wait()
"""


@pytest.fixture
def exit_records(hwtop):
    reason = hwtop.sample("--tables", "processes,events")["missing"].get("processes.exit_status")
    if reason not in (None, "it has not ended"):
        pytest.skip(reason)


def container_without_swap(cgroups, name, limit):
    made = cgroups.make(f"lxc.payload.{name}", memory=limit)
    for swap in ("memory.memsw.limit_in_bytes", "memory.swap.max"):
        if (file := cgroups.file("memory", made, swap)).exists():
            file.write_text(str(limit if "memsw" in swap else 0))
    return made


def test_real_faults_at_one_time_are_one_line_each(hwtop, cgroups, exit_records, tmp_path):
    train, etl = container_without_swap(cgroups, "train", 96 * MIB), cgroups.make("lxc.payload.etl")
    (tmp_path / "train.py").write_text(RANK)
    log = tmp_path / "log"
    stream = hwtop.stream(
        "--record", log, "-d", 0.05, "--cgroup", cgroups.top, "--tables", "processes,cgroups,events"
    )

    def until_stopped(name):
        stop = {"kind": "container_stop", "subject": name}.items()
        stream.until(lambda sample: any(stop <= event.items() for event in sample["events"]))

    def memory_of_train():
        return row(stream.settle()[-1], "cgroups", path=train)["anonymous_bytes"]

    def fail_once():
        command = [*cgroups.entering(etl), "sh", "-c", "read line; exit 3"]
        with subprocess.Popen(command, stdin=subprocess.PIPE):
            stream.until(lambda sample: any(p["container"] == "etl" for p in sample["processes"]))
        until_stopped("etl")
        stream.next()

    fail_once()
    launch = [*cgroups.entering(train), sys.executable, "-c", LAUNCHER, tmp_path / "train.py"]
    with subprocess.Popen(launch, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        while launcher.stdout.read(1) and memory_of_train() < 0.91 * 96 * MIB:
            launcher.stdin.write(b".")
        stream.until(lambda _: b"evaluate" in hwtop.run("--replay", log, "--stacks").stdout)
        launcher.stdin.close()  # from here on, the leak does not wait
        stream.until(lambda sample: launcher.poll() is not None)
    fail_once()
    fail_once()
    stream.process.terminate()
    stream.process.wait()

    screen = hwtop.screen("--replay", log, size=(300, 40))
    screen.wait("etl restarted 2 times: sh -c failed 3 times, each time with status 3")
    screen.wait(
        r"train grew .*to its limit of 96.0 MiB, and the kernel killed train.py "
        r"\(rank 1, pid \d+\), last seen in evaluate \(train.py:5\) \d+ \w+ earlier; "
        r"its 2 other ranks ended .*; the container stopped"
    )
    screen.wait("1 critical +1 warning ")
    screen.send(ENTER)
    screen.wait(r"ended by SIGKILL[\s\S]*Memory of train \d\d\.\dM of 96\.0M")
    screen.wait(r"Last stacks read \d+s before the end[\s\S]*rank 1, main thread[\s\S]* evaluate \(")
    screen.resize(120, 24)
    screen.wait_until(lambda: re.search(r"main thread.*\n.* evaluate \(", screen.text))
    screen.resize(300, 40)
    screen.send("f")
    screen.wait_until(lambda: re.search(r"\d+ +1 .*train.py", screen.selected or ""))


TORCH_LEAK = """
import time, torch
model = torch.nn.Sequential(torch.nn.Linear(512, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 10))
def evaluate(history):
    while True:  # without .item(), each loss keeps its whole graph
        history.append(model(torch.rand(256, 512)).mean()); time.sleep(0.15)
evaluate([])
"""


@pytest.mark.full
@pytest.mark.alone
def test_a_leak_in_pytorch_is_last_seen_in_the_users_code(hwtop, cgroups, exit_records, tmp_path):
    python = pytorch_environment() / "bin/python"
    train, log = container_without_swap(cgroups, "train", 800 * MIB), tmp_path / "log"
    (tmp_path / "train.py").write_text(TORCH_LEAK)
    stream = hwtop.stream("--record", log, "-d", 1, "--cgroup", cgroups.top, "--tables", "events")
    with subprocess.Popen([*cgroups.entering(train), python, tmp_path / "train.py"]) as job:
        while job.poll() is None:
            stream.next()
    stream.settle()
    screen = hwtop.screen("--replay", log, size=(200, 50))
    screen.wait(r"limit of 800 MiB, .* killed train.py .*last seen in evaluate \(train.py:6\)")
    screen.send(ENTER)
    screen.wait(r"Memory of train \d+M of 800M[\s\S]*Last stacks[\s\S]* evaluate \(")
