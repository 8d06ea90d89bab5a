"""Real cgroups below a top of the test's own, in whichever version the machine has."""

import os
import tempfile
from pathlib import Path

from support.program import eventually

MOUNT = Path("/sys/fs/cgroup")
CONTROLLERS = ["cpu", "cpuacct", "memory", "pids", "blkio", "freezer", "unified"]
IS_V2 = (MOUNT / "cgroup.controllers").exists()


def removed(folder):
    try:
        folder.rmdir()
    except OSError:
        pass
    return not folder.exists()


class Cgroups:
    def __init__(self):
        found = {(MOUNT / name).resolve() for name in CONTROLLERS if (MOUNT / name).exists()}
        self.hierarchies = [MOUNT] if IS_V2 else sorted(found)
        self.top = "/hwtop-test-" + os.path.basename(tempfile.mktemp(prefix=""))

    def file(self, controller, path, name):
        return Path(f"{MOUNT}/{'' if IS_V2 else controller}{path}/{name}")

    def make(self, name, cpus=None, memory=None, tasks=None):
        path = f"{self.top}/{name}"
        for hierarchy in self.hierarchies:
            Path(f"{hierarchy}{path}").mkdir(parents=True, exist_ok=True)
        for above in reversed(Path(path).parents[:-1] if IS_V2 else []):
            self.file("", above, "cgroup.subtree_control").write_text("+cpu +memory +pids")
        if cpus:
            quota = self.file("cpu", path, "cpu.max" if IS_V2 else "cpu.cfs_quota_us")
            quota.write_text(str(int(cpus * 100_000)))
        if memory:
            self.file(
                "memory", path, "memory.max" if IS_V2 else "memory.limit_in_bytes"
            ).write_text(str(memory))
        if tasks:
            self.file("pids", path, "pids.max").write_text(str(tasks))
        return path

    def move(self, pid, path):
        for hierarchy in self.hierarchies:
            Path(f"{hierarchy}{path}/cgroup.procs").write_text(str(pid))

    def entering(self, path):
        """A prefix for a command that is to start there."""
        moves = "".join(
            f"echo $$ >{hierarchy}{path}/cgroup.procs; " for hierarchy in self.hierarchies
        )
        return ["sh", "-ec", moves + 'exec "$@"', "sh"]

    def remove(self, path):
        for hierarchy in [MOUNT] if IS_V2 else MOUNT.iterdir():
            for folder, _, _ in os.walk(f"{hierarchy}{path}", topdown=False):
                eventually(lambda: removed(Path(folder)))

    def close(self):
        self.remove(self.top)
