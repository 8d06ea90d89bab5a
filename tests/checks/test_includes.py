"""Which folder may include which. docs/architecture.md draws the same layers."""

import graphlib
import re
from collections import defaultdict
from pathlib import PurePath

import pytest

# From the ground up. A folder may include the layers before its own.
LAYERS = [
    ["src/util"],
    ["src/model"],
    ["src/query"],
    ["src/findings"],
    ["src/log", "src/output", "src/config"],
    ["backends", "ui"],
    ["src/job"],
    ["src/source"],
    ["src/sink"],
    ["src/app"],
]
LAYER_OF = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}
# These work only on snapshots, so that they behave the same live and in a replay.
NEVER_READ_THE_MACHINE = ["src/model", "src/query", "src/findings", "src/output", "ui"]


@pytest.fixture(scope="module")
def sources(project):
    paths = [path for top in ("src", "backends", "ui") for path in (project / top).rglob("*.[ch]")]
    return {PurePath(path.relative_to(project)): path.read_text() for path in sorted(paths)}


@pytest.fixture(scope="module")
def includes(sources):
    """Each pair of a file and a header of ours that it includes."""
    pairs = [
        (path, header)
        for path, text in sources.items()
        for name in re.findall(r'^#include "(.+)"', text, re.M)
        for header in (PurePath(name), PurePath("src", name), path.parent / name)
        if header in sources
    ]
    assert len(pairs) > len(sources)
    return pairs


def top_folder(path):
    return "/".join(path.parts[: 2 if path.parts[0] == "src" else 1])


def listed(pairs):
    return "\n".join(f"{path} includes {header}" for path, header in pairs)


def test_a_folder_includes_only_lower_layers(includes):
    wrong = [
        (path, header)
        for path, header in includes
        if top_folder(header) != top_folder(path)
        and LAYER_OF[top_folder(header)] >= LAYER_OF[top_folder(path)]
    ]
    assert not wrong, listed(wrong)


def test_a_back_end_includes_only_the_column_numbers_of_another(includes):
    def back_end(path):
        is_inside = path.parts[0] == "backends" and len(path.parts) > 2
        return path.parts[1] if is_inside else None

    wrong = [
        (path, header)
        for path, header in includes
        if path.parts[0] == "backends"
        and path.name != "registry.c"
        and back_end(header) not in (None, "common", back_end(path))
        and header.name != "columns.h"
    ]
    assert not wrong, listed(wrong)


def test_widgets_and_the_terminal_know_no_page(includes):
    wrong = [
        (path, header)
        for path, header in includes
        if str(path.parent) in ("ui/term", "ui/widgets")
        and header.parts[0] == "ui"
        and header.parent not in (PurePath("ui/term"), path.parent)
    ]
    assert not wrong, listed(wrong)


def test_no_folders_or_headers_include_each_other(includes):
    """In each folder, its files and subfolders must have an order. Back ends may read each
    other's tables, so a columns.h of another back end does not count."""
    needs = defaultdict(set)
    for pair in includes:
        path, header = (str(name).removeprefix("src/").split("/") for name in pair)
        depth = next(i for i, (a, b) in enumerate(zip(path, header)) if a != b)
        if header[-1] != "columns.h" or header[:depth] != ["backends"]:
            needs["/".join(path[: depth + 1])].add("/".join(header[: depth + 1]))
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        pytest.fail("a cycle: " + " includes ".join(reversed(error.args[1])))


def test_only_the_terminal_uses_curses(sources):
    assert [str(path) for path, text in sources.items() if "curses.h" in text] == [
        "ui/term/terminal.c"
    ]


def test_the_layers_above_snapshots_read_no_file(sources):
    readers = [
        str(path)
        for path, text in sources.items()
        if top_folder(path) in NEVER_READ_THE_MACHINE
        and re.search(r'"/?proc/|util/file.h|\b(fopen|openat)\(', text)
    ]
    assert readers == []


def test_only_the_run_plan_knows_the_kinds_of_source(includes):
    """Other code asks a source what it can do. --info describes files, and takes no samples."""
    users = {
        str(path)
        for path, header in includes
        if top_folder(header) == "src/source"
        and top_folder(path) != "src/source"
        and header.name not in ("source.h", "host_set.h", "host_tables.h", "hosts_timeline.h")
    }
    names = "run_plan", "run_plan_hosts", "run_plan_period", "log_info"
    assert users == {f"src/app/{name}.c" for name in names}
