"""--report: msprof's files, the timeline and the page."""

import json
import os
import re

import pytest
from pytest import approx

from support.accelerators import C500_BUSES, Server
from support.jobs import python, table
from support.reports import Page, report, timeline

HEADERS = {
    "host_cpu_usage": "Total Cpu Numbers,Occupied Cpu Numbers,Recommend Cpu Numbers",
    "host_mem_usage": "Total Memory(KB),Peak Used Memory(KB),Recommend Memory(KB)",
    "host_disk_usage": "Peak Disk Read(KB/s),Recommend Disk Read(KB/s),Peak Disk Write(KB/s),"
    "Recommend Disk Write(KB/s)",
    "host_network_usage": "Netcard Speed(KB/s),Peak Used Speed(KB/s),Recommend Speed(KB/s)",
    "cpu_usage": "Cpu Type,User(%),Sys(%),IoWait(%),Irq(%),Soft(%),Idle(%)",
    "process_cpu_usage": "PID,Name,CPU(%)",
    "sys_mem": "Memory Total(kB),Memory Free(kB),Buffers(kB),Cached(kB),Share Memory(kB),"
    "Commit Limit(kB),Committed AS(kB),Huge Pages Total(pages),Huge Pages Free(pages)",
    "process_mem": "PID,Name,Size(pages),Resident(pages),Shared(pages)",
}
NASTY = '=<script>"\'&'


def test_msprofs_files_for_a_made_up_machine(hwtop, machine, tmp_path):
    machine.memory(MemTotal=1000, MemFree=600, Cached=100, Buffers=50, Shmem=8, CommitLimit=700)
    machine.process(7, "steady", rss=400 << 10)
    machine.process(8, "small", rss=40 << 10)
    options = ["--sysroot", machine.root, "-n", 3, "-d", 0.05]
    whole = report(hwtop, tmp_path / "all", *options)
    for name, header in HEADERS.items():
        rows = table(whole, name)
        assert ",".join(rows[0]) == f"Device_id,{header}" and rows[0]["Device_id"] == "host"
    assert list(table(whole, "sys_mem")[0].values())[1:8] == "1000 600 50 100 8 700 N/A".split()
    pages = lambda folder: [(row["Name"], row["Resident(pages)"]) for row in table(folder, "process_mem")]
    page = os.sysconf("SC_PAGESIZE") >> 10
    assert pages(whole) == [("steady", f"{400 / page:g}"), ("small", f"{40 / page:g}")]

    one = report(hwtop, tmp_path / "one", *options, "-p", 7)
    assert len(pages(one)) == 1
    assert list(table(one, "host_mem_usage")[0].values()) == ["host", "1000", "400", "500"]
    assert {path.stat().st_mode & 0o777 for path in one.iterdir()} == {0o600}


def test_a_process_and_a_container_with_known_use(hwtop, cgroups, workload, tmp_path):
    path = cgroups.make("lxc.payload.box", cpus=0.25)
    worker = workload("step()\nburn(600)", prefix=cgroups.entering(path))
    worker.tell()
    for name, options in [("box", ["--container", "box"]), ("pid", ["-p", worker.pid, "-d", 0.02])]:
        folder = report(hwtop, tmp_path / name, "--duration", 1, *options)
        (process,) = table(folder, "process_cpu_usage")
        assert process["PID"] == str(worker.pid)
        assert float(process["CPU(%)"]) * os.cpu_count() == approx(25, abs=6)
        assert table(folder, "host_cpu_usage")[0]["Recommend Cpu Numbers"] == "1"
        assert re.search(r"CPU time +0\.[123]\ds, [123]\d% of a CPU", Page(folder).text)
        shares = table(folder, "cpu_usage")[0]
        assert 50 < sum(float(shares[name]) for name in shares if "%" in name) <= 100.01


def test_a_replay_gives_the_same_report(hwtop, tmp_path):
    job = python("burn(0.2)\nsubprocess.run(['sleep', '0.2'])")
    live = report(hwtop, tmp_path / "live", "--record", tmp_path / "log", "--", *job)
    again = report(hwtop, tmp_path / "again", "--replay", tmp_path / "log")
    for name in [*HEADERS, "samples"]:
        assert table(live, name) == table(again, name), name
    assert timeline(live) == timeline(again) and Page(live).text == Page(again).text


def test_a_part_of_a_job_has_only_that_parts_figures(hwtop, tmp_path):
    log, job = tmp_path / "log", python("burn(0.5)\nsubprocess.run(['sleep', '1'])")
    whole = report(hwtop, tmp_path / "whole", "--record", log, "-d", 0.2, "--", *job)
    last = hwtop.run("--replay", log, "--format", "json").stdout.splitlines()[-1]
    part = report(hwtop, tmp_path / "part", "--replay", log, "--from", json.loads(last)["time"])
    cpu = lambda folder: float(re.search(r"CPU time +([\d.]+)s", Page(folder).text)[1])
    assert cpu(whole) >= 0.5 > cpu(part)
    assert "a part of the job" in Page(part).text and "a part of" not in Page(whole).text


def test_a_chosen_process_does_not_take_its_childrens_time(hwtop, workload, tmp_path):
    parent = workload("step()\nwhile True: subprocess.run('timeout 0.2 sha1sum /dev/zero'.split())")
    parent.tell()
    folder = report(hwtop, tmp_path, "-p", parent.pid, "-d", 0.02, "--duration", 1)
    assert re.search(r"CPU time +0\.[01]\ds", Page(folder).text)


def test_a_job_that_no_sample_caught_is_recommended_some_memory(hwtop, tmp_path):
    (row,) = table(report(hwtop, tmp_path, "-d", 60, "--", *python("pass")), "host_mem_usage")
    assert float(row["Recommend Memory(KB)"]) == approx(float(row["Peak Used Memory(KB)"]) / 0.8)


def test_a_released_recording_gives_a_report(hwtop, project, tmp_path):
    report(hwtop, tmp_path, "--replay", project / "tests/e2e/released/recording-1.hwtop")
    assert table(tmp_path, "process_cpu_usage") and table(tmp_path, "sys_mem")[0]["Buffers(kB)"] == "N/A"


def test_a_report_is_never_overwritten_or_left_empty(hwtop, tmp_path):
    before = (report(hwtop, tmp_path / "r", "-n", 1, "-d", 0.05) / "report.html").read_bytes()
    result = hwtop.run("--report", tmp_path / "r", "-n", 1)
    assert result.returncode == 1 and b"already has a report" in result.stderr
    assert (tmp_path / "r/report.html").read_bytes() == before
    result = hwtop.run("--report", tmp_path / "none", "--container", "absent", "-d", 0.05)
    assert result.returncode == 1 and not (tmp_path / "none").exists()


@pytest.fixture
def nasty(hwtop, tmp_path):
    printed = tmp_path / "printed"
    script = f"""
        ctypes.CDLL(None).prctl(15, {NASTY.encode()!r})
        burn(0.3)
        for _ in range(400):  # until a sample has seen it
            if "img src" in open("{printed}").read():
                break
            time.sleep(0.05)
    """
    options = "--format", "csv", "--columns", "command", "--output", printed
    return report(hwtop, tmp_path / "nasty", *options, "--", *python(script), "</code><img src=x>")


def test_names_stay_text(nasty):
    page = Page(nasty)
    assert not page.tags & {"script", "img", "link", "iframe"} and not page.attributes & {"src", "href"}
    assert "svg" in page.tags and "url(" not in (nasty / "report.html").read_text()
    assert [row["Name"] for row in table(nasty, "process_cpu_usage")] == [f"'{NASTY}"]
    events = timeline(nasty)
    (life,) = [event for event in events if event["ph"] == "X" and event["name"] == NASTY]
    assert life["dur"] >= 0.3e6 and life["args"]["command"].endswith("</code><img src=x>")
    tracks = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    cpu = [event for event in events if event["name"] == "CPU Avg"]
    assert {tracks[event["pid"]] for event in cpu} == {"CPU Usage"}
    assert [event["ts"] for event in cpu] == sorted({event["ts"] for event in cpu})


def test_hours_held_and_busy_by_user_and_container(hwtop, build, cleanup, tmp_path):
    server = cleanup(Server(build)).eight_c500()
    log = tmp_path / "log"
    stream = hwtop.stream(*server.options, "--record", log, "-d", 0.1, env=server.env)
    ready = stream.until(lambda sample: len(sample["accelerator_clients"]) == 3)
    stream.take(4)
    stream.close()
    folder = report(hwtop, tmp_path / "all", "--replay", log, "--from", ready["time"])
    hours = sum(float(row["interval_seconds"]) for row in table(folder, "samples")) / 3600
    found = {
        (row["user"], row["container"]): (float(row["hours_held"]), float(row["hours_busy"]))
        for row in table(folder, "accelerator_hours")
    }
    shares = {("ada", "notebook"): 0, ("ada", "vllm-serve"): 0.97, ("root", "train-7b"): 0.41}
    assert found == {who: approx((hours, hours * share), abs=1e-6) for who, share in shares.items()}
    assert len(table(folder, "accelerator_usage")) == 8

    folder = report(hwtop, tmp_path / "one", "--replay", log, "--container", "train-7b")
    (card,) = table(folder, "accelerator_usage")
    assert (card["bus_id"], card["mean_busy_percent"]) == (C500_BUSES[7], "41")


def test_findings_are_in_it(hwtop, machine, tmp_path):
    machine.container(50, "/lxc.payload.db")
    machine.cgroup("/lxc.payload.db", pids_current=95, pids_max=100)
    hwtop.find(all="off", pids_near_limit="on", pids_near_limit_after="1s")
    report(hwtop, tmp_path / "r", "--sysroot", machine.root, "-n", 3)
    assert "db has 95 of the 100 processes" in Page(tmp_path / "r").text
    assert "pids_near_limit" in [event["name"] for event in timeline(tmp_path / "r")]
