"""Pure cgroup v2, CPU hotplug and a step of the wall clock, in one boot of a guest."""

import json
import re

import pytest
from pytest import approx

from support.guest import parts_of, run_in_guest
from support.program import amount, row

pytestmark = [pytest.mark.unsanitized, pytest.mark.full]

MIB = 1 << 20
SCRIPT = r"""
cd /sys/fs/cgroup
box=team/lxc.payload.box
mkdir -p $box lxc.payload.hog lxc.payload.group disk pinned
for folder in . team; do echo +cpu +cpuset +memory +io +pids >$folder/cgroup.subtree_control; done
echo 20000 100000 >team/cpu.max; echo 48M >team/memory.max; echo 30 >team/pids.max
echo 16M >lxc.payload.hog/memory.max; echo 1 >pinned/cpuset.cpus
echo 16M >lxc.payload.group/memory.max; echo 1 >lxc.payload.group/memory.oom.group

inside() { folder=$1; shift; sh -c "echo \$\$ >$folder/cgroup.procs; $*"; }
# Runs a command once the first sample is out, and prints samples until a few after it has ended.
watch() {
    echo "== $1"; shift
    : >/samples; rm -f /log; hwtop --format json -d 0.5 --record /log >/samples & monitor=$!
    until [ -s /samples ]; do sleep 0.1; done
    "$@" >/dev/null 2>&1
    lines=$(($(wc -l </samples) + 3))
    until [ "$(wc -l </samples)" -ge $lines ]; do sleep 0.1; done
    kill $monitor; wait $monitor; cat /samples
}
overeat() { inside $1 "$2 sleep 1.5; exec dd if=/dev/zero of=/dev/null bs=64M count=1"; }
short_life() { overeat lxc.payload.hog; rmdir lxc.payload.hog; }
hotplug() { for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; sleep 1.2; done; }

inside $box "exec sh -c 'while :; do :; done'" &
sleep 1
echo == throttled; hwtop --format json -n 1 -d 3
echo == namespace
inside $box "exec util-unshare -Cm sh -c 'umount -l /sys/fs/cgroup
    mount -t cgroup2 cgroup /sys/fs/cgroup; exec hwtop --format json -n 1'"
echo 1 >$box/cgroup.kill
watch oom short_life
watch group-of-1 overeat lxc.payload.group
watch group-of-3 overeat lxc.payload.group 'sleep 60 & sleep 60 &'
watch disk inside disk dd if=/dev/zero of=/dev/nvme0n1 bs=1M count=4 oflag=direct
watch clock date -s 2001-01-01
echo == clock-replayed; hwtop --format json --replay /log
watch hotplug hotplug
echo == hotplug-replayed; hwtop --format json --replay /log
"""


@pytest.fixture(scope="module")
def guest(binary, project, tmp_path_factory):
    output = run_in_guest(
        binary, SCRIPT, project / "build/packages/unpacked", tmp_path_factory.mktemp("guest")
    )
    return {
        name: [json.loads(line) for line in lines if line.startswith("{")]
        for name, lines in parts_of(output).items()
    }


def test_throttling_by_an_inherited_limit(guest):
    [sample] = guest["throttled"]
    box = row(sample, "cgroups", container="box")
    assert (box["cpu_limit_percent"], box["memory_limit_bytes"], box["task_limit"]) == (
        20,
        48 * MIB,
        30,
    )
    assert box["cpu_percent"] == approx(20, abs=5) and box["throttled_percent"] > 80
    assert box["cpu_pressure_percent"] > 50 and 0 < box["memory_bytes"] < 8 * MIB
    assert row(sample, "processes", container="box")["cpu_percent"] == approx(20, abs=5)
    assert row(sample, "cgroups", path="/pinned")["cpu_limit_percent"] == 100
    assert row(sample, "cgroups", path="/disk")["cpu_limit_percent"] is None


def test_inside_a_cgroup_namespace(guest):
    [sample] = guest["namespace"]
    assert sample["system"]["own_cgroup"] == "/" and sample["system"]["own_cpu_percent"] > 5
    assert row(sample, "processes", pid=1)["cgroup"] == "/../.."


def test_a_container_that_dies_of_an_oom_kill(guest):
    events = [
        (event["kind"], event["subject"]) for sample in guest["oom"] for event in sample["events"]
    ]
    assert sorted(events) == [
        ("container_start", "hog"),
        ("container_stop", "hog"),
        ("oom_kill", "hog"),
    ]
    assert all(e["pid"] for s in guest["oom"] for e in s["events"] if e["kind"] == "oom_kill")


@pytest.mark.parametrize("count", [1, 3])
def test_a_group_kill_claims_no_more_processes_than_there_were(guest, count):
    """The kernel counts the first victim twice, unless that is quick to die."""
    events = [event for sample in guest[f"group-of-{count}"] for event in sample["events"]]
    whom = [re.search("killed (.*) in group", e["text"])[1] for e in events if e["kind"] == "oom_kill"]
    least = [int(text.split()[0]) if text[0].isdigit() else 1 for text in whom]
    assert whom and sum(least) <= count + len(whom) - 1, whom


def test_disk_io(guest):
    for table, match in (("cgroups", dict(path="/disk")), ("disks", dict(name="nvme0n1"))):
        assert amount(guest["disk"], table, "write_bytes_per_second", **match) == approx(
            4 * MIB, rel=0.2
        )


def test_a_step_of_the_wall_clock_changes_only_the_time(guest):
    samples = guest["clock"]
    assert samples[-1]["time"].startswith("2001") and not samples[0]["time"].startswith("2001")
    assert [sample["interval_seconds"] for sample in samples] == approx(
        [0.5] * len(samples), abs=0.25
    )
    assert all(0 <= row(sample, "processes", pid=1)["age_seconds"] < 300 for sample in samples)


def test_a_cpu_going_offline_and_coming_back(guest):
    counts = [sample["system"]["cpu_count"] for sample in guest["hotplug"]]
    assert counts[0] == counts[-1] == 2 and 1 in counts
    assert all(0 <= sample["system"]["cpu_percent"] <= 100 for sample in guest["hotplug"])


@pytest.mark.parametrize("scene", ["clock", "hotplug"])
def test_a_replay_has_the_same_samples_in_the_same_order(guest, scene):
    assert guest[f"{scene}-replayed"] == guest[scene]
