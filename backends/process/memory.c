/*
 * The `process_memory` table: each process's high-water mark, and its share of the pages that it
 * has in common with others. Summaries need both. They are costly, so the screen does not ask.
 *
 * The mark is in /proc/PID/status. Only a page fault can raise it, so it is reread only after one.
 *
 * The share is the PSS of smaps_rollup, which walks every page with the process's memory locked.
 * So it is measured seldom, and never for a very large process. In between, the change of
 * anonymous memory is added, since that is private. The processes of one program are measured
 * together, because a page's shares add up only if they are from the same moment.
 */
#include <fcntl.h>
#include <limits.h>

#include "backends/common/process_memory.h"
#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "model/key_map.h"
#include "util/parse.h"

#define MEASURING_SHARE 500 /* measuring gets one part in this many of the time */
#define MAX_CREDIT (250 * MILLISECOND)
#define MAX_MEASURED_BYTES (INT64_C(8) << 30)
#define LARGE_BYTES (16 << 20) /* the start or end of a smaller process does not move others */
#define LEAST_DRIFT_BYTES (1 << 20)
#define DRIFT_SHARE 20 /* a change of one part in this many calls for a new measurement */

enum {
    PEAK,
    PSS
};

// clang-format off
static const struct column columns[] = {
    [PEAK] = {"peak_rss_bytes", "PEAK-RSS", KIND_GAUGE, UNIT_BYTES,
        "The highest resident memory since the process started its program, also between samples",
        "/proc/PID/status; taskstats", "the process has no memory of its own",
        .flags = COLUMN_OPT_IN, .aggregate = AGG_MAX, .over_time = TIME_HIGHEST, .added = 10,
        .metric.use = METRIC_OMITTED},
    [PSS] = {"estimated_pss_bytes", "EST-PSS", KIND_GAUGE, UNIT_BYTES,
        "Resident memory, with each shared page divided among its processes. It is measured now "
        "and then, up to 8G, and follows the resident memory in between",
        "/proc/PID/smaps_rollup", "the process has no memory of its own, or belongs to another user",
        .flags = COLUMN_OPT_IN, .aggregate = AGG_SUM, .added = 11, .metric.use = METRIC_OMITTED},
};
// clang-format on

static const struct table_spec spec = {
    .name = "process_memory",
    .extends = "processes",
    COLUMNS(columns),
    .always_recorded = true,
};

struct sizes {
    int64_t anonymous, shared;
    uint64_t faults;
};

struct tracked {
    struct row *row;
    struct sizes base; /* when `base_pss` was measured or guessed */
    int64_t base_pss;
    uint64_t marked_faults; /* when the mark was read */
    bool is_due, is_mark_due, is_unreadable;
};

/* The processes with one title. */
struct family {
    int64_t due_since_ns, bytes;
    bool is_all_due;
};

struct state {
    struct key_map tracked, due_families;
    struct table *processes; /* as they were in the previous sample */
    int64_t credit_ns;
    bool has_changed, has_due_marks;
    struct buffer text;
    struct sample_context *ctx;
};

static struct sizes sizes_of(const struct row *process)
{
    int64_t shared = row_number(process, PROCESS_SHARED);
    return (struct sizes){MAX(row_number(process, PROCESS_RSS) - shared, 0), shared,
                          row_counter(process, PROCESS_MINOR_FAULTS) +
                              row_counter(process, PROCESS_MAJOR_FAULTS)};
}

static struct key family_key(const struct row *process)
{
    return (struct key){hash_string(row_string(process, PROCESS_TITLE))};
}

static void make_due(struct state *state, struct tracked *tracked, const struct row *process)
{
    int64_t bytes = row_number(process, PROCESS_RSS);
    if (bytes > MAX_MEASURED_BYTES || tracked->is_unreadable)
        return;
    struct family *family = key_map_get(&state->due_families, family_key(process));
    if (!family) {
        key_map_put(&state->due_families, family_key(process), family = xcalloc(1, sizeof *family));
        family->due_since_ns = state->ctx->snapshot->time_ns;
    }
    family->bytes = MAX(family->bytes, bytes);
    family->is_all_due |= bytes >= LARGE_BYTES;
    tracked->is_due = true;
}

static void set_cell(struct state *state, struct tracked *tracked, int column, int64_t bytes)
{
    if (row_has(tracked->row, column) && row_number(tracked->row, column) == bytes)
        return;
    row_set(row_edit(&tracked->row), column, bytes);
    state->has_changed = true;
}

/* A change of under 1% is not published, to keep recordings small. */
static void estimate(struct state *state, struct tracked *tracked, const struct row *process)
{
    struct sizes now = sizes_of(process);
    int64_t resident = row_number(process, PROCESS_RSS), shown = row_number(tracked->row, PSS);
    int64_t mapped = now.shared - tracked->base.shared;
    /* Newly mapped pages may be anybody's, so they wait for a measurement if one can come. */
    int64_t pss = tracked->base_pss + now.anonymous - tracked->base.anonymous +
                  (resident > MAX_MEASURED_BYTES ? mapped : 0);
    pss = CLAMP(pss, 0, resident);
    if (!tracked->is_unreadable &&
        (!row_has(tracked->row, PSS) || llabs(pss - shown) > shown / 100))
        set_cell(state, tracked, PSS, pss);
}

/* A child that still runs its parent's command was forked, and began with the parent's pages. */
static void guess_base(const struct state *state, struct tracked *tracked,
                       const struct row *process)
{
    const struct row *parent = table_find_id(state->processes, row_counter(process, PROCESS_PPID));
    struct sizes own = tracked->base = sizes_of(process);
    if (parent && row_cell_equal(parent, process, PROCESS_COMMAND))
        tracked->base_pss = MAX(own.anonymous - sizes_of(parent).anonymous, 0);
    else
        tracked->base_pss = own.anonymous + own.shared > MAX_MEASURED_BYTES
                                ? own.anonymous + own.shared
                                : own.anonymous;
}

/* In a process that shares much, a page fault may have made a private copy of a page. */
static bool has_drifted(const struct state *state, const struct tracked *tracked, struct sizes now)
{
    struct sizes base = tracked->base;
    int64_t drift = llabs(now.shared - base.shared);
    if (tracked->base_pss < base.anonymous - base.anonymous / DRIFT_SHARE)
        drift += llabs(now.anonymous - base.anonymous) +
                 (int64_t)MIN(now.faults - base.faults, INT32_MAX) * state->ctx->root->page_bytes;
    return drift > MAX((base.anonymous + base.shared) / DRIFT_SHARE, LEAST_DRIFT_BYTES);
}

static void read_mark(struct state *state, struct tracked *tracked, const struct row *process)
{
    const struct sample_context *ctx = state->ctx;
    char path[32];
    uint64_t kibibytes;
    tracked->is_mark_due =
        monotonic_ns() > ctx->snapshot->time_ns + ctx->snapshot->interval_ns / 2 + ctx->budget_ns;
    state->has_due_marks |= tracked->is_mark_due;
    if (tracked->is_mark_due)
        return;
    tracked->marked_faults = sizes_of(process).faults;
    if (file_read_all(ctx->root->proc, FORMAT(path, "%d/status", process_living_thread(process)),
                      &state->text, FILE_SIZE_LIMIT) == 0 &&
        keyed_u64(state->text.bytes, "VmHWM:", &kibibytes))
        set_cell(state, tracked, PEAK, (int64_t)MIN(kibibytes, INT64_MAX >> 10) * 1024);
}

static void forget(struct state *state, struct key key)
{
    struct tracked *tracked = key_map_remove(&state->tracked, key);
    if (!tracked)
        return;
    row_unref(tracked->row);
    free(tracked);
    state->has_changed = true;
}

static void note_process(void *context, const struct row *before, const struct row *now)
{
    struct state *state = context;
    struct tracked *tracked = key_map_get(&state->tracked, now ? now->key : before->key);
    bool has_memory = now && row_number(now, PROCESS_RSS) > 0;
    if (tracked && before && !has_memory && row_number(before, PROCESS_RSS) >= LARGE_BYTES)
        make_due(state, tracked, before); /* its pages now belong to the others */
    if (!now) {
        forget(state, before->key);
        return;
    }
    if (!tracked && !has_memory && !row_has(now, PROCESS_PEAK_AT_EXIT))
        return;
    bool is_new_program = !tracked || !before || !row_cell_equal(before, now, PROCESS_NAME);
    if (!tracked) {
        key_map_put(&state->tracked, now->key, tracked = xcalloc(1, sizeof *tracked));
        tracked->row = row_new(&spec, now->key);
    }
    if (row_has(now, PROCESS_PEAK_AT_EXIT))
        set_cell(state, tracked, PEAK, row_number(now, PROCESS_PEAK_AT_EXIT));
    if (is_new_program)
        guess_base(state, tracked, now);
    if (has_memory && (is_new_program || sizes_of(now).faults != tracked->marked_faults))
        read_mark(state, tracked, now);
    if (has_memory && (is_new_program || has_drifted(state, tracked, sizes_of(now))))
        make_due(state, tracked, now);
    estimate(state, tracked, now);
}

static void read_due_marks(struct state *state)
{
    state->has_due_marks = false;
    key_map_each(item, &state->tracked)
        if (((struct tracked *)item->value)->is_mark_due)
            read_mark(state, item->value, table_find(state->processes, item->key));
}

/* A timed call. */
static int fetch_rollup(const char *path, struct buffer *text)
{
    return file_read_all(AT_FDCWD, path, text, FILE_SIZE_LIMIT);
}

struct measurement {
    struct state *state;
    struct tracked *tracked;
    const struct row *process;
    struct family *family;
};

static void take_rollup(void *context, int result, struct buffer *text)
{
    const struct measurement *measurement = context;
    struct tracked *tracked = measurement->tracked;
    uint64_t rss, pss;
    tracked->is_due = false;
    if (result == 0 && text->length && keyed_u64(text->bytes, "Rss:", &rss) &&
        keyed_u64(text->bytes, "Pss:", &pss) && pss <= rss && rss < INT64_MAX >> 10) {
        /* The process may have grown since its row was read, so only the shared part is taken. */
        tracked->base = sizes_of(measurement->process);
        tracked->base_pss =
            tracked->base.anonymous + tracked->base.shared - (int64_t)(rss - pss) * 1024;
        estimate(measurement->state, tracked, measurement->process);
    } else if (is_denial(result)) {
        tracked->is_unreadable = measurement->state->has_changed = true;
        row_unset(row_edit(&tracked->row), PSS);
    }
}

/* The family that has waited longest goes first, and then the one with the largest process. */
static int compare_turns(const void *left, const void *right)
{
    const struct measurement *a = left, *b = right;
    if (a->family == b->family)
        return key_compare(a->process->key, b->process->key);
    if (a->family->due_since_ns != b->family->due_since_ns)
        return COMPARE(a->family->due_since_ns, b->family->due_since_ns);
    return a->family->bytes != b->family->bytes ? COMPARE(b->family->bytes, a->family->bytes)
                                                : COMPARE(a->family, b->family);
}

static void measure_due(struct state *state)
{
    const struct sample_context *ctx = state->ctx;
    VECTOR(struct measurement) due = {0};
    vector_each(process, &state->processes->rows) {
        struct measurement next = {state, key_map_get(&state->tracked, (*process)->key), *process};
        int64_t bytes = row_number(*process, PROCESS_RSS);
        if (!next.tracked || next.tracked->is_unreadable || !bytes || bytes > MAX_MEASURED_BYTES ||
            (!next.tracked->is_due && bytes < LARGE_BYTES))
            continue;
        next.family = key_map_get(&state->due_families, family_key(*process));
        if (next.family && (next.tracked->is_due || next.family->is_all_due))
            vector_push(&due, next);
    }
    vector_sort(&due, compare_turns);

    /* Only large processes must be measured together, so the time can run out among small ones. */
    int64_t began_ns = monotonic_ns(), allowed_ns = MIN(state->credit_ns, ctx->budget_ns);
    size_t done = 0;
    for (; done < due.count; done++) {
        struct measurement *next = &due.items[done];
        bool continues = done && next->family == next[-1].family &&
                         row_number(next->process, PROCESS_RSS) >= LARGE_BYTES;
        if (monotonic_ns() - began_ns > (continues ? MAX_CREDIT : allowed_ns))
            break;
        char path[PATH_MAX];
        FORMAT(path, "%s/proc/%d/smaps_rollup", ctx->root->prefix,
               process_living_thread(next->process));
        int result = process_is_outside_test(ctx->root, (int)next->process->key.id)
                         ? -ENODATA
                         : timed_call_run(ctx->timed_calls, fetch_rollup, path, &state->text);
        take_rollup(next, result, &state->text);
    }
    state->credit_ns -= monotonic_ns() - began_ns;

    struct key_map waiting = {0};
    for (size_t i = done; i < due.count; i++) {
        struct key key = family_key(due.items[i].process);
        due.items[i].tracked->is_due = true;
        if (key_map_remove(&state->due_families, key))
            key_map_put(&waiting, key, due.items[i].family);
    }
    key_map_free_values(&state->due_families);
    state->due_families = waiting;
    vector_free(&due);
}

static void publish(struct state *state)
{
    struct table *table = sample_begin(state->ctx, &spec);
    vector_reserve(&table->rows, state->tracked.count);
    vector_each(process, &state->processes->rows) {
        const struct tracked *tracked = key_map_get(&state->tracked, (*process)->key);
        if (tracked)
            table_share_next(table, tracked->row);
    }
    state->has_changed = false;
}

static void close_memory(void *memory)
{
    struct state *state = memory;
    key_map_each(item, &state->tracked)
        row_unref(((struct tracked *)item->value)->row);
    key_map_free_values(&state->tracked);
    key_map_free_values(&state->due_families);
    table_unref(state->processes);
    buffer_free(&state->text);
    *state = (struct state){0};
}

static void sample_memory(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    if (!sample_wants(ctx, &spec)) {
        close_memory(state);
        sample_drop(ctx, &spec);
        return;
    }
    struct table *earlier = state->processes;
    state->ctx = ctx;
    state->processes = table_ref(sample_latest(ctx, &process_spec));
    state->credit_ns =
        earlier ? MIN(state->credit_ns + ctx->snapshot->interval_ns / MEASURING_SHARE, MAX_CREDIT)
                : MAX_CREDIT;
    table_diff(earlier, state->processes, note_process, state);
    if (state->has_due_marks)
        read_due_marks(state);
    if (state->due_families.count && state->credit_ns > 0)
        measure_due(state);
    if (state->has_changed || !earlier)
        publish(state);
    table_unref(earlier);
}

const struct backend process_memory_backend = {
    .tables = {&spec},
    .state_size = sizeof(struct state),
    .sample = sample_memory,
    .close = close_memory,
};
