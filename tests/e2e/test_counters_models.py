"""What differs between CPU models. Names and codes are those of Linux's arch/x86/events."""

import errno

import pytest
from pytest import approx

from support.counters import BACKEND, FRONTEND, HARDWARE, LINES, RAW, Pmus
from support.program import amount, row

CYCLES = {"cpu-cycles": "event=0x3c"}
PERFORMANCE_CORE = {
    "slots": "event=0x00,umask=0x4",
    "topdown-retiring": "event=0x00,umask=0x80",
    "topdown-bad-spec": "event=0x00,umask=0x81",
    "topdown-fe-bound": "event=0x00,umask=0x82",
    "topdown-be-bound": "event=0x00,umask=0x83",
}
PERFORMANCE_RATES = {0x400: 20, 0x8000: 6, 0x8100: 1, 0x8200: 3, 0x8300: 10}
EFFICIENCY_CORE = {
    "topdown-retiring": "event=0x72,umask=0x0",
    "topdown-bad-spec": "event=0x73,umask=0x0",
    "topdown-fe-bound": "event=0x71,umask=0x0",
    "topdown-be-bound": "event=0x74,umask=0x0",
}
EFFICIENCY_RATES = {0x3C: 2, 0x72: 2, 0x73: 1, 0x71: 6, 0x74: 3}


def near(number):
    return approx(number, rel=0.01)


def stalls(found):
    return found["frontend_stall_percent"], found["backend_stall_percent"]


@pytest.fixture
def pmus(machine, build):
    pmus = Pmus(machine, build)
    pmus.core()
    return pmus


@pytest.fixture
def sample(hwtop, pmus):
    def take(*more, env={}):
        return hwtop.sample(*pmus.options, "-d", 0.05, *more, env=pmus.env | env)

    return take


@pytest.mark.parametrize(
    "model, schedulers",
    [(0x8F, 1), (0xCF, 1), (0xAD, 2), (0xAE, 2), (0xAF, 2), (0xB6, 2), (0xDD, 2)],
)
def test_xeon_6_counts_both_schedulers_of_a_channel(pmus, sample, model, schedulers):
    pmus.processor("GenuineIntel", 6, model)
    named = {"cas_count_read": "event=0x05,umask=0xcf", "cas_count_write": "event=0x05,umask=0xf0"}
    pmus.device("uncore_imc_0", 20, events=named, scaled=LINES, cpumask="0")
    pmus.count(20, {0xCF05: 0.5, 0xCF06: 0.5, 0xF005: 0.25, 0xF006: 0.25})
    [socket] = sample("--tables", "sockets")["sockets"]
    assert socket["memory_read_bytes_per_second"] == near(32e9 * schedulers)
    assert socket["memory_write_bytes_per_second"] == near(16e9 * schedulers)


@pytest.mark.parametrize(
    "family, model, expected",
    [
        (0x17, 0x01, (10, 40)),
        (0x17, 0x50, (10, 40)),
        (0x17, 0x31, (20, None)),
        (0x19, 0x01, (20, None)),
        (0x19, 0x11, (20, 80)),
        (0x1A, 0x02, (20, 60)),
        (0x1A, 0x50, (20, None)),
    ],
    ids=["zen-1", "late-zen-1", "zen-2", "zen-3", "zen-4", "zen-5", "zen-6"],
)
def test_the_generic_stall_events_are_trusted_only_on_zen_1(pmus, sample, family, model, expected):
    """Linux 6.1 opens both on every Zen, as event 0x87."""
    pmus.amd(family, model)
    pmus.count(HARDWARE, {FRONTEND: 0.3, BACKEND: 1.2})
    pmus.count(RAW, {0xA9: 0.6, 0x100001EA0: 14.4})
    seen = sample("--tables", "sockets")
    assert stalls(seen["sockets"][0]) == expected
    assert expected[1] or "this AMD core" in seen["missing"]["sockets.backend_stall_percent"]


@pytest.mark.parametrize(
    "events, rates, expected",
    [
        (PERFORMANCE_CORE, PERFORMANCE_RATES, (15, 50)),
        (EFFICIENCY_CORE, EFFICIENCY_RATES, (50, 25)),
    ],
    ids=["sapphire-rapids", "sierra-forest"],
)
def test_intel_stalls_are_top_down_level_1(pmus, sample, events, rates, expected):
    pmus.device("cpu", RAW, events=CYCLES | events)
    pmus.count(RAW, rates)
    seen = sample("--tables", "system,cpu_counters,sockets")
    for found in (seen["system"], seen["cpu_counters"][0], seen["sockets"][0]):
        assert stalls(found) == expected
    leaders = [o.config for o in pmus.opened() if o.type == RAW and o.cpu == 0 and not o.follows]
    assert len(leaders) == 1, "a core has one counter for slots, so two groups would take turns"


def hybrid(pmus):
    pmus.sockets(1, 2)
    pmus.machine.remove("sys/bus/event_source/devices/cpu")
    pmus.device("cpu_core", RAW, events=CYCLES | PERFORMANCE_CORE, cpus="0")
    pmus.device("cpu_atom", 10, events=CYCLES | EFFICIENCY_CORE, cpus="1")
    pmus.count(RAW, PERFORMANCE_RATES)
    pmus.count(10, EFFICIENCY_RATES)


def test_top_down_on_a_hybrid_cpu_adds_the_slots_of_both_core_types(hwtop, pmus):
    hybrid(pmus)
    stream = hwtop.stream(*pmus.options, "--tables", "system,cpu_counters", "-d", 0.05, env=pmus.env)
    # A delay between the reads of the two CPUs changes their weights in that sample.
    seen = stream.until(lambda seen: stalls(seen["system"]) == (near(900 / 32), near(1300 / 32)))
    assert [stalls(cpu) for cpu in seen["cpu_counters"]] == [(15, 50), (50, 25)]


def test_the_counter_for_slots_is_left_to_others_for_half_of_each_interval(hwtop, pmus):
    pmus.device("cpu", RAW, events=PERFORMANCE_CORE)
    pmus.count(RAW, PERFORMANCE_RATES)
    stream = hwtop.stream(*pmus.options, "--tables", "sockets", "-d", 0.05, env=pmus.env)
    is_shared = lambda socket: any(stalls(socket)) and socket["counter_running_percent"] < 75
    seen = stream.until(lambda seen: is_shared(seen["sockets"][0]))
    assert stalls(seen["sockets"][0]) == (15, 50)


def test_top_down_that_a_hypervisor_refuses_explains_both_columns(pmus, sample):
    pmus.device("cpu", RAW, events=PERFORMANCE_CORE)
    pmus.count(RAW, {0x400: 0}, share=-errno.EINVAL)
    seen = sample("--tables", "sockets")
    assert stalls(seen["sockets"][0]) == (None, None)
    for end in ("frontend", "backend"):
        assert "lacks one of the events" in seen["missing"][f"sockets.{end}_stall_percent"]


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_a_top_down_event_without_slots_gets_a_group_that_works(pmus, sample, is_hybrid):
    pmus.device("cpu", RAW, events=PERFORMANCE_CORE)
    pmus.count(RAW, PERFORMANCE_RATES)
    if is_hybrid:
        hybrid(pmus)
    note = row(sample("--counters", "topdown-fe-bound"), "counters", scope="system")["note"]
    rows = sample("--counters", note.split("as in ")[1])["counters"]
    rates = [r["count_per_second"] for r in rows if (r["scope"], r["target"]) == ("cpu", "0")]
    assert rates == [near(20e9), near(3e9)]


def test_package_sleep_is_the_mean_of_its_dies(pmus, sample):
    pmus.sockets(1, 2)
    whole = {"event": "config:0-63"}
    pmus.device("msr", 41, whole, dict(tsc="event=0x00"))
    pmus.device("cstate_die", 43, whole, {"c6-residency": "event=0x02"}, cpumask="0-1")
    pmus.count(41, {0: 2})
    pmus.count(43, {2: 0.5})
    assert sample("--tables", "sockets")["sockets"][0]["package_c6_percent"] == near(25)


def test_apples_pmu_is_counted_without_guests(sample):
    assert sample(env={"HWTOP_STANDIN_APPLE": "1"})["system"]["ipc"] == 1.5


def test_amd_memory_traffic_says_what_it_needs(pmus, sample):
    def reason(name):
        return sample("--tables", "sockets")["missing"][f"sockets.{name}_bytes_per_second"]

    pmus.amd(0x19, 0x11)
    assert "modprobe amd-uncore" in reason("memory")
    pmus.device("amd_df", 20, cpumask=0)
    assert "Linux 6.7" in reason("memory")
    pmus.amd(0x19, 0x01)
    assert "only together" in reason("memory_read")


def test_without_a_power_pmu_the_power_comes_from_powercap(hwtop, machine, pmus):
    def zone(folder, **files):
        for name, content in files.items():
            machine.write(f"sys/class/powercap/{folder}/{name}", f"{content}\n")

    def check_energy(change, column, joules):
        """Only socket 1 uses any."""
        used = lambda samples, socket: amount(samples, "sockets", column, socket=socket)
        samples = stream.measure(change, lambda samples: used(samples, 1) == approx(joules, rel=0.1))
        assert used(samples, 0) == 0

    def wrap(step):
        if step > 1:
            zone("intel-rapl:1", energy_uj=most - 10**7)
            stream.settle()
        for folder in ("intel-rapl-mmio:0", "intel-rapl:1:0", "intel-rapl:2"):
            zone(folder, energy_uj=step * 10**9)
        zone("intel-rapl:1", energy_uj=2 * 10**7)

    def use_memory(step):
        zone("intel-rapl:1:1", energy_uj=(most - 10**7 + step * 4 * 10**6) % most)

    pmus.sockets(2, 1)
    most = 262143328850
    names = {"intel-rapl:0": "package-0", "intel-rapl:1": "package-1", "intel-rapl:2": "psys"}
    names |= {"intel-rapl:1:0": "core", "intel-rapl:1:1": "dram", "intel-rapl-mmio:0": "package-1"}
    for folder, name in names.items():
        zone(folder, name=name, max_energy_range_uj=most, energy_uj=most - 10**7)
    stream = hwtop.stream(*pmus.options, "--tables", "sockets", "-d", 0.2, env=pmus.env)
    stream.until(lambda seen: seen["sockets"][1]["package_power_watts"] == 0)
    check_energy(wrap, "package_power_watts", 30)
    check_energy(use_memory, "dram_power_watts", 4)
    zone("intel-rapl:0", max_energy_range_uj=1000)
    seen = stream.until(lambda seen: seen["sockets"][0]["package_power_watts"] is None)
    assert "wrapped twice" in seen["missing"]["sockets.package_power_watts"]
