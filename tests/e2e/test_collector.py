"""The quick readers skip sleeping processes, but must agree with a read of every process."""

import json
import os
import platform
import re
import signal
from pathlib import Path

import pytest
from pytest import approx

from support.procfs import descriptors
from support.program import amount, eventually, row

ONLY_PROCESSES = ("--tables", "processes")

ITERATOR = "the BPF task iterator"


def reader_in_use(hwtop, *options, **how):
    sources = json.loads(hwtop.run("--doctor", "--format", "json", *options, **how).stdout)
    return row(sources, "sources", source="process reader")["cause"]


def need_iterator(hwtop):
    sources = json.loads(hwtop.run("--doctor", "--format", "json").stdout)
    if (bpf := row(sources, "sources", source="BPF"))["status"] != "works":
        pytest.skip(f"needs BPF: {bpf['cause']}")
    assert row(sources, "sources", source="process reader")["cause"] == ITERATOR


@pytest.fixture(params=["iterator", "clocks"])
def reader(request, hwtop):
    """Runs a test with each of the quick readers."""
    if request.param == "iterator":
        need_iterator(hwtop)
    else:
        hwtop.without_iterator()


CHURN = """
    import random
    random.seed(7)
    def member():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        kept = []
        while signal.sigwait([signal.SIGUSR1]):
            action = random.randrange(7)
            if action == 0:
                kept.append(b"x" * (1 << 20))
            elif action == 1:
                threading.Thread(target=time.sleep, args=(600,)).start()
            elif action == 2:
                open("/proc/self/comm", "w").write(f"named {random.randrange(99)}")
            elif action == 3:
                os.execvp("sleep", ["sleep", str(random.randrange(600, 700))])
            elif action == 4:
                os.nice(1)
            elif action == 5:
                threading.Thread(target=burn, args=(0.002,)).start()
            elif not os.fork():
                time.sleep(600)
    import signal
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    members = []
    while True:
        step()
        for _ in range(150):
            choice = random.random()
            if choice < 0.25 or not members:
                members.append(os.fork() or member())
            elif choice < 0.4:
                pid = members.pop(random.randrange(len(members)))
                os.kill(pid, 9)
                if choice < 0.35:
                    os.waitpid(pid, 0)
            else:
                os.kill(random.choice(members), signal.SIGUSR1 if choice < 0.95 else signal.SIGSTOP)
            time.sleep(0.003)
        time.sleep(0.3)
"""
COMPARED = "pid ppid user name command state threads nice priority virtual_bytes".split()
# In these kernels, /proc has only a rough count of a process's pages, and the iterator an exact one.
if not (6, 2) <= tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 16):
    COMPARED += ["rss_bytes", "shared_bytes", "swap_bytes"]


def test_under_churn_it_agrees_with_reading_every_process(hwtop, sandbox, workload, reader):
    churn = workload(CHURN, prefix=sandbox.prefix)
    stream = hwtop.stream("-d", 0.1, *ONLY_PROCESSES, prefix=sandbox.prefix)
    by_pid = lambda sample: {p["pid"]: p for p in sample["processes"] if p["name"] != "hwtop"}
    # A zombie's command is known only to a run that saw the process alive.
    facts = lambda p: {n: p[n] for n in COMPARED if (n, p["state"]) != ("command", "Z")}

    def read_every_process():
        chosen = ("--columns", ",".join([*COMPARED, "last_cpu", "cpu_time_seconds"]))
        return by_pid(hwtop.sample("--sysroot", "/", *ONLY_PROCESSES, *chosen, prefix=sandbox.prefix))

    def read_both_at_rest():
        """On a busy machine, some members are still at work after the churn has ended."""
        oracle, quick = read_every_process(), by_pid(stream.settle()[-1])
        is_runnable = any(process["state"] in "RD" for process in oracle.values())
        return not is_runnable and oracle == read_every_process() and (oracle, quick)

    for _ in range(3):
        churn.tell()
        stream.take(6)
        churn.listen()
        oracle, quick = eventually(read_both_at_rest)
        assert quick.keys() == oracle.keys()
        for pid, process in oracle.items():
            assert facts(quick[pid]) == facts(process)
            assert quick[pid]["cpu_time_seconds"] == approx(process["cpu_time_seconds"], abs=0.021)
        # Since Linux 6.12, the scheduler can give a task that has just gone to sleep another CPU.
        moved = [pid for pid in oracle if quick[pid]["last_cpu"] != oracle[pid]["last_cpu"]]
        assert len(moved) <= 2 + len(oracle) // 10
    assert len(oracle) > 50


def test_every_lasting_process_of_the_machine_is_listed(hwtop, reader):
    listed = lambda: {int(name) for name in os.listdir("/proc") if name.isdigit()}
    before = listed()
    sample = hwtop.sample(*ONLY_PROCESSES, "--columns", "pid")
    assert 1 in before and before & listed() <= {process["pid"] for process in sample["processes"]}


def test_doctor_names_the_reader(hwtop, sandbox):
    need_iterator(hwtop)
    assert reader_in_use(hwtop, prefix=sandbox.prefix) == ITERATOR
    assert reader_in_use(hwtop, "--sysroot", "/") == "every file of every process"
    clocks = f"CPU clocks and /proc; {ITERATOR} is not used: "
    assert reader_in_use(hwtop, ordinary=True) == clocks + "it needs CAP_BPF and CAP_PERFMON"
    sandbox.sh("mount -t tmpfs none /sys/kernel/btf")
    assert reader_in_use(hwtop, prefix=sandbox.prefix).startswith(clocks + "the kernel has no BTF")
    assert row(hwtop.sample(*ONLY_PROCESSES, prefix=sandbox.prefix), "processes", name="hwtop")
    hwtop.without_iterator()
    assert reader_in_use(hwtop) == clocks + "the setting task_iterator is off"


def test_the_screen_switches_the_iterator_off_and_on(hwtop, workload):
    need_iterator(hwtop)
    sleeper = workload("")
    screen = hwtop.screen("-p", sleeper.pid)
    holds_bpf = lambda: "anon_inode:bpf-map" in descriptors(screen.process.pid).values()
    screen.wait_until(holds_bpf)
    screen.send("\x1bOQ")  # F2
    screen.wait("Read processes with BPF")
    for expected in False, True:
        screen.click("Read processes with BPF")
        screen.wait_until(lambda: holds_bpf() == expected)
    screen.send("\x1b")
    screen.wait_until(lambda: screen.pids() == [sleeper.pid])


def test_threads_that_exit_count_once(hwtop, sandbox, workload, reader):
    churn = workload(
        """
        step(os.getpid())
        for _ in range(100):
            threads = [threading.Thread(target=burn, args=(0.001,)) for _ in range(4)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        """,
        prefix=sandbox.prefix,
    )
    only = ("--tables", "processes", "--columns", "pid,cpu_time_seconds,minor_faults_per_second")
    stream = hwtop.stream("-d", 0.02, *only, prefix=sandbox.prefix)
    churn.go()
    rows = [row(sample, "processes", pid=int(churn.said)) for sample in stream.settle()]
    times = [each["cpu_time_seconds"] for each in rows]
    assert times == sorted(times) and None not in [r["minor_faults_per_second"] for r in rows]
    plain = hwtop.sample("--sysroot", "/", *only, prefix=sandbox.prefix)
    final = row(plain, "processes", pid=int(churn.said))["cpu_time_seconds"]
    assert row(stream.settle()[-1], "processes", pid=int(churn.said))["cpu_time_seconds"] == approx(
        final, abs=0.021
    )


BUSY_CROWD = """
    for _ in range(80):
        if not os.fork():
            while True:
                time.sleep(0.1)
    start, end = map(int, open("/proc/self/stat").read().rsplit(")")[-1].split()[45:47])
    step(os.getpid())
    ctypes.memmove(start, b"renamed".ljust(end - start, b"\\0"), end - start)
    os.seteuid(65534)
    step()
    os.execvp("sleep", ["sleep", "600"])
"""


@pytest.mark.full
def test_among_many_that_run_a_new_command_and_user_show_soon(hwtop, sandbox, workload, reader):
    crowd = workload(BUSY_CROWD, prefix=sandbox.prefix)
    stream = hwtop.stream(*ONLY_PROCESSES, prefix=sandbox.prefix)
    ours = lambda sample: row(sample, "processes", pid=int(crowd.said))
    stream.take(3)
    crowd.go()
    stream.until(lambda s: (ours(s)["command"], ours(s)["uid"]) == ("renamed", 65534), 24)
    crowd.tell()
    stream.until(lambda sample: ours(sample)["name"] == "sleep")
    assert ours(stream.next())["command"] == "sleep 600"


NEARLY_IDLE_CROWD = """
    import select
    for _ in range(200):
        if not os.fork():
            os.execvp("perl", ["perl", "-e", "select undef, undef, undef, 0.3 while 1"])
    file, page = os.open("{path}", os.O_WRONLY | os.O_CREAT), bytes(4096)
    os.pwrite(file, page, 0)
    print(os.getpid(), flush=True)
    while not select.select([0], [], [], 0.3)[0]:
        pass
    os.pwrite(file, page, 1 << 20)
    while True:
        time.sleep(0.3)
"""


@pytest.mark.full
@pytest.mark.alone
def test_nearly_idle_processes_take_turns_and_lose_no_write(hwtop, sandbox, workload, tmp_path):
    hwtop.without_iterator()
    crowd = workload(NEARLY_IDLE_CROWD.format(path=tmp_path / "written"), prefix=sandbox.prefix)
    stream = hwtop.stream("-d", 1, *ONLY_PROCESSES, prefix=sandbox.prefix)
    reads = lambda: int(sandbox.sh("cat /proc/$(pgrep -x hwtop)/io").split()[5])
    stream.take(5)
    before = reads()
    stream.take(3)
    assert (reads() - before) / 3 < 2 * 200  # stat, io and schedstat would be three for each
    crowd.tell()
    samples = stream.take(12)
    written = amount(samples, "processes", "write_bytes_per_second", pid=int(crowd.said))
    assert written >= 4000


def test_sleeping_processes_are_not_reread(hwtop, sandbox, workload, reader):
    workload("for _ in range(300):\n    os.fork() or time.sleep(600)", prefix=sandbox.prefix)
    stream = hwtop.stream(*ONLY_PROCESSES, "--columns", "pid,cpu_percent", prefix=sandbox.prefix)
    reads = lambda: int(sandbox.sh("cat /proc/$(pgrep -x hwtop)/io").split()[5])
    stream.settle()
    before = reads()
    stream.take(4)
    assert (reads() - before) / 4 < 200


def test_threads_are_not_taken_for_processes(hwtop, workload, reader):
    process = workload(
        """
        step()
        thread = threading.Thread(target=time.sleep, args=(600,))
        thread.start()
        step(thread.native_id)
    """
    )
    stream = hwtop.stream(*ONLY_PROCESSES)
    tid = int(process.go())
    sample = stream.settle()[-1]
    assert row(sample, "processes", pid=tid) is None
    assert row(sample, "processes", pid=process.pid)["threads"] == 2


def test_a_named_process_shows_a_change_from_outside_at_once(hwtop, workload, reader):
    sleeper = workload("")
    stream = hwtop.stream("-p", sleeper.pid, *ONLY_PROCESSES)
    os.setpriority(os.PRIO_PROCESS, sleeper.pid, 11)
    assert stream.settle()[-1]["processes"][0]["nice"] == 11


@pytest.mark.parametrize("table", ["processes", "threads"])
@pytest.mark.parametrize("header", ["LAST-CPU", "ON"])
def test_the_last_cpu_is_chosen_by_its_header_or_its_old_one(hwtop, table, header):
    sample = hwtop.sample("-p", os.getpid(), "--tables", table, "--columns", header)
    assert list(sample[table][0]) == ["last_cpu"]


def test_a_periodic_column_is_reread_although_stat_has_not_changed(hwtop, sandbox, tmp_path, reader):
    """The machine's memory shrinks, as with a balloon driver, while the process sleeps."""
    meminfo = tmp_path / "meminfo"
    meminfo.write_text("MemTotal: 200000 kB\n")
    sandbox.sh(f"mount --bind {meminfo} /proc/meminfo")
    stream = hwtop.stream("-p", sandbox.start("sleep 600"), *ONLY_PROCESSES, prefix=sandbox.prefix)
    [before] = stream.settle()[-1]["processes"]
    with meminfo.open("r+") as file:
        file.write("MemTotal: 100000 kB\n")
    [after] = stream.settle()[-1]["processes"]
    assert after["cpu_time_seconds"] == before["cpu_time_seconds"]
    assert before["memory_percent"] > 0.1
    assert after["memory_percent"] == approx(2 * before["memory_percent"], abs=0.02)


@pytest.mark.full
def test_any_process_shows_a_change_from_outside_within_a_minute(hwtop, workload):
    hwtop.without_iterator()
    sleepers = [workload("").pid for _ in range(10)]
    stream = hwtop.stream("-d", 1, "--tables", "processes", "--columns", "pid,nice")
    for pid in sleepers:
        os.setpriority(os.PRIO_PROCESS, pid, 11)
    stream.until(lambda s: all(row(s, "processes", pid=pid)["nice"] == 11 for pid in sleepers), 60)


def test_a_reused_pid_inherits_nothing(hwtop, sandbox, reader):
    sandbox.start("sh -c 'while :; do :; done' old-name", pid=500)
    stream = hwtop.stream("-d", 0.5, *ONLY_PROCESSES, prefix=sandbox.prefix)
    assert row(stream.next(), "processes", pid=500)["cpu_time_seconds"] > 0.3
    sandbox.end(500)
    sandbox.start("sleep 600", pid=500)
    sample = stream.until(lambda s: (row(s, "processes", pid=500) or {}).get("name") == "sleep")
    new = row(sample, "processes", pid=500)
    assert new["command"] == "sleep 600"
    assert new["cpu_time_seconds"] < 0.1 and new["cpu_percent"] < 20 and new["age_seconds"] < 1.2


def test_a_process_is_found_after_pids_wrap(hwtop, sandbox, reader):
    for _ in range(8):
        sandbox.start("sleep 600")
    sandbox.start("sleep 600", pid=9000)
    stream = hwtop.stream(*ONLY_PROCESSES, prefix=sandbox.prefix)
    stream.take(2)
    sandbox.start("sleep 601", pid=400)
    assert row(stream.settle()[-1], "processes", pid=400)["command"] == "sleep 601"


def test_hwtops_own_threads_are_not_taken_for_processes_when_pids_wrap(hwtop, sandbox):
    hwtop.without_iterator()
    for _ in range(12):
        sandbox.start("sleep 600")
    sandbox.sh("echo 400 >/proc/sys/kernel/ns_last_pid")
    stream = hwtop.stream("-d", 0.05, *ONLY_PROCESSES, prefix=sandbox.prefix)
    sandbox.sh("echo 399 >/proc/sys/kernel/ns_last_pid")
    stream.settle()
    stream.take(3)
    sandbox.sh("true")
    sandbox.sh("true")
    for sample in stream.settle() + stream.take(3):
        assert [process["name"] for process in sample["processes"]].count("hwtop") == 1


def test_a_new_command_keeps_no_part_of_the_old_one(hwtop, workload):
    process = workload(
        """
        step()
        start, end = map(int, open("/proc/self/stat").read().rsplit(")")[-1].split()[45:47])
        ctypes.memmove(start, b"server: /var/a/b [idle]".ljust(end - start, b"\\0"), end - start)
        step()
        os.execvp("sleep", ["sleep", "600"])
    """
    )
    stream = hwtop.stream("-p", process.pid, *ONLY_PROCESSES)
    process.go()
    assert stream.settle()[-1]["processes"][0]["command"] == "server: /var/a/b [idle]"
    process.tell()
    sample = stream.until(lambda sample: sample["processes"][0]["name"] == "sleep")
    assert sample["processes"][0]["command"] in ("sleep 600", "sleep")
    assert stream.next()["processes"][0]["command"] == "sleep 600"


def test_a_zombie_falls_back_to_its_name(hwtop, workload):
    parent = workload("step(os.fork() or os.execvp('true', ['true', 'x']))")
    eventually(lambda: " Z " in Path(f"/proc/{parent.said}/stat").read_text())
    sample = hwtop.sample("-p", parent.said)
    assert (sample["processes"][0]["state"], sample["processes"][0]["command"]) == ("Z", "true")
    assert sample["system"]["zombies"] >= 1


@pytest.mark.parametrize("level", [1, 2])
def test_under_hidepid_system_figures_still_work(hwtop, sandbox, level):
    sandbox.sh(f"mount -o remount,hidepid={level} /proc")
    stream = hwtop.stream(prefix=sandbox.prefix, ordinary=True)
    sandbox.start("sleep 600")
    sample = stream.settle()[-1]
    assert [process["name"] for process in sample["processes"]] == ["hwtop"]
    assert sample["system"]["memory_total_bytes"] > 0
    assert sample["system"]["cpu_percent"] is not None


def test_processes_that_exit_mid_read_are_skipped(hwtop, workload, reader):
    storm = workload("step()\nwhile True:\n    os.fork() or os._exit(0)\n    os.wait()")
    storm.tell()
    for sample in hwtop.stream("-d", 0.02, "--tables", "processes,threads").take(60):
        pids = [process["pid"] for process in sample["processes"]]
        assert len(pids) == len(set(pids)) and storm.pid in pids
        assert all(process["name"] and process["command"] for process in sample["processes"])


def test_rates_use_the_time_that_really_passed(hwtop, workload):
    """As after a suspend, a tick comes late: no spike, and no burst of short samples."""
    worker = workload("step()\nburn(0.5)\ntime.sleep(0.7)")
    stream = hwtop.stream("-p", worker.pid, *ONLY_PROCESSES)
    stream.process.send_signal(signal.SIGSTOP)
    worker.go()
    stream.process.send_signal(signal.SIGCONT)
    samples = stream.take(4)
    assert max(sample["interval_seconds"] for sample in samples) > 1.1
    assert min(sample["interval_seconds"] for sample in samples) > 0.18
    assert amount(samples, "processes", "cpu_percent") == approx(50, abs=6)
