"""Key maps, htop's options, and what the screen remembers."""

import configparser
import os
import re
import shutil

import pytest

from support.program import eventually
from support.terminal import DOWN, ENTER, ESCAPE, F2, F6, HOME, LEFT, Terminal


@pytest.fixture
def few(machine):
    for pid, name, parent, size in (1, "init", 0, 1), (20, "db", 1, 9), (300, "web", 20, 5):
        machine.process(pid, name, ppid=parent, rss=size << 20)
    return "--sysroot", machine.root


def shows(screen, pids):
    screen.wait_until(lambda: screen.pids() == pids)


def selects(screen, pid):
    screen.wait_until(lambda: re.match(rf"│. *{pid} ", screen.selected))


def listed_keys(hwtop, *options):
    result = hwtop.run("--list-keys", *options)
    parser = configparser.RawConfigParser(delimiters=[" = "])
    parser.read_string(result.stdout.decode())
    keys = {action: value.split(", ") for action, value in parser["keys"].items()}
    return keys, result.stderr.decode()


# What htop's help says a key does, and hwtop's action for that. None: hwtop has no such function.
HTOP_HELP = {
    "hide/show header meters": None,
    "switch to next screen tab": "next-tab",
    "switch to previous screen tab": "previous-tab",
    "incremental name search": "search",
    "incremental name filtering": "filter",
    "tree view": "view-tree",
    "toggle program path": None,
    "toggle merged command": None,
    "pause/resume process updates": "pause",
    "show processes of a single user": "choose-user",
    "hide/show user process threads": "view-threads",
    "hide/show kernel threads": "kernel-threads",
    "cursor follows process": "follow",
    "expand/collapse tree": "expand collapse fold-all",
    "sort by PID, CPU%, MEM% or TIME": "sort-pid sort-cpu sort-memory sort-time",
    "invert sort order": "sort-reverse",
    "select sort column": "sort-menu",
    "tag process and its children": "tag-subtree",
    "tag process": "tag",
    "untag all processes": "untag-all",
    "kill process/tagged processes": "signal",
    "higher priority": "nice-lower",
    "lower priority": "nice-raise",
    "set CPU affinity": "affinity",
    "show process environment": "show-environment",
    "set IO priority": "io-priority",
    "list open files with lsof": "open-files",
    "list file locks of process": None,
    "trace syscalls with strace": "trace",
    "wrap process command": "open",
    "setup": "setup",
    "show this help screen": "help",
    "quit": "quit",
}


def test_the_htop_map_agrees_with_the_help_of_the_installed_htop(hwtop, cleanup, tmp_path):
    if not shutil.which("htop"):
        pytest.skip("needs htop")
    env = {"TERM": "xterm", "HOME": str(tmp_path), "PATH": "/usr/bin:/usr/local/bin"}
    htop = cleanup(Terminal(["htop", "--readonly", "-p", str(os.getpid())], env=env))
    htop.wait("F1Help")
    htop.send("h")
    htop.wait("Press any key")
    htop.process.kill()  # on a busy machine, htop takes Esc and q together for Alt-q
    htop.process.wait()
    keys, _ = listed_keys(hwtop, "--keys", "htop")
    owners = {key: action for action in reversed(keys) for key in keys[action]}
    owners |= {"S-Tab": owners["Shift-Tab"]}
    for words, actions in HTOP_HELP.items():
        theirs = re.search(rf"(\S+(?: \S+)*): {re.escape(words)}", htop.text)[1].split()
        theirs = theirs[-4 if "sort by" in words else -3 :]
        wanted = (actions or "").split() or [None]
        assert [owners.get(key) for key in theirs] == (wanted * 3)[: len(theirs)], words


def test_htops_keys_at_work(hwtop, few):
    screen = hwtop.screen(*few, "--keys", "htop")
    screen.wait("F3 search  F4 filter  F6 sort by  F9 signal  F5 tree  Space tag")
    screen.send("M")
    shows(screen, [20, 300, 1])
    screen.send("N")
    shows(screen, [1, 20, 300])
    screen.send("30")
    selects(screen, 300)
    screen.send(" ")
    screen.wait("1 tagged")
    screen.send("U20c")
    screen.wait("2 processes are tagged; U untags all")
    screen.send("Ut*")
    shows(screen, [1, 20])
    screen.send("[")
    screen.wait(r"Raise the nice value of 20 \(db\) by 1\?")
    screen.send(ESCAPE, "x")
    screen.wait("x does nothing here; F1 lists the keys")
    screen.send("l")
    screen.wait("Open files")
    screen.send(":")
    number = screen.wait(r"(\d+) Disks")[1]
    screen.send(number, ENTER)
    screen.wait("File systems")


def test_vis_keys_at_work(hwtop, few):
    screen = hwtop.screen(*few, "--keys", "vi", "-s", "pid")
    shows(screen, [1, 20, 300])
    steps = [("jj", 300), ("k", 20), ("g", 1), ("G", 300), ("g/b\r", 20), ("n", 300), ("N", 20)]
    for keys, pid in steps:
        screen.send(keys)
        selects(screen, pid)
    screen.send("?")
    screen.wait("Down, j +select the row below")


def test_a_file_and_the_settings_change_a_map(hwtop, few, tmp_path):
    hwtop.settings.parent.mkdir(parents=True)
    (hwtop.settings.parent / "mine.ini").write_text("base = vi\r\nsearch = Ctrl-S\r\n")
    hwtop.settings.write_text("[hwtop]\nkeys = mine.ini\n[Keys]\nfilter = |\n")
    keys, complaints = listed_keys(hwtop)
    assert (keys["move-up"], keys["search"], keys["filter"]) == (["Up", "k"], ["Ctrl-S"], ["|"])
    assert not complaints
    assert listed_keys(hwtop, "--keys", "default")[0]["search"] == ["/"]
    screen = hwtop.screen(*few)
    screen.wait(r"Ctrl-S search  \| filter")
    screen.send("|web\r")
    shows(screen, [300])


def test_mistakes_in_keys_are_named_and_the_rest_applies(hwtop, few):
    hwtop.settings.parent.mkdir(parents=True)
    hwtop.settings.write_text("[keys]\nqiut = Q\nhelp = k\nsearch = Ctrl-F\n")
    screen = hwtop.screen(*few)
    screen.wait_message("hwtop.ini:2: unknown action 'qiut'; did you mean 'quit'")
    screen.wait("Ctrl-F search .* k help")
    screen.send("q")
    assert "hwtop.ini:3: conflict: k is also the key of signal" in screen.finish()[1]
    hwtop.settings.write_text("[hwtop]\nkeys =\n")
    assert "hwtop.ini:2: the value is empty" in listed_keys(hwtop)[1]
    result = hwtop.run("--keys", "emacs")
    assert result.returncode == 2 and b"'emacs' is not default, htop or vi" in result.stderr


def test_htops_options(hwtop, few):
    screen = hwtop.screen(*few, "-t", "-sPERCENT_MEM", "-F", "web|db", "-C", "--no-mouse", "-U")
    screen.wait(r"Process tree .*filter: web\|db")
    screen.wait(r"MEM%v(?s:.*)`-web")
    assert b"1000h" not in screen.output and b"38;5;" not in screen.output
    screen.send(ESCAPE)
    shows(screen, [1, 20, 300])
    sample = hwtop.sample(*few, "--filter=WEB|db", "--sort-key", "M_RESIDENT", "-H", 3)
    assert [process["pid"] for process in sample["processes"]] == [20, 300] and sample["cpus"]
    assert b"only the table processes" in hwtop.run(*few, "-Fweb", "--tables", "cpus").stderr
    assert not hwtop.config.exists()


def test_new_and_ended_processes_are_highlighted(hwtop, machine, few):
    machine.uptime(1000)
    screen = hwtop.screen(*few, "-H600", "-s", "pid")
    shows(screen, [1, 20, 300])
    machine.process(400, "fresh", start=99_900)
    machine.remove("proc/300")
    screen.wait(r"^│ +20 .*\n│- *300 .* X .*web.*\n│\+ *400 ")


def test_an_ended_process_leaves_after_its_highlight(hwtop, machine, few):
    screen = hwtop.screen(*few, "--highlight-changes=0.3")
    screen.wait("web")
    machine.remove("proc/300")
    screen.wait_gone("web")


def test_a_recording_needs_no_option(hwtop, few, tmp_path):
    night = tmp_path / "night.hwtop"
    assert hwtop.run(*few, "--record", night, "-n", 2, "-d", 0.02).returncode == 0
    for operand in night, tmp_path / "renamed":
        operand.exists() or shutil.copy(night, operand)
        assert len(hwtop.sample(operand)["processes"]) == 3
    assert b"nihgt.hwtop: No such file" in hwtop.run(tmp_path / "nihgt.hwtop").stderr
    assert b"a command goes after --" in hwtop.run("/bin/true").stderr


def test_column_order_and_sort_are_remembered(hwtop, few):
    screen = hwtop.screen(*few)
    screen.wait("PID +USER")
    screen.send(F2)
    screen.click("[x] USER")  # hides it, and selects it
    screen.wait(r"\[ \] USER")
    screen.send(" ", LEFT * 2, ESCAPE)
    screen.wait("USER +PID")
    for key, mark in ("M", "RSS▾"), ("I", "RSS▴"):
        screen.pump(0.05)  # keys that come together are taken for a paste
        screen.send(key)
        screen.wait(mark)
    screen.process.terminate()
    assert screen.finish() == (0, "")

    screen = hwtop.screen(*few)
    screen.wait(r"USER +PID .*RSS▴ .*COMMAND(?s:.*) 1 (?s:.*) 300 (?s:.*) 20 ")
    screen.send(F6, HOME, ENTER)
    screen.wait("PID▴")
    screen.pump(0.05)
    screen.send("q")
    screen.finish()
    assert "sort = pid\nreverse = no\n" in hwtop.settings.read_text()


def test_a_column_order_can_be_written_by_hand(hwtop, few):
    hwtop.settings.parent.mkdir(parents=True)
    hwtop.settings.write_text("[column_order]\nRES = 1\ncommand = 2\npid = 3\n")
    hwtop.screen(*few).wait(r"│ +RSS +COMMAND +PID +USER")


def test_esc_returns_from_the_past_before_it_closes_a_page(hwtop, few):
    screen = hwtop.screen(*few, "-s", "pid")
    shows(screen, [1, 20, 300])
    screen.send(DOWN, ENTER)
    screen.wait("› 20")
    eventually(lambda: screen.send("[") or "l live" in screen.text)
    screen.send(ESCAPE)
    screen.wait_gone("l live")
    screen.wait("› 20")
    screen.send(ESCAPE, "[")
    screen.wait("l live")
    screen.send(ENTER)
    screen.wait("› 20")
    screen.send(ESCAPE)
    screen.wait_gone("› 20")
    screen.wait("l live")
    screen.send(ESCAPE)
    screen.wait_gone("l live")
