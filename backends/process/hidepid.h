/* Whether the `hidepid` option of the /proc mount hides other users' processes from hwtop. */
#pragma once

#include "backends/sysroot.h"
#include "model/reason.h"

/* Sets REASON_HIDDEN, with the fix that suits this user, or REASON_NONE if nothing is hidden. */
void hidepid_check(const struct sysroot *root, struct reason *reason);
