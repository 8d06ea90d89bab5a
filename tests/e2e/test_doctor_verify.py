"""--doctor --verify, with the real perf and with stand-ins that print the tools' formats.

The samples are made up. Their layouts are those of mx-smi 2.1 and 2.2, and of npu-smi 23 to 25.
"""

import json
import shutil
import subprocess
import sys

import pytest
from pytest import approx

from support.accelerators import C500_BUSES, Server
from support.counters import RAW, Pmus
from support.program import PATIENCE, eventually
from test_accelerator_vendors import a100, npu, npu_without_pci
from test_counters_models import PERFORMANCE_CORE, PERFORMANCE_RATES

MIB = 1 << 20
OLD_MX_SMI = """\
mx-smi  version: 2.1.6
| MX-SMI 2.1.6                        Kernel Mode Driver Version: 3.6.11          |
| GPU         NAME                   | Bus-id              | GPU-Util             |
| Temp        Power                  | Memory-Usage        |                      |
|====================================+=====================+======================|
| 0           MXC500                 | 0000:0e:00.0        | 41%                  |
| 35C         57W                    | 826/65536 MiB       |                      |
+------------------------------------+---------------------+----------------------+
"""
NEW_MX_SMI = """\
| MX-SMI 2.2.9                       Kernel Mode Driver Version: 3.6.11           |
| Board       Name | GPU   Persist-M | Bus-id              | GPU-Util      sGPU-M |
| Pwr:Usage/Cap    | Temp       Perf | Memory-Usage        | GPU-State            |
|==================+=================+=====================+======================|
| 7     MetaX C500 | 0           Off | 0000:0e:00.0        | 41%         Disabled |
| 57W / 350W       | 35C          P0 | 826/65536 MiB       | Available            |
+------------------+-----------------+---------------------+----------------------+
| Process:                                                                        |
|  0     4242  private-name | 0000:ff:00.0 |                                      |
"""
NPU_SMI = """\
| NPU   Name                | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)| \n\
| Chip  Phy-ID              | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        | \n\
+===========================+===============+====================================================+ \n\
| 7     Ascend910           | OK            | 101.3       47                0    / 0             | \n\
| 0     0                   | 0000:9C:00.0  | 12          0    / 0          20480/ 65536         | \n\
+------------------------------------------------------------------------------------------------+ \n\
| 7     Ascend910           | Alarm         | -           47                0    / 0             | \n\
| 1     1                   | 0000:9E:00.0  | 12          0    / 0          3000 / 65536         | \n\
+===========================+===============+====================================================+ \n\
| NPU     Chip              | Process id    | Process name             | Process memory(MB)      | \n\
| 7       0                 | 4242          | private-name             | 17400                   | \n\
"""
DUO_SMI = """\
| NPU     Name                  | Health          | Power(W)     Temp(C)     Hugepages-Usage(page) |
| Chip    Device                | Bus-Id          | AICore(%)    Memory-Usage(MB)                  |
| 0       310P3                 | OK              | NA           45          0     / 0             |
| 0       0                     | 0000:01:00.0    | 10           1000 / 44000                      |
+-------------------------------+-----------------+------------------------------------------------+
| 0       310P3                 | Warning         | NA           49          0     / 0             |
| 1       1                     | 0000:01:00.0    | 90           38000/ 43000                      |
+===============================+=================+================================================+
| 5       310B4                 | OK              | 0.0          60          15    / 15            |
| 0       0                     | NA              | 0            3000 / 15000                      |
"""
NVIDIA_SMI = """
import sys
query, format = sys.argv[1:]
assert format == "--format=csv,noheader,nounits"
for card in CARDS:
    print(", ".join(str(card.get(field, "[N/A]")) for field in query.split("=")[1].split(",")))
"""
A100 = {
    "pci.bus_id": "00000000:3B:00.0",
    "driver_version": "535.54.03",
    "temperature.gpu": 62,
    "temperature.memory": "N/A",
    "power.draw": "249.87",
    "enforced.power.limit": "400.00",
    "memory.total": 81920,
    "utilization.gpu": 90,
    "clocks.sm": 1410,
    "fan.speed": "[Not Supported]",
    "ecc.errors.corrected.volatile.total": 7,
    "ecc.errors.uncorrected.volatile.total": 1,
}
# It counts for two seconds on four CPUs, and prints cycles for each core type, as on a hybrid CPU.
PERF = """
import re, sys
events = re.findall(r"[^,{}]+", sys.argv[sys.argv.index("-e") + 1])
if not all(event in RATES for event in events):
    sys.exit("event syntax error")
for line in sys.stdin:
    print(line, end="", flush=True)
for event in events:
    names = ["cpu_core/cycles/", "cpu_atom/cycles/"] if event == "cycles" else [event]
    for name in names:
        count = f"{2 * RATES[event] / len(names):.2f}" if RATES[event] else "<not supported>"
        print(f"{count};;{name};8000000000;100.00;;", file=sys.stderr)
"""


class Tools:
    """A PATH that has only the tools of a test."""

    def __init__(self, hwtop, folder):
        self.hwtop, self.folder = hwtop, folder
        folder.mkdir()

    def install(self, name, code):
        (self.folder / name).write_text(f"#!{sys.executable} -S\n{code}")
        (self.folder / name).chmod(0o755)

    def printing(self, name, text):
        self.install(name, f"print({text!r}, end='')")

    def run(self, machine, *options):
        env = machine.env | {"PATH": str(self.folder)}
        result = self.hwtop.run("--doctor", "--verify", *machine.options, *options, env=env)
        assert result.stderr == b""
        return result.returncode, result.stdout.decode()

    def report(self, machine, name):
        status, printed = self.run(machine, "--format", "json")
        [report] = [tool for tool in json.loads(printed)["tools"] if tool["tool"] == name]
        assert status == (report["status"] == "differs") and "private-name" not in printed
        return report


def figures(report, subject, side):
    return {each["figure"]: each[side] for each in report["figures"] if each["subject"] == subject}


@pytest.fixture
def tools(hwtop, tmp_path):
    return Tools(hwtop, tmp_path / "bin")


@pytest.fixture
def server(build, cleanup):
    return cleanup(Server(build))


@pytest.mark.parametrize("printed", [OLD_MX_SMI, NEW_MX_SMI], ids=["2.1", "2.2"])
def test_mx_smi(server, tools, printed):
    server.install("metax")
    server.c500(0, C500_BUSES[0], xcore=41)
    tools.printing("mx-smi", printed)
    report = tools.report(server, "mx-smi")
    expected = dict(temperature_celsius=35, power_watts=57, busy_percent=41, vendor_index=0)
    expected |= dict(memory_used_bytes=826 * MIB, memory_total_bytes=65536 * MIB)
    expected |= dict(driver_version="3.6.11")
    expected |= dict(power_limit_watts=350) if "Cap" in printed else {}
    assert figures(report, "GPU 0", "tool") == expected
    assert report["status"] == "agrees" and figures(report, "GPU 0", "hwtop")["power_watts"] == 57


def test_npu_smi_with_chips_that_have_no_pci_address(server, tools):
    server.install("ascend")
    npu_without_pci(server, 0, [5, 0], ddr=[12000, 15000])
    npu_without_pci(server, 1, [5, 1], ddr=[12000, 15000], degrees=70)
    chip = "".join(DUO_SMI.splitlines(keepends=True)[-2:])
    tools.printing("npu-smi", chip + chip.replace("60", "70"))
    report = tools.report(server, "npu-smi")
    assert report["status"] == "agrees"
    for card in ("GPU 0", "GPU 1"):
        assert figures(report, card, "verdict")["temperature_celsius"] == "agrees"


def test_npu_smi(server, tools):
    server.install("ascend")
    npu(server, 0, 0x9C, [7, 0], hbm=[20480, 65536])
    npu(server, 1, 0x9E, [7, 1], hbm=[3000, 65536], health=2)
    tools.printing("npu-smi", NPU_SMI)
    report = tools.report(server, "npu-smi")
    both = dict(temperature_celsius=47, sm_active_percent=12, vendor_index=7)
    both |= dict(memory_total_bytes=65536 * MIB)
    first = dict(state="available", power_watts=101.3, memory_used_bytes=20480 * MIB)
    assert figures(report, "GPU 0", "tool") == both | first
    second = dict(state="fault", memory_used_bytes=3000 * MIB)
    assert figures(report, "GPU 1", "tool") == both | second
    assert report["status"] == "agrees" and report["command"].endswith("/npu-smi info")


def test_chips_with_one_address_are_one_card_and_a_chip_off_pci_is_missed(server, tools):
    server.install("ascend")
    chip = dict(name="310P3", deciwatts=None)
    npu(server, 0, 1, [0, 0], degrees=45, ai_core=10, ddr=[43000, 44000], **chip)
    second = chip | dict(degrees=49, ai_core=90, ddr=[5000, 43000], health=1, processes=[])
    server.say(1, place=[0, 1], address=[0, 1, 0, 0], **second)
    tools.printing("npu-smi", DUO_SMI)
    report = tools.report(server, "npu-smi")
    expected = dict(memory_used_bytes=39000 * MIB, memory_total_bytes=87000 * MIB, vendor_index=0)
    expected |= dict(temperature_celsius=49, sm_active_percent=50, state="warning")
    assert figures(report, "GPU 0", "tool") == expected
    assert figures(report, "npu-smi 5", "verdict") == {"bus_id": "differs"}


def test_nvidia_smi_shows_a_wrong_figure_and_the_cards_that_one_side_lacks(server, tools):
    server.install("nvidia", driver="535.54.03")
    a100(server, 0, "0000:3b:00.0", clock=1410, ecc=[7, 1])
    a100(server, 1, "0000:5e:00.0")
    server.device("0000:86:00.0", "10de:20b2", "vfio-pci", 0x030200)
    cards = [A100 | {"memory.used": 15000, "clocks.mem": 1593}]
    cards += [{"pci.bus_id": "00000001:00:00.0", "index": 2}]
    tools.install("nvidia-smi", f"CARDS = {cards}\n{NVIDIA_SMI}")
    report = tools.report(server, "nvidia-smi")
    verdicts = figures(report, "GPU 0", "verdict")
    assert verdicts.pop("memory_used_bytes") == "differs"
    assert verdicts.pop("memory_clock_hertz") == "tool only"
    assert list(verdicts.values()) == ["agrees"] * 9
    assert figures(report, "GPU 0", "reason")["memory_clock_hertz"]
    assert figures(report, "GPU 1", "verdict") == {"bus_id": "differs"}
    assert figures(report, "GPU 2", "verdict") == {"bus_id": "hwtop only"}
    assert figures(report, "nvidia-smi 2", "tool") == {"bus_id": "0001:00:00.0"}


def test_a_figure_that_differs_once_is_compared_again(server, tools, tmp_path):
    server.install("metax")
    server.c500(0, C500_BUSES[0], xcore=41)
    tools.install(
        "mx-smi",
        f"import os\nagain = os.path.exists('{tmp_path}/ran')\n"
        f"os.makedirs('{tmp_path}/ran', exist_ok=True)\n"
        f"print({OLD_MX_SMI!r}.replace(*(('35C', '90C') if again else ('41%', '99%'))))",
    )
    status, text = tools.run(server)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "GPU 0 busy_percent agrees 41 41" in lines
    assert "GPU 0 temperature_celsius agrees 35 35" in lines
    assert (status, lines[-1]) == (0, "All figures that were compared agree.")


def test_a_tool_that_fails_is_quoted_as_text_and_proves_nothing(server, tools):
    tools.install("nvidia-smi", "import sys\nprint('No driver\\033[2J')\nsys.exit(9)")
    tools.printing("mx-smi", "A new layout\n")
    tools.install("npu-smi", "while True: print('|' * 5000)")
    status, text = tools.run(server)
    assert "nvidia-smi failed: it exited with status 9: No driver" in text and "\033" not in text
    assert "mx-smi failed: hwtop finds no card in its output: A new layout" in text
    assert "npu-smi failed: it printed more than 1 MiB" in text
    assert status == 0 and text.endswith("Not installed: perf.\nNo figure could be compared.\n")


@pytest.mark.parametrize(
    "writes, verdict", [(1e8, "agrees"), pytest.param(2e8, "differs", marks=pytest.mark.full)]
)
def test_perfs_hardware_events(machine, build, tools, writes, verdict):
    pmus = Pmus(machine, build)
    pmus.skylake()
    pmus.device("cpu", RAW, events=PERFORMANCE_CORE)
    pmus.count(RAW, PERFORMANCE_RATES)
    rates = {"cpu-clock": 4000, "cycles": 12e9, "instructions": 18e9, "branches": None}
    rates |= {"branch-misses": None, "cache-references": 100, "cache-misses": 20, "slots": 20}
    rates |= {"topdown-retiring": 6, "topdown-bad-spec": 1}
    rates |= {"topdown-fe-bound": 3, "topdown-be-bound": 10}
    rates |= {"unc_m_cas_count_sch0.rd": 2e8, "unc_m_cas_count_sch1.rd": 2e8}
    rates |= {"power/energy-pkg/": 300, "unc_m_cas_count.wr": writes}
    tools.install("perf", f"RATES = {rates}\n{PERF}")
    report = tools.report(pmus, "perf")
    verdicts = figures(report, "machine", "verdict")
    assert verdicts.pop("memory_write_bytes_per_second") == verdict
    agree = "cycles_per_second instructions_per_second cache_miss_percent frontend_stall_percent"
    agree += " backend_stall_percent memory_read_bytes_per_second package_power_watts"
    assert verdicts == dict.fromkeys(agree.split(), "agrees")


def test_the_real_perf(hwtop):
    trial = ["perf", "stat", "-a", "true"]
    if not shutil.which("perf") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs perf, and the permission to count the whole machine")

    def switches_agree():
        """Other programs make bursts that only one of the two can see."""
        printed = hwtop.run("--doctor", "--verify", "--format", "json")
        [report] = [tool for tool in json.loads(printed.stdout)["tools"] if tool["tool"] == "perf"]
        assert report["failure"] is None and ";context-switches;" in report["output"]
        ours, theirs = (figures(report, "machine", side) for side in ("hwtop", "tool"))
        assert None not in (ours["page_faults_per_second"], theirs["page_faults_per_second"])
        switches = "context_switches_per_second"
        return ours[switches] == approx(theirs[switches], rel=0.3, abs=100)

    eventually(switches_agree, 3 * PATIENCE)


def test_verify_needs_the_doctor(hwtop):
    result = hwtop.run("--verify")
    assert result.returncode == 2 and b"--verify needs --doctor" in result.stderr
