/* Finds the cgroups of a process that is too new, or was too short, to have been placed. */
#pragma once

#include "model/value.h"

#define MAX_UNPLACED_ANCESTORS 16

/*
 * Cgroups are read at most once a second. Until then, a new process is where its parent is. This
 * returns the process, or else its nearest ancestor whose `paths` are known, or else NULL. Pid 1
 * does not count, because its children come from any cgroup.
 */
static inline const struct row *placed_process(const struct snapshot *snapshot,
                                               const struct field *paths, const struct field *ppid,
                                               const struct row *process)
{
    for (int i = 0; process && i < MAX_UNPLACED_ANCESTORS; i++) {
        const struct row *place = table_find(snapshot->now[paths->slot], process->key);
        if (place && row_has(place, paths->index))
            return process;
        uint64_t parent = row_counter(process, ppid->index);
        process = parent > 1 ? table_find_id(snapshot->now[ppid->slot], parent) : NULL;
    }
    return NULL;
}
