"""Real containers, started offline by runc, Docker and Podman."""

import json
import re

import pytest
from pytest import approx

from support.engines import SPIN, Engines
from support.program import amount, row

MIB = 1 << 20
LIMITED = "--network none --cpus 0.25 -m 64m"


@pytest.fixture
def engines(cgroups, sandbox, project):
    return Engines(sandbox, cgroups, project / "build/packages/unpacked")


def check_limited(hwtop, engines, name, **expected):
    sample = hwtop.sample("-d", 2, "--container", name, prefix=engines.sandbox.prefix)
    [container] = sample["cgroups"]
    assert container == {**container, "container": name, **expected}
    assert (container["cpu_limit_percent"], container["memory_limit_bytes"]) == (25, 64 * MIB)
    assert container["cpu_percent"] == approx(25, abs=4)
    assert container["throttled_percent"] > 80
    assert {(p["container"], p["cgroup"]) for p in sample["processes"]} == {
        (name, container["path"])
    }
    assert row(sample, "processes", container_pid=1)["name"] == "sh"
    return sample


def test_runc(hwtop, engines):
    engines.runc("plain-job", "elsewhere", "while :; do :; done")
    check_limited(hwtop, engines, "plain-job", runtime="runc", network="own")


def test_docker(hwtop, engines):
    engines.start_docker()
    work = "sh -c 'head -c 8388608 /dev/zero >/dev/shm/x; sleep 600 & while :; do :; done'"
    identity = engines.docker(f"--name web {LIMITED} --shm-size 32m --pids-limit 50", work)
    engines.docker("--name other --network host", "sleep 600")
    sample = check_limited(
        hwtop,
        engines,
        "web",
        runtime="docker",
        image="box:1",
        container_id=identity,
        shm_bytes=8 * MIB,
        shm_size_bytes=32 * MIB,
        tasks=2,
        task_limit=50,
    )
    theirs = engines.sh("docker top web -o pid").split()[1:]
    assert sorted(process["pid"] for process in sample["processes"]) == sorted(map(int, theirs))
    usage = engines.sh("docker stats --no-stream --format '{{.MemUsage}}' web")
    assert sample["cgroups"][0]["memory_bytes"] == approx(
        float(usage.split("MiB")[0]) * MIB, rel=0.05
    )

    inside = engines.sandbox.prefix
    other = hwtop.sample("--container", "oth*", "--container", identity[:6], prefix=inside)
    assert {(c["container"], c["network"]) for c in other["cgroups"]} == {
        ("web", "own"),
        ("other", "host"),
    }


def test_docker_starts_renames_restarts_and_stops_are_followed(hwtop, cgroups, engines):
    engines.start_docker()
    cgroups.make("idle")  # so that the scope exists
    options = "--tables", "cgroups,processes,events", "--cgroup", engines.top
    stream = hwtop.stream(*options, prefix=engines.sandbox.prefix)
    events = []

    def until(check):
        return stream.until(lambda s: events.extend(s["events"]) or check(s))

    engines.docker("--name first --network none", "sleep 600")
    until(lambda s: row(s, "processes", container="first", name="sleep"))
    engines.sh("docker rename first second")
    pid = row(
        until(lambda s: row(s, "processes", container="second")), "processes", container="second"
    )["pid"]
    engines.sh("docker restart -t 0 second")
    until(lambda s: any(p["container"] == "second" and p["pid"] != pid for p in s["processes"]))
    engines.sh("docker rm -f second")
    until(lambda s: len(events) >= 4 and not any(c["container"] for c in s["cgroups"]))
    assert [(event["kind"], event["subject"]) for event in events] == [
        ("container_start", "first"),
        ("container_stop", "second"),
        ("container_start", "second"),
        ("container_stop", "second"),
    ]


def test_an_ordinary_user_gets_ids_with_a_reason_or_names_from_the_socket(hwtop, engines):
    engines.start_docker()
    identity = engines.docker(f"--name web {LIMITED}", "sleep 600")
    how = dict(prefix=engines.sandbox.prefix, ordinary=True)
    sample = hwtop.sample("--container", identity[:12], **how)
    assert sample["cgroups"][0]["container"] == sample["processes"][0]["container"] == identity[:12]
    assert sample["cgroups"][0]["receive_bytes_per_second"] == 0
    assert "need root" in sample["missing"]["cgroups.container"]
    assert "need root" in hwtop.run("-n1", "-d0.1", "--container", "web", **how).stderr.decode()

    engines.sh("chmod 666 /run/docker.sock")
    stream = hwtop.stream("--container", identity[:12], **how)  # a busy Docker answers late
    stream.until(lambda sample: row(sample, "cgroups", container="web", image="box:1"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("namespace", ["private", "host"])
def test_from_inside_a_container(hwtop, engines, namespace):
    engines.start_docker()
    engines.docker("--name neighbour --network none", "sleep 600")
    libraries = " ".join(
        f"-v {path}:{path}:ro" for path in ("/usr", "/lib", "/lib64", hwtop.binary)
    )
    run = f"docker run --rm --name me {LIMITED} --cgroupns {namespace} {libraries}"
    arguments = f"box:1 {hwtop.binary} --format json -n 1 -d 0.3"

    sample = json.loads(engines.sh(f"{run} {arguments} 2>/dev/null"))
    system = sample["system"]
    assert (system["own_cpu_limit_percent"], system["own_memory_limit_bytes"]) == (25, 64 * MIB)
    assert 0 < system["own_memory_bytes"] < 64 * MIB < system["memory_total_bytes"]
    assert [process["name"] for process in sample["processes"]] == ["hwtop"]

    sample = json.loads(
        engines.sh(f"{run} --pid host -v /:/host:ro {arguments} --sysroot /host 2>/dev/null")
    )
    assert row(sample, "processes", name="sleep")["container"] == "neighbour"
    assert row(sample, "cgroups", container="me")["cpu_limit_percent"] == 25


def test_podman(hwtop, engines):
    engines.start_podman()
    engines.podman(f"run -d --name db --cgroup-parent {engines.top} {LIMITED} box:1 {SPIN}")
    sample = check_limited(hwtop, engines, "db", runtime="podman", image="localhost/box:1")
    assert len(sample["processes"]) == 1, "conmon is not part of it"
    ordinary = hwtop.sample("--container", "db", prefix=engines.sandbox.prefix, ordinary=True)
    assert re.fullmatch("[0-9a-f]{64}", ordinary["cgroups"][0]["container_id"])


def test_a_containers_network_is_that_of_its_namespace(hwtop, engines, workload):
    engines.runc("talker", "talker", "sleep 600")
    pid = json.loads(engines.sh("runc state talker"))["pid"]
    engines.sh(
        f"""
        ip link add outer up type veth peer name eth0 netns {pid}; ip address add 10.99.0.1/24 dev outer
        nsenter -t {pid} -n sh -ec 'ip link set eth0 up; ip address add 10.99.0.2/24 dev eth0'
    """
    )
    sink = workload(
        """
        server = socket.create_server(("10.99.0.1", 7000))
        print(flush=True)
        connection, _ = server.accept()
        while connection.recv(1 << 20):
            pass
        connection.close()
        """,
        prefix=engines.sandbox.prefix,
    )
    streams = [
        hwtop.stream("--container", "talker", prefix=engines.sandbox.prefix, ordinary=ordinary)
        for ordinary in (False, True)
    ]
    engines.sh("runc exec talker sh -c 'head -c 5000000 /dev/zero | nc -w 1 10.99.0.1 7000'")
    assert sink.listen() == "done"
    for stream in streams:
        assert amount(stream.settle(), "cgroups", "transmit_bytes_per_second") == approx(
            5e6, rel=0.1
        )
