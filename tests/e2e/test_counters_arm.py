"""Hardware events through a real kernel: loops of a known length on QEMU's emulated Arm PMU."""

import base64
import json

import pytest
from pytest import approx

from support.arm import run_in_arm_guest
from support.counters import counted
from support.guest import parts_of
from support.portable import portable_build
from support.program import row

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

MILLION = 10**6
# loop MILLIONS: stops itself, then runs that many instructions, half of them on a new thread.
LOOP = r"""
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
static void *spin(void *turns)
{
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc");
    return NULL;
}
int main(int argc, char **argv)
{
    pthread_t thread;
    void *turns = (void *)(atol(argv[1]) * 1000000 / 4);
    /* The first thread costs glibc 2.17 about 50,000 instructions, so it is not counted. */
    pthread_create(&thread, NULL, spin, (void *)1);
    pthread_join(thread, NULL);
    raise(SIGSTOP);
    pthread_create(&thread, NULL, spin, turns);
    spin(turns);
    pthread_join(thread, NULL);
    raise(SIGSTOP);
}
"""
TWELVE = [f"armv8_pmuv3*/event=0x{'0' * zeros}8/u" for zeros in range(12)]
SCRIPT = rf"""
set -f
cd /sys/fs/cgroup; mkdir a b empty; echo +pids >cgroup.subtree_control; cd /
stopped() {{ for pid; do until grep -q '^State:.T' /proc/$pid/status; do sleep 0.05; done; done; }}
start() {{ loop $1 & pid=$!; stopped $pid; [ -z "$2" ] || echo $pid >/sys/fs/cgroup/$2/cgroup.procs; }}
# watch TITLE PIDS OPTION...: prints samples from before those processes run until after.
watch() {{
    echo "== $1 $2"; pids=$2; shift 2
    : >/samples; $as hwtop --format json -d 0.25 "$@" >/samples & monitor=$!
    until [ -s /samples ]; do sleep 0.05; done
    kill -CONT $pids; stopped $pids; sleep 0.6
    kill $monitor $pids; wait $monitor; cat /samples
}}

start 100
watch process $pid -p $pid --counters instructions:u
start 100
watch libpfm $pid -p $pid --counters INST_RETIRED:u
start 100 a; first=$pid; start 300 b
watch cgroups "$first $pid" --cgroup /a --cgroup /b --cgroup /empty --counters instructions:u
start 1500
watch multiplexed $pid -p $pid --counters '{",".join(TWELVE)}'
start 400 a
watch figures $pid --cgroup /a -p $pid --tables system,processes,cgroups,cpu_counters,sockets \
    --record /log
echo == log; base64 /log

mkdir /v1; mount -t cgroup -o perf_event none /v1; mkdir /v1/b
start 100 b; echo $pid >/v1/b/cgroup.procs
watch version1 $pid --cgroup /b --cgroup /empty --counters instructions:u

echo 2 >/proc/sys/kernel/perf_event_paranoid
as="start-stop-daemon -S -c 1000:1000 -p /none -x"
$as loop 100 & pid=$!; stopped $pid
as="ordinary"; ordinary() {{ shift; exec start-stop-daemon -S -c 1000:1000 -p /none -x hwtop -- "$@"; }}
watch ordinary $pid -p $pid --counters instructions
echo 3 >/proc/sys/kernel/perf_event_paranoid
echo == forbidden; (ordinary hwtop --format json -n 1 -d 0.1)
echo == list; hwtop --list-counters
"""


class Part:
    def __init__(self, title, *lines):
        self.name, *pids = title.split()
        self.pid = int(pids[-1]) if pids else None
        self.lines = lines

    @property
    def samples(self):
        return [json.loads(line) for line in self.lines if line.startswith("{")]


@pytest.fixture(scope="module")
def guest(project, tmp_path_factory):
    portable = portable_build(project, "aarch64")
    root = portable.make_root(tmp_path_factory.mktemp("arm") / "root")
    portable.compile(root / "bin/loop", source=LOOP)
    output = run_in_arm_guest(project, root, SCRIPT)
    parts = [Part(title, *lines) for title, lines in parts_of(output).items()]
    return {part.name: part for part in parts}


def exactly(millions):
    """Starting a thread and binding its symbols take a few thousand more."""
    return approx(millions * MILLION + 10_000, abs=10_000)


@pytest.mark.parametrize(
    "name, event", [("process", "instructions:u"), ("libpfm", "INST_RETIRED:u")]
)
def test_a_process_with_a_new_thread(guest, name, event):
    assert counted(guest[name].samples, event, "process", guest[name].pid) == exactly(100)


def test_cgroups_on_one_cpu(guest):
    count = lambda *target: counted(guest["cgroups"].samples, "instructions:u", *target)
    assert (count("cgroup", "/a"), count("cgroup", "/b")) == (exactly(100), exactly(300))
    assert count("cgroup", "/empty") == 0
    assert 400 * MILLION < count("system") == count("cpu", 0) < 440 * MILLION


def test_a_version_1_hierarchy(guest):
    samples = guest["version1"].samples
    assert counted(samples, "instructions:u", "cgroup", "/b") == exactly(100)
    assert "not in the hierarchy" in row(samples[-1], "counters", target="/empty")["note"]


def test_more_events_than_counters_are_scaled_and_the_process_is_not_starved(guest):
    """The system's twelve events fill the PMU, until hwtop sees that the process gets none."""
    busy = [s for s in guest["multiplexed"].samples if s["processes"][0]["cpu_percent"] > 5]
    assert "not counted" in row(busy[0], "counters", scope="process", event=TWELVE[0])["note"]
    assert len(busy) > 8
    for sample in busy[1:-1]:
        ran = sample["processes"][0]["cpu_percent"] / 100 * 500 * MILLION
        for event in TWELVE:
            for scope, error in [("process", 0.05), ("system", 0.3)]:
                found = row(sample, "counters", scope=scope, event=event)
                assert found["count_per_second"] == approx(ran, rel=error)
                assert 5 < found["running_percent"] < 50


def test_the_figures_of_each_scope(guest):
    busiest = max(guest["figures"].samples, key=lambda s: s["processes"][0]["cpu_percent"])
    for table in ("processes", "cgroups", "cpu_counters", "sockets"):
        [found] = busiest[table]
        assert found["ipc"] == approx(0.5, abs=0.01), table
        assert found["real_frequency_hertz"] == approx(1e9, rel=0.06), table
        assert 400 * MILLION < found["instructions_per_second"] < 505 * MILLION, table
        assert found["cache_miss_percent"] is None and found["branch_miss_percent"] is None
    assert busiest["system"]["ipc"] == approx(0.5, abs=0.01)


def test_its_recording_replays_here(guest, hwtop, tmp_path):
    (tmp_path / "log").write_bytes(base64.b64decode("".join(guest["log"].lines)))
    options = ["--tables", "system,processes,cgroups,cpu_counters,sockets", "--format", "json"]
    printed = hwtop.run("--replay", tmp_path / "log", *options).stdout.splitlines()
    assert [json.loads(line) for line in printed] == guest["figures"].samples


def test_an_ordinary_user(guest):
    part = guest["ordinary"]
    assert counted(part.samples, "instructions", "process", part.pid) == exactly(100)
    assert part.samples[-1]["processes"][0]["counter_note"] == "user mode only"
    assert "perf_event_paranoid=0 (it is 2)" in part.samples[-1]["missing"]["system.ipc"]
    assert guest["forbidden"].samples[0]["missing"]["counters"] == (
        "needs root, CAP_SYS_ADMIN or sysctl kernel.perf_event_paranoid=0 (it is 3)"
    )


def test_the_list_has_this_cpus_events(guest):
    names = {line.split()[0] for line in guest["list"].lines}
    assert {"cycles", "instructions", "INST_RETIRED"} <= names and "LLC-loads" not in names
