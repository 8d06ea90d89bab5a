"""Every table and column that the code names is declared, also in code that no test runs.

While the other tests run, HWTOP_CHECK_NAMES also checks each name against its own table.
"""

import json
import re
import subprocess

import pytest

READERS = ["ui", "src/findings/rules", "src/query", "src/output", "src/sink", "src/app", "backends"]
# A literal with this form, in a folder that only reads snapshots, can only be a column's name.
LOOKS_LIKE_A_COLUMN = r"[a-z][a-z0-9_]*_(bytes|percent|seconds|per_second|hertz|celsius|watts)"
READ_ONLY_SNAPSHOTS = ["ui", "src/findings/rules", "src/query"]
# Every literal argument of these functions is the name of a table or of a column.
TAKE_NAMES = (
    r"(?:schema|relation|spec)_(?:find_)?(?:slot|relation|field|column)|snapshot_table|system_value"
    r"|rule_(?:number|previous_number|text|find|all_rows|changed_rows|has_missing_reason)"
    r"|row_(?:fetch|fetch_text|peek|peek_text|has_column)|find_row|run_summary_\w+"
)


@pytest.fixture(scope="module")
def declared(project, build):
    names = set()
    listing = subprocess.check_output([build / "hwtop", "--list-columns", "--format", "json"])
    for line in listing.splitlines():
        table = json.loads(line)
        names |= {table["table"], *(column["name"] for column in table["columns"])}
    # --list-columns leaves out internal columns, and the names of extensions.
    for _, text in sources(project, ["backends", "src/findings"]):
        names |= set(re.findall(r'\{"(\w+)", "[^"]*",\s+KIND_', text))
        names |= set(re.findall(r'\.name = "(\w+)",\s+(?:\.help = [^;]*?)?\s*\.extends', text))
    # Only the screen that lists several hosts has these.
    hosts = (project / "src/source/host_tables.c").read_text()
    names |= set(re.findall(r'(?:\{|NUMBER\(|TEXT\()"(\w+)",', hosts))
    return names | {"change_percent"}  # Only the schema of --compare has it.


def sources(project, folders):
    for folder in folders:
        for path in sorted((project / folder).rglob("*.[ch]")):
            yield path.relative_to(project), path.read_text()


def literal_arguments(text):
    for call in re.finditer(rf"\b(?:{TAKE_NAMES})\(((?:[^();]|\([^()]*\))*)\)", text):
        yield from re.findall(r'"([^"]*)"', call[1])


def test_each_name_that_is_looked_up_is_declared(project, declared):
    used = [
        (str(path), name)
        for path, text in sources(project, READERS)
        for name in literal_arguments(text)
    ]
    assert len(used) > 300, "TAKE_NAMES has lost track of the lookup functions"
    assert [(path, name) for path, name in used if name not in declared] == []


def test_each_name_in_a_list_or_table_is_declared(project, declared):
    used = [
        (str(path), name)
        for path, text in sources(project, READ_ONLY_SNAPSHOTS)
        for literal in re.findall(r'"([\w,]+)"', text)
        for name in literal.split(",")
        if re.fullmatch(LOOKS_LIKE_A_COLUMN, name)
    ]
    assert len(used) > 200
    assert [(path, name) for path, name in used if name not in declared] == []
