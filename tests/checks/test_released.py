"""Whatever main has ever released is still listed, and the released files are unchanged."""

import json
import shutil

import pytest

from support.released import git, release_faults

FIRST_RELEASE = "b9995bbea78cd4b81c7bf13af2e02bbeca3a3702"

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def check_history(project, first):
    if not (project / ".git").exists():
        pytest.skip("needs a git checkout")
    is_shallow = git(project, "rev-parse", "--is-shallow-repository").strip() == b"true"
    if is_shallow and first.encode() not in git(project, "rev-list", "HEAD").split():
        pytest.skip("needs the history since the first release: run git fetch --unshallow")
    return release_faults(project, first)


def test_nothing_that_was_released_is_lost(project):
    faults = check_history(project, FIRST_RELEASE)
    assert not faults, "\n".join(faults)


class Repository:
    """A small project with one release, for testing the check itself."""

    def __init__(self, root):
        self.root, self.released = root, root / "tests/e2e/released"
        self.released.mkdir(parents=True)
        git(root, "init", "--quiet")
        self.write("../names.json", {"disks": ["name", "size"], "options": ["-b"]})
        self.write("csv_columns.json", {"disks": ["time", "name"]})
        self.write("metrics.txt", "hwtop_up gauge\n")
        self.write("routes.txt", "/\n/metrics\n")
        self.write("theme-1.ini", "[colors]\n")
        self.first = self.commit()

    def write(self, name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (self.released / name).write_text(text)

    def commit(self):
        git(self.root, "add", "--all")
        git(self.root, "commit", "--quiet", "--allow-empty", "--message", "Change")
        return git(self.root, "rev-parse", "HEAD").decode().strip()

    def faults(self):
        return [fault.split(" (released in ")[0] for fault in check_history(self.root, self.first)]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[user]\nname = Test\nemail = test@example.org\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # In a git hook these name the real repository.
    for name in git(tmp_path, "rev-parse", "--local-env-vars").decode().split():
        monkeypatch.delenv(name, raising=False)
    return Repository(tmp_path / "project")


def test_the_lists_may_grow(repository):
    repository.write("../names.json", {"options": ["-a", "-b"], "disks": ["size", "x", "name"]})
    repository.write("csv_columns.json", {"cpus": ["time"], "disks": ["time", "name", "x"]})
    repository.write("metrics.txt", "hwtop_a gauge\nhwtop_up gauge\n")
    repository.write("theme-2.ini", "")
    repository.commit()
    assert repository.faults() == []


MOVED = "csv_columns.json has moved columns of disks; new columns go last"


@pytest.mark.parametrize(
    "name, content, fault",
    [
        ("../names.json", {"disks": ["name"], "options": ["-b"]}, "names.json has lost disks size"),
        ("../names.json", {"disks": ["name", "size"]}, "names.json has lost options -b"),
        ("metrics.txt", "hwtop_up_total counter\n", "metrics.txt has lost hwtop_up"),
        ("routes.txt", "/\n", "routes.txt has lost /metrics"),
        ("csv_columns.json", {"disks": ["time", "new", "name"]}, MOVED),
        ("csv_columns.json", {"disks": ["name", "time"]}, MOVED),
        ("theme-1.ini", "[colours]\n", "theme-1.ini has changed"),
    ],
)
def test_a_break_is_found_before_and_after_it_is_committed(repository, name, content, fault):
    repository.write(name, content)
    assert repository.faults() == [fault]
    repository.commit()
    repository.commit()
    assert repository.faults() == [fault]


def test_a_change_to_a_released_file_can_be_taken_back(repository):
    repository.write("theme-1.ini", "[colours]\n")
    repository.commit()
    repository.write("theme-1.ini", "[colors]\n")
    assert repository.faults() == []


def test_a_name_counts_even_if_only_one_commit_had_it(repository):
    repository.write("routes.txt", "/\n/metrics\n/brief\n")
    commit = repository.commit()
    repository.write("routes.txt", "/\n/metrics\n")
    repository.commit()
    assert check_history(repository.root, repository.first) == [
        f"routes.txt has lost /brief (released in {commit[:7]})"
    ]


def test_moving_the_folder_keeps_the_history(repository):
    repository.released = repository.released.rename(repository.root / "tests/released")
    repository.commit()
    assert repository.faults() == []
    repository.write("routes.txt", "/\n")
    assert repository.faults() == ["routes.txt has lost /metrics"]


@pytest.mark.parametrize("name", ["metrics.txt", "theme-1.ini"])
def test_a_renamed_file_is_a_deleted_one(repository, name):
    (repository.released / name).rename(repository.released / "other.txt")
    repository.commit()
    assert repository.faults() == [f"{name} must be in tests/ once, not 0 times"]


def test_without_the_history_the_check_skips_and_does_not_pass(repository, tmp_path):
    repository.commit()
    git(tmp_path, "clone", "--quiet", "--depth=1", repository.root.as_uri(), "shallow")
    with pytest.raises(pytest.skip.Exception, match="git fetch --unshallow"):
        check_history(tmp_path / "shallow", repository.first)
    shutil.rmtree(tmp_path / "shallow/.git")
    with pytest.raises(pytest.skip.Exception, match="needs a git checkout"):
        check_history(tmp_path / "shallow", repository.first)
