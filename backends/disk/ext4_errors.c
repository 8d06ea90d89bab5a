#include "backends/disk/ext4_errors.h"

#include "backends/common/procfs.h"
#include "util/parse.h"
#include "util/path.h"

#define EXT4_ERR_EROFS 8

/* The record outlasts a reboot. A journal's thread starts with the mount, which dates the mount. */
static int64_t mount_time_seconds(const struct sample_context *ctx, int folder)
{
    char text[TASK_TEXT_SIZE];
    struct task_stat stat;
    int64_t pid, mounted_ns = clock_ns(CLOCK_REALTIME) - ctx->uptime_ns;
    if (file_read_integer(folder, "journal_task", &pid) == 0 &&
        read_process_file(&(struct task_files){ctx->root->proc, (int)pid}, FILE_STAT, text) > 0 &&
        parse_stat(text, &stat) && stat.kernel_thread)
        mounted_ns += (int64_t)MIN(stat.start_ticks * (uint64_t)ctx->root->tick_ns, INT64_MAX / 2);
    return mounted_ns / SECOND;
}

/* This file also has the options that the mount table leaves out, because they are the default. */
static bool stops_at_any_error(const struct sysroot *root, const char *name)
{
    char path[128], options[2048];
    file_read_small(root->proc, FORMAT(path, "fs/ext4/%s/options", name), options, sizeof options);
    return after_key(options, "errors=remount-ro") != NULL;
}

/* That stops writes with errors=continue too. */
static bool has_lost_journal(int folder)
{
    char function[64];
    int64_t code;
    file_read_first_line(folder, "last_error_func", function, sizeof function);
    return equals(function, "ext4_journal_check_start") ||
           (file_read_integer(folder, "last_error_errcode", &code) == 0 && code == EXT4_ERR_EROFS);
}

bool ext4_has_stopped_writes(const struct sample_context *ctx, uint64_t device)
{
    const struct sysroot *root = ctx->root;
    char path[128], target[512];
    FORMAT(path, "sys/dev/block/%u:%u", (unsigned)(device >> 32), (unsigned)device);
    if (link_read(root->fd, path, target, sizeof target) <= 0)
        return false;
    const char *name = path_leaf(target);
    int folder = directory_open(root->fd, FORMAT(path, "sys/fs/ext4/%s", name));
    int64_t error_time;
    bool has_stopped = file_read_integer(folder, "last_error_time", &error_time) == 0 &&
                       error_time > 0 && error_time >= mount_time_seconds(ctx, folder) &&
                       (stops_at_any_error(root, name) || has_lost_journal(folder));
    file_close(&folder);
    return has_stopped;
}
