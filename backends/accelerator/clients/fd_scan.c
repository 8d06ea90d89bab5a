#include "backends/accelerator/clients/fd_scan.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "util/parse.h"

#define LONGEST_WAIT (15 * SECOND)
#define MOST_SAMPLES_WAITED 16
#define DRM_MAJOR 226
#define FIRST_RENDER_MINOR 128

struct search {
    struct descriptors *descriptors;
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

static void look_at(void *context, const char *name, unsigned char type)
{
    const struct search *search = context;
    struct descriptor found = {search->process};
    int64_t fd;
    if (!read_node(search->root, search->folder, name, found.node) ||
        !parse_integer(name, 0, INT_MAX, &fd))
        return;
    found.fd = (int)fd;
    vector_each(known, &search->descriptors->all)
        if (key_equal(known->process, found.process) && known->fd == found.fd)
            return;
    vector_push(&search->descriptors->all, found);
}

static void search_process(struct descriptors *descriptors, struct suspect *suspect,
                           const struct sample_context *ctx)
{
    char path[32], target[8];
    struct search search = {
        descriptors, ctx->root, suspect->key,
        directory_open(ctx->root->proc, FORMAT(path, "%d/fd", (int)suspect->key.id))};
    /* Root may list any process's descriptors, even where it may not read them. */
    suspect->denied =
        is_denial(search.folder) ||
        (search.folder >= 0 && is_denial(link_read(search.folder, "0", target, sizeof target)));
    int result = search.folder;
    if (search.folder >= 0 && !suspect->denied)
        result = directory_visit(search.folder, ".", look_at, &search);
    file_close(&search.folder);
    if (is_shortage(result))
        return; /* it stays due */

    int64_t interval = ctx->request->interval_ns;
    int64_t longest = MIN(MOST_SAMPLES_WAITED * interval, LONGEST_WAIT);
    suspect->wait_ns = MIN(MAX(2 * suspect->wait_ns, interval), longest);
    suspect->due_ns = ctx->snapshot->time_ns + suspect->wait_ns - interval / 2;
    suspect->ran = false;
    suspect->searched = true;
}

static int compare_suspects(const void *key, const void *suspect)
{
    return key_compare(*(const struct key *)key, ((const struct suspect *)suspect)->key);
}

static bool can_hold(const struct row *process)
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
    struct descriptors *descriptors = context;
    struct key key = (now ? now : before)->key;
    size_t at = vector_lower_bound(&descriptors->suspects, &key, compare_suspects);
    bool known =
        at < descriptors->suspects.count && key_equal(descriptors->suspects.items[at].key, key);
    if (known && !can_hold(now))
        vector_remove(&descriptors->suspects, at);
    else if (known)
        descriptors->suspects.items[at].ran |= has_run(before, now);
    else if (can_hold(now))
        vector_insert(&descriptors->suspects, at, (struct suspect){key, .ran = true});
}

static void drop_closed(struct descriptors *descriptors, const struct sysroot *root)
{
    size_t kept = 0;
    vector_each(each, &descriptors->all) {
        char link[48];
        const struct suspect *suspect =
            vector_search(&descriptors->suspects, &each->process, compare_suspects);
        if (suspect &&
            ((!suspect->ran && root->own_pids) ||
             read_node(root, root->proc, FORMAT(link, "%d/fd/%d", (int)each->process.id, each->fd),
                       each->node)))
            descriptors->all.items[kept++] = *each;
    }
    descriptors->all.count = kept;
}

void descriptors_update(struct descriptors *descriptors, const struct sample_context *ctx)
{
    struct table *processes = table_ref(sample_latest(ctx, &process_spec));
    table_diff(descriptors->processes, processes, note_process, descriptors);
    table_unref(descriptors->processes);
    descriptors->processes = processes;
    drop_closed(descriptors, ctx->root);

    int64_t deadline = monotonic_ns() + ctx->budget_ns;
    bool has_time = true;
    descriptors->any_denied = descriptors->any_unsearched = false;
    vector_each(suspect, &descriptors->suspects) {
        if (has_time && suspect->ran && suspect->due_ns <= ctx->snapshot->time_ns) {
            search_process(descriptors, suspect, ctx);
            has_time = monotonic_ns() < deadline;
        }
        descriptors->any_denied |= suspect->denied;
        descriptors->any_unsearched |= !suspect->searched;
    }
}

void descriptors_free(struct descriptors *descriptors)
{
    vector_free(&descriptors->all);
    vector_free(&descriptors->suspects);
    table_unref(descriptors->processes);
}
