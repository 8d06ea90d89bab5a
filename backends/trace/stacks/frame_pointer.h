/*
 * Of a blocked thread, /proc gives only the stack pointer and the program counter. Code that is
 * built with frame pointers, as all of Ubuntu 24.04 and Fedora is, needs the frame pointer too.
 */
#pragma once

#include "backends/trace/stacks/unwind.h"

struct frame_site {
    int pid;
    struct elf_module *module;
    uint64_t code_address, file_address; /* the same instruction, in memory and in the file */
    uint64_t stack_pointer;
};

/*
 * Works out the frame pointer of one frame from its function's code. It reads the process's memory,
 * and so can hang. False if more than one value is possible.
 */
bool recover_frame_pointer(const struct frame_site *site, const struct raw_stack *stack,
                           uint64_t *frame_pointer);
