"""A run that fails before its first sample leaves the disk as it found it."""

import pytest

FAILURES = {
    "mistyped command": (["--", "no-such-program"], 127),
    "missing interpreter": (["--", "../script"], 127),
    "unknown container": (["-n", 1, "--container", "no-such-container"], 1),
    "bad address": (["-n", 1, "--serve", "127.0.0.1:no-port"], 2),
}
RESULTS = ["--report", "a/b/report", "--bundle", "b.tar.gz", "--record", "log", "--output", "out"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "script").write_text("#!/no/such/interpreter\n")
    (tmp_path / "script").chmod(0o755)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("failure", FAILURES)
def test_nothing_is_left_behind(hwtop, folder, failure):
    options, status = FAILURES[failure]
    result = hwtop.run("-d", 0.02, *RESULTS, *options)
    assert result.returncode == status and b"wrote" not in result.stderr
    assert contents(folder) == {}


def test_the_corrected_run_works_in_a_folder_that_was_there(hwtop, folder):
    (folder / "notes").write_text("mine")
    before = contents(folder)
    assert hwtop.run("--report", ".", "--", "no-such-program").returncode == 127
    assert contents(folder) == before
    assert hwtop.run("--report", ".", "--", "sh", "-c", "exit 127").returncode == 127
    assert "exit 127" in (folder / "report.html").read_text()


@pytest.mark.parametrize("failure", FAILURES)
def test_what_was_there_is_kept(hwtop, folder, failure):
    options, status = FAILURES[failure]
    hwtop.print("--record", "log", "--output", "out")
    before = contents(folder)
    assert hwtop.run("-d", 0.02, *RESULTS, *options).returncode == status
    assert contents(folder) == before


def test_a_run_that_works_replaces_the_whole_output(hwtop, machine, folder):
    (folder / "out").write_text("old\n" * 1000)
    hwtop.print("--sysroot", machine.root, "--format", "csv", "--columns", "pid", "--output", "out")
    assert (folder / "out").read_text() == "time,pid\n"


def test_a_replay_that_matches_nothing_leaves_no_report(hwtop, machine, folder):
    hwtop.print("--sysroot", machine.root, "--record", "log")
    before = contents(folder)
    for report in ".", "new":
        assert hwtop.run("--replay", "log", "--report", report, "--container", "x").returncode == 1
        assert contents(folder) == before
