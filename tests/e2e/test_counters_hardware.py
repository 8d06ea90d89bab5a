"""Hardware that is not here: generated sysfs trees, libpfm4's forced PMUs, and a stand-in kernel.

Event codes are those that Intel and AMD publish, as in Linux's tools/perf/pmu-events.
"""

import errno
import json
import os
import platform
from pathlib import Path

import pytest
from pytest import approx

from support.counters import BRANCHES, CGROUP_FLAG, CYCLES, HARDWARE, INSTRUCTIONS, LINES, RAW, Pmus
from support.program import amount, eventually, row
from test_doctor import examine

x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs libpfm4's x86 tables")


def near(number):
    return approx(number, rel=0.01)


@pytest.fixture
def pmus(machine, build):
    return Pmus(machine, build)


@pytest.fixture
def sample(hwtop, pmus):
    return lambda *more, **how: hwtop.sample(*pmus.options, *more, env=pmus.env, **how)


def test_by_default_only_cycles_and_instructions_are_counted(hwtop, pmus, sample, tmp_path):
    pmus.skylake()
    seen = sample("--record", tmp_path / "log")
    assert [(o.type, o.config, o.cpu, o.follows) for o in pmus.opened()] == [
        (HARDWARE, config, cpu, config) for cpu in range(4) for config in (CYCLES, INSTRUCTIONS)
    ]
    assert seen["system"]["ipc"] == 1.5 and seen["system"]["cycles_per_second"] == near(12e9)
    assert seen["system"]["cache_miss_percent"] is None
    assert [(r["scope"], r["event"], r["running_percent"]) for r in seen["counters"]] == [
        ("system", "cycles", 100),
        ("system", "instructions", 100),
    ]
    assert hwtop.sample("--replay", tmp_path / "log") == seen


def test_each_cpus_group_is_read_once_in_a_sample(hwtop, pmus):
    """The first sample reads nothing, and at this interval no third one comes."""
    pmus.skylake()
    screen = hwtop.screen(*pmus.options, "-d", 3600, size=(150, 40), env=pmus.env)
    screen.wait("IPC 1.50")
    assert pmus.reads() == 4


def test_every_figure_of_a_server(pmus, sample):
    pmus.skylake()
    seen = sample("--tables", "system,cpu_counters,sockets")
    assert len(seen["cpu_counters"]) == 4 and len(seen["sockets"]) == 2
    for cpus, found in [(4, seen["system"]), (2, seen["sockets"][1]), (1, seen["cpu_counters"][3])]:
        assert (found["ipc"], found["cache_miss_percent"]) == (1.5, 20)
        assert found["instructions_per_second"] == near(cpus * 4.5e9)
        assert found["real_frequency_hertz"] == near(3.2e9)
        assert found["cache_misses_per_thousand_instructions"] == 4
        assert (found["branch_miss_percent"], found["backend_stall_percent"]) == (2.5, 40)
        assert found["frontend_stall_percent"] is None
    assert "does not have" in seen["missing"]["sockets.frontend_stall_percent"]
    for socket in seen["sockets"]:
        assert socket["memory_read_bytes_per_second"] == near(12.8e9)
        assert socket["memory_write_bytes_per_second"] == near(3.2e9)
        assert socket["memory_bytes_per_second"] == near(16e9)
        assert socket["upi_receive_bytes_per_second"] == near(1.28e9)
        assert socket["upi_transmit_bytes_per_second"] == near(2.56e9)
        assert (socket["package_power_watts"], socket["dram_power_watts"]) == (near(150), near(20))
        assert (socket["core_c6_percent"], socket["package_c2_percent"]) == (near(40), near(10))
        assert socket["package_c6_percent"] is None and socket["l3_occupancy_bytes"] is None
    assert {o.cpu for o in pmus.opened() if o.type in (20, 21, 30, 31, 40)} == {0, 2}
    assert not any(o.pinned for o in pmus.opened())


def test_multiplexed_counts_are_scaled_in_each_interval(hwtop, pmus):
    pmus.core()
    stream = hwtop.stream(*pmus.options, "-d", 0.05, env=pmus.env)
    pmus.count(HARDWARE, {CYCLES: 1, INSTRUCTIONS: 2}, share=0.25)
    stream.settle()
    seen = stream.until(lambda seen: seen["system"]["ipc"])  # just after a late read there is none
    assert (seen["system"]["ipc"], seen["system"]["counter_running_percent"]) == (2, 25)
    assert row(seen, "counters", event="cycles")["count_per_second"] == near(2e9)

    pmus.count(HARDWARE, {CYCLES: 1}, share=0)
    stream.settle()
    seen = stream.until(lambda seen: "not counted" in seen["missing"]["system.ipc"])
    assert seen["system"]["ipc"] is None
    assert [(r["count"], r["running_percent"]) for r in seen["counters"]] == [(None, 0)] * 2


def test_counters_that_fill_the_pmu_pause_for_half_of_each_interval(hwtop, pmus):
    pmus.core()
    stream = hwtop.stream(*pmus.options, "--tables", "cpu_counters", "-d", 0.1, env=pmus.env)
    running = lambda seen: seen["cpu_counters"][0]["counter_running_percent"]
    assert running(stream.until(running)) == 100
    pmus.count(HARDWARE, {BRANCHES: 1}, share=0.5)
    cpu = stream.until(lambda seen: (running(seen) or 100) < 35)["cpu_counters"][0]
    assert (cpu["branch_miss_percent"], cpu["instructions_per_second"]) == (2.5, near(4.5e9))


def hybrid(pmus, count):
    pmus.device("cpu_core", RAW, cpus="0")
    pmus.device("cpu_atom", 10, cpus=f"1-{count}")
    pmus.count(HARDWARE, {RAW << 32 | CYCLES: 4, RAW << 32 | INSTRUCTIONS: 12})
    pmus.count(HARDWARE, {10 << 32 | CYCLES: 2, 10 << 32 | INSTRUCTIONS: 2})


def test_a_hybrid_cpu_counts_on_each_core_type(hwtop, pmus):
    pmus.sockets(1, 3)
    hybrid(pmus, 2)
    stream = hwtop.stream(*pmus.options, "--tables", "system,cpu_counters", "-d", 0.1, env=pmus.env)
    # A delay between the reads of two CPUs changes their weights in that sample.
    seen = stream.until(lambda seen: seen["system"]["ipc"] == near(2))
    assert [(r["core_type"], r["ipc"]) for r in seen["cpu_counters"]] == [
        ("cpu_core", 3),
        ("cpu_atom", 1),
        ("cpu_atom", 1),
    ]


def test_a_thread_that_moves_between_core_types_is_not_scaled_up(hwtop, pmus, sandbox, workload):
    hybrid(pmus, 1023)
    pmus.count(HARDWARE, {RAW << 32 | CYCLES: 4}, share=0.25)
    pmus.count(HARDWARE, {10 << 32 | CYCLES: 2}, share=0.75)
    pid = workload("").pid
    stream = hwtop.stream("-p", pid, "-d", 0.1, prefix=pmus.real_processes())
    figures = lambda process: (process["ipc"], process["counter_running_percent"])
    stream.until(lambda seen: figures(*seen["processes"]) == (near(1.8), near(100)))


@pytest.mark.parametrize(
    "device, events, codes",
    [
        (
            "uncore_imc_0",
            {"cas_count_read": "0x05,umask=0xcf", "cas_count_write": "0x05,umask=0xf0"},
            [0xCF05, 0xF005],
        ),
        ("uncore_imc", {"data_reads": "0x01", "data_writes": "0x02"}, [1, 2]),
        (
            "uncore_imc_free_running_1",
            {"data_read": "0xff,umask=0x20", "data_write": "0xff,umask=0x30"},
            [0x20FF, 0x30FF],
        ),
        (
            "uncore_imc_3",
            {
                "cas_count_read_sch0": "0x05,umask=0xcf",
                "cas_count_write_sch0": "0x05,umask=0xf0",
                "cas_count_read_sch1": "0x06,umask=0xcf",
                "cas_count_write_sch1": "0x06,umask=0xf0",
            },
            [0xCF05, 0xF005, 0xCF06, 0xF006],
        ),
    ],
    ids=["sapphire-rapids", "older-client", "newer-client", "granite-rapids"],
)
def test_intel_memory_controllers(pmus, sample, device, events, codes):
    events = {name: f"event={terms}" for name, terms in events.items()}
    pmus.device(device, 20, events=events, scaled=LINES, cpumask="0")
    pmus.count(20, dict(zip(codes, [0.5, 0.25] * 2)))
    [socket] = sample("--tables", "sockets")["sockets"]
    assert socket["memory_read_bytes_per_second"] == near(16e9 * len(codes))
    assert socket["memory_write_bytes_per_second"] == near(8e9 * len(codes))


def test_amd_memory_controllers_from_zen_4(pmus, sample):
    pmus.sockets(2, 1)
    pmus.amd(25, 17)
    for box in range(4):
        format = {"event": "config:0-7", "rdwrmask": "config:8-9"}
        pmus.device(f"amd_umc_{box}", 20 + box, format, cpumask=box // 2)
        pmus.count(20 + box, {0x10A: 0.1 * (box + 1), 0x20A: 0.05})
    sockets = sample("--tables", "sockets")["sockets"]
    assert [s["memory_read_bytes_per_second"] for s in sockets] == [near(19.2e9), near(44.8e9)]
    assert sockets[1]["memory_write_bytes_per_second"] == near(6.4e9)


@pytest.mark.parametrize("family, model, known", [(23, 49, True), (25, 1, True), (25, 17, False)])
def test_amd_data_fabric_until_zen_3(pmus, sample, family, model, known):
    pmus.core()
    pmus.amd(family, model)
    format = {"event": "config:0-7,32-35,59-60", "umask": "config:8-15"}
    pmus.device("amd_df", 20, format, cpumask=0)
    channels = [high << 32 | 0x3800 | low for high in (0, 1) for low in (0x07, 0x47, 0x87, 0xC7)]
    pmus.count(20, dict.fromkeys(channels, 0.125), share=0.5)
    seen = sample("--tables", "sockets")
    [socket] = seen["sockets"]
    assert socket["memory_bytes_per_second"] == (near(64e9) if known else None)
    assert socket["counter_running_percent"] == (50 if known else 100)
    assert socket["memory_read_bytes_per_second"] is None
    assert "level 2" in seen["missing"]["sockets.cache_miss_percent"]


def test_one_channel_that_cannot_be_counted_leaves_no_partial_sum(pmus, sample):
    pmus.skylake()
    pmus.count(21, {0x304: 0}, share=-errno.EBUSY)
    seen = sample("--tables", "sockets")
    for name in ("memory_read_bytes_per_second", "memory_bytes_per_second"):
        assert seen["sockets"][0][name] is None
        assert "another program" in seen["missing"][f"sockets.{name}"]
    assert seen["sockets"][0]["memory_write_bytes_per_second"] == near(3.2e9)


def test_resctrl_is_summed_over_its_control_groups(hwtop, machine, pmus):
    def write(group, domain, **files):
        for name, content in files.items():
            machine.write(
                f"sys/fs/resctrl/{group}/mon_data/mon_L3_0{domain}/{name}", f"{content}\n"
            )

    pmus.sockets(2, 1)
    for group in (".", "batch", "mon_groups/counted-above"):
        for domain in (0, 1):
            write(
                group, domain, llc_occupancy=1 << 20 + domain, mbm_total_bytes=5, mbm_local_bytes=5
            )
    write("batch", 1, mbm_local_bytes="Unavailable")
    stream = hwtop.stream(*pmus.options, "--tables", "sockets", "-d", 0.1, env=pmus.env)
    assert [s["l3_occupancy_bytes"] for s in stream.first["sockets"]] == [2 << 20, 4 << 20]
    assert [s["l3_local_memory_bytes_per_second"] for s in stream.first["sockets"]] == [0, None]
    moved = lambda samples, socket: amount(samples, "sockets", "l3_memory_bytes_per_second", socket=socket)
    samples = stream.measure(
        lambda step: write("batch", 1, mbm_total_bytes=step * 10**9),
        lambda samples: moved(samples, 1) == approx(1e9, rel=0.1),
    )
    assert {seen["sockets"][0]["l3_memory_bytes_per_second"] for seen in samples} == {0}


def test_named_events_take_their_boxes_scales_and_units_from_sysfs(pmus, sample):
    pmus.skylake()
    pmus.count(RAW, {0x401CD: 1, 0x1CD: 2})
    names = "imc/cas_count_read/,power/energy-pkg/,cpu/event=0xcd,umask=1,edge/,mem-loads:u"
    seen = sample("--counters", names)
    rate = lambda **match: row(seen, "counters", **match)["count_per_second"]
    assert rate(event="imc/cas_count_read/", scope="system") == near(25.6e9 / 2**20)
    assert rate(event="power/energy-pkg/", scope="socket", target="1") == near(150)
    assert row(seen, "counters", event="power/energy-pkg/", scope="system")["unit"] == "Joules"
    assert rate(event="cpu/event=0xcd,umask=1,edge/", scope="cpu", target="3") == near(1e9)
    assert {o.user_only for o in pmus.opened() if o.config == 0x1CD} == {1}


@x86
@pytest.mark.parametrize(
    "pmu, name, type, config, user_only",
    [
        ("skx", "MEM_LOAD_RETIRED:L3_MISS", RAW, 0x20D1, 0),
        ("icx", "MEM_LOAD_RETIRED.L2_HIT", RAW, 0x02D1, 0),
        ("skx", "UOPS_ISSUED:ANY:c=1:i=1:u", RAW, 0x180010E, 1),
        ("spr", "LONGEST_LAT_CACHE:MISS", RAW, 0x412E, 0),
        ("amd64_fam19h_zen3", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED", RAW, 0xC3, 0),
        ("amd64_fam19h_zen4", "RETIRED_FUSED_INSTRUCTIONS", RAW, 0x1000000D0, 0),
        (None, "skx_unc_imc1::UNC_M_CAS_COUNT:RD", 21, 0x304, 0),
        (None, "skx_unc_upi0::UNC_UPI_RXL_FLITS:ALL_DATA", 30, 0xF03, 0),
        ("skx", "instructions", HARDWARE, INSTRUCTIONS, 0),
        (None, "LLC-store-misses", 3, 0x10102, 0),
    ],
)
def test_vendors_names_are_opened_with_their_codes(hwtop, pmus, pmu, name, type, config, user_only):
    pmus.skylake()
    pmus.count(type, {config: 0.5})
    forced = {"LIBPFM_FORCE_PMU": pmu} if pmu else {"LIBPFM_ENCODE_INACTIVE": "1"}
    seen = hwtop.sample(*pmus.options, "--counters", name, "-d", 0.02, env=pmus.env | forced)
    found = row(seen, "counters", event=name, scope="system")
    assert found["count_per_second"] == near(1e9 if "_unc_" in name else 2e9)
    assert {o.user_only for o in pmus.opened() if (o.type, o.config) == (type, config)} == {
        user_only
    }


@x86
def test_vendors_names_are_listed_and_suggested(hwtop, pmus):
    pmus.core()
    run = lambda *more: hwtop.run(*pmus.options, *more, env={"LIBPFM_FORCE_PMU": "skx"})
    listed = run("--list-counters", "mem_load_retired*", "--format", "json").stdout.splitlines()
    helps = {entry["name"]: entry["description"] for entry in map(json.loads, listed)}
    assert "L3" in helps["MEM_LOAD_RETIRED:L3_MISS"]
    assert b"config=0x20d1 on cpu" in run("--list-counters=MEM_LOAD_RETIRED:L3_MISS").stdout
    for typed, meant in [
        ("MEM_LOAD_RETIRD", "MEM_LOAD_RETIRED"),
        ("MEM_LOAD_RETIRED:L3_MIS", "L3_MISS"),
    ]:
        result = run("--counters", typed)
        assert result.returncode == 2 and f"did you mean '{meant}'" in result.stderr.decode()


def test_a_cpu_going_offline_makes_no_partial_sum(hwtop, machine, pmus):
    pmus.core()
    stream = hwtop.stream(*pmus.options, "-d", 0.05, env=pmus.env)
    machine.cpus({0: {}, 4: {}, 5: {}})
    for seen in stream.settle() + stream.take(2):
        rate = seen["system"]["cycles_per_second"]
        assert rate is None or rate == near(3e9 * seen["system"]["cpu_count"])
    stream.until(lambda seen: seen["system"]["cycles_per_second"] == near(9e9))
    assert {o.cpu for o in pmus.opened()} == {0, 1, 4, 5}


def test_a_refusal_names_the_fix_and_is_not_tried_again(pmus, hwtop):
    pmus.core()
    pmus.count(HARDWARE, {CYCLES: 0}, share=-errno.EACCES)
    seen = hwtop.stream(*pmus.options, "-d", 0.02, env=pmus.env).take(5)[-1]
    assert "perf_event_paranoid=0 (it is 2)" in seen["missing"]["system.ipc"]
    assert seen["counters"] == [] and len(pmus.opened()) == 1


def test_with_few_descriptors_ipc_comes_first(pmus, sample):
    """Of 128 descriptors, 64 are the reserve, and counters get half of the rest: IPC on 16 CPUs."""
    pmus.sockets(1, 16)
    pmus.core()
    seen = sample("--tables", "system,cpu_counters", prefix=["prlimit", "--nofile=128"])
    assert (seen["system"]["ipc"], seen["system"]["cache_miss_percent"]) == (1.5, None)
    assert "budget of descriptors (32)" in seen["missing"]["system.cache_miss_percent"]


def diagnosis(hwtop, *options, **how):
    found = examine(hwtop, *options, **how)["PMU"]
    return found["status"], found["fix"]


def test_the_doctor_tells_a_missing_virtual_pmu_from_missing_perf_events(hwtop, machine, pmus):
    status, fix = diagnosis(hwtop, *pmus.options, env=pmus.env)
    assert status == "not" and fix.startswith("virt-xml ")
    pmus.core()
    assert diagnosis(hwtop, *pmus.options, env=pmus.env) == ("works", None)
    machine.remove("sys/bus/event_source")
    assert diagnosis(hwtop, *pmus.options, env=pmus.env) == ("not", None)


@pytest.mark.parametrize(
    "level, error, status, needed",
    [
        (1, errno.EACCES, "partly", 0),
        (2, errno.EACCES, "partly", 0),
        (3, errno.EACCES, "not", 0),
        (0, errno.EACCES, "not", None),
        (2, errno.EPERM, "not", None),
    ],
)
def test_the_doctor_gives_the_paranoid_level_only_where_it_is_the_cause(
    hwtop, machine, pmus, level, error, status, needed
):
    pmus.core()
    pmus.count(HARDWARE, {CYCLES: 0}, share=-error)
    machine.write("proc/sys/kernel/perf_event_paranoid", f"{level}\n")
    no_perfmon = ["setpriv", "--bounding-set=-perfmon"] if os.geteuid() == 0 else []
    fix = None if needed is None else f"sudo sysctl kernel.perf_event_paranoid={needed}"
    assert diagnosis(hwtop, *pmus.options, env=pmus.env, prefix=no_perfmon) == (status, fix)


@pytest.mark.parametrize("last, capability", [(37, "CAP_SYS_ADMIN"), (40, "CAP_PERFMON")])
def test_only_a_capability_that_the_kernel_has_is_asked_for(machine, pmus, sample, last, capability):
    pmus.core()
    pmus.count(HARDWARE, {CYCLES: 0}, share=-errno.EACCES)
    machine.write("proc/sys/kernel/perf_event_paranoid", "2\n")
    machine.write("proc/sys/kernel/cap_last_cap", f"{last}\n")
    assert f"{capability} or sysctl" in sample()["missing"]["system.ipc"]


def test_the_doctor_gives_a_container_the_capability_that_it_lacks(hwtop, pmus, sandbox):
    level = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    pmus.core()
    pmus.count(HARDWARE, {CYCLES: 0}, share=-errno.EPERM)
    fix = f"docker run --cap-add={'SYS_ADMIN' if level > 2 else 'PERFMON'} ..."
    assert diagnosis(hwtop, prefix=[*sandbox.prefix, *pmus.real_processes()]) == ("not", fix)


def test_the_doctor_gives_a_higher_limit_when_ipc_does_not_fit(hwtop, pmus):
    pmus.sockets(1, 17)
    pmus.core()
    found = diagnosis(hwtop, *pmus.options, env=pmus.env, prefix=["prlimit", "--nofile=128"])
    sudo = "" if os.geteuid() == 0 else "sudo "
    assert found == ("not", f"{sudo}prlimit --nofile=65536 {hwtop.binary}")


def test_resctrl_says_whether_it_is_absent_unmounted_or_unable_to_monitor(machine, pmus, sample):
    reason = lambda: sample("--tables", "sockets")["missing"]["sockets.l3_occupancy_bytes"]
    assert reason() == "this CPU or kernel has no resctrl"
    machine.write("proc/sys/kernel/osrelease", "4.13.16\n")
    assert reason() == "monitoring with resctrl needs Linux 4.14 or later"
    (machine.root / "sys/fs/resctrl").mkdir(parents=True)
    assert reason() == "resctrl is not mounted on /sys/fs/resctrl"
    (machine.root / "sys/fs/resctrl/info").mkdir()
    assert reason() == "resctrl cannot monitor the cache of this CPU"


def test_the_busiest_are_counted_only_while_a_column_shows(hwtop, pmus, cgroups, sandbox, workload):
    pmus.core()
    path = cgroups.make("lxc.payload.box")
    busy = workload("step()\nburn(60)", prefix=cgroups.entering(path))
    idle = workload("")
    busy.tell()
    how = dict(prefix=pmus.real_processes())
    seen = hwtop.sample(**how)
    assert {o.pid for o in pmus.opened()} == {-1}
    assert row(seen, "processes", pid=busy.pid)["ipc"] is None

    stream = hwtop.stream("--tables", "processes,cgroups", "--sort", "ipc", "-d", 0.1, **how)
    ipc = lambda seen, table, **match: row(seen, table, **match)["ipc"]
    seen = stream.until(
        lambda s: ipc(s, "processes", pid=busy.pid) and ipc(s, "cgroups", path=path)
    )
    assert seen["processes"][0]["ipc"] == 1.5 and ipc(seen, "processes", pid=idle.pid) is None
    assert sum(process["ipc"] is not None for process in seen["processes"]) <= 8
    stream.until(lambda seen: "busiest" in seen["missing"]["processes.ipc"])
    cpus = {o.cpu for o in pmus.opened() if o.flags & CGROUP_FLAG}
    assert len(cpus) == os.sysconf("SC_NPROCESSORS_ONLN")


def test_the_tab_counts_while_it_is_shown_and_replays(hwtop, pmus, tmp_path):
    pmus.skylake()
    log = tmp_path / "log"
    screen = hwtop.screen(*pmus.options, "--record", log, size=(150, 40), env=pmus.env)
    descriptors = lambda: len(list(Path(f"/proc/{screen.process.pid}/fd").iterdir()))
    screen.wait("IPC 1.50")
    assert len(pmus.opened()) == 8
    before = descriptors()
    screen.send("7")
    screen.wait(r"Sockets 2[^$]*1 +1.50 +3.20GHz.* 11.9G .*150W")
    screen.wait("LLC miss 20%.*Branch miss 2.5%.*Clock 3.20GHz")
    screen.send("f")
    screen.wait("Memory 14.9G/s.*Power 150W")
    screen.send("1")
    eventually(lambda: screen.pump() or descriptors() <= before + 2)
    screen.send("q")
    screen.finish()
    printed = hwtop.run("--replay", log, "--tables", "sockets", "--format", "json").stdout
    seen = [json.loads(line) for line in printed.splitlines()]
    assert seen[0]["missing"] == {"sockets": "not collected"}
    assert any(s["package_power_watts"] == near(150) for one in seen for s in one["sockets"])


def test_what_is_opened_is_counted(hwtop, pmus, cgroups, sandbox, workload):
    pmus.core()
    pid = workload("", prefix=cgroups.entering(cgroups.make("lxc.payload.box"))).pid
    screen = hwtop.screen(prefix=pmus.real_processes())
    screen.wait("IPC 1.50")
    screen.send("3")
    screen.wait("CONTAINER.*IPC[^$]*box")
    screen.send("\\", *"box", "\r", "\r")
    screen.wait("IPC 1.50 .*LLC miss 20%")
    assert not any(o.pid == pid for o in pmus.opened())
    screen.send("\r")
    screen.wait("│ IPC 1.50 .*branch miss 2.5%")
    assert any(o.pid == pid for o in pmus.opened())


def test_a_named_uncore_event_follows_its_cpu_mask(hwtop, machine, pmus):
    pmus.skylake()
    event = ["--counters", "uncore_imc/cas_count_read/", "--tables", "counters"]
    stream = hwtop.stream(*pmus.options, *event, "-d", 0.1, env=pmus.env)
    rate = lambda seen: row(seen, "counters", scope="system")["count_per_second"]
    before = rate(stream.until(rate))
    for box in (0, 1):
        machine.write(f"sys/bus/event_source/devices/uncore_imc_{box}/cpumask", "0,3\n")
    machine.cpus({0: {}, 1: {}, 3: {}})
    stream.settle()
    assert rate(stream.until(rate)) == approx(before, rel=0.1)
