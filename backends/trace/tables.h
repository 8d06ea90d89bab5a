/* The tables that tracing fills. They are declared in every build, so that recordings replay. */
#pragma once

#include "model/column.h"

enum trace_table {
    TRACES,
    SYSCALLS,
    THREAD_SYSCALLS,
    SYSCALLS_BY_CALL,
    SYSCALLS_BY_NAME,
    PTHREAD_CALLS,
    KERNEL_FUNCTIONS,
    HISTOGRAMS,
    OPENS,
    EXECS,
    PROFILE,
    PROFILE_FUNCTIONS,
    OFFCPU,
    TRACE_TABLES
};

extern const struct table_spec trace_specs[TRACE_TABLES];

enum {
    STATUS_TRACE,
    STATUS_SCOPE,
    STATUS_RUNNING,
    STATUS_TIME,
    STATUS_EVENTS,
    STATUS_LOST,
    STATUS_NOTE,
    STATUS_PYTHON,
    STATUS_PYTHON_DROPPED,
    STATUS_PYTHON_DROPPED_SHARE,
    STATUS_PYTHON_PARTIAL,
    STATUS_PYTHON_PARTIAL_SHARE
};

/*
 * The last columns of each table of calls. The columns before them identify the caller and the
 * call.
 */
enum {
    FIGURE_CALLS,
    FIGURE_TOTAL,
    FIGURE_MEAN,
    FIGURE_MIN,
    FIGURE_MAX,
    FIGURE_ERRORS /* only in the tables of system calls */
};

enum {
    BUCKET_TRACE,
    BUCKET_SUBJECT,
    BUCKET_RANGE,
    BUCKET_FROM,
    BUCKET_BELOW,
    BUCKET_UNIT,
    BUCKET_COUNT,
    BUCKET_WHOLE,
    BUCKET_SHARE
};

enum {
    EVENT_AGE,
    EVENT_PID,
    EVENT_NAME,
    EVENT_ERROR,
    OPEN_TID = EVENT_ERROR + 1,
    OPEN_FD,
    OPEN_FLAGS,
    OPEN_PATH,
    EXEC_PARENT = EVENT_ERROR + 1,
    EXEC_PATH,
    EXEC_COMMAND
};

enum {
    STACK_PID,
    STACK_NAME,
    STACK_COUNT,
    STACK_FRAMES,
    STACK_TIME /* only in the offcpu table */
};

enum {
    PROFILED_SELF_SHARE,
    PROFILED_TOTAL_SHARE,
    PROFILED_SELF,
    PROFILED_TOTAL,
    PROFILED_WHOLE,
    PROFILED_IN_KERNEL,
    PROFILED_FUNCTION
};
