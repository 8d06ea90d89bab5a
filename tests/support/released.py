"""Compares the lists of released names, and the released files, with their history in git.

Other tests compare the program with today's lists. Together they keep every released name working.
A file is known by its name, so its folder may move within tests/. A renamed file counts as deleted.
"""

import json
import subprocess
from pathlib import PurePosixPath


def first_words(content):
    return {"": [line.split()[0] for line in content.decode().splitlines() if line.strip()]}


# The lists that may grow. Each reader gives groups of names. Any other file must never change.
LISTS = {
    "names.json": json.loads,
    "csv_columns.json": json.loads,
    "metrics.txt": first_words,
    "routes.txt": first_words,
}
ORDERED = {"csv_columns.json"}


def git(project, *arguments):
    return subprocess.check_output(["git", "-C", project, *arguments])


def released_name(path):
    """The name by which a file is known, or None if it is not a released file."""
    path = PurePosixPath(path)
    if "released" in path.parent.parts:
        return "/".join(path.parts[path.parts.index("released") + 1 :])
    return path.name if path.name in LISTS else None


def released_versions(project, first):
    """Maps each file's name to its versions, oldest first, as {blob: commit}."""
    later = git(project, "rev-list", "--topo-order", "--reverse", f"{first}..HEAD").decode().split()
    versions = {}
    for commit in [first, *later]:
        for entry in git(project, "ls-tree", "-rz", commit, "tests").decode().split("\0")[:-1]:
            details, path = entry.split("\t", 1)
            if name := released_name(path):
                versions.setdefault(name, {}).setdefault(details.split()[2], commit[:7])
    return versions


def list_faults(name, then, now):
    for group, names in then.items():
        current = now.get(group, [])
        if lost := [item for item in names if item not in current]:
            yield "has lost " + ", ".join(f"{group} {item}".strip() for item in lost)
        elif name in ORDERED and current[: len(names)] != names:
            yield f"has moved columns of {group}; new columns go last"


def release_faults(project, first):
    """What the working tree breaks of any commit from `first` to HEAD, as sentences."""
    paths = [path for path in (project / "tests").rglob("*") if path.is_file()]
    faults = {}
    for name, versions in released_versions(project, first).items():
        found = [path for path in paths if released_name(path.relative_to(project)) == name]
        for blob, commit in versions.items():
            if len(found) != 1:
                faults.setdefault(f"{name} must be in tests/ once, not {len(found)} times", commit)
                break
            then, now = git(project, "cat-file", "blob", blob), found[0].read_bytes()
            if name not in LISTS:
                # Only the first version counts, so that a change can be taken back.
                if then != now:
                    faults.setdefault(f"{name} has changed", commit)
                break
            for fault in list_faults(name, LISTS[name](then), LISTS[name](now)):
                faults.setdefault(f"{name} {fault}", commit)
    return [f"{fault} (released in {commit})" for fault, commit in faults.items()]
