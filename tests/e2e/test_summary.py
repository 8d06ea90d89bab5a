"""--summary, --by, --every and --compare, against known workloads and the kernel's own totals."""

import csv
import fcntl
import io
import json
import os
import re
import select
import signal
import subprocess
import time

import pytest
from pytest import approx

from support import logs
from support.cgroups import IS_V2
from support.jobs import python
from support.program import PATIENCE, eventually, row

MIB = 1 << 20
START = 1_800_000_000  # 2027-01-15 08:00:00 UTC
UTC = {"TZ": "UTC"}
TABLES = {
    "system": [logs.column("hostname", logs.TEXT)],
    "processes": [
        logs.column("pid"),
        logs.column("user", logs.TEXT),
        logs.column("state", logs.TEXT),
        logs.column("cpu_percent", logs.RATE, 1e-7),
        logs.column("rss_bytes"),
        logs.column("write_bytes_per_second", logs.RATE),
        logs.column("name", logs.TEXT),
    ],
}


def write_log(path, seconds, load):
    """`load(second)` maps each (pid, name, user) to its CPU percentage and RSS in that second."""
    writer, used = logs.Writer(TABLES), {}
    for second in range(seconds):
        before, now = [], []
        for (pid, name, user), (percent, rss) in sorted(load(second).items()):
            cells = {"pid": pid, "user": user, "state": "S", "rss_bytes": rss, "name": name}
            before.append({**cells, "cpu_percent": used.get(pid, 0)})
            used[pid] = used.get(pid, 0) + percent * 10**7
            now.append({**cells, "cpu_percent": used[pid]})
        tables = {"system": [{"hostname": "node"}], "processes": now}
        writer.sample(START + second + 1, tables, {"processes": before})
    path.write_bytes(writer.data)
    return path


def night_load(second):
    """train triples its CPU use after a minute, and backup runs for ten seconds."""
    load = {
        (10, "train", "ada"): (100 if second < 60 else 300, (900 if second == 70 else 100) * MIB),
        (20, "serve", "bob"): (50, 200 * MIB),
    }
    return {**load, (30, "backup", "ada"): (20, 8 * MIB)} if 10 <= second < 20 else load


@pytest.fixture
def night(tmp_path):
    return write_log(tmp_path / "night", 120, night_load)


def output(hwtop, *options):
    result = hwtop.run(*options, env=UTC)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout.decode()


def summary(hwtop, log, *options):
    return json.loads(output(hwtop, "--replay", log, "--summary", "--format", "json", *options))


def column(answer, name, table="usage"):
    return [(each["name"], each[name]) for each in answer[table]]


def test_usage_of_a_recording(hwtop, night):
    answer = summary(hwtop, night)
    assert (answer["from"], answer["to"]) == ("2027-01-15T08:00:00.000Z", "2027-01-15T08:02:00.000Z")
    assert (answer["host"], answer["by"], answer["incidents"]) == ("node", "program", [])
    assert column(answer, "cpu_seconds") == [("train", 240), ("serve", 60), ("backup", 2)]
    train = answer["usage"][0]
    assert train["mean_memory_bytes"] == approx((100 + 800 / 120) * MIB, abs=1)
    assert (train["peak_memory_bytes"], train["peak_memory_sampled"]) == (900 * MIB, True)
    assert train["peak_memory_time"] == "2027-01-15T08:01:11.000Z"
    assert train["written_bytes"] is None and train["accelerator_held_seconds"] is None
    assert column(summary(hwtop, night, "--by", "user"), "cpu_seconds") == [("ada", 242), ("bob", 60)]


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--from", "08:01:01"], [("train", 180), ("serve", 30)]),
        (["--name", "b*"], [("backup", 2)]),
        (["--where", "user!=ada"], [("serve", 60)]),
        (["--tables", "usage", "--where", "cpu_seconds<1m"], [("backup", 2)]),
        (["-p", 20], [("serve", 60)]),
        (["--sort", "peak_memory_bytes", "--reverse", "--top", 1], [("backup", 2)]),
    ],
)
def test_choosing_what_is_added_up(hwtop, night, options, expected):
    assert column(summary(hwtop, night, *options), "cpu_seconds") == expected


def test_any_table_keeps_the_rows_that_ended(hwtop, night):
    answer = summary(hwtop, night, "--tables", "processes")
    expected = [("train", 200), ("serve", 50), ("backup", approx(2 / 1.2, abs=0.01))]
    assert column(answer, "cpu_percent", "processes") == expected


def test_text_and_csv_have_the_same_figures(hwtop, night):
    lines = output(hwtop, "--replay", night, "--summary").splitlines()
    assert lines[0].startswith("node  2027-01-15 08:00:00 to 08:02:00 UTC")
    [train] = [line.split() for line in lines if line.startswith("train")]
    assert {"900M", "08:01:11"} <= set(train)
    printed = output(hwtop, "--replay", night, "--summary", "--format", "csv")
    rows = [(each["name"], float(each["cpu_seconds"])) for each in csv.DictReader(io.StringIO(printed))]
    assert rows == column(summary(hwtop, night), "cpu_seconds")


def test_every_gives_one_sample_for_each_period(hwtop, night):
    printed = output(hwtop, "--replay", night, "--every", "50s", "--format", "json")
    samples = list(map(json.loads, printed.splitlines()))
    assert [sample["interval_seconds"] for sample in samples] == [50, 50, 20]
    assert [row(sample, "processes", pid=10)["cpu_percent"] for sample in samples] == [100, 260, 300]
    assert [bool(row(sample, "processes", pid=30)) for sample in samples] == [True, False, False]

    options = "--every", "1m", "--by", "user", "--format", "json", "-n", 1
    assert column(json.loads(output(hwtop, "--replay", night, *options)), "cpu_seconds") == [
        ("ada", 62),
        ("bob", 30),
    ]


def test_compare_puts_the_largest_change_first(hwtop, night, tmp_path):
    earlier = write_log(tmp_path / "earlier", 60, night_load)
    for baseline in ("08:00:01", earlier):
        answer = summary(hwtop, night, "--from", "08:01:01", "--compare", baseline)
        assert answer["baseline_to"] == "2027-01-15T08:01:00.000Z"
        assert column(answer, "cpu_seconds") == [("train", 180), ("backup", 0), ("serve", 30)]
        assert [each["baseline_cpu_seconds"] for each in answer["usage"]] == [60, 2, 30]


def test_a_baseline_is_only_its_own_period(hwtop, night):
    answer = summary(hwtop, night, "--from", "08:01:01", "--compare", "2027-01-15 07:59:30")
    assert answer["baseline_covered_seconds"] == 30
    result = hwtop.run("--replay", night, "--compare", "2027-01-15 07:00", env=UTC)
    assert result.returncode == 1 and b"no sample in the baseline's period" in result.stderr


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--summary", "--by", "team"], "'team' is not container, user, program or process"),
        (["--by", "user"], "--by needs --summary"),
        (["--summary", "--every", "1m"], "--every does not apply"),
        (["--compare", "no-such-file"], "there is no file no-such-file"),
    ],
)
def test_mistakes_are_refused(hwtop, night, options, complaint):
    result = hwtop.run("--replay", night, *options)
    assert (result.returncode, result.stdout) == (2, b"") and complaint in result.stderr.decode()


def record(hwtop, log, action, *options):
    """Records from before `action` until a whole sample after it."""
    stream = hwtop.stream("--record", log, "--tables", "system", *options)
    stream.settle()
    action()
    stream.take(1)
    stream.settle()
    stream.close()
    return log


def test_totals_of_short_processes_agree_with_the_kernel(cgroups, hwtop, workload, on_disk):
    box = cgroups.make("lxc.payload.box")
    parent = workload(
        f"""
        step()
        for turn in range(60):
            if not os.fork():
                burn(0.02)
                write('{on_disk}/%d' % turn, 256 << 10)
                os._exit(0)
            os.wait()
        """,
        prefix=cgroups.entering(box),
    )

    def kernel_seconds():
        if IS_V2:
            return int(cgroups.file("cpu", box, "cpu.stat").read_text().split()[1]) / 1e6
        return int(cgroups.file("cpuacct", box, "cpuacct.usage").read_text()) / 1e9

    def kernel_written():
        return int(open(f"/proc/{parent.pid}/io").read().split("\nwrite_bytes:")[1].split()[0])

    seconds, written = kernel_seconds(), kernel_written()
    log = record(hwtop, on_disk / "log", parent.go, "-d", 0.5)
    seconds, written = kernel_seconds() - seconds, kernel_written() - written
    for by in ("container", "user", "program", "process"):
        usage = summary(hwtop, log, "--cgroup", box, "--by", by)["usage"]
        # The kernel gives a parent its children's user and system time in ticks of 10 ms,
        # so the two together can be 20 ms short.
        assert sum(each["cpu_seconds"] for each in usage) == approx(seconds, abs=0.025), by
        if by != "container":
            assert sum(each["written_bytes"] or 0 for each in usage) == approx(written, rel=0.01), by


def test_a_spike_between_two_samples_is_the_peak(hwtop, workload, tmp_path):
    spiky = workload("step()\nlen(b'x' * (150 << 20))")
    log = record(hwtop, tmp_path / "log", spiky.go, "-d", 0.5, "-p", spiky.pid)
    [used] = summary(hwtop, log, "--by", "process")["usage"]
    mark = int(open(f"/proc/{spiky.pid}/status").read().split("VmHWM:")[1].split()[0]) * 1024
    assert mark > 150 * MIB and used["peak_memory_bytes"] == approx(mark, rel=0.01)
    assert used["peak_memory_sampled"] is False


def test_a_spike_that_is_killed_has_its_limit_as_the_peak(cgroups, hwtop, workload, tmp_path):
    box = cgroups.make("lxc.payload.box", memory=100 * MIB)
    for swap in ("memory.memsw.limit_in_bytes", "memory.swap.max"):
        if (file := cgroups.file("memory", box, swap)).exists():
            file.write_text(str(100 * MIB if "memsw" in swap else 0))
    workload("", prefix=cgroups.entering(box))
    hog = [*cgroups.entering(box), "dd", "if=/dev/zero", "of=/dev/null", "bs=300M", "count=1"]
    log = record(hwtop, tmp_path / "log", lambda: subprocess.run(hog), "-d", 1)
    answer = summary(hwtop, log, "--cgroup", box)
    [used] = answer["usage"]
    assert (used["name"], used["memory_limit_bytes"]) == ("box", 100 * MIB)
    assert used["peak_memory_of_limit_percent"] == approx(100, abs=3)
    assert [each["severity"] for each in answer["incidents"]] == ["critical"]


def test_pages_that_workers_share_count_once(hwtop, workload):
    family = workload(
        """
        shared = b'x' * (120 << 20)
        workers = [os.fork() or time.sleep(600) for _ in range(8)]
        step(",".join(map(str, [os.getpid(), *workers])))
        """
    )
    options = "--summary", "--by", "program", "--format", "json", "-n", 3, "-p", family.said
    [used] = json.loads(hwtop.print(*options))["usage"]
    assert used["processes"] == 9
    assert 120 * MIB < used["mean_memory_bytes"] <= used["peak_memory_bytes"] < 160 * MIB


def test_a_commands_summary_counts_shared_pages_once(hwtop):
    source = """
        shared = b'x' * (120 << 20)
        for worker in [os.fork() or time.sleep(1.4) or os._exit(0) for _ in range(8)]:
            os.wait()
    """
    said = hwtop.run("--", *python(source)).stderr.decode()
    assert 120 <= float(re.search(r"peak memory +([\d.]+)M", said)[1]) < 200, said


def test_progress_shows_on_a_terminal_and_ctrl_c_cancels(hwtop, night, tmp_path):
    """The replay waits for a reader of its output, which makes it last long enough."""
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        options = "--replay", night, "--every", 1, "--format", "json", "--output", fifo
        terminal = hwtop.screen(*options, prefix=["sh", "-c", 'exec "$@" 2>&1', "sh"])
        eventually(lambda: select.select([reader], [], [], 0)[0])
        time.sleep(1.1)
        terminal.wait_until(lambda: reader.read(4096) and "reading the recording:" in terminal.text)
        terminal.process.send_signal(signal.SIGINT)
        terminal.process.wait(PATIENCE)


@pytest.mark.full
def test_compare_has_functions_if_both_periods_have_a_profile(hwtop, tmp_path):
    for name, program in [("before", "sha1sum"), ("after", "md5sum")]:
        options = "--record", tmp_path / name, "--trace", "profile", "--", program
        if hwtop.run(*options, input=bytes(100 * MIB)).returncode:
            pytest.skip("needs permission to profile")
    functions = summary(hwtop, tmp_path / "after", "--compare", tmp_path / "before")["profile_functions"]
    changes = [each["change_percent"] for each in functions]
    assert changes == sorted(changes, reverse=True) and changes[0] > 0
    assert any(each["self_samples"] and not each["baseline_self_samples"] for each in functions)
    assert any(each["baseline_self_samples"] and not each["self_samples"] for each in functions)


def test_ctrl_c_ends_a_live_summary_with_its_answer(hwtop, tmp_path):
    log = tmp_path / "log"
    command, env = hwtop.launch(["--summary", "--format", "json", "-d", 0.1, "--record", log])
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        eventually(lambda: len(hwtop.run("--replay", log, "--format", "json").stdout.splitlines()) > 2)
        process.send_signal(signal.SIGINT)
        live = json.loads(process.communicate(timeout=PATIENCE)[0])
    replayed = summary(hwtop, log)
    assert live["usage"] and (live["usage"], live["machine"]) == (replayed["usage"], replayed["machine"])
