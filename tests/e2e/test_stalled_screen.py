"""A terminal that takes no output, or a folder that does not answer, cannot hold the screen."""

import json
import os
import re
import select
import signal
import termios

import pytest

from support.program import PATIENCE, eventually
from support.terminal import DOWN, ESCAPE, F2, YES, Terminal


def stop_output(screen):
    termios.tcflow(screen.slave, termios.TCOOFF)


def fill_terminal(screen):
    """Ctrl-L draws everything again, and nobody reads it."""
    screen.resize(500, 200)
    takes_output = lambda: select.select([], [screen.slave], [], 0)[1]
    eventually(lambda: os.write(screen.master, b"\x0c") and not takes_output())


@pytest.mark.parametrize("stall", [stop_output, fill_terminal])
@pytest.mark.parametrize("keys", [b"", b"q"])
def test_sigterm_ends_a_stalled_screen_and_its_recording(hwtop, machine, tmp_path, stall, keys):
    machine.process(1, "init")
    recording = tmp_path / "stalled.hwtop"
    screen = hwtop.screen("--sysroot", machine.root, "--record", recording)
    screen.wait(r"0\.0 .* init")
    stall(screen)
    os.write(screen.master, keys)
    screen.process.terminate()
    assert screen.process.wait(PATIENCE) == 0
    assert termios.tcgetattr(screen.slave) == screen.modes_before
    replay = hwtop.run("--replay", recording, "--format", "json")
    assert replay.stderr == b""
    assert json.loads(replay.stdout.splitlines()[-1])["processes"][0]["name"] == "init"


def test_a_crash_does_not_wait_for_stopped_output(hwtop):
    screen = hwtop.screen()
    screen.wait("COMMAND")
    stop_output(screen)
    screen.process.send_signal(signal.SIGUSR1)
    assert screen.process.wait(PATIENCE) == -signal.SIGUSR1


def test_sigterm_ends_a_suspended_screen(hwtop, cleanup):
    command, env = hwtop.launch([], env={"PS1": "prompt> "})
    shell = cleanup(Terminal(["sh", "-c", "exec sh -i 2>&1"], env=env))
    shell.send(f"{command[0]}\n")
    shell.wait("COMMAND")
    shell.send("\x1a")
    shell.wait("Stopped")
    shell.send("jobs -l\n")
    pid = int(shell.wait(r"(\d+) Stopped")[1])
    os.kill(pid, signal.SIGTERM)
    os.kill(pid, signal.SIGCONT)
    shell.wait_until(lambda: shell.send("jobs\n") or re.search("Done", shell.text))
    shell.send("exit 0\n")
    assert shell.finish()[0] == 0


def test_keys_work_while_the_folders_hang(hwtop, machine, sandbox, workload, tmp_path):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    machine.process(1, "init")
    home = tmp_path / "home"
    home.mkdir()
    # The leak check stops every thread at exit, and would wait for the stuck ones for ever.
    env = {"HOME": str(home), "XDG_CONFIG_HOME": str(home), "ASAN_OPTIONS": "detect_leaks=0"}
    # Not even root can write to this working directory, so hwtop turns to HOME.
    prefix = [*sandbox.prefix, "env", "-C", "/proc/sys"]
    screen = hwtop.screen("--sysroot", machine.root, prefix=prefix, env=env)
    screen.wait(r"0\.0 .* init")
    workload(
        f"""
        options = b"fd=%d,rootmode=40000,user_id=0,group_id=0" % os.open("/dev/fuse", os.O_RDWR)
        assert ctypes.CDLL(None).mount(b"dead", b"{home}", b"fuse", 0, options) == 0
        """,
        prefix=sandbox.prefix,
    )
    screen.send("r", YES)
    screen.wait("Recording starts when it does")
    screen.send(F2, DOWN, " ")
    screen.wait("The file of theme 'light' does not answer")
    screen.send(ESCAPE, "w", YES)
    screen.wait("The buffer is written when it does")
    screen.send("t")
    screen.wait("Process tree")
    screen.send("q")
    status, errors = screen.finish()
    assert status == 1 and "the rewind buffer was not written" in errors
