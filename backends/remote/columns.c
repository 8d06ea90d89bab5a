#include "backends/remote/columns.h"

#include "util/path.h"

#define MOUNTINFO "/proc/PID/mountinfo"
#define STATISTICS "/proc/PID/mountstats, or Lustre's llite/*/stats"
#define MOUNTSTATS "/proc/PID/mountstats"
#define FUSE_CONTROL "/sys/fs/fuse/connections"
#define NOT_FUSE "the kernel does not count this for FUSE"
#define ONLY_NFS "only NFS counts this"
#define ONLY_FUSE "only FUSE counts this"
#define ANSWERS "the server answers, or nothing has been asked of it"

/* A server that answers in time is silent for a moment, too. */
#define NOTEWORTHY_SILENCE (3 * SECOND)

// clang-format off
static const struct column mount_columns[] = {
    [REMOTE_POINT] = {"mount_point", "MOUNT", KIND_TEXT, UNIT_ID,
        "The mount point; if there are several, the first that shows the whole file system",
        MOUNTINFO, .flags = COLUMN_SEARCHED, .priority = 20, .holds = HOLDS_NAME},
    [REMOTE_TYPE] = {"type", "TYPE", KIND_TEXT, UNIT_ID,
        "The kind of file system", MOUNTINFO, .flags = COLUMN_SEARCHED, .priority = 9,
        .holds = HOLDS_NAME},
    [REMOTE_SERVER] = {"server", "SERVER", KIND_TEXT, UNIT_ID,
        "The NFS server, the name of the Lustre file system, or the FUSE program", MOUNTINFO,
        .flags = COLUMN_SEARCHED, .priority = 12, .holds = HOLDS_SECRET},
    [REMOTE_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "For a mount that the host does not have: the container in which hwtop found it",
        MOUNTINFO, "the mount is not a container's own", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .priority = 10, .holds = HOLDS_NAME},
    [REMOTE_SILENT] = {"silent_seconds", "SILENT", KIND_GAUGE, UNIT_SECONDS,
        "For how long the server has left every request unanswered", "hwtop", ANSWERS,
        .scale = 1e-3, .flags = COLUMN_OPTIONAL | COLUMN_SPARSE | COLUMN_WARN_NONZERO,
        .over_time = TIME_HIGHEST, .priority = 19},
    [REMOTE_WAITERS] = {"waiting_processes", "WAITING", KIND_GAUGE, UNIT_COUNT,
        "Processes that are known to wait for the mount's server, while that is slow or silent",
        "the table mount_waiters", "no process is known to wait for a slow or silent server",
        .flags = COLUMN_OPTIONAL | COLUMN_SPARSE | COLUMN_WARN_NONZERO, .priority = 13},
    [REMOTE_READ] = {"read_bytes_per_second", "READ/s", KIND_RATE, UNIT_BYTES,
        "Bytes read from an NFS server. For Lustre, bytes that programs read, also from the cache",
        STATISTICS, NOT_FUSE, .flags = COLUMN_OPTIONAL, .priority = 18,
        .ranks_with = {"write_bytes_per_second"}, .highlight = HIGHLIGHT_INPUT},
    [REMOTE_WRITE] = {"write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes written to an NFS server. For Lustre, bytes that programs wrote", STATISTICS,
        NOT_FUSE, .flags = COLUMN_OPTIONAL, .priority = 18},
    [REMOTE_OPERATIONS] = {"operations_per_second", "OPS/s", KIND_RATE, UNIT_COUNT,
        "NFS requests of all kinds that completed. For Lustre, file operations of programs",
        STATISTICS, NOT_FUSE, .flags = COLUMN_OPTIONAL, .priority = 17},
    [REMOTE_LATENCY] = {"latency_seconds", "LATENCY", KIND_RATIO, UNIT_SECONDS,
        "Mean time for an operation, with its wait in this machine's queue", STATISTICS,
        "no operation completed in this interval, or its time is not counted", .scale = 1e-6,
        .flags = COLUMN_OPTIONAL, .per = REMOTE_OPERATIONS, .priority = 16,
        .metric = {.name = "operation_seconds_total",
        .help = "Time that operations took, queueing included"}},
    [REMOTE_ROUND_TRIP] = {"round_trip_seconds", "RTT", KIND_RATIO, UNIT_SECONDS,
        "Mean time from sending an NFS request to its reply: the network's and the server's part",
        MOUNTSTATS, "no NFS request completed in this interval", .scale = 1e-6,
        .flags = COLUMN_OPTIONAL, .per = REMOTE_OPERATIONS, .priority = 8,
        .metric = {.name = "round_trip_seconds_total",
        .help = "Time from sending NFS requests to their replies"}},
    [REMOTE_READS] = {"reads_per_second", "R-IOPS", KIND_RATE, UNIT_COUNT,
        "Reads completed", STATISTICS, NOT_FUSE, .flags = COLUMN_OPTIONAL, .priority = 4},
    [REMOTE_WRITES] = {"writes_per_second", "W-IOPS", KIND_RATE, UNIT_COUNT,
        "Writes completed", STATISTICS, NOT_FUSE, .flags = COLUMN_OPTIONAL, .priority = 4},
    [REMOTE_READ_LATENCY] = {"read_latency_seconds", "R-LAT", KIND_RATIO, UNIT_SECONDS,
        "Mean time for a read, queueing included", STATISTICS,
        "no read completed in this interval, or its time is not counted", .scale = 1e-6,
        .flags = COLUMN_OPTIONAL, .per = REMOTE_READS, .priority = 5,
        .metric = {.name = "read_seconds_total", .help = "Time that reads took, queueing included"}},
    [REMOTE_WRITE_LATENCY] = {"write_latency_seconds", "W-LAT", KIND_RATIO, UNIT_SECONDS,
        "Mean time for a write, queueing included", STATISTICS,
        "no write completed in this interval, or its time is not counted", .scale = 1e-6,
        .flags = COLUMN_OPTIONAL, .per = REMOTE_WRITES, .priority = 5,
        .metric = {.name = "write_seconds_total",
        .help = "Time that writes took, queueing included"}},
    [REMOTE_RETRANSMITS] = {"retransmits_per_second", "RETRANS/s", KIND_RATE, UNIT_COUNT,
        "NFS requests that were sent again, counted when they complete", MOUNTSTATS, ONLY_NFS,
        .flags = COLUMN_OPTIONAL | COLUMN_WARN_NONZERO, .priority = 11},
    [REMOTE_TIMEOUTS] = {"timeouts_per_second", "TIMEOUT/s", KIND_RATE, UNIT_COUNT,
        "Major timeouts of NFS requests, counted when the requests complete", MOUNTSTATS, ONLY_NFS,
        .flags = COLUMN_OPTIONAL | COLUMN_WARN_NONZERO},
    [REMOTE_QUEUE] = {"queued_requests", "QUEUE", KIND_GAUGE, UNIT_COUNT,
        "Requests that the FUSE program has not answered yet", FUSE_CONTROL, ONLY_FUSE,
        .flags = COLUMN_OPTIONAL, .priority = 14},
    [REMOTE_QUEUE_LIMIT] = {"congestion_threshold", "QUEUE-MAX", KIND_GAUGE, UNIT_COUNT,
        "With this many requests in the background, the kernel stops reading ahead", FUSE_CONTROL,
        ONLY_FUSE, .flags = COLUMN_OPTIONAL, .priority = 3},
    [REMOTE_TARGETS] = {"lost_targets", "LOST", KIND_TEXT, UNIT_ID,
        "The Lustre targets to which the client has no connection", "Lustre's {osc,mdc}/*/import",
        "no Lustre target is lost", .flags = COLUMN_OPTIONAL, .priority = 7,
        .metric.use = METRIC_OMITTED, .holds = HOLDS_SECRET},
    [REMOTE_DEVICE_NUMBER] = {"device_number", "DEV", KIND_TEXT, UNIT_ID,
        "The file system's device number, such as 0:53. All its mounts share it", MOUNTINFO,
        .holds = HOLDS_NAME},
    [REMOTE_SOURCE] = {"device", "DEVICE", KIND_TEXT, UNIT_ID,
        "The export or other source that is mounted", MOUNTINFO,
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 2, .holds = HOLDS_SECRET},
    /* The key id of the server's first mount. It tells servers apart in a redacted recording. */
    [REMOTE_SERVER_ID] = {"server_id", "", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
};

static const struct column waiter_columns[] = {
    [WAITER_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "Process id", "/proc", .flags = COLUMN_SEARCHED, .priority = 20},
    [WAITER_TID] = {"tid", "TID", KIND_GAUGE, UNIT_ID,
        "A thread of the process that waits", "/proc/PID/task", .priority = 2},
    [WAITER_USER] = {"user", "USER", KIND_TEXT, UNIT_ID,
        "The process's user", "/proc/PID/status", .flags = COLUMN_SEARCHED, .priority = 15,
        .holds = HOLDS_NAME},
    [WAITER_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The process's container", "/proc/PID/cgroup", "the process is in no container",
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .priority = 16, .holds = HOLDS_NAME},
    [WAITER_TYPE] = {"type", "TYPE", KIND_TEXT, UNIT_ID,
        "nfs, lustre or fuse", MOUNTINFO, .priority = 3, .holds = HOLDS_NAME},
    [WAITER_SERVER] = {"server", "SERVER", KIND_TEXT, UNIT_ID,
        "The server that the process waits for, as in remote_mounts", MOUNTINFO,
        .flags = COLUMN_SEARCHED, .priority = 18, .holds = HOLDS_SECRET},
    [WAITER_POINT] = {"mount_point", "MOUNT", KIND_TEXT, UNIT_ID,
        "The mount point, as the process sees it", MOUNTINFO,
        "the process may wait for any of several mounts of the server", .flags = COLUMN_SEARCHED,
        .priority = 17, .holds = HOLDS_NAME},
    [WAITER_SILENT] = {"silent_seconds", "SILENT", KIND_GAUGE, UNIT_SECONDS,
        "For how long the server has left every request unanswered", "hwtop", ANSWERS,
        .scale = 1e-3, .flags = COLUMN_OPTIONAL, .over_time = TIME_HIGHEST},
    [WAITER_FUNCTION] = {"wait_channel", "WCHAN", KIND_TEXT, UNIT_ID,
        "The kernel function in which the thread sleeps", "/proc/PID/task/TID/wchan",
        "the kernel does not tell", .priority = 4, .holds = HOLDS_NAME},
    [WAITER_TITLE] = {"title", "TITLE", KIND_TEXT, UNIT_ID,
        "The process's title", "/proc/PID/cmdline", .flags = COLUMN_SEARCHED | COLUMN_LONG,
        .priority = 19, .holds = HOLDS_COMMAND},
    [WAITER_SERVER_ID] = {"server_id", "", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
};
// clang-format on

const struct table_spec remote_mount_spec = {
    .name = "remote_mounts",
    .help = "Each NFS, Lustre or FUSE file system, also those that only a container has mounted. "
            "A file system with several mounts has one row.",
    COLUMNS(mount_columns),
    .order = "mount_point",
    .metrics = {.prefix = "remote_mount",
                .labels = {"mount_point", "type", "server", "container", "device_number"}},
};

const struct table_spec mount_waiter_spec = {
    .name = "mount_waiters",
    .help = "Each process that is known to wait for a slow or silent server of remote_mounts.",
    COLUMNS(waiter_columns),
};

const char *describe_file_server(char out[SERVER_NOTE_SIZE], const struct sample_context *ctx,
                                 struct key process, int tid, const char *waits_on)
{
    const struct row *waiter = table_find(sample_latest(ctx, &mount_waiter_spec), process);
    if (!waiter)
        return NULL;
    bool is_on_mount = waits_on && row_has(waiter, WAITER_POINT) &&
                       path_within(waits_on, row_string(waiter, WAITER_POINT));
    if (!is_on_mount && row_number(waiter, WAITER_TID) != tid)
        return NULL;
    bool is_silent = row_number(waiter, WAITER_SILENT) * MILLISECOND >= NOTEWORTHY_SILENCE;
    return format_into(out, SERVER_NOTE_SIZE, "%s: %.255s%s", row_string(waiter, WAITER_TYPE),
                       row_string(waiter, WAITER_SERVER), is_silent ? " is not answering" : "");
}
