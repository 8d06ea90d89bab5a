#!/usr/bin/python3
"""The cost on a full server: recording and serving, many networks, and the page of a huge process."""

import argparse
import http.client
import os
import resource
import socket
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from fleet import Fleet
from harness import (
    ORDINARY_USER,
    Monitor,
    crowd,
    family_cpu_seconds,
    make_home,
    print_table,
    programs_for_all_users,
    status_bytes,
)

USERS = {"root": None, "ordinary": ORDINARY_USER}
WARM_UP_SECONDS, SCRAPE_SECONDS = 5, 5
CONTAINERS, IDLE_CONTAINERS = 22, 300
# The arguments of crowd.c.
IN_EACH_CONTAINER, ON_THE_HOST = (9, 9, 87, 10, 51), (2_800, 0, 1, 0)
PAGES = {"10,000 threads": (1, 1, 10_000, 100), "20,000 sockets": (1, 1, 1, 1, 9_990)}
PAGE_SECONDS = 30  # The longest time between two reads of a list.
COSTS = ["CPU ms/s", "RSS MiB"]


def cells(monitor: Monitor, cpu: float) -> list[str]:
    return [f"{cpu * 1000:.1f}", f"{status_bytes(monitor.process.pid, 'VmRSS:') / 2**20:.1f}"]


def recorder(scratch: Path, user: int | None, *options: str) -> Monitor:
    home = make_home(scratch, user)
    command = [str(scratch / "hwtop"), "--record", str(home / "log"), "--headless", *options]
    return Monitor(command, home, user)


def scrape(port: int) -> bool:
    """Compressed, as Prometheus asks for it. False until the first sample is served."""
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
            response = connection.getresponse()
            return bool(response.read()) and response.status == 200
    except ConnectionRefusedError:
        return False


def cpu_while_scraped(monitor: Monitor, port: int, seconds: int) -> float:
    while not scrape(port):
        monitor.run_for(0.5)
    monitor.run_for(WARM_UP_SECONDS)
    began, before = time.monotonic(), family_cpu_seconds(monitor.process.pid)
    for _ in range(max(seconds // SCRAPE_SECONDS, 1)):
        assert scrape(port)
        monitor.run_for(SCRAPE_SECONDS)
    return (family_cpu_seconds(monitor.process.pid) - before) / (time.monotonic() - began)


def full_server(scratch: Path, seconds: int) -> None:
    with Fleet() as fleet, ExitStack() as crowds:
        crowds.enter_context(crowd(scratch / "crowd", ON_THE_HOST, ORDINARY_USER))
        housed = []
        for _ in range(CONTAINERS):
            one = crowd(scratch / "crowd", IN_EACH_CONTAINER, ORDINARY_USER, own_network=True)
            housed += crowds.enter_context(one)
        fleet.house(housed, IN_EACH_CONTAINER[0])
        with Monitor(["top", "-d", "1"], scratch, None) as top:
            top.run_for(2)
            theirs = top.cpu_per_second(seconds)
            rows = [["top's screen", "root", *cells(top, theirs), ""]]
        for who, user in USERS.items():
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            with recorder(scratch, user, "--serve", f"127.0.0.1:{port}") as hwtop:
                cpu = cpu_while_scraped(hwtop, port, 2 * seconds)
                rows += [["hwtop --record --serve", who, *cells(hwtop, cpu), f"{cpu / theirs:.2f}"]]
    title = "3,000 processes, 20,000 threads, a tenth active, 22 containers and 20,000 sockets"
    print_table(title, ["monitor", "user", *COSTS, "share of top's CPU"], rows)


def many_networks(scratch: Path, seconds: int) -> None:
    with Fleet() as fleet, ExitStack() as crowds:
        housed = []
        for _ in range(IDLE_CONTAINERS):
            housed += crowds.enter_context(crowd(scratch / "crowd", (1, 0, 1, 0), None, True))
        fleet.house(housed, 1)
        with recorder(scratch, None) as hwtop:
            hwtop.run_for(WARM_UP_SECONDS)
            row = cells(hwtop, hwtop.cpu_per_second(seconds))
    print_table("Recording 300 idle containers, each with its own network", COSTS, [row])


def run_all_for(monitors: list[Monitor], seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for monitor in monitors:
            monitor.run_for(0.05)


def process_pages(scratch: Path, _: int) -> None:
    """Both users' screens run at the same time."""
    rows = []
    for title, shape in PAGES.items():
        with ExitStack() as stack:
            [pid] = stack.enter_context(crowd(scratch / "crowd", shape, ORDINARY_USER, True))
            command = [str(scratch / "hwtop"), "-p", str(pid)]
            time.sleep(2)
            screens = [
                stack.enter_context(Monitor(command, make_home(scratch, user), user))
                for user in USERS.values()
            ]
            run_all_for(screens, 2)
            for screen in screens:
                os.write(screen.master, b"\r")
            run_all_for(screens, 3)
            for screen in screens:
                assert screen.first_time(lambda lines: any("Limits" in line for line in lines))
            before = [family_cpu_seconds(screen.process.pid) for screen in screens]
            run_all_for(screens, PAGE_SECONDS)
            for who, screen, start in zip(USERS, screens, before):
                cpu = (family_cpu_seconds(screen.process.pid) - start) / PAGE_SECONDS
                rows.append([title, who, *cells(screen, cpu)])
    print_table("The page of one process", ["the process has", "user", *COSTS], rows)


CASES = {"server": full_server, "networks": many_networks, "pages": process_pages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/crowd")
    parser.add_argument("--cases", default=",".join(CASES), help="default: %(default)s")
    parser.add_argument("--seconds", type=int, default=10, help="measured; twice that when serving")
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        print("These cases need root, to make cgroups and network namespaces.", file=sys.stderr)
        return
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with programs_for_all_users(arguments.build) as scratch:
        for case in arguments.cases.split(","):
            CASES[case](scratch, arguments.seconds)


if __name__ == "__main__":
    main()
