#!/usr/bin/env python3
"""Turns theme files into the C table that builds them into hwtop: embed_themes.py OUT THEME..."""

import sys
from pathlib import Path


def literal(line: bytes) -> str:
    plain = range(0x20, 0x7F)
    return (
        '"'
        + "".join(chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in line)
        + '"'
    )


def entry(path: Path) -> str:
    lines = "\n     ".join(literal(line) for line in path.read_bytes().splitlines(keepends=True))
    return f'    {{"{path.stem}",\n     {lines}}},\n'


def main() -> None:
    entries = "".join(entry(Path(name)) for name in sys.argv[2:])
    Path(sys.argv[1]).write_text(
        '#include "config/theme_files.h"\n\n'
        f"const struct built_in_theme built_in_themes[] = {{\n{entries}    {{0}},\n}};\n"
    )


if __name__ == "__main__":
    main()
