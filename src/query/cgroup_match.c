#include "query/cgroup_match.h"

#include <fnmatch.h>
#include <limits.h>

#include "query/sort.h"
#include "util/path.h"
#include "util/suggest.h"

#define MAX_SUGGESTIONS 5
#define MAX_CANDIDATES 20
#define MIN_DIGEST_LENGTH 32

struct cgroup_names {
    const struct text *path;
    const char *container, *id, *pod, *namespace;
};

typedef VECTOR(struct cgroup_names) names_vector;
typedef bool matcher(const struct cgroup_names *names, const char *pattern);

static void collect_names(const struct snapshot *snapshot, const struct cgroup_selector *selector,
                          enum which_reading which, names_vector *all)
{
    const struct relation *cgroups = schema_relation(snapshot->schema, "cgroups");
    const struct table *table =
        cgroups ? (which == LATEST_READING ? snapshot->now : snapshot->before)[cgroups->slot]
                : NULL;
    if (!table)
        return;
    int path = relation_field(cgroups, "path")->index,
        container = relation_field(cgroups, "container")->index;
    int id = relation_field(cgroups, "container_id")->index,
        pod = relation_field(cgroups, "pod")->index;
    int namespace = relation_field(cgroups, "namespace")->index;
    vector_each(row, &table->rows)
        if (row_has(*row, path) && (selector->kind == BY_CGROUP || row_has(*row, container)))
            vector_push(all,
                        (struct cgroup_names){row_text(*row, path), row_string(*row, container),
                                              row_string(*row, id), row_string(*row, pod),
                                              row_string(*row, namespace)});
}

static bool glob_matches(const char *pattern, const char *name)
{
    return *name && (equals(pattern, name) || fnmatch(pattern, name, 0) == 0);
}

/*
 * Matches a container's name, "pod", "pod/container", "namespace/pod" or "namespace/pod/container".
 */
static bool is_named(const struct cgroup_names *names, const char *pattern)
{
    if (glob_matches(pattern + (*pattern == '/'), names->container) ||
        glob_matches(pattern, names->pod))
        return true;
    char whole[1600];
    if (!*names->pod || !strchr(pattern, '/'))
        return false;
    FORMAT(whole, "%s/%s/%s", names->namespace, names->pod, names->container);
    return glob_matches(pattern, whole) || glob_matches(pattern, strchr(whole, '/') + 1) ||
           glob_matches(pattern, FORMAT(whole, "%s/%s", names->namespace, names->pod));
}

/*
 * Only a hexadecimal id matches by prefix. Some runtimes use names as ids, and job_12 must not
 * match job_123.
 */
static bool has_id(const struct cgroup_names *names, const char *pattern)
{
    bool is_digest = strspn(names->id, "0123456789abcdef") >= MIN_DIGEST_LENGTH;
    return is_digest ? starts_with(names->id, pattern) : equals(names->id, pattern);
}

static bool has_path(const struct cgroup_names *names, const char *pattern)
{
    const char *path = text_or(names->path, "/");
    return equals(path + (*path == '/'), pattern + (*pattern == '/'));
}

static bool ends_in(const struct cgroup_names *names, const char *pattern)
{
    const char *path = text_or(names->path, "/");
    return *pattern != '/' && ends_with(path, pattern) && strlen(path) > strlen(pattern) &&
           path[strlen(path) - strlen(pattern) - 1] == '/';
}

static bool is_unit(const struct cgroup_names *names, const char *pattern)
{
    const char *leaf = path_leaf(text_or(names->path, "/")),
               *suffix = starts_with(leaf, pattern) ? leaf + strlen(pattern) : "";
    return equals(suffix, ".service") || equals(suffix, ".scope") || equals(suffix, ".slice");
}

static size_t keep_matches(const names_vector *all, matcher *matches, const char *pattern,
                           names_vector *found)
{
    vector_each(names, all)
        if (matches(names, pattern))
            vector_push(found, *names);
    return found->count;
}

static void match_cgroup(const names_vector *all, const char *typed, names_vector *found)
{
    static const char mount[] = "/sys/fs/cgroup";
    char pattern[PATH_MAX] = "";
    size_t length = 0;
    bool under_mount = path_within(typed, mount);
    for (const char *at = typed + (under_mount ? strlen(mount) : 0);
         *at && length + 1 < sizeof pattern; at++)
        if (*at != '/' || (at[1] && at[1] != '/'))
            pattern[length++] = *at;

    if (keep_matches(all, has_path, pattern, found))
        return;
    if (!under_mount) {
        if (!keep_matches(all, ends_in, pattern, found))
            keep_matches(all, is_unit, pattern, found);
        return;
    }
    /* In cgroup v1, a path under the mount point starts with a controller's name. */
    static const char *const controllers[] = {
        "/unified", "/systemd", "/cpu",     "/memory", "/blkio",       "/pids",
        "/freezer", "/devices", "/cpuacct", "/cpuset", "/cpu,cpuacct", "/cpuacct,cpu"};
    array_each(controller, controllers)
        if (path_within(pattern, *controller))
            keep_matches(all, has_path, pattern + strlen(*controller), found);
}

/* Fills `found`. Returns true if the pattern is an id prefix of several containers. */
static bool match(const names_vector *all, const struct cgroup_selector *selector,
                  names_vector *found)
{
    if (selector->kind == BY_CGROUP)
        match_cgroup(all, selector->pattern, found);
    return selector->kind == BY_CONTAINER &&
           !keep_matches(all, is_named, selector->pattern, found) &&
           keep_matches(all, has_id, selector->pattern, found) > 1;
}

static void add_path(path_vector *paths, size_t known, const struct text *path)
{
    for (size_t i = 0; i < known; i++)
        if (text_equal(paths->items[i], path))
            return;
    vector_push(paths, path);
}

void cgroup_match(const struct snapshot *snapshot, const struct cgroup_selector *selector,
                  enum which_reading which, path_vector *paths)
{
    names_vector all = {0}, found = {0};
    size_t known = paths->count;
    collect_names(snapshot, selector, which, &all);
    if (!match(&all, selector, &found))
        vector_each(names, &found)
            add_path(paths, known, names->path);
    vector_free(&all);
    vector_free(&found);
}

bool selector_covers(const struct cgroup_selector *selector, const char *path,
                     const char *container)
{
    if (selector->kind == BY_CONTAINER)
        return glob_matches(selector->pattern, container);
    names_vector above = {0}, found = {0};
    for (size_t end = 1, length = strcspn(path, "\n"); end <= length; end++)
        if (end == length || path[end] == '/')
            vector_push(&above, (struct cgroup_names){text_new(path, end)});
    match_cgroup(&above, selector->pattern, &found);
    bool covers = found.count;
    vector_each(names, &above)
        text_unref((struct text *)names->path);
    vector_free(&above);
    vector_free(&found);
    return covers;
}

static void list_nearest(const names_vector *all, const struct cgroup_selector *selector,
                         struct buffer *problem)
{
    sort_vector entries = {0};
    if (!all->items) {
        buffer_add_string(problem,
                          selector->kind == BY_CONTAINER ? "; no container is running" : "");
        return;
    }
    for (uint32_t i = 0; i < all->count; i++) {
        const struct cgroup_names *names = &all->items[i];
        bool is_cgroup = selector->kind == BY_CGROUP;
        size_t by_name =
            name_distance(selector->pattern, is_cgroup ? names->path->bytes : names->container);
        size_t by_other =
            name_distance(is_cgroup ? path_leaf(selector->pattern) : selector->pattern,
                          is_cgroup ? path_leaf(names->path->bytes) : names->pod);
        double distance = (double)(is_cgroup || *names->pod ? MIN(by_name, by_other) : by_name);
        vector_push(&entries,
                    (struct sort_entry){distance, .tie = names->path, .index = i, .known = true});
    }
    sort_entries(&entries, false);
    for (size_t i = 0; i < MIN(entries.count, MAX_SUGGESTIONS); i++) {
        const struct cgroup_names *names = &all->items[entries.items[i].index];
        buffer_printf(problem, "%s%s%s%s", i ? ", " : "; the most similar names are ",
                      selector->kind == BY_CGROUP ? "" : names->pod,
                      selector->kind == BY_CONTAINER && *names->pod ? "/" : "",
                      selector->kind == BY_CGROUP ? names->path->bytes : names->container);
    }

    vector_free(&entries);
}

bool cgroup_match_check(const struct snapshot *snapshot, const struct cgroup_selector *selector,
                        struct buffer *problem)
{
    names_vector all = {0}, found = {0};
    collect_names(snapshot, selector, LATEST_READING, &all);
    bool ambiguous = match(&all, selector, &found), failed = ambiguous || !found.count;
    if (ambiguous) {
        buffer_printf(problem, "'%s' is an id prefix of %zu containers:", selector->pattern,
                      found.count);
        for (size_t i = 0; i < MIN(found.count, MAX_CANDIDATES); i++)
            buffer_printf(problem, "%s %.*s (%s)", i ? "," : "",
                          (int)MAX(strlen(selector->pattern) + 2, 12), found.items[i].id,
                          found.items[i].container);
    } else if (failed) {
        const struct field *name = schema_field(snapshot->schema, "cgroups", "container");
        buffer_printf(problem, "no %s matches '%s'",
                      selector->kind == BY_CGROUP ? "cgroup" : "container", selector->pattern);
        list_nearest(&all, selector, problem);
        if (selector->kind == BY_CONTAINER && name && field_fell_back(snapshot, name))
            buffer_printf(problem, " (%s)", field_missing_sentence(snapshot, name));
    }
    vector_free(&all);
    vector_free(&found);
    return !failed;
}

struct row_pair cgroup_at(const struct snapshot *snapshot, const char *path)
{
    int slot = schema_slot(snapshot->schema, "cgroups");
    return slot < 0 || !path ? (struct row_pair){0}
                             : row_pair_find_id(snapshot, slot, hash_string(path));
}
