/*
 * hwtop runs each vendor's library in a child process, such as "hwtop:nvidia". The colon tells
 * these from hwtop's other children, such as "hwtop-job".
 */
#pragma once

#include "util/base.h"

#define VENDOR_PROCESS_PREFIX "hwtop:"

static inline bool is_vendor_process(const char *name)
{
    return starts_with(name, VENDOR_PROCESS_PREFIX);
}
