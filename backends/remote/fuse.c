/* The kernel counts nothing for a FUSE mount but the requests that wait for its program. */
#include "backends/remote/mounts.h"
#include "util/parse.h"
#include "util/units.h"

#define CONNECTIONS "sys/fs/fuse/connections"
#define MINOR_BITS 20 /* in the kernel's own form of a device number, which names the folder */

/* These files cannot seek, and file_read_integer() does not allow for that. */
static int read_count(const struct sysroot *root, uint64_t device, const char *name, int64_t *count)
{
    char path[96];
    struct buffer text = {0};
    unsigned number = (unsigned)(device >> 32) << MINOR_BITS | (unsigned)device;
    int result = file_read_all(root->fd, FORMAT(path, CONNECTIONS "/%u/%s", number, name), &text,
                               NUMBER_SIZE);
    const char *at = text.bytes;
    if (result == 0 && !scan_i64(&at, count))
        result = -ENODATA;
    buffer_free(&text);
    return result;
}

static void explain_missing_queue(struct table *table, int error)
{
    struct reason reason;
    if (error != -ENOENT) {
        table_set_unreadable(table, REMOTE_QUEUE, REMOTE_QUEUE_LIMIT, CONNECTIONS, error);
        return;
    }
    reason_set(&reason, REASON_DISABLED, "the file system fusectl is not mounted");
    reason_set_fix(&reason, "sudo mount -t fusectl fusectl /" CONNECTIONS);
    table_set_reason(table, REMOTE_QUEUE, REMOTE_QUEUE_LIMIT, &reason);
}

void read_fuse_mount(struct remote_mount *mount, const struct sample_context *ctx,
                     struct table *table)
{
    int64_t waiting = 0, threshold, now_ns = monotonic_ns();
    struct row *row = row_edit(&mount->row);
    int result = read_count(ctx->root, mount->device, "waiting", &waiting);
    bool has_fallen = result == 0 && (!waiting || waiting < row_number(row, REMOTE_QUEUE));
    if (result == 0) {
        row_set(row, REMOTE_QUEUE, waiting);
    } else {
        row_unset(row, REMOTE_QUEUE);
        explain_missing_queue(table, result);
    }
    if (result == 0 && (waiting || !row_has(row, REMOTE_QUEUE_LIMIT)) &&
        read_count(ctx->root, mount->device, "congestion_threshold", &threshold) == 0)
        row_set(row, REMOTE_QUEUE_LIMIT, threshold);

    if (has_fallen || result < 0 || !mount->queue_fell_ns)
        mount->queue_fell_ns = now_ns;
    /* A queue also becomes shorter when a waiting process is killed. A stuck call outweighs that.
     */
    bool is_empty = result == 0 && !waiting;
    bool has_stood = mount->probe.late_readings && mount->queue_fell_ns < mount->probe.read_ns;
    if (has_stood || (is_stuck(&mount->probe) && !is_empty))
        note_request(mount, mount->probe.read_ns);
    else if (mount->probe.exists || has_fallen || result < 0)
        note_answer(mount, now_ns);
}
