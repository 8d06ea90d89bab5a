#!/usr/bin/python3
"""--trace profile of a PyTorch process with over 100 threads, beside `py-spy record`, at 100 Hz.

The environment needs PyTorch and py-spy: micromamba create -p ENV -c conda-forge pytorch-cpu py-spy
Each case is timed in turn in every round, and the median of the rounds is given. Run it as root.
CPU time is given for each sample, because py-spy takes fewer than 100 a second of so many threads.
"""

import argparse
import os
import re
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import cpu_seconds

SECONDS = 1
# "train" gives the seconds for a step. A loss of 2% is hard to see there, so "pauses" spins in a
# layer of the model, and gives the share of the time in which the thread was interrupted or stopped.
# Neither counts the time that the thread waits for a CPU.
JOB = """
import sys, threading, time, torch
def clock():
    return time.perf_counter() - int(open("/proc/thread-self/schedstat").read().split()[1]) / 1e9
def rest(depth):
    return rest(depth - 1) if depth else threading.Event().wait()
class Spin(torch.nn.Module):
    seconds = 0
    def forward(self, x):
        running, now = 0, time.perf_counter()
        end = now + self.seconds
        while now < end:
            before, now = now, time.perf_counter()
            running += now - before if now - before < 5e-6 else 0
        self.running = running
        return x
for _ in range(120):
    threading.Thread(target=rest, args=[10], daemon=True).start()
layer, spin = torch.nn.TransformerEncoderLayer(64, 4, 256), Spin()
for _ in range(8):
    layer = torch.nn.Sequential(layer) if _ else torch.nn.Sequential(layer, spin)
optimizer, batch = torch.optim.Adam(layer.parameters()), torch.rand(32, 8, 64)
def run_steps(seconds):
    start, steps = clock(), 0
    while clock() < start + seconds:
        layer(batch).sum().backward()
        optimizer.step()
        steps += 1
    return (clock() - start) / steps
def train(seconds):
    return run_steps(seconds)
def pauses(seconds):
    start, spin.seconds = clock(), seconds
    layer(batch[:1, :1])
    spin.seconds = 0
    return 1 - spin.running / (clock() - start)
print("ready", flush=True)
for line in sys.stdin:
    verb, seconds = line.split()
    print(globals()[verb](float(seconds)), flush=True)
"""
WITHOUT_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin"]


def ask(job: "subprocess.Popen[str]", verb: str, seconds: float) -> float:
    assert job.stdout
    print(verb, seconds, file=job.stdin, flush=True)
    return float(job.stdout.readline())


def measure(job: "subprocess.Popen[str]", command: list[str]) -> tuple[float, float, float]:
    """Seconds for a step, the share of pauses, and the profiler's CPU seconds for each sample."""
    if not command:
        return ask(job, "train", SECONDS), ask(job, "pauses", 2 * SECONDS), 0
    with tempfile.TemporaryDirectory() as folder:
        stacks, quiet = Path(folder, "stacks"), subprocess.DEVNULL
        with subprocess.Popen([*command, "--output", stacks], stdout=quiet, stderr=quiet) as profiler:
            try:
                ask(job, "run_steps", 2 * SECONDS)  # Symbols are read once, at the start.
                before = cpu_seconds(profiler.pid)
                step = ask(job, "train", SECONDS)
                used = cpu_seconds(profiler.pid) - before
                pauses = ask(job, "pauses", 2 * SECONDS)
            finally:
                profiler.send_signal(signal.SIGINT)
        counts = re.findall(r";train \(<string>.* (\d+)$", stacks.read_text(), re.MULTILINE)
    return step, pauses, used / sum(map(int, counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("environment", type=Path, help="has bin/python and bin/py-spy")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args()
    python, pipe = [str(options.environment / "bin/python"), "-c", JOB], subprocess.PIPE
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(python, stdin=pipe, stdout=pipe, text=True, env=environment) as job:
        assert job.stdout and job.stdout.readline() == "ready\n"
        hwtop = [str(options.build / "hwtop"), "--trace", "profile", "--format", "folded"]
        hwtop += ["-p", str(job.pid)]
        py_spy = [str(options.environment / "bin/py-spy"), "record", "--rate", "100"]
        py_spy += ["--format", "raw", "--pid", str(job.pid)]
        cases: dict[str, list[str]] = {
            "nothing": [],
            "hwtop": hwtop,
            "hwtop without BPF": [*WITHOUT_BPF, *hwtop],
            "py-spy record": py_spy,
            "py-spy record --nonblocking": [*py_spy, "--nonblocking"],
        }
        ask(job, "run_steps", SECONDS)
        rounds = [[measure(job, case) for case in cases.values()] for _ in range(options.rounds)]
        print(f"{len(os.listdir(f'/proc/{job.pid}/task'))} threads")
    print("| profiled by | time for a step | added pauses | CPU ms for a sample |\n" + "|---" * 4 + "|")
    for index, title in enumerate(cases):
        step = statistics.median(row[index][0] / row[0][0] for row in rounds)
        pauses = statistics.median(row[index][1] - row[0][1] for row in rounds)
        own = statistics.median(row[index][2] for row in rounds)
        print(f"| {title} | {step:.2f} | {pauses:.1%} | {own * 1000:.2f} |")


if __name__ == "__main__":
    main()
