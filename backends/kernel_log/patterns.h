/* Recognises the kernel's messages that matter, and says in hwtop's words what each means. */
#pragma once

#include "backends/kernel_log/columns.h"
#include "model/events.h"

#define TASK_NAME_LIMIT 15

enum log_effect {
    IS_PROBLEM,
    IS_HARMLESS,   /* a later pattern would take it for a problem */
    ENDS_FAULTS,   /* the lasting faults of its topic and device are over; of all, if it has none */
    PLACES_VICTIM, /* gives the cgroup of the process that the next OOM line will name */
};

struct log_pattern {
    const char *text; /* see patterns.c */
    enum log_topic topic;
    enum severity severity;
    const char *problem; /* follows the subject in a sentence; may quote {number} and {detail} */
    const char *action;  /* if there is one, the fault lasts */
    enum log_effect effect;
};

/* What a message says. A part that its pattern lacks is empty or 0. */
struct log_message {
    const struct log_pattern *pattern;
    enum severity severity;
    const char *action;
    char problem[256];
    char device[256], name[TASK_NAME_LIMIT + 1], detail[1024];
    int pid, number;
};

extern const struct log_pattern log_patterns[];
extern const size_t log_pattern_count;

/* False if no pattern matches the whole text. */
bool log_message_parse(const char *text, struct log_message *message);
