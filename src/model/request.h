/* What the consumer of snapshots wants from the sampler, beyond the base tables. */
#pragma once

#include "model/trace_spec.h"
#include "util/buffer.h"
#include "util/clock.h"

#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define LONGEST_INTERVAL (3600 * SECOND)

/* Seconds or a duration, within the limits; else `problem` says what they are. */
bool parse_interval(const char *text, int64_t *ns, struct buffer *problem);

struct request {
    int64_t interval_ns;
    struct slot_set slots; /* the tables that are being shown or printed */
    bool all_threads;      /* the threads of every process, not only of those in `focus` */
    int_vector focus;      /* processes to describe in detail */
    uint64_t cgroup;       /* the key id of the cgroup that is opened, or 0 */
    int_vector watched;    /* processes to check on every sample, even if they have not run */
    trace_vector traces;   /* beyond those of the command line */
    int traced_pid;        /* if not 0, they follow this process rather than `cgroup` */
};

void request_copy(struct request *to, const struct request *from);
void request_free(struct request *request);

/* Every column of the tables that are not on request: what a recording holds. */
struct slot_set recorded_slots(const struct schema *schema);

/* Whether `request` needs detail that `earlier` did not. */
bool request_asks_more(const struct request *request, const struct request *earlier);

/* For a field that comes with all the others, rather than being chosen. */
void request_unnamed_field(struct request *request, const struct field *field);

static inline void request_field(struct request *request, const struct field *field)
{
    if (!field)
        return;
    slots_add(&request->slots, field->slot);
    slots_add(&request->slots, field->relation->slot);
}
