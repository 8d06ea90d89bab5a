"""--stacks: where each thread is now, against programs whose waits are known."""

import csv
import fcntl
import io
import json
import os
import platform
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.procfs import descriptors
from support.program import AS_NOBODY, eventually
from support.stacks import JOBS, frames, python_frames, read_stacks, settle, stacks_text
from support.stacks import switches, thread_in

WAITERS = 8  # threads of tests/jobs/waiters.c


@pytest.fixture(scope="module")
def waiters_built():
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)

        def build(*flags):
            program = Path(folder, "".join(flags).replace("/", ""), "waiters")
            if not program.exists():
                program.parent.mkdir()
                command = [compiler, *flags, "-pthread", JOBS / "waiters.c", "-o", program]
                subprocess.run(command, check=True)
            return program

        yield build


@pytest.fixture
def waiters(waiters_built):
    started = []

    def start(*arguments, flags=("-O2",), prefix=()):
        command = [*prefix, waiters_built(*flags), *arguments]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE))
        settle(started[-1].pid, WAITERS - ("leave" in arguments), running="spin" in arguments)
        return started[-1].pid

    yield start
    for process in started:
        process.kill()
        process.communicate()


def own_frames(thread):
    """The frames of waiters.c, outermost first, without the endings that gcc adds to names."""
    names = set(re.findall(r"^KEPT \w+ \*?(\w+)", (JOBS / "waiters.c").read_text(), re.MULTILINE))
    return [name for frame in frames(thread) if (name := frame.split(".")[0]) in names]


@pytest.mark.parametrize("ordinary", [False, True])
def test_native_threads_and_their_locks(hwtop, waiters, ordinary):
    pid = waiters(prefix=AS_NOBODY if ordinary and os.geteuid() == 0 else ())
    threads = {t["name"]: t for t in read_stacks(hwtop, "-p", pid, ordinary=ordinary)}
    assert {name: (t["wait_kind"], t["waits_on"]) for name, t in threads.items()} == {
        "waiters": ("pipe", threads["waiters"]["waits_on"]),
        "on_mutex": ("lock", f"a lock held by thread {pid}"),
        "on_condition": ("condition", "a condition variable"),
        "on_semaphore": ("semaphore", "a semaphore"),
        "on_join": ("thread", f"the end of thread {pid}"),
        "on_futex": ("futex", "a futex"),
        "with_alloca": ("futex", "a futex"),
        "large_frame": ("semaphore", "a semaphore"),
    }
    assert own_frames(threads["on_mutex"]) == ["outer", "on_mutex"]
    assert own_frames(threads["large_frame"]) == ["outer", "large_frame", "on_semaphore"]
    assert {(t["state"], t["holds_gil"], t["rank"]) for t in threads.values()} == {("S", None, None)}
    has_kernel_frames = {t["stack"].endswith("_[k]") for t in threads.values()}
    assert has_kernel_frames == {os.geteuid() == 0 and not ordinary}


@pytest.mark.root
def test_locks_are_told_apart_without_the_c_librarys_debug_symbols(hwtop, waiters):
    hide = 'test ! -d /usr/lib/debug || mount -t tmpfs none /usr/lib/debug; exec "$@"'
    pid = waiters(prefix=["unshare", "--mount", "sh", "-ec", hide, "sh"])
    kinds = [t["wait_kind"] for t in read_stacks(hwtop, "-p", pid)[1:5]]
    assert kinds == ["lock", "condition", "semaphore", "thread"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
def test_a_frame_pointer_is_recovered_or_the_stack_is_cut(hwtop, waiters, level):
    """The stack is full of old return addresses into leave_traces, which a search would find."""
    pid = waiters(flags=(level, "-fno-omit-frame-pointer"))
    threads = {t["name"]: t for t in read_stacks(hwtop, "-p", pid)}
    for name in ("on_mutex", "on_condition", "on_semaphore", "on_join"):
        assert (own_frames(threads[name]), threads[name]["note"]) == (["outer", name], None)
    assert own_frames(threads["on_futex"]) in (["outer", "on_futex"], ["on_futex"])
    assert own_frames(threads["with_alloca"]) == ["with_alloca"]
    for thread in threads.values():
        is_cut = "outer" not in own_frames(thread) and thread["tid"] != pid
        assert thread["stack"].startswith("[truncated]") == is_cut
        assert ("the native stack is cut" in (thread["note"] or "")) == is_cut


@pytest.mark.parametrize("ordinary", [False, True])
def test_a_spinning_thread_is_sampled(hwtop, waiters, ordinary):
    pid = waiters("spin", prefix=AS_NOBODY if ordinary and os.geteuid() == 0 else ())
    main = read_stacks(hwtop, "-p", pid, ordinary=ordinary)[0]
    if "perf_event" in (main["note"] or ""):
        pytest.skip("needs permission for perf_event_open")
    assert (main["state"], main["waits_on"], own_frames(main)) == ("R", None, ["spin"])


def test_the_main_thread_has_ended(hwtop, waiters):
    pid = waiters("leave")
    threads = {t["name"]: t for t in read_stacks(hwtop, "-p", pid)}
    assert (threads["waiters"]["state"], own_frames(threads["waiters"])) == ("Z", [])
    assert own_frames(threads["on_condition"]) == ["outer", "on_condition"]


def test_names_from_a_huge_library(hwtop, workload, tmp_path):
    """Such a library's names are read one by one, and it is closed between readings."""
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    source = [f"int v{number}_{'x' * 5000};" for number in range(1000)]
    source += ["int pause(void); static int inner(void) { return pause(); }"]
    source += ["int first(void) { return inner(); } int second(void) { return pause(); }"]
    library = tmp_path / "libhuge.so"
    command = [compiler, "-shared", "-fPIC", "-fomit-frame-pointer", "-xc", "-", "-o", library]
    subprocess.run(command, input="\n".join(source), text=True, check=True)
    job = workload(
        f"""
        import signal
        signal.signal(signal.SIGUSR1, lambda *_: None)
        library = ctypes.CDLL("{library}")
        print(flush=True)
        library.first()
        library.second()
        """
    )
    stream = hwtop.stream("--stacks", "-p", job.pid, "-n", 1000)
    stream.until(lambda sample: ";first;inner;" in str(sample["thread_stacks"]))
    os.kill(job.pid, signal.SIGUSR1)
    stream.until(lambda sample: ";second;" in str(sample["thread_stacks"]))
    eventually(lambda: str(library) not in descriptors(stream.process.pid).values())


def test_a_stopped_process_stays_stopped(hwtop, waiters):
    pid = waiters()
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: {facts[0] for facts in switches(pid).values()} == {"T"})
    assert re.search(r'"on_mutex".*: stopped by a signal', stacks_text(hwtop, "-p", pid))
    assert {facts[0] for facts in switches(pid).values()} == {"T"}


BLOCKED = """
    import fcntl, select
    folder, port = os.environ["FOLDER"], int(os.environ["PORT"])
    peer = socket.create_connection(("127.0.0.1", port))
    server = socket.create_server(("127.0.0.1", 0))
    child = subprocess.Popen(["sleep", "600"], stdout=subprocess.PIPE)
    lock = threading.Lock()
    lock.acquire()
    os.chdir(folder)
    def reads_file(): os.read(os.open("fifo", os.O_RDWR), 1)
    def opens_file(): open("unopened")
    def receives(): peer.recv(1)
    def accepts(): server.accept()
    def reads_pipe(): os.read(child.stdout.fileno(), 1)
    def reaps(): os.waitpid(child.pid, 0)
    def locks(): lock.acquire()
    def locks_file(): fcntl.flock(os.open("locked", os.O_RDWR), fcntl.LOCK_EX)
    def sleeps(): time.sleep(600)
    def selects(): select.select([peer], [], [])
    def polls():
        poller = select.poll()
        poller.register(peer, select.POLLIN)
        poller.poll()
    def epolls():
        poller = select.epoll()
        poller.register(peer, select.EPOLLIN)
        poller.poll()
    for work in (reads_file, opens_file, receives, accepts, reads_pipe, reaps, locks, locks_file,
                 sleeps, selects, polls, epolls):
        threading.Thread(target=work, daemon=True).start()
    step(f"{child.pid} {server.getsockname()[1]}")
"""


@pytest.fixture
def blocked(workload, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    os.mkfifo(tmp_path / "unopened")
    with socket.create_server(("127.0.0.1", 0)) as server, open(tmp_path / "locked", "w") as locked:
        fcntl.flock(locked, fcntl.LOCK_EX)
        port = server.getsockname()[1]
        job = workload(BLOCKED, env={**os.environ, "FOLDER": str(tmp_path), "PORT": str(port)})
        job.peer = f"127.0.0.1:{port}"
        settle(job.pid, 13)
        yield job


def test_what_python_threads_wait_on(hwtop, blocked, tmp_path):
    child, port = blocked.said.split()
    threads = read_stacks(hwtop, "-p", blocked.pid)
    expected = {
        "reads_file": ("file", f"{tmp_path}/fifo"),
        "opens_file": ("file", f"{tmp_path}/unopened"),
        "receives": ("socket", blocked.peer),
        "accepts": ("socket", f"a connection to 127.0.0.1:{port}"),
        "reads_pipe": ("pipe", f"a pipe from process {child} (sleep)"),
        "reaps": ("child", f"child process {child}"),
        "locks": ("lock", "a Python lock"),
        "locks_file": ("lock", f"the lock of {tmp_path}/locked held by process {os.getpid()}"),
        "sleeps": ("sleep", "a sleep"),
        "selects": ("poll", blocked.peer),
        "polls": ("poll", blocked.peer),
        "epolls": ("poll", blocked.peer),
    }
    found = {name: thread_in(threads, name) for name in expected}
    assert {name: (t["wait_kind"], t["waits_on"]) for name, t in found.items()} == expected
    assert {(t["holds_gil"], t["note"]) for t in threads} == {(False, None)}
    assert found["reads_file"]["syscall"] == "read"


def test_a_sleeping_target_is_not_woken(hwtop, blocked):
    before = switches(blocked.pid)
    result = hwtop.run("--stacks", "-p", blocked.pid, "--format", "json", "-n", 3, "-d", 0.05)
    samples = [json.loads(line)["thread_stacks"] for line in result.stdout.splitlines()]
    assert switches(blocked.pid) == before
    assert [[t["waited_seconds"] is None for t in sample] for sample in samples] == [
        [is_first] * 13 for is_first in (True, False, False)
    ]


def test_the_holder_of_the_gil_and_who_waits_for_it(hwtop, workload):
    """A call through PyDLL keeps the GIL."""
    job = workload(
        """
        def wants():
            while True: time.sleep(0.05)
        def keeps():
            threading.Thread(target=wants).start()
            print("ready", flush=True)
            ctypes.PyDLL(None).pause()
        keeps()
        """
    )

    def read():
        threads = read_stacks(hwtop, "-p", job.pid)
        return threads if [t["wait_kind"] for t in threads] == ["signal", "gil"] else None

    threads = eventually(read)
    assert [t["holds_gil"] for t in threads] == [True, False]
    assert python_frames(threads[0])[-1][0] == "keeps" and threads[1]["waits_on"] == "the GIL"
    assert re.search(r"main thread .*holds the GIL", stacks_text(hwtop, "-p", job.pid))


def test_busy_python_threads_have_one_gil(hwtop, workload):
    job = workload(
        """
        began = []
        def counts():
            began.append(1)
            while True: pass
        for _ in range(3): threading.Thread(target=counts, daemon=True).start()
        while len(began) < 3: time.sleep(0.01)
        step()
        """
    )
    for _ in range(3):
        threads = read_stacks(hwtop, "-p", job.pid)
        assert [python_frames(t)[-1][0] for t in threads[1:]] == ["counts"] * 3
        assert sum(t["holds_gil"] for t in threads) <= 1


RANK = """
    from concurrent.futures import ThreadPoolExecutor
    pool, barrier = ThreadPoolExecutor(5), threading.Barrier(5)
    list(pool.map(lambda _: barrier.wait(), range(5)))
    def all_reduce(): step()
    def read_shard(): step()
    (read_shard if os.environ["RANK"] == "2" else all_reduce)()
"""


@pytest.fixture
def ranks(workload):
    pids = [
        workload(RANK, env={**os.environ, "RANK": str(rank), "WORLD_SIZE": "4"}).pid
        for rank in range(4)
    ]
    for pid in pids:
        settle(pid, 6)
    return ",".join(map(str, pids))


def test_equal_stacks_are_one_entry_and_the_odd_one_is_first(hwtop, ranks):
    text = stacks_text(hwtop, "-p", ranks)
    first, odd, usual, idle = text.split("\n\n")
    assert "24 threads of 4 processes" in first
    assert odd.startswith("rank 2, main thread (") and "python read_shard (<string>:" in odd
    assert usual.startswith("ranks 0-1,3, main thread (") and "python all_reduce (" in usual
    assert usual.index("all_reduce") < usual.index("<module>")
    heading, pool = idle.splitlines()
    assert heading == "20 idle threads of pools"
    assert re.search(r"ranks 0-3, 20 threads.*_worker \(thread.py:\d+\)", pool)


def test_csv_and_a_recording(hwtop, ranks, tmp_path):
    recording = tmp_path / "stacks.hwtop"
    live = stacks_text(hwtop, "-p", ranks, "--record", recording)
    assert stacks_text(hwtop, "--replay", recording) == live
    rows = list(csv.DictReader(io.StringIO(stacks_text(hwtop, "-p", ranks, "--format", "csv"))))
    assert sorted(row["rank"] for row in rows if row["pid"] == row["tid"]) == list("0123")


def test_by_name(hwtop, waiters_built, tmp_path):
    name = f"waiter{os.getpid()}"
    program = shutil.copy(waiters_built("-O2"), tmp_path / name)
    with subprocess.Popen([program], stdin=subprocess.PIPE) as process:
        settle(process.pid, WAITERS)
        assert [t["pid"] for t in read_stacks(hwtop, "--name", name)] == [process.pid] * WAITERS


def test_in_another_pid_namespace(hwtop, sandbox, waiters_built):
    """The lock's owner is written with the id that the thread has inside."""
    sandbox.start(f"sleep 600 | {waiters_built('-O2')} spin")
    inside = os.readlink(f"/proc/{sandbox.init}/ns/pid")

    def find():
        found = subprocess.run(["pgrep", "--ns", str(sandbox.init), "-x", "waiters"], stdout=-1)
        return int(found.stdout or 0)

    pid = eventually(find)
    assert os.readlink(f"/proc/{pid}/ns/pid") == inside
    settle(pid, WAITERS, running=1)
    threads = {t["name"]: t for t in read_stacks(hwtop, "-p", pid)}
    assert threads["on_mutex"]["waits_on"] == f"a lock held by thread {pid}"
    assert threads["on_join"]["waits_on"] == f"the end of thread {pid}"


@pytest.mark.root
def test_another_users_process_gives_the_reason(hwtop, waiters):
    pid = waiters()
    threads = read_stacks(hwtop, "-p", pid, ordinary=True)
    assert len(threads) == WAITERS
    assert all(t["stack"] is None and "as root" in t["note"] for t in threads)
    assert "as root" in stacks_text(hwtop, "-p", pid, ordinary=True)


# The thread's poll has copied its array. After that, a read of the array's page never returns.
HUNG_MEMORY = """
    import fcntl, mmap, platform, struct
    libc = ctypes.CDLL(None)
    page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    page[:8] = struct.pack("ihh", os.pipe()[0], 1, 0)
    threading.Thread(target=libc.poll, args=(ctypes.c_void_p(address), 1, -1)).start()
    step()
    faults = libc.syscall({"x86_64": 323, "aarch64": 282}[platform.machine()], 0)
    if faults < 0:
        step("unsupported")
    fcntl.ioctl(faults, 0xC018AA3F, struct.pack("3Q", 0xAA, 0, 0))
    fcntl.ioctl(faults, 0xC020AA00, struct.pack("4Q", address, mmap.PAGESIZE, 1, 0))
    page.madvise(mmap.MADV_DONTNEED)
    step()
"""


@pytest.mark.root
@pytest.mark.alone
def test_one_process_that_does_not_answer_hides_no_other(hwtop, workload, waiters):
    hung = workload(HUNG_MEMORY)
    settle(hung.pid, 2)
    if hung.go() == "unsupported":
        pytest.skip("needs userfaultfd")
    healthy = waiters()
    # The leak check stops every thread at exit, and would wait for the stuck one for ever.
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    threads = read_stacks(hwtop, "-p", f"{hung.pid},{healthy}", env=env)
    stuck = [t for t in threads if t["pid"] == hung.pid]
    assert [t["wait_kind"] for t in stuck] == ["pipe", "poll"]
    assert all("do not answer" in t["note"] and t["stack"].endswith("_[k]") for t in stuck)
    assert ["outer", "on_mutex"] in [own_frames(t) for t in threads if t["pid"] == healthy]


def test_mistakes_are_named(hwtop, tmp_path):
    def error(*arguments):
        result = hwtop.run("--stacks", *arguments)
        assert result.stdout == b""
        return result.returncode, result.stderr.decode()

    hwtop.print("--record", tmp_path / "plain.hwtop")
    for arguments, status, words in [
        ([], 2, "choose them with -p"),
        (["-p", 1, "--format", "folded"], 2, "text, json or csv"),
        (["-p", 1, "--trace", "profile"], 2, "cannot be used with"),
        (["-p", 1, "--top", 3], 2, "an order of its own"),
        (["--", "true"], 2, "needs --output"),
        (["-p", 2**22 + 1], 1, "there is no process"),
        (["--name", "no-such-program"], 1, "no process matches"),
        (["--replay", tmp_path / "plain.hwtop"], 1, "the recording has no stacks"),
    ]:
        found = error(*arguments)
        assert found[0] == status and words in found[1], arguments
