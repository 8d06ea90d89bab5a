#include "backends/kernel_log/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backends/common/procfs.h"

#define KMSG "dev/kmsg"
#define KMSG_DEVICE makedev(1, 11)
#define READ_SIZE 8192 /* the device refuses a read that is too small for its next record */
#define RETRY_PERIOD (10 * SECOND)
/* In one sample. A line takes about 3 microseconds, and the first sample reads the whole log. */
#define FIRST_LINES 200000
#define LATER_LINES 5000

static void explain_failure(struct reason *reason, const struct sysroot *root, int error)
{
    const char *cause = strerror(-error);
    if (is_denial(error) && geteuid() != 0)
        reason_set_denied(reason, "reading /" KMSG " needs root, CAP_SYSLOG, or the sysctl "
                                  "kernel.dmesg_restrict=0");
    else if (is_denial(error))
        reason_set(reason, REASON_DENIED,
                   "reading /" KMSG " needs CAP_SYSLOG, access to the device, and a kernel that "
                   "was not started with printk.devkmsg=off");
    else if (error == -ENOENT && !root->live)
        reason_set(reason, REASON_SYSROOT, "there is no " KMSG " under --sysroot");
    else if (error == -ENOENT || error == -ENODEV)
        reason_set(reason, REASON_NAMESPACE,
                   "/" KMSG " is missing or is not the kernel's log, as is usual in a container");
    else
        reason_set(reason, REASON_UNREADABLE, "cannot read /" KMSG ": %s", cause);
    if (reason->code == REASON_DENIED || reason->code == REASON_NAMESPACE)
        reason_set_fix(reason, "docker run --cap-add SYSLOG --device /dev/kmsg:/dev/kmsg:r ...");
}

/* Some containers link /dev/kmsg to the console, and reading that would take the user's input. */
static int open_log(struct log_reader *reader, const struct sysroot *root)
{
    struct stat status;
    if (fstatat(root->fd, KMSG, &status, 0) < 0)
        return -errno;
    reader->is_device = S_ISCHR(status.st_mode) && status.st_rdev == KMSG_DEVICE;
    if (!reader->is_device &&
        (root->live || !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode))))
        return -ENODEV;
    reader->fd = openat(root->fd, KMSG, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (reader->fd < 0)
        return -errno;
    reader->has_caught_up &= !reader->is_device;
    reader->skips_known = true;
    buffer_clear(&reader->unread);
    return 0;
}

static bool was_replaced(const struct log_reader *reader, const struct sysroot *root)
{
    struct stat opened, named;
    return fstat(reader->fd, &opened) < 0 || fstatat(root->fd, KMSG, &named, 0) < 0 ||
           opened.st_ino != named.st_ino || named.st_size < lseek(reader->fd, 0, SEEK_CUR);
}

static bool ensure_open(struct log_reader *reader, const struct sample_context *ctx)
{
    if (reader->fd >= 0 && !reader->is_device && was_replaced(reader, ctx->root))
        file_close(&reader->fd);
    if (reader->fd >= 0 || !sample_due(ctx, &reader->tried_ns, ctx->root->live ? RETRY_PERIOD : 0))
        return reader->fd >= 0;
    int result = open_log(reader, ctx->root);
    reader->failure = (struct reason){0};
    if (result < 0)
        explain_failure(&reader->failure, ctx->root, result);
    reader->has_caught_up |= result == -ENOENT; /* all lines of a file that comes later are new */
    return result == 0;
}

/*
 * The log's clock stops while the machine sleeps, as the monotonic clock does. But NTP does not
 * correct it, so it drifts. A new record is known to be younger than the previous read.
 */
static int64_t uptime_of(const struct log_reader *reader, const struct log_record *record,
                         int64_t now_ns, int64_t slept_ns)
{
    int64_t earliest_ns = reader->is_device && reader->has_caught_up ? reader->read_uptime_ns : 0;
    return CLAMP(record->time_ns + slept_ns, earliest_ns, now_ns);
}

/* Returns how many records are missing before this one, or -1 if it has been read before. */
static int64_t follow_sequence(struct log_reader *reader, uint64_t sequence)
{
    if (reader->skips_known && sequence < reader->next_sequence)
        return -1;
    uint64_t lost =
        reader->is_device && reader->next_sequence ? rise(reader->next_sequence, sequence) : 0;
    reader->skips_known = false;
    reader->next_sequence = sequence + 1;
    return (int64_t)lost;
}

/* Returns how many lines it has taken. */
static int take_lines(struct log_reader *reader, const struct sample_context *ctx,
                      record_taker *take, void *context)
{
    struct buffer *unread = &reader->unread;
    int64_t now_ns = MAX(ctx->uptime_ns, 0), lost;
    int64_t slept_ns = reader->is_device ? clock_ns(CLOCK_BOOTTIME) - monotonic_ns() : 0;
    char *line = unread->bytes, *last = unread->bytes + unread->length;
    struct log_record record;
    int lines = 0;
    for (char *end; (end = memchr(line, '\n', (size_t)(last - line))); line = end + 1) {
        *end = '\0';
        lines++;
        if (log_record_parse(line, &record) &&
            (lost = follow_sequence(reader, record.sequence)) >= 0)
            take(context, &record, uptime_of(reader, &record, now_ns, slept_ns), (uint64_t)lost);
    }
    /* The start of an overlong line is kept, so that its rest cannot pass for a record. */
    size_t kept = MIN((size_t)(last - line), READ_SIZE);
    memmove(unread->bytes, line, kept);
    buffer_set_length(unread, kept);
    return lines;
}

void log_reader_read(struct log_reader *reader, const struct sample_context *ctx,
                     record_taker *take, void *context)
{
    if (!ensure_open(reader, ctx))
        return;
    for (int left = ctx->snapshot->sequence ? LATER_LINES : FIRST_LINES; left > 0; left--) {
        ssize_t length = read(reader->fd, buffer_reserve(&reader->unread, READ_SIZE), READ_SIZE);
        int error = length < 0 ? errno : 0;
        if (length > 0) {
            buffer_set_length(&reader->unread, reader->unread.length + (size_t)length);
            left -= MAX(take_lines(reader, ctx, take, context) - 1, 0);
        } else if (!error || error == EAGAIN) {
            reader->has_caught_up = true;
            reader->read_uptime_ns = ctx->uptime_ns;
            return;
        } else if (error != EPIPE && error != EINTR) { /* EPIPE: records were lost; read on */
            explain_failure(&reader->failure, ctx->root, -error);
            file_close(&reader->fd);
            return;
        }
    }
}

void log_reader_close(struct log_reader *reader)
{
    file_close(&reader->fd);
    buffer_free(&reader->unread);
}
