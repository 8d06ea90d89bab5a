"""A trace does not kill or deadlock a process, and a process's files do not stall hwtop."""

import contextlib
import json
import os
import platform
import shutil
import subprocess

import pytest

from support.procfs import thread_files
from support.terminal import END, ENTER, UP, YES
from support.tracing import Traced, Tracing, attachments, rows, total

pytestmark = pytest.mark.root

REFUSAL = "can kill a process that has a seccomp filter"


@pytest.fixture
def tracing(hwtop, build, cleanup):
    tracing = Tracing(hwtop, build, cleanup)
    tracing.need("pthread")
    return tracing


@pytest.fixture
def kernel(tracing, tmp_path):
    """The prefix that shows a command another release, and a kernel with or without call 335."""
    if platform.machine() != "x86_64":
        pytest.skip("needs x86-64")

    def prefix(release, has_call=True):
        call = "uretprobe" if has_call else "rseq"
        (tmp_path / "osrelease").write_text(release + "\n")
        (tmp_path / "kallsyms").write_text(f"ffffffff81000000 T __x64_sys_{call}\n")
        script = """
            mount --bind "$0/osrelease" /proc/sys/kernel/osrelease
            mount --bind "$0/kallsyms" /proc/kallsyms
            exec "$@"
        """
        return ["unshare", "--mount", "sh", "-ec", script, str(tmp_path)]

    return prefix


@pytest.mark.parametrize(
    "release, has_call, refused",
    [
        ("6.8.0-51-generic", False, False),
        ("6.10.14", False, False),
        ("5.14.0-570.12.1.el9_6.x86_64", True, True),
        ("6.11.0-29-generic", True, True),
        ("6.11.11", False, True),  # kallsyms can be hidden
        ("6.12.0-55.9.1.el10_0.x86_64", True, True),
        ("6.12.13-amd64", True, True),
        ("6.12.14", True, False),
        ("6.12.300+deb13-amd64", True, False),
        ("6.13-amd64", True, True),
        ("6.13.2-arch1-1", True, True),
        ("6.13.3", True, False),
        ("6.14.0-rc1", True, True),
        ("6.14.0-15-generic", True, False),
        ("7.0.0", True, False),
    ],
)
def test_the_kernels_on_which_a_return_probe_kills(hwtop, kernel, release, has_call, refused):
    listed = hwtop.run("--list-traces", "--format", "json", prefix=kernel(release, has_call))
    entries = map(json.loads, listed.stdout.splitlines())
    kinds = {entry["name"]: entry["description"] for entry in entries}
    assert ("not here" in kinds["pthread"], REFUSAL in listed.stderr.decode()) == (refused, refused)
    assert "not here" not in kinds["syscalls"]


def test_the_command_line_refuses_before_the_command_starts(hwtop, kernel, tmp_path):
    command = "touch", tmp_path / "ran"
    result = hwtop.run("--trace", "pthread", "--", *command, prefix=kernel("6.11.0"))
    assert result.returncode != 0 and not (tmp_path / "ran").exists()
    assert REFUSAL in result.stderr.decode() and "latency:futex" in result.stderr.decode()


def test_the_screen_refuses_too(hwtop, tracing, kernel):
    work = tracing.start()
    screen = hwtop.screen("-p", work.pid, prefix=kernel("6.11.0"), size=(200, 40))
    screen.wait("traced")
    screen.send("0", "x")
    screen.wait("pthread functions")
    screen.send(END, UP, ENTER)
    screen.wait_message(REFUSAL)
    assert attachments(screen.process.pid)[0] == set()


CANCELLING = r"""
#include <cstdio>
#include <mutex>
#include <pthread.h>
#include <semaphore.h>

static std::mutex mutex;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t started;

static void *wait_for_ever(void *)
{
    std::lock_guard<std::mutex> guard(mutex);
    sem_post(&started);
    for (;;)
        pthread_cond_wait(&never, mutex.native_handle());
}

int main()
{
    sem_init(&started, 0, 0);
    puts("ready");
    for (char line[64]; fflush(stdout), fgets(line, sizeof line, stdin);) {
        pthread_t thread;
        pthread_create(&thread, nullptr, wait_for_ever, nullptr);
        sem_wait(&started);
        mutex.lock(); // so the thread is inside its wait
        mutex.unlock();
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
        if (!mutex.try_lock())
            return puts("the mutex was left locked");
        mutex.unlock();
        puts("0");
    }
}
"""


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_a_cancelled_thread_still_unlocks_its_mutex(tracing, cleanup, tmp_path, linking):
    if not shutil.which("clang++"):
        pytest.skip("needs clang")
    command = ["clang++", "-xc++", "-", "-pthread", linking, "-o", tmp_path / "cancelling"]
    subprocess.run(command, input=CANCELLING, text=True, check=True)
    work = cleanup(Traced([tmp_path / "cancelling"]))
    stream = tracing.stream("pthread", "-p", work.pid)
    samples = stream.gather(
        lambda: work.do("cancel", 1),
        lambda samples: total(samples, "pthread", "calls", function="pthread_create"),
    )
    assert not rows(samples, "pthread", function="pthread_join")
    assert "uses pthread_cancel" in samples[-1]["traces"][0]["note"]


# Without these capabilities, hwtop opens a process's files by path rather than through map_files.
# The leak check stops every thread at exit, and would wait for the stuck one for ever.
BY_PATH = {
    "prefix": ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"],
    "env": {"ASAN_OPTIONS": "detect_leaks=0"},
}


@pytest.fixture
def on_dead_mount(tracing, workload, cleanup, tmp_path):
    """A process whose program is under a FUSE mount that never answers, and the mount's server."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    (tmp_path / "dead").mkdir()
    program = shutil.copy(tracing.program(), tmp_path / "dead")
    work = cleanup(Traced(["unshare", "--mount", *BY_PATH["prefix"], program]))
    server = workload(
        f"""
        options = b"fd=%d,rootmode=40000,user_id=0,group_id=0" % os.open("/dev/fuse", os.O_RDWR)
        assert ctypes.CDLL(None).mount(b"dead", b"{tmp_path}/dead", b"fuse", 0, options) == 0
        """,
        prefix=["nsenter", "--mount", "--target", str(work.pid)],
    )
    return work, server


def waits_for_fuse(pid):
    with contextlib.suppress(OSError):  # the process has ended
        return any("fuse" in channel for channel in thread_files(pid, "wchan").values())


@pytest.mark.parametrize("kind", ["profile", "offcpu", "pthread"])
@pytest.mark.alone
def test_samples_and_the_exit_do_not_wait_for_a_dead_mount(tracing, on_dead_mount, kind):
    work, _ = on_dead_mount
    stream = tracing.stream(kind, "-p", work.pid, **BY_PATH)
    stream.gather(
        lambda: (work.do("split", 20), work.do("naps", 1)),
        lambda samples: "not answer" in json.dumps([samples[-1]["missing"], samples[-1]["traces"]]),
    )
    assert waits_for_fuse(stream.process.pid)
    stream.take(3)
    stream.close()


@pytest.mark.alone
def test_a_stopped_profile_detaches_while_its_thread_hangs(hwtop, on_dead_mount):
    work, server = on_dead_mount
    screen = hwtop.screen("-p", work.pid, **BY_PATH)
    pid = screen.process.pid
    threads = lambda: len(os.listdir(f"/proc/{pid}/task"))
    screen.wait("traced")
    before = attachments(pid)
    screen.send("x", YES)
    screen.wait_until(lambda: work.do("split", 20) and waits_for_fuse(pid))
    screen.send("1")
    screen.wait_until(lambda: attachments(pid) == before)
    assert waits_for_fuse(pid)

    with_stuck_thread = threads()
    server.close()  # the read fails, and the thread frees what it had
    screen.wait_until(lambda: threads() < with_stuck_thread)
    screen.send("q")
    assert screen.finish() == (0, "")
