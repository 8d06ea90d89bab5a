/*
 * What main prepares from the options and the settings, for a run or for an option such as --info.
 */
#pragma once

#include "app/messages.h"
#include "app/options.h"
#include "config/settings.h"
#include "config/theme.h"
#include "sink/check.h"
#include "source/host_set.h"
#include "ui/term/keymap.h"

struct run_plan;

struct app {
    const struct options *options;
    struct saved_process_state saved_state;
    struct sample_source *source;
    /* In a run across hosts. `source` then has only the schema and the abilities that they share.
     */
    struct host_set *hosts;
    /* In the copy that each of those hosts has (host_plan.h): */
    struct run_plan *whole;
    const struct host *host;
    struct settings settings;
    char *settings_path; /* may be NULL */
    struct theme theme;
    struct keymap keymap;
    bool ascii;              /* from --ascii, or because the locale is not UTF-8 */
    string_vector warnings;  /* about the settings, the theme and recordings */
    struct filter filter;    /* from the command line */
    struct filter collected; /* with --where: the source's own filter, which shares those lists */
    group_vector events;     /* of --counters */
    struct collect_config collect;
    int64_t from_ns, to_ns;     /* of --from and --to; 0 in a live run */
    const char *settings_fault; /* the first of `warnings` that is about the settings, or NULL */
    struct check_result check;
    bool has_stuck_thread; /* it may still use any of this, so nothing may be freed */
};

/* Each function returns an exit status. */

/* log_info.c and doctor/ */
int run_info(struct app *app);
int run_doctor(struct app *app);

/* check_line.c. The arguments are searched because even wrong ones must give status 3. */
bool asks_for_check(int argc, char **argv);
int print_check_line(const struct check_result *result, int run_status);

/* run_plan_hosts.c. Sets `hosts`, once the settings are loaded. */
int resolve_hosts(struct app *app);

/* key_options.c. Loading takes the lines of keys out of the settings. */
int load_keymap(struct app *app);
int list_keys(const struct app *app);

/* counter_options.c */
int resolve_counters(struct app *app);
int list_counters(const struct app *app);

/*
 * where_option.c. Sets `filter.where`. The expression narrows those of `tables`, which may be NULL,
 * that have its columns. If none has them, it narrows the processes, or else any other table.
 */
int resolve_where(struct app *app, const char *tables, bool uses_other_tables);

/* trace_options.c. Resolving fills `collect.traces`, and sets the tables to print if none is named.
 */
int resolve_traces(struct app *app, struct print_choice *print, struct buffer *table_names);
int list_traces(const struct app *app);
/* Whether the traces' totals are printed when the run ends. */
bool prints_trace_totals(const struct app *app, enum format format);
