/*
 * The exited-children columns. When a parent reaps a child, the kernel adds all of the child's
 * usage to the parent. hwtop shows only the part that no row has shown yet. That is all the usage
 * of a child that lived between two samples, but only the last moments of a child that ran for an
 * hour.
 *
 * So when a process disappears, the usage that its rows showed is added to `already_reported` of
 * the process that may have reaped it. A parent shows `reaped_usage` minus `already_reported`.
 */
#include "backends/process/collector.h"

/* If a child is reaped just after its parent was read, its usage arrives one sample later. */
#define REPORTED_USAGE_SAMPLES 2
/* An exit record comes before the child can be reaped. At a short interval that is many samples. */
#define REPORTED_USAGE_TIME (200 * MILLISECOND)
#define MAX_ANCESTORS 4096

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

/* Subtracts the smaller of the two amounts from both. */
static void cancel_reported(struct usage *reaped_usage, struct usage *already_reported)
{
    for (int kind = 0; kind < USAGE_KINDS; kind++) {
        uint64_t covered = MIN(reaped_usage->of[kind], already_reported->of[kind]);
        reaped_usage->of[kind] -= covered;
        already_reported->of[kind] -= covered;
    }
}

/* cutime and cstime move in whole ticks, so up to two ticks can arrive much later. */
static void expire_reported_usage(const struct collector *collector,
                                  struct reaped_children *children)
{
    uint64_t rounding = 2 * (uint64_t)collector->ctx->root->tick_ns;
    int64_t samples =
        MAX(REPORTED_USAGE_SAMPLES,
            REPORTED_USAGE_TIME / MAX(collector->ctx->request->interval_ns, SHORTEST_INTERVAL));
    if (collector->sample_number - children->reported_sample >= samples)
        children->already_reported = (struct usage){
            .of[USAGE_CPU_NS] = MIN(children->already_reported.of[USAGE_CPU_NS], rounding)};
}

static void add_reported_usage(const struct collector *collector, struct reaped_children *children,
                               struct usage usage)
{
    expire_reported_usage(collector, children);
    children->reported_sample = collector->sample_number;
    for (int kind = 0; kind < USAGE_KINDS; kind++)
        children->already_reported.of[kind] += usage.of[kind];
}

/*
 * What the rows of a process and of its children have shown. If it exited before it was read
 * again, `last_usage` lacks its last children, but their usage still reaches its reaper.
 */
static struct usage shown_with_children(const struct collector *collector,
                                        const struct exited_process *exited)
{
    struct usage shown = exited->last_usage;
    struct reaped_children children = exited->children;
    expire_reported_usage(collector, &children);
    cancel_reported(&children.reaped_usage, &children.already_reported);
    for (int kind = 0; kind < USAGE_KINDS; kind++)
        shown.of[kind] += children.already_reported.of[kind];
    return shown;
}

/*
 * If the parent has also exited, we do not know who reaped the process: the parent, or an
 * ancestor that adopted it (init or a subreaper). So each living ancestor is tried in turn.
 */
static void report_to_ancestors(const struct collector *collector,
                                const struct exited_process *exited)
{
    struct usage already_reported = shown_with_children(collector, exited);
    struct process *nearest = NULL;
    bool orphaned = false;
    int pid = exited->ppid;
    for (int steps = 0; pid > 0 && steps < MAX_ANCESTORS; steps++) {
        const struct exited_process *gone =
            vector_search(&collector->exited_processes, &pid, compare_ints);
        struct process *ancestor = gone ? NULL : find_living(collector, pid);
        if (!gone && !ancestor)
            break;
        orphaned |= gone || ancestor->flags & ZOMBIE;
        pid = gone ? gone->ppid : ancestor->ppid;
        if (!ancestor)
            continue;
        nearest = nearest ? nearest : ancestor;
        cancel_reported(&children_of(ancestor->state)->reaped_usage, &already_reported);
        if (!orphaned)
            break;
    }
    if (nearest)
        add_reported_usage(collector, children_of(nearest->state), already_reported);
}

/*
 * Whether the child's usage is large enough to matter, and fits in what the parent has reaped.
 */
static bool may_have_reaped(const struct reaped_children *parent, const struct process_state *child,
                            uint64_t tick_ns)
{
    for (int kind = 0; kind < USAGE_KINDS; kind++) {
        uint64_t slack = kind == USAGE_CPU_NS ? 2 * tick_ns : 0, used = child->last_usage.of[kind];
        if (used > slack && parent->reaped_usage.of[kind] + slack >= used)
            return true;
    }
    return false;
}

/* Finds children that were reaped after we read them, but before we read their parent. */
static void report_late_exits(const struct collector *collector)
{
    const struct sysroot *root = collector->ctx->root;
    struct process *parent = NULL;
    vector_each(child, &collector->processes) {
        if (!parent || parent->pid != child->ppid)
            parent = find_living(collector, child->ppid);
        if (!parent || !(parent->flags & HAS_REAPED_USAGE) || !child->row ||
            child->flags & REPORTED_TO_PARENT ||
            !may_have_reaped(children_of(parent->state), child->state, (uint64_t)root->tick_ns))
            continue;
        if (collector->use_clocks ? process_clock_ns(child->pid) >= 0
                                  : process_is(root->proc, child->pid, child->row->key.generation))
            continue;
        add_reported_usage(collector, children_of(parent->state), child->state->last_usage);
        child->flags |= REPORTED_TO_PARENT;
    }
}

static bool has_significant_reaped_usage(const struct collector *collector,
                                         const struct process *process)
{
    const struct usage *reaped_usage = &children_of(process->state)->reaped_usage;
    return reaped_usage->of[USAGE_CPU_NS] > (uint64_t)collector->ctx->root->tick_ns ||
           reaped_usage->of[USAGE_READ] || reaped_usage->of[USAGE_WRITTEN];
}

void account_reaped_children(struct collector *collector)
{
    vector_sort(&collector->exited_processes, compare_ints);
    vector_each(exited, &collector->exited_processes)
        report_to_ancestors(collector, exited);
    collector->exited_processes.count = 0;

    bool unexplained = false;
    vector_each(process, &collector->processes)
        unexplained |=
            process->flags & HAS_REAPED_USAGE && has_significant_reaped_usage(collector, process);
    if (unexplained)
        report_late_exits(collector);

    vector_each(process, &collector->processes) {
        if (!(process->flags & HAS_REAPED_USAGE))
            continue;
        struct reaped_children *children = children_of(process->state);
        expire_reported_usage(collector, children);
        cancel_reported(&children->reaped_usage, &children->already_reported);
        for (int kind = 0; kind < USAGE_KINDS; kind++)
            if (children->reaped_usage.of[kind])
                row_add(row_edit(&process->row), exited_columns[kind],
                        children->reaped_usage.of[kind]);
        children->reaped_usage = (struct usage){0};
    }
}
