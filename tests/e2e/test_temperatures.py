"""Which sensor is which CPU's, in the layouts of the kernel's drivers and of boards' device trees."""

import pytest


def topology(machine, places):
    """Each place is a package, a die or None, and a core."""
    machine.cpus({cpu: {} for cpu in range(len(places))})
    for cpu, place in enumerate(places):
        for name, number in zip(("physical_package_id", "die_id", "core_id"), place):
            if number is not None:
                machine.write(f"sys/devices/system/cpu/cpu{cpu}/topology/{name}", number)


def chip(machine, number, name, channels, device=None):
    folder = f"sys/class/hwmon/hwmon{number}"
    machine.write(f"{folder}/name", f"{name}\n")
    for channel, (label, degrees) in enumerate(channels.items(), 1):
        machine.write(f"{folder}/temp{channel}_input", degrees * 1000)
        machine.write(f"{folder}/temp{channel}_label", f"{label}\n")
    if device:
        (machine.root / folder / "device").symlink_to(f"../../../{device}")


def zone(machine, number, kind, degrees):
    machine.write(f"sys/class/thermal/thermal_zone{number}/type", f"{kind}\n")
    machine.write(f"sys/class/thermal/thermal_zone{number}/temp", degrees * 1000)


def temperatures(hwtop, machine):
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "system,cpus", "-d", 0.05)
    sample = stream.until(lambda sample: "still being read" not in str(sample["missing"]))
    found = [cpu["temperature_celsius"] for cpu in sample["cpus"]]
    assert sample["system"]["cpu_temperature_celsius"] == max(filter(None, found), default=None)
    return found


@pytest.mark.parametrize(
    "dies, expected", [([0, 1, 2, 3], [41, 40, 88, 91]), ([None] * 4, [41, 41, 91, 91])]
)
def test_amd_has_a_chip_for_each_die_and_probes_them_in_any_order(hwtop, machine, dies, expected):
    topology(machine, [(cpu // 2, die, cpu % 2) for cpu, die in enumerate(dies)])
    for die, degrees in enumerate([41, 40, 88, 91]):
        channels = {"Tctl": degrees + 27, "Tdie": degrees}
        chip(machine, 3 - die, "k10temp", channels, f"0000:00:{0x18 + die:x}.3")
    assert temperatures(hwtop, machine) == expected


def test_intel_calls_each_die_a_package(hwtop, machine):
    topology(machine, [(0, 0, 0), (0, 0, 1), (0, 1, 0), (2, 0, 0), (2, 1, 0)])
    for die in range(4):
        chip(machine, 3 - die, "coretemp", {f"Package id {die}": 70 + die, "Core 0": 50 + die})
    zone(machine, 0, "x86_pkg_temp", 99)
    assert temperatures(hwtop, machine) == [50, 70, 51, 52, 53]


BOARDS = {
    "raspberry pi": ({"cpu-thermal": 55}, [55, 55]),
    "rk3588": (
        {"soc-thermal": 80, "bigcore0-thermal": 71, "littlecore-thermal": 60, "gpu-thermal": 90},
        [71, 71],
    ),
    "qualcomm": ({"cpu1-thermal": 62, "cpu0-thermal": 51, "cluster0-thermal": 70}, [51, 62]),
    "allwinner": ({"cpu0-thermal": 51, "gpu0-thermal": 70}, [51, 51]),
    "jetson": ({"CPU-therm": 48, "GPU-therm": 70, "soc0-thermal": 60}, [48, 48]),
    "switched off": ({"cpu-thermal": -256, "soc0-thermal": 60}, [60, 60]),
    "no sensor of a CPU": ({"acpitz": 27, "nvme": 40}, [None, None]),
}


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("in_hwmon", [True, False])
def test_boards_name_their_zones(hwtop, machine, board, in_hwmon):
    zones, expected = BOARDS[board]
    for number, (kind, degrees) in enumerate(zones.items()):
        zone(machine, number, kind, degrees)
        if in_hwmon:
            chip(machine, number, kind.replace("-", "_"), {"": degrees})
    assert temperatures(hwtop, machine) == expected


def test_ampere_names_the_channel(hwtop, machine):
    chip(machine, 0, "apm_xgene", {"SoC Temperature": 58})
    assert temperatures(hwtop, machine) == [58, 58]


def test_grace_describes_its_zones(hwtop, machine):
    topology(machine, [(36, None, 0), (2364, None, 0)])
    for number, name in enumerate(["Skt0 TJMax", "Skt0 TJMin", "Skt1 TJMax", "Skt1 TLimit"]):
        zone(machine, number, "acpitz", 50 + number)
        description = f"sys/class/thermal/thermal_zone{number}/device/description"
        machine.write(description, f"Thermal Zone {name}\n")
    assert temperatures(hwtop, machine) == [50, 52]
