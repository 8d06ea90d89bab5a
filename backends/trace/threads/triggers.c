#include "backends/trace/threads/triggers.h"

#include <math.h>
#include <unistd.h>

#include "backends/cgroup/columns.h"
#include "backends/common/process_memory.h"
#include "backends/process/columns.h"
#include "findings/findings.h"
#include "query/view.h"

#define JOB_TABLE "job_processes"
#define MOST_OF_A_CGROUP 8
/* Memory is near its limit above this share, or if its growth would fill it in a few samples. */
#define NEAR_PERCENT 90
#define FORECAST_SAMPLES 3
/* The stacks are read again after this rise, in percent of the limit, or after this time. */
#define STEP_PERCENT 2
#define STEP_LIFETIME (300 * SECOND)

struct search {
    struct triggers *triggers;
    const struct sample_context *ctx;
    suspect_vector *suspects;
    struct key finding;
};

static double number_of(const struct search *search, const char *table, struct row_pair pair,
                        const char *column)
{
    const struct snapshot *snapshot = search->ctx->snapshot;
    return value_or(field_value(snapshot, schema_field(snapshot->schema, table, column), pair), 0);
}

static void add_process(const struct search *search, struct key key)
{
    const struct sample_context *ctx = search->ctx;
    const struct row *process = table_find(sample_latest(ctx, &process_spec), key);
    vector_each(suspect, search->suspects)
        if (key_equal(suspect->process, key))
            return;
    if (!process || process_is_gone(process) || row_number(process, PROCESS_KERNEL_THREAD) ||
        (int)key.id == getpid() || search->suspects->count == MAX_SUSPECTS)
        return;
    struct compiled_filter filter;
    filter_compile(&filter, ctx->collect->filter, ctx->snapshot,
                   schema_relation(ctx->snapshot->schema, process_spec.name));
    if (filter_match(&filter, row_pair_find(ctx->snapshot, filter.relation->slot, key)) &&
        !process_is_outside_test(ctx->root, (int)key.id))
        vector_push(search->suspects, (struct suspect){key, search->finding});
    compiled_filter_free(&filter);
}

/* The process that the finding is reported on, then the ranks, and then their workers. */
static void add_job(const struct search *search, struct key reported)
{
    const struct snapshot *snapshot = search->ctx->snapshot;
    const struct field *job = schema_field(snapshot->schema, JOB_TABLE, "job_pid");
    const struct field *role = schema_field(snapshot->schema, JOB_TABLE, "role");
    const struct table *members = snapshot_table(snapshot, JOB_TABLE);
    const struct row *first = table_find(members, reported);
    add_process(search, reported);
    for (int wants_main = 1; first && wants_main >= 0; wants_main--)
        vector_each(member, &members->rows)
            if (row_cell_equal(*member, first, job->index) &&
                equals(row_string(*member, role->index), "main") == wants_main)
                add_process(search, (*member)->key);
}

typedef double measure_fn(const struct search *search, struct row_pair process);

static double measure_memory(const struct search *search, struct row_pair process)
{
    return number_of(search, process_spec.name, process, "rss_bytes");
}

/* The share of the time in which the process ran, or was kept from running. */
static double measure_demand(const struct search *search, struct row_pair process)
{
    return number_of(search, process_spec.name, process, "cpu_percent") +
           number_of(search, process_spec.name, process, "cpu_wait_percent") +
           (row_string(process.now, PROCESS_STATE)[0] == 'D' ? 100 : 0);
}

struct candidate {
    double amount;
    struct key process;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->amount, a->amount);
}

/* Adds the largest process in a cgroup, and those of at least half its size. */
static void add_largest(const struct search *search, const char *cgroup, measure_fn *measure)
{
    const struct snapshot *snapshot = search->ctx->snapshot;
    VECTOR(struct candidate) all = {0};
    struct filter filter = {0};
    struct view view = {0};
    filter_set(&filter.within, cgroup);
    view_build(&view, snapshot,
               &(struct query){schema_relation(snapshot->schema, process_spec.name), &filter});
    vector_each(pair, &view.rows)
        vector_push(&all, (struct candidate){measure(search, *pair), pair->now->key});
    vector_sort(&all, compare_candidates);
    for (size_t i = 0; i < MIN(all.count, MOST_OF_A_CGROUP); i++)
        if (all.items[i].amount > all.items->amount / 2)
            add_process(search, all.items[i].process);
    vector_free(&all);
    view_free(&view);
    filter_free(&filter);
}

static void add_suspects_of(struct search *search, const struct row *finding)
{
    const char *table = row_string(finding, FINDING_EVIDENCE);
    struct key evidence = {row_counter(finding, FINDING_EVIDENCE_ID),
                           row_counter(finding, FINDING_EVIDENCE_GENERATION)};
    search->finding = finding->key;
    if (equals(table, JOB_TABLE))
        add_job(search, evidence);
    else if (equals(table, process_spec.name))
        add_process(search, evidence);
    else if (equals(table, cgroup_spec.name) && finding_severity(finding) >= SEVERITY_WARNING)
        add_largest(search, row_string(finding, FINDING_CGROUP),
                    starts_with(row_string(finding, FINDING_KIND), "memory_") ? measure_memory
                                                                              : measure_demand);
}

/* A finding is answered when it begins, and again when it becomes more serious. */
static void check_finding(struct search *search, const struct row *finding)
{
    struct answered_finding *answered = NULL;
    vector_each(each, &search->triggers->findings)
        answered = key_equal(each->key, finding->key) ? each : answered;
    if (answered && answered->severity >= (int)finding_severity(finding))
        return;
    if (!answered)
        answered =
            vector_push(&search->triggers->findings, (struct answered_finding){finding->key});
    answered->severity = (int)finding_severity(finding);
    add_suspects_of(search, finding);
}

/* The findings are those of the previous sample, because the rules run after the back ends. */
static void check_findings(struct search *search, bool about_jobs)
{
    const struct table *findings = sample_latest(search->ctx, &finding_spec);
    for (size_t i = search->triggers->findings.count; i--;)
        if (!table_find(findings, search->triggers->findings.items[i].key))
            vector_remove(&search->triggers->findings, i);
    for (size_t i = 0; i < table_size(findings) && search->suspects->count < MAX_SUSPECTS; i++) {
        const struct row *finding = findings->rows.items[i];
        /* The cause of a stall can be a file server, whose finding has no stacks. */
        bool is_stall = equals(row_string(finding, FINDING_KIND), "job_stalled");
        if ((is_stall || !finding_is_explained(finding)) &&
            equals(row_string(finding, FINDING_EVIDENCE), JOB_TABLE) == about_jobs)
            check_finding(search, finding);
    }
}

/* This does not wait for a finding: a quick leak can reach the limit before there is one. */
static void check_limit(const struct search *search, const struct row *cgroup, double percent,
                        double earlier_percent)
{
    double rise = percent - earlier_percent;
    if (!(rise > 0 && percent >= 50 &&
          (percent >= NEAR_PERCENT || percent + FORECAST_SAMPLES * rise >= 100)))
        return;
    struct answered_limit now = {cgroup ? cgroup->key : (struct key){0}, percent,
                                 search->ctx->snapshot->time_ns};
    for (size_t i = search->triggers->limits.count; i--;) {
        const struct answered_limit *answered = &search->triggers->limits.items[i];
        bool is_same = key_equal(answered->cgroup, now.cgroup);
        bool is_recent = now.time_ns - answered->time_ns < STEP_LIFETIME;
        if (is_same && is_recent && percent < answered->percent + STEP_PERCENT)
            return;
        if (is_same || !is_recent)
            vector_remove(&search->triggers->limits, i);
    }
    vector_push(&search->triggers->limits, now);
    add_largest(search, cgroup ? row_string(cgroup, CGROUP_PATH) : NULL, measure_memory);
}

/* The page cache is left out, because the kernel frees it before it kills a process. */
static double percent_of_cgroup(const struct row *cgroup)
{
    double used = (double)row_number(cgroup, CGROUP_ANON) + (double)row_number(cgroup, CGROUP_SHM);
    return 100 * used / (double)row_number(cgroup, CGROUP_MEMORY_LIMIT);
}

static void check_cgroup(void *search, const struct row *before, const struct row *now)
{
    if (before && now && row_number(now, CGROUP_MEMORY_LIMIT) > 0)
        check_limit(search, now, percent_of_cgroup(now), percent_of_cgroup(before));
}

static double percent_of_machine(const struct search *search, struct table *const *tables)
{
    const struct schema *schema = search->ctx->snapshot->schema;
    const struct field *total = schema_field(schema, "system", "memory_total_bytes");
    const struct field *available = schema_field(schema, "system", "memory_available_bytes");
    const struct row *row = table_find_id(tables[total->slot], 0);
    if (!row || !row_has(row, available->index))
        return NAN;
    return 100 -
           100 * (double)row_number(row, available->index) / (double)row_number(row, total->index);
}

static void check_memory(struct search *search)
{
    const struct snapshot *snapshot = search->ctx->snapshot;
    struct table *cgroups = sample_latest(search->ctx, &cgroup_spec);
    search->finding = (struct key){0};
    if (cgroups) {
        table_diff(search->triggers->cgroups, cgroups, check_cgroup, search);
        table_unref(search->triggers->cgroups);
        search->triggers->cgroups = table_ref(cgroups);
    }
    check_limit(search, NULL, percent_of_machine(search, snapshot->now),
                percent_of_machine(search, snapshot->before));
}

void triggers_check(struct triggers *triggers, const struct sample_context *ctx, bool only_urgent,
                    suspect_vector *suspects)
{
    struct search search = {triggers, ctx, suspects};
    check_memory(&search);
    check_findings(&search, true);
    if (!only_urgent)
        check_findings(&search, false);
}

void triggers_free(struct triggers *triggers)
{
    vector_free(&triggers->findings);
    vector_free(&triggers->limits);
    table_unref(triggers->cgroups);
}
