/* The settings that the user can change and save. */
#pragma once

#include "findings/findings.h"

#define GENERAL_SECTION "hwtop"

enum switch_name {
    SWITCH_TREE,
    SWITCH_KERNEL_THREADS,
    SWITCH_MOUSE,
    SWITCH_ASCII,
    SWITCH_READ_MEMORY,
    SWITCH_COUNT
};

struct switch_spec {
    const char *key, *label;
    bool on_by_default;
};

extern const struct switch_spec switch_specs[SWITCH_COUNT];

struct column_choice {
    const char *name; /* points into the column's declaration */
    bool shown;
};

struct settings {
    int64_t interval_ns;
    char theme[256];
    const char *sort; /* a column of `processes`, or NULL */
    bool switches[SWITCH_COUNT];
    /* Only the user's own choices, so that the new columns of a later release appear. */
    VECTOR(struct column_choice) columns;
    struct thresholds thresholds;
    struct {
        char ssh[256], command[256];
        int64_t timeout_ns;
    } hosts;
};

void settings_choose_column(struct settings *settings, const char *name, bool shown);
/* NULL if the user has made no choice for this column. */
const struct column_choice *settings_column(const struct settings *settings, const char *name);
