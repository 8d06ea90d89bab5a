"""NVIDIA cards as real machines have them: numbers, containers, activity and lasting faults."""

import json
import re

import pytest

from support.accelerators import GIB, LINK, MIB, Server
from support.program import row

FIRST, SECOND, THIRD = "0000:1b:00.0", "0000:9d:00.0", "0000:af:00.0"
WORKING = dict(gpm=1, metric1=99, metric2=91, metric5=47, metric10=38)
SPINNING = dict(busy=100, milliwatts=128000, memory_busy=0, metric2=12, metric5=0, metric10=0)


@pytest.fixture
def server(build, cleanup):
    server = cleanup(Server(build))
    server.install("nvidia")
    return server


@pytest.fixture
def sample(hwtop, server):
    return lambda *more: hwtop.sample(*server.options, *more, env=server.env)


@pytest.fixture
def stream(hwtop, server):
    return lambda *more: hwtop.stream(*server.options, "-d", 0.1, *more, env=server.env)


def h100(server, card, bus, on_bus=True, **script):
    if on_bus:
        server.device(bus, "10de:2330", "nvidia", 0x030200)
    usual = dict(name="NVIDIA H100", index=card, minor=card, uuid=f"GPU-{card}f3", degrees=61)
    usual |= dict(milliwatts=600000, limit=700000, bytes=[30 * GIB, 80 * GIB, GIB], busy=88)
    server.say(card, bus=bus, **{**usual, "processes": [], "samples": [], **script})


def holds(found, **expected):
    assert {name: found[name] for name in expected} == expected


def card_with(running, **wanted):
    seen = running.until(lambda sample: row(sample, "accelerators", **wanted))
    return row(seen, "accelerators", **wanted)


def test_cards_have_the_numbers_of_nvidia_smi(hwtop, server, stream):
    hwtop.find()
    server.device("0000:00:02.0", "8086:a780", "i915")
    server.device("0000:5a:00.0", "8086:2710", "dlb2", 0x0B4000)
    server.device("0000:6b:00.0", "8086:4940", "4xxx", 0x0B4000)
    server.device(SECOND, "10de:2330", "vfio-pci", 0x030200)
    h100(server, 0, FIRST)
    h100(server, 1, THIRD, processes=[51, GIB, -1])
    server.worker(51)
    running = stream()
    cards = sorted(running.first["accelerators"], key=lambda card: card["index"])
    assert [(card["bus_id"], card["vendor_index"], card["uuid"]) for card in cards] == [
        (FIRST, 0, "GPU-0f3"),
        (THIRD, 1, "GPU-1f3"),
        ("0000:00:02.0", None, None),
        (SECOND, None, None),
    ]
    assert [card["index"] for card in cards] == [0, 1, 2, 3]
    assert row(running.first, "processes", pid=51)["accelerators"] == "1"
    server.say(1, xids=[119])
    [event] = running.until(lambda sample: sample["events"])["events"]
    assert event["text"].startswith(f"GPU 1 (NVIDIA H100 at {THIRD})")
    [finding] = running.until(lambda sample: sample["findings"])["findings"]
    holds(
        finding,
        severity="critical",
        text="GPU 1 has a fault: Xid 119, its system processor timed out; reset the card",
    )


def test_a_number_that_two_cards_share_is_not_used(server, sample):
    for card, (bus, index) in enumerate([(FIRST, 4), (SECOND, 4), (THIRD, 5)]):
        h100(server, card, bus, index=index)
    assert [card["index"] for card in sample()["accelerators"]] == [0, 1, 2]


@pytest.mark.parametrize("node", ["nvidiactl", "dxg"])
def test_gvisor_and_wsl2_have_no_card_on_the_bus(server, sample, node):
    server.write(f"dev/{node}", "")
    if node == "dxg":
        server.device("7a1c:00:00.0", "1414:008e", "dxgkrnl", 0x030200)
    h100(server, 0, FIRST, on_bus=False)
    [card] = sample()["accelerators"]
    holds(card, index=0, bus_id=FIRST, pci_id="10de:2330", busy_percent=88, state="available")

    server.say("library", init="error 9")
    seen = sample()
    if node == "dxg":
        assert "WSL2" in seen["accelerators"][0]["note"]
    else:
        assert seen["missing"]["accelerators"] == "nvmlInit failed: Driver Not Loaded"


def test_a_container_with_one_of_the_cards(server, sample):
    server.link("proc/self/ns/pid", "pid:[4026532999]")
    server.device(FIRST, "10de:2330", "nvidia", 0x030200)
    h100(server, 0, THIRD, minor=2, processes=[51, GIB, -1], samples=[51, 70])
    h100(server, 1, SECOND, open="error 4")
    server.worker(51)
    server.open(51, 7, "nvidia2")
    seen = sample()
    holds(row(seen, "accelerators", bus_id=THIRD), index=0, holders=1, held_by="python")
    holds(row(seen, "processes", pid=51), accelerators="0", accelerator_memory_bytes=GIB)
    assert row(seen, "processes", pid=51)["accelerator_busy_percent"] == 70
    assert [card["note"] for card in seen["accelerators"] if card["state"] == "hidden"] == [
        "it is not given to this container",
        "it is not given to this user or cgroup",
    ]


def test_a_card_that_failed_to_start_is_not_called_hidden(server, sample):
    server.device(FIRST, "10de:2330", "nvidia", 0x030200)
    server.write(f"proc/driver/nvidia/gpus/{FIRST}/information", "Device Minor: \t 3\n")
    server.write("dev/nvidia3", "")
    assert sample()["accelerators"][0]["state"] == "unreadable"


def test_mps_clients_old_samples_and_a_failing_list(server, sample):
    h100(server, 0, FIRST, processes=[50, MIB, -1], mps=[51, 20 * GIB, -1], samples=[50, 88])
    h100(server, 1, SECOND, processes=[52, GIB, -1], mps="error 999")
    server.say(1, samples=[52, 9], sample_age=60)
    clients = sample()["accelerator_clients"]
    assert {each["pid"]: each["busy_percent"] for each in clients} == {50: 88, 51: None, 52: 0}


def test_a_gb10_shares_the_machines_memory_and_has_no_link(server, sample):
    server.device("000f:01:00.0", "10de:2e12", "nvidia", **{**LINK, "current_link_width": 1})
    h100(server, 0, "000f:01:00.0", on_bus=False, bytes=None, generation=1, width=1)
    server.write("proc/meminfo", f"MemTotal: {120 << 20} kB\nMemAvailable: {100 << 20} kB\n")
    seen = sample()
    holds(seen["accelerators"][0], memory_used_bytes=20 * GIB, memory_total_bytes=120 * GIB)
    holds(seen["accelerators"][0], pcie_width=None, pcie_max_width=None)
    assert "CPU's package" in seen["missing"]["accelerators.pcie_width"]


def test_activity_tells_working_from_waiting(hwtop, server, stream):
    h100(server, 0, FIRST, **WORKING, metric20=10, metric21=20, metric60=300, metric61=400)
    server.say(0, field82=74, field83=5_000_000, field142=3, field143=1, processes=[51, GIB, -1])
    server.worker(51, uid=1000)
    running = stream()
    holds(
        card_with(running, sm_active_percent=91),
        busy_percent=88,
        tensor_active_percent=47,
        memory_bandwidth_percent=38,
        pcie_sent_bytes_per_second=10 * MIB,
        pcie_received_bytes_per_second=20 * MIB,
        peer_received_bytes_per_second=300 * MIB,
        peer_sent_bytes_per_second=400 * MIB,
        memory_temperature_celsius=74,
        energy_joules=5000,
        remapped_rows_corrected=3,
        remapped_rows_uncorrected=1,
        activity="working",
    )
    server.say(0, **SPINNING)
    holds(card_with(running, activity="waiting"), state="available", sm_active_percent=12)
    screen = hwtop.screen(*server.options, size=(120, 30), env=server.env)
    screen.wait(r"(?s)1 waiting.*100% [^\n]* 12% [^\n]* waiting")
    screen.wait("GPU 0: 100% busy but only waiting: it draws 128W")
    server.say(0, metric5=4)
    card_with(running, activity="working", tensor_active_percent=4)


def test_an_older_card_has_link_counters_and_no_gpm(server, stream):
    h100(server, 0, FIRST, **SPINNING, field138=[0, 1000], field139=[0, 9000], nvlinks=[1] * 36)
    running = stream()
    holds(running.first["accelerators"][0], activity="waiting", peer_links=36)

    def is_right(card):
        sent, received = card["peer_sent_bytes_per_second"], card["peer_received_bytes_per_second"]
        return (sent, received) == pytest.approx((1000 * 1024, 9000 * 1024), rel=0.1)

    seen = running.until(lambda sample: is_right(sample["accelerators"][0]))
    holds(seen["accelerators"][0], sm_active_percent=None, pcie_sent_bytes_per_second=None)


def test_video_work_is_not_idle_and_link_errors_are_counted(server, sample):
    h100(server, 0, FIRST, busy=0, decoder=60, field94=7, field38=1, field52=20, field59=300)
    [card] = sample()["accelerators"]
    holds(card, video_busy_percent=60, activity="working", idle_seconds=None)
    holds(card, pcie_replays=7, peer_link_errors=321)


def test_costly_calls_are_made_only_for_shown_cards(server, stream):
    h100(server, 0, FIRST, **WORKING)
    server.write("standin/calls", "")
    stream("--tables", "processes").take(3)
    calls = set((server.root / "standin/calls").read_text().splitlines())
    assert "0 busy" in calls and not calls & {"0 gpm_sample", "0 field83"}


def test_mig_instances_without_privileges(server, stream):
    h100(server, 0, FIRST, gpm=1, mig=1, busy=None, processes="error 4")
    for place, instance, pid, busy in ((0, 2, 51, 95), (3, 13, 52, 7)):
        part = dict(instance=instance, uuid=f"MIG-{pid}", processes=[pid, GIB, instance])
        part |= dict(metric1=busy, metric2=busy - 1, metric5=busy - 2, metric10=busy - 3)
        server.say(0, **{f"{place}.{key}": value for key, value in part.items()})
        server.worker(pid, container=f"job{pid}")
    running = stream()
    seen = running.until(lambda sample: row(sample, "accelerator_instances", busy_percent=7))
    holds(
        row(seen, "accelerator_instances", instance=2),
        uuid="MIG-51",
        busy_percent=95,
        sm_active_percent=94,
        tensor_active_percent=93,
        memory_bandwidth_percent=92,
    )
    holds(row(seen, "accelerator_clients", pid=52), instance=13, evidence="driver")
    server.say(0, xids=[31], xid_instance=13)
    seen = running.until(lambda sample: sample["events"])
    [event] = seen["events"]
    holds(event, kind="accelerator_program_error", severity="warning")
    assert event["cgroup"] == row(seen, "processes", pid=52)["cgroup"]
    holds(seen["accelerators"][0], state="available", action=None)


@pytest.mark.parametrize(
    "script, state, action",
    [
        (dict(field230=0, field142=9, field143=2, field144=0, field145=0), "available", None),
        (dict(field230=4), "fault", "reset the card"),
        (dict(field230=2, field142=0, field144=1), "fault", "restart the machine"),
        (dict(field142=0, field144=1), "fault", "reset the card"),
        (dict(field29=0, field30=1, field31=1), "fault", "reset the card"),
        (dict(field142=0, field145=1), "fault", "replace the card"),
        (dict(busy="error 16"), "fault", "reset the card"),
        (dict(busy="error 15"), "lost", "restart the machine"),
    ],
)
def test_a_fault_from_before_hwtop_started(server, sample, script, state, action):
    h100(server, 0, FIRST, **script)
    holds(sample()["accelerators"][0], state=state, action=action)


def test_a_fault_lasts_until_its_action_is_taken(server, stream):
    h100(server, 0, FIRST, processes=[51, GIB, -1])
    server.worker(51)
    running = stream()
    server.say(0, xids=[94])
    card_with(running, state="warning", action="restart the program")
    assert {each["accelerators"][0]["state"] for each in running.take(3)} == {"warning"}
    server.say(0, processes=[])
    card_with(running, state="available", action=None)

    server.say(0, xids=[94, 95])
    card_with(running, state="fault", note="Xid 95, an uncontained ECC error")
    server.say(0, xids=[], degrees="crash")
    card_with(running, state="fault", temperature_celsius=None)
    server.say(0, degrees=50)
    holds(card_with(running, temperature_celsius=50), state="fault", action="reset the card")
    server.say(0, field230=0)
    card_with(running, state="available")


def test_how_long_a_card_is_held_and_idle(server, stream):
    h100(server, 0, FIRST, busy=0, processes=[51, GIB, -1])
    h100(server, 1, SECOND)
    server.worker(51, uid=1000, start=40000)
    server.write("proc/uptime", "1000.00 0.00\n")
    running = stream()
    holds(running.first["accelerators"][0], users="ada", held_seconds=600, idle_seconds=0)
    holds(running.first["accelerators"][1], users=None, held_seconds=None, idle_seconds=None)
    server.say(1, processes=[51, GIB, -1])
    card_with(running, index=1, held_seconds=0)
    server.write("proc/uptime", "1090.00 0.00\n")
    card_with(running, index=0, held_seconds=690, idle_seconds=90)
    card_with(running, index=1, held_seconds=90)
    server.say(0, busy=30)
    card_with(running, index=0, held_seconds=690, idle_seconds=None)


def test_energy_in_a_summary(hwtop, server):
    """The first card's counter outweighs its momentary power. The second has no counter."""
    h100(server, 0, FIRST, milliwatts=0, field83=[0, 100_000], processes=[51, GIB, -1])
    h100(server, 1, SECOND, milliwatts=300_000, processes=[52, GIB, -1, 53, GIB, -1])
    for pid in (51, 52, 53):
        server.worker(pid, container=f"job{pid}")
    options = ["--summary", "--by", "container", "--format", "json", "-n", 4, "-d", 0.2]
    seen = json.loads(hwtop.run(*server.options, *options, env=server.env).stdout)
    joules = {each["name"]: each["accelerator_energy_joules"] for each in seen["usage"]}
    held = row(seen, "usage", name="job52")["accelerator_held_seconds"]
    assert joules["job52"] == joules["job53"] == pytest.approx(150 * held, rel=0.02)
    assert joules["job51"] > 0
    total = seen["machine"]["accelerator_energy_joules"]
    assert total == pytest.approx(sum(joules.values()), rel=0.02)
    text = hwtop.run(*server.options, "--summary", "-n", 2, "-d", 0.1, env=server.env).stdout
    assert re.search(rb"\ncard energy +\d+\.\d\dWh\n", text)
