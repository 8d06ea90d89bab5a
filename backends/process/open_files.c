/* The `open_files` table, for the processes in focus. It reads only the links in /proc. */
#include <fcntl.h>
#include <sys/stat.h>

#include "backends/common/fd_scan.h"
#include "backends/common/pacing.h"
#include "backends/common/procfs.h"
#include "backends/common/socket_names.h"
#include "backends/process/columns.h"
#include "util/parse.h"

#define MAX_FILES 20000

enum {
    PID,
    FD,
    MODE,
    TYPE,
    STATE,
    TARGET
};

// clang-format off
static const struct column columns[] = {
    [PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID, "Process id", "/proc", .priority = 1},
    [FD] = {"fd", "FD", KIND_GAUGE, UNIT_ID,
        "The number of the descriptor", "/proc/PID/fd", .priority = 9},
    [MODE] = {"mode", "MODE", KIND_TEXT, UNIT_ID,
        "Whether the file is open for reading (r), writing (w) or both", "/proc/PID/fd",
        .priority = 5, .holds = HOLDS_NAME},
    [TYPE] = {"type", "TYPE", KIND_TEXT, UNIT_ID,
        "file, device, pipe, tcp, udp, unix, socket or other", "/proc/PID/fd",
        .flags = COLUMN_SEARCHED, .priority = 7, .holds = HOLDS_NAME},
    [STATE] = {"state", "STATE", KIND_TEXT, UNIT_ID,
        "A TCP socket's state", "/proc/PID/net/tcp", "only TCP sockets have a state",
        .flags = COLUMN_SEARCHED | COLUMN_NULL_IS_UNLIMITED, .priority = 4,
        .highlight = HIGHLIGHT_STATE, .holds = HOLDS_NAME},
    [TARGET] = {"target", "TARGET", KIND_TEXT, UNIT_ID,
        "The path, or a socket's addresses", "/proc/PID/fd and /proc/PID/net",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 8, .holds = HOLDS_SECRET},
};
// clang-format on

static const struct table_spec spec = {
    .name = "open_files",
    .help = "The first 20,000 open files and sockets of each process named with -p.",
    COLUMNS(columns),
    .on_request = true,
};

static const char *file_type(const char *target)
{
    if (target[0] == '/')
        return starts_with(target, "/dev/") && !starts_with(target, "/dev/shm/") ? "device"
                                                                                 : "file";
    if (starts_with(target, "pipe:"))
        return "pipe";
    return starts_with(target, "socket:") ? "socket" : "other";
}

struct file_listing {
    struct table *table;
    int pid;
    int directory; /* /proc/PID */
    struct socket_names names;
};

static void add_file(void *context, const struct open_fd *fd)
{
    struct file_listing *listing = context;
    struct row *row = table_add(
        listing->table, (struct key){(uint64_t)listing->pid << 32 | (uint32_t)fd->number, 0});
    row_set(row, PID, listing->pid);
    row_set(row, FD, fd->number);

    /* The permissions of the link itself show the mode in which the file was opened. */
    struct stat link;
    if (fstatat(fd->directory, fd->name, &link, AT_SYMLINK_NOFOLLOW) == 0)
        row_set_string(row, MODE,
                       !(link.st_mode & S_IWUSR) ? "r"
                       : link.st_mode & S_IRUSR  ? "rw"
                                                 : "w");

    uint64_t inode;
    const struct socket_name *socket = socket_link_inode(fd->target, &inode)
                                           ? socket_name(&listing->names, listing->directory, inode)
                                           : NULL;
    row_set_string(row, TYPE, socket ? socket->protocol : file_type(fd->target));
    row_set_string(row, TARGET, socket && socket->addresses ? socket->addresses : fd->target);
    row_set_string(row, STATE, socket ? socket->state : NULL);
}

static void sample_files(void *memory, struct sample_context *ctx)
{
    struct pacing *pacing = memory;
    pacing_follow_focus(pacing, ctx);
    if (!pacing_begin(pacing, ctx))
        return;
    struct table *table = sample_begin(ctx, &spec);
    if (!ctx->request->focus.count)
        table_set_missing(table, WHOLE_TABLE, REASON_NOT_REQUESTED, NEEDS_FOCUS);
    vector_each(pid, &ctx->request->focus) {
        struct key key;
        struct file_listing listing = {table, *pid, open_process_directory(ctx, *pid, &key)};
        ssize_t count = listing.directory < 0
                            ? listing.directory
                            : fd_scan(listing.directory, "fd", MAX_FILES, add_file, &listing);
        if (is_shortage(count))
            table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, "proc/PID/fd", (int)count);
        else if (is_denial(count))
            table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, process_denied_reason());
        else if (count > MAX_FILES)
            table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                              "only the first %d of %zd open files are listed", MAX_FILES, count);
        socket_names_free(&listing.names);
        file_close(&listing.directory);
    }
    pacing_end(pacing, false);
    pacing_explain(pacing, ctx, table);
}

const struct backend open_file_backend = {
    .tables = {&spec},
    .follows_focus = true,
    .state_size = sizeof(struct pacing),
    .sample = sample_files,
};
