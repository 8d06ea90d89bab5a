#include "findings/incidents/memory_growth.h"

#include <math.h>

#include "util/clock.h"
#include "util/path.h"

#define CGROUPS_PER_SECOND 64 /* more cgroups than this are looked at less often */
#define NEAR_LIMIT 0.7
#define LEAST_RISE (MEMORY_LEVELS / 4)
#define SHORT_PAUSE (5 * SECOND)

void memory_histories_init(struct memory_histories *histories, const struct schema *schema)
{
    *histories = (struct memory_histories){
        .path = schema_field(schema, "cgroups", "path"),
        .limit = schema_field(schema, "cgroups", "memory_limit_bytes"),
        .working = schema_field(schema, "cgroups", "memory_bytes"),
        .anonymous = schema_field(schema, "cgroups", "anonymous_bytes"),
        .shm = schema_field(schema, "cgroups", "shm_bytes"),
        .total = schema_field(schema, "system", "memory_total_bytes"),
        .available = schema_field(schema, "system", "memory_available_bytes"),
    };
}

void memory_histories_clear(struct memory_histories *histories)
{
    vector_each(history, &histories->cgroups)
        text_unref(history->path);
    vector_free(&histories->cgroups);
    histories->machine = (struct memory_history){0};
    histories->read_ns = 0;
}

static int level_of(const struct memory_history *history, double bytes)
{
    return (int)CLAMP(bytes / history->limit * MEMORY_LEVELS, 0, MEMORY_LEVELS - 1);
}

static void add_reading(struct memory_history *history, double limit, struct memory_reading now)
{
    bool is_first = history->limit != limit;
    history->limit = limit;
    int to = level_of(history, now.bytes);
    for (int level = is_first ? 0 : level_of(history, history->latest.bytes); level < to; level++)
        history->left[level] = is_first ? now : history->latest;
    history->latest = now;
}

static double number_in(const struct row *row, const struct field *field)
{
    return (double)row_number(row, field->index);
}

static double unreclaimable(const struct memory_histories *histories, const struct row *cgroup)
{
    return row_has(cgroup, histories->anonymous->index)
               ? number_in(cgroup, histories->anonymous) + number_in(cgroup, histories->shm)
               : number_in(cgroup, histories->working);
}

/* Both the table and the histories are in the order of ids, so one pass joins them. */
static void add_cgroups(struct memory_histories *histories, const struct table *cgroups,
                        int64_t wall_ns)
{
    size_t at = 0;
    for (size_t i = 0; i <= cgroups->rows.count; i++) {
        const struct row *cgroup = i < cgroups->rows.count ? cgroups->rows.items[i] : NULL;
        if (cgroup && !(number_in(cgroup, histories->limit) > 0))
            continue;
        while (at < histories->cgroups.count &&
               (!cgroup || histories->cgroups.items[at].id < cgroup->key.id)) {
            text_unref(histories->cgroups.items[at].path);
            vector_remove(&histories->cgroups, at);
        }
        if (!cgroup)
            break;
        if (at == histories->cgroups.count || histories->cgroups.items[at].id != cgroup->key.id)
            vector_insert(&histories->cgroups, at,
                          (struct memory_history){
                              cgroup->key.id, text_ref(row_text(cgroup, histories->path->index))});
        add_reading(&histories->cgroups.items[at++], number_in(cgroup, histories->limit),
                    (struct memory_reading){wall_ns, unreclaimable(histories, cgroup)});
    }
}

void memory_histories_add(struct memory_histories *histories, const struct snapshot *snapshot)
{
    const struct table *cgroups = snapshot->now[histories->path->slot];
    const struct table *memory = snapshot->now[histories->total->slot];
    if (table_size(memory) && row_has(memory->rows.items[0], histories->available->index)) {
        double total = number_in(memory->rows.items[0], histories->total);
        double used = total - number_in(memory->rows.items[0], histories->available);
        if (total > 0)
            add_reading(&histories->machine, total,
                        (struct memory_reading){snapshot->wall_ns, used});
    }
    int64_t period_ns = (int64_t)(table_size(cgroups) / CGROUPS_PER_SECOND) * SECOND;
    if (cgroups && llabs(snapshot->wall_ns - histories->read_ns) >= period_ns) {
        histories->read_ns = snapshot->wall_ns;
        add_cgroups(histories, cgroups, snapshot->wall_ns);
    }
}

static int64_t time_in_level(const struct memory_history *history, int level)
{
    return history->left[level].wall_ns - history->left[level - 1].wall_ns;
}

/*
 * A program grows as it starts, and rests before it leaks. If one level between `foot` and `top`
 * took far longer than any other, this returns that level, and otherwise `foot`.
 */
static int level_of_rest(const struct memory_history *history, int foot, int top)
{
    int slowest = foot;
    int64_t longest = 0, second = 0;
    for (int level = foot + 1; level < top; level++) {
        int64_t time = time_in_level(history, level);
        second = MAX(second, MIN(time, longest));
        slowest = time > longest ? level : slowest;
        longest = MAX(longest, time);
    }
    return longest > 3 * second && top - slowest >= LEAST_RISE ? slowest : foot;
}

/*
 * The rise is the longest run of levels, up to the present one, in which no single level took over
 * a quarter of the time.
 */
static struct memory_reading start_of_rise(const struct memory_history *history)
{
    int top = level_of(history, history->latest.bytes), foot = top;
    int64_t longest = 0;
    for (int level = top - 1; level >= 0; level--) {
        int64_t whole = history->left[top - 1].wall_ns - history->left[level].wall_ns;
        if (longest <= MAX(whole / 4, SHORT_PAUSE))
            foot = level;
        longest = level ? MAX(longest, time_in_level(history, level)) : longest;
    }
    if (top - foot < LEAST_RISE)
        return (struct memory_reading){0};
    int64_t whole = history->left[top - 1].wall_ns - history->left[foot].wall_ns;
    if (history->latest.wall_ns - history->left[top - 1].wall_ns > MAX(whole, 12 * SHORT_PAUSE))
        return (struct memory_reading){0}; /* it rose long ago, and has stayed since */
    return history->left[level_of_rest(history, foot, top)];
}

static double fullness(const struct memory_history *history)
{
    return history->limit > 0 ? history->latest.bytes / history->limit : 0;
}

struct memory_growth memory_growth_in(const struct memory_histories *histories, const char *path)
{
    const struct memory_history *fullest = NULL;
    vector_each(history, &histories->cgroups)
        if (history->path && path_within(path, history->path->bytes) &&
            (!fullest || fullness(history) > fullness(fullest)))
            fullest = history;
    /* A cgroup can jump to its limit between two samples, on a machine that is always busy. */
    if (!fullest || fullness(&histories->machine) > fmax(fullness(fullest), 0.95))
        fullest = &histories->machine;
    if (fullness(fullest) < NEAR_LIMIT)
        return (struct memory_growth){0};
    return (struct memory_growth){fullest->limit, fullest == &histories->machine,
                                  start_of_rise(fullest)};
}
