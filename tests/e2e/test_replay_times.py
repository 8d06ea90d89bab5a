"""--from, --to and the key g take times as people type them, in any time zone."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from support import logs

TABLES = {"system": [logs.column("hostname", logs.TEXT)]}
# Rules in full, so that the tests need no time zone database.
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
SANTIAGO = "<-04>4<-03>,M9.1.6/24,M4.1.6/24"  # the clocks change at midnight
LORD_HOWE = "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"  # and here by half an hour


@pytest.fixture
def record(tmp_path):
    def record(first_utc, count, minutes=10):
        first = datetime.fromisoformat(first_utc).replace(tzinfo=timezone.utc).timestamp()
        writer = logs.Writer(TABLES)
        for i in range(count):
            writer.sample(first + 60 * minutes * i, {"system": [{"hostname": "node"}]})
        (tmp_path / "log").write_bytes(writer.data)
        return tmp_path / "log"

    return record


def span(hwtop, log, zone, start, end):
    """The UTC times of the first and the last sample that are printed."""
    limits = "--from", start, "--to", end
    result = hwtop.run("--replay", log, "--format", "json", *limits, env={"TZ": zone})
    assert (result.returncode, result.stderr.decode()) == (0, "")
    samples = list(map(json.loads, result.stdout.splitlines()))
    return tuple(samples[i]["time"][5:16].replace("T", " ") for i in (0, -1))


@pytest.mark.parametrize(
    "zone, first_utc, day, expected",
    [
        (BERLIN, "2025-12-25", "2025-12-26", ("12-25 23:00", "12-26 22:30")),
        (BERLIN, "2025-12-25", "Dec 26", ("12-25 23:00", "12-26 22:30")),
        (BERLIN, "2025-03-29", "2025-03-30", ("03-29 23:00", "03-30 21:30")),  # 23 hours
        (BERLIN, "2025-10-25", "2025/10/26", ("10-25 22:00", "10-26 22:30")),  # 25 hours
        (SANTIAGO, "2025-09-06", "2025-09-07", ("09-07 04:00", "09-08 02:30")),  # no midnight
        (SANTIAGO, "2025-04-04", "2025-04-05", ("04-05 03:00", "04-06 03:30")),
    ],
)
def test_a_date_alone_is_that_whole_day(hwtop, record, zone, first_utc, day, expected):
    assert span(hwtop, record(first_utc, 144, minutes=30), zone, day, day) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2023/12/26 03:14",
        "Dec 26 03:14:00",
        "26 december 3:14am",
        "26.12.2023 03:14",
        "12-26 03:14:00",
        "Tue Dec 26 03:14:00 CET 2023",
        "[Tue Dec 26 03:14:00 2023]",
        "Tue 2023-12-26 02:14:00 UTC",
        "26/Dec/2023:04:14:00 +0200",
    ],
)
def test_times_as_people_and_other_logs_write_them(hwtop, record, text):
    log = record("2023-12-26 02:10", 10, minutes=1)
    assert span(hwtop, log, BERLIN, text, text) == ("12-26 02:14",) * 2


def test_yesterday_and_ago_count_from_the_clock(hwtop, record):
    now = datetime.now(timezone.utc)
    # A zone in which it is about noon, so that the day cannot change during the test.
    zone, shift = f"LOC{now.hour - 12}", timedelta(hours=now.hour - 12)
    today = (now - shift).replace(hour=0, minute=0, second=0, microsecond=0) + shift
    log = record((today - timedelta(days=2)).isoformat(), 72, minutes=60)
    utc = lambda *hours: tuple(f"{today + timedelta(hours=h):%m-%d %H:%M}" for h in hours)
    assert span(hwtop, log, zone, "yesterday 15:00", "today 3am") == utc(-9, 3)
    assert span(hwtop, log, zone, "yesterday", "yesterday") == utc(-24, -1)
    recent = span(hwtop, log, zone, "5h ago", "now")
    assert recent in (utc(8, 12), utc(9, 13))  # the second if an hour began meanwhile


@pytest.mark.parametrize("day, hour_utc", [("01-15", "02"), ("07-15", "01")])
@pytest.mark.parametrize("dated", [True, False])
def test_a_recording_from_any_season(hwtop, record, day, hour_utc, dated):
    log, date = record(f"2025-{day}", 30), f"2025-{day} " * dated
    expected = f"{day} {hour_utc}:10", f"{day} {hour_utc}:30"
    assert span(hwtop, log, BERLIN, date + "03:10", date + "03:30") == expected


@pytest.mark.parametrize("date", ["2025-10-26 ", "Oct 26 ", ""])
@pytest.mark.parametrize("first_utc, hour_utc", [("00:00", "00"), ("01:00", "01")])
def test_a_repeated_hour_is_found_where_it_was_recorded(hwtop, record, date, first_utc, hour_utc):
    log = record(f"2025-10-26 {first_utc}", 6)
    expected = f"10-26 {hour_utc}:10", f"10-26 {hour_utc}:30"
    assert span(hwtop, log, BERLIN, date + "02:10", date + "02:30") == expected


def test_a_repeated_hour_that_was_recorded_twice(hwtop, record):
    log = record("2025-10-25 23:00", 24)
    for start, end, expected in [
        ("2025-10-26 02:10", "2025-10-26 02:30", ("10-26 00:10", "10-26 01:30")),
        ("02:10", "02:30", ("10-26 01:10", "10-26 01:30")),
        ("02:10 CEST", "02:30", ("10-26 00:10", "10-26 00:30")),
        ("02:50 CEST", "02:10", ("10-26 00:50", "10-26 01:10")),
        ("Oct 26 02:10 CET", "+10m", ("10-26 01:10", "10-26 01:20")),
    ]:
        assert span(hwtop, log, BERLIN, start, end) == expected


def test_a_repeated_half_hour(hwtop, record):
    log = record("2025-04-05 15:00", 6)
    expected = "04-05 15:10", "04-05 15:20"
    assert span(hwtop, log, LORD_HOWE, "2025-04-06 01:40", "2025-04-06 01:50") == expected


@pytest.mark.parametrize("date", ["2025-03-30 ", ""])
def test_a_skipped_time_is_the_moment_of_the_jump(hwtop, record, date):
    log = record("2025-03-30", 18)
    between = lambda start, end: span(hwtop, log, BERLIN, date + start, date + end)
    assert between("02:30", "03:20") == ("03-30 01:00", "03-30 01:20")
    assert between("01:40", "02:30") == ("03-30 00:40", "03-30 01:00")


@pytest.mark.parametrize(
    "text, reason",
    [
        ("03/02/2026", "is not a time such as"),
        ("2025-02-29", "is not a time such as"),
        ("2025-01-15 03:00 CEST", "CEST is not the local time zone on that day"),
    ],
)
def test_an_unclear_time_is_refused(hwtop, record, text, reason):
    result = hwtop.run("--replay", record("2025-01-15", 3), "--from", text, env={"TZ": BERLIN})
    assert result.returncode == 2 and reason in result.stderr.decode()


def test_the_screen_takes_the_same_times(hwtop, record):
    screen = hwtop.screen("--replay", record("2025-10-26 01:00", 12), env={"TZ": BERLIN})
    screen.wait("2025-10-26 02:00:00 +paused")
    for text, shown in [("Oct 26 02:30:00", "02:30:00"), ("2025/10/26 03:10", "03:10:00")]:
        screen.send(f"g{text}\r")
        screen.wait(f"2025-10-26 {shown} +paused")
