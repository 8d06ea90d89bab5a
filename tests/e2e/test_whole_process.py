"""A process is more than its main thread, and its memory is more than its RSS."""

import json
import os
from pathlib import Path

from pytest import approx

from support.program import eventually, row

MIB = 1 << 20

OUTLIVES_MAIN = """
    held = b"x" * (64 << 20)
    listener = socket.create_server(("127.0.0.1", 0))
    def last():
        step()
        step(len(more := b"y" * (32 << 20)))
        os._exit(7)
    def second():
        step()
        threading.Thread(target=last).start()
    step()
    threading.Thread(target=second).start()
    ctypes.CDLL(None).pthread_exit(None)
"""


def threads_of(pid):
    return sorted(map(int, os.listdir(f"/proc/{pid}/task")))


def test_a_process_outlives_its_main_thread(hwtop, workload):
    process = workload(OUTLIVES_MAIN, env={**os.environ, "RANK": "3", "WORLD_SIZE": "4"})
    tables = "processes,process_details,open_files"
    watch = lambda: hwtop.stream("-d", 0.1, "-p", process.pid, "--tables", tables)
    early = watch()
    before = early.settle()[-1]
    same = "command user cgroup rank".split()

    def check(stream, mebibytes):
        stream.until(lambda s: s["processes"][0]["state"] == "S")
        sample = stream.settle()[-1]
        (found,), (details,) = sample["processes"], sample["process_details"]
        assert [found[n] for n in same] == [before["processes"][0][n] for n in same]
        assert found["rank"] == 3 and found["read_bytes_per_second"] is not None
        assert found["virtual_bytes"] > found["rss_bytes"] > mebibytes * MIB
        assert details["peak_rss_bytes"] > mebibytes * MIB and details["pss_bytes"] > 64 * MIB
        assert details["executable"] == before["process_details"][0]["executable"]
        assert row(sample, "open_files", type="tcp")

    process.go()
    eventually(lambda: ") Z " in Path(f"/proc/{process.pid}/stat").read_text())
    check(early, 64)
    check(watch(), 64)

    stand_in = set(threads_of(process.pid)) - {process.pid}
    process.go()
    eventually(lambda: not stand_in & set(threads_of(process.pid)))
    process.go()
    check(early, 96)
    process.tell()
    early.until(lambda sample: sample["processes"][0]["state"] == "Z")


# After vfork, a thread is in state D until the child calls exec. The child first opens a FIFO.
STUCK_THREAD = """
    os.mkfifo(fifo := {fifo!r})
    libc, actions = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    libc.posix_spawn_file_actions_init(actions)
    libc.posix_spawn_file_actions_addopen(actions, 9, fifo.encode(), os.O_RDONLY, 0)
    arguments = (ctypes.c_char_p * 2)(b"true", None)
    libc.prctl(15, b"hwtop")  # PR_SET_NAME. No name hides a process.
    def tick():
        while True:
            burn(0.002)
            time.sleep(0.05)
    threading.Thread(target=tick, daemon=True).start()
    stuck = threading.Thread(
        target=libc.posix_spawn, args=(None, b"/bin/true", actions, None, arguments, None)
    )
    stuck.start()
    step(stuck.native_id)
    open(fifo, "w").close()
    stuck.join()
"""


def test_a_stuck_thread_is_found_while_others_run(hwtop, workload, tmp_path):
    process = workload(STUCK_THREAD.format(fifo=str(tmp_path / "fifo")))
    hwtop.find(all="off", process_stuck="on", process_stuck_after="1s")
    stream = hwtop.stream("-p", process.pid, "--tables", "processes,findings")
    sample = stream.until(lambda sample: sample["findings"], timeout=60)
    found = row(sample, "processes", pid=process.pid)
    assert (found["state"], found["blocked_thread"]) == ("D", int(process.said))
    assert found["blocked_in"] == Path(f"/proc/{process.said}/wchan").read_text()
    assert f"thread {process.said} of " in json.dumps(sample["findings"])

    process.go()
    found = row(stream.settle()[-1], "processes", pid=process.pid)
    assert found["blocked_thread"] is None and found["state"] != "D"


def test_huge_pages_have_a_column_and_count_in_the_share(hwtop, machine):
    machine.process(10, "qemu", rss=1 << 30)
    machine.process(11, "plain", rss=1 << 30)
    for pid, kibibytes in (10, 7 << 20), (11, 0):
        status = (machine.root / f"proc/{pid}/status").read_text()
        machine.write(f"proc/{pid}/status", f"{status}HugetlbPages:\t{kibibytes} kB\n")
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "processes")
    figures = lambda pid: [
        row(sample, "processes", pid=pid)[name]
        for name in ("rss_bytes", "huge_page_bytes", "memory_percent")
    ]
    assert figures(10) == [1 << 30, 7 << 30, approx(50)]
    assert figures(11) == [1 << 30, None, approx(6.25, abs=0.06)]
