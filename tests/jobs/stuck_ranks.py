"""Three ranks with a worker each. Rank 1 reads a FIFO, and the others wait for it.

The launcher prints the ranks' pids, and ends the job when its input ends.
"""

import os
import signal
import subprocess
import sys


def all_reduce():
    os.read(0, 1)


def read_shard():
    os.read(os.open("shard", os.O_RDWR), 1)


def wait_for_batches():
    signal.pause()


if "RANK" in os.environ:
    if os.fork() == 0:
        wait_for_batches()
    print(flush=True)
    (read_shard if os.environ["RANK"] == "1" else all_reduce)()
else:
    os.mkfifo("shard")
    variables = [{**os.environ, "RANK": str(rank), "WORLD_SIZE": "3"} for rank in range(3)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    ranks = [subprocess.Popen([sys.executable, __file__], env=env, **pipes) for env in variables]
    for rank in ranks:
        rank.stdout.readline()
    print(*(rank.pid for rank in ranks), flush=True)
    sys.stdin.read()
    os.killpg(0, signal.SIGKILL)
