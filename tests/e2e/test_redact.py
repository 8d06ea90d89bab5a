"""--redact: secrets are planted everywhere, and every decompressed byte is searched for them."""

import gzip
import io
import json
import os
import sys
import tarfile

import pytest

from support import logs
from support.program import eventually
from support.scenarios import Scenario
from support.tracing import Tracing

SECRET, NUMBER = "hunter2", "19283"
VARIABLES = {
    "TOKEN": SECRET,
    "CUDA_VISIBLE_DEVICES": SECRET,
    "TORCHELASTIC_RUN_ID": SECRET,
    "RANK": "1",
    "WORLD_SIZE": NUMBER,
    "OMP_NUM_THREADS": NUMBER,
    "LD_LIBRARY_PATH": f"/{SECRET}",
}
# It prints, opens, waits on and runs what it is given. A child crashes, and then the job itself.
JOB = """
import os, subprocess, sys, threading, time
def wait_for_pipe():
    os.read(os.open(sys.argv[1] + ".pipe", os.O_RDWR), 1)
def work():
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        pass
print(sys.argv, os.environ["TOKEN"], flush=True)
os.mkfifo(sys.argv[1] + ".pipe")
threading.Thread(target=wait_for_pipe, daemon=True).start()
kept = open(sys.argv[1], "w")
for _ in range(5):
    subprocess.run(["sh", "-c", "sleep 0.1; kill -SEGV $$", sys.argv[1]])
    work()
for _ in range(60):  # on a busy machine, the first stacks take longer
    if "wait_for_pipe" not in open("../printed").read():
        work()
os.abort()
"""


def opened(data):
    """The data, and all that is compressed or packed in it."""
    yield data
    if data.startswith(logs.MAGIC):
        yield from (frame.payload for frame in logs.frames(data))
    elif data.startswith(b"\x1f\x8b"):
        yield gzip.decompress(data)
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                yield from opened(archive.extractfile(member).read())


def leaks(path, word=SECRET):
    files = [file for file in [path, *path.rglob("*")] if file.is_file()]
    assert files
    parts = [part for file in files for part in opened(file.read_bytes())]
    places = [(part, part.find(word.encode())) for part in parts]
    return [part[max(at - 80, 0) : at + 80] for part, at in places if at >= 0]


def samples(hwtop, path, *arguments):
    result = hwtop.run("--replay", path, "--format", "json", *arguments)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def run_job(hwtop, tmp_path, monkeypatch):
    (folder := tmp_path / SECRET).mkdir()
    (script := folder / f"{SECRET}.py").write_text(JOB)
    monkeypatch.chdir(folder)

    def running(*options):
        tables = "--tables", "threads,thread_stacks"
        options += ("-d", 0.2, "--format", "json", "--output", tmp_path / "printed", *tables)
        result = hwtop.run(*options, "--", sys.executable, script, SECRET, env=VARIABLES)
        assert result.returncode in (134, -6) and SECRET.encode() in result.stdout, result.stderr

    return running


def test_a_job_leaves_no_secret_in_any_output(run_job, hwtop, tmp_path):
    outputs = {"--record": "r.hwtop", "--report": "report", "--bundle": "b.tar.gz"}
    run_job("--redact", *(f"{option}={tmp_path / name}" for option, name in outputs.items()))
    for name in [*outputs.values(), "printed"]:
        assert leaks(tmp_path / name) == []
    assert leaks(tmp_path / "b.tar.gz", "core: left out by --redact")
    assert leaks(tmp_path / "r.hwtop", "wait_for_pipe")
    is_python = lambda process: process["name"].startswith("python") and process["threads"] == 2
    recorded = samples(hwtop, tmp_path / "r.hwtop")
    pairs = [(s, p) for s in recorded for p in s["processes"] if is_python(p) and p["rss_bytes"]]
    last, python = pairs[-1]
    assert python["command"] == python["title"] == python["name"]
    assert python["omp_num_threads"] is python["world_size"] is None
    assert last["missing"]["processes.rank"] == "removed by --redact"


@pytest.mark.parametrize("traces", ["", pytest.param("opens,execs,profile", marks=pytest.mark.root)])
def test_a_replay_leaves_no_secret(traces, run_job, hwtop, build, cleanup, tmp_path):
    if traces:
        Tracing(hwtop, build, cleanup).need("profile")
    whole, part, report = tmp_path / "whole", tmp_path / "part", tmp_path / "report"
    run_job("--record", whole, *(["--trace", traces] if traces else []))
    planted = {"processes": ["command", "title", "visible_devices", "launch"]}
    planted.update({"thread_stacks": ["waits_on", "stack"]})
    if traces:
        planted.update({"opens": ["file"], "execs": ["command"], "profile": ["stack"]})
    recorded = samples(hwtop, whole, "--tables", ",".join(planted))
    for table, columns in planted.items():
        for column in columns:
            assert SECRET in str([r[column] for s in recorded for r in s[table]]), (table, column)

    result = hwtop.run("--replay", whole, "--redact", "--record", part, "--report", report)
    assert result.returncode == 0, result.stderr
    assert leaks(part) == leaks(report) == []
    for before, after in zip(recorded, samples(hwtop, part, "--tables", ",".join(planted))):
        for table in planted:
            assert len(after[table]) == len(before[table])
        cpu = [[p["cpu_percent"] for p in sample["processes"]] for sample in (before, after)]
        assert cpu[0] == cpu[1]


def test_the_details_of_a_process_leave_no_secret(hwtop, workload, tmp_path):
    (folder := tmp_path / SECRET).mkdir()
    script = """
        kept, server = open("file", "w"), socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        step(client.getsockname()[1])
    """
    process = workload(script, cwd=folder)
    options = "-p", process.pid, "--tables", "processes,process_details,open_files,connections"
    plain = hwtop.sample(*options, "--record", tmp_path / "plain")
    assert SECRET in str(plain["open_files"]) and SECRET in str(plain["process_details"])
    redacted = hwtop.sample(*options, "--record", tmp_path / "redacted", "--redact")
    assert len(redacted["open_files"]) == len(plain["open_files"])
    for word in (SECRET, f":{process.said}"):
        assert leaks(tmp_path / "plain", word) and leaks(tmp_path / "redacted", word) == []


def test_findings_stay_without_their_titles(hwtop, machine, tmp_path):
    machine.process(10, "python3", f"python3\0{SECRET}.py\0".encode(), state="D")
    machine.process(11, "python3", b"python3\0other.py\0")
    hwtop.find(all="off", process_stuck="on", process_stuck_after="1s")
    whole, part = tmp_path / "whole", tmp_path / "part"
    stream = hwtop.stream("--sysroot", machine.root, "--record", whole)
    (finding,) = stream.until(lambda sample: sample["findings"])["findings"]
    stream.close()

    where = "--where", f"command~{SECRET}"
    assert hwtop.run("--replay", whole, "--redact", "--record", part, *where).returncode == 0
    assert leaks(whole) and leaks(part) == []
    last = samples(hwtop, part)[-1]
    assert [process["pid"] for process in last["processes"]] == [10]
    (redacted,) = last["findings"]
    assert (redacted["started"], redacted["subject"]) == (finding["started"], "python3")
    assert redacted["text"].startswith("python3 (pid 10) has been in uninterruptible sleep")


@pytest.mark.parametrize("option", ["--summary", "--check", "--report={}/o", "--record={}/o"])
def test_a_recordings_own_expression_is_left_out(option, hwtop, machine, tmp_path):
    machine.process(10, "python3", f"python3\0{SECRET}.py\0".encode())
    options = "--sysroot", machine.root, "--where", f"command~{SECRET}", "--headless"
    hwtop.run(*options, "--record", tmp_path / "r", "-n", 2, "-d", 0.05)
    result = hwtop.run("--replay", tmp_path / "r", "--redact", option.format(tmp_path))
    if "=" not in option:
        (tmp_path / "o").write_bytes(result.stdout)
    assert leaks(tmp_path / "o") == []
    assert option == "--check" or leaks(tmp_path / "o", "--where ")


@pytest.mark.full
def test_a_hung_job_leaves_no_file_or_rank(hwtop, binary, build, cleanup, tmp_path):
    command = sys.executable, "ranks.py", "read_next_shard", 2
    job = cleanup(Scenario(binary, build, command, "job_stalled = 3s\n", both=False))
    whole, live, part, report = (tmp_path / name for name in ("whole", "live", "part", "report"))
    watchers = job.watch("--record", whole), job.watch("--record", live, "--redact")
    plain, redacted = (watcher.wait_for_finding("job_stalled")["text"] for watcher in watchers)
    assert "rank 1 is reading /" in plain and " is reading a file in read_next_shard," in redacted
    assert {process["title"][:6] for process in watchers[1].samples()[-1]["job_processes"]} == {"python"}
    eventually(lambda: b"read_next_shard" in hwtop.run("--replay", whole, "--stacks").stdout)
    job.close()

    assert hwtop.run("--replay", whole, "--redact", "--record", part, "--report", report).returncode == 0
    assert b"read_next_shard" in hwtop.run("--replay", part, "--stacks").stdout
    for word in ("shard.fifo", "ranks.py", job.folder.name, "rank 1"):
        assert leaks(whole, word) and leaks(live, word) == leaks(part, word) == leaks(report, word) == []


def test_events_name_a_process_without_its_title(hwtop, tmp_path):
    columns = [logs.column(name, logs.TEXT) for name in ("kind", "subject", "text")]
    process = [logs.column("pid"), logs.column("name", logs.TEXT)]
    writer = logs.Writer({"processes": process, "events": [*columns, logs.column("pid")]})
    events = [
        ("exit", 7, f"a (7) {SECRET}.py (7) in db crashed with SIGSEGV after 2s"),
        ("oom_kill", 8, f"the kernel killed {SECRET}.py (8) in db for lack of memory"),
        ("exit", 9, f"{SECRET}.py ended in a way that this release does not write"),
    ]
    rows = [{"kind": kind, "subject": "db", "pid": pid, "text": text} for kind, pid, text in events]
    writer.sample(1e9, {"processes": [{"pid": 7, "name": "python3"}], "events": rows})
    (tmp_path / "r").write_bytes(writer.data)
    (sample,) = samples(hwtop, tmp_path / "r", "--redact")
    assert {event["pid"]: event["text"] for event in sample["events"]} == {
        7: "python3 (7) in db crashed with SIGSEGV after 2s",
        8: "the kernel killed a process (8) in db for lack of memory",
        9: "db: exit (--redact removed the sentence)",
    }


@pytest.mark.parametrize("option", ["--bundle-env", f"--module={os.devnull}"])
def test_it_refuses_what_it_cannot_check(hwtop, option, tmp_path):
    result = hwtop.run("--redact", "--bundle", tmp_path / "b.tar.gz", option)
    assert result.returncode == 2 and b"cannot check" in result.stderr
