/*
 * The columns `start_time` and `terminal` of `processes`. They cost a text and a read for each
 * process, so they are opt-in.
 */
#include <limits.h>
#include <sys/sysmacros.h>

#include "backends/common/procfs.h"
#include "backends/process/opt_in.h"
#include "util/parse.h"

#define BOOT_TIME_PERIOD (60 * SECOND) /* the boot time moves when the clock is set */
#define CONSOLE_MAJOR 4
#define FIRST_SERIAL_MINOR 64
#define PTS_MAJOR 136

enum {
    START_TIME,
    TERMINAL
};

// clang-format off
static const struct column columns[] = {
    [START_TIME] = {"start_time", "START", KIND_TEXT, UNIT_ID,
        "When the process started; read only when it is asked for by name, or with -p",
        "/proc/PID/stat, and btime in /proc/stat", "/proc/stat has no boot time",
        .flags = COLUMN_OPT_IN, .after = "cpu_time_seconds", .added = 14,
        .aliases = "STARTTIME,STARTED,STIME,LSTART", .holds = HOLDS_TIME},
    [TERMINAL] = {"terminal", "TTY", KIND_TEXT, UNIT_ID,
        "The controlling terminal; read only when it is asked for by name, or with -p",
        "/proc/PID/stat", "the process has no controlling terminal",
        .flags = COLUMN_OPT_IN | COLUMN_SEARCHED | COLUMN_SPARSE, .after = "uid", .added = 15,
        .aliases = "TT,TTY_NR,TNAME", .holds = HOLDS_NAME},
};
// clang-format on

static const struct table_spec spec = {
    .name = "process_origins",
    .extends = "processes",
    COLUMNS(columns),
};

struct state {
    struct opt_in opt_in;
    uint64_t boot_seconds; /* 0 if unknown */
    int64_t boot_time_read_ns;
};

static const char *terminal_name(char out[PATH_MAX], const struct sysroot *root, uint32_t device)
{
    unsigned driver = major(device), number = minor(device);
    char link[64];
    if (driver == PTS_MAJOR)
        return format_into(out, PATH_MAX, "pts/%u", number);
    if (driver == CONSOLE_MAJOR)
        return format_into(out, PATH_MAX, number < FIRST_SERIAL_MINOR ? "tty%u" : "ttyS%u",
                           number < FIRST_SERIAL_MINOR ? number : number - FIRST_SERIAL_MINOR);
    FORMAT(link, "sys/dev/char/%u:%u", driver, number);
    if (link_read(root->fd, link, out, PATH_MAX) > 0 && strrchr(out, '/'))
        return strrchr(out, '/') + 1;
    return format_into(out, PATH_MAX, "%u:%u", driver, number);
}

static void read_origin(void *memory, const struct sample_context *ctx, struct table *table,
                        const struct row *process)
{
    const struct state *state = memory;
    struct row *earlier = table_find(sample_earlier(ctx, &spec), process->key);
    if (earlier && process_is_gone(process)) {
        table_share(table, earlier);
        return;
    }

    char time[TIME_TEXT_SIZE], name[PATH_MAX];
    struct row *row = row_new(&spec, process->key);
    uint64_t since_boot_ns = row_counter(process, PROCESS_START);
    if (state->boot_seconds && since_boot_ns < INT64_MAX / 2)
        row_set_string(
            row, START_TIME,
            format_utc(time, (int64_t)state->boot_seconds * SECOND + (int64_t)since_boot_ns));

    struct task_stat stat;
    if (read_stat_of(ctx->root, process, &stat) && stat.terminal)
        row_set_string(row, TERMINAL, terminal_name(name, ctx->root, stat.terminal));
    sample_take_row(ctx, table, row);
}

/* Returns whether the boot time has changed. */
static bool read_boot_time(struct state *state, const struct sysroot *root)
{
    struct buffer text = {0};
    uint64_t earlier = state->boot_seconds, seconds;
    if (file_read_all(root->proc, "stat", &text, FILE_SIZE_LIMIT) == 0 &&
        keyed_u64(text.bytes, "btime", &seconds) && seconds <= UINT32_MAX)
        state->boot_seconds = seconds;
    buffer_free(&text);
    return state->boot_seconds != earlier;
}

static void sample_origins(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    if (opt_in_is_wanted(ctx, &spec) &&
        sample_due(ctx, &state->boot_time_read_ns, BOOT_TIME_PERIOD) &&
        read_boot_time(state, ctx->root))
        opt_in_forget(state);
    opt_in_sample(state, ctx, &spec, read_origin);
}

const struct backend process_origin_backend = {
    .tables = {&spec},
    .state_size = sizeof(struct state),
    .sample = sample_origins,
    .close = opt_in_forget,
};
