#!/usr/bin/python3
"""--stacks of 8 PyTorch ranks with 100 threads each, beside `py-spy dump --native` on each rank.

The environment needs PyTorch and py-spy: micromamba create -p ENV -c conda-forge pytorch-cpu py-spy
"""

import argparse
import contextlib
import json
import os
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import torchrun

RANKS, THREADS = 8, 100
# Rank 0 never joins the last all_reduce. Half of the threads are OpenMP's, and the rest Python's.
RANK = f"""
import os, sys, threading, torch, torch.distributed as distributed
distributed.init_process_group("gloo")
torch.set_num_threads({THREADS} // 2)
torch.ones(4_000_000).sin_()
while len(os.listdir("/proc/self/task")) < {THREADS}:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print(flush=True)
if distributed.get_rank():
    distributed.all_reduce(torch.ones(8))
sys.stdin.read()
"""


@contextlib.contextmanager
def hung_job(python: Path) -> Iterator[list[int]]:
    shared = torchrun.variables() | {"WORLD_SIZE": str(RANKS)}
    shared |= {"OMP_WAIT_POLICY": "passive", "MKL_DYNAMIC": "false"}
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank in range(RANKS):
            process = subprocess.Popen(
                [python, "-c", RANK],
                env={**os.environ, **shared, "RANK": str(rank)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in ranks:
            if not (process.stdout and process.stdout.readline()):
                raise RuntimeError("a rank did not start")
        time.sleep(1)
        yield [process.pid for process in ranks]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(commands: list[list[str]]) -> tuple[float, float]:
    """The wall time and the CPU time of the commands, one after another."""
    wall, cpu = time.monotonic(), children_cpu_seconds()
    for command in commands:
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - wall, children_cpu_seconds() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    py_spy = [str(options.environment / "bin/py-spy"), "dump", "--native", "--pid"]
    with hung_job(options.environment / "bin/python") as pids:
        hwtop = [str(options.build / "hwtop"), "--stacks", "-p", ",".join(map(str, pids))]
        threads = json.loads(subprocess.check_output([*hwtop, "--format", "json"]))["thread_stacks"]
        whole = sum(bool(thread["stack"]) and not thread["note"] for thread in threads)
        print(f"{len(threads)} threads, of which {whole} have a whole stack")
        cases = {
            "hwtop --stacks, all ranks": [hwtop],
            "py-spy dump --native, one rank": [[*py_spy, str(pids[1])]],
            "py-spy dump --native, each rank": [[*py_spy, str(pid)] for pid in pids],
        }
        rounds = [[measure(case) for case in cases.values()] for _ in range(options.rounds)]
    print(f"{'':34} {'wall s':>7} {'CPU s':>7} {'wall, against hwtop':>20}")
    medians = [[statistics.median(part) for part in zip(*case)] for case in zip(*rounds)]
    for name, (wall, cpu) in zip(cases, medians):
        print(f"{name:34} {wall:7.2f} {cpu:7.2f} {wall / medians[0][0]:20.1f}")


if __name__ == "__main__":
    main()
