"""report.html: its subject, figures, ticks and marks, and the page in a browser."""

import io
import json
import re
import shutil

import pytest
from pytest import approx

from support import logs
from support.browser import Browser
from support.jobs import table
from support.logs import TEXT, column
from support.reports import Page, report, timeline
from support.tracing import Tracing

MIB = 1 << 20
START = 1772421247  # 2026-03-02 03:14:07 UTC
LEFT, RIGHT = 52, 510  # the ends of a plot's time axis
TABLES = {
    "system": [column("hostname", TEXT)],
    "system_memory": [column("memory_total_bytes"), column("memory_used_bytes")],
    "events": [column(name, TEXT) for name in ("severity", "kind", "subject", "text")],
}


def plots(folder):
    page = (folder / "report.html").read_text()
    return dict(re.findall(r"<figure><figcaption><b>(.*?)</b>(.*)</figure>", page))


def recording(path, seconds, events={}):
    """It covers START to START + seconds, with a sample at both ends and for each event."""
    writer = logs.Writer(TABLES)
    for second in sorted({1, *events, seconds}):
        tables = {"system": [{"hostname": "box"}], "events": events.get(second, [])}
        memory = [{"memory_total_bytes": 100 * MIB, "memory_used_bytes": 50 * MIB}]
        writer.sample(START + second, {**tables, "system_memory": memory}, monotonic=second + 1)
    path.write_bytes(writer.data)
    return "--replay", path


@pytest.mark.parametrize("seconds, first", [(100, "08:44:30"), (600, "08:46"), (36000, "10:00")])
def test_a_tick_stands_at_its_time(seconds, first, hwtop, tmp_path):
    report(hwtop, tmp_path / "r", *recording(tmp_path / "log", seconds), env={"TZ": "IST-5:30"})
    ticks = re.findall(r'<text x="([\d.]+)"[^>]*>(\d\d:[\d:]+)<', plots(tmp_path / "r")["Memory"])
    assert len(ticks) >= 3 and ticks[0][1] == first
    for x, label in ticks:
        time = sum(int(part) * unit for part, unit in zip(label.split(":"), (3600, 60, 1)))
        since = time - (START + 19800) % 86400
        assert float(x) == approx(LEFT + since / seconds * (RIGHT - LEFT), abs=0.06)


def test_the_most_serious_incidents_are_marked(hwtop, tmp_path):
    def event(severity, kind, name):
        return [{"severity": severity, "kind": kind, "subject": name, "text": f"<i>{name} failed"}]

    events = {1000 * i: event("warning", "accelerator_reset", f"card{i}") for i in range(1, 20)}
    events[30000] = event("critical", "accelerator_lost", "last")
    folder = report(hwtop, tmp_path / "r", *recording(tmp_path / "log", 40000, events))
    marks = re.findall(r'class="mark (\w+)"><title>(.*?)<.*? d="M([\d.]+)', plots(folder)["Memory"])
    assert [severity for severity, _, _ in marks] == ["warning"] * 14 + ["critical"]
    assert "last failed" in marks[-1][1]
    assert float(marks[-1][2]) == approx(LEFT + 0.75 * (RIGHT - LEFT), abs=0.1)
    assert "5 more, which" in Page(folder).text and "i" not in Page(folder).tags
    assert "limit 100M" in plots(folder)["Memory"] and 'class="limit"' in plots(folder)["Memory"]


@pytest.fixture
def two_containers(hwtop, machine, tmp_path):
    """Recordings in which ada's container uses a second of CPU time."""
    machine.container(40, "/lxc.payload.web")
    filters = {"all": [], "db": ["--container", "db"], "ada": ["-u", "ada"]}
    options = "--sysroot", machine.root, "-d", 0.25, "--tables", "cgroups,processes"
    machine.container(50, "/lxc.payload.db", uid=1000, rss=8 * MIB)
    streams = {
        name: hwtop.stream(*options, *more, "--record", tmp_path / name)
        for name, more in filters.items()
    }
    for used in (0, 1):
        limits = {"memory_max": 64 * MIB, "cpu_max": "50000 100000", "memory_stat": "inactive_file 0"}
        usage = {"memory_current": 40 * MIB, "cpu_stat": f"usage_usec {used * 10**6}"}
        # A cgroup is never a whole second ahead of its only process, so no sample may see that.
        machine.process(50, cgroup="0::/lxc.payload.db\n", inner_pid="\t1", uid=1000, ticks=100 * used)
        for stream in streams.values() if used else ():
            stream.settle()
        machine.cgroup("/lxc.payload.db", **limits, **usage)
        for stream in streams.values():
            stream.take(6)
    for stream in streams.values():
        stream.close()
    return lambda name, *more: report(hwtop, tmp_path / f"{name}{len(more)}", "--replay", tmp_path / name, *more)


def test_subjects_limits_and_usage(two_containers):
    for folder, title in [(two_containers("db"), "--container db"), (two_containers("ada"), "-u 1000")]:
        text = Page(folder).text
        assert f"hwtop: {title} " in text and "CPU time 1.00s" in text and "Usage by" not in text
        assert "limit 64.0M" in plots(folder)["Memory"] and "limit 50%" in text
        assert "The whole machine's memory" in plots(folder)

    whole = two_containers("all")
    assert "Usage by container" in Page(whole).text and "Usage by user" in Page(whole).text
    containers = {row["name"]: row for row in table(whole, "usage_by_container")}
    assert (containers["db"]["cpu_seconds"], containers["web"]["cpu_seconds"]) == ("1", "0")
    assert containers["db"]["peak_memory_of_limit_percent"] == "62.5"
    users = {row["name"]: row["cpu_seconds"] for row in table(whole, "usage_by_user")}
    assert users == {"ada": "1", "root": "0"}
    assert "limit" not in plots(two_containers("all", "--container", "*"))["Memory"]


def test_the_mean_agrees_with_the_summary_when_a_container_starts_late(hwtop, cgroups, workload, tmp_path):
    options = "--container", "late", "-d", 0.2, "--record", tmp_path / "log"
    stream = hwtop.stream(*options[2:], "--tables", "cgroups")
    stream.take(5)
    workload("step()\nburn(600)", prefix=cgroups.entering(cgroups.make("lxc.payload.late"))).tell()
    stream.until(lambda sample: any(c["container"] == "late" and c["cpu_percent"] for c in sample["cgroups"]))
    stream.take(3)
    stream.close()
    text = Page(report(hwtop, tmp_path / "r", "--replay", tmp_path / "log", *options[:2])).text
    summary, plot = re.search(r"(\d+)% of a CPU.*?is one CPU\) +mean ([\d.]+)%", text, re.DOTALL).groups()
    assert float(plot) == approx(float(summary), abs=0.5) and float(plot) > 0


def test_the_timeline_of_many_cpus_is_bounded(hwtop, tmp_path):
    columns = [column("ticks", logs.RATE), column("cpu"), column("busy_percent", logs.RATIO, 100.0)]
    writer = logs.Writer({"system": TABLES["system"], "cpus": columns})
    cpus = lambda ticks, busy: [{"cpu": i, "ticks": ticks, "busy_percent": busy} for i in range(512)]
    for second in range(132):
        now = {"system": [{"hostname": "box"}], "cpus": cpus(100, second % 2 * 50)}
        writer.sample(START + second, now, {"cpus": cpus(0, 0)})
    (tmp_path / "log").write_bytes(writer.data)
    events = timeline(report(hwtop, tmp_path / "r", "--replay", tmp_path / "log"))
    points = [event for event in events if event["name"] == "CPU 223"]
    assert [point["ts"] // 10**6 for point in points] == list(range(START - 1, START + 131, 2))
    assert {point["args"]["Usage(%)"] for point in points} == {25}
    assert "the mean of up to 2 samples" in json.dumps(events[-20:])


DEEP = """
import time
def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass
def long_part(): spin(0.6)
def short_part(): spin(0.3)
def nest(depth): return nest(depth - 1) if depth else (long_part(), short_part())
exec(compile("nest(60)", "</script><img src=x>", "exec"))
"""


@pytest.mark.full
@pytest.mark.root
@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_in_a_browser(hwtop, build, cleanup, tmp_path):
    from PIL import Image

    Tracing(hwtop, build, cleanup).need("profile")
    job = "--", "/usr/bin/python3", "-c", DEEP
    assert hwtop.run("--trace", "profile", "--report", tmp_path / "r", *job).returncode == 0
    browser = cleanup(Browser(tmp_path / "profile"))
    browser.open(tmp_path / "r/report.html")
    assert browser.value("[document.images.length, document.scripts.length]") == [0, 1]
    picture = Image.open(io.BytesIO(browser.screenshot(captureBeyondViewport=False)))
    assert sum(blue > 200 and red < 110 for red, _, blue in picture.convert("RGB").getdata()) > 500

    short, long = '.frames a[title^="short_part"]', '.frames a[title^="long_part"]'
    box, whole = browser.box(".frames"), browser.box(".frames > div")["width"]
    assert box["height"] <= 504 and box["top"] < browser.box(short)["top"] < box["bottom"]
    share = browser.box(short)["width"] / whole
    browser.click(short)
    assert browser.box(short)["width"] == approx(browser.box(".frames > div")["width"], abs=1)
    assert browser.box(long)["width"] == 0
    browser.click(".flame button")
    assert browser.box(short)["width"] == approx(share * whole, abs=1)

    browser.click(".flame input")
    browser.call("Input.insertText", text="NEST")
    folded = [line.rsplit(" ", 1) for line in next((tmp_path / "r").glob("*.folded")).open()]
    nested = sum(int(n) for stack, n in folded if "nest" in stack.lower())
    found = browser.value("document.querySelector('.flame output').textContent")
    assert float(found.split("%")[0]) == approx(100 * nested / sum(int(n) for _, n in folded), abs=0.1)
