#include "backends/cgroup/controllers.h"

#include "backends/cgroup/disk_sums.h"
#include "backends/common/pressure.h"
#include "util/parse.h"
#include "util/path.h"

#define ONE_CPU 100000 /* in thousandths of a percent */

/* Version 1 writes "no limit" as the largest multiple of the page size. */
#define MIN_UNLIMITED (INT64_C(1) << 62)

struct files {
    const struct tree *tree;
    const struct cgroup *cgroup;
    char *text; /* the content of the last file that was read */
};

static bool is_v2(const struct tree *tree, enum controller controller)
{
    return controller_is_v2(&tree->hierarchies, controller);
}

/* Either name may be NULL, for a file that only one version has. */
static bool read_file(struct files *files, enum controller controller, const char *v2_name,
                      const char *v1_name)
{
    int index = files->tree->hierarchies.of[controller];
    const char *directory = cgroup_directory(files->tree, files->cgroup, index);
    const char *name = is_v2(files->tree, controller) ? v2_name : v1_name;
    char path[PATH_MAX + 64];
    files->text[0] = '\0';
    return directory && name &&
           file_read_small(files->tree->hierarchies.all[index].fd,
                           FORMAT(path, "%s/%s", directory, name), files->text,
                           CGROUP_TEXT_SIZE) >= 0;
}

/* Returns NO_VALUE for "max", "-1" and anything else that is not a count. */
static int64_t number_at(const char *text)
{
    uint64_t value;
    return text && scan_u64(&text, &value) && value < MIN_UNLIMITED ? (int64_t)value : NO_VALUE;
}

static int64_t read_number(struct files *files, enum controller controller, const char *v2_name,
                           const char *v1_name)
{
    read_file(files, controller, v2_name, v1_name);
    return number_at(files->text);
}

static int64_t keyed(const struct files *files, const char *key)
{
    return number_at(after_key(files->text, key));
}

static int64_t keyed_microseconds(const struct files *files, const char *key)
{
    int64_t microseconds = keyed(files, key);
    return microseconds > INT64_MAX / 1000 ? NO_VALUE : microseconds * 1000;
}

static int64_t read_cpu_ns(struct files *files)
{
    int64_t ns = read_number(files, CPUACCT, NULL, "cpuacct.usage");
    if (ns != NO_VALUE)
        return ns;
    read_file(files, UNIFIED, "cpu.stat", NULL);
    return keyed_microseconds(files, "usage_usec ");
}

static void read_io(struct files *files, struct cgroup *cgroup)
{
    static const char *const v1_keys[] = {" Read ", " Write "};
    const struct table *disks = files->tree->disks;
    bool known = read_file(files, BLKIO, "io.stat", "blkio.throttle.io_service_bytes_recursive");
    if (is_v2(files->tree, BLKIO)) {
        int64_t start = known ? 0 : NO_VALUE;
        cgroup->io[0] = sum_over_disks(disks, files->text, " rbytes=", start);
        cgroup->io[1] = sum_over_disks(disks, files->text, " wbytes=", start);
        cgroup->requests[0] = sum_over_disks(disks, files->text, " rios=", start);
        cgroup->requests[1] = sum_over_disks(disks, files->text, " wios=", start);
        return;
    }
    /* Version 1 counts only disks that have a throttle rule, so no line does not mean 0. */
    for (int i = 0; i < 2; i++)
        cgroup->io[i] = sum_over_disks(disks, files->text, v1_keys[i], NO_VALUE);
    bool limits_requests =
        row_has(cgroup->row, CGROUP_READS_LIMIT) || row_has(cgroup->row, CGROUP_WRITES_LIMIT);
    if (limits_requests)
        read_file(files, BLKIO, NULL, "blkio.throttle.io_serviced_recursive");
    for (int i = 0; i < 2; i++)
        cgroup->requests[i] =
            limits_requests ? sum_over_disks(disks, files->text, v1_keys[i], NO_VALUE) : NO_VALUE;
}

bool read_activity(const struct tree *tree, struct cgroup *cgroup)
{
    struct files files = {tree, cgroup, tree->text};
    int64_t earlier[] = {cgroup->cpu_ns, cgroup->io[0], cgroup->io[1], cgroup->tasks};
    cgroup->tasks = read_number(&files, PIDS, "pids.current", "pids.current");
    cgroup->cpu_ns = read_cpu_ns(&files);
    read_io(&files, cgroup);
    return cgroup->cpu_ns != earlier[0] || cgroup->io[0] != earlier[1] ||
           cgroup->io[1] != earlier[2] || cgroup->tasks != earlier[3];
}

/*
 * Version 1 charges buffered writes to no cgroup, and often counts no I/O at all. Its counter and
 * the sum over the cgroup's processes are both lower bounds, so hwtop uses the higher one.
 */
static int64_t io_counter(const struct tree *tree, struct cgroup *cgroup, int direction)
{
    int64_t counted = cgroup->io[direction];
    if (is_v2(tree, BLKIO) && counted != NO_VALUE)
        return counted;
    if (counted != NO_VALUE && cgroup->blkio_base[direction] > counted)
        cgroup->blkio_base[direction] = counted;
    if (cgroup->io_denied)
        return counted != NO_VALUE && direction == 0 ? counted - cgroup->blkio_base[direction]
                                                     : NO_VALUE;
    int64_t by_processes = (int64_t)cgroup->process_io[direction];
    return counted == NO_VALUE ? by_processes
                               : MAX(counted - cgroup->blkio_base[direction], by_processes);
}

void set_activity(const struct tree *tree, struct cgroup *cgroup)
{
    cgroup_set(cgroup, CGROUP_CPU, cgroup->cpu_ns);
    cgroup_set(cgroup, CGROUP_READ, io_counter(tree, cgroup, 0));
    cgroup_set(cgroup, CGROUP_WRITE, io_counter(tree, cgroup, 1));
    cgroup_set(cgroup, CGROUP_READS, cgroup->requests[0]);
    cgroup_set(cgroup, CGROUP_WRITES, cgroup->requests[1]);
}

static int64_t subtract(int64_t whole, int64_t part)
{
    return whole != NO_VALUE && part < whole ? whole - part : whole;
}

/* Before Linux 4.12, memory.stat has no shmem. The two lists of file pages exclude it too. */
static int64_t cache_without_shared(const struct files *files, bool v2)
{
    int64_t cache = keyed(files, v2 ? "file " : "total_cache "),
            shared = keyed(files, v2 ? "shmem " : "total_shmem ");
    if (shared != NO_VALUE)
        return cache == shared ? 0 : subtract(cache, shared);
    int64_t active = keyed(files, v2 ? "active_file " : "total_active_file "),
            inactive = keyed(files, v2 ? "inactive_file " : "total_inactive_file ");
    return active != NO_VALUE && inactive != NO_VALUE ? active + inactive : cache;
}

/* Before Linux 5.9, only file pages had refaults, and their count had no suffix. */
static int64_t refault_bytes(const struct files *files, bool v2)
{
    int64_t pages =
        keyed(files, v2 ? "workingset_refault_file " : "total_workingset_refault_file ");
    if (pages == NO_VALUE && v2)
        pages = keyed(files, "workingset_refault ");
    return pages > INT64_MAX / files->tree->page_bytes ? NO_VALUE : pages * files->tree->page_bytes;
}

static void read_memory(struct files *files, struct cgroup *cgroup)
{
    bool v2 = is_v2(files->tree, MEMORY);
    int64_t usage = read_number(files, MEMORY, "memory.current", "memory.usage_in_bytes");
    read_file(files, MEMORY, "memory.stat", "memory.stat");

    cgroup_set(cgroup, CGROUP_MEMORY,
               subtract(usage, keyed(files, v2 ? "inactive_file " : "total_inactive_file ")));
    cgroup_set(cgroup, CGROUP_ANON, keyed(files, v2 ? "anon " : "total_rss "));
    cgroup_set(cgroup, CGROUP_CACHE, cache_without_shared(files, v2));
    cgroup_set(cgroup, CGROUP_REFAULT, refault_bytes(files, v2));
    int64_t kernel_cache = keyed(files, "slab_reclaimable ");
    /* This limit includes those of ancestors that the mount does not show. */
    cgroup->hidden_memory_limit = keyed(files, "hierarchical_memory_limit ");
    cgroup_set(cgroup, CGROUP_SWAP,
               v2 ? read_number(files, MEMORY, "memory.swap.current", NULL)
                  : keyed(files, "total_swap "));
    if (!v2 && cgroup->hidden_memory_limit != NO_VALUE)
        kernel_cache = read_number(files, MEMORY, NULL, "memory.kmem.usage_in_bytes");
    cgroup_set(cgroup, CGROUP_KERNEL_CACHE, kernel_cache);
    read_file(files, MEMORY, "memory.events", "memory.oom_control");
    if (after_key(files->text, "oom_kill ")) /* keep the last count once the directory is gone */
        cgroup->oom_kills = keyed(files, "oom_kill ");
    if (after_key(files->text, "oom_group_kill "))
        cgroup->group_kills = keyed(files, "oom_group_kill ");
}

int64_t read_memory_peak(const struct tree *tree, const struct cgroup *cgroup)
{
    struct files files = {tree, cgroup, tree->text};
    return read_number(&files, MEMORY, "memory.peak", "memory.max_usage_in_bytes");
}

static bool is_populated(struct files *files, int64_t tasks)
{
    if (files->cgroup->processes || tasks != NO_VALUE)
        return files->cgroup->processes || tasks;
    if (read_file(files, MEMORY, "cgroup.procs", "cgroup.procs") ||
        read_file(files, CPU, "cgroup.procs", "cgroup.procs"))
        return files->text[0];
    return !read_file(files, UNIFIED, "cgroup.events", NULL) || keyed(files, "populated ");
}

void read_usage(const struct tree *tree, struct cgroup *cgroup)
{
    static const char *const pressures[] = {"cpu.pressure", "memory.pressure", "io.pressure"};
    struct files files = {tree, cgroup, tree->text};
    read_memory(&files, cgroup);
    cgroup_set(cgroup, CGROUP_TASKS, cgroup->tasks);
    cgroup->populated = is_populated(&files, cgroup->tasks);
    read_file(&files, CPU, "cpu.stat", "cpu.stat");
    cgroup->throttling[0].now = keyed(&files, "nr_periods ");
    cgroup->throttling[1].now = keyed(&files, "nr_throttled ");
    cgroup->throttling[2].now = is_v2(tree, CPU) ? keyed_microseconds(&files, "throttled_usec ")
                                                 : keyed(&files, "throttled_time ");
    for (int i = 0; i < (int)COUNT_OF(pressures); i++) {
        uint64_t microseconds;
        bool known = read_file(&files, UNIFIED, pressures[i], NULL) &&
                     parse_pressure(files.text, "some", &microseconds);
        cgroup_set(cgroup, CGROUP_CPU_PRESSURE + i, known ? (int64_t)microseconds : NO_VALUE);
    }
}

static int64_t read_quota(struct files *files)
{
    int64_t quota = read_number(files, CPU, "cpu.max", "cpu.cfs_quota_us");
    if (quota > INT64_MAX / ONE_CPU)
        return NO_VALUE;
    int64_t period = is_v2(files->tree, CPU) ? number_at(strchr(files->text, ' '))
                                             : read_number(files, CPU, NULL, "cpu.cfs_period_us");
    return period > 0 && period != NO_VALUE ? quota * ONE_CPU / period : NO_VALUE;
}

static int64_t read_cpuset(struct files *files, int64_t cpu_count)
{
    uint64_t count = 0, first, last;
    if (!read_file(files, CPUSET, "cpuset.cpus.effective", "cpuset.effective_cpus"))
        read_file(files, CPUSET, "cpuset.cpus", "cpuset.cpus");
    for (const char *at = files->text; scan_range(&at, &first, &last);)
        count += rise(first, last + 1);
    return count && count < (uint64_t)cpu_count ? (int64_t)count * ONE_CPU : NO_VALUE;
}

void read_limits(const struct tree *tree, struct cgroup *cgroup, int64_t cpu_count)
{
    struct files files = {tree, cgroup, tree->text};
    cgroup->own.quota = read_quota(&files);
    cgroup->own.cpuset = read_cpuset(&files, cpu_count);
    cgroup->own.memory = read_number(&files, MEMORY, "memory.max", "memory.limit_in_bytes");
    cgroup->own.tasks = read_number(&files, PIDS, "pids.max", "pids.max");
}

/* "8:0 rbps=max wbps=1048576 ..." in version 2, and "8:0 1048576" in version 1. */
static int64_t lowest_over_disks(const struct files *files, const char *key)
{
    int64_t lowest = NO_VALUE;
    for (const char *line = files->text; line; line = next_line(line)) {
        const char *found = memmem(line, strcspn(line, "\n"), key, strlen(key));
        if (found)
            lowest = MIN(lowest, number_at(found + strlen(key)));
    }
    return lowest;
}

void read_io_limits(const struct tree *tree, struct cgroup *cgroup)
{
    static const struct {
        const char *v2_key, *v1_file;
    } limits[] = {{" rbps=", "blkio.throttle.read_bps_device"},
                  {" wbps=", "blkio.throttle.write_bps_device"},
                  {" riops=", "blkio.throttle.read_iops_device"},
                  {" wiops=", "blkio.throttle.write_iops_device"}};
    struct files files = {tree, cgroup, tree->text};
    bool v2 = is_v2(tree, BLKIO);
    for (int i = 0; i < (int)COUNT_OF(limits); i++) {
        if (!v2 || i == 0)
            read_file(&files, BLKIO, "io.max", limits[i].v1_file);
        cgroup_set(cgroup, CGROUP_READ_LIMIT + i,
                   lowest_over_disks(&files, v2 ? limits[i].v2_key : " "));
    }
}

/* On a hybrid machine, runc uses version 1's freezer, and systemd uses version 2's. */
void read_frozen(const struct tree *tree, struct cgroup *cgroup, bool only_v1)
{
    struct files files = {tree, cgroup, tree->text};
    int64_t frozen = NO_VALUE;
    if (read_file(&files, FREEZER, NULL, "freezer.state"))
        frozen = starts_with(files.text, "FROZEN");
    if (frozen != 1 && only_v1)
        return;
    if (frozen != 1 && read_file(&files, UNIFIED, "cgroup.events", NULL) &&
        after_key(files.text, "frozen "))
        frozen = keyed(&files, "frozen ") == 1;
    cgroup_set(cgroup, CGROUP_FROZEN, frozen);
}

/*
 * crun runs a container in a child of the container's cgroup, named "container". It sets the limits
 * there, and systemd may repeat them above.
 */
static bool is_payload(const struct cgroup *cgroup)
{
    const struct cgroup *parent = cgroup->parent;
    return parent && parent->has_container_name && cgroup->processes == parent->processes &&
           equals(path_leaf(cgroup->path->bytes), "container");
}

static void note_rises_and_payloads(const struct tree *tree)
{
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        array_each(counter, cgroup->throttling) {
            bool is_known = counter->now != NO_VALUE && counter->earlier != NO_VALUE;
            counter->rise = is_known ? MAX(counter->now - counter->earlier, 0) : 0;
            counter->earlier = counter->now;
        }
        cgroup->payload = NULL;
        if (is_payload(cgroup))
            cgroup->parent->payload = cgroup;
    }
}

/*
 * Of two nested cgroups with the same quota, the kernel throttles now one, now the other, and often
 * both at once. So each sample takes the higher rise.
 */
static void borrow_throttling(struct cgroup *cgroup, const struct cgroup *other)
{
    for (size_t i = 0; i < COUNT_OF(cgroup->throttling); i++) {
        struct throttle_counter *counter = &cgroup->throttling[i];
        int64_t more = MAX(other->throttling[i].rise - counter->rise, 0);
        counter->borrowed = MIN(counter->borrowed + more, MIN_UNLIMITED - 1);
        counter->rise += more;
    }
}

/* Throttling is counted on the cgroup that has the quota. */
static void set_throttling(struct cgroup *cgroup, int64_t quota, int64_t quota_above)
{
    static const int columns[] = {CGROUP_PERIODS, CGROUP_THROTTLED, CGROUP_THROTTLED_TIME};
    if (quota != NO_VALUE && cgroup->payload && cgroup->payload->own.quota == quota)
        borrow_throttling(cgroup, cgroup->payload);
    if (quota != NO_VALUE && quota_above == quota)
        borrow_throttling(cgroup, cgroup->parent->quota_owner);
    cgroup->quota_owner = quota_above < quota ? cgroup->parent->quota_owner : cgroup;
    const struct throttle_counter *counters = cgroup->quota_owner->throttling;
    bool never = MIN(quota, quota_above) == NO_VALUE && counters[0].now == NO_VALUE &&
                 cgroup->cpu_ns != NO_VALUE;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        int64_t count = counters[i].now;
        cgroup_set(cgroup, columns[i],
                   count != NO_VALUE ? count + counters[i].borrowed
                   : never           ? 0
                                     : NO_VALUE);
    }
}

static void inherit_limits(struct cgroup *cgroup)
{
    const struct cgroup *parent = cgroup->parent;
    struct limits own = cgroup->own, above = parent ? parent->effective : NO_LIMITS;
    struct limits below = cgroup->payload ? cgroup->payload->own : NO_LIMITS;
    own = (struct limits){MIN(own.quota, below.quota), MIN(own.cpuset, below.cpuset),
                          MIN(own.memory, below.memory), MIN(own.tasks, below.tasks)};
    own.memory = MIN(own.memory, cgroup->hidden_memory_limit);
    /*
     * The effective cpuset is not compared with the parent's. The kernel has already narrowed it,
     * and the CPUs of a partition are taken out of the parent's set.
     */
    struct limits *tightest = &cgroup->effective;
    *tightest = (struct limits){MIN(own.quota, above.quota),
                                own.cpuset != NO_VALUE ? own.cpuset : above.cpuset,
                                MIN(own.memory, above.memory), MIN(own.tasks, above.tasks)};
    cgroup_set(cgroup, CGROUP_CPU_LIMIT, MIN(tightest->quota, tightest->cpuset));
    cgroup_set(cgroup, CGROUP_MEMORY_LIMIT, tightest->memory);
    cgroup_set(cgroup, CGROUP_TASK_LIMIT, tightest->tasks);
    set_throttling(cgroup, own.quota, above.quota);
}

void propagate_in_tree(struct tree *tree)
{
    /* Version 2 includes the OOM kills of children. Version 1 does not, so they are summed here. */
    bool summed = is_v2(tree, MEMORY);
    note_rises_and_payloads(tree);
    vector_each(each, &tree->all) {
        struct cgroup *cgroup = *each;
        inherit_limits(cgroup);
        cgroup->subtree_oom_kills = cgroup->oom_kills;
        if (!summed && cgroup->oom_kills != NO_VALUE)
            cgroup->subtree_oom_kills += cgroup->removed_child_oom_kills;
    }
    for (size_t i = tree->all.count; i--;) {
        struct cgroup *cgroup = tree->all.items[i], *parent = cgroup->parent;
        cgroup_set(cgroup, CGROUP_OOM_KILLS, cgroup->subtree_oom_kills);
        if (!summed && parent &&
            MAX(parent->subtree_oom_kills, cgroup->subtree_oom_kills) < MIN_UNLIMITED)
            parent->subtree_oom_kills += cgroup->subtree_oom_kills;
    }
}
