"""Running a monitor on a pty beside a crowd, and measuring it."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyte

COLUMNS, LINES = 160, 48
ORDINARY_USER = 65534


def cpu_seconds(pid: int) -> float:
    """User and kernel time of all the process's threads, those that have ended too."""
    return time.clock_gettime((~pid << 3) | 2)


def peak_rss(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


@contextlib.contextmanager
def crowd(program: Path, shape: tuple[int, int, int, int], user: int | None) -> Iterator[list[int]]:
    command = [str(program), *map(str, shape)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, user=user, group=user
    ) as process:
        assert process.stdout
        *pids, word = process.stdout.readline().split()
        if word != "ready":
            raise RuntimeError("the crowd could not be made; see ulimit -u and kernel.pid_max")
        time.sleep(1)
        yield [int(pid) for pid in pids]


class Monitor:
    """A program on a pty of its own, with everything that it has written and when."""

    def __init__(self, command: list[str], home: Path, user: int | None) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, COLUMNS, 0, 0))
        # An empty ATOPACCT keeps atop from switching process accounting on.
        environment = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "ATOPACCT": ""}
        environment["HWTOP_TEST_PID"] = str(os.getpid())  # It reads no stacks of others' jobs.
        self.chunks: list[tuple[float, bytes]] = []
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**environment, "HOME": str(home), "PATH": os.environ["PATH"]},
            user=user,
            group=user,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        os.close(self.master)

    def run_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self.master], [], [], left)[0]:
                self.chunks.append((time.monotonic(), os.read(self.master, 1 << 16)))

    def cpu_per_second(self, seconds: float) -> float:
        before = cpu_seconds(self.process.pid)
        self.run_for(seconds)
        return (cpu_seconds(self.process.pid) - before) / seconds

    def first_time(self, shows: Callable[[list[str]], bool]) -> float | None:
        """Seconds from the start until the screen first satisfied `shows`."""
        screen = pyte.Screen(COLUMNS, LINES)
        stream = pyte.ByteStream(screen)
        for when, chunk in self.chunks:
            stream.feed(chunk)
            if shows(screen.display):
                return when - self.started
        return None

    def repaint_time(self, key: bytes) -> float:
        """From the key to the end of the output that follows it without a pause."""
        self.chunks.clear()
        pressed = time.monotonic()
        os.write(self.master, key)
        while not self.chunks and time.monotonic() < pressed + 3:
            self.run_for(0.05)
        self.run_for(0.17)
        times = [when for when, _ in self.chunks] or [pressed + 3]
        last = times[0]
        for when in times:
            if when - last < 0.005:
                last = when
        return last - pressed
