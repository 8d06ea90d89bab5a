"""Replay and rewind, on recordings of other machines, times and releases."""

import json
import re
import socket
from datetime import datetime, timezone

import pytest

from support import logs
from support.logs import RATE, TEXT, TOTAL, column
from support.program import row
from support.terminal import DOWN, END, ENTER, ESCAPE, HOME, YES

EVENING = datetime(2026, 3, 1, 22, tzinfo=timezone.utc).timestamp()
DEATH = EVENING + 5 * 3600 + 14 * 60
UTC = {"env": {"TZ": "UTC"}}
TABLES = {
    "system": [column("hostname", TEXT)],
    "processes": [
        column("pid"),
        column("name", TEXT),
        column("user", TEXT),
        column("cpu_percent", RATE, 1e-7),
    ],
    "events": [column(name, TEXT) for name in ("severity", "kind", "text")] + [column("pid")],
}


def add_sample(writer, wall, name, events=(), **more):
    job = {"pid": 4242, "name": name, "user": "ada"}
    writer.sample(
        wall,
        {
            "system": [{"hostname": "gpu-node-3"}],
            "processes": [{**job, "cpu_percent": 750_000_000}],
            "events": list(events),
        },
        {"processes": [{**job, "cpu_percent": 0}]},
        severity=4 if events else 0,
        **more,
    )
    return writer


@pytest.fixture
def night(tmp_path):
    """A sample each minute from 22:00 to 03:59, a reboot, and two more at 08:00."""
    before, after = logs.Writer(TABLES, "gpu-node-3"), logs.Writer(TABLES, "gpu-node-3", "boot-2")
    death = {"severity": "critical", "kind": "exit", "text": "train was killed", "pid": 4242}
    for minute in range(360):
        wall = EVENING + 60 * minute
        add_sample(before, wall, f"train-{minute}", [death] * (wall == DEATH), load=minute // 4)
    for second in range(2):
        add_sample(after, EVENING + 36000 + second, "morning")
    folder = tmp_path / "logs"
    folder.mkdir()
    (folder / "z.hwtop").write_bytes(before.data)
    (folder / "a.hwtop").write_bytes(after.data)
    return folder


def printed(hwtop, *arguments):
    result = hwtop.run("--format", "json", "--replay", *arguments, **UTC)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return [json.loads(line) for line in result.stdout.splitlines()]


def names(hwtop, *arguments):
    return [sample["processes"][0]["name"] for sample in printed(hwtop, *arguments)]


def test_from_and_to(hwtop, night):
    between = lambda *limits: names(hwtop, night, "--columns", "pid,name", *limits)
    assert between("--from", "23:59", "--to", "00:01") == ["train-119", "train-120", "train-121"]
    assert between("--from", "2026-03-02T03:14:00.000Z", "--to", "+1m") == [
        "train-314",
        "train-315",
    ]
    assert between("--from", "-10m") == ["morning"] * 2
    assert between("--to", "22:00") == ["train-0"]
    assert between("--from", "03:59", "-n", 2) == ["train-359", "morning"]
    for limits, status, reason in [
        (["--from", "05:00", "--to", "06:00"], 1, "goes from 2026-03-01 22:00:00 to 2026-03-02 08"),
        (["--from", "noon"], 2, "'noon' is not a time such as 03:14"),
        (["--from", "03:00", "--to", "2026-03-01"], 2, "is before --from"),
        (["-p", 7], 1, "there is no process 7"),
    ]:
        result = hwtop.run("--replay", night, *limits, **UTC)
        assert result.returncode == status and reason in result.stderr.decode()


def test_info(hwtop, night):
    text = hwtop.run("--replay", night, "--info", **UTC).stdout.decode()
    for line in [
        "host +gpu-node-3",
        r"from +2026-03-01 22:00:00 \+0000",
        "span +10h0*m?, with .* gaps, over 2 boots",
        "samples +362",
        "size .* in 2 files.*",
        "damage +none",
    ]:
        assert re.search(f"^{line}$", text, re.MULTILINE), text


def test_a_step_of_the_clock_changes_no_order(hwtop, tmp_path):
    first, second = logs.Writer(TABLES), logs.Writer(TABLES)
    add_sample(add_sample(first, DEATH, "one"), DEATH - 3600, "two")
    add_sample(second, DEATH - 7200, "three", monotonic=9)
    (tmp_path / "b").write_bytes(first.data)
    (tmp_path / "a").write_bytes(second.data)
    assert names(hwtop, tmp_path / "a", tmp_path / "b") == ["one", "two", "three"]


def test_files_that_overlap_are_pointed_out(hwtop, tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(add_sample(logs.Writer(TABLES), DEATH, name).data)
    warnings = hwtop.run("--replay", tmp_path).stderr
    assert b"overlap; the time that both cover is replayed twice" in warnings


@pytest.mark.parametrize(
    "scope, found", [("nginx", True), ("/system.slice", True), ("sshd", False)]
)
def test_events_are_found_in_a_cgroup_that_is_gone(hwtop, tmp_path, scope, found):
    writer = logs.Writer({**TABLES, "events": [*TABLES["events"], column("cgroup", TEXT)]})
    event = {
        "severity": "critical",
        "text": "it crashed",
        "cgroup": "/system.slice/nginx.service/a",
    }
    add_sample(add_sample(writer, DEATH, "before"), DEATH + 1, "after", [event])
    (tmp_path / "log").write_bytes(writer.data)
    screen = hwtop.screen("--replay", tmp_path / "log", "--cgroup", scope)
    screen.wait("paused")
    screen.send("n")
    screen.wait("it crashed" if found else "no later incident")


def test_unknown_tables_and_columns_are_carried_and_absent_ones_unknown(hwtop, tmp_path):
    tables = {
        "qubits": [column("flips_per_second", RATE), column("flips", TOTAL), column("odd", 99)],
        "processes": [
            column("mood", TEXT),
            column("pid"),
            column("rss_bytes", scale=4096.0),  # not what it means here
        ],
    }
    process = {"mood": "calm", "pid": 5, "rss_bytes": 3}
    now = {"qubits": [{"flips_per_second": 30, "odd": 1}], "processes": [process]}
    writer = logs.Writer(tables, socket.gethostname())
    writer.sample(DEATH, now, {"qubits": [{"flips_per_second": 10}]})
    (tmp_path / "log").write_bytes(writer.data)
    assert hwtop.run("--record", tmp_path / "log", "-n", 1, "-d", 0.02).returncode == 0

    future, ours = printed(hwtop, tmp_path / "log")
    assert future["qubits"] == [{"flips_per_second": 20, "flips": 30}]
    found = row(future, "processes", pid=5)
    assert (found["mood"], found["rss_bytes"], found["command"]) == ("calm", None, None)
    assert future["missing"]["processes.rss_bytes"] == "not in this recording"
    assert future["missing"]["disks"] == ours["missing"]["qubits"] == "not collected"
    assert ours["processes"][0]["mood"] is None and ours["processes"][0]["rss_bytes"] is not None

    screen = hwtop.screen("--replay", tmp_path / "log", size=(220, 30))
    screen.wait("What happened")
    screen.send("1")
    screen.wait("MOOD")
    screen.send(*"23456789", "2", ENTER, ENTER, ESCAPE, ESCAPE, *"tHpUv", "c", ESCAPE, "]")
    screen.wait("hwtop --record")


@pytest.mark.parametrize("sizes", [(2**32 - 1, 10), (10, 2**32 - 1), (60 << 20, 200 << 20)])
def test_sizes_in_the_file_are_not_believed(hwtop, tmp_path, sizes):
    writer = add_sample(logs.Writer(TABLES), DEATH, "before")
    writer.frame(b"D", b"x", 0, sizes=sizes)
    (tmp_path / "log").write_bytes(add_sample(writer, DEATH + 1, "after").data)
    result = hwtop.run("--replay", tmp_path / "log", "--format", "csv", "--columns", "name")
    assert re.findall(r",(\w+)", result.stdout.decode()) == ["name", "before", "after"]
    assert result.returncode == 0 and b"is damaged" in result.stderr


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_recordings_of_every_format_version_open_whole(hwtop, project):
    recordings = list(project.glob("tests/e2e/released/*.hwtop"))
    assert len(recordings) == printed(hwtop, recordings[-1], "--info")[0]["format_version"]
    for recording in recordings:
        then = list(map(json.loads, recording.with_suffix(".jsonl").read_text().splitlines()))
        assert is_within(then, printed(hwtop, recording))


def replay_overview(hwtop, *arguments):
    screen = hwtop.screen("--replay", *arguments)
    screen.wait("Summary")
    screen.send("1")
    return screen


def test_finding_why_the_job_died(hwtop, night):
    screen = hwtop.screen("--replay", night, size=(100, 30), **UTC)
    screen.wait("REPLAY +2026-03-01 22:00:00 +paused")
    screen.send("1")
    screen.wait("COMMAND")
    assert re.fullmatch(r" 22:00 ┃[▁-█]+ +[▁-█] 08:00 ", screen.lines[2])
    assert "×" in screen.lines[3] and "┄" in screen.lines[3]
    screen.send("n")
    screen.wait("× 03:14:00 train was killed")
    screen.wait(r"4242 ada .* 75\.0 .*train-314")
    assert screen.lines[2].index("┃") == screen.lines[3].index("×")
    screen.send("n")
    screen.wait("no later incident")

    for keys, expected in [
        ("[", "03:13:00"),
        ("]]]", "03:16:00"),
        ("{", "03:15:00"),
        ("g23:30\r", "2026-03-01 23:30:00"),
        ("g-10m\r", "23:20:00"),
        ("g06:00\r", "08:00:00 +paused[\\s\\S]*no sample from 2026-03-02 06:00"),
        ("g-10m\r", "03:59:00"),
        ("gsoon\r", "'soon' is not a time"),
        (HOME, "22:00:00 +paused"),
        (END, "08:00:01 +at the end"),
        ("N", "03:14:00 +paused"),
        ("k", "Signals and renice are off in a replay"),
        (HOME + "++ ", r"22:(?!00)\d\d:00 +playing 5x"),
    ]:
        screen.send(keys)
        screen.wait(expected)
    screen.click("×")
    screen.wait("03:14:00 +paused")

    screen.send(HOME)
    screen.click("Events")
    screen.wait("03-02 03:14:00 +critical +exit +train was killed")
    screen.send(ENTER)
    screen.wait(r"Events › 4242 \(train-314\)")


def dots(screen):
    return len(re.findall("[\u2801-\u28ff]", screen.text))


def test_graphs_have_the_past_of_any_point_and_any_row(hwtop, machine, tmp_path):
    machine.process(1, "init", rss=1 << 20)
    log = tmp_path / "log"
    hwtop.print("--record", log, "--sysroot", machine.root, "-d", 0.02, "-n", 40)
    screen = replay_overview(hwtop, log)
    screen.wait("COMMAND")
    assert dots(screen) < 12
    screen.send(END, ENTER)
    screen.wait(r"› 1 \(init\)")
    screen.wait_until(lambda: dots(screen) > 40)
    at_the_end = dots(screen)
    screen.send("[" * 20)
    screen.wait_until(lambda: 0.4 * at_the_end < dots(screen) < 0.6 * at_the_end)


def test_it_follows_a_file_through_its_rotation(hwtop, machine, tmp_path):
    machine.process(1, "first")
    log = tmp_path / "log"
    hwtop.stream("--record", log, "--sysroot", machine.root, "--keep", "4s", "--tables", "events")
    screen = replay_overview(hwtop, log)
    screen.wait("first")
    screen.send(END)
    rotated = set(tmp_path.glob("log.*"))
    screen.wait_until(lambda: set(tmp_path.glob("log.*")) - rotated)
    machine.process(1, "second")
    screen.wait("second")


def test_damage_is_told_on_the_screen_and_stepped_over(hwtop, machine, tmp_path):
    log = tmp_path / "log"
    for name in ("early", "late"):
        machine.process(1, name)
        hwtop.print("--record", log, "--sysroot", machine.root, "-d", 0.02, "-n", 4)
    data = bytearray(whole := log.read_bytes())
    data[list(logs.frames(whole))[2].end - 1] ^= 1
    log.write_bytes(data)
    screen = hwtop.screen("--replay", log)
    screen.wait_message("is damaged; skipped .*with 3 samples")
    screen.send("1")
    screen.wait("COMMAND[\\s\\S]*early")
    screen.send("]")
    screen.wait("late")
    screen.send("[")
    screen.wait("early")

    lost = [f"@{frame.time_ns / 1e9:.6f}" for frame in logs.frames(whole) if frame.kind == b"D"]
    screen = hwtop.screen("--replay", log, "--from", lost[0], "--to", lost[2])
    screen.wait_message("is damaged")
    screen.wait("REPLAY.*no sample")


def test_rewinding_a_live_run_and_keeping_what_it_showed(hwtop, machine, tmp_path):
    machine.process(1, "init")
    machine.process(2, "fleeting")
    here = {"prefix": ["env", "-C", tmp_path]}
    screen = hwtop.screen("--sysroot", machine.root, "-d", 0.05, **here)
    screen.wait(r" S +0\.0 .*fleeting")
    machine.remove("proc/2")
    screen.wait_gone("fleeting")
    screen.send("[")
    screen.wait("REWIND")
    machine.process(3, "meanwhile")
    screen.send(HOME)
    screen.wait("fleeting")
    screen.send(DOWN, "k")
    screen.wait("off in the past")
    assert "meanwhile" not in screen.text
    screen.send("l")
    screen.wait("meanwhile")
    assert "REWIND" not in screen.text

    screen.send("w", YES)
    saved = tmp_path / screen.wait(r"hwtop --replay (\S+\.hwtop)")[1]
    seen = [{p["name"] for p in sample["processes"]} for sample in printed(hwtop, saved)]
    assert (seen[0], seen[-1]) == ({"init", "fleeting"}, {"init", "meanwhile"})
    assert saved.stat().st_mode & 0o777 == 0o600

    screen.send("[[[++ ")
    screen.wait_gone("REWIND")


def test_r_records_whatever_the_screen_shows(hwtop, machine, tmp_path):
    machine.process(1, "init")
    machine.process(2, "other")
    screen = hwtop.screen("--sysroot", machine.root, prefix=["env", "-C", tmp_path])
    screen.wait("other")
    screen.send("\\", "init", ENTER, "r", YES)
    screen.wait(r"● REC \d[\d.]*K")
    screen.send("r", YES)
    saved = tmp_path / screen.wait(r"hwtop --replay (\S+\.hwtop)")[1]
    assert "REC" not in screen.text
    assert all(len(sample["processes"]) == 2 for sample in printed(hwtop, saved))


def test_rewind_can_be_switched_off(hwtop, machine):
    screen = hwtop.screen("--sysroot", machine.root, "--rewind", 0, "-d", 0.02)
    screen.wait_until(lambda: screen.send("[") or "rewind buffer is off" in screen.text)


@pytest.mark.parametrize("looks", [[], ["--ascii"]])
def test_a_replay_draws_at_any_size(hwtop, night, looks):
    screen = replay_overview(hwtop, night, *looks)
    screen.wait("COMMAND")
    screen.send("n")
    for size in (1, 1), (31, 9), (33, 12), (300, 80), (80, 24):
        screen.resize(*size)
        screen.pump()
    screen.wait("train was killed")
    screen.wait("q quit")
    assert screen.text.isascii() == bool(looks)
