#include "sink/stacks_verdict.h"

#include "backends/trace/jobs/classify.h"
#include "query/stack_labels.h"

/* Of a rank's processes, the one with the highest of these stands for it. */
enum standing {
    UNREAD,
    IN_NATIVE_CODE, /* beside a process with Python frames, this is a wrapper such as a shell */
    IN_PYTHON,
    LISTENING,
    WAITING,
};

struct rank {
    const struct grouped_thread *thread;
    enum standing standing;
};

typedef VECTOR(struct rank) rank_vector;

static enum standing standing_of(const struct grouped_thread *thread)
{
    struct thread_stack read = {.state = *thread->state, .stack = (char *)thread->stack};
    struct buffer place = {0};
    FORMAT(read.syscall, "%s", thread->syscall);
    read.wait_kind = equals(thread->wait_kind, "gil") ? WAIT_GIL : WAIT_UNKNOWN;
    struct observation seen = observe(&read);
    stack_label_own_frame(&place, thread->stack);
    bool waits = (seen.state == THREAD_WAITING || seen.state == THREAD_FOLLOWING) &&
                 seen.activity != ACTIVITY_DATA;
    enum standing standing = waits                            ? WAITING
                             : !place.length                  ? UNREAD
                             : seen.state == THREAD_LISTENING ? LISTENING
                             : seen.line                      ? IN_PYTHON
                                                              : IN_NATIVE_CODE;
    observation_free(&seen);
    buffer_free(&place);
    return standing;
}

/* Among equals, a rank's first process comes before the workers that it has started. */
static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return a->thread->job != b->thread->job     ? COMPARE(a->thread->job, b->thread->job)
           : a->thread->rank != b->thread->rank ? COMPARE(a->thread->rank, b->thread->rank)
           : a->standing != b->standing         ? COMPARE(b->standing, a->standing)
                                                : COMPARE(a->thread->pid, b->thread->pid);
}

static rank_vector list_ranks(const struct stack_groups *groups)
{
    rank_vector ranks = {0};
    vector_each(thread, &groups->threads)
        if (thread->job && thread->pid == thread->tid)
            vector_push(&ranks, (struct rank){thread, standing_of(thread)});
    vector_sort(&ranks, compare_ranks);
    size_t kept = 0;
    vector_each(rank, &ranks) {
        const struct grouped_thread *last = kept ? ranks.items[kept - 1].thread : NULL;
        if (!last || last->job != rank->thread->job || last->rank != rank->thread->rank)
            ranks.items[kept++] = *rank;
    }
    ranks.count = kept;
    return ranks;
}

struct tally {
    size_t waiters, others;
    int_vector waiting_hosts;
    const struct grouped_thread *culprit;
    bool is_unclear;
};

static struct tally count_ranks(const struct rank *ranks, size_t count)
{
    struct tally tally = {0};
    for (const struct rank *rank = ranks; rank < ranks + count; rank++) {
        int host = (int)rank->thread->host_index;
        if (rank->standing == WAITING) {
            tally.waiters++;
            if (!ints_contain(&tally.waiting_hosts, host))
                vector_push(&tally.waiting_hosts, host);
            continue;
        }
        tally.culprit = tally.others++ ? tally.culprit : rank->thread;
        tally.is_unclear |= rank->standing == UNREAD || rank->standing == LISTENING ||
                            rank->thread->host_index != tally.culprit->host_index;
    }
    return tally;
}

static char *describe(const struct tally *tally, size_t seen)
{
    const struct grouped_thread *culprit = tally->culprit;
    size_t hosts = tally->waiting_hosts.count,
           unseen = rise(seen, (uint64_t)MAX(culprit->world_size, 0));
    struct buffer text = {0};
    buffer_printf(
        &text, "%s: %zu rank%s on %zu host%s wait%s for peers now, but rank %d on %s does not (",
        culprit->title, tally->waiters, tally->waiters > 1 ? "s" : "", hosts, hosts > 1 ? "s" : "",
        tally->waiters > 1 ? "" : "s", culprit->rank, culprit->host);
    stack_label_activity(&text, &(struct stack_group){.threads = culprit, .count = 1}, true);
    buffer_add_string(&text, "; in ");
    stack_label_own_frame(&text, culprit->stack);
    buffer_add_char(&text, ')');
    if (tally->others > 1)
        buffer_printf(&text, ", nor do%s %zu more on that host", tally->others > 2 ? "" : "es",
                      tally->others - 1);
    if (unseen)
        buffer_printf(&text, "; nothing is known of %zu rank%s", unseen, unseen > 1 ? "s" : "");
    return text.bytes;
}

void add_stacks_verdicts(const struct stack_groups *groups, string_vector *sentences)
{
    rank_vector ranks = list_ranks(groups);
    for (size_t first = 0, end = 0; first < ranks.count; first = end) {
        while (end < ranks.count && ranks.items[end].thread->job == ranks.items[first].thread->job)
            end++;
        struct tally tally = count_ranks(ranks.items + first, end - first);
        if (tally.culprit && !tally.is_unclear &&
            tally.waiting_hosts.count >
                (size_t)ints_contain(&tally.waiting_hosts, (int)tally.culprit->host_index))
            vector_push(sentences, describe(&tally, end - first));
        vector_free(&tally.waiting_hosts);
    }
    vector_free(&ranks);
}
