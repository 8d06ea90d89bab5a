#include "query/launches.h"

#include <ctype.h>

/* The first ranks wait for the last at their rendezvous. PyTorch gives up after half an hour. */
#define START_TOLERANCE_WITH_ID (1800 * SECOND)
#define START_TOLERANCE_WITHOUT_ID (60 * SECOND)
#define MAX_DEPTH 16

static struct value process_field(const struct snapshot *snapshot, struct row_pair process,
                                  const char *name)
{
    return field_value(snapshot, schema_field(snapshot->schema, "processes", name), process);
}

/* A loader worker has the variables of its rank, but a title and a start of its own. */
static struct row_pair child_of_launcher(const struct snapshot *snapshot, struct row_pair process,
                                         int launcher_pid)
{
    int slot = schema_slot(snapshot->schema, "processes");
    struct row_pair at = process;
    for (int depth = 0; at.now && depth < MAX_DEPTH; depth++) {
        int parent = to_int(process_field(snapshot, at, "ppid"));
        if (parent == launcher_pid)
            return at;
        at = row_pair_find_id(snapshot, slot, (uint64_t)parent);
    }
    return process;
}

/* Some programs put the rank into their title, as in VLLM::Worker_TP3. */
static uint64_t hash_without_digits(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = isdigit((unsigned char)*text) ? hash : hash * 31 + (unsigned char)*text;
    return hash;
}

/* An id is the launcher's name, and then whatever it tells launches apart by, after colons. */
static int64_t start_tolerance_ns(const char *id)
{
    const char *rest = strchr(id, ':');
    if (!rest)
        return START_TOLERANCE_WITHOUT_ID;
    bool is_loopback = starts_with(rest, ":localhost:") || starts_with(rest, ":127.") ||
                       starts_with(rest, ":::1:");
    return is_loopback ? 0 : START_TOLERANCE_WITH_ID;
}

void rank_read_launch(struct launched_rank *rank, const struct snapshot *snapshot, int64_t taken_ns)
{
    struct row_pair process =
        row_pair_find_id(snapshot, schema_slot(snapshot->schema, "processes"), (uint64_t)rank->pid);
    const char *id = text_or(process_field(snapshot, process, "launch").text, NULL);
    if (!id)
        return;
    rank->launcher_pid = to_int(process_field(snapshot, process, "launcher_pid"));
    rank->world_size = to_int(process_field(snapshot, process, "world_size"));
    process = child_of_launcher(snapshot, process, rank->launcher_pid);
    struct value age = process_field(snapshot, process, "age_seconds");
    uint64_t parts[] = {
        hash_string(id), (uint64_t)rank->world_size,
        hash_string(text_or(process_field(snapshot, process, "user").text, "")),
        hash_without_digits(text_or(process_field(snapshot, process, "title").text, ""))};
    rank->launch = hash_bytes(parts, sizeof parts) | 1;
    rank->started_ns = taken_ns - (int64_t)(CLAMP(age.number, 0, 1e9) * 1e9);
    rank->start_tolerance_ns = age.known ? start_tolerance_ns(id) : 0;
}

static int compare_starts(const void *left, const void *right)
{
    const struct launched_rank *a = left, *b = right;
    return a->launch != b->launch ? COMPARE(a->launch, b->launch)
                                  : COMPARE(a->started_ns, b->started_ns);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(((const struct launched_rank *)left)->rank,
                   ((const struct launched_rank *)right)->rank);
}

/* The processes of one rank share its number, so only another launcher makes it a second rank. */
static bool repeats_a_number(const struct launched_rank *ranks, size_t count)
{
    launched_rank_vector sorted = {0};
    bool repeats = false;
    for (size_t i = 0; i < count; i++)
        vector_push(&sorted, ranks[i]);
    vector_sort(&sorted, compare_numbers);
    for (size_t i = 1; i < count; i++) {
        const struct launched_rank *a = &sorted.items[i - 1], *b = &sorted.items[i];
        repeats |= a->rank == b->rank && (a->host != b->host || a->launcher_pid != b->launcher_pid);
    }
    vector_free(&sorted);
    return repeats;
}

static bool began_together(const struct launched_rank *earlier, const struct launched_rank *later)
{
    return earlier->launch == later->launch && earlier->start_tolerance_ns &&
           later->start_tolerance_ns &&
           later->started_ns - later->start_tolerance_ns <= earlier->started_ns;
}

void ranks_join(launched_rank_vector *ranks)
{
    vector_sort(ranks, compare_starts);
    for (size_t first = 0, end = 1; first < ranks->count; first = end++) {
        while (end < ranks->count && began_together(&ranks->items[end - 1], &ranks->items[end]))
            end++;
        bool is_one_job = ranks->items[first].start_tolerance_ns &&
                          !repeats_a_number(ranks->items + first, end - first);
        for (struct launched_rank *rank = ranks->items + first; rank < ranks->items + end; rank++) {
            uint64_t parts[] = {rank->launch, is_one_job ? first : UINT64_MAX - rank->host,
                                is_one_job ? 0 : (uint64_t)rank->launcher_pid};
            rank->job = rank->launch ? hash_bytes(parts, sizeof parts) | 1 : 0;
        }
    }
}
