"""Pasted text never signals, changes a process's scheduling, starts a trace or writes a file."""

import os
import random
import re
import signal
import subprocess

import pytest

from support.program import eventually
from support.terminal import DOWN, ENTER, ESCAPE, YES, Terminal
from support.tracing import attachments
from support.workloads import pending_signals

START, END = "\x1b[200~", "\x1b[201~"

LINES = """\
kubectl get pods
make -j 8
kill -9 4242
docker exec -it web bash
tar xzf backup.tar.gz && cd backup
sudo systemctl restart nginx
yes | apt-get install -y linux-tools
sed 10
head -n 5
cd 2
#!/bin/sh
for work in $(seq 1 15); do
\techo "$work" > /dev/null
    export PATH=$HOME/bin:$PATH
done
SELECT key FROM jobs WHERE x = 0;
Some days you ask why the disk is slow.  Yes, really.
Okay, thank you.  I will look at it by Monday.
Größe: 12 КБ 漢字
y
k
x
0
r
w
S
D
AD
yR19
a0
i
O
s
]]] [[[ * c U
jjj
PM

""".split("\n")

# A map that tries to let text through: letters move, choose and renice.
RECKLESS = """\
move-down = Down, e, o, Space
move-up = Up, a
last-row = t
nice-raise = s
terminate = i
setup = l
toggle = n
column-right = c
answer-no = none
"""
# For each map, the keys that close whatever a paste opened, and show the live, plain list.
BACK_TO_THE_LIST = {
    "default": "2ltpp",
    "vi": "2$tpp",
    "htop": "EtGG",
    "reckless": "2pp",
}


@pytest.fixture
def victim(workload):
    """It blocks every signal that it can, so that one that was sent stays pending."""
    return workload("import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder"


@pytest.fixture
def screen(hwtop, victim, folder):
    screen = hwtop.screen("-p", victim.pid, prefix=["env", "-C", folder])
    screen.wait_until(lambda: screen.pids() == [victim.pid])
    return screen


def wait_for_keys(screen):
    """Returns when hwtop has handled all the input so far."""
    screen.send(ESCAPE * 2 + "/all keys read")
    screen.wait("Search: all keys read")
    screen.send(ESCAPE)
    screen.wait_gone("Search: ")


def assert_harmless(hwtop, screen, victim, folder, may_save=()):
    wait_for_keys(screen)
    screen.send("q")
    assert screen.finish() == (0, "")
    assert pending_signals(victim.pid) == set()
    assert os.getpriority(os.PRIO_PROCESS, victim.pid) == os.nice(0)
    assert os.sched_getaffinity(victim.pid) == os.sched_getaffinity(0)
    priority = lambda pid: subprocess.check_output(["ionice", "-p", str(pid)])
    assert priority(victim.pid) == priority(os.getpid())
    assert not list(folder.iterdir())
    if hwtop.config.exists():
        assert may_save and set(re.findall(r"(\w+) =", hwtop.settings.read_text())) <= set(may_save)


def random_paste(chance):
    text = chance.choice(["\n", "\r", "\r\n"]).join(chance.choices(LINES, k=chance.randint(1, 6)))
    # A selection can start anywhere. A `q` would quit, and has a test of its own.
    return (text[chance.choice([0, chance.randint(0, len(text))]) :] + "\r").replace("q", "Q")


@pytest.mark.parametrize("keys", BACK_TO_THE_LIST)
def test_no_text_does_harm_without_bracketed_paste(hwtop, victim, folder, tmp_path, keys):
    name = keys
    if keys == "reckless":
        name = tmp_path / "keys.ini"
        displaced = "show-environment open-files pause affinity view-tree sort-menu go-live"
        unbound = "".join(f"{action} = none\n" for action in displaced.split())
        name.write_text(RECKLESS + unbound + "go-to-tab = 1 2 3 4 5 6 7 8 9 0\n")
    screen = hwtop.screen("-p", victim.pid, "--keys", name, prefix=["env", "-C", folder])
    screen.wait_until(lambda: screen.pids() == [victim.pid])
    chance = random.Random(15)
    for count in range(400 if keys == "default" else 200):
        if keys == "htop" and count % 4 == 0:  # it has no key for a tab
            os.write(screen.master, (ESCAPE * 4 + "\x1b[<0;4;2M\x1b[<0;4;2m").encode())
        data = (ESCAPE * 4 + BACK_TO_THE_LIST[keys] + random_paste(chance)).encode()
        size = chance.choice([1, 7, len(data)]) if count % 50 == 0 else len(data)
        for start in range(0, len(data), size):
            os.write(screen.master, data[start : start + size])
            if count % 50 == 0:
                screen.pump(0)
        if count % 40 == 0 and keys != "htop":
            # A trace lasts until its tab is left, and going to the tab does not leave it.
            screen.send(ESCAPE + "0")
            screen.wait("Nothing is attached|Nothing was being traced")
        elif count % 40 == 0:
            wait_for_keys(screen)
    assert attachments(screen.process.pid)[0] == set()
    # On a busy machine, text that is sent byte by byte is as slow as typing.
    assert_harmless(hwtop, screen, victim, folder, may_save=["sort", "reverse"])


def test_text_saves_no_sort(hwtop, screen, victim, folder):
    screen.send("MI" + "2" * 50)
    screen.wait("RSS▴")
    assert_harmless(hwtop, screen, victim, folder)


@pytest.mark.parametrize("opening", ["x", "0x", "0\r"])
def test_text_starts_no_trace(screen, opening):
    screen.send(opening + "y \r1\r" + ESCAPE + "0")
    wait_for_keys(screen)
    screen.wait("Nothing is attached")


def test_text_takes_the_selection_off_yes(hwtop, screen, victim, folder):
    for question in "k\r", "D", "R5\r", "a0\r", "O\r", "y\x1b[19~", "r", "d2\r", "S":
        screen.send(question, DOWN, "echo y\r" + ESCAPE + "2")
    assert_harmless(hwtop, screen, victim, folder)


def test_a_confirmation_starts_on_no_and_fast_keys_can_say_yes(screen, victim):
    screen.send("k" + ENTER * 2)
    screen.send("k", ENTER, "y")
    screen.wait("Select with Up and Down, then press Enter")
    assert pending_signals(victim.pid) == set()
    screen.send("nk1" + ENTER + DOWN * 5 + ENTER)
    assert eventually(lambda: pending_signals(victim.pid)) == {signal.SIGHUP}


def test_yes_takes_two_clicks(screen, victim):
    screen.send("k", ENTER)
    screen.click("Yes")
    screen.send("n")
    wait_for_keys(screen)
    assert pending_signals(victim.pid) == set()
    screen.send("k", ENTER)
    screen.click("Yes")
    screen.click("Yes")
    assert eventually(lambda: pending_signals(victim.pid)) == {signal.SIGTERM}


@pytest.mark.parametrize("keys", ["k\r", "x"])
def test_a_confirmation_names_the_user_container_and_command(hwtop, machine, keys):
    machine.container(40, "/machine.slice/machine-box.scope", uid=1000)
    machine.write("proc/40/cmdline", b"train\0--epochs\x0090\0")
    screen = hwtop.screen("--sysroot", machine.root, size=(80, 24))
    screen.wait("train --epochs")
    screen.send(keys)
    screen.wait(r"│ user +ada .*\n.*│ container +box .*\n.*│ command +train --epochs 90 ")


def test_a_confirmation_says_that_a_process_is_in_no_container(hwtop, machine):
    machine.container(40, "/system.slice/cron.service")
    screen = hwtop.screen("--sysroot", machine.root)
    screen.wait_until(lambda: screen.pids() == [40])
    screen.send("k", ENTER)
    screen.wait(r"container +- \(it is in no container\)")


def test_a_bracketed_paste_is_ignored_outside_a_prompt(hwtop, screen, victim, folder):
    assert b"\x1b[?2004h" in screen.output
    screen.send(f"{START}k\r{YES}q{END}")
    screen.wait("Pasted text was ignored")
    screen.send("k", ENTER, DOWN, f"{START}\r{END}")
    assert_harmless(hwtop, screen, victim, folder)


def test_a_bracketed_paste_is_only_text_in_a_prompt(screen):
    screen.send("\\", f"{START}\rone\r\ntwö\r", END[:3])
    screen.pump(0.1)  # longer than ncurses waits for the rest of a sequence
    screen.send(END[3:], "!")
    screen.wait("Filter: one twö!")
    screen.send(ENTER)
    screen.wait("filter: one twö!")


def test_the_rest_of_a_paste_that_quits_does_not_reach_the_shell(hwtop, victim, cleanup, folder):
    command, env = hwtop.launch([], env={"PS1": "prompt> "})
    shell = cleanup(Terminal(["sh", "-c", "exec sh -i 2>&1"], env=env, cwd=folder))
    shell.send(f"{command[0]} -p {victim.pid}\n")
    shell.wait("COMMAND")
    shell.send("q\ntouch leftover\n")
    shell.wait_until(shell.is_restored)
    shell.send("exit\n")
    assert shell.finish()[0] == 0 and not list(folder.iterdir())
