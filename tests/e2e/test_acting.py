"""Tags, and signals and scheduling changes for one process or many."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from support.accelerators import Server
from support.program import NOBODY, eventually
from support.terminal import DELETE, DOWN, END, ENTER, ESCAPE, F8, PAGE_DOWN, YES
from support.workloads import pending_signals

# The children block every signal that they can, so that one that was sent stays pending.
FAMILY = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
sleeper = lambda seconds: subprocess.Popen(["sleep", seconds], restore_signals=False).pid
step(" ".join(str(sleeper(seconds)) for seconds in os.environ["SECONDS"].split()))
"""


def family(workload, *seconds):
    """Returns the parent's pid, and a list of the children's."""
    parent = workload(FAMILY, env={**os.environ, "SECONDS": " ".join(f"{s}s" for s in seconds)})
    return parent.pid, [int(pid) for pid in parent.said.split()]


def watch(hwtop, pids, *options, **how):
    screen = hwtop.screen("-p", ",".join(map(str, pids)), "-s", "pid", *options, **how)
    screen.wait(rf"^│ +{min(pids)} ")
    return screen


def terminated(pids):
    return [pid for pid in pids if pending_signals(pid) == {signal.SIGTERM}]


def test_tagged_rows_get_one_signal_after_one_list(hwtop, workload):
    _, pids = family(workload, 601, 602, 603)
    pids.sort()
    screen = watch(hwtop, pids)
    screen.wait("(?s)sleep 60.*sleep 60.*sleep 60")
    screen.send("y", DOWN, "y")
    screen.wait(rf"^│● *{pids[0]} .*\n│ +{pids[1]} .*\n│● *{pids[2]} (?s:.*)2 tagged")
    screen.send("k", ENTER)
    screen.wait(r"Send SIGTERM to 2 tagged processes\?")
    screen.wait(rf"programs +sleep \(2\)(?s:.*)│ {pids[0]} .* sleep 60\d.*\n.*│ {pids[2]} ")
    assert terminated(pids) == []
    screen.send(YES)
    screen.wait("Sent SIGTERM to 2 processes")
    assert terminated(pids) == [pids[0], pids[2]]
    screen.send(ESCAPE)
    screen.wait("No process is tagged")


@pytest.mark.parametrize(
    "keys, hit",
    [
        ("/pid={parent}\rY", "parent ours ours"),
        ("\\601s|603s\rA" + ESCAPE, "ours other"),
        ("/601s\r*" + DOWN + ENTER, "ours ours other"),
        ("p/name=sleep\r", "ours ours other"),
    ],
    ids=["subtree", "filter", "program", "group"],
)
def test_ways_to_choose_many(hwtop, workload, keys, hit):
    (parent, ours), (_, other) = family(workload, 601, 602), family(workload, 603)
    kinds = {parent: "parent", ours[0]: "ours", ours[1]: "ours", other[0]: "other"}
    screen = watch(hwtop, kinds)
    screen.wait_until(lambda: len(re.findall(r"sleep 60\d", screen.text)) == 3)
    screen.send(keys.format(parent=parent), "D", YES)
    screen.wait(r"Sent SIGTERM to \d processes")
    assert " ".join(kinds[pid] for pid in terminated(kinds)) == hit


def test_a_long_list_scrolls_above_the_answers(hwtop, workload):
    _, pids = family(workload, *range(600, 640))
    screen = watch(hwtop, pids, size=(80, 24))
    screen.send("A", DELETE)
    seen = set()
    for _ in range(4):
        screen.wait(r"PgDn: the list")
        listed = lambda: set(map(int, re.findall(r"│ (\d+) +\S+ +\S+ +sleep", screen.text)))
        screen.wait_until(lambda: seen >= set(pids) or listed() - seen)
        seen |= listed()
        assert re.search(r"│ No .*\n.*│ Yes ", screen.text)
        screen.send(PAGE_DOWN)
    assert seen >= set(pids) and terminated(pids) == []
    screen.send(END, ENTER, DELETE, YES)  # scrolling has not moved the selection from No
    screen.wait("Sent SIGTERM to 40 processes")
    assert terminated(pids) == pids


def test_containers_and_cards_stand_for_their_processes(hwtop, build, cleanup):
    server = cleanup(Server(build)).eight_c500()
    for pid in range(701, 704):
        server.process(pid, "loader", ppid=700, cgroup=server.facts[700]["cgroup"])
    server.say(7, processes=[700, 1 << 30, -1, 701, 1 << 30, -1])
    screen = hwtop.screen(*server.options, env=server.env)
    screen.wait(r"700 +root +train-7b .* 7 +1\.0G .*python train.py")
    screen.wait(r"703 +root +train-7b ")
    screen.send("4", END, "D")
    screen.wait(r"to 2 processes of GPU 7\?(?s:.*)containers +train-7b \(2\)(?s:.*)│ 700 .*\n.*│ 701 ")
    screen.send(YES)
    screen.wait_message(r"0 of 2 processes; 2 failed. 2 cannot be reached under --sysroot \(700, 701\)")
    screen.send("3/train-7b\ry")
    screen.wait(r"●.*train-7b(?s:.*)4 tagged")
    screen.send("X2/701\r*")
    screen.wait(r"its container +4 processes +train-7b.*\n.*its card's holders +2 processes +GPU 7")


def test_inside_a_container_a_shared_card_stands_only_for_its_processes(hwtop, build, cleanup):
    server = cleanup(Server(build)).eight_c500()
    server.process(701, "loader", ppid=700, cgroup=server.facts[700]["cgroup"])
    server.process(800, "neighbour")
    server.say(7, processes=[word for pid in (700, 701, 800) for word in (pid, 1 << 30, -1)])
    screen = hwtop.screen(*server.options, env=server.env)
    screen.wait(r"800 .* 7 +1\.0G .*neighbour")
    screen.wait(r"701 +root +train-7b ")
    screen.send("4", END, "D")
    screen.wait(r"to 3 processes of GPU 7\?")
    screen.send(ESCAPE, "3/train-7b\r", ENTER, "4", END, "D")
    screen.wait(r"to 2 processes of GPU 7\?")


@pytest.mark.parametrize(
    "parent, others, offered",
    [
        (50, {}, r"its job, with the launcher +4 processes +50 "),
        (50, {70: 0}, r"its job's ranks +3 processes"),
        (1, {70: 0, 71: 1000}, r"its job's ranks +3 processes"),
    ],
    ids=["launcher", "shell", "orphans"],
)
def test_a_job_has_only_its_own_processes(hwtop, machine, parent, others, offered):
    """Process 70 is no rank, and 71 is another user's."""
    machine.process(1, "init", ppid=0)
    machine.process(50, "parent")
    machine.process(62, "helper", ppid=61)
    for pid, uid in {60: 0, 61: 0, **others}.items():
        machine.process(pid, "train", ppid=parent, uid=uid, ticks=500)
        ranked = f"RANK={pid % 2}\0LOCAL_RANK={pid % 2}\0WORLD_SIZE=2\0"
        machine.write(f"proc/{pid}/environ", "A=b\0" if pid == 70 else ranked)
    screen = hwtop.screen("--sysroot", machine.root, "--columns", "pid,launcher_pid,command")
    screen.wait(rf"60 +{parent} ")
    screen.wait(rf"61 +{parent} ")
    screen.send("/pid=60\r*")
    screen.wait(offered)


def test_a_list_of_targets_keeps_the_arguments_of_a_long_command(hwtop, machine):
    python = b"/opt/conda/envs/pytorch-2.8-cuda-12.8-with-extras/bin/python"
    for pid in 60, 61:
        machine.process(pid, "python", b"%s\0train.py\0--seed=%d\0" % (python, pid))
    screen = hwtop.screen("--sysroot", machine.root, size=(80, 24))
    screen.wait("Processes 2 ")
    screen.send("A", "D")
    screen.wait("2 tagged processes(?s:.*)│ 61 +root +- +python train.py --seed=61 ")


def test_a_confirmation_warns_of_a_process_that_is_not_ordinary(hwtop, machine):
    machine.process(1, "init", ppid=0)
    machine.process(20, "kswapd0", ppid=2, flags=0x200000)
    machine.process(30, "done", state="Z")
    machine.process(40, "plain")
    screen = hwtop.screen("--sysroot", machine.root, "-s", "pid")
    screen.send("K")
    screen.wait_until(lambda: screen.pids() == [1, 20, 30, 40])
    screen.send("yyyyD")
    screen.wait(r"1 is init.*\n.*20 is a kernel thread.*\n.*30 has ended.*\n.*│ users ")


def test_a_reused_pid_is_never_hit_and_the_result_says_why(hwtop, sandbox):
    user = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    for pid in 500, 510:
        sandbox.start(f"{user} sleep 600", pid=pid)
    sandbox.start("sleep 600", pid=520)
    screen = hwtop.screen("-F", "sleep 60", prefix=sandbox.prefix, ordinary=True)
    screen.wait(r"500 +nobody")
    screen.wait(r"510 +nobody")
    screen.wait(r"520 +root")
    for keys, done in ("R7\r", "Reniced"), ("D", "Sent SIGTERM to"):
        screen.send("A", keys)
        screen.wait("3 tagged processes(?s:.*)warning +other users own 1 of them")
        sandbox.end(500)
        sandbox.start(f"{user} sleep 601", pid=500)
        screen.send(YES)
        screen.wait_message(
            rf"{done} 1 of 3 processes; 2 failed. 1 had ended \(500\). "
            r"1 belonged to another user, and needed root \(520\)."
        )
        fields = sandbox.sh("cat /proc/500/stat").split()
        assert int(fields[18]) == os.nice(0) and fields[2] != "Z"
        screen.wait(r"^│ +500 +nobody .*sleep 601")  # it has no tag
        screen.wait(" [12] tagged")


def test_hwtop_does_not_tag_itself_with_the_rest(hwtop, sandbox):
    sandbox.start("sleep 600")
    screen = hwtop.screen(prefix=sandbox.prefix)
    screen.wait("sleep 600")
    screen.wait("hwtop -d")
    screen.send("AD")
    screen.wait(r"Send SIGTERM to the tagged process \d+ \(sleep\)")
    screen.send(ESCAPE, "X/name=hwtop\rD")
    screen.wait(r"warning +\d+ is this hwtop")


def test_every_signal_is_in_the_menu(hwtop, workload):
    _, (pid,) = family(workload, 600)
    screen = watch(hwtop, [pid], size=(100, 80))
    screen.send("k")
    screen.wait(rf"{signal.SIGRTMAX:d} SIGRTMIN\+")
    listed = dict(re.findall(r"│ +(\d+) (SIG\S+)", screen.text))
    assert set(map(int, listed)) == set(signal.valid_signals())
    for number, name in listed.items():
        base, _, offset = name.partition("+")
        assert name == "SIGSTKFLT" or getattr(signal, base) + int(offset or 0) == int(number)
    screen.send("40", ENTER, YES)
    assert eventually(lambda: pending_signals(pid)) == {40}


def test_scheduling_changes_reach_every_thread_of_every_tag(hwtop, workload):
    script = "threading.Thread(target=time.sleep, args=(600,)).start()"
    pids = [workload(script).pid for _ in range(2)]
    tids = [int(tid) for pid in pids for tid in os.listdir(f"/proc/{pid}/task")]
    cpu = max(os.sched_getaffinity(0))
    screen = watch(hwtop, pids)
    screen.send("AR", "18\r", YES)
    screen.wait("Reniced 2 processes")
    screen.send(F8)
    screen.wait("Raise the nice value of 2 tagged processes by 1")
    assert {os.getpriority(os.PRIO_PROCESS, tid) for tid in tids} == {18}
    screen.send(YES, "a", f"{cpu}\r", YES)
    screen.wait("Set the CPUs of 2 processes")
    screen.send("O", DOWN * 3, ENTER, YES)
    screen.wait("Set the I/O priority of 2 processes")
    for tid in tids:
        assert (os.getpriority(os.PRIO_PROCESS, tid), os.sched_getaffinity(tid)) == (19, {cpu})
        assert subprocess.check_output(["ionice", "-p", str(tid)]) == b"best-effort: prio 6\n"

    screen.send("XO")
    screen.wait(r"best-effort 6 +\(now\)")
    screen.send(ESCAPE, "a")
    screen.wait(rf"CPUs for \d+ \(.*\), now {cpu}:")
    screen.send("all\r", YES)
    screen.wait("now runs on CPU")
    assert os.sched_getaffinity(min(pids)) >= os.sched_getaffinity(0)
    for keys, complaint in [
        ("a0,9999\r", "There is no CPU 9999 online"),
        ("a3-1\r", "'3-1' is not a CPU, a range"),
        ("anode99\r", "NUMA node 99 has no CPU"),
        ("R20\r", "'20' is not a nice value from -20 to 19"),
    ]:
        screen.send(keys)
        screen.wait(complaint)


def test_a_renice_needs_no_io_priorities(hwtop, workload):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    _, (pid,) = family(workload, 600)
    refusal = "strace -o /dev/null -e trace=ioprio_get -e inject=ioprio_get:error=ENOSYS"
    screen = watch(hwtop, [pid], prefix=refusal.split(), env={"ASAN_OPTIONS": "detect_leaks=0"})
    screen.send("R19\r", YES)
    screen.wait("now has nice 19")


@pytest.mark.parametrize("source", ["was started with --readonly", "settings say readonly = yes"])
def test_under_readonly_no_key_acts(hwtop, workload, source):
    _, (pid,) = family(workload, 600)
    is_saved = "settings" in source
    hwtop.settings.parent.mkdir(parents=True)
    hwtop.settings.write_text(f"[hwtop]\nreadonly = {'yes' if is_saved else 'no'}\n")
    screen = watch(hwtop, [pid], *([] if is_saved else ["--readonly"]))
    assert "k signal" not in screen.text and "x trace" not in screen.text
    for key in "k", "D", F8, "R", "a", "O", "x", "0x":
        screen.send("?", ESCAPE)
        screen.wait_gone("readonly")
        screen.send(key)
        screen.wait(source)
    assert (pending_signals(pid), os.getpriority(os.PRIO_PROCESS, pid)) == (set(), os.nice(0))
