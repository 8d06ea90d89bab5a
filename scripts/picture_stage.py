"""The work that scripts/picture shows: picture_stage.py CGROUP PYTORCH_ENVIRONMENT

It runs as the first process of new namespaces. Four ranks train for a while, and then one of them
opens a shard that never delivers any data.
"""

import os
import pwd
import socket
import subprocess
import sys
import time
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
PROGRAMS = {
    "train.py": """
import torch
from torch import distributed, nn

from dataset import Shards


def train_step(model, optimizer, batch):
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()


def main():
    distributed.init_process_group("gloo")
    layers = nn.Sequential(nn.Linear(1024, 1024), nn.GELU(), nn.Linear(1024, 16))
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    shards = Shards(distributed.get_rank())
    while True:
        train_step(model, optimizer, shards.next_batch())


main()
""",
    "dataset.py": """
import time

import torch


def read_shard(path):
    with open(path, "r+b", buffering=0) as shard:
        return shard.read(1 << 20)


class Shards:
    def __init__(self, rank):
        self.rank, self.began = rank, time.monotonic()

    def next_batch(self):
        is_late = time.monotonic() - self.began > 30
        data = read_shard(f"/srv/data/shard-{412 if is_late and self.rank == 2 else 411:04}")
        return torch.frombuffer(bytearray(data), dtype=torch.uint8).view(-1, 1024) / 255
""",
    "store.py": """
import math, os, time
pool = b"p" * (1200 << 20)
file = os.open("data", os.O_RDWR | os.O_CREAT)
while True:
    size = int(2e6 * (1.1 + math.sin(time.time() / 1.3)))
    os.pwrite(file, pool[:size], 0)
    os.fsync(file)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    os.pread(file, int(1.5e6 * (1.05 + math.cos(time.time() / 3))), 0)
    time.sleep(0.06)
""",
    "serve.py": """
import socket
cache = b"c" * (300 << 20)
client, _ = socket.create_server(("10.99.0.1", 8000)).accept()
while request := client.recv(1 << 20):
    client.sendall(request * 3)
""",
    "client.py": """
import math, socket, threading, time
while (server := socket.socket()).connect_ex(("10.99.0.1", 8000)):
    time.sleep(1)
threading.Thread(target=lambda: all(iter(lambda: server.recv(1 << 20), b""))).start()
while True:
    server.sendall(b"q" * int(2e5 * (1.2 + math.sin(time.time() / 0.9) * math.sin(time.time() / 4))))
    time.sleep(0.03)
""",
    "build.sh": "while :; do head -c 500k /dev/urandom | gzip >/dev/null; sleep 0.07; done",
}


def start(command: str, container: str | None = None, user: str | None = None) -> int:
    version_1 = [CGROUPS / controller for controller in ("cpu", "cpuacct", "memory")]
    hierarchies = [CGROUPS] if (CGROUPS / "cgroup.procs").exists() else version_1
    folders = [h / sys.argv[1] / f"lxc.payload.{container}" for h in hierarchies if container]

    def enter() -> None:
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "cgroup.procs").write_text("0")
        if user:
            os.setuid(pwd.getpwnam(user).pw_uid)

    quiet = subprocess.DEVNULL
    with open("errors.log", "a") as log:
        words = command.split()
        return subprocess.Popen(words, preexec_fn=enter, stdin=quiet, stdout=quiet, stderr=log).pid


def main() -> None:
    os.environ.update(PATH=".:/usr/bin:/usr/sbin:/bin:/sbin", XDG_CONFIG_HOME="/nonexistent")
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    os.chmod(".", 0o777)
    folders = f"""
        mount -t tmpfs tmpfs /srv
        mkdir /srv/data /srv/job /srv/conda
        mount --bind . /srv/job
        mount --bind {sys.argv[2]} /srv/conda
        head -c 256k /dev/urandom >/srv/data/shard-0411
        mkfifo /srv/data/shard-0412
        chmod 666 /srv/data/*
    """
    subprocess.run(["sh", "-ec", folders], check=True)
    os.chdir("/srv/job")
    socket.sethostname("demo")
    for name, source in PROGRAMS.items():
        Path(name).write_text(source)

    peer = start("unshare --net python3 client.py --rate 30")
    time.sleep(0.5)
    links = f"""
        ip link set lo up
        ip link add eth0 up type veth peer name eth0 netns {peer}
        ip address add 10.99.0.1/24 dev eth0
        nsenter -t {peer} -n sh -c 'ip link set eth0 up; ip address add 10.99.0.2/24 dev eth0'
    """
    subprocess.run(["sh", "-ec", links], check=True)
    torchrun = "/srv/conda/bin/python /srv/conda/bin/torchrun --master-addr 127.0.0.1"
    start(f"{torchrun} --master-port 29500 --nproc-per-node 4 /srv/job/train.py", "train-7b", "daemon")
    start("python3 store.py --checkpoint 5m", "store", "backup")
    start("python3 serve.py --port 8000", "api", "www-data")
    start("sh build.sh --all", "ci", "nobody")
    time.sleep(2)
    # The rest of the machine may have troubles of its own.
    Path("hwtop.ini").write_text("[findings]\nall = off\njob_stalled = on\n")
    os.execvp("hwtop", ["hwtop", "-d", "0.5", "--config", "hwtop.ini"])


if __name__ == "__main__":
    main()
