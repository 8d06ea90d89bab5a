/* Adds the limits that the plots show to a run summary. */
#include "output/report/run_summary.h"

/* The path of the cgroup that has all of the subject's processes, or NULL. */
static const struct text *common_cgroup(const struct run_summary *run)
{
    const struct table *processes = snapshot_table(run->last, "processes");
    const struct text *common = NULL;
    for (size_t i = 0; i < table_size(processes); i++) {
        const struct text *path =
            run_summary_text(run, "processes", "cgroup", processes->rows.items[i]);
        if (path && common && !text_equal(path, common))
            return NULL;
        common = path ? path : common;
    }
    return common;
}

/* Several cgroups may share an ancestor's limit, so limits are not added up. Returns NULL then. */
static const struct row *limited_cgroup(const struct run_summary *run)
{
    const struct table *cgroups = snapshot_table(run->last, "cgroups");
    const struct text *path = run->subject == OF_CGROUPS ? NULL : common_cgroup(run);
    const struct row *found = NULL;
    for (size_t i = 0; i < table_size(cgroups) && (path || run->subject == OF_CGROUPS); i++) {
        const struct row *row = cgroups->rows.items[i];
        if (path ? !text_equal(path, run_summary_text(run, "cgroups", "path", row))
                 : !is_topmost_row(cgroups, row))
            continue;
        if (found)
            return NULL;
        found = row;
    }
    return found;
}

static void add_limit(struct run_summary *run, enum measure measure, double limit, double seconds)
{
    period_series_add(&run->limits[measure], limit > 0 ? limit : NAN, seconds, run->period->clock,
                      run->period->to_ns);
}

static double card_memory(const struct run_summary *run)
{
    const struct table *cards = snapshot_table(run->last, "accelerators");
    double total = 0;
    for (size_t i = 0; i < table_size(cards); i++)
        if (run->subject == OF_MACHINE ||
            table_find_id(snapshot_table(run->last, "accelerator_clients"),
                          cards->rows.items[i]->key.id))
            total +=
                run_summary_number(run, "accelerators", "memory_total_bytes", cards->rows.items[i]);
    return total;
}

void run_summary_limits(struct run_summary *run)
{
    double interval = to_seconds(run->last->interval_ns);
    double memory = run_summary_number(run, "system", "memory_total_bytes", ONLY_ROW);
    add_limit(run, MACHINE_MEMORY, memory, interval);
    add_limit(run, USE_CARD_MEMORY, card_memory(run), interval);
    if (run->subject == OF_MACHINE) {
        add_limit(run, USE_MEMORY, memory, interval);
        add_limit(run, USE_CPU, 100 * run_summary_number(run, "system", "cpu_count", ONLY_ROW),
                  interval);
        return;
    }
    double seconds = run_summary_new_seconds(run, "cgroups");
    const struct row *cgroup = seconds > 0 ? limited_cgroup(run) : NULL;
    if (!cgroup)
        return;
    add_limit(run, USE_MEMORY, run_summary_number(run, "cgroups", "memory_limit_bytes", cgroup),
              seconds);
    add_limit(run, USE_CPU, run_summary_number(run, "cgroups", "cpu_limit_percent", cgroup),
              seconds);
}
