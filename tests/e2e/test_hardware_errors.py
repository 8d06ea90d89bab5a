"""The errors of RDMA ports, PCIe devices and memory, and CPU heat, from generated trees.

One made-up machine has every fault, beside healthy devices that look like the faulty ones.
"""

import json
import time

import pytest
from pytest import approx

from support.accelerators import Server
from support.program import PATIENCE, amount, row

PORT, CARD, DISK, WORN = "0000:3a:00.0", "0000:3b:00.0", "0000:5e:00.0", "0000:5f:00.0"
EDAC, CPUS = "sys/devices/system/edac/mc", "sys/devices/system/cpu"
TABLES = "--tables", "findings,rdma_ports,pcie_errors,memory_errors,cpu_heat"


def port(machine, device, layer=None, state=None, hw=None, **counters):
    folder = f"sys/class/infiniband/{device}/ports/1"
    files = {f"counters/{name}": count for name, count in counters.items()}
    files |= {f"hw_counters/{name}": count for name, count in (hw or {}).items()}
    for name, content in (files | {"link_layer": layer, "state": state}).items():
        if content is not None:
            machine.write(f"{folder}/{name}", f"{content}\n")


def aer(corrected=0, nonfatal=0, fatal=0):
    return {
        "aer_dev_correctable": f"RxErr {corrected}\nBadTLP {corrected}\nTOTAL_ERR_COR {corrected}",
        "aer_dev_nonfatal": f"Undefined 0\nCmpltTO {nonfatal}\nTOTAL_ERR_NONFATAL {nonfatal}",
        "aer_dev_fatal": f"Undefined 0\nDLP {fatal}\nTOTAL_ERR_FATAL {fatal}",
    }


def set_aer(server, bus, **counts):
    for name, content in aer(**counts).items():
        server.set(bus, name, content)


def controller(machine, name, **modules):
    """Each module has its corrected and its uncorrected errors."""
    for number, (label, (corrected, uncorrected)) in enumerate(modules.items()):
        machine.write(f"{EDAC}/{name}/dimm{number}/dimm_label", f"{label}\n")
        machine.write(f"{EDAC}/{name}/dimm{number}/dimm_ce_count", f"{corrected}\n")
        machine.write(f"{EDAC}/{name}/dimm{number}/dimm_ue_count", f"{uncorrected}\n")
    for file, counts in zip(("ce_count", "ue_count"), zip(*modules.values())):
        machine.write(f"{EDAC}/{name}/{file}", f"{sum(counts)}\n")


def package(machine, number, count, milliseconds):
    """One core with two threads."""
    for cpu in number, number + 2:
        files = {
            "topology/physical_package_id": number,
            "topology/thread_siblings_list": f"{number},{number + 2}",
            "thermal_throttle/core_throttle_count": count,
            "thermal_throttle/package_throttle_count": count,
            "thermal_throttle/package_throttle_total_time_ms": milliseconds,
        }
        for name, content in files.items():
            machine.write(f"{CPUS}/cpu{cpu}/{name}", f"{content}\n")


@pytest.fixture
def server(build, cleanup):
    """Its devices have had errors long ago."""
    server = cleanup(Server(build))
    server.device(PORT, "8086:347a", "pcieport", 0x060400, files=aer())
    server.device(CARD, "1002:740f", "amdgpu", 0x038000, behind=[PORT], files=aer())
    server.device(DISK, "144d:a80a", "nvme", 0x010802, files=aer())
    server.device(WORN, "144d:a80a", "nvme", 0x010802, files=aer(900, 3, 1))
    controller(server, "mc0", A1=(0, 0), A2=(0, 0))
    controller(server, "mc1", B1=(70, 0), B2=(5, 1))
    package(server, 0, 0, 0)
    package(server, 1, 40, 2500)
    return server


def findings_until(stream, count, step=lambda seconds: None):
    """The latest words of each finding, by kind and subject. `step` drives the machine."""
    began, found = time.monotonic(), {}
    while len(found) < count:
        assert time.monotonic() < began + 2 * PATIENCE, found
        step(time.monotonic() - began)
        for each in stream.next()["findings"]:
            found[each["kind"], each["subject"]] = each["severity"], each["text"]
    return found


def test_old_errors_are_listed_and_new_ones_are_findings(hwtop, server):
    stream = hwtop.find().stream(*server.options, "-d", 0.2, *TABLES)
    sample = stream.until(lambda sample: sample["cpu_heat"])
    [worn] = sample["pcie_errors"]
    assert [worn[f"{kind}_errors"] for kind in ("corrected", "uncorrected", "fatal")] == [900, 3, 1]
    memory = row(sample, "memory_errors", name="mc1")
    assert (memory["corrected_errors"], memory["worst_module"]) == (75, "B2")
    heat = row(sample, "cpu_heat", package=1)
    assert (heat["throttles"], heat["core_throttles"], heat["throttled_seconds"]) == (40, 40, 2.5)

    set_aer(server, PORT, corrected=5000)
    set_aer(server, DISK, fatal=1)
    controller(server, "mc0", A1=(0, 0), A2=(0, 1))
    package(server, 0, 1, 600000)
    assert findings_until(stream, 4) == {
        ("pcie_errors", PORT): (
            "warning",
            f"the port at {PORT}, which leads to GPU 0 at {CARD}, has new corrected PCIe errors; "
            "since boot it has had 0 fatal, 0 uncorrected and 5000 corrected",
        ),
        ("pcie_errors", DISK): (
            "critical",
            f"the device at {DISK} (nvme) has new fatal PCIe errors; "
            "since boot it has had 1 fatal, 0 uncorrected and 0 corrected",
        ),
        ("memory_errors", "mc0"): (
            "critical",
            "memory controller mc0 has new uncorrected memory errors; since boot it has had "
            "1 uncorrected and 0 corrected, and its worst module is A2",
        ),
        ("cpu_overheating", "package 0"): (
            "warning",
            "CPU package 0 is throttled by heat 100% of the time; check the cooling",
        ),
    }


def test_sampling_goes_on_while_a_counter_hangs_and_old_errors_stay_old(hwtop, server):
    fifo = server.root / f"{EDAC}/mc0/ue_count"
    server.hang(f"{EDAC}/mc0/ue_count")
    stream = hwtop.stream(*server.options, "-d", 0.05, *TABLES)
    assert "sysfs" in stream.take(3)[-1]["missing"]["pcie_errors"]
    with fifo.open("w"):
        controller(server, "mc0", A1=(0, 0))
    [worn] = stream.until(lambda sample: sample["pcie_errors"])["pcie_errors"]
    assert not worn["fatal_errors_per_second"]


def test_a_machine_without_such_devices_says_so(hwtop, machine):
    sources = json.loads(hwtop.run("--doctor", "--format", "json", "--sysroot", machine.root).stdout)
    for source in "PCIe errors", "memory errors", "CPU heat":
        assert row(sources, "sources", source=source)["status"] == "absent"


def test_the_faults_of_a_fabric(hwtop, machine):
    names = "healthy flapping lost noisy lossy jammed".split()
    zeroes = dict(symbol_error=0, link_downed=0, port_rcv_errors=0, port_xmit_wait=0, port_xmit_data=0)
    for name in names:
        port(machine, name, "InfiniBand", "4: ACTIVE", **zeroes)
    port(machine, "healthy", link_downed=7, symbol_error=5000)
    port(machine, "uncabled", "InfiniBand", "1: DOWN", **zeroes)
    port(machine, "full", "InfiniBand", "4: ACTIVE", symbol_error=65535, port_rcv_errors=65535)
    port(machine, "roce", "Ethernet", "4: ACTIVE", {"req_transport_retries_exceeded": 0})
    hwtop.find(rdma_loss_after="1s", rdma_congestion_after="1s", rdma_counter_full_after="1s")
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.1, *TABLES)
    stream.until(lambda sample: sample["rdma_ports"])
    port(machine, "healthy", symbol_error=5003)
    port(machine, "flapping", link_downed=3)
    port(machine, "lost", state="1: DOWN")
    port(machine, "noisy", symbol_error=500)

    def carry(seconds):
        port(machine, "healthy", port_xmit_data=int(5e9 * seconds))
        port(machine, "healthy", port_xmit_wait=int(1e4 * seconds))
        port(machine, "jammed", port_xmit_data=int(1e6 * seconds), port_xmit_wait=int(1e8 * seconds))
        port(machine, "lossy", port_rcv_errors=int(500 * seconds))
        notices = {"rp_cnp_handled": int(9000 * seconds), "req_transport_retries_exceeded": 2}
        port(machine, "roce", hw=notices, port_xmit_packets=int(1e4 * seconds), port_xmit_data=0)

    found = findings_until(stream, 8, carry)
    assert {key: severity for key, (severity, _) in found.items()} == {
        ("rdma_link_down", "flapping"): "warning",
        ("rdma_link_down", "lost"): "critical",
        ("rdma_errors", "noisy"): "warning",
        ("rdma_errors", "roce"): "warning",
        ("rdma_loss", "lossy"): "warning",
        ("rdma_congestion", "jammed"): "warning",
        ("rdma_congestion", "roce"): "warning",
        ("rdma_counter_full", "full"): "notice",
    }
    assert found["rdma_link_down", "flapping"][1] == (
        "RDMA port flapping/1 lost its link, and is up again; its link has gone down 3 times in all"
    )
    port(machine, "lost", state="4: ACTIVE")
    stream.until(lambda sample: row(sample, "findings", subject="lost", severity="warning"))


def test_a_full_counter_is_not_zero_errors(hwtop, machine):
    maxima = dict(port_rcv_errors=65535, link_downed=255, local_link_integrity_errors=15)
    port(machine, "mlx5_0", symbol_error=255, port_xmit_wait=2**32 - 1, **maxima)
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "rdma_ports")
    [ours] = sample["rdma_ports"]
    assert (ours["receive_errors_per_second"], ours["link_downs"]) == (None, None)
    assert (ours["symbol_errors"], ours["full_error_counters"]) == (255, ", ".join(maxima))
    assert "16-bit" in sample["missing"]["rdma_ports.receive_errors_per_second"]
    screen = hwtop.screen("--sysroot", machine.root)
    screen.wait("Net")
    screen.click("Net")
    screen.wait(r"mlx5_0 .* 255 .*port_rcv_err")


def test_efa_counts_bytes_in_hw_counters(hwtop, machine):
    port(machine, "rdmap7s0", "Unknown", "4: ACTIVE", dict(rx_bytes=0, rx_drops=0))
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "rdma_ports")
    samples = stream.measure(
        lambda step: port(machine, "rdmap7s0", hw=dict(rx_bytes=step * 3 * 10**9)),
        lambda samples: amount(samples, "rdma_ports", "receive_bytes_per_second") == approx(3e9, rel=0.1),
    )
    assert samples[-1]["rdma_ports"][0]["receive_drops_per_second"] == 0
