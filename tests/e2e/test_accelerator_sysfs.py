"""libpci, sysfs, hwmon, KFD and fdinfo, on trees with the oddities of real cards."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from pytest import approx

from support.accelerators import DEVICES, GIB, LINK, MIB, Server
from support.guest import run_in_guest
from support.program import row

FIRST, SECOND = "0000:0c:00.0", "0000:2d:00.0"
ONE_SLOW_LANE = {key: 1 if "width" in key else "2.5 GT/s PCIe" for key in LINK}


@pytest.fixture
def server(build, cleanup):
    return cleanup(Server(build))


@pytest.fixture
def sample(hwtop, server):
    return lambda *more, **how: hwtop.sample(*server.options, *more, **how)


@pytest.fixture
def stream(hwtop, server):
    return lambda *more: hwtop.stream(*server.options, "-d", 0.1, *more)


def holds(found, **expected):
    assert {name: found[name] for name in expected} == expected


def hwmon(**files):
    return {f"hwmon/hwmon5/{name}": content for name, content in files.items()}


def drm(number):
    return {f"drm/card{number}/dev": "226:0", f"drm/renderD{128 + number}/dev": "226:128"}


def radeon(server, bus=FIRST, number=0, **more):
    files = hwmon(
        temp1_input=56000,
        temp2_input=59000,
        power1_average=36000000,
        power1_cap=289000000,
        fan1_input=0,
        pwm1=51,
        freq1_input=500000000,
        freq2_input=96000000,
    )
    usual = dict(gpu_busy_percent=3, mem_info_vram_used=GIB, mem_info_vram_total=16 * GIB)
    server.device(
        bus, "1002:73bf", "amdgpu", files=files | drm(number), **{**usual, **LINK, **more}
    )


def lspci_accelerators(listing):
    """Bus ids and ids from `lspci -Dn`, of the classes that can be accelerators."""
    pattern = r"^(\S+) (?:03..|12..|0b40): (\w{4}:\w{4})"
    return dict(re.findall(pattern, listing, re.MULTILINE))


def test_this_machines_bus_agrees_with_lspci(hwtop):
    if not shutil.which("lspci") or not os.path.isdir(f"/{DEVICES}"):
        pytest.skip("needs lspci and a PCI bus")
    listed = lspci_accelerators(subprocess.check_output(["lspci", "-Dn"], text=True))
    seen = hwtop.sample("--tables", "accelerators")
    found = {card["bus_id"]: card["pci_id"] for card in seen["accelerators"]}
    assert found.items() <= listed.items() and "accelerators" not in seen["missing"]
    assert all(bus in found for bus, ids in listed.items() if ids[:4] in ("10de", "9999", "8086"))


@pytest.mark.full
@pytest.mark.unsanitized
def test_a_guests_bus_agrees_with_lspci(binary, project, tmp_path):
    if not shutil.which("lspci") or not os.path.exists("/usr/share/misc/pci.ids"):
        pytest.skip("needs lspci and pci.ids")
    script = """
        util-lspci -Dn; echo ==; util-lspci -Dmm; echo ==
        hwtop --format json -n 1 -d 0.2 --tables accelerators
        hwtop --format json -d 0.2 --tables events >/samples & monitor=$!
        await() { for _ in $(seq 300); do grep -q "$1" /samples && break; sleep 0.1; done; }
        await events; echo 1 >/sys/bus/pci/devices/0000:00:09.0/remove
        await accelerator_lost; echo 1 >/sys/bus/pci/rescan
        await accelerator_added; kill $monitor; echo ==; cat /samples
    """
    devices = ["VGA,addr=7", "cirrus-vga,addr=8", "ati-vga,addr=9", "virtio-gpu-pci,addr=6"]
    output = run_in_guest(
        binary,
        script,
        project / "build/packages/unpacked",
        tmp_path,
        devices=[f"{device},romfile=" for device in devices],
        programs=["lspci"],
        files=["/usr/share/misc/pci.ids"],
    )
    numbers, names, printed, samples = output.split("==\n")
    listed, cards = lspci_accelerators(numbers), json.loads(printed)["accelerators"]
    assert len(listed) == 4
    assert [(card["bus_id"], card["pci_id"]) for card in cards] == [
        (bus, listed[bus]) for bus in ("0000:00:06.0", "0000:00:09.0")
    ]
    for card in cards:
        assert card["name"] in re.search(rf"^{card['bus_id']} .*", names, re.MULTILINE)[0]
    assert [(card["driver"], card["state"]) for card in cards] == [(None, "no driver")] * 2
    assert re.findall(r'"kind":"(\w+)"', samples) == ["accelerator_lost", "accelerator_added"]


def test_which_devices_count_and_why_some_have_no_figures(server, sample):
    server.device("10000:01:00.0", "abcd:0001", "odd", 0x120000, files=hwmon(temp1_input=41500))
    server.device("0000:b1:00.0", "10de:20b2", "vfio-pci", 0x030200, **LINK)
    server.link(f"{DEVICES}/0000:b1:00.0/iommu_group", "../../kernel/iommu_groups/17")
    server.device("0000:b1:00.1", "10de:1aef", "snd_hda_intel", 0x040300)
    server.device("0000:3c:00.0", "8086:37c8", None, 0x0B4000)
    server.device("0000:3d:00.0", "1e60:2864", None, 0x0B4000)
    server.device("0000:3d:01.0", "1e60:2865", None, 0x0B4000, physfn="")
    server.device("0000:44:00.0", "9999:4001", None, 0xFF0000)
    server.device("0000:02:00.0", "1a03:2000", "ast")
    server.device("0000:03:00.0", "19e5:1711", "hibmc-drm")
    server.device("0000:04:00.0", "19e5:1822", "hinic", 0x020000)
    server.worker(77, "qemu")
    server.open(77, 20, "vfio/17")
    server.open(77, 21, "vfio/vfio")
    seen = sample()
    cards = seen["accelerators"]
    assert [(card["index"], card["bus_id"], card["name"], card["state"]) for card in cards] == [
        (0, "0000:3d:00.0", "1e60 2864", "no driver"),
        (1, "0000:44:00.0", "MetaX 4001", "no driver"),
        (2, "0000:b1:00.0", "A100 80GB", "vfio"),
        (3, "10000:01:00.0", "abcd 0001", "available"),
    ]
    holds(cards[2], held_by="open: qemu", pcie_generation=4, pcie_width=16)
    assert cards[3]["temperature_celsius"] == 41.5
    assert seen["missing"]["accelerators.temperature_celsius"] == (
        "GPU 0,1: no driver is bound to it; GPU 2: it is bound to vfio-pci, for a virtual machine"
    )


@pytest.mark.parametrize("broken", ["names", "class"])
def test_a_fatal_libpci_error_loses_only_the_affected_part(server, sample, broken):
    radeon(server)
    radeon(server, SECOND, 1)
    if broken == "names":
        server.write("usr/share/misc/pci.ids", "this is no list\n")
    else:
        server.remove(f"{DEVICES}/{SECOND}/class")
    seen = sample()
    assert len(seen["accelerators"]) == (2 if broken == "names" else 1)
    holds(seen["accelerators"][0], name="AMD 73bf", busy_percent=3)
    assert seen["missing"]["accelerators"].startswith("libpci: ")


def test_text_gives_one_reason_once(hwtop, server):
    server.device(FIRST, "10de:20b2")
    text = hwtop.print(*server.options, "-b", "--tables", "accelerators")
    assert text.endswith("\n# TEMP, POWER, CAP, MEM, MEM-MAX, BUSY%: no driver is bound to it\n")


def test_a_machine_without_a_pci_bus_is_not_an_error(sample):
    seen = sample()
    assert seen["accelerators"] == seen["accelerator_clients"] == []
    assert "accelerators" not in seen["missing"]


def test_amdgpu(server, sample):
    radeon(server, product_name="", vbios_version="113-D412", numa_node=1)
    server.set(FIRST, "ras/umc_err_count", "ue: 2\nce: 9")
    apu = hwmon(temp1_input=25000, power1_input=3142000, power1_cap=0, fan1_input=65535)
    server.device(SECOND, "1002:15bf", "amdgpu", files=apu, product_name="Radeon 780M")
    server.set(SECOND, "gpu_busy_percent", 65535)
    server.set(SECOND, "current_link_speed", "Unknown")
    card, apu = sample()["accelerators"]
    holds(
        card,
        name="AMD 73bf",
        temperature_celsius=59,
        power_watts=36,
        power_limit_watts=289,
        memory_used_bytes=GIB,
        memory_total_bytes=16 * GIB,
        busy_percent=3,
        clock_hertz=500e6,
        memory_clock_hertz=96e6,
        fan_rpm=0,
        fan_percent=20,
        ecc_corrected_errors=9,
        ecc_uncorrected_errors=2,
        pcie_generation=4,
        numa_node=1,
        firmware_version="113-D412",
        holders=0,
    )
    holds(apu, name="Radeon 780M", temperature_celsius=25, power_watts=3.14, numa_node=None)
    holds(apu, power_limit_watts=None, busy_percent=None, fan_rpm=None, pcie_generation=None)


def test_arc_cards_have_their_link_two_bridges_up(server, sample):
    bridges = ["0000:00:01.0", "0000:09:00.0", "0000:0a:01.0"]
    for depth, bus in enumerate(bridges):
        link = {**LINK, "current_link_width": 8} if depth == 1 else ONE_SLOW_LANE
        server.device(bus, "8086:4fa0", "pcieport", 0x060400, bridges[:depth], **link)
    files = hwmon(power1_max=55000000, power1_rated_max=0, temp1_input=55000) | drm(0)
    for name, value in dict(status=1, pl1=1, thermal=0).items():
        files[f"drm/card0/gt/gt0/throttle_reason_{name}"] = value
    server.device(FIRST, "8086:56a5", "i915", behind=bridges, files=files, **ONE_SLOW_LANE)
    files = hwmon(power1_max=0, power1_cap=190000000, temp2_input=54000, temp3_input=56000)
    files |= {"tile0/gt0/freq0/act_freq": 2850, "tile0/gt0/freq0/throttle/status": 0}
    server.device(SECOND, "8086:e20b", "xe", files=files, **ONE_SLOW_LANE)
    seen = sample()
    i915, xe = seen["accelerators"]
    holds(i915, pcie_generation=4, pcie_width=8, pcie_max_width=16, throttle_reasons="power")
    holds(i915, power_limit_watts=55, temperature_celsius=55, busy_percent=0)
    holds(xe, pcie_width=None, power_limit_watts=190, temperature_celsius=54, clock_hertz=2850e6)
    holds(xe, throttle_reasons="none", memory_used_bytes=None)
    assert "open the card" in seen["missing"]["accelerators.memory_used_bytes"]


def total(samples, table, column, **match):
    """Each figure covers about its sample's interval."""
    return sum((row(s, table, **match)[column] or 0) * s["interval_seconds"] for s in samples)


def test_power_and_utilisation_from_counters(server, stream):
    server.device(FIRST, "8086:56a5", "xe", files=hwmon(energy2_input=59540970520))
    server.device(SECOND, "8086:7d1d", "intel_vpu", 0x120000, npu_busy_time_us=5000)
    running = stream("-d", 0.25)
    assert running.first["accelerators"][0]["power_watts"] == 0
    server.set(SECOND, "npu_busy_time_us", 305000)
    seen = running.until(lambda sample: sample["accelerators"][1]["busy_percent"])
    assert seen["accelerators"][1]["busy_percent"] == approx(30, rel=0.4)
    running.measure(
        lambda step: server.set(FIRST, "hwmon/hwmon5/energy2_input", 59540970520 + step * 10**7),
        lambda samples: total(samples, "accelerators", "power_watts", index=0) == approx(10, rel=0.1),
    )
    server.set(FIRST, "hwmon/hwmon5/energy2_input", 7)
    assert {each["accelerators"][0]["power_watts"] for each in running.settle()} == {0, None}


def test_gaudi(server, stream):
    files = dict(device_type="GAUDI2", status="Operational", max_power=600000)
    files = {f"accel/accel2/device/{name}": value for name, value in files.items()}
    files |= hwmon(temp1_input=33000, power1_input=95000000) | {"accel/accel_controlD2/dev": ""}
    server.device(FIRST, "1da3:1020", "habanalabs", 0x120000, files=files)
    server.worker(50, container="job")
    server.open(50, 4, "accel/accel2")
    server.open(1, 4, "accel/accel_controlD2")
    running = stream("--container", "job")
    [card] = running.first["accelerators"]
    holds(card, name="GAUDI2", power_watts=95, power_limit_watts=600, temperature_celsius=33)
    holds(card, state="available", held_by="open: job", holders=1, busy_percent=None)
    server.set(FIRST, "accel/accel2/device/status", "In reset")
    assert (
        running.until(lambda sample: sample["events"])["events"][0]["kind"] == "accelerator_reset"
    )


def test_a_link_that_reads_all_ones_is_a_lost_card(server, sample):
    radeon(server, current_link_width=63, current_link_speed="Unknown")
    holds(sample()["accelerators"][0], state="lost", pcie_width=None, power_watts=None)


def i915_client(number, bus, render=0, video=0):
    return {
        "driver": "i915",
        "client-id": number,
        "pdev": bus,
        "total-system0": "272 KiB",
        "total-local0": "21896 KiB",
        "shared-local0": "4 MiB",
        "resident-system0": "272 KiB",
        "resident-local0": "20 MiB",
        "resident-stolen-local0": 0,
        "engine-render": f"{render} ns",
        "engine-video": f"{video} ns",
        "engine-capacity-video": 2,
    }


def test_a_shared_drm_client_counts_once(server, stream):
    for number, bus in enumerate([FIRST, SECOND]):
        server.device(bus, "8086:56a5", "i915", files=drm(number))
    server.worker(50, "parent")
    server.worker(40, "child", start=200)
    server.worker(60, "other")

    def use(render=0, video=0):
        for pid, fd in ((50, 3), (50, 4), (40, 3), (1, 9)):
            server.open(pid, fd, "dri/renderD128", i915_client(7, FIRST, render, video))

    use()
    server.open(50, 5, "dri/card0", i915_client(8, FIRST))
    server.open(60, 3, "dri/renderD129", i915_client(7, SECOND))
    server.open(60, 4, "dri/renderD128", {"driver": "i915", "client-id": 9, "total-local0": 0})
    running = stream("-d", 0.25)
    assert [
        (client["index"], client["pid"], client["memory_bytes"], client["evidence"])
        for client in running.first["accelerator_clients"]
    ] == [(0, 50, 40 * MIB, "fdinfo"), (1, 60, 20 * MIB, "fdinfo")]

    def busy(samples):
        return [
            total(samples, "accelerators", "busy_percent", index=0),
            total(samples, "accelerator_clients", "busy_percent", pid=50),
            total(samples, "processes", "accelerator_busy_percent", pid=50),
        ]

    def work(step):
        counters.update(render=step * 60_000_000, video=step * 160_000_000)
        use(**counters)

    counters = {}
    samples = running.measure(work, lambda samples: busy(samples) == approx([8] * 3, rel=0.1))
    for fall in 60_000_000, 0:  # a counter that falls and returns has done no work
        use(counters["render"], counters["video"] - fall)
        assert busy(running.settle()) == [0] * 3
    assert {each["accelerators"][1]["busy_percent"] for each in samples} == {0}


def test_xe_counts_cycles(server, stream):
    def use(cycles, elapsed):
        figures = {"client-id": 3, "resident-gtt": "192 KiB", "resident-vram0": "23992 KiB"}
        figures |= {"cycles-ccs": cycles, "total-cycles-ccs": elapsed, "engine-capacity-ccs": 4}
        server.open(1, 3, "dri/renderD128", figures)

    server.device(FIRST, "8086:e20b", "xe", files=drm(0))
    use(500, 7655183225)
    running = stream()
    use(500 + 3000, 7655183225 + 1000)
    seen = running.until(lambda sample: sample["accelerators"][0]["busy_percent"])
    holds(seen["accelerator_clients"][0], busy_percent=75, memory_bytes=23992 << 10)


def test_kfd_and_fdinfo_are_not_added(server, sample):
    radeon(server)
    radeon(server, SECOND, 1)
    for node, (gpu_id, location) in enumerate(
        [(0, 0), (111, 0x0C00), (222, 0x2D00), (223, 0x2D01)]
    ):
        folder = f"sys/class/kfd/kfd/topology/nodes/{node}"
        server.write(f"{folder}/gpu_id", f"{gpu_id}\n")
        server.write(f"{folder}/properties", f"simd_count 4\nlocation_id {location}\ndomain 0\n")
    server.worker(50)
    for gpu_id, size in ((111, 0), (222, 2 * GIB), (223, GIB)):
        server.write(f"sys/class/kfd/kfd/proc/50/vram_{gpu_id}", f"{size}\n")
    server.open(50, 3, "kfd")
    server.open(50, 4, "dri/renderD129", {"client-id": 1, "memory-vram": "2048 MiB"})
    [client] = sample()["accelerator_clients"]
    holds(client, index=1, pid=50, memory_bytes=3 * GIB, busy_percent=None, evidence="driver")


def test_a_process_is_scanned_only_when_it_has_run(server, stream):
    radeon(server)
    server.worker(50)
    running = stream()
    running.take(3)
    server.open(50, 3, "dri/card0")
    assert not any(each["accelerator_clients"] for each in running.settle() + running.take(3))
    server.run(50)
    running.until(lambda sample: sample["accelerators"][0]["held_by"] == "open: python")
    (server.root / "proc/50/fd/3").unlink()
    server.run(50)
    running.until(lambda sample: sample["accelerators"][0]["holders"] == 0)


@pytest.mark.root
def test_what_an_ordinary_user_cannot_see_is_not_called_free(server, sample):
    server.device(FIRST, "8086:56a5", "i915", files=drm(0))
    server.device(SECOND, "8086:56a5", "i915", files=drm(1))
    server.worker(50)
    server.open(50, 3, "dri/card0", i915_client(1, FIRST))
    server.open(1, 3, "dri/card1", i915_client(1, SECOND))
    (server.root / "proc/1/fd").chmod(0o700)
    seen = sample(ordinary=True)
    assert [(card["holders"], card["busy_percent"]) for card in seen["accelerators"]] == [
        (1, None),
        (None, None),
    ]
    for name in ("accelerators.holders", "accelerators.busy_percent", "accelerator_clients"):
        assert "needs root" in seen["missing"][name]


OPEN_A_RENAMED_NODE = """
import os, stat, subprocess, sys
subprocess.run(["mount", "-t", "tmpfs", "none", "/dev"], check=True)
os.mkdir("/dev/dri")
os.mknod("/dev/dri/renderD128", stat.S_IFCHR, os.makedev(226, 129))
os.open("/dev/dri/renderD128", os.O_PATH)
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.root
def test_a_real_process_whose_node_has_another_cards_name(server, sample):
    radeon(server)
    radeon(server, SECOND, 1)
    server.remove("proc")
    server.link("proc", "/proc")
    command = ["unshare", "-m", sys.executable, "-c", OPEN_A_RENAMED_NODE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs permission to mount, and to make device nodes")
        holds(row(sample(), "accelerator_clients", pid=holder.pid), bus_id=SECOND, evidence="open")


def test_nothing_that_would_wake_a_suspended_card_is_opened(server, stream):
    radeon(server)
    server.set(FIRST, "power/runtime_status", "suspended")
    server.open(1, 3, "dri/card0")
    files = ["config", "gpu_busy_percent", "hwmon/hwmon5/temp2_input", *LINK]
    traps = ["proc/1/fdinfo/3", *(f"{DEVICES}/{FIRST}/{file}" for file in files)]
    for trap in traps:
        server.hang(trap)
    seen = stream().take(2)[-1]
    holds(seen["accelerators"][0], state="asleep", busy_percent=None, held_by="open: init")
    for trap in traps:  # a pipe opens for writing only if someone waits to read it
        with pytest.raises(OSError, match="No such device"):
            os.open(server.root / trap, os.O_WRONLY | os.O_NONBLOCK)


def test_a_file_that_hangs_makes_only_its_card_stale(server, stream):
    radeon(server)
    radeon(server, SECOND, 1)
    server.open(1, 3, "dri/card1")
    server.hang("proc/1/fdinfo/3")
    running = stream()
    server.hang(f"{DEVICES}/{FIRST}/gpu_busy_percent")
    seen = running.until(lambda sample: sample["accelerators"][0]["stale"])
    holds(seen["accelerators"][0], state="stale", power_watts=None, memory_total_bytes=16 * GIB)
    holds(seen["accelerators"][1], state="available", power_watts=36, held_by="open: init")
    threads = len(os.listdir(f"/proc/{running.process.pid}/task"))
    assert threads <= 7


@pytest.mark.full
def test_an_idle_card_that_can_suspend_is_left_alone(server, stream):
    radeon(server, gpu_busy_percent=0)
    radeon(server, SECOND, 1, gpu_busy_percent=0)
    server.set(FIRST, "power/control", "auto")
    server.set(FIRST, "power/runtime_suspended_time", 4000)
    running = stream()
    seen = running.until(lambda sample: sample["accelerators"][0]["state"] == "resting")
    assert [card["power_watts"] for card in seen["accelerators"]] == [None, 36]
    running.settle()
    server.open(50, 3, "dri/card0")
    server.worker(50)
    running.until(lambda sample: sample["accelerators"][0]["power_watts"] == 36, timeout=10)
