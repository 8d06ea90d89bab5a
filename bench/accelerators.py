#!/usr/bin/python3
"""The live screen's cost with eight made-up cards and with none, beside a crowd of processes.

It needs root, for a mount namespace in which the made-up bus replaces the real one. With --sysroot
every process would be read on every sample, which would drown what is being measured.
"""

import argparse
import tempfile
from pathlib import Path

from harness import Monitor, children, cpu_seconds, crowd, peak_rss

WARM_UP_SECONDS = 6
C500 = """name MXC500\navailable 1\ncentidegrees 8000\nmilliwatts 220000\nlimit 350000
kibibytes 65208320 67108864\nxcore 97\nclock 1125\nthrottle 0\necc 0 0 0 0 0\nports 1 1 1
"""
RADEON = {
    "gpu_busy_percent": 97,
    "mem_info_vram_used": 1 << 30,
    "mem_info_vram_total": 1 << 34,
    "hwmon/hwmon0/temp2_input": 59000,
    "hwmon/hwmon0/power1_average": 36000000,
    "hwmon/hwmon0/freq1_input": 500000000,
    "drm/card0/dev": "226:0",
}
CASES = {
    "no card": None,
    "8 through the MXSML stand-in": ("0x9999", "METAX"),
    "8 through sysfs, with the search for holders": ("0x1002", "amdgpu"),
}


def make_root(root: Path, kind: tuple[str, str] | None, holders: list[int]) -> None:
    files: dict[str, object] = {"standin/library": "init 0"}
    (root / "sys/bus/pci/devices").mkdir(parents=True)
    for card, pid in enumerate(holders):
        if not kind:
            break
        bus = f"0000:{0x10 + card:02x}:00.0"
        folder = f"sys/bus/pci/devices/{bus}"
        (root / folder).mkdir()
        (root / folder / "driver").symlink_to(kind[1])
        own: dict[str, object] = {"vendor": kind[0], "device": "0x4001", "class": "0x038000"}
        for name, value in {**own, **(RADEON if kind[1] == "amdgpu" else {})}.items():
            files[f"{folder}/{name}"] = value
        files[f"{folder}/power/runtime_status"] = "active"
        files[f"standin/{card}"] = f"bus {bus}\n{C500}processes {pid} {1 << 30} -1"
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{content}\n")


def measure(build: Path, root: Path, seconds: float) -> list[float]:
    """hwtop's and its host's milliseconds for each second, and hwtop's peak RSS in MiB."""
    variables = [f"LD_LIBRARY_PATH={build}/tests/standins", f"HWTOP_STANDIN={root}/standin"]
    script = 'mount --bind "$0/sys/bus/pci/devices" /sys/bus/pci/devices && exec env "$@"'
    command = ["unshare", "-m", "sh", "-c", script, str(root), *variables, f"{build}/hwtop"]
    with Monitor(command, root, None) as monitor:
        monitor.run_for(WARM_UP_SECONDS)
        pid = monitor.process.pid
        hosts = children(pid)
        before = sum(map(cpu_seconds, hosts))
        own = monitor.cpu_per_second(seconds)
        hosted = (sum(map(cpu_seconds, hosts)) - before) / seconds
        return [own * 1000, hosted * 1000, peak_rss(pid) / 2**20]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build with its tests and bench/crowd")
    parser.add_argument("--processes", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=15, help="measured, for each case")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    print("| cards | hwtop, CPU ms/s | the library's process | hwtop's peak RSS, MiB |")
    print("|---" * 4 + "|")
    shape = (arguments.processes, arguments.processes // 100, 1, 1)
    with crowd(build / "bench/crowd", shape, None) as pids:
        for title, kind in CASES.items():
            with tempfile.TemporaryDirectory() as folder:
                make_root(Path(folder), kind, pids[:8])
                figures = measure(build, Path(folder), arguments.seconds)
            print(f"| {title} | " + " | ".join(f"{x:.1f}" for x in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
