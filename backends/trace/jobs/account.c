#include "backends/trace/jobs/account.h"

#include <math.h>

#include "model/table.h"

/* Without a newer sample of its kind, time counts as "running" or "other". */
#define PLACE_LIFETIME (30 * SECOND)

static void drop_old_entries(struct account *account, int64_t now_ns)
{
    while (account->entries.count > account->unreported &&
           now_ns - account->entries.items->place.time_ns > ACCOUNT_WINDOW) {
        text_unref(account->entries.items->place.line);
        vector_remove(&account->entries, 0);
    }
    while (account->gil_entries.count &&
           now_ns - account->gil_entries.items->time_ns > ACCOUNT_WINDOW) {
        text_unref(account->gil_entries.items->line);
        vector_remove(&account->gil_entries, 0);
    }
}

static int64_t claim(int64_t *unclaimed_ns, int64_t most_ns)
{
    int64_t claimed_ns = CLAMP(*unclaimed_ns, 0, most_ns);
    *unclaimed_ns -= claimed_ns;
    return claimed_ns;
}

static void add_entry(struct account *account, struct account_entry entry,
                      const struct sampled_place *latest, enum activity otherwise)
{
    int64_t now_ns = account->counters.time_ns;
    if (!entry.is_sample && !entry.spent_ns && !entry.cpu_wait_ns)
        return;
    entry.place = latest->time_ns && now_ns - latest->time_ns < PLACE_LIFETIME
                      ? *latest
                      : (struct sampled_place){.activity = otherwise};
    entry.place.time_ns = now_ns;
    text_ref(entry.place.line);
    vector_push(&account->entries, entry);
    account->unreported++;
}

void account_add(struct account *account, const struct thread_counters *counters,
                 const struct observation *seen, int64_t still_ns, bool is_throttled)
{
    struct thread_counters before = account->counters;
    struct sampled_place *latest = seen->is_on_cpu ? &account->on_cpu : &account->blocked;
    text_unref(latest->line);
    *latest = (struct sampled_place){counters->time_ns, seen->activity, seen->is_on_cpu,
                                     seen->state == THREAD_FOLLOWING, text_ref(seen->line)};
    account->counters = *counters;
    if (!before.time_ns)
        return;

    int64_t elapsed_ns = counters->time_ns - before.time_ns;
    struct account_entry on_cpu = {
        .still_ns = still_ns,
        .is_in_pause = seen->is_in_pause || seen->state == THREAD_LISTENING,
    };
    struct account_entry blocked = on_cpu, *sampled = seen->is_on_cpu ? &on_cpu : &blocked;
    sampled->is_sample = true;
    sampled->spent_ns = elapsed_ns;
    if (counters->has_times && before.has_times) {
        on_cpu.spent_ns = (int64_t)rise(before.run_ns, counters->run_ns);
        on_cpu.cpu_wait_ns = (int64_t)rise(before.delay_ns, counters->delay_ns);
        /* The kernel counts a wait for a CPU only when it ends. */
        account->blocked_ns += elapsed_ns - on_cpu.spent_ns - on_cpu.cpu_wait_ns;
        blocked.spent_ns = claim(&account->blocked_ns, is_throttled ? blocked.spent_ns : INT64_MAX);
        if (is_throttled)
            on_cpu.cpu_wait_ns +=
                claim(&account->blocked_ns, MAX(account->blocked_ns - 2 * elapsed_ns, 0));
    }
    add_entry(account, on_cpu, &account->on_cpu, ACTIVITY_RUNNING);
    add_entry(account, blocked, &account->blocked, ACTIVITY_OTHER);
    drop_old_entries(account, counters->time_ns);
}

void account_add_gil(struct account *account, const struct gil_queue *queue)
{
    bool has_line = queue->waiters && queue->holder_stack;
    size_t count = account->gil_entries.count;
    int64_t now_ns = account->counters.time_ns;
    int64_t elapsed_ns = count ? now_ns - account->gil_entries.items[count - 1].time_ns : 0;
    vector_push(&account->gil_entries,
                (struct gil_entry){queue->waiters, now_ns, elapsed_ns,
                                   has_line ? own_line(queue->holder_stack) : NULL});
}

void account_free(struct account *account)
{
    account->unreported = 0;
    drop_old_entries(account, INT64_MAX);
    text_unref(account->on_cpu.line);
    text_unref(account->blocked.line);
    vector_free(&account->entries);
    vector_free(&account->gil_entries);
}

struct line_weight {
    struct text *line;
    int64_t weight;
};

typedef VECTOR(struct line_weight) line_weights;

static void add_weight(line_weights *weights, struct text *line, int64_t weight)
{
    if (!line || !weight)
        return;
    vector_each(known, weights) {
        if (text_equal(known->line, line)) {
            known->weight += weight;
            return;
        }
    }
    vector_push(weights, (struct line_weight){line, weight});
}

static bool is_same_function(const struct text *a, const struct text *b)
{
    const char *colon = strrchr(a->bytes, ':');
    return strncmp(a->bytes, b->bytes, colon ? (size_t)(colon + 1 - a->bytes) : a->length) == 0;
}

/* Sets the heaviest line of the heaviest function, and returns that function's weight. */
static int64_t set_top_line(struct row *row, int column, line_weights *weights)
{
    int64_t best_total = 0, best_own = 0;
    vector_each(line, weights) {
        int64_t total = 0;
        vector_each(other, weights)
            total += is_same_function(line->line, other->line) ? other->weight : 0;
        if (total < best_total || (total == best_total && line->weight <= best_own))
            continue;
        best_total = total;
        best_own = line->weight;
        row_set_text(row, column, line->line);
    }
    vector_free(weights);
    return best_total;
}

static int64_t percent_of(int64_t part, int64_t whole)
{
    return llround(100 * (double)part / (double)MAX(whole, 1));
}

/* Rounding the running sum makes the whole numbers add up to 100. */
static void set_shares(struct row *row, const int64_t times[ACTIVITIES], int64_t total_ns)
{
    int64_t sum_ns = 0;
    for (int i = 0; i < ACTIVITIES; sum_ns += times[i++])
        row_set(row, JOB_RUNNING + i,
                percent_of(sum_ns + times[i], total_ns) - percent_of(sum_ns, total_ns));
}

/* The sum of the two longest times without progress, such as an evaluation and its checkpoint. */
static int64_t longest_still_times(const struct account *account)
{
    int64_t longest_ns = 0, second_ns = 0, current_ns = 0, previous_ns = 0;
    vector_each(entry, &account->entries) {
        if (entry->still_ns < previous_ns) {
            second_ns = MAX(second_ns, MIN(longest_ns, current_ns));
            longest_ns = MAX(longest_ns, current_ns);
            current_ns = 0;
        }
        previous_ns = entry->still_ns;
        if (entry->still_ns && !entry->is_in_pause)
            current_ns += entry->spent_ns + entry->cpu_wait_ns;
    }
    return longest_ns + MAX(second_ns, current_ns);
}

/*
 * The rules judge only the steady time, which leaves out start-up, checkpoints and the like. A
 * thread that spins for its peers waits for them also while it has no CPU.
 */
static void summarize_steady_time(const struct account *account, struct row *row)
{
    int64_t total_ns = 0, wait_ns = 0, spin_ns = 0, data_ns = 0, samples = 0;
    line_weights work = {0}, data = {0};
    vector_each(entry, &account->entries) {
        const struct sampled_place *place = &entry->place;
        int64_t time_ns = entry->spent_ns + entry->cpu_wait_ns;
        if (entry->is_in_pause)
            continue;
        samples += entry->is_sample;
        total_ns += time_ns;
        if (place->activity != ACTIVITY_PEERS && place->activity != ACTIVITY_CARD) {
            add_weight(&work, place->line, time_ns);
        } else if (!place->is_following) {
            wait_ns += time_ns;
            spin_ns += place->is_on_cpu ? time_ns : 0;
        }
        if (place->activity == ACTIVITY_DATA) {
            data_ns += time_ns;
            add_weight(&data, place->line, time_ns);
        }
    }
    row_set(row, JOB_STEADY_SAMPLES, samples);
    row_set(row, JOB_STEADY_TIME, (total_ns + SECOND / 2) / SECOND);
    row_set(row, JOB_STEADY_WAIT, percent_of(wait_ns, total_ns));
    row_set(row, JOB_STEADY_SPIN, percent_of(spin_ns, total_ns));
    row_set(row, JOB_STEADY_DATA, percent_of(data_ns, total_ns));
    row_set(row, JOB_STEADY_STILL, percent_of(longest_still_times(account), total_ns));
    set_top_line(row, JOB_WORK_LINE, &work);
    set_top_line(row, JOB_DATA_LINE, &data);
}

/* Contention is sampled more often than calm, so each sample counts with its time. */
static void summarize_gil(const struct account *account, struct row *row)
{
    VECTOR(struct gil_entry) sorted = {0};
    line_weights lines = {0};
    int64_t total_ns = 0, below_ns = 0;
    if (!account->gil_entries.count)
        return;
    vector_each(entry, &account->gil_entries) {
        vector_push(&sorted, *entry);
        total_ns += entry->since_previous_ns;
        add_weight(&lines, entry->line, 1);
    }
    vector_sort(&sorted, compare_ints);
    vector_each(entry, &sorted) {
        if (2 * below_ns <= total_ns)
            row_set(row, JOB_GIL_WAITERS, entry->waiters);
        if (10 * below_ns <= 9 * total_ns)
            row_set(row, JOB_GIL_PEAK, entry->waiters);
        below_ns += entry->since_previous_ns;
    }
    row_set(row, JOB_GIL_SAMPLES, (int64_t)sorted.count);
    set_top_line(row, JOB_GIL_LINE, &lines);
    vector_free(&sorted);
}

void account_summarize(const struct account *account, struct row *row)
{
    int64_t times[ACTIVITIES] = {0}, total_ns = 0, samples = 0;
    line_weights lines = {0};
    vector_each(entry, &account->entries) {
        times[entry->place.activity] += entry->spent_ns;
        times[ACTIVITY_CPU_WAIT] += entry->cpu_wait_ns;
        samples += entry->is_sample;
        total_ns += entry->spent_ns + entry->cpu_wait_ns;
        add_weight(&lines, entry->place.line, entry->spent_ns + entry->cpu_wait_ns);
    }
    if (!total_ns)
        return;
    set_shares(row, times, total_ns);
    row_set(row, JOB_WINDOW, (total_ns + SECOND / 2) / SECOND);
    row_set(row, JOB_SAMPLES, samples);
    int64_t top_ns = set_top_line(row, JOB_TOP_LINE, &lines);
    if (top_ns)
        row_set(row, JOB_TOP_SHARE, percent_of(top_ns, total_ns));
    summarize_steady_time(account, row);
    summarize_gil(account, row);
}

static void report_time(struct table *table, size_t first, const struct row *model,
                        enum activity activity, struct text *line, int64_t time_ns)
{
    uint64_t parts[] = {model->key.generation, activity, hash_string(text_or(line, ""))};
    struct key key = {model->key.id, hash_bytes(parts, sizeof parts)};
    int64_t milliseconds = (time_ns + MILLISECOND / 2) / MILLISECOND;
    if (!milliseconds)
        return;
    size_t at = first;
    while (at < table->rows.count && !key_equal(table->rows.items[at]->key, key))
        at++;
    if (at == table->rows.count) {
        struct row *row = row_copy(model);
        row->key = key;
        row_set_string(row, ACTIVITY_NAME, activity_name(activity));
        row_set_text(row, ACTIVITY_LINE, line);
        table_take(table, row);
    }
    row_add(table->rows.items[at], ACTIVITY_TIME, (uint64_t)milliseconds);
}

void account_report(struct account *account, struct table *table, const struct row *model)
{
    size_t first = table->rows.count;
    for (; account->unreported; account->unreported--) {
        const struct account_entry *entry =
            &account->entries.items[account->entries.count - account->unreported];
        report_time(table, first, model, entry->place.activity, entry->place.line, entry->spent_ns);
        report_time(table, first, model, ACTIVITY_CPU_WAIT, entry->place.line, entry->cpu_wait_ns);
    }
}
