#!/usr/bin/python3
"""Watching one job at 50 Hz among 1,000 other processes: the ticks kept, and hwtop's own CPU."""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import cpu_seconds, crowd

INTERVAL = 0.02
JOB = """
import sys, time
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    pass
"""


def watch(hwtop: Path, options: list[str], seconds: float) -> tuple[float, float, int]:
    """The share of a CPU that it used, the share of ticks kept, and the number missed."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(hwtop), "-d", str(INTERVAL), "--report", folder, *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=folder) as process:
            time.sleep(1)
            before = cpu_seconds(process.pid)
            time.sleep(seconds - 2)
            share = (cpu_seconds(process.pid) - before) / (seconds - 2)
            process.communicate()
        with next(Path(folder).glob("samples_*.csv")).open() as file:
            intervals = [float(row["interval_seconds"]) for row in csv.DictReader(file)]
    due = round(sum(intervals) / INTERVAL)
    return share, len(intervals) / due, due - len(intervals)


def top_at_50_hz(seconds: float) -> float:
    command = ["top", "-b", "-d", str(INTERVAL)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        time.sleep(seconds)
        share = cpu_seconds(process.pid) / seconds
        process.kill()
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/crowd")
    parser.add_argument("--seconds", type=float, default=20, help="of each case")
    arguments = parser.parse_args()
    hwtop, seconds = arguments.build.resolve() / "hwtop", arguments.seconds
    job = [sys.executable, "-c", JOB, str(seconds)]

    with crowd(arguments.build / "bench/crowd", (1_000, 10, 1, 1), None):
        top = top_at_50_hz(3)
        results = {
            "a command": watch(hwtop, ["--", *job], seconds),
            "a command, recorded": watch(hwtop, ["--record", "log", "--", *job], seconds),
        }
        with subprocess.Popen(job) as spinner:
            options = ["-p", str(spinner.pid), "--duration", str(seconds)]
            results["a process"] = watch(hwtop, options, seconds)
    print("\n### One job at 50 Hz, among 1,000 processes\n")
    print("| watching | % of a CPU | top -b at that interval | ticks kept | missed |")
    print("|---" * 5 + "|")
    for name, (share, kept, missed) in results.items():
        print(f"| {name} | {100 * share:.2f} | {top / share:.0f}× | {100 * kept:.2f}% | {missed} |")


if __name__ == "__main__":
    main()
