"""Options, formats, and names that scripts depend on."""

import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from support.program import row
from support.stacks import settle

ODD_NAME = b"a) R 1 (b\n\x1b[31m"
ODD_COMMAND = b'=cmd|"x",y\0\x1b]0;title\x07\0\xff\xc0\x80\0\xc2\x9b\xe2\x80\xae\0\0\0'


@pytest.fixture
def few(machine):
    machine.process(1, "init", rss=1 << 20, ppid=0)
    machine.process(20, "db", rss=300 << 20, uid=1000)
    machine.process(300, "web", rss=20 << 20, uid=1000)
    return ("--sysroot", machine.root)


def test_released_names_are_all_there(hwtop, project):
    """names.json only ever grows: it lists what earlier releases printed and accepted."""
    released = json.loads((project / "tests/e2e/names.json").read_text())
    tables = map(json.loads, hwtop.print("--list-columns", "--format", "json").splitlines())
    current = {table["table"]: [column["name"] for column in table["columns"]] for table in tables}
    current["options"] = re.findall(r"(?<= )--?[a-zA-Z][a-z-]*", hwtop.print("--help"))
    assert {table: set(names) for table, names in current.items()} == {
        table: set(names) for table, names in released.items()
    }


@pytest.mark.alone
def test_a_json_sample_is_whole(hwtop):
    sample = hwtop.sample("-d", 0.3)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", sample["time"])
    assert 0.3 <= sample["interval_seconds"] < 3
    assert {"system", "cpus", "processes", "disks", "interfaces", "missing"} <= set(sample)
    assert row(sample, "processes", name="hwtop", ppid=os.getpid())["cpu_percent"] is not None
    assert len({tuple(process) for process in sample["processes"]}) == 1


def test_choosing_rows_and_columns(hwtop, few):
    pids = lambda *more: [p["pid"] for p in hwtop.sample(*few, *more)["processes"]]
    assert pids("--sort", "rss_bytes") == [20, 300, 1]
    assert pids("--sort", "RSS", "--reverse", "--top", 2) == [1, 300]
    assert pids("--sort", "name") == [20, 1, 300]
    assert (
        pids("-u", "ada")
        == pids("-u", 1000)
        == pids("-p", "300, 20")
        == pids("-p20", "-p300")
        == [20, 300]
    )
    sample = hwtop.sample(*few, "--columns", "name, PID", "--top", 1)
    assert sample["processes"] == [{"name": "init", "pid": 1}]
    assert len(sample["cpus"]) == 2 and "load_1" in sample["system"]
    sample = hwtop.sample(*few, "--tables", "system,processes", "--columns", "load_1,pid", "-p", 1)
    assert (sample["system"], sample["processes"]) == ({"load_1": 1.5}, [{"pid": 1}])
    assert "cpus" not in sample


def test_csv_has_one_header_and_empty_cells_for_unknowns(hwtop, few):
    text = hwtop.print(*few, "--format", "csv", "-n", 2)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [r["pid"] for r in rows] == ["1", "20", "300"] * 2
    assert (rows[1]["rss_bytes"], rows[1]["receive_bytes_per_second"]) == (str(300 << 20), "")
    assert rows[0]["time"] < rows[3]["time"]


def test_a_pipe_gets_aligned_text(hwtop, few):
    lines = hwtop.print(
        *few, "--tables", "processes", "--columns", "pid,name,rss_bytes"
    ).splitlines()
    assert lines[2:] == ["PID NAME   RSS", "  1 init  1.0M", " 20 db    300M", "300 web  20.0M"]


def test_an_odd_name_leaves_every_field_right(hwtop, workload):
    process = workload(f"os.nice(3)\nopen('/proc/self/comm', 'wb').write({ODD_NAME!r})")
    settle(process.pid)
    ours = hwtop.sample("-p", process.pid)["processes"][0]
    assert (ours["name"], ours["state"], ours["threads"]) == (ODD_NAME.decode(), "S", 1)
    assert ours["nice"] == os.nice(0) + 3


@pytest.mark.parametrize("form", ["text", "json", "csv"])
def test_foreign_bytes_never_come_out_raw(hwtop, machine, form):
    machine.process(1, ODD_NAME, ODD_COMMAND)
    text = hwtop.print("--sysroot", machine.root, "--format", form, "--columns", "pid,name,command")
    assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f\u202e]", text)
    if form == "json":
        expected = '=cmd|"x",y \x1b]0;title\x07 \ufffd\ufffd\ufffd \x9b\u202e'
        assert json.loads(text)["processes"][0]["command"] == expected
    if form == "csv":
        [cells] = csv.DictReader(io.StringIO(text))
        assert cells["command"].startswith('\'=cmd|"x",y ') and cells["name"].startswith(
            "a) R 1 (b\n"
        )


def test_a_decimal_comma_locale_changes_nothing(hwtop, few, tmp_path):
    define = ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"]
    if not shutil.which("localedef") or subprocess.run(define, capture_output=True).returncode:
        pytest.skip("needs localedef and the locale sources")
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "1"], env=german) == b"1,0"
    sample = hwtop.sample(*few, "-d", "0.25", env=german)
    assert sample["system"]["load_1"] == 1.5 and 0.25 <= sample["interval_seconds"] < 25
    assert ",1.5," in hwtop.print(*few, "--format", "csv", "--tables", "system", env=german)


def test_count_duration_and_output(hwtop, few, tmp_path):
    assert len(hwtop.print(*few, "--format", "json", "-n", 3).splitlines()) == 3
    out = tmp_path / "out.json"
    result = hwtop.run(
        *few, "--format", "json", "-d", "200ms", "--duration", "0.6s", "--output", out
    )
    assert (result.returncode, result.stdout) == (0, b"")
    assert out.stat().st_mode & 0o777 == 0o600
    # It ends with the sample that is nearest to the duration: the third, unless one was late.
    intervals = [json.loads(line)["interval_seconds"] for line in out.read_text().splitlines()]
    assert len(intervals) <= 3 and sum(intervals[:-1]) < 0.502 and sum(intervals) > 0.498


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--colums pid", "did you mean '--columns'"),
        ("--col pid", "unknown option '--col'"),
        ("-x", "unknown option '-x'"),
        ("-d", "--delay needs SECONDS"),
        ("-d 0.001", "from 0.02 to 3600"),
        ("-d 3601", "from 0.02 to 3600"),
        ("-d 0,5", "decimal mark is a dot"),
        ("-n 0", "--count: '0'"),
        ("--top 99999999999999999999", "--top"),
        ("--duration soon", "'soon' is not a length of time"),
        ("-p 1,x2", "'x2' is not a process id"),
        ("-u no-such-user", "no user 'no-such-user'"),
        ("--format xml", "not text, json, csv or folded"),
        ("--tables proceses", "no table 'proceses'; the tables are system"),
        ("--format csv --tables cpus,disks", "CSV holds one table"),
        ("--columns pid,rss_byte", "did you mean 'rss_bytes'"),
        ("--format csv --sort queue_length", "needs --tables disks"),
        ("--sysroot /nonexistent", "cannot open /nonexistent/proc"),
        ("--theme nrod", "no theme 'nrod'; there are default"),
        ("--ascii=yes", "takes no value"),
        ("stray", "unexpected argument 'stray'"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(hwtop, arguments, message):
    result = hwtop.run("-n1", *arguments.split())
    assert (result.returncode, result.stdout) == (2, b"")
    assert message in result.stderr.decode()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("-p 999", "there is no process 999"),
        ("--output /dev/full", "No space left"),
        ("--output /nonexistent/out", "cannot write /nonexistent/out"),
    ],
)
def test_failures_exit_1(hwtop, few, arguments, message):
    result = hwtop.run(*few, "-d", 0.05, *arguments.split())
    assert result.returncode == 1 and message in result.stderr.decode()


def test_a_closed_pipe_ends_it_without_waiting_for_the_next_sample(hwtop):
    command, env = hwtop.launch(["-b", "-d", 3600])
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.wait(20), process.stderr.read()) == (0, b"")


def test_a_signal_ends_it_even_when_nobody_reads(hwtop, machine):
    for pid in range(1, 300):
        machine.process(pid)
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.02)
    with pytest.raises(subprocess.TimeoutExpired):
        stream.process.wait(0.7)
    stream.process.send_signal(signal.SIGTERM)
    assert stream.process.wait(20) == 0
