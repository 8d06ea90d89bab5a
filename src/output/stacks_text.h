/* The text of --stacks: one entry for each group of equal stacks. */
#pragma once

#include "query/filter.h"

struct stacks_style {
    bool ascii;
    bool unfolds_idle; /* print the frames of idle threads too, not one line for each pool */
};

void print_stacks_text(const struct snapshot *snapshot, const struct filter *filter,
                       struct stacks_style style, struct buffer *out);
