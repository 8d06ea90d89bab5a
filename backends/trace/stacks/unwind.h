/* Turns a thread's registers and a copy of the top of its stack into a list of frames. */
#pragma once

#include "backends/trace/stacks/address_space.h"

/* Registers are indexed by their DWARF numbers. */
#if defined(__x86_64__)
enum {
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
    PROGRAM_COUNTER = 16
};
#define CALLEE_SAVED_REGISTERS 0xf048
#define SAMPLED_REGISTERS 0xff01ff /* as perf_event_open numbers them */
#else
enum {
    FRAME_POINTER = 29,
    STACK_POINTER = 31,
    PROGRAM_COUNTER = 32
};
#define CALLEE_SAVED_REGISTERS 0x1ff80000
#define SAMPLED_REGISTERS 0x1ffffffff
#endif

struct addresses {
    const uint64_t *items; /* the innermost first */
    size_t count;
};

struct raw_stack {
    struct addresses kernel;
    struct addresses chain; /* the user frames that the kernel found by frame pointers, if any */
    bool has_registers, from_tracepoint;
    uint64_t registers[PROGRAM_COUNTER + 1];
    uint64_t unknown_registers; /* a bit for each */
    const uint8_t *bytes;
    uint64_t start, size; /* the address range that `bytes` was copied from */
};

/*
 * `fields` is the part of a perf sample from its callchain on: PERF_SAMPLE_CALLCHAIN, _REGS_USER
 * with SAMPLED_REGISTERS, and _STACK_USER. The result points into it.
 */
struct raw_stack parse_sampled_stack(const uint64_t *fields);
/* Sets the registers from a struct pt_regs. */
void load_saved_registers(struct raw_stack *stack, const uint64_t *values);

#define MAX_STACK_DEPTH 127

struct native_frame {
    uint64_t address;       /* inside the frame's function */
    uint64_t stack_pointer; /* the lowest address of the frame's variables; 0 if it is unknown */
    uint64_t saved_registers[10]; /* the frame's values of CALLEE_SAVED_REGISTERS, or 0 */
};

enum unwind_end {
    END_OUTERMOST,
    END_TOO_DEEP,
    END_OF_COPY,
    END_UNKNOWN_REGISTER,
    END_NO_CALLER, /* the code has neither unwind tables nor a frame pointer, or they are wrong */
};

struct native_stack {
    struct native_frame frames[MAX_STACK_DEPTH]; /* the innermost first */
    size_t depth;
    bool is_truncated; /* the outermost frames are missing */
    enum unwind_end end;
};

void unwind_stack(struct address_spaces *spaces, struct address_space *space,
                  const struct raw_stack *stack, struct native_stack *found);
