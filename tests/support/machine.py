"""A made-up machine for --sysroot, in the kernel's file formats."""

import os
import shutil
from pathlib import Path

UPTIME = 1000


class Machine:
    def __init__(self, root):
        self.root = Path(root)
        self.write("etc/passwd", "root:x:0:0::/:/bin/sh\nada:x:1000:1000::/:/bin/sh\n")
        self.write("proc/sys/kernel/hostname", "testbox\n")
        self.write("proc/loadavg", "1.50 0.75 0.25 1/200 999\n")
        self.uptime(UPTIME)
        self.cpus({0: {}, 1: {}})
        self.memory(MemTotal=16 << 20, MemFree=8 << 20, MemAvailable=12 << 20, Cached=4 << 20)

    def write(self, path, content):
        """Whole or not at all, since hwtop may be reading."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / "draft"
        draft.write_bytes(content if isinstance(content, bytes) else str(content).encode())
        draft.replace(target)

    def remove(self, path):
        doomed = self.root / "doomed"
        (self.root / path).rename(doomed)
        shutil.rmtree(doomed) if doomed.is_dir() else doomed.unlink()

    def uptime(self, seconds):
        self.write("proc/uptime", f"{seconds:.2f} 0.00\n")

    def memory(self, **kibibytes):
        self.write("proc/meminfo", "".join(f"{k}: {v:>12} kB\n" for k, v in kibibytes.items()))

    def cpus(self, ticks):
        names = "user nice system idle iowait irq softirq steal guest guest_nice".split()
        rows = {f"cpu{cpu}": [own.get(name, 0) for name in names] for cpu, own in ticks.items()}
        rows = {"cpu ": [sum(column) for column in zip(*rows.values())], **rows}
        lines = [f"{name} {' '.join(map(str, values))}\n" for name, values in rows.items()]
        self.write("proc/stat", "".join(lines) + "intr 1 2 3\nctxt 10\nprocesses 999\n")

    def process(self, pid, name="worker", command=None, **facts):
        facts = {"ppid": 1, "state": "S", "uid": 0, "ticks": 0, "start": 100, **facts}
        name = name if isinstance(name, bytes) else name.encode()
        command = name + b"\0" if command is None else command
        get = lambda key: facts.get(key, 0)
        fields = [facts["state"], facts["ppid"], pid, pid, get("terminal"), -1, get("flags")]
        fields += [get("faults"), get("reaped_faults"), 0, 0, facts["ticks"], 0]
        fields += [get("reaped_ticks"), 0, 20, get("nice"), facts.get("threads", 1), 0]
        fields += [facts["start"], 1 << 30, get("rss") // 4096, 2**64 - 1, *[0] * 27]
        files = {
            "cmdline": command,
            "status": "Uid:\t{0}\t{0}\t{0}\t{0}\n".format(facts["uid"])
            + f"NSpid:\t{pid}{facts.get('inner_pid', '')}\n"
            + f"VmRSS:\t{get('rss') // 1024} kB\nVmSwap:\t{get('swap') // 1024} kB\n",
            "io": f"read_bytes: {get('read')}\nwrite_bytes: {get('written')}\n",
            "schedstat": f"{facts['ticks'] * 10**7} {get('waited')} 1\n",
            "cgroup": facts.get("cgroup", "0::/\n"),
            "stat": b"%d (%s) %s\n" % (pid, name, " ".join(map(str, fields)).encode()),
        }
        for file, content in files.items():
            if not (self.root / f"proc/{pid}/{file}").is_fifo():
                self.write(f"proc/{pid}/{file}", content)

    def log(self, *messages, seconds=UPTIME, priority=3, flag="-"):
        """Appends records to dev/kmsg. `seconds` is their time after boot."""
        path = self.root / "dev/kmsg"
        path.parent.mkdir(exist_ok=True)
        first = path.read_bytes().count(b"\n") if path.exists() else 0
        time = round(seconds * 1e6)
        with path.open("a") as log:
            lines = enumerate(messages, first)
            log.write("".join(f"{priority},{n},{time},{flag};{text}\n" for n, text in lines))

    def hang(self, path):
        """Makes opening this file block for ever."""
        os.mkfifo(self.root / "draft")
        (self.root / "draft").replace(self.root / path)

    def disks(self, devices, fields=20):
        """`devices` maps a name to its counters, by their place after the name."""
        lines = []
        for name, counters in devices.items():
            values = [counters.get(place, 0) for place in range(fields - 3)]
            lines.append(f" 8 {sum(name.encode()):6} {name} {' '.join(map(str, values))}\n")
        self.write("proc/diskstats", "".join(lines))

    def cgroup(self, path, mount="", **files):
        """File names have _ for their first dot: cpu_max, memory_usage_in_bytes."""
        files = files or {"cgroup_type": "domain"}
        for name, content in files.items():
            self.write(f"sys/fs/cgroup/{mount}{path}/{name.replace('_', '.', 1)}", f"{content}\n")
        if not mount:
            self.write("sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory pids\n")

    def container(self, pid, path, **facts):
        """A process in a version 2 cgroup of its own."""
        self.cgroup(path, cpu_stat="usage_usec 0", pids_current=1)
        self.process(pid, cgroup=f"0::{path}\n", inner_pid="\t1", **facts)

    def links(self, received):
        header = "Inter-|   Receive  |  Transmit\n face |bytes packets|bytes packets\n"
        lines = [f"{n:>6}:{count} 1 0 0 0 0 0 0 7 1 0 0 0 0 0 0\n" for n, count in received.items()]
        self.write("proc/net/dev", header + "".join(lines))
