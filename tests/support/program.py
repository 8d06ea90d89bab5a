"""Running the real hwtop and reading what it prints."""

import itertools
import json
import os
import select
import signal
import subprocess
import time
from datetime import datetime

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
PATIENCE = float(os.environ.get("HWTOP_TEST_PATIENCE", 20))


def eventually(check, timeout=PATIENCE, pause=0.02):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(pause)
    return result


def row(sample, table, **match):
    """The one row of a table with these values, or None."""
    found = [r for r in sample[table] if all(r[key] == value for key, value in match.items())]
    assert len(found) <= 1, found
    return found[0] if found else None


def amount(samples, table, column, **match):
    """What a rate adds up to over the samples.

    On a busy machine, a table is read later than its sample's time, which distorts this sum. So a
    test that compares it with a known amount must run alone, or use Stream.measure.
    """
    total = 0
    for sample in samples:
        found = sample[table] if table == "system" else row(sample, table, **match)
        total += ((found and found[column]) or 0) * sample["interval_seconds"]
    return total


def reject_constant(name):
    raise AssertionError(f"{name} is not JSON")


class Stream:
    """hwtop printing JSON Lines."""

    def __init__(self, command, **options):
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, **options
        )
        self.pending = b""

    def ready(self, timeout):
        fd = self.process.stdout.fileno()
        while b"\n" not in self.pending and select.select([fd], [], [], timeout)[0]:
            chunk = os.read(fd, 1 << 20)
            assert chunk, self.process.stderr.read().decode()
            self.pending += chunk
        return b"\n" in self.pending

    def next(self):
        assert self.ready(PATIENCE), "no sample came"
        line, self.pending = self.pending.split(b"\n", 1)
        return json.loads(line.decode(), parse_constant=reject_constant)

    def take(self, count):
        return [self.next() for _ in range(count)]

    def settle(self):
        """All samples up to one whose whole interval lies after this call.

        They go by their own time, since a full pipe holds old ones back.
        """
        now, samples = time.time(), self.take(2)
        while datetime.fromisoformat(samples[-2]["time"].replace("Z", "+00:00")).timestamp() < now:
            samples.append(self.next())
        return samples

    def until(self, check, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while not check(sample := self.next()):
            assert time.monotonic() < deadline, f"never true; the last sample was {sample}"
        return sample

    def measure(self, change, is_right):
        """Calls change(1), change(2) and so on, until the samples after one of them are right.

        It is for the rate that follows one step of a counter, which a late read distorts.
        """
        deadline = time.monotonic() + PATIENCE
        for step in itertools.count(1):
            change(step)
            if is_right(samples := self.settle()):
                return samples
            assert time.monotonic() < deadline, f"never right; the last samples were {samples}"

    def close(self):
        """A closed pipe must end it quietly, which also lets the sanitizers have their say."""
        if self.process.stderr.closed:
            return
        self.process.send_signal(signal.SIGCONT)
        self.process.stdout.close()
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        with self.process.stderr as errors:
            assert (status, errors.read().decode()) == (0, "")
