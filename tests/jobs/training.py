"""PyTorch jobs with a known cause: training.py SCENARIO. Those in STEPS run under torchrun."""

import datetime
import os
import sys
import threading
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset

BAD_STEP = 10


def read_shard():
    os.mkfifo("shard.fifo")
    os.read(os.open("shard.fifo", os.O_RDWR), 1)


def update_index():
    lock = threading.Lock()
    with lock, lock:
        pass


def tokenize():
    return sum(len(str(number)) for number in range(800_000))


def score_model(model):
    """An evaluation that takes longer than a stall, under a name that does not say so."""
    end = time.monotonic() + 80
    with torch.no_grad():
        while time.monotonic() < end:
            model.module(torch.rand(512, 256))


def write_weights(model):
    for _ in range(200):
        torch.save(model.state_dict(), "weights.pt")
        time.sleep(0.1)


def sharpen(pixels):
    return [sum(pixels[at - 8 : at]) for _ in range(4) for at in range(len(pixels))]


def open_image():
    os.mkfifo(f"image{os.getpid()}.fifo")
    open(f"image{os.getpid()}.fifo")


class Images(Dataset):
    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        pixels = torch.rand(256)
        if scenario in ("slow_workers", "no_workers"):
            sharpen(pixels.tolist() * 8)
        if scenario == "hung_worker" and index == 64 * BAD_STEP:
            open_image()
        return pixels


def new_model(width=256):
    layers = [torch.nn.Linear(256, width), torch.nn.ReLU(), torch.nn.Linear(width, 10)]
    return torch.nn.Sequential(*layers)


def learn(model, batch):
    model.zero_grad()
    model(batch).sum().backward()


# What each rank does before each step.
STEPS = {
    "read": lambda rank, step, model: (rank, step) == (2, BAD_STEP) and read_shard(),
    "lock": lambda rank, step, model: (rank, step) == (1, BAD_STEP) and update_index(),
    "straggler": lambda rank, step, model: rank == 1 and tokenize(),
    "healthy": lambda rank, step, model: None,
    "pauses": lambda rank, step, model: rank == 0
    and step in (1000, 4000)
    and (score_model if step == 1000 else write_weights)(model),
}


def run_rank(number, before_step, **rendezvous):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", timeout=datetime.timedelta(minutes=30), **rendezvous)
    model = torch.nn.parallel.DistributedDataParallel(new_model())
    for step in range(10**9):
        before_step(number, step, model)
        learn(model, torch.rand(64, 256))


def run_spawned(rank):
    run_rank(rank, STEPS["lock"], rank=rank, world_size=2)


def run_loader():
    torch.set_num_threads(1)
    model = new_model(16384 if scenario == "well_fed" else 256)
    for batch in DataLoader(Images(), 64, num_workers=0 if scenario == "no_workers" else 2):
        learn(model, batch)


scenario = sys.argv[1]
if __name__ == "__main__":
    if scenario in STEPS:
        run_rank(int(os.environ["RANK"]), STEPS[scenario])
    elif scenario == "spawn":
        torch.multiprocessing.spawn(run_spawned, nprocs=2)
    else:
        # A process with no worker, rank or card is watched only if it has threads.
        for _ in range(2):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        run_loader()
