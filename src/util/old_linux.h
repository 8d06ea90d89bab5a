/*
 * What hwtop uses of Linux's interface that the headers of 4.18 lack. With these, a build on old
 * headers uses all that the running kernel offers. Whether the kernel has it is found at run time.
 */
#pragma once

#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "util/base.h"

/* New system calls have the same numbers on all architectures but Alpha and MIPS. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif

#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#else
#define RESOLVE_IN_ROOT 0x10
struct open_how {
    uint64_t flags, mode, resolve;
};
#endif

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif
#ifndef CAP_BPF
#define CAP_BPF 39
#endif

#ifndef PERF_PMU_TYPE_SHIFT
#define PERF_PMU_TYPE_SHIFT 32
#define PERF_HW_EVENT_MASK 0xffffffff
#endif

/* Newer headers have this in an enum, which the preprocessor cannot test for. */
#define PERF_COUNT_SW_CGROUP_SWITCHES 11

/* Sets the bit inherit_thread, which headers before Linux 5.13 have no name for. */
static inline void perf_set_inherit_thread(struct perf_event_attr *attr, bool value)
{
    struct {
        uint64_t earlier : 35, inherit_thread : 1, later : 28;
    } flags;
    char *place = (char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
    memcpy(&flags, place, sizeof flags);
    flags.inherit_thread = value;
    memcpy(place, &flags, sizeof flags);
}
