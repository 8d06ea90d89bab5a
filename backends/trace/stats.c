#include "backends/trace/stats.h"

#include "backends/trace/libbpf.h"
#include "util/units.h"

#define BATCH 1024
#define MAX_EMPTY_BUCKETS 24 /* a longer run of empty buckets gets no rows */

void stats_batch_take(struct stats_batch *batch, const struct trace_bpf *bpf)
{
    int map = trace_bpf_map_fd(bpf, bpf->state->active_map ? "even_stats" : "odd_stats");
    uint64_t position = 0;
    size_t taken = 0;
    for (int result = 0; result == 0;) {
        uint32_t count = BATCH;
        vector_reserve(&batch->keys, taken + BATCH);
        vector_reserve(&batch->values, taken + BATCH);
        result = libbpf.bpf_map_lookup_and_delete_batch(map, taken ? &position : NULL, &position,
                                                        batch->keys.items + taken,
                                                        batch->values.items + taken, &count, NULL);
        taken += result == 0 || result == -ENOENT ? count : 0;
    }
    batch->keys.count = batch->values.count = taken;
    vector_each(key, &batch->keys)
        key->owner.name.bytes[TASK_NAME_SIZE - 1] = '\0';
}

void stats_batch_free(struct stats_batch *batch)
{
    vector_free(&batch->keys);
    vector_free(&batch->values);
}

void add_calls(struct table *table, const struct task_id *owner, const char *call,
               const struct call_stats *stats)
{
    const struct table_spec *spec = table->spec;
    struct row *row = row_new(spec, (struct key){0});
    int first = 0;
    for (; !equals(spec->columns[first].name, "calls"); first++) {
        const char *column = spec->columns[first].name;
        if (spec->columns[first].kind == KIND_TEXT) {
            row_set_string(row, first, equals(column, "name") ? owner->name.bytes : call);
            row->key.generation = row->key.generation * 31 + hash_string(row_string(row, first));
        } else {
            row_set(row, first, equals(column, "pid") ? owner->pid : owner->tid);
            row->key.id = row->key.id << 32 | row_counter(row, first);
        }
    }
    row_set_counter(row, first + FIGURE_CALLS, stats->count);
    row_set_counter(row, first + FIGURE_TOTAL, stats->total);
    row_set_counter(row, first + FIGURE_MIN, stats->min);
    row_set_counter(row, first + FIGURE_MAX, stats->max);
    if (first + FIGURE_ERRORS < spec->column_count)
        row_set_counter(row, first + FIGURE_ERRORS, stats->errors);
    table_take(table, row);
}

/* The bounds of linear steps are close together, so they get more digits. */
static const char *format_bound(char out[NUMBER_SIZE], const struct trace *trace, uint64_t bound)
{
    static const char *const sizes[] = {"", "K", "M", "G", "T"}, *const times[] = {"ns", "us", "ms",
                                                                                   "s"};
    bool is_size = trace->kind == TRACE_SIZE;
    double number = (double)bound, factor = is_size ? 1024 : 1000;
    size_t unit = 0;
    char digits[NUMBER_SIZE];
    while (number >= factor && unit + 1 < (is_size ? COUNT_OF(sizes) : COUNT_OF(times)) &&
           !(is_size && bound % BIT(10 * (unit + 1)))) {
        number /= factor;
        unit++;
    }
    return format_into(out, NUMBER_SIZE, "%s%s",
                       format_exact(digits, number, trace->step ? 3 : number < 10),
                       (is_size ? sizes : times)[unit]);
}

static uint64_t lower_bound_of(const struct trace *trace, uint64_t bucket)
{
    uint64_t index = bucket - FIRST_BUCKET;
    return trace->step ? index * trace->step : index ? BIT(index - 1) : 0;
}

static void add_bucket(struct table *table, const struct trace *trace, const char *subject,
                       uint64_t bucket, uint64_t count)
{
    char from[NUMBER_SIZE], below[NUMBER_SIZE], range[3 * NUMBER_SIZE];
    /* This key sorts the rows by trace, then by subject, then by bucket. */
    uint64_t id = hash_string(trace->name) << 32 | (uint32_t)hash_string(subject);
    struct row *row = table_add(table, (struct key){id, bucket});
    bool is_last = bucket - FIRST_BUCKET >= (trace->step ? LINEAR_STEPS : 63);
    format_bound(from, trace, lower_bound_of(trace, bucket));
    if (is_last) {
        FORMAT(range, "%s or more", from);
    } else {
        FORMAT(range, "%s - %s", from,
               format_bound(below, trace, lower_bound_of(trace, bucket + 1)));
        row_set_counter(row, BUCKET_BELOW, lower_bound_of(trace, bucket + 1));
    }
    row_set_string(row, BUCKET_TRACE, trace->name);
    row_set_string(row, BUCKET_SUBJECT, subject);
    row_set_string(row, BUCKET_RANGE, range);
    row_set_counter(row, BUCKET_FROM, MIN(lower_bound_of(trace, bucket), INT64_MAX));
    row_set_string(row, BUCKET_UNIT, trace->kind == TRACE_SIZE ? "bytes" : "nanoseconds");
    row_set_counter(row, BUCKET_COUNT, count);
}

static void fill_gaps(struct table *table, const struct trace *trace, size_t first)
{
    size_t end = table->rows.count;
    if (end > first)
        qsort(table->rows.items + first, end - first, sizeof(void *), compare_rows);
    for (size_t i = first + 1; i < end; i++) {
        const struct row *low = table->rows.items[i - 1], *high = table->rows.items[i];
        if (low->key.id == high->key.id &&
            high->key.generation - low->key.generation <= MAX_EMPTY_BUCKETS)
            for (uint64_t bucket = low->key.generation + 1; bucket < high->key.generation; bucket++)
                add_bucket(table, trace, row_string(low, BUCKET_SUBJECT), bucket, 0);
    }
}

uint64_t add_histograms(struct trace_output *output, const struct trace *trace,
                        const struct stats_batch *batch, subject_namer *name)
{
    struct table *table = output->tables[HISTOGRAMS];
    size_t first = table->rows.count;
    uint64_t sum = 0;
    for (size_t i = 0; i < batch->keys.count; i++) {
        const struct stats_key *key = &batch->keys.items[i];
        char subject[TRACE_NAME_SIZE];
        if (!key->bucket)
            continue;
        add_bucket(table, trace, name ? name(subject, trace, key) : trace->subject, key->bucket,
                   batch->values.items[i].count);
        sum += batch->values.items[i].count;
    }
    fill_gaps(table, trace, first);
    return sum;
}
