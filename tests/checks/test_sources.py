"""Formatting, lint and types."""

import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

CODE = ["src", "backends", "ui", "tests", "bench", "scripts", "packaging/portable"]


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def files(project, pattern, folders=CODE):
    found = sorted(
        str(p.relative_to(project)) for f in folders for p in (project / f).rglob(pattern)
    )
    assert found
    return found


def complaints(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else ""


def test_clang_format(project):
    assert complaints("clang-format", "--dry-run", "--Werror", *files(project, "*.[ch]")) == ""


def test_pyflakes(project):
    assert complaints(sys.executable, "-m", "pyflakes", *files(project, "*.py")) == ""


def test_mypy(project, build):
    options = ["--strict", "--ignore-missing-imports", "--cache-dir", build / "mypy"]
    sources = files(project, "*.py", ["bench", "scripts"])
    assert complaints(sys.executable, "-m", "mypy", *options, *sources) == ""


def test_shellcheck(project):
    scripts = [
        path
        for path in files(project, "*", [*CODE, ".ci"])
        if os.path.isfile(path)
        and re.match(rb"#!.*sh\b|# shellcheck", (project / path).read_bytes())
    ]
    assert "scripts/test" in scripts
    assert complaints("shellcheck", "--external-sources", *scripts) == ""


# The analyzer's time goes with the states that it may visit in a function; 225,000 is its default.
# This check comes last and has the lowest priority, so it takes only the CPU time that is left.
@pytest.mark.parametrize("states", [5_000, pytest.param(225_000, marks=pytest.mark.full)])
def test_clang_tidy(project, build, states):
    budget = ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={states}"]
    options = ["--quiet", *(f"--extra-arg={argument}" for argument in budget)]
    # meson records no command for a BPF program.
    multiarch = subprocess.check_output(["cc", "-print-multiarch"], text=True).strip()
    bpf = ["-target", "bpfel", f"-DHWTOP_{platform.machine().upper()}"]
    bpf += ["-idirafter", f"/usr/include/{multiarch}"]
    flags = lambda path: ["--", *bpf] if path.endswith(".bpf.c") else ["-p", build]
    tidy = lambda path: complaints("nice", "-n", "19", "clang-tidy", *options, path, *flags(path))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = "".join(pool.map(tidy, files(project, "*.c")))
    assert not found, found
