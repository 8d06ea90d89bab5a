/* What other pages show of the performance counters. */
#pragma once

#include "ui/pages/pages.h"

/*
 * A figure if it is being counted anyway. Asking in the usual way would mean that its column is
 * shown, and set more counters going.
 */
struct value row_peek(struct shown_row row, const char *name);
/* "IPC 1.42" on a panel's border, if it is known. */
void note_ipc(struct pen *border, struct shown_row row);

/* Whether a process or cgroup has counters to show, and a line of them. */
bool has_counters(struct shown_row row);
void draw_counter_line(struct shown_row row, struct rect line);
