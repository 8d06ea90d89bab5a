"""An aarch64 guest for the portable build. Its emulated PMU counts instructions exactly."""

import base64
import gzip
import re
import shutil
import subprocess

from support.guest import INIT, pack

# With shift=1 an instruction takes two cycles. A second CPU would make the counts inexact.
OPTIONS = """
    -m 512 -M virt -cpu cortex-a57 -icount shift=1,sleep=off -nodefaults -nic none -display none
    -no-reboot -initrd initrd -serial file:console
"""
# There is one serial port, so the kernel is silenced and the output is encoded.
ENDING = "dmesg -n 1; echo BEGIN; gzip </out | base64; echo END; reboot -f\n"


def run_in_arm_guest(project, root, script):
    """`root` is from Portable.make_root. Returns what the script printed."""
    prepare = '. "$0/scripts/common.sh"; need arm; unpack_arm_guest'
    subprocess.run(["bash", "-ec", prepare, project], check=True)
    packages = project / "build/arm-guest"
    shutil.copy(next(packages.glob("**/bin/busybox")), root / "bin")
    pack(root, INIT[: INIT.index("stty")] + ENDING, script)

    boot = ["-kernel", sorted(packages.glob("boot/vmlinuz-*"))[-1], "-append"]
    boot += ["console=ttyAMA0 quiet panic=-1 cryptomgr.notests"]
    subprocess.run(
        ["qemu-system-aarch64", *OPTIONS.split(), *boot], cwd=root.parent, timeout=900, check=True
    )
    console = (root.parent / "console").read_text()
    output = re.search(r"BEGIN(.*)\nEND", console, re.DOTALL)
    assert output, console
    return gzip.decompress(base64.b64decode(output[1])).decode()
