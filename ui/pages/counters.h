/* What other pages show of the performance counters. */
#pragma once

#include "ui/pages/pages.h"

/*
 * Reads a value without asking the sampler for it. row_fetch would start more counters, because it
 * tells the sampler that the column is shown.
 */
struct value row_peek(struct shown_row row, const char *name);
/* Writes "IPC 1.42" on a panel's border, if the IPC is known. */
void note_ipc(struct pen *border, struct shown_row row);

/* The row is a process or a cgroup. */
bool has_counters(struct shown_row row);
void draw_counter_line(struct shown_row row, struct rect line);
