"""The documents say what the program does, and the installed program needs nothing else."""

import os
import re
import shutil
import subprocess
import sys

import pytest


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


def test_the_format_manual_has_no_faults(project):
    command = ["man", "--warnings", "-E", "ascii", "-l", project / "man/hwtop-log.5"]
    manual = subprocess.run(command, capture_output=True, text=True, check=True)
    assert manual.stderr == "" and "sync mark" in manual.stdout


def test_links_lead_somewhere(project):
    for page in [project / "README.md", *(project / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


def test_an_installation_stands_alone(project, build, hwtop, tmp_path):
    subprocess.run(["meson", "install", "--quiet", "-C", build, "--destdir", tmp_path], check=True)
    prefix = tmp_path / "usr/local"
    assert (prefix / "share/man/man1/hwtop.1").exists()
    assert (prefix / "share/hwtop/themes/nord.ini").exists()
    assert str(project) not in subprocess.check_output(["ldd", prefix / "bin/hwtop"], text=True)
    hwtop.binary = str(prefix / "bin/hwtop")
    hwtop.screen("--theme", "nord").wait("COMMAND")


def test_the_recorder_unit_is_valid_and_its_command_works(build, hwtop, tmp_path):
    if not shutil.which("systemd-analyze") or os.geteuid() != 0:
        pytest.skip("needs root and systemd-analyze")
    unit = (build / "packaging/hwtop-record.service").read_text()
    unit = re.sub(r"ExecStart=\S+", f"ExecStart={hwtop.binary}", unit)
    (tmp_path / "hwtop-record.service").write_text(unit)
    verify = ["systemd-analyze", "verify", "--man=no", tmp_path / "hwtop-record.service"]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")

    setting = lambda name: re.search(f"^{name}=(.*)", unit, re.MULTILINE)[1]
    options = re.search('HWTOP_OPTIONS=(.*)"', setting("Environment"))[1]
    command = setting("ExecStart").replace("/var/log/hwtop", str(tmp_path))
    arguments = command.replace("$HWTOP_OPTIONS", options).split()[1:]
    capabilities = setting("CapabilityBoundingSet").lower().replace("cap_", ",+").replace(" ", "")
    hwtop.print(*arguments, prefix=["setpriv", f"--bounding-set=-all{capabilities}"])
    recorded = hwtop.sample("--replay", tmp_path)
    assert "not collected" not in recorded["missing"].values()
    assert recorded["missing"]["processes.exit_status"] == (
        hwtop.sample()["missing"]["processes.exit_status"]
    )
