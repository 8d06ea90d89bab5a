#!/usr/bin/python3
"""What counting costs hwtop, and what it costs two processes that do nothing but switch context.

Each case is measured between two spells with no hwtop at all, and the median of the rounds is given.
Run it as root, on a quiet machine. Where there is no PMU, the defaults open no counter.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import Monitor, cpu_seconds

SETTLE_SECONDS = 1.2
EVENTS = ["--counters", "context-switches,page-faults"]
LARGE_SERVER = 224


def cases(pids: str) -> dict[str, tuple[list[str], bytes]]:
    """The options and the keys of each."""
    copies = -(-LARGE_SERVER // (os.cpu_count() or 1))
    many = ",".join(f"software/config=2,config2={copy}/" for copy in range(copies))
    return {
        "the defaults": ([], b""),
        "the Counters tab": ([], b"7"),
        "two events, for the system": (EVENTS, b"1"),
        "and for both processes": ([*EVENTS, "-p", pids], b"1"),
        f"{LARGE_SERVER} groups to read": (["--counters", many], b"1"),
    }


class Players:
    def __init__(self, process: "subprocess.Popen[str]", seconds: float) -> None:
        assert process.stdin and process.stdout
        self.orders, self.answers, self.seconds = process.stdin, process.stdout, seconds
        self.pids = self.answers.readline().strip()

    def rate(self, monitor: Monitor | None = None) -> float:
        print(self.seconds, file=self.orders, flush=True)
        if monitor:
            monitor.run_for(self.seconds)
        return float(self.answers.readline())


def measure(players: Players, command: list[str], keys: bytes) -> tuple[float, float, float]:
    """Switches a second alone, the percentage that they lose, and hwtop's milliseconds a second."""
    before = players.rate()
    with tempfile.TemporaryDirectory() as home, Monitor(command, Path(home), None) as monitor:
        monitor.run_for(SETTLE_SECONDS / 3)
        os.write(monitor.master, keys)
        monitor.run_for(SETTLE_SECONDS)
        used = cpu_seconds(monitor.process.pid)
        beside = players.rate(monitor)
        used = cpu_seconds(monitor.process.pid) - used
    alone = (before + players.rate()) / 2
    return alone, 100 * (1 - beside / alone), 1000 * used / players.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build with bench/pingpong")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=2, help="of each spell")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    print("| hwtop with | switches/s alone | lost, % (range) | hwtop, CPU ms/s |")
    print("|---" * 4 + "|")
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [build / "bench/pingpong"], stdin=pipe, stdout=pipe, text=True
    ) as process:
        players = Players(process, arguments.seconds)
        for title, (options, keys) in cases(players.pids).items():
            command = [str(build / "hwtop"), *options]
            rounds = [measure(players, command, keys) for _ in range(arguments.rounds)]
            alone, lost, own = map(statistics.median, zip(*rounds))
            losses = sorted(loss for _, loss, _ in rounds)
            spread = f"{lost:.1f} ({losses[0]:.1f} to {losses[-1]:.1f})"
            print(f"| {title} | {alone:,.0f} | {spread} | {own:.1f} |", flush=True)


if __name__ == "__main__":
    main()
