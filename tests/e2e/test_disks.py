import os
import subprocess

import pytest
from pytest import approx

from support.program import amount, row

READS, READ_SECTORS, READ_MS, WRITES, WRITE_SECTORS, WRITE_MS = 0, 2, 3, 4, 6, 7
BUSY_MS, WEIGHTED_MS = 9, 10
MIB = 1 << 20


@pytest.mark.parametrize("fields", [14, 18, 20, 24])
@pytest.mark.alone
def test_diskstats_of_any_length(hwtop, machine, fields):
    machine.write("sys/block/sda/queue/hw_sector_size", "4096\n")
    machine.write("sys/block/sda/device/model", "Big Disk  \n")
    machine.disks({"sda": {}}, fields)
    stream = hwtop.stream("--sysroot", machine.root)
    counters = {READS: 10, READ_SECTORS: 2048, READ_MS: 50, WRITES: 4, WRITE_SECTORS: 4096}
    machine.disks({"sda": {**counters, WRITE_MS: 80, BUSY_MS: 100, WEIGHTED_MS: 500}}, fields)
    sample = stream.until(lambda sample: sample["disks"][0]["reads_per_second"])
    disk = sample["disks"][0]
    assert (disk["read_latency_seconds"], disk["write_latency_seconds"]) == (0.005, 0.02)
    assert (disk["label"], disk["discard_bytes_per_second"]) == (
        "Big Disk",
        None if fields == 14 else 0,
    )
    totals = {
        "read_bytes_per_second": MIB,
        "write_bytes_per_second": 2 * MIB,
        "reads_per_second": 10,
        "writes_per_second": 4,
        "busy_percent": 10,
        "queue_length": 0.5,
    }
    assert {column: amount([sample], "disks", column) for column in totals} == approx(
        totals, rel=0.1
    )


@pytest.mark.parametrize("with_sysfs", [True, False])
@pytest.mark.alone
def test_totals_count_only_physical_disks(hwtop, machine, with_sysfs):
    types = {
        "sda": "disk",
        "sda1": "partition",
        "nvme0n1": "disk",
        "nvme0n1p2": "partition",
        "dm-0": "mapper",
        "md127": "raid",
        "loop0": "virtual",
        "zram0": "virtual",
    }
    for name, kind in types.items():
        if with_sysfs and kind != "partition":
            machine.write(f"sys/block/{name}/{'device/state' if kind == 'disk' else 'size'}", "1")
    machine.disks({name: {WRITES: 1} for name in types})
    stream = hwtop.stream("--sysroot", machine.root)
    machine.disks({name: {WRITES: 2, WRITE_SECTORS: 2048} for name in types})
    samples = stream.settle()
    assert {disk["name"]: disk["type"] for disk in samples[-1]["disks"]} == types
    for name in types:
        assert amount(samples, "disks", "write_bytes_per_second", name=name) == approx(MIB, rel=0.1)
    assert amount(samples, "system", "disk_write_bytes_per_second") == approx(2 * MIB, rel=0.1)


def test_adding_removing_or_resetting_a_disk_makes_no_spike(hwtop, machine):
    machine.disks({"sda": {READ_SECTORS: 10**9}, "sdb": {READ_SECTORS: 10**9}})
    stream = hwtop.stream("--sysroot", machine.root)
    machine.disks({"sdb": {READ_SECTORS: 5}, "sdc": {READ_SECTORS: 10**12}})
    sample = stream.until(lambda sample: row(sample, "disks", name="sdc"))
    assert [disk["read_bytes_per_second"] for disk in sample["disks"]] == [None, None]
    assert sample["system"]["disk_read_bytes_per_second"] == 0


@pytest.mark.alone
def test_millisecond_fields_wrap_at_32_bits(hwtop, machine):
    machine.disks({"sda": {BUSY_MS: 2**32 - 40}})
    stream = hwtop.stream("--sysroot", machine.root)
    machine.disks({"sda": {BUSY_MS: 60}})
    assert amount(stream.settle(), "disks", "busy_percent") == approx(10, rel=0.1)


@pytest.mark.root
def test_a_known_write_to_a_real_device(hwtop, on_disk):
    with open(on_disk / "image", "wb") as image:
        image.truncate(64 * MIB)
    attach = subprocess.run(["losetup", "-f", "--show", image.name], capture_output=True, text=True)
    if attach.returncode:
        pytest.skip("needs a loop device")
    device = attach.stdout.strip()
    try:
        subprocess.run(["dd", f"if={device}", "of=/dev/null", "count=1", "status=none"], check=True)
        stream = hwtop.stream("--tables", "disks")
        write = ["dd", "if=/dev/zero", f"of={device}", "bs=64k", "count=320", "oflag=direct"]
        subprocess.run([*write, "status=none"], check=True)
        samples, name = stream.settle(), os.path.basename(device)
    finally:
        subprocess.run(["losetup", "-d", device], check=True)
    assert amount(samples, "disks", "write_bytes_per_second", name=name) == approx(
        20 * MIB, rel=0.1
    )
    assert amount(samples, "disks", "writes_per_second", name=name) == approx(320, rel=0.1)


def test_file_system_space_agrees_with_df(hwtop, sandbox, tmp_path):
    stream = hwtop.stream("--tables", "filesystems", prefix=sandbox.prefix)
    point, second = tmp_path / "a disk", tmp_path / "bound"
    sandbox.sh(
        f"""
        mkdir '{point}' {second}; mount -t tmpfs -o size=8m small '{point}'
        mount --bind '{point}' {second}; head -c 2097152 /dev/zero >{second}/file
    """
    )
    ours = row(stream.settle()[-1], "filesystems", device="small")
    theirs = sandbox.sh(f"df -B1 --output=size,used,avail {second}").split()[3:]
    assert [ours["size_bytes"], ours["used_bytes"], ours["available_bytes"]] == list(
        map(int, theirs)
    )
    assert (ours["mount_point"], ours["used_percent"]) == (str(point), 25)
