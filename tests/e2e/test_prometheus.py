"""Debian's Prometheus scrapes hwtop, and runs the dashboard's queries and the alert rules."""

import json
import re
import socket
import subprocess

import pytest
from pytest import approx

from support.accelerators import MIB, Server
from support.counters import HARDWARE, Pmus
from support.exporter import Exporter, Prometheus, pod_container, unpacked
from support.program import PATIENCE, eventually

RULES = "packaging/prometheus/hwtop.rules.yml"
REFERENCE_CYCLES = 9


@pytest.mark.unsanitized
def test_a_query_gives_a_real_containers_cpu(cgroups, workload, hwtop, project, tmp_path, cleanup):
    path = cgroups.make("lxc.payload.known")
    exporter = cleanup(Exporter(hwtop, "--cgroup", cgroups.top))
    prometheus = cleanup(Prometheus(project, tmp_path / "prometheus", [exporter.port]))
    script = "burn(0.5); step(str(time.process_time()))"
    used = float(workload(script, prefix=cgroups.entering(path)).said)
    query = f'hwtop_cgroup_cpu_seconds_total{{container="known"}} > {used - 0.2}'
    [(labels, seconds)] = prometheus.query(query)
    assert labels["cgroup"] == path and seconds == approx(used, abs=0.2)


def test_increase_sees_the_first_event_and_finding(hwtop, machine, project, tmp_path, cleanup):
    hwtop.find(all="off", memory_near_limit=90, memory_near_limit_after="1s")
    path = pod_container(machine, 7, "app")
    exporter = cleanup(Exporter(hwtop, "--sysroot", machine.root))
    prometheus = cleanup(Prometheus(project, tmp_path / "prometheus", [exporter.port]))
    prometheus.query("hwtop_samples_total")
    pod_container(machine, 8, "newcomer", "web-1")
    machine.cgroup(path, memory_stat=f"anon {99 * MIB}\nfile 0\ninactive_file 0")
    machine.cgroup(path, memory_current=99 * MIB, memory_max=100 * MIB)
    for family, kind in [("events", "container_start"), ("findings", "memory_near_limit")]:
        [(labels, _)] = prometheus.query(f"increase(hwtop_{family}_total[5m]) >= 1")
        assert labels["kind"] == kind


def test_the_queries_of_intels_dashboard(hwtop, machine, build, project, tmp_path, cleanup):
    """As in intel/pcm's src/dashboard.cpp, a rate covers two scrapes, and less than one sample."""
    pmus = Pmus(machine, build)
    pmus.skylake()
    pmus.count(HARDWARE, {REFERENCE_CYCLES: 1})
    machine.write("sys/firmware/acpi/tables/DSDT", "")
    options = [*pmus.options, "--counters", "msr/tsc/,ref-cycles", "-d", 2]
    exporter = cleanup(Exporter(hwtop, *options, env=pmus.env))
    prometheus = cleanup(Prometheus(project, tmp_path / "prometheus", [exporter.port]))

    system, socket = 'aggregate="system"', 'socket="1"'
    rate = lambda name, labels: f"rate({name}{{{labels}}}[1200ms])"
    traffic = lambda kind, at: f"({rate(f'{kind}_Reads', at)} + {rate(f'{kind}_Writes', at)})"
    memory = lambda at: f"{traffic('DRAM', at)} + {traffic('Persistent_Memory', at)}"
    cores = f'aggregate="socket", {socket}'

    def residency(source, state):
        ticks = rate("RawCStateResidency", f'{system}, source="{source}", index="{state}"')
        return f"100 * {ticks} / ignoring(source, index) {rate('Invariant_TSC', system)}"

    for query, truth in [
        (rate("Package_Joules_Consumed", socket), 150),
        (memory(socket), 16e9),
        (memory(system), 32e9),
        (f"{traffic('Persistent_Memory', socket)} / {traffic('DRAM', socket)}", 0),
        (rate("Instructions_Retired_Any", cores), 9e9),
        (f"{rate('Clock_Unhalted_Thread', cores)} / {rate('Clock_Unhalted_Ref', cores)}", 3),
        (residency("core", 0), 50),
        (residency("core", 6), 40),
        (residency("uncore", 2), 10),
    ]:
        # A busy machine can bend one reading, so any reading will do.
        prometheus.query(f"abs({query} - {truth}) <= {truth / 10}")


class Troubled:
    """A generated machine on which something is wrong for every rule."""

    def __init__(self, server):
        self.server, self.step = server.eight_c500(), 0
        self.pmus = Pmus(server, server.build)
        self.pmus.skylake()
        server.links({"eth0": 0})
        server.disks({"sda": {}})
        server.write("proc/self/mountinfo", "1 0 8:0 / / rw - ext4 /dev/sda rw\n")
        server.say(2, available=0)
        self.name = 'say "a"\nb'
        self.path = pod_container(server, 50, self.name)
        memory = dict(memory_current=99 * MIB, memory_stat=f"anon {99 * MIB}\ninactive_file 0")
        server.cgroup(self.path, memory_max=100 * MIB, cpu_max="50000 100000", **memory)
        self.worsen()

    def worsen(self):
        server, step = self.server, self.step
        server.cpus({cpu: dict(user=step, idle=step) for cpu in range(4)})
        server.write("proc/vmstat", f"oom_kill {step}\n")
        for resource in ("cpu", "memory", "io"):
            server.write(f"proc/pressure/{resource}", f"some avg10=0.00 total={step}\n")
        periods = f"nr_periods {10 * step}\nnr_throttled {9 * step}\nthrottled_usec {step * 10**5}"
        server.cgroup(self.path, cpu_stat=f"usage_usec {step * 10**4}\n{periods}")
        server.say(1, ecc=[0, step, 0, step, 0])
        self.step += 1


def test_every_rule_fires_and_every_panel_has_data(hwtop, project, build, tmp_path, cleanup):
    check = [unpacked(project, "promtool"), "check", "rules", "--lint-fatal", project / RULES]
    subprocess.run(check, check=True, capture_output=True)
    rules = (project / RULES).read_text()
    (tmp_path / "rules.yml").write_text(re.sub(r"^ +for: .*\n", "", rules, flags=re.MULTILINE))

    server = cleanup(Server(build))
    troubled = Troubled(server)
    silent = cleanup(socket.socket())
    silent.bind(("127.0.0.1", 0))
    exporter = cleanup(Exporter(hwtop.find(), *server.options, env=server.env | troubled.pmus.env))
    ports = [exporter.port, silent.getsockname()[1]]
    prometheus = cleanup(
        Prometheus(project, tmp_path / "prometheus", ports, [tmp_path / "rules.yml"])
    )
    [(labels, _)] = prometheus.query('hwtop_cgroup_memory_bytes{pod="web-0"}')
    assert labels["container"] == troubled.name
    prometheus.query('hwtop_source_up{source="interfaces"} == 1')
    prometheus.query("rate(hwtop_system_network_receive_bytes_total[1m])")
    server.remove("proc/net/dev")
    pod_container(server, 51, "newcomer", "web-1")

    waiting = set(re.findall(r"alert: (\w+)", rules))

    def all_fired():
        troubled.worsen()
        for alert in prometheus.api("alerts")["alerts"]:
            assert not re.search("<error|<no value>|  ", alert["annotations"]["summary"]), alert
            assert alert["labels"]["severity"]
            waiting.discard(alert["labels"]["alertname"])
        return not waiting

    try:
        eventually(all_fired, 3 * PATIENCE)
    finally:
        assert not waiting

    dashboard = json.loads((project / "packaging/grafana/hwtop.json").read_text())
    variable = dashboard["templating"]["list"][1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
    [instance] = prometheus.api(f"label/{label}/values", **{"match[]": metric})
    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    assert len(targets) > 20
    for target in targets:
        query = target["expr"].replace("$instance", instance).replace("$__rate_interval", "5m")
        named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert named <= {name for labels, _ in prometheus.query(query) for name in labels}, query

    examples = (project / "docs/exporter.md").read_text().split("```promql\n")[1].split("```")[0]
    for example in re.split(r"\n(?=\w)", examples):
        prometheus.query(example.replace('"web"', '"vllm-serve"'))
