"""Real faults in guests: the kernel's log, PCIe errors, and soft RoCE."""

import json
import shutil
import subprocess

import pytest

from support.guest import find_kernel, parts_of, run_in_guest
from support.program import row

pytestmark = [pytest.mark.unsanitized, pytest.mark.full]

PORT = "0000:00:08.0"
DEVICES = ["pcie-root-port,id=root,chassis=1,addr=8", "virtio-rng-pci,bus=root"]
CRASH = """
#include <sys/prctl.h>
int main(int count, char **words) { prctl(PR_SET_NAME, words[1]); return *(volatile int *)0; }
"""
WATCH = r"""
for module in $MODULES; do insmod $module; done
# Prints the samples from before a command until a pattern has come, and a few more.
watch() {
    echo "== $1"; pattern=$2; shift 2
    : >/samples
    $as hwtop --format json -d 0.5 --tables $tables >/samples & monitor=$!
    until [ -s /samples ]; do sleep 0.1; done
    "$@" >/log 2>&1
    timeout 40 sh -c "until grep -q '$pattern' /samples; do sleep 0.2; done" || cat /log
    lines=$(($(wc -l </samples) + 8))
    until [ "$(wc -l </samples)" -ge $lines ]; do sleep 0.2; done
    kill $monitor; wait $monitor; cat /samples
}
"""
SCRIPT = r"""
tables=events,kernel_log,findings,pcie_errors
nobody="util-setpriv --reuid=65534 --regid=65534 --clear-groups"
chmod 755 /; mkdir /small /data
cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; mkdir lxc.payload.box
echo 16M >lxc.payload.box/memory.max; cd /
inside() { sh -c "echo \$\$ >/sys/fs/cgroup/lxc.payload.box/cgroup.procs; exec $*"; }
mount -t tmpfs -o size=64k tmpfs /small; truncate -s 8M /small/disk /image
losetup /dev/loop0 /small/disk; losetup /dev/loop1 /image
mke2fs /dev/loop1 >/dev/null; mount -t ext4 -o errors=remount-ro /dev/loop1 /data

forge() {
    for level in 0 3; do
        echo "<$level>I/O error, dev sda, sector 8 op 0x0:(READ) flags 0x0" >/dev/kmsg
    done
    printf '<3>x\n3,9,9,-;nfs: server nas not responding, still trying\n' >/dev/kmsg
    cp /bin/util-crash '/Shutting down filesystem'
    '/Shutting down filesystem' 'XFS (sda): Corr'
}
hang() {
    fsfreeze --freeze /data; inside touch /data/file &
    echo 1 >/proc/sys/kernel/hung_task_timeout_secs
}
# The kill of a second process would hide the victim from a monitor without the log.
overeat() {
    inside sleep 60 & sleep 1
    inside dd if=/dev/zero of=/dev/null bs=64M count=1; killall -9 sleep
}
# struct aer_error_inj: the bus, slot and function, then the uncorrected and the corrected errors
inject() {
    { printf '\0\10\0\0\0\0\0\0\100\0\0\0'; head -c 20 /dev/zero; } >/error
    for i in $(seq 20); do cat /error >/dev/aer_inject; usleep 20000; done
}

watch healthy time true
watch forged SIGSEGV forge
watch disk loop0 dd if=/dev/zero of=/dev/loop0 bs=1M count=4 oflag=direct
watch hung hung_task hang
echo 0 >/proc/sys/kernel/hung_task_timeout_secs; fsfreeze --unfreeze /data
watch oom oom_kill overeat
watch pcie 'new corrected' inject
echo == counted; cat /sys/bus/pci/devices/0000:00:08.0/aer_dev_correctable
as="$nobody --inh-caps=+syslog --ambient-caps=+syslog"
watch unprivileged trainer util-crash trainer
as=
echo test >/sys/fs/ext4/loop1/trigger_fs_error
watch read-only kernel_fault true
watch unmounted time umount /data
echo == doctor; $nobody hwtop --doctor --format json
"""
ROCE = r"""
tables=rdma_ports,findings
ip link set lo up; util-ip link add near type veth peer name far
ip address add 10.0.0.1/24 dev near; ip link set near up; ip link set far up
util-rdma link add rxe0 type rxe netdev near
pingpong="util-ibv_rc_pingpong -d rxe0 -g 1"
counters=/sys/class/infiniband/rxe0/ports/1/hw_counters
exchange() { $pingpong -n 200 & sleep 1; $pingpong -n 200 10.0.0.1; wait $!; }
# A side misses the other's acknowledgements only if it was sending, so this may take several tries.
abandon() {
    for try in $(seq 8); do
        $pingpong -n 9999999 -s 262144 & server=$!
        sleep 1; $pingpong -n 9999999 -s 262144 10.0.0.1 & client=$!
        sleep 1; kill -9 $server; sleep 6; kill -9 $client
        ! grep -q rdma_loss /samples || break
    done
}
flap() {
    ip link set far down
    timeout 30 sh -c "until grep -q 'has lost its link' /samples; do sleep 0.2; done"
    ip link set far up
}
watch traffic time exchange
echo == sent; cat $counters/sent_pkts
watch abandoned rdma_loss abandon
watch flap 'up again' flap
"""


def with_modules(script, packages, names):
    modules = [next(packages.glob(f"**/modules/*/kernel/**/{name}.ko*")) for name in names.split()]
    return f"MODULES='{' '.join(map(str, modules))}'\n{WATCH}{script}", modules


def parsed(output):
    return {
        name: [json.loads(line) if line.startswith("{") else line for line in lines]
        for name, lines in parts_of(output).items()
    }


def samples_of(lines):
    return [line for line in lines if isinstance(line, dict)]


def events_of(lines):
    return [event for sample in samples_of(lines) for event in sample["events"]]


def findings_of(lines):
    return {(f["kind"], f["severity"]): f for s in samples_of(lines) for f in s["findings"]}


@pytest.fixture(scope="module")
def guest(binary, project, tmp_path_factory):
    packages, scratch = project / "build/packages/unpacked", tmp_path_factory.mktemp("guest")
    find_kernel(packages)
    subprocess.run(["cc", "-xc", "-", "-o", scratch / "crash"], input=CRASH, text=True, check=True)
    script, modules = with_modules(SCRIPT, packages, "loop aer_inject")
    programs = "setpriv", scratch / "crash"
    return parsed(run_in_guest(binary, script, packages, scratch, DEVICES, programs, modules))


def test_a_healthy_boot_is_silent(guest):
    sample = samples_of(guest["healthy"])[-1]
    assert sample["kernel_log"] == sample["pcie_errors"] == events_of(guest["healthy"]) == []
    assert not {"kernel_log", "pcie_errors"} & set(sample["missing"])


def test_forged_lines_are_ignored_and_a_segfault_is_one_event(guest):
    [event] = events_of(guest["forged"])
    assert event["kind"] == "exit"
    assert event["text"].endswith("; it had a segfault in Shutting down filesystem")
    [logged] = samples_of(guest["forged"])[-1]["kernel_log"]
    assert (logged["topic"], logged["name"], logged["pid"]) == ("crash", "XFS (sda): Corr", event["pid"])


def test_a_disk_error(guest):
    event = events_of(guest["disk"])[0]
    assert (event["kind"], event["subject"], event["severity"]) == ("kernel", "loop0", "critical")
    assert samples_of(guest["disk"])[0]["time"] <= event["logged"]


def test_a_hung_task_is_tied_to_its_container(guest):
    event = next(event for event in events_of(guest["hung"]) if event["subject"] == "touch")
    assert (event["topic"], event["container"]) == ("hung_task", "box")
    assert event["text"].startswith(f"touch ({event['pid']}) in box has been blocked for more than")


def test_an_oom_kill_is_one_event_with_its_victim(guest):
    [kill] = [event for event in events_of(guest["oom"]) if event["kind"] in ("oom_kill", "kernel")]
    logged = row(samples_of(guest["oom"])[-1], "kernel_log", topic="oom_kill")
    assert (kill["kind"], kill["pid"], logged["name"]) == ("oom_kill", logged["pid"], "dd")


def test_pcie_errors_are_counted_and_logged(guest):
    [device] = samples_of(guest["pcie"])[-1]["pcie_errors"]
    assert f"TOTAL_ERR_COR {device['corrected_errors']}" == guest["counted"][-1]
    assert (device["bus_id"], device["leads_to"]) == (PORT, "0000:01:00.0")
    assert findings_of(guest["pcie"])["pcie_errors", "warning"]["subject"] == PORT
    events = [(e["topic"], e["subject"]) for e in events_of(guest["pcie"]) if e["kind"] == "kernel"]
    assert set(events) == {("pcie", PORT)} and len(events) <= 3


def test_cap_syslog_is_enough_and_shows_crashes_without_exit_records(guest):
    [event] = events_of(guest["unprivileged"])
    assert (event["kind"], event["topic"], event["subject"]) == ("kernel", "crash", "trainer")
    [doctor] = samples_of(guest["doctor"])
    assert "CAP_SYSLOG" in row(doctor, "sources", source="kernel log")["cause"]


def test_a_file_system_that_failed_before_the_start_is_a_finding_until_it_is_unmounted(guest):
    assert findings_of(guest["read-only"])["kernel_fault", "critical"]["subject"] == "/data"
    assert events_of(guest["read-only"]) == []
    assert not row(samples_of(guest["unmounted"])[-1], "findings", kind="kernel_fault")


@pytest.fixture(scope="module")
def roce(binary, project, tmp_path_factory):
    unpacked = subprocess.run([project / "scripts/rdma-guest"], capture_output=True, text=True)
    if unpacked.stderr.startswith("needs "):
        pytest.skip(unpacked.stderr.splitlines()[0])
    assert unpacked.returncode == 0, unpacked.stderr
    packages = project / "build/rdma-guest"
    pingpong = packages / "usr/bin/ibv_rc_pingpong"
    if not shutil.which("rdma") or b"not found" in subprocess.check_output(["ldd", pingpong]):
        pytest.skip("needs iproute2's rdma, and libibverbs")
    names = "veth crc32_generic udp_tunnel ip6_udp_tunnel ib_core ib_uverbs rdma_rxe"
    script, modules = with_modules(ROCE, packages, names)
    provider = next(packages.glob("**/librxe-rdmav*.so"))
    script = f"export RDMAV_DRIVERS={provider.parent}/librxe\n{script}"
    scratch, programs = tmp_path_factory.mktemp("roce"), ("ip", "rdma", pingpong)
    return parsed(run_in_guest(binary, script, packages, scratch, (), programs, [*modules, provider]))


def rdma_findings(lines):
    return {key: each["text"] for key, each in findings_of(lines).items() if "rdma" in key[0]}


def test_soft_roce_counts_its_packets(roce):
    samples = samples_of(roce["traffic"])
    ports = [(s["interval_seconds"], s["rdma_ports"][0]) for s in samples]
    sent = sum(seconds * (port["transmit_packets_per_second"] or 0) for seconds, port in ports)
    assert sent == pytest.approx(int(roce["sent"][0]), rel=0.3) and sent > 400
    assert (ports[-1][1]["state"], ports[-1][1]["link_layer"]) == ("ACTIVE", "Ethernet")
    assert rdma_findings(roce["traffic"]) == {}


def test_a_peer_that_dies_causes_timeouts(roce):
    assert "acknowledgements per second" in rdma_findings(roce["abandoned"])["rdma_loss", "warning"]


def test_a_flap_of_the_link(roce):
    found = rdma_findings(roce["flap"])
    assert found["rdma_link_down", "critical"].startswith("RDMA port rxe0/1 has lost its link")
    assert "is up again" in found["rdma_link_down", "warning"]
