#include "backends/pmu/resctrl.h"

#include <limits.h>

#include "backends/pmu/tables.h"
#include "util/clock.h"

#define MOUNT "sys/fs/resctrl"

/* In the order of their columns. */
static const char *const files[RESCTRL_FILES] = {"llc_occupancy", "mbm_total_bytes",
                                                 "mbm_local_bytes"};

struct l3_domain {
    int id, socket;
};

/*
 * The state of the background read. resctrl is read on its own thread, because each file takes
 * resctrl's lock and interrupts another CPU.
 */
struct resctrl_reader {
    struct sysroot root;
    VECTOR(struct l3_domain) domains;
    VECTOR(struct l3_totals) totals;
    uint64_t groups;
    int64_t read_ns;
};

/* A domain is one level 3 cache, named by its id. An AMD socket has many of them. */
static void find_domains(struct resctrl_reader *reader, const struct sysroot *root,
                         const cpu_vector *cpus)
{
    vector_each(online, cpus) {
        char path[96];
        int64_t id;
        FORMAT(path, "sys/devices/system/cpu/cpu%d/cache/index3/id", online->cpu);
        if (file_read_integer(root->fd, path, &id) < 0)
            continue;
        struct l3_domain domain = {(int)id, online->socket};
        size_t at = vector_lower_bound(&reader->domains, &domain, compare_ints);
        if (!vector_search(&reader->domains, &domain, compare_ints))
            vector_insert(&reader->domains, at, domain);
    }
}

static struct l3_totals *totals_of(struct resctrl_reader *reader, int socket)
{
    size_t at = vector_lower_bound(&reader->totals, &socket, compare_ints);
    if (!vector_search(&reader->totals, &socket, compare_ints))
        vector_insert(&reader->totals, at, (struct l3_totals){socket, .known = {true, true, true}});
    return &reader->totals.items[at];
}

/* A file may hold "Unavailable" or "Error" instead of a number. */
static void add_group(struct resctrl_reader *reader, const struct sysroot *root, const char *group)
{
    vector_each(domain, &reader->domains) {
        struct l3_totals *totals = totals_of(reader, domain->socket);
        for (int i = 0; i < RESCTRL_FILES; i++) {
            char path[PATH_MAX];
            int64_t bytes = 0;
            FORMAT(path, MOUNT "/%s/mon_data/mon_L3_%02d/%s", group, domain->id, files[i]);
            totals->known[i] &= file_read_integer(root->fd, path, &bytes) == 0;
            totals->bytes[i] += (uint64_t)bytes;
        }
    }
}

/*
 * A control group's figures include its monitoring groups. The top group's figures do not include
 * the other control groups, so all control groups are summed.
 */
static void read_groups(void *work)
{
    struct resctrl_reader *reader = work;
    const struct sysroot *root = &reader->root;
    string_vector names = {0};
    reader->totals.count = 0;
    reader->groups = 0;
    if (directory_names(root->fd, MOUNT, &names) == 0)
        add_group(reader, root, ".");
    else
        strings_free(&names);
    vector_each(name, &names) {
        char path[PATH_MAX];
        if (!file_exists(root->fd, FORMAT(path, MOUNT "/%s/mon_data", *name)))
            continue;
        add_group(reader, root, *name);
        reader->groups += hash_string(*name);
    }
    strings_free(&names);
    reader->read_ns = monotonic_ns();
}

static void take_groups(void *context, void *work)
{
    struct resctrl *resctrl = context;
    const struct resctrl_reader *reader = work;
    vector_swap(&resctrl->now, &resctrl->before);
    vector_copy(&resctrl->now, &reader->totals);
    if (reader->groups != resctrl->groups)
        resctrl->before.count = 0;
    resctrl->groups = reader->groups;
    resctrl->span_ns = reader->read_ns - resctrl->read_ns;
    resctrl->read_ns = reader->read_ns;
    resctrl->reason.code = REASON_NONE;
}

static void release_reader(void *work)
{
    struct resctrl_reader *reader = work;
    vector_free(&reader->domains);
    vector_free(&reader->totals);
    sysroot_close(&reader->root);
    free(reader);
}

/* The kernel makes the mount point only on a CPU that has resctrl. Mounting it adds info/. */
static void explain_unavailable(const struct sysroot *root, struct reason *reason)
{
    if (!file_exists(root->fd, MOUNT)) {
        if (root->kernel.rhel >= 7 ||
            !explain_old_kernel(&root->kernel, LINUX(4, 14), "monitoring with resctrl", reason))
            reason_set(reason, REASON_UNSUPPORTED, "this CPU or kernel has no resctrl");
    } else if (file_exists(root->fd, MOUNT "/info")) {
        reason_set(reason, REASON_UNSUPPORTED, "resctrl cannot monitor the cache of this CPU");
    } else {
        reason_set(reason, REASON_DISABLED, "resctrl is not mounted on /" MOUNT);
        reason_set_fix(reason, "sudo mount -t resctrl resctrl /" MOUNT);
    }
}

void resctrl_read(struct resctrl *resctrl, const struct sample_context *ctx, const cpu_vector *cpus)
{
    static const struct background_ops ops = {read_groups, take_groups, release_reader};
    if (!file_exists(ctx->root->fd, MOUNT "/mon_data")) {
        resctrl_free(resctrl);
        explain_unavailable(ctx->root, &resctrl->reason);
        return;
    }
    if (!resctrl->background) {
        struct resctrl_reader *reader = xcalloc(1, sizeof *reader);
        reader->root = sysroot_copy(ctx->root);
        if (reader->root.proc < 0) { /* out of descriptors; the next sample tries again */
            release_reader(reader);
            reason_set(&resctrl->reason, REASON_LIMIT,
                       "hwtop has no file descriptor left to read resctrl");
            return;
        }
        find_domains(reader, ctx->root, cpus);
        resctrl->background = background_new(&ops, reader);
        reason_set(&resctrl->reason, REASON_PENDING, "still being read: resctrl is slow to answer");
    }
    if (!background_read(resctrl->background, sample_wait_ns(ctx), resctrl) &&
        background_running_ns(resctrl->background) > BACKGROUND_OVERDUE)
        reason_set(&resctrl->reason, REASON_TIMED_OUT, "resctrl does not answer");
}

void resctrl_fill(const struct resctrl *resctrl, int socket, struct table *table, struct row *row)
{
    const struct l3_totals *now = vector_search(&resctrl->now, &socket, compare_ints);
    const struct l3_totals *before = vector_search(&resctrl->before, &socket, compare_ints);
    for (int i = 0; i < RESCTRL_FILES; i++) {
        int column = SOCKET_L3_USED + i;
        if (resctrl->reason.code != REASON_NONE)
            table_set_reason(table, column, column, &resctrl->reason);
        else if (!now || !now->known[i])
            table_set_missing(table, column, REASON_UNREADABLE,
                              "resctrl gives no %s for some group or cache", files[i]);
        else if (column == SOCKET_L3_USED)
            row_set_counter(row, column, now->bytes[i]);
        else if (before && before->known[i] && now->bytes[i] >= before->bytes[i])
            row_set(row, column,
                    (int64_t)((double)(now->bytes[i] - before->bytes[i]) /
                              to_seconds(resctrl->span_ns)));
        else
            table_set_missing(table, column, REASON_PENDING,
                              "there is no earlier reading of the same resctrl groups");
    }
}

void resctrl_free(struct resctrl *resctrl)
{
    background_free(resctrl->background);
    vector_free(&resctrl->now);
    vector_free(&resctrl->before);
    *resctrl = (struct resctrl){0};
}
