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

WITHOUT, WITH = "[findings]\nall = off\n", ""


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
    parser.add_argument("--seconds", type=float, default=20, help="measured, in each of two rounds")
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
            # Whichever samples first warms the caches for the others, so each takes that turn.
            spent = {WITHOUT: 0.0, WITH: 0.0}
            for order in [WITHOUT, WITH], [WITH, WITHOUT]:
                everyone = order * arguments.pairs
                with ThreadPoolExecutor(len(everyone)) as pool:
                    runs = [
                        pool.submit(cost, arguments.build / "hwtop", settings, arguments.seconds)
                        for settings in everyone
                    ]
                for settings, run in zip(everyone, runs):
                    spent[settings] += run.result() / len(everyone)
        off, on = spent[WITHOUT], spent[WITH]
        print(f"| {title} | {off * 1000:.2f} | {on * 1000:.2f} | {100 * (on / off - 1):+.1f}% |")


if __name__ == "__main__":
    main()
