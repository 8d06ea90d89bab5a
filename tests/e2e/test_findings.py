"""Findings for real faults. tests/unit/test_findings.c tests them on generated snapshots."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import logs
from support.accelerators import C500_BUSES, Server
from support.cgroups import IS_V2
from support.engines import Engines
from support.guest import run_in_guest
from support.program import row
from support.terminal import ENTER, ESCAPE

MIB = 1 << 20
SPIN = "step()\nburn(600)"


def watch(hwtop, *options, **how):
    return hwtop.stream("-d", 1, "--tables", "findings", *options, **how)


def wait_for(stream, *expected, within=10):
    """The text of each (kind, subject), which must all come within that many samples."""
    texts = {}
    for _ in range(within - 1):
        for finding in stream.next()["findings"]:
            texts[finding["kind"], finding["subject"]] = finding["text"]
        if set(expected) <= set(texts):
            return [texts[key] for key in expected]
    pytest.fail(f"{set(expected) - set(texts)} is not among {texts}")


def test_cgroups_at_their_limits(hwtop, cgroups, workload, tmp_path):
    slow = cgroups.make("lxc.payload.train-7b", cpus=0.2)
    full, leaky = (cgroups.make(name, memory=200 * MIB) for name in ("full", "leaky"))
    crowded = cgroups.make("crowded", tasks=20)
    os.mkfifo(tmp_path / "never")
    threads = "for _ in range(18): threading.Thread(target=time.sleep, args=[600]).start()"
    leak = f"kept = [b'x' * {100 * MIB}]\nstep()\nfor _ in range(150):"
    leak += f"\n    kept.append(b'x' * {MIB // 2})\n    time.sleep(0.1)"
    # After vfork, the parent is in state D until the child calls exec. This child never does.
    stuck = f"""
        step()
        opening = [(os.POSIX_SPAWN_OPEN, 0, "{tmp_path}/never", os.O_RDONLY, 0)]
        os.posix_spawn("/bin/true", ["true"], {{}}, file_actions=opening)
    """
    large = workload(f"kept = b'x' * {180 * MIB}", prefix=cgroups.entering(full))
    workload(threads, prefix=cgroups.entering(crowded))
    jobs = [workload(SPIN, prefix=cgroups.entering(slow)), workload(stuck)]
    jobs.append(workload(leak, prefix=cgroups.entering(leaky)))
    for job in jobs:
        job.tell()

    hwtop.find(memory_growing_after="4s", process_stuck_after="4s")
    name = open(f"/proc/{large.pid}/comm").read().strip()
    throttled, near, growing, pids, asleep = wait_for(
        watch(hwtop),
        ("cpu_throttled", "train-7b"),
        ("memory_near_limit", full),
        ("memory_growing", leaky),
        ("pids_near_limit", crowded),
        ("process_stuck", name),
    )
    assert re.fullmatch(
        r"train-7b is throttled in \d+% of scheduler periods by its limit of 0.2 CPUs", throttled
    )
    assert re.match(rf"{full} uses 9\d% of its memory limit of 200 MiB", near)
    assert re.search(r"in about \d+ seconds: it uses \d+% of the limit and grows by [2-6]\.\d MiB/s", growing)
    assert pids == f"{crowded} has 19 of the 20 processes and threads that its limit allows"
    assert f"(pid {jobs[1].pid}) has been in uninterruptible sleep for" in asleep


def test_a_full_shm_and_file_system(hwtop, cgroups, sandbox, project):
    engines = Engines(sandbox, cgroups, project / "build/packages/unpacked")
    fill = "dd if=/dev/zero of=/dev/shm/x bs=1M count=62; exec sleep 600"
    engines.runc("train", "train", fill)
    sandbox.sh("mount -t tmpfs -o size=1M small /opt; head -c 1020K /dev/zero >/opt/x")
    stream = watch(hwtop.find(), prefix=sandbox.prefix)
    assert wait_for(stream, ("shm_near_full", "train"), ("filesystem_full", "/opt")) == [
        "train has filled 97% of its 64.0 MiB /dev/shm",
        "file system /opt is 99% full, with 4.0 KiB of its 1.0 MiB left",
    ]


def test_spinners_on_one_cpu_and_a_fork_storm(hwtop, cgroups, workload):
    first, *others = map(str, sorted(os.sched_getaffinity(0)))
    if not others:
        pytest.skip("needs two CPUs")
    for name in ("api", "build", "build"):
        place = cgroups.entering(cgroups.make(f"lxc.payload.{name}"))
        workload(SPIN, prefix=[*place, "taskset", "-c", first]).tell()
    storm = "step()\nos.execv('/bin/sh', ['sh', '-c', 'while :; do (:); done'])"
    place = cgroups.entering(cgroups.make("lxc.payload.cron"))
    workload(storm, prefix=[*place, "taskset", "-c", others[0]]).tell()
    stream = watch(hwtop.find(fork_storm=500 / max(os.cpu_count() / 16, 1)))
    waits, forks = wait_for(stream, ("cpu_contention", "api"), ("fork_storm", "cron"))
    assert re.match(r"api waits for a CPU \d\d% of the time that it wants to run; ", waits)
    assert forks.endswith("processes and threads per second; the busiest parent is cron")


def test_packets_lost_between_two_namespaces(hwtop, sandbox, workload):
    """The far end stops answering, and its link refuses large packets."""
    far = workload("step(os.getpid())", prefix=[*sandbox.prefix, "unshare", "--net"])
    beyond = ["nsenter", "--target", far.said, "--net"]
    sandbox.sh(f"""
        ip link add near type veth peer name far netns {far.said}
        ip address add 10.9.0.1/24 dev near; ip link set near up
        {' '.join(beyond)} sh -c 'ip address add 10.9.0.2/24 dev far; ip link set far up'
    """)
    sink = "server = socket.create_server(('10.9.0.2', 9), backlog=999)"
    workload(sink, prefix=[*sandbox.prefix, *beyond])
    source = """
        connections = [socket.create_connection(("10.9.0.2", 9)) for _ in range(400)]
        step()
        for connection in connections:
            connection.send(b"x")
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"x" * 1400, ("10.9.0.2", 9))
            time.sleep(0.05)
    """
    sender = workload(source, prefix=sandbox.prefix)
    sandbox.sh(f"{' '.join(beyond)} sh -c 'ip link set far mtu 500; ip address flush far'")
    sender.tell()
    stream = watch(hwtop.find(), prefix=sandbox.prefix)
    tcp, link = wait_for(stream, ("network_loss", "system"), ("network_loss", "near"))
    assert re.match(r"the machine retransmits \d+% of its TCP segments", tcp)
    assert re.match(r"interface near drops \d+ outgoing packets per second", link)


def test_a_loop_device_on_a_throttled_disk(hwtop, cgroups, workload, on_disk):
    device = os.stat(on_disk).st_dev
    disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
    if IS_V2 or not disk.exists() or not os.path.exists("/dev/loop-control"):
        pytest.skip("needs loop devices, the blkio controller, and the build on a block device")
    number = ((disk / ".." if (disk / "partition").exists() else disk) / "dev").read_text().strip()
    path = cgroups.make("lxc.payload.backup")
    cgroups.file("blkio", path, "blkio.throttle.read_iops_device").write_text(f"{number} 100")
    (on_disk / "image").write_bytes(os.urandom(MIB))
    attach = ["losetup", "--find", "--show", "--direct-io=on", on_disk / "image"]
    loop = subprocess.check_output(attach, text=True).strip()
    try:
        readers = f"""
            import mmap
            device = os.open("{loop}", os.O_RDONLY | os.O_DIRECT)
            def read(offset):
                page = mmap.mmap(-1, 4096)
                while True:
                    os.preadv(device, [page], offset)
            for reader in range(16):
                threading.Thread(target=read, args=[reader * 65536]).start()
        """
        workload(readers, prefix=cgroups.entering(path))
    finally:  # the kernel removes the device when its last reader closes it
        subprocess.run(["losetup", "--detach", loop], check=True)
    (text,) = wait_for(watch(hwtop.find()), ("disk_saturated", os.path.basename(loop)))
    assert re.match(r"disk loop\d+ has 1\d requests in its queue, and a request takes \d+ms", text)


def test_healthy_jobs_give_no_finding(hwtop, cgroups, workload, on_disk):
    """One uses all of its CPU, one has filled its memory with cache, and one is idle."""
    busy = cgroups.make("lxc.payload.busy", cpus=1)
    reader = cgroups.make("lxc.payload.reader", memory=64 * MIB)
    with open(on_disk / "large", "wb") as file:
        file.truncate(100 * MIB)
    read = f"""
        file = os.open("{on_disk}/large", os.O_RDONLY)
        # Readahead makes large folios, and the kernel then reclaims half of the cache at once.
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_RANDOM)
        for offset in [*range(100), *range(60, 100)] * 2:
            os.pread(file, {MIB}, offset * {MIB})
    """
    workload(read, prefix=cgroups.entering(reader))
    workload("", prefix=cgroups.entering(cgroups.make("lxc.payload.idle", 1, 64 * MIB, 100)))
    workload(SPIN, prefix=cgroups.entering(busy)).tell()
    # Other programs on this machine may cause real contention, so that rule is off.
    samples = watch(hwtop.find(cpu_contention="off"), "--tables", "findings,cgroups").take(5)
    cached = row(samples[-1], "cgroups", path=reader)
    assert cached["cache_bytes"] > 0.75 * cached["memory_limit_bytes"]
    found = [finding for sample in samples for finding in sample["findings"]]
    assert [f for f in found if (f["cgroup"] or "").startswith(cgroups.top)] == []


@pytest.mark.full
@pytest.mark.unsanitized
def test_a_thrashing_cgroup_in_a_guest(binary, project, tmp_path):
    script = """
        cd /sys/fs/cgroup; echo +memory +io >cgroup.subtree_control; mkdir db; echo 40M >db/memory.max
        printf '[findings]\\nmemory_pressure = 2\\n' >/ini
        mkdir /mnt; mount -t tmpfs held /mnt
        sh -c 'echo $$ >db/cgroup.procs; dd if=/dev/zero of=/mnt/x bs=1M count=30; exec 3</dev/nvme0n1
            while :; do dd if=/dev/nvme0n1 of=/dev/null bs=64k count=200; done' 2>/dev/null &
        hwtop --config /ini --format json --tables finding_changes -n 12
    """
    output = run_in_guest(binary, script, project / "build/packages/unpacked", tmp_path)
    samples = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    found = {(f["kind"], f["subject"]) for sample in samples for f in sample["finding_changes"]}
    assert ("memory_pressure", "/db") in found


@pytest.fixture
def crowded(machine):
    """A made-up machine on which a container is near its limit of tasks."""
    machine.process(1, "init")
    machine.container(50, "/lxc.payload.db", name="postgres")
    machine.cgroup("/lxc.payload.db", pids_current=95, pids_max=100)
    return ["--sysroot", machine.root]


CROWDED = "db has 95 of the 100 processes and threads"
QUICKLY = dict(all="off", pids_near_limit="on", pids_near_limit_after="1s", clear_after="1s")


def test_the_overview_says_it_and_leads_to_the_evidence(hwtop, machine, crowded):
    screen = hwtop.find(**QUICKLY).screen(*crowded, size=(80, 24))
    screen.wait(f"^ ! {CROWDED}")
    screen.send("!")
    screen.wait("tasks 95 of 100")
    screen.send(ESCAPE, "8")
    screen.wait(r"\d\d:\d\d:\d\d +ongoing .*db has 95")
    machine.cgroup("/lxc.payload.db", pids_current=5)
    screen.wait(r"\d\d:\d\d:\d\d +\d\d:\d\d:\d\d .*db has 95")
    screen.send("1")
    screen.wait("COMMAND")
    assert CROWDED not in screen.text
    screen.send("8")
    screen.wait("FINDING")
    screen.send(ENTER)
    screen.wait(r"REWIND[^$]*tasks 95 of 100")


def record_an_episode(hwtop, machine, crowded, log, *options):
    machine.cgroup("/lxc.payload.db", pids_current=5)
    stream = hwtop.stream(*crowded, "--record", log, *options)
    samples = [stream.first]
    for tasks in (95, 5):
        machine.cgroup("/lxc.payload.db", pids_current=tasks)
        samples += stream.settle() + stream.take(14)
    stream.close()
    return samples


def changes_in(samples):
    return [(f["kind"], bool(f["ended"])) for sample in samples for f in sample["finding_changes"]]


def test_a_filtered_replay_prints_the_findings_that_were_printed(hwtop, machine, crowded, tmp_path):
    log, only = tmp_path / "log", ["--container", "db"]
    live = record_an_episode(hwtop.find(**QUICKLY), machine, crowded, log, *only)
    assert changes_in(live) == [("pids_near_limit", False), ("pids_near_limit", True)]
    replayed = hwtop.run("--replay", log, "--format", "json", *only).stdout.splitlines()
    assert [json.loads(line) for line in replayed[: len(live)]] == live
    last = [sample for sample in live if sample["findings"]][-1]
    assert hwtop.sample("--replay", log, "--from", last["time"], *only) == last
    assert CROWDED in hwtop.print("--replay", log, "--from", last["time"])
    assert CROWDED not in hwtop.print("--replay", log)


def test_a_recording_is_evaluated_again_with_other_thresholds(hwtop, machine, crowded, tmp_path):
    log = tmp_path / "log"
    assert changes_in(record_an_episode(hwtop, machine, crowded, log)) == []
    output = hwtop.find(**QUICKLY).run("--replay", log, "--format", "json").stdout
    samples = [json.loads(line) for line in output.splitlines()]
    assert changes_in(samples) == [("pids_near_limit", False), ("pids_near_limit", True)]

    screen = hwtop.screen("--replay", log)
    screen.wait("What happened +1 warning")
    screen.send("1")
    screen.wait(r"^ +!  ")
    screen.send("n")
    screen.wait(f"^│ ! {CROWDED}")
    screen.send("8")
    screen.wait(rf"\d\d:\d\d:\d\d +\d\d:\d\d:\d\d .*{CROWDED}")


def test_a_narrow_link_and_an_idle_client(hwtop, build, cleanup):
    server = cleanup(Server(build)).eight_c500()
    server.say(6, link=[32, 4])
    hwtop.find(accelerator_idle_held="256M", accelerator_idle_held_after="3s")
    stream = watch(hwtop, *server.options, env=server.env)
    expected = ("accelerator_link_degraded", C500_BUSES[6]), ("accelerator_idle_held", "notebook")
    link, held = wait_for(stream, *expected)
    assert link == "GPU 6 is under load, but its PCIe link uses only 4 of its 16 lanes"
    assert held.startswith("notebook has held 512 MiB of memory on GPU 4 for ")


def test_the_first_seconds_say_that_they_cannot_tell(hwtop, machine):
    sample = hwtop.find().sample("--sysroot", machine.root, "--tables", "findings")
    assert "too early" in sample["missing"]["findings"]


def test_a_wrong_threshold_is_reported_and_skipped(hwtop):
    result = hwtop.find(cpu_throtled=5, cpu_steal="200%").run("-n", 1, "-d", 0.05)
    assert result.returncode == 0
    assert b"hwtop.ini:2: unknown finding 'cpu_throtled'; did you mean 'cpu_thr" in result.stderr
    assert b"hwtop.ini:3: '200%' is not on, off or a percentage" in result.stderr


def test_every_check_belongs_to_a_rule(project):
    """The compiler does not notice a check that registry.c lacks, and it would never run."""
    sources = "".join(path.read_text() for path in (project / "src/findings/rules").glob("*.c"))
    defined = re.findall(r"^RULE_CHECK\((\w+),", sources, re.M)
    assert defined and sorted(defined) == sorted(re.findall(r' CHECK\("\w+", (\w+)\)', sources))


def test_the_documented_thresholds_are_the_defaults(hwtop, project, tmp_path):
    rules = re.findall(r'RULE\("(\w+)"', (project / "src/findings/rules/registry.c").read_text())
    table = re.findall(r"^\| `(\w+)` \| ([^ |]*) *\| (\w*) *\|", (project / "docs/findings.md").read_text(), re.M)
    assert sorted(kind for kind, _, _ in table) == sorted(rules)
    documented = {kind: level for kind, level, _ in table if level}
    documented |= {f"{kind}_after": after for kind, _, after in table if after}
    fingerprints = set()
    for name, thresholds in enumerate([{}, documented]):
        hwtop.find(**thresholds).print("--record", tmp_path / str(name))
        _, tables = next(logs.samples((tmp_path / str(name)).read_bytes()))
        fingerprints.add(tables["system_findings"][0]["judged_by"])
    assert len(fingerprints) == 1
