#!/usr/bin/python3
"""What tracing costs the traced, beside bpftrace, perf trace, strace and ltrace.

Each case is timed in turn in every round, and the median of the rounds is given. Run it as root, on
a quiet machine. A peer that is not installed is left out.
"""

import argparse
import contextlib
import os
import random
import select
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Monitor, cpu_seconds

SPELLS, SPELL_SECONDS = 50, 0.003
# What `syscalls` keeps: calls, errors and time, by process and call.
BPFTRACE = """
BEGIN { printf("attached\\n"); }
tracepoint:raw_syscalls:sys_enter /pid == PID/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
    @calls[pid, comm, args->id] = count();
    @time[pid, comm, args->id] = sum(nsecs - @start[tid]);
    if (args->ret < 0) { @errors[pid, comm, args->id] = count(); }
    delete(@start[tid]);
}
"""
# Two of the peers need tracefs, which is mounted only where they can see it.
MOUNTS = "mount -t debugfs d /sys/kernel/debug; mount -t tracefs t /sys/kernel/tracing"
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c", MOUNTS + '; exec "$@"', "sh"]

# By title: a command that starts the work, and one that traces it from the side.
Cases = dict[str, tuple[list[str], list[str]]]


class Work:
    """bench/traced, perhaps under a peer that starts it."""

    def __init__(self, command: list[str]) -> None:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, text=True)
        assert self.process.stdin and self.process.stdout
        self.orders, self.answers = self.process.stdin, self.process.stdout
        self.answers.readline()

    def close(self) -> None:
        self.process.communicate()

    def nanoseconds(self, verb: str, count: int) -> float:
        print(verb, count, file=self.orders, flush=True)
        return int(self.answers.readline()) / count

    def each(self, verb: str) -> float:
        """Nanoseconds for one. The best of many short spells is the least disturbed."""
        count = int(SPELL_SECONDS * 1e9 / min(self.nanoseconds(verb, 20) for _ in range(3))) + 20
        return min(self.nanoseconds(verb, count) for _ in range(SPELLS))

    def paused(self) -> float:
        """The share of a second's spinning that interrupts took."""
        print("pauses", 1000, file=self.orders, flush=True)
        share, _ = self.answers.readline(), self.answers.readline()
        return float(share)


@contextlib.contextmanager
def beside(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """A tracer, from its first output on."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        select.select([process.stdout], [], [], 20)
        time.sleep(0.1)
        if process.poll() is not None:
            raise RuntimeError(f"could not run {command}")
        yield process
        process.send_signal(signal.SIGINT)
        process.communicate()


class Bench:
    def __init__(self, build: Path) -> None:
        self.hwtop, self.program = str(build / "hwtop"), str(build / "bench/traced")

    def tracing(self, *options: str) -> list[str]:
        return [self.hwtop, "-b", "-d", "0.2", "--tables", "traces", "--trace", *options]

    def time(self, verb: str, under: list[str], tracer: list[str]) -> float:
        with contextlib.closing(Work([*under, self.program])) as work:
            if not tracer:
                return work.each(verb)
            with beside([word.replace("PID", str(work.process.pid)) for word in tracer]):
                return work.each(verb)

    def compare(self, verb: str, cases: Cases, rounds: int) -> None:
        """The first two cases are no tracer, and hwtop."""
        cases = {
            title: case
            for title, case in cases.items()
            if title.startswith(("none", "hwtop")) or shutil.which(title.split()[0])
        }
        times = [[self.time(verb, *case) for case in cases.values()] for _ in range(rounds)]
        medians = [float(statistics.median(column)) for column in zip(*times)]
        print(f"\n| {verb} under | ns each | added | times hwtop's |\n" + "|---" * 4 + "|")
        for title, each in zip(cases, medians):
            print(f"| {title} | {each:,.0f} | {each - medians[0]:,.0f} | {each / medians[1]:.2f} |")

    def profile(self, rounds: int) -> None:
        """The loss is too small to see in the time of some work, so the pauses are added up."""
        losses, own = [], []
        with contextlib.closing(Work([self.program])) as work:
            command = self.tracing("profile", "-p", str(work.process.pid), "-d", "1")
            for _ in range(rounds):
                alone = work.paused()
                with beside(command) as tracer:
                    used, start = cpu_seconds(tracer.pid), time.monotonic()
                    losses.append(work.paused() - alone)
                    own.append((cpu_seconds(tracer.pid) - used) / (time.monotonic() - start))
        print(
            f"\nprofile: the work loses {statistics.median(losses):.2%} "
            f"({min(losses):.2%} to {max(losses):.2%}), "
            f"and hwtop uses {statistics.median(own):.2%} of a CPU"
        )

    def first_figures(self) -> float:
        """Seconds from the key to a flame graph, at the default interval."""
        work = Work([self.program])
        with contextlib.closing(work), tempfile.TemporaryDirectory() as home:
            with Monitor([self.hwtop, "-p", str(work.process.pid)], Path(home), None) as monitor:
                print("split", 2500, file=work.orders, flush=True)
                monitor.run_for(1 + random.random() / 4)
                pressed = time.monotonic() - monitor.started
                os.write(monitor.master, b"x\x1bOB\r")  # x, Down, Enter
                monitor.run_for(1.5)
                shown = monitor.first_time(lambda lines: any("churn" in line for line in lines))
        return shown - pressed if shown else float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build with bench/traced")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--only", choices=["syscalls", "pthread", "profile"])
    arguments = parser.parse_args()
    bench, rounds = Bench(arguments.build.resolve()), arguments.rounds
    ltrace = ["ltrace", "-c"]
    cases: Cases

    if arguments.only in (None, "syscalls"):
        cases = {
            "none": ([], []),
            "hwtop": ([], bench.tracing("syscalls", "-p", "PID")),
            "hwtop, tracing another pid": ([], bench.tracing("syscalls", "-p", "1")),
            "hwtop, tracing another name": ([], bench.tracing("syscalls", "--name", "other")),
            "bpftrace": ([], [*WITH_TRACEFS, "bpftrace", "-q", "-B", "none", "-e", BPFTRACE]),
            "perf trace -s": ([*WITH_TRACEFS, "perf", "trace", "-s"], []),
            "strace -c": (["strace", "-c"], []),
            "ltrace -c": (ltrace, []),
        }
        bench.compare("calls", cases, rounds)
    if arguments.only in (None, "pthread"):
        cases = {
            "none": ([], []),
            "hwtop": ([], bench.tracing("pthread", "-p", "PID")),
            "ltrace -c": (ltrace, []),
        }
        bench.compare("locks", cases, rounds)
    if arguments.only in (None, "profile"):
        bench.profile(rounds)
        waits = [bench.first_figures() for _ in range(rounds)]
        median, longest = statistics.median(waits), max(waits)
        print(f"from the key to a flame graph: {median:.2f} s, at most {longest:.2f}")


if __name__ == "__main__":
    main()
