/* Splits x86-64 code into instructions. It finds their parts, and not what they mean. */
#pragma once

#include "util/base.h"

/* The decoder may look at this many bytes, so the code must be followed by as many readable ones.
 */
#define X86_LOOKAHEAD 32
#define X86_ESCAPED 0x100 /* added to the opcodes that are not of the one-byte set */

struct x86_instruction {
    size_t length;
    unsigned opcode;
    uint8_t rex;       /* 0 if there is no such prefix */
    uint8_t modrm;     /* 0 if there is no such byte */
    int64_t immediate; /* 0 unless it has one of 1 or 4 bytes */
};

/* False if the bytes are not an instruction that compilers write. */
bool x86_decode(const uint8_t *code, struct x86_instruction *instruction);
