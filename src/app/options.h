/* The command line. Only options_parse changes it: all other code gets a const pointer. */
#pragma once

#include "log/file_set.h"
#include "log/rotation.h"
#include "output/printer.h"
#include "query/period/tables.h"
#include "sink/bundle/bundle_sink.h"

struct size_option {
    bool given;
    uint64_t bytes;
};

struct grouping_option {
    bool given;
    enum grouping grouping;
};

struct options {
    int64_t interval_ns; /* 0: use the settings */
    int64_t count;       /* 0: no end */
    int64_t duration_ns; /* 0: no end */
    int_vector pids;     /* sorted */
    string_vector users;
    path_list names; /* each item is a name, a glob or a list, as typed */
    selector_vector scopes;
    struct buffer where;           /* the expressions, joined by "and" */
    path_list counters;            /* each item is a list, as typed */
    path_list traces;              /* the same */
    struct buffer tables, columns; /* storage for the two lists in `print` */
    struct print_choice print;
    const char *output;
    bool summary; /* --compare sets it too */
    struct grouping_option by;
    int64_t every_ns; /* 0: print each sample */
    const char *compare;
    const char *record;
    bool headless, redact, takes_requests;
    struct rotation rotation;
    struct size_option rewind;
    char **command; /* NULL if there is none; otherwise it ends with NULL */
    const char *report;
    struct bundle_options bundle; /* run_plan.c adds `sysroot`, `core_size` and `is_redacted` */
    struct size_option core_size;
    path_list replay;
    const char *from, *to;
    bool info, doctor, verify;
    string_vector hosts;
    const char *ssh;
    const char *serve;
    bool serve_commands, real_time;
    bool check;
    const char *alert;
    int64_t alert_timeout_ns; /* 0 for the default */
    const char *sysroot, *theme, *config;
    const char *keys;
    bool tree, no_mouse, read_only;
    int64_t highlight_ns; /* 0: new and ended processes are not highlighted */
    const char *list_pattern;
    bool list_counters, list_traces, list_columns, list_themes, list_keys, help, version;
};

/* On failure, `problem` names the option and what is wrong with it. */
bool options_parse(struct options *options, int argc, char **argv, struct buffer *problem);
void options_free(struct options *options);
void options_help(struct buffer *out);

/* Whether the run ends with results that cover all of it: a summary, a report or a bundle. */
static inline bool options_have_results(const struct options *options)
{
    return options->command || options->report || options->bundle.archive;
}
