/* Says from one reading of stacks across hosts which rank the others of its job wait for. */
#pragma once

#include "query/stack_groups.h"

/* Adds a sentence for each job in which only ranks of one host do not wait for their peers. */
void add_stacks_verdicts(const struct stack_groups *groups, string_vector *sentences);
