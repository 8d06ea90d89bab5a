"""The fallbacks for old kernels, on tests/standins/old_kernel.c and on files in old formats."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from support.accelerators import Server
from support.exporter import Exporter
from support.procfs import children
from support.program import AS_NOBODY, PATIENCE, amount, eventually, row
from support.stacks import python_frames, read_stacks
from support.terminal import ENTER, YES
from support.tracing import Traced, Tracing, rows, through, total
from test_doctor import examine

OLDEST, RHEL_8, KYLIN = "3.10.108", "4.18.0-80.el8.x86_64", "4.19.90-24.4.v2101.ky10"
# The calls of Linux 3.10, as the allow list of a container runtime on a new kernel.
SECCOMP = "seccomp"
MIB = 1 << 20


@pytest.fixture
def on(build, binary):
    """Gives the environment in which hwtop meets that kernel."""
    library = Path(binary).parent / "libold_kernel.so"
    if not library.exists():
        shutil.copy(build / "tests/standins" / library.name, library)

    def environment(release):
        env = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
        if release == SECCOMP:
            return {**env, "HWTOP_OLD_KERNEL": OLDEST, "HWTOP_OLD_SECCOMP": "1"}
        return {**env, "HWTOP_OLD_KERNEL": release}

    return environment


@pytest.fixture
def tracing(hwtop, build, cleanup):
    tracing = Tracing(hwtop, build, cleanup)
    tracing.need("profile")
    return tracing


def needs(subject, version):
    return f"{subject} needs Linux {version} or later"


@pytest.mark.parametrize("release", [OLDEST, KYLIN, "5.1.0", SECCOMP])
def test_a_signal_is_sent(hwtop, workload, on, release):
    victim = workload("")
    screen = hwtop.screen("-p", victim.pid, env=on(release))
    screen.wait_until(lambda: screen.pids() == [victim.pid])
    screen.send("k", ENTER, YES)
    assert victim.process.wait(PATIENCE) == -signal.SIGTERM


def test_without_pidfds_a_signal_never_reaches_a_reused_pid(hwtop, sandbox, on):
    sandbox.start("sleep 600", pid=500)
    prefix = [*sandbox.prefix, "env", *map("=".join, on(KYLIN).items())]
    screen = hwtop.screen("-p", 500, prefix=prefix)
    screen.wait("sleep 600")
    screen.send("k", ENTER)
    screen.wait("Send SIGTERM to 500")
    sandbox.end(500)
    sandbox.start("sleep 601", pid=500)
    screen.wait("sleep 601")
    screen.send(YES)
    screen.wait("was not sent to 500: it has ended")
    assert "601" in sandbox.sh("cat /proc/500/cmdline")


@pytest.mark.parametrize("release", [OLDEST, SECCOMP])
def test_a_recording_is_locked_rotated_and_replayed(hwtop, machine, on, tmp_path, release):
    log, env = tmp_path / "log", on(release)
    options = ["--record", log, "--sysroot", machine.root, "-d", 0.02, "--max-size", "64K"]
    stream = hwtop.stream(*options, env=env)
    second = hwtop.run("-n", 1, "--record", log, env=env)
    assert (second.returncode, second.stderr.decode()) == (
        1,
        f"hwtop: another hwtop is recording to {log}\n",
    )

    def has_rotated():
        machine.process(7, command=os.urandom(7000).hex().encode())
        stream.next()
        return (tmp_path / "log.000001").exists()

    eventually(has_rotated)
    stream.close()
    assert hwtop.sample("--replay", tmp_path / "log.000001", env=env) == stream.first


def test_without_ofd_locks_a_recorder_holds_an_flock(hwtop, on, tmp_path):
    log, env = tmp_path / "log", on(OLDEST)
    hwtop.stream("--record", log, "--tables", "system", env=env)
    assert subprocess.run(["flock", "--shared", "--nonblock", log, "true"]).returncode == 1


def test_a_readers_flock_is_not_taken_for_a_recorder(hwtop, workload, on, tmp_path):
    log = tmp_path / "log"
    workload(f"import fcntl; file = open('{log}', 'w'); fcntl.flock(file, fcntl.LOCK_SH); step()")
    recorded = hwtop.sample("--record", log, "--tables", "system", env=on(OLDEST))
    assert hwtop.sample("--replay", log, "--tables", "system") == recorded


def test_a_bundle_is_written_without_renameat2(hwtop, on, tmp_path):
    result = hwtop.run("--bundle", tmp_path / "job.tar.gz", "--", "true", env=on(OLDEST))
    assert result.returncode == 0, result.stderr
    assert b"job/manifest.txt" in subprocess.check_output(["tar", "tf", tmp_path / "job.tar.gz"])


def test_metrics_are_served(hwtop, on, cleanup):
    exporter = cleanup(Exporter(hwtop, env=on(OLDEST)))
    assert exporter.metrics()("hwtop_system_processes") > 0
    assert exporter.json("/sample")["system"]["kernel"] == OLDEST


def test_an_old_seccomp_filter_hides_no_figure(hwtop, workload, on):
    hwtop.without_iterator()
    pid = workload("").pid  # Other processes come and go, and so do their reasons.
    usual, filtered = (hwtop.sample("-p", pid, env=env)["missing"] for env in ({}, on(SECCOMP)))
    for column in ("read_bytes_per_second", "cpu_wait_percent", "exit_status"):
        assert filtered.get(f"processes.{column}") == usual.get(f"processes.{column}")


def test_memory_details_come_from_smaps(hwtop, workload, on):
    work = workload(f"held = bytearray(os.urandom({MIB})) * 64; step()")
    options = ["-p", work.pid, "--tables", "process_details"]
    new, old = (hwtop.sample(*options, env=env) for env in ({}, on(OLDEST)))
    for column in ("pss_bytes", "private_bytes"):
        assert old["process_details"][0][column] > 64 * MIB
        assert old["process_details"][0][column] == approx(new["process_details"][0][column], 0.05)


def test_shared_memory_comes_from_statm_where_status_lacks_it(hwtop, machine):
    page = os.sysconf("SC_PAGESIZE")
    machine.process(7, rss=100 * page)
    machine.write("proc/7/statm", "900 100 30 1 0 70 0\n")
    [process] = hwtop.sample("--sysroot", machine.root)["processes"]
    assert (process["rss_bytes"], process["shared_bytes"]) == (100 * page, 30 * page)


@pytest.fixture
def old_server(build, cleanup):
    """The files of Linux 3.10, with cgroup version 1."""
    server = cleanup(Server(build))
    server.write("proc/sys/kernel/osrelease", OLDEST + "\n")
    server.memory(MemTotal=16 << 20, MemFree=8 << 20, Cached=4 << 20)
    server.write("proc/vmstat", "pswpin 0\npswpout 0\npgmajfault 0\n")
    server.disks({"sda": {0: 1}}, fields=14)
    server.device("0000:81:00.0", "1002:740f", "amdgpu", kind=0x038000)
    path = "/docker/" + "ab" * 32
    server.cgroup(
        path,
        "memory",
        memory_usage_in_bytes=100 * MIB,
        memory_oom_control="oom_kill_disable 0\nunder_oom 0",
        memory_stat=f"total_cache {70 * MIB}\ntotal_rss {30 * MIB}\n"
        f"total_inactive_file {15 * MIB}\ntotal_active_file {5 * MIB}",
    )
    server.cgroup(path, "cpuset", cpuset_cpus="1")
    server.process(7, cgroup=f"3:memory:{path}\n2:cpuset:{path}\n")
    server.write("proc/7/status", "Uid:\t0\t0\t0\t0\nVmRSS:\t4 kB\nVmSwap:\t0 kB\n")
    return server


NO_PSI = needs("PSI", "4.20") + "; if your distribution has added PSI, boot with psi=1"
ABSENT_FIGURES = {
    "system.memory_available_bytes": needs("the estimate of available memory", "3.14"),
    "system.oom_kills": needs("counting OOM kills", "4.13"),
    "system.io_pressure_percent": NO_PSI,
    "disks.discard_bytes_per_second": needs("counting discards", "4.19"),
    "cgroups.oom_kills": needs("counting OOM kills", "4.13"),
    "cgroups.tasks": needs("the pids controller", "4.3"),
    "cgroups.cpu_pressure_percent": NO_PSI,
    "processes.container_pid": needs("finding a process's pid inside its container", "4.1"),
    "accelerators.pcie_width": needs("reading the PCIe link", "4.13"),
}


def test_a_figure_that_the_kernel_lacks_is_absent_and_names_the_version(hwtop, old_server):
    sample = hwtop.find().sample(*old_server.options)
    assert {name: sample["missing"][name] for name in ABSENT_FIGURES} == ABSENT_FIGURES
    for table, column in (name.split(".") for name in ABSENT_FIGURES):
        found = [sample[table]] if table == "system" else sample[table]
        assert {each[column] for each in found} == {None}, column
    assert sample["system"]["memory_used_bytes"] == 4 << 30
    assert not [finding for finding in sample["findings"] if "memory" in finding["kind"]]


def test_a_cgroups_cache_leaves_out_shared_memory_without_the_shmem_line(hwtop, old_server):
    container = row(hwtop.sample(*old_server.options), "cgroups", runtime="docker")
    assert (container["cache_bytes"], container["memory_bytes"]) == (20 * MIB, 85 * MIB)


def test_a_cgroups_cpu_limit_comes_from_its_cpuset_without_effective_cpus(hwtop, old_server):
    container = row(hwtop.sample(*old_server.options), "cgroups", runtime="docker")
    assert container["cpu_limit_percent"] == 100


def test_the_doctor_names_each_version_and_no_fix_that_cannot_work(hwtop, old_server):
    sources = examine(hwtop, *old_server.options)
    versions = {"available memory": "3.14", "OOM kills": "4.13", "discards": "4.19", "PSI": "4.20"}
    versions |= {"pids in containers": "4.1", "threads by cgroup": "4.3", "PCIe links": "4.13"}
    for source, version in {**versions, "cgroups": "4.5"}.items():
        assert f"needs Linux {version} or later" in sources[source]["cause"]
        assert sources[source]["fix"] is None


def test_rhel_8_is_told_to_switch_on_the_psi_that_it_has(hwtop, machine):
    machine.write("proc/sys/kernel/osrelease", RHEL_8 + "\n")
    assert "psi=1" in examine(hwtop, "--sysroot", machine.root)["PSI"]["fix"]


def test_a_figure_that_a_distribution_has_added_is_shown(hwtop, machine):
    machine.write("proc/sys/kernel/osrelease", "3.10.0-1160.el7.x86_64\n")
    assert hwtop.sample("--sysroot", machine.root)["system"]["memory_available_bytes"] == 12 << 30


def test_temperatures_are_found_in_the_folder_of_the_device(hwtop, machine):
    chip = {"name": "coretemp", "temp1_label": "Physical id 0", "temp1_input": 61000}
    for name, content in chip.items():
        machine.write(f"sys/class/hwmon/hwmon0/device/{name}", f"{content}\n")
    assert hwtop.sample("--sysroot", machine.root)["system"]["cpu_temperature_celsius"] == 61


@pytest.mark.alone  # The containers of other tests add lines.
def test_the_doctor_has_lines_for_old_calls_only_where_they_are_missing(hwtop, on, tracing):
    new, kylin, oldest = (examine(hwtop, env=env) for env in ({}, on(KYLIN), on(OLDEST)))
    assert set(kylin) - set(new) == {"signals"}
    assert kylin["signals"]["status"] == "partly" and "Linux 5.1 " in kylin["signals"]["cause"]
    assert "use Linux 5.15 or later" in kylin["BPF"]["cause"]
    assert oldest["profile"]["cause"] == needs("sampling stacks", "3.16")
    assert oldest["counters by process"]["cause"] == needs("counting the events of a process", "4.13")
    assert "needs Linux 4.1 or later" in oldest["TCP by process"]["cause"]


@pytest.mark.root
def test_sudo_is_not_advised_for_bpf_that_the_kernel_lacks(hwtop, on, tracing):
    tracing.need()
    kylin, rhel = (examine(hwtop, env=on(r), ordinary=True)["BPF"] for r in (KYLIN, RHEL_8))
    assert "Linux 5.15" in kylin["cause"] and kylin["fix"] is None
    assert rhel["fix"].startswith("sudo ")


def test_a_profile_is_refused_with_the_version_that_it_needs(hwtop, on, tracing):
    result = hwtop.run("-b", "--trace", "profile", env=on(OLDEST))
    assert result.returncode == 1 and needs("sampling stacks", "3.16") in result.stderr.decode()


@pytest.mark.root
def test_counters_work_or_name_the_version(hwtop, workload, on):
    pid = workload("").pid
    options = ["--counters", "page-faults,cgroup-switches", "-p", pid, "-d", 0.1]
    for release, counted in ((OLDEST, {"all"}), (KYLIN, {"all", str(pid)})):
        sample = hwtop.stream(*options, env=on(release)).next()
        faults = rows([sample], "counters", event="page-faults")
        targets = {each["target"] for each in faults if each["count"] is not None}
        assert targets & {"all", str(pid)} == counted
        notes = {each["note"] for each in sample["counters"]}
        assert needs("the event cgroup-switches", "5.13") in notes
        assert (needs("counting the events of a process", "4.13") in notes) == (release == OLDEST)


TRANSFER = """
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname())
    peer = server.accept()[0]
    step()
    for _ in range(100):
        client.sendall(b"x" * 10000)
        peer.recv(10000, socket.MSG_WAITALL)
    """


@pytest.mark.alone
def test_tcp_bytes_are_counted_by_their_acknowledgements(hwtop, workload, on):
    work = workload(TRANSFER)
    stream = hwtop.stream("-p", work.pid, "-d", 0.1, env=on("4.18.0"))
    work.go()
    sent = amount(stream.settle(), "processes", "transmit_bytes_per_second", pid=work.pid)
    assert sent == approx(1_000_000, rel=0.2)


def test_tcp_without_byte_counters_is_absent_and_never_zero(hwtop, workload, on):
    sample = hwtop.sample("-p", workload(TRANSFER).pid, env=on(OLDEST))
    assert sample["processes"][0]["transmit_bytes_per_second"] is None
    assert sample["missing"]["processes.transmit_bytes_per_second"] == needs(
        "counting the bytes of each TCP connection", "4.1"
    )


@pytest.mark.alone
def test_links_are_counted_with_the_netlink_of_linux_3_10(hwtop, cgroups, sandbox, workload, on):
    """It lacks RTM_GETSTATS, the peer of a veth, and /proc/thread-self."""
    path = cgroups.make("docker-" + "ab" * 32 + ".scope")
    script = """
        subprocess.run("ip link add tunnel type veth peer name outside netns 1; "
            "ip addr add 10.9.0.2/24 dev tunnel; ip link set tunnel up; "
            "ip neigh add 10.9.0.1 lladdr 02:00:00:00:00:01 dev tunnel", shell=True, check=True)
        step()
        for _ in range(1000):
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"x" * 958, ("10.9.0.1", 9))
        """
    work = workload(script, prefix=[*sandbox.prefix, *cgroups.entering(path), "unshare", "--net"])
    sandbox.sh("ip link set outside up")
    prefix = [*sandbox.prefix, "env", *map("=".join, on(OLDEST).items())]
    stream = hwtop.stream("-d", 0.2, prefix=prefix)
    stream.settle()
    work.go()
    samples = stream.settle()
    received = amount(samples, "interfaces", "receive_bytes_per_second", name="outside")
    sent = amount(samples, "cgroups", "transmit_bytes_per_second", path=path)
    assert (received, sent) == approx((1_000_000, 1_000_000), rel=0.2)


def is_sampled(samples):
    return through(samples, "main;split") >= 10


@pytest.mark.root
@pytest.mark.parametrize("release", [KYLIN, SECCOMP])
def test_an_ordinary_user_gets_symbols_from_a_container_without_openat2(tracing, on, release):
    tracing.need("profile", ordinary=True)
    script = 'mount -t tmpfs t /mnt; cp "$1" /mnt/boxed; shift; exec "$@" /mnt/boxed'
    container = ["unshare", "--mount", "sh", "-ec", script, "sh"]
    work = tracing.cleanup(Traced([*container, tracing.program(), *AS_NOBODY]))
    stream = tracing.stream("profile", "-p", work.pid, env=on(release), ordinary=True)
    stream.gather(lambda: work.do("split", 200), is_sampled)


@pytest.mark.root
@pytest.mark.parametrize("trap", ["symbolic link", "pipe"])
def test_a_containers_jit_map_leads_neither_outside_nor_into_a_pipe(
    tracing, workload, on, tmp_path, trap
):
    (root := tmp_path / "root" / "tmp").mkdir(parents=True)
    loop = {"x86_64": b"\xeb\xfe", "aarch64": b"\x00\x00\x00\x14"}[os.uname().machine]
    work = workload(
        f"""
        import mmap
        code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
        code.write({loop})
        address = ctypes.addressof(ctypes.c_char.from_buffer(code))
        os.chroot("{root.parent}")
        # A thread without Python frames: below those, code that cannot be unwound may be left out.
        thread = ctypes.byref(ctypes.c_ulong())
        ctypes.CDLL(None).pthread_create(thread, None, ctypes.c_void_p(address), None)
        step(f"{{address:x}}")
        """
    )
    jit_map = root / f"perf-{work.pid}.map"
    (tmp_path / "outside").write_text(f"{work.said} 10 from_outside\n")
    os.mkfifo(jit_map) if trap == "pipe" else jit_map.symlink_to(tmp_path / "outside")
    stream = tracing.stream("profile", "-p", work.pid, env=on(KYLIN))
    samples = stream.gather(lambda: None, lambda s: total(s, "profile", "samples") >= 20)
    assert not through(samples, "from_outside")

    jit_map.unlink()
    (root / "inside").write_text(f"{work.said} 10 from_inside\n")
    jit_map.symlink_to("/../tmp/inside")
    stream.gather(lambda: None, lambda samples: through(samples, "from_inside"))


FORKS = """
    ctypes.CDLL(None).prctl(15, b"forking-parent")
    step()
    if not (child := os.fork()):
        step(os.getpid())
        burn(0.6)
        os._exit(0)
    os.wait()
    thread = threading.Thread(target=burn, args=(0.3,))
    thread.start()
    thread.join()
    """


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.alone
def test_a_new_child_is_sampled_once_and_only_if_it_is_in_the_scope(tracing, workload, on, by_name):
    """Without inherit_thread, the child inherits the events of its parent."""
    work = workload(FORKS)
    scope = ["--name", "forking-parent"] if by_name else ["-p", work.pid]
    stream = tracing.stream("profile", *scope, env=on(KYLIN))
    child = int(work.go())
    stream.settle()
    work.go()
    # The parent's samples are the last, and can be late while its symbols are being read.
    of_parent = lambda samples: total(samples, "profile", "samples", pid=work.pid)
    samples = stream.gather(lambda: None, lambda samples: of_parent(samples) > 20)
    assert total(samples, "profile", "samples", pid=child) == approx(60 * by_name, rel=0.35)
    assert of_parent(samples) == approx(30, rel=0.35)


def test_a_commands_profile_has_its_children(tracing, hwtop, on, tmp_path):
    command = ["sh", "-c", f"echo split 300 | {tracing.program()} >/dev/null"]
    options = ["-d", 0.1, "--trace", "profile", "--record", tmp_path / "log"]
    assert hwtop.run(*options, "--", *command, env=on(KYLIN)).returncode == 0
    options = ["--format", "json", "--trace", "profile", "--replay", tmp_path / "log"]
    replayed = hwtop.run(*options).stdout
    assert is_sampled([json.loads(line) for line in replayed.splitlines()])


SPINNING = [sys.executable, "-c", "print('ready', flush=True)\nwhile True: pass"]


@pytest.mark.parametrize("release", [OLDEST, RHEL_8, SECCOMP])
def test_a_running_thread_has_its_stack(tracing, hwtop, on, release):
    work = tracing.cleanup(Traced(SPINNING))

    def is_whole():
        [thread] = read_stacks(hwtop, "-p", work.pid, env=on(release))
        return python_frames(thread) == [("<module>", "<string>", 2)] and not thread["note"]

    eventually(is_whole)


def test_python_frames_in_a_container_name_the_version(tracing, hwtop, sandbox, on):
    parent = tracing.cleanup(Traced([*sandbox.prefix, *SPINNING])).pid
    [pid] = children(parent)
    [thread] = read_stacks(hwtop, "-p", pid, env=on(OLDEST))
    assert needs("reading Python frames in a container", "4.1") in thread["note"]
    assert (python_frames(thread), thread["holds_gil"]) == ([], None)
    eventually(lambda: python_frames(read_stacks(hwtop, "-p", pid, env=on(RHEL_8))[0]))


def test_python_frames_in_a_profile_name_the_version(tracing, on):
    work = tracing.cleanup(Traced(SPINNING))
    stream = tracing.stream("profile", "-p", work.pid, env=on("3.16.0"))
    sample = stream.until(lambda sample: sample["traces"][0]["note"] and sample["profile"])
    assert "needs Linux 4.1 or later" in sample["traces"][0]["note"]
    assert not any("<string>" in row["stack"] for row in sample["profile"])


def test_the_share_of_dropped_python_frames_is_shown(tracing, hwtop, on):
    """This kernel makes the share certain: hwtop drops them all."""
    options = "--trace", "profile", "-p", tracing.cleanup(Traced(SPINNING)).pid
    hwtop.screen(*options, env=on("3.16.0")).wait(r"Python frames dropped 100(\.0)?%")
    result = hwtop.run(*options, "--format", "folded", "-n", 1, "-d", 0.5, env=on("3.16.0"))
    assert "100.0% of the Python stacks have only native frames" in result.stderr.decode()
