/* An extension of `processes` that is read when a column is asked for by name, or with -p. */
#pragma once

#include "backends/process/columns.h"

/* The first member of the back end's state. */
struct opt_in {
    struct table *processes; /* as they were when all were last read; NULL if only some were */
    bool is_idle;            /* the latest table is empty, and says why */
};

/* Adds the process's row to `table`, if it has one. */
typedef void opt_in_reader(void *memory, const struct sample_context *ctx, struct table *table,
                           const struct row *process);

bool opt_in_is_wanted(const struct sample_context *ctx, const struct table_spec *spec);
/* A process whose own row has not changed has not run, so it keeps its row without a call. */
void opt_in_sample(void *memory, struct sample_context *ctx, const struct table_spec *spec,
                   opt_in_reader *read_process);
/* Makes the next sample read each process again. It also serves as the back end's `close`. */
void opt_in_forget(void *memory);
