#include "backends/backend.h"

#include <unistd.h>

#include "util/parse.h"

#define SHORTEST_WAIT (10 * MILLISECOND)
#define LONGEST_WAIT (100 * MILLISECOND)
#define FIRST_WAIT SECOND

struct schema *backends_schema(void)
{
    const struct table_spec *specs[SLOT_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < backend_count; i++)
        array_each(spec, backends[i]->tables)
            if (*spec)
                specs[count++] = *spec;
    return schema_new(specs, count);
}

static int slot_of(const struct pass *pass, const struct table_spec *spec)
{
    int slot = 0;
    while (pass->snapshot->schema->specs.items[slot] != spec)
        slot++;
    return slot;
}

struct table *pass_begin(struct pass *pass, const struct table_spec *spec)
{
    struct table *table = table_new(spec, monotonic_ns(), pass->uptime_ns);
    snapshot_put(pass->snapshot, slot_of(pass, spec), table);
    return table;
}

void pass_take_row(const struct pass *pass, struct table *table, struct row *row)
{
    struct row *earlier = table_find(pass_earlier(pass, table->spec), row->key);
    for (int column = 0; earlier && column < row->width; column++)
        if (!row_cell_equal(earlier, row, column))
            earlier = NULL;
    table_share(table, earlier ? earlier : row);
    row_unref(row);
}

void pass_drop(struct pass *pass, const struct table_spec *spec)
{
    snapshot_drop(pass->snapshot, slot_of(pass, spec));
}

struct table *pass_latest(const struct pass *pass, const struct table_spec *spec)
{
    return pass->snapshot->now[slot_of(pass, spec)];
}

const struct table *pass_earlier(const struct pass *pass, const struct table_spec *spec)
{
    return pass->snapshot->before[slot_of(pass, spec)];
}

bool pass_wants(const struct pass *pass, const struct table_spec *spec)
{
    return pass->request->slots & BIT(slot_of(pass, spec));
}

bool pass_due(const struct pass *pass, int64_t *last_ns, int64_t period_ns)
{
    int64_t now = pass->snapshot->time_ns;
    /* Passes come a little early or late; without the margin a period would often skip one. */
    if (*last_ns && now - *last_ns < period_ns - pass->request->interval_ns / 2)
        return false;
    *last_ns = now;
    return true;
}

int64_t pass_wait_ns(const struct pass *pass)
{
    /* Nothing is printed before the first pass ends, so waiting there lengthens no interval. */
    int64_t wait_ns = pass->snapshot->sequence
                          ? CLAMP(pass->request->interval_ns / 10, SHORTEST_WAIT, LONGEST_WAIT)
                          : FIRST_WAIT;
    return MIN(wait_ns, pass->spare_ns);
}

bool row_set_keyed(struct row *row, int column, const char *text, const char *key, uint64_t factor)
{
    uint64_t number;
    if (!keyed_u64(text, key, &number))
        return false;
    row_set_counter(row, column, number * factor);
    return true;
}

void table_set_unreadable(struct table *table, int first, int last, const char *path, int error)
{
    char reason[320];
    FORMAT(reason, "cannot read /%s: %s", path, error < 0 ? strerror(-error) : "unknown format");
    table_set_missing_range(table, first, last, reason);
}

const char *denied_reason(void)
{
    return geteuid() == 0 ? "the kernel denies even root access to some processes" : NEEDS_ROOT;
}
