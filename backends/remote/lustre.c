/*
 * A Lustre client. Each mount has a folder "llite/NAME-INSTANCE", and each of its connections a
 * folder such as "osc/NAME-OST0003-osc-INSTANCE". The mounts of one file system share a device
 * number, so their figures are added up. The files have moved from procfs to debugfs over time.
 */
#include <fcntl.h>
#include <limits.h>

#include "backends/common/text_limits.h"
#include "backends/remote/mounts.h"
#include "util/parse.h"

#define MAX_NAMED_TARGETS 2

static const char *const tops[] = {"sys/kernel/debug/lustre", "proc/fs/lustre"};

/* The other lines repeat these, or count work inside the client. */
static const char operations[] =
    "read,write,open,close,mmap,fsync,readdir,setattr,truncate,getattr,fallocate,create,link,"
    "unlink,symlink,mkdir,rmdir,mknod,rename,statfs,setxattr,getxattr,listxattr,removexattr";

/* Goes through the folders of one file system. The subject is "FOLDER/NAME-". */
static int visit_files(const char *subject, const char *file, struct buffer *answer,
                       void (*take)(const char *folder, const char *text, struct buffer *answer))
{
    char top[PATH_MAX], path[PATH_MAX + 320];
    const char *prefix = strrchr(subject, '/') + 1;
    string_vector names = {0};
    int result =
        directory_names(AT_FDCWD, FORMAT(top, "%.*s", (int)(prefix - subject), subject), &names);
    bool has_read = false;
    vector_each(name, &names) {
        /* The name of a file system can hold a hyphen, so it can begin another's name. */
        const char *rest = starts_with(*name, prefix) ? *name + strlen(prefix) : NULL;
        if (!rest || !(starts_with(rest, "OST") || starts_with(rest, "MDT") || !strchr(rest, '-')))
            continue;
        FORMAT(path, "%s%s/%s", top, *name, file);
        struct buffer content = {0};
        result = file_read_all(AT_FDCWD, path, &content, FILE_SIZE_LIMIT);
        if (result == 0)
            take(rest, content.bytes, answer);
        has_read |= result == 0;
        buffer_free(&content);
    }
    strings_free(&names);
    return has_read ? 0 : result < 0 ? result : -ENOENT;
}

static void take_statistics(const char *folder, const char *text, struct buffer *answer)
{
    buffer_printf(answer, "%s\n", text);
}

static int fetch_statistics(const char *subject, struct buffer *answer)
{
    return visit_files(subject, "stats", answer, take_statistics);
}

/* The word after `key`, without quotes. It is empty if the text has no such key. */
static char *word_after(const char *text, const char *key, char *word, size_t size)
{
    const char *at = strstr(text, key);
    at = at ? at + strlen(key) : "";
    at += strspn(at, " \"");
    return format_into(word, size, "%.*s", (int)strcspn(at, "\" \n"), at);
}

/* An idle connection is closed on purpose, and so is one that an administrator has deactivated. */
static void take_import(const char *folder, const char *text, struct buffer *answer)
{
    char state[32], address[128], flags[256];
    const char *line = strstr(text, "import_flags:");
    FORMAT(flags, "%.*s", line ? (int)strcspn(line, "\n") : 0, line ? line : "");
    if (!*word_after(text, " state:", state, sizeof state) ||
        has_option("FULL,IDLE,CLOSED", state) || strcasestr(flags, "deactive"))
        return;
    word_after(text, "current_connection:", address, sizeof address);
    bool has_address = *address && !equals(address, "<none>");
    buffer_printf(answer, "%.*s%s%s\n", (int)strcspn(folder, "-"), folder,
                  has_address ? " at " : "", has_address ? address : "");
}

static int fetch_lost_targets(const char *subject, struct buffer *answer)
{
    return visit_files(subject, "import", answer, take_import);
}

/* Tries both places. A lack of permission in one matters more than the absence of the other. */
static int fetch(const struct sample_context *ctx, const struct remote_mount *mount,
                 const char *folder, timed_call_fn *call, struct buffer *answer)
{
    int error = -ENOENT;
    array_each(top, tops) {
        char *subject = xformat("%s/%s/%s/%s-", ctx->root->prefix, *top, folder,
                                row_string(mount->row, REMOTE_SERVER));
        buffer_clear(answer);
        int result = timed_call_run(ctx->timed_calls, call, subject, answer);
        free(subject);
        if (result == 0)
            return 0;
        error = error == -ENOENT ? result : error;
    }
    return error;
}

/* "NAME COUNT samples [UNIT] MIN MAX SUM ...". A line whose count is 0 is left out. */
static void add_line(struct row *row, const char *at, bool has_times)
{
    char name[40], unit[16];
    uint64_t count, figures[3] = {0};
    if (!scan_word(&at, name, sizeof name) || !scan_u64(&at, &count) ||
        !scan_literal(&at, "samples") || !scan_word(&at, unit, sizeof unit))
        return;
    scan_numbers(&at, figures, COUNT_OF(figures));
    uint64_t sum = figures[2];
    bool reads = starts_with(name, "read");
    if (has_option("read_bytes,write_bytes", name)) {
        row_add(row, reads ? REMOTE_READ : REMOTE_WRITE, sum);
        row_add(row, reads ? REMOTE_READS : REMOTE_WRITES, count);
        row_add(row, REMOTE_OPERATIONS, has_times ? 0 : count);
    } else if (has_option(operations, name)) {
        row_add(row, REMOTE_OPERATIONS, count);
        if (has_times)
            row_add(row, REMOTE_LATENCY, sum);
        if (has_times && has_option("read,write", name))
            row_add(row, reads ? REMOTE_READ_LATENCY : REMOTE_WRITE_LATENCY, sum);
    }
}

static void set_counters(struct row *row, const char *text)
{
    static const int counts[] = {REMOTE_READ, REMOTE_WRITE, REMOTE_OPERATIONS, REMOTE_READS,
                                 REMOTE_WRITES};
    static const int times[] = {REMOTE_LATENCY, REMOTE_READ_LATENCY, REMOTE_WRITE_LATENCY};
    bool has_times = strstr(text, "[usec") != NULL; /* from Lustre 2.14 */
    array_each(column, counts)
        row_set(row, *column, 0);
    array_each(column, times)
        if (has_times)
            row_set(row, *column, 0);
    for (const char *line = text; line; line = next_line(line))
        add_line(row, line, has_times);
}

/* "OST0003 at 10.0.0.5@o2ib, OST0004 at 10.0.0.5@o2ib and 6 more" */
static void check_targets(struct remote_mount *mount, const struct sample_context *ctx)
{
    static const char *const folders[] = {"mdc", "osc"};
    struct buffer lines = {0}, words = {0};
    size_t count = 0;
    bool is_late = false;
    array_each(folder, folders) {
        int result = fetch(ctx, mount, *folder, fetch_lost_targets, &lines);
        is_late |= result == CALL_TIMED_OUT;
        char *cursor = result == 0 ? lines.bytes : NULL;
        for (char *line; (line = strsep(&cursor, "\n")) && *line;)
            if (count++ < MAX_NAMED_TARGETS)
                buffer_printf(&words, "%s%s", count > 1 ? ", " : "", line);
    }
    if (count > MAX_NAMED_TARGETS)
        buffer_printf(&words, " and %zu more", count - MAX_NAMED_TARGETS);
    if (count || !is_late)
        row_set_name(mount->row, REMOTE_TARGETS, count ? words.bytes : NULL);
    buffer_free(&lines);
    buffer_free(&words);
}

void read_lustre_mount(struct remote_mount *mount, const struct sample_context *ctx,
                       struct table *table, bool checks_targets)
{
    struct buffer text = {0};
    struct row *row = row_edit(&mount->row);
    int result = fetch(ctx, mount, "llite", fetch_statistics, &text);
    for (int column = REMOTE_READ; column <= REMOTE_WRITE_LATENCY; column++)
        row_unset(row, column);
    if (result == 0)
        set_counters(row, text.bytes);
    else
        table_set_unreadable(table, REMOTE_READ, REMOTE_WRITE_LATENCY,
                             "sys/kernel/debug/lustre/llite", result);
    buffer_free(&text);

    if (checks_targets)
        check_targets(mount, ctx);
    int64_t now_ns = monotonic_ns();
    if (row_has(row, REMOTE_TARGETS) || is_stuck(&mount->probe))
        note_request(mount, now_ns);
    else
        note_answer(mount, now_ns);
}
