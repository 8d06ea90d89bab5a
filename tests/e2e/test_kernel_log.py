"""The kernel's log as events and lasting faults, from a plain file under --sysroot.

tests/unit/test_kernel_log.c has the patterns, and test_health_guest.py a real kernel.
"""

import json
import signal
from datetime import datetime

import pytest
from pytest import approx

from support.accelerators import GIB, Server
from support.machine import UPTIME
from support.program import row

CARD = "0000:1b:00.0"
TABLES = "--tables", "events,kernel_log,findings,accelerators"
MOUNTS = """\
30 1 8:1 /home /bound rw - ext4 /dev/sda1 rw
31 1 8:1 / /data rw - ext4 /dev/sda1 rw
32 1 253:3 / /scratch rw - xfs /dev/mapper/vg-scratch rw
33 1 0:50 / /mnt/models rw - nfs4 nas.secret:/models rw
34 1 0:51 / /lustre rw - lustre 10.0.0.1@o2ib:/fs rw
"""
READ_ONLY = "EXT4-fs (sda1): Remounting filesystem read-only"
NO_ANSWER = "nfs: server nas.secret not responding, still trying"
EVICTED = "LustreError: fs-OST0001-osc-ff88: This client was evicted by fs-OST0001; it will fail."
KILLED = "Memory cgroup out of memory: Killed process {} (hog) total-vm:9kB, anon-rss:1kB"
VICTIM = "oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg={0},task_memcg={0},task=hog,pid={1},uid=0"


def io_error(disk="sdb", sector=8):
    return f"I/O error, dev {disk}, sector {sector} op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2"


def segfault(pid):
    return f"python[{pid}]: segfault at 0 ip 7f1c sp 7ffd error 4 in libnccl.so.2[7f00+1000]"


def hung(pid):
    return f"INFO: task python:{pid} blocked for more than 120 seconds."


def xid(number, pid=51):
    return f"NVRM: Xid (PCI:0000:1b:00): {number}, pid={pid}, name=python, Ch 00000008"


@pytest.fixture
def server(build, cleanup):
    server = cleanup(Server(build))
    server.write("proc/self/mountinfo", MOUNTS)
    server.write("sys/class/block/dm-3/dev", "253:3\n")
    server.log("Linux version 6.1.0", seconds=0, priority=5)
    return server


@pytest.fixture
def watch(hwtop, server):
    return lambda *more: hwtop.stream(*server.options, "-d", 0.1, *TABLES, *more, env=server.env)


@pytest.fixture
def card(server):
    server.install("nvidia")
    server.device(CARD, "10de:2330", "nvidia", 0x030200)
    server.worker(51, container="train")
    server.say(0, bus=CARD, name="H100", index=0, minor=0, busy=9, processes=[51, GIB, -1])


def events_until(stream, is_last):
    events = []
    stream.until(lambda sample: events.extend(sample["events"]) or any(map(is_last, events)))
    return events


def events_so_far(stream, server):
    """A line about a link marks the end."""
    server.log("r8169 0000:03:00.0 end0: Link is Down")
    events = events_until(stream, lambda event: event["subject"] == "end0")
    return [event for event in events if event["subject"] != "end0"]


def seconds_of(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def test_each_event_is_tied_to_its_subject(server, watch):
    server.worker(51, container="train", command=b"python\0train.py\0", uid=1000)
    server.write("proc/53/status", "Name:\tpython\nTgid:\t51\n")
    stream = watch()
    shut_down = "XFS (dm-3): Filesystem has been shut down due to log error (0x2)."
    server.log(io_error(), READ_ONLY, shut_down, NO_ANSWER, EVICTED, hung(53), segfault(52))
    events = events_so_far(stream, server)
    assert {event["kind"] for event in events} == {"kernel"}
    assert [(event["topic"], event["subject"], event["pid"]) for event in events] == [
        ("disk", "sdb", None),
        ("filesystem", "/data", None),
        ("filesystem", "/scratch", None),
        ("nfs", "/mnt/models", None),
        ("lustre", "/lustre", None),
        ("hung_task", "python", 51),
        ("crash", "python", 52),
    ]
    assert events[3]["text"] == "NFS server nas.secret (mounted at /mnt/models) is not responding"
    assert events[5]["text"] == "train.py (51) in train has been blocked for more than 120 seconds"
    assert (events[5]["user"], events[5]["container"]) == ("ada", "train")
    assert events[6]["text"] == "python (52) had a segfault in libnccl.so.2"


def test_an_event_has_the_time_of_its_line(server, watch):
    stream = watch()
    server.log(io_error(), seconds=UPTIME - 30)
    sample = stream.until(lambda sample: sample["events"])
    assert seconds_of(sample["time"]) - seconds_of(sample["events"][0]["logged"]) == approx(30, abs=0.01)
    assert sample["kernel_log"][0]["age_seconds"] == 30


def test_no_process_can_forge_a_line(server, watch):
    stream = watch()
    server.log(io_error(), priority=11)
    server.log(io_error(), flag="c")
    server.log(f"audit: comm=x\\x0a3,9,9,-;{io_error()}", f"x\n DEVICE=b8:0;{io_error()}")
    server.log(f"{'x' * 20000}3,9,9,-;{io_error()}")
    server.log("EXT4-fs error ([7]: segfault at 0 ip 1 sp 2 error 4 in device sda1)[40+10]")
    assert [(e["topic"], e["pid"]) for e in events_so_far(stream, server)] == [("crash", 7)]


def test_a_flood_is_counted(server, watch):
    stream = watch()
    stream.process.send_signal(signal.SIGSTOP)  # so that the file is whole when it is read
    server.log(*(io_error(sector=n) for n in range(1000)), *map(segfault, range(100, 600)), READ_ONLY)
    stream.process.send_signal(signal.SIGCONT)
    events = events_until(stream, lambda event: event["topic"] == "filesystem")
    topics = [event["topic"] for event in events]
    assert (topics.count("disk"), topics.count("crash")) == (1, 17)
    assert all(e["text"].endswith(f"({e['lines']:,} times)") for e in events if e["lines"] > 1)
    log = stream.next()["kernel_log"]
    lines = lambda topic: sum(each["lines"] for each in log if each["topic"] == topic)
    assert (lines("disk"), lines("crash"), len(log)) == (1000, 500, 19)


def test_an_old_line_is_no_event_but_its_fault_lasts(hwtop, server, watch):
    hwtop.find()
    gone = "EXT4-fs (sdz1): Remounting filesystem read-only"
    server.log(io_error(), READ_ONLY, gone, xid(79), xid(31), segfault(9), seconds=UPTIME - 600)
    stream = watch()
    assert stream.first["events"] == [] and events_so_far(stream, server) == []
    findings = stream.until(lambda sample: sample["findings"])["findings"]
    assert sorted(finding["text"] for finding in findings) == [
        f"the kernel logged 10 minutes ago that the GPU at {CARD} reports Xid 79, it has fallen "
        "off the bus; restart the machine",
        "the kernel logged 10 minutes ago that the file system on sda1 (mounted at /data) was "
        "remounted read-only after an error; unmount it and check it",
    ]
    server.log("EXT4-fs (sda1): unmounting filesystem.", "NVRM: loading NVIDIA UNIX x86_64 Kernel")
    stream.until(lambda sample: not sample["findings"])


def state_of(stream, state):
    return stream.until(lambda sample: row(sample, "accelerators", state=state))["accelerators"][0]


def test_an_old_xid_is_the_cards_state_until_a_new_program_uses_it(server, card, watch):
    server.log(xid(119), seconds=500)
    stream = watch()
    faulty = state_of(stream, "fault")
    assert faulty["note"] == "Xid 119, its system processor timed out"
    assert faulty["action"] == "reset the card"
    server.worker(52, start=900 * 100)
    server.say(0, processes=[52, GIB, -1])
    state_of(stream, "available")


def test_the_drivers_verdict_in_the_log_lasts(server, card, watch):
    verdict = "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
    server.log(xid(119), f"NVRM: Xid (PCI:0000:1b:00): 154, {verdict}", seconds=500)
    assert state_of(watch(), "fault")["action"] == "restart the machine"


def test_the_drivers_verdict_ends_an_old_xid(server, card, watch):
    server.log(xid(119), seconds=500)
    server.say(0, field230=0)
    stream = watch()
    assert state_of(stream, "available") and events_so_far(stream, server) == []


def test_an_xid_is_one_event_whoever_reports_it(server, card, watch):
    stream = watch()
    state_of(stream, "available")
    server.log(xid(48))
    server.say(0, xids=[48])
    events = events_until(stream, lambda event: True)
    server.log(xid(79), xid(31))  # The library misses these.
    events += events_until(stream, lambda event: "Xid 31" in event["text"])
    assert [(event["kind"], event["subject"], event["pid"]) for event in events] == [
        ("accelerator_fault", CARD, None),
        ("kernel", CARD, None),
        ("kernel", CARD, 51),
    ]
    assert events[1]["text"] == (
        f"GPU 0 (H100 at {CARD}) reports Xid 79, it has fallen off the bus; restart the machine"
    )
    assert events[1]["cgroup"] == events[2]["cgroup"] and events[2]["container"] == "train"


def test_an_nvlink_error_is_critical_only_if_its_line_says_fatal(server, card, watch):
    stream = watch()
    state_of(stream, "available")
    server.say(0, xids=[149])
    events = events_until(stream, lambda event: True)
    server.log("NVRM: Xid (PCI:0000:1b:00): 149, NETIR_LINK_EVT Fatal   XC0 i0 Link 08 (0x004505c6)")
    events += events_until(stream, lambda event: True)
    assert [(event["kind"], event["severity"]) for event in events] == [
        ("accelerator_fault", "warning"),
        ("kernel", "critical"),
    ]


def oom_kills(server, count):
    server.cgroup("/team", cpu_stat="usage_usec 0", memory_events=f"oom_kill {count}")
    server.write("proc/vmstat", f"oom_kill {count}\n")


def test_the_log_names_the_victim_of_a_counted_kill(server, watch):
    oom_kills(server, 0)
    stream = watch("-d", 0.5)
    stream.process.send_signal(signal.SIGSTOP)
    server.log(VICTIM.format("/team", 77), KILLED.format(77))
    oom_kills(server, 1)
    stream.process.send_signal(signal.SIGCONT)
    [event] = events_until(stream, lambda event: True) + events_so_far(stream, server)
    assert (event["kind"], event["pid"]) == ("oom_kill", 77)
    assert event["text"] == "the kernel killed hog (77) in /team for lack of memory"


def test_a_kill_that_nothing_counts_is_an_event_of_the_log(server, watch):
    stream = watch()
    server.log(VICTIM.format("/team", 77), KILLED.format(77))
    server.log(VICTIM.format("/mine,task_memcg=/yours", 78), KILLED.format(78))
    events = events_so_far(stream, server)
    assert [(event["pid"], event["cgroup"]) for event in events] == [(77, "/team"), (78, None)]


@pytest.mark.parametrize("option", [("--container", "train"), ("-p", 51), ("-u", "ada")])
def test_a_filter_leaves_out_unrelated_events(server, watch, option):
    server.worker(51, container="train", uid=1000)
    server.worker(52, container="other")
    oom_kills(server, 0)
    everything, narrowed = watch(), watch(*option)
    oom_kills(server, 1)
    server.log(io_error(), hung(52), segfault(53))
    assert events_until(everything, lambda event: event["kind"] == "oom_kill")
    events = [event for sample in narrowed.settle() for event in sample["events"]]
    server.log(hung(51))
    assert [event["pid"] for event in events + events_until(narrowed, lambda event: True)] == [51]


def test_a_failing_disk_is_one_incident_and_redaction_hides_the_server(hwtop, server, watch, tmp_path):
    server.worker(51, command=b"python\0secret.py\0")
    server.log(EVICTED.replace("fs-", "secret-"), seconds=1)
    stream = watch("--record", tmp_path / "log")
    server.log(io_error("sda"), io_error("sda", 9), seconds=UPTIME - 5)
    server.log(READ_ONLY, hung(51))
    events_so_far(stream, server)
    server.log(NO_ANSWER, "nfs: server 10.secret not responding, timed out")
    events_until(stream, lambda event: event["subject"] == "10.secret")
    stream.close()
    replay = lambda *more: hwtop.run("--replay", tmp_path / "log", "--format", "json", *more).stdout
    disk, *others = json.loads(replay("--summary"))["incidents"]
    assert (disk["kind"], disk["subject"], disk["severity"]) == ("kernel", "sda", "critical")
    assert disk["text"].startswith("disk sda had an I/O error") and disk["text"].endswith(
        "; then the file system on sda1 (mounted at /data) was remounted read-only after an error; "
        "unmount it and check it; then secret.py (51) has been blocked for more than 120 seconds"
    )
    assert sorted(incident["subject"] for incident in others) == ["/mnt/models", "end0"]
    redacted = replay("--redact", *TABLES).decode()
    assert "was evicted" in redacted
    assert "secret" not in redacted and '"sda had an I/O error' in redacted


def test_an_incident_tells_a_fault_once_and_a_disk_silences_no_server(hwtop, server, watch, tmp_path):
    hwtop.find(all="off", kernel_fault="on", file_server_silent="on", file_server_silent_after="1s")
    requests = lambda count: server.write(
        "proc/self/mountstats",
        "device nas.secret:/models mounted on /mnt/models with fstype nfs4 statvers=1.1\n"
        f"\txprt:\ttcp 0 0 1 0 3 {count} 0 0 9 0\n\tper-op statistics\n",
    )
    requests(0)
    stream = watch("--record", tmp_path / "log")
    server.log(READ_ONLY)
    stream.until(lambda sample: sample["findings"])
    requests(1)
    stream.until(lambda sample: len(sample["findings"]) == 2)
    stream.close()
    summary = hwtop.run("--replay", tmp_path / "log", "--format", "json", "--summary").stdout
    disk, nfs = (incident["text"] for incident in json.loads(summary)["incidents"])
    assert disk.count("read-only") == 1 and nfs.startswith("NFS server nas.secret")


def test_a_file_may_come_late_or_be_replaced(hwtop, machine):
    stream = hwtop.stream("--sysroot", machine.root, "-d", 0.1, "--tables", "events,kernel_log")
    assert stream.first["missing"]["kernel_log"] == "there is no dev/kmsg under --sysroot"
    for count in 1, 2:
        records = (f"3,{n},9,-;{io_error(f'vd{n}')}\n" for n in range(count))
        machine.write("dev/kmsg", "".join(records))
        [event] = events_until(stream, lambda event: True)
        assert (event["subject"], event["lines"]) == (f"vd{count - 1}", 1)
    assert [each["lines"] for each in stream.next()["kernel_log"]] == [1, 1]


def diagnosis(hwtop, *arguments, **how):
    result = hwtop.run("--doctor", "--format", "json", *arguments, **how)
    return row(json.loads(result.stdout), "sources", source="kernel log")


def test_the_doctor_says_why_the_log_cannot_be_read(hwtop, server):
    assert diagnosis(hwtop, *server.options)["status"] == "works"
    (server.root / "dev/kmsg").chmod(0)
    denied = diagnosis(hwtop, *server.options, ordinary=True)
    assert denied["status"] == "not" and "dmesg_restrict" in denied["cause"]
    assert denied["fix"].startswith("sudo ")
    server.link("dev/kmsg", "/dev/zero")  # Some containers link it to their console.
    assert "--device /dev/kmsg" in diagnosis(hwtop, *server.options)["fix"]


def test_the_events_tab_lists_old_lines(hwtop, server):
    server.log(io_error(), seconds=UPTIME - 90)
    screen = hwtop.screen(*server.options)
    screen.wait("Events")
    screen.click("Events")
    screen.wait("Kernel log, since boot")
    screen.wait(r"1m30s +critical +disk +sdb +1 +had an I/O error")
