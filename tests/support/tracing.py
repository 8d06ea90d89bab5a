"""bench/traced, which does work with known answers, and hwtop tracing it."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.procfs import descriptors, read_each
from support.program import PATIENCE, Stream


class Traced:
    def __init__(self, command):
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def begin(self, verb, count):
        print(verb, count, file=self.process.stdin, flush=True)

    def do(self, verb, count):
        """Returns the seconds that it took."""
        self.begin(verb, count)
        return int(self.process.stdout.readline()) / 1e9

    def close(self):
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.communicate()


class TraceStream(Stream):
    """Notes on stderr are expected of a trace, but nothing else is."""

    def measure(self, action):
        """What the action returns, and the samples that cover it.

        A kernel that preempts BPF programs skips some on a busy machine. hwtop counts those, and
        the action is then done again.
        """
        deadline = time.monotonic() + 2 * PATIENCE
        while True:
            result, samples = action(), self.settle()
            if not total(samples, "traces", "lost"):
                return result, samples
            assert time.monotonic() < deadline, "events were always lost"

    def gather(self, action, is_enough):
        """Samples, while the action is repeated until they are enough."""
        deadline, samples = time.monotonic() + 2 * PATIENCE, []
        while not samples or not is_enough(samples):
            assert time.monotonic() < deadline, f"never enough in {samples[-5:]}"
            action()
            samples += self.settle()
        return samples

    def close(self):
        if self.process.stderr.closed:
            return
        self.process.stdout.close()
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        with self.process.stderr as errors:
            self.errors = errors.read().decode()
        assert status == 0, self.errors
        assert all(line.startswith("hwtop: ") for line in self.errors.splitlines()), self.errors


class Tracing:
    listings = {}  # what --list-traces says, to root and to an ordinary user

    def __init__(self, hwtop, build, cleanup):
        self.hwtop, self.build, self.cleanup = hwtop, build, cleanup

    def need(self, kind="syscalls", ordinary=False):
        if ordinary not in self.listings:
            options = "--list-traces", "--format", "json"
            self.listings[ordinary] = self.hwtop.run(*options, ordinary=ordinary)
        listed = self.listings[ordinary]
        entry = next(
            entry
            for entry in map(json.loads, listed.stdout.splitlines())
            if entry["name"].split(":")[0] == kind
        )
        if "not here" in entry["description"]:
            pytest.skip(f"needs to trace {kind}: {listed.stderr.decode().splitlines()[0]}")

    def program(self, name="traced", named=None):
        """A copy that any user may run. Others may be running the original."""
        copy = Path(self.hwtop.binary).parent / (named or name)
        if not copy.exists():
            shutil.copy(self.build / "bench" / name, copy)
        return copy

    def start(self, name="traced", named=None, prefix=()):
        return self.cleanup(Traced([*prefix, self.program(name, named)]))

    def stream(self, traces, *arguments, **how):
        options = ["--format", "json", "-d", 0.05, "--trace", traces, *arguments]
        command, env = self.hwtop.launch(options, **how)
        stream = self.cleanup(TraceStream(command, env=env))
        assert all(trace["running"] for trace in stream.next()["traces"])
        return stream


def rows(samples, table, **match):
    return [
        row
        for sample in samples
        for row in sample[table]
        if all(row[key] == value for key, value in match.items())
    ]


def total(samples, table, column, **match):
    return sum(row[column] for row in rows(samples, table, **match))


def buckets(samples, trace, **match):
    counts = {}
    for row in rows(samples, "histograms", trace=trace, **match):
        bounds = row["from"], row["below"]
        counts[bounds] = counts.get(bounds, 0) + row["count"]
    return {bounds: count for bounds, count in counts.items() if count}


def through(samples, frames, table="profile", column="samples"):
    """The sum over the stacks that have these frames in a row."""
    return sum(row[column] for row in rows(samples, table) if f";{frames};" in f";{row['stack']};")


def attachments(pid):
    """The ids of the BPF programs that a process holds, and how many perf events.

    The task iterator is left out, because it is attached to nothing.
    """
    programs, events = set(), sum("perf_event" in link for link in descriptors(pid).values())
    for info in map(str.splitlines, read_each(f"/proc/{pid}/fdinfo", Path.read_text).values()):
        if "link_type:\titer" not in info:
            programs |= {int(line.split()[1]) for line in info if line.startswith("prog_id:")}
    return programs, events
