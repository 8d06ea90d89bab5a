"""Start time, terminal, PSS and listening ports, against ps and known workloads."""

import os
import pty
import signal
import socket
import subprocess
import sys
from datetime import datetime

import pytest
from pytest import approx

from support.program import row

MIB = 1 << 20


def columns(hwtop, names, *options):
    return hwtop.sample("--tables", "processes", "--columns", f"pid,{names}", *options)


@pytest.fixture
def python():
    """Runs a script, and returns it with the first line that it prints."""
    started = []

    def start(script, *prefix):
        command = [*prefix, sys.executable, "-c", script + "\nimport sys\nsys.stdin.read()"]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        return started[-1], [int(word) for word in started[-1].stdout.readline().split()]

    yield start
    for process in started:
        process.communicate()


def test_start_time_and_terminal_are_those_of_ps(hwtop, python):
    master, slave = pty.openpty()
    name = os.ttyname(slave)
    job, _ = python(f"import os\nos.setsid()\nos.open({name!r}, os.O_RDWR)\nprint(flush=True)")
    daemon, _ = python("import os\nos.setsid()\nprint(flush=True)")
    sample = columns(hwtop, "STARTTIME,TTY")
    job.communicate()
    os.close(master)
    os.close(slave)
    assert row(sample, "processes", pid=job.pid)["terminal"] == name[len("/dev/") :]
    found = row(sample, "processes", pid=daemon.pid)
    assert found["terminal"] is None
    ps = ["env", "TZ=UTC", "LC_ALL=C", "ps", "-o", "lstart=", "-p", str(daemon.pid)]
    started = datetime.strptime(subprocess.check_output(ps, text=True).strip(), "%c")
    assert found["start_time"][:19] == started.isoformat()


def test_the_screen_shows_a_start_time_in_the_local_zone(hwtop, machine):
    machine.write("proc/stat", (machine.root / "proc/stat").read_text() + "btime 86400\n")
    machine.process(50, start=3600 * os.sysconf("SC_CLK_TCK"))
    options = "--sysroot", machine.root, "--columns", "pid,start_time,command"
    hwtop.screen(*options, env={"TZ": "EET-2"}).wait(r"50 +1970-01-02 03:00 +worker")


def test_terminals_of_other_drivers(hwtop, machine):
    devices = {"tty2": (4, 2), "ttyS1": (4, 65), "pts/300": (136, 300), "hvc0": (229, 0)}
    devices["204:64"] = 204, 64
    for pid, device in enumerate(devices.values(), 50):
        machine.process(pid, terminal=os.makedev(*device))
    (machine.root / "sys/dev/char").mkdir(parents=True)
    (machine.root / "sys/dev/char/229:0").symlink_to("../../devices/virtual/tty/hvc0")
    sample = columns(hwtop, "tty", "--sysroot", machine.root)
    assert [row(sample, "processes", pid=50 + n)["terminal"] for n in range(5)] == list(devices)


def test_pss_divides_shared_pages(hwtop, python):
    script = "import os\nheld = b'x' * (64 << 20)\nif child := os.fork():\n print(child, flush=True)"
    job, (child,) = python(script)
    sample = columns(hwtop, "rss,pss", "-p", f"{job.pid},{child}")
    for process in sample["processes"]:
        assert process["rss_bytes"] > 64 * MIB
        assert process["pss_bytes"] == approx(35 * MIB, abs=4 * MIB)
    assert len(sample["processes"]) == 2


def test_pss_is_read_only_when_asked_for_and_within_limits(hwtop, machine):
    for pid, rss in (50, 8 * MIB), (51, 33 << 30), (52, 8 * MIB):
        machine.process(pid, name=f"p{pid}", rss=rss)
        machine.write(f"proc/{pid}/smaps_rollup", "Rss: 8192 kB\nPss: 2048 kB\nPss_Anon: 7 kB\n")
    machine.hang("proc/52/smaps_rollup")
    root = "--sysroot", machine.root
    assert row(hwtop.sample(*root), "processes", pid=50)["pss_bytes"] is None
    sample = columns(hwtop, "M_PSS", *root, "--name", "p50,p51")
    assert {p["pid"]: p["pss_bytes"] for p in sample["processes"]} == {50: 2 * MIB, 51: None}
    assert "over 32G" in sample["missing"]["processes.pss_bytes"]
    with pytest.raises(OSError):  # no reader has opened the pipe of the process outside the filter
        os.open(machine.root / "proc/52/smaps_rollup", os.O_WRONLY | os.O_NONBLOCK)
    sample = columns(hwtop, "pss", *root, "--where", "pss>1M")
    assert sample["processes"] == [{"pid": 50, "pss_bytes": 2 * MIB}]


LISTEN = """
import os, signal, socket
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
tcp = socket.create_server(("127.0.0.1", 0))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 0))
if worker := os.fork():
    print(tcp.getsockname()[1], udp.getsockname()[1], worker, flush=True)
    signal.sigtimedwait([signal.SIGUSR1], 60)
    tcp.close()
"""


def test_listening_ports(hwtop, python):
    stream = hwtop.stream("-d", 0.1, "--tables", "listeners,processes", "--sort", "ports")
    stream.next()
    server, (tcp, udp, worker) = python(LISTEN)
    ports = lambda sample, pid: (row(sample, "processes", pid=pid) or {}).get("listening_ports")
    both = f"{tcp},{udp}/udp"
    with socket.create_connection(("127.0.0.1", tcp)):
        sample = stream.until(
            lambda sample: ports(sample, server.pid) == ports(sample, worker) == both
            and row(sample, "listeners", pid=server.pid, port=tcp, waiting_connections=1)
        )
    assert row(sample, "listeners", pid=server.pid, protocol="udp")["local"] == f"127.0.0.1:{udp}"
    assert not row(sample, "listeners", pid=worker)
    server.send_signal(signal.SIGUSR1)
    sample = stream.until(
        lambda sample: ports(sample, server.pid) == f"{udp}/udp"
        and row(sample, "listeners", pid=worker)
    )
    assert row(sample, "listeners", pid=worker)["port"] == tcp


@pytest.mark.root
def test_a_port_in_another_network_namespace(hwtop, python):
    script = "import socket\ntcp = socket.create_server(('', 80))\nprint(flush=True)"
    server, _ = python(script, "unshare", "--net")
    screen = hwtop.screen("-p", server.pid)
    screen.click("Net")
    screen.wait(rf"80 +tcp +0\.0\.0\.0:80 +0 +{server.pid} ")
