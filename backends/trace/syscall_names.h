/* Converts between the names of system calls and their numbers on this architecture. */
#pragma once

#include "util/units.h"

#define NO_SUCH_CALL UINT32_MAX

struct syscall_name {
    const char *name;
    uint32_t number;
};

/* Generated from the kernel's headers at build time. The last entry has a NULL name. */
extern const struct syscall_name built_in_syscalls[], built_in_errors[];

uint32_t syscall_number(const char *name);
/* A call without a known name is "syscall_512", and a call of a 32-bit program is "syscall32_3". */
const char *syscall_name(char out[NUMBER_SIZE], uint32_t number);
/* Returns a name such as "ENOENT", or NULL. */
const char *syscall_error_name(int error);
