"""Tracing on Debian's kernel, which has fentry, kprobes and cgroup v2, but no multi-uprobes."""

import json
import re
import subprocess

import pytest

from support.guest import loaded_libraries, run_in_guest
from support.tracing import buckets, rows, through, total

pytestmark = [pytest.mark.unsanitized, pytest.mark.full]

SCRIPT = r"""
mkdir /sys/fs/cgroup/box; mkfifo /in; : >/answers
sh -c 'echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec util-traced' </in >/answers & work=$!
exec 3>/in
lines() { until [ "$(wc -l <$1)" -ge $2 ]; do sleep 0.1; done; }
lines /answers 1
ask() { next=$(($(wc -l </answers) + 1)); echo "$@" >&3; lines /answers $next; }
watch() {
    echo "== $1"; action=$2; shift 2
    : >/samples; hwtop --format json -d 0.5 "$@" >/samples 2>/errors & monitor=$!
    until [ -s /samples ] || ! kill -0 $monitor; do sleep 0.1; done
    [ -s /samples ] || { cat /errors; return; }
    eval "$action" >/dev/null 2>&1
    lines /samples $(($(wc -l </samples) + 3))
    kill $monitor; wait $monitor; cat /samples
}
watch function 'ask reads 50' -p $work --trace function:read_zero
walk=$(grep -om1 'link_path_walk[.a-z0-9]*' /proc/kallsyms)
watch kprobe 'ask opens 40' -p $work --trace function:$walk
watch calls 'ask calls 1000; ask opens 3; echo calls 9 | util-traced' \
    --cgroup /box --trace syscalls,opens,execs
watch stacks 'ask split 1500; ask naps 50' -p $work --trace profile,offcpu
watch disk 'dd if=/dev/zero of=/dev/nvme0n1 bs=4K count=25 oflag=direct' --trace disk
watch pthread 'ask threads 20' -p $work --trace pthread
echo == list; hwtop --list-traces 'vfs_rea*' --format json
"""


@pytest.fixture(scope="module")
def guest(binary, build, project, tmp_path_factory):
    if b"without tracing" in subprocess.run([binary, "--list-traces"], capture_output=True).stderr:
        pytest.skip("needs a build with tracing")
    output = run_in_guest(
        binary,
        SCRIPT,
        project / "build/packages/unpacked",
        tmp_path_factory.mktemp("guest"),
        programs=[build / "bench/traced"],
        files=loaded_libraries(),
    )
    parts = dict(part.split("\n", 1) for part in re.split("(?m)^== ", output)[1:])
    assert not re.search("(?m)^hwtop: ", output), output
    return {name: list(map(json.loads, part.splitlines())) for name, part in parts.items()}


def test_a_kernel_function_by_fentry(guest):
    samples = guest["function"]
    assert total(samples, "kernel_functions", "calls", name="util-traced") == 300
    assert sum(buckets(samples, "function:read_zero").values()) == 300
    assert {row["note"] for row in rows(samples, "traces")} == {None}
    assert "function:vfs_read" in [entry["name"] for entry in guest["list"]]


def test_a_function_that_btf_lacks_by_kprobes(guest):
    if "." not in guest["kprobe"][0]["traces"][0]["trace"]:
        pytest.skip("needs a kernel whose compiler renamed link_path_walk")
    assert total(guest["kprobe"], "kernel_functions", "calls") == 40
    assert "by kprobes" in guest["kprobe"][-1]["traces"][0]["note"]


def test_calls_in_a_version_2_cgroup(guest):
    assert total(guest["calls"], "syscalls", "calls", syscall="getppid") == 1000
    assert [row["file"] for row in rows(guest["calls"], "opens")] == ["/dev/null"] * 3
    assert rows(guest["calls"], "execs") == []


def test_stacks(guest):
    seventy, thirty = (through(guest["stacks"], f"main;split;{f}") for f in ("seventy", "thirty"))
    assert seventy > thirty > 0
    assert through(guest["stacks"], "main;naps;long_nap", "offcpu", "waits") == 2


def test_disk(guest):
    assert sum(buckets(guest["disk"], "disk", subject="nvme0n1 write").values()) == 25


def test_uprobes_attached_one_by_one(guest):
    work = guest["pthread"]
    others = [row for row in rows(work, "pthread") if row["tid"] != row["pid"]]
    assert sum(row["calls"] for row in others if row["function"] == "pthread_mutex_lock") == 40
