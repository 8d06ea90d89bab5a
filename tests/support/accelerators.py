"""A made-up machine with accelerators, and the stand-ins for their vendors' libraries."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from support.machine import Machine

MIB, GIB = 1 << 20, 1 << 30
DEVICES = "sys/bus/pci/devices"
LIBRARIES = {"metax": "libmxsml.so", "nvidia": "libnvidia-ml.so.1", "ascend": "libdcmi.so"}
C500_BUSES = [f"0000:{bus:02x}:00.0" for bus in (0x0E, 0x0F, 0x10, 0x12, 0x3E, 0x3F, 0x40, 0x41)]
LINK = dict(
    current_link_speed="16.0 GT/s PCIe",
    current_link_width=16,
    max_link_speed="16.0 GT/s PCIe",
    max_link_width=16,
)


class Server(Machine):
    """Any user may read it. Run hwtop with `*server.options, env=server.env`."""

    def __init__(self, build, root=None):
        self.build, self.folder = build, Path(tempfile.mkdtemp())
        self.folder.chmod(0o755)
        super().__init__(root or self.folder / "machine")
        self.libraries = self.folder / "lib"
        self.libraries.mkdir(0o755)
        self.scripts, self.facts = {}, {}
        self.options = ["--sysroot", self.root]
        self.env = {
            "LD_LIBRARY_PATH": str(self.libraries),
            "HWTOP_STANDIN": str(self.root / "standin"),
        }
        self.link("proc/self/ns/pid", "pid:[4026531836]")
        self.write(
            "usr/share/misc/pci.ids", "10de  NVIDIA Corporation\n\t20b2  GA100 [A100 80GB]\n"
        )
        self.process(1, "init")

    def close(self):
        shutil.rmtree(self.folder)

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(target, self.root / "draft")
        (self.root / "draft").replace(self.root / path)

    def device(self, bus, ids, driver=None, kind=0x030000, behind=(), files=None, **more):
        """`ids` is "vendor:device", and `behind` the bridges above it. It appears all at once."""
        vendor, device = ids.split(":")
        folder = "/".join(["sys/devices/pci", *behind, bus])
        files = {"power/runtime_status": "active", "numa_node": -1, **(files or {}), **more}
        files |= {"vendor": f"0x{vendor}", "device": f"0x{device}", "class": f"{kind:#08x}"}
        for name, content in files.items():
            self.write(f"{folder}/{name}", f"{content}\n")
        if driver:
            self.link(f"{folder}/driver", f"../drivers/{driver}")
        self.link(f"{DEVICES}/{bus}", self.root / folder)

    def set(self, bus, file, content):
        self.write(f"{DEVICES}/{bus}/{file}", f"{content}\n")

    def install(self, vendor, old=False, **script):
        name = LIBRARIES[vendor]
        source = self.build / "tests/standins" / (f"old-{name}" if old else name)
        shutil.copy(source, self.libraries / name)
        (self.libraries / name).chmod(0o755)
        self.say("library", **{"init": 0, **script})

    def say(self, card, **script):
        """Changes what the stand-in says of a card; None makes a key unsupported."""
        script = self.scripts[card] = {**self.scripts.get(card, {}), **script}
        words = lambda value: " ".join(map(str, value)) if isinstance(value, list) else value
        lines = [f"{key} {words(value)}\n" for key, value in script.items() if value is not None]
        self.write(f"standin/{card}", "".join(lines))

    def worker(self, pid, name="python", container=None, **facts):
        if container:
            identity = f"{pid:x}".ljust(64, "c")
            config = {"Name": f"/{container}", "Config": {"Image": "trainer:2.8"}}
            self.write(f"var/lib/docker/containers/{identity}/config.v2.json", json.dumps(config))
            self.cgroup(f"/docker/{identity}", cpu_stat="usage_usec 0", pids_current=1)
            facts |= dict(cgroup=f"0::/docker/{identity}\n", inner_pid="\t1")
        self.facts[pid] = dict(name=name, **facts)
        self.process(pid, **self.facts[pid])

    def run(self, pid):
        """Lets a worker use the CPU, as it must to open or close anything."""
        self.facts[pid]["ticks"] = self.facts[pid].get("ticks", 0) + 1
        self.process(pid, **self.facts[pid])

    def open(self, pid, fd, node, figures=None):
        lines = [f"drm-{key}:\t{value}\n" for key, value in (figures or {}).items()]
        self.write(f"proc/{pid}/fdinfo/{fd}", "pos:\t0\nflags:\t02100002\n" + "".join(lines))
        self.link(f"proc/{pid}/fd/{fd}", f"/dev/{node}")

    def c500(self, card, bus, **script):
        nodes = {f"drm/card{card + 1}/dev": "226:1", f"drm/renderD{128 + card}/dev": "226:128"}
        best = dict(max_link_speed="32.0 GT/s PCIe", max_link_width=16)
        idle = dict(
            name="MXC500",
            available=1,
            centidegrees=3500 + 50 * card,
            milliwatts=[40000, 12000, 5000],
            limit=350000,
            kibibytes=[826 << 10, 65536 << 10],
            xcore=0,
            clock=1125,
            memory_clock=1800,
            throttle=1,
            ecc=[0, 0, 0, 0, 0],
            link=[32, 16],
            ports=[1, 1, 1, 5, 5, 5, 5],
            bios="1.13.4.0",
            driver="3.6.11",
            processes=[],
        )
        # A running hwtop asks the library as soon as the card is on the bus.
        self.say(card, bus=bus, **{**idle, **script})
        self.device(bus, "9999:4001", "METAX", 0x038000, files=nodes | best, numa_node=card // 4)

    def eight_c500(self, old=False):
        """Card 6 serves a model, 7 trains one, 4 is held but idle, and the rest are free."""
        self.install("metax", old, runtime="3.5.3.18")
        for card, bus in enumerate(C500_BUSES):
            self.c500(card, bus)
        self.worker(400, "jupyter", "notebook", uid=1000)
        self.worker(600, "vllm", "vllm-serve", command=b"vllm\0serve\0--port=8000\0", uid=1000)
        self.worker(700, "python", "train-7b", command=b"python\0train.py\0")
        self.say(4, kibibytes=[1338 << 10, 65536 << 10], processes=[400, 512 * MIB, -1])
        for card, pid, busy, degrees in ((6, 600, 97, 80), (7, 700, 41, 78)):
            self.say(
                card,
                xcore=busy,
                centidegrees=100 * degrees,
                milliwatts=[150000, 50000, 20000],
                kibibytes=[63680 << 10, 65536 << 10],
                processes=[pid, 62854 * MIB, -1],
            )
        return self
