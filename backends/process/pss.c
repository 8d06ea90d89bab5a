/*
 * The column `pss_bytes` of `processes`. To measure it, the kernel walks every page of the process
 * with its memory map locked, and the process's own mmap calls wait meanwhile. So the column is
 * read only while it is asked for, only for the processes that the filter keeps, and within three
 * limits: on the size of a process, on the share of each process's time, and on hwtop's own time.
 */
#include <limits.h>

#include "backends/common/process_memory.h"
#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "model/key_map.h"

#define MAX_MEASURED_GIB 32
#define REST_FACTOR 100    /* after a walk, a process is left alone for this many times as long */
#define MEASURING_SHARE 50 /* all walks together get one part in this many of the time */
#define MAX_CREDIT (500 * MILLISECOND)
/* The PSS of a process whose RSS stands still changes when others map or unmap its pages. */
#define SHOWN_PERIOD (5 * SECOND)
#define PERIOD (60 * SECOND)
#define OUTDATED_SHARE 4 /* a measurement is withdrawn when RSS moves by one part in this many */

// clang-format off
static const struct column columns[] = {
    {"pss_bytes", "PSS", KIND_GAUGE, UNIT_BYTES,
        "Resident memory, with each shared page divided among the processes that map it. It is "
        "measured only when it is asked for by name, up to 32G, and can be some seconds old",
        "/proc/PID/smaps_rollup", "the process has no memory of its own, or is outside the filter",
        .flags = COLUMN_OPT_IN, .aggregate = AGG_SUM, .after = "rss_bytes", .added = 16,
        .aliases = "M_PSS", .metric.use = METRIC_OMITTED},
};
// clang-format on

static const struct table_spec spec = {
    .name = "process_pss",
    .extends = "processes",
    COLUMNS(columns),
    .on_request = true,
};

struct measurement {
    int result;          /* of the last walk: 0 or -errno */
    int64_t pss, rss;    /* `rss` is that of the process's row at the time */
    int64_t measured_ns; /* 0 before the first walk */
    int64_t rest_until_ns;
};

struct state {
    struct key_map measurements;
    int64_t credit_ns, credited_ns;
    struct buffer answer;
};

struct turn {
    const struct row *process;
    struct measurement *measurement;
    bool is_shown;
};

struct walk {
    int64_t pss, took_ns;
};

/* A timed call. It times itself, because its answer can come in a later sample. */
static int walk_pages(const char *directory, struct buffer *answer)
{
    int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int result = fetch_smaps(directory, answer);
    struct walk walk = {result == 0 ? (int64_t)smaps_total(answer->bytes, "Pss:") : 0};
    walk.took_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    result = result == 0 && !answer->length ? -ESRCH : result;
    buffer_clear(answer);
    buffer_add(answer, &walk, sizeof walk);
    return result;
}

static void measure(struct state *state, const struct sample_context *ctx, const struct turn *turn)
{
    char directory[PATH_MAX];
    struct walk walk = {0};
    int64_t began_ns = monotonic_ns();
    FORMAT(directory, "%s/proc/%d", ctx->root->prefix, process_living_thread(turn->process));
    int result = timed_call_run(ctx->timed_calls, walk_pages, directory, &state->answer);
    if (state->answer.length == sizeof walk)
        memcpy(&walk, state->answer.bytes, sizeof walk);
    int64_t now = monotonic_ns();
    state->credit_ns -= result == CALL_TIMED_OUT ? now - began_ns : walk.took_ns;
    if (result != CALL_TIMED_OUT)
        *turn->measurement =
            (struct measurement){result, walk.pss, row_number(turn->process, PROCESS_RSS), now,
                                 now + walk.took_ns * REST_FACTOR};
}

static bool is_too_large(const struct row *process)
{
    return row_number(process, PROCESS_RSS) > (int64_t)MAX_MEASURED_GIB << 30;
}

static bool is_due(const struct turn *turn, int64_t now)
{
    const struct measurement *last = turn->measurement;
    if (is_too_large(turn->process) || now < last->rest_until_ns)
        return false;
    return !last->measured_ns || last->rss != row_number(turn->process, PROCESS_RSS) ||
           now - last->measured_ns >= (turn->is_shown ? SHOWN_PERIOD : PERIOD);
}

/* The oldest measurement goes first, but a row on the screen counts as older. Then the largest. */
static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    int64_t a_ns = a->measurement->measured_ns - (a->is_shown ? PERIOD : 0);
    int64_t b_ns = b->measurement->measured_ns - (b->is_shown ? PERIOD : 0);
    if (a_ns != b_ns)
        return COMPARE(a_ns, b_ns);
    return COMPARE(row_number(b->process, PROCESS_RSS), row_number(a->process, PROCESS_RSS));
}

static void add_row(const struct sample_context *ctx, struct table *table, const struct turn *turn)
{
    const struct measurement *last = turn->measurement;
    int64_t rss = row_number(turn->process, PROCESS_RSS);
    if (is_too_large(turn->process)) {
        table_set_missing(
            table, 0, REASON_LIMIT,
            "measuring a process over %dG would delay it; its own page does measure it",
            MAX_MEASURED_GIB);
    } else if (is_denial(last->result)) {
        table_set_reason(table, 0, 0, process_denied_reason());
    } else if (!last->measured_ns || llabs(rss - last->rss) > rss / OUTDATED_SHARE) {
        table_set_missing(table, 0, REASON_PENDING,
                          "processes are measured in turn, so that none is delayed");
    } else if (last->result == 0) {
        struct row *row = row_new(&spec, turn->process->key);
        row_set(row, 0, MIN(last->pss, rss));
        sample_take_row(ctx, table, row);
    } else if (last->result != -ESRCH && last->result != -ENOENT) {
        table_set_unreadable(table, 0, 0, "proc/PID/smaps_rollup", last->result);
    }
}

typedef VECTOR(struct turn) turn_vector;

/* Lists the processes to measure, and forgets all others. */
static void choose_processes(struct state *state, const struct sample_context *ctx,
                             turn_vector *chosen)
{
    const struct relation *relation = schema_relation(ctx->snapshot->schema, process_spec.name);
    struct compiled_filter filter;
    struct key_map kept = {0};
    filter_compile(&filter, ctx->collect->filter, ctx->snapshot, relation);
    vector_each(process, &sample_latest(ctx, &process_spec)->rows) {
        struct key key = (*process)->key;
        if (!row_number(*process, PROCESS_RSS) || process_has_ended(*process) ||
            !filter_keeps_owner(&filter, row_pair_find(ctx->snapshot, relation->slot, key)) ||
            process_is_outside_test(ctx->root, (int)key.id))
            continue;
        struct measurement *last = key_map_remove(&state->measurements, key);
        last = last ? last : xcalloc(1, sizeof *last);
        key_map_put(&kept, key, last);
        vector_push(chosen, (struct turn){*process, last,
                                          ints_contain(&ctx->request->watched, (int)key.id)});
    }
    compiled_filter_free(&filter);
    key_map_free_values(&state->measurements);
    state->measurements = kept;
}

static void sample_pss(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct table *table = sample_begin(ctx, &spec);
    int64_t now = table->time_ns;
    int64_t earned_ns =
        state->credited_ns ? (now - state->credited_ns) / MEASURING_SHARE : MAX_CREDIT;
    state->credit_ns = MIN(state->credit_ns + earned_ns, MAX_CREDIT);
    state->credited_ns = now;

    turn_vector chosen = {0}, due = {0};
    choose_processes(state, ctx, &chosen);
    vector_each(turn, &chosen)
        if (is_due(turn, now))
            vector_push(&due, *turn);
    vector_sort(&due, compare_turns);
    vector_each(turn, &due)
        if (state->credit_ns > 0 && monotonic_ns() - now < ctx->budget_ns)
            measure(state, ctx, turn);
    vector_each(turn, &chosen)
        add_row(ctx, table, turn);
    vector_free(&chosen);
    vector_free(&due);
}

static void close_pss(void *memory)
{
    struct state *state = memory;
    key_map_free_values(&state->measurements);
    buffer_free(&state->answer);
}

const struct backend process_pss_backend = {
    .tables = {&spec},
    .state_size = sizeof(struct state),
    .sample = sample_pss,
    .close = close_pss,
};
