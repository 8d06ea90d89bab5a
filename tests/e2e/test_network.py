"""Traffic goes only over loopback and links between the tests' own namespaces."""

import json
import os

import pytest
from pytest import approx

from support.program import amount, row

MB = 1_000_000
RECEIVED, SENT = "receive_bytes_per_second", "transmit_bytes_per_second"
# Outside a sandbox, the sockets are read after all of this machine's processes, at a time that
# varies. That distorts an amount, so the tests there check the owner, and the size only roughly.
ROUGHLY = 0.4

SINK = """
    server = socket.create_server(("{host}", 0), family=socket.AF_INET{family})
    print(os.getpid(), server.getsockname()[1], flush=True)
    while True:
        connection, _ = server.accept()
        while connection.recv(1 << 20):
            pass
"""
SOURCE = """
    step(os.getpid())
    connection = socket.create_connection(("{host}", {port}))
    connection.sendall(b"x" * {size})
    time.sleep(0.2)
"""


def connect(workload, size, host="127.0.0.1", sink_in=(), source_in=()):
    """A sink, and a source that sends `size` bytes to it when told to go."""
    sink = workload(SINK.format(host=host, family="6" * (":" in host)), prefix=sink_in)
    sink_pid, port = map(int, sink.said.split())
    source = workload(SOURCE.format(host=host, port=port, size=size), prefix=source_in)
    return source, int(source.said), sink_pid, port


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_loopback_transfer_has_its_size_for_each_process(hwtop, sandbox, workload, host):
    inside = sandbox.prefix
    source, source_pid, sink_pid, port = connect(workload, 20 * MB, host, inside, inside)
    stream = hwtop.stream("--tables", "system,processes,connections,interfaces", prefix=inside)
    source.go()
    samples = stream.settle()
    assert amount(samples, "processes", SENT, pid=source_pid) == approx(20 * MB, rel=0.1)
    assert amount(samples, "processes", RECEIVED, pid=sink_pid) == approx(20 * MB, rel=0.1)
    assert amount(samples, "processes", RECEIVED, pid=source_pid) == 0
    assert amount(samples, "interfaces", RECEIVED, name="lo") == approx(20 * MB, rel=0.1)
    assert amount(samples, "system", "network_receive_bytes_per_second") == 0
    remote = f"[::1]:{port}" if ":" in host else f"{host}:{port}"
    assert amount(samples, "connections", SENT, remote=remote, pid=source_pid) == approx(
        20 * MB, rel=0.1
    )
    assert amount(samples, "system", "unattributed_transmit_bytes_per_second") < 2 * MB


def test_an_ordinary_user_sees_their_own_traffic(hwtop, workload):
    as_nobody = hwtop.launch([], ordinary=True)[0][:-1]
    source, source_pid, _, _ = connect(workload, 5 * MB, source_in=as_nobody)
    stream = hwtop.stream("-p", source_pid, "--tables", "processes", ordinary=True)
    source.go()
    assert amount(stream.settle(), "processes", SENT) == approx(5 * MB, rel=ROUGHLY)


def test_udp_and_short_connections_are_the_remainder(hwtop, sandbox, workload):
    talker = workload(
        """
        server = socket.create_server(("127.0.0.1", 0))
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind(("127.0.0.1", 0))
        step(os.getpid())
        for _ in range(100):
            datagrams.sendto(b"x" * 30000, datagrams.getsockname())
            with socket.create_connection(server.getsockname()) as client, server.accept()[0] as peer:
                client.sendall(b"x" * 20000)
                peer.recv(20000, socket.MSG_WAITALL)
        """,
        prefix=sandbox.prefix,
    )
    stream = hwtop.stream("--tables", "system,processes", prefix=sandbox.prefix)
    talker.go()
    samples = stream.settle()
    assert amount(samples, "processes", SENT, pid=int(talker.said)) < 0.1 * MB
    assert amount(samples, "system", "unattributed_transmit_bytes_per_second") == approx(
        5 * MB, rel=0.1
    )


def test_a_socket_handed_to_a_child_is_the_childs(hwtop, workload):
    server = workload(
        """
        listener = socket.create_server(("127.0.0.1", 0))
        near, far = socket.create_connection(listener.getsockname()), listener.accept()[0]
        step()
        near.sendall(b"hello")
        step()
        if os.fork():
            near.close()
            time.sleep(600)
        step(os.getpid())
        near.sendall(b"x" * 50000)
    """
    )
    stream = hwtop.stream("--tables", "processes")
    server.go()
    assert amount(stream.settle(), "processes", SENT, pid=server.pid) == approx(5, rel=ROUGHLY)
    child = int(server.go())
    stream.settle()
    server.go()
    samples = stream.settle()
    assert amount(samples, "processes", SENT, pid=child) == approx(50000, rel=ROUGHLY)
    assert amount(samples, "processes", SENT, pid=server.pid) == 0


def test_a_child_that_only_inherited_a_socket_gets_none_of_its_traffic(hwtop, workload):
    parent = workload(
        """
        listener = socket.create_server(("127.0.0.1", 0))
        near, far = socket.create_connection(listener.getsockname()), listener.accept()[0]
        time.sleep(0.05)
        if not (child := os.fork()):
            while True:
                time.sleep(0.05)
        step(child)
        near.sendall(b"x" * 50000)
    """
    )
    stream = hwtop.stream("--tables", "processes")
    parent.go()
    samples = stream.settle()
    assert amount(samples, "processes", SENT, pid=parent.pid) == approx(50000, rel=ROUGHLY)
    assert amount(samples, "processes", SENT, pid=int(parent.said)) == 0


@pytest.fixture
def peer(sandbox):
    """A second namespace, joined to the sandbox by a veth pair: near, and far."""
    pid = sandbox.start("unshare --net sleep 600")
    sandbox.sh(
        f"""
        while [ "$(readlink /proc/{pid}/ns/net)" = "$(readlink /proc/1/ns/net)" ]; do :; done
        ip link add near type veth peer name far netns {pid}
        ip link set near up
        nsenter -t {pid} -n sh -ec 'ip link set far up; ip address add 10.99.0.2/24 dev far'
    """
    )
    return ["nsenter", "-t", str(pid), "-n"]


@pytest.mark.parametrize("through", ["bridge", "tunnel"])
def test_traffic_through_layers_counts_once(hwtop, sandbox, workload, peer, through):
    sandbox.sh(
        """
        ip link add bridge0 up type bridge; ip link set near master bridge0
        ip address add 10.99.0.1/24 dev bridge0
    """
    )
    host, layers = "10.99.0.2", ["near", "bridge0"]
    if through == "tunnel":
        tunnel = "ip link add tunnel0 up type vxlan id 1 dstport 4789 remote 10.99.0.{}"
        tunnel += "; ip address add 10.99.1.{}/24 dev tunnel0"
        sandbox.sh(f"{tunnel.format(2, 1)}; {' '.join(peer)} sh -ec '{tunnel.format(1, 2)}'")
        host, layers = "10.99.1.2", [*layers, "tunnel0"]
    source, _, sink_pid, _ = connect(workload, 10 * MB, host, sandbox.prefix + peer, sandbox.prefix)
    stream = hwtop.stream(prefix=sandbox.prefix)
    source.go()
    samples = stream.settle()
    assert amount(samples, "system", "network_transmit_bytes_per_second") == approx(
        10 * MB, rel=0.1
    )
    for name in layers:
        assert amount(samples, "interfaces", SENT, name=name) == approx(10 * MB, rel=0.1)
    assert amount(samples, "processes", RECEIVED, pid=sink_pid) == approx(10 * MB, rel=0.1)


def counted_links(sample):
    return {link["name"] for link in sample["interfaces"] if link["physical"]}


def test_only_the_outermost_way_out_of_a_container_counts(hwtop, sandbox, request):
    counted = lambda: counted_links(hwtop.sample("--tables", "interfaces", prefix=sandbox.prefix))
    if not os.path.exists("/dev/net/tun"):
        pytest.skip("needs /dev/net/tun")
    sandbox.sh("ip tuntap add vpn mode tun")
    assert counted() == {"vpn"}
    sandbox.sh("ip tuntap add slirp mode tap")
    assert counted() == {"slirp"}
    request.getfixturevalue("peer")
    sandbox.sh("ip link add stacked link near type macvlan")
    assert counted() == {"near"}

    nested = sandbox.start("unshare --net sleep 600")
    sandbox.sh(
        f"""
        while [ "$(readlink /proc/{nested}/ns/net)" = "$(readlink /proc/1/ns/net)" ]; do :; done
        ip link add docker0 type bridge
        ip link add inward master docker0 type veth peer name eth0 netns {nested}
        ip link add cali1 type veth peer name eth1 netns {nested}
        ip link add overlay type veth peer name eth2 netns {nested}
    """
    )
    assert counted() == {"near", "overlay"}


@pytest.mark.parametrize(
    "links, counted",
    [
        ("eth0/device tailscale0 mv0 eni12ab vif1.0/device", "eth0"),
        ("p0/device rep/device/pf0vf1 rep2/device/c1pf0sf2", "p0"),
        ("eth0 tun0 wg0 docker0", "eth0"),
        ("tap0 tun0", "tap0"),
        ("wg0", "wg0"),
        ("ib0/device ib0.8001/device ib0.5", "ib0 ib0.8001"),
    ],
)
def test_which_links_count_by_sysfs(hwtop, machine, links, counted):
    links = [[*link.split("/"), "", ""] for link in ["lo", *links.split()]]
    for index, (name, device, port, *_) in enumerate(links, 1):
        machine.write(f"sys/class/net/{name}/ifindex", index)
        machine.write(f"sys/class/net/{name}/{device}/class", 2)
        machine.write(f"sys/class/net/{name}/phys_port_name", port)
    machine.links({link[0]: 0 for link in links})
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "interfaces")
    assert counted_links(sample) == set(counted.split())


@pytest.mark.alone
def test_a_bond_with_a_vlan_counts_once(hwtop, machine):
    kinds = {"eth0": None, "eth1": None, "uplink": "bond", "tagged": "vlan"}
    for index, (name, kind) in enumerate(kinds.items(), 2):
        machine.write(f"sys/class/net/{name}/ifindex", f"{index}\n")
        machine.write(
            f"sys/class/net/{name}/{'uevent' if kind else 'device/class'}", f"DEVTYPE={kind}\n"
        )
    machine.links({name: 2**40 for name in kinds})
    stream = hwtop.stream("--sysroot", machine.root)
    machine.links({name: 2**40 + (10 if kind else 5) * MB for name, kind in kinds.items()})
    assert amount(stream.settle(), "system", "network_receive_bytes_per_second") == approx(
        10 * MB, rel=0.1
    )


def test_interfaces_are_keyed_by_index(hwtop, sandbox):
    sandbox.sh(
        "ip link add first type veth peer name second; ip address add 10.99.2.1/24 dev first"
    )
    stream = hwtop.stream("--tables", "interfaces", prefix=sandbox.prefix)
    first = row(stream.first, "interfaces", name="first")
    theirs = json.loads(sandbox.sh("ip -j link show first"))[0]
    assert (first["index"], first["mtu_bytes"]) == (theirs["ifindex"], theirs["mtu"])
    assert (first["type"], first["state"], first["addresses"]) == ("veth", "down", "10.99.2.1/24")

    sandbox.sh("ip link set first name renamed")
    renamed = row(
        stream.until(lambda s: row(s, "interfaces", name="renamed")), "interfaces", name="renamed"
    )
    assert (renamed["index"], renamed[RECEIVED]) == (first["index"], 0), "it keeps its history"

    sandbox.sh("ip link del renamed; ip link add renamed up type bridge")
    again = row(
        stream.until(lambda s: row(s, "interfaces", type="bridge")), "interfaces", name="renamed"
    )
    assert again["index"] != first["index"] and again[RECEIVED] is None, "it starts afresh"


def test_retransmits_are_counted(hwtop, machine):
    snmp = "Tcp: MaxConn CurrEstab OutSegs RetransSegs\nTcp: -1 12 {} {}\nUdp: OutSegs\nUdp: 5\n"
    machine.write("proc/net/snmp", snmp.format(1000, 10))
    stream = hwtop.stream("--sysroot", machine.root)
    machine.write("proc/net/snmp", snmp.format(1960, 50))
    system = stream.until(lambda sample: sample["system"]["tcp_retransmits_per_second"])["system"]
    assert (system["tcp_retransmit_percent"], system["tcp_connections"]) == (4, 12)


@pytest.mark.alone
def test_rdma_ports_count_words_of_four_bytes(hwtop, machine):
    port = "sys/class/infiniband/mlx5_0/ports/1"
    machine.write(f"{port}/state", "4: ACTIVE\n")
    machine.write(f"{port}/link_layer", "Ethernet\n")
    machine.write(f"{port}/rate", "200 Gb/sec (4X HDR)\n")
    machine.write(f"{port}/counters/port_rcv_data", f"{2**45}\n")
    machine.write(f"{port}/counters/port_xmit_data", f"{2**32 - 1}\n")
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "rdma_ports")
    machine.write(f"{port}/counters/port_rcv_data", f"{2**45 + MB}\n")
    samples = stream.settle()
    assert amount(samples, "rdma_ports", RECEIVED) == approx(4 * MB, rel=0.1)
    ours = samples[-1]["rdma_ports"][0]
    assert (ours["state"], ours["speed_bits_per_second"], ours[SENT]) == ("ACTIVE", 200e9, None)
    assert "32-bit" in samples[-1]["missing"][f"rdma_ports.{SENT}"]
