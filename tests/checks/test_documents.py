"""The documents say what the program does, and the installed program needs nothing else."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.exporter import Exporter
from support.program import NOBODY


def test_the_column_reference_is_current(project, build):
    script = project / "scripts/column_reference.py"
    current = subprocess.check_output([sys.executable, script, build / "hwtop"], text=True)
    assert (project / "docs/columns.md").read_text() == current, "run scripts/format"


def test_the_manual_has_every_option_and_no_faults(project, hwtop):
    command = [
        "man",
        "--warnings",
        "--no-hyphenation",
        "-E",
        "ascii",
        "-l",
        project / "man/hwtop.1",
    ]
    manual = subprocess.run(command, capture_output=True, text=True, check=True)
    assert manual.stderr == ""
    for option in re.findall(r"--[a-z-]+", hwtop.print("--help")):
        assert re.search(rf"^ +(-\w, )?{option}\b", manual.stdout, re.MULTILINE), option


def test_the_help_fits_a_narrow_terminal(hwtop):
    assert max(map(len, hwtop.print("--help").splitlines())) <= 80


def test_the_format_manual_has_no_faults(project):
    command = ["man", "--warnings", "-E", "ascii", "-l", project / "man/hwtop-log.5"]
    manual = subprocess.run(command, capture_output=True, text=True, check=True)
    assert manual.stderr == "" and "sync mark" in manual.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere(project):
    for page in [project / "README.md", *(project / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            assert not anchor or anchor in anchors(target), (page, name, anchor)


def test_the_manual_names_only_pages_that_exist(project):
    manual = (project / "man/hwtop.1").read_text().replace("\\-", "-")
    named = re.findall(r"docs/[\w-]+\.md", manual)
    assert named and [page for page in named if not (project / page).exists()] == []


def test_each_system_call_after_linux_3_10_is_on_the_page_of_old_kernels(project):
    command = ["cc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null"]
    macros = subprocess.check_output(command, text=True)
    numbers = {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)\n", macros)}
    sources = [path for top in ("backends", "src", "ui") for path in (project / top).rglob("*.[ch]")]
    called = set(re.findall(r"syscall\((?:SYS|__NR)_(\w+)", "".join(map(Path.read_text, sources))))
    # finit_module is the last call of Linux 3.10.
    newer = {name for name in called if numbers.get(name, 0) > numbers["finit_module"]}
    listed = set(re.findall(r"`(\w+)`", (project / "docs/kernels.md").read_text()))
    assert "renameat2" in newer and newer - listed == set()


def test_an_installation_stands_alone(project, build, hwtop, tmp_path):
    subprocess.run(["meson", "install", "--quiet", "-C", build, "--destdir", tmp_path], check=True)
    prefix = tmp_path / "usr/local"
    assert (prefix / "share/man/man1/hwtop.1").exists()
    assert (prefix / "share/hwtop/themes/nord.ini").exists()
    assert (prefix / "share/bash-completion/completions/hwtop").exists()
    assert str(project) not in subprocess.check_output(["ldd", prefix / "bin/hwtop"], text=True)
    hwtop.binary = str(prefix / "bin/hwtop")
    hwtop.screen("--theme", "nord").wait("COMMAND")


def test_the_exporters_page_names_only_real_metrics(project):
    released = (project / "tests/e2e/released/metrics.txt").read_text().split()
    page = (project / "docs/exporter.md").read_text()
    named = set(re.findall(r"\bhwtop_[a-z0-9_]*[a-z0-9]\b", page))
    assert named and named <= set(released)


class Unit:
    """A systemd unit that has passed systemd's own check, and the command that it would run."""

    def __init__(self, name, build, hwtop, folder):
        if not shutil.which("systemd-analyze") or os.geteuid() != 0:
            pytest.skip("needs root and systemd-analyze")
        if not (build / "packaging" / name).exists():
            pytest.skip(f"this build has no {name}")
        text = (build / "packaging" / name).read_text()
        self.text = re.sub(r"ExecStart=\S+", f"ExecStart={hwtop.binary}", text)
        (folder / name).write_text(self.text)
        verify = ["systemd-analyze", "verify", "--man=no", folder / name]
        result = subprocess.run(verify, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")

        options = re.search('HWTOP_OPTIONS=(.*)"', self.setting("Environment"))[1]
        command = self.setting("ExecStart").replace("/var/log/hwtop", str(folder))
        self.arguments = command.replace("$HWTOP_OPTIONS", options).split()[1:]
        self.binary, self.trace = hwtop.binary, folder / "trace"
        self.tracing = ["strace", "-f", "-qq", "-o", self.trace]

    def setting(self, name):
        return re.search(f"^{name}=(.*)", self.text, re.MULTILINE)[1]

    def capabilities(self, name):
        return "-all" + self.setting(name).lower().replace("cap_", ",+").replace(" ", "")

    def forbidden_calls(self):
        """Those in the trace that its filters would have refused."""

        def expand(words):
            calls = {word for word in words if not word.startswith("@")}
            for group in set(words) - calls:
                listing = subprocess.check_output(["systemd-analyze", "syscall-filter", group])
                calls |= expand(re.findall(r"^ +(@?[\w-]+)$", listing.decode(), re.MULTILINE))
            return calls

        trace = self.trace.read_text()
        since_exec = trace[trace.index(f'execve("{self.binary}"') :]
        made = set(re.findall(r"^\d+ +(\w+)\(", since_exec, re.MULTILINE))
        assert "timerfd_create" in made
        forbidden = set()
        for line in re.findall("^SystemCallFilter=(.*)", self.text, re.MULTILINE):
            listed = expand(line.lstrip("~").split())
            forbidden |= made & listed if line.startswith("~") else made - listed
        return forbidden


def test_the_recorder_unit_is_valid_and_its_command_works(build, hwtop, tmp_path):
    (folder := tmp_path / "log").mkdir()
    unit = Unit("hwtop-record.service", build, hwtop, folder)
    bounded = ["setpriv", f"--bounding-set={unit.capabilities('CapabilityBoundingSet')}"]
    hwtop.print(*unit.arguments, prefix=unit.tracing + bounded)
    assert unit.forbidden_calls() == set()
    recorded = hwtop.sample("--replay", *folder.glob("*.hwtop"))
    assert "not collected" not in recorded["missing"].values()
    assert recorded["missing"]["processes.exit_status"] == (
        hwtop.sample()["missing"]["processes.exit_status"]
    )


def test_the_exporter_unit_is_valid_and_sees_what_root_does(build, hwtop, tmp_path, cleanup):
    unit = Unit("hwtop-exporter.service", build, hwtop, tmp_path)
    granted = unit.capabilities("AmbientCapabilities")
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    user += [f"--{kind}={granted}" for kind in ("bounding-set", "inh-caps", "ambient-caps")]
    assert unit.arguments[:2] == ["--serve", "9738"]
    options = [*unit.arguments[2:], "--serve", 0, "-d", 0.1, "-p", os.getpid()]

    # With -D the process that is started is hwtop itself, and gets the signal.
    exporter = cleanup(Exporter(hwtop, *options, prefix=[*unit.tracing, "-D", *user]))
    seen, as_root = exporter.json("/sample"), hwtop.sample("-p", os.getpid())
    assert exporter.metrics()("hwtop_program_processes") == 1
    exporter.close()
    assert unit.forbidden_calls() == set()
    assert seen["missing"]["processes.exit_status"] == as_root["missing"]["processes.exit_status"]
    for column in ("read_bytes_per_second", "receive_bytes_per_second"):
        known = [sample["processes"][0][column] is not None for sample in (seen, as_root)]
        assert known[0] == known[1], column
