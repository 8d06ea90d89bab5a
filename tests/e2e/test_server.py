"""Where --serve listens, and how it treats slow, idle and wrong requests."""

import contextlib
import gzip
import http.client
import json
import os
import re
import resource
import select
import shutil
import socket
import subprocess
import time
import zlib

import pytest

from support.exporter import Exporter, Metrics, fetch
from support.procfs import read_each
from support.program import PATIENCE, eventually

MOST_CONNECTIONS, SECONDS_TO_ASK, SECONDS_TO_READ = 256, 10, 30


@pytest.fixture
def serve(hwtop, machine, cleanup):
    return lambda *more, **how: cleanup(Exporter(hwtop, "--sysroot", machine.root, *more, **how))


@pytest.fixture
def exporter(serve):
    exporter = serve()
    exporter.metrics()
    return exporter


@pytest.fixture
def connect(cleanup):
    def connect(exporter, request=b"", room=None):
        client = cleanup(socket.socket())
        client.settimeout(3 * PATIENCE)
        if room:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, room)
        client.connect((exporter.host, exporter.port))
        with contextlib.suppress(ConnectionError):  # it may be refused before all is sent
            client.sendall(request)
        return client

    return connect


def answer(client):
    """Its first bytes; none if the server just closed the connection."""
    try:
        return client.recv(12)
    except ConnectionResetError:
        return b""


def test_it_listens_on_loopback_unless_told_otherwise(serve):
    assert serve().host == "127.0.0.1"
    assert serve(address="localhost:0").ok("/")
    other = serve(address="127.0.0.2:0")
    assert other.host == "127.0.0.2" and other.ok("/")


def test_ipv6(serve):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    exporter = serve(address="[::1]:0")
    assert exporter.host == "::1" and exporter.ok("/")


def test_a_wrong_address_or_a_port_in_use_is_a_clear_error(hwtop, exporter):
    for address, status, words in [
        (exporter.port, 1, f"cannot listen on {exporter.port}: the port is in use"),
        ("65536", 2, "does not end in a port"),
        ("127.0.0.1", 2, "does not end in a port"),
        ("127.0.0.1:", 2, "does not end in a port"),
        (":9738", 2, "0.0.0.0:9738"),
        ("::1:9738", 2, "in brackets"),
        ("[nowhere]:9738", 2, "'nowhere' is not an address"),
    ]:
        result = hwtop.run("--serve", address, "-n", 1)
        assert result.returncode == status and words in result.stderr.decode(), address


def test_the_index_links_every_route(exporter):
    links = re.findall(r'href="(\w+)"', exporter.ok("/").body.decode())
    assert links == ["metrics", "names", "sample", "health", "persecond"]
    for link in links[:-1]:
        assert exporter.ok(f"/{link}").body
    head = exporter.get("/", method="HEAD")
    assert (head.status, head.body) == (200, b"") and int(head.getheader("Content-Length")) > 0


def test_it_compresses_when_asked_and_keeps_connections(exporter, cleanup):
    packed = exporter.ok("/metrics", {"Accept-Encoding": "deflate, gzip;q=0.5"})
    assert packed.getheader("Content-Encoding") == "gzip"
    # Unlike gzip.decompress, this reads only one gzip stream, as some clients do.
    metrics = Metrics(zlib.decompress(packed.body, wbits=31).decode())
    assert metrics("hwtop_build_info") == metrics("Number_of_sockets") == 1
    assert json.loads(gzip.decompress(exporter.ok("/sample", {"Accept-Encoding": "gzip"}).body))
    assert exporter.ok("/metrics", {"Accept-Encoding": "gzip;q=0"}).body.startswith(b"# HELP")
    connection = cleanup(http.client.HTTPConnection(exporter.host, exporter.port, PATIENCE))
    for _ in range(2):
        connection.request("GET", "/")
        assert connection.getresponse().read() and connection.sock


def test_a_scrape_never_takes_a_sample(serve):
    exporter = serve("-d", 3600)
    for _ in range(20):
        response = exporter.get("/metrics")
        assert (response.status, response.getheader("Retry-After")) == (503, "1")
    assert exporter.get("/health").body == b'{"status":"starting"}\n'


def test_served_tables_stay_when_a_commands_first_quick_samples_end(hwtop):
    command, env = hwtop.launch(["--serve", 0, "--", "cat"])
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, **pipes) as process:
        said = process.stderr.readline().decode()
        if "built without the exporter" in said:
            pytest.skip("this build has no exporter")
        port = int(re.fullmatch(r"hwtop: serving on http://127.0.0.1:(\d+)/\n", said)[1])

        def sample():
            response = fetch("127.0.0.1", port, "/sample")
            return response.status == 200 and json.loads(response.body)

        assert eventually(sample)["sockets"]
        eventually(lambda: (later := sample()) and later["interval_seconds"] > 0.9, 2 * PATIENCE)
        assert eventually(sample)["sockets"]
        process.communicate(timeout=PATIENCE)
    assert process.returncode == 0


def test_old_figures_are_not_served_as_new(serve):
    """Nobody reads what it prints, so its sampling waits."""
    exporter = serve("--format", "json", "-d", 0.02, stdout=subprocess.PIPE)
    eventually(lambda: b'"stalled"' in exporter.get("/health").body, 3 * PATIENCE)
    assert [exporter.get(path).status for path in ("/health", "/metrics")] == [503, 503]
    while exporter.get("/health").status != 200:
        assert exporter.process.stdout.read1()


def test_real_time_priority_is_the_samplers_alone(serve, hwtop):
    refused = hwtop.run("--real-time", "-n", 1, prefix=["prlimit", "--rtprio=0"], ordinary=True)
    assert refused.returncode == 1 and b"CAP_SYS_NICE" in refused.stderr
    if subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True).returncode:
        pytest.skip("needs permission for real-time scheduling")
    exporter = serve("--real-time")
    exporter.metrics()
    policy_of = lambda task: os.sched_getscheduler(int(task.name)) & ~os.SCHED_RESET_ON_FORK
    policies = list(read_each(f"/proc/{exporter.process.pid}/task", policy_of).values())
    assert policies.count(os.SCHED_FIFO) == 1 < len(policies)


def test_wrong_requests_are_refused(exporter, connect):
    get = b"GET /metrics HTTP/1.1\r\nHost: x\r\n"
    for request, statuses in [
        (b"POST /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000000\r\n\r\n", [501]),
        (get + b"Content-Length: 1000000000\r\n\r\n", [413]),
        (get + b"Transfer-Encoding: chunked\r\n\r\n", [413]),
        (b"GET /metrics HTTP/1.1\r\n\r\n", [400]),
        # The reset that follows can overtake the answer to these.
        (get + b"Cookie: " + b"x" * 40_000 + b"\r\n\r\n", [431, None]),
        (b"GET /" + b"x" * 40_000 + b" HTTP/1.1\r\n\r\n", [414, None]),
        (b"\x16\x03\x01\xff\xfe\r\n\r\n", [400, None]),
    ]:
        said = answer(connect(exporter, request))
        assert (int(said.split()[1]) if said else None) in statuses, request[:60]
    assert exporter.metrics()("hwtop_system_cpus") == 2


def large_sample(machine):
    """More than the kernel will hold for a client that does not read.

    hwtop cuts a command at 16 KiB, and JSON writes six bytes for each control character.
    """
    for pid in range(1, 65):
        machine.process(pid, command=b"\1" * 16_000)
    return b"GET /sample HTTP/1.1\r\nHost: x\r\n\r\n"


def test_idle_and_slow_clients_shut_nobody_out(serve, machine, connect):
    request = large_sample(machine)
    exporter = serve("--serve-commands")
    exporter.metrics()
    stalled = connect(exporter, request, room=4096)
    assert answer(stalled) == b"HTTP/1.1 200"
    crowd = [connect(exporter, b"GET / HT" * (n % 2)) for n in range(2 * MOST_CONNECTIONS + 50)]
    assert exporter.metrics()("hwtop_system_processes") == 64
    assert all(answer(client) == b"" for client in crowd[:-MOST_CONNECTIONS])


def wait_for_rotations(machine, log, count):
    """The highest number must rise by `count`, with none left out."""
    numbers = lambda: sorted(int(path.suffix[1:]) for path in log.parent.glob(f"{log.name}.0*"))
    goal = max(numbers(), default=0) + count

    def rotated():
        for pid in range(1, 9):  # random commands do not compress
            machine.process(pid, "noise", os.urandom(1500).hex().encode())
        return max(numbers(), default=0) >= goal

    eventually(rotated)
    found = numbers()
    assert found == list(range(1, len(found) + 1))


def test_idle_clients_leave_descriptors_for_the_recorder(serve, machine, connect, tmp_path):
    log = tmp_path / "log"
    exporter = serve("--record", log, "--max-size", "64K", prefix=["prlimit", "--nofile=256"])
    exporter.metrics()
    crowd = [connect(exporter) for _ in range(300)]
    assert exporter.metrics()("hwtop_system_cpus") == 2
    # Its share is 13 connections, so the others were closed before the scrape was accepted.
    closed = select.poll()
    for client in crowd[:-13]:
        closed.register(client, select.POLLIN)
    eventually(lambda: len(closed.poll(0)) == len(crowd) - 13, SECONDS_TO_ASK / 2)
    wait_for_rotations(machine, log, 2)
    for client in crowd:
        client.close()
    assert exporter.settle()("hwtop_system_processes") == 8


def test_inherited_descriptors_do_not_stop_the_server(serve, connect):
    """They are outside the budget, so `accept` fails before the 64 connections of its share."""
    inherit = 'for fd in {50..1023}; do eval "exec $fd</dev/null"; done; exec "$@"'
    exporter = serve(prefix=["prlimit", "--nofile=1024", "bash", "-c", inherit, "bash"])
    exporter.metrics()
    crowd = [connect(exporter) for _ in range(300)]
    assert exporter.settle()("hwtop_system_cpus") == 2
    assert all(answer(client) == b"" for client in crowd[:-50])


def test_a_client_waits_while_no_descriptor_is_free(exporter, connect):
    pid = exporter.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (4, limits[1]))
    client = connect(exporter, b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
    assert not select.select([client], [], [], 0.3)[0]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert answer(client) == b"HTTP/1.1 200"
    exporter.until(lambda metrics: metrics("hwtop_system_cpus") == 2)


# Preloaded, it holds up compression for as long as the test keeps a FIFO open.
SLOW_ZLIB = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
int deflate(void *stream, int flush) {
    char byte;
    int fifo = open(getenv("FIFO"), O_RDONLY);
    while (read(fifo, &byte, 1) > 0) {}
    close(fifo);
    return ((int (*)(void *, int))dlsym(RTLD_NEXT, "deflate"))(stream, flush);
}
"""


def test_a_slow_response_delays_neither_sampling_nor_recording(serve, machine, connect, tmp_path):
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    library, fifo, log = tmp_path / "slow.so", tmp_path / "fifo", tmp_path / "log"
    command = [compiler, "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"]
    subprocess.run(command, input=SLOW_ZLIB, text=True, check=True)
    os.mkfifo(fifo)
    env = dict(LD_PRELOAD=str(library), FIFO=str(fifo), ASAN_OPTIONS="verify_asan_link_order=0")
    machine.process(99, "steady", ticks=0)
    exporter = serve("--record", log, "--max-size", "64K", env=env)
    exporter.metrics()
    client = connect(exporter, b"GET /metrics HTTP/1.1\r\nHost: x\r\nAccept-Encoding: gzip\r\n\r\n")

    def open_once_compressing():
        with contextlib.suppress(OSError):  # the FIFO has no reader yet
            return os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)

    with os.fdopen(eventually(open_once_compressing), "wb"):
        fifo.unlink()
        machine.process(99, "steady", ticks=300)
        wait_for_rotations(machine, log, 2)
        assert not select.select([client], [], [], 0)[0]
    assert answer(client) == b"HTTP/1.1 200"
    assert exporter.settle()("hwtop_program_cpu_seconds_total", program="steady") == 3


@pytest.mark.full
def test_requests_and_responses_have_deadlines(serve, machine, connect):
    request = large_sample(machine)
    exporter = serve("--serve-commands", "-d", 1)
    exporter.metrics()
    started = time.monotonic()
    stalled = connect(exporter, request, room=4096)
    idle, dripping = connect(exporter), connect(exporter, b"GET / HTTP/1.1\r\nX: ")
    while not select.select([dripping], [], [], 0.3)[0]:
        assert time.monotonic() < started + SECONDS_TO_ASK + PATIENCE
        dripping.send(b"x")
    assert answer(dripping) == answer(idle) == b""
    assert time.monotonic() >= started + SECONDS_TO_ASK

    hang_up = select.poll()
    hang_up.register(stalled, select.POLLRDHUP)
    assert hang_up.poll(1000 * (SECONDS_TO_READ + PATIENCE))
    assert time.monotonic() >= started + SECONDS_TO_READ
