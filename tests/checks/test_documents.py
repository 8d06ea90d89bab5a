"""The documents say what the program does, and the installed program needs nothing else."""

import re
import subprocess
import sys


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
