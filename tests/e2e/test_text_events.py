"""Text output: events are one table, and times are local."""

from datetime import datetime

import pytest

from support import logs
from support.logs import TEXT, column

TABLES = {
    "system": [column("hostname", TEXT)],
    "events": [column(name, TEXT) for name in ("severity", "kind", "subject", "text")],
}
START = 1772421247  # 2026-03-02 03:14:07 UTC
INDIA = {"TZ": "IST-5:30"}


@pytest.fixture
def replay(hwtop, tmp_path):
    writer = logs.Writer(TABLES)
    for second in range(9):
        event = {"severity": "notice", "kind": "exit", "subject": "a" * second, "text": "it ended"}
        events = [event] if second in (2, 7) else []
        writer.sample(START + second, {"system": [{"hostname": "box"}], "events": events})
    (tmp_path / "r").write_bytes(writer.data)
    return lambda *more: hwtop.run("--replay", tmp_path / "r", *more, env=INDIA).stdout.decode()


def test_events_are_one_table(replay):
    header, first, second = replay("--tables", "events").splitlines()
    assert header.split() == ["TIME", "HOST", "SEVERITY", "KIND", "SUBJECT", "EVENT"]
    assert first.split()[:5] == ["2026-03-02T08:44:09.000+05:30", "box", "notice", "exit", "aa"]
    assert header.index("EVENT") == first.index("it ended") == second.index("it ended")
    assert replay("--tables", "events,finding_changes").count("SEVERITY") == 1
    assert replay("--tables", "events", "--from", second.split()[0]).splitlines()[1:] == [second]


def test_beside_other_tables_they_appear_only_when_there_are_any(replay):
    text = replay("--tables", "system,events")
    assert text.startswith("2026-03-02T08:44:07.000+05:30  box") and text.count("SEVERITY") == 2
    assert replay("--tables", "system", "--where", "hostname=other") == ""


@pytest.mark.full
def test_a_findings_start_is_local_too(hwtop, machine):
    machine.process(10, state="D")
    hwtop.find(all="off", process_stuck="on", process_stuck_after="1s")
    options = "--sysroot", machine.root, "--tables", "finding_changes", "-d", 0.5, "-n", 6
    header, line = hwtop.run(*options, env=INDIA).stdout.decode().splitlines()
    started = line[header.index("STARTED") :][:19]
    apart = datetime.fromisoformat(line[:19]) - datetime.fromisoformat(started)
    assert 0 <= apart.total_seconds() < 600
