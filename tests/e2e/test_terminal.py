"""Sizes, character sets, and giving the terminal back."""

import os
import random
import re
import signal

import pytest

from support import terminal
from support.terminal import DOWN, ENTER, ESCAPE, F2, Terminal


def test_quit_and_ctrl_c_restore_the_terminal(hwtop):
    for key in "q\x03":
        screen = hwtop.screen()
        screen.wait("COMMAND")
        assert not screen.is_restored()
        screen.send(key)
        assert screen.finish() == (0, "") and screen.is_restored()


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGSEGV", "SIGABRT", "SIGBUS", "SIGUSR1"])
def test_signals_and_crashes_restore_the_terminal(hwtop, name):
    screen = hwtop.screen(prefix=["prlimit", "--core=0"])
    screen.wait("COMMAND")
    screen.process.send_signal(getattr(signal, name))
    status, _ = screen.finish()
    assert (status == 0) == (name in ("SIGTERM", "SIGHUP"))
    assert screen.is_restored()


def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again(hwtop, cleanup):
    command, env = hwtop.launch([], env={"PS1": "prompt> "})
    shell = cleanup(Terminal(["sh", "-c", "exec sh -i 2>&1"], env=env))
    shell.send(f"{command[0]}\n")
    shell.wait("COMMAND")
    shell.send("\x1a")
    shell.wait("Stopped")
    assert shell.is_restored()
    shell.send("fg\n")
    shell.wait_until(lambda: not shell.is_restored())
    shell.send("t")
    shell.wait("Process tree")
    shell.send("q")
    shell.wait_until(shell.is_restored)
    shell.send("exit\n")
    assert shell.finish()[0] == 0


@pytest.mark.parametrize("with_sighup", [True, False])
def test_it_exits_when_the_terminal_closes(hwtop, with_sighup):
    screen = hwtop.screen("-d", 3600, controlling=with_sighup)
    screen.wait("COMMAND")
    screen.hang_up()
    assert screen.finish() == (0, "")


def test_every_size_is_safe_and_growing_restores_the_layout(hwtop):
    screen = hwtop.screen(size=(1, 1))
    screen.wait_until(lambda: screen.output)
    sizes = [(w, h) for w in (1, 2, 5, 13, 24, 47, 76, 200) for h in (1, 2, 4, 7, 12, 17, 60)]
    for columns, lines in sizes:
        screen.resize(columns, lines)
        for key in "1", *"3456789", "1", ENTER, "?", "x", "2", "k", ESCAPE, "/", ENTER:
            os.write(screen.master, key.encode())
            screen.pump(0)
        assert screen.process.poll() is None, (columns, lines)
    screen.resize(80, 24)
    screen.send("1")
    screen.wait(r"╭ CPU .*╮╭ Memory .*╮╭ Disk and network .*╮$")
    assert "q quit" in screen.lines[23]


def test_no_sequence_of_keys_breaks_it(hwtop, machine):
    """On a made-up machine, whose pids cannot be signalled."""
    for pid in range(1, 40):
        machine.process(pid, f"p{pid % 7}", ppid=pid // 3, uid=pid % 2 * 1000)
    machine.disks({"sda": {}})
    for pid in range(40, 44):
        machine.container(pid, f"/machine.slice/machine-box{pid}.scope")
    named = [
        value for name, value in vars(terminal).items() if name.isupper() and isinstance(value, str)
    ]
    keys = [*"123456789[]{}gN\t/\\ufcC<>sPMTItHpUvK-+ lkynS?é", *named, ENTER, ENTER, DOWN]
    chance = random.Random(11)
    screen = hwtop.screen("--sysroot", machine.root, "-d", 0.05, size=(90, 30))
    screen.wait("COMMAND")
    for step in range(900):
        key = chance.choice(keys).replace(ESCAPE, "\x7f") if step % 9 == 0 else chance.choice(keys)
        if key == ESCAPE or len(key) > 1 and key[0] != ESCAPE:
            key = f"\x1b[<0;{chance.randint(1, 90)};{chance.randint(1, 29)}M"
        os.write(screen.master, key.encode())
        if step % 3 == 0:
            screen.pump(0)
    screen.send(ESCAPE, ESCAPE, "1")
    screen.wait("1 All")


def test_numbers_are_never_cut(hwtop, machine):
    machine.process(4194303, "big", rss=1234 << 30, uid=1000)
    screen = hwtop.screen("--sysroot", machine.root)
    screen.send("2")
    for columns in range(30, 110, 3):
        screen.resize(columns, 12)
        screen.wait(rf"^╭ Processes 1 ─{{{columns - 15}}}╮\n.*\n│ 4194303 .*0\.0 .*│$")
        assert "…" not in screen.lines[4]


def test_wide_characters_keep_columns_aligned(hwtop, machine):
    names = ["plain", "漢字の名前", "go🚀🚀", "e\u0301te\u0301", "a\tb\x1b[2J"]
    for pid, name in enumerate(names, 1):
        machine.process(pid, name, (name * 40).encode() + b"\xff", rss=7 << 20)
    screen = hwtop.screen(
        "--sysroot", machine.root, "--columns", "pid,name,rss_bytes,command", size=(61, 12)
    )
    screen.wait(r"a␉b␛\[2J")
    rows = [screen.screen.buffer[y] for y, line in enumerate(screen.lines) if "7.0M" in line]
    assert len(rows) == len(names)
    assert len({next(x for x in range(61) if row[x].data == "M") for row in rows}) == 1
    assert all(row[60].data == "│" and row[58].data == "…" for row in rows)


@pytest.mark.parametrize(
    "arguments, env", [([], {"LC_ALL": "C"}), ([], {"LC_ALL": "xx_YY.UTF-8"}), (["--ascii"], {})]
)
def test_everything_has_an_ascii_form(hwtop, machine, arguments, env):
    machine.process(1, "名前")
    machine.process(2, "名前")
    screen = hwtop.screen("--sysroot", machine.root, *arguments, env=env)
    screen.wait(r"\| +1 +root .* \?\?")
    screen.send("t", "p", *"3456789", "2", ENTER, ENTER, "?", ESCAPE, F2)
    screen.wait("Setup")
    assert screen.output.isascii()


def test_no_color(hwtop):
    screen = hwtop.screen(env={"NO_COLOR": "1"})
    screen.wait_until(lambda: screen.selected)
    assert not re.search(
        rb"\x1b\[[\d;]*\b([34][0-8]|9[0-7])\b[\d;]*m",
        screen.output.replace(b"37m", b"m").replace(b"40m", b"m"),
    )
    assert {cell.fg for row in screen.screen.buffer.values() for cell in row.values()} == {
        "default"
    }


@pytest.mark.parametrize("term", ["vt100", "linux", "screen", "no-such-terminal"])
def test_other_terminals(hwtop, term):
    # ncurses itself leaks when it loads the console's mouse library, or fails to find a type.
    screen = hwtop.screen(env={"TERM": term, "ASAN_OPTIONS": "detect_leaks=0"})
    screen.wait_until(lambda: b"COMMAND" in screen.output)


def test_a_terminal_that_cannot_draw_is_refused(hwtop):
    status, errors = hwtop.screen(env={"TERM": "dumb"}).finish()
    assert status == 1 and "-b prints text" in errors


def test_count_ends_the_screen_too(hwtop):
    screen = hwtop.screen("-n", 2)
    assert screen.finish() == (0, "") and screen.is_restored()
