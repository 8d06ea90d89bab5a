"""Why a job is slow or hung, on real PyTorch jobs."""

import re

import pytest

from support import torchrun
from support.conda import pytorch_environment
from support.scenarios import Scenario, assert_silence

pytestmark = [pytest.mark.full, pytest.mark.alone]
DISTRIBUTED = ["read", "lock", "straggler", "healthy", "pauses"]
RANKS = 3
STALLED = r"training.py has made no progress for \d+ seconds: "
STARVED = r"training.py waits for data \d+% of the time; "


@pytest.fixture
def start(binary, build, cleanup):
    def start_job(name, settings=""):
        environment, env = pytorch_environment(), torchrun.variables()
        command = [environment / "bin/python"]
        if name in DISTRIBUTED:
            command = torchrun.command(environment, env, RANKS)
        return cleanup(Scenario(binary, build, [*command, "training.py", name], settings, env))

    return start_job


FAULTS = {
    "read": (
        "job_stalled",
        STALLED + r"rank 2 is reading \S+/shard.fifo in read_shard \S+, and 2 ranks wait for it",
    ),
    "lock": (
        "job_stalled",
        STALLED + r"rank 1 waits for a Python lock in update_index \S+, and 2 ranks wait for it",
    ),
    "spawn": (
        "job_stalled",
        STALLED + r"process \d+ waits for a Python lock in update_index \S+, and 1 rank waits for it",
    ),
    "hung_worker": (
        "job_stalled",
        STALLED + r"it waits for its loader worker \(pid \d+\), which is opening \S+ in open_image \S+",
    ),
    "straggler": (
        "job_straggler",
        r"training.py is held up: ranks 0 and 2 wait \d+% of the time for rank 1, .* in tokenize \S+",
    ),
    "slow_workers": ("job_starved", STARVED + r"its 2 loader workers are busy in sharpen .*"),
    "no_workers": ("job_starved", STARVED + r"it loads the data itself in sharpen .*"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_cause_is_named(start, name):
    kind, text = FAULTS[name]
    for watcher in start(name, "job_stalled = 15s\n").watchers:
        assert re.fullmatch(text, watcher.wait_for_finding(kind, timeout=240)["text"])
        assert {finding["kind"] for finding in watcher.findings()} == {kind}


@pytest.mark.parametrize("name, count", [("healthy", RANKS), ("pauses", RANKS), ("well_fed", 1)])
def test_a_healthy_job_gives_no_finding(start, name, count):
    assert_silence(start(name), count, 180)
