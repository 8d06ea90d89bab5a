"""Replaying a folder whose files are many, are deleted, are from several hosts or are not ours."""

import json
import lzma
import os
import re
import subprocess
from datetime import datetime, timezone

import pytest

from support import logs
from support.logs import TEXT, column
from support.procfs import descriptors
from support.program import PATIENCE, eventually
from support.terminal import END

START = datetime(2026, 3, 2, tzinfo=timezone.utc).timestamp()
UTC = {"env": {"TZ": "UTC"}}
TABLES = {"system": [column("hostname", TEXT)], "processes": [column("pid"), column("name", TEXT)]}


def write(path, seconds, host="node", boot="boot-1", name="job"):
    writer = logs.Writer(TABLES, host, boot)
    for second in seconds:
        tables = {"system": [{"hostname": host}], "processes": [{"pid": 7, "name": name}]}
        writer.sample(START + second, tables, monotonic=second + 2)
    path.write_bytes(writer.data)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def open_files(process, folder):
    """The files in the folder that the process has open, including deleted ones."""
    return [link for link in descriptors(process.pid).values() if link.startswith(str(folder))]


def test_a_paused_screen_does_not_defeat_keep(hwtop, machine, folder):
    machine.process(1, "first")
    options = "--sysroot", machine.root, "--keep", "4s", "--tables", "events"
    recorder = hwtop.stream("--record", folder / "log", *options)
    screen = hwtop.screen("--replay", folder)
    screen.wait("first")
    recorder.until(lambda _: max(folder.iterdir()).name >= "log.000003")
    recorder.until(lambda _: not (folder / "log.000002").exists())
    assert "paused" in screen.text
    eventually(lambda: not open_files(screen.process, folder))

    machine.process(1, "second")
    screen.send(END)
    screen.wait("second")


def test_a_paused_screen_goes_on_with_the_files_that_are_left(hwtop, folder):
    for i, name in enumerate(["oldest", "older", "newest"]):
        write(folder / name, range(3 * i, 3 * i + 3), name=name)
    screen = hwtop.screen("--replay", folder)
    screen.wait("3 files")
    screen.send("1")
    screen.wait(" 7 .*oldest")
    (folder / "oldest").unlink()
    screen.wait("2 files")
    screen.send("]")
    screen.wait(" 7 .*older")


def test_stalled_printing_holds_no_file_and_says_what_it_lost(hwtop, folder):
    count = 200
    for i, name in enumerate(["first", "deleted", "renamed", "replaced", "last"]):
        write(folder / name, range(i * count, (i + 1) * count), name=name.ljust(999))
    command, env = hwtop.launch(["--replay", folder, "--format", "json"])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=env, **pipes) as process:
        try:
            start = process.stdout.read(1)
            eventually(lambda: not open_files(process, folder))
            (folder / "deleted").unlink()
            (folder / "renamed").rename(folder / "renamed.000001")
            write(folder / "replaced", range(5000, 5000 + count), name="impostor")
            rest, errors = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    names = [json.loads(line)["processes"][0]["name"] for line in (start + rest).splitlines()]
    assert list(map(str.strip, names)) == ["first"] * count + ["renamed"] * count + ["last"] * count
    assert process.returncode == 0 and errors.decode().splitlines() == [
        f"hwtop: {folder / name} was deleted, emptied or moved during the replay; "
        f"skipped {count} of its samples"
        for name in ("deleted", "replaced")
    ]


def test_more_files_than_descriptors(hwtop, folder):
    for i in range(2000):
        write(folder / f"log.{i:06}", [i])
    limited = {"prefix": ["prlimit", "--nofile=32:32"]}
    result = hwtop.run("--replay", folder, "--format", "csv", "--columns", "name", **limited)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    assert result.stdout.count(b",job") == 2000


@pytest.fixture
def two_hosts(folder):
    """Host alpha has two files, from 00:00 to 00:09. Host beta has one, from 00:02 to 00:05."""
    write(folder / "alpha.1", range(0, 300, 60), "alpha", "boot-a")
    write(folder / "alpha.2", range(300, 600, 60), "alpha", "boot-a")
    write(folder / "beta", range(120, 360, 60), "beta", "boot-b")
    return folder


def test_a_report_never_adds_hosts_together(hwtop, two_hosts, tmp_path):
    result = hwtop.run("--replay", two_hosts, "--report", tmp_path / "both")
    assert result.returncode == 1 and not (tmp_path / "both").exists()
    assert result.stderr.decode() == (
        "hwtop: --report describes one host, but the recordings are from 2 hosts, "
        f"alpha (in {two_hosts}/alpha.1 and more) and beta (in {two_hosts}/beta). Give --replay "
        "only one host's files, or choose its time with --from and --to; --info lists both\n"
    )
    for host, choice in [("beta", [two_hosts / "beta"]), ("alpha", [two_hosts, "--from", "00:06"])]:
        result = hwtop.run("--report", tmp_path / host, "--replay", *choice, **UTC)
        assert (result.returncode, result.stderr.decode()) == (0, "")
        page = (tmp_path / host / "report.html").read_text()
        assert set(re.findall(r"\b(alpha|beta)\b", page)) == {host}


def test_one_excerpt_warns_of_several_hosts(hwtop, two_hosts, tmp_path):
    warning = "the recordings are from 2 hosts, alpha and beta"
    result = hwtop.run("--replay", two_hosts, "--format", "json", "--record", tmp_path / "both")
    assert result.returncode == 0 and result.stderr.decode().count(warning) == 1
    hosts = [json.loads(line)["system"]["hostname"] for line in result.stdout.splitlines()]
    assert (hosts.count("alpha"), hosts.count("beta")) == (10, 4)


def test_info_gives_each_host_its_own_span(hwtop, folder):
    write(folder / "long", range(0, 660, 60), "alpha", "boot-a")
    write(folder / "short", range(120, 360, 60), "beta", "boot-b")
    info = json.loads(hwtop.run("--replay", folder, "--info", "--format", "json").stdout)
    minutes = lambda part: (part["from"][11:16], part["to"][11:16], part["samples"], part["boots"])
    assert minutes(info) == ("00:00", "00:10", 15, 2)
    assert {host["host"]: (*minutes(host), host["paths"]) for host in info["by_host"]} == {
        "alpha": ("00:00", "00:10", 11, 1, [str(folder / "long")]),
        "beta": ("00:02", "00:05", 4, 1, [str(folder / "short")]),
    }
    text = hwtop.run("--replay", folder, "--info").stdout.decode()
    spans = re.findall(r"^host +(\w+)\nfrom .*\nto .*\nspan +(\d+m)", text, re.MULTILINE)
    assert spans == [("beta", "3m"), ("alpha", "10m")]


def test_two_hosts_with_one_name_are_told_apart_by_their_overlap(hwtop, folder, tmp_path):
    write(folder / "a", range(0, 600, 60), "localhost", "boot-a")
    write(folder / "b", range(120, 900, 60), "localhost", "boot-b")
    hosts = f"2 hosts, localhost (in {folder}/a) and localhost (in {folder}/b)"
    result = hwtop.run("--replay", folder, "--report", tmp_path / "report")
    assert result.returncode == 1 and hosts in result.stderr.decode()


def test_a_clock_that_is_set_back_at_a_reboot_makes_no_second_host(hwtop, folder, tmp_path):
    write(folder / "log", range(0, 600, 60), boot="boot-a")
    write(tmp_path / "later", range(120, 900, 60), boot="boot-b")
    with open(folder / "log", "ab") as log:
        log.write((tmp_path / "later").read_bytes()[len(logs.log_header()) :])
    result = hwtop.run("--replay", folder, "--report", tmp_path / "report")
    assert (result.returncode, result.stderr.decode()) == (0, "")


def test_a_host_that_was_renamed_is_one_host(hwtop, folder, tmp_path):
    write(folder / "log.1", range(0, 3), "localhost")
    write(folder / "log.2", range(3, 6), "node")
    result = hwtop.run("--replay", folder, "--report", tmp_path / "report")
    assert (result.returncode, result.stderr.decode()) == (0, "")


@pytest.mark.parametrize("mode", [[], ["--info"]])
def test_skipped_files_are_named(hwtop, folder, mode):
    write(folder / "log", range(3))
    (folder / "log.1.xz").write_bytes(lzma.compress((folder / "log").read_bytes()))
    (folder / "README").write_text("not a recording")
    (folder / "empty").touch()
    (folder / "old").mkdir()
    (folder / "lost+found").mkdir()
    os.mkfifo(folder / "pipe")
    result = hwtop.run("--replay", folder, *mode)
    assert result.returncode == 0 and sorted(result.stderr.decode().splitlines()) == [
        f"hwtop: skipped: {folder}/{reason}"
        for reason in [
            "README is not an hwtop recording",
            "empty is empty",
            "log.1.xz is compressed with xz, and must be unpacked first",
            "old is a folder",
            "pipe is not a regular file",
        ]
    ]


def test_among_many_skipped_files_a_compressed_one_is_named(hwtop, folder):
    for i in range(30):
        (folder / f"note-{i}").write_text("not a recording")
    (folder / "z.xz").write_bytes(lzma.compress(logs.log_header()))
    result = hwtop.run("--replay", folder)
    lines = result.stderr.decode().splitlines()
    assert result.returncode == 1 and "z.xz" in lines[0]
    assert lines[10:] == [
        "hwtop: skipped: 21 more files",
        f"hwtop: there is no recording in {folder}",
    ]
