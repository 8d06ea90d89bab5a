"""A source that is slow, or cannot be opened, delays its own values and nothing else."""

import fcntl
import os
import statistics

import pytest
from pytest import approx

from support.program import row

RECEIVED = "receive_bytes_per_second"
PORT = "sys/class/infiniband/mlx5_0/ports/1"


class SlowKernel:
    """See tests/standins/slow_kernel.c."""

    def __init__(self, build, folder):
        self.folder = folder
        folder.mkdir()
        self.env = {
            "LD_PRELOAD": str(build / "tests/standins/libslow_kernel.so"),
            "HWTOP_STANDIN": str(folder),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def switch(self, name, text=""):
        (self.folder / "draft").write_text(text)
        return (self.folder / "draft").replace(self.folder / name)


@pytest.fixture
def kernel(build, tmp_path):
    return SlowKernel(build, tmp_path / "kernel")


def test_clock_speeds_that_sleep_arrive_later_and_are_read_less_often(hwtop, machine, kernel):
    machine.cpus({cpu: {} for cpu in range(192)})
    for cpu in range(192):
        machine.write(f"sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_cur_freq", 2000000 + cpu)
    sleeps = kernel.switch("aperfmperf")
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.1, "--tables", "cpus", env=kernel.env)
    assert stream.first["cpus"][0]["frequency_hertz"] is None
    assert "still being read" in stream.first["missing"]["cpus.frequency_hertz"]
    sample = stream.until(lambda sample: sample["cpus"][0]["frequency_hertz"])
    assert [cpu["frequency_hertz"] for cpu in sample["cpus"]] == [
        2e9 + cpu * 1000 for cpu in range(192)
    ]
    assert stream.take(12)[-1]["cpus"][191]["frequency_hertz"] == 2000191000
    assert sleeps.stat().st_size == 192


def test_rates_of_slow_firmware_are_over_the_time_between_its_readings(hwtop, machine, kernel):
    machine.write(f"{PORT}/state", "4: ACTIVE\n")
    kernel.switch("firmware")
    options = ["--sysroot", machine.root, "-d", 0.05, "--tables", "rdma_ports"]
    stream = hwtop.stream(*options, env=kernel.env)
    rates = []

    def has_the_right_median(sample):
        rates.extend({sample["rdma_ports"][0][RECEIVED]} - {None})
        return len(rates) >= 30 and statistics.median(rates) == approx(1e6, rel=0.15)

    stream.until(has_the_right_median)
    # A reading takes 180 ms, so several samples show each.
    assert len(set(rates)) < len(rates) / 2


@pytest.mark.parametrize(
    "path", ["sys/class/hwmon/hwmon0/temp1_input", "proc/cpuinfo", "sys/class/net/eth0/speed"]
)
def test_sampling_goes_on_while_a_driver_hangs(hwtop, machine, path):
    machine.write("sys/class/hwmon/hwmon0/name", "k10temp\n")
    machine.write("sys/class/net/eth0/operstate", "up\n")
    machine.links({"eth0": 5})
    machine.write(path, "")
    machine.hang(path)
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.05)
    assert any("still being read" in reason for reason in stream.first["missing"].values())
    machine.process(7, "later")
    stream.until(lambda sample: row(sample, "processes", pid=7))


def test_rates_are_missing_while_an_adapter_hangs(hwtop, machine):
    counter = f"{PORT}/counters/port_rcv_data"
    machine.write(counter, 5)
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.05, "--tables", "rdma_ports")
    stream.until(lambda sample: sample["rdma_ports"][0][RECEIVED] == 0)
    machine.hang(counter)
    sample = stream.until(lambda sample: sample["rdma_ports"][0][RECEIVED] is None)
    assert sample["missing"]["rdma_ports"] == "an adapter does not answer"


def test_links_come_back_when_the_rtnl_lock_is_released(hwtop, kernel):
    with open(kernel.switch("rtnl")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stream = hwtop.stream("-d", 0.05, "--tables", "system,interfaces", env=kernel.env)
        sample = stream.take(3)[-1]
        assert sample["interfaces"] == [] and sample["system"]["memory_total_bytes"]
        assert "network driver" in sample["missing"]["interfaces"]
    stream.until(
        lambda sample: (row(sample, "interfaces", name="lo") or {}).get(RECEIVED) is not None
    )


def test_only_a_new_container_waits_for_the_rtnl_lock(cgroups, hwtop, kernel, workload):
    def start(name):
        path = cgroups.make(f"lxc.payload.{name}")
        workload("step()", prefix=[*cgroups.entering(path), "unshare", "--net"])
        return path

    def traffic(sample, path):
        return (row(sample, "cgroups", path=path) or {}).get(RECEIVED)

    old = start("old")
    options = ["-d", 0.05, "--cgroup", cgroups.top, "--tables", "cgroups"]
    stream = hwtop.stream(*options, env=kernel.env)
    stream.until(lambda sample: traffic(sample, old) == 0)
    with open(kernel.switch("rtnl")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        new = start("new")
        sample = stream.until(
            lambda sample: "slow to describe" in sample["missing"].get(f"cgroups.{RECEIVED}", "")
        )
        assert (traffic(sample, old), traffic(sample, new)) == (0, None)
    stream.until(lambda sample: traffic(sample, new) == 0)


def test_many_stuck_command_lines_all_come_back(hwtop, machine):
    pids = range(1, 41)
    for pid in pids:
        machine.process(pid, command=b"before\0")
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.05, "--tables", "processes")
    for pid in pids:
        machine.hang(f"proc/{pid}/cmdline")
    stream.until(lambda sample: all(process["stale"] for process in sample["processes"]))
    for pid in pids:
        with open(machine.root / f"proc/{pid}/cmdline", "wb"):
            machine.write(f"proc/{pid}/cmdline", b"after\0")
    stream.until(lambda sample: [p["command"] for p in sample["processes"]] == ["after"] * 40)


def test_a_lack_of_descriptors_ends_no_process_and_no_cgroup(hwtop, machine, kernel):
    machine.container(50, "/docker/" + "a" * 64)
    machine.cgroup("/empty/below")
    options = ["--sysroot", machine.root, "-d", 0.05, "--tables", "processes,cgroups"]
    stream = hwtop.stream(*options, env=kernel.env)
    paths = sorted(cgroup["path"] for cgroup in stream.first["cgroups"])
    assert "/empty/below" in paths
    kernel.switch("emfile", ".\n/stat\n")
    machine.process(60, "new")
    stream.until(lambda sample: "Too many open files" in sample["missing"].get("processes", ""))
    sample = stream.take(2)[-1]
    assert row(sample, "processes", pid=50)["state"] == "S"
    assert sorted(cgroup["path"] for cgroup in sample["cgroups"]) == paths
    kernel.switch("emfile")
    stream.until(
        lambda sample: row(sample, "processes", pid=60) and "processes" not in sample["missing"]
    )


def test_a_process_that_began_in_a_lack_of_descriptors_is_found(hwtop, kernel, workload):
    hwtop.without_iterator()
    stream = hwtop.stream("-d", 0.05, "--tables", "processes", env=kernel.env)
    kernel.switch("emfile", ".\n/stat\n")
    child = workload("step()")
    assert row(stream.settle()[-1], "processes", pid=os.getpid())["state"] != "X"
    assert not row(stream.take(3)[-1], "processes", pid=child.pid)
    kernel.switch("emfile")
    assert row(stream.settle()[-1], "processes", pid=child.pid)
