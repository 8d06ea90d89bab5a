#!/usr/bin/python3
"""The cost of --hosts: the viewer's CPU time, memory and keys, and the bytes that a host sends.

It needs root, for the namespaces of a real sshd. One crowd stands for every host: each name gets a
connection and an hwtop of its own, which samples that crowd and eight made-up cards.
"""

import argparse
import contextlib
import os
import random
import statistics
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

from accelerators import CASES, make_root
from harness import Monitor, children, cpu_seconds, peak_rss

PROJECT = Path(__file__).resolve().parent.parent
sys.path.append(str(PROJECT / "tests"))

from support.ssh import Network  # noqa: E402

WARM_UP_SECONDS = 12
UP, DOWN, HOME, ENTER, ESCAPE = b"\x1bOA", b"\x1bOB", b"\x1bOH", b"\r", b"\x1b"
# Each rank has four loader workers. All of them run many times a second.
RANK = """import multiprocessing, time
def work():
    while True:
        time.sleep(0.05), sum(range(20000))
multiprocessing.set_start_method("fork")
for _ in range(4):
    multiprocessing.Process(target=work).start()
work()
"""
CHANGING = {
    "gpu_busy_percent": 100,
    "mem_info_vram_used": 1 << 34,
    "hwmon/hwmon0/temp2_input": 90000,
    "hwmon/hwmon0/power1_average": 350000000,
    "hwmon/hwmon0/freq1_input": 2000000000,
}


def keep_cards_changing(devices: Path, stop: threading.Event) -> None:
    """Values that stay the same would cost no bytes."""
    while not stop.wait(0.5):
        for card in devices.iterdir():
            for name, most in CHANGING.items():
                (card / "draft").write_text(f"{random.randrange(most // 2, most)}\n")
                (card / "draft").rename(card / name)


def pss(pid: int) -> int:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024


def measure(monitor: Monitor, node: SimpleNamespace, seconds: float, keys: list[bytes]) -> list[float]:
    pid = monitor.process.pid
    clients = children(pid)
    sent, clients_cpu = node.sent_bytes(), sum(map(cpu_seconds, clients))
    own = monitor.cpu_per_second(seconds)
    sent, clients_cpu = node.sent_bytes() - sent, sum(map(cpu_seconds, clients)) - clients_cpu
    if children(pid) != clients:
        raise RuntimeError("a connection was lost")
    times = [1000 * monitor.repaint_time(key) for key in keys]
    return [
        100 * own,
        peak_rss(pid) / 2**20,
        statistics.median(times),
        max(times),
        100 * clients_cpu / seconds,
        sum(map(pss, clients)) / 2**20,
        sent / seconds / 1000,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build with bench/crowd")
    parser.add_argument("--hosts", type=int, default=32, help="default: %(default)s")
    parser.add_argument("--processes", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=15, help="measured, for each case")
    parser.add_argument("--ranks", type=int, default=0, help="of a Python job; use few hosts")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    hwtop = SimpleNamespace(
        binary=str(build / "hwtop"), launch=lambda _: ([], {"XDG_CONFIG_HOME": ""})
    )

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        network = stack.enter_context(contextlib.closing(Network(PROJECT, hwtop, folder))).boot()
        node = network.add("node")
        for number in range(1, arguments.hosts + 1):
            network.name(f"node{number}", node.address)
        make_root(folder / "cards", list(CASES.values())[-1], [0] * 8)
        devices, stop = folder / "cards/sys/bus/pci/devices", threading.Event()
        node.sh(f"mount --bind {devices} /sys/bus/pci/devices")
        changer = threading.Thread(target=keep_cards_changing, args=(devices, stop))
        changer.start()
        stack.callback(changer.join)
        stack.callback(stop.set)
        shape = f"{arguments.processes} {arguments.processes // 100} 1 1"
        node.start(f"sh -c 'sleep infinity | {build}/bench/crowd {shape}'")
        (folder / "train.py").write_text(RANK)
        variables = f"WORLD_SIZE={arguments.ranks} MASTER_ADDR=node MASTER_PORT=1"
        ranks = [f"RANK={i} {variables} python3 train.py &" for i in range(arguments.ranks)]
        node.start(f"sh -c 'cd {folder}; {' '.join(ranks)} wait'")

        command = [*network.prefix, hwtop.binary, "--hosts", f"node[1-{arguments.hosts}]"]
        monitor = stack.enter_context(Monitor(command, folder, None))
        monitor.run_for(WARM_UP_SECONDS)
        print(
            "| page | CPU % | peak RSS, MiB | key, median ms | worst ms "
            "| all ssh clients: CPU % | PSS, MiB | from all hosts, KB/s |"
        )
        print("|---" * 8 + "|")
        visits = [ESCAPE, b"1", *[ENTER, b"", b"", b"", ESCAPE, DOWN] * arguments.hosts, HOME]
        pages: dict[str, list[bytes]] = {
            "Hosts": [],
            "Cards": [b"2"],
            "one host's Overview": [ENTER],
            "Hosts, after each host was open": visits,
        }
        for title, keys in pages.items():
            for key in keys:
                os.write(monitor.master, key)
                monitor.run_for(0.3)
            monitor.run_for(2)
            figures = measure(monitor, node, arguments.seconds, [DOWN, UP] * 6)
            print(f"| {title} | " + " | ".join(f"{x:.1f}" for x in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
