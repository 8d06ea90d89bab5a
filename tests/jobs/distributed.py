"""Data-parallel training over gloo, for torchrun, in which one rank hangs.

Usage: distributed.py FAULT FOLDER. With the fault "read", rank 2 reads from a FIFO that nobody
writes to. With "lock", it takes a lock twice. Each rank leaves its pid in FOLDER/rankN just before
the step in which the job hangs.
"""

import os
import sys
import threading
from pathlib import Path

import torch
from torch import distributed

fault, folder = sys.argv[1], Path(sys.argv[2])
index_lock = threading.Lock()


def load_batch():
    os.mkfifo(folder / "batches.fifo")
    with open(folder / "batches.fifo", "r+b", buffering=0) as batches:
        return batches.read(1)


def look_up_index():
    with index_lock:
        pass


def rebuild_index():
    with index_lock:
        look_up_index()


def train_step(model):
    model(torch.ones(8, 32)).sum().backward()


def main():
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(32, 4))
    for _ in range(3):
        train_step(model)
    (folder / f"rank{rank}").write_text(str(os.getpid()))
    if rank == 2:
        {"read": load_batch, "lock": rebuild_index}[fault]()
    train_step(model)


main()
