/* What NVIDIA's error numbers mean. They come from its library and from the kernel's log. */
#pragma once

#include "backends/accelerator/columns.h"

#define XID_FALLEN_OFF_THE_BUS 79
#define XID_TEXT_SIZE 96

enum xid_kind {
    XID_FAULT,
    XID_PROGRAM_ERROR,
    XID_NOT_FATAL,
    XID_MAY_BE_FATAL, /* only its line in the kernel's log says "Fatal" or "Nonfatal" */
};

struct xid {
    const char *meaning; /* NULL for an unknown number */
    enum card_action action;
    enum xid_kind kind;
};

struct xid xid_numbered(uint64_t number);
/* "Xid 48, a double-bit ECC error". Returns `out`. */
char *format_xid(char out[XID_TEXT_SIZE], uint64_t number);
