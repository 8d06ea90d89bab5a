/*
 * The CPU vendors' event names, through libpfm4. Loading its tables costs megabytes of memory, so
 * it is loaded only when a name needs it. Only the main thread may call these functions.
 */
#pragma once

#include "backends/pmu/events/devices.h"

/* Returns false, with a sentence in `problem`, if the library cannot be loaded. */
bool libpfm_load(struct buffer *problem);

/*
 * Call libpfm_load first. Returns false and adds nothing to `problem` if the library does not know
 * the name. For a known name that cannot be encoded, `problem` says why.
 */
bool libpfm_encode(const struct devices *devices, const char *name, struct pmu_event *event,
                   struct buffer *problem);

/*
 * Visits each event of this machine's PMUs, and each of its masks. The source is libpfm4's name for
 * the PMU.
 */
void libpfm_visit(name_visitor *visit, void *context);
