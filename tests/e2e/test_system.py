"""CPUs, memory and counters, on made-up machines."""

import pytest
from pytest import approx

from support.machine import UPTIME
from support.program import amount, row


def first_with(stream, column="cpu_percent"):
    return stream.until(lambda sample: sample["system"][column] is not None)


def test_cpu_time_is_split_by_kind(hwtop, machine):
    stream = hwtop.stream("--sysroot", machine.root)
    busy = dict(
        user=30, nice=10, system=20, idle=15, iowait=10, irq=2, softirq=3, steal=10, guest=25
    )
    machine.cpus({0: busy, 1: {"idle": 100}})
    sample = first_with(stream)
    kinds = "busy user nice system iowait irq steal".split()
    assert [sample["cpus"][0][f"{kind}_percent"] for kind in kinds] == [75, 40, 10, 20, 10, 5, 10]
    assert sample["system"]["cpu_percent"] == 37.5


def test_cpus_are_keyed_by_id(hwtop, machine):
    online = (0, 1, 4, 5)
    machine.cpus({cpu: {} for cpu in online})
    machine.write("sys/devices/system/node/node0/cpulist", "0-1\n")
    machine.write("sys/devices/system/node/node1/cpulist", "4,5-7\n")
    for cpu in online:
        folder = f"sys/devices/system/cpu/cpu{cpu}"
        machine.write(f"{folder}/cpufreq/scaling_cur_freq", f"{(cpu + 1) * 1000000}\n")
        machine.write(f"{folder}/topology/physical_package_id", f"{cpu // 4}\n")
        machine.write(f"{folder}/topology/core_id", f"{cpu % 4}\n")
    for package in (0, 1):
        chip = f"sys/class/hwmon/hwmon{3 - package}"
        machine.write(f"{chip}/name", "coretemp\n")
        for channel, label, degrees in ((1, f"Package id {package}", 60), (2, "Core 0", 50)):
            machine.write(f"{chip}/temp{channel}_label", label + "\n")
            machine.write(f"{chip}/temp{channel}_input", f"{(degrees + package) * 1000}\n")
    stream = hwtop.stream("--sysroot", machine.root)
    machine.cpus({cpu: {"user": cpu * 10, "idle": 100 - cpu * 10} for cpu in online})
    sample = first_with(stream)
    names = "cpu busy_percent frequency_hertz numa_node temperature_celsius".split()
    assert [[cpu[name] for name in names] for cpu in sample["cpus"]] == [
        [0, 0, 1e9, 0, 50],
        [1, 10, 2e9, 0, 60],
        [4, 40, 5e9, 1, 51],
        [5, 50, 6e9, 1, 61],
    ]
    assert sample["system"]["cpu_temperature_celsius"] == 61


def test_a_cpu_leaving_or_joining_makes_no_spike(hwtop, machine):
    stream = hwtop.stream("--sysroot", machine.root)
    machine.cpus({0: {"user": 10, "idle": 90}, 2: {"user": 10**9}})
    sample = first_with(stream)
    assert sample["system"]["cpu_percent"] == 10
    assert [(cpu["cpu"], cpu["busy_percent"]) for cpu in sample["cpus"]] == [(0, 10), (2, None)]


def test_1024_cpus_are_counted_and_leave_room_for_processes(hwtop, machine):
    machine.cpus({cpu: {} for cpu in range(1024)})
    for node in range(2):
        machine.write(
            f"sys/devices/system/node/node{node}/cpulist", f"{node * 512}-{node * 512 + 511}"
        )
    for pid in range(1, 30):
        machine.process(pid)
    screen = hwtop.screen("--sysroot", machine.root, size=(80, 24))
    stream = hwtop.stream("--sysroot", machine.root)
    screen.wait("of 1024")
    machine.cpus({cpu: {"user" if cpu >= 768 else "idle": 100} for cpu in range(1024)})
    sample = first_with(stream)
    assert (len(sample["cpus"]), sample["system"]["cpu_percent"]) == (1024, 25)
    screen.wait(r"n0 .* n1 ")
    screen.wait_until(lambda: len(screen.pids()) >= 10)


@pytest.mark.parametrize("falling", ["idle", "iowait"])
def test_a_step_back_in_idle_time_counts_as_zero(hwtop, machine, falling):
    machine.cpus({0: {"user": 100, falling: 1000}})
    stream = hwtop.stream("--sysroot", machine.root)
    machine.cpus({0: {"user": 150, falling: 997}})
    system = first_with(stream)["system"]
    assert (system["cpu_percent"], system["cpu_iowait_percent"]) == (100, 0)


def test_cache_is_apart_from_used_memory(hwtop, machine):
    machine.memory(
        MemTotal=1000,
        MemFree=100,
        MemAvailable=500,
        Buffers=50,
        Cached=400,
        SwapCached=7,
        SwapTotal=300,
        SwapFree=200,
        Shmem=100,
        SReclaimable=50,
    )
    system = hwtop.sample("--sysroot", machine.root)["system"]
    names = "memory_used memory_cache memory_available memory_shared swap_used".split()
    assert [system[f"{name}_bytes"] / 1024 for name in names] == [500, 400, 500, 100, 100]
    assert (system["load_1"], system["hostname"], system["uptime_seconds"]) == (
        1.5,
        "testbox",
        UPTIME,
    )


def test_inconsistent_meminfo_stays_within_the_total(hwtop, machine):
    machine.memory(
        MemTotal=1000, MemFree=900, MemAvailable=5000, Cached=4000, SwapTotal=1, SwapFree=9
    )
    system = hwtop.sample("--sysroot", machine.root)["system"]
    assert system["memory_used_bytes"] == system["swap_used_bytes"] == 0
    assert system["memory_available_bytes"] == system["memory_total_bytes"]


@pytest.mark.alone
def test_pressure_is_the_share_of_this_interval(hwtop, machine):
    line = "some avg10=99.00 avg60=0.00 avg300=0.00 total={}\n"
    machine.write("proc/pressure/cpu", line.format(10**12))
    stream = hwtop.stream("--sysroot", machine.root)
    machine.write("proc/pressure/cpu", line.format(10**12 + 100_000))
    samples = stream.settle()
    assert amount(samples, "system", "cpu_pressure_percent") == approx(10, rel=0.1)
    assert samples[-1]["system"]["io_pressure_percent"] is None
    assert "psi=1" in samples[-1]["missing"]["system.io_pressure_percent"]


@pytest.mark.alone
def test_a_counter_reset_gives_no_rate_for_one_interval(hwtop, machine):
    machine.process(7, ticks=500, read=2**63 + 5)
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "processes")
    machine.process(7, ticks=500, read=2**63 + 1005)
    assert amount(stream.settle(), "processes", "read_bytes_per_second") == approx(1000, rel=0.1)
    machine.process(7, ticks=3, read=10)
    samples = stream.settle() + [stream.next()]
    for column in ("cpu_percent", "read_bytes_per_second"):
        rates = [sample["processes"][0][column] for sample in samples]
        assert rates.count(None) == 1 and set(rates) == {None, 0}


@pytest.mark.alone
def test_a_process_started_in_the_interval_has_a_rate_and_an_older_one_has_none(hwtop, machine):
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "processes")
    machine.process(7, ticks=10, start=UPTIME * 100)
    machine.process(8, ticks=10**6, start=5)
    samples = stream.settle()
    assert amount(samples, "processes", "cpu_percent", pid=7) == approx(10, rel=0.1)
    assert amount(samples, "processes", "cpu_percent", pid=8) == 0


@pytest.mark.alone
def test_after_a_suspend_ages_include_it_and_rates_do_not(hwtop, machine):
    machine.process(7, start=100)
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "processes")
    machine.uptime(UPTIME + 3600)
    machine.process(7, start=100, ticks=10)
    samples = stream.settle()
    assert samples[-1]["processes"][0]["age_seconds"] == UPTIME + 3599
    assert amount(samples, "processes", "cpu_percent") == approx(10, rel=0.1)


def test_users_are_named_by_the_roots_own_passwd(hwtop, machine):
    machine.process(1, uid=1000, swap=8 << 20)
    machine.process(2, uid=4242)
    sample = hwtop.sample("--sysroot", machine.root)
    assert [process["user"] for process in sample["processes"]] == ["ada", "4242"]
    assert (
        row(hwtop.sample("--sysroot", machine.root, "-u", "ada"), "processes")["swap_bytes"]
        == 8 << 20
    )


@pytest.mark.parametrize(
    "content", [None, b"", b"\0\xff(((\n\n", b"cpu0 " + b"9" * 400, b"x (a"], ids=range(5)
)
def test_absent_or_broken_files_give_nulls_with_reasons(hwtop, machine, content):
    machine.process(1)
    machine.process(2)
    paths = (
        "stat meminfo loadavg uptime diskstats net/dev net/snmp vmstat pressure/io self/mountinfo"
    )
    for path in paths.split() + "1/stat 2/status 2/io 2/schedstat".split():
        machine.write(f"proc/{path}", content or b"")
        if content is None:
            machine.remove(f"proc/{path}")
    sample = hwtop.sample("--sysroot", machine.root)
    assert [process["pid"] for process in sample["processes"]] == [2]
    for name in ("cpu_percent", "memory_total_bytes", "load_1", "uptime_seconds"):
        assert sample["system"][name] is None
    assert sample["processes"][0]["age_seconds"] is None
    for table, rows in (("system", [sample["system"]]), ("processes", sample["processes"])):
        for name, value in rows[0].items():
            assert (value is None) == (f"{table}.{name}" in sample["missing"])
