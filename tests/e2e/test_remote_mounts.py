"""Remote mounts: FUSE for real, NFS and Lustre in generated trees. test_storage_guest.py has real NFS."""

import os
import re
import sys

import pytest
from pytest import approx

from support.program import eventually, row

MIB = 1 << 20
QUICK = dict(all="off", file_server_silent="on", file_server_silent_after="1s")
ROOT_MOUNT = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"


def finding(sample, words=""):
    return next((found for found in sample["findings"] if words in found["text"]), None)


def nfs_statistics(
    point, reads=0, writes=0, sends=0, replies=0, pending=0, version="4.0", transports=("tcp",)
):
    """As nfs_show_stats() and rpc_clnt_show_stats() write it. A request moves 1 MiB."""
    before = {"tcp": "0 0 1 0 3", "rdma": "0 0 1 0 3", "udp": "0 0"}
    lines = [
        f"opts:\trw,vers={version},hard",
        "age:\t100",
        f"bytes:\t7 7 0 0 {reads * MIB} {writes * MIB} 0 0 ",
        "RPC iostats version: 1.1  p/v: 100003/4 (nfs)",
        *[f"xprt:\t{name} {before[name]} {sends} {replies} 0 9 0 2 0 {pending}" for name in transports],
        "per-op statistics",
        f"        NULL: 1 1 0 44 24 0 {2**64 - 9} {2**64 - 7} 0",
        f"        READ: {reads} {reads * 5 // 4} 0 9 9 {reads} {reads * 2} {reads * 3} 0",
        f"       WRITE: {writes} {writes} 0 9 9 {writes} {writes * 7} {writes * 8}",
    ]
    head = f"device store-1:/export mounted on {point} with fstype nfs4 statvers=1.1\n"
    return head + "".join(f"\t{line}\n" for line in lines) + "\n"


def mount_nfs(machine, process, point, number=50, **figures):
    line = f"{number} 20 0:{number} / {point} rw - nfs4 store-1:/export rw,addr=10.0.0.1\n"
    automount = f"device auto mounted on {point} with fstype autofs\n"
    machine.write(f"proc/{process}/mountstats", automount + nfs_statistics(point, **figures))
    machine.write(f"proc/{process}/mountinfo", ROOT_MOUNT + line)
    machine.write(f"sys/class/bdi/0:{number}/read_ahead_kb", 128)


def test_the_figures_of_an_nfs_mount(hwtop, machine):
    mount_nfs(machine, "self", r"/my\040data")
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "remote_mounts")
    mount_nfs(machine, "self", r"/my\040data", reads=40, writes=10)
    [mount] = stream.until(lambda s: s["remote_mounts"][0]["reads_per_second"])["remote_mounts"]
    assert (mount["mount_point"], mount["server"], mount["container"]) == ("/my data", "store-1", None)
    times = "read_latency", "write_latency", "latency", "round_trip"
    assert [mount[f"{name}_seconds"] for name in times] == approx([0.003, 0.008, 0.004, 0.003])
    rates = "read_bytes", "write_bytes", "operations", "retransmits"
    per_write = [mount[f"{name}_per_second"] / mount["writes_per_second"] for name in rates]
    assert per_write == approx([4 * MIB, MIB, 5, 1], rel=0.01)


@pytest.mark.parametrize("transports", [("tcp", "tcp"), ("udp",), ("rdma",)], ids=str)
def test_an_nfs_server_is_silent_from_a_request_to_its_reply(hwtop, machine, transports):
    mount = lambda **figures: mount_nfs(machine, "self", "/data", transports=transports, **figures)
    silence = lambda sample: sample["remote_mounts"][0]["silent_seconds"]
    mount(sends=20, replies=10)  # Requests that were sent twice leave a difference for ever.
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "remote_mounts", "-d", 0.05)
    assert not any(map(silence, stream.take(4)))
    mount(sends=21, replies=10)
    [silent] = stream.until(silence)["remote_mounts"]
    assert (silent["operations_per_second"], silent["latency_seconds"]) == (0, None)
    mount(sends=21, replies=11)
    stream.until(lambda sample: not silence(sample))


def test_the_answer_to_a_callback_is_not_a_request(hwtop, machine):
    mount = lambda **figures: mount_nfs(machine, "self", "/data", version="4.2", **figures)
    silence = lambda sample: sample["remote_mounts"][0]["silent_seconds"]
    mount(sends=20, replies=20)
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "remote_mounts", "-d", 0.05)
    mount(sends=21, replies=20)
    stream.settle()
    assert not any(map(silence, stream.take(4)))
    mount(sends=23, replies=20, pending=1)  # The second request found the first still waiting.
    stream.until(silence)


def test_a_container_s_own_mount_outlives_the_process_that_showed_it(hwtop, machine):
    machine.write("proc/self/mountinfo", ROOT_MOUNT)
    for pid in (70, 71):
        machine.container(pid, "/lxc.payload.box")
        (machine.root / f"proc/{pid}/ns").mkdir()
        os.symlink("mnt:[4026532999]", machine.root / f"proc/{pid}/ns/mnt")
        mount_nfs(machine, pid, "/data")
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "remote_mounts,processes")
    [mount] = stream.until(lambda sample: sample["remote_mounts"])["remote_mounts"]
    assert (mount["mount_point"], mount["container"]) == ("/data", "box")
    machine.remove("proc/70")
    stream.until(lambda sample: not row(sample, "processes", pid=70) and sample["remote_mounts"])
    mount_nfs(machine, 71, "/data", reads=4)
    stream.until(lambda sample: any(mount["reads_per_second"] for mount in sample["remote_mounts"]))
    machine.remove("sys/class/bdi/0:50")
    stream.until(lambda sample: not sample["remote_mounts"])


def test_a_mount_table_that_hangs_does_not_stop_the_samples(hwtop, machine):
    mount_nfs(machine, "self", "/data")
    machine.hang("proc/self/mountstats")
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "remote_mounts")
    assert sample["remote_mounts"][0]["operations_per_second"] is None
    assert "mountstats" in str(sample["missing"])


LUSTRE = "60 20 1273:181606 / /scratch rw - lustre 10.0.0.2@o2ib:10.0.0.3@o2ib:/fs1/home rw\n"


def lustre_statistics(count, with_times):
    """As lprocfs_stats_seq_show() writes it. Operations have had times since Lustre 2.14."""
    timed = lambda name, each: f"{name} {count} samples [usecs] 1 9 {count * each} 99"
    lines = [f"read_bytes {count} samples [bytes] 1 {MIB} {count * MIB} 99"]
    if with_times:
        lines += [timed("read", 300), timed("open", 100), timed("inode_permission", 5)]
    else:
        lines += [f"open {count} samples [regs]"]
    return "snapshot_time 1700000000.5 secs.nsecs\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize("top", ["proc/fs/lustre", "sys/kernel/debug/lustre"])
def test_the_rates_of_a_lustre_client(hwtop, machine, top):
    is_new, folder = "debug" in top, f"{top}/llite/fs1-ffff88105d0b1000"
    machine.write("proc/self/mountinfo", ROOT_MOUNT + LUSTRE)
    machine.write(f"{folder}/stats", lustre_statistics(1, is_new))
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "remote_mounts")
    machine.write(f"{top}/llite/fs1-b-ffff88105d0b2000/stats", lustre_statistics(777, is_new))
    stream.settle()
    machine.write(f"{folder}/stats", lustre_statistics(11, is_new))
    [mount] = stream.until(lambda s: s["remote_mounts"][0]["reads_per_second"])["remote_mounts"]
    rates = [mount[f"{name}_per_second"] for name in ("read_bytes", "write_bytes", "operations")]
    assert [rate / mount["reads_per_second"] for rate in rates] == approx([MIB, 0, 2], rel=0.01)
    times = [mount["read_latency_seconds"], mount["latency_seconds"]]
    assert (mount["server"], times) == ("fs1", approx([3e-4, 2e-4]) if is_new else [None, None])


def test_a_lost_lustre_target_is_named(hwtop, machine):
    machine.write("proc/self/mountinfo", ROOT_MOUNT + LUSTRE)
    states = ["FULL", "IDLE", "DISCONN", "CONNECTING"]
    for number, state in enumerate(states):
        flags = "invalid, deactive" if state == "DISCONN" else "replayable, pingable"
        machine.write(
            f"proc/fs/lustre/osc/fs1-OST000{number}-osc-ffff88105d0b1000/import",
            f"import:\n    state: {state}\n    import_flags: [ {flags} ]\n"
            '    connection:\n       current_connection: "10.0.0.5@o2ib"\n',
        )
    stream = hwtop.find(**QUICK).stream("--sysroot", machine.root, "--tables", "findings")
    assert re.fullmatch(
        r"OST0003 at 10.0.0.5@o2ib of Lustre file system fs1 \(/scratch\) has not answered for .*",
        finding(stream.until(finding))["text"],
    )


@pytest.fixture
def fuse(sandbox, project):
    """Mounts a FUSE file system on /mnt in the sandbox, and gives the pid of its program."""
    if not os.access("/dev/fuse", os.W_OK) or not os.path.isdir("/sys/fs/fuse/connections"):
        pytest.skip("needs FUSE")
    sandbox.sh("mountpoint -q /sys/fs/fuse/connections || mount -t fusectl x /sys/fs/fuse/connections")

    def mount(prefix=""):
        server = sandbox.start(
            f"{prefix} {sys.executable} {project}/tests/support/fuse_server.py /mnt"
        )
        eventually(lambda: "zerofs" in sandbox.sh(f"cat /proc/{server}/mountinfo"))
        return server

    return mount


INSIDE = dict(HWTOP_TEST_PID="1")
TABLES = "--tables", "findings,remote_mounts,mount_waiters,filesystems"


def test_a_fuse_program_that_stops_and_goes_on(hwtop, sandbox, fuse):
    server = fuse()
    stream = hwtop.find(**QUICK).stream(*TABLES, prefix=sandbox.prefix, env=INSIDE)
    mount = lambda sample: row(sample, "remote_mounts", server="zerofs")
    assert (mount(stream.first)["congestion_threshold"], stream.first["findings"]) == (9, [])
    sandbox.sh(f"kill -STOP {server}")
    reader = sandbox.start("cat /mnt/file")
    sample = stream.until(lambda sample: finding(sample, "waits"))
    assert [(w["pid"], w["mount_point"]) for w in sample["mount_waiters"]] == [(reader, "/mnt")]
    assert mount(sample)["queued_requests"] == 2  # hwtop's statvfs call is the other one
    found = finding(sample, "waits")
    assert found["severity"] == "critical" and re.fullmatch(
        rf"FUSE program zerofs \(/mnt\) has not answered for .*; cat \(pid {reader}\) waits for it",
        found["text"],
    )
    sandbox.sh(f"kill {reader}; kill -CONT {server}")
    stream.until(lambda sample: not finding(sample, "zerofs") and not sample["mount_waiters"])


@pytest.mark.full
def test_a_fuse_mount_in_another_namespace(hwtop, sandbox, fuse):
    server = fuse(prefix="unshare --mount")
    reader = sandbox.start(f"nsenter --target {server} --mount cat /mnt/stuck")
    stream = hwtop.find(**QUICK).stream(*TABLES, prefix=sandbox.prefix, env=INSIDE)
    sample = stream.until(lambda sample: finding(sample, f"cat (pid {reader}) waits"))
    assert row(sample, "remote_mounts", server="zerofs")["queued_requests"] == 1
    assert not row(sample, "filesystems", mount_point="/mnt")


def test_a_stack_names_the_server_and_one_long_request_is_no_fault(hwtop, sandbox, fuse):
    fuse()
    reader = sandbox.start("cat /mnt/stuck")
    stream = hwtop.find(**QUICK).stream(*TABLES, prefix=sandbox.prefix, env=INSIDE)
    stream.until(lambda sample: row(sample, "remote_mounts", server="zerofs")["queued_requests"])
    stacks = hwtop.run("--stacks", "-p", reader, prefix=sandbox.prefix, env=INSIDE)
    assert "on /mnt/stuck in read (fuse: zerofs)" in stacks.stdout.decode()
    stream.until(lambda s: not row(s, "remote_mounts", server="zerofs")["silent_seconds"])


def test_the_disks_tab_leads_to_the_silent_mount(hwtop, machine):
    mount_nfs(machine, "self", "/data")
    screen = hwtop.find(**QUICK).screen("--sysroot", machine.root, size=(80, 34))
    screen.wait("Overview|All")
    screen.send("5")
    screen.wait(r"Remote mounts[\s\S]*/data +nfs4 +store-1")
    mount_nfs(machine, "self", "/data", sends=1)
    screen.send("1")
    screen.wait("NFS server store-1")
    screen.send("!")
    screen.wait(r"Operations[\s\S]*SILENT")
