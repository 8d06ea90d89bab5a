#include "backends/trace/stacks/sampling.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/common/perf.h"
#include "backends/process/columns.h"
#include "backends/trace/bpf_object.h"
#include "backends/trace/prerequisites.h"
#include "backends/trace/stacks/unwind.h"
#include "util/descriptors.h"
#include "util/old_linux.h"

#define PERIOD (10 * MILLISECOND)
#define RING_SIZE ((size_t)512 << 10) /* what an ordinary user may lock for each CPU */
#define ALL_RINGS_SIZE ((size_t)64 << 20)
#define MAX_DESCRIPTORS 8192

static int open_event(const struct sampling *sampling, struct perf_event_attr *event, int pid,
                      int cpu)
{
    event->size = sizeof *event;
    event->type = PERF_TYPE_SOFTWARE;
    event->exclude_kernel = event->exclude_callchain_kernel = sampling->user_only;
    event->watermark = true;
    event->wakeup_watermark = (uint32_t)(sampling->is_prompt ? STACK_COPY_SIZE : RING_SIZE / 4);
    if (sampling->has_monotonic_time)
        perf_use_monotonic_time(event);
    return perf_open(event, pid, cpu, -1, 0);
}

static struct perf_event_attr sampling_attributes(void)
{
    return (struct perf_event_attr){
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERIOD,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = SAMPLED_REGISTERS,
        .sample_stack_user = STACK_COPY_SIZE,
        .disabled = true,
        .exclude_idle = true,
        .sample_id_all = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
    };
}

/*
 * A large ring holds the samples that arrive while a big library's symbols are read. With many
 * CPUs, the rings are smaller.
 */
static size_t preferred_ring_size(void)
{
    size_t size = RING_SIZE, cpus = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    while (size < 8 * RING_SIZE && 2 * size * cpus <= ALL_RINGS_SIZE)
        size *= 2;
    return size;
}

static bool map_ring(const struct sampling *sampling, struct ring *ring, size_t size)
{
    void *page =
        mmap(NULL, sampling->page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    ring->page = page == MAP_FAILED ? NULL : page;
    ring->size = size;
    return ring->page;
}

/*
 * Returns 0 or -errno. When sampling by thread, a dummy event owns the ring, and the threads'
 * events write to it.
 */
static int open_ring(struct sampling *sampling, const struct tracer *tracer, int cpu)
{
    struct perf_event_attr event = sampling->by_thread
                                       ? (struct perf_event_attr){.config = PERF_COUNT_SW_DUMMY}
                                       : sampling_attributes();
    int fd = open_event(sampling, &event, sampling->by_thread ? 0 : -1, cpu);
    if (fd < 0)
        return fd == -ENODEV ? 0 : fd; /* ENODEV: the CPU has gone offline */
    struct ring *ring = vector_push(&sampling->rings, (struct ring){cpu, fd});
    if (!map_ring(sampling, ring, sampling->by_thread ? RING_SIZE : preferred_ring_size()) &&
        !map_ring(sampling, ring, RING_SIZE))
        return -ENOMEM;
    if (epoll_ctl(sampling->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) < 0)
        return -errno;
    if (sampling->by_thread)
        return 0;
    if (tracer->bpf) {
        int filter = trace_bpf_program_fd(tracer->bpf, "keep_sample");
        if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, filter) < 0)
            return -errno;
    }
    return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
}

static bool may_sample(int pid, int cpu)
{
    int fd =
        open_event(&(struct sampling){0}, &(struct perf_event_attr){.disabled = true}, pid, cpu);
    bool is_allowed = fd >= 0;
    file_close(&fd);
    return is_allowed;
}

bool may_sample_kernel(void)
{
    return may_sample(0, -1);
}

static size_t descriptor_budget(void)
{
    return MIN(descriptor_share(DESCRIPTORS_PROFILE), MAX_DESCRIPTORS);
}

/* Half of the descriptors are left for the processes that enter the scope later. */
static bool has_too_many_threads(const struct trace_scope *scope, size_t cpus)
{
    process_vector processes = {0};
    size_t threads = 0;
    scope_processes(scope, &processes);
    vector_each(process, &processes)
        threads += row_counter(*process, PROCESS_THREADS);
    vector_free(&processes);
    return threads * cpus > descriptor_budget() / 2;
}

/*
 * Without BPF, sampling every CPU copies the stacks of processes outside the scope too. So it is
 * chosen only for the whole machine, or for a scope with too many threads.
 */
static void choose_method(struct sampling *sampling, const struct trace_scope *scope,
                          const struct table *cpus)
{
    bool is_job = scope->filter.ancestor, is_whole_machine = scope_is_whole_machine(scope);
    bool by_cpu = !is_job && table_size(cpus) &&
                  (is_whole_machine || has_too_many_threads(scope, table_size(cpus))) &&
                  may_sample(-1, (int)cpus->rows.items[0]->key.id);
    sampling->by_thread = !by_cpu;
    sampling->children_inherit = !by_cpu && (is_job || !perf_has_inherit_thread());
    sampling->filters = by_cpu ? !is_whole_machine : sampling->children_inherit && !is_job;
    sampling->left_out = by_cpu && is_whole_machine ? getpid() : 0;
}

static bool fail_to_open_rings(struct tracer *tracer, const struct sysroot *root, int error)
{
    if (error == -EACCES || error == -EPERM) {
        explain_sampling_denied(root, &tracer->note);
        return false;
    }
    if (error != -ENOMEM)
        return tracer_fail_errno(tracer, "cannot sample stacks", error);
    reason_set(&tracer->note, REASON_LIMIT,
               "cannot lock 516K of memory for each CPU; end another profile, or raise ulimit -l "
               "or kernel.perf_event_mlock_kb");
    reason_set_fix(&tracer->note, "sudo sysctl kernel.perf_event_mlock_kb=4096");
    return false;
}

bool sampling_start(struct sampling *sampling, struct tracer *tracer,
                    const struct trace_scope *scope)
{
    sampling->page_size = (size_t)scope->root->page_bytes;

    sampling->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    int result = sampling->poll_fd < 0 ? -errno : 0;
    sampling->user_only = !may_sample_kernel();
    sampling->is_prompt = !tracer->bpf;
    sampling->has_monotonic_time = perf_has_monotonic_time();

    const struct table *cpus = snapshot_table(scope->snapshot, "cpus");
    if (table_size(cpus) > descriptor_share(DESCRIPTORS_PROFILE))
        return tracer_fail(tracer, REASON_LIMIT,
                           "too few file descriptors for a profile of %zu CPUs; raise ulimit -n",
                           table_size(cpus));
    if (!tracer->bpf)
        choose_method(sampling, scope, cpus);
    for (size_t i = 0; result == 0 && i < table_size(cpus); i++)
        result = open_ring(sampling, tracer, (int)cpus->rows.items[i]->key.id);
    if (result < 0)
        return fail_to_open_rings(tracer, scope->root, result);
    if (sampling->user_only)
        tracer_caveat(tracer, "without root, only this user's processes are sampled, and their "
                              "time in the kernel is left out");
    sampling_follow(sampling, tracer, scope);
    return true;
}

/* Returns 0 or -errno. */
static int sample_process(struct sampling *sampling, const struct trace_scope *scope,
                          struct sampled_process *sampled)
{
    char path[32];
    int_vector threads = {0};
    int result = 0;
    directory_numbers(scope->root->proc, FORMAT(path, "%d/task", (int)sampled->process.id), "",
                      &threads);
    if (sampling->descriptors + (threads.count + 1) * sampling->rings.count > descriptor_budget())
        result = -EMFILE;
    for (size_t i = 0; result == 0 && i < threads.count * sampling->rings.count; i++) {
        const struct ring *ring = &sampling->rings.items[i % sampling->rings.count];
        struct perf_event_attr event = sampling_attributes();
        event.inherit = true;
        perf_set_inherit_thread(&event, !sampling->children_inherit);
        int fd = open_event(sampling, &event, threads.items[i / sampling->rings.count], ring->cpu);
        if (fd < 0) {
            result = fd == -ESRCH ? 0 : fd;
            continue;
        }
        vector_push(&sampled->fds, fd);
        sampling->descriptors++;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
            ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            result = -errno;
    }
    vector_free(&threads);
    return result;
}

/*
 * Before Linux 5.13, a new process inherits the events of its ancestors. If it is in the scope, it
 * gets events of its own too, and only their samples are kept. Event ids rise, so its own have the
 * highest ids.
 */
static void keep_samples(struct sampling *sampling, const struct sampled_process *sampled)
{
    struct kept_process kept = {(int)sampled->process.id};
    if (sampled->fds.count)
        ioctl(sampled->fds.items[0], PERF_EVENT_IOC_ID, &kept.first_event);
    size_t at = vector_lower_bound(&sampling->kept, &kept, compare_ints);
    if (at < sampling->kept.count && sampling->kept.items[at].pid == kept.pid)
        sampling->kept.items[at] = kept;
    else
        vector_insert(&sampling->kept, at, kept);
}

bool sampling_keeps(const struct sampling *sampling, int pid, uint64_t event)
{
    if (!sampling->filters)
        return pid != sampling->left_out;
    const struct kept_process *kept = vector_search(&sampling->kept, &pid, compare_ints);
    return kept && event >= kept->first_event;
}

void sampling_prune(struct sampling *sampling)
{
    size_t count = 0;
    vector_each(kept, &sampling->kept)
        if (!kept->has_left)
            sampling->kept.items[count++] = *kept;
    sampling->kept.count = count;
}

static void release_process(struct sampling *sampling, size_t index)
{
    struct sampled_process *sampled = &sampling->processes.items[index];
    vector_each(fd, &sampled->fds)
        file_close(fd);
    sampling->descriptors -= sampled->fds.count;
    vector_free(&sampled->fds);
    vector_remove(&sampling->processes, index);
}

static int compare_key_to_sampled(const void *key, const void *sampled)
{
    return key_compare(*(const struct key *)key,
                       ((const struct sampled_process *)sampled)->process);
}

static void report_unsampled(struct tracer *tracer, const struct row *process, int error)
{
    char action[128];
    FORMAT(action, "cannot sample %d (%s)", (int)process->key.id,
           row_string(process, PROCESS_NAME));
    if (error != -EACCES) {
        tracer_fail_errno(tracer, action, error);
        return;
    }
    tracer->note = *process_denied_reason();
    FORMAT(tracer->note.sentence, "%s: %s", action, process_denied_reason()->sentence);
}

static void follow_process(struct sampling *sampling, struct tracer *tracer,
                           const struct trace_scope *scope, const struct row *process)
{
    struct key key = process->key;
    size_t at = vector_lower_bound(&sampling->processes, &key, compare_key_to_sampled);
    if (at == sampling->processes.count || !key_equal(sampling->processes.items[at].process, key)) {
        vector_insert(&sampling->processes, at, (struct sampled_process){key});
        struct sampled_process *sampled = &sampling->processes.items[at];
        int result = sampling->by_thread ? sample_process(sampling, scope, sampled) : 0;
        if (sampling->filters && (sampled->fds.count || !sampling->by_thread))
            keep_samples(sampling, sampled);
        if (result == -EMFILE)
            tracer_omit(tracer, REASON_LIMIT,
                        "some processes are left out: without BPF, each thread takes a file "
                        "descriptor for each CPU; run hwtop as root, or choose fewer processes");
        else if (result < 0 && (result != -EACCES || !scope_is_whole_machine(scope)))
            report_unsampled(tracer, process, result);
    }
    sampling->processes.items[at].is_in_scope = true;
    struct kept_process *kept = vector_search(&sampling->kept, &(int){(int)key.id}, compare_ints);
    if (kept)
        kept->has_left = false;
}

void sampling_follow(struct sampling *sampling, struct tracer *tracer,
                     const struct trace_scope *scope)
{
    process_vector processes = {0};
    if ((!sampling->by_thread && !sampling->filters) ||
        (scope->filter.ancestor && sampling->has_started))
        return;
    sampling->has_started = true;
    scope_processes(scope, &processes);
    const struct row *subreaper = table_find_id(snapshot_table(scope->snapshot, "processes"),
                                                (uint64_t)scope->filter.ancestor);
    if (subreaper)
        vector_push(&processes, subreaper);
    vector_each(sampled, &sampling->processes)
        sampled->is_in_scope = false;
    vector_each(kept, &sampling->kept)
        kept->has_left = true;
    vector_each(process, &processes)
        follow_process(sampling, tracer, scope, *process);
    for (size_t i = sampling->processes.count; i--;)
        if (!sampling->processes.items[i].is_in_scope)
            release_process(sampling, i);
    vector_free(&processes);
}

void sampling_stop(struct sampling *sampling)
{
    while (sampling->processes.count)
        release_process(sampling, sampling->processes.count - 1);
    vector_each(ring, &sampling->rings) {
        if (ring->page)
            munmap(ring->page, sampling->page_size + ring->size);
        file_close(&ring->fd);
    }
    vector_free(&sampling->processes);
    vector_free(&sampling->kept);
    vector_free(&sampling->rings);
}

void ring_take(const struct sampling *sampling, const struct ring *ring, struct buffer *out)
{
    const char *data = (const char *)ring->page + sampling->page_size;
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    size_t start = ring->page->data_tail % ring->size, size = head - ring->page->data_tail;
    size_t before_end = MIN(size, ring->size - start);
    buffer_add(out, data + start, before_end);
    buffer_add(out, data, size - before_end);
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
}
