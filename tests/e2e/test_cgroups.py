"""This machine's real cgroups."""

import subprocess

import pytest
from pytest import approx

from support.program import amount, row

MIB = 1 << 20
TABLES = ("--tables", "cgroups,processes,events")


def test_limits_and_throttling_come_from_the_tightest_ancestor(cgroups, hwtop, workload):
    cgroups.make("team", cpus=0.3, memory=96 * MIB, tasks=40)
    job = cgroups.make("team/job", memory=500 * MIB, tasks=20)
    spinner = workload("held = b'x' * (30 << 20)\nstep()\nburn(600)", prefix=cgroups.entering(job))
    spinner.tell()
    sample = hwtop.sample("-d", 2, "--cgroup", job)
    [ours] = sample["cgroups"]
    assert (ours["cpu_limit_percent"], ours["memory_limit_bytes"], ours["task_limit"]) == (
        30,
        96 * MIB,
        20,
    )
    assert ours["cpu_percent"] == approx(30, abs=4) and ours["throttled_percent"] > 80
    assert 30 * MIB < ours["anonymous_bytes"] <= ours["memory_bytes"] < 50 * MIB
    assert [process["pid"] for process in sample["processes"]] == [spinner.pid]


def test_a_buffered_write_counts_and_its_cache_is_apart(cgroups, hwtop, workload, on_disk):
    job = cgroups.make("job")
    writer = workload(f"step()\nwrite('{on_disk}/data', 40 << 20)", prefix=cgroups.entering(job))
    stream = hwtop.stream("--cgroup", job, *TABLES)
    writer.go()
    samples = stream.settle()
    assert amount(samples, "cgroups", "write_bytes_per_second") == approx(40 * MIB, rel=0.1)
    ours = stream.until(lambda s: s["cgroups"][0]["cache_bytes"] > 38 * MIB)["cgroups"][0]
    assert ours["memory_bytes"] < 25 * MIB


def test_an_oom_kill_is_one_event(cgroups, hwtop, workload):
    box = cgroups.make("lxc.payload.box", memory=48 * MIB)
    for swap in ("memory.memsw.limit_in_bytes", "memory.swap.max"):
        if (file := cgroups.file("memory", box, swap)).exists():
            file.write_text(str(48 * MIB if "memsw" in swap else 0))
    workload("", prefix=cgroups.entering(box))
    stream = hwtop.stream("-d", 1, "--tables", "events", "--cgroup", cgroups.top)
    hog = [*cgroups.entering(box), "dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]
    command, env = hwtop.launch(["-d", 0.2, "--", "sh", "-c", "echo started; read line; exit 0"])
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with subprocess.Popen(command, env=env, **pipes) as bystander:
        assert bystander.stdout.readline() == b"started\n"
        assert subprocess.run(hog).returncode == -9
        samples = stream.settle()
        summary = bystander.communicate()[1].decode()
    assert bystander.returncode == 0 and summary and "killed" not in summary
    [event] = [event for sample in samples for event in sample["events"]]
    assert (event["kind"], event["subject"]) == ("oom_kill", "box") and "48.0M" in event["text"]
    assert event["pid"] is None or f"killed dd ({event['pid']}) in box" in event["text"]
    sample = hwtop.sample("--cgroup", cgroups.top)
    assert [cgroup["oom_kills"] for cgroup in sample["cgroups"]] == [1, 1]


def test_a_chosen_process_has_the_events_of_its_own_container_only(cgroups, hwtop, workload):
    start = lambda name: workload("", prefix=cgroups.entering(cgroups.make(f"lxc.payload.{name}")))
    changes = lambda samples: [
        (event["kind"], event["subject"])
        for sample in samples
        for event in sample["events"]
        if event["kind"].startswith("container_")
    ]
    own, outsider = start("own"), workload("")
    chosen = hwtop.stream("-p", f"{own.pid},{outsider.pid}", *TABLES)
    witness = hwtop.stream("--cgroup", cgroups.top, *TABLES)
    command, env = hwtop.launch(["-d", 0.05, "--", "sh", "-c", "echo started; read line; exit 0"])
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with subprocess.Popen(command, env=env, **pipes) as bystander:
        assert bystander.stdout.readline() == b"started\n"
        other = start("other")
        witness.until(lambda sample: ("container_start", "other") in changes([sample]))
        other.close()
        witness.until(lambda sample: ("container_stop", "other") in changes([sample]))
        summary = bystander.communicate()[1].decode()
    assert summary and "container other" not in summary
    own.close()
    assert changes([chosen.until(lambda sample: changes([sample]))]) == [("container_stop", "own")]


@pytest.mark.parametrize("busy", [True, False])
def test_a_process_moved_from_outside_is_followed(cgroups, hwtop, workload, busy):
    target = cgroups.make("target")
    process = workload(f"step()\nwhile {busy}: time.sleep(0.002)")
    process.tell()
    stream = hwtop.stream("--cgroup", target, *TABLES)
    cgroups.move(process.pid, target)
    sample = stream.until(lambda sample: sample["processes"])
    assert (sample["processes"][0]["pid"], sample["processes"][0]["cgroup"]) == (
        process.pid,
        target,
    )


def test_traffic_into_a_sleeping_container_is_counted_when_it_comes(
    cgroups, hwtop, sandbox, workload
):
    box = cgroups.make("lxc.payload.box")
    pid = workload(
        "step(os.getpid())", prefix=[*sandbox.prefix, *cgroups.entering(box), "unshare", "-n"]
    ).said
    sandbox.sh(
        f"""
        ip link add outer up type veth peer name eth0 netns {pid}; ip address add 10.99.0.1/24 dev outer
        nsenter -t {pid} -n sh -ec 'ip link set eth0 up; ip address add 10.99.0.2/24 dev eth0'
    """
    )
    sender = workload(
        """
        step()
        for _ in range(300):
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"x" * 1000, ("10.99.0.2", 9))
            time.sleep(0.001)
        """,
        prefix=sandbox.prefix,
    )
    stream = hwtop.stream("--container", "box", "--tables", "cgroups", prefix=sandbox.prefix)
    stream.take(2)
    sender.go()
    assert amount(stream.settle(), "cgroups", "receive_bytes_per_second") == approx(
        300 * 1042, rel=0.1
    )


def test_cpu_of_processes_too_short_to_see_is_counted(cgroups, hwtop, workload):
    job = cgroups.make("job")
    outsider = workload(
        f"""
        step()
        subprocess.run({cgroups.entering(job)} + [sys.executable, "-c", "import time\\nwhile time.process_time() < 0.1: pass"])
    """
    )
    stream = hwtop.stream("-d", 0.6, "--cgroup", job, *TABLES)
    outsider.go()
    assert amount(stream.settle(), "cgroups", "cpu_percent") == approx(10, abs=3)


def test_a_host_network_container_has_its_processes_tcp(cgroups, hwtop, workload):
    box = cgroups.make("lxc.payload.box")
    talker = workload(
        """
        server = socket.create_server(("127.0.0.1", 0))
        near, far = socket.create_connection(server.getsockname()), server.accept()[0]
        step()
        for _ in range(100):
            near.sendall(b"x" * 30000)
            far.recv(30000, socket.MSG_WAITALL)
        """,
        prefix=cgroups.entering(cgroups.make("lxc.payload.box/nested")),
    )
    stream = hwtop.stream("--container", "box", "--tables", "cgroups")
    talker.go()
    samples = stream.settle()
    assert row(samples[-1], "cgroups", path=box)["network"] == "host"
    assert amount(samples, "cgroups", "transmit_bytes_per_second", path=box) == approx(3e6, rel=0.1)


def test_from_a_cgroup_namespace_with_the_old_mounts(cgroups, hwtop, workload):
    here, there = cgroups.make("a/here", cpus=1.5), cgroups.make("there")
    other = workload("", prefix=cgroups.entering(there))
    sample = hwtop.sample(prefix=[*cgroups.entering(here), "unshare", "--cgroup"])
    assert row(sample, "processes", pid=other.pid)["cgroup"] == there
    assert row(sample, "processes", name="hwtop", cgroup=here)
    assert row(sample, "cgroups", path=here)["cpu_limit_percent"] == 150


def test_cgroups_that_vanish_mid_read_do_not_disturb_the_others(cgroups, hwtop, workload):
    steady = cgroups.make("steady", cpus=0.5)
    churn = workload(
        f"""
        step()
        for turn in range(10**9):
            folders = [f"{{h}}{cgroups.top}/docker-{{turn % 5:064}}.scope" for h in {list(map(str, cgroups.hierarchies))}]
            for folder in folders:
                os.mkdir(folder)
            if not os.fork():
                for folder in folders:
                    open(folder + "/cgroup.procs", "w").write("0")
                time.sleep(0.015)
                os._exit(0)
            os.wait()
            for folder in folders:
                os.rmdir(folder)
    """
    )
    churn.tell()
    stream = hwtop.stream("-d", 0.02, *TABLES)
    for sample in stream.take(100):
        assert row(sample, "cgroups", path=steady)["cpu_limit_percent"] == 50
    churn.close()
    stream.until(
        lambda sample: not any(
            c["container"] for c in sample["cgroups"] if cgroups.top in c["path"]
        )
    )
