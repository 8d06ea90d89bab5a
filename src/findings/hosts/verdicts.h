/* Decides which rank holds up a job that runs on several hosts. */
#pragma once

#include "findings/rule_api.h"

/* The main processes of one job, as rows of `job_processes` in the samples of their hosts. */
struct spread_job {
    rule_row_vector mains;
    VECTOR(const char *) hosts; /* the name for each of `mains`; one host has one address */
    int world_size;             /* 0 if it is unknown */
    bool is_stalled;            /* some host has a job_stalled finding for it */
};

struct verdict {
    struct rule_row culprit;
    enum severity severity;
    bool is_shared; /* several hosts show the text, and should show the same at any moment */
    char text[1024], closing_text[1024]; /* the second is for when it is over, and may be empty */
};

/* False if the job is well, or if no rank can be blamed. `threshold` is that of the rule. */
typedef bool judge_fn(const struct spread_job *job, double threshold, struct verdict *verdict);

judge_fn judge_stall, judge_straggler;
