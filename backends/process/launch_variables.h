/* The environment variables that say which rank of which launch a process is. */
#pragma once

#include "backends/process/columns.h"

/* Sets the cells of a new `process_launch` row, except LAUNCH_LAUNCHER. */
void launch_variables_apply(struct row *row, const struct buffer *environment, const char *title);
