"""Memory and descriptors stay flat while processes, containers and Python jobs come and go.

HWTOP_SOAK_SECONDS lengthens the run; pytest's -s shows the figures as they come.
"""

import collections
import hashlib
import itertools
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.exporter import Exporter
from support.stacks import JOBS

SECONDS = float(os.environ.get("HWTOP_SOAK_SECONDS", 90))
ROUND_SECONDS = 0.25
CONTAINERS = 12
PARTS = 6
JOB_SECONDS = 15
# The rest of the machine is watched too, and busy processes keep their files open.
SPARE_KIB, SPARE_DESCRIPTORS = 1536, 40


class Churn:
    """Each round a container starts, one is killed, and programs of a new name come and go."""

    def __init__(self, cgroups, folder):
        self.cgroups, self.folder, self.running = cgroups, folder, collections.deque()

    def turn(self, number):
        identity = hashlib.sha256(str(number).encode()).hexdigest()
        program = self.folder / f"churn-{number}"
        program.symlink_to(shutil.which("dash") or "/bin/sh")
        path = self.cgroups.make(f"docker-{identity}.scope", cpus=0.5, memory=64 << 20)
        resident = subprocess.Popen([program, "-c", "read line"], stdin=subprocess.PIPE)
        self.running.append((resident, path))
        self.cgroups.move(resident.pid, path)
        subprocess.run([program, "-c", "(exit 1); (exit 2); exit 3"])
        program.unlink()
        if len(self.running) > CONTAINERS:
            self.end_oldest()

    def end_oldest(self):
        resident, path = self.running.popleft()
        resident.kill()
        resident.communicate()
        self.cgroups.remove(path)

    def close(self):
        while self.running:
            self.end_oldest()


class Jobs:
    """Two distributed jobs at a time: one that hangs, and a healthy one."""

    def __init__(self, build, folder):
        self.runtime, self.folder = build / "tests/standins/libruntime.so", folder
        self.scenarios = itertools.cycle(["read_next_shard", "healthy"])
        self.running, self.started, self.due = collections.deque(), 0, 0

    def turn(self):
        if time.monotonic() < self.due:
            return
        if len(self.running) == 2:
            self.end_oldest()
        self.started, self.due = self.started + 1, time.monotonic() + JOB_SECONDS / 2
        (folder := self.folder / f"job-{self.started}").mkdir()
        shutil.copy(self.runtime, folder)
        script = shutil.copy(JOBS / "ranks.py", folder / f"train-{self.started}.py")
        command = ["nice", sys.executable, script, next(self.scenarios), "2"]
        launcher = subprocess.Popen(command, cwd=folder, start_new_session=True)
        self.running.append((launcher, folder))

    def end_oldest(self):
        launcher, folder = self.running.popleft()
        os.killpg(launcher.pid, signal.SIGKILL)
        launcher.wait()
        shutil.rmtree(folder)

    def close(self):
        while self.running:
            self.end_oldest()


def holdings(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    number = lambda key: int(status.split(f"\n{key}:")[1].split()[0])
    return number("RssAnon"), len(os.listdir(f"/proc/{pid}/fd")), number("Threads")


@pytest.mark.full
@pytest.mark.unsanitized
def test_nothing_grows_while_recording_and_serving(cgroups, hwtop, build, cleanup, tmp_path):
    churn, jobs = cleanup(Churn(cgroups, tmp_path)), cleanup(Jobs(build, tmp_path))
    recording = ["--record", tmp_path / "soak.hwtop", "--max-size", "256K", "--keep", 2]
    exporter = cleanup(Exporter(hwtop.find(job_stalled="4s"), *recording, "-d", 0.5))
    started, rounds, parts = time.monotonic(), 0, []
    print("\n| until | anonymous RSS, KiB | descriptors | threads |\n|---|---|---|---|")
    for part in range(1, PARTS + 1):
        readings = []
        while not readings or time.monotonic() < started + SECONDS * part / PARTS:
            churn.turn(rounds := rounds + 1)
            jobs.turn()
            if rounds % 4 == 0:
                exporter.ok("/metrics", {"Accept-Encoding": "gzip"})
                exporter.ok(["/sample", "/health", "/"][rounds // 4 % 3])
            readings.append(holdings(exporter.process.pid))
            time.sleep(ROUND_SECONDS)
        parts.append([statistics.median_low(column) for column in zip(*readings)])
        print(f"| {SECONDS * part / PARTS:.0f} s | {' | '.join(map(str, parts[-1]))} |", flush=True)

    metrics = exporter.metrics()
    stops = sum(value for _, value in metrics.all("hwtop_events_total", kind="container_stop"))
    print(f"{jobs.started} jobs and {rounds} containers started, and hwtop saw {stops:.0f} stop")
    assert stops > (rounds - CONTAINERS) / 2
    ours = [l for l, _ in metrics.all("hwtop_cgroup_processes") if cgroups.top in l["cgroup"]]
    assert len(ours) < 3 * CONTAINERS

    # The first third is for buffers to reach their size. What leaks raises every later part, and
    # what else ran on the machine only some. Memory has one step at any time: hwtop reads the
    # kernel's symbols when a sample first finds a job's thread in the kernel.
    memory, descriptors, threads = zip(*parts)
    rises = sorted(later - earlier for earlier, later in zip(memory[1:], memory[2:]))
    assert sum(rises[:-1]) <= SPARE_KIB
    assert min(descriptors[-2:]) <= max(descriptors[1:3]) + SPARE_DESCRIPTORS
    assert min(threads[-2:]) <= max(threads[1:3]) + 1
    exporter.close()
    changes = hwtop.run("--replay", tmp_path, "--format", "json", "--tables", "finding_changes")
    assert b"is reading" in changes.stdout and b"read_next_shard" in changes.stdout
    assert hwtop.sample("--replay", tmp_path / "soak.hwtop")["system"]["containers"] > 0
