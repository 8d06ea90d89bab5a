#!/usr/bin/python3
"""The live screen's cost beside top, htop, btop and atop, each at 1 Hz over the same crowd."""

import argparse
import os
import re
import shutil
import statistics
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from fleet import Fleet
from harness import ORDINARY_USER, Monitor, crowd, cpu_seconds, peak_rss

PEERS = {
    "top": ["top", "-d", "1"],
    "htop": ["htop", "-d", "10"],
    "btop": ["btop"],
    "atop": ["atop", "1"],
}
# Processes, how many are active, threads in each, and how many of those are active.
CASES = {
    "10k": ("10,000 processes, 1% active", (10_000, 100, 1, 1)),
    "1k": ("1,000 processes, 1% active", (1_000, 10, 1, 1)),
    "busy": ("1,000 processes, all active", (1_000, 1_000, 1, 1)),
    "threads": ("100 processes of 100 threads, all active", (100, 100, 100, 100)),
    "containers": ("500 containers of 4 processes, 5% active", (2_000, 25, 1, 1)),
}
WARM_UP_SECONDS = 6


@dataclass
class Result:
    cpu: float
    rss: int
    start_up_cpu: float
    first_frame: float | None
    first_rates: float | None
    repaints: list[float] = field(default_factory=list)


def shows_processes(lines: list[str]) -> bool:
    return (
        sum(bool(re.search(r"\b\d+ .*\b(root|nobody)\b|\d+ .*crowd", line)) for line in lines) >= 5
    )


def shows_rates(lines: list[str]) -> bool:
    return any(re.search(r" [RSDI] +\d+\.\d .*crowd", line) for line in lines)


def measure(command: list[str], home: Path, user: int | None, seconds: float) -> Result:
    with Monitor(command, home, user) as monitor:
        monitor.run_for(WARM_UP_SECONDS)
        start_up = cpu_seconds(monitor.process.pid)
        cpu = monitor.cpu_per_second(seconds)
        result = Result(cpu, peak_rss(monitor.process.pid), start_up, None, None)
        name = Path(command[0]).name
        if name in ("hwtop", "htop"):
            del monitor.chunks[200:]
            result.first_frame = monitor.first_time(shows_processes)
            result.first_rates = monitor.first_time(shows_rates)
            result.repaints = [monitor.repaint_time(key) for key in (b"M", b"P") * 6]
        return result


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1000:.1f}"


def report(title: str, results: dict[str, Result]) -> None:
    ours = results["hwtop"]
    print(f"\n### {title}\n")
    print("| monitor | CPU ms/s | times hwtop's | CPU ms in the first 6 s | peak RSS MiB ", end="")
    print("| first frame ms | first rates ms | key to repaint ms, median and worst |")
    print("|---" * 8 + "|")
    for name, result in results.items():
        repaint = ""
        if result.repaints:
            repaint = ", ".join(
                map(milliseconds, (statistics.median(result.repaints), max(result.repaints)))
            )
        cells = [
            name,
            milliseconds(result.cpu),
            f"{result.cpu / ours.cpu:.1f}",
            f"{result.start_up_cpu * 1000:.0f}",
            f"{result.rss / 2**20:.1f}",
            milliseconds(result.first_frame),
            milliseconds(result.first_rates),
            repaint,
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


def make_home(scratch: Path, user: int | None) -> Path:
    home = Path(tempfile.mkdtemp(dir=scratch))
    (home / ".config/btop").mkdir(parents=True)
    (home / ".config/btop/btop.conf").write_text("update_ms = 1000\n")
    if user is not None:
        for path in [home, *home.rglob("*")]:
            os.chown(path, user, user)
    return home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/crowd")
    parser.add_argument("--cases", default=",".join(CASES), help="default: %(default)s")
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
    parser.add_argument("--users", default="root,user", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=10, help="measured, for each monitor")
    arguments = parser.parse_args()

    is_root = os.geteuid() == 0
    users = [who for who in arguments.users.split(",") if is_root or who != "root"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        scratch.chmod(0o755)
        hwtop = shutil.copy(arguments.build / "hwtop", scratch)
        program = Path(shutil.copy(arguments.build / "bench/crowd", scratch))
        commands = {"hwtop": [hwtop], **{p: PEERS[p] for p in arguments.peers.split(",") if p}}
        for case in arguments.cases.split(","):
            title, shape = CASES[case]
            for who in users:
                user = ORDINARY_USER if is_root and who == "user" else None
                if case == "containers" and not is_root:
                    print(f"\n{title}: skipped, since making cgroups needs root")
                    continue
                with Fleet() as fleet, crowd(program, shape, user) as pids:
                    if case == "containers":
                        fleet.house(pids, 4)
                    results = {
                        name: measure(command, make_home(scratch, user), user, arguments.seconds)
                        for name, command in commands.items()
                    }
                report(f"{title}, as {'root' if who == 'root' else 'an ordinary user'}", results)


if __name__ == "__main__":
    main()
