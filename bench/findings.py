#!/usr/bin/python3
"""What findings add to the live screen: two hwtops at once over one crowd, one with none."""

import argparse
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fleet import Fleet
from harness import Monitor, crowd
from live import CASES


def cost(hwtop: Path, settings: str, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "settings").write_text(settings)
        with Monitor([str(hwtop), "--config", str(home / "settings")], home, None) as monitor:
            monitor.run_for(6)
            return monitor.cpu_per_second(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop and bench/crowd")
    parser.add_argument("--cases", default="10k,1k,busy,containers", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=20, help="measured, for each case")
    parser.add_argument("--pairs", type=int, default=3, help="of hwtops that run together")
    arguments = parser.parse_args()

    print("\n### Findings\n\n| crowd | without, ms/s | with | added |\n|---|---|---|---|")
    for case in arguments.cases.split(","):
        title, shape = CASES[case]
        if case == "containers" and os.geteuid() != 0:
            continue
        with Fleet() as fleet, crowd(arguments.build / "bench/crowd", shape, None) as pids:
            if case == "containers":
                fleet.house(pids, 4)
            with ThreadPoolExecutor(2 * arguments.pairs) as pool:
                runs = [
                    pool.submit(cost, arguments.build / "hwtop", settings, arguments.seconds)
                    for settings in ["[findings]\nall = off\n", ""] * arguments.pairs
                ]
        off, on = (sum(run.result() for run in runs[i::2]) / arguments.pairs for i in (0, 1))
        print(f"| {title} | {off * 1000:.2f} | {on * 1000:.2f} | {100 * (on / off - 1):+.1f}% |")


if __name__ == "__main__":
    main()
