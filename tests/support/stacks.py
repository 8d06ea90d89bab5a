"""Reading `hwtop --stacks`, and waiting until a target has settled."""

import json
import re
from pathlib import Path

from support.procfs import thread_files
from support.program import eventually

JOBS = Path(__file__).resolve().parents[1] / "jobs"


def read_stacks(hwtop, *arguments, **how):
    result = hwtop.run("--stacks", "--format", "json", *arguments, **how)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return json.loads(result.stdout)["thread_stacks"]


def stacks_text(hwtop, *arguments, **how):
    result = hwtop.run("--stacks", *arguments, **how)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout.decode()


def frames(thread):
    return (thread["stack"] or "").split(";")


def python_frames(thread):
    """(function, file without its folder, line), outermost first."""
    found = (re.fullmatch(r"(.+) \((.+):(\d+)\)", frame) for frame in frames(thread))
    return [(match[1], Path(match[2]).name, int(match[3])) for match in found if match]


def thread_in(threads, function):
    """The one thread that has this Python function on its stack."""
    found = [t for t in threads if function in [frame[0] for frame in python_frames(t)]]
    assert len(found) == 1, threads
    return found[0]


def switches(pid):
    """Each thread's state and counts of context switches."""
    pattern = r"^(?:State|\w+_ctxt_switches):\s+(\S+)"
    statuses = thread_files(pid, "status")
    return {tid: re.findall(pattern, text, re.MULTILINE) for tid, text in statuses.items()}


def settle(pid, threads=1, running=0):
    """Waits until there are this many threads, and all but `running` have stopped running."""
    seen = [{}] * 3

    def is_still():
        now = switches(pid)
        seen.append({tid: facts for tid, facts in now.items() if facts[0] != "R"})
        return threads <= len(now) <= len(seen[-1]) + running and seen[-1] == seen[-2] == seen[-3]

    eventually(is_still)
