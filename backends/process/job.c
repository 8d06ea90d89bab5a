#include "backends/job_facts.h"

#include <sys/wait.h>

#include "backends/process/columns.h"
#include "query/view.h"

enum {
    PID,
    STATE,
    WALL,
    PROCESSES,
    CPU,
    RSS,
    READ,
    WRITE,
    EXIT_STATUS,
    EXIT_SIGNAL,
    USER_TIME,
    SYSTEM_TIME,
    TOTAL_READ,
    TOTAL_WRITTEN,
    LARGEST_RSS,
    FAULTS,
    SWITCHES,
    COMMAND
};

#define SUMMED "the processes table"
#define AT_THE_END "known when the job's last process has ended"
#define TOTAL(name, header, unit, help, by)                                          \
    {                                                                                \
        name, header, KIND_GAUGE, unit, help, "getrusage", AT_THE_END, .scale = (by) \
    }

// clang-format off
static const struct column columns[] = {
    [PID] = {"first_pid", "PID", KIND_GAUGE, UNIT_ID,
        "The process id of the command", "hwtop", "the job has not started", .priority = 1},
    [STATE] = {"state", "STATE", KIND_TEXT, UNIT_ID,
        "running, ended, or left (hwtop stopped waiting for the job)", "hwtop", .priority = 1,
        .highlight = HIGHLIGHT_STATE, .holds = HOLDS_NAME},
    [WALL] = {"wall_seconds", "WALL", KIND_GAUGE, UNIT_SECONDS,
        "Time from the start of the job until its last process ended", "hwtop",
        "the job has not started", .scale = 1e-9, .over_time = TIME_CUMULATIVE, .priority = 1},
    [PROCESSES] = {"processes", "PROCS", KIND_GAUGE, UNIT_COUNT,
        "The job's processes that have not ended", SUMMED, .priority = 1},
    [CPU] = {"cpu_percent", "CPU%", KIND_RATE, UNIT_PERCENT,
        "CPU use, including processes that lived between two samples; 100 is one CPU", SUMMED,
        .scale = 1e-7, .priority = 1, .highlight = HIGHLIGHT_CPU},
    [RSS] = {"rss_bytes", "RSS", KIND_GAUGE, UNIT_BYTES,
        "Resident memory; a shared page counts once for each process that maps it", SUMMED,
        .priority = 1},
    [READ] = {"read_bytes_per_second", "READ/s", KIND_RATE, UNIT_BYTES,
        "Bytes read from storage", SUMMED, .priority = 1, .highlight = HIGHLIGHT_INPUT},
    [WRITE] = {"write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes written to storage", SUMMED, .priority = 1},
    [EXIT_STATUS] = {"exit_status", "EXIT", KIND_GAUGE, UNIT_ID,
        "The command's exit code, or 128 plus the signal number, as in a shell", "wait",
        "it has not ended", .flags = COLUMN_OPTIONAL, .priority = 1},
    [EXIT_SIGNAL] = {"exit_signal", "SIGNAL", KIND_TEXT, UNIT_ID,
        "The signal that ended the command", "wait", "no signal has ended it",
        .flags = COLUMN_OPTIONAL, .holds = HOLDS_NAME},
    [USER_TIME] = TOTAL("user_seconds", "USER", UNIT_SECONDS,
        "The job's total CPU time in user mode", 1e-6),
    [SYSTEM_TIME] = TOTAL("system_seconds", "SYS", UNIT_SECONDS,
        "The job's total CPU time in the kernel", 1e-6),
    [TOTAL_READ] = TOTAL("read_bytes", "READ", UNIT_BYTES,
        "Total bytes that the job read from storage", 512),
    [TOTAL_WRITTEN] = TOTAL("written_bytes", "WRITTEN", UNIT_BYTES,
        "Total bytes that the job wrote to storage", 512),
    [LARGEST_RSS] = TOTAL("largest_rss_bytes", "LARGEST", UNIT_BYTES,
        "The highest resident memory of any one process of the job", 1024),
    [FAULTS] = TOTAL("page_faults", "FAULTS", UNIT_COUNT, "The job's total page faults", 1),
    [SWITCHES] = TOTAL("context_switches", "CTXSW", UNIT_COUNT,
        "The job's total context switches", 1),
    [COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID,
        "The command, quoted as for a shell", "the command line",
        .flags = COLUMN_LONG, .priority = 1,
        .metric.use = METRIC_SECRET, .holds = HOLDS_COMMAND},
};
// clang-format on

const struct table_spec job_spec = {
    .name = "job",
    .help = "The command after --, with all its descendants.",
    COLUMNS(columns),
    .single = true,
    .on_request = true,
};

/* Each entry is a column of the job, then the two process columns that are added into it. */
static const int sums[][3] = {{CPU, PROCESS_CPU, PROCESS_EXITED_CPU},
                              {READ, PROCESS_READ, PROCESS_EXITED_READ},
                              {WRITE, PROCESS_WRITE, PROCESS_EXITED_WRITE}};

struct state {
    struct view members;
    uint64_t totals[COUNT_OF(sums)];
};

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

/* Every process of the job started after the first sample, so a new row counts from zero. */
static uint64_t risen(struct row_pair process, int column)
{
    return process.now ? rise(process.before ? row_counter(process.before, column) : 0,
                              row_counter(process.now, column))
                       : 0;
}

static void add_up_processes(struct state *state, const struct sample_context *ctx, struct row *row)
{
    const struct relation *processes = schema_relation(ctx->snapshot->schema, "processes");
    struct row_pair subreaper =
        row_pair_find_id(ctx->snapshot, processes->slot, (uint64_t)ctx->collect->job->subreaper);
    int64_t living = 0, rss = 0;
    view_build(&state->members, ctx->snapshot, &(struct query){processes, ctx->collect->filter});
    vector_each(member, &state->members.rows) {
        living += !process_has_ended(member->now);
        rss += row_number(member->now, PROCESS_RSS);
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            state->totals[i] += risen(*member, sums[i][1]) + risen(*member, sums[i][2]);
    }
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        row_set_counter(row, sums[i][0], state->totals[i] += risen(subreaper, sums[i][2]));
    row_set(row, PROCESSES, living);
    row_set(row, RSS, rss);
}

static void set_usage(struct row *row, const struct rusage *usage)
{
    row_set(row, USER_TIME, usage->ru_utime.tv_sec * 1000000 + usage->ru_utime.tv_usec);
    row_set(row, SYSTEM_TIME, usage->ru_stime.tv_sec * 1000000 + usage->ru_stime.tv_usec);
    row_set(row, TOTAL_READ, usage->ru_inblock);
    row_set(row, TOTAL_WRITTEN, usage->ru_oublock);
    row_set(row, LARGEST_RSS, usage->ru_maxrss);
    row_set(row, FAULTS, usage->ru_minflt + usage->ru_majflt);
    row_set(row, SWITCHES, usage->ru_nvcsw + usage->ru_nivcsw);
}

static void sample_job(void *memory, struct sample_context *ctx)
{
    const struct job_facts *job = ctx->collect->job;
    struct table *table = sample_begin(ctx, &job_spec);
    if (!job) {
        table_set_missing(table, WHOLE_TABLE, REASON_NOT_REQUESTED,
                          "no command is being run; give one after --");
        return;
    }
    struct row *row = table_add(table, (struct key){0});
    bool over = job_is_over(job, ctx->snapshot);
    int status = job->status;
    char signal[NUMBER_SIZE];
    table->time_ns = sample_latest(ctx, &process_spec)->time_ns;
    row_set_string(row, COMMAND, job->command);
    row_set_string(row, STATE, !over ? "running" : job->all_ended ? "ended" : "left");
    add_up_processes(memory, ctx, row);
    if (job->pid) {
        row_set(row, PID, job->pid);
        row_set(row, WALL, (over ? job->over_ns : monotonic_ns()) - job->started_ns);
    }
    if (status >= 0)
        row_set(row, EXIT_STATUS, shell_status(status));
    if (status >= 0 && WIFSIGNALED(status))
        row_set_string(row, EXIT_SIGNAL, signal_name(signal, WTERMSIG(status)));
    if (over && job->all_ended)
        set_usage(row, &job->usage);
}

static void close_job(void *memory)
{
    view_free(&((struct state *)memory)->members);
}

const struct backend job_backend = {
    .tables = {&job_spec},
    .state_size = sizeof(struct state),
    .sample = sample_job,
    .close = close_job,
};
