#include "backends/common/cgroup_hierarchy.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "backends/common/mounts.h"
#include "util/parse.h"
#include "util/path.h"

#define USUAL_MOUNT "sys/fs/cgroup"

static const char *const controller_names[CONTROLLERS] = {
    [CPU] = "cpu",         [CPUACCT] = "cpuacct", [MEMORY] = "memory", [UNIFIED] = "",
    [PIDS] = "pids",       [BLKIO] = "blkio",     [CPUSET] = "cpuset", [SYSTEMD] = "name=systemd",
    [FREEZER] = "freezer",
};

/* `options` names the controllers of a version 1 mount, and is NULL for version 2. */
static void add_mount(struct hierarchies *hierarchies, const struct sysroot *root,
                      const char *point, const char *top, const char *options)
{
    struct hierarchy hierarchy = {directory_open(root->fd, point), !options, CONTROLLERS};
    for (int controller = 0; controller < CONTROLLERS && hierarchy.fd >= 0; controller++) {
        bool has = controller == UNIFIED
                       ? !options
                       : options && has_option(options, controller_names[controller]);
        if (has && hierarchies->of[controller] < 0) {
            hierarchies->of[controller] = hierarchies->count;
            hierarchy.controller = (enum controller)controller;
        }
    }
    if (hierarchy.controller == CONTROLLERS) {
        file_close(&hierarchy.fd);
        return;
    }
    hierarchy.top = xstrdup(top);
    hierarchies->all[hierarchies->count++] = hierarchy;
}

/*
 * Reads the mount table backwards, because a later mount on a mount point hides the earlier ones.
 * Mounts under /sys/fs/cgroup are preferred to all others.
 */
static void add_listed_mounts(struct hierarchies *hierarchies, const struct sysroot *root)
{
    struct buffer text = {0};
    VECTOR(struct mount) mounts = {0};
    struct mount mount;
    mounts_read(root, &text);
    for (char *cursor = text.bytes; mount_next(&cursor, &mount);)
        if (starts_with(mount.type, "cgroup") && mount.point[0] == '/')
            vector_push(&mounts, mount);
    for (int usual = 1; usual >= 0; usual--) {
        for (size_t i = mounts.count; i--;) {
            mount = mounts.items[i];
            if (path_within(mount.point, "/" USUAL_MOUNT) == usual)
                add_mount(hierarchies, root, mount.point + 1, mount.root,
                          equals(mount.type, "cgroup2") ? NULL : mount.options);
        }
    }
    vector_free(&mounts);
    buffer_free(&text);
}

/* For a --sysroot with no mount table. Version 1 mounts are named after their controllers. */
static void add_usual_mounts(struct hierarchies *hierarchies, const struct sysroot *root)
{
    string_vector names = {0};
    if (!file_exists(root->fd, USUAL_MOUNT "/cgroup.controllers"))
        directory_names(root->fd, USUAL_MOUNT, &names);
    vector_each(name, &names) {
        char point[PATH_MAX];
        const char *options = equals(*name, "systemd") ? controller_names[SYSTEMD] : *name;
        add_mount(hierarchies, root, FORMAT(point, USUAL_MOUNT "/%s", *name), "/",
                  equals(*name, "unified") ? NULL : options);
    }
    if (!hierarchies->count)
        add_mount(hierarchies, root, USUAL_MOUNT, "/", NULL);
    strings_free(&names);
}

void read_cgroup_procs(const struct hierarchy *hierarchy, const char *directory, int_vector *pids)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    uint64_t pid;
    pids->count = 0;
    file_read_all(hierarchy->fd, FORMAT(path, "%s/cgroup.procs", directory), &text,
                  FILE_SIZE_LIMIT);
    for (const char *line = text.bytes; line; line = next_line(line))
        if (scan_u64(&line, &pid))
            vector_push(pids, (int)pid);
    buffer_free(&text);
}

static const char *listed_path(const char *text, enum controller controller, size_t *length)
{
    for (const char *line = text; line; line = next_line(line)) {
        char names[256];
        const char *list = line + strcspn(line, ":\n");
        const char *path = *list == ':' ? list + 1 + strcspn(list + 1, ":\n") : list;
        if (path[0] != ':' || path[1] != '/')
            continue;
        FORMAT(names, "%.*s", (int)(path - list - 1), list + 1);
        if (controller == UNIFIED ? !*names : has_option(names, controller_names[controller])) {
            *length = strcspn(path + 1, "\n");
            return path + 1;
        }
    }
    return NULL;
}

static int count_steps_up(const char **path)
{
    int steps = 0;
    for (; path_within(*path, "/.."); *path += strlen("/.."))
        steps++;
    return steps;
}

static void add_subdirectory(void *names, const char *name, unsigned char type)
{
    if (type == DT_DIR)
        vector_push((string_vector *)names, xstrdup(name));
}

/* Finds the directory, `depth` levels down, under which `own_path` contains hwtop's own pid. */
static char *find_namespace_top(const struct hierarchy *hierarchy, int depth, const char *own_path)
{
    string_vector level = {0}, names = {0};
    vector_push(&level, xstrdup("."));
    while (depth--) {
        string_vector next = {0};
        vector_each(directory, &level) {
            directory_visit(hierarchy->fd, *directory, add_subdirectory, &names);
            vector_each(name, &names)
                vector_push(&next, xformat("%s/%s", *directory, *name));
            strings_free(&names);
        }
        strings_free(&level);
        level = next;
    }
    char *found = NULL, path[PATH_MAX];
    int_vector pids = {0};
    vector_each(directory, &level) {
        read_cgroup_procs(hierarchy, FORMAT(path, "%s%s", *directory, own_path), &pids);
        if (!found && ints_contain(&pids, getpid()))
            found = xstrdup(*directory + 1);
    }
    vector_free(&pids);
    strings_free(&level);
    return found;
}

/*
 * Inside a cgroup namespace, a mount that was made outside has a top such as "/../..". The paths in
 * /proc/PID/cgroup are then relative to the namespace's top, and the kernel does not say which
 * directory that is. hwtop finds it by searching for its own pid.
 */
static void resolve_namespace_top(struct hierarchy *hierarchy)
{
    const char *rest = hierarchy->top;
    int depth = count_steps_up(&rest);
    if (!depth)
        return;
    char text[4096], own[PATH_MAX];
    size_t length;
    file_read_small(AT_FDCWD, "/proc/self/cgroup", text, sizeof text);
    const char *path = listed_path(text, hierarchy->controller, &length);
    if (path && !*rest)
        hierarchy->namespace_top =
            find_namespace_top(hierarchy, depth, FORMAT(own, "%.*s", (int)length, path));
    if (hierarchy->namespace_top) {
        free(hierarchy->top);
        hierarchy->top = xstrdup("/");
    }
}

void hierarchies_open(struct hierarchies *hierarchies, const struct sysroot *root)
{
    *hierarchies = (struct hierarchies){0};
    array_each(index, hierarchies->of)
        *index = -1;
    add_listed_mounts(hierarchies, root);
    if (!hierarchies->count && !root->live)
        add_usual_mounts(hierarchies, root);

    /* A controller that no version 1 hierarchy has is on the unified hierarchy. */
    array_each(index, hierarchies->of)
        if (*index < 0)
            *index = hierarchies->of[UNIFIED];
    for (int i = 0; i < hierarchies->count; i++)
        resolve_namespace_top(&hierarchies->all[i]);
}

void hierarchies_close(struct hierarchies *hierarchies)
{
    while (hierarchies->count) {
        struct hierarchy *hierarchy = &hierarchies->all[--hierarchies->count];
        file_close(&hierarchy->fd);
        free(hierarchy->top);
        free(hierarchy->namespace_top);
    }
}

const char *hierarchy_directory(const struct hierarchy *hierarchy, const char *path)
{
    if (!path_within(path, hierarchy->top))
        return NULL;
    const char *rest = path + strlen(hierarchy->top);
    rest += *rest == '/';
    if (equals(rest, "..") || starts_with(rest, "../") || strstr(rest, "/.."))
        return NULL;
    return *rest ? rest : ".";
}

bool proc_cgroup_path(const struct hierarchies *hierarchies, const char *text,
                      enum controller controller, char path[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    size_t length;
    const char *listed = listed_path(text, controller, &length);
    if (!listed)
        return false;
    char own[PATH_MAX];
    FORMAT(own, "%.*s", (int)length, listed);
    if (ends_with(own, deleted))
        own[strlen(own) - strlen(deleted)] = '\0';

    int index = hierarchies->of[controller];
    const char *top = index >= 0 ? hierarchies->all[index].namespace_top : NULL, *rest = own;
    format_into(path, PATH_MAX, "%s", top ? top : "");
    for (int steps = top ? count_steps_up(&rest) : 0; steps && *path; steps--)
        *strrchr(path, '/') = '\0';
    size_t used = strlen(path);
    format_into(path + used, PATH_MAX - used, "%s",
                used && equals(rest, "/") ? ""
                : used || *rest           ? rest
                                          : "/");
    return true;
}
