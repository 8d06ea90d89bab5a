/* The `process_details` and `limits` tables, for the processes in focus. */
#include <limits.h>

#include "backends/backend.h"
#include "backends/common/procfs.h"
#include "backends/process/columns.h"
#include "util/parse.h"

/*
 * A read of smaps_rollup walks every page while it holds the process's memory lock. So the time
 * between two reads is at least this many times the duration of a read.
 */
#define SMAPS_PERIOD_FACTOR 50
#define STALE_AFTER (5 * SECOND)

enum {
    PID,
    PSS,
    PRIVATE,
    PEAK_RSS,
    STALE,
    OOM_SCORE,
    CPUS,
    WAIT_CHANNEL,
    EXECUTABLE,
    DIRECTORY
};

// clang-format off
static const struct column columns[] = {
    [PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID, "Process id", "/proc", .priority = 9},
    [PSS] = {"pss_bytes", "PSS", KIND_GAUGE, UNIT_BYTES,
        "Resident memory, with each shared page divided among the processes that map it",
        "/proc/PID/smaps_rollup", "the process has no memory of its own", .priority = 8,
        .aliases = "M_PSS"},
    [PRIVATE] = {"private_bytes", "PRIVATE", KIND_GAUGE, UNIT_BYTES,
        "Resident memory that no other process maps", "/proc/PID/smaps_rollup",
        "the process has no memory of its own", .priority = 5, .aliases = "USS"},
    [PEAK_RSS] = {"peak_rss_bytes", "PEAK", KIND_GAUGE, UNIT_BYTES,
        "The highest resident memory since the process started", "/proc/PID/status",
        "the process has no memory of its own", .priority = 4},
    [STALE] = {"stale", "STALE", KIND_GAUGE, UNIT_FLAG,
        "Whether smaps_rollup is slow to read; PSS may then be old", "/proc/PID/smaps_rollup"},
    [OOM_SCORE] = {"oom_score", "OOM", KIND_GAUGE, UNIT_ID,
        "When memory runs out, the kernel kills the process with the highest score first",
        "/proc/PID/oom_score", .priority = 2, .aliases = "OOMs"},
    [CPUS] = {"allowed_cpus", "CPUS", KIND_TEXT, UNIT_ID,
        "The CPUs that the process may run on", "/proc/PID/status", .priority = 3,
        .holds = HOLDS_NAME},
    [WAIT_CHANNEL] = {"wait_channel", "WCHAN", KIND_TEXT, UNIT_ID,
        "The kernel function in which the main thread sleeps", "/proc/PID/wchan",
        "the main thread is not sleeping", .priority = 7, .holds = HOLDS_NAME},
    [EXECUTABLE] = {"executable", "EXECUTABLE", KIND_TEXT, UNIT_ID,
        "The path of the executable file", "/proc/PID/exe", "the process has no executable file",
        .priority = 1, .aliases = "EXE", .holds = HOLDS_SECRET},
    [DIRECTORY] = {"working_directory", "DIRECTORY", KIND_TEXT, UNIT_ID,
        "The working directory", "/proc/PID/cwd", "the process has no working directory",
        .flags = COLUMN_LONG, .priority = 6, .aliases = "CWD", .holds = HOLDS_SECRET},
};

enum { LIMIT_PID, LIMIT_NAME, LIMIT_SOFT, LIMIT_HARD, LIMIT_UNIT };

static const struct column limit_columns[] = {
    [LIMIT_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID, "Process id", "/proc", .priority = 1},
    [LIMIT_NAME] = {"name", "LIMIT", KIND_TEXT, UNIT_ID,
        "The resource that is limited", "/proc/PID/limits", .flags = COLUMN_SEARCHED,
        .priority = 9, .holds = HOLDS_NAME},
    [LIMIT_SOFT] = {"soft", "SOFT", KIND_GAUGE, UNIT_ID,
        "The limit in force", "/proc/PID/limits", "unlimited",
        .flags = COLUMN_NULL_IS_UNLIMITED, .priority = 8},
    [LIMIT_HARD] = {"hard", "HARD", KIND_GAUGE, UNIT_ID,
        "The highest value to which the process may raise the soft limit", "/proc/PID/limits",
        "unlimited", .flags = COLUMN_NULL_IS_UNLIMITED, .priority = 7},
    [LIMIT_UNIT] = {"unit", "UNIT", KIND_TEXT, UNIT_ID,
        "The unit of both limits", "/proc/PID/limits", "a plain number",
        .flags = COLUMN_NULL_IS_UNLIMITED, .priority = 6, .holds = HOLDS_NAME},
};
// clang-format on

static const struct table_spec spec = {
    .name = "process_details",
    .help =
        "Details of the processes named with -p, which are too costly to read for all processes.",
    COLUMNS(columns),
    .on_request = true,
};

static const struct table_spec limits_spec = {
    .name = "limits",
    .help = "The resource limits of the processes named with -p.",
    COLUMNS(limit_columns),
    .on_request = true,
};

struct state {
    struct buffer text;
    int64_t smaps_read_ns, smaps_due_ns;
};

static void read_smaps(struct state *state, struct sample_context *ctx, struct table *table,
                       struct row *row)
{
    const struct row *earlier = table_find(sample_earlier(ctx, &spec), row->key);
    bool postponed = earlier && row_has(earlier, PSS) && table->time_ns < state->smaps_due_ns;
    int result = 0;
    if (!postponed) {
        char path[PATH_MAX];
        FORMAT(path, "%s/proc/%d", ctx->root->prefix,
               process_living_thread(table_find(sample_latest(ctx, &process_spec), row->key)));
        int64_t began = state->smaps_read_ns = monotonic_ns();
        result = timed_call_run(ctx->timed_calls, fetch_smaps, path, &state->text);
        state->smaps_due_ns = began + (monotonic_ns() - began) * SMAPS_PERIOD_FACTOR;
    }
    row_set(row, STALE,
            result == CALL_TIMED_OUT ||
                (postponed && table->time_ns - state->smaps_read_ns > STALE_AFTER));
    if (is_denial(result))
        table_set_reason(table, PSS, PRIVATE, process_denied_reason());
    if (result == -EFBIG)
        table_set_unreadable(table, PSS, PRIVATE, "proc/PID/smaps", result);
    if (result == CALL_TIMED_OUT)
        for (int column = PSS; column <= PRIVATE; column++)
            table_set_missing(table, column, REASON_TIMED_OUT,
                              "a read of the process's memory map has not returned");
    if (earlier && (postponed || result == CALL_TIMED_OUT)) {
        row_copy_cell(row, PSS, earlier, PSS);
        row_copy_cell(row, PRIVATE, earlier, PRIVATE);
    } else if (result == 0 && state->text.length) {
        const char *text = state->text.bytes;
        row_set_counter(row, PSS, smaps_total(text, "Pss:"));
        row_set_counter(row, PRIVATE,
                        smaps_total(text, "Private_Clean:") + smaps_total(text, "Private_Dirty:"));
    }
}

static void read_link(struct table *table, struct row *row, int column, int directory,
                      const char *name)
{
    char target[PATH_MAX];
    ssize_t length = link_read(directory, name, target, sizeof target);
    if (length > 0)
        row_set_string(row, column, target);
    else if (is_denial(length))
        table_set_reason(table, column, column, process_denied_reason());
}

static void read_details(struct state *state, struct table *table, struct row *row, int directory)
{
    char word[1024];
    int64_t score;
    row_set_counter(row, PID, row->key.id);
    read_link(table, row, EXECUTABLE, directory, "exe");
    read_link(table, row, DIRECTORY, directory, "cwd");
    if (file_read_integer(directory, "oom_score", &score) == 0)
        row_set(row, OOM_SCORE, score);

    /* wchan reads "0" while the process runs, and for a user who may not inspect it. */
    if (file_read_first_line(directory, "wchan", word, sizeof word) == 0 && !equals(word, "0"))
        row_set_string(row, WAIT_CHANNEL, word);
    else if (!row_has(row, DIRECTORY) && table_reason(table, DIRECTORY))
        table_set_reason(table, WAIT_CHANNEL, WAIT_CHANNEL, process_denied_reason());

    file_read_all(directory, "status", &state->text, FILE_SIZE_LIMIT);
    row_set_keyed(row, PEAK_RSS, state->text.bytes, "VmHWM:", 1024);
    const char *cpus = after_key(state->text.bytes, "Cpus_allowed_list:");
    if (cpus && scan_word(&cpus, word, sizeof word))
        row_set_string(row, CPUS, word);
}

/* Lines such as "Max open files            1024                 524288               files". */
static void read_limits(struct state *state, struct table *table, int pid, int directory)
{
    int result = file_read_all(directory, "limits", &state->text, FILE_SIZE_LIMIT);
    if (is_denial(result))
        table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, process_denied_reason());
    uint64_t index = 0;
    for (const char *line = state->text.bytes; line; line = next_line(line)) {
        const char *at = scan_literal(&line, "Max ") ? strstr(line, "  ") : NULL;
        if (!at)
            continue;
        char word[64];
        int64_t limit;
        struct row *row = table_add(table, (struct key){(uint64_t)pid << 32 | index++, 0});
        row_set(row, LIMIT_PID, pid);
        row_set_string(row, LIMIT_NAME, FORMAT(word, "%.*s", (int)(at - line), line));
        for (int column = LIMIT_SOFT; column <= LIMIT_HARD; column++)
            if (scan_word(&at, word, sizeof word) && parse_integer(word, 0, INT64_MAX, &limit))
                row_set(row, column, limit);
        if (scan_word(&at, word, sizeof word))
            row_set_string(row, LIMIT_UNIT, word);
    }
}

static void sample_details(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct table *details = sample_begin(ctx, &spec), *limits = sample_begin(ctx, &limits_spec);
    if (!ctx->request->focus.count) {
        table_set_missing(details, WHOLE_TABLE, REASON_NOT_REQUESTED, NEEDS_FOCUS);
        table_set_missing(limits, WHOLE_TABLE, REASON_NOT_REQUESTED, NEEDS_FOCUS);
    }
    vector_each(pid, &ctx->request->focus) {
        struct key key;
        int directory = open_process_directory(ctx, *pid, &key);
        if (directory < 0)
            continue;
        struct row *row = table_add(details, key);
        read_details(state, details, row, directory);
        read_smaps(state, ctx, details, row);
        read_limits(state, limits, *pid, directory);
        file_close(&directory);
    }
}

static void close_details(void *memory)
{
    buffer_free(&((struct state *)memory)->text);
}

const struct backend detail_backend = {
    .tables = {&spec, &limits_spec},
    .follows_focus = true,
    .state_size = sizeof(struct state),
    .sample = sample_details,
    .close = close_details,
};
