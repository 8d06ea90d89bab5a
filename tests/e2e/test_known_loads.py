"""Figures against real processes whose use is known."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from pytest import approx

from support.program import NOBODY, amount, eventually, row

MIB = 1 << 20
ONLY_PROCESSES = ("--tables", "processes")


def test_a_spinner_uses_one_cpu(hwtop, workload):
    spinner = workload("step()\nburn(600)")
    spinner.tell()
    stream = hwtop.stream("-d", 1, "-p", spinner.pid)
    run_time = lambda: int(Path(f"/proc/{spinner.pid}/schedstat").read_text().split()[0]) / 1e9
    began, had_run = time.monotonic(), run_time()
    sample = stream.next()
    truth = 100 * (run_time() - had_run) / (time.monotonic() - began)

    process = row(sample, "processes", pid=spinner.pid)
    assert process["state"] == "R"
    assert process["cpu_percent"] == approx(truth, abs=5)
    assert process["cpu_percent"] + process["cpu_wait_percent"] == approx(100, abs=15)
    assert sample["system"]["cpu_percent"] * sample["system"]["cpu_count"] > truth - 10
    assert sum(cpu["busy_percent"] for cpu in sample["cpus"]) > truth - 10


def test_a_sleeper_is_seen_in_the_interval_in_which_it_wakes(hwtop, workload):
    sleeper = workload("step()\nburn(0.1)")
    stream = hwtop.stream(*ONLY_PROCESSES)
    assert amount(stream.take(2), "processes", "cpu_percent", pid=sleeper.pid) == 0
    sleeper.go()
    assert amount(stream.settle(), "processes", "cpu_percent", pid=sleeper.pid) == approx(10, abs=2)


def test_waiting_for_a_cpu_is_summed_over_threads(hwtop, workload):
    crowded = workload(
        """
        import hashlib
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        for _ in range(3):
            threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha1", b"", b"", 10**9)).start()
    """
    )
    sample = hwtop.sample("-d", 1, "-p", crowded.pid, "--tables", "processes,threads")
    process = sample["processes"][0]
    assert process["threads"] == len(sample["threads"]) == 4
    assert process["cpu_percent"] + process["cpu_wait_percent"] == approx(300, abs=25)
    assert process["cpu_wait_percent"] > 180
    for column in ("cpu_percent", "cpu_wait_percent"):
        assert sum(thread[column] for thread in sample["threads"]) == approx(
            process[column], abs=15
        )


def test_a_thread_that_starts_waiting_among_sleepers_is_counted(hwtop, workload):
    """One thread ticks along, so the others are skipped; then two of those fight over a CPU."""
    process = workload(
        """
        import hashlib
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        go = threading.Event()
        def tick():
            while True:
                time.sleep(0.05)
        def later():
            go.wait()
            hashlib.pbkdf2_hmac("sha1", b"", b"", 10**9)
        for target in [tick, later, later] + [threading.Event().wait] * 8:
            threading.Thread(target=target).start()
        step()
        go.set()
    """
    )
    stream = hwtop.stream("-p", process.pid, *ONLY_PROCESSES)
    assert stream.take(3)[-1]["processes"][0]["cpu_wait_percent"] < 20
    process.go()
    assert stream.settle()[-1]["processes"][0]["cpu_wait_percent"] > 80


def test_an_allocation_shows_as_rss_and_faults(hwtop, workload):
    grower = workload(
        """
        import mmap
        step()
        memory = mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory[::mmap.PAGESIZE] = b"x" * ((200 << 20) // mmap.PAGESIZE)
    """
    )
    stream = hwtop.stream("-p", grower.pid, "--tables", "processes,process_details")
    grower.go()
    samples = stream.settle()
    before, after = stream.first["processes"][0], samples[-1]["processes"][0]
    assert after["rss_bytes"] - before["rss_bytes"] == approx(200 * MIB, abs=3 * MIB)
    assert after["virtual_bytes"] - before["virtual_bytes"] == approx(200 * MIB, abs=3 * MIB)
    pages = 200 * MIB / os.sysconf("SC_PAGESIZE")
    assert amount(samples, "processes", "minor_faults_per_second") == approx(pages, rel=0.1)
    stream.until(lambda sample: sample["process_details"][0]["pss_bytes"] > 200 * MIB)


def test_a_known_write_and_read_have_that_size(hwtop, workload, on_disk):
    worker = workload(
        f"""
        step()
        write("{on_disk}/data", 30 << 20)
        with open("{on_disk}/data", "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            file.read()
    """
    )
    stream = hwtop.stream("-p", worker.pid, *ONLY_PROCESSES)
    worker.go()
    samples = stream.settle()
    assert amount(samples, "processes", "write_bytes_per_second") == approx(30 * MIB, rel=0.1)
    assert amount(samples, "processes", "read_bytes_per_second") == approx(30 * MIB, rel=0.1)


def test_a_reaped_childs_io_is_not_the_parents(hwtop, workload, on_disk):
    parent = workload(
        f"""
        if not os.fork():
            step()
            write("{on_disk}/seen", 40 << 20)
            step()
            os._exit(0)
        os.wait()
        write("{on_disk}/own", 2 << 20)
        step()
        if not os.fork():
            write("{on_disk}/unseen", 1 << 20)
            os._exit(0)
        os.wait()
    """
    )
    stream = hwtop.stream("-p", parent.pid, *ONLY_PROCESSES)
    samples = []
    for _ in range(3):
        parent.go()
        samples += stream.settle()
    assert amount(samples, "processes", "write_bytes_per_second") == approx(2 * MIB, rel=0.2)
    assert amount(samples, "processes", "exited_children_write_bytes_per_second") < 1.3 * MIB


def test_a_short_lived_threads_io_is_the_processs_own(hwtop, workload, on_disk):
    process = workload(
        f"""
        step()
        thread = threading.Thread(target=write, args=("{on_disk}/data", 4 << 20))
        thread.start()
        thread.join()
    """
    )
    stream = hwtop.stream("-p", process.pid, *ONLY_PROCESSES)
    process.go()
    assert amount(stream.settle(), "processes", "write_bytes_per_second") == approx(
        4 * MIB, rel=0.1
    )


def test_a_build_of_short_processes_shows_under_its_parent(hwtop, workload):
    build = workload(
        """
        step()
        for _ in range(60):
            if not os.fork():
                burn(0.015)
                os._exit(0)
            os.wait()
        step(sum(os.times()[2:4]))
    """
    )
    stream = hwtop.stream(*ONLY_PROCESSES, ordinary=True)  # with no exit records
    truth = 100 * float(build.go())
    samples = stream.settle()
    exited = amount(samples, "processes", "exited_children_cpu_percent", pid=build.pid)
    alive = sum(
        process["cpu_percent"] * sample["interval_seconds"]
        for sample in samples
        for process in sample["processes"]
        if process["ppid"] == build.pid
    )
    assert exited > 0.75 * truth
    assert exited + alive == approx(truth, rel=0.1)

    def ranks_above_its_own_use(sample):
        ours = row(sample, "processes", pid=build.pid)
        above = sample["processes"][: sample["processes"].index(ours)]
        usage = lambda p: (p["cpu_percent"] or 0) + (p["exited_children_cpu_percent"] or 0)
        return usage(ours) > 2 * ours["cpu_percent"] and all(usage(p) >= usage(ours) for p in above)

    assert any(map(ranks_above_its_own_use, samples))


@pytest.mark.parametrize("orphaned", [False, True])
def test_a_long_lived_child_makes_no_burst_when_it_exits(hwtop, workload, orphaned):
    parent = workload(
        f"""
        ctypes.CDLL(None).prctl(36, 1)  # adopt orphans
        if not os.fork():
            if {orphaned} and os.fork():
                time.sleep(600)
            burn(0.6)
            step()
            if {orphaned}:
                os.kill(os.getppid(), 9)
            os._exit(0)
        for _ in range(1 + {orphaned}):
            os.wait()
    """
    )
    stream = hwtop.stream("-p", parent.pid, *ONLY_PROCESSES)
    parent.go()
    assert amount(stream.settle(), "processes", "exited_children_cpu_percent") < 5


def test_a_process_agrees_with_ps(hwtop, workload):
    process = workload("os.nice(7)\nburn(0.2)")
    ours = hwtop.sample("-p", process.pid)["processes"][0]
    columns = "ppid,uid,ni,nlwp,rss,vsz,etimes,user:32,s,comm"
    theirs = subprocess.check_output(
        ["ps", "-o", columns, "-hp", str(process.pid)], text=True
    ).split()
    ppid, uid, nice, threads, rss, virtual, age = map(int, theirs[:7])
    assert [ours[name] for name in ("ppid", "uid", "nice", "threads")] == [ppid, uid, nice, threads]
    assert [ours["user"], ours["state"], ours["name"]] == theirs[7:]
    assert ours["rss_bytes"] == approx(rss * 1024, rel=0.1)
    assert ours["virtual_bytes"] == virtual * 1024
    assert ours["age_seconds"] == approx(age, abs=2)
    assert ours["cpu_time_seconds"] == approx(time.clock_gettime(~process.pid << 3 | 2), abs=1e-4)


def test_memory_agrees_with_free(hwtop):
    def agrees():
        """Other programs can take or free much memory between the two readings."""
        ours = hwtop.sample("--tables", "system")["system"]
        theirs = subprocess.check_output(["free", "-b"], text=True).splitlines()[1].split()
        parts = ("memory_used_bytes", "memory_cache_bytes", "memory_free_bytes")
        assert sum(ours[part] for part in parts) == ours["memory_total_bytes"]
        figures = ours["memory_total_bytes"], ours["memory_available_bytes"]
        return figures == (int(theirs[1]), approx(int(theirs[6]), rel=0.02))

    eventually(agrees)


def test_details_files_and_limits(hwtop, workload, tmp_path):
    process = workload(
        f"""
        import resource
        os.chdir("{tmp_path}")
        resource.setrlimit(resource.RLIMIT_NOFILE, (123, 456))
        file = open("log", "w")
        server = socket.create_server(("127.0.0.1", 0))
        step(server.getsockname()[1])
    """
    )
    sample = hwtop.sample("-p", process.pid, "--tables", "process_details,open_files,limits")
    details = sample["process_details"][0]
    assert details["working_directory"] == str(tmp_path)
    assert details["executable"] == os.readlink(f"/proc/{process.pid}/exe")
    assert "pipe" in details["wait_channel"]
    assert row(sample, "open_files", target=f"{tmp_path}/log")["mode"] == "w"
    listener = row(sample, "open_files", type="tcp")
    assert (listener["target"], listener["state"]) == (f"127.0.0.1:{process.said}", "listen")
    limit = row(sample, "limits", name="open files")
    assert (limit["soft"], limit["hard"], limit["unit"]) == (123, 456, "files")


@pytest.mark.root
def test_an_ordinary_user_gets_what_is_allowed_and_reasons_for_the_rest(hwtop, workload):
    roots, own = workload(""), workload("", user=NOBODY, group=NOBODY, cwd="/")
    tables = "processes,process_details,open_files"
    sample = hwtop.sample("-p", f"{roots.pid},{own.pid}", "--tables", tables, ordinary=True)
    other, mine = (row(sample, "processes", pid=process.pid) for process in (roots, own))
    assert other["rss_bytes"] > 0 and other["cpu_percent"] == 0 and other["cpu_wait_percent"] == 0
    for column in ("read_bytes_per_second", "receive_bytes_per_second"):
        assert other[column] is None and mine[column] == 0
        assert "needs root" in sample["missing"][f"processes.{column}"]
    assert row(sample, "process_details", pid=roots.pid)["pss_bytes"] is None
    for key in ("process_details.pss_bytes", "process_details.working_directory", "open_files"):
        assert "needs root" in sample["missing"][key]


@pytest.mark.root
def test_a_connection_opened_from_outside_an_idle_namespace_is_found(hwtop, workload):
    idle = workload("os.system('ip link set lo up')", prefix=["unshare", "--net"])
    proxy = workload(
        f"""
        def talk():
            assert ctypes.CDLL(None).setns(os.open("/proc/{idle.pid}/ns/net", os.O_RDONLY), 0) == 0
            server = socket.create_server(("127.0.47.1", 4701))
            near, far = socket.create_connection(server.getsockname()), server.accept()[0]
            while near.send(b"x" * 1000) and far.recv(1000):
                time.sleep(0.01)
        step()
        threading.Thread(target=talk).start()
        """
    )
    stream = hwtop.stream("-d", 0.05, "--tables", "connections")
    stream.take(3)
    proxy.go()
    ours = lambda sample: row(sample, "connections", remote="127.0.47.1:4701")
    sample = stream.until(lambda sample: ours(sample) and ours(sample)["transmit_bytes_per_second"])
    # A late read adds the bytes of its delay, and the next interval is at least that long.
    seconds = sample["interval_seconds"]
    sent = ours(sample)["transmit_bytes_per_second"] * seconds
    assert sent < 150_000 * (seconds + stream.next()["interval_seconds"]), "earlier bytes make no spike"
