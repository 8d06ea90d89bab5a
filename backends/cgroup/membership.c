#include "backends/cgroup/membership.h"

#include "backends/cgroup/runtimes/containers.h"
#include <errno.h>

#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "util/parse.h"
#include "util/path.h"

/*
 * A runtime moves a process into its cgroups just after starting it. So the cgroups of a process
 * that is younger than this are reread whenever it has run.
 */
#define YOUNG_PROCESS_AGE (5 * SECOND)
#define MAX_ANCESTORS 64

static int compare_hashes(const void *hash, const void *placement)
{
    return COMPARE(*(const uint64_t *)hash, (*(struct placement *const *)placement)->hash);
}

static void add_with_ancestors(struct placement *placement, struct cgroup *cgroup)
{
    for (; cgroup; cgroup = cgroup->parent) {
        vector_each(known, &placement->cgroups)
            if (*known == cgroup)
                return;
        cgroup->references++;
        vector_push(&placement->cgroups, cgroup);
    }
}

/*
 * Chooses the cgroup to show for a process that has several. A path in a container is preferred.
 * Otherwise the first controller's path is used, unless a later controller has a path below it.
 */
static bool is_better_main(const struct cgroup *candidate, const struct cgroup *main)
{
    if (!main || path_within(candidate->path->bytes, main->path->bytes))
        return true;
    return candidate->in_container && !main->in_container;
}

static struct placement *placement_new(struct tree *tree, const char *text, uint64_t hash)
{
    struct placement *placement = xcalloc(1, sizeof *placement);
    struct buffer paths = {0};
    placement->hash = hash;
    for (int controller = 0; controller < CONTROLLERS; controller++) {
        char path[PATH_MAX];
        if (!proc_cgroup_path(&tree->hierarchies, text, (enum controller)controller, path))
            continue;
        struct cgroup *cgroup = tree_add(tree, path);
        size_t known = placement->cgroups.count;
        int index = tree->hierarchies.of[controller];
        if (index >= 0 && (controller == UNIFIED) == tree->hierarchies.all[index].is_v2)
            placement->in[index] = cgroup;
        if (is_better_main(cgroup, placement->main))
            placement->main = cgroup;
        add_with_ancestors(placement, cgroup);
        if (placement->cgroups.count > known)
            buffer_printf(&paths, "%s\n", path);
    }
    placement->paths = text_new(paths.bytes, paths.length);
    buffer_free(&paths);
    return placement;
}

static void placement_free(struct placement *placement)
{
    vector_each(cgroup, &placement->cgroups)
        (*cgroup)->references--;
    vector_free(&placement->cgroups);
    text_unref(placement->paths);
    free(placement);
}

static struct placement *placement_for(struct membership *membership, struct tree *tree,
                                       const struct buffer *text)
{
    uint64_t hash = hash_bytes(text->bytes, text->length);
    size_t at = vector_lower_bound(&membership->placements, &hash, compare_hashes);
    if (at == membership->placements.count || membership->placements.items[at]->hash != hash)
        vector_insert(&membership->placements, at, placement_new(tree, text->bytes, hash));
    return membership->placements.items[at];
}

static void note_activity(const struct member *member, uint64_t read, uint64_t written)
{
    if (!member->placement)
        return;
    vector_each(cgroup, &member->placement->cgroups) {
        (*cgroup)->had_activity = true;
        (*cgroup)->process_io[0] += read;
        (*cgroup)->process_io[1] += written;
    }
}

static void charge_pending_io(struct member *member)
{
    note_activity(member, member->pending_io[0], member->pending_io[1]);
    member->pending_io[0] = member->pending_io[1] = 0;
}

static uint64_t io_of(const struct row *process, int direction)
{
    return row_counter(process, PROCESS_READ + direction) +
           row_counter(process, PROCESS_EXITED_READ + direction);
}

static void enqueue(struct membership *membership, struct member *member)
{
    if (!member->queued)
        vector_push(&membership->queue, member->pid);
    member->queued = true;
}

static struct member *add_member(struct membership *membership, const struct row *process)
{
    struct member added = {.pid = (int)process->key.id,
                           .start_ns = row_number(process, PROCESS_START),
                           .row = row_new(&member_spec, process->key)};
    size_t at = vector_lower_bound(&membership->all, &added, compare_ints);
    if (at < membership->all.count && membership->all.items[at].pid == added.pid) {
        note_activity(&membership->all.items[at], 0, 0);
        row_unref(membership->all.items[at].row);
        membership->all.items[at] = added;
    } else {
        vector_insert(&membership->all, at, added);
    }
    membership->changed = true;
    return &membership->all.items[at];
}

struct process_diff {
    struct membership *membership;
    bool reread_all;
    int64_t uptime_ns, earlier_uptime_ns;
};

/* A row of the first screen gets its command later, although the process has not run. */
static bool is_only_completed(const struct row *before, const struct row *now)
{
    return !row_has(before, PROCESS_COMMAND) && row_cell_equal(before, now, PROCESS_CPU);
}

static void note_process(void *context, const struct row *before, const struct row *now)
{
    const struct process_diff *diff = context;
    struct membership *membership = diff->membership;
    struct member *member =
        before ? vector_search(&membership->all, &(int){(int)before->key.id}, compare_ints)
               : add_member(membership, now);
    if (!member)
        return;
    if (!now) {
        if (key_equal(member->row->key, before->key)) {
            note_activity(member, 0, 0);
            member->gone = membership->changed = true;
        }
        return;
    }
    bool io_denied = !row_has(now, PROCESS_READ) && !process_has_ended(now);
    bool is_root = row_number(now, PROCESS_UID) == 0;
    membership->changed |= member->io_denied != io_denied || member->is_root != is_root ||
                           member->ended != process_is_gone(now) ||
                           member->living_thread != process_living_thread(now);
    member->living_thread = process_living_thread(now);
    member->is_root = is_root;
    member->ended = process_is_gone(now);
    member->io_denied = io_denied;
    bool may_have_moved = diff->uptime_ns - member->start_ns < YOUNG_PROCESS_AGE &&
                          !(before && is_only_completed(before, now));
    member->is_with_parent &= member->ppid == row_number(now, PROCESS_PPID) && !may_have_moved;
    member->ppid = (int)row_number(now, PROCESS_PPID);
    if (!before || diff->reread_all || may_have_moved || !row_cell_equal(before, now, PROCESS_NAME))
        enqueue(membership, member);

    for (int i = 0; i < 2; i++) {
        if (before && row_has(before, PROCESS_READ))
            member->pending_io[i] += rise(io_of(before, i), io_of(now, i));
        else if (!before && member->start_ns >= diff->earlier_uptime_ns)
            member->pending_io[i] += io_of(now, i);
    }
    if (!member->queued)
        charge_pending_io(member);
}

void membership_update(struct membership *membership, struct table *processes, bool reread_all)
{
    struct process_diff diff = {membership, reread_all, processes->uptime_ns,
                                membership->processes ? membership->processes->uptime_ns
                                                      : INT64_MAX};
    table_diff(membership->processes, processes, note_process, &diff);
    table_unref(membership->processes);
    membership->processes = table_ref(processes);
    if (!membership->changed)
        return;
    size_t kept = 0;
    vector_each(member, &membership->all) {
        if (member->gone)
            row_unref(member->row);
        else
            membership->all.items[kept++] = *member;
    }
    membership->all.count = kept;
}

const struct member *membership_find(const struct membership *membership, int pid)
{
    return vector_search(&membership->all, &pid, compare_ints);
}

/*
 * Returns the pid in the process's innermost pid namespace, or -1. `*nested` is set if that
 * namespace is not the outermost one.
 */
static int64_t read_inner_pid(struct membership *membership, const struct sysroot *root, int pid,
                              bool *nested)
{
    char path[32];
    uint64_t levels[33];
    file_read_all(root->proc, FORMAT(path, "%d/status", pid), &membership->text, FILE_SIZE_LIMIT);
    const char *numbers = after_key(membership->text.bytes, "NSpid:");
    size_t count = numbers ? scan_numbers(&numbers, levels, COUNT_OF(levels)) : 0;
    *nested = count > 1;
    return count ? (int64_t)levels[count - 1] : -1;
}

/*
 * Detects a container of a runtime whose cgroup names hwtop does not know. The sign is a process
 * that is pid 1 of a nested pid namespace, and is not in its parent's cgroup.
 */
static void detect_container_init(struct membership *membership, const struct sysroot *root,
                                  const struct member *member)
{
    const struct member *parent = membership_find(membership, member->ppid);
    struct cgroup *main_cgroup = member->placement->main;
    bool nested;
    if (main_cgroup && main_cgroup->parent && !main_cgroup->in_container &&
        (!parent || !parent->placement || parent->placement->main != main_cgroup) &&
        read_inner_pid(membership, root, member->pid, &nested) == 1 && nested)
        main_cgroup->has_pid_namespace_init = true;
}

/* Whether /proc/PID/cgroup has lines of version 1, and each of them names the root cgroup. */
static bool is_in_all_v1_roots(const char *text)
{
    const char *line = text, *end;
    /* The line of version 2 is the last. */
    for (; !starts_with(line, "0::") && (end = strchr(line, '\n')); line = end + 1)
        if (end - line < 2 || !starts_with(end - 2, ":/"))
            return false;
    return line != text;
}

static bool is_exiting(const struct sysroot *root, int pid)
{
    char path[32], text[2048];
    struct task_stat stat;
    return file_read_small(root->proc, FORMAT(path, "%d/stat", pid), text, sizeof text) <= 0 ||
           (parse_stat(text, &stat) && stat.exiting);
}

/*
 * Returns false, and changes nothing, if the process no longer tells its cgroups. Version 1 shows
 * an exiting process in the root cgroup, although it has not moved.
 */
static bool read_placement(struct membership *membership, struct tree *tree,
                           const struct sysroot *root, struct member *member)
{
    char path[32];
    struct placement *earlier = member->placement;
    int result = file_read_all(root->proc, FORMAT(path, "%d/cgroup", member->living_thread),
                               &membership->text, FILE_SIZE_LIMIT);
    if (result == -ENOENT || result == -ESRCH)
        return false;
    if (result == 0) {
        struct placement *placement = placement_for(membership, tree, &membership->text);
        if (placement != earlier && is_in_all_v1_roots(membership->text.bytes) &&
            is_exiting(root, member->living_thread))
            return false;
        note_activity(member, 0, 0);
        member->placement = placement;
    }
    charge_pending_io(member);
    if (member->placement != earlier) {
        membership->changed = true;
        detect_container_init(membership, root, member);
    }
    return true;
}

/*
 * An exit record names no cgroup. So a process that ended before hwtop saw it is given the cgroup
 * of its nearest known ancestor. Pid 1 is not used for this, because its children are orphans and
 * services from any cgroup.
 */
static void inherit_placement(struct membership *membership, struct member *member)
{
    const struct member *ancestor = member;
    int steps = 0;
    do
        ancestor = ancestor->ppid == 1 ? NULL : membership_find(membership, ancestor->ppid);
    while (ancestor && !ancestor->placement && ++steps < MAX_ANCESTORS);
    member->placement = ancestor ? ancestor->placement : NULL;
    if (ancestor && ancestor->ended && row_has(ancestor->row, MEMBER_CONTAINER))
        for (int column = MEMBER_CONTAINER; column <= MEMBER_CONTAINER_PATH; column++)
            if (column != MEMBER_INNER_PID)
                row_copy_cell(row_edit(&member->row), column, ancestor->row, column);
    membership->changed = true;
    charge_pending_io(member);
}

void membership_note_with_parents(struct membership *membership, const int_vector *pids)
{
    vector_each(pid, pids) {
        struct member *member = vector_search(&membership->all, pid, compare_ints);
        if (member)
            member->is_with_parent = true;
    }
}

static bool take_parents_placement(struct membership *membership, struct member *member)
{
    if (!member->is_with_parent)
        return false;
    member->is_with_parent = false;
    const struct member *parent = membership_find(membership, member->ppid);
    if (!parent || !parent->placement)
        return false;
    member->placement = parent->placement;
    membership->changed = true;
    charge_pending_io(member);
    return true;
}

static struct member *queued_member(const struct membership *membership, int pid)
{
    struct member *member = vector_search(&membership->all, &pid, compare_ints);
    return member && member->queued ? member : NULL;
}

/*
 * Returns the member that must be placed first: this one, or an ancestor that has no placement yet.
 * A parent's placement spares reads for its children, but after pids wrap it comes later in the
 * queue.
 */
static struct member *first_to_place(const struct membership *membership, struct member *member)
{
    for (int steps = 0; steps < MAX_ANCESTORS; steps++) {
        struct member *parent = queued_member(membership, member->ppid);
        if (!parent || parent->placement)
            break;
        member = parent;
    }
    return member;
}

void membership_read_queue(struct membership *membership, struct tree *tree,
                           const struct sysroot *root, int64_t deadline_ns)
{
    VECTOR(struct member *) unseen = {0};
    size_t done = 0;
    while (done < membership->queue.count && monotonic_ns() < deadline_ns) {
        struct member *next = queued_member(membership, membership->queue.items[done]);
        if (!next) {
            done++;
            continue;
        }
        struct member *member = first_to_place(membership, next);
        if (member == next) /* otherwise an ancestor goes first, and `next` keeps its turn */
            done++;
        member->queued = false;
        const struct row *process = table_find(membership->processes, member->row->key);
        bool is_readable = member->placement ? !process_has_ended(process) : !member->ended;
        if (is_readable && (take_parents_placement(membership, member) ||
                            read_placement(membership, tree, root, member)))
            continue;
        if (member->placement)
            charge_pending_io(member);
        else
            vector_push(&unseen, member);
    }
    vector_each(member, &unseen)
        inherit_placement(membership, *member);
    vector_free(&unseen);
    if (done)
        memmove(membership->queue.items, membership->queue.items + done,
                (membership->queue.count - done) * sizeof(int));
    membership->queue.count -= done;
}

void membership_queue_moved(struct membership *membership, const struct tree *tree,
                            const struct cgroup *cgroup)
{
    int_vector pids = {0};
    for (int i = 0; i < tree->hierarchies.count; i++) {
        if (!(cgroup->present & 1U << i))
            continue;
        read_cgroup_procs(&tree->hierarchies.all[i], cgroup_directory(tree, cgroup, i), &pids);
        vector_each(pid, &pids) {
            struct member *member = vector_search(&membership->all, pid, compare_ints);
            if (member && member->placement && member->placement->in[i] != cgroup)
                enqueue(membership, member);
        }
    }
    vector_free(&pids);
}

static void keep_older(struct oldest_process *oldest, struct oldest_process candidate)
{
    if (!oldest->pid || candidate.start_ns < oldest->start_ns ||
        (candidate.start_ns == oldest->start_ns && candidate.pid < oldest->pid))
        *oldest = candidate;
}

/*
 * If a container's cgroup parent is a relative path, the runtime nests the container below the
 * runtime's own cgroup. In version 1, the container then has a different path in each hierarchy.
 */
static void note_other_paths(const struct placement *placement)
{
    struct cgroup *main_cgroup = placement->main;
    for (int i = 0; main_cgroup && i < CONTROLLERS; i++) {
        const struct cgroup *other = placement->in[i];
        if (other && other != main_cgroup && !main_cgroup->other_paths[i] &&
            equals(path_leaf(other->path->bytes), path_leaf(main_cgroup->path->bytes)))
            main_cgroup->other_paths[i] = xstrdup(other->path->bytes);
    }
}

void membership_count(struct membership *membership, struct tree *tree)
{
    vector_each(placement, &membership->placements) {
        (*placement)->processes = (*placement)->ended = (*placement)->io_denied = 0;
        (*placement)->oldest = (*placement)->oldest_unprivileged = (struct oldest_process){0};
    }
    vector_each(member, &membership->all) {
        if (member->placement && member->ended)
            member->placement->ended++;
        if (!member->placement || member->ended)
            continue;
        member->placement->processes++;
        member->placement->io_denied += member->io_denied;
        struct oldest_process process = {member->pid, member->ppid, member->living_thread,
                                         member->start_ns};
        keep_older(&member->placement->oldest, process);
        if (!member->is_root)
            keep_older(&member->placement->oldest_unprivileged, process);
    }
    vector_each(cgroup, &tree->all) {
        (*cgroup)->processes = (*cgroup)->main_processes = (*cgroup)->io_denied = 0;
        (*cgroup)->members_may_differ |= (*cgroup)->had_activity;
        (*cgroup)->oldest = (*cgroup)->oldest_unprivileged = (struct oldest_process){0};
    }
    for (size_t i = membership->placements.count; i--;) {
        struct placement *placement = membership->placements.items[i];
        if (!placement->processes && !placement->ended) {
            placement_free(placement);
            vector_remove(&membership->placements, i);
            continue;
        }
        if (!placement->processes)
            continue;
        note_other_paths(placement);
        for (struct cgroup *cgroup = placement->main; cgroup;
             cgroup = cgroup->has_container_name ? NULL : cgroup->parent)
            cgroup->main_processes += placement->processes;
        vector_each(cgroup, &placement->cgroups) {
            (*cgroup)->processes += placement->processes;
            (*cgroup)->io_denied += placement->io_denied;
            keep_older(&(*cgroup)->oldest, placement->oldest);
            if (placement->oldest_unprivileged.pid)
                keep_older(&(*cgroup)->oldest_unprivileged, placement->oldest_unprivileged);
        }
    }
}

static void update_member_row(struct membership *membership, const struct sysroot *root,
                              struct member *member)
{
    /* Keep the row of an ended process: its container may have stopped too, and lost its name. */
    if (member->ended && row_has(member->row, MEMBER_CONTAINER))
        return;
    const struct placement *placement = member->placement;
    const struct cgroup *container = enclosing_container(placement->main);
    struct text *name = container ? row_text(container->row, CGROUP_CONTAINER) : NULL;
    if (row_text(member->row, MEMBER_ALL_PATHS) == placement->paths &&
        row_text(member->row, MEMBER_CONTAINER) == name)
        return;

    struct row *row = row_edit(&member->row);
    row_set_text(row, MEMBER_ALL_PATHS, placement->paths);
    row_set_text(row, MEMBER_CGROUP, placement->main ? placement->main->path : NULL);
    row_set_text(row, MEMBER_CONTAINER, name);
    row_set_text(row, MEMBER_CONTAINER_PATH, container ? container->path : NULL);
    bool nested;
    int64_t inner_pid =
        container && !member->ended ? read_inner_pid(membership, root, member->pid, &nested) : -1;
    if (inner_pid >= 0)
        row_set(row, MEMBER_INNER_PID, inner_pid);
    else
        row_unset(row, MEMBER_INNER_PID);
}

void membership_fill(struct membership *membership, const struct sysroot *root, struct table *table)
{
    vector_reserve(&table->rows, membership->all.count);
    vector_each(member, &membership->all) {
        if (!member->placement)
            continue;
        update_member_row(membership, root, member);
        table_share_next(table, member->row);
    }
    membership->changed = false;
}

void membership_free(struct membership *membership)
{
    vector_each(member, &membership->all)
        row_unref(member->row);
    vector_each(placement, &membership->placements)
        placement_free(*placement);
    vector_free(&membership->all);
    vector_free(&membership->placements);
    vector_free(&membership->queue);
    table_unref(membership->processes);
    buffer_free(&membership->text);
}
