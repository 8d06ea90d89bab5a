"""--where, and expressions in the screen's filter."""

import json
import re

import pytest

from support import logs

GIB = 1 << 30


@pytest.fixture
def crowd(machine):
    machine.process(10, "init", rss=2 * GIB)
    machine.process(11, "python3", b"python3\0--port=80\0", uid=1000, rss=3 * GIB)
    machine.process(12, "python2", uid=1000, rss=GIB // 2, nice=5)
    machine.disks({"sda": {0: 1}, "sdb": {0: 1}})
    return "--sysroot", machine.root


@pytest.mark.parametrize(
    "expression, pids",
    [
        ("rss>1G and user!=root", [11]),
        ("mem>1G", [10, 11]),
        ("mem>15%", [11]),
        ("name=python* and not (RES >= 3 GiB)", [12]),
        ("command~PORT or ni>0", [11, 12]),
        ("container!=web and pid=10,12", [10, 12]),
    ],
)
def test_it_keeps_the_processes_that_match(hwtop, crowd, expression, pids):
    sample = hwtop.sample(*crowd, "--where", expression)
    assert sorted(process["pid"] for process in sample["processes"]) == pids
    assert len(sample["disks"]) == 2 and sample["system"]["hostname"] == "testbox"


def test_it_narrows_the_named_tables_that_have_its_columns(hwtop, crowd):
    both = "--where", "name=sd*", "--where", "name!=sda or name=init"
    sample = hwtop.sample(*crowd, "--tables", "system,disks", *both)
    assert [disk["name"] for disk in sample["disks"]] == ["sdb"]
    system = *crowd, "--format", "csv", "--tables", "system", "--where"
    assert len(hwtop.print(*system, "cpu_count>1").splitlines()) == 2
    assert len(hwtop.print(*system, "cpu_count>2").splitlines()) == 1


def test_a_mistake_is_shown_with_its_place(hwtop, crowd):
    result = hwtop.run(*crowd, "-b", "--where", "name=é\x1b and rss>1X")
    assert result.returncode == 2 and b"\x1b" not in result.stderr
    message, text, marks = result.stderr.decode().splitlines()
    assert "at character 17: rss_bytes takes a size" in message
    assert text[marks.index("^") :] == "1X" and marks.strip() == "^^"
    result = hwtop.run(*crowd, "-b", "--where", "mount_point=/")
    assert result.returncode == 2 and re.search(rb"--tables [a-z_,]*filesystems", result.stderr)


def test_rates_are_tested_in_print_and_in_a_recording(hwtop, workload, tmp_path):
    busy = workload("print(flush=True)\nwhile True: pass")
    idle = workload("import time\nprint(flush=True)\ntime.sleep(600)")
    path, pids = tmp_path / "busy.hwtop", f"{busy.pid},{idle.pid}"
    stream = hwtop.stream("-p", pids, "--where", "cpu>0", "--record", path)
    stream.until(lambda sample: [p["pid"] for p in sample["processes"]] == [busy.pid])
    stream.close()
    recorded = [tables["processes"] for _, tables in logs.samples(path.read_bytes())]
    assert [busy.pid] in [[process["pid"] for process in rows] for rows in recorded]
    info = json.loads(hwtop.run("--replay", path, "--info", "--format", "json").stdout)
    assert info["filters"][0].endswith("--where 'cpu>0'")


def test_the_screens_filter_takes_an_expression_or_words(hwtop, crowd):
    screen = hwtop.screen(*crowd, "--where", "pid>=10")
    screen.wait("where: pid>=10")
    screen.send("\\", "rss>1G and user!=root")
    screen.wait_until(lambda: screen.pids() == [11])
    screen.send(" and ni>x")
    screen.wait("nice takes a number, not 'x'")
    assert screen.pids() == [11]
    screen.send("\r")
    screen.wait("at character 30 of the filter")
    screen.send("\\", "\x15", "ada --port=80")
    screen.wait_until(lambda: screen.pids() == [11])
