/* The options, turned once into one source and a list of sinks. */
#pragma once

#include "app/app.h"
#include "sink/period_sinks.h"
#include "sink/redact/redactor.h"
#include "sink/screen_recording.h"
#include "sink/shared_output.h"

struct run_plan {
    struct app *app;
    struct sample_source *source;
    VECTOR(struct sink *) sinks;
    struct sink_context context;
    struct redactor *redactor; /* with --redact, each sample passes it before any sink */

    bool has_screen;
    const char *first_table; /* the screen starts on this table's tab; may be NULL */
    struct screen_recording *screen_recording; /* one of the sinks; may be NULL */
    struct print_choice print;                 /* the options, with the defaults filled in */
    struct buffer table_names;                 /* storage for `print.tables` */
    int64_t every_ns;                          /* if not 0, periods of this length are printed */
    struct baseline baseline;
    path_list baseline_paths;

    /* In the plan of a run across hosts, the sinks that the hosts share. Each may be NULL. */
    struct shared_output *output;
    struct sink *alerts;

    struct request request;
    int64_t early_interval_ns;  /* if not 0, it replaces the request's interval at first */
    int64_t count, duration_ns; /* the run ends after either; 0 for no limit */
    bool waits_for_containers;  /* it is no error if --container or --cgroup matches nothing yet */

    /* The progress of the run: */
    int64_t elapsed_ns;      /* the time that the samples cover */
    int status;              /* the exit status of the first failure */
    bool matched_nothing;    /* no sample had the chosen process or container */
    string_vector new_paths; /* the files that this run creates, and removes if it cannot start */
};

/* The functions that return an int print their errors and return an exit status. */

/* Sets `app->source`. This comes first, because the settings are checked against its schema. */
int plan_open_source(struct app *app, const struct schema *schema);
/* These do nothing if the hosts, or the source and the hosts, are already closed. */
void plan_close_hosts(struct app *app);
void plan_close_source(struct app *app);
/* Checks the options and chooses the sinks. Call run_finish afterwards, even after a failure. */
int plan_create(struct run_plan *plan, struct app *app);
bool plan_shows_progress(const struct run_plan *plan);

/* run_plan_period.c: --summary, --by, --every and --compare. */
void plan_period(struct run_plan *plan);
int plan_open_baseline(struct run_plan *plan);
enum grouping chosen_grouping(const struct app *app);

/* The `warn` of the sinks whenever no screen is open. */
void warn_on_stderr(void *unused, const char *message);
