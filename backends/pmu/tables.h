/*
 * The tables of the PMU back end. A cell holds the figure of one interval, not a running total. The
 * reasons are that each interval is scaled separately, and that counters are opened and closed as
 * the view changes.
 */
#pragma once

#include "model/column.h"

/* Every table except `counters` begins with these columns, so that one function fills them. */
enum figure {
    FIGURE_LABEL, /* the CPU or socket number; in a table that extends another, a note */
    FIGURE_IPC,
    FIGURE_CLOCK,
    FIGURE_INSTRUCTIONS,
    FIGURE_CYCLES,
    FIGURE_CACHE_MISS,
    FIGURE_CACHE_MPKI,
    FIGURE_BRANCH_MISS,
    FIGURE_FRONTEND,
    FIGURE_BACKEND,
    FIGURE_RUNNING,
    /* The numerators and denominators of the ratios. Both terms of a ratio come from one group. */
    TERM_CLOCK_CYCLES,
    TERM_CLOCK_NS,
    TERM_CACHE_REFERENCES,
    TERM_CACHE_MISSES,
    TERM_CACHE_INSTRUCTIONS,
    TERM_BRANCHES,
    TERM_BRANCH_MISSES,
    TERM_FRONTEND_CYCLES,
    TERM_FRONTEND_STALLS,
    TERM_BACKEND_CYCLES,
    TERM_BACKEND_STALLS,
    FIGURES
};

enum {
    CORE_TYPE = FIGURES,
    CORE_SWITCHES,
    CORE_MIGRATIONS,
    CORE_FAULTS,
    CORE_MAJOR_FAULTS
};

enum {
    SOCKET_MEMORY = FIGURES,
    SOCKET_READ,
    SOCKET_WRITE,
    SOCKET_UPI_IN,
    SOCKET_UPI_OUT,
    SOCKET_POWER,
    SOCKET_DRAM_POWER,
    SOCKET_CORE_C1,
    SOCKET_CORE_C3,
    SOCKET_CORE_C6,
    SOCKET_CORE_C7,
    SOCKET_C2,
    SOCKET_C3,
    SOCKET_C6,
    SOCKET_C7,
    SOCKET_C8,
    SOCKET_C9,
    SOCKET_C10,
    SOCKET_L3_USED,
    SOCKET_L3_TOTAL,
    SOCKET_L3_LOCAL
};

enum {
    COUNT_SCOPE,
    COUNT_TARGET,
    COUNT_NAME,
    COUNT_EVENT,
    COUNT_AMOUNT,
    COUNT_RATE,
    COUNT_UNIT,
    COUNT_RUNNING,
    COUNT_NOTE
};

/* Cells hold integers, so a fraction is multiplied by one of these. */
#define HUNDREDTHS 100
#define MILLIONTHS 1e6

#define NOT_A_TARGET                                                                            \
    "counted only for rows that are opened or named, and for the busiest while this column is " \
    "shown"

extern const struct table_spec counts_spec, system_figures_spec, cpu_figures_spec, socket_spec,
    process_figures_spec, cgroup_figures_spec;
