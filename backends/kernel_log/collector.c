/* Counts the lines of the kernel's log in the rows of `kernel_log`. events.c reports the new ones.
 */
#include "backends/kernel_log/mount_points.h"
#include "backends/kernel_log/patterns.h"
#include "backends/kernel_log/reader.h"
#include "util/parse.h"

/* Each topic has its own limit, so that a flood of crashes cannot hide a disk's error. */
#define ROWS_PER_TOPIC 16
#define LASTING_ROWS_PER_TOPIC 128
/* A row stays at least this long after a new line, which is enough for events.c to report it. */
#define LEAST_STAY (15 * SECOND)
#define LEAST_STAY_SAMPLES 4
#define MOUNT_CHECK_PERIOD (10 * SECOND)

struct entry {
    struct row *row;
    enum log_topic topic;
    int64_t stays_until_ns;
};

struct state {
    struct log_reader reader;
    VECTOR(struct entry) entries;
    uint64_t serial;
    bool has_host_pids; /* the log's pids are those of the host's namespace */
    int victim_pid;     /* an OOM kill's cgroup comes in a line before the kill's own */
    char *victim_cgroup;
    int64_t mounts_checked_ns;

    /* During one sample: */
    const struct sample_context *ctx;
    struct mount_points mounts;
};

/* What comes before the device's name in a sentence; or the whole subject, if there is none. */
static const char *const nouns[LOG_TOPICS] = {
    [ABOUT_CARD] = "the GPU at",
    [ABOUT_NVSWITCH] = "the NVSwitch at",
    [ABOUT_LOCKUP] = "the kernel",
    [ABOUT_OOPS] = "the kernel",
    [ABOUT_NFS] = "NFS server",
    [ABOUT_LUSTRE] = "Lustre client",
    [ABOUT_DISK] = "disk",
    [ABOUT_FILESYSTEM] = "the file system on",
    [ABOUT_MEMORY] = "memory controller",
    [ABOUT_MACHINE_CHECK] = "the machine",
    [ABOUT_PCIE] = "the device at",
    [ABOUT_LINK] = "interface",
    [ABOUT_ADAPTER] = "the network adapter at",
};

static struct entry *find_entry(const struct state *state, uint64_t id)
{
    vector_each(entry, &state->entries)
        if (entry->row->key.id == id)
            return entry;
    return NULL;
}

static struct entry *add_entry(struct state *state, uint64_t id, enum log_topic topic)
{
    struct row *row = row_new(&kernel_log_spec, (struct key){id, state->serial++});
    row_set_string(row, LOG_TOPIC, log_topic_name(topic));
    row_set(row, LOG_IS_LASTING, false);
    return vector_push(&state->entries, (struct entry){row, topic});
}

/* Drops the topic's oldest row if that is needed. False if every row has to stay. */
static bool make_room(struct state *state, const struct log_message *message)
{
    struct entry *oldest = NULL;
    size_t count = 0;
    vector_each(entry, &state->entries) {
        if (entry->topic != message->pattern->topic)
            continue;
        count++;
        if (!row_number(entry->row, LOG_IS_LASTING) &&
            entry->stays_until_ns <= state->ctx->snapshot->time_ns &&
            (!oldest || row_number(entry->row, LOG_LATEST) < row_number(oldest->row, LOG_LATEST)))
            oldest = entry;
    }
    if (count < ROWS_PER_TOPIC || !oldest)
        return count < (message->action ? LASTING_ROWS_PER_TOPIC : ROWS_PER_TOPIC);
    size_t index = (size_t)(oldest - state->entries.items);
    row_unref(oldest->row);
    vector_remove(&state->entries, index);
    return true;
}

/* Returns the row, which may now be changed. */
static struct row *count_lines(struct state *state, struct entry *entry, uint64_t lines,
                               enum severity severity, int64_t uptime_ns)
{
    const struct sample_context *ctx = state->ctx;
    struct row *row = row_edit(&entry->row);
    if (!row_has(row, LOG_FIRST) || severity > severity_named(row_text(row, LOG_SEVERITY)))
        row_set_string(row, LOG_SEVERITY, severity_name(severity));
    if (!row_has(row, LOG_FIRST))
        row_set(row, LOG_FIRST, uptime_ns);
    row_set(row, LOG_LATEST, uptime_ns);
    row_set(row, LOG_AGE, uptime_ns);
    row_add(row, LOG_COUNT, lines);
    if (state->reader.has_caught_up) {
        row_add(row, LOG_NEW_COUNT, lines);
        entry->stays_until_ns = ctx->snapshot->time_ns +
                                MAX(LEAST_STAY, LEAST_STAY_SAMPLES * ctx->request->interval_ns);
    }
    return row;
}

/* Each topic has one row for the lines that have no row of their own. Its id is the topic. */
static void count_unlisted(struct state *state, enum log_topic topic, uint64_t lines,
                           enum severity severity, int64_t uptime_ns)
{
    char problem[96];
    struct entry *entry = find_entry(state, topic);
    struct row *row = count_lines(state, entry ? entry : add_entry(state, topic, topic), lines,
                                  severity, uptime_ns);
    row_set_string(row, LOG_NAME, "system");
    row_set_string(row, LOG_LABEL, "the kernel");
    row_set_string(row, LOG_PROBLEM,
                   topic == ABOUT_LOG
                       ? "overwrote a line of its log before hwtop could read it"
                       : FORMAT(problem, "logged a line of the topic %s about yet another subject",
                                log_topic_name(topic)));
}

/* The log names a thread. The process is known only while that thread exists. */
static int process_of_thread(const struct state *state, int tid)
{
    char path[32], status[1024];
    uint64_t pid;
    bool is_known = state->reader.has_caught_up &&
                    file_read_small(state->ctx->root->proc, FORMAT(path, "%d/status", tid), status,
                                    sizeof status) > 0 &&
                    keyed_u64(status, "Tgid:", &pid) && pid <= INT32_MAX;
    return is_known ? (int)pid : tid;
}

static void describe_process(const struct state *state, struct row *row,
                             const struct log_message *message)
{
    if (message->pid && state->has_host_pids)
        row_set(row, LOG_PID, process_of_thread(state, message->pid));
    if (message->pattern->topic == ABOUT_OOM_KILL && message->pid == state->victim_pid)
        row_set_string(row, LOG_CGROUP, state->victim_cgroup);
}

static void describe_subject(struct state *state, struct row *row,
                             const struct log_message *message)
{
    enum log_topic topic = message->pattern->topic;
    bool has_server = topic == ABOUT_NFS || topic == ABOUT_LUSTRE;
    char label[320];
    if (*message->device)
        row_set_string(row, has_server ? LOG_SERVER : LOG_DEVICE, message->device);
    if (has_server || topic == ABOUT_DISK || topic == ABOUT_FILESYSTEM)
        row_set_string(row, LOG_MOUNT, mount_point_of(&state->mounts, state->ctx->root, row));
    if (topic == ABOUT_CARD)
        row_set(row, LOG_XID, message->number);
    describe_process(state, row, message);

    const char *device = row_string(row, LOG_DEVICE), *noun = nouns[topic];
    bool is_named_by_mount = row_has(row, LOG_MOUNT) && topic != ABOUT_DISK;
    row_set_string(row, LOG_NAME,
                   is_named_by_mount ? row_string(row, LOG_MOUNT)
                   : has_server      ? log_topic_name(topic)
                   : *device         ? device
                   : noun            ? "system"
                                     : message->name);
    row_set_string(row, LOG_LABEL,
                   noun ? FORMAT(label, "%s%s%s", noun, *device ? " " : "", device)
                        : message->name);
}

/* A hung task is reported again and again with a longer time, and that is still one problem. */
static uint64_t identity_of(const struct log_message *message)
{
    enum log_topic topic = message->pattern->topic;
    uint64_t parts[] = {topic, hash_string(message->device), (uint64_t)message->pid,
                        topic == ABOUT_HUNG_TASK ? 0 : hash_string(message->problem)};
    return hash_bytes(parts, sizeof parts);
}

static void take_problem(struct state *state, const struct log_message *message, const char *line,
                         int64_t uptime_ns)
{
    enum log_topic topic = message->pattern->topic;
    uint64_t id = identity_of(message);
    struct entry *entry = find_entry(state, id);
    /* In a container of its own, hwtop cannot tell whose process has died. */
    if (!state->has_host_pids && (topic == ABOUT_CRASH || topic == ABOUT_OOM_KILL))
        return;
    if (!entry && !make_room(state, message)) {
        count_unlisted(state, topic, 1, message->severity, uptime_ns);
        return;
    }
    if (!entry) {
        entry = add_entry(state, id, topic);
        describe_subject(state, entry->row, message);
    }
    struct row *row = count_lines(state, entry, 1, message->severity, uptime_ns);
    row_set_string(row, LOG_PROBLEM, message->problem);
    row_set_string(row, LOG_LINE, line);
    row_set_string(row, LOG_ACTION, message->action);
    row_set(row, LOG_IS_LASTING, message->action != NULL);
}

static void end_faults(struct state *state, const struct log_message *message)
{
    vector_each(entry, &state->entries)
        if (entry->topic == message->pattern->topic && row_number(entry->row, LOG_IS_LASTING) &&
            (!*message->device || equals(message->device, row_string(entry->row, LOG_DEVICE))))
            row_set(row_edit(&entry->row), LOG_IS_LASTING, false);
}

/* A user who may name a cgroup can put the line's own keys in its name. Such a path is not used. */
static void place_victim(struct state *state, const struct log_message *message)
{
    free(state->victim_cgroup);
    state->victim_pid = message->pid;
    state->victim_cgroup = strstr(message->detail, ",task") ? NULL : xstrdup(message->detail);
}

static void take_record(void *context, const struct log_record *record, int64_t uptime_ns,
                        uint64_t lost)
{
    struct state *state = context;
    struct log_message message;
    if (lost)
        count_unlisted(state, ABOUT_LOG, lost, SEVERITY_MINOR, uptime_ns);
    if (!record->is_kernel_message || !log_message_parse(record->text, &message))
        return;
    if (message.pattern->effect == IS_PROBLEM)
        take_problem(state, &message, record->text, uptime_ns);
    else if (message.pattern->effect == ENDS_FAULTS)
        end_faults(state, &message);
    else if (message.pattern->effect == PLACES_VICTIM)
        place_victim(state, &message);
}

/* Older kernels log nothing when a file system is unmounted. */
static void end_faults_of_unmounted(struct state *state)
{
    vector_each(entry, &state->entries)
        if (entry->topic == ABOUT_FILESYSTEM && row_number(entry->row, LOG_IS_LASTING) &&
            is_unmounted(&state->mounts, state->ctx->root, entry->row))
            row_set(row_edit(&entry->row), LOG_IS_LASTING, false);
}

static void sample_log(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    state->ctx = ctx;
    log_reader_read(&state->reader, ctx, take_record, state);
    if (sample_due(ctx, &state->mounts_checked_ns, MOUNT_CHECK_PERIOD))
        end_faults_of_unmounted(state);
    mount_points_free(&state->mounts);

    struct table *table = sample_begin(ctx, &kernel_log_spec);
    table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, &state->reader.failure);
    vector_each(entry, &state->entries)
        table_share(table, entry->row);
}

static void open_log(void *memory, const struct sysroot *root)
{
    struct state *state = memory;
    state->reader.fd = -1;
    state->has_host_pids = !root->own_pids || sysroot_has_host_pids(root);
}

static void close_log(void *memory)
{
    struct state *state = memory;
    log_reader_close(&state->reader);
    vector_each(entry, &state->entries)
        row_unref(entry->row);
    vector_free(&state->entries);
    free(state->victim_cgroup);
}

const struct backend kernel_log_backend = {
    .tables = {&kernel_log_spec},
    .state_size = sizeof(struct state),
    .open = open_log,
    .sample = sample_log,
    .close = close_log,
};
