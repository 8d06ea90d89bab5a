"""Reads that never answer cost their own value and nothing else."""

import os

import pytest

from support.program import eventually, row


def thread_count(pid):
    return len(os.listdir(f"/proc/{pid}/task"))


def test_a_stuck_command_line_is_stale_and_does_not_pile_up(hwtop, machine):
    machine.process(1, "fine", b"fine --ok\0")
    machine.process(2, "stuck", b"stuck --before\0")
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.05, "--tables", "processes")
    machine.hang("proc/2/cmdline")
    sample = stream.until(lambda sample: row(sample, "processes", pid=2)["stale"])
    assert row(sample, "processes", pid=2)["command"] == "stuck --before"

    stream.take(2)
    threads = thread_count(stream.process.pid)
    machine.process(1, "fine", b"fine --later\0")
    stream.take(20)
    stream.until(lambda sample: row(sample, "processes", command="fine --later", stale=False))
    # On a busy machine, a healthy read can time out too, and has its own thread for a moment.
    eventually(lambda: thread_count(stream.process.pid) <= threads)

    with open(machine.root / "proc/2/cmdline", "wb") as pipe:
        machine.write("proc/2/cmdline", b"stuck --after\0")
        pipe.write(b"stuck --after\0")
    sample = stream.until(lambda sample: not row(sample, "processes", pid=2)["stale"])
    assert row(sample, "processes", pid=2)["command"] == "stuck --after"


def test_keys_and_quitting_go_on_while_reads_hang(hwtop, machine):
    for pid in range(1, 6):
        machine.process(pid, f"stuck{pid}")
        machine.hang(f"proc/{pid}/cmdline")
    screen = hwtop.screen("--sysroot", machine.root)
    screen.wait(r"\(stale\) stuck5")
    screen.send("t")
    screen.wait("Process tree")
    screen.send("q")
    assert screen.finish() == (0, "")


def test_the_screen_answers_even_if_the_sampler_itself_is_stuck(hwtop, machine):
    machine.process(1)
    screen = hwtop.screen("--sysroot", machine.root)
    screen.wait("worker")
    machine.hang("proc/meminfo")
    screen.wait("stale for")
    screen.send("q")
    assert screen.finish() == (0, "")


def test_a_mount_that_never_answers(hwtop, sandbox, workload, tmp_path):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    workload(
        f"""
        options = b"fd=%d,rootmode=40000,user_id=0,group_id=0" % os.open("/dev/fuse", os.O_RDWR)
        assert ctypes.CDLL(None).mount(b"dead", b"{tmp_path}", b"fuse", 0, options) == 0
        """,
        prefix=sandbox.prefix,
    )
    # The leak check stops every thread at exit, and would wait for the stuck one for ever.
    env = {"XDG_CONFIG_HOME": "/nonexistent", "ASAN_OPTIONS": "detect_leaks=0"}
    stream = hwtop.stream("-d", 0.05, prefix=sandbox.prefix, env=env)
    sample = stream.take(10)[-1]
    dead = row(sample, "filesystems", device="dead")
    assert (dead["stale"], dead["size_bytes"]) == (True, None)
    assert "does not answer" in sample["missing"]["filesystems.size_bytes"]
    assert row(sample, "filesystems", mount_point="/")["size_bytes"] > 0
    assert row(sample, "processes", name="hwtop")["threads"] <= 8
