/* The settings that the user can change and save. */
#pragma once

#include "config/ini_file.h"
#include "findings/findings.h"

#define GENERAL_SECTION "hwtop"
#define KEYS_SECTION "keys"
#define COLUMN_ORDER_SECTION "column_order"

enum switch_name {
    SWITCH_TREE,
    SWITCH_KERNEL_THREADS,
    SWITCH_MOUSE,
    SWITCH_ASCII,
    SWITCH_READ_MEMORY,
    SWITCH_TASK_ITERATOR,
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

struct column_place {
    const char *name; /* points into the column's declaration */
    int place;        /* from 1 */
};

struct settings {
    int64_t interval_ns;
    char theme[256];
    const char *sort; /* a column of `processes`, or NULL */
    bool sort_is_reversed;
    bool is_read_only; /* not a switch, so that the setup menu cannot turn it off */
    bool switches[SWITCH_COUNT];
    /* Only the user's own choices, so that the new columns of a later release appear. */
    VECTOR(struct column_choice) columns;
    VECTOR(struct column_place) column_order;
    /* Only the screen knows the actions, so these lines are kept as text. */
    struct ini_line keymap; /* names a key map; `value` is NULL if no line does */
    ini_line_vector keys;
    struct thresholds thresholds;
    struct {
        char ssh[256], command[256];
        int64_t timeout_ns;
    } hosts;
};

void settings_choose_column(struct settings *settings, const char *name, bool shown);
/* NULL if the user has made no choice for this column. */
const struct column_choice *settings_column(const struct settings *settings, const char *name);

void settings_place_column(struct settings *settings, const char *name, int place);
/* 0 if the user has not placed this column. */
int settings_column_place(const struct settings *settings, const char *name);
