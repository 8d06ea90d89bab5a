"""Stacked disks, a file system that an error makes read-only, and huge pages, on a real kernel."""

import json
import re
import shutil
import subprocess

import pytest
from pytest import approx

from support.guest import find_kernel, parts_of, run_in_guest
from support.program import amount, row

pytestmark = [pytest.mark.unsanitized, pytest.mark.full]

MIB = 1 << 20
PROGRAMS = "dmsetup", "mke2fs", "mkfs.xfs", "xfs_io"
SHARED_NAMESPACE = """
    -cpu qemu64,+pdpe1gb -blockdev null-co,node-name=shared,size=1073741824,read-zeroes=on
    -device nvme-subsys,id=subsystem -device nvme,serial=2,subsys=subsystem,id=path
    -device nvme-ns,drive=shared,bus=path -device nvme,serial=2,subsys=subsystem
"""
HOLDER = r"""
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(int count, char **words)
{
    int shift = atoi(words[1]), flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | shift << 26;
    char *memory = mmap(0, 1ul << shift, PROT_WRITE, flags, -1, 0);
    *memory = 1;
    pause();
}
"""
SCRIPT = r"""
for module in $modules; do
    case $module in *scsi_debug*) insmod $module add_host=2 dev_size_mb=32;; *) insmod $module;; esac
done
until [ -e /dev/sdb ]; do sleep 0.1; done
echo +io >/sys/fs/cgroup/cgroup.subtree_control

# A late reading distorts rate times interval, and less so in a long interval.
delay=2
start() {
    echo "== $1"; shift
    : >/samples; hwtop --format json -d $delay --tables "$@" >/samples & monitor=$!
    until [ -s /samples ]; do sleep 0.1; done
}
finish() {
    lines=$(($(wc -l </samples) + $1))
    until [ "$(wc -l </samples)" -ge $lines ]; do sleep 0.1; done
    kill $monitor; wait $monitor; cat /samples
}
write() {
    mkdir /sys/fs/cgroup/$1
    sh -c "echo \$\$ >/sys/fs/cgroup/$1/cgroup.procs; : >/ready; until [ -e /go ]; do sleep 0.1; done
        dd if=/dev/zero of=$2 bs=1M count=8 oflag=direct 2>/dev/null" & writer=$!
    until [ -e /ready ]; do sleep 0.1; done
    start $1 system,cgroups,disks; : >/go; wait $writer; finish 2
    rm /go /ready; cat /sys/fs/cgroup/$1/io.stat
}
map() { util-dmsetup create $1 --noudevsync --table "$2"; device=/dev/dm-$((maps)); maps=$((maps + 1)); }

shared=$(ls -d /sys/block/nvme*c*n* | sed -n '1s|.*/\(nvme[0-9]*\)c[0-9]*|/dev/\1|p')
write nvme-multipath $shared
map paths "0 65536 multipath 0 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1"
write dm-multipath $device
map volume "0 32768 linear $device 0"
write volume $device
for part in 0 1 2; do map part$part "0 16384 linear $shared $((part * 16384))"; done
map raid "0 32768 raid raid5_la 2 128 nosync 3 - /dev/dm-2 - /dev/dm-3 - /dev/dm-4"
write raid $device

mkdir /data
map data "0 32768 linear /dev/dm-0 32768"
util-mke2fs -q -t ext4 $device; mount -o errors=remount-ro $device /data
dd if=/dev/zero of=/data/image bs=1M count=10 conv=fsync 2>/dev/null
losetup /dev/loop0 /data/image
write loop /dev/loop0
losetup -d /dev/loop0

delay=0.5
start remount filesystems
echo test >/sys/fs/ext4/${device#/dev/}/trigger_fs_error
finish 14
grep /data /proc/self/mountinfo; touch /data/file

mkdir /xfs; truncate -s 300M /xfs.image; losetup /dev/loop0 /xfs.image
util-mkfs.xfs -q /dev/loop0; mount -t xfs /dev/loop0 /xfs
start shutdown filesystems
util-xfs_io -x -c shutdown /xfs
finish 3

start huge processes
/holder 30 & gibibyte=$!
until grep -q 'HugetlbPages:.*1048576' /proc/$gibibyte/status; do [ -e /proc/$gibibyte ] || break; done
finish 3; grep Hugetlb /proc/meminfo
"""


def with_dependencies(packages, names):
    """The files of these kernel modules, each after those that it needs."""
    files = {file.stem.replace("-", "_"): file for file in packages.glob("lib/modules/**/*.ko")}
    ordered = []
    for file in (files[name.replace("-", "_")] for name in names):
        needs = re.search(rb"\0depends=([^\0]*)", file.read_bytes())[1].decode()
        ordered += [*with_dependencies(packages, filter(None, needs.split(","))), file]
    return list(dict.fromkeys(ordered))


@pytest.fixture(scope="module")
def guest(binary, project, tmp_path_factory):
    packages, scratch = project / "build/packages/unpacked", tmp_path_factory.mktemp("guest")
    find_kernel(packages)
    for program in *PROGRAMS, "cc":
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    holder = scratch / "holder"
    subprocess.run(["cc", "-xc", "-", "-o", holder], input=HOLDER, text=True, check=True)
    names = "sd_mod scsi_debug dm-round-robin dm-raid loop xfs".split()
    modules = with_dependencies(packages, names)
    script = f"modules='{' '.join(map(str, modules))}'" + SCRIPT.replace("/holder", str(holder))
    output = run_in_guest(
        binary,
        script,
        packages,
        scratch,
        programs=PROGRAMS,
        files=[*modules, holder],
        memory="5G",
        boot_options="hugepagesz=1G hugepages=1",  # later, no whole GiB may be free
        more_options=SHARED_NAMESPACE.split(),
    )
    return parts_of(output)


def samples_of(lines):
    return [json.loads(line) for line in lines if line.startswith("{")]


@pytest.mark.parametrize("stack", ["nvme-multipath", "dm-multipath", "volume", "raid", "loop"])
def test_a_cgroups_write_counts_once(guest, stack):
    written = amount(samples_of(guest[stack]), "cgroups", "write_bytes_per_second", path=f"/{stack}")
    assert written == approx(8 * MIB, rel=0.25), guest[stack][-4:]


@pytest.mark.parametrize("stack", ["nvme-multipath", "dm-multipath", "volume"])
def test_the_machines_write_counts_once(guest, stack):
    written = amount(samples_of(guest[stack]), "system", "disk_write_bytes_per_second")
    assert written == approx(8 * MIB, rel=0.25)


def test_the_kernel_makes_a_file_system_read_only(guest):
    rows = [row(sample, "filesystems", mount_point="/data") for sample in samples_of(guest["remount"])]
    assert (rows[0]["read_only"], rows[-1]["read_only"]) == (False, True)
    assert "Read-only file system" in guest["remount"][-1]


def test_the_kernel_shuts_down_an_xfs(guest):
    samples = samples_of(guest["shutdown"])
    first, last = (row(samples[at], "filesystems", mount_point="/xfs") for at in (0, -1))
    assert not first["read_only"] and first["size_bytes"] > 200 * MIB
    assert last["read_only"] and last["size_bytes"] is None
    assert "the kernel has shut down /xfs" in str(samples[-1]["missing"])


def test_a_process_with_a_page_of_1_gib(guest):
    holder = row(samples_of(guest["huge"])[-1], "processes", name="holder")
    assert holder["huge_page_bytes"] == 1 << 30 and holder["rss_bytes"] < 8 * MIB
    assert holder["memory_percent"] == approx(21, abs=2)
