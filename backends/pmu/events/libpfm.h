/*
 * The vendors' event names, through libpfm4. Its tables are megabytes of relocations, so it is
 * loaded only when a name needs it. For the main thread alone.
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

/* Each event of this machine's PMUs, and each of its masks. The source is libpfm4's PMU name. */
void libpfm_visit(name_visitor *visit, void *context);
