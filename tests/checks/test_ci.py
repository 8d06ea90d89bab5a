"""How the results are counted, and the lists that steer the tests."""

import re
import subprocess
import sys

import pytest

from support.lists import entries

TESTS = """
import pytest
def test_good(): pass
def test_fuse(): pytest.skip("needs /dev/fuse")
@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.skipif(True, reason="needs a PMU")
def test_pmu(number): pass
"""
FUSE, PMU = "test_fuse: needs /dev/fuse", "test_pmu: needs a PMU"


def run_pytest(folder, *options):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """What pytest really writes for TESTS."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "test_some.py").write_text(TESTS)
    run_pytest(folder, "--junitxml", "report.xml")
    return (folder / "report.xml").read_text()


@pytest.fixture
def count(project, tmp_path):
    def count(*reports, known=None):
        for number, text in enumerate(reports):
            (tmp_path / f"{number}.xml").write_text(text)
        command = [sys.executable, project / "scripts/count_results.py", tmp_path]
        if known is not None:
            (tmp_path / "known").write_text("\n".join(["# A comment", *known]))
            command.append(tmp_path / "known")
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.stderr == ""
        return result.returncode, result.stdout.splitlines()

    return count


def test_without_a_list_any_skip_is_allowed(count, report):
    assert count(report, report) == (0, ["2 passed, 0 failed, 6 skipped"])


def test_known_skips_are_allowed(count, report):
    assert count(report, known=[FUSE, PMU]) == (0, ["1 passed, 0 failed, 3 skipped"])


@pytest.mark.parametrize("other", ["", "test_fuse: needs root", "test_other: needs /dev/fuse"])
def test_another_test_or_reason_fails_and_is_named(count, report, other):
    lines = [f"Unexpected skip in test_some: {FUSE}", "1 passed, 1 failed, 2 skipped"]
    assert count(report, known=[PMU, other]) == (1, lines)


def test_a_skipped_file_fails_and_is_named(count, tmp_path):
    (tmp_path / "test_yaml.py").write_text("import pytest\npytest.importorskip('absent_module')\n")
    run_pytest(tmp_path, "--junitxml", "report.xml")
    status, (named, last) = count(known=[])
    assert (status, last) == (1, "0 passed, 1 failed, 0 skipped")
    assert "test_yaml" in named and "absent_module" in named


def test_a_skipped_unit_test_fails(count):
    """meson writes no reason."""
    unit = "<testsuite><testcase name='3 bpf' classname='hwtop'><skipped/></testcase></testsuite>"
    lines = ["Unexpected skip in hwtop: 3 bpf: no reason given", "0 passed, 1 failed, 0 skipped"]
    assert count(unit, known=[]) == (1, lines)


@pytest.mark.parametrize(
    "text", ["<testcase><failure/></testcase>", "<testcase><skipped/><error/></testcase>", "<cut"]
)
def test_a_failure_an_error_or_a_broken_report_fails(count, report, text):
    status, lines = count(report, text)
    assert (status, lines[-1]) == (1, "1 passed, 1 failed, 3 skipped")


def test_running_no_test_fails(count):
    assert count() == (1, ["0 passed, 0 failed, 0 skipped"])


def test_the_known_skips_name_real_tests_and_reasons(project):
    sources = "".join(path.read_text() for path in (project / "tests").glob("*/*.py"))
    for line in (project / ".ci/known_skips.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            name, reason = line.split(": ", 1)
            assert f"def {name}(" in sources and f'"{reason}"' in sources, line


@pytest.mark.parametrize(
    "name, markers", [("threaded", "not full and not unsanitized"), ("together", "not alone")]
)
def test_every_entry_of_a_list_selects_a_test(project, name, markers):
    options = ["--collect-only", "e2e", "-m", f"{name} and {markers}"]
    listing = run_pytest(project / "tests", *options).stdout
    tests = re.findall(r"^e2e/((\w+\.py)::\w+)", listing, re.MULTILINE)
    assert entries(name) - {entry for pair in tests for entry in pair} == set()
