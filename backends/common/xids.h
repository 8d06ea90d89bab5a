/* What NVIDIA's error numbers mean. They come from its library and from the kernel's log. */
#pragma once

#include "backends/accelerator/columns.h"

#define XID_FALLEN_OFF_THE_BUS 79
#define XID_TEXT_SIZE 96

struct xid {
    const char *meaning; /* NULL for an unknown number */
    enum card_action action;
    bool is_program_error;
};

struct xid xid_numbered(uint64_t number);
/* "Xid 48, a double-bit ECC error". Returns `out`. */
char *format_xid(char out[XID_TEXT_SIZE], uint64_t number);
