#include "backends/pmu_event.h"

#include <linux/perf_event.h>

#include "util/old_linux.h"

void pmu_event_free(struct pmu_event *event)
{
    vector_each(encoding, &event->encodings)
        vector_free(&encoding->cpus);
    vector_free(&event->encodings);
    free(event->name);
    *event = (struct pmu_event){0};
}

void group_free(event_group *group)
{
    vector_each(event, group)
        pmu_event_free(event);
    vector_free(group);
}

void groups_free(group_vector *groups)
{
    vector_each(group, groups)
        group_free(group);
    vector_free(groups);
}

bool happens_in_kernel(const struct pmu_event *event)
{
    const struct encoding *first = event->encodings.items;
    if (first->type != PERF_TYPE_SOFTWARE)
        return first->type == PERF_TYPE_TRACEPOINT;
    return first->config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES ||
           first->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS ||
           first->config[0] == PERF_COUNT_SW_CGROUP_SWITCHES;
}

bool is_countable_in_user_mode(const event_group *group)
{
    vector_each(event, group)
        if (happens_in_kernel(event) || event->excluded & NO_USER)
            return false;
    return true;
}

bool is_clock(const struct pmu_event *event)
{
    const struct encoding *first = event->encodings.items;
    return first && first->type == PERF_TYPE_SOFTWARE &&
           (first->config[0] == PERF_COUNT_SW_CPU_CLOCK ||
            first->config[0] == PERF_COUNT_SW_TASK_CLOCK);
}

bool needs_core_pmu(const struct pmu_event *event)
{
    uint32_t type = event->encodings.items->type;
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

/* Event 0 of Intel's performance cores is not real. The kernel uses its masks for fixed counters.
 */
static bool is_pseudo_event(const struct pmu_event *event, uint64_t first_mask, uint64_t last_mask)
{
    vector_each(encoding, &event->encodings) {
        uint64_t config = encoding->config[0];
        if (encoding->type == PERF_TYPE_RAW && !(config & 0xff) && config >> 8 >= first_mask &&
            config >> 8 <= last_mask)
            return true;
    }
    return false;
}

bool is_slots(const struct pmu_event *event)
{
    return is_pseudo_event(event, 0x04, 0x04);
}

bool is_top_down_metric(const struct pmu_event *event)
{
    return is_pseudo_event(event, 0x80, 0x87);
}

bool on_same_pmus(const struct pmu_event *a, const struct pmu_event *b)
{
    if (a->encodings.count != b->encodings.count)
        return false;
    for (size_t i = 0; i < a->encodings.count; i++) {
        const struct encoding *left = &a->encodings.items[i], *right = &b->encodings.items[i];
        if ((left->cpus.count || right->cpus.count) && !equals(left->pmu, right->pmu))
            return false;
    }
    return true;
}

bool apply_modifiers(struct pmu_event *event, const char *letters)
{
    static const char known[] = "ukhGH"; /* in the order of enum exclusion */
    static const unsigned families[] = {NO_USER | NO_KERNEL | NO_HYPERVISOR, NO_GUEST | NO_HOST};
    unsigned named = 0;
    if (letters[strspn(letters, known)])
        return false;
    for (; *letters; letters++)
        named |= 1U << (strchr(known, *letters) - known);
    array_each(family, families)
        if (named & *family)
            event->excluded |= *family & ~named;
    return true;
}
