"""Made-up PMUs: their sysfs, in the kernel's formats, and a stand-in for perf_event_open."""

from collections import namedtuple

from support.program import row

HARDWARE, RAW = 0, 4
CYCLES, INSTRUCTIONS, REFERENCES, MISSES, BRANCHES, BRANCH_MISSES, _, FRONTEND, BACKEND = range(9)
CGROUP_FLAG = 4
# For each nanosecond.
CORE = {CYCLES: 3, INSTRUCTIONS: 4.5, REFERENCES: 0.09, MISSES: 0.018}
CORE |= {BRANCHES: 1, BRANCH_MISSES: 0.025, BACKEND: 1.2}
INTEL_FORMAT = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18"}
LINES = dict(scale="6.103515625e-5", unit="MiB")
JOULES = dict(scale="2.3283064365386962890625e-10", unit="Joules")

Opened = namedtuple("Opened", "type config pid cpu follows flags pinned user_only")


def counted(samples, event, scope, target="all"):
    """The sum over the samples, none of which may be unknown."""
    rows = [row(s, "counters", event=event, scope=scope, target=str(target)) for s in samples]
    return sum(found["count"] for found in rows)


class Pmus:
    def __init__(self, machine, build):
        self.machine, self.rates = machine, {}
        self.folder = machine.root / "standin"
        self.env = {
            "LD_PRELOAD": str(build / "tests/unit/libcounters.so"),
            "HWTOP_STANDIN": str(self.folder),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        self.options = ["--sysroot", machine.root]
        machine.write("proc/sys/kernel/perf_event_paranoid", "2\n")
        for name in ("rates", "opened", "read"):
            machine.write(f"standin/{name}", "")
        self.device("software", 1)

    def sockets(self, count, cpus_each):
        self.machine.cpus({cpu: {} for cpu in range(count * cpus_each)})
        for cpu in range(count * cpus_each):
            folder = f"sys/devices/system/cpu/cpu{cpu}"
            self.machine.write(f"{folder}/topology/physical_package_id", f"{cpu // cpus_each}\n")
            self.machine.write(f"{folder}/cache/index3/id", f"{cpu // cpus_each}\n")

    def processor(self, vendor, family, model):
        self.machine.write(
            "proc/cpuinfo",
            f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\n"
            f"model\t\t: {model}\nmodel name\t: A server CPU\n",
        )

    def amd(self, family, model):
        self.processor("AuthenticAMD", family, model)

    def device(self, name, type, format=INTEL_FORMAT, events={}, scaled={}, **files):
        files = {"type": type, **files, **{f"format/{k}": v for k, v in format.items()}}
        for event, terms in events.items():
            files[f"events/{event}"] = terms
            files |= {f"events/{event}.{key}": value for key, value in scaled.items()}
        for path, content in files.items():
            self.machine.write(f"sys/bus/event_source/devices/{name}/{path}", f"{content}\n")

    def count(self, type, rates, share=1):
        self.rates |= {(type, config): (rate, share) for config, rate in rates.items()}
        lines = [f"{t} {c:x} {rate} {share}\n" for (t, c), (rate, share) in self.rates.items()]
        self.machine.write("standin/rates", "".join(lines))

    def core(self):
        self.device("cpu", RAW, events={"mem-loads": "event=0xcd,umask=0x1"})
        self.count(HARDWARE, CORE)

    def skylake(self):
        """Two sockets of two CPUs, each with two memory channels and two links."""
        self.sockets(2, 2)
        self.core()
        cas = {
            "cas_count_read": "event=0x04,umask=0x03",
            "cas_count_write": "event=0x04,umask=0x0c",
        }
        for box in range(2):
            self.device(f"uncore_imc_{box}", 20 + box, events=cas, scaled=LINES, cpumask="0,2")
            self.count(20 + box, {0x304: 0.1, 0xC04: 0.025})
            self.device(f"uncore_upi_{box}", 30 + box, cpumask="0,2")
            self.count(30 + box, {0xF03: 0.09, 0xF02: 0.18})
        energy = {"energy-pkg": "event=0x02", "energy-ram": "event=0x03"}
        self.device("power", 40, events=energy, scaled=JOULES, cpumask="0,2")
        self.count(40, {2: 150 * 2**32 / 1e9, 3: 20 * 2**32 / 1e9})
        whole = {"event": "config:0-63"}
        self.device(
            "msr", 41, whole, dict(tsc="event=0x00", aperf="event=0x01", mperf="event=0x02")
        )
        self.count(41, {0: 2, 1: 1.6, 2: 1})
        self.device("cstate_core", 42, whole, {"c6-residency": "event=0x02"}, cpumask="0-3")
        self.count(42, {2: 0.8})
        self.device("cstate_pkg", 43, whole, {"c2-residency": "event=0x00"}, cpumask="0,2")
        self.count(43, {0: 0.2})

    def real_processes(self):
        """A prefix that shows these PMUs beside this machine's own processes and cgroups."""
        script = 'mount --bind "$0" /sys/bus/event_source/devices && exec env "$@"'
        devices = self.machine.root / "sys/bus/event_source/devices"
        variables = [f"{name}={value}" for name, value in self.env.items()]
        return ["unshare", "-m", "sh", "-c", script, str(devices), *variables]

    def opened(self):
        lines = (self.folder / "opened").read_text().splitlines()
        return [Opened(*map(int, line.split())) for line in lines]

    def reads(self):
        return len((self.folder / "read").read_text().split())
