"""Settings and themes."""

import json
import re

import pytest

from support.program import eventually
from support.terminal import DOWN, ENTER, ESCAPE, F2, YES


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def badge(screen):
    screen.wait("COMMAND")
    return screen.screen.buffer[0][2]


def test_nothing_is_written_until_the_user_changes_a_setting(hwtop):
    screen = hwtop.screen("--theme", "nord")
    screen.wait("COMMAND")
    screen.send("t", "K", F2, ESCAPE, "q")
    assert screen.finish() == (0, "") and not hwtop.config.exists()


def test_changes_are_saved_and_everything_else_in_the_file_stays(hwtop):
    put(hwtop.settings, "# mine\n[hwtop]\ntheme = nord\nfrom_the_future = 1\n\n[later]\nx = y")
    screen = hwtop.screen()
    screen.wait("COMMAND")
    screen.send("d", "2.5", ENTER, YES, F2, DOWN, " ")
    screen.click("PPID")
    eventually(lambda: "ppid" in hwtop.settings.read_text())  # the exit waits little for a slow disk
    screen.send(ESCAPE, "q")
    screen.finish()
    assert hwtop.settings.read_text() == (
        "# mine\n[hwtop]\ntheme = light\nfrom_the_future = 1\ndelay = 2.5\n\n[later]\nx = y\n"
        "\n[columns]\nppid = show\n"
    )
    assert [path.name for path in hwtop.settings.parent.iterdir()] == ["hwtop.ini"]
    hwtop.screen(size=(80, 24)).wait("PID +PPID")


def test_a_linked_settings_file_stays_a_link(hwtop, tmp_path):
    target = put(tmp_path / "dotfiles/hwtop.ini", "")
    hwtop.settings.parent.mkdir(parents=True)
    hwtop.settings.symlink_to(target)
    screen = hwtop.screen()
    screen.wait("COMMAND")
    screen.send("d", "3", ENTER, YES)
    eventually(lambda: target.read_text() == "[hwtop]\ndelay = 3\n")
    assert hwtop.settings.is_symlink()


def test_a_failed_save_says_why(hwtop):
    screen = hwtop.screen("--config", "/proc/nowhere/hwtop.ini")
    screen.wait("COMMAND")
    screen.send("d", "9999", ENTER)
    screen.wait("from 0.02 to 3600")
    screen.send("d", "3", ENTER, YES)
    screen.wait("Not saved: /proc/nowhere/hwtop.ini")


def test_a_bad_line_is_reported_and_the_others_apply(hwtop):
    lines = ["[hwtop]", "garbage", "tre = yes", "mouse = maybe", "x" * 300, "delay = 0.3"]
    put(hwtop.settings, "\n".join([*lines, "[columns]", "rss = hide", "pidd = show", "[broken"]))
    result = hwtop.run("-n1", "--format", "csv", "--tables", "system")
    messages = [
        line.removeprefix(f"hwtop: {hwtop.settings}:")
        for line in result.stderr.decode().splitlines()
    ]
    assert result.returncode == 0 and messages == [
        "2: expected 'key = value' or '[section]'",
        "3: unknown setting 'tre'; did you mean 'tree'?",
        "4: 'maybe' is not yes or no",
        "5: the line is longer than 197 bytes",
        "9: no column 'pidd' in processes; did you mean 'pid'?",
        "10: expected 'key = value' or '[section]'",
    ]
    screen = hwtop.screen(size=(200, 40))
    screen.wait_message("hwtop.ini:2: expected")
    screen.wait("COMMAND")
    assert " RSS " not in screen.text


SAVED_FORMS = {
    "bom and crlf": b"\xef\xbb\xbf[hwtop]\r\ndelay = 0.3\r\n",
    "case and spaces": b"  [ HWTop ]  \n\ttree=No\n   DELAY  =  300MS  ",
    "quotes and comments": b'; note\n[hwtop]\ndelay: "0.3" ; quick\n',
    "hash comment": b"delay = 0.3 # quick\n",
    "no-break spaces": "delay\u00a0=\u00a00.3\n".encode(),
    "utf-16": "[hwtop]\r\ndelay = 0.3\r\n".encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them(hwtop, machine, tmp_path, form):
    """With the site's delay, the run would not end in time."""
    hwtop.site_settings = str(tmp_path / "site")
    put(tmp_path / "site/hwtop/hwtop.ini", "delay = 3600\n")
    put(hwtop.settings, SAVED_FORMS[form])
    result = hwtop.run("-n1", "--format", "json", "--tables", "system", "--sysroot", machine.root)
    assert result.stderr == b""
    assert 0.3 <= json.loads(result.stdout)["interval_seconds"] < 30


def test_an_unreadable_file_does_not_stop_the_start(hwtop):
    put(hwtop.settings, "#" * 300_000)
    result = hwtop.run("-n1", "-d0.05")
    assert result.returncode == 0 and b"larger than 256 KiB" in result.stderr


def test_the_first_releases_files_still_load(hwtop, project):
    samples = project / "tests/e2e/released"
    put(hwtop.config / "hwtop/themes/mine.ini", (samples / "theme-1.ini").read_bytes())
    screen = hwtop.screen("--config", samples / "settings-1.ini", size=(200, 40))
    assert badge(screen).bg == "d70000"
    screen.wait("Process tree")
    screen.wait("PPID .* ΣRSS▾")
    assert "VIRT" not in screen.text and "╭" in screen.text
    screen.send("q")
    assert screen.finish() == (0, "")


def test_every_built_in_theme_loads_cleanly(hwtop, project):
    names = hwtop.print("--list-themes").split()
    assert sorted(names) == sorted(path.stem for path in (project / "themes").glob("*.ini"))
    badges = set()
    for name in names:
        screen = hwtop.screen("--theme", name.upper())
        badges.add(badge(screen).bg)
        screen.send("q")
        assert screen.finish() == (0, "")
    assert len(badges) >= 5


def test_a_users_theme_with_a_bad_line(hwtop):
    theme = put(
        hwtop.config / "hwtop/themes/mine.ini", "[colors]\ncpu = purplish\nBADGE = black on Red\n"
    )
    assert "mine" in hwtop.print("--list-themes").split()
    screen = hwtop.screen("--theme", "mine")
    assert badge(screen).bg == "red"
    screen.send("q")
    status, errors = screen.finish()
    assert status == 0 and f"{theme}:2: 'purplish' is not a colour" in errors


def test_a_long_value_or_name_in_a_message_is_cut_between_characters(hwtop):
    lines = [f"cpu = bold {'é' * 40}", f"{'é' * 40} = red", f"[{'é' * 40}]", "cpu = red"]
    theme = put(hwtop.config / "hwtop/themes/mine.ini", "\n".join(lines).encode())
    screen = hwtop.screen("--theme", "mine")
    screen.wait("COMMAND")
    screen.send("q")
    status, errors = screen.finish()
    assert status == 0 and f"{theme}:1: '{'é' * 15}...' is not a colour" in errors
    assert f"{theme}:2: unknown style '{'é' * 31}'" in errors
    assert re.search(r":4: 'cpu' is in the unknown section \[é+\]", errors)


def test_a_saved_theme_that_is_gone_does_not_stop_the_start(hwtop):
    put(hwtop.settings, "theme = vanished\n")
    screen = hwtop.screen()
    screen.wait_message("hwtop.ini:1: no theme 'vanished'")
    screen.wait("COMMAND")
