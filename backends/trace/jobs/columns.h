/* The tables that say where the time of each watched job goes. */
#pragma once

#include "model/column.h"

/* The parts of a main thread's time. Each has a column, in this order, from JOB_RUNNING on. */
enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_CARD,
    ACTIVITY_PEERS,
    ACTIVITY_DATA,
    ACTIVITY_LOCK,
    ACTIVITY_STORAGE,
    ACTIVITY_CPU_WAIT,
    ACTIVITY_OTHER,
    ACTIVITIES
};

const char *activity_name(enum activity activity);

/* Rows are keyed as in `processes`. */
enum job_process_column {
    JOB_PID,
    JOB_FIRST_PID,
    JOB_ROLE,
    JOB_RANK,
    JOB_TITLE,
    JOB_RUNNING,
    JOB_CARD,
    JOB_PEERS,
    JOB_DATA,
    JOB_LOCK,
    JOB_STORAGE,
    JOB_CPU_WAIT,
    JOB_OTHER,
    JOB_WINDOW,
    JOB_SAMPLES,
    JOB_STILL,
    JOB_ACTIVITY,
    JOB_CALL,
    JOB_WAITS_ON,
    JOB_LINE,
    JOB_GIL_WAITERS,
    JOB_GIL_LINE,
    JOB_TOP_SHARE,
    JOB_TOP_LINE,
    JOB_NOTE,
    JOB_OWNER,
    JOB_HOLDS_CARD,
    JOB_STATE,
    JOB_IN_PAUSE,
    JOB_STEADY_TIME,
    JOB_STEADY_SAMPLES,
    JOB_STEADY_WAIT,
    JOB_STEADY_SPIN,
    JOB_STEADY_DATA,
    JOB_STEADY_STILL,
    JOB_WORK_LINE,
    JOB_DATA_LINE,
    JOB_GIL_PEAK,
    JOB_GIL_SAMPLES,
};

extern const struct table_spec job_process_spec;

/* The columns up to JOB_TITLE come first. */
enum activity_column {
    ACTIVITY_NAME = JOB_TITLE + 1,
    ACTIVITY_TIME,
    ACTIVITY_LINE,
};

extern const struct table_spec job_activity_spec;
