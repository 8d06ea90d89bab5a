#include "backends/cgroup/oom.h"

#include "backends/cgroup/runtimes/containers.h"
#include "backends/common/events.h"
#include "backends/kernel_log/columns.h"
#include "backends/process/columns.h"
#include "model/value.h"
#include "util/path.h"

struct search {
    const struct membership *membership;
    const struct cgroup *cgroup;
    const struct row *found;
    int count;
};

static void note_if_killed(void *context, const struct row *before, const struct row *now)
{
    struct search *search = context;
    if (!process_just_ended(before, now) ||
        !equals(row_string(now, PROCESS_EXIT_SIGNAL), "SIGKILL"))
        return;
    const struct member *member = membership_find(search->membership, (int)now->key.id);
    if (!member || !member->placement)
        return;
    vector_each(cgroup, &member->placement->cgroups) {
        search->found = *cgroup == search->cgroup ? now : search->found;
        search->count += *cgroup == search->cgroup;
    }
}

/*
 * The kernel counts OOM kills, but only its log says which process it killed. Without the log: if
 * exactly one process in the cgroup died of SIGKILL in this interval, that process is the victim.
 */
static const struct row *killed_process(const struct membership *membership,
                                        const struct cgroup *cgroup,
                                        const struct sample_context *ctx)
{
    struct search search = {membership, cgroup};
    table_diff(sample_earlier(ctx, &process_spec), sample_latest(ctx, &process_spec),
               note_if_killed, &search);
    return search.count == 1 ? search.found : NULL;
}

/* The row of the only new kill in this cgroup that the kernel's log names, or NULL. */
static const struct row *logged_kill(const struct cgroup *cgroup, const struct sample_context *ctx)
{
    const struct table *earlier = sample_earlier(ctx, &kernel_log_spec);
    const struct row *found = NULL;
    int count = 0;
    vector_each(row, &sample_latest(ctx, &kernel_log_spec)->rows) {
        if (!row_number(*row, LOG_NEW_COUNT) || !row_has(*row, LOG_PID) ||
            !row_has(*row, LOG_CGROUP) || table_find(earlier, (*row)->key) ||
            !path_within(row_string(*row, LOG_CGROUP), cgroup->path->bytes))
            continue;
        found = *row;
        count++;
    }
    return count == 1 ? found : NULL;
}

static void report_kills(struct cgroup *cgroup, const struct membership *membership,
                         struct sample_context *ctx, int64_t kills)
{
    /*
     * A container that the kill stopped can be removed before hwtop reads it. Then only its parent
     * has the count.
     */
    const struct cgroup *victim = cgroup;
    if (!is_container(cgroup) && cgroup->stopped_container)
        victim = cgroup->stopped_container;
    const struct cgroup *container = victim->container ? victim : enclosing_container(victim);
    const char *subject = container ? container_name(container) : victim->path->bytes;

    /* With memory.oom.group, which Kubernetes sets, the kernel may count the first victim twice. */
    int64_t least = MAX(kills - MAX(cgroup->group_kills - cgroup->seen_group_kills, 0), 1);
    const struct row *logged = least == 1 ? logged_kill(victim, ctx) : NULL;
    int pid = logged ? (int)row_number(logged, LOG_PID) : 0;
    const struct row *process =
        logged       ? table_find_id(sample_latest(ctx, &process_spec), (uint64_t)pid)
        : least == 1 ? killed_process(membership, victim, ctx)
                     : NULL;
    char victims[128] = "a process", limit[NUMBER_SIZE + 32] = "", size[NUMBER_SIZE];
    if (process)
        FORMAT(victims, "%s (%d)", row_string(process, PROCESS_TITLE), (int)process->key.id);
    else if (logged)
        FORMAT(victims, "%s (%d)", row_string(logged, LOG_NAME), pid);
    else if (least < kills)
        FORMAT(victims, "%ld to %ld processes", (long)least, (long)kills);
    else if (kills > 1)
        FORMAT(victims, "%ld processes", (long)kills);
    if (victim->effective.memory != NO_VALUE)
        FORMAT(limit, "; its limit is %s", format_bytes(size, (double)victim->effective.memory));
    sample_event(ctx,
                 (struct event){"oom_kill", SEVERITY_CRITICAL, subject, victim->path->bytes,
                                container ? subject : NULL, process, pid},
                 "the kernel killed %s%s%s for lack of memory%s", victims,
                 victim->parent ? " in " : "", victim->parent ? subject : "", limit);
}

/*
 * Each kill is reported once, for the deepest cgroup that counted it. The root cgroup has no count
 * of its own, so it uses the machine's.
 */
void report_oom_kills(const struct tree *tree, const struct membership *membership,
                      struct sample_context *ctx)
{
    for (size_t i = tree->all.count; i--;) {
        struct cgroup *cgroup = tree->all.items[i];
        int64_t total = cgroup->subtree_oom_kills;
        if (!cgroup->parent && !tree->top_is_container)
            total = (int64_t)value_or(system_value(ctx->snapshot, "oom_kills"), 0);
        if (total != NO_VALUE && cgroup->reported_oom_kills == NO_VALUE)
            cgroup->reported_oom_kills = cgroup->created_while_running ? 0 : total;
        if (total != NO_VALUE && total > cgroup->reported_oom_kills) {
            int64_t kills = total - cgroup->reported_oom_kills;
            report_kills(cgroup, membership, ctx, kills);
            for (struct cgroup *above = cgroup; above; above = above->parent)
                if (above->reported_oom_kills != NO_VALUE)
                    above->reported_oom_kills += kills;
        }
        cgroup->seen_group_kills = cgroup->group_kills;
        if (cgroup->parent && cgroup->stopped_containers)
            cgroup->parent->stopped_container =
                cgroup->parent->stopped_containers++ ? NULL : cgroup->stopped_container;
        cgroup->stopped_container = NULL;
        cgroup->stopped_containers = 0;
    }
}
