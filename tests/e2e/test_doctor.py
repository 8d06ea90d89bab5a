"""--doctor, on this machine and on made-up ones that lack things."""

import json
import os
import re
import shutil

import pytest

from support.accelerators import Server
from support.program import eventually

HOST_PID_NAMESPACE = "pid:[4026531836]"
RUNTIMES = ["docker", "podman", "containerd", "cri-o"]


def without(*capabilities):
    """A prefix that runs a command as root, but without these capabilities."""
    return ["setpriv", "--bounding-set", ",".join(f"-{name}" for name in capabilities)]


def examine(hwtop, *options, **how):
    result = hwtop.run("--doctor", "--format", "json", *options, **how)
    assert (result.returncode, result.stderr) == (0, b"")
    return {source["source"]: source for source in json.loads(result.stdout)["sources"]}


@pytest.mark.alone  # The containers of other tests add lines.
def test_every_source_has_a_line_with_the_back_ends_reason(hwtop):
    sources, missing = examine(hwtop), hwtop.sample()["missing"]
    expected = ["other users' processes", "I/O counters", "delay accounting", "PSI", "cgroups"]
    assert set(sources) >= {*expected, *RUNTIMES, "PMU", "BPF"}
    assert missing.get("system.ipc", "") in sources["PMU"]["cause"]
    text = hwtop.run("--doctor").stdout.decode()
    for name, source in sources.items():
        assert re.search(rf"^{re.escape(name)} +(works|partly|not|absent) +\w", text, re.MULTILINE)
        assert source["status"] in ("partly", "not") or source["fix"] is None


@pytest.mark.root
def test_an_ordinary_user_is_told_what_root_would_add(hwtop):
    counters = examine(hwtop, ordinary=True)["I/O counters"]
    assert (counters["status"], counters["fix"]) == ("partly", f"sudo {hwtop.binary}")
    assert "needs root" in counters["cause"]


@pytest.mark.root
def test_an_ordinary_user_on_the_host_is_told_sudo_and_never_docker(hwtop):
    if os.readlink("/proc/self/ns/pid") != HOST_PID_NAMESPACE:
        pytest.skip("needs the host's pid namespace")
    as_root, as_user = examine(hwtop), examine(hwtop, ordinary=True)
    # The containers and mounts of other tests come and go between the two runs, and so do their lines.
    there = [name for name in as_user if name in as_root and name not in RUNTIMES]
    there = [name for name in there if as_user[name]["status"] != "absent"]
    lost = [name for name in there if as_root[name]["status"] == "works" != as_user[name]["status"]]
    assert lost
    for name in lost:
        assert (as_user[name]["fix"] or "").startswith("sudo "), as_user[name]
    for source in as_user.values():
        assert "docker run" not in (source["fix"] or ""), source


@pytest.mark.root
def test_root_is_never_told_to_run_hwtop_with_sudo(hwtop, machine, sandbox):
    machine.process(1, "init")
    runs = [
        examine(hwtop),
        examine(hwtop, "--sysroot", "/"),
        examine(hwtop, "--sysroot", machine.root),
        examine(hwtop, prefix=sandbox.prefix),
        examine(hwtop, prefix=without("net_admin", "sys_admin")),
    ]
    for sources in runs:
        for source in sources.values():
            assert not re.match(r"sudo \S*hwtop", source["fix"] or ""), source


def test_no_command_gives_a_sysroot_what_only_a_running_kernel_has(hwtop, machine):
    machine.process(1, "init")
    sources = examine(hwtop, "--sysroot", machine.root)
    for name in "exit records", "TCP by process":
        assert (sources[name]["status"], sources[name]["fix"]) == ("not", None)
        assert "--sysroot" in sources[name]["cause"]


def test_in_a_container_exit_records_need_the_hosts_namespaces_and_not_sudo(hwtop, sandbox):
    for ordinary in False, True:
        records = examine(hwtop, prefix=sandbox.prefix, ordinary=ordinary)["exit records"]
        assert records["status"] == "not" and "namespace" in records["cause"]
        assert "--pid=host --network=host" in records["fix"]


def test_root_without_a_capability_is_told_which(hwtop, sandbox):
    in_other_network = sandbox.start("unshare --net sleep 600")
    eventually(lambda: sandbox.sh(f"cat /proc/{in_other_network}/comm") == "sleep\n")
    tcp = examine(hwtop, prefix=[*sandbox.prefix, *without("sys_admin")])["TCP by process"]
    assert "CAP_SYS_ADMIN" in tcp["cause"] and "--privileged" in tcp["fix"]

    sandbox.sh("mount -t proc -o hidepid=ptraceable proc /proc")
    seen = examine(hwtop, prefix=[*sandbox.prefix, *without("sys_ptrace")])
    assert seen["other users' processes"]["fix"] == "docker run --cap-add=SYS_PTRACE ..."


def test_a_container_that_has_the_hosts_proc_as_its_sysroot_sees_every_process(hwtop):
    if os.geteuid() != 0 or os.readlink("/proc/self/ns/pid") != HOST_PID_NAMESPACE:
        pytest.skip("needs root in the host's pid namespace")
    how = {"prefix": ["unshare", "--pid", "--fork"], "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    assert examine(hwtop, "--sysroot", "/", **how)["other users' processes"]["status"] == "works"


def test_hidepid_and_a_pid_namespace(hwtop, sandbox):
    seen = examine(hwtop, prefix=sandbox.prefix)["other users' processes"]
    assert seen["status"] == "partly" and "--pid=host" in seen["fix"]
    sandbox.sh("mount -o remount,hidepid=2 /proc")
    seen = examine(hwtop, prefix=sandbox.prefix, ordinary=True)["other users' processes"]
    assert seen["status"] == "not" and "hidden by hidepid" in seen["cause"]
    assert seen["fix"].startswith("sudo ") and seen["fix"].endswith("hwtop")


def test_a_machine_that_lacks_things(hwtop, machine):
    machine.process(1, "init")
    machine.write("proc/sys/kernel/task_delayacct", "0\n")
    sources = examine(hwtop, "--sysroot", machine.root)
    assert sources["PSI"]["status"] == "not" and "psi=1" in sources["PSI"]["fix"]
    assert sources["delay accounting"]["fix"] == "sudo sysctl kernel.task_delayacct=1"
    assert "mount -t cgroup2" in sources["cgroups"]["fix"]
    assert sources["docker"]["status"] == sources["accelerators"]["status"] == "absent"

    machine.container(50, "/docker/" + "a" * 64)
    sources = examine(hwtop, "--sysroot", machine.root)
    assert (sources["cgroups"]["status"], sources["cgroups"]["cause"]) == ("works", "version 2")
    assert sources["docker"]["cause"].startswith("1 of 1 containers lack a name")


def test_each_card_and_its_library(hwtop, build, cleanup):
    server = cleanup(Server(build))
    server.install("metax")
    server.c500(0, "0000:0e:00.0")
    server.device("0000:20:00.0", "10de:20b2", "nvidia", 0x030200)
    server.device("0000:21:00.0", "10de:20b2", None, 0x030200)
    sources = examine(hwtop, *server.options, env=server.env)
    assert sources["GPU 0"]["status"] == "works"
    assert sources["GPU 0 library"]["cause"] == "libmxsml.so, driver 3.6.11"
    assert (sources["GPU 2"]["status"], sources["GPU 2"]["fix"]) == ("not", "sudo modprobe nvidia")
    assert sources["GPU 1 library"]["status"] == "not"
    assert "libnvidia-ml" in sources["GPU 1 library"]["cause"]


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_it_writes_nothing(hwtop, tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-o", str(tmp_path / "calls"), "-e", "%file"]
    examine(hwtop, prefix=trace)
    calls = (tmp_path / "calls").read_text().replace(f'"{os.devnull}", O_RDWR', "")
    assert "task_delayacct" in calls
    assert not re.search(r"O_WRONLY|O_RDWR|^\d+ +(mount|mkdir|unlink|rename)", calls, re.MULTILINE)
