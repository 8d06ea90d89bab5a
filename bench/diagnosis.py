#!/usr/bin/python3
"""What watching jobs adds to the live screen: two hwtops at once, of which one reads no memory.

The environment needs PyTorch: micromamba create -p ENV -c conda-forge pytorch-cpu
"""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torchrun
from harness import Monitor, peak_rss

JOB = Path(__file__).resolve().parent.parent / "tests/jobs/training.py"
CASES = {"healthy": "a healthy job", "read": "a hung job"}
SETTLING_SECONDS = 105  # until symbols are loaded, and a hang is reported with its evidence


@contextlib.contextmanager
def training(environment: Path, scenario: str, ranks: int) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        with torchrun.running(environment, ranks, [JOB, scenario], Path(folder)):
            yield


def cost(hwtop: Path, reads_memory: str, seconds: float) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "settings").write_text(f"[hwtop]\nread_process_memory = {reads_memory}\n")
        with Monitor([str(hwtop), "--config", str(home / "settings")], home, None) as monitor:
            monitor.run_for(SETTLING_SECONDS)
            return monitor.cpu_per_second(seconds), peak_rss(monitor.process.pid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with hwtop")
    parser.add_argument("environment", type=Path, help="a conda environment with PyTorch")
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=30, help="measured")
    arguments = parser.parse_args()

    print("\n### Watching jobs\n")
    print("| job | without, ms/s | with | added, of a CPU | peak RSS without, MiB | with |")
    print("|---|---|---|---|---|---|")
    for scenario, title in CASES.items():
        with training(arguments.environment, scenario, arguments.ranks):
            with ThreadPoolExecutor(2) as pool:
                hwtop = arguments.build / "hwtop"
                runs = [pool.submit(cost, hwtop, on, arguments.seconds) for on in ("no", "yes")]
        (off, off_rss), (on, on_rss) = (run.result() for run in runs)
        print(
            f"| {title}, {arguments.ranks} ranks | {off * 1000:.1f} | {on * 1000:.1f} "
            f"| {100 * (on - off):.2f}% | {off_rss / 2**20:.0f} | {on_rss / 2**20:.0f} |"
        )


if __name__ == "__main__":
    main()
