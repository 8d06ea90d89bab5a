"""Who is who: titles, ranks, wait channels and the environment, of real processes."""

import os
import secrets
import shutil
import subprocess
import sys

import pytest

from support import logs
from support.procfs import thread_files
from support.program import eventually, row
from support.terminal import END, ENTER, ESCAPE

TRAINER = """
import ctypes, multiprocessing, os, sys, time
def load(name):
    if name:
        ctypes.CDLL(None).prctl(15, name)
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=load, args=[None]).start()
    multiprocessing.get_context("fork").Process(target=load, args=[b"pt_data_worker"]).start()
    load(b"pt_main_thread")
"""
LAUNCHER = """
import os, subprocess, sys
for rank in (2, 3):
    variables = dict(RANK=rank, LOCAL_RANK=rank - 2, WORLD_SIZE=4, MASTER_ADDR="n1", MASTER_PORT=29500,
                     CUDA_VISIBLE_DEVICES=rank, OMP_NUM_THREADS=8)
    child = subprocess.Popen([sys.executable, "-u", sys.argv[1]],
                             env={**os.environ, **{k: str(v) for k, v in variables.items()}})
child.wait()
"""
SRUN = dict(SLURM_JOB_ID="41", SLURM_STEP_ID="0", SLURM_PROCID="1", SLURM_STEP_NUM_TASKS="2")


class Started:
    def __init__(self, command, lines, **variables):
        environment = {"PATH": os.environ["PATH"], **variables}
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
        self.pid = self.process.pid
        self.pids = [int(self.process.stdout.readline()) for _ in range(lines)]

    def close(self):
        os.killpg(self.pid, 9)
        self.process.communicate()


@pytest.fixture
def start(cleanup):
    return lambda command, lines=0, **variables: cleanup(Started(command, lines, **variables))


@pytest.fixture
def launch(start, tmp_path):
    """Two ranks with two workers each, below a stand-in for torchrun that srun has started."""
    (tmp_path / "train.py").write_text(TRAINER)
    (tmp_path / "torchrun").write_text(f"#!{sys.executable}{LAUNCHER}")
    (tmp_path / "torchrun").chmod(0o755)
    return start([tmp_path / "torchrun", tmp_path / "train.py"], 6, **SRUN)


def only(*pids):
    return "-p", ",".join(map(str, pids))


def test_titles_and_ranks_of_a_launch(hwtop, launch):
    sample = hwtop.sample(*only(launch.pid, *launch.pids))
    launcher = row(sample, "processes", pid=launch.pid)
    assert (launcher["title"], launcher["rank"]) == ("torchrun", None)
    for rank in (2, 3):
        main = row(sample, "processes", rank=rank, ppid=launch.pid)
        assert (main["name"], main["title"]) == ("pt_main_thread", "train.py")
        assert (main["local_rank"], main["world_size"], main["omp_num_threads"]) == (rank - 2, 4, 8)
        assert main["visible_devices"] == f"CUDA_VISIBLE_DEVICES={rank}"
        family = [p for p in sample["processes"] if p["rank"] == rank]
        assert sorted(p["title"] for p in family) == ["pt_data_worker", "train.py", "train.py"]
        assert {(p["launch"], p["launcher_pid"]) for p in family} == {("torch:n1:29500", launch.pid)}
    named = hwtop.sample(*only(*launch.pids), "--name", "train.py")
    assert len(named["processes"]) == 4


def test_the_screen_shows_ranks_and_totals_by_title(hwtop, launch):
    screen = hwtop.screen(*only(*launch.pids))
    screen.wait(r"PID +RANK")
    screen.wait(r"pt_data_worker \S*python")
    screen.send("p")
    screen.wait(r"train\.py ×4")


@pytest.mark.full
@pytest.mark.parametrize("launcher, kind", [("mpirun.openmpi", "openmpi:"), ("mpiexec.mpich", "pmi")])
def test_ranks_of_a_real_mpi_launcher(hwtop, start, launcher, kind):
    if not shutil.which(launcher):
        pytest.skip(f"needs {launcher}")
    options = ["--allow-run-as-root", "--oversubscribe"] if "openmpi" in launcher else []
    job = start([launcher, *options, "-n", "3", "sh", "-c", "echo $$; exec sleep 600"], 3, HOME="/tmp")
    try:
        ranks = hwtop.sample(*only(*job.pids))["processes"]
    finally:  # each rank has a process group of its own
        job.process.terminate()
        eventually(lambda: not any(os.path.exists(f"/proc/{pid}/cwd") for pid in job.pids))
    assert sorted((p["rank"], p["local_rank"], p["world_size"]) for p in ranks) == [(n, n, 3) for n in range(3)]
    ((launch, _),) = {(p["launch"], p["launcher_pid"]) for p in ranks}
    assert launch.startswith(kind)


def test_an_exec_changes_the_rank_and_a_new_title_does_not(hwtop, machine):
    def run(command, environment):
        machine.write("proc/7/environ", environment)
        machine.process(7, "python3", command)

    run(b"python3\0a.py\0", b"RANK=1\0")
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "processes")
    seen = lambda: [(p["title"], p["rank"]) for p in stream.settle()[-1]["processes"]]
    assert seen() == [("a.py", 1)]
    run(b"python3\0b.py\0", b"RANK=2\0")
    assert seen() == [("b.py", 2)]
    run(b"worker: ready\0", b"\0" * 7)
    assert seen() == [("python3", 2)]


def test_only_likely_members_of_a_job_are_read_unasked(hwtop, machine):
    """Opening a FIFO for writing, without waiting, succeeds only if it has a reader."""
    for pid, name, ticks in [(7, "sleep", 0), (8, "python3", 3), (9, "solver", 500)]:
        machine.process(pid, name, ticks=ticks)
        machine.hang(f"proc/{pid}/environ")

    def is_read(pid):
        try:
            os.close(os.open(machine.root / f"proc/{pid}/environ", os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    screen = hwtop.screen("--sysroot", machine.root)
    eventually(lambda: is_read(8))
    eventually(lambda: is_read(9))
    screen.wait("sleep")
    assert not is_read(7)
    hwtop.stream("--sysroot", machine.root, "--tables", "processes", "--columns", "pid,rank")
    eventually(lambda: is_read(7))


def test_the_environment_is_shown_and_never_stored(hwtop, start, tmp_path):
    secret = secrets.token_hex(16)
    job = start(["sleep", "600"], RANK="5", PASSWORD=secret)
    log = tmp_path / "log"
    screen = hwtop.screen("-p", job.pid, "--record", log)
    screen.wait(r"\b5 .*sleep 600")
    screen.send(ENTER)
    screen.wait(r"rank 5[^$]*e environment")
    screen.send("e")
    screen.wait(f"PASSWORD={secret}")
    size = log.stat().st_size
    eventually(lambda: log.stat().st_size > size)
    screen.send(ESCAPE)
    screen.wait("q quit")
    screen.send("q")
    screen.finish()
    recorded = repr([tables for _, tables in logs.samples(log.read_bytes())])
    assert "sleep 600" in recorded and secret not in recorded

    replay = hwtop.screen("--replay", log, "-p", job.pid)
    replay.wait("Summary")
    replay.send("1", END)  # on a busy machine, the first sample can lack the command
    replay.wait(r"\b5 .*sleep 600")
    replay.send("e")
    replay.wait("A recording holds no environment")


def test_an_environment_that_hangs_stops_nothing(hwtop, machine):
    machine.process(7, "python3", b"python3\0a.py\0", ticks=500)
    machine.hang("proc/7/environ")
    sample = hwtop.sample("--sysroot", machine.root)
    assert sample["missing"]["processes.rank"] == "a read of a process's environment has not returned"
    screen = hwtop.screen("--sysroot", machine.root)
    screen.wait("a.py")
    screen.send("e")
    screen.wait("Waiting: the process's memory is locked")
    with open(machine.root / "proc/7/environ", "wb"):
        machine.write("proc/7/environ", "")  # for a reader that has yet to open it
    screen.wait("The process has no environment")


@pytest.mark.root
def test_another_users_environment_needs_root(hwtop, start):
    job = start(["sleep", "600"], RANK="5")
    sample = hwtop.sample("-p", job.pid, ordinary=True)
    assert sample["missing"]["processes.rank"] == "needs root for other users' processes"
    screen = hwtop.screen("-p", job.pid, ordinary=True)
    screen.wait("sleep 600")
    screen.send("e")
    screen.wait("Not shown: needs root")


def test_wait_channels_are_those_of_the_kernel(hwtop, start):
    script = "import os, threading, time\n"
    script += "threading.Thread(target=time.sleep, args=[600]).start()\nos.read(os.pipe()[0], 1)"
    job = start([sys.executable, "-c", script])
    read = lambda: thread_files(job.pid, "wchan")
    eventually(lambda: "pipe" in read()[job.pid] and "sleep" in "".join(read().values()))
    sample = hwtop.sample("-p", job.pid, "--tables", "processes,threads")
    assert {t["tid"]: t["wait_channel"] for t in sample["threads"]} == read()
    assert sample["processes"][0]["wait_channel"] == read()[job.pid]
    named = hwtop.sample("--tables", "processes", "--columns", "pid,wchan")
    assert row(named, "processes", pid=job.pid)["wait_channel"] == read()[job.pid]


def test_events_use_the_title_and_keep_the_name_as_their_subject(hwtop, tmp_path):
    stream = hwtop.stream("--tables", "processes,events", "--columns", "processes.pid,processes.title,processes.exit_status")
    if stream.first["missing"]["processes.exit_status"] != "it has not ended":
        pytest.skip("needs exit records")
    (tmp_path / "crash.py").write_text("import os, sys\nsys.stdin.read()\nos.abort()")
    job = subprocess.Popen([sys.executable, "crash.py"], stdin=subprocess.PIPE, cwd=tmp_path)
    stream.until(lambda sample: row(sample, "processes", pid=job.pid, title="crash.py"))
    job.communicate()
    event = row(stream.until(lambda sample: row(sample, "events", pid=job.pid)), "events", pid=job.pid)
    assert event["text"].startswith(f"crash.py ({job.pid}) crashed") and "python" in event["subject"]


def test_a_recording_without_titles_shows_names(hwtop, project):
    oldest = sorted((project / "tests/e2e/released").glob("*.hwtop"))[0]
    processes = hwtop.sample("--replay", oldest, "--tables", "processes")["processes"]
    assert processes and all(p["title"] == p["name"] for p in processes)
