"""--trace, against work with known answers."""

import contextlib
import csv
import ctypes
import json
import os
import platform
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support.engines import Engines
from support.exporter import Exporter
from support.jobs import table
from support.procfs import children
from support.program import AS_NOBODY, NOBODY, PATIENCE, eventually
from support.terminal import BACKSPACE, DOWN, END, ENTER, ESCAPE, HOME, LEFT, RIGHT, UP, YES
from support.tracing import Traced, Tracing, attachments, buckets, rows, through, total
from test_doctor import examine

pytestmark = pytest.mark.root

UNIQUE = f"traced{os.getpid()}"


@pytest.fixture
def tracing(hwtop, build, cleanup):
    tracing = Tracing(hwtop, build, cleanup)
    tracing.need()
    return tracing


def calls(samples, table="syscalls", **match):
    return total(samples, table, "calls", **{"syscall": "getppid", **match})


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: ") T " in Path(f"/proc/{process.pid}/stat").read_text())
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_calls_and_errors_are_exact_in_every_table(tracing):
    work, other = tracing.start(named=UNIQUE), tracing.start()
    tables = "traces,syscalls,thread_syscalls,syscalls_by_call,syscalls_by_name"
    stream = tracing.stream("syscalls", "-p", work.pid, "--tables", tables)

    def act():
        other.do("calls", 77)
        work.do("calls", 200_000), work.do("failures", 321), work.do("threads", 1000)

    _, samples = stream.measure(act)
    assert {(row["pid"], row["name"]) for row in rows(samples, "syscalls")} == {(work.pid, UNIQUE)}
    assert calls(samples) == calls(samples, "syscalls_by_call") == 202_000
    assert total(samples, "syscalls", "errors", syscall="getppid") == 0
    assert total(samples, "syscalls", "errors", syscall="fchdir") == 321
    threads = {row["tid"] for row in rows(samples, "thread_syscalls")}
    by_thread = sorted(calls(samples, "thread_syscalls", tid=tid) for tid in threads)
    assert by_thread == [1000, 1000, 200_000]
    assert total(samples, "syscalls_by_name", "calls") == total(samples, "traces", "events")
    for row in rows(samples, "syscalls"):
        assert row["min_microseconds"] <= row["mean_microseconds"] <= row["max_microseconds"]


def test_counts_agree_with_strace(tracing, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    program, summary = tracing.program(named=UNIQUE), tmp_path / "summary"
    script = b"calls 500\nfailures 20\nreads 30\nopens 7\n"
    run = lambda *prefix: subprocess.run([*prefix, program], input=script, capture_output=True)
    run("strace", "-c", "-U", "name,calls,errors", "-o", summary)
    lines = re.findall(r"^(\w+) +(\d+) *(\d*)$", summary.read_text(), re.MULTILINE)
    expected = {name: (int(count), int(errors or 0)) for name, count, errors in lines}
    del expected["total"], expected["execve"]  # which began under another name

    _, samples = tracing.stream("syscalls", "--name", UNIQUE).measure(run)
    figure = lambda name, column: total(samples, "syscalls", column, syscall=name)
    names = {row["syscall"] for row in rows(samples, "syscalls")}
    assert {name: (figure(name, "calls"), figure(name, "errors")) for name in names} == expected
    assert expected["getppid"] == (500, 0)


def test_histograms_of_sizes_and_of_a_sleep(tracing):
    work = tracing.start()
    traces = "size:pread64,size:pread64:2K,size:pread64:1,latency:clock_nanosleep:1ms,syscalls"
    stream = tracing.stream(traces, "-p", f"{work.pid},{tracing.start().pid}")
    (_, slept), samples = stream.measure(lambda: (work.do("reads", 10), work.do("nap", 120)))
    assert buckets(samples, "size:pread64") == {(64, 128): 10, (512, 1024): 20, (4096, 8192): 30}
    assert buckets(samples, "size:pread64:2K") == {(0, 2048): 30, (4096, 6144): 30}
    assert buckets(samples, "size:pread64:1") == {(100, 101): 10, (1000, None): 50}
    [((least, _), count)] = buckets(samples, "latency:clock_nanosleep:1ms").items()
    assert count == 1 and 120e6 <= least <= slept * 1e9
    seconds = total(samples, "syscalls", "total_seconds", syscall="clock_nanosleep")
    assert 0.12 <= seconds <= slept + 1e-6


def test_opens_and_execs_of_processes_that_have_ended(cgroups, tracing, tmp_path):
    path, odd = cgroups.make("job"), tmp_path / "a\x1b[2J b"
    stream = tracing.stream("opens,execs", "--cgroup", path)
    script = 'echo $$; : >>"$1"; true <"$2"; /bin/true "two words" $3; exec "$2"'
    arguments = [odd, tmp_path / "none", "x" * 5000]
    command = [*cgroups.entering(path), "sh", "-c", script, "sh", *arguments]
    ran, samples = stream.measure(lambda: subprocess.run(command, capture_output=True))
    pid = int(ran.stdout)

    [made] = rows(samples, "opens", file=str(odd))
    assert (made["pid"], made["name"], made["error"]) == (pid, "sh", None)
    assert made["flags"] == "w create append" and made["fd"] >= 0
    [missed] = rows(samples, "opens", file=str(tmp_path / "none"))
    assert (missed["error"], missed["fd"], missed["flags"]) == ("ENOENT", None, "r")
    [started] = rows(samples, "execs", name="true")
    assert (started["ppid"], started["file"], started["error"]) == (pid, "/bin/true", None)
    assert started["command"] == f"/bin/true two words {'x' * 5000}"[:4096] + "..."
    [failed] = rows(samples, "execs", file=str(tmp_path / "none"))
    assert (failed["pid"], failed["error"], failed["command"]) == (pid, "ENOENT", None)


def test_too_many_events_are_bounded_and_counted_as_lost(tracing):
    work = tracing.start()
    stream = tracing.stream("opens", "-p", work.pid)
    with stopped(stream.process):
        work.do("opens", 80_000)
    samples = stream.settle()
    kept, lost = len(rows(samples, "opens")), total(samples, "traces", "lost")
    assert 0 < kept < 80_000 <= kept + lost
    assert max(len(sample["opens"]) for sample in samples) <= 20_000
    assert any("lost events" in sample["missing"].get("opens", "") for sample in samples)
    stream.close()
    assert "traced events were lost" in stream.errors


def test_a_cgroup_includes_those_made_below_it_later(cgroups, tracing):
    top, outside = cgroups.make("a"), tracing.start(prefix=cgroups.entering(cgroups.make("ab")))
    stream = tracing.stream("syscalls", "--cgroup", top)
    inside = tracing.start(prefix=cgroups.entering(cgroups.make("a/b/c")))
    _, samples = stream.measure(lambda: (inside.do("calls", 1234), outside.do("calls", 99)))
    assert calls(samples, name="traced") == calls(samples, name="traced", pid=inside.pid) == 1234


def test_what_a_process_did_in_a_cgroup_counts_although_no_sample_saw_it_there(cgroups, tracing):
    traced, other = cgroups.make("traced"), cgroups.make("other")
    work = tracing.start(prefix=cgroups.entering(other))
    stream = tracing.stream("syscalls", "--cgroup", traced)

    def visit():
        with stopped(stream.process):
            cgroups.move(work.pid, traced)
            work.do("calls", 12)
            cgroups.move(work.pid, other)
            work.do("calls", 500)

    assert calls(stream.measure(visit)[1]) == 12


def test_a_user_and_a_name_must_both_match(tracing):
    works = [tracing.start(named=UNIQUE, prefix=AS_NOBODY), tracing.start(named=UNIQUE)]
    works.append(tracing.start(prefix=AS_NOBODY))
    stream = tracing.stream("size:getppid", "-u", NOBODY, "--name", UNIQUE)
    _, samples = stream.measure(lambda: [w.do("calls", 10**i) for i, w in enumerate(works, 1)])
    assert total(samples, "histograms", "count") == 10


def test_a_title_selects_its_process_live_and_in_a_replay(hwtop, tracing, cleanup, tmp_path):
    script, log = tmp_path / f"{UNIQUE}.py", tmp_path / "log"
    script.write_text(
        "import os, sys\nprint('ready', flush=True)\nfor line in sys.stdin:\n"
        "    [os.getppid() for _ in range(int(line.split()[1]))]\n    print(0, flush=True)"
    )
    other = shutil.copy(script, tmp_path / "other.py")
    works = [cleanup(Traced([sys.executable, each])) for each in (script, other)]
    stream = tracing.stream("syscalls", "--name", script.name, "--record", log)
    stream.settle()
    _, samples = stream.measure(lambda: (works[0].do("calls", 10), works[1].do("calls", 100)))
    assert calls(samples) == 10
    stream.close()
    options = ["--name", script.name, "--tables", "syscalls", "--format", "json"]
    replayed = hwtop.run("--replay", log, *options).stdout.splitlines()
    assert calls(map(json.loads, replayed)) >= 10


def test_several_users_are_followed(tracing):
    as_user = lambda uid: ["setpriv", f"--reuid={uid}", "--clear-groups", f"--regid={uid}"]
    works = [tracing.start(named=UNIQUE, prefix=as_user(uid)) for uid in (61001, 61002, 61003)]
    stream = tracing.stream("size:getppid", "-u", "61001,61004", "-u", 61003)
    _, samples = stream.measure(lambda: [w.do("calls", 10**i) for i, w in enumerate(works, 1)])
    assert total(samples, "histograms", "count") == 1010


NAMES = ["w[1]", "w1", "w2", "wé", "a,b", "a", "b2", "fifteen-letters"]


@pytest.mark.parametrize(
    "typed, expected",
    [
        (["w[1]"], {"w[1]", "w1"}),
        (["a,b"], {"a,b", "a"}),
        (["w2", "b2"], {"w2", "b2"}),
        (["fifteen-letters-and-more"], {"fifteen-letters"}),
        (["w*"], {"w[1]", "w1", "w2", "wé"}),
        (["*2,*-l*s"], {"w2", "b2", "fifteen-letters"}),
        (["w?"], {"w1", "w2", "wé"}),
        (["[!a-v][[:digit:]]"], {"w1", "w2"}),
        (["w[[.2.]]"], {"w2"}),
        ([*(f"*none{n}" for n in range(15)), "*-letters"], {"fifteen-letters"}),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_trace_follows_the_names_that_the_process_list_shows(tracing, typed, expected):
    works = {name: tracing.start(named=name) for name in NAMES}
    options = ["-p", ",".join(str(work.pid) for work in works.values())]
    options += ["--tables", "traces,processes,histograms", *(f"--name={name}" for name in typed)]
    stream = tracing.stream("size:getppid", *options, env={"LC_ALL": "C.UTF-8"})
    # Nothing but the kernel filters a histogram. Each process adds its own bit to the count.
    _, samples = stream.measure(lambda: [works[n].do("calls", 1 << i) for i, n in enumerate(NAMES)])
    count = total(samples, "histograms", "count")
    assert {name for i, name in enumerate(NAMES) if count >> i & 1} == expected
    assert {row["name"] for row in samples[-1]["processes"]} == expected


def test_every_kind_follows_a_glob_into_a_process_that_no_sample_saw(tracing):
    program, glob = tracing.program(named=UNIQUE), f"*[a-d]{os.getpid()}"
    stream = tracing.stream("syscalls,opens,execs,offcpu,profile", "--name", glob, "-u", "0,1")
    run = lambda: subprocess.run([program], input=b"calls 500\nnap 2\n", capture_output=True)
    _, samples = stream.measure(run)
    assert calls(samples) == 500 and [row["name"] for row in rows(samples, "execs")] == [UNIQUE]
    for name in "syscalls", "opens", "offcpu":
        assert {row["name"] for row in rows(samples, name)} == {UNIQUE}


def test_pids_are_those_of_hwtops_own_namespace(sandbox, tracing):
    outside = tracing.start()
    inside = tracing.start(prefix=[*sandbox.prefix, "unshare", "--pid", "--fork"])
    pid = int(sandbox.sh("pgrep -x traced"))
    stream = tracing.stream("syscalls,profile", prefix=sandbox.prefix)
    _, samples = stream.measure(lambda: (inside.do("calls", 555), outside.do("calls", 99)))
    assert calls(samples) == calls(samples, pid=pid) == 555
    samples = stream.gather(lambda: inside.do("split", 100), lambda got: through(got, "main;split"))
    assert {row["pid"] for row in rows(samples, "profile", name="traced")} == {pid}


def check_split(stream, action):
    def is_seventy_to_thirty(samples):
        seventy, thirty = (through(samples, f"main;split;{f};burn") for f in ("seventy", "thirty"))
        return seventy + thirty >= 60 and abs(seventy / (seventy + thirty) - 0.7) < 0.07

    samples = stream.gather(action, is_seventy_to_thirty)
    function = lambda name, column: total(samples, "profile_functions", column, function=name)
    assert function("seventy", "total_samples") == through(samples, "seventy")
    assert function("churn", "self_samples") > function("seventy", "self_samples")
    assert through(samples, "_start") > through(samples, "main;split") / 2
    return samples


@pytest.mark.parametrize("name", ["traced", "traced-framed"])
def test_a_profile_gives_two_functions_their_known_shares(tracing, name):
    work = tracing.start(name)
    stream = tracing.stream("profile", "-p", work.pid)
    check_split(stream, lambda: work.do("split", 700))
    # Past the part of the stack that is copied, only frame pointers lead on.
    outer = "main;deep;burn" if name == "traced-framed" else "[truncated];deep;burn"
    stream.gather(lambda: work.do("deep", 100), lambda samples: through(samples, outer))


def test_an_ordinary_user_profiles_a_program_that_only_its_container_has(tracing):
    tracing.need("profile", ordinary=True)
    script = 'mount -t tmpfs t /mnt; cp "$1" /mnt/boxed; shift; exec "$@" /mnt/boxed'
    container = ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script, "sh"]
    work = tracing.cleanup(Traced([*container, tracing.program(), *AS_NOBODY]))
    [pid] = children(work.pid)
    stream = tracing.stream("profile", "-p", pid, ordinary=True)
    samples = check_split(stream, lambda: work.do("split", 700))
    assert {(row["pid"], row["name"]) for row in rows(samples, "profile")} == {(pid, "boxed")}


def test_a_real_container_is_traced_by_its_name(cgroups, sandbox, project, tracing):
    program = tracing.program()
    engines = Engines(sandbox, cgroups, project / "build/packages/unpacked")
    libraries = f"$(ldd {program} | grep -o '/[^ ]*')"
    engines.sh(f"cd /run/t/rootfs; cp {program} boxed; cp -L --parents {libraries} .")
    engines.runc("job", "job", "yes split 100 | /boxed")
    pid = int(eventually(lambda: sandbox.sh("pgrep -x boxed || true")))
    stream = tracing.stream("profile,syscalls", "--container", "job", prefix=sandbox.prefix)
    samples = check_split(stream, lambda: None)
    assert {row["pid"] for row in rows(samples, "profile", name="boxed")} == {pid}
    assert {"boxed"} <= {row["name"] for row in rows(samples, "syscalls")} <= {"boxed", "yes", "sh"}


def test_code_compiled_at_run_time_is_named_by_its_map(tracing, workload):
    loops = {"x86_64": b"\xeb\xfe", "aarch64": b"\x00\x00\x00\x14"}
    work = workload(
        f"""
        import mmap
        code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, prot=7)
        code.write({loops[platform.machine()]!r})
        address = ctypes.addressof(ctypes.c_char.from_buffer(code))
        with open("/tmp/perf-%d.map" % os.getpid(), "w") as file:
            print("%x 10 stale" % address, "%x 10 JS:spin a;b" % address, sep="\\n", file=file)
        step()
        ctypes.CFUNCTYPE(None)(address)()
        """,
        prefix=["unshare", "--mount", "--pid", "--fork", "sh", "-ec"]
        + ['mount -t tmpfs t /tmp; exec "$@"', "sh"],
    )
    [pid] = children(work.pid)
    stream = tracing.stream("profile", "-p", pid)
    work.tell()
    stream.until(lambda sample: through([sample], "JS:spin a:b"))


@pytest.mark.alone
def test_blocked_time_goes_to_the_stack_that_waited(tracing):
    work = tracing.start()
    stream = tracing.stream("offcpu", "-p", work.pid)

    # On a busy machine a wake-up can be late, or the thread be preempted on its way to sleep.
    def round_as_asked():
        _, samples = stream.measure(lambda: work.do("naps", 30))
        figures = [
            through(samples, f"main;naps;{frame};nap", "offcpu", column)
            for frame in ("long_nap", "short_nap")
            for column in ("waits", "blocked_seconds")
        ]
        return figures == pytest.approx([2, 0.18, 2, 0.06], abs=0.025) and samples

    samples = eventually(round_as_asked)
    assert sum(buckets(samples, "offcpu", subject="wait for a CPU").values()) >= 4
    assert through(samples, "schedule_[k]", "offcpu", "waits") >= 4


def test_disk_latency_counts_each_request(tracing, tmp_path):
    image = tmp_path / "image"
    image.write_bytes(bytes(1 << 20))
    made = subprocess.run(["losetup", "--find", "--show", image], capture_output=True, text=True)
    if made.returncode:
        pytest.skip("needs a loop device")
    device = made.stdout.strip()
    try:
        stream = tracing.stream("disk", "--record", tmp_path / "log")
        write = ["dd", "if=/dev/zero", f"of={device}", "bs=4K", "count=37", "oflag=direct"]
        _, samples = stream.measure(lambda: subprocess.run(write, capture_output=True, check=True))
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)
    writes = lambda samples: buckets(samples, "disk", subject=f"{Path(device).name} write")
    assert sum(writes(samples).values()) == 37

    stream.close()  # a filter does not apply to this trace in a replay either
    options = "--replay", tmp_path / "log", "--trace", "disk", "--format", "json"
    printed = lambda *more: tracing.hwtop.run(*options, *more).stdout.splitlines()
    replay = lambda *more: list(map(json.loads, printed(*more)))
    assert writes(replay("-p", 1)) == writes(replay()) != {}


def test_pthread_calls_by_thread_with_a_warning(tracing):
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("needs uprobes")
    work, other = tracing.start(), tracing.start()
    stream = tracing.stream("pthread", "-p", work.pid)
    # The probes are attached in a later sample if the library is slow to read.
    stream.gather(lambda: work.do("locks", 1), lambda samples: rows(samples, "pthread"))
    _, samples = stream.measure(lambda: (work.do("threads", 500), other.do("locks", 9)))
    count = lambda name, **match: total(samples, "pthread", "calls", function=name, **match)
    threads = {row["tid"] for row in rows(samples, "pthread")} - {work.pid}
    assert [count("pthread_mutex_lock", tid=tid) for tid in threads] == [500, 500]
    assert [count("pthread_mutex_unlock", tid=tid) for tid in threads] == [500, 500]
    assert count("pthread_create") == count("pthread_join", tid=work.pid) == 2

    work.begin("again", 0)  # the probes go with the process into its next program
    assert work.process.stdout.readline() == "ready\n"
    _, samples = stream.measure(lambda: work.do("locks", 700))
    assert 700 <= count("pthread_mutex_lock") < 720
    stream.close()
    assert "latency:futex" in stream.errors


def test_a_kernel_function_is_traced_or_the_cause_is_given(tracing, hwtop):
    result = hwtop.run("-b", "-n", 1, "-d", 0.05, "--trace", "function:vfs_read")
    if result.returncode:
        assert (result.returncode, result.stdout) == (1, b"")
        assert re.search(r"refuses .*fentry.*kprobe.*; (use|try) ", result.stderr.decode())
    else:
        assert b"FUNCTION" in result.stdout


def test_a_recording_replays_the_same_in_every_format(tracing, hwtop, tmp_path):
    work, log = tracing.start(named=UNIQUE), tmp_path / "log"
    traces = "syscalls,profile,size:pread64"
    stream = tracing.stream(traces, "--name", UNIQUE, "--record", log)
    act = lambda: (work.do("reads", 10), work.do("split", 100))
    samples = stream.gather(act, lambda samples: through(samples, "main;split;seventy"))
    stream.close()
    work.close()

    def replay(*options):
        result = hwtop.run("--replay", log, *options)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode()

    again = list(map(json.loads, replay("--trace", traces, "--format", "json").splitlines()))
    assert again[1 : len(samples) + 1] == samples
    folded = [line.rsplit(" ", 1) for line in replay("--format", "folded").splitlines()]
    assert sum(int(count) for _, count in folded) == total(again, "profile", "samples")
    assert all(stack.startswith(f"{UNIQUE};") for stack, _ in folded)
    table = list(csv.DictReader(replay("--trace", "syscalls", "--format", "csv").splitlines()))
    assert sum(int(row["calls"]) for row in table) == total(again, "syscalls", "calls")
    assert re.search(r"pread64 +4K - 8K +\d+ +[\d.]+ #+\n", replay("--trace", traces, "-b"))

    screen = hwtop.screen("--replay", log, "--trace", "profile")
    screen.wait("REPLAY")
    screen.send("\x1bOF")
    screen.wait(r"On a CPU \d+ sample")


def program_exists(program_id):
    numbers = {"x86_64": 321, "aarch64": 280}
    get_fd_by_id, attributes = 13, ctypes.create_string_buffer(struct.pack("I", program_id), 16)
    fd = ctypes.CDLL(None).syscall(numbers[platform.machine()], get_fd_by_id, attributes, 16)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def test_no_bpf_program_stays_loaded_after_a_crash(tracing):
    stream = tracing.stream("syscalls,profile,execs", "-p", tracing.start().pid)
    programs, _ = attachments(stream.process.pid)
    assert programs and all(map(program_exists, programs))
    stream.process.kill()
    stream.process.communicate()
    eventually(lambda: not any(map(program_exists, programs)))


def test_one_key_traces_a_process_and_leaving_detaches(tracing, hwtop):
    work = tracing.start(named=UNIQUE)
    screen = hwtop.screen("--name", UNIQUE, size=(80, 24))
    is_detached = lambda: attachments(screen.process.pid)[0] == set()
    screen.wait(r"1 ?\w+ .* 9 ?CPUs +0 ?Trace")
    screen.send("0")
    screen.wait("Nothing is attached")
    assert is_detached()

    def shows(pattern, verb, count):
        screen.wait_until(lambda: work.do(verb, count) and re.search(pattern, screen.text))

    screen.send("2")
    screen.wait(rf"{work.pid} root")
    screen.send("x", YES)
    screen.wait(rf"{work.pid} \({UNIQUE}\) +total of")
    shows(r"getppid +\d", "calls", 100)
    screen.send("\\getppid", ENTER, ENTER, YES)
    shows(r"latency:getppid .*\d[nu]s - ", "calls", 100)
    assert "not traced" not in screen.text

    screen.click(" flame ")
    screen.wait("On a CPU")
    screen.send("/", "seventy", ENTER)
    shows(r"seventy: [1-9]\d", "split", 200)
    screen.send("/", "thirty", ENTER)
    shows(r"thirty: [1-9]\d", "split", 200)
    screen.send("/", "seventy", ENTER)
    screen.wait(">seventy")
    screen.send(RIGHT, ENTER)
    screen.wait("zoom: thirty")
    screen.send(DOWN)
    screen.wait(r"samples? +split ")
    for size in (1, 1), (30, 7), (200, 60):
        screen.resize(*size)
        screen.process.send_signal(signal.SIGWINCH)
        screen.pump()
    screen.wait(r"^╭ On a CPU.{120,}zoom: thirty")
    screen.send(ESCAPE)
    screen.wait_gone("zoom: ")
    screen.send("2")
    screen.wait_until(is_detached)


def test_the_screen_traces_a_cgroup_and_explains_a_wrong_name(cgroups, tracing, hwtop):
    start_in = lambda name: tracing.start(prefix=cgroups.entering(cgroups.make(name)))
    inside, outside = start_in("box"), start_in("out")
    screen = hwtop.screen("--cgroup", cgroups.top)
    screen.wait("COMMAND")
    screen.send("3")
    screen.wait("╭ Cgroups 3 ")
    screen.send("\\", os.path.basename(cgroups.top) + "/box", ENTER)
    screen.wait(r"╭ Cgroups 1 ")
    screen.send("x", YES)
    act = lambda: outside.do("calls", 5) and inside.do("calls", 5)
    screen.wait_until(lambda: act() and re.search(rf"{inside.pid} +traced +getppid", screen.text))
    assert not re.search(rf"\b{outside.pid} +traced", screen.text)
    screen.send("x", DOWN, ENTER, "raed", ENTER)
    screen.wait_message("no system call 'raed'; did you mean 'read'")


def test_random_keys_do_not_crash_the_trace_tab(tracing, hwtop):
    work, choose = tracing.start(), random.Random(9).choice
    traces = "syscalls,profile,offcpu,opens,size:pread64"
    screen = hwtop.screen("--trace", traces, "-p", work.pid, "--ascii", size=(80, 24))
    screen.wait_until(lambda: work.do("split", 50) and "churn" in screen.text)
    keys = [*"fffvaz<>IPM[]l tHp-C0", UP, DOWN, LEFT, RIGHT, HOME, END, ENTER, BACKSPACE]
    for _ in range(10):
        work.do("reads", 5), work.do("naps", 1)
        screen.send("".join(choose(keys) for _ in range(40)) + BACKSPACE * 3 + "0")
    screen.send("?")
    screen.wait("Help")


def test_an_ordinary_user_is_told_the_cause_and_the_fix(tracing, hwtop):
    result = hwtop.run("-b", "--trace", "syscalls", ordinary=True)
    assert result.returncode == 1 and b"needs root; use sudo" in result.stderr
    screen = hwtop.screen(ordinary=True)
    screen.wait("COMMAND")
    screen.send("0", "x", DOWN, ENTER)
    screen.wait_message("syscalls: tracing with BPF needs root; use sudo")


def in_mount_namespace(script):
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-sys_admin,-bpf,-perfmon"]
IN_A_CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc"]
LOCKED_DOWN = """mount -t tmpfs t /sys/kernel; mkdir /sys/kernel/security
    echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown"""
WITHOUT_LIBBPF = """for file in $(/sbin/ldconfig -p | awk '$1 == "libbpf.so.1" {print $NF}')
    do mount --bind /dev/null $file; done"""


@pytest.mark.parametrize(
    "prefix, cause, fix",
    [
        (WITHOUT_CAPABILITIES, "lacks the capabilities", None),
        (
            IN_A_CONTAINER + WITHOUT_CAPABILITIES,
            "lacks the capabilities",
            "docker run --cap-add=BPF --cap-add=PERFMON ...",
        ),
        (["unshare", "--user", "--map-root-user"], "inside a user namespace", None),
        (in_mount_namespace(LOCKED_DOWN), "lockdown=integrity", None),
        (in_mount_namespace("mount -t tmpfs t /sys/kernel/btf"), "CONFIG_DEBUG_INFO_BTF", None),
        (
            in_mount_namespace("mount -t tmpfs t /sys"),
            "not mounted",
            "sudo mount -t sysfs sysfs /sys",
        ),
        (in_mount_namespace(WITHOUT_LIBBPF), "libbpf.so.1", "sudo apt-get install libbpf1"),
    ],
    ids=["service", "container", "user namespace", "lockdown", "BTF", "sysfs", "libbpf"],
)
def test_the_doctor_gives_root_the_cause_and_its_fix(tracing, hwtop, prefix, cause, fix):
    bpf = examine(hwtop, prefix=prefix)["BPF"]
    assert (bpf["status"], bpf["fix"]) == ("not", fix) and cause in bpf["cause"]
    refused = hwtop.run("-b", "--trace", "syscalls", prefix=prefix)
    assert refused.returncode == 1 and bpf["cause"] in refused.stderr.decode()


def test_the_doctors_fix_suits_who_asks(tracing, hwtop, machine):
    assert examine(hwtop)["BPF"]["status"] == "works"
    assert examine(hwtop, ordinary=True)["BPF"]["fix"] == f"sudo {hwtop.binary}"
    bpf = examine(hwtop, "--sysroot", machine.root)["BPF"]
    assert (bpf["status"], bpf["fix"]) == ("not", None) and "--sysroot" in bpf["cause"]


def test_a_process_that_cannot_be_sampled_is_the_reason_for_an_empty_profile(tracing):
    tracing.need("profile", ordinary=True)
    work = tracing.start()
    sample = tracing.stream("profile", "-p", work.pid, ordinary=True).next()
    assert sample["profile"] == []
    assert f"cannot sample {work.pid} (traced): needs root" in sample["missing"]["profile"]


def test_two_capabilities_are_enough(tracing):
    work, capabilities = tracing.start(), "+bpf,+perfmon"
    prefix = [*AS_NOBODY, f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    environment = {"XDG_CONFIG_HOME": "/nonexistent"}
    stream = tracing.stream("syscalls", "-p", work.pid, prefix=prefix, env=environment)
    assert calls(stream.measure(lambda: work.do("calls", 42))[1]) == 42


def test_a_kernel_without_btf_is_named_as_the_cause(tracing, hwtop):
    hide = in_mount_namespace("mount -t tmpfs t /sys/kernel/btf")
    result = hwtop.run("-b", "--trace", "opens", prefix=hide)
    assert result.returncode == 1 and b"CONFIG_DEBUG_INFO_BTF" in result.stderr
    work = tracing.start()
    stream = tracing.stream("profile", "-p", work.pid, prefix=hide)
    stream.gather(lambda: work.do("split", 100), lambda samples: through(samples, "main;split"))


def test_a_commands_report_has_its_traces_live_and_replayed(tracing, hwtop, tmp_path):
    def trace_job():
        shutil.rmtree(tmp_path / "live", ignore_errors=True)
        (tmp_path / "job.hwtop").unlink(missing_ok=True)
        result = hwtop.run(
            *("--trace", "syscalls,pthread,profile", "--record", tmp_path / "job.hwtop"),
            *("--report", tmp_path / "live", "--", tracing.program()),
            input=b"calls 500\nlocks 300\nsplit 400\n",
        )
        assert result.returncode == 0, result.stderr
        return all(row["lost"] == "0" for row in table(tmp_path / "live", "traces"))

    eventually(trace_job, 2 * PATIENCE)
    replay = hwtop.run("--replay", tmp_path / "job.hwtop", "--report", tmp_path / "replayed")
    assert replay.returncode == 0, replay.stderr
    for folder in tmp_path / "live", tmp_path / "replayed":
        counts = {row["Name"]: int(row["Count"]) for row in table(folder, "os_runtime_statistic")}
        assert counts["getppid"] == 500
        assert counts["pthread_mutex_lock"] == pytest.approx(300, abs=5)  # libc locks too
        assert not table(folder, "syscalls")[0]["time"].startswith("1970")
        assert "hwtop-job" not in {row["name"] for row in table(folder, "syscalls")}
        (stacks,) = folder.glob("profile_*.folded")
        assert "main;split;seventy" in stacks.read_text()
        assert re.search("On a CPU.*class=.flame.*seventy", (folder / "report.html").read_text(), re.DOTALL)


def test_tables_sort_and_top_apply_to_a_commands_totals(tracing, hwtop):
    choice = "--tables", "syscalls_by_call", "--sort", "errors", "--top", 1
    job = "--", tracing.program()
    result = hwtop.run("--trace", "syscalls", *choice, *job, input=b"failures 500\ncalls 9000\n")
    assert b"fchdir" in result.stderr and b"getppid" not in result.stderr


def test_a_signal_takes_a_last_sample_and_a_recording_prints_notes(tracing, hwtop, tmp_path):
    work, log = tracing.start(), tmp_path / "log"
    options = "--trace", "syscalls,pthread", "-p", work.pid, "-d", 600, "--record", log
    command, env = hwtop.launch(options)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        try:
            eventually(lambda: attachments(run.pid)[0])
        finally:
            run.terminate()
        assert b"each pthread call takes" in run.communicate(timeout=PATIENCE)[1]
    (trace,) = hwtop.sample("--replay", log, "--trace", "syscalls")["traces"]
    assert trace["running"] and trace["traced_seconds"] > 0


def test_a_replay_narrows_what_was_traced_or_says_that_it_cannot(tracing, hwtop, tmp_path):
    ours, theirs = tracing.start(), tracing.start(named=UNIQUE, prefix=AS_NOBODY)
    traces, log = "syscalls,profile,size:getppid,latency:getppid", tmp_path / "log"
    stream = tracing.stream(traces, "-p", f"{ours.pid},{theirs.pid}", "--record", log)
    stream.gather(
        lambda: (ours.do("split", 100), ours.do("calls", 700), theirs.do("calls", 70)),
        lambda samples: through(samples, "split") and calls(samples, pid=theirs.pid),
    )
    stream.close()

    def replay(*options):
        result = hwtop.run("--replay", log, "--format", "json", *options)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    tables = "--tables", "syscalls,syscalls_by_call,profile_functions,histograms"
    expected = calls(replay(*tables), pid=theirs.pid)
    for choice in ("--name", UNIQUE), ("-p", theirs.pid), ("-u", NOBODY):
        samples = replay(*tables, *choice)
        assert calls(samples) == calls(samples, "syscalls_by_call") == expected
        assert "split" not in {row["function"] for row in rows(samples, "profile_functions")}
        assert not rows(samples, "histograms")
        assert any("cannot be split" in str(sample["missing"]) for sample in samples)
    assert through(replay("--trace", "profile", "-p", ours.pid), "split")
    chosen = rows(replay("--trace", "size:getppid"), "histograms")
    assert {row["trace"] for row in chosen} == {"size:getppid"}
    absent = hwtop.run("--replay", log, "--trace", "latency:write")
    assert absent.returncode == 1 and b"latency:write was not recorded" in absent.stderr


def test_what_is_traced_is_served(tracing, hwtop, cleanup):
    work = tracing.start()
    exporter = cleanup(Exporter(hwtop, "--trace", "syscalls", "-p", work.pid))
    up = {labels["source"] for labels, _ in exporter.metrics().all("hwtop_source_up")}
    assert "syscalls" in up and "opens" not in up
    eventually(lambda: work.do("calls", 5) and exporter.json("/sample")["syscalls"])


def test_wrong_usage_names_the_fault(tracing, hwtop):
    for options, message in {
        "--trace syscals": "did you mean 'syscalls'",
        "--trace latency": "as in latency:read",
        "--trace latency:raed": "did you mean 'read'",
        "--trace latency:read:100": "not a step such as 500ns",
        "--trace size:read:0": "not a step such as 512",
        "--trace opens:etc": "takes nothing after a colon",
        "--trace function:vfs_raed": "did you mean 'vfs_read'",
        "--trace offcpu,offcpu:1ms": "cannot both run",
        "--trace pthread": "use -p",
        "--trace ,": "no kind of trace",
        "--trace syscalls,opens --format csv": "choose among syscalls,opens",
        "--format folded": "needs --trace profile",
        "--trace profile --format folded --tables processes": "profile or offcpu",
    }.items():
        result = hwtop.run("-n", 1, *options.split())
        assert (result.returncode, result.stdout) == (2, b""), options
        assert message in result.stderr.decode(), options


def test_list_traces_filters_by_its_pattern(tracing, hwtop):
    names = lambda *pattern: re.findall(rb"(?m)^\S+", hwtop.run("--list-traces", *pattern).stdout)
    assert {b"syscalls", b"size:CALL", b"latency:futex"} <= set(names())
    assert b"latency:pread64" in names("p*64") and b"latency:read" not in names("p*64")
    assert hwtop.run("--list-traces", "no such thing").returncode == 1
