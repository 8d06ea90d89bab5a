#!/usr/bin/env python3
"""Writes the C tables that tracing is built with.

embed.py programs OUT OBJECT...    the compiled BPF programs
embed.py syscalls OUT COMPILER...  the system calls and errors in the kernel's headers
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import List


def programs(paths: List[str]) -> str:
    arrays, entries = "", ""
    for path in map(Path, paths):
        name, data = path.name.split(".")[0], path.read_bytes()
        lines = (",".join(map(str, data[at : at + 32])) for at in range(0, len(data), 32))
        arrays += f"static const _Alignas(8) unsigned char {name}[] = {{\n"
        arrays += ",\n".join(lines) + "};\n"
        entries += f'    {{"{name}", {name}, sizeof {name}}},\n'
    return (
        f'#include "backends/trace/bpf_object.h"\n\n{arrays}\n'
        f"const struct built_in_object built_in_objects[] = {{\n{entries}    {{0}},\n}};\n"
    )


def syscalls(compiler: List[str]) -> str:
    header = "#include <asm/unistd.h>\n#include <errno.h>\n"
    macros = subprocess.check_output([*compiler, "-dM", "-E", "-"], input=header, encoding="utf-8")
    names = set(re.findall(r"#define __NR_(\w+)", macros)) - {"syscalls", "arch_specific_syscall"}
    entries = "".join(f'    {{"{name}", __NR_{name}}},\n' for name in sorted(names))
    errors = sorted(re.findall(r"#define (E[A-Z0-9]+) \d+$", macros, re.MULTILINE))
    error_entries = "".join(f'    {{"{name}", {name}}},\n' for name in errors)
    return (
        f'{header}\n#include "backends/trace/syscall_names.h"\n\n'
        f"const struct syscall_name built_in_syscalls[] = {{\n{entries}    {{0}},\n}};\n"
        f"const struct syscall_name built_in_errors[] = {{\n{error_entries}    {{0}},\n}};\n"
    )


if __name__ == "__main__":
    write = {"programs": programs, "syscalls": syscalls}[sys.argv[1]]
    Path(sys.argv[2]).write_text(write(sys.argv[3:]))
