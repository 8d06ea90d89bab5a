/*
 * In a run across hosts, each host has a run plan of its own, with the usual sinks. The plan of the
 * whole run has only what the hosts share: the output, and the command of --alert.
 */
#pragma once

#include "app/run_plan.h"

struct host_plan {
    struct run_plan plan;
    struct run_plan *whole;
    const struct host *host;
    /* Copies of the whole run's, with the host's own source, filter and file for --record. */
    struct app app;
    struct options options;
    char *record_path;
    struct buffer last_warning; /* without the host's name */
};

/*
 * Makes `app` a run across these hosts, and takes over the set. If `app` has no source, it gets one
 * that gives no sample and has `schema`, against which the options and settings are checked.
 */
void plan_use_hosts(struct app *app, struct host_set *hosts, const struct schema *schema);

/* Creates the folder of --record, if the run has one. */
bool create_record_folder(const struct run_plan *whole, struct buffer *problem);

/*
 * For a host that has a source, once the whole run has started. It creates the plan, and starts the
 * sinks and the source. Returns an exit status. Call host_plan_finish even after a failure.
 */
int host_plan_start(struct host_plan *plan, struct run_plan *whole, const struct host *host);
/* Like run_finish. It keeps `app.check` and `last_warning`, until host_plan_free. */
int host_plan_finish(struct host_plan *plan, int status);
void host_plan_free(struct host_plan *plan);
