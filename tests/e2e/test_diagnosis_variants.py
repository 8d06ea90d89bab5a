"""Hung jobs on every version of Python, and in C with a real MPI."""

import re
import subprocess

import pytest

from support.conda import PYTHON_VERSIONS, environment, python_environment
from support.scenarios import assert_silence, side_by_side
from support.stacks import JOBS

pytestmark = [pytest.mark.full, pytest.mark.alone]
QUICK = {"settings": "job_stalled = 4s\n", "both": False}


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_a_loop_with_a_counter_is_told_from_one_without(binary, build, version):
    python = python_environment(version) / "bin/python"
    loops = {name: [python, "ranks.py", name, 2] for name in ("wait_for_marker", "score_everything")}
    with side_by_side(binary, build, loops, **QUICK) as jobs:
        finding = jobs["wait_for_marker"].watchers[0].wait_for_finding("job_stalled")
        assert re.search(r"rank 1 (sleeps|polls) in wait_for_marker \(ranks.py:", finding["text"])
        assert_silence(jobs["score_everything"], 2, 10)


def test_ranks_that_spin_in_mpi(binary, build):
    mpich = environment("mpich", "mpich")
    program = mpich / "collective"
    link = [f"-L{mpich}/lib", f"-Wl,-rpath,{mpich}/lib", "-lmpi"]
    subprocess.run(["cc", "-O2", "-o", program, JOBS / "collective.c", *link], check=True)
    command = [mpich / "bin/mpiexec", "-hosts", "127.0.0.1", "-n", 2, program]
    commands = {"hung": [*command, "hang"], "healthy": command}
    env = {"FI_PROVIDER": "shm", "UCX_TLS": "self,sm", "MPIR_CVAR_CH4_NETMOD": "ucx"}
    with side_by_side(binary, build, commands, env=env, **QUICK) as jobs:
        text = jobs["hung"].watchers[0].wait_for_finding("job_stalled")["text"]
        assert re.search(r": rank 1 is opening \S+mesh.fifo, and 1 rank waits for it$", text)
        assert_silence(jobs["healthy"], 2, 20)
