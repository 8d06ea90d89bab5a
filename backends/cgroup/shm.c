#include "backends/cgroup/shm.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "backends/cgroup/runtimes/containers.h"
#include "backends/common/procfs.h"

/*
 * A timed call. A container that has no /dev/shm of its own sees the same one as hwtop. That space
 * is not the container's, so the result is -ENOENT.
 */
static int measure_shm(const char *path, struct buffer *answer)
{
    struct stat theirs, ours;
    struct statvfs space;
    if (stat(path, &theirs) < 0 || statvfs(path, &space) < 0)
        return -errno;
    if (stat("/dev/shm", &ours) == 0 && ours.st_dev == theirs.st_dev)
        return -ENOENT;
    int64_t sizes[] = {(int64_t)(rise(space.f_bfree, space.f_blocks) * space.f_frsize),
                       (int64_t)(space.f_blocks * space.f_frsize)};
    buffer_add(answer, sizes, sizeof sizes);
    return 0;
}

static void take_shm(void *context, int result, struct buffer *answer)
{
    struct cgroup *cgroup = context;
    int64_t sizes[] = {NO_VALUE, NO_VALUE};
    cgroup->shm_denied = is_denial(result);
    if (result == 0)
        memcpy(sizes, answer->bytes, sizeof sizes);
    cgroup_set(cgroup, CGROUP_SHM, sizes[0]);
    cgroup_set(cgroup, CGROUP_SHM_SIZE, sizes[1]);
}

bool measure_containers_shm(const struct tree *tree, struct sample_context *ctx)
{
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        char path[PATH_MAX];
        if (!cgroup->read_this_sample || !cgroup->oldest.pid || !is_container(cgroup))
            continue;
        FORMAT(path, "%s/proc/%d/root/dev/shm", ctx->root->prefix, cgroup->oldest.living_thread);
        timed_calls_add(ctx->timed_calls, measure_shm, path, take_shm, cgroup);
    }
    timed_calls_finish(ctx->timed_calls);
    vector_each(cgroup, &tree->all)
        if ((*cgroup)->shm_denied && is_container(*cgroup))
            return true;
    return false;
}
