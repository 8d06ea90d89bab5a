/*
 * A run of a container begins with its main process, which is its oldest one. Docker starts the
 * next run under the same cgroup path, and Kubernetes under a new path but with the same names. So
 * runs belong to one series if either matches. A run that ends cleanly, or lasts long, ends it.
 */
#include "backends/cgroup/restarts.h"

#include <signal.h>

#include "backends/cgroup/runtimes/containers.h"
#include "backends/process/columns.h"

#define LONGEST_RUN (600 * SECOND) /* after this, Kubernetes forgets earlier failures too */
#define LONGEST_PAUSE (600 * SECOND)
#define SHORTEST_QUIET_TIME (30 * SECOND)
#define QUIET_PERIODS 3 /* runtimes double their delay after each failure */
#define MAX_SERIES 1024
#define NO_STATUS (-1)

enum {
    CONTAINER,
    POD,
    RUNTIME,
    RESTARTS,
    FIRST_END,
    EXIT_STATUS,
    SAME_STATUS,
    CGROUP,
};

// clang-format off
static const struct column columns[] = {
    [CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The container's name", "the runtime's files or socket", .flags = COLUMN_SEARCHED,
        .priority = 9, .holds = HOLDS_NAME},
    [POD] = {"pod", "POD", KIND_TEXT, UNIT_ID,
        "The container's Kubernetes pod", "the runtime's files or socket",
        "it is not in a Kubernetes pod", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .priority = 5,
        .holds = HOLDS_NAME},
    [RUNTIME] = {"runtime", "RUNTIME", KIND_TEXT, UNIT_ID,
        "The container's runtime, such as docker", "the cgroup's path", .priority = 2,
        .holds = HOLDS_NAME},
    [RESTARTS] = {"restarts", "RESTARTS", KIND_GAUGE, UNIT_COUNT,
        "Restarts in a row that hwtop has seen, each after a run of less than 10 minutes",
        "/proc/PID/cgroup", .priority = 8},
    [FIRST_END] = {"age_seconds", "FOR", KIND_AGE, UNIT_SECONDS,
        "Time since the first of these runs ended", "/proc/PID/cgroup", .priority = 7},
    [EXIT_STATUS] = {"exit_status", "EXIT", KIND_GAUGE, UNIT_ID,
        "How the main process ended before the last restart: its exit code, or 128 plus the "
        "signal number", "taskstats", "hwtop got no exit record; those need root", .priority = 6,
        .metric.use = METRIC_GAUGE},
    [SAME_STATUS] = {"same_exit_status", "SAME", KIND_GAUGE, UNIT_FLAG,
        "Whether all of these runs ended with that status", "taskstats",
        "hwtop got no exit record; those need root", .priority = 3},
    [CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID,
        "The cgroup of the latest run", "the cgroup mounts", .flags = COLUMN_LONG, .priority = 1,
        .holds = HOLDS_NAME},
};
// clang-format on

const struct table_spec restart_spec = {
    .name = "container_restarts",
    .help = "Each container that has failed and started again, until it stays up or stays down.",
    COLUMNS(columns),
    .order = "restarts",
    .metrics = {.prefix = "restarting_container", .labels = {"container", "pod", "cgroup"}},
};

struct restart_series {
    uint64_t id, names, path; /* the last two are hashes, of the latest run */
    int restarts, exit_status;
    bool same_status, is_down;
    int64_t first_end_ns, last_start_ns, expires_ns; /* after boot */
    struct row *row;                                 /* NULL until the first restart */
};

static uint64_t hash_names(const struct row *cgroup)
{
    uint64_t hashes[] = {hash_string(row_string(cgroup, CGROUP_CONTAINER)),
                         hash_string(row_string(cgroup, CGROUP_POD)),
                         hash_string(row_string(cgroup, CGROUP_NAMESPACE))};
    return hash_bytes(hashes, sizeof hashes);
}

/* Two runtimes can each have a container with the same name, so a name counts only when down. */
static struct restart_series *series_of(const struct restarts *restarts,
                                        const struct cgroup *cgroup)
{
    struct restart_series *named = NULL;
    vector_each(series, &restarts->series) {
        if (series->path == cgroup->id)
            return series;
        if (series->is_down && series->names == cgroup->run.names)
            named = series;
    }
    return named;
}

static void end_run(struct restarts *restarts, struct cgroup *cgroup, int64_t now_ns)
{
    struct container_run run = cgroup->run;
    struct restart_series *series = series_of(restarts, cgroup);
    bool is_clean = run.exit_status == 0 || run.exit_status == 128 + SIGTERM;
    cgroup->run.main.pid = 0;
    if (is_clean || now_ns - run.main.start_ns > LONGEST_RUN) {
        if (series)
            *series = (struct restart_series){.row = series->row};
        return;
    }
    if (!series && restarts->series.count == MAX_SERIES)
        return;
    if (!series)
        series = vector_push(&restarts->series,
                             (struct restart_series){cgroup->id ^ (uint64_t)now_ns,
                                                     .exit_status = run.exit_status,
                                                     .same_status = true, .first_end_ns = now_ns,
                                                     .expires_ns = now_ns + LONGEST_PAUSE});
    series->names = run.names;
    series->path = cgroup->id;
    series->same_status &= series->exit_status == run.exit_status;
    series->exit_status = run.exit_status;
    series->last_start_ns = run.main.start_ns;
    series->is_down = true;
}

static void fill_row(struct restart_series *series, const struct cgroup *cgroup)
{
    row_unref(series->row);
    struct row *row = series->row = row_new(&restart_spec, (struct key){series->id});
    row_copy_cell(row, CONTAINER, cgroup->row, CGROUP_CONTAINER);
    row_copy_cell(row, POD, cgroup->row, CGROUP_POD);
    row_copy_cell(row, RUNTIME, cgroup->row, CGROUP_RUNTIME);
    row_set_text(row, CGROUP, cgroup->path);
    row_set(row, RESTARTS, series->restarts);
    row_set(row, FIRST_END, series->first_end_ns);
    if (series->exit_status != NO_STATUS) {
        row_set(row, EXIT_STATUS, series->exit_status);
        row_set(row, SAME_STATUS, series->same_status);
    }
}

/* Called when a run begins, and again when its name has been found. */
static void join_series(struct restarts *restarts, struct cgroup *cgroup)
{
    cgroup->run.names = hash_names(cgroup->row);
    struct restart_series *series = series_of(restarts, cgroup);
    int64_t start_ns = cgroup->run.main.start_ns;
    if (!series || (series->is_down && start_ns <= series->last_start_ns))
        return;
    if (series->is_down) {
        int64_t quiet_ns = QUIET_PERIODS * (start_ns - series->last_start_ns);
        series->expires_ns =
            start_ns + CLAMP(quiet_ns, SHORTEST_QUIET_TIME, LONGEST_RUN + LONGEST_PAUSE);
        series->restarts++;
        series->path = cgroup->id;
        series->is_down = false;
    }
    fill_row(series, cgroup);
    restarts->has_changed = true;
}

static void note_exit_status(struct container_run *run, const struct table *processes)
{
    const struct row *process = table_find_id(processes, (uint64_t)run->main.pid);
    if (process && row_number(process, PROCESS_START) == run->main.start_ns &&
        row_has(process, PROCESS_EXIT_STATUS))
        run->exit_status = (int)row_number(process, PROCESS_EXIT_STATUS);
}

static void end_runs(struct restarts *restarts, const struct tree *tree,
                     const struct sample_context *ctx)
{
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        if (!cgroup->run.main.pid || cgroup->run.main.pid == cgroup->oldest.pid)
            continue;
        note_exit_status(&cgroup->run, sample_latest(ctx, &process_spec));
        /* If a process of the previous sample is left, the same run goes on. */
        if (!cgroup->oldest.pid || cgroup->oldest.start_ns >= restarts->earlier_uptime_ns)
            end_run(restarts, cgroup, ctx->uptime_ns);
    }
}

static void begin_runs(struct restarts *restarts, const struct tree *tree, bool names_changed)
{
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        if (!cgroup->oldest.pid || !is_container(cgroup))
            continue;
        bool begins = !cgroup->run.main.pid;
        if (begins)
            cgroup->run = (struct container_run){cgroup->oldest, NO_STATUS};
        if (begins || (names_changed && cgroup->run.names != hash_names(cgroup->row)))
            join_series(restarts, cgroup);
    }
}

static void drop_expired(struct restarts *restarts, int64_t now_ns)
{
    for (size_t i = restarts->series.count; i--;) {
        struct restart_series *series = &restarts->series.items[i];
        if (now_ns <= series->expires_ns)
            continue;
        restarts->has_changed |= series->row != NULL;
        row_unref(series->row);
        vector_remove(&restarts->series, i);
    }
}

void restarts_update(struct restarts *restarts, const struct tree *tree, bool names_changed,
                     struct sample_context *ctx)
{
    end_runs(restarts, tree, ctx);
    drop_expired(restarts, ctx->uptime_ns);
    begin_runs(restarts, tree, names_changed);
    /* Start times are rounded down to a clock tick. */
    restarts->earlier_uptime_ns = ctx->uptime_ns - 2 * ctx->root->tick_ns;

    const struct table *earlier = sample_latest(ctx, &restart_spec);
    if (earlier && !table_size(earlier) && !restarts->has_changed)
        return;
    struct table *table = sample_begin(ctx, &restart_spec);
    vector_each(series, &restarts->series)
        if (series->row)
            table_share(table, series->row);
    restarts->has_changed = false;
}

void restarts_free(struct restarts *restarts)
{
    vector_each(series, &restarts->series)
        row_unref(series->row);
    vector_free(&restarts->series);
}
