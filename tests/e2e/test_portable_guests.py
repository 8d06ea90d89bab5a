"""The portable build on x86-64 and on Arm, in guests whose only shared library is glibc 2.17."""

import base64
import io
import json
import re
import shutil
import tarfile

import pytest

from support.accelerators import C500_BUSES, Server
from support.arm import run_in_arm_guest
from support.counters import counted
from support.exporter import Metrics
from support.guest import INIT, boot, find_kernel, pack, parts_of
from support.portable import portable_build
from support.program import row
from support.terminal import ByteStream, Screen
from support.tracing import rows, through, total

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]
each_user = pytest.mark.parametrize("user", ["root", "ada"])

# on-terminal WORD COMMAND...: copies what the command draws, and presses q once it has drawn WORD.
ON_TERMINAL = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    static char drawn[1 << 20];
    int master = posix_openpt(O_RDWR | O_NOCTTY), length = 0, got, status, has_quit = 0;
    unlockpt(master);
    ioctl(master, TIOCSWINSZ, &(struct winsize){40, 120});
    if (fork() == 0) {
        setsid();
        dup2(open(ptsname(master), O_RDWR), 0);
        dup2(0, 1);
        return execvp(argv[2], argv + 2);
    }
    while ((got = read(master, drawn + length, sizeof drawn - 1 - length)) > 0) {
        length += got;
        if (!has_quit && strstr(drawn, argv[1]))
            has_quit = write(master, "q", 1);
    }
    wait(&status);
    return write(1, drawn, length) != length || status;
}
"""
# A failure prints a line that starts with "FAILED".
FUNCTIONS = r"""
cd /tmp; export TERM=xterm-256color LANG=en_US.UTF-8 HOME=/tmp PATH=/bin
part() { echo "== $USER $1"; }
must() { "$@" 2>errors || echo "FAILED: $*: $(cat errors)"; }
lines() { until [ "$(wc -l <$1)" -ge $2 ]; do sleep 0.1; done; }
ask() { next=$(($(wc -l <answers) + 1)); echo "$@" >&3; lines answers $next; }
# watch PART ACTION OPTION...: prints the samples from before the action until after it.
watch() {
    part $1; action=$2; shift 2
    : >samples; hwtop --format json -d 0.5 "$@" >samples 2>errors & monitor=$!
    until [ -s samples ] || ! kill -0 $monitor; do sleep 0.1; done
    [ -s samples ] || { echo "FAILED: $*: $(cat errors)"; return; }
    eval "$action" >/dev/null 2>&1
    lines samples $(($(wc -l <samples) + 3))
    kill $monitor; wait $monitor; cat samples
}
mkdir $USER; cd $USER; mkfifo in; : >answers
traced <in >answers & work=$!
exec 3>in; lines answers 1
"""
FOR_EACH_USER = r"""
part screen; must on-terminal $USER hwtop -d 0.5 -p $work >drawn; base64 drawn
part recorded; must hwtop --format json -n 2 -d 0.2 --record log
part replayed; must hwtop --format json --replay log
part served
hwtop --serve 9738 -d 0.5 2>errors & server=$!
until wget -qO metrics http://127.0.0.1:9738/metrics 2>/dev/null || ! kill -0 $server; do
    sleep 0.2
done
kill $server; wait $server || echo "FAILED: --serve: $(cat errors)"; cat metrics
part bundle; must hwtop --bundle größe.tar.gz -- echo said by the job >/dev/null; base64 *.tar.gz
part cards; must env {environment} hwtop --format json -n 1 -d 1 --sysroot {sysroot}
watch libpfm 'ask naps 20' -p $work --counters PERF_COUNT_SW_TASK_CLOCK
watch profile 'ask split 1500' -p $work --trace profile
"""
FOR_ROOT = r"""
watch calls 'ask calls 1000; ask failures 7; ask opens 3' -p $work --trace syscalls,opens
watch execs 'traced first second </dev/null; cat /no-such-file' --trace execs,opens
watch offcpu 'ask naps 50' -p $work --trace offcpu
watch pthread 'ask threads 20' -p $work --trace pthread
watch function 'ask reads 50' -p $work --trace function:read_zero
"""
SCRIPT = r"""
ip link set lo up; mkdir /dev/pts; mount -t devpts -o ptmxmode=666 devpts /dev/pts
echo 1 >/proc/sys/kernel/perf_event_paranoid
USER=root sh /as-root
USER=ada start-stop-daemon -S -c 1000:1000 -p /none -x /bin/sh -- /as-ada
"""


def add_cards(portable, root):
    """MetaX cards with the vendor's stand-in, and others that only their PCI ids can name."""
    standins = root.parent / "tests/standins"
    standins.mkdir(parents=True)
    sources = [portable.project / "tests/standins" / name for name in ("metax.c", "script.c")]
    portable.compile(standins / "libmxsml.so", "-shared", "-fPIC", *sources)
    server = Server(root.parent).eight_c500()
    try:
        (server.root / "usr/share/misc/pci.ids").unlink()
        server.device("0000:81:00.0", "10de:20b2", kind=0x030200)
        server.device("0000:82:00.0", "19e5:d802", kind=0x120000)
        server.device("0000:83:00.0", "1d95:0001", kind=0x120000)
        shutil.copytree(server.folder, root / server.folder.relative_to("/"), symlinks=True)
    finally:
        server.close()
    return {"sysroot": server.root, "environment": " ".join(map("=".join, server.env.items()))}


@pytest.fixture(scope="module", params=["x86_64", "aarch64"])
def guest(request, project, tmp_path_factory):
    """The lines of each part, by user and name."""
    portable = portable_build(project, request.param)
    root = portable.make_root(tmp_path_factory.mktemp("guest") / "root")
    portable.compile(root / "bin/on-terminal", source=ON_TERMINAL)
    as_in_cpp = "-Dchurn=_ZN4demo5churnEl"
    flags = ["-D_GNU_SOURCE", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", as_in_cpp]
    portable.compile(root / "bin/traced", *flags, project / "bench/traced.c")
    for_each_user = FUNCTIONS + FOR_EACH_USER.format(**add_cards(portable, root))
    (root / "as-root").write_text(for_each_user + FOR_ROOT)
    (root / "as-ada").write_text(for_each_user)

    if portable.arch == "aarch64":
        output = run_in_arm_guest(project, root, SCRIPT)
    else:
        kernel = find_kernel(project / "build/packages/unpacked")
        shutil.copy(shutil.which("busybox"), root / "bin")
        pack(root, INIT, SCRIPT)
        output = boot(kernel, root.parent)
    assert not re.findall("(?m)^FAILED.*", output)
    return {tuple(title.split()): lines for title, lines in parts_of(output).items()}


def samples(guest, part, user="root"):
    return [json.loads(line) for line in guest[user, part]]


@each_user
def test_it_draws_without_terminfo_and_names_users(guest, user):
    drawn, screen = base64.b64decode("".join(guest[user, "screen"])), Screen(120, 40)
    shown, leaving, _ = drawn.partition(b"\x1b[?1049l")
    ByteStream(screen).feed(shown)
    assert leaving and drawn.isascii()
    assert re.search(rf"COMMAND.*\n.* {user} .* traced", "\n".join(screen.display))


@each_user
def test_it_replays_what_it_recorded(guest, user):
    assert [s["system"]["processes"] > 0 for s in samples(guest, "recorded", user)] == [True] * 2
    assert guest[user, "replayed"] == guest[user, "recorded"]


@each_user
def test_it_serves(guest, user):
    assert Metrics("\n".join(guest[user, "served"]) + "\n")("hwtop_system_processes") > 0


@each_user
def test_it_bundles(guest, user):
    packed = io.BytesIO(base64.b64decode("".join(guest[user, "bundle"])))
    with tarfile.open(fileobj=packed, mode="r:gz", encoding="utf-8") as bundle:
        files = {m.name: bundle.extractfile(m).read() for m in bundle if m.isfile()}
    assert "größe/manifest.txt" in files and b"said by the job\n" in files.values()


@each_user
def test_it_loads_a_vendors_library(guest, user):
    [sample] = samples(guest, "cards", user)
    card = row(sample, "accelerators", bus_id=C500_BUSES[6])
    assert (card["busy_percent"], card["temperature_celsius"]) == (97, 80)


def test_it_names_cards_without_pci_ids(guest):
    [sample] = samples(guest, "cards")
    cards = [row(sample, "accelerators", bus_id=f"0000:{bus}:00.0") for bus in (81, 82, 83)]
    assert [(card["vendor"], card["name"]) for card in cards] == [
        ("NVIDIA", "A100 SXM4 80GB"),
        ("Huawei", "Ascend 910B"),
        ("Graphcore Ltd", "C2"),
    ]


@each_user
def test_it_counts_an_event_that_only_libpfm_names(guest, user):
    taken = samples(guest, "libpfm", user)
    pid = taken[0]["processes"][0]["pid"]
    assert counted(taken, "PERF_COUNT_SW_TASK_CLOCK", "process", pid) > 0


@each_user
def test_a_profile_has_named_frames_without_frame_pointers(guest, user):
    taken = samples(guest, "profile", user)
    seventy, thirty = (
        through(taken, f"__libc_start_main;main;split;{caller};burn;demo::churn")
        for caller in ("seventy", "thirty")
    )
    assert seventy > thirty > 0 and seventy + thirty > 0.7 * total(taken, "profile", "samples")


def test_system_calls_and_opens(guest):
    taken = samples(guest, "calls")
    assert total(taken, "syscalls", "calls", syscall="getppid") == 1000
    assert total(taken, "syscalls", "errors", syscall="fchdir") == 7
    assert [event["file"] for event in rows(taken, "opens")] == ["/dev/null"] * 3


def test_execs_and_a_failed_open(guest):
    taken = samples(guest, "execs")
    assert len(rows(taken, "execs", command="traced first second")) == 1
    assert [event["error"] for event in rows(taken, "opens", file="/no-such-file")] == ["ENOENT"]


def test_off_cpu_stacks(guest):
    taken = samples(guest, "offcpu")
    for caller in ("long_nap", "short_nap"):
        assert through(taken, f"main;naps;{caller};nap", "offcpu", "waits") == 2


def test_pthread_calls(guest):
    locks = rows(samples(guest, "pthread"), "pthread", function="pthread_mutex_lock")
    assert sum(lock["calls"] for lock in locks if lock["tid"] != lock["pid"]) == 40


def test_a_kernel_function(guest):
    assert total(samples(guest, "function"), "kernel_functions", "calls") == 300
