"""MXSML, NVML and DCMI through stand-ins that the real dlopen path loads, and their failures."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.accelerators import C500_BUSES, GIB, LINK, MIB, Server
from support.procfs import children
from support.program import NOBODY, eventually, row

A100, SECOND_A100 = "0000:1b:00.0", "0000:af:00.0"


@pytest.fixture
def server(build, cleanup):
    return cleanup(Server(build))


@pytest.fixture
def sample(hwtop, server):
    return lambda *more, **how: hwtop.sample(*server.options, *more, env=server.env, **how)


@pytest.fixture
def stream(hwtop, server):
    return lambda *more: hwtop.stream(*server.options, "-d", 0.1, *more, env=server.env)


def some(found, *names):
    return tuple(found[name] for name in names)


def holds(found, **expected):
    assert {name: found[name] for name in expected} == expected


def states(sample):
    return [card["state"] for card in sample["accelerators"]]


def event(stream, kind):
    sample = stream.until(lambda sample: row(sample, "events", kind=kind, subject=C500_BUSES[1]))
    return row(sample, "events", kind=kind, subject=C500_BUSES[1])["text"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("ordinary", [False, True])
def test_a_server_with_eight_c500(server, sample, ordinary):
    server.eight_c500()
    seen = sample(ordinary=ordinary)
    assert [some(card, "index", "bus_id") for card in seen["accelerators"]] == [
        *enumerate(C500_BUSES)
    ]
    assert [card["holders"] for card in seen["accelerators"]] == [0, 0, 0, 0, 1, 0, 1, 1]
    holds(
        row(seen, "accelerators", index=6),
        index=6,
        name="MetaX C500",
        bus_id="0000:40:00.0",
        temperature_celsius=80,
        power_watts=220,
        power_limit_watts=350,
        memory_used_bytes=63680 * MIB,
        memory_total_bytes=65536 * MIB,
        memory_used_percent=97.17,
        busy_percent=97,
        state="available",
        stale=False,
        clock_hertz=1125e6,
        memory_clock_hertz=1800e6,
        fan_rpm=None,
        fan_percent=None,
        throttle_reasons="none",
        ecc_corrected_errors=0,
        ecc_uncorrected_errors=0,
        pcie_generation=5,
        pcie_width=16,
        pcie_max_generation=5,
        pcie_max_width=16,
        peer_links_up=3,
        peer_links=3,
        numa_node=1,
        vendor="MetaX",
        pci_id="9999:4001",
        driver="METAX",
        driver_version="3.6.11",
        runtime_version="3.5.3.18",
        firmware_version="1.13.4.0",
        holders=1,
        held_by="vllm-serve",
        note=None,
    )
    holds(
        row(seen, "accelerator_clients", bus_id="0000:40:00.0"),
        pid=600,
        user="ada",
        container="vllm-serve",
        memory_bytes=62854 * MIB,
        busy_percent=None,
        evidence="driver",
        instance=None,
    )
    holding = dict(accelerators="6", accelerator_memory_bytes=62854 * MIB)
    holds(row(seen, "processes", pid=600), **holding, accelerator_busy_percent=None)
    holds(row(seen, "cgroups", container="vllm-serve"), **holding, accelerator_busy_percent=97)
    holds(row(seen, "cgroups", path="/docker"), accelerators="4,6,7", accelerator_busy_percent=46)
    holds(row(seen, "processes", pid=1), accelerators=None, accelerator_memory_bytes=None)


def test_the_printed_table_is_followed_by_the_holders(hwtop, server):
    server.eight_c500()
    text = hwtop.print(*server.options, "-b", "--tables", "accelerators", env=server.env)
    _, cards, holders = (part.splitlines() for part in text.split("\n\n"))
    assert (
        cards[0].split() == "GPU NAME BUS-ID TEMP POWER CAP MEM MEM-MAX BUSY% STATE HELD-BY".split()
    )
    assert (
        cards[7].split()
        == "6 MetaX C500 0000:40:00.0 80C 220W 350W 62.2G 64.0G 97.0 busy vllm-serve".split()
    )
    assert cards[1].split()[-2:] == ["free", "none"] and " held " in cards[5]
    assert len(cards) == 9 and len(holders) == 4
    assert re.fullmatch(r" +6 0000:40:00.0 600 ada +vllm-serve +61.4G driver vllm .*", holders[2])
    by_old_header = ["-b", "--tables", "accelerator_clients", "--columns", "SEEN"]
    text = hwtop.print(*server.options, *by_old_header, env=server.env)
    assert text.split()[-4:] == ["SOURCE", "driver", "driver", "driver"]
    chosen = ["-b", "--tables", "accelerators", "--columns", "index,state"]
    assert "PID" not in hwtop.print(*server.options, *chosen, env=server.env)


@pytest.mark.parametrize(
    "state, indexes", [("free", "01235"), ("busy", "67" + "67"), ("available", "01234567" + "467")]
)
def test_where_takes_the_printed_state_and_narrows_the_holders(hwtop, server, state, indexes):
    server.eight_c500()
    options = "-b", "--tables", "accelerators", "--where", f"state={state}"
    text = hwtop.print(*server.options, *options, env=server.env)
    assert "".join(re.findall(r"^ +(\d) ", text, re.MULTILINE)) == indexes


def test_a_container_keeps_only_its_cards(server, sample):
    server.eight_c500()
    server.say(2, processes=[700, GIB, -1])
    seen = sample("--container", "train-7b")
    assert [card["index"] for card in seen["accelerators"]] == [2, 7]
    assert [some(c, "index", "pid") for c in seen["accelerator_clients"]] == [(2, 700), (7, 700)]
    holds(row(seen, "processes", pid=700), accelerators="2,7", accelerator_memory_bytes=63878 * MIB)


def test_metax_details(server, sample):
    server.install("metax")
    server.worker(50)
    server.c500(0, C500_BUSES[1], brand=1, dla=33, available=0, reason="firmware is not loaded")
    server.c500(1, C500_BUSES[0], throttle=0x80000015, ecc=[1, 2, 30, 40, 500], rpm=2400)
    server.say(1, link=[8, 4], ports=[1, 2, 0, 4, 5], processes=[50, 5, 3, 50, 6, 3, 50, 7, 4])
    seen = sample()
    holds(
        row(seen, "accelerators", bus_id=C500_BUSES[1]),
        busy_percent=33,
        state="unavailable",
        note="firmware is not loaded",
    )
    holds(
        row(seen, "accelerators", bus_id=C500_BUSES[0]),
        throttle_reasons="power,thermal,other",
        ecc_corrected_errors=31,
        ecc_uncorrected_errors=42,
        fan_rpm=2400,
        pcie_generation=3,
        pcie_width=4,
        peer_links_up=1,
        peer_links=3,
    )
    slices = [some(client, "instance", "memory_bytes") for client in seen["accelerator_clients"]]
    assert slices == [(3, 11), (4, 7)]


def test_an_old_mxsml_loses_only_the_values_that_it_lacks(server, sample):
    server.eight_c500(old=True)
    server.say(6, processes=[600, 3 * GIB, 0, 700, 5 * GIB, 0, 400, GIB, 0])
    seen = sample()
    holds(seen["accelerators"][6], power_watts=220, power_limit_watts=None, state="available")
    assert "has no function for this value" in seen["missing"]["accelerators.power_limit_watts"]
    clients = [client for client in seen["accelerator_clients"] if client["index"] == 6]
    assert [some(client, "pid", "memory_bytes", "instance") for client in clients] == [
        (400, GIB, None),
        (600, 3 * GIB, None),
        (700, 5 * GIB, None),
    ]


def test_invalid_and_denied_values_are_unknown_and_stay_out_of_sums(server, sample):
    server.eight_c500()
    server.say(0, centidegrees=-1, xcore=-1, milliwatts=[-1, 5], limit=0, kibibytes=[-1, -1])
    server.say(0, clock=-1, throttle=-1, ecc=[-1] * 5, name="x" * 40)
    server.say(0, processes=[600, -1, -1])
    server.say(1, centidegrees="error 8", xcore="error 4", kibibytes=[9, 8], limit=None)
    seen = sample()
    figures = "temperature_celsius busy_percent power_limit_watts memory_used_bytes".split()
    more = "power_watts memory_used_percent clock_hertz throttle_reasons ecc_corrected_errors"
    assert set(some(seen["accelerators"][0], *figures, *more.split())) == {None}
    assert set(some(seen["accelerators"][1], *figures)) == {None}
    assert seen["accelerators"][0]["name"] == "x" * 32
    assert seen["missing"]["accelerators.temperature_celsius"] == (
        "GPU 0: the driver gave no valid value; GPU 1: the driver denies it to this user"
    )
    holds(row(seen, "processes", pid=600), accelerators="0,6", accelerator_memory_bytes=None)


def test_a_list_with_an_impossible_pid_falls_back_to_open_nodes(server, sample):
    server.eight_c500()
    server.say(6, processes=[600, GIB, -1, 0, GIB, -1])
    server.open(700, 5, "dri/renderD134")
    server.open(700, 6, "dri/renderD128")
    seen = sample()
    holds(row(seen, "accelerator_clients", index=6), pid=700, evidence="open", memory_bytes=None)
    assert [seen["accelerators"][i]["held_by"] for i in (0, 6)] == [None, "open: train-7b"]
    assert row(seen, "processes", pid=700)["accelerators"] == "6?,7"


def test_pids_of_another_namespace_are_never_matched(server, sample):
    server.eight_c500()
    server.link("proc/self/ns/pid", "pid:[4026532999]")
    server.open(400, 5, "dri/renderD134")
    seen = sample()
    foreign = row(seen, "accelerator_clients", index=6, evidence="driver")
    holds(foreign, pid=None, foreign_pid=600, user=None, container=None, memory_bytes=62854 * MIB)
    assert row(seen, "processes", pid=600)["accelerators"] is None
    assert seen["accelerators"][6]["held_by"] == "foreign pid 600; open: notebook"
    assert seen["accelerators"][0]["holders"] is None
    assert "pid namespace" in seen["missing"]["accelerator_clients"]


def a100(server, card, bus, **script):
    server.device(bus, "10de:20b2", "nvidia", 0x030200)
    usual = dict(
        name="NVIDIA A100-SXM4-80GB",
        minor=card,
        degrees=61,
        milliwatts=251500,
        limit=400000,
        bytes=[30 * GIB, 80 * GIB, GIB],
        busy=88,
        processes=[],
        graphics=[],
        samples=[],
    )
    server.say(card, bus=bus.upper(), **{**usual, **script})


@pytest.mark.parametrize("old", [False, True])
def test_nvml(server, sample, old):
    server.install("nvidia", old, driver="535.54.03", runtime=12020)
    a100(server, 0, SECOND_A100, clock=1410, memory_clock=1593, fan=30, throttle=0x64, ecc=[7, 1])
    server.say(0, generation=3, width=8, best_generation=4, bios="92.00.36")
    for file, content in {**LINK, "max_link_speed": "8.0 GT/s PCIe"}.items():
        server.set(SECOND_A100, file, content)
    server.say(0, nvlinks=[1, 1, 0, 1], samples=[51, 60, 51, 80], graphics=[52, 2 * GIB, -1])
    server.say(0, processes=[51, GIB, -1, 52, 2 * GIB, -1, 53, -1, -1])
    for pid in (51, 52, 53):
        server.worker(pid)
    seen = sample()
    holds(
        seen["accelerators"][0],
        name="NVIDIA A100-SXM4-80GB",
        vendor="NVIDIA",
        temperature_celsius=61,
        power_watts=251.5,
        power_limit_watts=400,
        memory_used_bytes=(31 if old else 30) * GIB,
        memory_total_bytes=80 * GIB,
        busy_percent=88,
        clock_hertz=1410e6,
        memory_clock_hertz=1593e6,
        fan_percent=30,
        throttle_reasons="power,thermal",
        ecc_corrected_errors=7,
        ecc_uncorrected_errors=1,
        pcie_generation=3,
        pcie_width=8,
        pcie_max_generation=4,
        pcie_max_width=16,
        peer_links_up=None if old else 3,
        peer_links=None if old else 4,
        driver_version="535.54.03",
        runtime_version="12.2",
        firmware_version="92.00.36",
    )
    clients = seen["accelerator_clients"]
    assert [some(c, "pid", "memory_bytes") for c in clients] == [
        (51, GIB),
        (52, 2 * GIB),
        (53, None),
    ]
    assert [c["busy_percent"] for c in clients] == ([None] * 3 if old else [70, 0, 0])


def test_mig_instances(hwtop, server, sample):
    server.install("nvidia")
    a100(server, 0, A100, mig=1, busy=None, processes=[51, 9 * GIB, 2, 52, GIB, 13])
    for place, instance, profile, size in ((0, 2, "3g.40gb", 40), (3, 13, "1g.10gb", 10)):
        part = dict(instance=instance, name=f"NVIDIA A100 MIG {profile}", bytes=[GIB, size * GIB])
        server.say(0, **{f"{place}.{key}": value for key, value in part.items()})
    server.worker(51, container="big")
    server.worker(52, container="small")
    seen = sample()
    assert seen["accelerators"][0]["busy_percent"] is None
    assert [
        some(part, "instance", "name", "memory_total_bytes")
        for part in seen["accelerator_instances"]
    ] == [(2, "3g.40gb", 40 * GIB), (13, "1g.10gb", 10 * GIB)]
    holds(row(seen, "accelerator_clients", container="small"), instance=13, busy_percent=None)
    options = ["-b", "--tables", "accelerators", "--container", "small"]
    text = hwtop.print(*server.options, *options, env=server.env)
    assert "1g.10gb" in text and "3g.40gb" not in text


def test_an_xid_and_a_fall_off_the_bus_reach_the_holders_container(server, stream):
    server.install("nvidia")
    a100(server, 0, A100)
    a100(server, 1, SECOND_A100, processes=[51, GIB, -1])
    server.worker(51, container="job")
    whole, narrowed = stream(), stream("--container", "job")
    server.say(1, xids=[48])
    for each in (whole, narrowed):
        [fault] = each.until(lambda sample: sample["events"])["events"]
        holds(fault, kind="accelerator_fault", subject=SECOND_A100)
        assert fault["text"].endswith("reports a fault: Xid 48, a double-bit ECC error; reset the card")
    server.say(1, **dict.fromkeys(["busy", "degrees", "bytes", "processes"], "error 15"))
    seen = narrowed.until(lambda sample: sample["events"])
    assert [each["kind"] for each in seen["events"]] == ["accelerator_lost"]
    seen = whole.until(lambda sample: states(sample) == ["available", "lost"])
    holds(seen["accelerators"][1], power_watts=None, power_limit_watts=None, held_by=None)


def test_a_suspended_card_is_not_asked_about_and_no_library_is_loaded_for_it(server, stream):
    server.install("nvidia")
    for card, bus in enumerate([A100, SECOND_A100]):
        a100(server, card, bus)
        server.set(bus, "power/runtime_status", "suspended")
    server.write("standin/calls", "")
    calls = lambda: set((server.root / "standin/calls").read_text().splitlines())
    running = stream()
    holds(running.first["accelerators"][0], state="asleep", name="A100 80GB", busy_percent=None)
    assert not calls() and not children(running.process.pid)

    server.set(A100, "power/runtime_status", "active")
    running.until(lambda sample: states(sample) == ["available", "asleep"])
    assert "0 busy" in calls() and not any(call.startswith("1 ") for call in calls())
    server.set(A100, "power/runtime_status", "suspending")
    seen = running.until(
        lambda sample: not children(running.process.pid) and "asleep" == states(sample)[0]
    )
    assert seen["accelerators"][0]["power_watts"] is None


def npu(server, card, bus, place, **script):
    server.device(f"0000:{bus:02x}:00.0", "19e5:d803", "devdrv_device_driver", 0x120000)
    usual = dict(name="910B2", health=0, degrees=47, deciwatts=1013, ai_core=12, processes=[])
    server.say(card, place=place, address=[0, bus, 0, 0], **{**usual, **script})


def test_dcmi(server, sample):
    server.install("ascend", driver="25.5.1")
    crowd = [word for pid in range(1000, 1064) for word in (pid, pid)]
    npu(server, 0, 0x9C, [7, 0], hbm=[3432, 65536], rated=350000, clock=1800, hbm_clock=1600)
    server.say(0, hbm_ecc=[1, 5, 2], mcu="24.2.1", rpm=9000, processes=crowd)
    server.say(0, hccs=[0b11110, 0x41F, 0x41E, 0x001, 0x607, 0x41F])
    npu(server, 1, 0x9E, [7, 1], hbm=[0, 65536], name="Ascend910", degrees=0x7FFF, health=2)
    server.say(1, ai_core=239, hbm_ecc=[0, 0, 0], physical=5, processes="error -8013")
    npu(server, 2, 0x37, [3, 0], name="310P3", deciwatts=None, board_deciwatts=428, ddr=[900, 1000])
    server.worker(60)
    server.open(60, 3, "davinci5")
    server.open(1, 3, "davinci_manager")
    seen = sample()
    small, first, second = seen["accelerators"]
    holds(
        first,
        name="Ascend 910B2",
        temperature_celsius=47,
        power_watts=101.3,
        power_limit_watts=350,
        busy_percent=12,
        memory_used_bytes=3432 * MIB,
        memory_total_bytes=64 * GIB,
        clock_hertz=1800e6,
        memory_clock_hertz=1600e6,
        fan_rpm=9000,
        ecc_corrected_errors=5,
        ecc_uncorrected_errors=2,
        driver_version="25.5.1",
        firmware_version="MCU 24.2.1",
        holders=64,
        peer_links=4,
        peer_links_up=2,
    )
    assert row(seen, "accelerator_clients", pid=1063)["memory_bytes"] == 1063
    holds(
        second,
        name="Ascend 910",
        state="fault",
        note="it has a major alarm",
        held_by="open: python",
    )
    unknown = "temperature_celsius", "power_watts", "busy_percent", "ecc_corrected_errors"
    assert set(some(second, *unknown)) == {None}
    assert "first chip" in seen["missing"]["accelerators.power_watts"]
    holds(small, power_watts=42.8, memory_used_bytes=100 * MIB, memory_total_bytes=1000 * MIB)


@pytest.mark.parametrize("old", [False, True])
def test_dcmi_of_the_950_and_of_old_drivers(server, sample, old):
    server.install("ascend", old, init=0 if old else None, init_v2=0)
    npu(server, 0, 0xC1, [0, 0] if old else None, ai_core=None, overall=64, hbm=[1, 2])
    server.say(0, processes=[1, GIB], clock=1800)
    [card] = sample()["accelerators"]
    holds(card, busy_percent=64, power_watts=101.3, memory_used_bytes=MIB, held_by="init")
    holds(card, state="available", clock_hertz=None)


def npu_without_pci(server, card, place, **script):
    server.write("dev/davinci_manager", "")
    usual = dict(name="310B4", health=0, degrees=60, ai_core=0, processes=[])
    server.say(card, place=place, **{**usual, **script})


@pytest.mark.parametrize("init, numbers", [(0, [2, 5]), (None, [40, 41])], ids=["310", "950"])
def test_ascend_chips_without_a_pci_address(server, sample, init, numbers):
    server.install("ascend", init=init, init_v2=0)
    npu_without_pci(server, 0, [2, 0], ai_core=64, hbm=[1, 2], processes=[1, GIB])
    npu_without_pci(server, 1, [5, 0], ai_core=7, hbm=[2, 2])
    seen = sample()
    first, second = seen["accelerators"]
    holds(first, index=numbers[0], busy_percent=64, held_by="init", state="available")
    holds(second, index=numbers[1], busy_percent=7, holders=0, bus_id=None, pci_id=None)
    holds(seen["accelerator_clients"][0], index=numbers[0], pid=1, bus_id=None)
    holds(row(seen, "processes", pid=1), accelerators=str(numbers[0]), accelerator_memory_bytes=GIB)
    assert seen["missing"]["accelerators.bus_id"] == "the card has no PCI address"

    server.say("library", init="error -8005")
    assert sample()["missing"]["accelerators"] == "dcmi_init failed with -8005"


def test_an_event_names_a_chip_without_a_pci_address_by_its_uuid(server, stream):
    server.install("ascend")
    npu_without_pci(server, 0, [0, 0], vdie=[1, 2, 3, 4, 5])
    running = stream()
    [card] = running.until(lambda seen: states(seen) == ["available"])["accelerators"]
    server.say(0, health=2)
    seen = running.until(lambda seen: row(seen, "events", kind="accelerator_fault"))
    fault = row(seen, "events", kind="accelerator_fault")
    assert fault["subject"] == card["uuid"] and fault["text"].startswith("GPU 0 (Ascend 310B4) ")


def test_a_library_that_fails_to_start_leaves_the_row_and_the_open_nodes(server, sample):
    server.device(A100, "10de:20b2", "nvidia", 0x030200)
    server.write(
        f"proc/driver/nvidia/gpus/{A100}/information", "Model: \t\t Tesla T4\nDevice Minor: \t 3\n"
    )
    server.worker(60, "nvtop")
    server.open(60, 3, "nvidiactl")
    server.open(60, 4, "nvidia3")
    server.install("nvidia", init="error 9")
    [card] = sample()["accelerators"]
    holds(card, state="unreadable", note="nvmlInit failed: Driver Not Loaded", name="Tesla T4")
    holds(card, held_by="open: nvtop", busy_percent=None)


@pytest.mark.parametrize("content", [None, b"not a library"])
def test_no_library(server, sample, content):
    for folder in ("/opt/mxdriver", "/opt/maca", "/opt/mxn100"):
        if os.path.exists(folder):
            pytest.skip("needs a machine without MetaX's own library")
    server.c500(0, C500_BUSES[0])
    if content:
        (server.libraries / "libmxsml.so").write_bytes(content)
    seen = sample()
    holds(seen["accelerators"][0], state="no library", name="MetaX 4001", power_watts=None)
    assert ("too short" if content else "not installed") in seen["accelerators"][0]["note"]
    assert seen["missing"]["accelerators.power_watts"] == seen["accelerators"][0]["note"]


@pytest.mark.root
@pytest.mark.parametrize("how", ["file", "folder", "above", "writable"])
def test_root_loads_nothing_that_others_can_replace(server, sample, how):
    server.install("metax")
    server.c500(0, C500_BUSES[0])
    server.write("standin/calls", "")
    places = dict(
        file=server.libraries / "libmxsml.so", folder=server.libraries, above=server.folder
    )
    if how == "writable":
        server.libraries.chmod(0o1777)
    else:
        os.chown(places[how], NOBODY, NOBODY)
    assert "others can replace" in sample()["accelerators"][0]["note"]
    assert (server.root / "standin/calls").read_text() == ""


@pytest.mark.root
def test_a_library_in_the_vendors_own_folder(server, sample):
    server.eight_c500()
    (server.folder / "opt/maca").mkdir(0o755, parents=True)
    (server.folder / "opt").chmod(0o755)
    server.libraries.rename(server.folder / "opt/maca/lib")
    script = 'mount --bind "$0" /opt && exec "$@"'
    prefix = ["unshare", "-m", "sh", "-c", script, server.folder / "opt"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs /opt, and permission to mount")
    assert sample(prefix=prefix)["accelerators"][6]["power_watts"] == 220


def test_resets_errors_and_cards_that_come_and_go_are_events(server, stream):
    server.install("metax")
    server.c500(0, C500_BUSES[0])
    running = stream()
    assert running.first["events"] == []
    server.c500(1, C500_BUSES[1])
    assert event(running, "accelerator_added").endswith("at 0000:0f:00.0) appeared")
    running.until(lambda sample: sample["accelerators"][1]["power_watts"] == 57)
    server.say(1, ecc=[0, 0, 0, 3, 0])
    assert event(running, "accelerator_fault").endswith("uncorrected ECC errors rose to 3")
    server.say(1, xcore="error 20")
    assert "GPU 1 (MetaX C500 at 0000:0f:00.0) is resetting" in event(running, "accelerator_reset")
    server.say(1, xcore=5)
    event(running, "accelerator_recovered")
    (server.root / "sys/bus/pci/devices" / C500_BUSES[1]).unlink()
    assert "no longer on the bus" in event(running, "accelerator_lost")
    assert [states(each) for each in running.take(3)] == [["available", "lost"]] * 3


def test_a_card_that_crashes_the_library_is_skipped(server, stream):
    server.eight_c500()
    running = stream()
    server.say(1, milliwatts="crash")
    assert "libmxsml.so crashed while reading 0000:0f:00.0" in event(running, "accelerator_stale")
    all_but_one = ["available", "stale"] + ["available"] * 6
    seen = running.until(lambda sample: states(sample) == all_but_one)
    holds(seen["accelerators"][1], stale=True, power_watts=None, name="MetaX C500")
    holds(seen["accelerators"][6], stale=False, power_watts=220)


def test_a_killed_vendor_process_is_no_crash_event(hwtop, server, stream):
    server.eight_c500()
    watcher = hwtop.stream("-d", 0.1, "--tables", "processes,events")
    running = stream()
    [child] = children(running.process.pid)
    watcher.until(lambda sample: row(sample, "processes", pid=child, name="hwtop:metax"))
    running.process.terminate()
    seen = [watcher.next()]
    while row(seen[-1], "processes", pid=child):
        seen.append(watcher.next())
    assert not any(row(sample, "events", pid=child) for sample in seen + watcher.take(2))


def test_a_killed_vendor_process_is_replaced(server, stream):
    server.eight_c500()
    running = stream()
    [child] = children(running.process.pid)
    os.kill(child, signal.SIGKILL)
    event(running, "accelerator_stale")
    running.until(lambda sample: set(states(sample)) == {"available"})
    assert len(children(running.process.pid)) == 1 and not os.path.exists(f"/proc/{child}")


def test_while_a_call_hangs_the_rest_goes_on(hwtop, server, stream):
    server.eight_c500()
    running, screen = stream(), hwtop.screen(*server.options, size=(80, 24), env=server.env)
    screen.wait("vllm-serve")
    screen.send("4")
    screen.wait("220/350W")
    server.say(1, xcore="hang")
    seen = running.until(lambda sample: set(states(sample)) == {"stale"})
    holds(seen["accelerators"][6], power_watts=None, held_by="vllm-serve")
    assert row(seen, "accelerator_clients", pid=600)["memory_bytes"] is None
    server.worker(900, "newcomer")
    running.until(lambda sample: row(sample, "processes", name="newcomer"))

    screen.wait("stale +vllm-serve")
    vendor_pids = children(screen.process.pid)
    screen.send("2")
    screen.wait("newcomer")
    screen.send("q")
    assert screen.finish() == (0, "")
    eventually(lambda: not any(map(is_running, vendor_pids)))


def test_a_hung_vendor_process_does_not_outlive_a_killed_hwtop(hwtop, server):
    server.install("metax", init="hang")
    server.c500(0, C500_BUSES[0])
    screen = hwtop.screen(*server.options, env=server.env)
    screen.wait("starting")
    [child] = children(screen.process.pid)
    eventually(lambda: "libmxsml" in Path(f"/proc/{child}/maps").read_text())
    screen.process.kill()
    screen.finish()
    eventually(lambda: not is_running(child))


@pytest.mark.full
def test_a_hung_vendor_process_is_replaced(server, stream):
    server.eight_c500()
    running = stream()
    [child] = children(running.process.pid)
    server.say(1, xcore="hang")
    event(running, "accelerator_stale")
    server.say(1, xcore=5)
    event(running, "accelerator_recovered")
    assert child not in children(running.process.pid)


def test_the_vendor_process_option_is_refused_from_a_shell(hwtop):
    result = hwtop.run("--vendor-host", "metax")
    assert result.returncode == 2 and b"own use" in result.stderr
