"""--stacks on real PyTorch jobs that hang, and beside py-spy."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from support import torchrun
from support.conda import pytorch_environment
from support.program import PATIENCE, eventually
from support.stacks import JOBS, frames, python_frames, read_stacks, stacks_text, thread_in

pytestmark = [pytest.mark.full, pytest.mark.alone]
RANKS = 4


@pytest.fixture
def hung_job(hwtop, tmp_path):
    """Starts tests/jobs/distributed.py, and returns the ranks' pids once all are blocked."""
    jobs = contextlib.ExitStack()

    def start(fault):
        script = JOBS / "distributed.py", fault, tmp_path
        jobs.enter_context(torchrun.running(pytorch_environment(), RANKS, script, tmp_path))
        marks = [tmp_path / f"rank{rank}" for rank in range(RANKS)]
        eventually(lambda: all(m.exists() and m.read_text() for m in marks), 10 * PATIENCE)
        pids = ",".join(mark.read_text() for mark in marks)

        def hangs():
            mains = [t for t in read_stacks(hwtop, "-p", pids) if t["pid"] == t["tid"]]
            return sorted(t["wait_kind"] == "condition" for t in mains) == [False, True, True, True]

        eventually(hangs)
        return pids

    with jobs:
        yield start


@pytest.mark.parametrize("fault, function", [("read", "load_batch"), ("lock", "look_up_index")])
def test_the_hung_rank_is_first(hwtop, hung_job, tmp_path, fault, function):
    pids = hung_job(fault)
    waits_on = f"{tmp_path}/batches.fifo" if fault == "read" else "a Python lock"
    eventually(lambda: waits_on in stacks_text(hwtop, "-p", pids))
    _, odd, others, *rest = stacks_text(hwtop, "-p", pids).split("\n\n")
    assert odd.startswith("rank 2, main thread (distributed.py") and f"on {waits_on} in" in odd
    assert f"python {function} (" in odd
    assert others.startswith("ranks 0-1,3, main thread") and "python train_step (" in others
    assert "idle threads of pools" in rest[-1]

    threads = read_stacks(hwtop, "-p", pids)
    assert thread_in(threads, function)["rank"] == 2
    assert [t["note"] for t in threads if t["note"]] == []
    compare_with_py_spy(threads)


def compare_with_py_spy(threads):
    """py-spy stops the process and has all registers, so it is an independent witness."""
    for pid in {thread["pid"] for thread in threads}:
        command = [pytorch_environment() / "bin/py-spy", "dump", "--json", "--native", f"-p{pid}"]
        dumped = json.loads(subprocess.check_output(command))
        theirs = next(t for t in dumped if t["os_thread_id"] == pid)
        ours = next(t for t in threads if t["tid"] == pid)
        in_python = [f for f in reversed(theirs["frames"]) if f["filename"].endswith(".py")]
        assert [(name.split(".")[-1], file, line) for name, file, line in python_frames(ours)] == [
            (f["name"], Path(f["filename"]).name, f["line"]) for f in in_python
        ]
        assert ours["holds_gil"] == theirs["owns_gil"]
        in_torch = [f["name"] for f in reversed(theirs["frames"]) if f["name"].startswith("c10d::")]
        assert [frame for frame in frames(ours) if frame.startswith("c10d::")] == in_torch
        assert in_torch or ours["rank"] == 2
