"""Why a job is slow or hung, on real jobs in plain Python. The jobs of one class run side by side."""

import json
import re
import sys

import pytest

from support.scenarios import assert_silence, side_by_side, watched_for
from support.stacks import JOBS

pytestmark = pytest.mark.alone
QUICK = "job_stalled = 4s\njob_straggler_after = 1s\njob_starved_after = 1s\n"
SHARES = ["running", "card_wait", "peer_wait", "data_wait", "lock_wait", "storage_wait"]
SHARES = [f"{name}_percent" for name in [*SHARES, "cpu_wait", "other"]]


def ranks(*arguments):
    return [sys.executable, "ranks.py", *arguments]


def single(scenario):
    return [sys.executable, "single.py", scenario]


def line_of(file, code):
    lines = [line.strip() for line in (JOBS / file).read_text().splitlines()]
    return f"({file}:{lines.index(code) + 1})"


def started(commands, settings=QUICK, both=True):
    """A fixture that gives the running scenarios. Each test ends its own when it is done."""

    @pytest.fixture(scope="class")
    def jobs(self, binary, build):
        with side_by_side(binary, build, commands, settings=settings, both=both) as scenarios:
            yield scenarios

    return jobs


READ = line_of("ranks.py", 'os.read(os.open("shard.fifo", os.O_RDWR), 1)')
HANGS = {
    "read": (
        ranks("read_next_shard", 4),
        rf"rank 3 is reading /\S+/shard.fifo in read_next_shard {re.escape(READ)}, and 3 ranks wait for it",
    ),
    "lock": (
        ranks("refresh_cache", 3, "slurm"),
        r"rank 2 waits for a Python lock in refresh_cache \S+, and 2 ranks wait for it",
    ),
    "polling": (
        ranks("wait_for_marker", 2, "openmpi"),
        r"rank 1 (sleeps|polls) in wait_for_marker \S+, and 1 rank waits for it",
    ),
    "queue": (ranks("take_prefetched", 2), r"rank 1 waits for data in take_prefetched .*"),
    "stopped": (ranks("debug_here", 2), r"rank 1 has been stopped .* in debug_here .*"),
    "other host": (
        ranks("all_wait_alike", 2),
        r"all 2 ranks on this host wait in all_reduce at train \S+; the cause may be on another host",
    ),
    "branches": (ranks("different_collectives", 3), r"rank 2 waits in barrier at train .*"),
    "loader": (
        single("hung_worker"),
        r"it waits for its loader worker \(pid \d+\), which is opening \S+archive.fifo in open_archive \S+",
    ),
    "native spin": (ranks("decode_image", 2), r"rank 1 spins in decode_image \S+, and 1 rank .*"),
    "all spin": (ranks("all_spin", 2), r"rank 1 spins in poll_flag \S+, and 1 rank waits for it"),
}


class TestHangs:
    jobs = started({name: command for name, (command, _) in HANGS.items()})

    @pytest.mark.parametrize("name", HANGS)
    def test_the_rank_and_the_line_are_named(self, jobs, name):
        for watcher in jobs[name].watchers:
            finding = watcher.wait_for_finding("job_stalled")
            start = r"(ranks|single)\.py has made no progress for \d+ seconds: "
            assert re.fullmatch(start + HANGS[name][1], finding["text"])
            assert finding["severity"] == "critical"
        if name != "read":
            jobs[name].close()

    def test_a_short_check_does_not_call_a_hung_job_well(self, jobs, hwtop):
        hwtop.find(all="off", job_stalled="on")
        result = hwtop.run("--check", "--duration", 9, env={"HWTOP_TEST_PID": str(jobs["read"].job.pid)})
        assert result.returncode == 3 and b"a job stands still" in result.stdout

    def test_a_recording_names_a_hang_that_began_before_it(self, jobs, hwtop, tmp_path):
        log = tmp_path / "hung.hwtop"
        recorder = jobs["read"].watch("--record", log)
        recorder.wait_for_finding("job_stalled")
        jobs["read"].end_job()
        ended = recorder.samples()[-1]["time"]
        recorder.wait_for(lambda sample: sample["time"] > ended and not sample["findings"])
        recorder.close()
        hwtop.find(all="off", job_stalled="3s")
        result = hwtop.run("--replay", log, "--format", "json", "--tables", "finding_changes")
        changes = [c for line in result.stdout.splitlines() for c in json.loads(line)["finding_changes"]]
        assert {change["kind"] for change in changes} == {"job_stalled"}
        assert "rank 3 is reading" in changes[0]["text"] and READ in changes[0]["text"]
        assert changes[-1]["ended"] and "ranks.py made no progress for" in changes[-1]["text"]


SLOW = {
    "straggler": (
        ranks("tokenize", 4),
        "job_straggler",
        r"ranks.py is held up: ranks 0, 2 and 3 wait ([89]\d|100)% of the time for rank 1, which .*is in work .*",
    ),
    "starved": (
        single("starved"),
        "job_starved",
        r"single.py waits for data (9\d|100)% of the time; its 1 loader worker is busy in box_blur \S+, and .*",
    ),
    "gil": (
        single("gil"),
        "gil_bound",
        r"[6-8] threads of single.py queue for the GIL, which is mostly held in bpe_tokenize .*",
    ),
    "spinning waiters": (
        ranks("fetch_labels", 2),
        "job_straggler",
        r"ranks.py is held up: rank 0 waits \d+% of the time for rank 1, which is in fetch_labels \S+",
    ),
}


class TestSlowJobs:
    jobs = started({name: command for name, (command, _, _) in SLOW.items()})

    @pytest.mark.parametrize("name", SLOW)
    def test_the_cause_is_named(self, jobs, name):
        _, kind, text = SLOW[name]
        for watcher in jobs[name].watchers:
            assert re.fullmatch(text, watcher.wait_for_finding(kind)["text"])
            assert {finding["kind"] for finding in watcher.findings()} == {kind}
            for sample in watcher.samples():
                sampled = [row for row in sample["job_processes"] if row["window_seconds"]]
                assert [sum(row[share] for share in SHARES) for row in sampled] == [100] * len(sampled)
        jobs[name].close()


# Each with the number of its main processes.
HEALTHY = {
    "steps": (ranks("healthy", 3), 3),
    "one spinning wait": (ranks("in_one_wait", 2), 2),
    "one native call, endless": (ranks("fit_model", 2), 2),
    "evaluation": (ranks("score_everything", 3), 3),
    "checkpoint": (ranks("save_checkpoint", 3), 3),
    "child process": (ranks("copy_weights", 2), 2),
    "other thread": (ranks("on_another_thread", 2), 2),
    "idle server of ranks": (ranks("idle_server", 3), 3),
    "listening rank": (ranks("listening_server", 2), 2),
    "well fed": (single("well_fed"), 1),
    "light threads": (single("light_threads"), 1),
    "one burst for the GIL": (single("burst"), 1),
    "busy pool": (single("busy_pool"), 1),
    "idle pool": (single("idle_pool"), 1),
    "idle server": (single("idle_server"), 1),
}
# These are healthy only while they get the CPU time that they ask for, and the others spin.
# With the kernel's autogroups, a session of their own gives them their own share of the CPUs.
LIGHT = ["other thread", "well fed"]
HEALTHY_COMMANDS = {
    name: ["setsid", *command] if name in LIGHT else command
    for name, (command, _) in HEALTHY.items()
}


class TestHealthyJobs:
    jobs = started(HEALTHY_COMMANDS, both=False)

    @pytest.mark.parametrize("name", HEALTHY)
    def test_there_is_no_finding(self, jobs, name):
        assert_silence(jobs[name], HEALTHY[name][1], 16)


@pytest.mark.full
class TestHealthyJobsForMinutes:
    jobs = started(HEALTHY_COMMANDS, settings="", both=False)

    @pytest.mark.parametrize("name", HEALTHY)
    def test_there_is_no_finding(self, jobs, name):
        assert_silence(jobs[name], HEALTHY[name][1], 180)


class TestTheAccount:
    jobs = started({"thirds": [sys.executable, "single.py", "thirds"]}, both=False)

    def test_the_parts_agree_with_the_program_and_the_kernel(self, jobs):
        scenario = jobs["thirds"]
        watcher = scenario.watch("-p", scenario.job.pid)
        (main,) = watcher.wait_for(watched_for(8, 1))["job_processes"]
        blocked = main["lock_wait_percent"] + main["other_percent"]
        assert blocked / main["running_percent"] == pytest.approx(2, rel=0.3)
        assert main["lock_wait_percent"] and main["other_percent"]
        # Signs of progress are sampled, so a few seconds can pass without one.
        has_moved = lambda sample: sample["job_processes"][0]["still_seconds"] <= 2
        watcher.wait_for(lambda sample: watched_for(8, 1)(sample) and has_moved(sample))
        samples = watcher.samples()
        total = sum(row["time_seconds"] for sample in samples for row in sample["job_activity"])
        assert total == pytest.approx(samples[-1]["job_processes"][0]["window_seconds"], abs=1)
        # Unasked, a plain Python program is no job.
        assert not any(sample["job_processes"] for sample in scenario.watchers[0].samples())
