"""hwtop on a real Linux 5.10, which lacks inherit_thread, BPF cookies and pids in taskstats.

Without BPF, a profile of every CPU copies the stacks of all processes. So only a guest tests it.
"""

import base64
import json
import re
import subprocess
from itertools import product

import pytest

from support.exporter import Metrics
from support.guest import loaded_libraries, parts_of, run_in_guest
from support.program import row
from support.terminal import ByteStream, Screen
from support.tracing import rows, through, total

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]
each_user = pytest.mark.parametrize("user", ["root", "ada"])

# typist WORD KEYS... -- COMMAND...: copies what the command draws, and types after each word.
TYPIST = r"""
#define _GNU_SOURCE
#include <pty.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    static char drawn[1 << 20];
    char **step = argv + 1, **command = step;
    int master, length = 0, searched = 0, got, status;
    while (strcmp(*command++, "--")) {}
    if (forkpty(&master, NULL, NULL, &(struct winsize){40, 120}) == 0)
        return execvp(*command, command);
    while ((got = read(master, drawn + length, sizeof drawn - 1 - length)) > 0) {
        length += got;
        if (step + 1 < command && strstr(drawn + searched, *step)) {
            searched = write(master, step[1], strlen(step[1])) > 0 ? length : searched;
            step += 2;
        }
    }
    wait(&status);
    return write(1, drawn, length) != length || status;
}
"""
# A failure prints a line that starts with "FAILED".
FOR_EACH_USER = r"""
mkdir /tmp/$USER; cd /tmp/$USER; export TERM=xterm-256color HOME=/tmp PATH=/bin
part() { echo "== $USER $1"; }
must() { "$@" 2>errors || echo "FAILED: $*: $(cat errors)"; }
lines() { until [ "$(wc -l <$1)" -ge $2 ]; do sleep 0.1; done; }
ask() { next=$(($(wc -l <answers) + 1)); echo "$@" >&3; lines answers $next; }
watch() {
    part $1; action=$2; shift 2
    : >samples; hwtop --format json -d 0.5 "$@" >samples 2>errors & monitor=$!
    until [ -s samples ] || ! kill -0 $monitor; do sleep 0.1; done
    [ -s samples ] || { echo "FAILED: $*: $(cat errors)"; return; }
    lines samples 2; eval "$action" >/dev/null 2>&1
    lines samples $(($(wc -l <samples) + 3))
    kill $monitor; wait $monitor; cat samples
}
mkfifo in orders; : >answers
util-traced <in >answers & work=$!
exec 3>in; lines answers 1

part recorded; must hwtop --format json -n 2 -d 0.2 --record log
part replayed; must hwtop --format json --replay log
part served
hwtop --serve 9738 -d 0.5 2>errors & server=$!
until wget -qO metrics http://127.0.0.1:9738/metrics 2>/dev/null || ! kill -0 $server; do
    sleep 0.2
done
kill $server; wait $server || echo "FAILED: --serve: $(cat errors)"; cat metrics
part doctor; must hwtop --doctor --format json
part bpf; hwtop -b -n 1 --trace syscalls 2>&1
watch process 'ask split 1000' -p $work --trace profile
watch counters 'ask split 1000' -p $work --counters task-clock
watch machine 'ask split 1000' --trace profile
if [ $USER = root ]; then
    watch brief 'echo split 1000 | util-traced' --trace profile
    # The scope has more threads than hwtop has descriptors, and one busy process is outside it.
    crowd=$(for i in $(seq 150); do sleep 600 >/dev/null & echo $!; done)
    (ulimit -n 256; watch crowd 'ask split 1000; echo split 500 | util-traced' \
        -p $(echo $work $crowd | tr ' ' ,) --trace profile)
    kill $crowd
fi

# The child starts after the profile, and works only when hwtop has had time to find it.
sh -c 'read line; util-traced; read line' <orders >child & parent=$!
exec 4>orders
watch family 'echo >&4; lines child 1; lines samples $(($(wc -l <samples) + 2))
    echo split 1000 >&4; lines child 2' --name sh,util-traced -u $USER --trace profile
exec 4>&-; wait $parent

sleep 600 & victim=$!
watch exit 'kill -9 $victim; wait $victim' -p $victim,$work

part screen
yes=$(printf 'k\r\033OB\r')
must util-typist traced "$yes" Sent q -- hwtop -d 0.5 -p $work >drawn; base64 drawn
part signalled; wait $work 2>/dev/null; echo $?
"""
SCRIPT = r"""
ip link set lo up; mkdir /dev/pts; mount -t devpts -o ptmxmode=666 devpts /dev/pts
mkdir -p /tmp /etc; chmod 1777 /tmp; chmod 755 /
printf 'root:x:0:0::/:/bin/sh\nada:x:1000:1000::/:/bin/sh\n' >/etc/passwd
echo 2 >/proc/sys/kernel/perf_event_paranoid
cat >/each-user <<'END'
%s
END
USER=root sh /each-user
USER=ada start-stop-daemon -S -c 1000:1000 -p /none -x /bin/sh -- /each-user
"""


@pytest.fixture(scope="module")
def guest(binary, build, project, tmp_path_factory):
    """The lines of each part, by user and name."""
    if b"without tracing" in subprocess.run([binary, "--list-traces"], capture_output=True).stderr:
        pytest.skip("needs a build with tracing")
    unpacked = subprocess.run([project / "scripts/old-kernel"], capture_output=True, text=True)
    if unpacked.stderr.startswith("needs "):
        pytest.skip(unpacked.stderr.splitlines()[0])
    assert unpacked.returncode == 0, unpacked.stderr
    scratch = tmp_path_factory.mktemp("guest")
    compile = ["cc", "-xc", "-", "-o", scratch / "typist", "-lutil"]
    subprocess.run(compile, input=TYPIST, text=True, check=True)
    output = run_in_guest(
        binary,
        SCRIPT % FOR_EACH_USER,
        project / "build/old-kernel",
        scratch,
        programs=[build / "bench/traced", scratch / "typist"],
        files=[*loaded_libraries("libmicrohttpd.so.12"), "/lib/terminfo/x/xterm-256color"],
    )
    assert not re.findall("(?m)^FAILED.*", output)
    return {tuple(title.split()): lines for title, lines in parts_of(output).items()}


def samples(guest, user, part):
    return [json.loads(line) for line in guest[user, part] if line.startswith("{")]


@each_user
def test_the_screen_is_drawn_and_sends_a_signal(guest, user):
    drawn, screen = base64.b64decode("".join(guest[user, "screen"])), Screen(120, 40)
    ByteStream(screen).feed(drawn.partition(b"\x1b[?1049l")[0])
    assert re.search(r"COMMAND(?s:.*)Sent SIGTERM to \d+", "\n".join(screen.display))
    assert guest[user, "signalled"] == ["143"]


@each_user
def test_it_replays_what_it_recorded(guest, user):
    recorded = samples(guest, user, "recorded")
    assert [sample["system"]["kernel"][:5] for sample in recorded] == ["5.10."] * 2
    assert guest[user, "replayed"] == guest[user, "recorded"]


@each_user
def test_it_serves(guest, user):
    assert Metrics("\n".join(guest[user, "served"]) + "\n")("hwtop_system_processes") > 0


@each_user
def test_bpf_is_refused_with_the_version_that_it_needs(guest, user):
    [report] = samples(guest, user, "doctor")
    bpf = row(report, "sources", source="BPF")
    assert "use Linux 5.15 or later" in bpf["cause"] and bpf["fix"] is None
    assert bpf["cause"] in guest[user, "bpf"][0]


def test_the_doctor_finds_nothing_else_missing_but_short_lived_processes(guest):
    [report] = samples(guest, "root", "doctor")
    lacking = {s["source"]: s for s in report["sources"] if s["status"] in ("partly", "not")}
    assert set(lacking) == {"BPF", "PMU", "exit records", "TCP by process"}
    assert "Linux 5.19" in lacking["exit records"]["cause"]
    assert "tcp_diag" in lacking["TCP by process"]["cause"]  # the guest has no modules


@pytest.mark.parametrize(
    "user, scope",
    [*product(["root", "ada"], ["process", "machine", "family"])]
    + [("root", "brief"), ("root", "crowd")],
)
def test_a_profile_counts_a_second_of_work_once(guest, user, scope):
    taken = samples(guest, user, scope)
    # A guest misses timer interrupts while the host runs something else.
    assert 10 <= through(taken, "main;split") <= 130
    assert through(taken, "split;seventy") > 0
    assert total(taken, "traces", "lost") == 0
    assert "profile" not in taken[-1]["missing"]


@each_user
def test_a_processs_counters_say_that_they_include_new_children(guest, user):
    counted = rows(samples(guest, user, "counters"), "counters", scope="process")
    assert sum(each["count"] or 0 for each in counted) >= 1e9
    assert "with new children" in counted[-1]["note"]


def test_the_exit_of_a_known_process_is_reported(guest):
    ended = rows(samples(guest, "root", "exit"), "processes", exit_signal="SIGKILL")
    assert {process["name"] for process in ended} == {"sleep"}
