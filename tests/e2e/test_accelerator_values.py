"""What MetaX, Ascend, AMD, Intel and Gaudi cards report, each by its own vendor's conventions."""

import ctypes

import pytest
from pytest import approx

from support.accelerators import DEVICES, GIB, MIB, Server
from support.program import row

BUS, SECOND_BUS = "0000:0c:00.0", "0000:2d:00.0"
RECEIVED, SENT = "peer_received_bytes_per_second", "peer_sent_bytes_per_second"


@pytest.fixture
def server(build, cleanup):
    return cleanup(Server(build))


@pytest.fixture
def sample(hwtop, server):
    return lambda *more: hwtop.sample(*server.options, *more, env=server.env)


@pytest.fixture
def stream(hwtop, server):
    return lambda *more: hwtop.stream(*server.options, "-d", 0.1, *more, env=server.env)


def holds(found, **expected):
    assert {name: found[name] for name in expected} == expected


def parts(sample, table, *names):
    return [tuple(each[name] for name in names) for each in sample[table]]


def check_peer_traffic(running, change, received, sent):
    """The rates after a change of the counters. Their size is checked only enough for the unit."""

    def is_right(seen):
        card = seen["accelerators"][0]
        steps = (card[SENT] or 0) * seen["interval_seconds"] / sent
        return 0.1 < steps < 10 and card[RECEIVED] == approx(card[SENT] * received / sent, rel=0.01)

    running.until(lambda sample: sample["accelerators"][0][SENT] == 0)
    running.measure(change, lambda samples: any(map(is_right, samples)))


def calls(server):
    return (server.root / "standin/calls").read_text().splitlines()


def test_a_released_mxsml_gives_clocks_by_the_brands_own_numbers(server, sample):
    server.install("metax", old=True)
    server.c500(0, BUS, ip11=[1600, 1500], ip3=1800, ip1=7, ip2=7)
    server.c500(1, SECOND_BUS, brand=1, ip1=1200, ip2=1100)
    clocks = parts(sample(), "accelerators", "clock_hertz", "memory_clock_hertz")
    assert clocks == [(1600e6, 1800e6), (1200e6, 1100e6)]


def test_metax_identity_and_activity(server, sample):
    server.install("metax")
    server.c500(0, SECOND_BUS, uuid="GPU-31b30e43", hbm_centidegrees=6150, millijoules=9_500_250)
    server.say(0, ap_toggle=1, aps=[100, 50, 0, 10], mma_toggle=1, mma=33, hbm_percent=71)
    server.say(0, pcie_rx_tx=[1200, 30])
    server.c500(1, BUS, ap_toggle=0, aps=[0], mma_toggle=0, mma=0)
    seen = sample()
    card, unmeasured = seen["accelerators"]
    holds(card, index=0, vendor_index=0, uuid="GPU-31b30e43", memory_temperature_celsius=61.5)
    holds(card, sm_active_percent=40, tensor_active_percent=33, memory_bandwidth_percent=71)
    holds(card, pcie_received_bytes_per_second=1200e6, pcie_sent_bytes_per_second=30e6)
    assert card["energy_joules"] == approx(9500.25)
    holds(unmeasured, vendor_index=1, sm_active_percent=None, tensor_active_percent=None)
    assert "set not to measure" in seen["missing"]["accelerators.sm_active_percent"]


def test_metaxlink_traffic(server, stream):
    server.install("metax")
    server.c500(0, BUS, input=[5, 5], target=[7])
    change = lambda n: server.say(0, input=[5 + n * GIB, 5 + 2 * n * GIB], target=[7 + n * GIB])
    check_peer_traffic(stream(), change, received=3 * GIB, sent=GIB)


def test_metax_slices_and_dies(server, sample):
    server.install("metax")
    server.c500(0, BUS, **{"3.sgpu_bytes": [GIB, 8 * GIB], "3.sgpu_usage": 1250})
    server.c500(1, SECOND_BUS, dies=2)
    for die, (busy, degrees, used) in enumerate([(0, 4000, 1), (90, 7700, 60)]):
        values = dict(xcore=busy, centidegrees=degrees, kibibytes=[used << 20, 72 << 20])
        server.say(1, **{f"{die}.{key}": value for key, value in values.items()})
    seen = sample()
    [part] = seen["accelerator_instances"]
    holds(part, instance=3, memory_used_bytes=GIB, memory_total_bytes=8 * GIB, busy_percent=12.5)
    holds(seen["accelerators"][1], memory_used_bytes=61 * GIB, memory_total_bytes=144 * GIB)
    holds(seen["accelerators"][1], busy_percent=45, temperature_celsius=77)


def chip(server, number, bus, place, device=0xD802, **script):
    if not (server.root / DEVICES / bus).exists():
        server.device(bus, f"19e5:{device:x}", "devdrv_device_driver", 0x120000)
    usual = dict(name="910B2", health=0, degrees=47, ai_core=0, physical=number, processes=[])
    address = [0, int(bus[5:7], 16), 0, 0, device]
    server.say(number, place=place, address=address, **{**usual, **script})


def atlas_300i_duo(server):
    server.install("ascend")
    for number, memory in enumerate([[42780, 44280], [4693, 43693]]):
        chip(server, number, BUS, [4, number], 0xD500, name="310P3", ddr=memory)
    server.say(0, board_deciwatts=712)
    server.say(1, ai_core=95, degrees=81)
    server.worker(60, container="job")


def test_both_chips_of_an_atlas_300i_duo_count(server, sample):
    atlas_300i_duo(server)
    server.say(1, health=3, codes=[0x80E01801, 0x80C98008], processes=[60, 38 * GIB])
    seen = sample()
    [card] = seen["accelerators"]
    holds(card, memory_used_bytes=40500 * MIB, memory_total_bytes=87973 * MIB, busy_percent=47.5)
    holds(card, temperature_celsius=81, power_watts=71.2, held_by="job", vendor_index=4)
    holds(card, state="fault", action="reset the card")
    assert card["note"] == "chip 1 has a critical alarm (80E01801, 80C98008)"
    assert parts(seen, "accelerator_instances", "name", "memory_used_bytes", "busy_percent") == [
        ("chip 0", 1500 * MIB, 0),
        ("chip 1", 39000 * MIB, 95),
    ]
    assert parts(seen, "accelerator_clients", "pid", "instance") == [(60, 1)]


def test_a_duo_is_not_called_free_when_one_chip_does_not_answer(server, sample):
    atlas_300i_duo(server)
    server.say(1, ddr="error -8006", ai_core="error -8006", processes="error -8006")
    server.open(60, 3, "davinci1")
    [card] = sample()["accelerators"]
    holds(card, memory_used_bytes=None, busy_percent=None, held_by="open: job")


def test_each_ascend_310_has_its_own_power(server, sample):
    server.install("ascend")
    chip(server, 0, BUS, [1, 0], 0xD100, deciwatts=128)
    chip(server, 1, SECOND_BUS, [1, 1], 0xD100, deciwatts=131)
    assert parts(sample(), "accelerators", "power_watts") == [(12.8,), (13.1,)]


def test_ascend_identity_activity_and_throttling(server, sample):
    server.install("ascend")
    chip(server, 0, BUS, [5, 0], vdie=[0x9C, 1, 2, 3, 0xABCDEF12], hbm=[1, 2, 58, 44])
    server.say(0, ai_core=20, vector=35, overall=99, reduction=0x405, hbm_ecc=[1, 0, 1, 9, 9, 0, 3])
    chip(server, 1, SECOND_BUS, [6, 0], vector=0, overall=87, reduction=1)
    server.say(1, health=1, codes=[1, 2, 3, 4, 5])
    card, profiled = sample()["accelerators"]
    holds(card, vendor_index=5, uuid="0000009C-00000001-00000002-00000003-ABCDEF12")
    holds(card, busy_percent=99, sm_active_percent=35, throttle_reasons="power,thermal")
    holds(card, memory_temperature_celsius=58, memory_bandwidth_percent=44)
    holds(card, remapped_rows_uncorrected=3, action=None)
    holds(profiled, busy_percent=87, sm_active_percent=None, throttle_reasons="none")
    holds(profiled, state="warning", action=None)
    assert profiled["note"].endswith("alarm (00000001, 00000002, 00000003, 00000004 and more)")


def test_the_ascend_950_has_a_driver_version_and_cube_activity(server, sample):
    server.install("ascend", init=None, init_v2=0, driver_v2="26.0.1")
    chip(server, 0, BUS, None, ai_core=70, cube=61)
    holds(sample()["accelerators"][0], driver_version="26.0.1", tensor_active_percent=61)


def test_hccs_traffic(server, stream):
    server.install("ascend")
    chip(server, 0, BUS, [0, 0], tx_cnt=[0], rx_cnt=[0])
    change = lambda n: server.say(0, tx_cnt=[0, 1000 * n], rx_cnt=[1000 * n, 0, 1000 * n])
    check_peer_traffic(stream(), change, received=2000 * 20, sent=1000 * 20)


def test_a_query_that_dcmi_refuses_is_not_repeated(server, stream):
    server.install("ascend")
    chip(server, 0, BUS, [0, 0])
    server.write("standin/calls", "")
    stream().until(lambda _: calls(server).count("0 name") >= 2)
    for refused in ("hccs", "tx_cnt", "reduction", "overall", "cube"):
        assert calls(server).count(f"0 {refused}") == 1


@pytest.mark.parametrize("vendor, costly", [("metax", "0 input"), ("ascend", "0 tx_cnt")])
def test_activity_is_not_read_while_no_card_is_shown(server, sample, vendor, costly):
    server.install(vendor)
    server.c500(0, BUS) if vendor == "metax" else chip(server, 0, BUS, [0, 0])
    server.write("standin/calls", "")
    sample("--tables", "processes", "--columns", "pid,accelerator_memory_bytes")
    assert "0 processes" in calls(server) and costly not in calls(server)
    sample()
    assert costly in calls(server)


def gpu_metrics(version, **values):
    """struct gpu_metrics_v1_N of Linux's kgd_pp_interface.h, up to the last field that matters."""
    clocks = "gfxclk_lock:32 link_widths_and_speeds:16*4 activity_acc:32*2 pcie_counters:64*5"
    xgmi = "xgmi_read:64*8 xgmi_write:64*8"
    start = "hotspot:16 temperatures:16*2 power:16 activities:16*2"
    energy = "energy:64 system_clock:64"
    residencies = f"{energy} residencies:32*6 {clocks} naks:32*2 {xgmi}"
    fields = {
        3: f"edge:16 hotspot:16 temperatures:16*4 activities:16*3 power:16 {energy} clocks:16*14 "
        "old_throttle:32 fan_and_link:16*4 activity_acc:32*2 hbm:16*4 timestamp:64 "
        "voltages:16*4 throttle:64",
        4: f"{start} vcn:16*4 {energy} old_throttle:32 {clocks} {xgmi}",
        5: f"{start} vcn:16*4 jpeg:16*32 {energy} old_throttle:32 {clocks} naks:32*2 {xgmi}",
        6: f"{start} {residencies}",
        7: f"{start} max_bandwidth:64 {residencies} xgmi_status:16*8",
    }[min(version, 7)]
    members = []
    for field in f"size:16 format:8 version:8 {fields}".split():
        name, bits, *count = field.replace("*", ":").split(":")
        kind = getattr(ctypes, f"c_uint{bits}")
        members.append((name, kind * int(count[0]) if count else kind))
    table = type("Table", (ctypes.Structure,), {"_fields_": members})()
    ctypes.memset(ctypes.byref(table), 0xFF, ctypes.sizeof(table))
    for name, value in dict(values, size=ctypes.sizeof(table), format=1, version=version).items():
        setattr(table, name, value)
    return bytes(table)


def instinct(server, metrics=None, bus=BUS, **files):
    server.device(bus, "1002:74a1", "amdgpu", 0x120000, files=files, gpu_busy_percent=50)
    if metrics is not None:
        set_metrics(server, metrics, bus)


def set_metrics(server, metrics, bus=BUS):
    (server.root / "table").write_bytes(metrics)
    (server.root / "table").replace(server.root / DEVICES / bus / "gpu_metrics")


def test_an_mi300_has_its_ecc_counts_in_another_file(server, sample):
    files = {"ras/aca_umc": "ue: 1\nce: 40\nde: 2", "hwmon/hwmon1/temp3_input": 48000}
    instinct(server, **files, unique_id="5d1c6e8a7f3b2c90", mem_busy_percent=37)
    [card] = sample()["accelerators"]
    holds(card, ecc_corrected_errors=40, ecc_uncorrected_errors=3, uuid="5d1c6e8a7f3b2c90")
    holds(card, memory_temperature_celsius=48, memory_bandwidth_percent=37)


@pytest.mark.parametrize("version", [4, 5, 6, 7, 8])
def test_gpu_metrics_of_an_mi300(server, stream, version):
    table = lambda read, written: gpu_metrics(
        version,
        energy=1234 << 16,
        old_throttle=0,
        xgmi_read=(-1, read, read, 0, 0, 0, 0, read),
        xgmi_write=(-1, 0, 0, 0, 0, 0, 0, written),
        xgmi_status=(-1, 1, 1, 1, 0, 1, 1, 1),
    )
    instinct(server, table(10, 10))
    running = stream()
    [card] = running.first["accelerators"]
    links = dict(peer_links_up=6, peer_links=7) if version >= 7 else dict(peer_links=None)
    holds(card, energy_joules=1234, throttle_reasons=None, **links)
    change = lambda n: set_metrics(server, table(10 + 1024 * n, 10 + 1024 * n))
    check_peer_traffic(running, change, received=3 * MIB, sent=MIB)


def test_gpu_metrics_of_a_radeon_and_an_mi200(server, sample):
    hotspot = 1 << 36
    tables = [
        gpu_metrics(3, hotspot=45, throttle=hotspot, energy=77),
        gpu_metrics(3, hotspot=105, throttle=hotspot | 1, energy=5 << 16, hbm=(50,) * 4),
        gpu_metrics(3, throttle=1)[:100],
        gpu_metrics(9, energy=5 << 16),
    ]
    for number, table in enumerate(tables):
        instinct(server, table, f"0000:0{number}:00.0")
    assert parts(sample(), "accelerators", "throttle_reasons", "energy_joules") == [
        ("none", None),
        ("power,thermal", 5),
        (None, None),
        (None, None),
    ]


def test_the_node_of_an_mi300s_second_partition_is_the_cards(server, sample):
    instinct(server, **{"drm/renderD128/dev": "226:128"})
    for node in (0, 1):
        folder = f"sys/class/kfd/kfd/topology/nodes/{node}"
        properties = f"location_id {0x0C00 + node}\ndomain 0\ndrm_render_minor {128 + node}\n"
        server.write(f"{folder}/gpu_id", f"{100 + node}\n")
        server.write(f"{folder}/properties", properties)
    server.worker(50)
    server.open(50, 4, "dri/renderD129", {"client-id": 1, "pdev": BUS, "memory-vram": "2048 MiB"})
    holds(row(sample(), "accelerator_clients", pid=50), index=0, memory_bytes=2 * GIB)


def test_a_gaudi_that_needs_a_reset_and_the_memory_of_an_arc(server, sample):
    files = {"accel/accel0/device/status": "Needs reset"}
    server.device(BUS, "1da3:1020", "habanalabs", 0x120000, files=files)
    server.device(SECOND_BUS, "8086:e20b", "xe", files={"hwmon/hwmon2/temp3_input": 56000})
    gaudi, arc = sample()["accelerators"]
    holds(gaudi, state="fault", action="reset the card")
    holds(arc, memory_temperature_celsius=56)
