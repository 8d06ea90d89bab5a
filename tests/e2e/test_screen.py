"""The screen, driven by keys and the mouse."""

import os
import re
import signal
import time

import pytest

from support.program import eventually
from support.terminal import BACKSPACE, DOWN, END, ENTER, ESCAPE, F3, F6, F7, F8, HOME, RIGHT, YES

MIB = 1 << 20


@pytest.fixture
def screen(hwtop, machine):
    machine.process(1, "init", b"/sbin/init\0", ppid=0, rss=MIB, ticks=900)
    machine.process(2, "kthreadd", b"", ppid=0, flags=0x200000)
    machine.process(10, "db", b"db\0--port\x005432\0", rss=300 * MIB, uid=1000)
    machine.process(20, "web", b"web\0--master\0", rss=20 * MIB, uid=1000)
    machine.process(21, "web", b"web\0--worker\0" + b"x" * 150 + b"-tail", ppid=20, rss=30 * MIB)
    machine.process(22, "web", b"web\0--worker\0", ppid=20, rss=50 * MIB)
    screen = hwtop.screen("--sysroot", machine.root)
    screen.wait(r"0\.0 .* db --port 5432")
    return screen


def shows(screen, pids):
    screen.wait_until(lambda: screen.pids() == pids)


def selects(screen, pid):
    screen.wait_until(lambda: re.match(rf". +{pid} ", screen.selected))


@pytest.mark.alone
def test_the_overview_needs_no_key(hwtop, workload):
    spinner = workload("open('/proc/self/comm', 'w').write('spinner')\nstep()\nburn(600)")
    spinner.tell()
    screen = hwtop.screen(size=(80, 24))
    screen.wait_until(lambda: screen.pids()[:1] == [spinner.pid])
    for part in ("load", r"CPU \d+% of \d+", "Memory", "cache", "disk", "net", "WAIT%", "q quit"):
        screen.wait(part)


def test_sorting(screen):
    screen.send("M")
    shows(screen, [10, 22, 21, 20, 1])
    screen.send("I")
    shows(screen, [1, 20, 21, 22, 10])
    screen.send("T")
    screen.wait("TIME▾")
    screen.send("P", ">")
    screen.wait("KIDS%▾")
    screen.send(F6, HOME, DOWN, ENTER)
    screen.wait("PPID▴")


def test_filter_as_you_type(screen):
    screen.send("\\", "WEB")
    shows(screen, [20, 21, 22])
    screen.send(" ada")
    shows(screen, [20])
    screen.send("z")
    screen.wait("Nothing matches")
    screen.send(BACKSPACE, ENTER)
    screen.wait("filter: WEB ada")
    screen.send(ESCAPE)
    shows(screen, [1, 10, 20, 21, 22])


def test_search(screen):
    screen.send("/", "worker")
    selects(screen, 21)
    screen.send(ENTER, F3)
    selects(screen, 22)
    screen.send("/", "nowhere")
    screen.wait("no match")
    assert len(screen.pids()) == 5


def test_user_and_kernel_threads(screen):
    screen.send("K")
    shows(screen, [1, 2, 10, 20, 21, 22])
    screen.send("u", DOWN, ENTER)
    shows(screen, [10, 20])
    screen.wait("user: ada")


def test_the_tree_folds_and_totals(screen):
    screen.send("t", "M")
    shows(screen, [1, 10, 20, 22, 21])
    screen.wait(r"20\.0M +100M .*└─web --master")
    screen.send(DOWN, DOWN, "-")
    shows(screen, [1, 10, 20])
    screen.wait(r" 100M +100M .*\+2 web")
    screen.send("+")
    shows(screen, [1, 10, 20, 22, 21])


def test_a_deep_chain_is_in_order_with_its_indent_capped(hwtop, machine):
    for pid in range(1, 301):
        machine.process(pid, f"link{pid}", ppid=pid + 1)
    screen = hwtop.screen("--sysroot", machine.root, size=(80, 24))
    screen.wait("link1")
    screen.send("2", "t")
    shows(screen, list(range(300, 282, -1)))
    screen.send(END)
    shows(screen, list(range(18, 0, -1)))
    screen.wait(r"link1 ")


def test_totals_by_program_and_user(screen):
    screen.send("p")
    screen.wait(r" 100M .* web ×3")
    screen.send("/", "web", ENTER, ENTER)
    screen.wait("Overview › web")
    shows(screen, [20, 21, 22])
    screen.send(ESCAPE, "U")
    screen.wait(r" 320M .* ada ×2")


def test_the_selection_follows_its_process_and_rows_hold_still(screen, machine):
    screen.send("M", DOWN)
    selects(screen, 22)
    machine.process(22, "web", ppid=20, rss=900 * MIB)
    screen.wait("900M")
    assert screen.pids()[:2] == [10, 22]
    shows(screen, [22, 10, 21, 20, 1])
    selects(screen, 22)


def test_a_reused_pid_does_not_inherit_the_open_page(screen, machine):
    screen.send(DOWN, ENTER)
    screen.wait(r"› 10 \(db\)")
    machine.process(10, "db", start=5000)  # first, or a sample could mix two processes' files
    machine.process(10, "other", start=5000)
    screen.wait("The process has ended")
    assert "other" not in screen.text


def test_a_long_command_scrolls(screen):
    assert "-tail" not in screen.text
    screen.send(*[RIGHT] * 20)
    screen.wait("-tail")


def test_pause(screen, machine):
    screen.send(" ")
    screen.wait("PAUSED")
    machine.process(99, "latecomer")
    screen.pump(0.7)
    assert "latecomer" not in screen.text
    screen.send(" ")
    screen.wait("latecomer")


def test_mouse(screen):
    screen.click("RSS")
    shows(screen, [10, 22, 21, 20, 1])
    screen.click("--master")
    selects(screen, 20)
    screen.click("--master", button=64)
    selects(screen, 10)
    screen.click("--port")
    screen.wait(r"› 10 \(db\)")
    screen.click("Esc back")
    screen.click("Disks")
    screen.wait("File systems")


def test_clicks_and_keys_that_arrive_together_all_count_in_order(screen):
    def click_on(text):
        y, line = next((y, line) for y, line in enumerate(screen.lines) if text in line)
        place = f"\x1b[<0;{line.index(text) + 1};{y + 1}"
        return f"{place}M{place}m"

    screen.send(click_on("TIME") + click_on("RSS") + "I")
    shows(screen, [1, 20, 21, 22, 10])


@pytest.mark.parametrize("button", [0, 2, 66, 130])
def test_no_mouse_report_holds_the_screen_up(screen, machine, button):
    screen.click("hwtop", button)
    machine.process(99, "latecomer")
    screen.wait("latecomer")


def test_help_explains_the_visible_columns(screen):
    screen.send("?")
    screen.wait("filter as you type")
    screen.send(END)
    screen.wait("WAIT% +Time that threads waited for a CPU")


def test_one_process_and_its_threads(hwtop, workload, tmp_path):
    process = workload(
        f"""
        os.chdir("{tmp_path}")
        server = socket.create_server(("127.0.0.1", 0))
        def helper():
            ctypes.CDLL(None).prctl(15, b"the-helper")
            time.sleep(600)
        threading.Thread(target=helper).start()
        step(server.getsockname()[1])
    """
    )
    screen = hwtop.screen("-p", process.pid, size=(170, 56))
    shows(screen, [process.pid])
    screen.send("H")
    screen.wait("the-helper")
    screen.send(ENTER)
    for part in (
        r"python3 -c\)",
        r"PSS \d",
        re.escape(str(tmp_path)),
        r"in \w*pipe",
        "the-helper",
        "open files +\\d",
    ):
        screen.wait(part)
    screen.wait(f"listen +127.0.0.1:{process.said}")
    screen.send(ENTER)
    screen.wait(r"step\('done'\)")


def test_a_signal_is_sent_only_after_confirming(hwtop, workload):
    victim = workload("")
    screen = hwtop.screen("-p", victim.pid)
    shows(screen, [victim.pid])
    screen.send("k", ENTER)
    screen.wait(f"Send SIGTERM to {victim.pid}")
    screen.send("n")
    screen.pump(0.3)
    assert victim.process.poll() is None
    screen.send("k", DOWN, ENTER, YES)
    assert victim.process.wait(20) == -signal.SIGKILL


def test_typing_a_signals_number_selects_that_signal(screen):
    for number, name in (("15", "SIGTERM"), ("1", "SIGHUP"), ("19", "SIGSTOP"), ("159", "SIGKILL")):
        screen.send("k", *number, ENTER)
        screen.wait(f"Send {name} to")
        screen.send("n")


def test_busy_rates_still_fit_at_80_columns(hwtop, machine):
    machine.disks({"sda": {}})
    machine.write("proc/net/dev", "eth0:" + " 0" * 16)
    screen = hwtop.screen("--sysroot", machine.root, size=(80, 24))
    screen.wait("disk r 0 w 0")
    began = time.monotonic()

    def shows_while_busy(pattern):
        size = int(125e6 * (time.monotonic() - began))
        machine.disks({"sda": {2: size // 512, 6: size // 512}})
        machine.write("proc/net/dev", "eth0:" + f" {size}" * 16)
        return re.search(pattern, screen.text)

    screen.wait_until(lambda: shows_while_busy(r"disk r \d{3}M(/s)? w \d{3}M"))
    screen.wait_until(lambda: shows_while_busy(r"net rx \d{3}M tx \d{3}M"))


def test_a_signal_never_reaches_a_pid_reused_during_the_prompt(hwtop, sandbox):
    sandbox.start("sleep 600", pid=500)
    screen = hwtop.screen("-p", 500, prefix=sandbox.prefix)
    screen.wait("sleep 600")
    screen.send("k", ENTER)
    screen.wait("Send SIGTERM to 500")
    sandbox.end(500)
    sandbox.start("sleep 601", pid=500)
    screen.wait("sleep 601")
    screen.send(YES)
    screen.wait("was not sent to 500: it has ended")
    assert "601" in sandbox.sh("cat /proc/500/cmdline")


def test_a_made_up_machines_pids_are_never_signalled(hwtop, machine, workload):
    bystander = workload("")
    start = int(open(f"/proc/{bystander.pid}/stat").read().split()[21])
    machine.process(bystander.pid, start=start)
    screen = hwtop.screen("--sysroot", machine.root)
    shows(screen, [bystander.pid])
    screen.send("k", ENTER, YES)
    screen.wait("does not act on processes under --sysroot")
    assert bystander.process.poll() is None


def test_renice_reaches_every_thread(hwtop, workload):
    process = workload("threading.Thread(target=time.sleep, args=(600,)).start()")
    nices = lambda: {os.getpriority(0, int(tid)) for tid in os.listdir(f"/proc/{process.pid}/task")}
    screen = hwtop.screen("-p", process.pid)
    shows(screen, [process.pid])
    screen.send(F8, F8)
    eventually(lambda: nices() == {os.nice(0) + 2})


@pytest.mark.root
def test_an_ordinary_user_is_told_what_needs_root(hwtop, workload):
    screen = hwtop.screen("-p", workload("").pid, ordinary=True)
    screen.wait("READ/s, WRITE/s: needs root")
    screen.send(F7)
    screen.wait("Cannot renice .* needs root")
    screen.send("k", ENTER, YES)
    screen.wait("was not sent .* needs root")


def test_sockets_are_read_only_while_they_are_shown(hwtop, workload):
    talker = workload(
        """
        server = socket.create_server(("127.0.0.1", 0))
        near, far = socket.create_connection(server.getsockname()), server.accept()[0]
        print(server.getsockname()[1], flush=True)
        while True:
            near.sendall(b"x" * 1000)
            far.recv(1000)
            time.sleep(0.02)
    """
    )
    screen = hwtop.screen()
    screen.wait("COMMAND")
    screen.click("6 Net")
    screen.wait(rf"K +{talker.pid} .* 127.0.0.1:{talker.said}")
    screen.wait("unattributed rx")
    mark = f"mark{os.getpid()}"
    screen.send("1", "\\" + mark + ENTER)
    screen.wait(f"filter: {mark}")
    for _ in range(2):  # the first can be in a sample that began while the tab was shown
        pid = workload(f"# {mark}").pid
        screen.wait_until(lambda: pid in screen.pids())
    screen.send(" ")
    screen.click("6 Net")
    screen.wait("Not collected")
