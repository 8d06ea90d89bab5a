"""A cross-built hwtop in an aarch64 guest, whose emulated PMU counts instructions exactly."""

import base64
import re
import shutil
import subprocess

import pytest

from support.guest import INIT, pack

TRIPLET = "aarch64-linux-gnu"
# With shift=1 an instruction takes two cycles. A second CPU would make the counts inexact.
OPTIONS = """
    -m 512 -M virt -cpu cortex-a57 -icount shift=1,sleep=off -nodefaults -nic none -display none
    -no-reboot -initrd initrd -serial file:console
"""
# There is one serial port, so the kernel is silenced and the output is encoded.
ENDING = "dmesg -n 1; echo BEGIN; base64 /out; echo END; reboot -f\n"


def copy_libraries(program, packages, target):
    needs = subprocess.check_output([f"{TRIPLET}-readelf", "-d", program], text=True)
    for name in re.findall(r"NEEDED.*\[(.*)\]", needs):
        copy_library(name, packages, target)


def copy_library(name, packages, target):
    if not (target / name).exists():
        found = [packages / folder / TRIPLET / name for folder in ("lib", "usr/lib")]
        copied = shutil.copy(next(path for path in found if path.exists()), target)
        copy_libraries(copied, packages, target)


def run_in_arm_guest(project, script, sources, scratch):
    """`sources` maps the names of programs to their C."""
    if not shutil.which("apt-get"):
        pytest.skip("needs Debian's arm64 packages")
    subprocess.run([project / "scripts/build-arm"], check=True)
    packages, root = project / "build/arm-packages/root", scratch / "root"
    for folder in ("bin", "lib", "proc", "sys", "dev"):
        (root / folder).mkdir(parents=True)
    shutil.copy(next(packages.glob("**/bin/busybox")), root / "bin")
    copy_libraries(shutil.copy(project / "build/arm/hwtop", root / "bin"), packages, root / "lib")
    for name in ("libpfm.so.4", "libgcc_s.so.1"):
        copy_library(name, packages, root / "lib")
    for name, source in sources.items():
        compile = [f"{TRIPLET}-gcc", "-O2", "-pthread", "-xc", "-", "-o", root / "bin" / name]
        subprocess.run(compile, input=source, text=True, check=True)
    pack(root, INIT[: INIT.index("stty")] + ENDING, script)

    boot = ["-kernel", sorted(packages.glob("boot/vmlinuz-*"))[-1], "-append"]
    boot += ["console=ttyAMA0 quiet panic=-1 cryptomgr.notests"]
    subprocess.run(
        ["qemu-system-aarch64", *OPTIONS.split(), *boot], cwd=scratch, timeout=600, check=True
    )
    console = (scratch / "console").read_text()
    output = re.search(r"BEGIN(.*)\nEND", console, re.DOTALL)
    assert output, console
    return base64.b64decode(output[1]).decode()
