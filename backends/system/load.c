/* Load and pressure, added to the `system` table. */
#include <math.h>

#include "backends/backend.h"
#include "backends/common/pressure.h"
#include "util/parse.h"

enum {
    LOAD_1,
    LOAD_5,
    LOAD_15,
    THREADS,
    CPU_SOME,
    MEMORY_SOME,
    MEMORY_FULL,
    IO_SOME,
    IO_FULL,
    MISSED_TICKS
};

// clang-format off
static const struct column columns[] = {
    [LOAD_1] = {"load_1", "LOAD1", KIND_GAUGE, UNIT_DECIMAL,
        "Threads runnable or in uninterruptible sleep, averaged over a minute", "/proc/loadavg",
        .scale = 0.01, .priority = 9},
    [LOAD_5] = {"load_5", "LOAD5", KIND_GAUGE, UNIT_DECIMAL,
        "Threads runnable or in uninterruptible sleep, averaged over 5 minutes", "/proc/loadavg",
        .scale = 0.01},
    [LOAD_15] = {"load_15", "LOAD15", KIND_GAUGE, UNIT_DECIMAL,
        "Threads runnable or in uninterruptible sleep, averaged over 15 minutes", "/proc/loadavg",
        .scale = 0.01},
    [THREADS] = {"threads", "THREADS", KIND_GAUGE, UNIT_COUNT,
        "Threads on the machine, including those that this user cannot see", "/proc/loadavg"},
    [CPU_SOME] = PRESSURE_COLUMN("cpu_pressure_percent", "PSI-CPU",
        "Time in which some task waited for a CPU", "/proc/pressure/cpu", 6),
    [MEMORY_SOME] = PRESSURE_COLUMN("memory_pressure_percent", "PSI-MEM",
        "Time in which some task waited for memory", "/proc/pressure/memory", 6),
    [MEMORY_FULL] = PRESSURE_COLUMN("memory_pressure_full_percent", "FULL-MEM",
        "Time in which every task with work to do waited for memory", "/proc/pressure/memory", 0),
    [IO_SOME] = PRESSURE_COLUMN("io_pressure_percent", "PSI-IO",
        "Time in which some task waited for I/O", "/proc/pressure/io", 6),
    [IO_FULL] = PRESSURE_COLUMN("io_pressure_full_percent", "FULL-IO",
        "Time in which every task with work to do waited for I/O", "/proc/pressure/io", 0),
    [MISSED_TICKS] = {"missed_ticks", "MISSED", KIND_GAUGE, UNIT_COUNT,
        "Samples that hwtop skipped because it was late; this interval includes their time",
        "hwtop", .over_time = TIME_SUMMED},
};
// clang-format on

static const struct table_spec spec = {
    .name = "system_load",
    .extends = "system",
    COLUMNS(columns),
};

static const struct {
    const char *path;
    int some, last; /* `last` is the "full" column where there is one */
} resources[] = {
    {"proc/pressure/cpu", CPU_SOME, CPU_SOME},
    {"proc/pressure/memory", MEMORY_SOME, MEMORY_FULL},
    {"proc/pressure/io", IO_SOME, IO_FULL},
};

struct state {
    struct kept_file loadavg, pressure[COUNT_OF(resources)];
    int64_t asked_ns, behind_ns;
    struct buffer text;
};

static void open_load(void *memory, const struct sysroot *root)
{
    struct state *state = memory;
    state->loadavg = KEPT_FILE("proc/loadavg");
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        state->pressure[i] = KEPT_FILE(resources[i].path);
}

static void close_load(void *memory)
{
    struct state *state = memory;
    file_close(&state->loadavg.fd);
    array_each(file, state->pressure)
        file_close(&file->fd);
    buffer_free(&state->text);
}

static void parse_loadavg(struct row *row, const char *text)
{
    double load;
    uint64_t threads;
    for (int column = LOAD_1; column <= LOAD_15 && scan_decimal(&text, &load); column++)
        row_set(row, column, llround(load * 100));
    if (scan_u64(&text, &threads) && scan_literal(&text, "/") && scan_u64(&text, &threads))
        row_set_counter(row, THREADS, threads);
}

static bool set_pressure(struct row *row, int column, const char *text, const char *kind)
{
    uint64_t microseconds;
    bool known = parse_pressure(text, kind, &microseconds);
    if (known)
        row_set_counter(row, column, microseconds);
    return known;
}

/* RHEL 8 has PSI on Linux 4.18. While PSI is off, its files are absent or give EOPNOTSUPP. */
static void set_no_psi(struct table *table, int first, int last,
                       const struct kernel_release *kernel, int error)
{
    struct reason reason;
    if (error == -ENOENT && kernel_is_before(kernel, LINUX(4, 20)) && kernel->rhel < 8) {
        reason_set(
            &reason, REASON_OLD_KERNEL,
            "PSI needs Linux 4.20 or later; if your distribution has added PSI, boot with psi=1");
    } else {
        reason_set(&reason, REASON_DISABLED, "the kernel has no PSI; try booting with psi=1");
        reason_set_fix(&reason, FIX_BOOT_OPTION("psi=1"));
    }
    table_set_reason(table, first, last, &reason);
}

/* Delays are summed, so several slightly late samples can count as one missed sample. */
static int64_t count_missed_ticks(struct state *state, const struct sample_context *ctx)
{
    int64_t asked_ns = ctx->request->interval_ns;
    bool is_steady = ctx->snapshot->sequence > 1 && asked_ns == state->asked_ns;
    state->asked_ns = asked_ns;
    state->behind_ns = is_steady ? state->behind_ns + ctx->snapshot->interval_ns - asked_ns : 0;
    int64_t missed = MAX(state->behind_ns + asked_ns / 2, 0) / asked_ns;
    state->behind_ns -= missed * asked_ns;
    return missed;
}

static void sample_load(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct table *table = sample_begin(ctx, &spec);
    struct row *row = table_add(table, (struct key){0});

    int result = sysroot_reread(ctx->root, &state->loadavg, &state->text);
    parse_loadavg(row, state->text.bytes);
    row_set(row, MISSED_TICKS, count_missed_ticks(state, ctx));
    if (!row_has(row, LOAD_1))
        table_set_unreadable(table, LOAD_1, THREADS, state->loadavg.path, result);

    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        int some = resources[i].some, last = resources[i].last;
        result = sysroot_reread(ctx->root, &state->pressure[i], &state->text);
        if (result == -ENOENT || result == -EOPNOTSUPP)
            set_no_psi(table, some, last, &ctx->root->kernel, result);
        else if (!set_pressure(row, some, state->text.bytes, "some"))
            table_set_unreadable(table, some, last, resources[i].path, result);
        else if (last != some)
            set_pressure(row, last, state->text.bytes, "full");
    }
}

const struct backend load_backend = {
    .tables = {&spec},
    .state_size = sizeof(struct state),
    .open = open_load,
    .sample = sample_load,
    .close = close_load,
};
