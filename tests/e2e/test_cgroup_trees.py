"""Cgroup layouts and runtimes that cannot run here, on made-up machines."""

import json
import os
import signal
import socket
import tempfile
import threading

import pytest
from pytest import approx

from support.machine import UPTIME, Machine
from support.program import amount, row
from support.terminal import DOWN, ENTER, ESCAPE
from test_doctor import examine

ID, OTHER_ID = "3f9c2a1b7d44" + "0" * 52, "3f9e" + "1" * 60
MIB = 1 << 20
DAEMONS = ["docker", "podman", "containerd", "cri-o"]
POD = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_34.slice"
ROOTLESS = "/user.slice/user-1000.slice/user@1000.service/user.slice"
TASKS = "containerd/io.containerd.runtime.v2.task"


def docker_config(name, **labels):
    config = {"Image": "trainer:2.8", "Labels": labels, "Env": ["TOKEN=secret"], "Name": "wrong"}
    return json.dumps({"Name": f"/{name}", "Image": "sha256:abc", "Config": config})


def store(name):
    metadata = json.dumps({"image-name": "trainer:2.8", "name": "before-rename"})
    return json.dumps(
        [{"id": OTHER_ID, "names": ["x"]}, {"id": ID, "names": [name], "metadata": metadata}]
    )


def bundle(**notes):
    return json.dumps(
        {"annotations": {f"io.kubernetes.cri.{k.replace('_', '-')}": v for k, v in notes.items()}}
    )


IN_POD = dict(container="app", pod="web-0", namespace="shop")
CRI = bundle(
    container_name="app", sandbox_name="web-0", sandbox_namespace="shop", image_name="trainer:2.8"
)
LABELS = {
    f"io.kubernetes.{k}": v
    for k, v in {"container.name": "app", "pod.name": "web-0", "pod.namespace": "shop"}.items()
}
DOCKER = dict(container="train", runtime="docker", image="trainer:2.8", container_id=ID)
PODMAN = {**DOCKER, "runtime": "podman"}
CONFIG = f"containers/{ID}/config.v2.json"

# The cgroup, the runtime's files, and what must come of them.
LAYOUTS = {
    "docker, systemd": (
        f"/system.slice/docker-{ID}.scope",
        {f"var/lib/docker/{CONFIG}": docker_config("train")},
        DOCKER,
    ),
    "docker, cgroupfs": (
        f"/docker/{ID}",
        {f"var/lib/docker/{CONFIG}": docker_config("train")},
        DOCKER,
    ),
    "docker, data-root": (
        f"/docker/{ID}",
        {
            "etc/docker/daemon.json": '{"data-root": "/big/d"}',
            f"big/d/{CONFIG}": docker_config("train"),
        },
        DOCKER,
    ),
    "docker, on another disk": (
        f"/custom/{ID}",
        {
            "proc/7/mountinfo": f"9 8 8:2 /sub/d/containers/{ID}/hostname /etc/hostname rw - xfs /dev/b rw\n",
            "proc/1/mountinfo": "2 1 8:2 /sub /big rw - xfs /dev/b rw\n",
            f"big/d/{CONFIG}": docker_config("train"),
        },
        DOCKER,
    ),
    "docker, rootless": (
        f"{ROOTLESS}/docker-{ID}.scope",
        {f"home/ada/.local/share/docker/{CONFIG}": docker_config("train")},
        DOCKER,
    ),
    "docker, kubernetes": (
        f"{POD}/docker-{ID}.scope",
        {f"var/lib/docker/{CONFIG}": docker_config("k8s_app_x", **LABELS)},
        IN_POD,
    ),
    "podman, in a pod": (
        f"/libpod_parent/{OTHER_ID}/libpod-{ID}",
        {"var/lib/containers/storage/overlay-containers/containers.json": store("train")},
        PODMAN,
    ),
    "podman, rootless and volatile": (
        f"{ROOTLESS}/libpod-{ID}.scope",
        {
            "home/ada/.local/share/containers/storage/overlay-containers/volatile-containers.json": store(
                "train"
            )
        },
        PODMAN,
    ),
    "cri-o": (
        f"{POD}/crio-{ID}.scope",
        {
            "var/lib/containers/storage/overlay-containers/containers.json": store(
                "k8s_app_web-0_shop_12-34_0"
            )
        },
        {**IN_POD, "runtime": "cri-o", "image": "trainer:2.8"},
    ),
    "containerd": (
        f"{POD}/cri-containerd-{ID}.scope",
        {f"run/{TASKS}/k8s.io/{ID}/config.json": CRI},
        {**IN_POD, "runtime": "containerd", "image": "trainer:2.8"},
    ),
    "k3s, cgroupfs": (
        f"/kubepods/burstable/pod12/{ID}",
        {f"run/k3s/{TASKS}/k8s.io/{ID}/config.json": CRI},
        IN_POD,
    ),
    **{
        name: (
            f"/kubepods/burstable/pod12/{leaf}",
            {f"{state}/{TASKS}/k8s.io/{ID}/config.json": CRI},
            {**IN_POD, "runtime": "containerd", "image": "trainer:2.8"},
        )
        for name, state, leaf in [
            ("k0s", "run/k0s", ID),
            ("microk8s", "var/snap/microk8s/common/run", ID),
            ("canonical k8s", "var/snap/k8s/common/run", ID),
            ("kata", "run", f"kata_{ID}"),
        ]
    },
    "proxmox, lxc": ("/lxc/101", {}, dict(container="101", runtime="lxc")),
    "proxmox": (
        "/qemu.slice/100.scope",
        {"proc/7/cmdline": "/usr/bin/kvm\0-id\0" "100\0-name\0web,debug-threads=on\0-smp\0"},
        dict(container="web", container_id="100", runtime="proxmox"),
    ),
    "proxmox, no name": ("/qemu.slice/100.scope", {}, dict(container="100", runtime="proxmox")),
    "firecracker": ("/firecracker/vm1", {}, dict(container="vm1", runtime="firecracker")),
    "vmspawn": (
        "/machine.slice/systemd-vmspawn@vm1.service",
        {},
        dict(container="vm1", runtime="vmspawn"),
    ),
    "cloud hypervisor": (
        "/machine.slice/machine-ch\\x2d1\\x2dvm1.scope",
        {},
        dict(container="1-vm1", runtime="libvirt"),
    ),
    "crun": ("/system.slice/crun-web.scope", {}, dict(container="web", runtime="crun")),
    "slurm 26, with its step daemon": (
        "/system.slice/node1_slurmstepd.scope/sEKNKTV3WPV500",
        {"proc/7/cmdline": "slurmstepd: [4211.batch]\0\0\0"},
        dict(container="job_4211", container_id="sEKNKTV3WPV500", runtime="slurm"),
    ),
    "mismatched drivers": (
        f"/system.slice/x.slice:cri-containerd:{ID}",
        {f"run/{TASKS}/k8s.io/{ID}/config.json": CRI},
        IN_POD,
    ),
    "a pod's sandbox": (
        f"{POD}/cri-containerd-{ID}.scope",
        {
            f"run/{TASKS}/k8s.io/{ID}/config.json": bundle(
                container_type="sandbox", sandbox_name="web-0"
            )
        },
        dict(container="pause", pod="web-0"),
    ),
    "any kubelet": (
        f"/kubepods/pod12/{ID}",
        {f"var/log/containers/web-0_shop_app-{ID}.log": ""},
        IN_POD,
    ),
    "nerdctl": (
        f"/builds/{ID}",
        {f"run/{TASKS}/builds/{ID}/config.json": '{"annotations": {"nerdctl/name": "train"}}'},
        dict(container="train", runtime="containerd"),
    ),
    "lxc": ("/lxc.payload.web", {}, dict(container="web", runtime="lxc")),
    "old lxc": ("/lxc/web", {}, dict(container="web", runtime="lxc")),
    "nspawn": (
        "/machine.slice/systemd-nspawn@web.service",
        {},
        dict(container="web", runtime="nspawn"),
    ),
    "machinectl": (
        "/machine.slice/machine-my\\x2dweb.scope",
        {},
        dict(container="my-web", runtime="nspawn"),
    ),
    "libvirt": (
        "/machine.slice/machine-qemu\\x2d1\\x2dvm1.scope",
        {},
        dict(container="1-vm1", runtime="libvirt"),
    ),
    "apptainer": (
        "/system.slice/apptainer-4242.scope",
        {},
        dict(container="4242", runtime="apptainer"),
    ),
    "slurm 2": (
        "/system.slice/slurmstepd.scope/job_123",
        {},
        dict(container="job_123", runtime="slurm"),
    ),
    "slurm 1": ("/slurm/uid_1000/job_123", {}, dict(container="job_123", runtime="slurm")),
    "slurm 26": (
        "/system.slice/slurmstepd.scope/sEKNKTV3WPV500",
        {},
        dict(container="sEKNKTV3WPV500"),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_names(hwtop, machine, layout):
    path, files, expected = LAYOUTS[layout]
    machine.write("etc/passwd", "ada:x:1000:1000::/home/ada:/bin/sh\n")
    machine.container(7, path)
    machine.container(8, f"{path}/nested/init.scope")
    for name, content in files.items():
        machine.write(name, content)
    text = hwtop.print("--sysroot", machine.root, "--format", "json")
    sample = json.loads(text)
    [container] = [cgroup for cgroup in sample["cgroups"] if cgroup["container"]]
    assert container == {**container, "path": path, **expected}
    assert [(p["container"], p["container_pid"]) for p in sample["processes"]] == [
        (expected["container"], 1)
    ] * 2
    assert "secret" not in text and "only its id" not in text


@pytest.mark.parametrize(
    "path",
    [
        f"/machine.slice/libpod-conmon-{ID}.scope",
        f"{POD}/crio-conmon-{ID}.scope",
        "/lxc.monitor.web",
        "/system.slice/docker.service",
        "/system.slice/slurmstepd.scope/system",
        "/system.slice/slurmstepd.scope/slurmd",
        "/qemu.slice/helper.scope",
        f"/kata_overhead/{ID}",
        f"/system.slice/docker-{ID[:40]}.scope",
        "/ci/job_123",
    ],
)
def test_what_is_not_a_container(hwtop, machine, path):
    machine.cgroup(path)
    machine.process(7, cgroup=f"0::{path}\n")
    process = hwtop.sample("--sysroot", machine.root)["processes"][0]
    assert (process["container"], process["cgroup"]) == (None, path)


def test_the_shim_leads_to_any_state_folder(hwtop, machine):
    tasks = f"opt/own/{TASKS}/k8s.io"
    machine.process(6, "containerd-shim")
    (machine.root / "proc/6/cwd").symlink_to(f"/{tasks}/{OTHER_ID}")
    machine.container(7, f"{POD}/cri-containerd-{ID}.scope", ppid=6)
    machine.write(f"{tasks}/{ID}/config.json", CRI)
    sample = hwtop.sample("--sysroot", machine.root)
    assert row(sample, "cgroups", **IN_POD)["image"] == "trainer:2.8"


@pytest.mark.parametrize("repeated_above", [True, False])
def test_crun_sets_limits_and_is_throttled_in_a_child(hwtop, machine, repeated_above):
    scope = f"/machine.slice/libpod-{ID}.scope"
    stat = "usage_usec 1\nnr_periods {}\nnr_throttled {}\nthrottled_usec {}".format
    limits = dict(cpu_max="50000 100000", memory_max=64 * MIB, pids_max=30)
    machine.container(7, f"{scope}/container")
    machine.cgroup(scope, cpu_stat=stat(900, 800, 9 * 10**7), **(limits if repeated_above else {}))
    machine.cgroup(f"{scope}/container", cpu_stat=stat(0, 0, 0), **limits)
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "cgroups")
    machine.cgroup(f"{scope}/container", cpu_stat=stat(10, 9, 400_000))
    sample = stream.until(lambda sample: row(sample, "cgroups", path=scope)["throttled_percent"])
    names = "throttled_percent cpu_limit_percent memory_limit_bytes task_limit".split()
    assert [row(sample, "cgroups", path=scope)[name] for name in names] == [90, 50, 64 * MIB, 30]


def test_a_pod_with_the_same_quota_throttles_its_container(hwtop, machine):
    path = f"{POD}/cri-containerd-{ID}.scope"
    stat = "usage_usec 1\nnr_periods {}\nnr_throttled {}\nthrottled_usec 0".format
    machine.container(7, path)
    for cgroup in POD, path:
        machine.cgroup(cgroup, cpu_max="50000 100000", cpu_stat=stat(0, 0))
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "cgroups")
    machine.cgroup(POD, cpu_stat=stat(10, 7))
    stream.until(lambda sample: row(sample, "cgroups", path=path)["throttled_percent"] == 70)


def test_the_innermost_container_owns_a_process(hwtop, machine):
    machine.container(7, "/lxc.payload.outer")
    machine.container(8, f"/lxc.payload.outer/docker/{ID}")
    sample = hwtop.sample("--sysroot", machine.root, "--container", "outer")
    assert [process["container"] for process in sample["processes"]] == ["outer", ID[:12]]


@pytest.mark.parametrize(
    "fault", ["half-written", "huge", "deep", "wrong types", "a pipe", "a folder"]
)
def test_a_bad_metadata_file_loses_only_that_name(hwtop, machine, fault):
    for pid, identity in ((7, ID), (8, OTHER_ID)):
        machine.container(pid, f"/docker/{identity}")
        machine.write(
            f"var/lib/docker/containers/{identity}/config.v2.json", docker_config(f"job{pid}")
        )
    bad = f"var/lib/docker/{CONFIG}"
    contents = {
        "half-written": docker_config("x")[:30],
        "deep": "[" * 10**5,
        "wrong types": '{"Name": 5, "Config": []}',
    }
    machine.write(bad, contents.get(fault, ""))
    if fault == "huge":
        with open(machine.root / bad, "wb") as file:
            file.truncate(1 << 40)
    elif fault == "a pipe":
        machine.hang(bad)
    elif fault == "a folder":
        machine.remove(bad)
        (machine.root / bad).mkdir()
    stream = hwtop.stream("--sysroot", machine.root)
    assert [process["container"] for process in stream.first["processes"]] == [ID[:12], "job8"]
    assert f"{ID[:12]} has only its id" in stream.first["missing"]["cgroups.container"]

    machine.remove(bad)
    machine.write(bad, docker_config("mended"))
    stream.until(lambda sample: sample["processes"][0]["container"] == "mended")


@pytest.fixture
def engine(machine, cleanup, monkeypatch):
    """A stand-in for Docker's socket. It answers each request with what `reply` returns for it."""
    (machine.root / "run").mkdir()
    monkeypatch.chdir(machine.root.parent)
    server = cleanup(socket.socket(socket.AF_UNIX))
    server.bind("machine/run/docker.sock")
    server.listen()

    def serve(reply):
        with server.accept()[0] as first:
            first.sendall(reply(first.recv(4096)))
        with server.accept()[0] as second:
            second.sendall(reply(second.recv(4096)))

    return lambda reply: threading.Thread(target=serve, args=(reply,), daemon=True).start()


def test_a_socket_that_requires_its_own_api_version(hwtop, machine, engine):
    listing = json.dumps([{"Id": ID, "Names": ["/train"], "Image": "trainer:2.8"}]).encode()
    refusal = b"HTTP/1.0 400 Bad Request\r\nApi-Version: 1.52\r\n\r\n{}"
    engine(
        lambda request: b"HTTP/1.0 200 OK\r\n\r\n" + listing if b"/v1.52/" in request else refusal
    )
    machine.container(7, f"/docker/{ID}")
    stream = hwtop.stream("--sysroot", "machine")
    stream.until(lambda sample: row(sample, "cgroups", container="train", image="trainer:2.8"))


def test_a_socket_that_never_answers_loses_only_its_names(hwtop, machine, engine):
    machine.container(8, "/lxc.payload.fine")
    for pid in range(10, 60):
        machine.container(pid, f"/docker/{pid:02}{ID[2:]}")
    stream = hwtop.stream("--sysroot", "machine", "--tables", "cgroups")
    *_, sample = samples = stream.take(3)
    assert row(sample, "cgroups", container="fine") and row(
        sample, "cgroups", container=f"10{ID[2:12]}"
    )
    assert "docker.sock: it does not answer" in sample["missing"]["cgroups.container"]
    assert min(each["interval_seconds"] for each in samples) < 1


@pytest.mark.parametrize(
    "mounts, status, cause",
    [
        (["memory"], "partly", "cgroup version 1 has no pressure figures"),
        (["memory", "blkio", "unified"], "partly", "hybrid: "),
        (["systemd", "unified"], "works", "version 2"),
    ],
)
def test_the_doctor_gives_version_1_the_boot_option(hwtop, machine, mounts, status, cause):
    for mount in mounts:
        machine.write(f"sys/fs/cgroup/{mount}/cgroup.procs", "")
    found = examine(hwtop, "--sysroot", machine.root)["cgroups"]
    assert found["status"] == status and found["cause"].startswith(cause)
    assert ("systemd.unified_cgroup_hierarchy=1" in (found["fix"] or "")) == (status == "partly")


@pytest.mark.parametrize(
    "runtime, place",
    [
        ("docker", "run/docker.sock"),
        ("docker", "var/lib/docker/engine-id"),
        ("podman", "run/podman/podman.sock"),
        ("containerd", "run/containerd/containerd.sock"),
        ("cri-o", "run/crio/crio.sock"),
    ],
)
def test_the_doctor_finds_an_installed_runtime(hwtop, machine, runtime, place):
    machine.write(place, "")
    sources = examine(hwtop, "--sysroot", machine.root)
    installed = [name for name in DAEMONS if sources[name]["status"] != "absent"]
    assert installed == [runtime] and sources[runtime]["status"] == "works"


@pytest.fixture
def public_machine():
    """A made-up machine that an ordinary user can read too."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Machine(folder)


@pytest.mark.root
def test_the_doctor_tells_an_ordinary_user_what_names_need(hwtop, public_machine):
    machine = public_machine
    machine.write(f"var/lib/docker/{CONFIG}", docker_config("train"))
    (machine.root / "var/lib/docker").chmod(0o700)
    for cause in ("no container is running", "1 of 1 containers lack a name"):
        docker = examine(hwtop, "--sysroot", machine.root, ordinary=True)["docker"]
        assert (docker["status"], docker["fix"]) == ("partly", f"sudo {hwtop.binary}")
        assert docker["cause"].startswith(cause)
        assert docker["cause"].endswith("need root, or membership of the docker group")
        machine.container(7, f"/docker/{ID}")
    assert examine(hwtop, "--sysroot", machine.root)["docker"]["cause"] == "1 container, by name"


def test_the_processes_reason_follows_a_change_of_cause(hwtop, machine):
    machine.container(7, f"/docker/{ID}")
    stream = hwtop.stream("--sysroot", machine.root)
    assert "lists this id" in stream.first["missing"]["processes.container"]
    machine.write(f"var/lib/docker/{CONFIG}", "{")
    stream.until(lambda sample: "incomplete" in sample["missing"]["processes.container"])


@pytest.mark.alone
def test_version_2_figures(hwtop, machine):
    machine.cpus({cpu: {} for cpu in range(16)})
    machine.cgroup("/a", cpu_max="800000 100000", memory_max=512 * MIB, pids_max="max")
    machine.cgroup(
        "/a/odd:name", cpu_max="max 100000", memory_max="max", pids_max=99, pids_current=3
    )
    machine.write("sys/fs/cgroup/a/odd:name/cpuset.cpus.effective", "0-2,8\n")
    machine.write("sys/fs/cgroup/a/odd:name/memory.swap.current", "4096\n")
    machine.write("sys/fs/cgroup/a/odd:name/io.pressure", "\0rubbish")
    machine.write("sys/block/sda/device/state", "")
    machine.write("proc/diskstats", " 8 0 sda" + " 1" * 11 + "\n 253 0 dm-0" + " 1" * 11 + "\n")
    machine.process(7, cgroup="0::/a/odd:name\n")

    def counters(step):
        machine.cgroup(
            "/a", cpu_stat=f"usage_usec 0\nnr_periods {step * 10}\nnr_throttled {step * 4}"
        )
        machine.cgroup(
            "/a/odd:name",
            memory_current=100 * MIB,
            memory_stat=f"anon {30 * MIB}\nfile {70 * MIB}\nshmem {10 * MIB}\ninactive_file {40 * MIB}",
            io_stat=f"8:0 rbytes={step * MIB} wbytes=0\n253:0 rbytes={step * MIB} wbytes=0",
            cpu_pressure=f"some avg10=0.00 total={step * 50_000}",
            cpu_stat=f"usage_usec {step * 200_000}\nnr_periods 0\nnr_throttled 0",
        )

    counters(0)
    stream = hwtop.stream("--sysroot", machine.root, "--cgroup", "odd:name")
    counters(1)
    samples = stream.settle()
    totals = {"cpu_percent": 20, "read_bytes_per_second": MIB, "cpu_pressure_percent": 5}
    assert {name: amount(samples, "cgroups", name) for name in totals} == approx(totals, rel=0.1)
    assert max(sample["cgroups"][0]["throttled_percent"] for sample in samples) == 40
    [ours] = samples[-1]["cgroups"]
    assert ours == {
        **ours,
        "cpu_limit_percent": 400,
        "memory_limit_bytes": 512 * MIB,
        "memory_bytes": 60 * MIB,
        "cache_bytes": 60 * MIB,
        "swap_bytes": 4096,
        "tasks": 3,
        "task_limit": 99,
        "io_pressure_percent": None,
    }
    assert samples[-1]["processes"][0]["cgroup"] == "/a/odd:name"


def test_version_1_shows_an_exiting_process_in_the_root_and_hwtop_does_not(hwtop, machine):
    path, root, exiting = f"/docker/{ID}", "4:memory:/\n0::/\n", 0x4  # PF_EXITING
    machine.cgroup(path, "memory", memory_usage_in_bytes=MIB)
    for pid in 7, 8, 9:
        machine.process(pid, start=UPTIME * 100, cgroup=f"4:memory:{path}\n0::/\n")
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "processes,cgroups")
    stream.process.send_signal(signal.SIGSTOP)
    machine.process(8, start=UPTIME * 100, ticks=1, cgroup=root, flags=exiting)
    machine.process(9, start=UPTIME * 100, ticks=1, cgroup=root)  # This one has really moved.
    machine.process(10, ppid=7, state="Z", cgroup=root, flags=exiting)
    machine.process(11, ppid=7)
    machine.remove("proc/11/cgroup")  # This one ends between two reads.
    stream.process.send_signal(signal.SIGCONT)
    cgroups = {process["pid"]: process["cgroup"] for process in stream.settle()[-1]["processes"]}
    assert cgroups == {7: path, 8: path, 9: "/", 10: path, 11: path}


@pytest.mark.alone
def test_version_1_with_mixed_lines_and_joined_controllers(hwtop, machine):
    path = f"/docker/{ID}"
    machine.cgroup(
        path, "cpu,cpuacct", cpuacct_usage=0, cpu_cfs_quota_us=-1, cpu_cfs_period_us=100000
    )
    machine.cgroup("/docker", "cpu,cpuacct", cpu_cfs_quota_us=25000, cpu_cfs_period_us=50000)
    machine.cgroup(
        path,
        "memory",
        memory_usage_in_bytes=22011904,
        memory_stat="inactive_file 1\ntotal_inactive_file 21377024",
        memory_limit_in_bytes=9223372036854710272,
        memory_oom_control="oom_kill_disable 0\noom_kill 2",
    )
    machine.write(
        f"sys/fs/cgroup/blkio{path}/blkio.throttle.io_service_bytes_recursive", "Total 0\n"
    )
    lines = f"nonsense\n9:name=systemd:/x.service\n4:memory:{path}\n3:blkio:{path}\n2:cpu,cpuacct:{path}\n0::/\n"
    machine.process(7, cgroup=lines)
    stream = hwtop.stream("--sysroot", machine.root, "--cgroup", f"/sys/fs/cgroup/memory{path}/")
    machine.process(7, cgroup=lines, written=MIB)
    samples = stream.settle()
    assert amount(samples, "cgroups", "write_bytes_per_second") == approx(MIB, rel=0.1)
    [ours] = samples[-1]["cgroups"]
    assert ours == {
        **ours,
        "memory_bytes": 634880,
        "memory_limit_bytes": None,
        "cpu_limit_percent": 50,
        "oom_kills": 2,
    }
    assert "version 1" in samples[-1]["missing"]["cgroups.cpu_pressure_percent"]
    assert samples[-1]["processes"][0]["cgroup"] == path


@pytest.fixture
def server(machine):
    for pid, identity, name in ((10, ID, "train-7b"), (20, OTHER_ID, "vllm")):
        path = f"/system.slice/docker-{identity}.scope"
        machine.container(pid, path, name=f"in-{name}")
        machine.cgroup(path, cpu_max="400000 100000", memory_max=64 * MIB, memory_current=58 * MIB)
        machine.write(f"var/lib/docker/containers/{identity}/config.v2.json", docker_config(name))
    machine.container(30, f"{POD}/cri-containerd-{'a' * 64}.scope")
    machine.write(f"run/{TASKS}/k8s.io/{'a' * 64}/config.json", CRI)
    for pid, path in (
        (40, "/system.slice/nginx.service"),
        (50, "/system.slice/nginx.service2"),
        (60, "/"),
    ):
        machine.cgroup(path)
        machine.process(pid, cgroup=f"0::{path}\n")
    return ("--sysroot", machine.root)


@pytest.mark.parametrize(
    "arguments, pids",
    [
        ("--container train-7b", [10]),
        ("--container 3f9c", [10]),
        ("--container train* --container vllm", [10, 20]),
        ("--container web-0", [30]),
        ("--container shop/web-0", [30]),
        ("--container shop/*/app", [30]),
        ("--cgroup /system.slice/nginx.service", [40]),
        ("--cgroup /sys/fs/cgroup/system.slice/nginx.service/", [40]),
        ("--cgroup system.slice//nginx.service", [40]),
        ("--cgroup nginx.service --container vllm", [20, 40]),
        ("--cgroup nginx", [40]),
        ("--cgroup system.slice -p 10,60", [10]),
        ("--cgroup /sys/fs/cgroup", [10, 20, 30, 40, 50, 60]),
    ],
)
def test_filters(hwtop, server, arguments, pids):
    lines = hwtop.print(
        *server, "--format", "csv", "--columns", "pid", *arguments.split()
    ).splitlines()
    assert [int(line.split(",")[1]) for line in lines[1:]] == pids


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--container trian-7b", "no container matches 'trian-7b'; the most similar names are train-7b, "),
        ("--cgroup /system", "no cgroup matches '/system'; the most similar names are /system.slice, "),
        ("--container 3f9", "'3f9' is an id prefix of 2 containers"),
    ],
)
def test_a_filter_that_matches_nothing_exits_1(hwtop, server, arguments, message):
    result = hwtop.run(*server, "-d", 0.05, *arguments.split())
    assert (result.returncode, result.stdout) == (1, b"") and message in result.stderr.decode()


def test_a_name_is_not_matched_by_its_start(hwtop, machine):
    machine.container(7, "/slurm/uid_1/job_1234")
    result = hwtop.run("--sysroot", machine.root, "-d", 0.05, "--container", "job_12")
    assert result.returncode == 1 and b"the most similar names are job_1234" in result.stderr


def test_text_for_a_container_has_its_figures_and_not_the_machines(hwtop, server):
    text = hwtop.print(*server, "--container", "vllm")
    assert "MEM-MAX" in text and "in-vllm" in text and "LOAD1" not in text


def test_version_1_keeps_the_oom_kills_of_a_removed_child(hwtop, machine):
    machine.cgroup("/team", "memory", memory_oom_control="oom_kill 0")
    machine.cgroup("/team/job", "memory", memory_oom_control="oom_kill 2")
    stream = hwtop.stream("--sysroot", machine.root, "--cgroup", "/team")
    machine.remove("sys/fs/cgroup/memory/team/job")
    stream.settle()
    machine.cgroup("/team", "memory", memory_oom_control="oom_kill 1")
    sample = stream.until(lambda sample: sample["events"])
    assert (sample["events"][0]["subject"], sample["cgroups"][0]["oom_kills"]) == ("/team", 3)


def test_the_screen_waits_for_a_container_to_start(hwtop, machine, server):
    screen = hwtop.screen(*server, "--container", "late")
    screen.wait("Waiting: no container matches 'late'; the most similar names are")
    machine.container(70, "/lxc.payload.late")
    screen.wait("container late started")
    screen.wait_until(lambda: screen.pids() == [70])
    assert "Waiting" not in screen.text


def test_enter_narrows_every_tab_and_esc_comes_back(hwtop, server):
    screen = hwtop.screen(*server, size=(100, 30))
    screen.wait(r"10 +root +train-7b")
    screen.send("3", "/", "train-7b", ENTER)
    screen.wait(r"train-7b +root +running +·+ +0 of 4 +- +■+·* 58\.0M/64M")
    screen.send(ENTER)
    screen.wait("Containers › train-7b .*docker 3f9c2a1b7d44 +image trainer:2.8")
    screen.wait("CPU 0 of 4 CPUs .*Memory 58.0M of 64.0M")
    for tab in "1256":
        screen.send(tab)
        screen.wait_until(lambda: screen.pids() == [10])
    screen.wait("Interfaces 0 of the whole machine")
    screen.send(ESCAPE)
    screen.wait("Containers 3")
    screen.send("t")
    screen.wait("system.slice")
    screen.wait("─nginx.service ")


def test_keys_go_from_a_process_to_its_container(hwtop, server):
    screen = hwtop.screen(*server)
    screen.wait(r"(?s)10 +root +train-7b.*20 +root +vllm.*30 +root +\S*app")
    screen.send(DOWN, "C")
    screen.wait("Overview › vllm")
    screen.wait_until(lambda: screen.pids() == [20])
    screen.send("c", DOWN, ENTER)
    screen.wait_until(lambda: screen.pids() == [30])
    screen.send(ESCAPE)
    screen.wait_until(lambda: len(screen.pids()) == 6)
