/*
 * pthread: uprobes on the thread library of each chosen process. They are tied to the process, so
 * others that use the same library are not slowed.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/process/columns.h"
#include "backends/trace/kinds/thread_library.h"
#include "backends/trace/stats.h"

#define MOST_PROCESSES 8
#define TIMEOUT (500 * MILLISECOND) /* for the files of one process */

static const char *const parts[] = {"user_leave", "user_enter", NULL};

/* Linux 6.6's way to attach many at once, which is newer than some headers and libbpf. */
#define ATTACH_MANY_UPROBES 48
#define ON_RETURN 1

struct many_uprobes {
    uint32_t program, target, attach_type, flags;
    uint64_t path, offsets, counters, cookies;
    uint32_t count, uprobe_flags, pid, unused;
};

struct probed {
    struct key process;
    uint64_t files, inode; /* these and `cancels` are from its struct thread_library */
    bool cancels;
    int_vector fds;
    VECTOR(struct bpf_link *) links;
};

struct probes {
    VECTOR(struct probed) processes;
    struct timed_calls *timed_calls;
    bool takes_many;
};

static int attach_many(const struct tracer *tracer, const char *part, const char *path,
                       const struct places *places, int pid)
{
    struct many_uprobes link = {
        .program = (uint32_t)lib.bpf_program__fd(program_part(tracer->program, part)),
        .attach_type = ATTACH_MANY_UPROBES,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)places->offsets,
        .cookies = (uintptr_t)places->cookies,
        .count = places->count,
        .uprobe_flags = part == parts[0] ? ON_RETURN : 0,
        .pid = (uint32_t)pid,
    };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
    return fd < 0 ? -errno : fd;
}

/*
 * A kernel that has them minds that "/" is no file. The first ones followed a thread rather than
 * its process; the fix came with a check for a negative pid, ahead of the path's.
 */
static bool kernel_takes_many(const struct tracer *tracer)
{
    const struct places nowhere = {.count = 1};
    return attach_many(tracer, parts[1], "/", &nowhere, 0) == -EBADF &&
           attach_many(tracer, parts[1], "/", &nowhere, -1) == -EINVAL;
}

/* Returns 0 or -errno. */
static int attach_part(const struct tracer *tracer, struct probed *probed, const char *part,
                       const char *path, const struct places *places)
{
    int pid = (int)probed->process.id;
    if (((const struct probes *)tracer->state)->takes_many)
        return MIN(*vector_push(&probed->fds, attach_many(tracer, part, path, places, pid)), 0);
    for (uint32_t i = 0; i < places->count; i++) {
        struct bpf_uprobe_opts options;
        memset(&options, 0, sizeof options);
        options.sz = sizeof options;
        options.bpf_cookie = places->cookies[i];
        options.retprobe = part == parts[0];
        struct bpf_link *link = lib.bpf_program__attach_uprobe_opts(
            program_part(tracer->program, part), pid, path, places->offsets[i], &options);
        if (!link)
            return -errno;
        vector_push(&probed->links, link);
    }
    return 0;
}

static void detach(struct probed *probed)
{
    vector_each(fd, &probed->fds)
        file_close(fd);
    vector_each(link, &probed->links)
        lib.bpf_link__destroy(*link);
    vector_free(&probed->fds);
    vector_free(&probed->links);
}

static void attach(struct tracer *tracer, struct probed *probed, int proc,
                   const struct thread_library *library)
{
    char path[48];
    int pid = (int)probed->process.id;
    if (!library->places.count) {
        tracer_note(tracer, "process %d has no pthread functions with symbols", pid);
        return;
    }
    int fd = thread_library_open(library, proc, pid), result = MIN(fd, 0);
    FORMAT(path, "/proc/self/fd/%d", fd);
    for (const char *const *part = parts; *part && result == 0; part++)
        result = attach_part(tracer, probed, *part, path, &library->places);
    file_close(&fd);
    if (result < 0)
        detach(probed);
    if (result < 0 && result != -ESRCH)
        tracer_note(tracer, "cannot probe process %d: %s", pid, strerror(-result));
    else if (library->cancels)
        tracer_note(
            tracer,
            "process %d uses pthread_cancel, so its condition waits and joins are left out: "
            "probing them could deadlock it. " PTHREAD_WARNING,
            pid);
}

static void want(struct tracer *tracer, int proc, struct key process)
{
    struct probes *probes = tracer->state;
    struct probed *probed = NULL;
    vector_each(each, &probes->processes)
        if (key_equal(each->process, process))
            probed = each;
    if (!probed && probes->processes.count >= MOST_PROCESSES) {
        tracer_note(tracer, "only %d of the processes are followed at a time", MOST_PROCESSES);
        return;
    }
    probed = probed ? probed : vector_push(&probes->processes, (struct probed){process});

    struct thread_library library;
    int result =
        thread_library_find(probes->timed_calls, proc, (int)process.id, probed->files, &library);
    if (result == CALL_TIMED_OUT)
        tracer_note(tracer,
                    "the files of process %d were slow or did not answer, so its calls "
                    "count only from when they are read",
                    (int)process.id);
    if (result < 0)
        return;
    probed->files = library.files;
    if (library.inode == probed->inode && library.cancels == probed->cancels)
        return;
    detach(probed);
    probed->inode = library.inode;
    probed->cancels = library.cancels;
    attach(tracer, probed, proc, &library);
}

static void follow_processes(struct tracer *tracer, const struct quarry *quarry)
{
    struct probes *probes = tracer->state;
    process_vector processes = {0};
    quarry_processes(quarry, &processes);
    for (size_t i = probes->processes.count; i--;) {
        bool is_wanted = false;
        vector_each(process, &processes)
            is_wanted |= key_equal((*process)->key, probes->processes.items[i].process);
        if (!is_wanted) {
            detach(&probes->processes.items[i]);
            vector_remove(&probes->processes, i);
        }
    }
    vector_each(process, &processes)
        want(tracer, quarry->root->proc, (*process)->key);
    vector_free(&processes);
}

static bool load_probes(struct tracer *tracer, const struct quarry *quarry, bool for_many)
{
    if (!program_open(tracer, "functions", parts))
        return false;
    for (const char *const *part = parts; for_many && *part; part++)
        lib.bpf_program__set_expected_attach_type(program_part(tracer->program, *part),
                                                  ATTACH_MANY_UPROBES);
    return program_load(tracer, quarry);
}

/* One by one, each probe takes a tenth of a second to remove. */
static bool start_pthread(struct tracer *tracer, const struct quarry *quarry)
{
    struct probes *probes = tracer->state;
    if (quarry_is_everything(quarry))
        return tracer_fail(tracer, NEEDS_PROCESS);
    probes->takes_many = load_probes(tracer, quarry, true) && kernel_takes_many(tracer);
    /* Without this PMU libbpf would use tracefs, where a probe outlives a crash. */
    if (!probes->takes_many && access("/sys/bus/event_source/devices/uprobe", F_OK) < 0)
        return tracer_fail(tracer, "the kernel has no uprobes; use one with CONFIG_UPROBE_EVENTS, "
                                   "or try latency:futex");
    if (!probes->takes_many && !load_probes(tracer, quarry, false))
        return false;
    probes->timed_calls = timed_calls_new(TIMEOUT);
    tracer_note(tracer, PTHREAD_WARNING);
    follow_processes(tracer, quarry);
    return true;
}

static void collect_pthread(struct tracer *tracer, struct harvest *harvest)
{
    struct tallies tallies = {0};
    tallies_take(&tallies, tracer->program);
    for (size_t i = 0; i < tallies.keys.count; i++) {
        const struct tally_key *key = &tallies.keys.items[i];
        add_calls(harvest->tables[PTHREAD_CALLS], &key->who, pthread_functions[key->what].name,
                  &tallies.sums.items[i]);
        tracer->events += tallies.sums.items[i].count;
    }
    tallies_free(&tallies);
}

static void stop_pthread(struct tracer *tracer)
{
    struct probes *probes = tracer->state;
    vector_each(probed, &probes->processes)
        detach(probed);
    vector_free(&probes->processes);
    timed_calls_free(probes->timed_calls);
}

const struct method pthread_method = {
    .state_size = sizeof(struct probes),
    .start = start_pthread,
    .follow = follow_processes,
    .collect = collect_pthread,
    .stop = stop_pthread,
};
