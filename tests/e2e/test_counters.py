"""The kernel's software events, against known workloads and perf stat."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.counters import counted
from support.guest import run_in_guest
from support.program import NOBODY, row

DEVICES = Path("/sys/bus/event_source/devices")
HAS_PMU = (DEVICES / "cpu").exists() or any(DEVICES.glob("*/cpus"))
PAGES, NAPS = 3000, 200
EVENTS = "page-faults,context-switches"
WORK = f"""
import mmap
def work():
    memory = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE)
    for page in range({PAGES}):
        memory[page * mmap.PAGESIZE] = 1
    for _ in range({NAPS}):
        time.sleep(0.0002)
"""
# A thread that is there already, one that starts later, and a child process.
FAMILY = f"""{WORK}
go = threading.Event()
old = threading.Thread(target=lambda: go.wait() and work())
old.start()
step()
go.set()
old.join()
new = threading.Thread(target=work)
new.start()
new.join()
step()
if not os.fork():
    work()
    os._exit(0)
os.wait()
"""


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@pytest.fixture(autouse=True)
def perf_events(hwtop):
    if not DEVICES.exists():
        pytest.skip("needs a kernel with perf events")


@pytest.fixture
def allowed(hwtop):
    note = hwtop.sample("--counters", "cs", "-d", 0.02)["counters"][0]["note"]
    if note and ("perf_event_paranoid" in note or "forbid" in note):
        pytest.skip(f"needs permission to count: {note}")


class PerfStat:
    """perf stat, counting by the time that this returns."""

    def __init__(self, *options):
        (control, self.control), (self.answers, answer) = os.pipe(), os.pipe()
        command = ["perf", "stat", "-x,", "-D", "-1", f"--control=fd:{control},{answer}"]
        self.process = subprocess.Popen(
            [*command, "-e", EVENTS, *map(str, options)],
            pass_fds=(control, answer),
            stderr=subprocess.PIPE,
            text=True,
        )
        os.close(control)
        os.close(answer)
        os.write(self.control, b"enable\n")
        assert os.read(self.answers, 16).startswith(b"ack"), self.process.stderr.read()

    def counts(self):
        self.process.send_signal(signal.SIGINT)
        lines = [line.split(",") for line in self.process.communicate()[1].splitlines()]
        return {line[2]: int(line[0]) for line in lines if line[0].isdigit()}

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()
        os.close(self.control)
        os.close(self.answers)


@pytest.fixture
def perf(cleanup, allowed):
    if not shutil.which("perf"):
        pytest.skip("needs perf")
    return lambda *options: cleanup(PerfStat(*options))


def test_a_process_is_all_its_threads_and_not_its_children(hwtop, workload, perf):
    family = workload(FAMILY)
    stream = hwtop.stream("-p", family.pid, "--counters", EVENTS, "-d", 0.1)
    peer = perf("-p", family.pid)
    family.go()
    samples, theirs = stream.settle(), peer.counts()
    faults, switches = (counted(samples, e, "process", family.pid) for e in EVENTS.split(","))
    assert 2 * PAGES <= faults <= 2 * PAGES + 100 and 2 * NAPS * 0.9 <= switches <= 2 * NAPS + 200
    assert (faults, switches) == (theirs["page-faults"], approx(theirs["context-switches"], abs=2))

    family.go()
    assert counted(stream.settle(), "page-faults", "process", family.pid) < PAGES / 3


def test_short_bursts_are_never_taken_for_lost_counters(hwtop, workload, allowed):
    """Some bursts end after hwtop reads the CPU clock, but before it reads the counters."""
    worker = workload("step()\nfor _ in range(60): time.sleep(0.047)")
    stream = hwtop.stream("-p", worker.pid, "--counters", "cs", "-d", 0.02, "--tables", "counters")
    worker.tell()
    samples = stream.take(140)
    notes = {row(sample, "counters", scope="process")["note"] for sample in samples}
    assert not any("stopped counting" in note for note in notes if note)


def test_a_cgroup_and_the_system(hwtop, cgroups, workload, perf):
    if not any((hierarchy / "cgroup.controllers").exists() for hierarchy in cgroups.hierarchies):
        pytest.skip("needs a cgroup version 2 hierarchy")
    if Path("/sys/fs/cgroup/perf_event").exists():
        pytest.skip("needs the perf_event controller on the version 2 hierarchy")
    busy, empty = cgroups.make("busy"), cgroups.make("empty")
    worker = workload(f"{WORK}\nstep()\nwork()", prefix=cgroups.entering(cgroups.make("busy/in")))
    options = ["--cgroup", busy, "--cgroup", empty, "--counters", EVENTS, "--tables", "counters"]
    peers = perf("-a", "-G", busy[1:]), perf("-a")
    stream = hwtop.stream(*options, "-d", 0.1)
    worker.go()
    samples = [stream.first, *stream.settle()]
    inside, everywhere = (peer.counts() for peer in peers)

    assert PAGES <= counted(samples, "page-faults", "cgroup", busy) <= PAGES + 100
    assert NAPS * 0.9 <= counted(samples, "context-switches", "cgroup", busy) <= NAPS + 100
    for event in EVENTS.split(","):
        ours, system = counted(samples, event, "cgroup", busy), counted(samples, event, "system")
        assert (
            ours == approx(inside[event], abs=2) and counted(samples, event, "cgroup", empty) == 0
        )
        assert ours <= system <= everywhere[event], "perf counted from earlier until later"
        cpus = [
            r for s in samples for r in s["counters"] if (r["scope"], r["event"]) == ("cpu", event)
        ]
        assert sum(cpu["count"] for cpu in cpus) == system


def test_the_system_agrees_with_perf_and_proc(hwtop, workload, perf):
    worker = workload(f"{WORK}\nstep()\nfor _ in range(10): work()")
    stream = hwtop.stream("--counters", EVENTS, "--tables", "counters,system", "-d", 0.1)
    peer = perf("-a")
    stream.settle()
    worker.go()
    samples = stream.settle()
    theirs = peer.counts()
    assert 10 * PAGES <= counted(samples, "page-faults", "system") <= theirs["page-faults"]
    in_proc = sum(
        s["system"]["context_switches_per_second"] * s["interval_seconds"] for s in samples
    )
    assert counted(samples, "context-switches", "system") == approx(in_proc, rel=0.2)


def test_the_last_interval_of_a_process_is_counted(hwtop, workload, allowed):
    worker = workload(f"{WORK}\nstep()\nwork()\nos._exit(0)")
    stream = hwtop.stream("-p", worker.pid, "--counters", "faults", "-d", 0.1)
    worker.tell()
    worker.process.wait()
    samples = stream.settle() + stream.take(1)
    rows = [row(sample, "counters", scope="process") for sample in samples]
    assert sum(found["count"] for found in rows if found) == approx(PAGES, abs=100)
    assert rows[-1] is None


@pytest.mark.root
def test_an_ordinary_user_gets_user_mode_and_no_false_zero(hwtop, workload, allowed):
    if paranoid_level() != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2")
    own = workload(f"{WORK}\nstep()\nwork()", user=NOBODY, group=NOBODY, cwd="/")
    pids = f"{own.pid},{os.getpid()}"
    stream = hwtop.stream("-p", pids, "--counters", EVENTS, "-d", 0.1, ordinary=True)
    own.go()
    samples = stream.settle()
    assert counted(samples, "page-faults", "process", own.pid) == approx(PAGES, abs=100)
    notes = {(r["target"], r["event"]): (r["count"], r["note"]) for r in samples[-1]["counters"]}
    assert notes[str(own.pid), "page-faults"] == (0, "user mode only")
    for target, event, cause in [
        (own.pid, "context-switches", "perf_event_paranoid=1 (it is 2)"),
        (os.getpid(), "page-faults", "needs root"),
        ("all", "page-faults", "perf_event_paranoid=0 (it is 2)"),
    ]:
        count, note = notes[str(target), event]
        assert count is None and cause in note


@pytest.mark.root
def test_a_set_uid_exec_gives_no_false_zeros(hwtop, workload, allowed, tmp_path):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary folder that allows set-uid programs")
    shell = shutil.copy("/bin/sh", tmp_path)
    os.chown(shell, NOBODY, NOBODY)
    os.chmod(shell, 0o4755)
    worker = workload(f"step()\nos.execv({shell!r}, ['sh', '-c', 'while :; do :; done'])")
    stream = hwtop.stream("-p", worker.pid, "--counters", "task-clock", "-d", 0.1)
    worker.tell()
    clock = lambda sample: row(sample, "counters", scope="process")
    stream.until(lambda sample: "set-uid" in (clock(sample)["note"] or ""))
    stream.until(lambda sample: clock(sample)["count"])


@pytest.mark.full
@pytest.mark.unsanitized
def test_a_cpu_that_goes_offline_between_two_samples(binary, project, tmp_path):
    script = """
        : >/samples; hwtop --counters cpu-clock --tables counters --format json -d 2 -n 4 >/samples &
        until [ -s /samples ]; do sleep 0.1; done
        for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done
        wait; cat /samples
    """
    output = run_in_guest(binary, script, project / "build/packages/unpacked", tmp_path)
    rows = [row(json.loads(line), "counters", scope="system") for line in output.splitlines()]
    rates = [found["count_per_second"] for found in rows]
    assert None in rates and rates[-1]
    assert all(rate is None or rate == approx(2e9, rel=0.05) for rate in rates)


def test_a_narrow_cpuset_leaves_no_cpu_out(hwtop, allowed):
    one = str(min(os.sched_getaffinity(0)))
    seen = hwtop.sample("--counters", "cpu-clock", prefix=["taskset", "-c", one])
    clock = row(seen, "counters", scope="system")
    assert clock["unit"] == "ns"
    assert clock["count_per_second"] == approx(1e9 * seen["system"]["cpu_count"], rel=0.05)


def test_too_many_threads_for_the_budget_give_no_partial_sum(hwtop, workload, allowed):
    script = "for _ in range(200): threading.Thread(target=time.sleep, args=[99]).start()"
    pid = workload(script).pid
    seen = hwtop.sample("-p", pid, "--counters", "faults", prefix=["prlimit", "--nofile=256"])
    found = row(seen, "counters", scope="process")
    assert found["count"] is None and "budget of descriptors (96)" in found["note"]


def test_named_events_replay_byte_for_byte_without_the_pmu(hwtop, tmp_path, allowed):
    options = ["--counters", "{faults,cs},task-clock:u", "-p", os.getpid(), "--format", "json"]
    live = hwtop.run(*options, "--record", tmp_path / "log", "-n", 3, "-d", 0.05)
    assert live.returncode == 0 and live.stdout.count(b'"task-clock:u"') >= 6
    assert hwtop.run(*options, "--replay", tmp_path / "log").stdout == live.stdout
    text = hwtop.print("--replay", tmp_path / "log", "--counters", "an-event-of-that-machine")
    assert "task-clock:u" in text


@pytest.mark.unsanitized
@pytest.mark.skipif(HAS_PMU or not shutil.which("strace"), reason="needs strace, and no PMU")
def test_without_a_pmu_nothing_is_opened_or_loaded(hwtop, tmp_path):
    trace = ["strace", "-f", "-o", str(tmp_path / "calls"), "-e", "perf_event_open,openat"]
    seen = hwtop.sample(prefix=trace)
    assert seen["counters"] == [] and "no PMU" in seen["missing"]["counters"]
    assert "no PMU" in seen["missing"]["processes.ipc"]
    calls = (tmp_path / "calls").read_text()
    assert "event_source" in calls and "perf_event_open(" not in calls and "libpfm" not in calls
    seen = hwtop.sample("--counters", "instructions")
    assert [(r["count"], "no PMU" in r["note"]) for r in seen["counters"]] == [(None, True)]


@pytest.mark.parametrize(
    "names, complaint",
    [
        ("instrucions", "'instrucions': no such event; did you mean 'instructions'?"),
        ("cs,page-fault", "did you mean 'page-faults'?"),
        ("sofware/config=2/", "no PMU 'sofware'; did you mean 'software'?"),
        ("software/colour=2/", "software has no event or term 'colour'"),
        ("software/config=two/", "config needs a number"),
        ("software/config=2", "write pmu/event/"),
        ("cs,,faults", "a name is empty"),
        ("cs,cs", "named twice"),
        ("{cs,faults", "write a group as {a,b}"),
        ("cs}", "write a group as {a,b}"),
    ],
)
def test_wrong_names_are_refused(hwtop, names, complaint):
    result = hwtop.run("--counters", names, "-n", 1)
    assert (result.returncode, result.stdout) == (2, b"") and complaint in result.stderr.decode()


def test_the_list_has_what_can_be_counted(hwtop):
    names = [line.split()[0] for line in hwtop.run("--list-counters").stdout.decode().splitlines()]
    assert "context-switches" in names and (HAS_PMU or "cycles" not in names)
    found = hwtop.run("--list-counters", "waited for a DISK").stdout.decode()
    assert found.split()[:2] == ["major-faults", "software"]
    assert hwtop.run("--list-counters", "no-such-thing").returncode == 1


@pytest.mark.skipif(HAS_PMU, reason="needs a machine with no PMU")
def test_without_a_pmu_the_tab_has_the_cause_and_software_events(hwtop, allowed):
    screen = hwtop.screen(size=(80, 24))
    screen.wait("7 ?PMU")
    screen.send("7")
    screen.wait("no PMU")
    screen.wait(r"system +all +context-switches +\d")
    screen.wait(r"CTXSW/s[^$]*│ +0 +\d")


def test_csv_and_the_screen_show_what_was_typed(hwtop):
    assert "scope,target" in hwtop.print("--counters", "page-faults", "--format", "csv")
    hwtop.screen("--counters", "page-faults").wait("SCOPE +TARGET")
    result = hwtop.run("--counters", "cs:u")
    assert result.returncode == 2 and b"only in the kernel" in result.stderr


def test_a_cgroup_that_is_only_partly_in_the_perf_hierarchy_has_no_count(hwtop, cgroups, workload):
    path = cgroups.make("split")
    unified = [folder for folder in cgroups.hierarchies if folder.name == "unified"]
    if not unified or os.path.exists("/sys/fs/cgroup/perf_event"):
        pytest.skip("needs hybrid cgroups, with perf_event on the unified hierarchy")
    pair = [workload("step()\nburn(60)", prefix=cgroups.entering(path)) for _ in range(2)]
    (unified[0] / cgroups.top[1:] / "cgroup.procs").write_text(str(pair[0].pid))
    stream = hwtop.stream("--cgroup", path, "--counters", "task-clock", "--tables", "counters")
    for each in pair:
        each.tell()
    stream.settle()
    counted = row(stream.next(), "counters", scope="cgroup")
    assert counted["count"] is None and "not all in this cgroup" in counted["note"]
