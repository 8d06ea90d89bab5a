/* The words for a group of equal stacks, which the screen and the text output share. */
#pragma once

#include "query/stack_groups.h"

#define STACKS_DIFFER "the innermost frames differ between these threads, and are left out"

/* Each of these adds to `out`, and may add nothing. The text is not yet safe for a terminal. */

/* "ranks 0-2, main thread", "ranks 0-3 on a,b, main thread" or "pid 42, 8 threads worker" */
void stack_label_threads(struct buffer *out, const struct stack_group *group);
/* "train.py, pids 41-43", with the thread ids of a small group. Of several hosts, only the title.
 */
void stack_label_processes(struct buffer *out, const struct stack_group *group);
/* "waits on /data/shard in read", or "running, holds the GIL" */
void stack_label_activity(struct buffer *out, const struct stack_group *group, bool with_time);
/* The three innermost frames that say most, on one line, with `separator` between them. */
void stack_label_place(struct buffer *out, const struct stack_group *group, const char *separator);
/*
 * The one frame that a program's author would look at: the innermost Python frame outside the
 * installed libraries, or else the innermost Python frame, or else the innermost native one.
 */
void stack_label_own_frame(struct buffer *out, const char *stack);
/* "412 idle threads of pools" */
void stack_label_idle(struct buffer *out, const struct stack_groups *groups);
/* Why a part of some thread's stack is missing, or NULL. */
const char *stack_group_note(const struct stack_group *group);
