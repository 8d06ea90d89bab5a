"""Python frames in profile and offcpu, on the Python that runs the tests."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.python_frames import (
    DROPPED,
    PROGRAM,
    WITHOUT_BPF,
    KnownPython,
    functions,
    line_of,
    python_frames,
)
from support.tracing import Traced, rows, total

pytestmark = pytest.mark.root

EITHER_USER = pytest.mark.parametrize("ordinary", [False, True], ids=["with BPF", "without root"])


@pytest.fixture
def known(hwtop, build, cleanup):
    return KnownPython(hwtop, build, cleanup)


@EITHER_USER
@pytest.mark.alone
def test_time_is_split_between_functions_and_lines(known, ordinary):
    known.run(sys.executable, ordinary).check_split(150)
    by_function = {
        row["function"]: total(known.samples, "profile_functions", "total_samples", **match)
        for row in rows(known.samples, "profile_functions")
        for match in [{"function": row["function"]}]
    }
    (split,) = [name for name in by_function if name.startswith("split ")]
    assert split.endswith("/known_answers.py)")
    assert by_function[split] == sum(
        row["samples"] for row in rows(known.samples, "profile") if ";split " in row["stack"]
    )
    statuses = [row for row in rows(known.samples, "traces") if row["python_events"]]
    assert sum(row["python_dropped"] for row in statuses) == sum(
        row["samples"] for row in rows(known.samples, "profile") if DROPPED in row["stack"]
    )


def test_generators_callbacks_and_recursion(known):
    known.run(sys.executable)
    known.check_generator()
    known.check_callback()
    known.check_recursion()
    stream = known.trace("profile")
    is_cut = re.compile(r"\[truncated\];(recurse\S* \S+;){999}seventy ").match
    stream.gather(
        lambda: known.work.do("too_deep", 50),
        lambda samples: any(is_cut(row["stack"]) for row in rows(samples, "profile")),
    )


def test_a_code_object_is_not_taken_for_an_earlier_one_at_its_address(known):
    stacks = known.run(sys.executable).stacks("fresh_code", 30)
    calls = {tuple(functions(stack)[4:6]) for stack in stacks if "seventy" in functions(stack)}
    assert calls and calls <= {("first", "first_work"), ("second", "second_work")}


@EITHER_USER
@pytest.mark.alone
def test_native_frames_stay_with_their_caller_and_tiny_calls_do_not_tear(known, ordinary):
    known.run(sys.executable, ordinary).check_native_callers(80)
    assert known.impossible_share(80) < 0.02


def test_offcpu_keeps_python_stacks_apart(known):
    known.run(sys.executable).check_waits()


@pytest.mark.parametrize("by_bpf", [True, False], ids=["with BPF", "without BPF"])
def test_threads_in_a_container_with_its_own_interpreter(known, sandbox, tmp_path, by_bpf):
    """The interpreter's file exists only in the container's mount namespace."""
    sandbox.sh(f"mount -t tmpfs none {tmp_path}; cp {os.path.realpath(sys.executable)} {tmp_path}/py")
    known.run(tmp_path / "py", prefix=sandbox.prefix)
    known.enter_sandbox()
    known.check_threads(prefix=[] if by_bpf else WITHOUT_BPF)


def test_a_command_of_an_ordinary_user_in_a_report_and_a_recording(known, hwtop):
    known.need("profile", ordinary=True)
    folder = Path(hwtop.binary).parent / "python-job"
    folder.mkdir()
    folder.chmod(0o777)
    script = shutil.copy(PROGRAM, folder)
    work = "import known_answers, time\nwhile time.process_time() < 0.5: known_answers.split()"
    options = "--trace", "profile", "--report", folder / "report", "--record", folder / "log"
    command = "sh", "-c", 'exec "$@"', "-", sys.executable, "-c", work
    result = hwtop.run(*options, "--", *command, ordinary=True, env={"PYTHONPATH": str(folder)})
    assert result.returncode == 0 and f"seventy ({script})" in result.stderr.decode()
    frame = f"seventy ({script}:{line_of('line of seventy')})"
    assert any(frame in page.read_text() for page in folder.rglob("*.html"))
    folded = hwtop.run("--replay", folder / "log", "--trace", "profile", "--format", "folded")
    assert re.search(rf"(?m);{re.escape(frame)} \d+$", folded.stdout.decode())


EMBEDDING = """
#include <Python.h>
__attribute__((noinline)) int host_runs_python(int count, char **arguments)
{
    volatile int status = Py_BytesMain(count, arguments);
    return status;
}
int main(int count, char **arguments) { return host_runs_python(count, arguments) + 0 * count; }
"""


def embed(folder, *options):
    config = sysconfig.get_config_var
    if not Path(config("INCLUDEPY"), "Python.h").exists():
        pytest.skip("needs libpython3-dev")
    command = ["gcc", "-xc", "-", "-xnone", f"-I{config('INCLUDEPY')}", "-o", folder / "host"]
    subprocess.run([*command, *options], input=EMBEDDING, text=True, check=True)
    return folder / "host"


def test_an_interpreter_in_a_shared_library(known, tmp_path):
    host = embed(tmp_path, f"-lpython{sysconfig.get_config_var('LDVERSION')}")
    stacks = known.run(host).stacks("split", 15)
    assert all(re.search(r";main;host_runs_python;<module> \S+;main \S+;split", s) for s in stacks)


@pytest.mark.full
def test_an_interpreter_linked_into_a_stripped_program_that_exports_nothing(known, tmp_path):
    config = sysconfig.get_config_var
    libraries = f"{config('LOCALMODLIBS')} {config('LIBS')} -lm".split()
    host = embed(tmp_path, "-s", "-no-pie", f"{config('LIBPL')}/{config('LIBRARY')}", *libraries)
    assert b"Py" not in subprocess.check_output(["nm", "-D", host])
    program = "print('ready', flush=True)\ndef spin():\n  while True: pass\nspin()"
    work = known.cleanup(Traced([host, "-c", program]))
    stream = known.stream("profile", "-p", work.pid)
    wanted = "<module> (<string>:4);spin (<string>:3)"
    stream.until(lambda sample: any(row["stack"] == wanted for row in sample["profile"]))


def test_a_process_that_may_not_be_read_has_native_frames_and_the_reason(known):
    known.run(sys.executable)
    no_ptrace = ["setpriv", "--bounding-set=-sys_ptrace"]  # the target has more capabilities
    stream = known.stream("profile", "-p", known.pid, prefix=no_ptrace)
    samples = stream.gather(
        lambda: known.work.do("split", 50), lambda samples: samples[-1]["traces"][0]["note"]
    )
    assert "needs CAP_SYS_PTRACE" in samples[-1]["traces"][0]["note"]
    assert not any(python_frames(row["stack"]) for row in rows(samples, "profile"))


# The function's name is on a page that userfaultfd never fills, so a read of it hangs.
TRAP = """
    import fcntl, mmap, platform, struct
    libc = ctypes.CDLL(None)
    faults = libc.syscall({"x86_64": 323, "aarch64": 282}[platform.machine()], 0)
    if faults < 0:
        step("unsupported")
    fcntl.ioctl(faults, 0xC018AA3F, struct.pack("3Q", 0xAA, 0, 0))
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    fcntl.ioctl(faults, 0xC020AA00, struct.pack("4Q", address, mmap.PAGESIZE, 1, 0))
    def spin():
        while True:
            pass
    words = (ctypes.c_uint64 * 20).from_address(id(spin.__code__))
    words[list(words).index(id(spin.__code__.co_filename))] = address
    step()
    spin()
"""


@pytest.mark.alone
def test_memory_that_does_not_answer_costs_only_that_process_its_frames(known, workload):
    trap = workload(TRAP)
    if trap.said == "unsupported":
        pytest.skip("needs userfaultfd")
    known.run(sys.executable)
    stream = known.stream("profile", "-p", f"{known.pid},{trap.pid}")
    trap.tell()
    note = stream.until(lambda sample: sample["traces"][0]["note"])["traces"][0]["note"]
    assert re.match(rf"no Python frames for {trap.pid} .* takes too long", note)
    stream.until(lambda s: any(DROPPED in row["stack"] for row in rows([s], "profile", pid=trap.pid)))
    stream.gather(
        lambda: known.work.do("split", 50),
        lambda samples: any("seventy" in row["stack"] for row in rows(samples, "profile")),
    )
    trap.close()


def test_time_in_tracing_is_one_frame(known):
    known.need()
    work = known.start()
    stream = known.stream("profile,syscalls", "-p", work.pid, "--tables", "profile,traces")
    samples = stream.gather(
        lambda: work.do("calls", 300_000),
        lambda samples: any(r["stack"].endswith(";[tracing]_[k]") for r in rows(samples, "profile")),
    )
    assert not any(re.search("bpf_trace_run|traceiter", r["stack"]) for r in rows(samples, "profile"))
