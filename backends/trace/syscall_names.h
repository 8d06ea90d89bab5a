/* System calls, by name and by this architecture's numbers. */
#pragma once

#include "util/units.h"

#define NO_SUCH_CALL UINT32_MAX

struct syscall_name {
    const char *name;
    uint32_t number;
};

/* Made from the C library's headers when hwtop is built; ends with a NULL name. */
extern const struct syscall_name built_in_syscalls[];

uint32_t syscall_number(const char *name);
/* "syscall_512" for one that has no name here, and "syscall32_3" for a 32-bit program's. */
const char *syscall_name(char out[NUMBER_SIZE], uint32_t number);
