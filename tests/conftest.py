import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.cgroups import Cgroups
from support.lists import entries
from support.machine import Machine
from support.program import NOBODY, PATIENCE, Stream
from support.ssh import Network
from support.terminal import Terminal
from support.workloads import Sandbox, Workload

PROJECT = Path(__file__).resolve().parent.parent


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=PROJECT / "build/test", help="the build to test")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    lists = {marker: entries(marker) for marker in ("threaded", "together")}
    real = {"workload", "sandbox", "network", "cgroups", "on_disk", "guest"}
    for item in items:
        for marker, listed in lists.items():
            if listed & {item.path.name, f"{item.path.name}::{item.originalname}"}:
                item.add_marker(marker)
        is_real = real & set(item.fixturenames) or item.get_closest_marker("root")
        # The slow tests in a listed file may well measure the machine.
        is_harmless = item.get_closest_marker("together") and not item.get_closest_marker("full")
        if is_real and not is_harmless:
            item.add_marker("alone")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def project():
    return PROJECT


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture(scope="session")
def binary(build):
    """A copy that any user may run, away from the checkout."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "site/hwtop").mkdir(parents=True)
        Path(folder, "site/hwtop/hwtop.ini").write_text("[findings]\nall = off\n")
        yield shutil.copy(build / "hwtop", folder)


@pytest.fixture
def race_reports():
    """The folder for ThreadSanitizer's reports. A report there fails the test."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)  # Some tests run hwtop as another user.
        yield folder
        if reports := [path.read_text(errors="replace") for path in Path(folder).iterdir()]:
            pytest.fail("".join(reports), pytrace=False)


@pytest.fixture
def cleanup(race_reports):
    """It asks for race_reports so that they are read after every process has ended."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


class Hwtop:
    """Each way of running it takes `env`, `prefix` (such as a sandbox's) and `ordinary`."""

    def __init__(self, binary, config, cleanup, race_reports):
        self.binary, self.config, self.cleanup = binary, config, cleanup
        self.race_reports = race_reports
        self.settings = config / "hwtop/hwtop.ini"
        self.site_settings = os.path.dirname(binary) + "/site"

    def find(self, **thresholds):
        """Switches findings on. Other tests must not depend on what is wrong with this machine."""
        self.site_settings = "/nonexistent"
        if thresholds:
            lines = [f"{name} = {value}\n" for name, value in thresholds.items()]
            self.settings.parent.mkdir(parents=True, exist_ok=True)
            self.settings.write_text("".join(["[findings]\n", *lines]))
        return self

    def without_iterator(self):
        """Makes root read processes from /proc, as an ordinary user does."""
        self.settings.parent.mkdir(parents=True, exist_ok=True)
        self.settings.write_text("task_iterator = no\n")

    def launch(self, arguments, env=None, prefix=(), ordinary=False):
        environment = {
            "PATH": os.environ["PATH"],
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "HWTOP_CHECK_NAMES": "1",
            "HWTOP_TEST_PID": str(os.getpid()),
            "XDG_CONFIG_HOME": str(self.config),
            "XDG_CONFIG_DIRS": self.site_settings,
            "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
            # By default ThreadSanitizer sleeps for a second at each exit.
            "TSAN_OPTIONS": f"log_path={self.race_reports}/report:atexit_sleep_ms=0",
        }
        if ordinary and os.geteuid() == 0:
            prefix = [
                *prefix,
                "setpriv",
                f"--reuid={NOBODY}",
                f"--regid={NOBODY}",
                "--clear-groups",
            ]
            environment["XDG_CONFIG_HOME"] = "/nonexistent"
        return [*prefix, self.binary, *map(str, arguments)], {**environment, **(env or {})}

    def run(self, *arguments, input=None, **how):
        command, env = self.launch(arguments, **how)
        return subprocess.run(
            command, env=env, input=input, capture_output=True, timeout=3 * PATIENCE
        )

    def print(self, *arguments, **how):
        result = self.run("-n", 1, "-d", 0.1, *arguments, **how)
        assert (result.returncode, result.stderr.decode()) == (0, "")
        return result.stdout.decode()

    def sample(self, *arguments, **how):
        return json.loads(self.print("--format", "json", *arguments, **how))

    def stream(self, *arguments, **how):
        """Returns once its first sample is out, so that what happens next is seen."""
        command, env = self.launch(["--format", "json", "-d", 0.25, *arguments], **how)
        stream = self.cleanup(Stream(command, env=env))
        stream.first = stream.next()
        return stream

    def screen(self, *arguments, size=(120, 40), controlling=True, **how):
        command, env = self.launch(["-d", 0.2, *arguments], **how)
        return self.cleanup(Terminal(command, size, controlling, env=env))


@pytest.fixture
def hwtop(binary, tmp_path, cleanup, race_reports):
    return Hwtop(binary, tmp_path / "config", cleanup, race_reports)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "machine")


@pytest.fixture
def workload(cleanup):
    return lambda script, **options: cleanup(Workload(script, **options))


@pytest.fixture
def sandbox(cleanup):
    if subprocess.run(["unshare", "-pnf", "--mount-proc", "true"], capture_output=True).returncode:
        pytest.skip("needs root, and permission to make namespaces")
    return cleanup(Sandbox())


@pytest.fixture
def network(project, hwtop, tmp_path, cleanup):
    """For hosts with a real sshd. Call hwtop.find() before adding a host that is to have findings."""
    return cleanup(Network(project, hwtop, tmp_path / "network")).boot()


@pytest.fixture
def cgroups(cleanup):
    """Ask for it before the fixtures that start processes, so that it is removed after them."""
    if not os.access("/sys/fs/cgroup", os.W_OK):
        pytest.skip("needs root, and a writable /sys/fs/cgroup")
    return cleanup(Cgroups())


@pytest.fixture
def on_disk(build):
    """A folder on a real disk: writes to tmpfs are not I/O."""
    with tempfile.TemporaryDirectory(dir=build) as folder:
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", folder], text=True).strip()
        if kind in ("tmpfs", "ramfs"):
            pytest.skip("the build folder is not on a disk")
        yield Path(folder)
