"""Printing, summaries, checks and excerpts of a folder with the recordings of several hosts."""

import csv
import json
import re
import time
from datetime import datetime, timezone

import pytest

from support import logs
from support.logs import TEXT, column

START = datetime(2026, 3, 2, tzinfo=timezone.utc).timestamp()
UTC = {"env": {"TZ": "UTC"}}
TABLES = {
    "system": [column("hostname", TEXT)],
    "system_memory": [column("memory_total_bytes")],
    "processes": [column("pid"), column("name", TEXT), column("rss_bytes")],
    "events": [column(name, TEXT) for name in ("severity", "kind", "text")] + [column("pid")],
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def recording(host, seconds, rss=lambda second: 1000, pid=7, events={}, start=START, tables=TABLES):
    writer = logs.Writer(tables, host, boot=f"boot of {host}")
    for second in seconds:
        now = {"system": [{"hostname": host}], "system_memory": [{"memory_total_bytes": 1 << 30}]}
        now["processes"] = [{"pid": pid, "name": "train", "rss_bytes": rss(second)}]
        writer.sample(start + second, {**now, "events": events.get(second, [])})
    return writer.data


def printed(hwtop, *arguments):
    result = hwtop.run(*arguments, **UTC)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout.decode()


def samples(hwtop, *arguments):
    return [json.loads(line) for line in printed(hwtop, "--format=json", *arguments).splitlines()]


def rows(hwtop, *arguments):
    return list(csv.reader(printed(hwtop, "--format=csv", *arguments).splitlines()))


@pytest.fixture
def pair(folder):
    """The hosts' samples take turns. Each host's process uses twice the memory in the second half."""
    (folder / "1").write_bytes(recording("b", range(1, 8, 2), lambda s: 3000 << s // 4, pid=8))
    (folder / "2").write_bytes(recording("a", range(0, 8, 2), lambda s: 1000 << s // 4))
    return "--replay", folder


def test_one_machine_names_its_host_and_a_dash_is_the_standard_output(hwtop, machine, tmp_path):
    here = {"prefix": ["env", "-C", tmp_path]}
    assert hwtop.sample("--sysroot", machine.root, "--output", "-", **here)["host"] == "testbox"
    assert "testbox  over" in hwtop.print("--sysroot", machine.root, "--output", "-", **here)
    assert not (tmp_path / "-").exists()


def test_samples_come_in_the_order_of_time_and_name_their_hosts(hwtop, pair):
    found = [(s["host"], s["processes"][0]["pid"]) for s in samples(hwtop, *pair)]
    assert found == [("a", 7), ("b", 8)] * 4
    assert [s["host"] for s in samples(hwtop, *pair, "-n", 1)] == ["a", "b"]
    text = printed(hwtop, *pair, "-n", 2, "--tables", "processes")
    assert re.findall(r"(?:\A|\n\n)2026-03-02.(\d\d:\d\d:\d\d).*  (\w)  over", text) == [
        (f"00:00:0{second}", host) for second, host in enumerate("abab")
    ]


def test_csv_has_one_header_and_the_host_last(hwtop, pair, folder, tmp_path):
    newer = {**TABLES, "processes": [*TABLES["processes"], column("of_a_later_release")]}
    (folder / "3").write_bytes(recording("=c,d", [9], tables=newer))
    header, *found = rows(hwtop, *pair)
    assert header[:-1] == rows(hwtop, "--replay", folder / "3")[0] and header[-1] == "host"
    assert {len(row) for row in found} == {len(header)}
    assert [row[-1] for row in found] == [*"ab" * 4, "'=c,d"]

    options = *pair, "--columns", "pid", "--where", "rss>2500", "--output", tmp_path / "out"
    assert rows(hwtop, *options) == []
    assert [line[-3:] for line in (tmp_path / "out").read_text().split()] == ["ost", *["8,b"] * 4]


def test_the_events_of_all_hosts_are_one_table(hwtop, folder):
    for second, host in enumerate(["a", "a-long-name"]):
        event = {"severity": "critical", "kind": "oom_kill", "text": "killed", "pid": 7}
        (folder / host).write_bytes(recording(host, [second], events={second: [event]}))
    header, *lines = printed(hwtop, "--replay", folder, "--tables", "events").splitlines()
    assert [line[header.index("HOST") :].split()[0] for line in lines] == ["a", "a-long-name"]
    assert {line.index("critical") for line in lines} == {header.index("SEVERITY")}


def peaks(summaries, name="peak_memory_bytes"):
    return [(summary["host"], summary["usage"][0][name]) for summary in summaries]


def test_each_host_has_its_own_summary(hwtop, pair):
    assert peaks(samples(hwtop, *pair, "--summary")) == [("a", 2000), ("b", 6000)]
    periods = samples(hwtop, *pair, "--every", "2s", "--by", "process")
    assert sorted(peaks(periods)) == [("a", 1000), ("a", 2000), ("b", 3000), ("b", 6000)]
    assert [row[-1] for row in rows(hwtop, *pair, "--summary")] == ["host", "a", "b"]
    assert re.findall(r"(?:\A|\n\n)(\w)  2026", printed(hwtop, *pair, "--summary")) == ["a", "b"]


def test_each_host_is_compared_with_itself(hwtop, pair, folder, tmp_path):
    was = "baseline_peak_memory_bytes"
    later = *pair, "--from", "00:00:04", "--compare"
    assert peaks(samples(hwtop, *later, "00:00:00"), was) == [("a", 1000), ("b", 3000)]
    assert peaks(samples(hwtop, *later, folder), was) == [("a", 2000), ("b", 6000)]
    assert peaks(samples(hwtop, *later, folder / "2"), was) == [("a", 2000), ("b", 2000)]

    (other := tmp_path / "other").mkdir()
    for host in "bc":
        (other / host).write_bytes(recording(host, range(3)))
    result = hwtop.run(*later, other, "--format", "json", **UTC)
    assert result.stderr == b"hwtop: a: --compare: no recording is from this host\n"
    assert result.returncode == 1 and json.loads(result.stdout)["host"] == "b"


def test_a_process_need_be_on_only_one_host(hwtop, pair):
    assert {row[-1] for row in rows(hwtop, *pair, "-p", 8)} == {"host", "b"}
    result = hwtop.run(*pair, "-p", 9)
    assert result.returncode == 1 and result.stderr.count(b"there is no process 9") == 1


@pytest.mark.parametrize("wrong", [["--columns", "nonsense"], ["--where", "rss>"]])
def test_a_wrong_option_is_reported_once(hwtop, pair, wrong):
    result = hwtop.run(*pair, *wrong)
    assert (result.returncode, result.stdout, result.stderr.count(b"hwtop: ")) == (2, b"", 1)


def test_hosts_in_one_file_and_hosts_with_one_name_are_kept_apart(hwtop, folder):
    header = len(logs.log_header())
    (folder / "both").write_bytes(recording("a", [0, 1]) + recording("b", [2, 3], pid=8)[header:])
    twin = logs.Writer(TABLES, "a", boot="another")
    for second in (-1, 5):
        twin.sample(START + second, {"processes": [{"pid": 9}]})
    (folder / "twin").write_bytes(twin.data)
    found = sorted(row[1:] for row in rows(hwtop, "--replay", folder, "--columns", "pid")[1:])
    assert found == [["7", "a (both)"]] * 2 + [["8", "b"]] * 2 + [["9", "a (twin)"]] * 2


def test_damage_is_reported_once_even_if_a_whole_host_is_lost(hwtop, pair, folder):
    (folder / "1").write_bytes((folder / "1").read_bytes()[:-5])
    (folder / "3").write_bytes(recording("c", [0])[:-5])
    errors = hwtop.run(*pair).stderr.decode()
    assert sorted(re.findall(r"/(\d) is cut short", errors)) == ["1", "3"]


def test_an_excerpt_has_a_file_for_each_host_whatever_its_name(hwtop, folder, tmp_path):
    names = ["../up", "a/b", "a%2Fb", "-rf", ".", "gpu-3.example", "é" * 120 + "1", "é" * 120 + "2"]
    for number, name in enumerate(names):
        (folder / str(number)).write_bytes(recording(name, range(4), pid=number + 1))
    (out := tmp_path / "deep").mkdir()
    printed(hwtop, "--replay", folder, "--from", "00:00:02", "--record", f"{out}/new/")
    files = [path.name for path in (out / "new").iterdir()]
    assert [path.name for path in out.iterdir()] == ["new"] and len(files) == len(names)
    assert {"gpu-3.example.hwtop", "%2E.%2Fup.hwtop", "%2Drf.hwtop"} < set(files)
    found = [(s["host"], s["processes"][0]["pid"]) for s in samples(hwtop, "--replay", out / "new")]
    assert sorted(found) == sorted([(name, names.index(name) + 1) for name in names] * 2)

    assert hwtop.run("--replay", folder, "--record", out / "file").returncode == 0
    assert len(samples(hwtop, "--replay", out / "file")) == 4 * len(names)


def test_a_check_is_well_only_if_every_host_is(hwtop, folder):
    def check(*options, **hosts):
        for host, (first, last, severity) in hosts.items():
            event = {"severity": severity, "kind": "card", "text": f"a {severity} fault"}
            events = {last - 1: [event]} if severity else {}
            data = recording(host, range(first, last), events=events, start=time.time())
            (folder / host).write_bytes(data)
        result = hwtop.find().run("--check", "--replay", folder, *options)
        return result.returncode, result.stdout.decode()

    assert check(a=(-9, 0, None), b=(-9, 0, None), retired=(-9000, -8990, "critical")) == (
        0,
        "HWTOP OK - no warning on 2 hosts in 9.0s | "
        "critical=0 warning=0 notice=0 watched=9s hosts=2 unknown_hosts=0\n",
    )
    status, line = check(c=(-70, -60, None))
    assert status == 3 and "- c: cannot tell: the recording is stale" in line
    status, line = check(a=(-9, 0, "warning"), b=(-9, 0, "warning"))
    assert status == 1 and "- a, b: a warning fault; c: cannot tell: " in line
    status, line = check(b=(-9, 0, "critical"), d=(-9, 0, None))
    assert status == 2 and "- b: a critical fault; a: a warning fault; c: cannot" in line
    assert "; no warning on 1 other host | critical=1 warning=1 " in line
    assert line.endswith(" hosts=4 unknown_hosts=1\n")

    for host in "bcd":
        (folder / host).unlink()
    status, line = check(a=(-420, 0, None), stopped=(-410, -400, None))
    assert status == 3 and "- stopped: cannot tell: no sample is from that time" in line
    assert check("--from", "-1m")[0] == 0
