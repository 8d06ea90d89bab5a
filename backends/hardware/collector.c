/* Reads the sources of sources.h on one thread, which a machine without such devices never starts.
 */
#include "backends/hardware/sources.h"

#define SEARCH_PERIOD (60 * SECOND)
/* A large server has a thousand such files. It is read less often, so that the cost stays small. */
#define PERIOD_PER_FILE (20 * MILLISECOND)
#define SHORTEST_PERIOD SECOND
#define LONGEST_PERIOD (15 * SECOND)

static const struct hardware_source *const sources[] = {&pcie_source, &memory_source, &heat_source};
#define SOURCES COUNT_OF(sources)

/* The data of the background thread. */
struct reader {
    struct sysroot root;
    string_vector devices[SOURCES];
    int results[SOURCES]; /* of the search */
    int64_t search_due_ns;
    struct table *readings[SOURCES];
    int files;
};

struct state {
    struct background *background; /* NULL until a device is seen */
    struct reader *reader;
    int64_t asked_ns, period_ns;
    bool is_overdue;
    struct sample_context *ctx;
};

int find_devices_with(const struct sysroot *root, const char *folder, const char *prefix,
                      const char *file, string_vector *devices)
{
    char path[512];
    string_vector names = {0};
    int result = directory_names(root->fd, folder, &names);
    vector_each(name, &names)
        if (starts_with(*name, prefix) &&
            file_exists(root->fd, FORMAT(path, "%s/%s/%s", folder, *name, file)))
            vector_push(devices, xstrdup(*name));
    strings_free(&names);
    return result == -ENOENT ? 0 : result;
}

void row_read_count(struct row *row, int column, int directory, const char *file)
{
    int64_t count;
    if (file_read_integer(directory, file, &count) == 0 && count >= 0)
        row_set(row, column, count);
}

/* Returns whether the machine has any such device. */
static bool search(struct reader *reader)
{
    bool has_any = false;
    reader->search_due_ns = monotonic_ns() + SEARCH_PERIOD;
    for (size_t i = 0; i < SOURCES; i++) {
        strings_free(&reader->devices[i]);
        reader->results[i] = sources[i]->find(&reader->root, &reader->devices[i]);
        reader->search_due_ns = is_shortage(reader->results[i]) ? 0 : reader->search_due_ns;
        has_any |= reader->devices[i].count > 0;
    }
    return has_any;
}

static void read_devices(void *work)
{
    struct reader *reader = work;
    if (monotonic_ns() >= reader->search_due_ns)
        search(reader);
    reader->files = 0;
    for (size_t i = 0; i < SOURCES; i++) {
        table_unref(reader->readings[i]);
        struct table *table = reader->readings[i] = table_new(sources[i]->spec, monotonic_ns(), -1);
        vector_each(device, &reader->devices[i])
            reader->files += sources[i]->read(&reader->root, *device, table);
        if (reader->results[i] < 0)
            table_set_missing(table, WHOLE_TABLE, REASON_UNREADABLE, "cannot list the devices: %s",
                              strerror(-reader->results[i]));
        else if (!reader->devices[i].count)
            table_set_missing(table, WHOLE_TABLE, REASON_UNSUPPORTED, "%s", sources[i]->absent);
    }
}

static void take_readings(void *context, void *work)
{
    struct state *state = context;
    const struct reader *reader = work;
    for (size_t i = 0; i < SOURCES; i++) {
        /* Otherwise old errors, which an incomplete reading lacks, would count as new. */
        const struct table *latest = sample_latest(state->ctx, sources[i]->spec);
        if (latest && table_reason(latest, WHOLE_TABLE))
            sample_drop(state->ctx, sources[i]->spec);
        struct table *table = sample_begin(state->ctx, sources[i]->spec);
        table->time_ns = reader->readings[i]->time_ns;
        table_copy_missing_reasons(table, reader->readings[i]);
        vector_each(row, &reader->readings[i]->rows)
            sample_take_row(state->ctx, table, row_ref(*row));
    }
    state->period_ns = CLAMP(reader->files * PERIOD_PER_FILE, SHORTEST_PERIOD, LONGEST_PERIOD);
    state->asked_ns = state->ctx->snapshot->time_ns;
    state->is_overdue = false;
}

static void release_reader(void *work)
{
    struct reader *reader = work;
    for (size_t i = 0; i < SOURCES; i++) {
        strings_free(&reader->devices[i]);
        table_unref(reader->readings[i]);
    }
    sysroot_close(&reader->root);
    free(reader);
}

static void publish_nothing(struct sample_context *ctx, enum reason_code code, const char *sentence)
{
    array_each(source, sources)
        table_set_missing(sample_begin(ctx, (*source)->spec), WHOLE_TABLE, code, "%s", sentence);
}

static void look_for_devices(struct state *state)
{
    static const struct background_ops ops = {read_devices, take_readings, release_reader};
    if (search(state->reader)) {
        state->background = background_new(&ops, state->reader);
        return;
    }
    read_devices(state->reader); /* this only gives the reasons */
    take_readings(state, state->reader);
}

static void sample_hardware(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    state->ctx = ctx;
    if (!state->background && monotonic_ns() >= state->reader->search_due_ns)
        look_for_devices(state);
    if (!state->background || background_collect(state->background, state) ||
        (sample_due(ctx, &state->asked_ns, state->period_ns) &&
         background_read(state->background, sample_wait_ns(ctx), state)))
        return;
    if (!state->is_overdue && background_running_ns(state->background) > BACKGROUND_OVERDUE) {
        publish_nothing(ctx, REASON_TIMED_OUT, "reading the hardware's counters in sysfs hangs");
        state->is_overdue = true;
    } else if (!sample_latest(ctx, &pcie_error_spec)) {
        publish_nothing(ctx, REASON_PENDING, "still being read: sysfs is slow to answer");
    }
}

static void open_hardware(void *memory, const struct sysroot *root)
{
    struct state *state = memory;
    state->reader = xcalloc(1, sizeof *state->reader);
    state->reader->root = sysroot_copy(root);
}

static void close_hardware(void *memory)
{
    struct state *state = memory;
    if (state->background)
        background_free(state->background);
    else
        release_reader(state->reader);
}

const struct backend hardware_backend = {
    .tables = {&pcie_error_spec, &memory_error_spec, &cpu_heat_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .open = open_hardware,
    .sample = sample_hardware,
    .close = close_hardware,
};
