/*
 * Reads /proc/PID/mountstats, which does not contact a server. An NFS mount has a line
 * "device SOURCE mounted on POINT with fstype nfs4 statvers=1.1", and then indented lines.
 */
#include "backends/remote/mounts.h"
#include "util/parse.h"

/* hwtop looks for who waits for a mount with a mean round trip of this many microseconds. */
#define SLOW_ROUND_TRIP 50000
/* mountstats has sums of milliseconds. They are signed in the kernel, and can be negative. */
#define LARGEST_SUM (UINT64_C(1) << 52)

/* The numbers on the line of an operation, such as "READ:". */
enum {
    OPERATIONS,
    TRANSMISSIONS,
    TIMEOUTS,
    ROUND_TRIP_MS = 6,
    TOTAL_MS,
    OPERATION_FIELDS
};

/* On the line "bytes:". The first four count the reads and writes of programs. */
enum {
    SERVER_READ = 4,
    SERVER_WRITTEN,
    BYTE_FIELDS
};

struct statistics {
    uint64_t all[OPERATION_FIELDS], reads[OPERATION_FIELDS], writes[OPERATION_FIELDS];
    uint64_t bytes[BYTE_FIELDS];
    uint64_t sends, replies;
    uint64_t pending; /* each send adds the number of requests that already wait for a reply */
    bool has_callbacks;
    bool is_complete;
};

/* With nconnect, each connection has such a line. A reply to a cancelled request has a bad xid. */
static void add_transport(struct statistics *statistics, const char *at)
{
    char protocol[16];
    uint64_t fields[13] = {0};
    if (!scan_word(&at, protocol, sizeof protocol))
        return;
    size_t sends = equals(protocol, "udp") ? 2 : equals(protocol, "local") ? 4 : 5;
    if (scan_numbers(&at, fields, sends + 8) < sends + 3)
        return;
    statistics->sends += fields[sends];
    statistics->replies += fields[sends + 1] + fields[sends + 2];
    statistics->pending += equals(protocol, "rdma") ? 0 : fields[sends + 7];
}

/* From NFS 4.1 on, the server's callbacks come over the client's own connections. */
static bool has_callbacks(const char *options)
{
    const char *version = memmem(options, strcspn(options, "\n"), ",vers=4.", strlen(",vers=4."));
    return version && !starts_with(version, ",vers=4.0");
}

static void add_operation(struct statistics *statistics, const char *name, const char *at)
{
    uint64_t fields[OPERATION_FIELDS];
    if (scan_numbers(&at, fields, OPERATION_FIELDS) < OPERATION_FIELDS)
        return;
    uint64_t *own = has_option("READ:,READ_PLUS:", name) ? statistics->reads
                    : equals(name, "WRITE:")             ? statistics->writes
                                                         : NULL;
    for (size_t i = 0; i < OPERATION_FIELDS; i++) {
        uint64_t amount = fields[i] < LARGEST_SUM ? fields[i] : 0;
        statistics->all[i] += amount;
        if (own)
            own[i] += amount;
    }
}

/* `line` is the one after the "device" line. */
static struct statistics parse_statistics(const char *line)
{
    struct statistics statistics = {0};
    for (; line && *line == '\t'; line = next_line(line)) {
        char name[32];
        const char *at = line;
        if (!scan_word(&at, name, sizeof name))
            continue;
        if (statistics.is_complete)
            add_operation(&statistics, name, at);
        else if (equals(name, "opts:"))
            statistics.has_callbacks = has_callbacks(at);
        else if (equals(name, "bytes:"))
            scan_numbers(&at, statistics.bytes, BYTE_FIELDS);
        else if (equals(name, "xprt:"))
            add_transport(&statistics, at);
        else
            statistics.is_complete = equals(name, "per-op");
    }
    return statistics;
}

/*
 * The mounts of one server share its connections, so a reply can be for another mount. That counts
 * as an answer, unless this mount's own statvfs call has been waiting all the while.
 */
static void check_answers(struct remote_mount *mount, const struct statistics *now, int64_t now_ns)
{
    uint64_t bytes = now->bytes[SERVER_READ] + now->bytes[SERVER_WRITTEN];
    bool has_replies = now->replies != mount->replies && !is_stuck(&mount->probe);
    /* The answer to a callback counts as a send too, and no reply follows it. */
    bool has_request =
        now->has_callbacks ? now->pending > mount->pending : now->sends > mount->sends;
    if (!mount->answered_ns || has_replies || bytes != mount->bytes)
        note_answer(mount, now_ns);
    else if (now->replies == mount->replies && has_request)
        note_request(mount, now_ns);
    if (mount->probe.late_readings)
        note_request(mount, mount->probe.read_ns);
    /* The replies that come while the call is late count as soon as it has returned. */
    if (!is_stuck(&mount->probe))
        mount->replies = now->replies;
    mount->sends = now->sends;
    mount->pending = now->pending;
    mount->bytes = bytes;
}

static void set_counters(struct remote_mount *mount, const struct statistics *now)
{
    struct row *row = row_edit(&mount->row);
    uint64_t operations = rise(row_counter(row, REMOTE_OPERATIONS), now->all[OPERATIONS]);
    uint64_t waited = rise(row_counter(row, REMOTE_ROUND_TRIP), now->all[ROUND_TRIP_MS] * 1000);
    if (row_has(row, REMOTE_OPERATIONS) && operations)
        mount->slow_ns = waited / operations >= SLOW_ROUND_TRIP ? monotonic_ns() : 0;
    row_set_counter(row, REMOTE_READ, now->bytes[SERVER_READ]);
    row_set_counter(row, REMOTE_WRITE, now->bytes[SERVER_WRITTEN]);
    row_set_counter(row, REMOTE_OPERATIONS, now->all[OPERATIONS]);
    row_set_counter(row, REMOTE_LATENCY, now->all[TOTAL_MS] * 1000);
    row_set_counter(row, REMOTE_ROUND_TRIP, now->all[ROUND_TRIP_MS] * 1000);
    row_set_counter(row, REMOTE_READS, now->reads[OPERATIONS]);
    row_set_counter(row, REMOTE_WRITES, now->writes[OPERATIONS]);
    row_set_counter(row, REMOTE_READ_LATENCY, now->reads[TOTAL_MS] * 1000);
    row_set_counter(row, REMOTE_WRITE_LATENCY, now->writes[TOTAL_MS] * 1000);
    row_set_counter(row, REMOTE_RETRANSMITS, rise(now->all[OPERATIONS], now->all[TRANSMISSIONS]));
    row_set_counter(row, REMOTE_TIMEOUTS, now->all[TIMEOUTS]);
}

/* Points each mount of `owner` at the lines after the last "device" line that has its point. */
static void locate_mounts(remote_mount_vector *mounts, struct key owner, char *text)
{
    for (char *line = text, *next; line; line = next) {
        char *end = strchr(line, '\n'), *words[8] = {0};
        next = end ? end + 1 : NULL;
        if (!end || !starts_with(line, "device "))
            continue;
        *end = '\0';
        array_each(word, words)
            *word = mount_next_field(&line);
        if (words[7] && remote_kind_of(words[7]) == REMOTE_NFS)
            vector_each(mount, mounts)
                if (key_equal(mount->owner, owner) && equals(mount->point, words[4]))
                    mount->statistics = next;
    }
}

static size_t read_namespace(remote_mount_vector *mounts, struct key owner,
                             const struct sample_context *ctx, struct table *table)
{
    struct buffer text = {0};
    int result = read_mount_file(ctx, (int)owner.id, "mountstats", &text);
    size_t length = text.length;
    int64_t now_ns = monotonic_ns();
    if (result == 0)
        locate_mounts(mounts, owner, text.bytes);
    vector_each(mount, mounts) {
        if (mount->kind != REMOTE_NFS || !key_equal(mount->owner, owner))
            continue;
        struct statistics statistics = parse_statistics(mount->statistics);
        mount->has_left_owner = result == 0 && !mount->statistics;
        mount->statistics = NULL;
        mount->is_read = true;
        if (statistics.is_complete) {
            check_answers(mount, &statistics, now_ns);
            set_counters(mount, &statistics);
            continue;
        }
        /* Without counters, hwtop cannot tell whether the server answers. */
        note_answer(mount, now_ns);
        for (int column = REMOTE_READ; column <= REMOTE_TIMEOUTS; column++)
            row_unset(row_edit(&mount->row), column);
        table_set_unreadable(table, REMOTE_READ, REMOTE_TIMEOUTS, "proc/PID/mountstats", result);
    }
    buffer_free(&text);
    return length;
}

size_t read_nfs_mounts(remote_mount_vector *mounts, const struct sample_context *ctx,
                       struct table *table)
{
    size_t bytes = 0;
    vector_each(mount, mounts)
        mount->is_read = false;
    vector_each(mount, mounts)
        if (mount->kind == REMOTE_NFS && !mount->is_read)
            bytes += read_namespace(mounts, mount->owner, ctx, table);
    return bytes;
}
