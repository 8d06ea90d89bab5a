/* What the sinks ask the sampler to collect, beyond the tables that it always collects. */
#pragma once

#include "model/trace_spec.h"
#include "util/buffer.h"
#include "util/clock.h"

#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define LONGEST_INTERVAL (3600 * SECOND)

/* Parses a number of seconds or a duration, from SHORTEST_INTERVAL to LONGEST_INTERVAL. */
bool parse_interval(const char *text, int64_t *ns, struct buffer *problem);

struct request {
    int64_t interval_ns;
    struct slot_set slots; /* the tables that are being shown or printed */
    bool all_threads;      /* the threads of every process, not only of those in `focus` */
    int_vector focus;      /* processes to describe in detail */
    uint64_t cgroup;       /* the key id of the cgroup that is opened, or 0 */
    int_vector watched;    /* processes to check on every sample, even if they have not run */
    trace_vector traces;   /* in addition to the traces on the command line */
    int traced_pid;        /* if not 0, `traces` follow this process rather than `cgroup` */
    int_vector stack_pids; /* sorted; if any, `thread_stacks` has these, not those of the filter */
    bool nothing_else;     /* a source that pays to send each table may give less: overview.h */
};

void request_copy(struct request *to, const struct request *from);
void request_free(struct request *request);

/* The slots that a recording holds: the tables that are not on request, without most opt-in
 * columns. */
struct slot_set recorded_slots(const struct schema *schema);

/* Whether `request` needs detail that `earlier` did not. */
bool request_asks_more(const struct request *request, const struct request *earlier);

/* Requests a field that the user did not name. An opt-in column is not requested this way. */
void request_unnamed_field(struct request *request, const struct field *field);

static inline void request_field(struct request *request, const struct field *field)
{
    if (!field)
        return;
    slots_add(&request->slots, field->slot);
    slots_add(&request->slots, field->relation->slot);
}
