/*
 * The vendors' event names, through libpfm4. Its tables are megabytes of relocations, so it is
 * loaded only when a name needs it. For the main thread alone.
 */
#pragma once

#include "backends/pmu/events/devices.h"

enum lookup {
    FOUND,
    NOT_FOUND, /* `problem` may say that libpfm4 is missing */
    REFUSED    /* `problem` says why */
};

enum lookup libpfm_encode(const struct devices *devices, const char *name, struct pmu_event *event,
                          struct buffer *problem);

/* Each event of this machine's PMUs, and each of its masks. The source is libpfm4's PMU name. */
void libpfm_visit(name_visitor *visit, void *context);
