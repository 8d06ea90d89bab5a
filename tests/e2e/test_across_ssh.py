"""Summaries, checks, alerts, recordings and a hung job, across hosts with a real sshd."""

import json
import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import torchrun
from support.conda import pytorch_environment
from support.program import PATIENCE, eventually
from support.stacks import JOBS

RANK = """import os, time
def all_reduce():
    os.read(os.pipe()[0], 1)
def load_batch():
    time.sleep(9999)
open("rank" + os.environ["RANK"], "w").close()
load_batch() if os.environ["RANK"] == "2" else all_reduce()
"""


def add_hosts(hwtop, network, names, stall):
    """Only findings about a stalled job are on, here and on the hosts."""
    hwtop.find(all="off", job_stalled=stall)
    hosts = [network.add(name) for name in names]
    for host in hosts:
        host.install("--config", hwtop.settings)
    return hosts


def across(hwtop, network, hosts, *arguments):
    result = hwtop.run("--hosts", hosts, *arguments, prefix=network.prefix)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_a_host_that_is_down_is_named_and_the_others_give_their_results(hwtop, network, tmp_path):
    network.add("node")
    network.config.write_text(
        "Host alias\n HostName node\nHost closed\n HostName node\n Port 23\nHost *\n"
        + network.config.read_text()
    )
    folder, alerts = tmp_path / "logs", tmp_path / "alerts"
    options = "-n", 3, "-d", 0.1, "--record", folder, "--alert", f"cat >>{alerts}"
    status, out, errors = across(
        hwtop, network, "node,closed,alias", *options, "--summary", "--format", "json"
    )
    summaries = [json.loads(line) for line in out.splitlines()]
    assert [(summary["host"], summary["samples"]) for summary in summaries] == [
        ("node", 3),
        ("alias", 3),
    ]
    assert status == 1 and re.fullmatch(r"hwtop: closed: .*Connection refused; try: .*\n", errors)
    (alert,) = [a for a in map(json.loads, alerts.read_text().splitlines()) if a["type"] == "host"]
    assert (alert["host"], alert["kind"], alert["change"]) == ("closed", "host_down", "began")

    assert sorted(path.name for path in folder.iterdir()) == ["alias.hwtop", "node.hwtop"]
    replayed = hwtop.print("--replay", folder, "-n", 9, "--format", "json").splitlines()
    names = sorted((s["host"], s["system"]["hostname"]) for s in map(json.loads, replayed))
    assert names == [("alias", "node")] * 3 + [("node", "node")] * 3

    status, out, _ = across(hwtop, network, "closed", "--check")
    assert status == 3 and re.match("HWTOP UNKNOWN - closed: cannot tell: .*refused", out)
    assert across(hwtop, network, "closed", "-n", 1, "--record", tmp_path / "none")[0] == 1
    assert not (tmp_path / "none").exists()
    status, _, errors = across(hwtop, network, "node", "-d", 0.1, "-b", "--container", "absent")
    assert status == 1 and "on every host that answered" in errors


def assert_rank_2_is_named(hwtop, network, script, cause):
    screen = hwtop.screen("--hosts", "one,two", prefix=network.prefix, size=(200, 24))
    with ThreadPoolExecutor() as pool:
        # The hosts share this machine's kernel, whose log can tell of other tests' crashes.
        check = pool.submit(across, hwtop, network, "one,two", "--check", "--where=kind=job_stalled")
        verdict = f"{script}: 3 ranks on 2 hosts wait for peers now, but rank 2 on two does not"
        stacks = lambda: across(hwtop, network, "one,two", "--stacks", "--name", script)
        status, text, errors = eventually(lambda: verdict in (now := stacks())[1] and now)
    assert (status, errors) == (0, "")
    _, first, odd, others, *_ = text.split("\n\n")
    assert first.startswith(verdict) and "; in load_batch (" in first
    assert odd.startswith("rank 2 on two, main thread")
    assert others.startswith("ranks 0-1,3 on one,two, main thread")
    status, line, _ = check.result()
    sentence = rf"rank 2 on two {cause} in load_batch \S+, and 3 ranks on 2 hosts wait for it"
    assert status == 2 and re.search(sentence, line), line
    screen.wait_message(sentence)


def test_a_hung_rank_is_named(hwtop, network, tmp_path):
    (tmp_path / "train.py").write_text(RANK)
    for number, host in enumerate(add_hosts(hwtop, network, ["one", "two"], "3s")):
        shared = "WORLD_SIZE=4 MASTER_ADDR=one MASTER_PORT=29500"
        ranks = [f"RANK={2 * number + i} {shared} {sys.executable} train.py &" for i in (0, 1)]
        host.start(f"sh -c 'cd {tmp_path}; {' '.join(ranks)} wait'")
    eventually(lambda: len(list(tmp_path.glob("rank?"))) == 4)
    assert_rank_2_is_named(hwtop, network, "train.py", "sleeps")


@pytest.mark.full
def test_a_hung_rank_of_torchrun_is_named(hwtop, network, tmp_path):
    hosts = add_hosts(hwtop, network, ["one", "two"], "10s")
    shared = torchrun.variables(hosts[0].address, 29500, "eth0")
    for node, host in enumerate(hosts):
        # OpenMP names a file there after its pid, and ranks on the two hosts can have the same pid.
        host.sh("mount -t tmpfs none /dev/shm")
        words = ["env", *(f"{name}={value}" for name, value in shared.items())]
        words += torchrun.command(pytorch_environment(), shared, 2, node, len(hosts))
        words += [str(JOBS / "distributed.py"), "read", str(tmp_path)]
        host.start(f"({shlex.join(words)} >{tmp_path}/{host.name}.log 2>&1)")
    try:
        eventually(lambda: len(list(tmp_path.glob("rank?"))) == 4, 10 * PATIENCE)
    finally:
        print(*(log.read_text() for log in tmp_path.glob("*.log")))  # pytest shows it on a failure
    assert_rank_2_is_named(hwtop, network, "distributed.py", r"is reading \S+/batches.fifo")
