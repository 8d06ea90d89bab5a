#!/usr/bin/env python3
"""Prints docs/columns.md from the declarations in a built hwtop: column_reference.py HWTOP"""

import json
import subprocess
import sys

INTRODUCTION = """\
# Tables and columns

Generated from the declarations by `scripts/format`; `hwtop --list-columns` prints the same.

Names are used in JSON, CSV and options, and end in their unit. Options also take the headers.
Rates cover the interval since the table's previous reading. For a process, 100 percent is one CPU;
for `system`, it is all of them. Tables marked *on request* are collected only while they are
shown or named in `--tables`."""


def escaped(text: str) -> str:
    return text.replace("*", "\\*").replace("|", "\\|")


def main() -> None:
    listing = subprocess.check_output([sys.argv[1], "--list-columns", "--format", "json"])
    print(INTRODUCTION)
    for table in map(json.loads, listing.splitlines()):
        print(f"\n## {table['table']}\n")
        print(table["help"] + (" *On request.*" if table["on_request"] else ""))
        print("\n| name | header | meaning | source |\n|---|---|---|---|")
        for column in table["columns"]:
            cells = [escaped(column[key]) for key in ("header", "help", "source")]
            print(f"| `{column['name']}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
