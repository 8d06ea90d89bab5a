#!/usr/bin/python3
"""The time and memory of --summary and --every on long recordings, beside atopsar."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from harness import crowd
from record import recorders, row

SAMPLES = 60
HOUR = 3600
TRIES = 3
# Each is only a part of a summary: the CPUs over an hour, and each sample's top three processes.
ATOPSAR_REPORTS = [f"-c -R {HOUR}", "-O"]


def cost(scratch: Path, *command: object, tries: int = TRIES) -> tuple[float, float]:
    """The least CPU seconds of several runs, and that run's peak RSS in MiB."""
    figures, runs = scratch / "time", []
    timed = ["time", "--format=%U %S %M", f"--output={figures}", *map(str, command)]
    for _ in range(tries):
        subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
        user, system, kibibytes = map(float, figures.read_text().split())
        runs.append((user + system, kibibytes / 1024))
    return min(runs)


def measure(build: Path, scratch: Path, active: int) -> None:
    hwtop, short, theirs = build / "hwtop", scratch / "short.hwtop", scratch / "short.atop"
    with crowd(build / "bench/crowd", (1000, active, 1, 1), None):
        with recorders(hwtop, short, theirs, SAMPLES):
            pass
    # A recorder's first samples fill in its tables. Repeating those would not be a steady machine.
    steady = scratch / "steady.hwtop"
    subprocess.run([hwtop, "--replay", short, "--from", "+10s", "--record", steady], check=True)
    logs = {hours: scratch / f"{hours}h.hwtop" for hours in (1, 24)}
    for hours, log in logs.items():
        subprocess.run([build / "bench/lengthen", steady, log, str(hours * HOUR)], check=True)
    answer = subprocess.check_output([hwtop, "--replay", logs[24], "--summary", "--format=json"])
    assert json.loads(answer)["samples"] == 24 * HOUR
    with open(scratch / "1h.atop", "wb") as file:
        subprocess.run(["atopcat", *[theirs] * (HOUR // SAMPLES)], stdout=file, check=True)

    print(f"\n### 1,000 processes at 1 Hz, {active / 10:g}% active\n")
    row("command", "1 hour, CPU s", "peak RSS MiB", "24 hours, CPU s", "peak RSS MiB")
    print("|---" * 5 + "|")
    for options in ["--summary", "--summary --by process", "--every 10m"]:
        costs = [cost(scratch, hwtop, "--replay", log, *options.split()) for log in logs.values()]
        row(f"`hwtop {options}`", *(f"{seconds:.2f} | {rss:.1f}" for seconds, rss in costs))
    for report in ATOPSAR_REPORTS:
        seconds, rss = cost(scratch, "atopsar", "-r", file.name, *report.split(), tries=1)
        row(f"`atopsar {report}`", f"{seconds:.2f}", f"{rss:.1f}", "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/")
    parser.add_argument("--active", type=int, default=10, help="of the 1,000 processes")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory(dir=build) as folder:
        measure(build, Path(folder), arguments.active)


if __name__ == "__main__":
    main()
