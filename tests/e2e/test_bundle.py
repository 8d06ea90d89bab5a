"""--bundle: what is in it, what is said to be missing, and that nothing is lost on the way."""

import json
import os
import re
import resource
import signal
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support.jobs import python
from support.program import PATIENCE, eventually
from support.terminal import Terminal

ENVIRONMENT = "cache_memory_status disk_memory_status kernel_info os_info process_status".split()
# As npucollector's are: not executable, with a function for each phase.
PLUG_IN = """#!/bin/bash
pre_process() { mkdir -p $1/extra-info/mine; echo pre >$1/extra-info/mine/order; }
running_process_once() { echo $$ >$1/extra-info/mine/running; }
running_process() { while true; do running_process_once $1; sleep 60; done; }
post_process() { echo post >>$1/extra-info/mine/order; }
$1 $2
"""


def unpacked(archive):
    with tarfile.open(archive) as packed:
        members = [member for member in packed if member.isfile()]
        assert {member.name.split("/")[0] for member in members} == {archive.name[:-7]}
        return {m.name.split("/", 1)[1]: packed.extractfile(m).read() for m in members}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def bundle(hwtop, folder):
    def making(*arguments, status=0, **how):
        result = hwtop.run("--bundle", "b.tar.gz", *arguments, **how)
        assert result.returncode == status, result.stderr
        files = unpacked(folder / "b.tar.gz")
        return result, files, files["manifest.txt"].decode()

    return making


def script(path, text, mode=0o755):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def test_the_layout(hwtop, bundle, folder, tmp_path):
    job = ["sh", "-c", "echo out; echo error >&2; exit 9", "$(touch hit); 'x'"]
    result, files, manifest = bundle("--", *job, status=9, env={"TOKEN": "hush-hush"})
    assert result.stdout == b"out\n" and result.stderr.startswith(b"error\n")
    assert sorted(files["log/host/screen.txt"].split()) == [b"error", b"out"]
    words = subprocess.check_output([b"sh", b"-c", b"printf '%s\\n' " + files["log/host/user_cmd"]])
    assert words.decode().splitlines() == job
    assert all(files[f"extra-info/environment/{name}"] for name in ENVIRONMENT)
    assert b"MemTotal" in files["extra-info/environment/cache_memory_status"]
    assert json.loads(files["hwtop/doctor.json"])["sources"] and b"status 9" in files["hwtop/report/report.html"]
    (tmp_path / "log").write_bytes(files["hwtop/recording.hwtop"])
    assert "exit 9" in hwtop.print("--replay", tmp_path / "log", "--tables", "job")

    assert set(re.findall(r"^collected +(.*): \d+ bytes", manifest, re.M)) == set(files) - {"manifest.txt"}
    assert re.search(r"^skipped +environment variables: not asked for", manifest, re.M)
    assert not any(b"hush-hush" in content for content in files.values())
    assert os.listdir(folder) == ["b.tar.gz"] and (folder / "b.tar.gz").stat().st_mode & 0o777 == 0o600


def test_without_a_command_it_describes_the_machine(bundle):
    _, files, manifest = bundle("-n", 2, "-d", 0.1, "--bundle-env", env={"TOKEN": "asked-for"})
    assert b"TOKEN=asked-for\n" in files["extra-info/environment/variables"]
    assert "screen.txt: absent" in manifest and b"wall time" in files["hwtop/summary.txt"]
    assert "stacks.txt: absent: collected only for processes chosen with -p" in manifest


@pytest.mark.parametrize("interrupt", ["Ctrl-C", "SIGTERM"])
def test_a_hung_job_that_is_interrupted_leaves_its_stacks(hwtop, folder, interrupt):
    """Ctrl-C reaches the job at once. The job then stays a while in another function."""
    os.mkfifo("shard")
    job = python("""
        import signal, time
        def shut_down(*_): time.sleep(1.5); os._exit(3)
        def read_shard(): os.read(os.open("shard", os.O_RDWR), 1)
        signal.signal(signal.SIGINT, shut_down)
        signal.signal(signal.SIGTERM, shut_down)
        read_shard()
    """)
    command, env = hwtop.launch(["--bundle", "b.tar.gz", "-d", 0.1, "--", *job])
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL, start_new_session=True) as process:

        def has_recorded_the_hang():
            recordings = list(folder.glob("b.*/hwtop/recording.hwtop"))
            return recordings and b"read_shard (" in hwtop.run("--replay", *recordings, "--stacks").stdout

        try:
            eventually(has_recorded_the_hang, 3 * PATIENCE, pause=0.1)
        finally:
            if interrupt == "Ctrl-C":
                os.killpg(process.pid, signal.SIGINT)
            else:
                process.terminate()
    assert process.returncode == 3
    stacks = unpacked(folder / "b.tar.gz")["hwtop/stacks.txt"].decode()
    assert f"waits on {folder}/shard in read" in stacks and "python read_shard (" in stacks
    assert "shut_down" not in stacks


@pytest.mark.parametrize("options, absence", [([], None), (["--no-module", "stacks"], "stacks: switched off")])
def test_the_stacks_of_a_running_process(bundle, workload, options, absence):
    job = workload("def waits(): step()\nwaits()")
    _, files, manifest = bundle("-n", 1, "-d", 0.1, "-p", job.pid, *options)
    if absence:
        assert absence in manifest and "hwtop/stacks.txt" not in files
    else:
        assert b"python waits (" in files["hwtop/stacks.txt"]


def test_the_job_keeps_its_terminal_and_is_shown_live(hwtop, folder, cleanup):
    job = python("""
        print("tty", *map(os.isatty, range(3)), *os.get_terminal_size())
        print("typed", input())
    """)
    command, env = hwtop.launch(["--bundle", "b.tar.gz", "--", *job])
    terminal = cleanup(Terminal(command, (93, 31), env=env))
    terminal.wait("^tty True True False 93 31")
    terminal.send("hello\r")
    terminal.wait("^typed hello")
    assert terminal.finish()[0] == 0
    assert unpacked(folder / "b.tar.gz")["log/host/screen.txt"].endswith(b" 93 31\ntyped hello\n")


def test_a_reader_that_leaves_ends_the_job_as_it_would_have(hwtop, folder):
    command, env = hwtop.launch(["--bundle", "b.tar.gz", "--", "yes"])
    pipeline = ["bash", "-c", '"$@" | head -1; exit $PIPESTATUS', "bash", *command]
    result = subprocess.run(pipeline, env=env, capture_output=True, timeout=60)
    assert (result.returncode, result.stdout) == (141, b"y\n") and (folder / "b.tar.gz").exists()


@pytest.fixture
def cores():
    if not re.fullmatch(r"[^|@/][^/]*\n", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("needs a kernel.core_pattern that writes into the working directory")
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("needs a hard limit that allows cores")
    return ["prlimit", "--core=0:"]


def test_a_crash_leaves_its_core_in_the_bundle(bundle, folder, cores):
    job = ["sh", "-c", "sh -c 'echo $$; kill -SEGV $$'; exit 1"]
    result, files, _ = bundle("--", *job, status=1, prefix=cores)
    assert files[f"extra-info/stackcore/host/core.{int(result.stdout)}"][:4] == b"\x7fELF"
    assert os.listdir(folder) == ["b.tar.gz"]


def test_a_core_that_is_too_large_or_not_the_jobs_stays_out(bundle, folder, cores):
    crash = ["sh", "-c", "kill -ABRT $$"]
    _, files, manifest = bundle("--core-size", "64K", "--", *crash, status=134, prefix=cores)
    assert re.search(r"^skipped .*core.*: too large", manifest, re.M)
    os.remove("b.tar.gz")
    subprocess.run(["prlimit", "--core=unlimited:", *crash])
    (other,) = os.listdir(folder)
    _, more, _ = bundle("--", "true", prefix=cores)
    assert not any("stackcore" in name for name in [*files, *more]) and (folder / other).exists()


CRASH_AFTER_MAIN = """
import ctypes, os, resource, signal, threading, time
def crash():
    while os.path.exists("/proc/self/cwd"):
        time.sleep(0.05)
    os.chdir("work")
    while resource.getrlimit(resource.RLIMIT_CORE)[0]:
        time.sleep(0.05)
    signal.pthread_kill(threading.get_ident(), signal.SIGSEGV)
threading.Thread(target=crash).start()
ctypes.CDLL(None).pthread_exit(None)
"""


@pytest.mark.parametrize("main_thread_exits", [False, True])
def test_a_core_replaces_no_file(bundle, folder, cores, main_thread_exits):
    (folder / "work").mkdir()
    name = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if "%" in name or Path("/proc/sys/kernel/core_uses_pid").read_text() != "0\n":
        pytest.skip("needs a kernel.core_pattern that is the same for every process")
    (folder / "work" / name).write_text("precious")
    crash = 'cd work; until [ "$(ulimit -c)" = 0 ]; do sleep 0.05; done; kill -SEGV $$'
    job = ["python3", "-c", CRASH_AFTER_MAIN] if main_thread_exits else ["sh", "-c", crash]
    _, _, manifest = bundle("--", *job, status=139, prefix=cores)
    assert (folder / "work" / name).read_text() == "precious"
    assert re.search(r"^skipped +core files: switched off for processes in .*/work, where", manifest, re.M)


def test_a_hard_limit_on_cores_is_named(bundle):
    assert "ulimit -Hc" in bundle("--", "true", prefix=["prlimit", "--core=0:0"])[2]


def test_a_plug_in_of_npucollector(bundle, tmp_path):
    plug_in = script(tmp_path / "mine.sh", PLUG_IN, 0o644)
    job = 'cd $NPU_COLLECT_PATH/extra-info/mine; until [ -s running ]; do sleep 0.05; done; echo job >>order'
    _, files, manifest = bundle("--module", plug_in, "--", "sh", "-c", job)
    assert files["extra-info/mine/order"] == b"pre\njob\npost\n" and "failed" not in manifest
    assert not os.path.exists(f"/proc/{int(files['extra-info/mine/running'])}")


def test_no_module_runs_before_every_option_is_checked(hwtop, folder, tmp_path):
    module = script(tmp_path / "mine.sh", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    result = hwtop.run("--bundle", "b.tar.gz", "--module", module, "--serve", "no-port")
    assert result.returncode == 2 and b"does not end in a port" in result.stderr
    assert not (tmp_path / "ran").exists() and not list(folder.glob("b.*"))


def test_modules_that_fail_hang_or_are_switched_off(bundle, tmp_path):
    scripts = {
        "fails": "echo no luck; exit 4",
        "hangs": f'trap "" TERM; [ $1 = post_process ] || exit 0; sleep 600 & echo $! >{tmp_path}/pid; wait',
        "unwanted.sh": "touch $2/unwanted",
    }
    options = ["--module-timeout", 2, "--no-module", "Ascend, unwanted"]
    for name, text in scripts.items():
        options += ["--module", script(tmp_path / name, f"#!/bin/sh\n{text}\n")]
    result, files, manifest = bundle(*options, "--", "sh", "-c", 'echo "ran$NPU_COLLECT_PATH"')
    assert result.stdout == b"ran\n" and files["hwtop/modules/fails.log"] == b"no luck\n"
    for line in ["fails pre_process: exit status 4", "hangs post_process: it hung", "ascend: switched off"]:
        assert line in manifest
    assert "unwanted" not in files
    stat = Path(f"/proc/{int((tmp_path / 'pid').read_text())}/stat")
    eventually(lambda: subprocess.run(["grep", "-qs", " S ", stat]).returncode)


def test_vendors_material_from_stand_ins_for_their_tools(bundle, tmp_path):
    script(tmp_path / "bin/npu-smi", '#!/bin/sh\necho "npu-smi $*"\n')
    export = "for d in hisi_logs/device-0 slog/dev-os-3; do mkdir -p 2026/$d; echo $1 >2026/$d/x.log; done"
    script(tmp_path / "bin/msnpureport", f"#!/bin/sh\n{export}\n")
    job = """
        mkdir -p $NPU_COLLECT_PATH/extra-info/graph/$$_0 $ASCEND_PROCESS_LOG_PATH/debug/plog
        echo graph >$NPU_COLLECT_PATH/extra-info/graph/$$_0/ge_proto.txt
        for pid in $$ 1; do echo $pid >$ASCEND_PROCESS_LOG_PATH/debug/plog/plog-${pid}_2026.log; done
        echo $$
    """
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "ASCEND_PROCESS_LOG_PATH": str(tmp_path / "logs")}
    result, files, _ = bundle("--", "sh", "-c", job, env=env)
    pid = int(result.stdout)
    assert files["extra-info/environment/npu-smi_after"] == b"npu-smi info\n"
    assert files["extra-info/bbox/device-0/x.log"] == files["log/device/system/dev-os-3/x.log"] == b"-f\n"
    assert files[f"extra-info/graph/{pid}_0/ge_proto.txt"] == b"graph\n"
    assert [name for name in files if "cann" in name] == [f"log/host/cann/debug/plog/plog-{pid}_2026.log"]


@pytest.mark.alone
def test_the_kernels_messages_during_the_run(hwtop, cgroups, bundle):
    if not os.access("/dev/kmsg", os.R_OK):
        pytest.skip("needs /dev/kmsg")
    small = cgroups.entering(cgroups.make("small", memory=16 << 20))
    _, files, _ = bundle("--", *small, "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", status=137)
    assert re.search(rb"^\[ *\d+\.\d+\] .*Killed process \d+ \(dd\)", files["log/host/driver/kernel.log"], re.M)
    assert b"Linux version" not in files["log/host/driver/kernel.log"]


@pytest.mark.root
def test_an_ordinary_user_is_told_what_needs_root(hwtop):
    if Path("/proc/sys/kernel/dmesg_restrict").read_text() != "1\n":
        pytest.skip("needs kernel.dmesg_restrict=1")
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o777)
        hwtop.run("--bundle", f"{shared}/b.tar.gz", "--", "/bin/true", ordinary=True)
        assert b"kernel.log): not root" in unpacked(Path(shared, "b.tar.gz"))["manifest.txt"]


def test_an_existing_file_is_kept_whenever_it_appears(hwtop, folder):
    result = hwtop.run("--bundle", "b.tar.gz", "--", "sh", "-c", "echo mine >b.tar.gz")
    kept = re.search(r"File exists; what was collected is in (.*)", result.stderr.decode())[1]
    assert result.returncode == 0 and Path(kept, "log/host/user_cmd").exists()
    assert set(os.listdir(folder)) == {Path(kept).name, "b.tar.gz"}
    result = hwtop.run("--bundle", "b.tar.gz", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, b"") and b"not overwritten" in result.stderr
    assert (folder / "b.tar.gz").read_text() == "mine\n"


def test_a_full_disk_leaves_the_folder_and_no_archive(hwtop, sandbox):
    sandbox.sh("mount -t tmpfs -o size=2M small /mnt")
    job = ["sh", "-c", "head -c 1200K /dev/urandom >$NPU_COLLECT_PATH/dump"]
    errors = hwtop.run("--bundle", "/mnt/b.tar.gz", "--", *job, prefix=sandbox.prefix).stderr.decode()
    kept = re.search(r"No space left on device; what was collected is in /mnt/(.*)", errors)[1]
    assert sandbox.sh(f"ls /mnt; wc -c </mnt/{kept}/dump").split() == [kept, "1228800"]
