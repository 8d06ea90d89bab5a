"""Real jobs that run side by side, each watched by an hwtop that reads only that job."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.procfs import children
from support.program import AS_NOBODY, PATIENCE, eventually
from support.stacks import JOBS

JOB_KINDS = ["job_stalled", "job_straggler", "job_starved", "gil_bound"]


class Watcher:
    """An hwtop that prints to a file, so that it goes on while no test reads it."""

    def __init__(self, command, env, path):
        self.path = path
        with open(path, "wb") as output:
            # A session of its own gives it a fair share of the CPUs beside the busy jobs.
            self.process = subprocess.Popen(
                command, env=env, stdout=output, stderr=subprocess.PIPE, start_new_session=True
            )

    def samples(self):
        assert self.process.poll() is None, self.process.stderr.read().decode()
        return [json.loads(line) for line in self.path.read_bytes().split(b"\n")[:-1]]

    def findings(self):
        """Every finding about a job so far."""
        found = [finding for sample in self.samples() for finding in sample["findings"]]
        return [finding for finding in found if finding["kind"] in JOB_KINDS]

    def wait_for(self, check, timeout=4 * PATIENCE):
        try:
            return eventually(lambda: next(filter(check, self.samples()), None), timeout, 0.5)
        except AssertionError as error:
            raise AssertionError(f"{error}; the last sample was {self.samples()[-1:]}") from None

    def wait_for_finding(self, kind, words="", timeout=4 * PATIENCE):
        fits = lambda finding: finding["kind"] == kind and words in finding["text"]
        sample = self.wait_for(lambda sample: any(map(fits, sample["findings"])), timeout)
        return next(filter(fits, sample["findings"]))

    def close(self):
        if self.process.returncode is None:
            self.process.terminate()
            _, errors = self.process.communicate(timeout=PATIENCE)
            assert errors.decode() == ""


class Scenario:
    """A job in a folder of its own. Under root it runs as nobody, and both users can watch it."""

    def __init__(self, binary, build, command, settings="", env=None, both=True):
        self.stack = contextlib.ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o777)
        for file in [*JOBS.glob("*.py"), build / "tests/standins/libruntime.so"]:
            shutil.copy(file, self.folder)
        (self.folder / "hwtop").mkdir()
        switches = "".join(f"{kind} = on\n" for kind in JOB_KINDS)
        (self.folder / "hwtop/hwtop.ini").write_text(f"[findings]\nall = off\n{switches}{settings}")

        prefix = AS_NOBODY if os.geteuid() == 0 else []
        self.job = subprocess.Popen(
            [*prefix, *map(str, command)],
            cwd=self.folder,
            env={**os.environ, "HOME": str(self.folder), "USER": "job", **(env or {})},
            stdin=subprocess.DEVNULL,
        )
        self.binary = binary
        self.watchers = [self.watch()] + ([self.watch(prefix=prefix)] if prefix and both else [])

    def watch(self, *options, prefix=()):
        tables = ["--format", "json", "--tables", "findings,job_processes,job_activity"]
        env = {
            "PATH": os.environ["PATH"],
            "HWTOP_CHECK_NAMES": "1",
            "HWTOP_TEST_PID": str(self.job.pid),
            "XDG_CONFIG_HOME": str(self.folder),
            "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
        }
        output = Path(tempfile.mkstemp(dir=self.folder)[1])
        watcher = Watcher([*prefix, self.binary, *tables, *map(str, options)], env, output)
        return self.stack.enter_context(contextlib.closing(watcher))

    def end_job(self):
        """torchrun gives each rank a session of its own, so the whole tree is listed first."""
        pids = [self.job.pid] if self.job.returncode is None else []
        for pid in pids:
            with contextlib.suppress(OSError):  # the process has ended
                pids += children(pid)
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.job.wait()

    def close(self):
        self.end_job()
        self.stack.close()


@contextlib.contextmanager
def side_by_side(binary, build, commands, **how):
    """Starts a job for each entry of `commands`, and gives the scenarios under the same keys."""
    with contextlib.ExitStack() as stack:
        start = lambda command: contextlib.closing(Scenario(binary, build, command, **how))
        yield {name: stack.enter_context(start(command)) for name, command in commands.items()}


def mains(sample):
    return [process for process in sample["job_processes"] if process["role"] == "main"]


def watched_for(seconds, count):
    """A check for a sample in which `count` main processes have an account of that length."""
    has_window = lambda main: (main["window_seconds"] or 0) >= seconds
    return lambda sample: sum(map(has_window, mains(sample))) == count


def assert_silence(scenario, count, seconds):
    for watcher in scenario.watchers:
        watcher.wait_for(watched_for(min(seconds, 55), count))
        watcher.wait_for(lambda _: len(watcher.samples()) >= seconds, seconds + 60)
        assert not watcher.findings(), watcher.findings()[0]
