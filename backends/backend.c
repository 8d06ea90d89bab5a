#include "backends/backend.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "util/parse.h"

#define SHORTEST_WAIT (10 * MILLISECOND)
#define LONGEST_WAIT (100 * MILLISECOND)
#define FIRST_WAIT SECOND

static int slot_of(const struct sample_context *ctx, const struct table_spec *spec)
{
    int slot = 0;
    while (ctx->snapshot->schema->specs.items[slot] != spec)
        slot++;
    return slot;
}

struct table *sample_begin(struct sample_context *ctx, const struct table_spec *spec)
{
    struct table *table = table_new(spec, monotonic_ns(), ctx->uptime_ns);
    snapshot_put(ctx->snapshot, slot_of(ctx, spec), table);
    return table;
}

void sample_take_row(const struct sample_context *ctx, struct table *table, struct row *row)
{
    struct row *earlier = table_find(sample_earlier(ctx, table->spec), row->key);
    for (int column = 0; earlier && column < row->width; column++)
        if (!row_cell_equal(earlier, row, column))
            earlier = NULL;
    table_share(table, earlier ? earlier : row);
    row_unref(row);
}

void sample_drop(struct sample_context *ctx, const struct table_spec *spec)
{
    snapshot_drop(ctx->snapshot, slot_of(ctx, spec));
}

struct table *sample_latest(const struct sample_context *ctx, const struct table_spec *spec)
{
    return ctx->snapshot->now[slot_of(ctx, spec)];
}

const struct table *sample_earlier(const struct sample_context *ctx, const struct table_spec *spec)
{
    return ctx->snapshot->before[slot_of(ctx, spec)];
}

bool sample_wants(const struct sample_context *ctx, const struct table_spec *spec)
{
    return slots_have(&ctx->request->slots, slot_of(ctx, spec));
}

bool sample_due(const struct sample_context *ctx, int64_t *last_ns, int64_t period_ns)
{
    int64_t now = ctx->snapshot->time_ns;
    /* Passes come a little early or late; without the margin a period would often skip one. */
    if (*last_ns && now - *last_ns < period_ns - ctx->request->interval_ns / 2)
        return false;
    *last_ns = now;
    return true;
}

int64_t sample_wait_ns(const struct sample_context *ctx)
{
    /* Nothing is printed before the first pass ends, so waiting there lengthens no interval. */
    int64_t wait_ns = ctx->snapshot->sequence
                          ? CLAMP(ctx->request->interval_ns / 10, SHORTEST_WAIT, LONGEST_WAIT)
                          : FIRST_WAIT;
    return MIN(wait_ns, ctx->budget_ns);
}

bool row_set_keyed(struct row *row, int column, const char *text, const char *key, uint64_t factor)
{
    uint64_t number;
    if (!keyed_u64(text, key, &number))
        return false;
    row_set_counter(row, column, number * factor);
    return true;
}

void reason_set_denied(struct reason *reason, const char *format, ...)
{
    bool is_root = geteuid() == 0;
    *reason = (struct reason){is_root ? REASON_DENIED : REASON_NEEDS_ROOT};
    FORMAT_ARGUMENTS(reason->sentence, format);
    if (!is_root)
        reason_set_fix(reason, "sudo %s", program_invocation_name);
}

void table_set_unreadable(struct table *table, int first, int last, const char *path, int error)
{
    struct reason reason;
    const char *cause = error < 0 ? strerror(-error) : "unknown format";
    if (error == -EACCES || error == -EPERM)
        reason_set_denied(&reason, "cannot read /%s: %s", path, cause);
    else
        reason_set(&reason, REASON_UNREADABLE, "cannot read /%s: %s", path, cause);
    table_set_reason(table, first, last, &reason);
}

static struct reason process_denied;

static void describe_process_denied(void)
{
    reason_set_denied(&process_denied, "%s",
                      geteuid() == 0 ? "the kernel denies even root access to some processes"
                                     : "needs root for other users' processes");
}

const struct reason *process_denied_reason(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_process_denied);
    return &process_denied;
}
