#!/usr/bin/python3
"""The live screen's cost beside top, htop, btop and atop, each at 1 Hz over the same crowd."""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fleet import Fleet
from harness import (
    ORDINARY_USER,
    Monitor,
    cpu_seconds_of,
    crowd,
    family_cpu_seconds,
    kernel_threads,
    make_home,
    peak_rss,
    print_table,
    programs_for_all_users,
    status_bytes,
)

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
DEFAULT_CASES = "10k,busy,threads"
START_UP_CASE = "10k"  # This one also measures the start-up, and keys.
WITHOUT_REWIND = "hwtop --rewind 0"  # for its memory, in that same case
START_UP_SECONDS, WARM_UP_SECONDS = 6, 3


@dataclass
class Result:
    cpu: float = 0
    others_cpu: float = 0
    rss: int = 0
    anonymous_rss: int = 0
    peak_rss: int = 0
    start_up_cpu: float | None = None
    first_frame: float | None = None
    first_rates: float | None = None
    repaints: list[float] = field(default_factory=list)


def shows_processes(lines: list[str]) -> bool:
    return (
        sum(bool(re.search(r"\b\d+ .*\b(root|nobody)\b|\d+ .*crowd", line)) for line in lines) >= 5
    )


def shows_rates(lines: list[str]) -> bool:
    return any(re.search(r" [RSDI] +\d+\.\d .*crowd", line) for line in lines)


def others_cpu_during(wait: Callable[[], object], members: list[int]) -> float:
    """The CPU time for each second of the crowd and the kernel's threads."""
    others = members + kernel_threads()
    began, before = time.monotonic(), cpu_seconds_of(others)
    wait()
    ended, after = time.monotonic(), cpu_seconds_of(before)
    return sum(after[pid] - before[pid] for pid in after) / (ended - began)


def measure(monitor: Monitor, members: list[int], seconds: float, with_start_up: bool) -> Result:
    result, pid = Result(), monitor.process.pid
    monitor.run_for(START_UP_SECONDS if with_start_up else WARM_UP_SECONDS)
    if with_start_up:
        result.start_up_cpu = family_cpu_seconds(pid)

    def watch() -> None:
        result.cpu = monitor.cpu_per_second(seconds)

    result.others_cpu = others_cpu_during(watch, members)
    result.rss, result.peak_rss = status_bytes(pid, "VmRSS:"), peak_rss(pid)
    result.anonymous_rss = status_bytes(pid, "RssAnon:")
    if with_start_up and Path(f"/proc/{pid}/comm").read_text() in ("hwtop\n", "htop\n"):
        del monitor.chunks[200:]
        result.first_frame = monitor.first_time(shows_processes)
        result.first_rates = monitor.first_time(shows_rates)
        result.repaints = [monitor.repaint_time(key) for key in (b"M", b"P") * 4]
    return result


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1000:.1f}"


def report(title: str, results: dict[str, Result], unwatched_cpu: float) -> None:
    ours = results["hwtop"]
    header = ["monitor", "CPU ms/s", "times hwtop's", "others' extra CPU ms/s"]
    header += ["RSS MiB, anonymous, peak"]
    if ours.start_up_cpu:
        header += ["CPU ms in the first 6 s", "first frame ms", "first rates ms"]
        header += ["key to repaint ms, median and worst"]
    rows = []
    for name, result in results.items():
        repaints = result.repaints and [statistics.median(result.repaints), max(result.repaints)]
        cells = [
            name,
            milliseconds(result.cpu),
            f"{result.cpu / ours.cpu:.1f}",
            f"{(result.others_cpu - unwatched_cpu) * 1000:+.1f}",
            ", ".join(f"{n / 2**20:.1f}" for n in (result.rss, result.anonymous_rss, result.peak_rss)),
            *map(milliseconds, (result.start_up_cpu, result.first_frame, result.first_rates)),
            ", ".join(map(milliseconds, repaints)),
        ]
        rows.append(cells[: len(header)])
    print_table(title, header, rows)


def run_case(case: str, scratch: Path, arguments: argparse.Namespace) -> None:
    title, shape = CASES[case]
    is_root = os.geteuid() == 0
    if case == "containers" and not is_root:
        print(f"\n{title}: skipped, since making cgroups needs root")
        return
    owner = ORDINARY_USER if is_root else None
    peers = [peer for peer in arguments.peers.split(",") if peer]
    with Fleet() as fleet, crowd(scratch / "crowd", shape, owner) as pids:
        if case == "containers":
            fleet.house(pids, 4)
        unwatched_cpu = others_cpu_during(lambda: time.sleep(4), pids)
        for who in (who for who in arguments.users.split(",") if is_root or who != "root"):
            user, results = None if who == "root" else owner, {}
            for name in "hwtop", *[WITHOUT_REWIND] * (case == START_UP_CASE), *peers:
                command = PEERS.get(name, [str(scratch / "hwtop"), *name.split()[1:]])
                with Monitor(command, make_home(scratch, user), user) as monitor:
                    results[name] = measure(monitor, pids, arguments.seconds, case == START_UP_CASE)
            as_whom = "root" if who == "root" else "an ordinary user"
            report(f"{title}, as {as_whom}", results, unwatched_cpu)
            # To save time, the next user runs only the two cheapest peers.
            peers = sorted(peers, key=lambda peer: results[peer].cpu)[:2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/crowd")
    parser.add_argument(
        "--cases", default=DEFAULT_CASES, help=f"of {', '.join(CASES)}; default: %(default)s"
    )
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
    parser.add_argument("--users", default="root,user", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=8, help="measured, for each monitor")
    arguments = parser.parse_args()
    with programs_for_all_users(arguments.build) as scratch:
        for case in arguments.cases.split(","):
            run_case(case, scratch, arguments)


if __name__ == "__main__":
    main()
