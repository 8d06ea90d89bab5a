#include "backends/cgroup/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "backends/cgroup/runtimes/runtimes.h"
#include "backends/common/text_limits.h"
#include "util/path.h"

#define MAX_CGROUPS 100000

static int compare_ids(const void *id, const void *cgroup)
{
    return COMPARE(*(const uint64_t *)id, (*(struct cgroup *const *)cgroup)->id);
}

void tree_open(struct tree *tree, const struct sysroot *root)
{
    *tree = (struct tree){.text = xcalloc(1, CGROUP_TEXT_SIZE), .page_bytes = root->page_bytes};
    hierarchies_open(&tree->hierarchies, root);
    /*
     * The machine's real root cgroup is the only one without cgroup.type in version 2, and the only
     * one with release_agent in version 1.
     */
    const struct hierarchy *first = tree->hierarchies.all;
    tree->top_is_container = root->live && tree->hierarchies.count && equals(first->top, "/") &&
                             (first->is_v2 ? file_exists(first->fd, "cgroup.type")
                                           : !file_exists(first->fd, "release_agent"));
}

void cgroup_set(struct cgroup *cgroup, int column, int64_t value)
{
    if ((row_has(cgroup->row, column) ? row_number(cgroup->row, column) : NO_VALUE) == value)
        return;
    if (value == NO_VALUE)
        row_unset(row_edit(&cgroup->row), column);
    else
        row_set(row_edit(&cgroup->row), column, value);
}

void cgroup_set_string(struct cgroup *cgroup, int column, const char *string)
{
    const struct text *current = row_text(cgroup->row, column);
    struct buffer scratch = {0};
    string = cut_name(&scratch, string);
    if (string ? !text_is(current, string, strlen(string)) : current != NULL)
        row_set_string(row_edit(&cgroup->row), column, string);
    buffer_free(&scratch);
}

const char *cgroup_directory(const struct tree *tree, const struct cgroup *cgroup, int hierarchy)
{
    if (hierarchy < 0)
        return NULL;
    const char *path =
        cgroup->present & 1U << hierarchy ? cgroup->path->bytes : cgroup->other_paths[hierarchy];
    return path ? hierarchy_directory(&tree->hierarchies.all[hierarchy], path) : NULL;
}

static void move_oom_kills_to_parent(const struct cgroup *cgroup)
{
    if (cgroup->parent && cgroup->subtree_oom_kills != NO_VALUE)
        cgroup->parent->removed_child_oom_kills += cgroup->subtree_oom_kills;
}

static void reset_cgroup(const struct tree *tree, struct cgroup *cgroup, uint64_t inode)
{
    move_oom_kills_to_parent(cgroup);
    cgroup->subtree_oom_kills = cgroup->removed_child_oom_kills = 0;
    cgroup->created_while_running = tree->initial_scan_done;
    row_unref(cgroup->row);
    row_unref(cgroup->traffic);
    cgroup->row = row_new(&cgroup_spec, (struct key){cgroup->id, inode});
    cgroup->traffic = NULL;
    row_set_text(cgroup->row, CGROUP_PATH, cgroup->path);
    row_set_string(cgroup->row, CGROUP_NAME, cgroup->parent ? path_leaf(cgroup->path->bytes) : "/");
    if (cgroup->parent)
        row_set_counter(cgroup->row, CGROUP_PARENT, cgroup->parent->id);
    cgroup->own = cgroup->effective = NO_LIMITS;
    cgroup->read_ns = cgroup->limits_read_ns = cgroup->group_kills = cgroup->seen_group_kills = 0;
    cgroup->cpu_ns = cgroup->oom_kills = NO_VALUE;
    array_each(counter, cgroup->throttling)
        *counter = (struct throttle_counter){NO_VALUE, NO_VALUE};
    cgroup->reported_oom_kills = cgroup->hidden_memory_limit = NO_VALUE;
    for (int i = 0; i < 2; i++)
        cgroup->io[i] = cgroup->requests[i] = cgroup->blkio_base[i] = NO_VALUE;
    cgroup->has_read_io_limits = false;
}

void tree_check(const struct tree *tree, struct cgroup *cgroup)
{
    uint64_t inodes[CONTROLLERS];
    cgroup->present = 0;
    for (int i = 0; i < tree->hierarchies.count; i++) {
        const struct hierarchy *hierarchy = &tree->hierarchies.all[i];
        const char *directory = hierarchy_directory(hierarchy, cgroup->path->bytes);
        struct stat status;
        if (directory && fstatat(hierarchy->fd, directory, &status, 0) == 0) {
            cgroup->present |= 1U << i;
            inodes[i] = status.st_ino;
        }
    }
    if (!cgroup->present)
        return;
    if (!(cgroup->present & 1U << cgroup->identified_by))
        cgroup->identified_by = __builtin_ctz(cgroup->present);
    uint64_t inode = inodes[cgroup->identified_by];
    if (inode != cgroup->row->key.generation)
        reset_cgroup(tree, cgroup, inode);
}

static struct cgroup *add_below(struct tree *tree, struct cgroup *parent, const char *path,
                                size_t length)
{
    uint64_t id = hash_bytes(path, length);
    size_t at = vector_lower_bound(&tree->by_id, &id, compare_ids);
    if (at < tree->by_id.count && tree->by_id.items[at]->id == id)
        return tree->by_id.items[at];

    struct cgroup *cgroup = xcalloc(1, sizeof *cgroup);
    cgroup->id = id;
    cgroup->path = text_new(path, length);
    cgroup->parent = parent;
    char container_id[ID_SIZE];
    cgroup->has_container_name = match_container_path(cgroup->path->bytes, container_id) != NULL;
    cgroup->in_container = cgroup->has_container_name || (parent && parent->in_container);
    if (parent)
        parent->references++;
    reset_cgroup(tree, cgroup, 0);
    vector_push(&tree->all, cgroup);
    vector_insert(&tree->by_id, at, cgroup);
    return cgroup;
}

struct cgroup *tree_add(struct tree *tree, const char *path)
{
    struct cgroup *cgroup = add_below(tree, NULL, "/", 1);
    for (size_t end = 0; path[end] && path[end + 1];) {
        end += 1 + strcspn(path + end + 1, "/");
        cgroup = add_below(tree, cgroup, path, end);
    }
    return cgroup;
}

struct scan {
    struct tree *tree;
    int hierarchy;
    struct cgroup *parent;
    VECTOR(struct cgroup *) to_list;
};

static void note_directory(void *context, const char *name, unsigned char type)
{
    struct scan *scan = context;
    const struct hierarchy *hierarchy = &scan->tree->hierarchies.all[scan->hierarchy];
    char path[PATH_MAX];
    struct stat status;
    if (type != DT_DIR || scan->tree->all.count >= MAX_CGROUPS)
        return;
    size_t length =
        strlen(FORMAT(path, "%s/%s", scan->parent->parent ? scan->parent->path->bytes : "", name));
    const char *directory = hierarchy_directory(hierarchy, path);
    if (length + 1 == sizeof path || !directory ||
        fstatat(hierarchy->fd, directory, &status, 0) < 0)
        return;
    struct cgroup *cgroup = add_below(scan->tree, scan->parent, path, length);
    cgroup->seen |= 1U << scan->hierarchy;
    /*
     * A link count of 2 means no subdirectories. This avoids listing the dozens of files in each
     * leaf.
     */
    if (status.st_nlink != 2)
        vector_push(&scan->to_list, cgroup);
}

void tree_scan(struct tree *tree)
{
    struct scan scan = {tree};
    bool complete = true;
    for (; scan.hierarchy < tree->hierarchies.count; scan.hierarchy++) {
        const struct hierarchy *hierarchy = &tree->hierarchies.all[scan.hierarchy];
        (*vector_push(&scan.to_list, tree_add(tree, hierarchy->top)))->seen |= 1U << scan.hierarchy;
        while (scan.to_list.count) {
            scan.parent = scan.to_list.items[--scan.to_list.count];
            const char *directory = hierarchy_directory(hierarchy, scan.parent->path->bytes);
            complete &=
                !is_shortage(directory_visit(hierarchy->fd, directory, note_directory, &scan));
        }
    }
    vector_free(&scan.to_list);
    vector_each(cgroup, &tree->all) {
        if (!complete) /* after a failed listing, an unseen cgroup may still exist */
            (*cgroup)->seen |= (*cgroup)->present;
        (*cgroup)->had_activity |= (*cgroup)->seen != (*cgroup)->present;
        (*cgroup)->present = (*cgroup)->seen;
        (*cgroup)->seen = 0;
    }
}

static void cgroup_free(struct cgroup *cgroup)
{
    array_each(path, cgroup->other_paths)
        free(*path);
    links_free(&cgroup->links);
    row_unref(cgroup->traffic);
    row_unref(cgroup->row);
    text_unref(cgroup->path);
    free(cgroup);
}

void tree_prune(struct tree *tree)
{
    for (size_t i = tree->all.count; i--;) {
        struct cgroup *cgroup = tree->all.items[i];
        if (!cgroup_is_gone(cgroup) || cgroup->container)
            continue;
        size_t at = vector_lower_bound(&tree->by_id, &cgroup->id, compare_ids);
        vector_remove(&tree->by_id, at);
        vector_remove(&tree->all, i);
        move_oom_kills_to_parent(cgroup);
        if (cgroup->parent)
            cgroup->parent->references--;
        cgroup_free(cgroup);
    }
}

void tree_free(struct tree *tree)
{
    vector_each(cgroup, &tree->all)
        cgroup_free(*cgroup);
    vector_free(&tree->all);
    vector_free(&tree->by_id);
    free(tree->text);
    hierarchies_close(&tree->hierarchies);
}
