"""Python frames and --stacks on aarch64 and under Yama, with conda-forge's Python in a guest.

The guest's clock counts instructions, so the load of this machine cannot make a read late.
"""

import json
import re
import shutil
from collections import Counter

import pytest

from support import conda
from support.arm import run_in_arm_guest
from support.guest import parts_of
from support.portable import portable_build
from support.python_frames import PROGRAM, count, functions, line_of, python_frames
from support.tracing import rows

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]
each_user = pytest.mark.parametrize("user", ["root", "ada"])  # with BPF, and without

UNUSED = "test site-packages config-* idlelib ensurepip tkinter lib2to3 pydoc_data __pycache__"
FOR_EACH_USER = r"""
mkdir /tmp/$USER; cd /tmp/$USER; mkfifo in; : >answers; : >samples
lines() { until [ "$(wc -l <$1)" -ge $2 ] || ! kill -0 $!; do sleep 0.1; done; }
ask() { next=$(($(wc -l <answers) + 1)); echo "$@" >&3; lines answers $next; }
/python/bin/python -S /known_answers.py <in >answers & work=$!
exec 3>in; lines answers 1
echo "== $USER profile"
hwtop --format json --tables profile -d 0.5 --trace profile -p $work >samples 2>errors &
lines samples 1; ask split 2000; ask callback 500; lines samples $(($(wc -l <samples) + 2))
kill $!; wait $!; cat samples
echo hold_gil 1 >&3; sleep 1
echo "== $USER stacks"; hwtop --stacks --format json -p $work
"""
UNDER_YAMA = r"""
cd /tmp/ada; spin='import time
def spin():
    while time.process_time() < 1: pass
spin()'
echo "== command"
hwtop --trace profile --format json --output log -- /python/bin/python -S -c "$spin" 2>errors; cat log
/python/bin/python -S -c "while True: pass" & sleep 1
echo "== other"
hwtop --trace profile --format json -n 1 -d 0.5 -p $! 2>errors
echo "== other stacks"; hwtop --stacks --format json -p $!
kill $!
"""
SCRIPT = """
as_ada() { USER=ada start-stop-daemon -S -c 1000:1000 -p /none -x /bin/sh -- $1; }
echo 2 >/proc/sys/kernel/perf_event_paranoid; echo 0 >/proc/sys/kernel/yama/ptrace_scope
USER=root sh /as-user
as_ada /as-user
echo 1 >/proc/sys/kernel/yama/ptrace_scope; as_ada /under-yama
"""


def add_python(version, portable, root):
    home = conda.environment(f"python{version}-aarch64", f"python={version}", platform="linux-aarch64")
    library, unused = f"lib/python{version}", shutil.ignore_patterns(*UNUSED.split())
    shutil.copytree(home / library, root / "python" / library, ignore=unused)
    (root / "python/bin").mkdir()
    shutil.copy(home / "bin/python", root / "python/bin")
    for pattern in "libffi.so.?", "libz.so.1", "libcrypto.so.3":
        shutil.copy(next(home.glob(f"lib/{pattern}")), root / "python/lib")
    for name in "libutil.so.1", "librt.so.1":
        shutil.copy(portable.work / "sysroot/lib64" / name, root / "lib64")
    shutil.copy(PROGRAM, root)


@pytest.fixture(scope="module", params=["3.9", "3.12"])
def guest(request, project, tmp_path_factory):
    """The samples of each part."""
    portable = portable_build(project, "aarch64")
    root = portable.make_root(tmp_path_factory.mktemp("guest") / "root")
    add_python(request.param, portable, root)
    (root / "as-user").write_text(FOR_EACH_USER)
    (root / "under-yama").write_text(UNDER_YAMA)
    output = run_in_arm_guest(project, root, SCRIPT)
    assert all(line.startswith(("== ", "{")) for line in output.splitlines()), output
    return {name: list(map(json.loads, lines)) for name, lines in parts_of(output).items()}


@each_user
def test_a_profile_has_python_lines_and_native_frames_between_them(guest, user):
    stacks = Counter()
    for row in rows(guest[f"{user} profile"], "profile"):
        stacks[row["stack"]] += row["samples"]
    split = {stack: size for stack, size in stacks.items() if "split" in functions(stack)}
    seventy, thirty = count(split, "seventy"), count(split, "thirty")
    assert seventy + thirty > 100 and 0.55 < seventy / (seventy + thirty) < 0.85, stacks
    ending = [("split", line_of("calls seventy")), ("seventy", line_of("line of seventy"))]
    assert sum(n for stack, n in split.items() if python_frames(stack)[2:] == ending) > 0.9 * seventy
    joined = re.compile(r";callback \S+;[^(]*qsort[^(]*;compare \S+;thirty ").search
    assert user != "root" or any(map(joined, stacks)), stacks


@each_user
def test_blocked_threads_have_their_lines_and_one_has_the_gil(guest, user):
    threads = rows(guest[f"{user} stacks"], "thread_stacks")
    assert {python_frames(t["stack"])[-1]: (t["holds_gil"], t["waits_on"]) for t in threads} == {
        ("hold_gil", line_of("holds the GIL")): (True, "a sleep"),
        ("rest", line_of("line of rest")): (False, "a sleep"),
    }


def test_under_yama_a_command_has_python_frames(guest):
    assert any("spin" in functions(row["stack"]) for row in rows(guest["command"], "profile"))


def test_under_yama_another_process_has_native_frames_and_the_fix(guest):
    [trace], [thread] = rows(guest["other"], "traces"), rows(guest["other stacks"], "thread_stacks")
    for note in trace["note"], thread["note"]:
        assert "ptrace_scope is 1" in note and "hwtop -- COMMAND" in note
    stacks = [row["stack"] for row in rows(guest["other"], "profile")]
    assert stacks and not any(map(python_frames, stacks))
