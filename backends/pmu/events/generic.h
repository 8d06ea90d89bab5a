/* The kernel's own events, under perf's names. They need no table of any CPU model. */
#pragma once

#include "backends/pmu/events/devices.h"

/* False if there is no such name. "r1a8" is a raw event of the core PMU. */
bool generic_encode(const struct devices *devices, const char *name, struct pmu_event *event);

/* The source is "software" or "hardware". */
void generic_visit(name_visitor *visit, void *context);
