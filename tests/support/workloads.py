"""Processes with known behaviour, and namespaces to keep them in."""

import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

from support.procfs import children
from support.program import PATIENCE, eventually

# A script calls step() to report that it is ready, and to wait for the test to say go.
PRELUDE = """
import ctypes, os, socket, subprocess, sys, threading, time
def step(word="ready"):
    print(word, flush=True)
    if not sys.stdin.readline():
        os._exit(0)
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
def write(path, size):
    with open(path, "wb") as file:
        file.write(b"x" * size)
        file.flush()
        os.fsync(file.fileno())
"""


def pending_signals(pid):
    """The signals that were sent to a process that blocks them."""
    status = Path(f"/proc/{pid}/status").read_text()
    assert re.search(r"State:\s+[RSD]", status), "it was stopped or killed"
    mask = int(re.search(r"ShdPnd:\s+(\w+)", status)[1], 16)
    return {number for number in range(1, 65) if mask >> number - 1 & 1}


class Workload:
    def __init__(self, script, prefix=(), **options):
        source = PRELUDE + textwrap.dedent(script) + "\nstep('done')"
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-c", source],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )
        self.pid = self.process.pid
        self.said = self.listen()

    def listen(self):
        line = self.process.stdout.readline()
        assert line, "the workload died"
        return line.strip()

    def tell(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def go(self):
        """Lets it run to its next step, and returns what it says there."""
        self.tell()
        return self.listen()

    def close(self):
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.communicate()


class Sandbox:
    """Pid, mount and network namespaces of its own. Everything inside ends with it."""

    def __init__(self):
        reaper = "import os, signal\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\nos.read(0, 1)"
        unshare = ["unshare", "--pid", "--net", "--mount-proc", "--kill-child"]
        self.process = subprocess.Popen(
            [*unshare, sys.executable, "-c", reaper], stdin=subprocess.PIPE
        )
        [self.init] = eventually(lambda: children(self.process.pid))
        eventually(lambda: b"unshare" not in Path(f"/proc/{self.init}/cmdline").read_bytes())
        self.prefix = ["nsenter", "--target", str(self.init), "--pid", "--mount", "--net"]
        self.sh("ip link set lo up")

    def sh(self, script, env=None):
        return subprocess.check_output(
            [*self.prefix, "sh", "-ec", script], text=True, env=env, timeout=3 * PATIENCE
        )

    def start(self, command, pid=None):
        """Starts a command in the background, with this pid if one is given."""
        detach = "</dev/null >/dev/null 2>&1 & echo $!"
        if pid is None:
            return int(self.sh(f"{command} {detach}"))
        # The kernel frees a pid a moment after it leaves /proc. So a child may get another pid,
        # and then it ends without running the command.
        attempt = f"""
            echo {pid - 1} >/proc/sys/kernel/ns_last_pid
            (read -r own _ </proc/self/stat; [ $own = {pid} ]; exec {command}) {detach}
        """
        eventually(lambda: int(self.sh(attempt)) == pid)
        return pid

    def end(self, pid):
        self.sh(f"kill -9 {pid}; while [ -e /proc/{pid} ]; do :; done")

    def close(self):
        self.process.communicate()
