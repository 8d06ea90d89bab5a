#include "backends/cgroup/oom.h"

#include "backends/cgroup/containers.h"
#include "backends/system/events.h"
#include "model/value.h"

static void report_kills(struct cgroup *cgroup, struct pass *pass, int64_t kills)
{
    /*
     * A container that dies of it can be gone before we read it; then only its parent has the
     * count.
     */
    const struct cgroup *victim = cgroup;
    if (!is_container(cgroup) && cgroup->lost_container)
        victim = cgroup->lost_container;
    const struct cgroup *container = victim->container ? victim : enclosing_container(victim);
    const char *subject = container ? container_name(container) : victim->path->bytes;

    char count[32], limit[NUMBER_SIZE + 32] = "", size[NUMBER_SIZE];
    if (victim->effective.memory != NO_VALUE)
        FORMAT(limit, "; its limit is %s", format_bytes(size, (double)victim->effective.memory));
    pass_event(pass,
               (struct event){"oom_kill", SEVERITY_CRITICAL, subject, victim->path->bytes,
                              container ? subject : NULL},
               "the kernel killed %s%s%s for lack of memory%s",
               kills == 1 ? "a process" : FORMAT(count, "%ld processes", (long)kills),
               victim->parent ? " in " : "", victim->parent ? subject : "", limit);
}

/*
 * Each kill is reported once, by the deepest cgroup that counted it. The top has the machine's
 * count.
 */
void report_oom_kills(const struct tree *tree, struct pass *pass)
{
    for (size_t i = tree->all.count; i--;) {
        struct cgroup *cgroup = tree->all.items[i];
        int64_t total = cgroup->subtree_oom_kills;
        if (!cgroup->parent && !tree->confined)
            total = (int64_t)value_or(system_value(pass->snapshot, "oom_kills"), 0);
        if (total != NO_VALUE && cgroup->reported_oom_kills == NO_VALUE)
            cgroup->reported_oom_kills = cgroup->is_newborn ? 0 : total;
        if (total != NO_VALUE && total > cgroup->reported_oom_kills) {
            int64_t kills = total - cgroup->reported_oom_kills;
            report_kills(cgroup, pass, kills);
            for (struct cgroup *above = cgroup; above; above = above->parent)
                if (above->reported_oom_kills != NO_VALUE)
                    above->reported_oom_kills += kills;
        }
        if (cgroup->parent && cgroup->lost_containers)
            cgroup->parent->lost_container =
                cgroup->parent->lost_containers++ ? NULL : cgroup->lost_container;
        cgroup->lost_container = NULL;
        cgroup->lost_containers = 0;
    }
}
