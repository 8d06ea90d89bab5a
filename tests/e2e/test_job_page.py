"""Where a job's time goes: on its page, in a replay, in a command's summary and in a report."""

import csv
import os
import pwd
import re
import sys
from collections import Counter

import pytest

from support.stacks import JOBS
from support.terminal import DOWN, ENTER, ESCAPE

SENTENCE = r"stuck_ranks.py has made no progress for \d+ seconds: rank 1 is reading \S+/shard in read_shard \(stuck_ranks.py:\d+\), and 2 ranks wait for it"


@pytest.fixture
def job(hwtop, workload, tmp_path_factory):
    hwtop.find(all="off", job_stalled="2s")
    script = f"os.execv(sys.executable, [sys.executable, {str(JOBS / 'stuck_ranks.py')!r}])"
    started = workload(script, cwd=tmp_path_factory.mktemp("j"))
    started.ranks = [int(pid) for pid in started.said.split()]
    return started


def test_from_the_finding_to_the_line_live_and_in_a_replay(hwtop, job, tmp_path):
    recording = tmp_path / "r.hwtop"
    screen = hwtop.screen("--name", "stuck_ranks.py", "--record", recording, size=(80, 24))
    screen.wait_message(SENTENCE)
    screen.wait_until(lambda: hwtop.run("--replay", recording, "--stacks").returncode == 0)
    screen.send("!")
    user = pwd.getpwuid(os.getuid()).pw_name
    screen.wait_message(f"Job stuck_ranks.py, 3 ranks, user {user} × {SENTENCE}")
    screen.wait(rf"^│ +0 +{job.ranks[0]} +\S*□{{3}}\S* +\d+% for peers .*\d+% all_reduce|<module>")
    screen.wait(r"(?s)▸ 3 workers .*Stacks now.* of 3 processes.*▾ rank 1, main thread.* read_shard \(")
    assert re.match(rf"│ +1 +{job.ranks[1]} .* read_s\S+ \(stuck_ranks.py:\d+\)", screen.selected)
    screen.resize(200, 24)
    screen.wait(r"\\ filter .* q quit")
    assert "search" not in screen.lines[-1] and "sort" not in screen.lines[-1]
    screen.resize(80, 24)

    screen.send(DOWN, DOWN, "k")
    screen.wait("Open the workers with Enter")
    screen.send(ENTER)
    screen.wait(r"(?s)▾ 3 workers.*└ \d+ .* wait_fo.* of 6 processes")
    screen.click(str(job.ranks[2]))
    screen.send(ENTER)
    screen.wait(rf"3 ranks, user {user} › {job.ranks[2]} \(stuck_ranks.py\)")
    screen.send(ESCAPE)
    job.close()
    screen.wait("The job has ended")
    screen.send("q")
    assert screen.finish()[0] == 0

    screen = hwtop.screen("--replay", recording, "--ascii", size=(132, 30))
    screen.wait("1 (Overview|All)")
    screen.send("8")
    screen.wait_until(lambda: "no progress" in screen.selected)
    screen.send(ENTER)
    screen.wait(rf"(?s)\| +2 +{job.ranks[2]} +\S*-{{20}}\S* +\d+% for peers.*- rank 1, main thread")
    assert screen.text.isascii()


def test_a_launcher_leads_to_the_job_of_its_ranks(hwtop, job):
    screen = hwtop.screen("--name", "stuck_ranks.py")
    screen.wait(rf"^│ +{job.pid} ")
    screen.click(f" {job.pid} ")
    screen.wait("j job")
    screen.send("j")
    screen.wait("Job stuck_ranks.py, 3 ranks")
    screen.send("y")
    screen.wait("│●(?s:.*) 1 tagged")
    for size in (20, 5), (40, 12), (300, 80):
        screen.resize(*size)
        screen.send("f", DOWN, "+")
    screen.wait("▾ 3 workers|▸ 3 workers")


def test_a_command_and_its_report_give_the_same_account(hwtop, tmp_path):
    program = tmp_path / "a<b>.py"
    program.write_text(
        "import threading, time\n"
        "def wait_for_index(lock): lock.acquire(timeout=3.5)\n"
        "lock = threading.Lock(); lock.acquire(); wait_for_index(lock); time.sleep(1)\n"
    )
    result = hwtop.run("--report", tmp_path / "report", "--ascii", "--", sys.executable, program)
    summary = result.stderr.decode()
    found = re.search(r"pid \d+  (\S{20}) +(\d+)% for lock, .* (\d+)% in wait_for_index \(", summary)
    assert found and "where the time of a<b>.py went" in summary, summary
    bar, share = found[1], int(found[2])
    assert abs(5 * bar.count("x") - share) <= 5

    seconds = Counter()
    with open(*(tmp_path / "report").glob("job_activity_*.csv")) as file:
        for line in csv.DictReader(file):
            seconds[line["activity"]] += float(line["time_seconds"])
    assert abs(100 * seconds["lock"] / sum(seconds.values()) - share) <= 1
    page = (tmp_path / "report/report.html").read_text()
    assert "Where the time of a&#60;b&#62;.py went" in page and f">{share}%<" in page


@pytest.mark.full
def test_the_page_follows_the_setting_read_process_memory(hwtop, job):
    screen = hwtop.screen("--name", "stuck_ranks.py", size=(150, 40))
    screen.wait_message(SENTENCE)
    screen.send("!")
    for expected in r"(?s)Time .*read_process_memory.*Stacks.*read_process_memory", "% for peers":
        screen.send("S")
        screen.click("Read stacks and environments")
        screen.send(ESCAPE)
        screen.wait(expected)
