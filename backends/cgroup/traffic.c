#include "backends/cgroup/traffic.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "backends/cgroup/runtimes/containers.h"
#include "backends/network/columns.h"
#include "backends/process/columns.h"

static const struct reason links_are_late = {REASON_TIMED_OUT,
                                             "the kernel is slow to describe a container's links"};
static const struct reason tcp_not_requested = {
    REASON_NOT_REQUESTED, "traffic on the host's network is collected only while it is shown"};

/*
 * Identifies a process's network namespace; 0 if unknown. Only the owner may read ns/net, but the
 * inode of net/dev also differs between namespaces, and any user can read it.
 */
static uint64_t network_of(const struct sysroot *root, const char *process)
{
    char path[48];
    struct stat status;
    return fstatat(root->proc, FORMAT(path, "%s/net/dev", process), &status, 0) == 0 ? status.st_ino
                                                                                     : 0;
}

/*
 * Gives the names of the links that count towards a namespace's total, each followed by a NUL. It
 * is a timed call, because a netlink dump waits for the kernel's rtnl lock.
 */
static int fetch_counted_links(const char *path, struct buffer *names)
{
    link_vector links = {0};
    int namespace = file_open(AT_FDCWD, path);
    if (namespace < 0)
        return namespace;
    struct nl_sock *route;
    int result = netlink_open(NETLINK_ROUTE, namespace, &route);
    if (result == 0)
        result = links_dump(route, &links);
    links_choose_total(&links, true);
    vector_each(link, &links)
        if (link->in_total)
            buffer_add(names, link->name, strlen(link->name) + 1);
    links_free(&links);
    netlink_close(&route);
    file_close(&namespace);
    return result;
}

/*
 * Sets `in_total` from netlink, and returns false if that must be tried again. If hwtop may not
 * enter the namespace, each link keeps the `in_total` that was guessed from its name.
 */
static bool find_counted_links(link_vector *links, const struct sample_context *ctx,
                               const char *process)
{
    char path[PATH_MAX];
    struct buffer names = {0};
    FORMAT(path, "%s/proc/%s/ns/net", ctx->root->prefix, process);
    int result = timed_call_run(ctx->timed_calls, fetch_counted_links, path, &names);
    for (size_t i = 0; result == 0 && i < links->count; i++) {
        struct link *link = &links->items[i];
        link->in_total = false;
        for (size_t at = 0; at < names.length; at += strlen(names.bytes + at) + 1)
            link->in_total |= equals(names.bytes + at, link->name);
    }
    buffer_free(&names);
    bool dump_failed =
        result == -EAGAIN || result == -EIO || result == -ENOBUFS || result == -EBUSY;
    return result != CALL_TIMED_OUT && !is_shortage(result) && !dump_failed;
}

/*
 * Copies `in_total` from the earlier links. Returns false, and changes nothing, if the links
 * differ.
 */
static bool reuse_counted_links(link_vector *links, const link_vector *earlier)
{
    if (links->count != earlier->count)
        return false;
    for (size_t i = 0; i < links->count; i++)
        if (links->items[i].index != earlier->items[i].index)
            return false;
    for (size_t i = 0; i < links->count; i++)
        links->items[i].in_total = earlier->items[i].in_total;
    return true;
}

static void add_traffic(struct cgroup *cgroup, uint64_t received, uint64_t sent)
{
    if (!received && !sent && row_has(cgroup->traffic, TRAFFIC_RECEIVED))
        return;
    row_add(row_edit(&cgroup->traffic), TRAFFIC_RECEIVED, received);
    row_add(cgroup->traffic, TRAFFIC_SENT, sent);
    cgroup->counters_moved |= received || sent;
}

static void forget_traffic(struct cgroup *cgroup)
{
    row_unset(row_edit(&cgroup->traffic), TRAFFIC_RECEIVED);
    row_unset(cgroup->traffic, TRAFFIC_SENT);
}

/* The counters come from net/dev, which takes no lock. Netlink is asked only about new links. */
static void count_links(struct cgroup *cgroup, const struct sample_context *ctx,
                        const char *process)
{
    const struct sysroot *root = ctx->root;
    link_vector links = {0};
    uint64_t received = 0, sent = 0;
    if (links_read(root, process, false, &links) < 0) {
        links_free(&links);
        return;
    }
    links_choose_total(&links, true);
    cgroup->links_pending = root->real_procfs && !reuse_counted_links(&links, &cgroup->links) &&
                            !find_counted_links(&links, ctx, process);
    if (cgroup->links_pending) {
        forget_traffic(cgroup);
        links_free(&cgroup->links);
        links_free(&links);
        return;
    }
    vector_each(link, &links) {
        const struct link *earlier = vector_search(&cgroup->links, link, compare_ints);
        if (!earlier || !link->in_total)
            continue;
        received +=
            rise(earlier->counters[LINK_RECEIVED_BYTES], link->counters[LINK_RECEIVED_BYTES]);
        sent += rise(earlier->counters[LINK_SENT_BYTES], link->counters[LINK_SENT_BYTES]);
    }
    add_traffic(cgroup, received, sent);
    /*
     * The links were not read in the last sample, and this traffic woke no process. It arrived at
     * an unknown time, so a rate over one interval would be too high.
     */
    if (cgroup->idle_at_last_read && cgroup->links_skipped && root->real_procfs &&
        (received || sent))
        forget_traffic(cgroup);
    links_free(&cgroup->links);
    cgroup->links = links;
}

static void update_namespace(struct cgroup *cgroup, const struct sample_context *ctx, uint64_t host)
{
    const struct sysroot *root = ctx->root;
    char process[16];
    uint64_t network = is_container(cgroup)
                           ? network_of(root, FORMAT(process, "%d", cgroup->oldest.living_thread))
                           : 0;
    network = network == host ? 0 : network;
    if (!cgroup->traffic || network != cgroup->network) {
        row_unref(cgroup->traffic);
        links_free(&cgroup->links);
        cgroup->traffic = row_new(&traffic_spec, cgroup->row->key);
        cgroup->network = network;
    }
    cgroup->links_pending = false;
    if (network)
        count_links(cgroup, ctx, process);
}

static void note_tcp(void *context, const struct row *before, const struct row *now)
{
    const struct member *member = now ? membership_find(context, (int)now->key.id) : NULL;
    if (!member || !member->placement)
        return;
    uint64_t received =
        rise(before ? row_counter(before, TCP_RECEIVED) : 0, row_counter(now, TCP_RECEIVED));
    uint64_t sent = rise(before ? row_counter(before, TCP_SENT) : 0, row_counter(now, TCP_SENT));
    vector_each(cgroup, &member->placement->cgroups)
        if ((*cgroup)->traffic && !(*cgroup)->network && !(*cgroup)->tcp_denied)
            add_traffic(*cgroup, received, sent);
}

/*
 * Marks the cgroups that have a process whose TCP traffic is unknown, since their sums would be too
 * low. Returns whether the TCP table lacks any process.
 */
static bool find_denied(const struct tree *tree, const struct membership *membership,
                        const struct table *tcp)
{
    bool any = false;
    vector_each(cgroup, &tree->all)
        (*cgroup)->tcp_denied = !tcp;
    if (!tcp || !table_reason(tcp, WHOLE_TABLE))
        return false;
    vector_each(member, &membership->all) {
        if (!member->placement || table_find(tcp, member->row->key) ||
            process_has_ended(table_find(membership->processes, member->row->key)))
            continue;
        vector_each(cgroup, &member->placement->cgroups)
            any = (*cgroup)->tcp_denied = true;
    }
    return any;
}

static const char *network_kind(const struct cgroup *cgroup, const uint64_t *namespaces,
                                size_t count)
{
    const uint64_t *found =
        count ? bsearch(&cgroup->network, namespaces, count, sizeof *namespaces, compare_u64s)
              : NULL;
    if (!found)
        return "host";
    bool shared = (found > namespaces && found[-1] == *found) ||
                  (found + 1 < namespaces + count && found[1] == *found);
    return shared ? "shared" : "own";
}

static void fill(const struct tree *tree, struct table *table)
{
    VECTOR(uint64_t) namespaces = {0};
    vector_each(cgroup, &tree->all)
        if ((*cgroup)->traffic && (*cgroup)->network)
            vector_push(&namespaces, (*cgroup)->network);
    vector_sort(&namespaces, compare_u64s);

    vector_each(each, &tree->by_id) {
        struct cgroup *cgroup = *each;
        if (!cgroup->traffic)
            continue;
        const char *kind = network_kind(cgroup, namespaces.items, namespaces.count);
        if (!equals(row_string(cgroup->traffic, TRAFFIC_NETWORK), kind))
            row_set_string(row_edit(&cgroup->traffic), TRAFFIC_NETWORK, kind);
        if (!cgroup->network && !cgroup->tcp_denied)
            add_traffic(cgroup, 0, 0);
        else if (!cgroup->network && row_has(cgroup->traffic, TRAFFIC_RECEIVED))
            forget_traffic(cgroup);
        table_share_next(table, cgroup->traffic);
    }
    vector_free(&namespaces);
}

void traffic_update(struct traffic *traffic, struct tree *tree, const struct membership *membership,
                    struct sample_context *ctx)
{
    struct table *tcp = sample_latest(ctx, &process_tcp_spec);
    bool shown = sample_wants(ctx, &traffic_spec);
    bool tcp_unchanged =
        /*
         * If the TCP table was not reread, skip this table too, so that both rates cover the same
         * time.
         */
        tcp && tcp == traffic->tcp;
    vector_each(cgroup, &tree->all)
        (*cgroup)->traffic_due |= (*cgroup)->read_this_sample || (shown && (*cgroup)->network);
    if (tcp_unchanged)
        return;

    struct table *table = sample_begin(ctx, &traffic_spec);
    uint64_t host = network_of(ctx->root, "1");
    host = host ? host : network_of(ctx->root, ".");
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        if (cgroup->traffic_due && (cgroup->oldest.pid || !is_container(cgroup)))
            update_namespace(cgroup, ctx, host);
        cgroup->links_skipped = !cgroup->traffic_due;
        cgroup->traffic_due = cgroup->links_pending;
        if (cgroup->links_pending)
            table_set_reason(table, TRAFFIC_SENT, TRAFFIC_RECEIVED, &links_are_late);
    }
    if (find_denied(tree, membership, tcp))
        table_copy_reason(table, TRAFFIC_SENT, TRAFFIC_RECEIVED, table_reason(tcp, WHOLE_TABLE));
    else if (!tcp)
        table_set_reason(table, TRAFFIC_SENT, TRAFFIC_RECEIVED, &tcp_not_requested);
    if (tcp && traffic->tcp)
        table_diff(traffic->tcp, tcp, note_tcp, (void *)membership);
    fill(tree, table);
    table_unref(traffic->tcp);
    traffic->tcp = table_ref(tcp);
}

void traffic_free(struct traffic *traffic)
{
    table_unref(traffic->tcp);
}
