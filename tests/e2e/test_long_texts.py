"""Texts that other users control are cut at a stated length."""

import json
import subprocess

from support import logs
from support.program import row

COMMAND_LIMIT = 16 << 10
NAME_LIMIT = 4 << 10


def test_commands_are_cut_between_characters_and_marked(hwtop, machine):
    whole = "x" * COMMAND_LIMIT
    cases = [
        (whole, whole),
        (whole + "y", whole + "..."),
        (whole + "\0next", whole + "..."),
        ("hidden" + " " * COMMAND_LIMIT + "--flag", "hidden..."),
        *((whole[:-kept] + "😀" * 9, whole[:-kept] + "...") for kept in (1, 2, 3)),
        (whole[:-4] + "😀" * 9, whole[:-4] + "😀..."),
    ]
    for pid, (command, _) in enumerate(cases, 1):
        machine.process(pid, command=command.encode() + b"\0")
    sample = hwtop.sample("--sysroot", machine.root)
    for pid, (_, shown) in enumerate(cases, 1):
        assert row(sample, "processes", pid=pid)["command"] == shown


def test_a_real_command_is_cut(hwtop):
    argument = "0123456789" * 12000
    with subprocess.Popen(["sh", "-c", "echo; read x", argument], stdin=-1, stdout=-1) as shell:
        shell.stdout.readline()
        command = hwtop.sample("-p", shell.pid)["processes"][0]["command"]
    assert command == f"sh -c echo; read x {argument}"[:COMMAND_LIMIT] + "..."


def test_names_of_mounts_and_containers_are_cut(hwtop, machine):
    long, shown = "n" * 20000, "n" * NAME_LIMIT + "..."
    machine.write("proc/1/mountinfo", f"20 1 8:1 / /{long} rw - ext4 {long} rw\n")
    machine.container(50, "/docker/" + "a" * 64)
    machine.write(
        f"var/lib/docker/containers/{'a' * 64}/config.v2.json",
        json.dumps({"ID": "a" * 64, "Name": "/" + long, "Config": {"Image": long}}),
    )
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "processes,cgroups,filesystems")
    assert sample["filesystems"][0]["device"] == shown
    assert sample["filesystems"][0]["mount_point"] == "/" + shown[1:]
    assert row(sample, "processes", pid=50)["container"] == "n" * 512 + "..."
    assert row(sample, "cgroups", path="/docker/" + "a" * 64)["image"] == "n" * 512 + "..."


def test_a_small_recording_cannot_stand_for_endless_text(hwtop, tmp_path):
    insert = logs.number(3) + logs.step(1) + logs.step(0)
    long = insert + logs.number(1, 0) + logs.string("x" * (1 << 20))
    rows = long + (insert + logs.number(0, 0)) * 1024
    writer = logs.Writer({"processes": [logs.column("name", logs.TEXT)]})
    writer.frame(b"O", writer.schema(), 1)
    start = logs.number(1, 10**9, 10**9, 0, 0, 1, 3) + logs.step(0) * 2 + logs.number(0)
    writer.frame(b"K", start + rows + logs.number(0, 0), 1)
    (tmp_path / "log").write_bytes(writer.data)
    for source, data in [(tmp_path / "log", b""), ("-", bytes(writer.data))]:
        result = hwtop.run("--replay", source, "--format", "csv", "--columns", "pid", input=data)
        assert not result.stdout and b"damaged" in result.stderr
