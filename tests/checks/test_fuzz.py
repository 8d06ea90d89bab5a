"""Short runs of the targets in tests/fuzz. tests/e2e/test_fuzz_metadata.py runs the last one."""

import re
import struct
import subprocess

import pytest

from support import logs
from support.fuzzing import Fuzzer


@pytest.fixture
def fuzz(project, build, tmp_path):
    return Fuzzer(project, build, tmp_path).run


def payloads(data):
    frames = [frame.payload for frame in logs.frames(data) if frame.kind != b"I"]
    return b"".join(struct.pack("<H", len(payload)) + payload for payload in frames[:5])


def test_the_log_reader(fuzz, project):
    columns = [logs.column("pid"), logs.column("name", logs.TEXT), logs.column("work", logs.RATE)]
    rows = [{"pid": 1, "name": "a", "work": 5}, {"pid": 7, "work": 9}]
    tables = {"processes": [*columns, logs.column("all", logs.TOTAL, of=2)], "events": columns}
    small = logs.Writer(tables).sample(9, {"processes": rows, "events": rows}, {"processes": rows})
    seeds = [small.data, *(p.read_bytes() for p in project.glob("tests/e2e/released/*.hwtop"))]
    inputs = [*(b"\1" + data for data in seeds), *(b"\0" + payloads(data) for data in seeds)]
    fuzz("reader", inputs, reaches={"printer_print"})


# Its functions have C++ names, a frame that is realigned, and unwind rules that are expressions.
LIBRARY = r"""
extern "C" int pthread_cancel(long);
namespace job {
template <class T> struct step { T run(T, step *); };
template <class T> T step<T>::run(T value, step *) { return pthread_cancel(value); }
template struct step<long>;
int realigned(int size)
{
    alignas(64) volatile char aligned[64], varying[size];
    return aligned[0] + varying[0] + pthread_cancel(0);
}
}
asm(".text; .globl by_expression; .type by_expression, %function; by_expression: .cfi_startproc;"
    ".cfi_signal_frame; .cfi_escape 0x0f, 6, 0x77, 8, 0x31, 0x33, 0x24, 0x22;"
    ".cfi_escape 0x10, 6, 3, 0x77, 0, 0x06; nop; nop; ret; .cfi_endproc;"
    ".size by_expression, . - by_expression");
// libdw gives a null pointer for the frame's address of a function that has no rule for it.
asm(".globl without_rules; .type without_rules, %function; without_rules: .cfi_startproc simple;"
    "nop; nop; ret; .cfi_endproc; .size without_rules, . - without_rules");
"""


@pytest.fixture
def libraries(fuzz, tmp_path):
    """One small library from the compiler, whole and stripped; and its functions' addresses."""
    layout = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id,--eh-frame-hdr"
    command = ["clang", "-xc++", "-", "-O1", "-shared", "-fPIC", "-nostdlib", layout, "-o"]
    subprocess.run([*command, tmp_path / "whole"], input=LIBRARY, text=True, check=True)
    subprocess.run(["strip", tmp_path / "whole", "-o", tmp_path / "stripped"], check=True)
    listed = subprocess.check_output(["nm", tmp_path / "whole"], text=True)
    functions = [int(address, 16) for address in re.findall(r"(?m)^(\w+) [TW] ", listed)]
    return [(tmp_path / name).read_bytes() for name in ("whole", "stripped")], functions


def test_the_symbol_readers(fuzz, libraries):
    files, _ = libraries
    compiled = b"7f0000001000 40 JS:*main app.js:1\n7f0000001040 8 _ZN3job9realignedEi\n"
    fuzz("elf", [*files, compiled], reaches={"read_table", "find_debug_path", "without_parameters"})


def test_the_unwinder(fuzz, libraries):
    files, functions = libraries
    base, stack, compiled = 0x400000, 0x7FFC0000, 0x500000
    maps = (
        b"400000-401000 r-xp 00000000 08:01 7 program\n"
        b"500000-501000 rwxp 00000000 00:00 0 \n"
        b"600000-602000 r-xp 00000000 00:00 0 [vdso]\n"
    )
    places = [*(base + address + 1 for address in functions), compiled + 1, 0x600801]
    # Pairs of a saved frame pointer and a return address.
    words = [word for i in range(16) for word in (stack + 16 * (i + 1), places[i % len(places)])]
    seeds = [
        struct.pack("<40Q", place, stack, stack, 1, *places[:4], *words)
        + struct.pack("192s64s", maps, b"500000 100 compiled\n")
        + file
        for file in files
        for place in [*places, 0]  # 0 is a sample without registers
    ]
    steps = {"step_by_cfi", "step_by_frame_pointer", "combine", "follow_callchain"}
    fuzz("unwind", seeds, reaches=steps)
