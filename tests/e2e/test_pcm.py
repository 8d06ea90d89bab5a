"""pcm-sensor-server's routes and names, on a stand-in for a Skylake server's PMUs."""

import pytest
from pytest import approx

from support.counters import HARDWARE, Pmus
from support.exporter import JSON, Exporter, Metrics
from support.program import eventually

TEXT = {"Accept": "text/plain; version=0.0.4"}
REFERENCE_CYCLES = 9


@pytest.fixture
def pmus(machine, build):
    """Two sockets, each a core with two threads."""
    pmus = Pmus(machine, build)
    pmus.skylake()
    for cpu in range(4):
        machine.write(f"sys/devices/system/cpu/cpu{cpu}/topology/core_id", "8\n")
    pmus.count(HARDWARE, {REFERENCE_CYCLES: 1})
    return pmus


@pytest.fixture
def serve(hwtop, pmus, cleanup):
    return lambda *more: cleanup(Exporter(hwtop, *pmus.options, *more, env=pmus.env))


def comes_near(read, expected, rel=0.05):
    """A busy machine can bend one second's figures, so any second will do, or a longer total."""
    try:
        eventually(lambda: read() == approx(expected, rel=rel))
    except AssertionError:
        assert read() == approx(expected, rel=rel)


def test_its_metrics_and_labels(serve):
    exporter = serve("--counters", "msr/tsc/,ref-cycles")
    thread, system = dict(socket="1", core="0", thread="1"), dict(aggregate="system")
    core, uncore = dict(source="core"), dict(source="uncore")
    socket = dict(socket="1", aggregate="socket")
    each_second = [
        ("Instructions_Retired_Any", thread | core, 4.5e9),
        ("Instructions_Retired_Any", socket | core, 9e9),
        ("Clock_Unhalted_Thread", system | core, 12e9),
        ("Clock_Unhalted_Ref", system | core, 4e9),
        ("Invariant_TSC", system | core, 8e9),
        ("DRAM_Reads", dict(socket="1") | uncore, 12.8e9),
        ("DRAM_Writes", system | uncore, 6.4e9),
        ("Package_Joules_Consumed", system | uncore, 300),
        ("DRAM_Joules_Consumed", dict(socket="0") | uncore, 20),
    ]
    shares = [("CStateResidency", system | core | dict(index="6"), 0.4)]
    shares += [("CStateResidency", dict(socket="0", index="2") | uncore, 0.1)]

    def pick(metrics, series):
        return [metrics.series.get((name, frozenset(labels.items()))) for name, labels, _ in series]

    last = lambda seconds: Metrics(exporter.ok(f"/persecond/{seconds}", TEXT).body.decode())
    comes_near(lambda: pick(last(1), each_second + shares), [s[2] for s in each_second + shares])
    comes_near(lambda: pick(last(2), each_second), [2 * s[2] for s in each_second])
    assert last(2)("Measurement_Interval_in_us") == 2e6

    def means():
        totals = Metrics(exporter.ok("/", TEXT).body.decode())
        seconds = totals("Measurement_Interval_in_us") / 1e6
        asleep = totals("RawCStateResidency", index=6, **system, **core)
        return [total / seconds for total in [*pick(totals, each_second), asleep]]

    comes_near(means, [s[2] for s in each_second] + [0.4 * 8e9], rel=0.2)
    totals = Metrics(exporter.ok("/", TEXT).body.decode())
    assert not any(name.startswith("hwtop_") for name in totals.types)

    metrics = exporter.settle()
    assert all(now >= then for now, then in zip(*(pick(m, each_second) for m in (metrics, totals))))
    assert metrics("Number_of_sockets") == 2 and metrics("OS_ID", **thread) == 3
    for lacking in ("L3_Cache_Misses", "SMI_Count", "Thermal_Headroom", "Local_Memory_Bandwidth"):
        assert lacking not in metrics.types


def test_totals_rise_between_samples_and_never_fall(serve):
    exporter = serve("-d", 0.5)
    seen = []

    def rose_within_three_samples():
        metrics = exporter.metrics()
        seen.append((metrics("hwtop_samples_total"), metrics("DRAM_Reads", aggregate="system")))
        return len({a[0] for a, b in zip(seen, seen[1:]) if a[0] == b[0] and a[1] < b[1]}) >= 3

    eventually(rose_within_three_samples)
    totals = [total for _, total in seen]
    assert totals == sorted(totals)
    measured = Metrics(exporter.ok("/", TEXT).body.decode())
    assert totals[-1] <= measured("DRAM_Reads", aggregate="system")


@pytest.mark.parametrize(
    "tables, expected",
    [(["DSDT"], 0), (["DSDT", "NFIT"], None), (["DSDT", "NFIT1"], None), ([], None)],
)
def test_persistent_memory_is_zero_only_where_there_is_none(serve, machine, tables, expected):
    for table in tables:
        machine.write(f"sys/firmware/acpi/tables/{table}", "")
    metrics = serve().until(lambda metrics: metrics("DRAM_Reads", socket=1))
    assert metrics("Persistent_Memory_Reads", socket=1) == expected
    assert metrics("Persistent_Memory_Writes", aggregate="system") == expected


def test_its_json(serve):
    exporter = serve()
    root = exporter.json("/persecond/")
    assert (root["Object"], root["Number of sockets"]) == ("SystemRoot", 2)
    assert root["Interval us"] == 1e6
    socket = root["Sockets"][1]
    [core] = socket["Cores"]
    assert (socket["Object"], socket["Socket ID"], socket["Number of cores"]) == ("Socket", 1, 1)
    assert (core["Core ID"], core["HW Core ID"], core["Number of threads"]) == (0, 8, 2)
    assert [(t["Thread ID"], t["OS ID"]) for t in core["Threads"]] == [(0, 2), (1, 3)]
    assert "Invariant TSC" not in root["Core Aggregate"]["Core Counters"]

    def figures():
        root = exporter.json("/persecond")
        socket = root["Sockets"][1]
        return [
            socket["Cores"][0]["Threads"][0]["Core Counters"].get("Instructions Retired Any"),
            socket["Core Aggregate"]["Energy Counters"].get("CStateResidency[6]"),
            socket["Uncore"]["Uncore Counters"].get("DRAM Reads"),
            root["Core Aggregate"]["Core Counters"].get("Core Frequency"),
            root["Uncore Aggregate"]["Uncore Counters"].get("Package Joules Consumed"),
        ]

    comes_near(figures, [4.5e9, 0.4, 12.8e9, 3.2e9, 300])


def test_a_cpu_that_leaves_takes_nothing_from_the_totals(serve, machine):
    exporter = serve()
    total = lambda metrics: metrics("Clock_Unhalted_Thread", aggregate="system")
    before = total(exporter.settle())
    machine.cpus({0: {}, 1: {}})
    after = exporter.until(lambda metrics: metrics("Number_of_sockets") == 1 and total(metrics))
    assert total(after) > before and len(after.all("OS_ID")) == 2


def test_its_content_negotiation_and_errors(serve):
    exporter = serve()
    exporter.ok("/persecond", JSON)
    from_prometheus = (
        "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1"
    )
    for path, accept, kind in [
        ("/", "*/*", "text/html; charset=utf-8"),
        ("/", "text/plain", "text/html; charset=utf-8"),
        ("/", "text/html, application/json;q=0.1, text/plain;version=0.0.4", "application/json"),
        ("/", from_prometheus, "text/plain; version=0.0.4"),
        ("/metrics", "application/json", "text/plain; version=0.0.4"),
        ("/persecond/1/", "text/plain; version=0.0.4", "text/plain; version=0.0.4"),
    ]:
        assert exporter.ok(path, {"Accept": accept}).getheader("Content-Type") == kind, accept
    assert exporter.get("/persecond").status == 406
    for wrong in ("0", "31", "x", "1x", "-1", "%201", "1/2", "9" * 30):
        assert exporter.get(f"/persecond/{wrong}", JSON).status == 400, wrong
    for unknown in ("/dashboard", "/perseconds", "/metrics/x"):
        assert exporter.get(unknown, JSON).status == 404


def test_it_does_not_wait_for_history(hwtop, machine, cleanup):
    exporter = cleanup(Exporter(hwtop, "--sysroot", machine.root))
    run_for = lambda: exporter.json("/")["Interval us"] / 1e6
    run_for()
    status = exporter.get("/persecond/30", JSON).status
    assert status == 503 or run_for() > 29
