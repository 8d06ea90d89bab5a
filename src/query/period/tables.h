/* The tables `usage` and `machine`. Only the accumulator fills them. */
#pragma once

#include "model/column.h"

/* What one row of `usage` stands for. */
enum grouping {
    BY_CONTAINERS,
    BY_USERS,
    BY_PROGRAMS,
    BY_PROCESSES,
    BY_USERS_IN_CONTAINERS, /* this one and the next are for reports */
    BY_NOTHING,             /* one row for all processes that pass the filter */
    GROUPINGS
};

/* "container", "user", "program" and "process", as --by names them. */
extern const char *const grouping_names[BY_PROCESSES + 1];

#define NO_CONTAINER_NAME "(no container)"
#define OTHERS_NAME "(others)"

/* Times are in nanoseconds, and percentages in thousandths. */
enum usage_column {
    USAGE_NAME,
    USAGE_PID,
    USAGE_USER,
    USAGE_CONTAINER,
    USAGE_CPU,
    USAGE_CPU_LIMIT,
    USAGE_CPU_OF_LIMIT,
    USAGE_MEAN_MEMORY,
    USAGE_PEAK_MEMORY,
    USAGE_PEAK_TIME,
    USAGE_PEAK_AT,
    USAGE_PEAK_NS,
    USAGE_PEAK_SAMPLED,
    USAGE_MEMORY_LIMIT,
    USAGE_PEAK_OF_LIMIT,
    USAGE_READ_BYTES,
    USAGE_WRITTEN_BYTES,
    USAGE_RECEIVED,
    USAGE_SENT,
    USAGE_CARDS_HELD,
    USAGE_CARDS_BUSY,
    USAGE_CARDS_ENERGY,
    USAGE_PROCESSES,
    USAGE_ACTIVE,
    USAGE_COMMAND,
};

enum machine_measure {
    MEASURE_CPU, /* percent of all CPUs */
    MEASURE_MEMORY,
    MEASURE_READ,
    MEASURE_WRITE,
    MEASURE_RECEIVE,
    MEASURE_TRANSMIT,
    MEASURE_CARD_BUSY, /* the mean over the cards */
    MEASURE_CARD_MEMORY,
    MACHINE_MEASURES
};

/* `machine` has these columns for each measure. The cells are in thousandths of their unit. */
enum machine_figure {
    MACHINE_MEAN,
    MACHINE_PEAK,
    MACHINE_PEAK_TIME,
    MACHINE_PEAK_NS,
    MACHINE_FIGURES
};

#define MACHINE_COLUMN(measure, figure) ((int)(measure)*MACHINE_FIGURES + (figure))

/* The totals follow, in the order of the measures from MEASURE_READ on. */
enum {
    MACHINE_CPU_TIME = MACHINE_COLUMN(MACHINE_MEASURES, 0),
    MACHINE_READ_BYTES,
    MACHINE_WRITTEN_BYTES,
    MACHINE_RECEIVED_BYTES,
    MACHINE_SENT_BYTES,
    MACHINE_CARD_ENERGY,
};

extern const struct table_spec usage_spec, machine_spec;
