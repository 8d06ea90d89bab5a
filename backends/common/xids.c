#include "backends/common/xids.h"

#define OF_PROGRAM NO_ACTION, XID_PROGRAM_ERROR

/* The actions are those of NVIDIA's catalogue of Xids. */
static const struct xid xids[] = {
    [13] = {"an exception in a program", OF_PROGRAM},
    [31] = {"a page fault in a program", OF_PROGRAM},
    [32] = {"a program sent invalid commands", OF_PROGRAM},
    [43] = {"a program was stopped", OF_PROGRAM},
    [45] = {"a program was cleaned up", OF_PROGRAM},
    [48] = {"a double-bit ECC error", RESET_CARD},
    [62] = {"its microcontroller halted", RESET_CARD},
    [63] = {"memory is being remapped", NO_ACTION, XID_NOT_FATAL},
    [64] = {"memory could not be remapped", RESET_CARD},
    [68] = {"an exception in the video decoder", OF_PROGRAM},
    [69] = {"a program sent an invalid graphics command", OF_PROGRAM},
    [74] = {"an NVLink error"},
    [79] = {"it has fallen off the bus", RESTART_MACHINE},
    [92] = {"many single-bit ECC errors", NO_ACTION, XID_NOT_FATAL},
    [94] = {"a contained ECC error", RESTART_PROGRAM},
    [95] = {"an uncontained ECC error", RESET_CARD},
    [109] = {"a program's context switch timed out", OF_PROGRAM},
    [110] = {"a security fault", RESET_CARD},
    [119] = {"its system processor timed out", RESET_CARD},
    [120] = {"its system processor failed", RESET_CARD},
    [136] = {"a link could not be trained", RESET_CARD},
    [140] = {"an unrecovered ECC error", RESET_CARD},
    [143] = {"it failed to start", RESET_CARD},
    [144] = {"an NVLink error", NO_ACTION, XID_MAY_BE_FATAL},
    [145] = {"an NVLink error", NO_ACTION, XID_MAY_BE_FATAL},
    [146] = {"an NVLink error", NO_ACTION, XID_MAY_BE_FATAL},
    [147] = {"an NVLink error", NO_ACTION, XID_MAY_BE_FATAL},
    [148] = {"an NVLink error", NO_ACTION, XID_MAY_BE_FATAL},
    [149] = {"an NVLink error", NO_ACTION, XID_MAY_BE_FATAL},
    [150] = {"an NVLink error", NO_ACTION, XID_MAY_BE_FATAL},
    [154] = {"the driver has changed its recovery action"},
};

struct xid xid_numbered(uint64_t number)
{
    return number < COUNT_OF(xids) ? xids[number] : (struct xid){0};
}

char *format_xid(char out[XID_TEXT_SIZE], uint64_t number)
{
    const char *meaning = xid_numbered(number).meaning;
    return format_into(out, XID_TEXT_SIZE, "Xid %llu%s%s", (unsigned long long)number,
                       meaning ? ", " : "", meaning ? meaning : "");
}
