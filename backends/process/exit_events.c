/* Events for processes that crashed, were killed, or failed after running for a while. */
#include <signal.h>

#include "backends/accelerator/vendors/vendor_process.h"
#include "backends/common/events.h"
#include "backends/process/columns.h"

/* A shorter life is a command's, whose failure its caller expects. */
#define LONG_LIFE_SECONDS 10
#define MOST_EVENTS 20

struct death {
    struct row_pair process;
    enum severity severity;
    double life_seconds;
};

struct deaths {
    const struct sample_context *ctx;
    const struct relation *processes;
    VECTOR(struct death) all;
};

static struct value value_of(const struct deaths *deaths, struct row_pair process, const char *name)
{
    return field_value(deaths->ctx->snapshot, relation_field(deaths->processes, name), process);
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

static enum severity judge(const struct row *process, double life_seconds)
{
    bool lived_long = life_seconds >= LONG_LIFE_SECONDS;
    int signal = signal_of(process);
    if (is_crash(signal))
        return SEVERITY_CRITICAL;
    /* This is how any hwtop on the machine dismisses the process of a vendor's library. */
    if (signal == SIGKILL && is_vendor_host(row_string(process, PROCESS_NAME)))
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

static void note_death(void *context, const struct row *before, const struct row *now)
{
    struct deaths *deaths = context;
    if (!process_just_ended(before, now) || !row_number(now, PROCESS_EXIT_STATUS) ||
        row_number(now, PROCESS_KERNEL_THREAD) || has_event_for(deaths->ctx, now))
        return;
    struct row_pair process = {now, before};
    double life = to_seconds(row_number(now, PROCESS_END) - row_number(now, PROCESS_START));
    enum severity severity = judge(now, life);
    if (severity)
        vector_push(&deaths->all, (struct death){process, severity, MAX(life, 0)});
}

static void announce(struct sample_context *ctx, const struct deaths *deaths,
                     const struct death *death)
{
    const struct row *process = death->process.now;
    const struct text *container = value_of(deaths, death->process, "container").text;
    const char *name = row_string(process, PROCESS_NAME);
    char how[64], life[NUMBER_SIZE];
    if (signal_of(process))
        FORMAT(how, "%s %s", is_crash(signal_of(process)) ? "crashed with" : "was killed by",
               row_string(process, PROCESS_EXIT_SIGNAL));
    else
        FORMAT(how, "failed with status %d", (int)row_number(process, PROCESS_EXIT_STATUS));
    sample_event(ctx,
                 (struct event){"exit", death->severity, name,
                                text_or(value_of(deaths, death->process, "cgroup").text, NULL),
                                text_or(container, NULL), process},
                 "%s (%d)%s%s %s after %s", name, (int)process->key.id, container ? " in " : "",
                 text_or(container, ""), how, format_duration(life, death->life_seconds));
}

static int compare_deaths(const void *left, const void *right)
{
    const struct death *a = left, *b = right;
    return a->severity != b->severity ? COMPARE(b->severity, a->severity)
                                      : COMPARE(b->life_seconds, a->life_seconds);
}

static void report_deaths(void *memory, struct sample_context *ctx)
{
    struct deaths deaths = {ctx, schema_relation(ctx->snapshot->schema, "processes")};
    table_diff(sample_earlier(ctx, &process_spec), sample_latest(ctx, &process_spec), note_death,
               &deaths);
    vector_sort(&deaths.all, compare_deaths);
    for (size_t i = 0; i < MIN(deaths.all.count, MOST_EVENTS); i++)
        announce(ctx, &deaths, &deaths.all.items[i]);
    if (deaths.all.count > MOST_EVENTS)
        sample_event(ctx, (struct event){"exit", SEVERITY_MINOR, "processes"},
                     "%zu more processes were killed or failed", deaths.all.count - MOST_EVENTS);
    vector_free(&deaths.all);
}

/* It has no table, and runs once processes have been placed in their containers. */
const struct backend death_backend = {.sample = report_deaths};
