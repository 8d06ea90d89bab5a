#!/usr/bin/python3
"""The exporter's cost beside prometheus-node-exporter, alone and among 500 containers."""

import argparse
import gzip
import http.client
import os
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from fleet import Fleet
from harness import cpu_seconds, crowd, peak_rss

SCRAPE_SECONDS = 5
WARM_UP_SCRAPES = 3
CONTAINERS, EACH = 500, 4


class Exporter:
    def __init__(self, name: str, command: list[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        arguments = [word.replace("ADDRESS", f"127.0.0.1:{self.port}") for word in command]
        self.name, self.process = name, subprocess.Popen(arguments, stderr=subprocess.DEVNULL)
        self.times: list[float] = []
        self.body = b""

    def __enter__(self) -> "Exporter":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def scrape(self) -> None:
        """Compressed, as Prometheus asks for it."""
        started = time.monotonic()
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        self.body = connection.getresponse().read()
        self.times.append(time.monotonic() - started)
        connection.close()

    def series(self) -> list[bytes]:
        return [line for line in gzip.decompress(self.body).splitlines() if line[:1] != b"#"]


def scrape_all(exporters: list[Exporter], rounds: int) -> None:
    """In turns, so that they do not compete for a CPU."""
    start, step = time.monotonic(), SCRAPE_SECONDS / len(exporters)
    for turn in range(rounds * len(exporters)):
        time.sleep(max(0, start + (turn + 1) * step - time.monotonic()))
        exporters[turn % len(exporters)].scrape()


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def measure(title: str, hwtop: Path, seconds: int, containers: int) -> None:
    commands = {
        "node-exporter": ["prometheus-node-exporter", "--web.listen-address=ADDRESS"],
        "hwtop -d 5": [str(hwtop), "--serve", "ADDRESS", "-d", "5"],
        "hwtop -d 1": [str(hwtop), "--serve", "ADDRESS", "-d", "1"],
    }
    rounds = max(1, seconds // SCRAPE_SECONDS)
    with ExitStack() as stack:
        exporters = [stack.enter_context(Exporter(*entry)) for entry in commands.items()]
        scrape_all(exporters, WARM_UP_SCRAPES)
        before = [cpu_seconds(exporter.process.pid) for exporter in exporters]
        scrape_all(exporters, rounds)
        after = [cpu_seconds(exporter.process.pid) for exporter in exporters]
        rss = [peak_rss(exporter.process.pid) / 2**20 for exporter in exporters]
    cpu = [(end - start) * 60_000 / (rounds * SCRAPE_SECONDS) for start, end in zip(before, after)]
    named = sum(line.startswith(b"hwtop_cgroup_tasks") for line in exporters[1].series())
    assert named >= containers, f"only {named} cgroups were served"

    print(f"\n### {title}\n")
    row("exporter", "series", "CPU ms/min", "ratio", "peak RSS MiB", "ratio", "scrape ms, worst")
    print("|---" * 7 + "|")
    for exporter, used, size in zip(exporters, cpu, rss):
        times = [1000 * seconds for seconds in exporter.times[WARM_UP_SCRAPES:]]
        costs = [f"{used:.0f}", f"{used / cpu[0]:.2f}", f"{size:.1f}", f"{size / rss[0]:.2f}"]
        spread = f"{statistics.median(times):.1f}, {max(times):.1f}"
        row(exporter.name, f"{len(exporter.series()):,}", *costs, spread)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/")
    parser.add_argument("--seconds", type=int, default=60, help="to measure each case for")
    parser.add_argument("--only", choices=["alone", "containers"], help="one of the cases")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    if arguments.only != "containers":
        measure("Serving the machine as it is", build / "hwtop", arguments.seconds, 0)
    if arguments.only == "alone":
        return
    if os.geteuid() != 0:
        print("\nThe containers need root.")
        return
    processes = CONTAINERS * EACH
    shape = (processes, processes // 100, 1, 1)
    with Fleet() as fleet, crowd(build / "bench/crowd", shape, None) as pids:
        fleet.house(pids, EACH)
        title = f"Serving {CONTAINERS} containers, with {processes:,} processes, 1% active"
        measure(title, build / "hwtop", arguments.seconds, CONTAINERS)


if __name__ == "__main__":
    main()
