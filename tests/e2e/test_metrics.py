"""What --serve says at /metrics and /sample."""

import json
import os
import re

import pytest
from pytest import approx

from support.accelerators import C500_BUSES, GIB, MIB, Server
from support.counters import Pmus
from support.exporter import Exporter, lint, pod_container
from support.machine import Machine

CARD_KINDS = ", or accelerator_ followed by "


@pytest.fixture
def serve(hwtop, cleanup):
    return lambda *arguments, **how: cleanup(Exporter(hwtop, *arguments, **how))


@pytest.fixture
def generated(serve, machine):
    return lambda *arguments, **how: serve("--sysroot", machine.root, *arguments, **how)


def programs(metrics):
    return {labels["program"] for labels, _ in metrics.all("hwtop_program_processes")}


@pytest.mark.parametrize("ordinary", [False, True])
def test_this_machines_metrics_pass_promtool(project, serve, ordinary):
    metrics = serve(ordinary=ordinary).metrics()
    assert metrics("hwtop_system_cpus") == len(metrics.all("hwtop_cpu_busy_seconds_total")) > 0
    assert metrics("hwtop_source_up", source="processes") == 1
    assert metrics("hwtop_interface_receive_bytes_total", device="lo") is not None
    assert [line for line in lint(project, metrics.text) if "CStateResidency" not in line] == []


def test_released_metrics_are_all_there(project, generated):
    """metrics.txt only ever grows. HWTOP_RELEASE_METRICS=1 adds the new ones to it."""
    text = generated("--serve-commands").ok("/names").body.decode()
    current = re.findall(r"^# TYPE (.*)", text, re.MULTILINE)
    path = project / "tests/e2e/released/metrics.txt"
    if os.environ.get("HWTOP_RELEASE_METRICS"):
        path.write_text("\n".join(sorted({*path.read_text().splitlines(), *current})) + "\n")
    assert sorted(current) == path.read_text().splitlines()

    # promtool passes over a family with no sample. pcm-sensor-server chose these two names.
    sampled = re.sub(r"^# TYPE (\w+) .*", r"\g<0>\n\1 1", text, flags=re.MULTILINE)
    objections = {line.split()[0] for line in lint(project, sampled)}
    assert objections == {"CStateResidency", "RawCStateResidency"}


def test_counters_are_raw_and_in_base_units(generated, machine):
    machine.disks({"sda": {0: 7, 2: 100, 3: 1500, 9: 2500, 10: 4000}})
    machine.links({"eth0": 123456789012})
    for name, content in {"speed": 1000, "operstate": "up", "device/vendor": 1}.items():
        machine.write(f"sys/class/net/eth0/{name}", f"{content}\n")
    machine.write("proc/pressure/io", "some avg10=0.00 total=1250000\n")
    machine.write("proc/vmstat", "oom_kill 3\n")
    machine.container(7, "/a")
    machine.cgroup(
        "/a",
        cpu_stat="usage_usec 2500001\nnr_periods 40\nnr_throttled 10\nthrottled_usec 750000",
        cpu_max="150000 100000",
        memory_current=64 * MIB,
        memory_stat="anon 0\nfile 0\ninactive_file 0",
        memory_max=256 * MIB,
    )
    exporter = generated()
    exporter.metrics()
    machine.cpus({0: dict(user=150, system=50, idle=100), 1: dict(idle=300)})
    metrics = exporter.settle()
    expected = {
        "system_cpu_seconds_total": 2,
        "system_cpu_elapsed_seconds_total": 6,
        "system_memory_total_bytes": 16 * GIB,
        "system_load_1": 1.5,
        "system_io_pressure_seconds_total": 1.25,
        "system_oom_kills_total": 3,
        "disk_reads_total": 7,
        "disk_read_bytes_total": 51200,
        "disk_read_seconds_total": 1.5,
        "disk_busy_seconds_total": 2.5,
        "disk_queue_seconds_total": 4,
        "interface_receive_bytes_total": 123456789012,
        "interface_speed_bytes_per_second": 125e6,
    }
    assert {name: metrics(f"hwtop_{name}") for name in expected} == expected
    expected = {
        "cpu_seconds_total": 2.500001,
        "periods_total": 40,
        "throttled_periods_total": 10,
        "throttled_seconds_total": 0.75,
        "cpu_limit_cores": 1.5,
        "memory_of_limit_ratio": 0.25,
    }
    assert {name: metrics(f"hwtop_cgroup_{name}", cgroup="/a") for name in expected} == expected
    assert metrics("hwtop_cpu_user_seconds_total", cpu=0) == 1.5
    assert metrics("hwtop_system_info", hostname="testbox") == 1
    for family, kind in metrics.types.items():
        assert (kind == "counter") == family.endswith("_total")


def test_what_is_unknown_has_no_series_and_health_says_why(generated, machine):
    machine.disks({"sda": {}})
    machine.container(7, "/a")
    exporter = generated()
    metrics = exporter.metrics()
    for absent in ("cgroup_memory_limit_bytes", "cpu_temperature_celsius", "socket_ipc"):
        assert absent not in metrics.text
    assert metrics("hwtop_source_up", source="disks") == 1

    machine.remove("proc/diskstats")
    metrics = exporter.until(lambda metrics: metrics("hwtop_source_up", source="disks") == 0)
    assert "hwtop_disk_" not in metrics.text and metrics("hwtop_system_cpus") == 2
    health = exporter.json("/health")
    assert health["status"] == "ok" and not health["sources"]["disks"]["up"]
    assert "proc/diskstats" in health["sources"]["disks"]["missing"]["rows"]


def test_any_name_stays_a_label(project, generated, machine):
    name = 'a"b\\n"} 1\nup{evil="é'
    pod_container(machine, 7, name)
    # Both of these are spelled \xff, and Prometheus would refuse a series that came twice.
    machine.process(8, b"x\xff")
    machine.process(9, b"x\\xff")
    machine.process(10, b"\x1b[2J")
    metrics = generated().until(lambda m: m("hwtop_cgroup_tasks", pod="web-0"))
    assert metrics("hwtop_cgroup_tasks", container=name, namespace="shop") == 1
    assert programs(metrics) == {"worker", "x\\xff", "\\x1b[2J"}
    assert lint(project, metrics.text) == []


def test_which_container_holds_which_accelerator(serve, build, cleanup):
    server = cleanup(Server(build)).eight_c500()
    path = pod_container(server, 50, "trainer", "bert-3", "research")
    server.process(51, cgroup=f"0::{path}\n")
    server.say(0, processes=[50, GIB, -1, 51, 2 * GIB, -1])
    exporter = serve(*server.options, env=server.env)
    holder = dict(device=C500_BUSES[0], container="trainer", pod="bert-3", namespace="research")
    exporter.until(lambda m: m("hwtop_accelerator_holder_processes", container="vllm-serve"))
    metrics = exporter.until(lambda m: m("hwtop_accelerator_holder_processes", **holder) == 2)
    assert metrics("hwtop_accelerator_holder_memory_bytes", **holder) == 3 * GIB
    assert metrics("hwtop_accelerator_holder_processes", container="vllm-serve", index=6) == 1
    assert metrics("hwtop_accelerator_busy_ratio", device=C500_BUSES[6]) == 0.97
    assert metrics("hwtop_accelerator_state", index=6, state="available") == 1
    assert metrics("hwtop_accelerator_info", index=6, name="MetaX C500") == 1
    assert b"--port=8000" not in exporter.ok("/sample").body + metrics.text.encode()


def test_findings_and_events_are_series(hwtop, generated, machine):
    hwtop.find(all="off", memory_near_limit=90, memory_near_limit_after="1s")
    path = pod_container(machine, 7, "app")
    exporter = generated()
    exporter.until(lambda metrics: metrics("hwtop_cgroup_tasks", container="app"))
    machine.cgroup(path, memory_stat=f"anon {99 * MIB}\nfile 0\ninactive_file 0")
    machine.cgroup(path, memory_current=99 * MIB, memory_max=100 * MIB)
    finding = dict(kind="memory_near_limit", container="app", pod="web-0", namespace="shop")
    metrics = exporter.until(lambda metrics: metrics("hwtop_finding_active", **finding) == 1)
    assert metrics("hwtop_findings_total", kind="memory_near_limit", severity="critical") == 1
    assert sum(count for _, count in metrics.all("hwtop_findings_total")) == 1
    for pid in (8, 9):
        pod_container(machine, pid, f"helper-{pid}")
    exporter.until(lambda metrics: metrics("hwtop_events_total", kind="container_start") == 2)
    assert exporter.settle()("hwtop_events_total", kind="container_start") == 2


def test_every_kind_of_event_and_finding_starts_at_zero(hwtop, project, generated):
    metrics = generated().metrics()
    kinds = lambda family: {labels["kind"] for labels, count in metrics.all(family) if count == 0}
    tables = map(json.loads, hwtop.print("--list-columns", "--format", "json").splitlines())
    [events] = [table for table in tables if table["table"] == "events"]
    [documented] = [column["help"] for column in events["columns"] if column["name"] == "kind"]
    general, of_cards = (re.split(", | or ", part) for part in documented.split(CARD_KINDS))
    assert kinds("hwtop_events_total") == {*general, *(f"accelerator_{k}" for k in of_cards)}
    rules = (project / "src/findings/rules/registry.c").read_text()
    assert kinds("hwtop_findings_total") == set(re.findall(r'RULE\("(\w+)"', rules))


def test_a_programs_counters_outlast_its_processes(generated, machine, tmp_path):
    machine.process(7, ticks=500, rss=MIB)
    machine.process(8, ticks=500, rss=2 * MIB)
    exporter = generated()
    metrics = exporter.metrics()
    assert metrics("hwtop_program_rss_bytes", program="worker") == 3 * MIB
    machine.process(7, ticks=600, rss=MIB, read=4096)
    machine.process(8, ticks=550, rss=2 * MIB)
    exporter.settle()
    machine.remove("proc/7")
    metrics = exporter.settle()
    expected = dict(processes=1, cpu_seconds_total=1.5, read_bytes_total=4096, rss_bytes=2 * MIB)
    assert {name: metrics(f"hwtop_program_{name}") for name in expected} == expected

    # Half a sum would pass for the whole.
    draft = Machine(tmp_path / "draft")
    draft.process(9)
    draft.remove("proc/9/io")
    (draft.root / "proc/9").rename(machine.root / "proc/9")
    machine.process(8, ticks=560, rss=2 * MIB)
    exporter.until(lambda metrics: metrics("hwtop_program_read_bytes_total") is None)


def test_only_the_busiest_and_largest_programs_are_served(generated, machine):
    for pid in range(1, 31):
        machine.process(pid, f"p{pid}", rss=pid * MIB)
    usual, few = generated(), generated("--top", 4)
    assert len(programs(usual.metrics())) == 20
    few.metrics()
    for pid in (2, 3, 4):
        machine.process(pid, f"p{pid}", rss=MIB, ticks=10**pid)
    assert programs(few.settle()) == {"p4", "p3", "p30", "p29"}
    assert len(few.json("/sample")["processes"]) == 4
    assert len(usual.json("/sample")["processes"]) == 30


def test_command_lines_are_served_only_when_asked_for(generated, machine):
    machine.process(7, command=b"worker\0--password=secret\0" + b"x" * 2000)
    discreet, frank = generated("--tables", "processes,threads"), generated("--serve-commands")
    for route in ("/metrics", "/sample", "/health"):
        assert b"secret" not in discreet.ok(route).body
    assert discreet.json("/sample")["processes"][0]["name"] == "worker"
    assert "secret" in frank.json("/sample")["processes"][0]["command"]
    [(labels, _)] = frank.metrics().all("hwtop_program_info")
    assert labels["command"] == "worker --password=secret ".ljust(512, "x")


def test_it_combines_with_filters_recording_and_printing(hwtop, generated, machine, tmp_path):
    path = pod_container(machine, 7, "app")
    pod_container(machine, 8, "other", "web-1")
    machine.process(9, "outsider")
    with open(tmp_path / "printed", "w") as printed:
        options = ["--cgroup", path, "--record", tmp_path / "log", "--format", "json"]
        exporter = generated(*options, stdout=printed)
    metrics, served = exporter.metrics(), exporter.json("/sample")
    assert [labels["cgroup"] for labels, _ in metrics.all("hwtop_cgroup_tasks")] == [path]
    assert programs(metrics) == {"worker"} and metrics("hwtop_program_processes") == 1
    exporter.close()
    replayed = hwtop.run("--replay", tmp_path / "log", "--format", "json").stdout.decode()
    assert replayed == (tmp_path / "printed").read_text()
    [same] = [s for s in map(json.loads, replayed.splitlines()) if s["time"] == served["time"]]
    assert (same["system"], same["cgroups"]) == (served["system"], served["cgroups"])


def test_the_pmus_rates_become_totals_and_tables_can_be_left_out(generated, machine, build):
    pmus = Pmus(machine, build)
    pmus.skylake()
    exporter = generated("--tables", "system,counters", env=pmus.env)
    exporter.metrics()
    assert len(pmus.opened()) == 4 * 2, "only each CPU's cycles and instructions"
    metrics = exporter.settle()
    assert "hwtop_socket_" not in metrics.text and "hwtop_program_" not in metrics.text
    cycles = metrics("hwtop_system_cycles_total")
    assert metrics("hwtop_system_instructions_total") == approx(1.5 * cycles, rel=1e-4)

    def follows_the_clock(metrics):
        """The two tables are timed moments apart, which matters less and less."""
        seconds = metrics("hwtop_sample_timestamp_seconds") - began
        totals = [metrics("hwtop_system_cycles_total"), metrics("hwtop_pmu_events_total", **event)]
        return [total - cycles for total in totals] == approx([12e9 * seconds] * 2, rel=0.1)

    began, event = metrics("hwtop_sample_timestamp_seconds"), dict(event="cycles")
    exporter.settle()
    exporter.until(follows_the_clock)
