"""hwtop -- COMMAND: the command must not notice, and the figures must be its own."""

import json
import os
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support import logs
from support.jobs import python, size, summary_of, table
from support.procfs import children
from support.program import PATIENCE, eventually
from support.terminal import Terminal, start_as_from_a_shell

MIB = 1 << 20


@pytest.fixture
def start(hwtop):
    """Returns once the job has printed its first line, which is `.said`."""
    started = []

    def starting(*arguments):
        command, env = hwtop.launch(arguments)
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process = subprocess.Popen(
            command,
            env=env,
            bufsize=0,
            start_new_session=True,
            preexec_fn=lambda: start_as_from_a_shell(False),
            **pipes,
        )
        started.append(process)
        process.said = process.stdout.readline().decode().strip()
        return process

    yield starting
    for process in started:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def test_input_output_and_status_pass_through(start):
    job = start("--", "sh", "-c", "echo first; cat; echo complaint >&2; exit 42")
    output, errors = job.communicate(b"\0\xff\r\n", PATIENCE)
    assert (job.said, output, job.returncode) == ("first", b"\0\xff\r\n", 42)
    assert errors.startswith(b"complaint\nhwtop: sh -c 'echo first; cat;")
    assert summary_of(errors)["ended"] == "with status 42"


@pytest.mark.parametrize("bundled", [False, True])
def test_the_command_inherits_what_hwtop_did(hwtop, tmp_path, bundled):
    look = ["sh", "-c", "ls /proc/$$/fd; ulimit -n; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"]
    prefix = ["prlimit", "--nofile=200:", "nohup"]
    options = ["--record", tmp_path / "log", "--bundle", tmp_path / "b.tar.gz"] * bundled
    direct = subprocess.run([*prefix, *look], capture_output=True)
    assert hwtop.run(*options, "--", *look, prefix=prefix).stdout == direct.stdout


def test_a_command_that_cannot_start(hwtop, tmp_path):
    (tmp_path / "data").write_text("")
    for command, status, cause in [
        ("no-such-program", 127, "command not found"),
        (tmp_path / "absent", 127, "No such file"),
        (tmp_path / "data", 126, "Permission denied"),
    ]:
        result = hwtop.run("--", command)
        assert result.returncode == status
        assert result.stderr.decode().startswith(f"hwtop: cannot run {command}: {cause}")


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["-b"], "needs --output"),
        (["-p", 1], "watches only the COMMAND's processes"),
        (["-n", 3], "until it ends"),
        (["--counters", "nonsense"], "no such event"),
        (["--record", "/nonexistent/log"], "/nonexistent/log"),
        (["--report", "/dev/null/report"], "cannot make the folder"),
        (["--bundle", "/nonexistent/b.tar.gz"], "cannot write"),
        (["--bundle", "b.zip"], "ends in .tar.gz"),
    ],
)
def test_nothing_runs_if_an_option_is_wrong(hwtop, options, complaint):
    result = hwtop.run(*options, "--", "echo", "ran")
    assert result.returncode in (1, 2) and result.stdout == b""
    assert complaint in result.stderr.decode()


@pytest.mark.parametrize("interval", [0.02, 1])
def test_known_use_against_getrusage(hwtop, on_disk, interval):
    """Most of it is by children that live between two samples, if those are a second apart."""
    job = python(f"""
        import resource
        def child(work):
            if not (pid := os.fork()):
                work()
                os._exit(0)
            return pid
        for i in range(20):
            os.waitpid(child(lambda: (burn(0.02), write("{on_disk}/%d" % i, {MIB}))), 0)
        for pid in [child(lambda: (b"x" * {60 * MIB}, time.sleep(1.6))) for _ in range(3)]:
            os.waitpid(pid, 0)
        both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
        print(sum(use.ru_utime + use.ru_stime for use in both), flush=True)
        os._exit(0)
    """)
    folder, samples = on_disk / "report", on_disk / "samples"
    options = ["--format", "json", "--tables", "job", "--output", samples, "--record", on_disk / "log"]
    result = hwtop.run("-d", interval, "--report", folder, *options, "--", *job)
    summary, cpu = summary_of(result.stderr), float(result.stdout)
    assert cpu > 0.4 and float(summary["CPU time"].split("s")[0]) == approx(cpu, abs=0.05)
    assert size(summary["disk"].split(", ")[1]) == approx(20 * MIB, rel=0.1)
    assert 180 * MIB <= size(summary["peak memory"]) <= 260 * MIB and "sampled" in summary["peak memory"]

    last = json.loads(samples.read_text().splitlines()[-1])["job"]
    assert (last["state"], last["exit_status"], last["processes"]) == ("ended", 0, 0)
    assert last["user_seconds"] + last["system_seconds"] == approx(cpu, abs=0.05)
    # A recording has the running totals behind the rates, in nanoseconds and bytes.
    [sums] = list(logs.samples((on_disk / "log").read_bytes()))[-1][1]["job"]
    assert sums["cpu_percent"] / 1e9 == approx(cpu, abs=0.1)
    assert sums["write_bytes_per_second"] == approx(20 * MIB, rel=0.1)
    if interval == 1:  # at 20 ms, a read that is a few milliseconds late distorts these sums
        series = table(folder, "samples")
        total = lambda name: sum(float(s[name] or 0) * float(s["interval_seconds"]) for s in series)
        assert total("cpu_percent") / 100 == approx(cpu, abs=0.1)
        assert total("write_bytes_per_second") == approx(20 * MIB, rel=0.1)
    assert float(table(folder, "host_mem_usage")[0]["Peak Used Memory(KB)"]) >= 180 * 1024


def test_a_job_that_daemonises_is_followed_to_its_end(hwtop, tmp_path):
    job = python(f"""
        if os.fork():
            os._exit(7)
        os.setsid()
        if os.fork():
            os._exit(0)
        os.closerange(0, 3)
        burn(0.4)
        open("{tmp_path}/done", "w").close()
    """)
    result = hwtop.run("--", *job)
    assert result.returncode == 7 and (tmp_path / "done").exists()
    assert float(summary_of(result.stderr)["CPU time"].split("s")[0]) >= 0.4


def test_counters_and_a_recording_cover_all_descendants(hwtop, tmp_path):
    job = python("""
        import mmap
        if os.fork():
            os.wait()
        memory = mmap.mmap(-1, 5000 * mmap.PAGESIZE)
        for page in range(5000):
            memory[page * mmap.PAGESIZE] = 1
    """)
    result = hwtop.run("--counters", "page-faults", "--record", tmp_path / "log", "--", *job)
    counted = summary_of(result.stderr)["page-faults"]
    if counted.startswith("-"):
        pytest.skip(f"needs permission to count: {counted}")
    output = hwtop.run("--replay", tmp_path / "log", "--format", "json", "--tables", "job").stdout
    faults = json.loads(output.splitlines()[-1])["job"]["page_faults"]
    assert faults > 10_000 and int(counted.split()[0].replace(",", "")) == approx(faults, abs=200)


def test_two_jobs_never_mix(start, tmp_path):
    jobs = {
        name: start("-d", interval, "--report", tmp_path / name, "--", *python(script))
        for name, interval, script in [
            ("idle", 0.02, "step(os.getpid())"),
            ("patient", 0.1, "step(os.getpid())"),
            ("busy", 0.02, "burn(0.5)\nstep(os.getpid())"),
        ]
    }
    for name, job in jobs.items():
        summary = summary_of(job.communicate(b"\n", PATIENCE)[1])
        assert (float(summary["CPU time"].split("s")[0]) >= 0.5) == (name == "busy")
        assert [row["PID"] for row in table(tmp_path / name, "process_cpu_usage")] == [job.said]


COUNTING = """
    import signal
    signal.pthread_sigmask(signal.SIG_BLOCK, [{0}])
    print("ready", flush=True)
    count = bool(signal.sigwait([{0}]))
    while signal.sigtimedwait([{0}], 0.5):
        count += 1
    print("got", int(count), flush=True)
    sys.exit(5)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_it_once_and_results_are_written(start, tmp_path, send, number):
    job = start("--report", tmp_path, "--", *python(COUNTING.format(int(number))))
    send(job.pid, number)
    assert (job.communicate(timeout=PATIENCE)[0], job.returncode) == (b"got 1\n", 5)
    assert "with status 5" in (tmp_path / "report.html").read_text()


def test_ctrl_c_on_a_terminal(hwtop, cleanup):
    command, env = hwtop.launch(["--", *python(COUNTING.format(int(signal.SIGINT)))])
    terminal = cleanup(Terminal(command, env=env))
    terminal.wait("ready")
    terminal.send("\x03")
    terminal.wait("got 1")
    assert terminal.finish()[0] == 5


def test_orphans_of_a_terminated_command_are_terminated_too(start):
    job = start("--", "sh", "-c", "setsid sleep 600 & sleep 600 & echo ready; wait")
    job.terminate()
    errors = job.communicate(timeout=PATIENCE)[1]
    assert job.returncode == 143 and summary_of(errors)["ended"] == "by SIGTERM, status 143"


def test_a_signal_that_the_command_survives_spares_its_orphans(start):
    orphan = "exec 3<&0; (read x <&3; sleep 1; echo finished) &"
    script = f"trap 'echo reloaded; exit 0' HUP; {orphan} echo ready; while :; do sleep 0.05; done"
    job = start("--", "sh", "-c", script)
    job.send_signal(signal.SIGHUP)
    assert job.stdout.readline() == b"reloaded\n"
    assert job.communicate(b"\n", PATIENCE)[0] == b"finished\n"


@pytest.mark.parametrize("send, status", [(os.kill, 130), (os.killpg, -signal.SIGINT)])
def test_a_script_that_had_ctrl_c_too_is_told_to_stop(start, send, status):
    job = start("--", "sh", "-c", "echo ready; exec sleep 600")
    send(job.pid, signal.SIGINT)
    errors = job.communicate(timeout=PATIENCE)[1]
    assert (job.returncode, summary_of(errors)["ended"]) == (status, "by SIGINT, status 130")


def test_ctrl_c_that_ends_the_job_before_hwtop_can_forward_it(start):
    job = start("--", "sh", "-c", "echo ready; exec sleep 600")
    (subreaper,) = children(job.pid)
    job.send_signal(signal.SIGSTOP)
    eventually(lambda: " T " in Path(f"/proc/{job.pid}/stat").read_text())
    os.killpg(job.pid, signal.SIGINT)
    eventually(lambda: not children(subreaper))
    job.send_signal(signal.SIGCONT)
    job.communicate(timeout=PATIENCE)
    assert job.returncode == -signal.SIGINT


def test_a_pipe_ends_when_the_job_closes_it(start):
    job = start("--", "sh", "-c", "echo ready; exec >&-; read line")
    assert select.select([job.stdout], [], [], PATIENCE)[0] and job.stdout.read(1) == b""
    job.communicate(b"\n", PATIENCE)
    assert job.returncode == 0


def test_it_stops_waiting_for_orphans_that_do_not_exit(start):
    job = start("--", "sh", "-c", "trap '' TERM; exec 3<&0; read x <&3 >&- 2>&- & echo $$")
    eventually(lambda: not os.path.exists(f"/proc/{job.said}"))
    eventually(lambda: job.terminate() or job.poll() is not None)
    assert job.returncode == 0
    assert b"no longer waiting" in job.communicate(timeout=PATIENCE)[1]


@pytest.mark.parametrize("fault, status", [(signal.SIGKILL, -9), (signal.SIGABRT, 3)])
@pytest.mark.parametrize("bundled", [False, True])
def test_a_crash_of_hwtop_does_not_affect_the_job(start, tmp_path, fault, status, bundled):
    options = ["--bundle", tmp_path / "b.tar.gz"] * bundled
    job = start(*options, "--", "sh", "-c", "echo ready; read x; echo went on; exit 3")
    job.send_signal(fault)
    if status < 0:
        job.wait(PATIENCE)
    else:
        assert b"the job goes on" in job.stderr.readline()
    assert (job.communicate(b"\n", PATIENCE)[0], job.returncode) == (b"went on\n", status)


def test_late_ticks_are_counted_and_not_invented(start, tmp_path):
    job = start("-d", 0.02, "--report", tmp_path, "--", "sh", "-c", "echo ready; read x; sleep 0.5; echo")
    job.send_signal(signal.SIGSTOP)
    job.stdin.write(b"\n")
    eventually(lambda: " T " in Path(f"/proc/{job.pid}/stat").read_text())
    job.stdout.readline()
    job.send_signal(signal.SIGCONT)
    said = summary_of(job.communicate(timeout=PATIENCE)[1])["samples"]
    taken, missed = map(int, re.match(r"(\d+), and (\d+) more were skipped because hwtop was late", said).groups())
    intervals = [float(row["interval_seconds"]) for row in table(tmp_path, "samples")]
    assert missed >= 15 and taken == len(intervals)
    assert taken + missed == approx(sum(intervals) / 0.02, abs=1)


@pytest.mark.root
def test_an_ordinary_user_gets_the_same_totals(hwtop):
    loop = "for i in $(seq 40); do /bin/sh -c 'i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done'; done"
    result = hwtop.run("--", "/bin/bash", "-c", f"{loop}; times", ordinary=True)
    theirs = sum(map(float, re.findall(r"0m([\d.]+)s", result.stdout.decode())))
    assert float(summary_of(result.stderr)["CPU time"].split("s")[0]) == approx(theirs, abs=0.03)
