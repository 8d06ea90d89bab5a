"""Running a shell script beside hwtop in a QEMU guest, on Debian's kernel with pure cgroup v2."""

import os
import platform
import re
import shutil
import subprocess

import pytest

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
sh /script >/out 2>&1
stty -F /dev/ttyS1 raw; cat /out >/dev/ttyS1; reboot -f
"""
OPTIONS = """
    -smp 2 -M q35 -nodefaults -nic none -display none -no-reboot -initrd initrd
    -serial file:console -serial file:out
    -blockdev null-co,node-name=disk,size=1073741824,read-zeroes=on -device nvme,drive=disk,serial=1
"""


def pack(root, init, script):
    (root / "script").write_text(script)
    (root / "init").write_text(init)
    (root / "init").chmod(0o755)
    command = "find . | cpio --quiet -o -H newc -R 0:0 >../initrd"
    subprocess.run(command, shell=True, cwd=root, check=True)


def find_kernel(packages):
    """Skips the test unless a guest can run here."""
    kernels = sorted(packages.glob("boot/vmlinuz-*"))
    if platform.machine() != "x86_64" or not kernels:
        pytest.skip("needs x86-64 and Debian's cloud kernel in build/packages")
    for program in ("qemu-system-x86_64", "busybox", "cpio"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    return kernels[-1]


def boot(kernel, scratch, devices=(), memory="512M", more_options=(), boot_options=""):
    """Runs `scratch`/initrd, and returns what it wrote to its second serial port."""
    options = [*OPTIONS.split(), "-m", memory, "-kernel", kernel, *more_options]
    # On a busy host, the kernel's check of its timer sees too few ticks, and it panics.
    options += ["-append", "console=ttyS0 quiet panic=-1 cgroup_no_v1=all no_timer_check " + boot_options]
    options += [word for device in devices for word in ("-device", device)]
    subprocess.run(["qemu-system-x86_64", *options], cwd=scratch, timeout=300, check=True)
    output = (scratch / "out").read_text()
    assert output, (scratch / "console").read_text()
    return output


def loaded_libraries(*others):
    """Those that hwtop loads only when it traces, the others, and what they need in turn."""
    names = ["libbpf.so.1", "libdw.so.1", *others]
    cache = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    found = re.findall(rf"=> (\S+/(?:{'|'.join(names)}))$", cache, re.MULTILINE)
    if len(found) < len(names):
        pytest.skip(f"needs {' and '.join(names)}")
    needs = subprocess.check_output(["ldd", *found], text=True)
    return {*found, *re.findall(r"=> (/\S+) \(", needs)}


def parts_of(output):
    """The lines under each "== NAME"."""
    parts = [part.splitlines() for part in ("\n" + output).split("\n== ")[1:]]
    return {name: lines for name, *lines in parts}


def run_in_guest(binary, script, packages, scratch, devices=(), programs=(), files=(), **how):
    """`programs` are this machine's, and are named util-NAME there, apart from busybox's."""
    kernel = find_kernel(packages)
    root = scratch / "root"
    for folder in ("bin", "proc", "sys", "dev"):
        (root / folder).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root / "bin")
    shutil.copy(binary, root / "bin")
    programs = {name: shutil.which(name) for name in ("unshare", *programs)}
    for path in programs.values():
        shutil.copy(path, root / f"bin/util-{os.path.basename(path)}")
    needs = subprocess.check_output(["ldd", binary, *programs.values()], text=True)
    libraries = set(re.findall(r"(/\S+) \(", needs))
    subprocess.run(["cp", "-L", "--parents", *libraries, *files, root], check=True)
    pack(root, INIT, script)
    return boot(kernel, scratch, devices, **how)
