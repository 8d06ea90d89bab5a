/* The text of --stacks: one entry for each group of equal stacks. */
#pragma once

#include "query/stack_groups.h"

struct stacks_style {
    bool ascii;
    bool unfolds_idle; /* print the frames of idle threads too, not one line for each pool */
};

void print_stacks_text(const struct snapshot *snapshot, const struct filter *filter,
                       struct stacks_style style, struct buffer *out);

struct hosts_heading {
    int64_t wall_ns;         /* of the latest snapshot */
    size_t hosts, all_hosts; /* those that have stacks, and those in the host set */
    string_vector notes, verdicts;
};

void print_stacks_across_hosts(const struct stack_groups *groups,
                               const struct hosts_heading *heading, struct stacks_style style,
                               struct buffer *out);
