/*
 * pthread: uprobes on the thread library of each process in the scope. Each probe is tied to its
 * process, so other processes that use the same library are not slowed.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/process/columns.h"
#include "backends/trace/kinds/thread_library.h"
#include "backends/trace/libbpf.h"
#include "backends/trace/stats.h"

#define MAX_PROCESSES 8
#define TIMEOUT (500 * MILLISECOND) /* for reading the files of one process */

static const char *const programs[] = {"user_leave", "user_enter", NULL};

/*
 * The uprobe_multi link of Linux 6.6. It is declared here because older headers and libbpf lack it.
 */
#define ATTACH_UPROBE_MULTI 48
#define ON_RETURN 1

struct uprobe_multi_link {
    uint32_t program, target, attach_type, flags;
    uint64_t path, offsets, counters, cookies;
    uint32_t count, uprobe_flags, pid, unused;
};

struct probed_process {
    struct key process;
    uint64_t files_hash, inode; /* these and `cancels` are copied from its thread_library */
    bool cancels;
    int_vector fds;
    VECTOR(struct bpf_link *) links;
};

struct probes {
    VECTOR(struct probed_process) processes;
    struct timed_calls *timed_calls;
    bool has_uprobe_multi;
};

static int attach_uprobe_multi(const struct tracer *tracer, const char *program, const char *path,
                               const struct probe_sites *sites, int pid)
{
    struct uprobe_multi_link link = {
        .program = (uint32_t)trace_bpf_program_fd(tracer->bpf, program),
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)sites->offsets,
        .cookies = (uintptr_t)sites->cookies,
        .count = sites->count,
        .uprobe_flags = program == programs[0] ? ON_RETURN : 0,
        .pid = (uint32_t)pid,
    };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
    return fd < 0 ? -errno : fd;
}

/*
 * A kernel with uprobe_multi rejects "/" with EBADF, because it is not a regular file. Early
 * versions followed one thread instead of the whole process. The fix for that also added a check
 * that rejects a negative pid with EINVAL, before it looks at the path.
 */
static bool kernel_has_uprobe_multi(const struct tracer *tracer)
{
    const struct probe_sites dummy_site = {.count = 1};
    return attach_uprobe_multi(tracer, programs[1], "/", &dummy_site, 0) == -EBADF &&
           attach_uprobe_multi(tracer, programs[1], "/", &dummy_site, -1) == -EINVAL;
}

/* Returns 0 or -errno. */
static int attach_program(const struct tracer *tracer, struct probed_process *probed,
                          const char *program, const char *path, const struct probe_sites *sites)
{
    int pid = (int)probed->process.id;
    if (((const struct probes *)tracer->state)->has_uprobe_multi)
        return MIN(
            *vector_push(&probed->fds, attach_uprobe_multi(tracer, program, path, sites, pid)), 0);
    for (uint32_t i = 0; i < sites->count; i++) {
        struct bpf_uprobe_opts options;
        memset(&options, 0, sizeof options);
        options.sz = sizeof options;
        options.bpf_cookie = sites->cookies[i];
        options.retprobe = program == programs[0];
        struct bpf_link *link = libbpf.bpf_program__attach_uprobe_opts(
            trace_bpf_program(tracer->bpf, program), pid, path, sites->offsets[i], &options);
        if (!link)
            return -errno;
        vector_push(&probed->links, link);
    }
    return 0;
}

static void detach(struct probed_process *probed)
{
    vector_each(fd, &probed->fds)
        file_close(fd);
    vector_each(link, &probed->links)
        libbpf.bpf_link__destroy(*link);
    vector_free(&probed->fds);
    vector_free(&probed->links);
}

static void attach(struct tracer *tracer, struct probed_process *probed, int proc,
                   const struct thread_library *library)
{
    char path[48], action[48];
    int pid = (int)probed->process.id;
    if (!library->sites.count) {
        tracer_omit(tracer, REASON_UNSUPPORTED, "process %d has no symbols for pthread functions",
                    pid);
        return;
    }
    int fd = thread_library_open(library, proc, pid), result = MIN(fd, 0);
    FORMAT(path, "/proc/self/fd/%d", fd);
    for (const char *const *program = programs; *program && result == 0; program++)
        result = attach_program(tracer, probed, *program, path, &library->sites);
    file_close(&fd);
    if (result < 0)
        detach(probed);
    if (result < 0 && result != -ESRCH)
        tracer_fail_errno(tracer, FORMAT(action, "cannot probe process %d", pid), result);
    else if (library->cancels)
        tracer_omit(
            tracer, REASON_UNSUPPORTED,
            "process %d uses pthread_cancel, so its condition waits and joins are left out: "
            "probing them could deadlock the process; " PTHREAD_WARNING,
            pid);
}

static void follow_process(struct tracer *tracer, int proc, struct key process)
{
    struct probes *probes = tracer->state;
    struct probed_process *probed = NULL;
    vector_each(each, &probes->processes)
        if (key_equal(each->process, process))
            probed = each;
    if (!probed && probes->processes.count >= MAX_PROCESSES) {
        tracer_omit(tracer, REASON_LIMIT, "only %d processes are traced at a time; choose fewer",
                    MAX_PROCESSES);
        return;
    }
    probed = probed ? probed : vector_push(&probes->processes, (struct probed_process){process});

    struct thread_library library;
    int result = thread_library_find(probes->timed_calls, proc, (int)process.id, probed->files_hash,
                                     &library);
    if (result == CALL_TIMED_OUT)
        tracer_omit(tracer, REASON_TIMED_OUT,
                    "the files of process %d were slow or did not answer; its calls are counted "
                    "only after the files have been read",
                    (int)process.id);
    if (result < 0)
        return;
    probed->files_hash = library.files_hash;
    if (library.inode == probed->inode && library.cancels == probed->cancels)
        return;
    detach(probed);
    probed->inode = library.inode;
    probed->cancels = library.cancels;
    attach(tracer, probed, proc, &library);
}

static void follow_processes(struct tracer *tracer, const struct trace_scope *scope)
{
    struct probes *probes = tracer->state;
    process_vector processes = {0};
    scope_processes(scope, &processes);
    for (size_t i = probes->processes.count; i--;) {
        bool is_in_scope = false;
        vector_each(process, &processes)
            is_in_scope |= key_equal((*process)->key, probes->processes.items[i].process);
        if (!is_in_scope) {
            detach(&probes->processes.items[i]);
            vector_remove(&probes->processes, i);
        }
    }
    vector_each(process, &processes)
        follow_process(tracer, scope->root->proc, (*process)->key);
    vector_free(&processes);
}

static bool load_probes(struct tracer *tracer, const struct trace_scope *scope,
                        bool for_uprobe_multi)
{
    if (!trace_bpf_open(tracer, "functions", programs))
        return false;
    for (const char *const *program = programs; for_uprobe_multi && *program; program++)
        libbpf.bpf_program__set_expected_attach_type(trace_bpf_program(tracer->bpf, *program),
                                                     ATTACH_UPROBE_MULTI);
    return trace_bpf_load(tracer, scope);
}

/* uprobe_multi is preferred, because removing a single probe takes a tenth of a second. */
static bool start_pthread(struct tracer *tracer, const struct trace_scope *scope)
{
    struct probes *probes = tracer->state;
    if (scope_is_whole_machine(scope))
        return tracer_fail(tracer, REASON_NOT_REQUESTED, NEEDS_PROCESS);
    probes->has_uprobe_multi = load_probes(tracer, scope, true) && kernel_has_uprobe_multi(tracer);
    /* Without this PMU, libbpf would use tracefs, where a probe stays after a crash. */
    if (!probes->has_uprobe_multi && access("/sys/bus/event_source/devices/uprobe", F_OK) < 0)
        return tracer_fail(tracer, REASON_UNSUPPORTED,
                           "the kernel has no uprobes; use a kernel with CONFIG_UPROBE_EVENTS, "
                           "or try latency:futex");
    if (!probes->has_uprobe_multi && !load_probes(tracer, scope, false))
        return false;
    probes->timed_calls = timed_calls_new(TIMEOUT);
    tracer_caveat(tracer, PTHREAD_WARNING);
    follow_processes(tracer, scope);
    return true;
}

static void collect_pthread(struct tracer *tracer, struct trace_output *output)
{
    struct stats_batch batch = {0};
    stats_batch_take(&batch, tracer->bpf);
    for (size_t i = 0; i < batch.keys.count; i++) {
        const struct stats_key *key = &batch.keys.items[i];
        add_calls(output->tables[PTHREAD_CALLS], &key->owner, pthread_functions[key->subject].name,
                  &batch.values.items[i]);
        tracer->events += batch.values.items[i].count;
    }
    stats_batch_free(&batch);
}

static void stop_pthread(struct tracer *tracer)
{
    struct probes *probes = tracer->state;
    vector_each(probed, &probes->processes)
        detach(probed);
    vector_free(&probes->processes);
    timed_calls_free(probes->timed_calls);
}

const struct tracer_ops pthread_ops = {
    .state_size = sizeof(struct probes),
    .start = start_pthread,
    .follow = follow_processes,
    .collect = collect_pthread,
    .stop = stop_pthread,
};
