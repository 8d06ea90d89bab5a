"""A real NFS server and client, and two real NUMA nodes, in one boot of a guest.

The card is a stand-in. The nodes, the affinity, the cgroups and the pages are the kernel's.
"""

import json
import re
import shutil

import pytest
from pytest import approx

from support.accelerators import Server
from support.guest import loaded_libraries, parts_of, run_in_guest
from support.program import amount, row

pytestmark = [pytest.mark.unsanitized, pytest.mark.full]

MIB = 1 << 20
MODULES = """sunrpc grace lockd nfs_acl auth_rpcgss nfsd netfs fscache nfs dns_resolver nfsv4
    sch_netem""".split()
TWO_NODES = [
    word
    for node in (0, 1)
    for word in f"""-object memory-backend-ram,id=ram{node},size=512M
        -numa node,nodeid={node},cpus={node},memdev=ram{node}""".split()
]
SCRIPT = r"""
for module in $MODULES; do insmod $module; done
ip link set lo up; tar -C / -xf $ARCHIVE
mkdir -p /export /data /inner
printf '[findings]\nfile_server_silent_after = 4s\nfile_server_slow_after = 4s\n' >/settings
printf 'process_stuck_after = 4s\nnuma_misplaced_after = 3s\n' >>/settings
cd /sys/fs/cgroup; mkdir lxc.payload.box lxc.payload.near lxc.payload.far lxc.payload.moved
echo +memory +pids +cpu >cgroup.subtree_control; cd /

# The kernel's server asks rpc.mountd what it exports. These lines are the answers.
mount -t tmpfs tmpfs /export; mount -t nfsd nfsd /proc/fs/nfsd
echo '-3 +4' >/proc/fs/nfsd/versions; echo 10 >/proc/fs/nfsd/nfsv4gracetime
echo 'tcp 2049' >/proc/fs/nfsd/portlist; echo 4 >/proc/fs/nfsd/threads
echo 'nfsd 127.0.0.1 2147483647 all' >/proc/net/rpc/auth.unix.ip/channel
echo 'all /export 2147483647 9234 0 0 0' >/proc/net/rpc/nfsd.export/channel
echo 'all 1 \x00000000 2147483647 /export' >/proc/net/rpc/nfsd.fh/channel
dd if=/dev/zero of=/export/shard bs=1M count=16 2>/dev/null
nfs() { echo util-mount -t nfs -o vers=$1,addr=127.0.0.1,clientaddr=127.0.0.1 store-1:/ $2; }

start() {
    echo "== $1"; shift; : >/samples
    hwtop --config /settings --format json -d 0.5 "$@" >/samples & monitor=$!
    until [ -s /samples ]; do kill -0 $monitor || exit; sleep 0.2; done
}
# Waits for a sample that matches, or with -v for one that does not.
await() { for try in $(seq 40); do sleep 1; tail -n 1 /samples | grep -q "$@" && break; done; }
more() { lines=$(($(wc -l </samples) + $1)); until [ $(wc -l </samples) -ge $lines ]; do sleep 0.3; done; }
finish() { kill $monitor; wait $monitor; cat /samples; }
delay() { util-tc qdisc replace dev lo root netem "$@"; }
TABLES=findings,remote_mounts,mount_waiters

$(nfs 4.2 /data) || exit
: >/data/new  # This waits for the end of the grace period.
start traffic --tables $TABLES
dd if=/data/shard of=/dev/null bs=64k iflag=direct
dd if=/dev/zero of=/data/new bs=64k count=128 oflag=direct
more 8; finish

delay delay 100ms
dd if=/data/shard of=/dev/null bs=4k iflag=direct & reader=$!
start slow --tables $TABLES; await 'is slow.*waits for it'; finish
delay delay 0ms; kill $reader

start idle --tables $TABLES; more 2
exec 5</data/shard; delay loss 100%
dd of=/dev/null bs=4k <&5 & reader=$!
ls /data/missing & exec 5<&-
await 'explained_by":"file_server_silent'; await 'other process'
echo == silent; tail -n 2 /samples
echo == stacks; hwtop --stacks -p $reader -n 8 -d 1 | grep waits
delay delay 0ms; await -v 'not answered'; echo == recovered; finish
wait $reader; umount /data

mkfifo /go
sh -c "echo \$\$ >/sys/fs/cgroup/lxc.payload.box/cgroup.procs
    exec util-unshare -m sh -c '$(nfs 4.0 /inner); cat /inner/shard >/dev/null; read x </go; exec stat /inner/late'" &
start container --tables $TABLES; await '"container":"box"'
echo 0 >/proc/fs/nfsd/threads; echo >/go
await 'waits for it'; finish

echo 0 >/proc/sys/kernel/numa_balancing  # It would move the pages after the job.
echo 20 >/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages
mount --bind $MACHINE/sys/bus/pci/devices /sys/bus/pci/devices
export LD_LIBRARY_PATH=$LIBRARIES HWTOP_STANDIN=$MACHINE/standin
job() {
    sh -c "echo \$\$ >/sys/fs/cgroup/lxc.payload.$1/cgroup.procs
        exec taskset $2 dd if=/dev/zero of=/dev/null bs=140M" & pid=$!
    until [ $(cat /sys/fs/cgroup/lxc.payload.$1/memory.current) -gt 146800640 ]; do sleep 0.5; done
    taskset -p $3 $pid
    sed "s/PID/$pid/" $MACHINE/card >$MACHINE/standin/4
    start $1 --tables findings,numa_placement,numa_nodes,system
    await 'remote_cpu_percent":[0-9]'; eval "$4"; finish; kill $pid; wait $pid
}
job near 2 2 'more 14'
job far 1 1 'await numa_misplaced'
job moved 1 2 'await numa_misplaced'
"""


@pytest.fixture(scope="module")
def parts(binary, build, project, tmp_path_factory):
    packages = project / "build/packages/unpacked"
    modules = [path for name in MODULES for path in packages.glob(f"lib/modules/**/{name}.ko")]
    server = Server(build)
    try:
        server.install("metax")
        for card in range(5):
            server.c500(card, f"0000:4{card}:00.0", xcore=90)
        server.say(4, processes=["PID", 512 * MIB, -1])
        (server.root / "card").write_text((server.root / "standin/4").read_text())
        scratch = tmp_path_factory.mktemp("guest")
        archive = shutil.make_archive(scratch / "card", "tar", "/", server.folder.relative_to("/"))
        settings = dict(MODULES=" ".join(map(str, modules)), ARCHIVE=archive)
        settings |= dict(MACHINE=server.root, LIBRARIES=server.libraries)
        script = "".join(f"{name}='{value}'\n" for name, value in settings.items()) + SCRIPT
        needs = dict(programs=["tc", "mount"], files=[*modules, archive, *loaded_libraries()])
        output = run_in_guest(binary, script, packages, scratch, **needs, memory="1G", more_options=TWO_NODES)
    finally:
        server.close()
    return parts_of(output)


@pytest.fixture(scope="module")
def guest(parts):
    return {
        name: [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]
        for name, lines in parts.items()
    }


def finding(sample, kind):
    return row(sample, "findings", kind=kind)


def test_known_nfs_traffic(guest):
    total = lambda name: amount(guest["traffic"], "remote_mounts", name, mount_point="/data")
    names = "read_bytes", "write_bytes", "reads", "writes", "retransmits"
    expected = [16 * MIB, 8 * MIB, 256, 128, 0]
    assert [total(f"{name}_per_second") for name in names] == approx(expected, rel=0.15)
    assert not any(sample["findings"] for sample in guest["traffic"])


def test_a_slow_server(guest):
    text = finding(guest["slow"][-1], "file_server_slow")["text"]
    assert re.fullmatch(
        r"NFS server store-1 \(/data\) is slow: requests take 2\d\dms on average; "
        r"dd \(pid \d+\) waits for it",
        text,
    )


def test_a_server_that_drops_every_packet(guest, parts):
    sample = guest["silent"][0]
    [mount] = sample["remote_mounts"]
    assert (mount["operations_per_second"], mount["latency_seconds"]) == (0, None)
    assert sorted(waiter["title"] for waiter in sample["mount_waiters"]) == ["dd", "ls"]
    first, *stuck = guest["silent"][-1]["findings"]
    assert (first["kind"], first["severity"]) == ("file_server_silent", "critical")
    assert {(f["kind"], f["explained_by"]) for f in stuck} == {("process_stuck", first["kind"])}
    assert "on /data/shard in read (nfs: store-1 is not answering)" in "\n".join(parts["stacks"])
    assert not finding(guest["recovered"][-1], "file_server_silent")
    assert not any(finding(sample, "file_server_slow") for sample in guest["recovered"])


def test_a_stopped_server_of_a_container_s_own_mount(guest):
    assert re.fullmatch(
        r"NFS server store-1 \(/inner in box\) has not answered for \d+ seconds; box waits for it",
        finding(guest["container"][-1], "file_server_silent")["text"],
    )


def test_two_nodes(guest):
    sample = guest["near"][-1]
    nodes = sample["numa_nodes"]
    assert [(node["cpus"], node["huge_pages_bytes"]) for node in nodes] == [("0", 0), ("1", 40 * MIB)]
    assert nodes[1]["memory_anonymous_bytes"] == approx(140 * MIB, rel=0.2)
    for name in ("memory_total_bytes", "memory_used_bytes", "huge_pages_bytes"):
        assert sum(node[name] for node in nodes) == approx(sample["system"][name], rel=0.05)


def test_a_job_near_its_card(guest):
    [place] = guest["near"][-1]["numa_placement"]
    assert place["remote_cpu_percent"] == 0 and place["remote_memory_percent"] < 5
    assert not any(finding(sample, "numa_misplaced") for sample in guest["near"])


@pytest.mark.parametrize(
    "scene, severity, cpus",
    [("far", "warning", "is bound to the CPUs of node 0 and "), ("moved", "notice", "")],
)
def test_a_job_far_from_its_card(guest, scene, severity, cpus):
    found = finding(guest[scene][-1], "numa_misplaced")
    assert found["severity"] == severity and re.fullmatch(
        rf"dd \(pid \d+\) in {scene} uses GPU \d+ on NUMA node 1, but {cpus}has \d+% of its 14\d MiB "
        "on another socket; try binding it to node 1",
        found["text"],
    )
