/* disk. Kernel threads issue most requests, so it knows no scope but the whole machine. */
#include "backends/trace/stats.h"

static bool start_disk(struct tracer *tracer, const struct quarry *quarry)
{
    static const char *const parts[] = {"complete_request", "issue_request", NULL};
    return program_open(tracer, "disk", parts) &&
           program_load(tracer, &(struct quarry){quarry->root}) && program_attach(tracer, parts);
}

static const char *name_requests(char out[TRACE_NAME_SIZE], const struct trace *trace,
                                 const struct tally_key *key)
{
    static const char *const operations[] = {"read", "write", "flush", "discard"};
    return format_into(out, TRACE_NAME_SIZE, "%s %s", key->who.name.bytes,
                       key->what < COUNT_OF(operations) ? operations[key->what] : "other");
}

static void collect_disk(struct tracer *tracer, struct harvest *harvest)
{
    struct tallies tallies = {0};
    tallies_take(&tallies, tracer->program);
    tracer->events += add_histograms(harvest, &tracer->trace, &tallies, name_requests);
    tallies_free(&tallies);
}

const struct method disk_method = {.start = start_disk, .collect = collect_disk};
