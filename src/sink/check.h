/* The sink for --check: one answer for all the samples that it is given. */
#pragma once

#include "sink/sink.h"

/* The exit statuses of a Nagios plug-in. */
enum check_status {
    CHECK_OK,
    CHECK_WARNING,
    CHECK_CRITICAL,
    CHECK_UNKNOWN,
};

struct check_result {
    enum check_status status;
    struct buffer text;                   /* empty if the run failed; it can hold foreign text */
    size_t counts[SEVERITY_CRITICAL + 1]; /* of findings and events, by severity */
    int64_t watched_ns;
    size_t hosts, unknown_hosts; /* 0 unless the check is across hosts */
};

/* A recording is checked for this long a time before its end, unless --from is given. */
#define CHECKED_PERIOD (300 * SECOND)

struct check_options {
    const struct thresholds *thresholds;
    /* Wall times that a recording must cover. With 0 it may start and end at any time. */
    int64_t from_ns, to_ns;
    int64_t duration_ns; /* if not 0, the samples must cover this long */
    bool ends_run;       /* the sink ends the run as soon as it can tell */
    const char *doubt;   /* may be NULL: why finding nothing would prove nothing */
};

/* The sink fills `result` when it finishes. */
struct sink *check_sink_new(struct sink_context *context, struct check_options options,
                            struct check_result *result);
