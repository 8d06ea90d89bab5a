#include "backends/network/socket_owners.h"

#include "backends/common/fd_scan.h"
#include "backends/common/procfs.h"
#include "backends/common/socket_names.h"
#include "backends/process/columns.h"
#include "util/parse.h"

uint64_t namespace_inode(int directory, const char *path)
{
    char target[64];
    uint64_t inode = 0;
    ssize_t length = link_read(directory, path, target, sizeof target);
    const char *at = strchr(target, '[');
    if (at && scan_literal(&at, "["))
        scan_u64(&at, &inode);
    errno = length < 0 ? (int)-length : 0;
    return inode;
}

static void release(struct holder *holder)
{
    row_unref(holder->process);
    row_unref(holder->traffic);
}

static void note_run(struct holder *holder, struct row *process, const struct sysroot *root)
{
    char path[32];
    row_unref(holder->process);
    holder->process = row_ref(process);
    holder->ran = true;
    holder->unread = !row_number(process, PROCESS_KERNEL_THREAD);
    uint64_t namespace =
        namespace_inode(root->proc, FORMAT(path, "%d/ns/net", (int)holder->key.id));
    /* An exiting process has left its namespace, but may have sent something first. */
    if (namespace || is_denial(-errno))
        holder->namespace = namespace;
}

void holders_update(struct holders *holders, const struct sysroot *root,
                    const struct table *processes)
{
    __typeof__(holders->all) current = {0};
    struct holder *old = holders->all.items;
    size_t at = 0, count = holders->all.count;
    vector_reserve(&current, processes->rows.count);
    holders->any_denied = false;

    vector_each(process, &processes->rows) {
        while (at < count && old[at].process != *process &&
               key_compare(old[at].key, (*process)->key) < 0)
            release(&old[at++]);
        bool known =
            at < count && (old[at].process == *process || key_equal(old[at].key, (*process)->key));
        struct holder *holder =
            vector_push(&current, known ? old[at++] : (struct holder){.key = (*process)->key});
        holder->ran = false;
        if (holder->process != *process)
            note_run(holder, *process, root);
        holders->any_denied |= !holder->namespace && !process_has_ended(*process);
    }
    while (at < count)
        release(&old[at++]);
    vector_free(&holders->all);
    holders->all = current;
}

static int compare_holders(const void *key, const void *holder)
{
    return key_compare(*(const struct key *)key, ((const struct holder *)holder)->key);
}

struct holder *holders_find(const struct holders *holders, struct key key)
{
    return vector_search(&holders->all, &key, compare_holders);
}

void holders_free(struct holders *holders)
{
    vector_each(holder, &holders->all)
        release(holder);
    vector_free(&holders->all);
}

struct search {
    const wanted_vector *wanted;
    const struct holder *holder;
};

static void look_at(void *context, const struct open_fd *fd)
{
    const struct search *search = context;
    uint64_t inode;
    if (!socket_link_inode(fd->target, &inode))
        return;
    struct wanted_socket *socket = vector_search(search->wanted, &inode, compare_u64s);
    /* Of several holders, one that runs does the talking; of those, the oldest opened it. */
    const struct holder *holder = search->holder;
    if (socket && (!socket->owner->id || holder->ran > socket->owner_ran ||
                   (holder->ran == socket->owner_ran &&
                    holder->key.generation < socket->owner->generation))) {
        *socket->owner = holder->key;
        socket->owner_ran = holder->ran;
    }
}

void holders_search(struct holders *holders, const struct sysroot *root, wanted_vector *wanted)
{
    vector_sort(wanted, compare_u64s);
    vector_each(socket, wanted) {
        const struct holder *owner = holders_find(holders, *socket->owner);
        if (!owner || owner->unread) /* it must show that it has it still */
            *socket->owner = (struct key){0};
    }
    vector_each(holder, &holders->all) {
        if (!holder->unread || !holder->namespace)
            continue;
        char path[32];
        struct search search = {wanted, holder};
        FORMAT(path, "%d/fd", (int)holder->key.id);
        holder->unread = is_shortage(fd_scan(root->proc, path, ALL_FDS, look_at, &search));
    }
}
