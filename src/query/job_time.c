#include "query/job_time.h"

#include <math.h>

const struct time_part_spec time_parts[TIME_PARTS] = {
    [PART_RUNNING] = {"running", "running_percent", "running", U'■', '#'},
    [PART_CARD] = {"card", "card_wait_percent", "for card", U'◆', 'G'},
    [PART_PEERS] = {"peers", "peer_wait_percent", "for peers", U'□', '-'},
    [PART_DATA] = {"data", "data_wait_percent", "for data", U'○', 'o'},
    [PART_LOCK] = {"lock", "lock_wait_percent", "for lock", U'×', 'x'},
    [PART_STORAGE] = {"storage", "storage_wait_percent", "for storage", U'≡', '='},
    [PART_CPU_WAIT] = {"cpu_wait", "cpu_wait_percent", "for CPU", U'▪', '+'},
    [PART_OTHER] = {"other", "other_percent", "other", U'·', '.'},
};

struct source_row {
    const struct snapshot *snapshot;
    const struct relation *relation;
    const struct row *row;
};

static struct value value_in(struct source_row source, const char *column)
{
    return field_value(source.snapshot, relation_field(source.relation, column),
                       (struct row_pair){source.row});
}

/* A recording can hold any number. */
static double amount_in(struct source_row source, const char *column)
{
    return fmax(value_or(value_in(source, column), 0), 0);
}

static struct job_member identify(struct source_row source)
{
    struct value rank = value_in(source, "rank");
    return (struct job_member){
        .pid = to_int(value_in(source, "pid")),
        .job_pid = to_int(value_in(source, "job_pid")),
        .rank = rank.known ? to_int(rank) : -1,
        .is_worker = equals(text_or(value_in(source, "role").text, ""), "worker"),
        .processes = 1,
        .title = text_or(value_in(source, "title").text, "-"),
    };
}

/* Rounding the running sum makes the whole numbers add up to 100. Returns the sum of `amounts`. */
static double set_shares(struct job_member *member, const double amounts[TIME_PARTS])
{
    double total = 0, sum = 0;
    for (int part = 0; part < TIME_PARTS; part++)
        total += amounts[part];
    for (int part = 0; total > 0 && part < TIME_PARTS; sum += amounts[part++])
        member->percent[part] =
            (int)(lround(100 * (sum + amounts[part]) / total) - lround(100 * sum / total));
    return total;
}

static int compare_members(const void *left, const void *right)
{
    const struct job_member *a = left, *b = right;
    return a->job_pid != b->job_pid       ? COMPARE(a->job_pid, b->job_pid)
           : a->is_worker != b->is_worker ? COMPARE(a->is_worker, b->is_worker)
           : a->rank != b->rank           ? COMPARE(a->rank, b->rank)
                                          : COMPARE(a->pid, b->pid);
}

void job_members_now(job_member_vector *members, const struct snapshot *snapshot, int job_pid)
{
    const struct table *table = snapshot_table(snapshot, JOB_TABLE);
    struct source_row source = {snapshot, schema_relation(snapshot->schema, JOB_TABLE)};
    members->count = 0;
    for (size_t i = 0; i < table_size(table); i++) {
        double amounts[TIME_PARTS];
        source.row = table->rows.items[i];
        if (to_int(value_in(source, "job_pid")) != job_pid)
            continue;
        struct job_member *member = vector_push(members, identify(source));
        for (int part = 0; part < TIME_PARTS; part++)
            amounts[part] = amount_in(source, time_parts[part].column);
        if (set_shares(member, amounts) > 0)
            member->seconds = fmax(amount_in(source, "window_seconds"), 1);
        member->line = text_or(value_in(source, "top_line").text, NULL);
        member->line_percent = amount_in(source, "top_line_percent");
    }
    vector_sort(members, compare_members);
}

struct line_time {
    const char *line;
    double seconds;
};

typedef VECTOR(struct line_time) line_time_vector;

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct line_time *)a)->line, ((const struct line_time *)b)->line);
}

/* "f (a.py:1)" and "f (a.py:2)" differ only after the last colon. */
static bool is_same_function(const char *a, const char *b)
{
    const char *colon = strrchr(a, ':');
    return colon ? strncmp(a, b, (size_t)(colon + 1 - a)) == 0 : equals(a, b);
}

/* Chooses the longest line of the longest function, and frees `lines`. */
static void choose_line(struct job_member *member, line_time_vector *lines, double total_seconds)
{
    struct line_time function = {""}, line = {""}, longest = {""};
    vector_sort(lines, compare_lines);
    vector_each(each, lines) {
        if (!is_same_function(each->line, function.line))
            function = longest = (struct line_time){each->line};
        if (!equals(each->line, line.line))
            line = (struct line_time){each->line};
        function.seconds += each->seconds;
        line.seconds += each->seconds;
        longest = line.seconds > longest.seconds ? line : longest;
        if (total_seconds > 0 && 100 * function.seconds / total_seconds > member->line_percent) {
            member->line_percent = 100 * function.seconds / total_seconds;
            member->line = longest.line;
        }
    }
    vector_free(lines);
}

/* A process's role or job can change as hwtop learns more, so its longest row describes it. */
static struct job_member add_up(struct source_row source, struct row *const *rows, size_t count)
{
    struct job_member member = {0};
    double amounts[TIME_PARTS] = {0}, longest = -1;
    line_time_vector lines = {0};
    for (size_t i = 0; i < count; i++) {
        source.row = rows[i];
        const char *activity = text_or(value_in(source, "activity").text, "");
        const struct text *line = value_in(source, "line").text;
        double seconds = amount_in(source, "time_seconds");
        int part = 0;
        while (part < PART_OTHER && !equals(activity, time_parts[part].activity))
            part++;
        amounts[part] += seconds;
        if (line)
            vector_push(&lines, (struct line_time){line->bytes, seconds});
        if (seconds > longest)
            member = identify(source);
        longest = fmax(longest, seconds);
    }
    member.seconds = set_shares(&member, amounts);
    choose_line(&member, &lines, member.seconds);
    return member;
}

void job_members_total(job_member_vector *members, const struct snapshot *totals)
{
    const struct table *table = snapshot_table(totals, ACTIVITY_TABLE);
    struct source_row source = {totals, schema_relation(totals->schema, ACTIVITY_TABLE)};
    members->count = 0;
    /* The id of a row's key is the pid. */
    for (size_t first = 0, end = 0; first < table_size(table); first = end) {
        struct row *const *rows = table->rows.items;
        while (end < table->rows.count && rows[end]->key.id == rows[first]->key.id)
            end++;
        vector_push(members, add_up(source, rows + first, end - first));
    }
    vector_sort(members, compare_members);
}

size_t count_main_members(const struct job_member *members, size_t count)
{
    size_t mains = 0;
    while (mains < count && members[mains].job_pid == members->job_pid && !members[mains].is_worker)
        mains++;
    return mains;
}

struct job_member fold_members(const struct job_member *members, size_t count)
{
    struct job_member all = {0, members->job_pid, -1, members->is_worker, count, members->title};
    double amounts[TIME_PARTS] = {0}, seconds = 0;
    line_time_vector lines = {0};
    for (const struct job_member *member = members; member < members + count; member++) {
        for (int part = 0; part < TIME_PARTS; part++)
            amounts[part] += member->percent[part] * member->seconds;
        if (member->line)
            vector_push(&lines, (struct line_time){member->line,
                                                   member->line_percent / 100 * member->seconds});
        seconds += member->seconds;
        all.seconds = fmax(all.seconds, member->seconds);
    }
    set_shares(&all, amounts);
    choose_line(&all, &lines, seconds);
    return all;
}

enum time_part part_in_cell(const struct job_member *member, int cell, int width)
{
    int part = 0, sum = member->percent[0];
    while (part < PART_OTHER && 2 * sum * width <= 100 * (2 * cell + 1))
        sum += member->percent[++part];
    return (enum time_part)part;
}

size_t rank_parts(const struct job_member *member, enum time_part parts[TIME_PARTS])
{
    size_t count = 0;
    for (enum time_part part = 0; part < TIME_PARTS; part++) {
        if (!member->percent[part])
            continue;
        size_t at = count++;
        for (; at && member->percent[parts[at - 1]] < member->percent[part]; at--)
            parts[at] = parts[at - 1];
        parts[at] = part;
    }
    return count;
}

char *member_label(char out[NUMBER_SIZE], const struct job_member *member)
{
    if (member->is_worker)
        return format_into(out, NUMBER_SIZE, "%zu worker%s", member->processes,
                           member->processes == 1 ? "" : "s");
    return member->rank >= 0 ? format_into(out, NUMBER_SIZE, "rank %d", member->rank)
                             : format_into(out, NUMBER_SIZE, "pid %d", member->pid);
}
