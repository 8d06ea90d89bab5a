#include "backends/trace/stacks/x86_instruction.h"

#define MAX_PREFIXES 14

/*
 * What follows each opcode:
 *   .  nothing             m  a ModRM byte         g  ModRM, and an immediate if it is "test"
 *   b  1 byte              B  ModRM and 1 byte     v  2, 4 or 8 bytes
 *   z  2 or 4 bytes        Z  ModRM and 2 or 4     w  2 bytes              o  8 bytes
 * Not opcodes: p is a prefix, r is REX, V is VEX or EVEX, e is the escape, and x is invalid.
 */
// clang-format off
static const char one_byte_forms[] =
    "mmmmbzxxmmmmbzxe" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "rrrrrrrrrrrrrrrr" "................" "xxVmppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.VVBZx.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbzzxb...." "p.pp..gg......mm";
static const char two_byte_forms[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

/* Reads the opcode with its escape bytes or its vector prefix, and returns its form. */
static char read_opcode(const uint8_t **cursor, unsigned *opcode)
{
    const uint8_t *at = *cursor;
    unsigned map = 0;
    if (*at == 0x0f) {
        map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        at += map == 1 ? 1 : 2;
    } else if (one_byte_forms[*at] == 'V') {
        map = MAX(*at == 0xc5 ? 1U : at[1] & 7U, 1U);
        at += *at == 0xc5 ? 2 : *at == 0xc4 ? 3 : 4;
    }
    *opcode = *at + map * X86_ESCAPED;
    *cursor = at + 1;
    if (map > 1)
        return map == 3 ? 'B' : 'm';
    return (map ? two_byte_forms : one_byte_forms)[*at];
}

/* The ModRM byte, with the SIB byte and the displacement that it calls for. */
static size_t operand_length(const uint8_t *modrm)
{
    unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
    bool has_index = mode != 3 && base == 4;
    bool has_no_base = mode == 0 && (has_index ? modrm[1] & 7U : base) == 5;
    return 1 + (size_t)has_index + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static size_t immediate_length(char form, const struct x86_instruction *instruction, bool is_short)
{
    bool is_wide = instruction->rex & 8;
    size_t usual = is_short && !is_wide ? 2 : 4;
    if (form == 'g')
        return instruction->modrm & 0x30 ? 0 : instruction->opcode == 0xf6 ? 1 : usual;
    if (form == 'o' || (form == 'v' && is_wide))
        return 8;
    return strchr("bB", form) ? 1 : strchr("zZv", form) ? usual : form == 'w' ? 2 : 0;
}

bool x86_decode(const uint8_t *code, struct x86_instruction *instruction)
{
    const uint8_t *at = code;
    bool is_short = false;
    *instruction = (struct x86_instruction){0};
    for (; at - code < MAX_PREFIXES && strchr("pr", one_byte_forms[*at]); at++) {
        is_short |= *at == 0x66;
        instruction->rex = one_byte_forms[*at] == 'r' ? *at : 0;
    }
    char form = read_opcode(&at, &instruction->opcode);
    if (strchr("xpr", form))
        return false;
    if (strchr("mgBZ", form)) {
        instruction->modrm = *at;
        at += operand_length(at);
    }
    size_t length = immediate_length(form, instruction, is_short);
    int32_t wide;
    memcpy(&wide, at, sizeof wide);
    instruction->immediate = length == 4 ? wide : length == 1 ? *at - (*at & 0x80) * 2 : 0;
    instruction->length = (size_t)(at - code) + length;
    return true;
}
