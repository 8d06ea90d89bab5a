"""The work that scripts/picture shows. It runs as the first process of new namespaces."""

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
import hashlib, math, time
weights = b"w" * (3 << 30)
while True:
    share, began = 0.55 + 0.4 * math.sin(time.time() / 2.2), time.time()
    while time.time() - began < share / 20:
        hashlib.sha256(weights[:99999]).digest()
    time.sleep((1 - share) / 20)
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
time.sleep(4)
server = socket.create_connection(("10.99.0.1", 8000))
threading.Thread(target=lambda: all(iter(lambda: server.recv(1 << 20), b""))).start()
while True:
    server.sendall(b"q" * int(2e5 * (1.2 + math.sin(time.time() / 0.9) * math.sin(time.time() / 4))))
    time.sleep(0.03)
""",
    "build.sh": "while :; do head -c 500k /dev/urandom | gzip >/dev/null; sleep 0.07; done",
}


def start(command: str, container: str | None = None, user: str | None = None) -> int:
    hierarchies = [CGROUPS] if (CGROUPS / "cgroup.procs").exists() else [CGROUPS / "cpu"]
    folders = [h / sys.argv[1] / f"lxc.payload.{container}" for h in hierarchies if container]

    def enter() -> None:
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "cgroup.procs").write_text("0")
        if user:
            os.setuid(pwd.getpwnam(user).pw_uid)

    quiet = subprocess.DEVNULL
    return subprocess.Popen(command.split(), preexec_fn=enter, stdin=quiet, stdout=quiet).pid


def main() -> None:
    os.environ.update(PATH=".:/usr/bin:/usr/sbin:/bin:/sbin", XDG_CONFIG_HOME="/nonexistent")
    os.chmod(".", 0o777)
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
    start("python3 train.py --epochs 90 --batch 256", "train", "daemon")
    start("python3 store.py --checkpoint 5m", "store", "backup")
    start("python3 serve.py --port 8000", "api", "www-data")
    start("sh build.sh --all", "ci", "nobody")
    for container in ("train", "store", "api", "api"):
        start("tail -f /dev/null", container, "nobody")
    time.sleep(2)
    os.execvp("hwtop", ["hwtop", "-d", "0.25"])


if __name__ == "__main__":
    main()
