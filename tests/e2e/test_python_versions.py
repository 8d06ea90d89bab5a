"""Python frames on each version of CPython from conda-forge, and on real PyTorch."""

import json
import re
import subprocess

import pytest

from support import conda
from support.program import AS_NOBODY, eventually
from support.python_frames import DROPPED, WITHOUT_BPF, KnownPython, line_of, python_frames
from support.tracing import Traced, rows

pytestmark = pytest.mark.full

EACH_VERSION = pytest.mark.parametrize("version", conda.PYTHON_VERSIONS)

# Prints hwtop's layout. Each entry of the table for debuggers holds its own index.
PRINT_LAYOUT = """
#include "backends/trace/python/layouts.c"
int main(int count, char **arguments)
{
    union { struct debug_offsets table; uint64_t words[96]; } made;
    struct python_layout layout;
    for (int i = 0; i < 96; i++)
        made.words[i] = i;
    python_layout_of(atoi(arguments[1]), &made.table, &layout);
#define PRINT(name) printf("#define hwtop_" #name " %u\\n", (unsigned)layout.name);
#define CONSTANT(name) printf("#define hwtop_" #name " %u\\n", (unsigned)name);
#define GIL(name) printf("#define hwtop_gil_" #name " %zu\\n", offsetof(struct python_gil, name));
    MEMBERS
    CONSTANT(PYTHON_THREAD_NEXT) CONSTANT(PYTHON_OWNED_BY_C) CONSTANT(OBJECT_TYPE) CONSTANT(TYPE_NAME)
    CONSTANT(OBJECT_LENGTH) CONSTANT(BYTES_DATA) CONSTANT(STR_STATE)
    GIL(last_holder) GIL(locked) GIL(switches)
}
"""

ASSERTIONS = """
#define Py_BUILD_CORE
#include <stddef.h>
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#define MINOR PY_MINOR_VERSION
#if MINOR >= 9
#include <internal/pycore_interp.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe.h>
#elif MINOR >= 11
#include <internal/pycore_frame.h>
#endif
#define IS(name, value) _Static_assert(hwtop_##name == (value), #name);
#define AT(name, type, member) IS(name, offsetof(type, member))
#define INDEX(member) offsetof(_Py_DebugOffsets, member) / 8

AT(PYTHON_THREAD_NEXT, PyThreadState, next) AT(OBJECT_TYPE, PyObject, ob_type)
AT(TYPE_NAME, PyTypeObject, tp_name) AT(OBJECT_LENGTH, PyVarObject, ob_size)
AT(OBJECT_LENGTH, PyASCIIObject, length) AT(STR_STATE, PyASCIIObject, state)
AT(BYTES_DATA, PyBytesObject, ob_sval) AT(gil_last_holder, struct _gil_runtime_state, last_holder)
AT(gil_locked, struct _gil_runtime_state, locked)
AT(gil_switches, struct _gil_runtime_state, switch_number)
_Static_assert(sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject) == (MINOR < 12 ? 24 : 16), "");

#if MINOR >= 13
IS(runtime_interpreters, INDEX(runtime_state.interpreters_head))
IS(interpreter_next, INDEX(interpreter_state.next)) IS(gil, INDEX(interpreter_state.ceval_gil))
IS(interpreter_threads, INDEX(interpreter_state.threads_head))
IS(thread_pthread, INDEX(thread_state.thread_id)) IS(thread_tid, INDEX(thread_state.native_thread_id))
IS(thread_frame, INDEX(thread_state.current_frame))
IS(frame_previous, INDEX(interpreter_frame.previous)) IS(frame_entry, INDEX(interpreter_frame.owner))
IS(frame_code, INDEX(interpreter_frame.executable))
IS(frame_position, INDEX(interpreter_frame.instr_ptr))
IS(code_first_line, INDEX(code_object.firstlineno)) IS(code_file, INDEX(code_object.filename))
IS(code_line_table, INDEX(code_object.linetable)) IS(code_name, INDEX(code_object.qualname))
IS(code_bytecode, INDEX(code_object.co_code_adaptive))
IS(ascii_text, INDEX(unicode_object.asciiobject_size))
#else
AT(runtime_interpreters, _PyRuntimeState, interpreters.head) IS(ascii_text, sizeof(PyASCIIObject))
AT(interpreter_next, PyInterpreterState, next) AT(thread_pthread, PyThreadState, thread_id)
AT(code_first_line, PyCodeObject, co_firstlineno) AT(code_file, PyCodeObject, co_filename)
#endif

#if MINOR <= 9
AT(code_line_table, PyCodeObject, co_lnotab)
#elif MINOR <= 12
AT(code_line_table, PyCodeObject, co_linetable)
#endif
#if MINOR <= 10
AT(interpreter_threads, PyInterpreterState, tstate_head) AT(thread_frame, PyThreadState, frame)
AT(frame_previous, PyFrameObject, f_back) AT(frame_code, PyFrameObject, f_code)
AT(frame_position, PyFrameObject, f_lasti) AT(code_name, PyCodeObject, co_name)
AT(code_bytecode, PyCodeObject, co_code)
#elif MINOR <= 12
AT(interpreter_threads, PyInterpreterState, threads.head) AT(thread_frame, PyThreadState, cframe)
AT(thread_tid, PyThreadState, native_thread_id) AT(cframe_frame, _PyCFrame, current_frame)
AT(cframe_previous, _PyCFrame, previous) AT(frame_previous, _PyInterpreterFrame, previous)
AT(frame_code, _PyInterpreterFrame, f_code) AT(frame_position, _PyInterpreterFrame, prev_instr)
AT(code_name, PyCodeObject, co_qualname) AT(code_bytecode, PyCodeObject, co_code_adaptive)
#endif
#if MINOR <= 11
AT(gil, _PyRuntimeState, ceval.gil)
#endif
#if MINOR == 11
AT(frame_entry, _PyInterpreterFrame, is_entry)
#elif MINOR == 12
AT(frame_entry, _PyInterpreterFrame, owner) AT(gil, PyInterpreterState, ceval.gil)
#endif
/* variables.c relies on these. */
#if MINOR <= 10
_Static_assert(offsetof(PyFrameObject, f_localsplus) == (MINOR == 10 ? 352 : 360), "slots");
#else
_Static_assert(offsetof(_PyInterpreterFrame, localsplus) ==
               (offsetof(_PyInterpreterFrame, owner) + 8) / 8 * 8, "slots");
_Static_assert(offsetof(PyCodeObject, co_stacksize) + 4 == offsetof(PyCodeObject, co_firstlineno) &&
               offsetof(PyCodeObject, co_stacksize) + 8 == offsetof(PyCodeObject, co_nlocalsplus), "counts");
#endif
#if MINOR >= 14
_Static_assert(offsetof(_PyInterpreterFrame, stackpointer) == offsetof(_PyInterpreterFrame, instr_ptr) + 8, "top");
#elif MINOR == 13
_Static_assert(offsetof(_PyInterpreterFrame, stacktop) == offsetof(_PyInterpreterFrame, instr_ptr) + 8, "top");
#elif MINOR >= 11
_Static_assert(offsetof(_PyInterpreterFrame, stacktop) == offsetof(_PyInterpreterFrame, prev_instr) + 8, "top");
#endif
#if MINOR >= 12
IS(PYTHON_OWNED_BY_C, FRAME_OWNED_BY_FRAME_OBJECT + 1)
#endif
"""


@pytest.fixture
def known(hwtop, build, cleanup):
    return KnownPython(hwtop, build, cleanup)


def interpreter(version):
    return conda.python_environment(version) / "bin/python"


def need_any_user_to_run(program):
    if subprocess.run([*AS_NOBODY, program, "-c", ""], capture_output=True).returncode:
        pytest.skip("needs a checkout that every user may read")


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize("version", [*conda.PYTHON_VERSIONS, "3.11.0", "3.12.0", "3.13.0"])
def test_offsets_match_the_headers(project, tmp_path, version, compiler):
    probe = f"echo '#include <limits.h>' | {compiler} -E -"
    if subprocess.run(probe, shell=True, capture_output=True).returncode:
        pytest.skip(f"needs {compiler} and the headers of its C library")
    (headers,) = conda.python_environment(version).glob("include/python3.*")
    members = set(re.findall(r"\b(?:AT|IS)\(([a-z_]+),", ASSERTIONS)) - {"name"}
    prints = " ".join(f"PRINT({name})" for name in members if not name.startswith("gil_"))
    command = ["gcc", "-xc", "-", f"-I{project}", f"-I{project}/src", "-o", tmp_path / "print"]
    subprocess.run(command, input=PRINT_LAYOUT.replace("MEMBERS", prints), text=True, check=True)
    layout = subprocess.check_output([tmp_path / "print", version.split(".")[1]], text=True)
    command = [compiler, "-xc", "-", "-fsyntax-only", f"-I{headers}", f"-I{headers}/internal"]
    subprocess.run(command, input=layout + ASSERTIONS, text=True, check=True)


@pytest.mark.root
@EACH_VERSION
def test_known_answers_with_bpf(known, version):
    known.run(interpreter(version))
    known.check_split()
    known.check_generator()
    known.check_callback()
    known.check_recursion()
    known.check_native_callers()
    assert known.impossible_share(1200) < 0.001
    known.check_waits()


@pytest.mark.root
@EACH_VERSION
def test_known_answers_without_root(known, version):
    need_any_user_to_run(interpreter(version))
    known.run(interpreter(version), ordinary=True)
    known.check_split()
    known.check_native_callers(600)
    assert known.impossible_share(1200) < 0.001


@pytest.mark.root
@EACH_VERSION
def test_the_holder_of_the_gil(known, hwtop, version):
    known.run(interpreter(version)).work.do("hold_gil", 1)
    wanted = {
        ("hold_gil", line_of("holds the GIL")): True,
        ("rest", line_of("line of rest")): False,
    }

    def holders():
        threads = json.loads(hwtop.run("--stacks", "--format", "json", "-p", known.pid).stdout)
        return {python_frames(t["stack"])[-1]: t["holds_gil"] for t in threads["thread_stacks"]}

    eventually(lambda: holders() == wanted)


@pytest.mark.root
@pytest.mark.parametrize("version", ["3.8", "3.10"])
def test_a_stripped_interpreter_in_a_pid_namespace(known, sandbox, tmp_path, version):
    """These versions know neither their threads' ids, nor their own version as a number."""
    home = conda.python_environment(version)
    subprocess.run(["strip", "-o", tmp_path / "program", home / "bin/python"], check=True)
    known.run(tmp_path / "program", prefix=[*sandbox.prefix, "env", f"PYTHONHOME={home}"])
    known.enter_sandbox()
    known.check_callback()
    known.check_threads(prefix=WITHOUT_BPF)


@pytest.mark.root
@pytest.mark.parametrize(
    "version, reason",
    [
        ("3.14t", "cannot read the free-threaded build of Python 3.14"),
        ("3.7", "cannot read this build of Python 3.7"),
        ("3.6", "older than 3.7"),
    ],
)
def test_another_build_has_native_frames_and_the_reason(known, version, reason):
    known.need("profile")
    program = "print('ready', flush=True)\nwhile True: pass"
    work = known.cleanup(Traced([interpreter(version), "-c", program]))
    stream = known.stream("profile", "-p", work.pid)
    sample = stream.until(lambda sample: sample["traces"][0]["note"] and sample["profile"])
    assert reason in sample["traces"][0]["note"]
    for row in sample["profile"]:
        assert "_PyEval_EvalFrameDefault" in row["stack"]
        assert not python_frames(row["stack"]) and DROPPED not in row["stack"]


# The last layer never returns, so both tools must see one and the same stack.
TRAINING = """
import torch
class Forever(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()
    @staticmethod
    def backward(context, gradient):
        weights = torch.ones(400, 400)
        print("ready", flush=True)
        while True: weights @ weights
class Model(torch.nn.Module):
    def forward(self, x):
        Forever.apply(x).sum().backward()
torch.nn.Sequential(Model())(torch.ones(1, requires_grad=True))
"""


@pytest.mark.root
def test_pytorch_has_the_stack_that_py_spy_finds(known):
    programs = conda.pytorch_environment() / "bin"
    known.need()
    work = known.cleanup(Traced(["env", "OMP_NUM_THREADS=1", programs / "python", "-c", TRAINING]))
    dump = subprocess.check_output([programs / "py-spy", "dump", "--json", "-p", str(work.pid)])
    (frames,) = [thread["frames"] for thread in json.loads(dump) if thread["frames"]]
    wanted = [(frame["name"].split(".")[-1], frame["line"]) for frame in reversed(frames)]
    stream, stacks = known.stream("profile", "-p", work.pid), []
    order = r"torch/autograd/graph.py:\d+\);.*Engine::execute.*backward \(<string>:11\);.*matmul"

    # Most samples are in a BLAS kernel, which may have no unwind tables.
    def has_seen_whole_stack(sample):
        stacks.extend(r["stack"] for r in rows([sample], "profile") if DROPPED not in r["stack"])
        return len(stacks) >= 10 and any(re.search(order, stack) for stack in stacks)

    stream.until(has_seen_whole_stack, 60)
    assert all(python_frames(stack) == wanted for stack in stacks if python_frames(stack))
