#include "backends/network/socket_owners.h"

#include <fcntl.h>
#include <unistd.h>

#include "backends/common/fd_scan.h"
#include "backends/common/procfs.h"
#include "backends/common/socket_names.h"
#include "backends/process/columns.h"
#include "util/parse.h"

/* Reads the inode from a link such as "42/ns/net". Returns 0, or -errno with `*inode` 0. */
static int read_namespace_inode(int directory, const char *path, uint64_t *inode)
{
    char target[64];
    ssize_t length = link_read(directory, path, target, sizeof target);
    const char *at = strchr(target, '[');
    *inode = 0;
    if (length < 0)
        return (int)length;
    return at && scan_literal(&at, "[") && scan_u64(&at, inode) ? 0 : -EINVAL;
}

static void release_owner(struct socket_owner *candidate)
{
    row_unref(candidate->process);
    row_unref(candidate->traffic);
}

static void update_owner(struct socket_owner *candidate, struct row *process,
                         const struct sysroot *root)
{
    char path[32];
    row_unref(candidate->process);
    candidate->process = row_ref(process);
    candidate->ran = true;
    candidate->needs_scan = !row_number(process, PROCESS_KERNEL_THREAD);
    uint64_t namespace;
    int result = read_namespace_inode(
        root->proc, FORMAT(path, "%d/ns/net", process_living_thread(process)), &namespace);
    /* An exiting process has left its namespace, but may have sent something first. */
    if (result == 0 || is_denial(result))
        candidate->namespace = namespace;
}

void socket_owners_update(struct socket_owners *owners, const struct sysroot *root,
                          const struct table *processes)
{
    __typeof__(owners->all) current = {0};
    struct socket_owner *old = owners->all.items;
    size_t at = 0, count = owners->all.count;
    vector_reserve(&current, processes->rows.count);
    owners->any_denied = false;

    vector_each(process, &processes->rows) {
        while (at < count && old[at].process != *process &&
               key_compare(old[at].key, (*process)->key) < 0)
            release_owner(&old[at++]);
        bool known =
            at < count && (old[at].process == *process || key_equal(old[at].key, (*process)->key));
        struct socket_owner *candidate = vector_push(
            &current, known ? old[at++] : (struct socket_owner){.key = (*process)->key});
        candidate->ran = false;
        if (candidate->process != *process)
            update_owner(candidate, *process, root);
        owners->any_denied |= !candidate->namespace && !process_has_ended(*process);
    }
    while (at < count)
        release_owner(&old[at++]);
    vector_free(&owners->all);
    owners->all = current;
}

static int compare_owners(const void *key, const void *candidate)
{
    return key_compare(*(const struct key *)key, ((const struct socket_owner *)candidate)->key);
}

struct socket_owner *socket_owners_find(const struct socket_owners *owners, struct key key)
{
    return vector_search(&owners->all, &key, compare_owners);
}

void socket_owners_free(struct socket_owners *owners)
{
    vector_each(candidate, &owners->all)
        release_owner(candidate);
    vector_free(&owners->all);
}

/* Returns false if the member has just left the namespace, so that another one must be tried. */
static bool visit_namespace(const struct sysroot *root, const struct socket_owner *member,
                            uint64_t inode, namespace_visitor *visit, void *context)
{
    char path[32];
    int namespace = OWN_NAMESPACE;
    if (member &&
        (namespace = file_open(
             root->proc, FORMAT(path, "%d/ns/net", process_living_thread(member->process)))) < 0)
        return false;
    struct nl_sock *diag;
    int result = netlink_open(NETLINK_SOCK_DIAG, namespace, &diag);
    visit(context, diag, result, member, inode);
    netlink_close(&diag);
    file_close(&namespace);
    return true;
}

void socket_owners_keep_idle(const struct socket_owners *owners, inode_vector *namespaces)
{
    enum {
        HAS_PROCESS = 1,
        HAS_RUN = 2
    };
    int *seen = xcalloc(namespaces->count + 1, sizeof *seen);
    vector_each(member, &owners->all) {
        const uint64_t *found = vector_search(namespaces, &member->namespace, compare_u64s);
        if (found)
            seen[found - namespaces->items] |= member->ran ? HAS_RUN : HAS_PROCESS;
    }
    size_t kept = 0;
    for (size_t i = 0; i < namespaces->count; i++)
        if (seen[i] == HAS_PROCESS)
            namespaces->items[kept++] = namespaces->items[i];
    namespaces->count = kept;
    free(seen);
}

static void add_inode(inode_vector *sorted, uint64_t inode)
{
    size_t at = vector_lower_bound(sorted, &inode, compare_u64s);
    vector_insert(sorted, at, inode);
}

void socket_owners_visit_namespaces(const struct socket_owners *owners, const struct sysroot *root,
                                    const inode_vector *skipped, namespace_visitor *visit,
                                    void *context)
{
    inode_vector visited = {0};
    uint64_t own;
    if (skipped)
        vector_copy(&visited, skipped);
    read_namespace_inode(AT_FDCWD, "/proc/self/ns/net", &own);
    add_inode(&visited, own);
    visit_namespace(root, NULL, own, visit, context);
    vector_each(member, &owners->all)
        if (member->namespace && !vector_search(&visited, &member->namespace, compare_u64s) &&
            visit_namespace(root, member, member->namespace, visit, context))
            add_inode(&visited, member->namespace);
    vector_free(&visited);
}

void describe_dump_error(struct reason *reason, int error)
{
    if (error == -EPERM && geteuid() != 0) {
        reason_set_denied(reason, "needs root for other network namespaces");
    } else if (error == -EPERM) {
        reason_set(reason, REASON_DENIED,
                   "needs CAP_SYS_ADMIN for other network namespaces, and this root user does not "
                   "have it");
        reason_set_fix(reason, FIX_SHARE_THE_HOST);
    } else if (error == -ENOENT || error == -EPROTONOSUPPORT || error == -EOPNOTSUPP) {
        reason_set(reason, REASON_UNSUPPORTED,
                   "the kernel was built without CONFIG_INET_DIAG, or cannot load the modules "
                   "tcp_diag and udp_diag");
    } else {
        reason_set(reason, REASON_UNREADABLE, "sock_diag failed: %s", strerror(-error));
    }
}

struct search {
    const wanted_vector *wanted;
    const struct socket_owner *candidate;
};

static void match_socket(void *context, const struct open_fd *fd)
{
    const struct search *search = context;
    uint64_t inode;
    if (!socket_link_inode(fd->target, &inode))
        return;
    struct wanted_socket *socket = vector_search(search->wanted, &inode, compare_u64s);
    /* If several processes have the socket open, prefer one that has run, and then the oldest. */
    const struct socket_owner *candidate = search->candidate;
    if (socket && (!socket->owner->id || candidate->ran > socket->owner_ran ||
                   (candidate->ran == socket->owner_ran &&
                    candidate->key.generation < socket->owner->generation))) {
        *socket->owner = candidate->key;
        socket->owner_ran = candidate->ran;
    }
}

void socket_owners_search(struct socket_owners *owners, const struct sysroot *root,
                          wanted_vector *wanted)
{
    vector_sort(wanted, compare_u64s);
    vector_each(socket, wanted) {
        const struct socket_owner *owner = socket_owners_find(owners, *socket->owner);
        if (!owner || owner->needs_scan) /* the scan must confirm that it still has the socket */
            *socket->owner = (struct key){0};
    }
    vector_each(candidate, &owners->all) {
        if (!candidate->needs_scan || !candidate->namespace)
            continue;
        char path[32];
        struct search search = {wanted, candidate};
        FORMAT(path, "%d/fd", process_living_thread(candidate->process));
        candidate->needs_scan =
            is_shortage(fd_scan(root->proc, path, ALL_FDS, match_socket, &search));
    }
}
