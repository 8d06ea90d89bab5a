"""Running a monitor on a pty beside a crowd, and measuring it."""

import contextlib
import fcntl
import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pyte

COLUMNS, LINES = 160, 48
ORDINARY_USER = 65534


def cpu_seconds(pid: int) -> float:
    """User and kernel time of all the process's threads, those that have ended too."""
    return time.clock_gettime((~pid << 3) | 2)


def children(pid: int) -> list[int]:
    found: list[int] = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            found += map(int, (task / "children").read_text().split())
    return found


def family_cpu_seconds(pid: int) -> float:
    """The same, with that of its descendants, living or reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    total = cpu_seconds(pid) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    for child in children(pid):
        with contextlib.suppress(OSError):
            total += family_cpu_seconds(child)
    return total


def kernel_threads() -> list[int]:
    return children(2)


def cpu_seconds_of(pids: Iterable[int]) -> dict[int, float]:
    """For those that still exist."""
    found = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            found[pid] = cpu_seconds(pid)
    return found


def status_bytes(pid: int, key: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(key)[1].split()[0]) * 1024


def peak_rss(pid: int) -> int:
    return status_bytes(pid, "VmHWM:")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


@contextlib.contextmanager
def crowd(
    program: Path, shape: Sequence[int], user: int | None, own_network: bool = False
) -> Iterator[list[int]]:
    """`shape` has the arguments of crowd.c. A network of its own needs root."""
    command = [str(program), *map(str, shape)]
    if user is not None:
        command = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *command]
    if own_network:
        command = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh", *command]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        *pids, word = process.stdout.readline().split()
        if word != "ready":
            raise RuntimeError("the crowd could not be made; see ulimit -u and kernel.pid_max")
        if not own_network:
            time.sleep(1)
        yield [int(pid) for pid in pids]


def make_home(scratch: Path, user: int | None) -> Path:
    home = Path(tempfile.mkdtemp(dir=scratch))
    (home / ".config/btop").mkdir(parents=True)
    (home / ".config/btop/btop.conf").write_text("update_ms = 1000\n")
    if user is not None:
        for path in [home, *home.rglob("*")]:
            os.chown(path, user, user)
    return home


@contextlib.contextmanager
def programs_for_all_users(build: Path) -> Iterator[Path]:
    """A folder with copies of hwtop and crowd."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for program in "hwtop", "bench/crowd":
            shutil.copy(build / program, folder)
        yield Path(folder)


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
        before = family_cpu_seconds(self.process.pid)
        self.run_for(seconds)
        return (family_cpu_seconds(self.process.pid) - before) / seconds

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
