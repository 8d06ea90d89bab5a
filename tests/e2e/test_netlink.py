"""Dumps that are interrupted, fail or skip a socket. See tests/standins/faulty_netlink.c."""

import pytest
from pytest import approx

from support.program import amount, row

SENT = "transmit_bytes_per_second"


@pytest.fixture
def faults(tmp_path):
    (folder := tmp_path / "faults").mkdir()
    return folder


@pytest.fixture
def watch(hwtop, build, faults, sandbox):
    env = {
        "LD_PRELOAD": str(build / "tests/standins/libfaulty_netlink.so"),
        "HWTOP_STANDIN": str(faults),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    return lambda tables: hwtop.stream("--tables", tables, prefix=sandbox.prefix, env=env)


def addresses(sample):
    return {link["name"]: link["addresses"] for link in sample["interfaces"]}


@pytest.mark.parametrize("fault", ["links", "addresses", "failure"])
def test_a_bad_dump_of_links_is_never_shown_and_netlink_goes_on(sandbox, watch, faults, fault):
    sandbox.sh("ip link add last type bridge; ip address add 10.99.3.1/24 dev last")
    is_whole = lambda sample: addresses(sample).get("last") == "10.99.3.1/24"
    whole = addresses(watch("interfaces").until(is_whole))

    (faults / f"{fault}-once").touch()
    stream = watch("system,interfaces")
    assert addresses(stream.until(is_whole)) == whole and not list(faults.iterdir())

    (faults / fault).touch()
    sandbox.sh("ip link set last mtu 1400")
    sample = stream.until(lambda sample: addresses(sample)["last"] is None)
    assert addresses(sample) == dict.fromkeys(whole)
    assert "netlink request failed" in sample["missing"]["interfaces.addresses"]
    assert sample["system"]["loopback_bytes_per_second"] == 0

    (faults / fault).unlink()
    assert addresses(stream.until(is_whole)) == whole


TALKER = """
    listener = socket.create_server(("127.0.0.1", 0))
    near, far = socket.create_connection(listener.getsockname()), listener.accept()[0]
    while True:
        near.sendall(bytes(50000))
        far.recv(50000, socket.MSG_WAITALL)
        step(os.getpid())
"""


@pytest.mark.parametrize("fault", ["skip", "failure"])
def test_a_socket_that_comes_back_makes_no_spike(sandbox, workload, watch, faults, fault):
    talker = workload(TALKER, prefix=sandbox.prefix)
    pid = int(talker.said)
    stream = watch("processes,connections")
    talker.go()
    assert amount(stream.settle(), "processes", SENT, pid=pid) == approx(50000, rel=0.2)
    (faults / f"{fault}-once").touch()
    stream.until(lambda sample: not sample["connections"])
    assert amount(stream.take(3), "processes", SENT, pid=pid) == 0

    (faults / "repeat").touch()
    talker.go()
    assert amount(stream.settle(), "processes", SENT, pid=pid) == approx(50000, rel=0.2)


def test_an_old_socket_that_was_never_seen_makes_no_spike(sandbox, workload, watch, faults):
    talker = workload(TALKER, prefix=sandbox.prefix)
    (faults / "skip").touch()
    stream = watch("processes")
    stream.take(4)
    (faults / "skip").unlink()
    assert amount(stream.settle(), "processes", SENT, pid=int(talker.said)) == 0


def test_a_listener_that_comes_back_keeps_its_sleeping_owner(sandbox, workload, watch, faults):
    pid = int(workload(TALKER, prefix=sandbox.prefix).said)
    stream = watch("listeners")
    stream.settle()
    (faults / "skip").touch()
    stream.until(lambda sample: not sample["listeners"])
    (faults / "skip").rename(faults / "repeat")
    sample = stream.until(lambda sample: sample["listeners"])
    assert row(sample, "listeners", protocol="tcp")["pid"] == pid
