/* syscalls, latency:CALL and size:CALL */
#include "backends/trace/stats.h"
#include "backends/trace/syscall_names.h"

static bool start_calls(struct tracer *tracer, const struct quarry *quarry)
{
    /* Entries come last: a call whose return went unseen would be timed up to the next one's. */
    static const char *const parts[] = {"forget_thread", "follow_exec", "leave_call", "enter_call",
                                        NULL};
    if (!program_open(tracer, "calls", parts))
        return false;
    if (tracer->trace.kind != TRACE_SYSCALLS) {
        struct trace_settings *settings = &tracer->program->settings;
        settings->mode = tracer->trace.kind == TRACE_SIZE ? SIZE_ONE_CALL : TIME_ONE_CALL;
        settings->call = syscall_number(tracer->trace.subject);
        program_shrink_tallies(tracer->program);
    }
    return program_load(tracer, quarry) && program_attach(tracer, parts);
}

static void collect_calls(struct tracer *tracer, struct harvest *harvest)
{
    struct tallies tallies = {0};
    tallies_take(&tallies, tracer->program);
    tracer->events += add_histograms(harvest, &tracer->trace, &tallies, NULL);
    for (size_t i = 0; tracer->trace.kind == TRACE_SYSCALLS && i < tallies.keys.count; i++) {
        const struct tally_key *key = &tallies.keys.items[i];
        char number[NUMBER_SIZE];
        const char *call = syscall_name(number, (uint32_t)key->what);
        for (enum trace_table table = SYSCALLS; table <= SYSCALLS_BY_NAME; table++)
            add_calls(harvest->tables[table], &key->who, call, &tallies.sums.items[i]);
        tracer->events += tallies.sums.items[i].count;
    }
    tallies_free(&tallies);
}

const struct method calls_method = {.start = start_calls, .collect = collect_calls};
