"""Findings that name a cause: each with the real fault, and with healthy jobs that look like it."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.cgroups import IS_V2
from support.engines import Engines
from support.guest import run_in_guest
from support.program import PATIENCE, row
from support.terminal import ENTER

MIB = 1 << 20
SPIN = "step()\nburn(600)"
# The threads spin for a lock that is never released, as OpenMP's do at a barrier.
POOL = """
    libc, lock = ctypes.CDLL(None), ctypes.c_int()
    libc.pthread_spin_init(ctypes.byref(lock), 0)
    libc.pthread_spin_lock(ctypes.byref(lock))
    go = threading.Barrier({0} + 1)
    spin = lambda: (go.wait(), libc.pthread_spin_lock(ctypes.byref(lock)))
    for _ in range({0}):
        threading.Thread(target=spin).start()
    step()
    go.wait()
"""
WRITER = """
    import mmap
    file, page = os.open("{}", os.O_WRONLY | os.O_CREAT | os.O_DIRECT), mmap.mmap(-1, 4096)
    step()
    while True:
        os.pwrite(file, page, 0)
"""
READER = """
    file = os.open("{}", os.O_RDONLY)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    step()
    for _ in range({}):
        for offset in range(0, os.fstat(file).st_size, 1 << 20):
            os.pread(file, 1 << 20, offset)
            time.sleep({})
"""


def watch(hwtop, *options, **how):
    return hwtop.stream("-d", 1, "--tables", "findings,finding_changes", *options, **how)


def wait_for(stream, *expected, timeout=2 * PATIENCE):
    """The findings with these kinds and subjects, from a sample that has them all."""
    find = lambda sample: [row(sample, "findings", kind=k, subject=s) for k, s in expected]
    return find(stream.until(lambda sample: all(find(sample)), timeout))


def changes_of(samples, cgroups):
    changes = [change for sample in samples for change in sample["finding_changes"]]
    return [change for change in changes if (change["cgroup"] or "").startswith(cgroups.top)]


def freeze(cgroups, path, frozen, version=2 if IS_V2 else 1):
    if version == 1:
        cgroups.file("freezer", path, "freezer.state").write_text("FROZEN" if frozen else "THAWED")
    else:
        cgroups.file("unified", path, "cgroup.freeze").write_text(str(int(frozen)))


def limit_writes(cgroups, path, folder, per_second):
    device = os.stat(folder).st_dev
    disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
    if not disk.exists():
        pytest.skip("needs the build on a block device")
    number = ((disk / ".." if (disk / "partition").exists() else disk) / "dev").read_text().strip()
    if IS_V2:
        for above in reversed(Path(path).parents[:-1]):
            cgroups.file("", above, "cgroup.subtree_control").write_text("+io")
        cgroups.file("", path, "io.max").write_text(f"{number} wiops={per_second}")
    else:
        limit = cgroups.file("blkio", path, "blkio.throttle.write_iops_device")
        limit.write_text(f"{number} {per_second}")


def large_file(path, size):
    with open(path, "wb") as file:
        file.write(b"x" * size)
        os.fsync(file.fileno())
    return path


def test_many_threads_under_a_small_quota(hwtop, cgroups, workload):
    """The pool is the cause of its throttling. One thread under the same quota is only throttled."""
    pool, single = (cgroups.make(f"lxc.payload.{name}") for name in ("pool", "single"))
    environment = {**os.environ, "OMP_NUM_THREADS": "32"}
    job = workload(POOL.format(32), prefix=cgroups.entering(pool), env=environment)
    other = workload(SPIN, prefix=cgroups.entering(single))
    for name, each in [("pool", job), ("single", other)]:
        cgroups.make(f"lxc.payload.{name}", cpus=0.05)
        each.tell()
    hwtop.find(all="off", cpu_throttled="on", cpu_oversubscribed="on", cpu_oversubscribed_after="2s")
    stream, screen = watch(hwtop), hwtop.screen("--cgroup", pool, size=(160, 45))
    expected = ("cpu_oversubscribed", "pool"), ("cpu_throttled", "pool"), ("cpu_throttled", "single")
    cause, effect, alone = wait_for(stream, *expected)
    assert re.fullmatch(
        r"pool is oversubscribed: \d+ threads compete for a limit of 0.05 CPUs; "
        "OMP_NUM_THREADS is 32, so try 1",
        cause["text"],
    )
    assert (effect["explained_by"], alone["explained_by"]) == ("cpu_oversubscribed", None)
    listed = [f for f in stream.next()["findings"] if f["cgroup"].startswith(cgroups.top)]
    assert [(f["kind"], f["subject"]) for f in listed] == [expected[0], expected[2], expected[1]]

    screen.wait("^│ ! pool is oversubscribed")
    screen.send("8")
    screen.wait(r"cpu_oversubscribed +pool is throttled")
    screen.send(ENTER)
    screen.wait(r"Threads 33")


def test_a_limit_on_writes_and_files_that_do_not_fit(hwtop, cgroups, workload, on_disk):
    """Beside them, one job writes below its limit, and one reads a large file only once."""
    db, log = (cgroups.make(f"lxc.payload.{name}") for name in ("db", "log"))
    search, once = (cgroups.make(f"lxc.payload.{n}", memory=24 * MIB) for n in ("search", "once"))
    if "workingset_refault" not in cgroups.file("memory", search, "memory.stat").read_text():
        pytest.skip("needs a kernel that counts a cgroup's refaults")
    limit_writes(cgroups, db, on_disk, 5)
    limit_writes(cgroups, log, on_disk, 500)
    scripts = {
        db: WRITER.format(on_disk / "db"),
        log: WRITER.format(on_disk / "log") + "        time.sleep(0.1)",
        search: READER.format(large_file(on_disk / "index", 40 * MIB), 1000, 0),
        once: READER.format(large_file(on_disk / "data", 60 * MIB), 1, 0.1),
    }
    jobs = [workload(script, prefix=cgroups.entering(path)) for path, script in scripts.items()]
    rules = dict(io_stalled="on", io_stalled_after="3s", cache_thrashing="on", cache_thrashing_after="3s")
    stream = watch(hwtop.find(all="off", **rules))
    for job in jobs:
        job.tell()
    stalled, thrashing = wait_for(stream, ("io_stalled", "db"), ("cache_thrashing", "search"))
    assert re.fullmatch(
        r"db waits for I/O( \d+% of the time)?, at its limit of 5 writes a second; try a higher limit",
        stalled["text"],
    )
    assert re.match(
        r"search rereads [\d.]+ [MG]iB/s because its files do not fit its memory limit of 24.0 MiB",
        thrashing["text"],
    )
    assert not [f for f in stream.next()["findings"] if f["subject"] in ("log", "once")]


@pytest.mark.parametrize("version", [1, 2])
def test_a_paused_container_is_one_finding(hwtop, cgroups, workload, version):
    path = cgroups.make("lxc.payload.db")
    needed = ("freezer", "freezer.state") if version == 1 else ("unified", "cgroup.freeze")
    if not cgroups.file(needed[0], path, needed[1]).exists():
        pytest.skip(f"needs the freezer of cgroup version {version}")
    workload("for _ in range(3):\n    os.fork() or time.sleep(600)", prefix=cgroups.entering(path))
    rules = dict(container_paused="on", container_paused_after="2s", process_stuck="on")
    stream = watch(hwtop.find(all="off", process_stuck_after="1s", **rules), "--cgroup", path)
    freeze(cgroups, path, True, version)
    try:
        findings = stream.until(lambda sample: row(sample, "findings", subject="db"))["findings"]
    finally:
        freeze(cgroups, path, False, version)
    assert [f["text"] for f in findings if not f["explained_by"]] == ["db is paused, with its 4 processes"]
    ended = lambda sample: [f for f in sample["finding_changes"] if f["ended"] and f["subject"] == "db"]
    assert ended(stream.until(ended))[0]["text"] == "db was paused"


def test_a_restart_loop_and_a_batch_job_that_succeeds(hwtop, cgroups, workload):
    """As under Docker, the cgroup is made anew for each run."""
    stream = hwtop.find(all="off", restart_loop="on").stream(
        "-d", 0.1, "--tables", "findings,processes,container_restarts", "--columns",
        "processes.exit_status,findings.kind,findings.text,findings.subject,container_restarts.container",
    )  # fmt: skip
    if stream.first["missing"]["processes.exit_status"] != "it has not ended":
        pytest.skip("needs exit records")
    for run in range(4):
        jobs = {}
        for name, status in [("etl", 1), ("batch", 0)]:
            path = cgroups.make(f"lxc.payload.{name}-{cgroups.top[-4:]}")
            jobs[path] = workload(f"step()\nos._exit({status})", prefix=cgroups.entering(path))
        stream.settle()
        for path, job in jobs.items() if run < 3 else []:
            job.tell()
            job.process.wait()
            cgroups.remove(path)
    etl, batch = (path.split("lxc.payload.")[1] for path in jobs)
    (finding,) = wait_for(stream, ("restart_loop", etl))
    assert re.fullmatch(rf"{etl} has restarted 3 times in \d+ seconds?, each time with status 1", finding["text"])
    assert not row(stream.next(), "container_restarts", container=batch)


def test_a_forecast_ends_when_memory_levels_off(hwtop, cgroups):
    path = cgroups.make("lxc.payload.model", memory=100 * MIB)
    load = f"import time\nkept = [b'x' * {45 * MIB}]\nfor _ in range(40):\n"
    load += f"    kept.append(b'x' * {MIB // 2})\n    time.sleep(0.15)\ntime.sleep(3)"
    hwtop.find(all="off", memory_growing="on", memory_growing_after="4s")
    result = hwtop.run("--", *cgroups.entering(path), sys.executable, "-c", load)
    summary = result.stderr.decode()
    assert "may reach" not in summary
    assert re.search(
        r"model stopped growing at [67]\d% of its memory limit of 100 MiB  \[from [\d:]+ to [\d:]+\]", summary
    )


@pytest.mark.full
def test_docker_restarts_and_pauses(hwtop, cgroups, sandbox, project):
    engines = Engines(sandbox, cgroups, project / "build/packages/unpacked")
    engines.start_docker()
    stream = watch(hwtop.find(), prefix=sandbox.prefix)
    engines.docker("--name db", "sh -c 'sleep 600 & sleep 600 & wait'")
    engines.docker("--name etl --restart always", "sh -c 'sleep 3; exit 1'")
    engines.sh("docker pause db")
    try:
        paused, loop = wait_for(stream, ("container_paused", "db"), ("restart_loop", "etl"), timeout=90)
    finally:
        engines.sh("docker unpause db; docker rm -f db etl")
    assert paused["text"] == "db is paused, with its 3 processes; try: docker unpause db"
    assert re.fullmatch(r"etl has restarted \d times in \d+ seconds.*; try: docker logs etl", loop["text"])


@pytest.mark.full
def test_healthy_look_alikes_give_no_warning(hwtop, cgroups, workload, on_disk):
    """A build with one task more than its CPUs, a large write, and a pool of idle threads."""
    if not (shutil.which("make") and shutil.which("cc")):
        pytest.skip("needs make and cc")
    functions = (f"int f{n}(int x) {{ while (x % {n + 2}) x = x * 3 + {n}; return x; }}" for n in range(300))
    (on_disk / "a.c").write_text("\n".join(functions))
    (on_disk / "Makefile").write_text("all: $(shell seq 10000)\n%:\n\t@cc -O2 -c a.c -o /dev/null\nMakefile:;\n")
    two = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    build = f"step()\nos.execvp('taskset', ['taskset', '-c', '{two}', 'make', '-sj3', '-C', '{on_disk}'])"
    save = f"step()\nwhile True:\n    write('{on_disk}/checkpoint', {32 * MIB})\n    time.sleep(0.2)"
    idle = "def poll():\n    while True: time.sleep(0.2)\n"
    idle += "for _ in range(64): threading.Thread(target=poll).start()\nstep()"
    places = cgroups.make("build"), cgroups.make("lxc.payload.save"), cgroups.make("lxc.payload.idle", cpus=0.5)
    for script, path in zip([build, save, idle], places):
        workload(script, prefix=cgroups.entering(path)).tell()
    found = changes_of(watch(hwtop.find()).take(40), cgroups)
    # Other programs on this machine may be real neighbours.
    assert [f["text"] for f in found if not re.search("a neighbour|other work", f["text"])] == []


@pytest.mark.full
def test_contention_names_affinity_and_a_pool_names_its_cpus(hwtop, cgroups, workload):
    first, *others = map(str, sorted(os.sched_getaffinity(0)))
    if not others:
        pytest.skip("needs two CPUs")
    place = cgroups.entering(cgroups.make("lxc.payload.pinned"))
    workload(POOL.format(8), prefix=[*place, "taskset", "-c", first]).tell()
    cause, effect = wait_for(watch(hwtop.find()), ("cpu_oversubscribed", "pinned"), ("cpu_contention", "pinned"))
    assert "8 threads compete for the 1 CPU that its affinity allows" in cause["text"]
    assert effect["explained_by"] == "cpu_oversubscribed"
    # The affinity is to blame only while another CPU is idle.
    assert re.search(f"its CPU affinity, which allows only CPU {first}|may use 1 CPU|neighbour", effect["text"])


@pytest.mark.full
def test_a_redacted_finding_about_a_program_keeps_its_sentence(hwtop, workload):
    pool = workload(POOL.format(8), prefix=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    pool.tell()
    stream = watch(hwtop.find(), "--redact", "-p", pool.pid)
    find = lambda sample: row(sample, "findings", kind="cpu_oversubscribed", pid=pool.pid)
    text = find(stream.until(find, 2 * PATIENCE))["text"]
    assert "threads compete for the 1 CPU that its affinity allows" in text


@pytest.mark.full
@pytest.mark.unsanitized
def test_cgroup_version_2_in_a_guest(binary, project, tmp_path):
    script = """
        cd /sys/fs/cgroup; echo +memory +io +cpu >cgroup.subtree_control; mkdir db search paused pool
        echo "$(cat /sys/block/nvme0n1/dev) wiops=5" >db/io.max; echo 12M >search/memory.max
        echo 10000 >pool/cpu.max
        sh -c 'echo $$ >db/cgroup.procs
            while :; do dd if=/dev/zero of=/dev/nvme0n1 bs=4k count=999 oflag=direct; done' 2>/dev/null &
        sh -c 'echo $$ >search/cgroup.procs; exec 3</dev/nvme0n1
            while :; do dd if=/dev/nvme0n1 of=/dev/null bs=64k count=240; done' 2>/dev/null &
        sh -c 'echo $$ >pool/cgroup.procs; for n in 1 2 3 4 5 6 7 8; do while :; do :; done & done' &
        sh -c 'echo $$ >paused/cgroup.procs; exec sleep 600' &
        sleep 1; echo 1 >paused/cgroup.freeze
        hwtop --config /dev/null --format json --tables finding_changes -n 25
    """
    output = run_in_guest(binary, script, project / "build/packages/unpacked", tmp_path)
    samples = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    found = {(f["kind"], f["subject"]): f["text"] for sample in samples for f in sample["finding_changes"]}
    assert "at its limit of 5 writes a second" in found["io_stalled", "/db"]
    assert "its memory limit of 12.0 MiB" in found["cache_thrashing", "/search"]
    assert "threads compete for a limit of 0.1 CPUs" in found["cpu_oversubscribed", "/pool"]
    assert found["container_paused", "/paused"] == "/paused is paused"
