/*
 * When a parent reaps a child, the kernel hands it all that the child ever used. Only the part
 * that no row has shown is news: the whole of a child that lived between two samples, but just
 * the last moments of one that ran for an hour. So each process that disappears leaves a credit
 * with whoever may have reaped it, and a parent shows its gains less its credit.
 */
#include "backends/process/collector.h"

/* A child can vanish just after its parent was read, so that the gain comes a pass later. */
#define CREDIT_LIFE_IN_PASSES 2
#define MOST_ANCESTORS 4096

static const int exited_columns[USAGE_KINDS] = {
    [USAGE_CPU_NS] = PROCESS_EXITED_CPU,
    [USAGE_READ] = PROCESS_EXITED_READ,
    [USAGE_WRITTEN] = PROCESS_EXITED_WRITE,
};

static struct process *find_living(const struct collector *collector, int pid)
{
    struct process *process = find_process(collector, pid);
    return process && process->row ? process : NULL;
}

/* Cancels as much of `gained` as `credit` covers, and uses that much of the credit up. */
static void offset(struct usage *gained, struct usage *credit)
{
    for (int kind = 0; kind < USAGE_KINDS; kind++) {
        uint64_t covered = MIN(gained->of[kind], credit->of[kind]);
        gained->of[kind] -= covered;
        credit->of[kind] -= covered;
    }
}

/* A parent's two totals move in whole ticks, so that much of a child's time can come much later. */
static void expire_credit(const struct collector *collector, struct books *books)
{
    uint64_t rounding = 2 * (uint64_t)collector->ctx->root->tick_ns;
    if (collector->sample_number - books->credited_in >= CREDIT_LIFE_IN_PASSES)
        books->credit =
            (struct usage){.of[USAGE_CPU_NS] = MIN(books->credit.of[USAGE_CPU_NS], rounding)};
}

static void give_credit(const struct collector *collector, struct books *books, struct usage usage)
{
    expire_credit(collector, books);
    books->credited_in = collector->sample_number;
    for (int kind = 0; kind < USAGE_KINDS; kind++)
        books->credit.of[kind] += usage.of[kind];
}

/*
 * If its parent went too, either that reaped it or some ancestor adopted it: init, or a subreaper.
 */
static void credit_ancestors(const struct collector *collector, const struct departure *departure)
{
    struct usage credit = departure->seen;
    struct process *nearest = NULL;
    bool orphaned = false;
    int pid = departure->ppid;
    for (int steps = 0; pid > 0 && steps < MOST_ANCESTORS; steps++) {
        const struct departure *gone = vector_search(&collector->departures, &pid, compare_ints);
        struct process *ancestor = gone ? NULL : find_living(collector, pid);
        if (!gone && !ancestor)
            break;
        orphaned |= gone || ancestor->flags & ZOMBIE;
        pid = gone ? gone->ppid : ancestor->ppid;
        if (!ancestor)
            continue;
        nearest = nearest ? nearest : ancestor;
        offset(&ancestor->books->gained, &credit);
        if (!orphaned)
            break;
    }
    if (nearest)
        give_credit(collector, nearest->books, credit);
}

/*
 * Whether a parent's gain is large enough to be this child's, and the child large enough to matter.
 */
static bool could_explain(const struct books *parent, const struct books *child, uint64_t tick_ns)
{
    for (int kind = 0; kind < USAGE_KINDS; kind++) {
        uint64_t slack = kind == USAGE_CPU_NS ? 2 * tick_ns : 0, used = child->seen.of[kind];
        if (used > slack && parent->gained.of[kind] + slack >= used)
            return true;
    }
    return false;
}

/* A child can also be reaped after we saw it alive and before we read its parent. */
static void credit_last_moment_exits(const struct collector *collector)
{
    const struct sysroot *root = collector->ctx->root;
    struct process *parent = NULL;
    vector_each(child, &collector->processes) {
        if (!parent || parent->pid != child->ppid)
            parent = find_living(collector, child->ppid);
        if (!parent || !(parent->flags & GAINED) || !child->row || child->flags & CREDITED ||
            !could_explain(parent->books, child->books, (uint64_t)root->tick_ns))
            continue;
        if (collector->use_clocks ? process_clock_ns(child->pid) >= 0
                                  : process_is(root->proc, child->pid, child->row->key.generation))
            continue;
        give_credit(collector, parent->books, child->books->seen);
        child->flags |= CREDITED;
    }
}

static bool gained_noticeably(const struct collector *collector, const struct process *process)
{
    const struct usage *gained = &process->books->gained;
    return gained->of[USAGE_CPU_NS] > (uint64_t)collector->ctx->root->tick_ns ||
           gained->of[USAGE_READ] || gained->of[USAGE_WRITTEN];
}

void settle_reaped_children(struct collector *collector)
{
    vector_sort(&collector->departures, compare_ints);
    vector_each(departure, &collector->departures)
        credit_ancestors(collector, departure);
    collector->departures.count = 0;

    bool unexplained = false;
    vector_each(process, &collector->processes)
        unexplained |= process->flags & GAINED && gained_noticeably(collector, process);
    if (unexplained)
        credit_last_moment_exits(collector);

    vector_each(process, &collector->processes) {
        if (!(process->flags & GAINED))
            continue;
        struct books *books = process->books;
        expire_credit(collector, books);
        offset(&books->gained, &books->credit);
        for (int kind = 0; kind < USAGE_KINDS; kind++)
            if (books->gained.of[kind])
                row_add(row_edit(&process->row), exited_columns[kind], books->gained.of[kind]);
        books->gained = (struct usage){0};
    }
}
