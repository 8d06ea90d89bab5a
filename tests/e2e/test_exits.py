"""Processes that end: their last rows, their events, and their CPU counted once."""

import json
import secrets
import signal
import sys

import pytest
from pytest import approx

from support.program import amount, row

TABLES = ["--tables", "processes,events"]
MIB = 1 << 20


@pytest.fixture
def listen(hwtop):
    def start(*options):
        stream = hwtop.stream(*TABLES, *options)
        reason = stream.first["missing"]["processes.exit_status"]
        if reason != "it has not ended":
            pytest.skip(reason)
        return stream

    return start


def children(samples, parent):
    """Each row of a child, with its sample's length."""
    return [
        (process, sample["interval_seconds"])
        for sample in samples
        for process in sample["processes"]
        if process["ppid"] == parent
    ]


def test_short_processes_get_rows_and_count_once(listen, workload, on_disk):
    build = workload(
        f"""
        step()
        for number in range(30):
            if not os.fork():
                threads = [threading.Thread(target=burn, args=[0.01]) for _ in range(3)]
                [thread.start() for thread in threads]
                write(f"{on_disk}/{{number}}", {MIB})
                [thread.join() for thread in threads]
                os._exit(number)
            os.wait()
        step(sum(os.times()[2:4]))
    """
    )
    stream = listen()
    truth = 100 * float(build.go())
    samples = stream.settle()
    rows = children(samples, build.pid)
    statuses = {p["pid"]: p["exit_status"] for p, _ in rows if p["exit_status"] is not None}
    assert sorted(statuses.values()) == list(range(30)), "one process, not one for each thread"

    own = sum(process["cpu_percent"] * seconds for process, seconds in rows)
    under_parent = amount(samples, "processes", "exited_children_cpu_percent", pid=build.pid)
    assert own > 0.7 * truth
    assert own + under_parent == approx(truth, rel=0.05)
    written = sum((process["write_bytes_per_second"] or 0) * seconds for process, seconds in rows)
    late = amount(samples, "processes", "exited_children_write_bytes_per_second", pid=build.pid)
    assert written > 27 * MIB and written + late == approx(30 * MIB, rel=0.1)
    assert all(p["rss_bytes"] == 0 for p, _ in rows if p["state"] == "X")
    assert not children(samples[-1:], build.pid)


def test_a_short_child_of_a_new_parent_counts_once(listen, workload, on_disk):
    make = workload(
        f"""
        step()
        if not os.fork():
            if not os.fork():
                burn(0.1)
                write("{on_disk}/object", {8 * MIB})
                os._exit(0)
            os.wait()
            step(f"{{os.getpid()}} {{sum(os.times()[2:4])}}")
        os.wait()
    """
    )
    stream = listen("-d", 0.7)
    shell, seconds = make.go().split()
    samples = stream.settle()
    for own, exited, truth in [
        ("cpu_percent", "exited_children_cpu_percent", 100 * float(seconds)),
        ("write_bytes_per_second", "exited_children_write_bytes_per_second", 8 * MIB),
    ]:
        total = sum((p[own] or 0) * length for p, length in children(samples, int(shell)))
        total += amount(samples, "processes", exited, pid=int(shell))
        assert total == approx(truth, rel=0.25)


def test_a_zombie_that_was_never_seen_alive_has_one_row(listen, workload):
    parent = workload(
        """
        step()
        if not (child := os.fork()):
            burn(0.05)
            os._exit(3)
        step(child)
        os.wait()
    """
    )
    stream = listen()
    child = int(parent.go())
    samples = [stream.next()]
    while not row(samples[-1], "processes", pid=child, state="Z", exit_status=3):
        samples.append(stream.next())
    parent.go()
    samples += stream.settle()
    total = amount(samples, "processes", "cpu_percent", pid=child)
    total += amount(samples, "processes", "exited_children_cpu_percent", pid=parent.pid)
    assert total == approx(5.5, abs=2)


def test_crashes_and_kills_are_events_in_their_container(hwtop, cgroups, listen, workload):
    name = "3f9c2a1b7d44"
    path = cgroups.make(f"docker-{name}{'0' * 52}.scope")
    job = workload(
        """
        step()
        pids = []
        for ending in "kill -SEGV $$", "kill -PIPE $$", "exit 1":
            pids.append((child := subprocess.Popen(["sh", "-c", "ulimit -c 0;" + ending])).pid)
            child.wait()
        step(" ".join(map(str, pids)))
    """,
        prefix=cgroups.entering(path),
    )
    stream = listen("--container", name)
    crashed, *_ = map(int, job.go().split())
    samples = stream.settle()
    job.close()
    samples += stream.settle()

    last = next(filter(None, (row(s, "processes", pid=crashed, state="X") for s in samples)))
    assert (last["container"], last["cgroup"]) == (name, path)
    assert (last["exit_status"], last["exit_signal"]) == (128 + signal.SIGSEGV, "SIGSEGV")
    crash, kill = [e for sample in samples for e in sample["events"] if e["kind"] == "exit"]
    assert (crash["severity"], crash["pid"], crash["container"]) == ("critical", crashed, name)
    assert crash["text"].startswith(f"sh ({crashed}) in {name} crashed with SIGSEGV after ")
    assert f"({job.pid}) in {name} was killed by SIGKILL" in kill["text"]


def test_too_many_short_processes_are_not_all_listed_but_still_add_up(listen, workload):
    storm = workload(
        """
        step()
        subprocess.run(["sh", "-c", "i=0; while [ $((i += 1)) -le 1500 ]; do (:); done"])
        step(sum(os.times()[2:4]))
    """
    )
    stream = listen("-d", 0.1, "--columns", "pid,ppid,state,exit_status,name")
    stream.process.send_signal(signal.SIGSTOP)
    storm.go()
    stream.process.send_signal(signal.SIGCONT)
    sample = stream.until(lambda sample: "processes" in sample["missing"])
    assert "the 1000 busiest are listed; the rest count under" in sample["missing"]["processes"]
    assert 1000 <= sum(process["state"] == "X" for process in sample["processes"]) < 1100


def test_lost_records_are_reported(listen, workload):
    threads = workload(
        """
        step()
        for _ in range(12000):
            (thread := threading.Thread()).start()
            thread.join()
    """
    )
    stream = listen("-d", 0.1, "-p", threads.pid)
    stream.process.send_signal(signal.SIGSTOP)
    threads.go()
    stream.process.send_signal(signal.SIGCONT)
    stream.until(lambda sample: "records were lost" in sample["missing"].get("processes", ""))
    threads.close()
    stream.until(lambda sample: row(sample, "events", pid=threads.pid))


def test_where_there_are_no_records_it_says_why(hwtop, sandbox, machine):
    reason = lambda *more, **how: hwtop.sample(*more, **how)["missing"]["processes.exit_status"]
    machine.process(1)
    assert "need root" in reason(ordinary=True)
    assert "host's network namespace" in reason(prefix=[*sandbox.prefix[:3], "--net"])
    assert "into a pid or user namespace" in reason(prefix=sandbox.prefix[:-1])
    assert "--sysroot" in reason("--sysroot", machine.root)
    screen = hwtop.screen(ordinary=True)
    screen.click("Events")
    screen.wait("Crashes and kills may be missing: exit records need root")


def test_the_events_tab_leads_to_the_dead_process(hwtop, listen, workload):
    listen()
    job = workload("step(); os.abort()", prefix=["prlimit", "--core=0"])
    screen = hwtop.screen("-p", job.pid)
    screen.wait(rf"{job.pid} .* 0\.0 .* -c ")  # the first screen has no commands yet
    job.tell()
    screen.wait("! .*crashed with SIGABRT")
    screen.click("Events")
    screen.wait(r"critical +exit +root .*crashed with SIGABRT")
    screen.send("\r")
    screen.wait("REWIND")
    screen.wait("ended by SIGABRT")
    screen.wait(sys.executable)


@pytest.mark.parametrize("option", ["--container", "--cgroup"])
def test_the_last_process_of_a_container_keeps_its_exit_row(
    cgroups, listen, hwtop, workload, tmp_path, option
):
    digest = secrets.token_hex(32)
    path = cgroups.make(f"docker-{digest}.scope")
    last = workload("step(); os._exit(7)", prefix=cgroups.entering(path))
    neighbour = workload("step(); os._exit(8)", prefix=cgroups.entering(cgroups.make("other")))
    chosen = [option, digest[:20] if option == "--container" else path]
    whole, narrow = tmp_path / "whole", tmp_path / "narrow"
    streams = [listen("--record", whole), listen("--record", narrow, *chosen)]

    # While they are stopped, the exit and the removal fall into one interval.
    for stream in streams:
        stream.process.send_signal(signal.SIGSTOP)
    for each in last, neighbour:
        each.tell()
        each.process.wait()
    cgroups.remove(path)
    for stream in streams:
        stream.process.send_signal(signal.SIGCONT)
    live = [stream.settle() for stream in streams][1]
    for stream in streams:
        stream.close()

    def statuses(samples):
        rows = [process for sample in samples for process in sample["processes"]]
        return {(p["pid"], p["exit_status"]) for p in rows if p["exit_status"] is not None}

    def replayed(*arguments):
        result = hwtop.run("--format", "json", *TABLES, "--replay", *arguments)
        assert result.returncode == 0, result.stderr
        return map(json.loads, result.stdout.splitlines())

    assert (neighbour.pid, 8) in statuses(replayed(whole))
    for samples in live, replayed(whole, *chosen), replayed(narrow), replayed(narrow, *chosen):
        assert statuses(samples) == {(last.pid, 7)}
