#include "backends/pmu/resctrl.h"

#include <limits.h>

#include "backends/pmu/tables.h"
#include "util/clock.h"

#define MOUNT "sys/fs/resctrl"

/* In the order of their columns. */
static const char *const files[RESCTRL_FILES] = {"llc_occupancy", "mbm_total_bytes",
                                                 "mbm_local_bytes"};

/* A domain is one cache, named by its id. An AMD socket has many. */
static void find_domains(struct resctrl *resctrl, const struct root *root, const cpu_vector *cpus)
{
    vector_each(place, cpus) {
        char path[96];
        int64_t id;
        FORMAT(path, "sys/devices/system/cpu/cpu%d/cache/index3/id", place->cpu);
        if (!file_read_number(root->fd, path, &id))
            continue;
        struct l3_domain domain = {(int)id, place->socket};
        size_t at = vector_lower_bound(&resctrl->domains, &domain, compare_ints);
        if (!vector_search(&resctrl->domains, &domain, compare_ints))
            vector_insert(&resctrl->domains, at, domain);
    }
}

static struct l3_totals *totals_of(struct resctrl *resctrl, int socket)
{
    size_t at = vector_lower_bound(&resctrl->now, &socket, compare_ints);
    if (!vector_search(&resctrl->now, &socket, compare_ints))
        vector_insert(&resctrl->now, at, (struct l3_totals){socket, .known = {true, true, true}});
    return &resctrl->now.items[at];
}

/* A file may also say "Unavailable" or "Error". */
static void add_group(struct resctrl *resctrl, const struct root *root, const char *group)
{
    vector_each(domain, &resctrl->domains) {
        struct l3_totals *totals = totals_of(resctrl, domain->socket);
        for (int i = 0; i < RESCTRL_FILES; i++) {
            char path[PATH_MAX];
            int64_t bytes = 0;
            FORMAT(path, MOUNT "/%s/mon_data/mon_L3_%02d/%s", group, domain->id, files[i]);
            totals->known[i] &= file_read_number(root->fd, path, &bytes);
            totals->bytes[i] += (uint64_t)bytes;
        }
    }
}

/* A control group's figures include its monitoring groups, but the top's leave other groups out. */
void resctrl_read(struct resctrl *resctrl, const struct root *root, const cpu_vector *cpus)
{
    vector_swap(&resctrl->now, &resctrl->before);
    resctrl->now.count = 0;
    resctrl->mounted = file_exists(root->fd, MOUNT "/mon_data");
    if (!resctrl->mounted)
        return;
    if (!resctrl->domains.count)
        find_domains(resctrl, root, cpus);

    string_vector names = {0};
    uint64_t groups = 0;
    directory_names(root->fd, MOUNT, &names);
    add_group(resctrl, root, ".");
    vector_each(name, &names) {
        char path[PATH_MAX];
        if (!file_exists(root->fd, FORMAT(path, MOUNT "/%s/mon_data", *name)))
            continue;
        add_group(resctrl, root, *name);
        groups += hash_string(*name);
    }
    strings_free(&names);

    if (groups != resctrl->groups)
        resctrl->before.count = 0;
    int64_t now = monotonic_ns();
    resctrl->groups = groups;
    resctrl->span_ns = now - resctrl->read_ns;
    resctrl->read_ns = now;
}

void resctrl_fill(const struct resctrl *resctrl, int socket, struct table *table, struct row *row)
{
    const struct l3_totals *now = vector_search(&resctrl->now, &socket, compare_ints);
    const struct l3_totals *before = vector_search(&resctrl->before, &socket, compare_ints);
    for (int i = 0; resctrl->mounted && i < RESCTRL_FILES; i++) {
        int column = SOCKET_L3_USED + i;
        if (!now || !now->known[i])
            table_excuse(table, column, "resctrl gives no %s for some group or cache", files[i]);
        else if (column == SOCKET_L3_USED)
            row_set_counter(row, column, now->bytes[i]);
        else if (before && before->known[i] && now->bytes[i] >= before->bytes[i])
            row_set(row, column,
                    (int64_t)((double)(now->bytes[i] - before->bytes[i]) /
                              to_seconds(resctrl->span_ns)));
        else
            table_excuse(table, column, "no earlier reading of the same resctrl groups");
    }
}

void resctrl_free(struct resctrl *resctrl)
{
    vector_free(&resctrl->domains);
    vector_free(&resctrl->now);
    vector_free(&resctrl->before);
    *resctrl = (struct resctrl){0};
}
