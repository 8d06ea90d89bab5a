"""Environments from conda-forge, for tests marked `full` and for benchmarks.

Each is made once, and kept under build/packages/conda.
"""

import fcntl
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = (Path(__file__).resolve().parents[2] / "build/packages/conda").resolve()
PYTHON_VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


def environment(name, *packages, platform=None):
    """The folder of an environment with these packages. Its programs are in bin/."""
    prefix = FOLDER / name
    complete = prefix / ".complete"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if complete.exists():
            return prefix
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "--yes", "--quiet"]
        command += ["--root-prefix", FOLDER / "cache", "--prefix", prefix]
        command += ["--override-channels", "--channel", "conda-forge"]
        command += ["--platform", platform] if platform else []
        result = subprocess.run([*command, *packages], capture_output=True, text=True)
        if result.returncode:
            pytest.skip(f"conda-forge did not give {' '.join(packages)}: {result.stderr[-500:]}")
        complete.touch()
    return prefix


def python_environment(version):
    """CPython alone. A version that ends in "t", such as "3.14t", is the free-threaded build."""
    package = "python-freethreading" if version.endswith("t") else "python"
    return environment(f"python{version}", f"{package}={version.rstrip('t')}")


def pytorch_environment():
    """Has bin/python, bin/torchrun and bin/py-spy."""
    return environment("pytorch", "python=3.12", "pytorch-cpu", "py-spy")
