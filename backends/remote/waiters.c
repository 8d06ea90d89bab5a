/*
 * Finds the processes that wait for a remote mount. The kernel does not say which mount a thread
 * waits for, so hwtop goes by the descriptor in its system call, or else by the kernel function
 * that it sleeps in. It reads no memory of a process, and touches no file on a mount.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>

#include "backends/common/fd_scan.h"
#include "backends/common/process_memory.h"
#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "backends/remote/mounts.h"
#include "util/parse.h"
#include "util/path.h"

/* For each of the two parts of a pass: finding sleeping waiters, and examining waiters. */
#define PART_TIME (5 * MILLISECOND)
#define MAX_WAITERS 1024
#define MAX_SEARCHED_FDS 256
/* A thread that waits for an NFS server wakes now and then to try again. */
#define RETRY_SWITCHES 6
#define LONG_QUEUE_TIME (3 * SECOND)

struct pass {
    struct waiters *waiters;
    remote_mount_vector *mounts;
    const struct sample_context *ctx;
    const struct table *processes;
    int64_t now_ns, part_ns;
};

static bool starts_with_any(const char *name, const char *prefixes)
{
    for (size_t length; (length = strcspn(prefixes, " ")); prefixes += length + 1)
        if (strncmp(name, prefixes, length) == 0)
            return true;
    return false;
}

/* Each prefix is followed by a space. */
static enum remote_kind kind_of_function(const char *function)
{
    return starts_with_any(function, "rpc_ __rpc_ nfs_ nfs4_ ")              ? REMOTE_NFS
           : starts_with_any(function, "request_wait_answer fuse_ __fuse_ ") ? REMOTE_FUSE
           : starts_with_any(function, "ptlrpc_ osc_ mdc_ ldlm_ cl_sync_io obd_get_ ")
               ? REMOTE_LUSTRE
               : NOT_REMOTE;
}

static bool waits_for_page(const char *function)
{
    return starts_with_any(function, "folio_wait_ wait_on_page_ __folio_lock __lock_page "
                                     "sleep_on_page io_schedule ");
}

/* flock and fcntl are left out, because a wait for a lock is no fault of the server. */
static bool takes_descriptor(long number)
{
    static const long calls[] = {
        SYS_read,    SYS_write,     SYS_pread64,   SYS_pwrite64,   SYS_readv, SYS_writev,
        SYS_preadv,  SYS_pwritev,   SYS_fsync,     SYS_fdatasync,  SYS_fstat, SYS_fstatfs,
        SYS_lseek,   SYS_ftruncate, SYS_fallocate, SYS_getdents64,
#ifdef SYS_preadv2
        SYS_preadv2, SYS_pwritev2,
#endif
    };
    array_each(call, calls)
        if (*call == number)
            return true;
    return false;
}

/*
 * A timed call for a thread's folder. The answer is the id of the mount that the descriptor in its
 * system call is on. The result is -EDEADLK if the thread waits for a file lock.
 */
static int fetch_mount_id(const char *thread, struct buffer *answer)
{
    char path[PATH_MAX], text[512], *at;
    uint64_t id;
    if (file_read_small(AT_FDCWD, FORMAT(path, "%s/syscall", thread), text, sizeof text) <= 0)
        return -ENODATA;
    long number = strtol(text, &at, 10);
    if (number == SYS_flock || number == SYS_fcntl)
        return -EDEADLK;
    if (at == text || !takes_descriptor(number))
        return -ENODATA;
    FORMAT(path, "%s/fdinfo/%d", thread, (int)strtoul(at, NULL, 16));
    if (file_read_small(AT_FDCWD, path, text, sizeof text) <= 0 || !keyed_u64(text, "mnt_id:", &id))
        return -ENODATA;
    buffer_add(answer, &id, sizeof id);
    return 0;
}

/* A remote mount as one process sees it. */
struct mount_view {
    const struct remote_mount *mount;
    uint64_t id;
    const char *point;
    bool is_chosen;
};

typedef VECTOR(struct mount_view) mount_view_vector;

static void choose_by_file(void *views, const struct open_fd *fd)
{
    vector_each(view, (mount_view_vector *)views)
        view->is_chosen |= path_within(fd->target, view->point);
}

/* Gives the waiter the server of the chosen mounts, if they all have the same. */
static bool take_chosen(struct waiter *waiter, const mount_view_vector *views, bool only_troubled,
                        int64_t now_ns)
{
    const struct mount_view *first = NULL;
    bool is_one_mount = true;
    vector_each(view, views) {
        if (!view->is_chosen ||
            (only_troubled && !view->mount->asked_ns && !is_slow(view->mount, now_ns)))
            continue;
        if (first && !row_cell_equal(first->mount->row, view->mount->row, REMOTE_SERVER_ID))
            return false;
        is_one_mount &= !first || first->mount == view->mount;
        first = first ? first : view;
    }
    if (!first)
        return false;
    waiter->device = first->mount->device;
    waiter->is_certain = !only_troubled;
    text_assign(&waiter->point, is_one_mount ? first->point : NULL);
    return true;
}

static void examine(const struct pass *pass, struct waiter *waiter)
{
    const struct sample_context *ctx = pass->ctx;
    const char *function = text_or(waiter->function, "");
    enum remote_kind kind = kind_of_function(function);
    struct buffer answer = {0}, text = {0};
    mount_view_vector views = {0};
    struct mount line;
    int pid = (int)waiter->process.id;
    char *thread = xformat("%s/proc/%d/task/%d", ctx->root->prefix, pid, waiter->tid);
    int result = timed_call_run(ctx->timed_calls, fetch_mount_id, thread, &answer);
    bool has_descriptor = result == 0;
    uint64_t id = 0;
    if (has_descriptor)
        memcpy(&id, answer.bytes, sizeof id);
    waiter->device = 0;
    waiter->is_certain = false;
    waiter->is_examined = true;

    if (result != -EDEADLK && (has_descriptor || kind || waits_for_page(function)) &&
        read_mount_file(ctx, waiter->tid, "mountinfo", &text) == 0) {
        for (char *cursor = text.bytes; mount_next(&cursor, &line);) {
            const struct remote_mount *mount = find_mount(pass->mounts, line.device);
            if (mount)
                vector_push(&views, (struct mount_view){mount, line.id, line.point,
                                                        has_descriptor ? line.id == id
                                                                       : mount->kind == kind});
        }
    }
    char fds[48];
    if (has_descriptor || kind) {
        if (!take_chosen(waiter, &views, false, pass->now_ns) && waiter->is_stuck)
            take_chosen(waiter, &views, true, pass->now_ns);
    } else if (views.count && waiter->is_stuck && pass->waiters->silent_mounts) {
        /* A page fault in a mapped file. Most programs keep such a file open. */
        fd_scan(ctx->root->proc, FORMAT(fds, "%d/fd", waiter->tid), MAX_SEARCHED_FDS,
                choose_by_file, &views);
        take_chosen(waiter, &views, true, pass->now_ns);
    }
    vector_free(&views);
    buffer_free(&answer);
    buffer_free(&text);
    free(thread);
}

static bool read_switches(int proc, int pid, int tid, uint64_t *switches)
{
    char path[48];
    struct buffer text = {0};
    file_read_all(proc, FORMAT(path, "%d/task/%d/status", pid, tid), &text, FILE_SIZE_LIMIT);
    bool is_known = keyed_u64(text.bytes, "voluntary_ctxt_switches:", switches);
    buffer_free(&text);
    return is_known;
}

static int compare_waiters(const void *key, const void *waiter)
{
    return key_compare(*(const struct key *)key, ((const struct waiter *)waiter)->process);
}

/* hwtop itself leaves a thread behind in its statvfs call. */
static bool is_left_out(const struct pass *pass, struct key key)
{
    return !table_find(pass->processes, key) || (int)key.id == pass->ctx->root->hwtop_pid ||
           process_is_outside_test(pass->ctx->root, (int)key.id);
}

static void note_waiting(const struct pass *pass, struct key process, int tid, const char *function)
{
    struct waiters *waiters = pass->waiters;
    const struct sysroot *root = pass->ctx->root;
    struct waiter *waiter = vector_search(&waiters->all, &process, compare_waiters);
    uint64_t switches;
    if ((waiter ? waiter->seen_ns == pass->now_ns
                : waiters->all.count >= MAX_WAITERS || is_left_out(pass, process)) ||
        !read_switches(root->proc, (int)process.id, tid, &switches))
        return;
    if (!waiter) {
        size_t at = vector_lower_bound(&waiters->all, &process, compare_waiters);
        vector_insert(&waiters->all, at, (struct waiter){process});
        waiter = &waiters->all.items[at];
    }
    bool is_same = waiter->tid == tid;
    waiter->is_still = is_same && switches == waiter->switches;
    waiter->is_examined &= waiter->is_still && waiter->is_stuck;
    waiter->is_stuck = is_same && switches - waiter->switches <= RETRY_SWITCHES;
    waiter->device = waiter->is_stuck ? waiter->device : 0;
    waiter->tid = tid;
    waiter->switches = switches;
    waiter->seen_ns = pass->now_ns;
    text_assign(&waiter->function, function);
}

/* NFS puts a waiting thread in state D, and so does any wait for a page of a file. */
static void note_blocked(const struct pass *pass)
{
    vector_each(each, &pass->processes->rows) {
        const struct row *process = *each;
        if (row_string(process, PROCESS_STATE)[0] != 'D' ||
            row_number(process, PROCESS_KERNEL_THREAD) ||
            strstr(row_string(process, PROCESS_BLOCKED_IN), "refrigerator"))
            continue;
        int64_t tid = row_number(process, PROCESS_BLOCKED_THREAD);
        note_waiting(pass, process->key, (int)(tid ? tid : (int64_t)process->key.id),
                     text_or(row_text(process, PROCESS_BLOCKED_IN), NULL));
    }
}

/* The requests of FUSE and Lustre wait in an ordinary sleep, which only the function tells. */
static bool note_if_sleeping(const struct pass *pass, struct key process, int tid)
{
    char function[WAIT_CHANNEL_SIZE];
    if (!read_wait_channel(pass->ctx->root->proc, (int)process.id, tid, 'S', function) ||
        !kind_of_function(function))
        return false;
    note_waiting(pass, process, tid, function);
    return true;
}

static bool may_have_sleepers(const struct pass *pass, const struct remote_mount *mount)
{
    if (mount->kind == REMOTE_NFS)
        return false;
    bool has_queue = row_number(mount->row, REMOTE_QUEUE) > 0;
    return mount->asked_ns || pass->ctx->collect->requested_only ||
           (has_queue && !mount->probe.exists &&
            pass->now_ns - mount->queue_fell_ns >= LONG_QUEUE_TIME);
}

/* This reads a file for each thread of the machine, so it is spread over passes. */
static void scan_sleepers(const struct pass *pass)
{
    struct waiters *waiters = pass->waiters;
    int64_t deadline_ns = monotonic_ns() + pass->part_ns;
    int_vector tids = {0};
    for (size_t i = 0; i < waiters->all.count; i++)
        note_if_sleeping(pass, waiters->all.items[i].process, waiters->all.items[i].tid);
    size_t at = table_lower_bound(pass->processes, (struct key){(uint64_t)waiters->scan_from});
    for (waiters->scan_from = 0; at < pass->processes->rows.count && !waiters->scan_from; at++) {
        const struct row *process = pass->processes->rows.items[at];
        int pid = (int)process->key.id;
        tids.count = 0;
        if (!row_number(process, PROCESS_KERNEL_THREAD) &&
            !note_if_sleeping(pass, process->key, pid) && row_number(process, PROCESS_THREADS) > 1)
            list_threads(&(struct task_files){pass->ctx->root->proc, pid}, &tids);
        vector_each(tid, &tids)
            if (note_if_sleeping(pass, process->key, *tid))
                break;
        if (monotonic_ns() > deadline_ns)
            waiters->scan_from = pid + 1;
    }
    vector_free(&tids);
}

static void free_waiter(struct waiter *waiter)
{
    text_unref(waiter->point);
    text_unref(waiter->function);
}

/*
 * A stuck waiter is evidence of an unanswered request. Lustre has better evidence, and so has a
 * FUSE mount with a probe: its program may be working on one long request, such as an upload.
 */
static void note_requests(const struct pass *pass, int64_t previous_ns)
{
    vector_each(mount, pass->mounts) {
        bool has_stuck_waiter = false;
        vector_each(waiter, &pass->waiters->all)
            has_stuck_waiter |= waiter->device == mount->device && waiter->is_certain &&
                                (mount->kind == REMOTE_NFS ? waiter->is_stuck : waiter->is_still);
        bool has_only_waiters = mount->kind == REMOTE_FUSE && !mount->probe.exists;
        if (has_stuck_waiter && (mount->kind == REMOTE_NFS || has_only_waiters))
            note_request(mount, previous_ns);
        else if (has_only_waiters)
            mount->asked_ns = 0;
    }
}

void find_waiters(struct waiters *waiters, remote_mount_vector *mounts,
                  const struct sample_context *ctx)
{
    /* With --stacks, the user waits for one reading, which must be whole. */
    bool is_single = ctx->collect->requested_only;
    struct pass pass = {waiters,
                        mounts,
                        ctx,
                        sample_latest(ctx, &process_spec),
                        monotonic_ns(),
                        is_single ? SECOND : PART_TIME};
    bool takes_all = is_single, scans = false;
    int silent_mounts = 0;
    vector_each(mount, mounts) {
        takes_all |= is_slow(mount, pass.now_ns);
        scans |= may_have_sleepers(&pass, mount);
        silent_mounts += mount->asked_ns != 0;
    }
    if (pass.processes && mounts->count)
        note_blocked(&pass);
    if (pass.processes && scans)
        scan_sleepers(&pass);

    size_t kept = 0;
    vector_each(waiter, &waiters->all) {
        waiter->is_examined &= waiter->is_certain || silent_mounts == waiters->silent_mounts;
        if (waiter->seen_ns == pass.now_ns)
            waiters->all.items[kept++] = *waiter;
        else
            free_waiter(waiter);
    }
    waiters->all.count = kept;
    waiters->silent_mounts = silent_mounts;

    /* Each pass goes on where the previous one ran out of time. */
    int64_t deadline_ns = monotonic_ns() + pass.part_ns;
    for (size_t i = 0; i < kept && monotonic_ns() < deadline_ns; i++) {
        struct waiter *waiter = &waiters->all.items[waiters->examine_from++ % kept];
        if (!waiter->is_examined && (waiter->is_stuck || takes_all))
            examine(&pass, waiter);
    }
    note_requests(&pass, waiters->passed_ns);
    waiters->passed_ns = pass.now_ns;
}

void waiters_free(struct waiters *waiters)
{
    vector_each(waiter, &waiters->all)
        free_waiter(waiter);
    vector_free(&waiters->all);
}
