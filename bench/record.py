#!/usr/bin/python3
"""The recorder's size and cost beside atop -w, and the time to open and seek in a day's log."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Monitor, cpu_seconds, crowd, peak_rss

SHAPE = (10_000, 100, 1, 1)
SHORT_RUN = 30
WARM_UP_SECONDS = 6
SEEKS = 40


@contextmanager
def recorders(hwtop: Path, ours: Path, theirs: Path, samples: int) -> Iterator[tuple[int, int]]:
    """Both at 1 Hz over the same crowd at the same time. Gives their pids, and waits for the end."""
    quiet = {**os.environ, "ATOPACCT": ""}
    count = str(samples)
    with subprocess.Popen([hwtop, "--record", ours, "--headless", "-n", count]) as first:
        with subprocess.Popen(["atop", "-w", theirs, "1", count], env=quiet) as second:
            yield first.pid, second.pid
    assert first.returncode == second.returncode == 0


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def compare(label: str, ours: float, theirs: float, digits: int = 0) -> None:
    row(label, f"{ours:,.{digits}f}", f"{theirs:,.{digits}f}", f"1/{theirs / ours:.1f}")


def record(hwtop: Path, scratch: Path, samples: int) -> Path:
    ours, theirs = scratch / f"{samples}.hwtop", scratch / f"{samples}.atop"
    with recorders(hwtop, ours, theirs, samples) as pids:
        time.sleep(WARM_UP_SECONDS)
        before, seconds = [cpu_seconds(pid) for pid in pids], samples - WARM_UP_SECONDS - 3
        time.sleep(seconds)
        cpu = [(cpu_seconds(pid) - start) / seconds * 1000 for pid, start in zip(pids, before)]
        rss = [peak_rss(pid) / 2**20 for pid in pids]
    sizes = [path.stat().st_size / samples for path in (ours, theirs)]
    compare(f"bytes a sample, over {samples}", sizes[0], sizes[1])
    compare(f"CPU ms/s, over {seconds} s", cpu[0], cpu[1], 1)
    compare("peak RSS MiB", rss[0], rss[1], 1)
    return ours


def replay(build: Path, scratch: Path, source: Path, hours: int) -> None:
    log, hwtop = scratch / f"{hours}h.hwtop", str(build / "hwtop")
    subprocess.run([build / "bench/lengthen", source, log, str(hours * 3600)], check=True)
    info = json.loads(subprocess.check_output([hwtop, "--replay", log, "--info", "--format=json"]))
    assert info["samples"] == hours * 3600
    chance = random.Random(hours)
    with Monitor([hwtop, "--replay", str(log)], scratch, None) as monitor:
        monitor.run_for(1)
        opened = monitor.first_time(lambda lines: any("crowd" in line for line in lines))
        assert opened
        monitor.repaint_time(b"1")  # from the summary, which is still being read, to the overview
        seeks, steps, here = [], [], 0
        for _ in range(SEEKS):
            there = chance.randrange(hours * 3600)
            os.write(monitor.master, f"g{there - here:+}".encode())
            monitor.run_for(0.05)
            seeks.append(monitor.repaint_time(b"\r"))
            steps.append(monitor.repaint_time(b"["))
            here = max(there - 1, 0)
        rss = peak_rss(monitor.process.pid) / 2**20
    spread = [f"{statistics.median(t) * 1000:.0f}, {max(t) * 1000:.0f}" for t in (seeks, steps)]
    size = f"{log.stat().st_size / 2**20:.0f}"
    row(f"{hours} h", size, f"{opened * 1000:.0f}", *spread, f"{rss:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/")
    parser.add_argument("--minutes", type=int, default=10, help="of the long run; 0 for none")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    with tempfile.TemporaryDirectory(dir=build) as folder:
        scratch = Path(folder)
        print("\n### Recording 10,000 processes, 1% active\n")
        row("figure", "hwtop", "atop -w", "ratio")
        print("|---" * 4 + "|")
        with crowd(build / "bench/crowd", SHAPE, None):
            source = record(build / "hwtop", scratch, SHORT_RUN)
            if arguments.minutes:
                source = record(build / "hwtop", scratch, arguments.minutes * 60)

        print("\n### Replaying them, repeated\n")
        worst = "ms, median and worst"
        row("log", "MiB", "first frame ms", f"seek {worst}", f"step back {worst}", "peak RSS MiB")
        print("|---" * 6 + "|")
        for hours in (1, 24):
            replay(build, scratch, source, hours)


if __name__ == "__main__":
    main()
