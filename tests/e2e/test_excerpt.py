"""--replay IN --record OUT."""

import json

import pytest

from support import logs


def replayed(hwtop, path, *arguments):
    result = hwtop.run("--replay", path, "--format", "json", *arguments)
    assert (result.returncode, result.stderr) == (0, b"")
    return [json.loads(line) for line in result.stdout.splitlines()]


def excerpt(hwtop, whole, part, *arguments):
    result = hwtop.run("--replay", whole, "--record", part, *arguments)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    return part


@pytest.fixture
def whole(hwtop, machine, tmp_path):
    machine.process(10, "init")
    machine.process(11, "python3", uid=1000, rss=1 << 30)
    machine.process(12, "bash", uid=1000)
    path, options = tmp_path / "whole.hwtop", ("--sysroot", machine.root, "-d", 0.02, "-n", 8)
    assert hwtop.run(*options, "--record", path, "--tables", "limits").returncode == 0
    return path


def test_it_replays_as_that_part_of_the_whole(hwtop, whole, tmp_path):
    times = [sample["time"] for sample in replayed(hwtop, whole)]
    choice = "--from", times[2], "--to", times[5], "-u", "ada"
    part = excerpt(hwtop, whole, tmp_path / "part", *choice)
    assert part.stat().st_mode & 0o777 == 0o600 and len(replayed(hwtop, part)) == 4
    for tables in ((), ("--tables", "limits")):
        assert replayed(hwtop, part, *tables) == replayed(hwtop, whole, *choice, *tables)
    assert not any(b"init" in f.payload for f in logs.frames(part.read_bytes()) if f.kind != b"O")

    smaller = excerpt(hwtop, part, tmp_path / "smaller", "--where", "rss>1M")
    assert [p["pid"] for p in replayed(hwtop, smaller)[0]["processes"]] == [11]
    assert replayed(hwtop, smaller, "--info")[0]["filters"] == ["--where 'rss>1M' within -u ada"]


def test_no_sample_is_dropped_and_unknown_columns_stay(hwtop, tmp_path):
    writer = logs.Writer({"sensors": [logs.column("volts"), logs.column("place", logs.TEXT)]})
    for second in range(300):
        writer.sample(1e9 + second, {"sensors": [{"volts": second, "place": "attic"}]})
    (tmp_path / "whole").write_bytes(writer.data)
    samples = replayed(hwtop, excerpt(hwtop, tmp_path / "whole", tmp_path / "part"))
    assert [s["sensors"] for s in samples] == [[{"volts": n, "place": "attic"}] for n in range(300)]
    redacted = excerpt(hwtop, tmp_path / "whole", tmp_path / "redacted", "--redact", "-n", 1)
    assert replayed(hwtop, redacted)[0]["sensors"] == [{"volts": 0, "place": None}]


def test_a_failure_changes_and_leaves_no_file(hwtop, whole, tmp_path):
    before = whole.read_bytes()
    result = hwtop.run("--replay", whole, "--record", whole)
    assert result.returncode == 1 and b"needs a new file" in result.stderr
    assert whole.read_bytes() == before
    for nothing in (("--container", "absent"), ("-p", 99), ("--from", "2001-01-01", "--to", "01:00")):
        assert hwtop.run("--replay", whole, "--record", tmp_path / "part", *nothing).returncode == 1
        assert not (tmp_path / "part").exists()
