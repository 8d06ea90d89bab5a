#include "backends/accelerator/clients/open_nodes.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "util/parse.h"

#define MAX_WAIT (15 * SECOND)
#define MAX_SAMPLES_WAITED 16
#define DRM_MAJOR 226
#define FIRST_RENDER_MINOR 128

struct scan_context {
    struct open_nodes *nodes;
    const struct sysroot *root;
    struct key process;
    int folder;
};

/* Not the nodes that all of a vendor's cards share, such as nvidiactl, kfd or mxcd. */
static bool is_own_node(const char *node)
{
    static const char *const stems[] = {"dri/card", "dri/renderD", "accel/accel",       "nvidia",
                                        "davinci",  "hl",          "vfio/devices/vfio", "vfio/"};
    array_each(stem, stems)
        if (starts_with(node, *stem) &&
            parse_integer(node + strlen(*stem), 0, INT_MAX, &(int64_t){0}))
            return true;
    return false;
}

static bool read_node(const struct sysroot *root, int folder, const char *link, char node[32])
{
    char target[48];
    struct stat status;
    if (link_read(folder, link, target, sizeof target) <= 0 || !starts_with(target, "/dev/") ||
        !is_own_node(target + strlen("/dev/")))
        return false;
    format_into(node, 32, "%s", target + strlen("/dev/"));
    /* A container may have been given the node under another card's name. */
    if (root->real_procfs && starts_with(node, "dri/") && fstatat(folder, link, &status, 0) == 0 &&
        S_ISCHR(status.st_mode) && major(status.st_rdev) == DRM_MAJOR)
        format_into(node, 32, "dri/%s%u",
                    minor(status.st_rdev) < FIRST_RENDER_MINOR ? "card" : "renderD",
                    minor(status.st_rdev));
    return true;
}

static void note_fd(void *context, const char *name, unsigned char type)
{
    const struct scan_context *scan_context = context;
    struct open_node found = {scan_context->process};
    int64_t fd;
    if (!read_node(scan_context->root, scan_context->folder, name, found.node) ||
        !parse_integer(name, 0, INT_MAX, &fd))
        return;
    found.fd = (int)fd;
    vector_each(known, &scan_context->nodes->all)
        if (key_equal(known->process, found.process) && known->fd == found.fd)
            return;
    vector_push(&scan_context->nodes->all, found);
}

static void scan_process(struct open_nodes *nodes, struct fd_scan_state *scan,
                         const struct sample_context *ctx)
{
    char path[32], target[8];
    struct scan_context scan_context = {
        nodes, ctx->root, scan->key,
        directory_open(ctx->root->proc, FORMAT(path, "%d/fd", (int)scan->key.id))};
    /* Root may list any process's descriptors, even where it may not read them. */
    scan->denied = is_denial(scan_context.folder) ||
                   (scan_context.folder >= 0 &&
                    is_denial(link_read(scan_context.folder, "0", target, sizeof target)));
    int result = scan_context.folder;
    if (scan_context.folder >= 0 && !scan->denied)
        result = directory_visit(scan_context.folder, ".", note_fd, &scan_context);
    file_close(&scan_context.folder);
    if (is_shortage(result))
        return; /* it stays due */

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

/* Under --sysroot, CPU time comes in ticks, which a short run may miss. */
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
    if (known && !can_have_fds(now))
        vector_remove(&nodes->scans, at);
    else if (known)
        nodes->scans.items[at].ran |= has_run(before, now);
    else if (can_have_fds(now))
        vector_insert(&nodes->scans, at, (struct fd_scan_state){key, .ran = true});
}

static void drop_closed(struct open_nodes *nodes, const struct sysroot *root)
{
    size_t kept = 0;
    vector_each(each, &nodes->all) {
        char link[48];
        const struct fd_scan_state *scan =
            vector_search(&nodes->scans, &each->process, compare_scans);
        if (scan &&
            ((!scan->ran && root->own_pids) ||
             read_node(root, root->proc, FORMAT(link, "%d/fd/%d", (int)each->process.id, each->fd),
                       each->node)))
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
