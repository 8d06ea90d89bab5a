"""The screen for several hosts: through a real sshd, and for a folder of their recordings."""

import re
import sys
from datetime import datetime, timezone

import pytest

from support import logs
from support.accelerators import Server
from support.logs import TEXT, column
from support.program import eventually
from support.terminal import DOWN, END, ENTER, ESCAPE, F6, HOME, YES
from support.tracing import Tracing, attachments

START = datetime(2026, 3, 2, tzinfo=timezone.utc).timestamp()
TABLES = {
    "system": [column("hostname", TEXT)],
    "processes": [column("pid"), column("name", TEXT)],
    "accelerators": [column("index"), column("holders"), column("state", TEXT)],
    "findings": [column(name, TEXT) for name in ("severity", "kind", "text")],
}


def recording(host, seconds, holders=lambda second: [0, 1], more={}):
    writer = logs.Writer(TABLES, host, boot=host)
    for second in seconds:
        cards = [dict(index=i, holders=n, state="available") for i, n in enumerate(holders(second))]
        now = {"system": [{"hostname": host}], "processes": [{"pid": 7, "name": f"at-{second}"}]}
        writer.sample(START + second, {**now, "accelerators": cards, **more})
    return writer.data


def test_a_folder_shows_all_hosts_at_one_time(hwtop, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "1").write_bytes(recording("a", range(30), lambda second: [0, int(second > 9)]))
    (folder / "2").write_bytes(recording("b", range(10), lambda second: [0, 0, 1]))
    screen = hwtop.screen("--replay", folder, size=(100, 24), env={"TZ": "UTC"})
    screen.wait("2 hosts.*REPLAY.*00:00:29")
    screen.wait("1 of 2 cards free.*1 absent")
    screen.wait("b +not recorded at this time; its last sample is from 2026-03-02 00:00:09")
    screen.send(HOME, "]", "]")
    screen.wait("00:00:02(.|\n)*4 of 5 cards free")
    screen.wait(r"b .* ··○ +2")

    screen.send("2", "\\", "use=held", ENTER)
    screen.wait("Cards 1 ")
    screen.wait(r"b +2 .*held")
    screen.send(ENTER, "2")
    screen.wait("Hosts › b(.|\n)*at-2")
    screen.send(END)
    screen.wait("at-9")
    screen.send(ESCAPE)
    screen.wait("2 hosts.*00:00:09")
    screen.send("k")
    screen.wait_message("This key works inside a host")


def test_the_next_host_keeps_the_sort(hwtop, tmp_path):
    for host in "ab":
        (tmp_path / f"{host}.hwtop").write_bytes(recording(host, range(3)))
    screen = hwtop.screen("--replay", tmp_path / "a.hwtop", tmp_path / "b.hwtop")
    screen.wait("2 hosts")
    screen.send(ENTER, "2", F6, HOME, ENTER)
    screen.wait("Hosts › a(?s:.*)PID▴")
    screen.pump(0.05)  # keys that come together are taken for a paste
    screen.send(ESCAPE)
    screen.wait("2 hosts")
    screen.send(DOWN, ENTER, "2")
    screen.wait("Hosts › b(?s:.*)PID▴")


def test_hosts_are_listed_opened_and_left(hwtop, network, cleanup, build):
    server = cleanup(Server(build))
    server.eight_c500()
    cards, plain = network.add("cards"), network.add("plain", clock_ahead=86400)
    variables = " ".join(f"{name}={value}" for name, value in server.env.items())
    cards.replace_hwtop(f'exec env {variables} {hwtop.binary} --sysroot {server.root} "$@"')
    (plain.home / "nap.py").write_text("import time\ndef napping():\n time.sleep(999)\nnapping()")
    plain.start(f"{sys.executable} {plain.home}/nap.py")
    network.config.write_text(
        "Host stranger\n HostName plain\n UserKnownHostsFile /dev/null\nHost *\n"
        + network.config.read_text()
    )
    # Without BatchMode, ssh would ask about the stranger's key on the terminal.
    options = "--hosts", "cards,plain,stranger", "--ssh", "env ssh"
    screen = hwtop.screen(*options, prefix=network.prefix)
    screen.wait("5 of 8 cards free +1 down")
    screen.wait(r"cards .* ····○·\S\S +5")
    screen.wait(r"plain .*\d+%")
    screen.wait_message("stranger: ssh does not know the host's key.* Try: env ssh stranger true")
    assert b"fingerprint" not in screen.output
    screen.send("2")
    screen.wait("cards +6 .*busy .*97% .*62.2/64G .*vllm-serve")

    screen.send("1", DOWN, ENTER, "2")
    screen.wait("Hosts › plain +by ssh(.|\n)*nap.py")
    screen.send("\\", "nap.py", ENTER)
    screen.wait("Processes 1 ")
    screen.send("k")
    screen.wait_message("Signals and renice are off: hwtop only watches a process on another host")
    screen.send("b")
    screen.wait(r"napping \(")
    screen.wait_gone("stale")
    screen.send(ESCAPE, "[")
    screen.wait("REWIND")

    plain.replace_hwtop("echo broken >&2")
    plain.sh(f"kill -9 {' '.join(map(str, plain.streams()))} || true")
    screen.wait("plain is down, and these figures are old")
    screen.send(ESCAPE, ESCAPE, ESCAPE)
    screen.wait("plain +down for")
    plain.install()
    screen.send(ENTER)
    screen.wait("Hosts › plain")
    screen.wait_gone("plain is down")
    screen.send("q")
    assert screen.finish() == (0, "")
    eventually(lambda: not cards.streams() and not plain.streams())


def test_a_key_traces_a_remote_process_and_leaving_the_host_detaches(hwtop, network, cleanup, build):
    Tracing(hwtop, build, cleanup).need()
    node = network.add("node")
    (node.home / "ask.py").write_text("import os, time\nwhile 1: os.getppid(), time.sleep(0.02)")
    pid = node.start(f"{sys.executable} {node.home}/ask.py")
    screen = hwtop.screen("--hosts", "node", "-p", pid, prefix=network.prefix)
    screen.wait("Hosts › node")
    screen.send("2")
    screen.wait(rf"{pid} root")
    screen.send("x", YES)
    screen.wait(rf"{pid} +python\S* +getppid +[1-9]")
    remote = min(node.streams())
    is_attached = lambda: attachments(f"{node.pid}/root/proc/{remote}")[0]
    assert is_attached()
    screen.wait_until(lambda: screen.send(ESCAPE) or "1 host " in screen.text)
    screen.wait_until(lambda: not is_attached())
    assert remote in node.streams()


def test_the_screen_does_not_narrow_the_traces_of_the_command_line(hwtop, tmp_path):
    (tmp_path / "stream").write_bytes(recording("only", [0]))
    (requests := tmp_path / "requests").touch()
    ssh = f"sh -c 'cat {tmp_path}/stream; cat >{requests}'"
    screen = hwtop.screen("--hosts", "only", "--ssh", ssh, "--trace", "syscalls", "-d", 3600)
    screen.wait("Hosts › only")
    screen.wait_until(lambda: "trace=syscalls" in requests.read_text())
    screen.send("2")
    screen.wait("at-0")
    screen.send("x")
    screen.wait_gone("╭ Processes")
    screen.send("q")
    assert screen.finish() == (0, "")
    assert "traced=" not in requests.read_text()


@pytest.fixture
def sending(hwtop, tmp_path):
    """A screen for hosts that each send the given bytes, and then stay connected."""

    def start(interval=3600, **streams):
        for host, data in streams.items():
            (tmp_path / host).write_bytes(data)
        ssh = f"""sh -c 'cat "{tmp_path}/$0"; cat >/dev/null'"""
        return hwtop.screen("--hosts", ",".join(streams), "--ssh", ssh, "-d", interval)

    return start


def test_one_host_opens_at_once(sending):
    screen = sending(only=recording("only", [0]))
    screen.wait("Hosts › only(.|\n)*at-0")
    screen.send(ESCAPE)
    screen.wait("1 host .*(.|\n)*only: its clock is .* behind this machine's")


def test_the_cards_of_a_slow_host_are_not_called_free(sending):
    screen = sending(interval=0.02, slow=recording("slow", [0]), mute=logs.log_header())
    screen.wait("slow +late: its latest sample is")
    screen.wait("mute +connecting")
    screen.wait_gone("cards free")


def test_what_a_host_sends_is_bounded_and_stays_text(sending):
    finding = {"severity": "critical", "kind": "x", "text": "\x1b]0;title\x07\x1b[2Jbad\u202e"}
    flood = logs.Writer({"processes": [column("pid")]})
    flood.frame(b"O", flood.schema(), 1)
    rows = (logs.number(3) + logs.step(1) + logs.step(0) + logs.number(0, 0)) * 300_000
    reading = logs.step(0) * 2 + logs.number(0) + rows + logs.number(0)
    flood.frame(b"K", logs.number(1, 1, 1, 0, 0, 1, 3) + reading + logs.number(0), 1)
    huge = logs.Writer({})
    huge.frame(b"O", huge.schema(), 1, sizes=(60 << 20, 60 << 20))
    screen = sending(
        sly=recording("sly", [0], more={"findings": [finding]}),
        flood=flood.data,
        huge=huge.data,
        noisy=recording("noisy", [0]) + b"a line from a background job, which is long enough\n",
    )
    screen.wait_message("flood, huge: the host sent a sample that is too large")
    screen.wait_message("noisy: the samples arrive damaged")
    screen.wait("sly: .*title.*bad")
    assert not re.search(rb"\x1b\]0;|\x07|\xe2\x80\xae", screen.output)
