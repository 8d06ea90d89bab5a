/* Events for processes that crashed, were killed, or failed after running for a while. */
#include <signal.h>

#include "backends/common/events.h"
#include "backends/common/vendor_process_name.h"
#include "backends/kernel_log/columns.h"
#include "backends/process/columns.h"

/* A process that ends sooner is usually a command whose caller handles the failure. */
#define LONG_LIFE_SECONDS 10
#define MAX_EVENTS 20

struct failed_exit {
    struct row_pair process;
    enum severity severity;
    double life_seconds;
};

struct failed_exits {
    const struct sample_context *ctx;
    const struct relation *processes;
    VECTOR(struct failed_exit) all;
};

static struct value value_of(const struct failed_exits *exits, struct row_pair process,
                             const char *name)
{
    return field_value(exits->ctx->snapshot, relation_field(exits->processes, name), process);
}

static int signal_of(const struct row *process)
{
    return row_has(process, PROCESS_EXIT_SIGNAL)
               ? (int)row_number(process, PROCESS_EXIT_STATUS) - 128
               : 0;
}

static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGSYS || signal == SIGTRAP;
}

static enum severity exit_severity(const struct row *process, double life_seconds)
{
    bool lived_long = life_seconds >= LONG_LIFE_SECONDS;
    int signal = signal_of(process);
    if (is_crash(signal))
        return SEVERITY_CRITICAL;
    /* This is how any hwtop on the machine dismisses the process of a vendor's library. */
    if (signal == SIGKILL && is_vendor_process(row_string(process, PROCESS_NAME)))
        return SEVERITY_NONE;
    if (signal == SIGPIPE && !lived_long)
        return SEVERITY_NONE;
    if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP)
        return lived_long ? SEVERITY_NOTICE : SEVERITY_MINOR;
    if (signal)
        return lived_long ? SEVERITY_WARNING : life_seconds >= 1 ? SEVERITY_NOTICE : SEVERITY_MINOR;
    return lived_long && row_number(process, PROCESS_EXIT_STATUS) ? SEVERITY_WARNING
                                                                  : SEVERITY_NONE;
}

/* What the kernel's log says about the process's crash, or NULL. */
static const char *logged_crash(const struct sample_context *ctx, const struct row *process)
{
    vector_each(row, &sample_latest(ctx, &kernel_log_spec)->rows)
        if (row_counter(*row, LOG_PID) == process->key.id && row_number(*row, LOG_NEW_COUNT) &&
            row_number(*row, LOG_LATEST) > row_number(process, PROCESS_START) - SECOND &&
            log_is_about(*row, ABOUT_CRASH))
            return row_string(*row, LOG_PROBLEM);
    return NULL;
}

static void collect_failed_exit(void *context, const struct row *before, const struct row *now)
{
    struct failed_exits *exits = context;
    if (!process_just_ended(before, now) || !row_number(now, PROCESS_EXIT_STATUS) ||
        row_number(now, PROCESS_KERNEL_THREAD) || has_event_for(exits->ctx, now))
        return;
    struct row_pair process = {now, before};
    double life = to_seconds(row_number(now, PROCESS_END) - row_number(now, PROCESS_START));
    enum severity severity = exit_severity(now, life);
    if (severity)
        vector_push(&exits->all, (struct failed_exit){process, severity, MAX(life, 0)});
}

static void add_exit_event(struct sample_context *ctx, const struct failed_exits *exits,
                           const struct failed_exit *failed)
{
    const struct row *process = failed->process.now;
    const struct text *container = value_of(exits, failed->process, "container").text;
    const char *name = row_string(process, PROCESS_NAME);
    const char *cause = logged_crash(ctx, process);
    char how[64], life[NUMBER_SIZE];
    if (signal_of(process))
        FORMAT(how, "%s %s", is_crash(signal_of(process)) ? "crashed with" : "was killed by",
               row_string(process, PROCESS_EXIT_SIGNAL));
    else
        FORMAT(how, "failed with status %d", (int)row_number(process, PROCESS_EXIT_STATUS));
    sample_event(ctx,
                 (struct event){"exit", failed->severity, name,
                                text_or(value_of(exits, failed->process, "cgroup").text, NULL),
                                text_or(container, NULL), process},
                 "%s (%d)%s%s %s after %s%s%s", row_string(process, PROCESS_TITLE),
                 (int)process->key.id, container ? " in " : "", text_or(container, ""), how,
                 format_duration(life, failed->life_seconds), cause ? "; it " : "",
                 cause ? cause : "");
}

static int compare_failed_exits(const void *left, const void *right)
{
    const struct failed_exit *a = left, *b = right;
    return a->severity != b->severity ? COMPARE(b->severity, a->severity)
                                      : COMPARE(b->life_seconds, a->life_seconds);
}

static void report_failed_exits(void *memory, struct sample_context *ctx)
{
    struct failed_exits exits = {ctx, schema_relation(ctx->snapshot->schema, "processes")};
    table_diff(sample_earlier(ctx, &process_spec), sample_latest(ctx, &process_spec),
               collect_failed_exit, &exits);
    vector_sort(&exits.all, compare_failed_exits);
    for (size_t i = 0; i < MIN(exits.all.count, MAX_EVENTS); i++)
        add_exit_event(ctx, &exits, &exits.all.items[i]);
    if (exits.all.count > MAX_EVENTS)
        sample_event(ctx, (struct event){"exit", SEVERITY_MINOR, "processes"},
                     "%zu more processes were killed or failed", exits.all.count - MAX_EVENTS);
    vector_free(&exits.all);
}

/* This back end has no table. It runs after the cgroup back end, which names the containers. */
const struct backend exit_event_backend = {.sample = report_failed_exits};
