#include "backends/accelerator/clients/open_nodes.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "backends/accelerator/vendor.h"
#include "backends/common/fd_scan.h"
#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "util/parse.h"

#define MAX_WAIT (15 * SECOND)
#define MAX_SAMPLES_WAITED 16
#define DEV "/dev/"
#define DRM_MAJOR 226
#define FIRST_RENDER_MINOR 128

struct scan_context {
    struct open_nodes *nodes;
    const struct sysroot *root;
    const struct fd_scan_state *scan;
};

static bool is_numbered(const char *node, const char *prefix)
{
    return starts_with(node, prefix) &&
           parse_integer(node + strlen(prefix), 0, INT_MAX, &(int64_t){0});
}

/* A node without a number is shared by all of a vendor's cards, so it identifies no card. */
static bool is_card_node(const char *node)
{
    static const char *const standard[] = {"dri/card", "dri/renderD", "accel/accel",
                                           "vfio/devices/vfio", "vfio/"};
    array_each(prefix, standard)
        if (is_numbered(node, *prefix))
            return true;
    for (size_t i = 0; i < vendor_count; i++)
        if (vendors[i]->node_prefix && is_numbered(node, vendors[i]->node_prefix))
            return true;
    return false;
}

/* If the descriptor is a card's node, writes the node's name below /dev and returns true. */
static bool identify_node(const struct sysroot *root, const struct open_fd *fd,
                          char node[NODE_SIZE])
{
    struct stat status;
    const char *name = fd->target;
    if (!starts_with(name, DEV) || !is_card_node(name + strlen(DEV)))
        return false;
    format_into(node, NODE_SIZE, "%s", name + strlen(DEV));
    /* In a container the node may have another card's name, so the device number decides. */
    if (root->real_procfs && starts_with(node, "dri/") &&
        fstatat(fd->directory, fd->name, &status, 0) == 0 && S_ISCHR(status.st_mode) &&
        major(status.st_rdev) == DRM_MAJOR)
        format_into(node, NODE_SIZE, "dri/%s%u",
                    minor(status.st_rdev) < FIRST_RENDER_MINOR ? "card" : "renderD",
                    minor(status.st_rdev));
    return true;
}

static void add_if_card_node(void *memory, const struct open_fd *fd)
{
    const struct scan_context *context = memory;
    struct open_node found = {context->scan->key, context->scan->living_thread, fd->number};
    if (!identify_node(context->root, fd, found.node))
        return;
    vector_each(known, &context->nodes->all)
        if (key_equal(known->process, found.process) && known->fd == found.fd)
            return;
    vector_push(&context->nodes->all, found);
}

static void scan_process(struct open_nodes *nodes, struct fd_scan_state *scan,
                         const struct sample_context *ctx)
{
    char path[32];
    struct scan_context context = {nodes, ctx->root, scan};
    ssize_t result = fd_scan(ctx->root->proc, FORMAT(path, "%d/fd", scan->living_thread), ALL_FDS,
                             add_if_card_node, &context);
    scan->denied = is_denial(result);
    if (is_shortage(result))
        return; /* the scan stays due, so the next sample tries again */

    int64_t interval = ctx->request->interval_ns;
    int64_t longest = MIN(MAX_SAMPLES_WAITED * interval, MAX_WAIT);
    scan->wait_ns = MIN(MAX(2 * scan->wait_ns, interval), longest);
    scan->due_ns = ctx->snapshot->time_ns + scan->wait_ns - interval / 2;
    scan->ran = false;
    scan->scanned = true;
}

static int compare_scans(const void *key, const void *scan)
{
    return key_compare(*(const struct key *)key, ((const struct fd_scan_state *)scan)->key);
}

static bool can_have_fds(const struct row *process)
{
    return process && !row_number(process, PROCESS_KERNEL_THREAD) &&
           (!process_has_ended(process) || row_number(process, PROCESS_THREADS) > 1);
}

/* Page faults count too: under --sysroot CPU time is in ticks, and a short run can add no tick. */
static bool has_run(const struct row *before, const struct row *now)
{
    return !before || !row_cell_equal(before, now, PROCESS_CPU) ||
           !row_cell_equal(before, now, PROCESS_MINOR_FAULTS);
}

static void note_process(void *context, const struct row *before, const struct row *now)
{
    struct open_nodes *nodes = context;
    struct key key = (now ? now : before)->key;
    size_t at = vector_lower_bound(&nodes->scans, &key, compare_scans);
    bool known = at < nodes->scans.count && key_equal(nodes->scans.items[at].key, key);
    if (!can_have_fds(now)) {
        if (known)
            vector_remove(&nodes->scans, at);
        return;
    }
    if (!known)
        vector_insert(&nodes->scans, at, (struct fd_scan_state){key, .ran = true});
    nodes->scans.items[at].ran |= has_run(before, now);
    nodes->scans.items[at].living_thread = process_living_thread(now);
}

/* The descriptor's number may have been reused for another card, so this updates the node too. */
static bool is_still_open(const struct sysroot *root, struct open_node *open_node)
{
    char link[48], target[48];
    FORMAT(link, "%d/fd/%d", open_node->living_thread, open_node->fd);
    return link_read(root->proc, link, target, sizeof target) > 0 &&
           identify_node(root, &(struct open_fd){open_node->fd, target, root->proc, link},
                         open_node->node);
}

static void drop_closed(struct open_nodes *nodes, const struct sysroot *root)
{
    size_t kept = 0;
    vector_each(each, &nodes->all) {
        const struct fd_scan_state *scan =
            vector_search(&nodes->scans, &each->process, compare_scans);
        if (scan)
            each->living_thread = scan->living_thread;
        if (scan && ((!scan->ran && root->own_pids) || is_still_open(root, each)))
            nodes->all.items[kept++] = *each;
    }
    nodes->all.count = kept;
}

void open_nodes_update(struct open_nodes *nodes, const struct sample_context *ctx)
{
    struct table *processes = table_ref(sample_latest(ctx, &process_spec));
    table_diff(nodes->processes, processes, note_process, nodes);
    table_unref(nodes->processes);
    nodes->processes = processes;
    drop_closed(nodes, ctx->root);

    int64_t deadline = monotonic_ns() + ctx->budget_ns;
    bool has_time = true;
    nodes->any_denied = nodes->any_unscanned = false;
    vector_each(scan, &nodes->scans) {
        if (has_time && scan->ran && scan->due_ns <= ctx->snapshot->time_ns) {
            scan_process(nodes, scan, ctx);
            has_time = monotonic_ns() < deadline;
        }
        nodes->any_denied |= scan->denied;
        nodes->any_unscanned |= !scan->scanned;
    }
}

void open_nodes_free(struct open_nodes *nodes)
{
    vector_free(&nodes->all);
    vector_free(&nodes->scans);
    table_unref(nodes->processes);
}
