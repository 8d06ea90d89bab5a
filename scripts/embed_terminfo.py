#!/usr/bin/env python3
"""Builds terminfo entries into ncurses: embed_terminfo.py OUT DATABASE TERMINAL...

ncurses calls _nc_fallback2 for a terminal that the system's database lacks. Debian's static
library has an empty one, and the linker takes this one in its place.
"""

import re
import subprocess
import sys
from pathlib import Path

TEMPLATE = """\
#define NCURSES_INTERNALS
#include <curses.h>
#include <string.h>
#include <term.h>

#define ABSENT_STRING NULL
#define CANCELLED_STRING ((char *)-1)
#define ABSENT_NUMERIC (-1)
#define CANCELLED_NUMERIC (-2)

{tables}
const TERMTYPE2 *_nc_fallback2(const char *name);
const TERMTYPE2 *_nc_fallback2(const char *name)
{{
{lookups}
    return NULL;
}}
"""


def main() -> None:
    out, database, *terminals = sys.argv[1:]

    def as_c(option: str, terminal: str) -> str:
        return subprocess.check_output(
            ["infocmp", "-x", option, "-A", database, terminal], text=True
        )

    # infocmp writes numbers for TERMTYPE, which are narrower than those of TERMTYPE2.
    tables = [re.sub(r"\bstatic short\b", "static int", as_c("-E", name)) for name in terminals]
    lookups = [
        f'    if (strcmp(name, "{name}") == 0) {{\n'
        f"        static const TERMTYPE2 entry =\n{as_c('-e', name)};\n"
        "        return &entry;\n    }"
        for name in terminals
    ]
    Path(out).write_text(TEMPLATE.format(tables="".join(tables), lookups="\n".join(lookups)))


if __name__ == "__main__":
    main()
