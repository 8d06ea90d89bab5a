#include "util/descriptors.h"

#include <sys/resource.h>

#include "util/base.h"

#define SMALLEST_RESERVE 64
#define RESERVE_DIVISOR 8 /* the reserve is an eighth of the limit, if that is more */

/*
 * The weights are chosen for a limit of 1,024 descriptors on 224 CPUs. The counters then get 448,
 * which is enough to measure IPC on every CPU. The profile gets 256, which is enough for a ring
 * buffer on every CPU.
 */
static const size_t weights[] = {
    [DESCRIPTORS_COUNTERS] = 7,
    [DESCRIPTORS_PROFILE] = 4,
    [DESCRIPTORS_PROCESS_FILES] = 2,
    [DESCRIPTORS_CONNECTIONS] = 1,
};

size_t descriptor_share(enum descriptor_user user)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    uint64_t reserve = MAX(files.rlim_cur / RESERVE_DIVISOR, SMALLEST_RESERVE), total_weight = 0;
    array_each(weight, weights)
        total_weight += *weight;
    return (size_t)(rise(reserve, files.rlim_cur) * weights[user] / total_weight);
}
