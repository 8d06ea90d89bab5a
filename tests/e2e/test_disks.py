import os
import subprocess
import textwrap
import time

import pytest
from pytest import approx

from support.machine import Machine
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


# For each device: the devices below it, and the MiB that the kernel charges to the cgroup there.
# The cgroup's own I/O is 10 MiB.
STACKS = {
    "nvme multipath": {"nvme0c0n1": ("", None), "nvme0n1": ("", 10)},
    "dm multipath": {"sda": ("", 0), "sdb": ("", 0), "dm-0": ("sda sdb", 10)},
    "lvm on it": {"sda": ("", 0), "dm-0": ("sda", 10), "dm-1": ("dm-0", 4), "dm-2": ("dm-0", 6)},
    "beside a local disk": {"sda": ("", 0), "sdaa": ("", 3), "dm-0": ("sda", 7)},
    "lvm on a partition": {"sda": ("", 10), "sda2": ("", None), "dm-0": ("sda2", 8)},
    "raid 5": {"sda": ("", 1), "sdb": ("", 0), "sdc": ("", 0), "md0": ("sda sdb sdc", 10)},
    "raid 0": {"sda": ("", 5), "sdb": ("", 5), "md0": ("sda sdb", 10)},
    "bcache": {"sda": ("", 2), "sdb": ("", 8), "bcache0": ("sda sdb", 10)},
    "loop on a disk": {"sda": ("", 10), "loop0": ("", 10), "dm-0": ("loop0", 10)},
    "loop on NFS": {"sda": ("", 0), "loop0": ("", 10)},
    "swap in zram": {"sda": ("", 10), "zram0": ("", 50)},
}


def test_a_cgroups_io_through_stacked_devices_counts_once(hwtop, tmp_path):
    def stream_of(name, devices):
        machine = Machine(tmp_path / name)
        for device, (lower, _) in devices.items():
            if device.startswith(("sd", "nvme")) and device != "sda2":
                target = "nvme-subsys0" if device == "nvme0n1" else "host0"
                machine.write(f"sys/block/{device}/size", 1)
                (machine.root / f"sys/block/{device}/device").symlink_to(f"../../{target}")
            elif device != "sda2":
                (machine.root / f"sys/block/{device}/slaves").mkdir(parents=True)
            for slave in lower.split():
                machine.write(f"sys/block/{device}/slaves/{slave}/size", 1)
        lines = [f"8 {minor} {device}{' 1' * 11}\n" for minor, device in enumerate(devices)]
        machine.write("proc/diskstats", "".join(lines))
        machine.container(7, "/job")
        machine.cgroup("/job", io_stat="")
        stream = hwtop.stream("--sysroot", machine.root, "--tables", "cgroups", "-d", 0.05)
        # An unused device's line has no newline in some kernels.
        lines = [
            "(unknown) rbytes=0 wbytes=0 rios=0 wios=9\n"
            if used is None
            else f"8:{minor} " + f"rbytes=0 wbytes={used * MIB} rios=0 wios=1\n" * bool(used)
            for minor, (_, used) in enumerate(devices.values())
        ]
        # A read of 1 MiB from another disk turns the rate of writes into an amount.
        machine.cgroup("/job", io_stat="".join(lines) + f"\n8:99 rbytes={MIB} wbytes=0")
        return stream

    written = {}
    for name, devices in STACKS.items():
        stream = stream_of(name, devices)
        job = lambda sample: row(sample, "cgroups", path="/job")
        rates = job(stream.until(lambda sample: job(sample)["read_bytes_per_second"]))
        stream.close()
        written[name] = rates["write_bytes_per_second"] / rates["read_bytes_per_second"]
    assert written == approx(dict.fromkeys(STACKS, 10), rel=0.001)


def test_a_file_system_is_read_only_if_no_mount_can_write(hwtop, machine):
    mounts = """\
        20 30 0:20 / /run rw - tmpfs listed-before-its-parent rw
        30 1 8:0 /@ / ro - btrfs root rw
        31 30 8:0 /@var /var rw - btrfs root rw
        32 30 8:1 / /failed rw - ext4 failed ro,errors=remount-ro
        33 30 8:2 / /emergency rw - ext4 emergency rw,errors=remount-ro,emergency_ro
        34 30 8:3 / /healthy rw - ext4 healthy rw,errors=remount-ro
        35 30 8:4 / /view ro - xfs twice rw
        36 30 8:4 / /data rw - xfs twice rw
        37 30 8:5 / /only ro - xfs only rw
        38 30 8:6 / /first rw - xfs covered rw
        39 30 8:6 / /second rw - xfs covered rw
        40 38 8:7 / /first rw - xfs cover rw
        41 30 8:8 / /mnt/old rw - xfs hidden rw
        42 41 8:9 / /mnt/old/deeper rw - xfs hidden-too rw
        43 30 8:10 / /mnt rw - xfs above rw
    """
    machine.write("proc/self/mountinfo", textwrap.dedent(mounts))
    for line in mounts.strip().splitlines():
        (machine.root / line.split()[4][1:]).mkdir(parents=True, exist_ok=True)
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "filesystems")
    assert {fs["device"]: (fs["mount_point"], fs["read_only"]) for fs in sample["filesystems"]} == {
        "listed-before-its-parent": ("/run", False),
        "root": ("/", False),
        "failed": ("/failed", True),
        "emergency": ("/emergency", True),
        "healthy": ("/healthy", False),
        "twice": ("/data", False),
        "only": ("/only", True),
        "covered": ("/second", False),
        "cover": ("/first", False),
        "above": ("/mnt", False),
    }


def test_ext4_can_stop_writes_and_still_be_listed_as_writable(hwtop, machine):
    """The machine booted 1,000 s ago, and a journal's thread started 100 s ago."""
    cases = {
        "sda": (50, "remount-ro", "ext4_lookup", True),
        "sdb": (50, "continue", "ext4_lookup", False),
        "sdc": (50, "continue", "ext4_journal_check_start", True),
        "sdd": (500, "remount-ro", "ext4_lookup", False),
    }
    machine.process(9, "jbd2/sda-8", flags=0x200000, start=900 * os.sysconf("SC_CLK_TCK"))
    (machine.root / "sys/dev/block").mkdir(parents=True)
    mounts = ""
    for minor, (name, (age, policy, function, _)) in enumerate(cases.items()):
        mounts += f"3{minor} 1 8:{minor} / /{name} rw - ext4 {name} rw\n"
        (machine.root / name).mkdir()
        (machine.root / f"sys/dev/block/8:{minor}").symlink_to(f"../../block/{name}")
        machine.write(f"proc/fs/ext4/{name}/options", f"rw\nerrors={policy}\n")
        machine.write(f"sys/fs/ext4/{name}/journal_task", 9)
        machine.write(f"sys/fs/ext4/{name}/last_error_time", int(time.time()) - age)
        machine.write(f"sys/fs/ext4/{name}/last_error_func", function)
    machine.write("proc/self/mountinfo", mounts)
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "filesystems")
    found = {fs["device"]: fs["read_only"] for fs in sample["filesystems"]}
    assert found == {name: case[-1] for name, case in cases.items()}
