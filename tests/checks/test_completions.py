"""The completions that the build makes, in the real shells."""

import os
import re
import shutil
import subprocess

import pytest

from support.terminal import Terminal

LINES = [
    ("hwtop --repl", "--replay"),
    ("hwtop --format j", "json"),
    ("hwtop --theme gr", "gruvbox"),
    ("hwtop --tables system,rdma", "system,rdma_ports"),
    ("hwtop --sort exit_st", "exit_status"),
    ("hwtop -u roo", "root"),
    ("hwtop --record nig", "night.hwtop"),
    ("hwtop --replay day.hwtop nig", "night.hwtop"),
    ("hwtop -d 1 -- hwto", "hwtop"),
]
SHELLS = {
    "bash": (["sh", "-c", "exec bash --norc 2>&1"], "PS1='> '; . {library}; . {folder}/hwtop"),
    "zsh": (["zsh", "-f"], "PS1='> '; fpath+=({folder}); autoload compinit; compinit -D -u"),
}
BASH_LIBRARY = "/usr/share/bash-completion/bash_completion"


@pytest.fixture
def place(binary, tmp_path):
    (tmp_path / "night.hwtop").touch()
    path = f"{os.path.dirname(binary)}:/usr/bin:/bin"
    return dict(cwd=tmp_path, env={"PATH": path, "HOME": str(tmp_path), "TERM": "xterm"})


def test_every_option_is_in_each_shells_file(hwtop, build):
    options = set(re.findall(r" --([a-z-]+)", hwtop.print("--help")))
    patterns = {"hwtop": r"[ ']--([a-z-]+)", "_hwtop": r"'\*?--([a-z-]+)"}
    patterns["hwtop.fish"] = r" -l (\S+)"
    assert "serve" in options
    for file, pattern in patterns.items():
        assert options <= set(re.findall(pattern, (build / "packaging" / file).read_text())), file


@pytest.mark.full
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, build, place, cleanup):
    if not shutil.which(shell) or not os.path.exists(BASH_LIBRARY):
        pytest.skip(f"needs {shell} and bash-completion")
    command, setup = SHELLS[shell]
    terminal = cleanup(Terminal(command, (200, 40), True, **place))
    terminal.send(setup.format(library=BASH_LIBRARY, folder=build / "packaging") + "\n")
    terminal.wait("^> *$")
    for typed, word in LINES:
        terminal.send("\x15", f"{typed}\t")
        terminal.wait(f"> {typed.rsplit(' ', 1)[0]} {word}")
    terminal.send("\x15exit 0\n")
    assert terminal.finish()[0] == 0


@pytest.mark.full
def test_fish_completes(build, place):
    if not shutil.which("fish"):
        pytest.skip("needs fish")
    for typed, word in LINES:
        script = f"source {build}/packaging/hwtop.fish; complete -C '{typed}'"
        offered = subprocess.check_output(["fish", "-c", script], text=True, **place)
        assert offered.split()[0] == word, typed
