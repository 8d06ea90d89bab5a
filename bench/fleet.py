"""Containers for a crowd: real cgroups, named and laid out as Docker's are."""

import ctypes
import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
CONTROLLERS = ["cpu", "cpuacct", "memory", "pids", "blkio", "unified", "systemd"]
DOCKER = Path("/var/lib")
CLONE_NEWNS = 0x20000


def hierarchies() -> list[Path]:
    if (CGROUPS / "cgroup.controllers").exists():
        return [CGROUPS]
    return sorted({(CGROUPS / name).resolve() for name in CONTROLLERS if (CGROUPS / name).exists()})


class Fleet:
    """Docker's files are laid over /var/lib in a mount namespace of this process's own."""

    def __init__(self) -> None:
        self.made: list[Path] = []
        self.mounted = False

    def __enter__(self) -> "Fleet":
        return self

    def make(self, folder: Path) -> Path:
        folder.mkdir()
        self.made.append(folder)
        return folder

    def house(self, pids: list[int], each: int) -> None:
        if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
            raise OSError("cannot make a mount namespace")
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "fleet", DOCKER], check=True)
        self.mounted = True
        (DOCKER / "docker").mkdir(mode=0o700)

        tops = [self.make(hierarchy / f"hwtop-bench-{os.getpid()}") for hierarchy in hierarchies()]
        if tops[0].parent == CGROUPS:
            available = (tops[0] / "cgroup.controllers").read_text().split()
            (tops[0] / "cgroup.subtree_control").write_text(" ".join(f"+{c}" for c in available))
        for first in range(0, len(pids), each):
            identity = hashlib.sha256(str(first).encode()).hexdigest()
            config = DOCKER / f"docker/containers/{identity}/config.v2.json"
            config.parent.mkdir(parents=True)
            config.write_text(json.dumps({"Name": f"/job-{first}", "Config": {"Image": "job:1"}}))
            for top in tops:
                procs = self.make(top / f"docker-{identity}.scope") / "cgroup.procs"
                for pid in pids[first : first + each]:
                    procs.write_text(str(pid))
        time.sleep(5)

    def __exit__(self, *_: object) -> None:
        for folder in reversed(self.made):
            folder.rmdir()
        if self.mounted:
            subprocess.run(["umount", DOCKER], check=True)
