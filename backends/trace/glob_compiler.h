/* Compiles a glob of --name for the BPF programs. */
#pragma once

#include <stdbool.h>

#include "backends/trace/bpf/name_globs.h"

/*
 * Adds a glob. `globs` must have fewer than GLOB_LIMIT.
 *
 * The automaton never matches a name that fnmatch rejects. It can miss names in two cases, because
 * the answer depends on the locale and the C library: a `?` or `[...]` matches only ASCII, and a
 * glob with an unusual `[...]` matches nothing. The result is true if no name can be missed.
 */
bool name_globs_add(struct name_globs *globs, const char *glob);
