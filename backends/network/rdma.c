/*
 * The `rdma_ports` table. InfiniBand and RoCE traffic bypasses the interfaces' counters. Reading a
 * port's file can send a command to the adapter's firmware, so all reads run in the background.
 */
#include "backends/network/rdma_port.h"

#define RESCAN_PERIOD (10 * SECOND)
/* States and rare errors are read in each second if that is quick, and less often if it is slow. */
#define SHORTEST_RESCAN_PERIOD (900 * MILLISECOND)
#define PERIOD_PER_SCAN_TIME 200
#define HARMLESS_DELAY (20 * MILLISECOND)
#define MAX_SKIPPED_TIME (10 * SECOND)

/* The data of the background thread. */
struct port_reader {
    struct sysroot root;
    VECTOR(struct rdma_port) ports;
    int64_t scan_due_ns;
    struct table *reading; /* timed at the middle of the read */
    int64_t took_ns;
};

struct state {
    struct background *background; /* NULL until an adapter is seen */
    int64_t searched_ns;
    int search_result;
    struct sample_context *ctx;
    int64_t published_ns, published_took_ns; /* 0 if the latest table has no counters */
};

static void forget_ports(struct port_reader *reader)
{
    vector_each(port, &reader->ports)
        row_unref(port->row);
    vector_free(&reader->ports);
}

static int find_ports(struct port_reader *reader)
{
    const struct sysroot *root = &reader->root;
    string_vector devices = {0};
    int_vector numbers = {0};
    forget_ports(reader);
    int result = directory_names(root->fd, RDMA_DEVICES, &devices);
    vector_each(device, &devices) {
        char path[160];
        int listed = directory_numbers(root->fd, FORMAT(path, RDMA_DEVICES "/%s/ports", *device),
                                       "", &numbers);
        result = is_shortage(listed) ? listed : result;
        vector_each(number, &numbers)
            vector_push(&reader->ports, rdma_port_describe(root, *device, *number));
    }
    vector_free(&numbers);
    strings_free(&devices);
    return result;
}

static void read_ports(void *work)
{
    struct port_reader *reader = work;
    table_unref(reader->reading);
    struct table *table = reader->reading = table_new(&rdma_spec, 0, -1);
    int result = 0;
    if (monotonic_ns() >= reader->scan_due_ns) {
        int64_t scan_ns = monotonic_ns();
        result = find_ports(reader);
        int64_t period_ns = (monotonic_ns() - scan_ns) * PERIOD_PER_SCAN_TIME;
        reader->scan_due_ns =
            is_shortage(result) ? 0
                                : scan_ns + CLAMP(period_ns, SHORTEST_RESCAN_PERIOD, RESCAN_PERIOD);
    }
    int64_t began_ns = monotonic_ns();
    vector_each(port, &reader->ports) {
        int read = rdma_port_read(port, &reader->root, table);
        result = is_shortage(read) ? read : result;
    }
    if (is_shortage(result))
        table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, RDMA_DEVICES, result);
    reader->took_ns = MAX(monotonic_ns() - began_ns, 1);
    table->time_ns = began_ns + reader->took_ns / 2;
}

/* Lists the ports of the latest table again, without counters. */
static void publish_without_counters(struct state *state, enum reason_code code,
                                     const char *sentence)
{
    struct table *table = sample_begin(state->ctx, &rdma_spec);
    const struct table *earlier = sample_earlier(state->ctx, &rdma_spec);
    for (size_t i = 0; i < table_size(earlier); i++) {
        struct row *row = row_copy(earlier->rows.items[i]);
        rdma_row_drop_counters(row);
        sample_take_row(state->ctx, table, row);
    }
    table_set_missing(table, WHOLE_TABLE, code, "%s", sentence);
    state->published_took_ns = 0;
}

/*
 * A table has one timestamp, but a slow read gets each counter at a different time. Rates are right
 * only if two reads took about equally long. So a read with a very different duration is skipped,
 * and the next rates cover its time too.
 */
static void take_ports(void *context, void *work)
{
    struct state *state = context;
    const struct port_reader *reader = work;
    int64_t elapsed_ns = reader->reading->time_ns - state->published_ns;
    if (state->published_took_ns &&
        llabs(reader->took_ns - state->published_took_ns) > MAX(elapsed_ns / 10, HARMLESS_DELAY)) {
        if (elapsed_ns > MAX_SKIPPED_TIME)
            publish_without_counters(
                state, REASON_UNREADABLE,
                "the time that an adapter takes to answer varies too much to give rates");
        return;
    }
    struct table *table = sample_begin(state->ctx, &rdma_spec);
    table->time_ns = state->published_ns = reader->reading->time_ns;
    state->published_took_ns = reader->took_ns;
    table_copy_missing_reasons(table, reader->reading);
    vector_each(row, &reader->reading->rows)
        table_share(table, *row);
}

static void release_reader(void *work)
{
    struct port_reader *reader = work;
    forget_ports(reader);
    table_unref(reader->reading);
    sysroot_close(&reader->root);
    free(reader);
}

/* A machine without an adapter needs no thread. */
static void look_for_adapters(struct state *state, const struct sysroot *root)
{
    static const struct background_ops ops = {read_ports, take_ports, release_reader};
    string_vector devices = {0};
    state->search_result = directory_names(root->fd, RDMA_DEVICES, &devices);
    if (devices.count) {
        struct port_reader *reader = xcalloc(1, sizeof *reader);
        reader->root = sysroot_copy(root);
        state->background = background_new(&ops, reader);
    }
    strings_free(&devices);
}

static void sample_rdma(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    state->ctx = ctx;
    if (!state->background &&
        sample_due(ctx, &state->searched_ns, is_shortage(state->search_result) ? 0 : RESCAN_PERIOD))
        look_for_adapters(state, ctx->root);
    if (!state->background) {
        struct table *table = sample_begin(ctx, &rdma_spec);
        if (is_shortage(state->search_result))
            table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, RDMA_DEVICES,
                                 state->search_result);
    } else if (!background_read(state->background, sample_wait_ns(ctx), state)) {
        if (background_running_ns(state->background) > BACKGROUND_OVERDUE)
            publish_without_counters(state, REASON_TIMED_OUT, "an adapter does not answer");
        else if (!sample_latest(ctx, &rdma_spec))
            publish_without_counters(state, REASON_PENDING,
                                     "still being read: an adapter is slow to answer");
    }
}

static void close_rdma(void *memory)
{
    background_free(((struct state *)memory)->background);
}

const struct backend rdma_backend = {
    .tables = {&rdma_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .sample = sample_rdma,
    .close = close_rdma,
};
