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


def test_what_crosses_an_ssh_connection(fuzz):
    rows = [{"pid": pid, "name": "a"} for pid in range(1, 49)]
    tables = {"processes": [logs.column("pid"), logs.column("name", logs.TEXT)]}
    stream = logs.Writer(tables).sample(9, {"processes": rows}, {"processes": rows}).data
    seeds = [
        b"\1Welcome\n" + stream + stream,
        b"\0" + payloads(stream),
        b"\xffBanner\r\nssh: Permission denied (publickey).\nConnection closed by UNKNOWN\n",
        b"\1interval=5\ttables=processes\tstacks=3,1\ttrace=latency:read:5ms\tcgroup=9\tnow",
    ]
    fuzz("stream", seeds, reaches={"take_sample", "explain_exit", "parse_step"})


def test_the_expression_parser(fuzz):
    seeds = [
        b"rss>1.5 GiB and not (name=py*,'a b' || cpu<=50%)",
        b'severity>=warning && name!~"[a-z]?" or rss==null or !(busy=yes) and age<1h30m',
    ]
    fuzz("expression", seeds, reaches={"text_matches", "number_matches", "take_separate_unit"})


def test_the_parser_of_the_kernels_log(fuzz, project):
    lines = (project / "tests/unit/kernel_log_lines.txt").read_bytes().splitlines()
    seeds = [b"3,7,9,-;" + line.split(b" | ")[0] for line in lines if b" | " in line]
    fuzz("kernel_log", seeds, reaches={"unescape", "describe_xid", "stops_whole_fabric"})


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


def python_memory(minor):
    """An interpreter with one thread, which holds the GIL and has two frames."""
    base, memory = 0x2000_0000_0000, bytearray(4096)
    interpreter, thread, cframe, inner, outer, code = 0x500, 0x900, 0xA00, 0xA40, 0xAC0, 0xB40
    kind, name, wide, table, pthread, gil = 0xC80, 0xCC0, 0xD20, 0xDA0, 0xDE0 - 48, 0xE00

    def put(at, *words):
        struct.pack_into(f"<{len(words)}Q", memory, at, *words)

    def point(at, to):
        put(at, base + to)

    # The offsets: first interpreter, first thread, pthread, top frame, caller, code, file.
    layouts = {11: (40, 16, 152, 56, 48, 32, 112), 12: (40, 72, 136, 56, 8, 0, 112)}
    layouts[13] = (0x300, 72, 136, 56, 8, 0, 112)
    head, first, own, top, caller, runs, file = layouts.get(minor, (32, 8, 176, 24, 24, 32, 104))
    if minor == 13:  # the table for debuggers
        put(0, int.from_bytes(b"xdebugpy", "little"), 3 << 24 | minor << 16, 0, 0, 0, head)
        for at, *offsets in [(72, first, 8), (112, 384), (168, 8, 0, top, own, 144), (560, 40)]:
            put(at, *offsets)
        put(232, caller, runs, 56, 0, 70), put(280, file, 0, 128, 136, 68, 0, 0, 0, 192)
    gil = {8: 1152, 9: 352, 10: 352, 11: 360}.get(minor, gil)
    point(head, interpreter), point(interpreter + first, thread), point(interpreter + 384, gil)
    put(gil + 8, base + thread, 1), point(thread + own, pthread)
    put(pthread + 48, 7), put(pthread + 32, 7)
    point(thread + top, cframe if minor in (11, 12) else inner), put(cframe, *[base + inner] * 2)
    for frame in inner, outer:
        point(frame + runs, code), point(frame + 56, code + 200)
    point(inner + caller, outer)
    put(code, 1, base + kind), point(kind + 24, kind + 32), point(code + 48, table)
    put(code + file, base + name, base + wide, base + (table if minor < 11 else wide), base + table)
    put(name + 16, 4, 0, 0b1100100, *[int.from_bytes(b"a.py", "little")] * 2)
    put(wide + 16, 2, 0, 0b0101000), put(table + 16, 8, 0, 0x0102_F801_F002_E801)
    memory[kind + 32 : kind + 36] = b"code"
    text = f"3.{minor}.1 (main".encode()
    memory[0xF00 : 0xF00 + len(text)] = text
    version = 3 << 24 | minor << 16 if minor > 10 else 0
    return bytes(memory) + struct.pack("<9Q", version, *[base + inner, base + code, 0, 200] * 2)


def test_the_reader_of_python_stacks(fuzz):
    steps = {"search_for_version", "read_table", "walk_running_thread", "python_name_frames"}
    lines = {"decode_steps", "decode_ranges", "decode_locations", "place_by_address"}
    fuzz("python", map(python_memory, range(8, 14)), reaches=steps | lines)
