/* Chooses the processes whose stacks are evidence: for a new finding, or as memory runs out. */
#pragma once

#include "backends/backend.h"

#define MAX_SUSPECTS 24 /* in one reading */

struct suspect {
    struct key process;
    struct key finding; /* zero if the cause is a memory limit */
};

typedef VECTOR(struct suspect) suspect_vector;

/* What has been answered with a reading already. A zeroed struct is empty. */
struct triggers {
    VECTOR(struct answered_finding {
        struct key key;
        int severity;
    }) findings;
    VECTOR(struct answered_limit {
        struct key cgroup; /* zero for the machine */
        double percent;
        int64_t time_ns;
    }) limits;
    struct table *cgroups; /* the reading that was checked last */
};

/*
 * Adds the suspects of each trigger that has not been answered. With `only_urgent`, findings wait
 * for a later call, unless they are about a job.
 */
void triggers_check(struct triggers *triggers, const struct sample_context *ctx, bool only_urgent,
                    suspect_vector *suspects);
void triggers_free(struct triggers *triggers);
