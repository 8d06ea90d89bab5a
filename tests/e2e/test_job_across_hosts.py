"""Which host and rank a job waits for, from recordings of four hosts with two ranks each."""

import json
import re
import time

import pytest

from support import logs
from support.logs import AGE, TEXT, column

HOSTS = ["a", "b", "c", "d"]
SECONDS = 12
MAIN = "_start;<module> (/srv/train.py:70);main (/srv/train.py:61);"
WAITS = {
    "activity": "peers",
    "thread_state": "waiting",
    "call": "all_reduce",
    "line": "main (train.py:61)",
    "stack": MAIN + "all_reduce (torch/distributed/distributed_c10d.py:2810)",
}
READS = {
    "activity": "storage",
    "thread_state": "blocked",
    "call": "read",
    "waits_on": "/data/shard",
    "line": "load (train.py:12)",
    "stack": MAIN + "load (/srv/train.py:12)",
}
SLEEPS = {**READS, "activity": "other", "thread_state": "idle", "waits_on": "a sleep"}
CAUSE = "rank 7 on d is reading /data/shard in load (train.py:12), and 7 ranks on 4 hosts wait for it"


def columns(numbers, texts):
    return [*map(column, numbers.split()), *(column(name, TEXT) for name in texts.split())]


TABLES = {
    "system": columns("", "hostname"),
    "system_memory": columns("memory_total_bytes", ""),
    "processes": [*columns("pid ppid", "user title"), column("age_seconds", AGE)],
    "process_launch": columns("pid rank world_size launcher_pid", "launch"),
    "job_processes": columns(
        "pid job_pid rank window_seconds still_seconds in_pause steady_seconds steady_samples "
        "steady_wait_percent steady_still_percent peer_wait_percent card_wait_percent",
        "role activity thread_state call waits_on line work_line",
    ),
    "thread_stacks": columns("pid tid rank", "title state syscall waits_on stack"),
}


def rank_row(rank, second):
    return {
        **dict(pid=100 + rank % 2, tid=100 + rank % 2, job_pid=100, ppid=99, launcher_pid=99),
        **dict(rank=rank, world_size=8, launch="torch:node-a:29500", user="ada", title="train.py"),
        **dict(role="main", state="S", window_seconds=60, still_seconds=90 + second),
        **{"age_seconds": -9000 * 10**9, **WAITS},
    }


@pytest.fixture
def record(hwtop, tmp_path):
    """`change` takes a rank and a second, and gives what differs from a waiting rank, or None."""

    def write(change, hosts=HOSTS):
        hwtop.find()
        (folder := tmp_path / "logs").mkdir()
        start = time.time() - SECONDS
        for host in hosts:
            writer, began = logs.Writer(TABLES, host, host), start + HOSTS.index(host) / 100
            for second in range(SECONDS):
                ranks = [2 * HOSTS.index(host), 2 * HOSTS.index(host) + 1]
                changes = {rank: change(rank, second) for rank in ranks}
                rows = [rank_row(r, second) | new for r, new in changes.items() if new is not None]
                now = {"system": [{"hostname": host}], "system_memory": [{"memory_total_bytes": 1}]}
                for table in ["processes", "process_launch", "job_processes", "thread_stacks"]:
                    names = [name for name, _ in TABLES[table]]
                    now[table] = [{k: v for k, v in row.items() if k in names} for row in rows]
                if second != 5:
                    del now["thread_stacks"]
                writer.sample(began + second, now)
            (folder / host).write_bytes(writer.data)
        return "--replay", folder

    return write


def only(rank, differences):
    return lambda number, second: differences if number == rank else {}


def test_the_hosts_page_has_the_sentence_once(hwtop, record):
    screen = hwtop.screen(*record(only(7, READS)), size=(220, 24))
    screen.wait("a, b, c and 1 more: .*" + re.escape(CAUSE))


def run(hwtop, *arguments, status=0):
    result = hwtop.run(*arguments)
    assert (result.returncode, result.stderr) == (status, b"")
    return result.stdout.decode()


def rows(hwtop, replay, table="findings", *options):
    lines = run(hwtop, *replay, "--format", "json", "--tables", table, *options).splitlines()
    return [(sample["host"], row) for sample in map(json.loads, lines) for row in sample[table]]


def latest(hwtop, replay):
    return {host: finding for host, finding in rows(hwtop, replay)}


def test_the_check_the_findings_and_the_stacks_name_the_host_and_rank(hwtop, record):
    replay = record(only(7, READS))
    found = latest(hwtop, replay)
    assert sorted(found) == HOSTS and all(row["text"].endswith(CAUSE) for row in found.values())
    line = run(hwtop, *replay, "--check", status=2)
    assert line.startswith("HWTOP CRITICAL - a, b, c, d: train.py has made no") and CAUSE in line

    heading, verdict, odd, others = run(hwtop, *replay, "--stacks").split("\n\n")
    assert "  4 of 4 hosts  8 threads of 8 processes" in heading
    assert verdict == (
        "train.py: 7 ranks on 4 hosts wait for peers now, but rank 7 on d does not "
        "(waits on /data/shard; in load (train.py:12))"
    )
    assert odd.startswith("rank 7 on d, main thread (train.py, pid 101): ")
    assert others.startswith("ranks 0-6 on a,b,c,d, main thread (train.py): ")

    redacted = rows(hwtop, replay, "findings", "--redact")
    assert redacted and "/data/shard" not in str(redacted)


def test_a_host_that_sees_nothing_wrong_gets_a_finding_that_begins_and_ends(hwtop, record):
    def change(rank, second):
        has_moved = {"still_seconds": 0} if second >= 10 else {}
        return None if rank == 7 else {**(SLEEPS if rank == 6 else {}), **has_moved}

    changes = rows(hwtop, record(change), "finding_changes")
    cause = (
        "rank 6 on d sleeps in load (train.py:12), and 6 ranks on 3 hosts wait for it; "
        "nothing is known of 1 rank"
    )
    for host in HOSTS:
        began, ended = [row for name, row in changes if name == host]
        assert (began["kind"], began["severity"], began["ended"]) == ("job_stalled", "critical", None)
        assert began["text"].startswith("train.py has made no") and began["text"].endswith(cause)
        assert ended["text"].startswith("train.py made no") and ended["text"].endswith(cause)


def test_a_rank_that_still_works_is_named_but_not_called_hung(hwtop, record):
    works = {**READS, "activity": "running", "thread_state": "running", "still_seconds": 0}
    found = latest(hwtop, record(only(7, works)))
    assert found["d"]["severity"] == "notice"
    assert "rank 7 on d is still working in load (train.py:12), and 7 ranks" in found["a"]["text"]


def test_a_slow_host_is_named_although_its_own_ranks_are_equal(hwtop, record):
    def change(rank, second):
        waits = 5 if rank >= 6 else 80
        shares = dict(steady_wait_percent=waits, peer_wait_percent=waits, card_wait_percent=0)
        steady = dict(steady_seconds=60, steady_samples=200, steady_still_percent=0)
        return {**shares, **steady, "still_seconds": 0, "work_line": "tokenize (data.py:41)"}

    found = latest(hwtop, record(change))
    assert {host: (row["kind"], row["text"]) for host, row in found.items()} == {
        "d": (
            "job_straggler",
            "train.py is held up: 6 ranks on 3 hosts wait 80% of the time for rank 6 on d, "
            "which is in tokenize (data.py:41)",
        )
    }


OTHER_JOBS = {
    "launch": ({}, {"launch": "torch:node-d:29500"}),
    "size": ({}, {"world_size": 16}),
    "user": ({}, {"user": "bob"}),
    "program": ({}, {"title": "eval.py"}),
    "an earlier run": ({}, {"age_seconds": -20000 * 10**9}),
    "no id": ({"launch": "pmi"}, {"age_seconds": -9100 * 10**9}),
    "loopback": ({"launch": "torch:localhost:29500"}, {}),
    "equal ranks": ({}, {"rank": 1}),
}


@pytest.mark.parametrize("case", OTHER_JOBS)
def test_two_jobs_are_not_joined(hwtop, record, case):
    everywhere, on_d = OTHER_JOBS[case]
    change = lambda rank, _: None if rank == 6 else everywhere | (READS | on_d if rank == 7 else {})
    replay = record(change, "ad")
    assert latest(hwtop, replay)["a"]["text"].endswith("the cause may be on another host")
    assert "wait for peers" not in run(hwtop, *replay, "--stacks")


NO_CULPRIT = {
    "all wait": {},
    "a server": {"thread_state": "listening", "syscall": "accept4", "stack": READS["stack"]},
}


@pytest.mark.parametrize("case", NO_CULPRIT)
def test_no_rank_is_blamed_without_a_cause(hwtop, record, case):
    replay = record(only(7, NO_CULPRIT[case]), "ad")
    assert "rank 7" not in str(latest(hwtop, replay))
    assert "wait for peers" not in run(hwtop, *replay, "--stacks")


def test_stacks_fail_only_if_no_host_has_any(hwtop, record):
    replay = record(only(7, {"title": "odd.py"}), "ad")
    assert "  1 of 2 hosts  1 thread of" in run(hwtop, *replay, "--stacks", "--name", "odd.py")
    result = hwtop.run(*replay, "--stacks", "--name", "absent")
    assert (result.returncode, result.stderr.count(b"has no stacks")) == (1, 1)
