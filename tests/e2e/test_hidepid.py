"""hwtop says when the /proc mount hides other users' processes, and only then."""

import json

import pytest

from support.program import NOBODY, row

HIDDEN = "other users' processes are hidden by hidepid"


@pytest.mark.parametrize(
    "options, fix",
    [
        ("hidepid=1", "run as root"),
        ("hidepid=2", "run as root"),
        ("hidepid=invisible,gid=4321", "run as root or join group 4321"),
        ("hidepid=ptraceable,gid=4321", "run as root"),
        (f"hidepid=ptraceable,gid={NOBODY}", "run as root"),
        (f"hidepid=1,gid={NOBODY}", None),
        (f"hidepid=invisible,gid={NOBODY}", None),
        ("hidepid=0", None),
    ],
)
def test_the_reason_is_given_exactly_when_processes_are_hidden(hwtop, sandbox, options, fix):
    sandbox.sh(f"mount -t proc -o {options} proc /proc")
    sample = hwtop.sample("--tables", "processes", prefix=sandbox.prefix, ordinary=True)
    reason = sample["missing"].get("processes")
    assert (row(sample, "processes", pid=1) is None) == (fix is not None)
    if fix:
        assert reason.startswith(HIDDEN) and reason.endswith("; " + fix)
        assert "not in state D" in sample["missing"]["processes.blocked_in"]
    else:
        assert reason is None


def test_the_screen_the_text_and_the_doctor_say_it(hwtop, sandbox):
    sandbox.sh("mount -t proc -o hidepid=2,gid=4321 proc /proc")
    how = {"prefix": sandbox.prefix, "ordinary": True}
    assert f"# processes: {HIDDEN}" in hwtop.print("-b", **how)
    hwtop.screen(**how).wait(HIDDEN + r"=\w+ on /proc; run as root or join group 4321")
    sources = json.loads(hwtop.run("--doctor", "--format", "json", **how).stdout)["sources"]
    assert sources[0]["status"] == "not" and sources[0]["cause"].startswith(HIDDEN)
    assert sources[0]["fix"].startswith("sudo usermod -aG 4321 ")
    assert "processes" not in hwtop.sample(prefix=sandbox.prefix)["missing"]


def test_csv_has_no_place_for_the_reason_so_it_goes_to_stderr_once(hwtop, sandbox):
    sandbox.sh("mount -t proc -o hidepid=2,gid=4321 proc /proc")
    arguments = ["--format", "csv", "--columns", "pid,name", "-n", "3", "-d", "0.05"]
    hidden = hwtop.run(*arguments, prefix=sandbox.prefix, ordinary=True)
    (warning,) = hidden.stderr.decode().splitlines()
    assert hidden.returncode == 0 and warning.startswith(f"hwtop: processes: {HIDDEN}")
    header, *rows = hidden.stdout.decode().splitlines()
    assert header == "time,pid,name" and [line.split(",")[2] for line in rows] == ["hwtop"] * 3

    assert hwtop.run(*arguments, prefix=sandbox.prefix).stderr == b""
    for other in (["--format", "csv", "--tables", "cpus"], ["--format", "json"], ["-b"]):
        result = hwtop.run(*other, "-n", "1", "-d", "0.05", prefix=sandbox.prefix, ordinary=True)
        assert (result.returncode, result.stderr) == (0, b"")
