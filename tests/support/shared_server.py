"""A made-up shared server at work: 224 CPUs on 4 NUMA nodes, 8 cards and 22 containers.

Forty of its processes are `python -u -m torch.distributed.run ...`. Each call of `step` lets one
second pass. scripts/screens draws every page over it.
"""

import hashlib
import json
import math
import random
import shutil
import tempfile
from dataclasses import dataclass, field

from support.accelerators import C500_BUSES, GIB, MIB, Server

CPUS, NODES, MEMORY = 224, 4, 2016 * GIB
MINUTE, HOUR, DAY = 60, 3600, 86400
UP = 41 * DAY
USERS = dict(root=0, ada=1000, ml=1001, svc=1002, postgres=999, etl=1003)
USERS |= {f"research-group-{n}@corp.example": 1603400000 + n for n in (41, 42)}
GROUP_41, GROUP_42 = list(USERS)[-2:]
PYTHON = "/opt/conda/envs/pytorch-2.8/bin/python"
TORCHRUN = f"{PYTHON} -u -m torch.distributed.run --nnodes 1 --nproc_per_node 1 --master_port"
SWEEP = "/workspace/sweep/finetune.py --model /models/qwen2.5-14b --data /data/mix-v3 --lr"
# Without these, the findings would take many minutes to appear.
SETTINGS = "[findings]\naccelerator_idle_held_after = 5s\n"
LIMITS = "".join(
    f"{name:<26}{soft:<21}{hard:<21}{unit:<10}\n"
    for name, soft, hard, unit in [
        ("Limit", "Soft Limit", "Hard Limit", "Units"),
        ("Max stack size", "8388608", "unlimited", "bytes"),
        ("Max open files", "1024", "524288", "files"),
        ("Max locked memory", "unlimited", "unlimited", "bytes"),
    ]
)
PORTS = [f"sys/class/infiniband/mlx5_{n}/ports/1" for n in range(2)]
MOUNTSTATS = """device store-1:/export mounted on /data with fstype nfs4 statvers=1.1
\tbytes:\t0 0 0 0 {size} 0 0 0
\txprt:\ttcp 0 0 1 0 3 {n} {n} 0 9 0 2 0 0
\tper-op statistics
\t        READ: {n} {n} 0 9 9 0 {n} {n} 0
"""


def steady(t):
    return 0.97 + 0.03 * math.sin(t * 1.7)


def waves(t):
    return 0.55 + 0.3 * math.sin(t / 7) + 0.15 * math.sin(t / 1.9)


def checkpoints(t):
    return 0.15 if t % 47 > 40 else 0.9 + 0.08 * math.sin(t / 2.3)


def bursts(t):
    return 1 if t % 23 < 6 else 0.04


@dataclass
class Tenant:
    name: str
    user: str
    command: str
    cpus: float = 0  # at its busiest
    memory: float = 0.2  # in GiB, as is its limit
    cpu_limit: float = 0
    memory_limit: float = 0
    age: int = 12 * DAY
    processes: int = 1
    shape: object = steady
    cards: tuple = ()
    read: float = 0  # in MiB/s at its busiest
    write: float = 0
    is_paused: bool = False
    is_container: bool = True
    pids: list = field(default_factory=list)
    work: float = 0  # the sum of `shape` over all seconds so far

    @property
    def id(self):
        return hashlib.sha256(self.name.encode()).hexdigest()

    @property
    def path(self):
        return f"/system.slice/docker-{self.id}.scope" if self.is_container else "/system.slice"


def tenants():
    train = f"{TORCHRUN} 29500 /workspace/llama/train.py --config configs/llama3-70b-sft.yaml"
    vllm = f"{PYTHON} -m vllm.entrypoints.openai.api_server --model /models/Qwen2.5-72B --port 8000"
    sweep = lambda n, user, rate: Tenant(
        f"research-qwen2.5-14b-sweep-worker-{n}", user, f"{TORCHRUN} 29600 {SWEEP} {rate}", 14 - 3 * n,
        58, 16, 96, 5 * HOUR, 8, waves if n else steady, (2 + n,), read=90,
    )  # fmt: skip
    host = lambda name, command, cpus=0: Tenant(name, "root", command, cpus, 0.05, is_container=False)
    return [
        Tenant("llama3-70b-sft-2026-03-01-trainer", "ml", train, 58, 412, 64, 512, 3 * HOUR + 720,
               16, checkpoints, (0, 1), read=1200, write=40),
        sweep(0, GROUP_41, "1e-5"),
        sweep(1, GROUP_42, "3e-5"),
        Tenant("tokenize-commoncrawl-shards", "etl", f"{TORCHRUN} 29700 /srv/etl/tokenize_shards.py",
               4, 60, 4, 64, 50 * MINUTE, 8, read=310, write=120),
        Tenant("vllm-serve-qwen2.5-72b-instruct", "svc", vllm, 19, 48, 24, 128, 2 * DAY + 4 * HOUR,
               2, waves, (6,), write=14),
        Tenant("notebook-ada", "ada", f"{PYTHON} -m ipykernel_launcher -f /tmp/kernel-7f3a.json",
               0, 3.1, 8, 32, 3 * HOUR + 600, cards=(4,)),
        Tenant("mlflow-tracking-postgres", "postgres", "postgres -D /var/lib/postgresql/data", 1.4,
               7.5, 4, 16, processes=5, shape=bursts, read=4, write=35),
        Tenant("mlflow-tracking-server", "svc", f"{PYTHON} /opt/conda/bin/mlflow server", 0.3, 1.2, 2, 4),
        Tenant("minio-dataset-cache", "svc", "/usr/bin/minio server /data", 3.2, 21, shape=waves,
               read=480, write=60),
        Tenant("gitlab-runner-docker-build-7", "root", "/usr/bin/buildkitd --root /var/lib/buildkit",
               11, 5.4, age=9 * MINUTE, shape=bursts, write=220),
        Tenant("eval-harness-nightly", "ml", f"{PYTHON} -m lm_eval --tasks mmlu,gsm8k", 0, 18, 8, 64,
               7 * HOUR, is_paused=True),
        Tenant("ray-head", "ml", "/opt/ray/gcs_server --gcs_server_port=6379", 0.6, 2.8, shape=waves),
        Tenant("redis-feature-store", "svc", "redis-server *:6379", 0.4, 11, 2, 16, shape=waves),
        Tenant("monitoring-prometheus", "svc", "/bin/prometheus --config.file=/etc/prometheus.yml",
               0.5, 3.9, 2, 8, shape=bursts, write=3),
        Tenant("monitoring-grafana", "svc", "grafana server --homepath=/usr/share/grafana", 0.02),
        Tenant("monitoring-node-exporter", "root", "/bin/node_exporter", 0.03, 0.03),
        Tenant("tensorboard-llama3-70b", "ml", f"{PYTHON} /opt/conda/bin/tensorboard --logdir /runs",
               0.1, 1.7),
        Tenant("nginx-inference-gateway", "root", "nginx: worker process", 0.2, 0.1, processes=4),
        Tenant("code-server-group-41", GROUP_41, "/usr/lib/code-server/lib/node /usr/lib/cs", 0.05, 0.9),
        Tenant("code-server-group-42", GROUP_42, "/usr/lib/code-server/lib/node /usr/lib/cs", 0, 0.7),
        Tenant("registry-mirror", "root", "registry serve /etc/docker/registry/config.yml"),
        Tenant("label-studio", "svc", f"{PYTHON} /label-studio/manage.py runserver", 0, 0.6, 2, 4),
        host("dockerd", "/usr/bin/dockerd -H fd://", 0.08),
        host("containerd", "/usr/bin/containerd", 0.04),
        host("sshd", "/usr/sbin/sshd -D"),
    ]  # fmt: skip


class SharedServer(Server):
    def __init__(self, build):
        self.written = {}
        # On a disk, the thousands of small files would take seconds to write and to remove.
        super().__init__(build, tempfile.mkdtemp(dir="/dev/shm"))
        self.now, self.random, self.tenants = 0, random.Random(1), tenants()
        self.ticks = {cpu: dict(user=0, system=0, idle=0) for cpu in range(CPUS)}
        self.write("settings.ini", SETTINGS)
        self.options += ["--config", self.root / "settings.ini"]
        self.write("proc/sys/kernel/hostname", "gpu-node-3\n")
        self.write("etc/passwd", "".join(f"{n}:x:{u}:{u}::/:/bin/sh\n" for n, u in USERS.items()))
        self.process(1, "systemd", b"/sbin/init\0", ppid=0, rss=14 * MIB)
        self.add_cpus()
        self.add_devices()
        self.install("metax", runtime="3.5.3.18")
        for card, bus in enumerate(C500_BUSES):
            self.c500(card, bus)
        for number, tenant in enumerate(self.tenants):
            self.add_tenant(tenant, 902113 + 1379 * number)
        self.step()

    def close(self):
        super().close()
        shutil.rmtree(self.root)

    def write(self, path, content):
        if self.written.get(path) != content:
            super().write(path, content)
            self.written[path] = content

    def add_cpus(self):
        """The second thread of each core is numbered after all the first ones."""
        size = CPUS // NODES // 2
        for node in range(NODES):
            firsts = node * size, CPUS // 2 + node * size
            ranges = ",".join(f"{first}-{first + size - 1}" for first in firsts)
            self.write(f"sys/devices/system/node/node{node}/cpulist", f"{ranges}\n")
            sizes = dict(MemTotal=504, MemFree=40 + 88 * node, FilePages=152, AnonPages=300 - 84 * node)
            lines = (f"Node {node} {name}: {size << 20} kB\n" for name, size in sizes.items())
            self.write(f"sys/devices/system/node/node{node}/meminfo", "".join(lines))
        clocks = (f"processor\t: {cpu}\ncpu MHz\t\t: 2900.000\n\n" for cpu in range(CPUS))
        self.write("proc/cpuinfo", "".join(clocks))

    def add_devices(self):
        for disk in ("nvme0n1", "nvme1n1"):
            self.write(f"sys/block/{disk}/device/model", "SAMSUNG MZQL27T6HBLA\n")
            self.write(f"sys/class/block/{disk}/size", "15002931888\n")
        for loop in range(12):
            self.write(f"sys/block/loop{loop}/loop/backing_file", f"/snaps/core_{loop}.snap\n")
        mounts = "30 1 259:0 / / rw - ext4 /dev/nvme0n1 rw\n"
        mounts += "31 30 0:50 / /data rw - nfs4 store-1:/export rw,addr=10.0.0.1\n"
        self.write("proc/self/mountinfo", mounts)
        self.write("data/shard-0412", "")
        for port in PORTS:
            for name, text in dict(state="4: ACTIVE", link_layer="InfiniBand", rate="200 Gb/sec").items():
                self.write(f"{port}/{name}", f"{text}\n")
        self.write("sys/class/net/eth0/ifindex", "2\n")
        self.write("sys/class/net/eth0/device/class", "0x020000\n")
        self.write("sys/class/net/eth0/operstate", "up\n")
        self.write("sys/class/net/eth0/speed", "100000\n")

    def add_tenant(self, tenant, first_pid):
        tenant.pids = list(range(first_pid, first_pid + tenant.processes))
        self.run_processes(tenant)
        for pid in tenant.pids:
            self.write(f"proc/{pid}/limits", LIMITS)
            for fd, target in enumerate(["/dev/null", "pipe:[81]", "pipe:[82]", "/data/shard-0412"]):
                self.link(f"proc/{pid}/fd/{fd}", target)
            self.link(f"proc/{pid}/task/{pid}", self.root / f"proc/{pid}")
            self.write(f"proc/{pid}/oom_score", "667\n")
            self.link(f"proc/{pid}/cwd", "/workspace")
            self.link(f"proc/{pid}/exe", tenant.command.split()[0])
        if not tenant.is_container:
            return
        config = {"Name": f"/{tenant.name}", "Config": {"Image": f"{tenant.name.split('-')[0]}:2.8"}}
        self.write(f"var/lib/docker/containers/{tenant.id}/config.v2.json", json.dumps(config))
        used = int(tenant.memory * GIB)
        self.cgroup(
            tenant.path,
            cpu_max=f"{int(tenant.cpu_limit * 10**5) or 'max'} 100000",
            memory_max=int(tenant.memory_limit * GIB) or "max",
            memory_current=used + used // 20,
            memory_stat=f"anon {used}\nfile {used // 20}\nshmem 0\ninactive_file {used // 20}",
            memory_events="oom_kill 0",
            pids_current=12 * tenant.processes,
            cgroup_events=f"populated 1\nfrozen {tenant.is_paused:d}",
        )
        self.run_cgroup(tenant)

    def run_processes(self, tenant):
        """The first process of each card does most of the work, and the others feed it."""
        leaders = max(len(tenant.cards), 1)
        weights = [3 if i < leaders else 1 + i % 3 / 9 for i in range(tenant.processes)]
        words = tenant.command.split()
        for pid, weight in zip(tenant.pids, weights):
            share = weight / sum(weights)
            seconds = tenant.age / 2 + tenant.work
            self.process(
                pid,
                words[0].split("/")[-1].rstrip(":"),
                "\0".join([*words, ""]).encode(),
                ppid=1 if pid == tenant.pids[0] else tenant.pids[0],
                state="R" if share * tenant.cpus > 0.9 else "S",
                uid=USERS[tenant.user],
                start=100 * (UP - tenant.age),
                threads=12,
                ticks=int(100 * share * tenant.cpus * seconds),
                rss=int(share * tenant.memory * GIB),
                read=int(share * tenant.read * MIB * seconds),
                written=int(share * tenant.write * MIB * seconds),
                cgroup=f"0::{tenant.path}\n",
            )

    def run_cgroup(self, tenant):
        throttled = 9 * self.now if tenant.cpus and tenant.cpus == tenant.cpu_limit else 0
        read, written = (int(rate * MIB * tenant.work) for rate in (tenant.read, tenant.write))
        self.cgroup(
            tenant.path,
            cpu_stat=f"usage_usec {int(tenant.cpus * tenant.work * 10**6)}\n"
            f"nr_periods {10 * self.now}\nnr_throttled {throttled}\nthrottled_usec {throttled * 50000}",
            io_stat=f"259:0 rbytes={read} wbytes={written} rios={read >> 17} wios={written >> 17}",
        )

    def run_cards(self, tenant, level):
        for card, pid in zip(tenant.cards, tenant.pids):
            busy = min(round(105 * level), 100) if tenant.cpus else 0
            mebibytes = 63680 - 5200 * (card % 4) if tenant.cpus else 1338
            self.say(
                card,
                xcore=busy,
                centidegrees=4400 + 100 * card + 25 * busy,
                milliwatts=[50000 + 2000 * busy, 25000, 10000],
                kibibytes=[mebibytes << 10, 65536 << 10],
                processes=[pid, (mebibytes - 200) * MIB, -1],
            )

    def run_cpus(self, loads):
        """Each tenant keeps to CPUs of its own, and fills them from the first."""
        busy, first = [self.random.random() ** 4 * 4 for _ in range(CPUS)], 0
        for tenant, load in zip(self.tenants, loads):
            count = math.ceil(tenant.cpus * 1.3)
            for cpu in range(first, first + count):
                share = min(load, self.random.uniform(0.8, 1.15), 1)
                busy[cpu], load = 100 * share, load - share
            first += count
        for cpu, percent in enumerate(busy):
            parts = dict(user=round(percent * 0.92), system=int(percent * 0.08))
            for name, ticks in {**parts, "idle": 100 - sum(parts.values())}.items():
                self.ticks[cpu][name] += ticks
        self.cpus(self.ticks)

    def run_devices(self):
        total = lambda rate: sum(getattr(each, rate) * each.work for each in self.tenants)
        read, written = total("read"), total("write")
        disk = lambda share: {
            0: int(8 * share * read), 2: int(2048 * share * read), 3: int(share * read),
            4: int(8 * share * written), 6: int(2048 * share * written), 7: int(share * written),
            9: int(share * (read + written) / 4), 10: int(share * (read + written)),
        }  # fmt: skip
        loops = {f"loop{n}": {0: 50, 2: 2000} for n in range(12)}
        self.disks({**loops, "nvme0n1": disk(0.7), "nvme1n1": disk(0.3)})
        received, sent = int(read * MIB / 3), int(written * MIB)
        self.write("proc/net/dev", f"\n\neth0:{received} {received >> 13}{' 0' * 6} {sent} {sent >> 13}{' 0' * 6}\n")
        for port in PORTS:
            counters = dict(port_rcv_data=received, port_xmit_data=received, link_downed=0)
            counters |= dict(port_rcv_errors=0, port_xmit_discards=0, symbol_error=0)
            for name, count in counters.items():
                self.write(f"{port}/counters/{name}", f"{count}\n")
        self.write("proc/self/mountstats", MOUNTSTATS.format(n=received >> 20, size=received))
        for resource, per_second in dict(cpu=21000, memory=0, io=34000).items():
            line = f"avg10=0.00 avg60=0.00 avg300=0.00 total={per_second * self.now}\n"
            self.write(f"proc/pressure/{resource}", f"some {line}full {line}")

    def step(self):
        self.now += 1
        levels = [tenant.shape(self.now + 11 * i) for i, tenant in enumerate(self.tenants)]
        for tenant, level in zip(self.tenants, levels):
            tenant.work += level
            self.run_cards(tenant, level)
            if tenant.cpus:
                self.run_processes(tenant)
            if tenant.cpus and tenant.is_container:
                self.run_cgroup(tenant)
        loads = [tenant.cpus * level for tenant, level in zip(self.tenants, levels)]
        self.run_cpus(loads)
        self.run_devices()
        self.uptime(UP + self.now)
        self.write("proc/loadavg", f"{sum(loads):.2f} 98.40 97.12 101/2210 999999\n")
        used, cache = int(sum(tenant.memory for tenant in self.tenants) * GIB), 610 * GIB
        sizes = dict(MemTotal=MEMORY, MemFree=MEMORY - used - cache, MemAvailable=MEMORY - used)
        sizes |= dict(Cached=cache, Buffers=0, Shmem=0, SReclaimable=0, SwapTotal=0, SwapFree=0)
        sizes |= dict(AnonPages=used - 9 * GIB, SUnreclaim=6 * GIB, PageTables=3 * GIB, Dirty=GIB)
        self.memory(**{name: size >> 10 for name, size in sizes.items()})
