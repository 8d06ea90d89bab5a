/* How CPython keeps its frames, for the BPF programs and for hwtop's own reader. */
#pragma once

#include <linux/types.h>

#define PYTHON_FRAME_LIMIT 1000 /* Python's default recursion limit */
#define PYTHON_THREAD_LIMIT 4096

/*
 * Offsets in bytes. Each name is the struct and then the member. A member that the version lacks is
 * 0, where a comment gives its versions.
 */
struct python_layout {
    __u32 minor;

    __u32 runtime_interpreters;
    __u32 interpreter_next, interpreter_threads;
    __u32 gil; /* to 3.11 the GIL is in the runtime; then the interpreter points to it */

    __u32 thread_pthread;
    __u32 thread_tid;   /* from 3.11 */
    __u32 thread_frame; /* in 3.11 and 3.12 this points to a _PyCFrame, which has the frame */
    __u32 cframe_frame, cframe_previous;

    __u32 frame_previous, frame_code;
    __u32 frame_position; /* to 3.10 an int; then a pointer into the code object */
    __u32 frame_entry;    /* in 3.11 is_entry; then owner */

    __u32 code_first_line, code_file, code_line_table;
    __u32 code_name;     /* from 3.11, the qualified name */
    __u32 code_bytecode; /* to 3.10 a pointer to a bytes object; then the bytecode itself */

    __u32 ascii_text; /* where the characters of an ASCII str start */
};

/* These are the same in every version. */
#define PYTHON_THREAD_NEXT 8
#define PYTHON_CODE_TAG 3ULL /* bits of the pointer to a frame's code that 3.14 uses as flags */
#define PYTHON_OWNED_BY_C 3  /* from this owner up, a frame only marks a call from C */

/* A frame as it is in the process, before its names are read. */
struct python_raw_frame {
    __u64 address, code;
    /*
     * From 3.11, for a frame that C code called: an address on the C stack, inside the
     * interpreter's native frame that runs it. Otherwise 0.
     */
    __u64 entry;
    __s32 position; /* to 3.10 f_lasti; then bytes from the start of the code object */
    __u32 stamp;
};

/* Tells a code object from an earlier one at the same address. */
static inline __u32 python_code_stamp(__u64 name, __u64 file, __u64 line_table, __u32 first_line)
{
    const __u64 odd = 0x9e3779b97f4a7c15;
    return (__u32)((((name * odd + file) * odd + line_table) * odd + first_line) * odd >> 32);
}

/* What hwtop tells a BPF program about a process. */
struct python_target {
    __u64 runtime;
    struct python_layout layout;
};

#define PYTHON_TARGET_LIMIT 4096

/* The frames of one thread, as a BPF program read them. Only `count` frames are sent. */
struct python_walk {
    __u64 time_ns;
    __u32 tid, count;
    struct python_raw_frame frames[PYTHON_FRAME_LIMIT];
};
