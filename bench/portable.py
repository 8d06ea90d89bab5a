#!/usr/bin/python3
"""The portable build's cost beside the release build's, with both running at the same time."""

import argparse
import contextlib
import statistics
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness import Monitor, cpu_seconds, crowd, peak_rss

PROJECT = Path(__file__).resolve().parent.parent
WARM_UP_SECONDS = 6


def unpack_portable(folder: Path) -> Path:
    path = subprocess.check_output([PROJECT / "scripts/dist"], text=True).strip()
    with tarfile.open(path) as archive:
        archive.extractall(folder)
    return next(folder.glob("*/bin/hwtop"))


def measure(programs: dict[str, Path], home: Path, seconds: float) -> dict[str, list[float]]:
    """For each program: CPU in ms/s, CPU in ms until it has warmed up, and peak RSS in MiB."""
    with contextlib.ExitStack() as stack:
        monitors = {
            name: stack.enter_context(Monitor([str(program)], home, None))
            for name, program in programs.items()
        }

        def cpu_after(duration: float) -> dict[str, float]:
            for _ in range(round(duration * 10)):
                for monitor in monitors.values():
                    monitor.run_for(0.1 / len(monitors))
            return {name: cpu_seconds(m.process.pid) * 1000 for name, m in monitors.items()}

        warm, end = cpu_after(WARM_UP_SECONDS), cpu_after(seconds)
        figures = {
            name: [(end[name] - warm[name]) / seconds, warm[name], peak_rss(m.process.pid) / 2**20]
            for name, m in monitors.items()
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/crowd")
    parser.add_argument("--processes", type=int, default=1000, help="of which 1%% are active")
    parser.add_argument("--rounds", type=int, default=6, help="the medians are shown")
    parser.add_argument("--seconds", type=float, default=10, help="measured, in each round")
    arguments = parser.parse_args()

    shape = (arguments.processes, arguments.processes // 100, 1, 1)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        programs = {"release": arguments.build / "hwtop", "portable": unpack_portable(home)}
        rounds = []
        with crowd(arguments.build / "bench/crowd", shape, None):
            for _ in range(arguments.rounds):
                rounds.append(measure(programs, home, arguments.seconds))
                # The second to start finds the kernel's caches warm, so they take turns.
                programs = dict(reversed(programs.items()))

    print(f"\n| build | CPU ms/s | CPU ms in the first {WARM_UP_SECONDS} s | peak RSS MiB |")
    print("|---" * 4 + "|")
    for name in ("release", "portable"):
        medians = map(statistics.median, zip(*(figures[name] for figures in rounds)))
        print(f"| {name} | " + " | ".join(f"{median:.1f}" for median in medians) + " |")


if __name__ == "__main__":
    main()
