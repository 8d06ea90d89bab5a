"""The page of stacks, and the threads that the Trace tab lists as still blocked."""

import os

import pytest

from support.stacks import settle, stacks_text
from support.terminal import DOWN, END, ENTER, ESCAPE, HOME, YES

# A launcher with three ranks. Rank 1 reads a FIFO, and the others wait for their input to end.
JOB = """
    from concurrent.futures import ThreadPoolExecutor
    def all_reduce(): os.read(never, 1)
    def read_shard(): os.read(os.open(os.environ["FIFO"], os.O_RDWR), 1)
    if "RANK" in os.environ:
        never = os.pipe()[0]
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        print(flush=True)
        (read_shard if os.environ["RANK"] == "1" else all_reduce)()
    command = open("/proc/self/cmdline").read().split("\\0")[:-1]
    ranks = [
        subprocess.Popen(command, env={**os.environ, "RANK": str(rank), "WORLD_SIZE": "3"}, stdout=-1)
        for rank in range(3)
    ]
    for rank in ranks: rank.stdout.readline()
    step(" ".join(str(rank.pid) for rank in ranks))
"""


@pytest.fixture
def job(workload, tmp_path_factory):
    fifo = tmp_path_factory.mktemp("s") / "shard"
    os.mkfifo(fifo)
    started = workload(JOB, env={**os.environ, "FIFO": str(fifo)})
    started.ranks = [int(pid) for pid in started.said.split()]
    for pid in started.ranks:
        settle(pid, 2)
    return started


def open_stacks(hwtop, pid, *arguments, **how):
    screen = hwtop.screen("-p", pid, *arguments, **how)
    screen.wait("q quit")
    screen.send("1")
    screen.wait(rf"^[│|] +{pid} ")
    screen.send("b")
    return screen


def test_a_launcher_and_its_ranks(hwtop, job):
    screen = open_stacks(hwtop, job.pid, size=(150, 40))
    screen.wait(rf"(?s)1 thread of 1 process.*▾ pid {job.pid}, main thread.* step \(<string>:\d+\)")
    screen.send("t")
    screen.wait(r"(?s)▾ rank 1, main thread  waits on \S+/shard in read.* read_shard \(<string>")
    screen.wait(r"▸ ranks 0,2, main thread .*for at least \d+s  all_reduce \(<string>:\d+\) ← <module>")
    assert "_worker" not in screen.text

    screen.send(END, ENTER)
    screen.wait(r"▾ 3 idle threads of pools.*\n│ +▸ ranks 0-2, 3 threads.*_worker")
    screen.send(HOME, ENTER, DOWN)
    screen.wait(r"▸ rank 1, main thread")
    screen.wait_until(lambda: "ranks 0,2" in screen.selected)
    screen.send("k")
    screen.wait(rf"{job.ranks[0]} \(")
    screen.send(ESCAPE, "\\", *"read_sh", ENTER)
    screen.wait(r"filter: read_sh .*1 thread of 1 process")


def test_a_click_opens_an_entry_and_the_end_is_told(hwtop, job):
    screen = open_stacks(hwtop, job.ranks[1], "--ascii", size=(80, 24))
    screen.wait(r"- rank 1, main thread")
    screen.click("1 idle thread")
    screen.click("1 idle thread")
    screen.wait(r"\+ rank 1, thread \d+")
    assert screen.text.isascii()
    job.close()
    screen.wait("The process has ended")


def test_a_cgroup(cgroups, hwtop, job):
    path = cgroups.make("train")
    for pid in job.ranks:
        cgroups.move(pid, path)
    assert "6 threads of 3 processes" in stacks_text(hwtop, "--cgroup", path)
    screen = hwtop.screen("--cgroup", path)
    screen.send("3")
    screen.wait_until(lambda: "train" in screen.selected)
    screen.send("b")
    screen.wait(r"(?s)6 threads of 3 processes.*▾ rank 1, main thread")


def test_from_a_recording(hwtop, job, tmp_path):
    pid = job.ranks[1]
    stacks_text(hwtop, "-p", pid, "--record", tmp_path / "with.hwtop")
    hwtop.print("-p", pid, "--record", tmp_path / "without.hwtop")
    job.close()
    open_stacks(hwtop, pid, "--replay", tmp_path / "with.hwtop").wait(r"read_shard \(<string>")
    open_stacks(hwtop, pid, "--replay", tmp_path / "without.hwtop").wait("No stacks of these")


@pytest.mark.parametrize("size", [(80, 24), (150, 40)])
def test_the_trace_tab_shows_a_thread_that_was_blocked_before(hwtop, job, size):
    screen = hwtop.screen("-p", job.ranks[1], size=size)
    screen.wait(rf"^│ +{job.ranks[1]} ")
    screen.send("x", YES)
    screen.wait(r"Still blocked.*\n│ rank 1, main thread  waits on /")
    screen.wait("and 1 more")
    screen.send("b")
    screen.wait(r"(?s)Stacks now.*read_shard \(<string>")
