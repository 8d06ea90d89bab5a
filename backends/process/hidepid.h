/* Whether the `hidepid` option of the /proc mount keeps other users' processes from hwtop. */
#pragma once

#include "backends/sysroot.h"

struct hidepid {
    bool hides;
    int64_t group;    /* the gid whose members see every process, if joining it would help; or -1 */
    char reason[160]; /* for the user, with the fix; set if `hides` */
};

struct hidepid hidepid_check(const struct sysroot *root);
