/* The `disks` table, for the back ends that build on it. A key's id is MAJOR << 32 | MINOR. */
#pragma once

#include "backends/backend.h"

enum disk_column {
    DISK_NAME,
    DISK_TYPE,
    DISK_READ,
    DISK_WRITE,
    DISK_READS,
    DISK_WRITES,
    DISK_READ_LATENCY,
    DISK_WRITE_LATENCY,
    DISK_QUEUE,
    DISK_BUSY,
    DISK_DISCARD,
    DISK_IN_FLIGHT,
    DISK_SIZE,
    DISK_IN_TOTAL,
    DISK_LABEL,
    /*
     * A stack is a set of devices that are built on each other, such as the disks of a RAID, the
     * RAID and its logical volumes. A partition or a RAM disk is in no stack.
     */
    DISK_STACK,             /* the same number for all devices of one stack */
    DISK_LAYER,             /* 0 at the bottom, and else one more than its highest part */
    DISK_STACK_IS_PHYSICAL, /* false for a stack on a loop device, for example */
};

extern const struct table_spec disk_spec;
