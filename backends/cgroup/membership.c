#include "backends/cgroup/membership.h"

#include "backends/cgroup/runtimes/containers.h"
#include "backends/process/columns.h"
#include "util/parse.h"
#include "util/path.h"

/* A runtime moves a process into its cgroups just after starting it. */
#define YOUTH (5 * SECOND)
#define MOST_ANCESTORS 64

static int compare_hashes(const void *hash, const void *placement)
{
    return COMPARE(*(const uint64_t *)hash, (*(struct placement *const *)placement)->hash);
}

static void add_to_lineage(struct placement *placement, struct cgroup *cgroup)
{
    for (; cgroup; cgroup = cgroup->parent) {
        vector_each(known, &placement->lineage)
            if (*known == cgroup)
                return;
        cgroup->holders++;
        vector_push(&placement->lineage, cgroup);
    }
}

/* A container's path wins; else the first controller's, made as specific as any other makes it. */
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
        if (!membership_path(&tree->hierarchies, text, (enum controller)controller, path))
            continue;
        struct cgroup *cgroup = tree_add(tree, path);
        size_t known = placement->lineage.count;
        int index = tree->hierarchies.of[controller];
        if (index >= 0 && (controller == UNIFIED) == tree->hierarchies.all[index].is_v2)
            placement->in[index] = cgroup;
        if (is_better_main(cgroup, placement->main))
            placement->main = cgroup;
        add_to_lineage(placement, cgroup);
        if (placement->lineage.count > known)
            buffer_printf(&paths, "%s\n", path);
    }
    placement->paths = text_new(paths.bytes, paths.length);
    buffer_free(&paths);
    return placement;
}

static void placement_free(struct placement *placement)
{
    vector_each(cgroup, &placement->lineage)
        (*cgroup)->holders--;
    vector_free(&placement->lineage);
    text_unref(placement->paths);
    free(placement);
}

static struct placement *placement_for(struct members *members, struct tree *tree,
                                       const struct buffer *text)
{
    uint64_t hash = hash_bytes(text->bytes, text->length);
    size_t at = vector_lower_bound(&members->placements, &hash, compare_hashes);
    if (at == members->placements.count || members->placements.items[at]->hash != hash)
        vector_insert(&members->placements, at, placement_new(tree, text->bytes, hash));
    return members->placements.items[at];
}

static void stir(const struct member *member, uint64_t read, uint64_t written)
{
    if (!member->placement)
        return;
    vector_each(cgroup, &member->placement->lineage) {
        (*cgroup)->stirred = true;
        (*cgroup)->process_io[0] += read;
        (*cgroup)->process_io[1] += written;
    }
}

static void place_io(struct member *member)
{
    stir(member, member->unplaced_io[0], member->unplaced_io[1]);
    member->unplaced_io[0] = member->unplaced_io[1] = 0;
}

static uint64_t io_of(const struct row *process, int direction)
{
    return row_counter(process, PROCESS_READ + direction) +
           row_counter(process, PROCESS_EXITED_READ + direction);
}

static void enqueue(struct members *members, struct member *member)
{
    if (!member->queued)
        vector_push(&members->queue, member->pid);
    member->queued = true;
}

static struct member *admit(struct members *members, const struct row *process)
{
    struct member fresh = {.pid = (int)process->key.id,
                           .start_ns = row_number(process, PROCESS_START),
                           .row = row_new(&member_spec, process->key)};
    size_t at = vector_lower_bound(&members->all, &fresh, compare_ints);
    if (at < members->all.count && members->all.items[at].pid == fresh.pid) {
        stir(&members->all.items[at], 0, 0);
        row_unref(members->all.items[at].row);
        members->all.items[at] = fresh;
    } else {
        vector_insert(&members->all, at, fresh);
    }
    members->changed = true;
    return &members->all.items[at];
}

struct following {
    struct members *members;
    bool reread_all;
    int64_t uptime_ns, earlier_uptime_ns;
};

static void note_process(void *context, const struct row *before, const struct row *now)
{
    const struct following *following = context;
    struct members *members = following->members;
    struct member *member =
        before ? vector_search(&members->all, &(int){(int)before->key.id}, compare_ints)
               : admit(members, now);
    if (!member)
        return;
    if (!now) {
        if (key_equal(member->row->key, before->key)) {
            stir(member, 0, 0);
            member->gone = members->changed = true;
        }
        return;
    }
    bool io_denied = !row_has(now, PROCESS_READ) && !process_has_ended(now);
    members->changed |= member->io_denied != io_denied || member->ended != process_is_gone(now);
    member->ended = process_is_gone(now);
    member->io_denied = io_denied;
    member->ppid = (int)row_number(now, PROCESS_PPID);
    if (!before || following->reread_all || following->uptime_ns - member->start_ns < YOUTH ||
        !row_cell_equal(before, now, PROCESS_NAME))
        enqueue(members, member);

    for (int i = 0; i < 2; i++) {
        if (before && row_has(before, PROCESS_READ))
            member->unplaced_io[i] += rise(io_of(before, i), io_of(now, i));
        else if (!before && member->start_ns >= following->earlier_uptime_ns)
            member->unplaced_io[i] += io_of(now, i);
    }
    if (!member->queued)
        place_io(member);
}

void members_follow(struct members *members, struct table *processes, bool reread_all)
{
    struct following following = {members, reread_all, processes->uptime_ns,
                                  members->processes ? members->processes->uptime_ns : INT64_MAX};
    table_diff(members->processes, processes, note_process, &following);
    table_unref(members->processes);
    members->processes = table_ref(processes);
    if (!members->changed)
        return;
    size_t kept = 0;
    vector_each(member, &members->all) {
        if (member->gone)
            row_unref(member->row);
        else
            members->all.items[kept++] = *member;
    }
    members->all.count = kept;
}

const struct member *members_find(const struct members *members, int pid)
{
    return vector_search(&members->all, &pid, compare_ints);
}

/* The last number of NSpid; `*nested` says whether there was more than one. */
static int64_t read_inner_pid(struct members *members, const struct sysroot *root, int pid,
                              bool *nested)
{
    char path[32];
    uint64_t levels[33];
    file_read_all(root->proc, FORMAT(path, "%d/status", pid), &members->text, FILE_SIZE_LIMIT);
    const char *numbers = after_key(members->text.bytes, "NSpid:");
    size_t count = numbers ? scan_numbers(&numbers, levels, COUNT_OF(levels)) : 0;
    *nested = count > 1;
    return count ? (int64_t)levels[count - 1] : -1;
}

/* A runtime whose paths we do not know still shows itself: it starts an init in a cgroup apart. */
static void look_for_init(struct members *members, const struct sysroot *root,
                          const struct member *member)
{
    const struct member *parent = members_find(members, member->ppid);
    struct cgroup *main = member->placement->main;
    bool nested;
    if (main && main->parent && !main->in_container &&
        (!parent || !parent->placement || parent->placement->main != main) &&
        read_inner_pid(members, root, member->pid, &nested) == 1 && nested)
        main->holds_init = true;
}

static void place(struct members *members, struct tree *tree, const struct sysroot *root,
                  struct member *member)
{
    char path[32];
    struct placement *earlier = member->placement;
    if (file_read_all(root->proc, FORMAT(path, "%d/cgroup", member->pid), &members->text,
                      FILE_SIZE_LIMIT) == 0) {
        stir(member, 0, 0);
        member->placement = placement_for(members, tree, &members->text);
    }
    place_io(member);
    if (member->placement == earlier)
        return;
    members->changed = true;
    look_for_init(members, root, member);
}

/*
 * Exit records name no cgroup, so one that was never seen is taken to be where its parent is. Not
 * so under init, whose children are orphans and services from anywhere.
 */
static void place_with_ancestors(struct members *members, struct member *member)
{
    const struct member *ancestor = member;
    for (int steps = 0; ancestor && !ancestor->placement && steps < MOST_ANCESTORS; steps++)
        ancestor = ancestor->ppid == 1 ? NULL : members_find(members, ancestor->ppid);
    member->placement = ancestor ? ancestor->placement : NULL;
    if (ancestor && ancestor->ended && row_has(ancestor->row, MEMBER_CONTAINER))
        for (int column = MEMBER_CONTAINER; column <= MEMBER_CONTAINER_PATH; column++)
            if (column != MEMBER_INNER_PID)
                row_copy_cell(row_edit(&member->row), column, ancestor->row, column);
    members->changed = true;
    place_io(member);
}

void members_read(struct members *members, struct tree *tree, const struct sysroot *root,
                  int64_t deadline_ns)
{
    VECTOR(struct member *) unseen = {0};
    size_t done = 0;
    for (; done < members->queue.count && monotonic_ns() < deadline_ns; done++) {
        struct member *member =
            vector_search(&members->all, &members->queue.items[done], compare_ints);
        if (!member || !member->queued)
            continue;
        member->queued = false;
        /* An exiting process is shown at the top of version 1's hierarchies: it has not moved. */
        const struct row *process = table_find(members->processes, member->row->key);
        if (member->placement && process_has_ended(process))
            place_io(member);
        else if (member->ended)
            vector_push(&unseen, member);
        else
            place(members, tree, root, member);
    }
    vector_each(member, &unseen)
        place_with_ancestors(members, *member);
    vector_free(&unseen);
    if (done)
        memmove(members->queue.items, members->queue.items + done,
                (members->queue.count - done) * sizeof(int));
    members->queue.count -= done;
}

void members_verify(struct members *members, const struct tree *tree, const struct cgroup *cgroup)
{
    int_vector pids = {0};
    for (int i = 0; i < tree->hierarchies.count; i++) {
        if (!(cgroup->present & 1U << i))
            continue;
        read_cgroup_procs(&tree->hierarchies.all[i], cgroup_directory(tree, cgroup, i), &pids);
        vector_each(pid, &pids) {
            struct member *member = vector_search(&members->all, pid, compare_ints);
            if (member && member->placement && member->placement->in[i] != cgroup)
                enqueue(members, member);
        }
    }
    vector_free(&pids);
}

static void keep_older(struct resident *oldest, struct resident candidate)
{
    if (!oldest->pid || candidate.start_ns < oldest->start_ns ||
        (candidate.start_ns == oldest->start_ns && candidate.pid < oldest->pid))
        *oldest = candidate;
}

/*
 * With a relative path, a version 1 runtime nests a container below its own cgroup in each
 * hierarchy.
 */
static void note_other_paths(const struct placement *placement)
{
    struct cgroup *main = placement->main;
    for (int i = 0; main && i < CONTROLLERS; i++) {
        const struct cgroup *other = placement->in[i];
        if (other && other != main && !main->elsewhere[i] &&
            equals(path_leaf(other->path->bytes), path_leaf(main->path->bytes)))
            main->elsewhere[i] = xstrdup(other->path->bytes);
    }
}

void members_count(struct members *members, struct tree *tree)
{
    vector_each(placement, &members->placements) {
        (*placement)->members = (*placement)->ended = (*placement)->io_denied = 0;
        (*placement)->oldest = (struct resident){0};
    }
    vector_each(member, &members->all) {
        if (member->placement && member->ended)
            member->placement->ended++;
        if (!member->placement || member->ended)
            continue;
        member->placement->members++;
        member->placement->io_denied += member->io_denied;
        keep_older(&member->placement->oldest,
                   (struct resident){member->pid, member->ppid, member->start_ns});
    }
    vector_each(cgroup, &tree->all) {
        (*cgroup)->processes = (*cgroup)->main_of = (*cgroup)->io_denied = 0;
        (*cgroup)->recounted |= (*cgroup)->stirred;
        (*cgroup)->resident = (struct resident){0};
    }
    for (size_t i = members->placements.count; i--;) {
        struct placement *placement = members->placements.items[i];
        if (!placement->members && !placement->ended) {
            placement_free(placement);
            vector_remove(&members->placements, i);
            continue;
        }
        if (!placement->members)
            continue;
        note_other_paths(placement);
        for (struct cgroup *cgroup = placement->main; cgroup;
             cgroup = cgroup->recognised ? NULL : cgroup->parent)
            cgroup->main_of += placement->members;
        vector_each(cgroup, &placement->lineage) {
            (*cgroup)->processes += placement->members;
            (*cgroup)->io_denied += placement->io_denied;
            keep_older(&(*cgroup)->resident, placement->oldest);
        }
    }
}

static void describe(struct members *members, const struct sysroot *root, struct member *member)
{
    /* Its container may have stopped with it, and has then lost its name. */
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
        container && !member->ended ? read_inner_pid(members, root, member->pid, &nested) : -1;
    if (inner_pid >= 0)
        row_set(row, MEMBER_INNER_PID, inner_pid);
    else
        row_unset(row, MEMBER_INNER_PID);
}

void members_fill(struct members *members, const struct sysroot *root, struct table *table)
{
    vector_reserve(&table->rows, members->all.count);
    vector_each(member, &members->all) {
        if (!member->placement)
            continue;
        describe(members, root, member);
        table_share_next(table, member->row);
    }
    members->changed = false;
}

void members_free(struct members *members)
{
    vector_each(member, &members->all)
        row_unref(member->row);
    vector_each(placement, &members->placements)
        placement_free(*placement);
    vector_free(&members->all);
    vector_free(&members->placements);
    vector_free(&members->queue);
    table_unref(members->processes);
    buffer_free(&members->text);
}
